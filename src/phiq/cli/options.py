"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

JsonFlag = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
VerboseFlag = Annotated[bool, Option("--verbose", "-v", help="Also print thresholds, statistics and other details.")]
DesignArgument = Annotated[Path, Argument(metavar="DESIGN.JSON", help="A file made by `phiq design`.")]
LogsArgument = Annotated[list[Path], Argument(metavar="LOG...", help="Sensor logs, or folders of them.")]
LabelOption = Annotated[
    str | None, Option(metavar="COL|FILE", help="The label column, or a file of spans. Default: as for the design.")
]
ReferenceOption = Annotated[
    str | None, Option(metavar="FILE", help="The file with an estimate's target, if the logs lack it. Joined by time.")
]
ProjectArgument = Annotated[Path, Argument(metavar="DIR", help="A folder made by `phiq generate` or `run`.")]
ProjectOutput = Annotated[Path, Option("--output", "-o", metavar="DIR", help="Folder for the project.")]
BoardOption = Annotated[str, Option(metavar="NAME", help="`phiq boards` lists them. `host` is this computer.")]
FrameworkOption = Annotated[
    str | None, Option(metavar="NAME", help="`arduino`, for any of PlatformIO's boards; `esphome`; `micropython`.")
]
CalibrationFlag = Annotated[bool, Option("--calibration", help="Let each unit store its own calibration.")]
LoadableFlag = Annotated[
    bool, Option("--loadable", help="Let `phiq load` replace the design. Units keep their calibration through that.")
]
DriftFlag = Annotated[bool, Option("--drift", help="Count each sensor's codes on the node, for `phiq drift --port`.")]
LowPowerFlag = Annotated[
    bool | None,
    Option(
        "--low-power/--no-low-power", help="For a battery: sleep deeply, and print only changes.", show_default=False
    ),
]
LockFlag = Annotated[
    bool | None,
    Option(
        "--lock/--no-lock", help="Let units be locked, to obey only a host with the project's key.", show_default=False
    ),
]
ForceFlag = Annotated[
    bool, Option("--force", help="Go on with a useless design, or without settings that the project had.")
]
PlatformOption = Annotated[
    str | None, Option(metavar="NAME", help="PlatformIO's platform for that board, if phiq cannot look it up.")
]
PortOption = Annotated[
    str | None, Option(metavar="URL", help="Serial port or pyserial URL. Without it, the board is emulated.")
]
OptimizeOption = Annotated[Literal["speed", "size"], Option(help="Unrolled code (speed), or table loops (size).")]
ToolchainOption = Annotated[
    Literal["system", "platformio"] | None,
    Option(help="Compilers on PATH, or PlatformIO's official platform. Default: the first, if installed."),
]
TrainingLogs = Annotated[
    list[Path] | None, Argument(metavar="LOG...", help="Labelled sensor logs, or folders of them.")
]


def names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip())]
