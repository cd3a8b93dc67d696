from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

import phiq
from phiq.cli import hil
from phiq.cli.options import JsonFlag, PortOption, ProjectArgument, ToolchainOption, names
from phiq.cli.output import ask, emit, say, table
from phiq.cli.source import load_source
from phiq.core.formats.design_file import as_design

if TYPE_CHECKING:
    from phiq.api.calibrating import Calibrated
    from phiq.core.formats.calibration import Fitted
    from phiq.core.model.design import Design

Points = Annotated[
    Path | None, Option(metavar="FILE", help="A table of channel, reference and maybe code; or an earlier record.")
]
Checks = Annotated[
    Path | None, Option(metavar="FILE", help="A table of points to check, not fit. Default with --source: midway.")
]
Source = Annotated[
    str | None,
    Option(metavar="FILE.py:FUNCTION", help="Call function(channel, reference) to set each point; or a SCPI .toml."),
]
Method = Annotated[Literal["linear", "piecewise"], Option(help="Fit gain and offset, or join the points.")]
Skip = Annotated[str, Option(metavar="A,B", help="Leave these channels as designed.")]
Samples = Annotated[int, Option(metavar="N", help="Codes to read at each point.")]
Spec = Annotated[Path | None, Option(metavar="FILE", help="Take [limits] from this spec, in place of the design's.")]
Reference = Annotated[str, Option(metavar="TEXT", help="The reference instrument, for the record.")]
Uncertainty = Annotated[
    str | None, Option(metavar="A=X,B=Y", help="Its standard uncertainty, in readings. One number is for all.")
]
Conditions = Annotated[str, Option(metavar="TEXT", help="Such as 23 °C. A run under others is kept beside the first.")]
Operator = Annotated[str | None, Option(metavar="NAME", help="For the record. Default: your login.")]
Station = Annotated[str | None, Option(metavar="NAME", help="For the record. Default: this computer's name.")]
ValidDays = Annotated[int, Option(metavar="N", help="Days until the next calibration is due.")]
Force = Annotated[bool, Option("--force", help="Let this board take another's serial number, or its points.")]
Lock = Annotated[
    bool | None, Option("--lock/--no-lock", help="Make the unit obey only this project's key.", show_default=False)
]
Replace = Annotated[bool, Option("--replace", help="Store this run whatever its conditions, and forget the others.")]


def keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """Convert a calibration command's flags to the API's keywords."""
    source = flags["source"]
    source = load_source(source)[0] if source and not source.lower().endswith(".toml") else source or None
    own = {"source": source, "skip": names(flags["skip"]), "prompt": ask}
    return {key: value for key, value in flags.items() if key != "as_json"} | own


def command(
    directory: ProjectArgument,
    port: PortOption = None,
    unit: Annotated[str | None, Option(metavar="NAME", help="Serial number. Default: the one it has.")] = None,
    points: Points = None,
    checks: Checks = None,
    source: Source = None,
    method: Method = "linear",
    skip: Skip = "",
    samples: Samples = 32,
    spec: Spec = None,
    reference: Reference = "",
    uncertainty: Uncertainty = None,
    conditions: Conditions = "",
    operator: Operator = None,
    station: Station = None,
    valid_days: ValidDays = 365,
    force: Force = False,
    replace: Replace = False,
    lock: Lock = None,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Calibrate one unit's sensors against known references.

    If the unit passes, its own thresholds are stored on it.
    """
    result = phiq.calibrate(**keywords(locals()))
    emit(result, as_json, lambda _: show(result, as_design(directory)))
    if not result.passed:
        raise Exit(1)


def _codes(figure: float | None) -> str:
    return "not measured" if figure is None else f"{figure:.2f} codes"


def _show_channel(channel: "Fitted", missing: bool) -> None:
    if channel.gain is None or not channel.points:
        say(f"{channel.name}: {'nothing fits its codes' if channel.gain is None else 'left as designed'}")
        return
    offset = round(channel.offset or 0, 9)  # otherwise a fit through zero shows its rounding error
    say(f"{channel.name}: the best straight line is code = reading * {channel.gain:.6g} {offset:+z.6g}")
    rows = [("reference", "mean code", "residual", "")]
    for points, residuals, note in (
        (channel.points, channel.residuals, ""),
        (channel.checks, channel.check_residuals, "a check, not fitted"),
    ):
        rows += [
            (f"{p.reference:g}", f"{p.mean:.2f}", f"{r:+.2f}", note) for p, r in zip(points, residuals, strict=True)
        ]
    say(table(rows))
    say(f"  Noise: {_codes(channel.noise)}. Hysteresis: {_codes(channel.hysteresis)}.")
    unit, worst = f" {channel.reading_unit}".rstrip(), max(channel.after or 0, channel.checked or 0)
    after = "unknown" if channel.residual is None else f"{worst:.3g}{unit}"
    say(f"  Worst error: {channel.before:,.4g}{unit} before, {after} after.")
    say(f"  Thresholds, in this unit's codes: {', '.join(map(str, channel.thresholds[: -1 if missing else None]))}")


def show(result: "Calibrated", design: "Design") -> None:
    record = result.record
    for channel in record.channels:
        _show_channel(channel, design.no_reading is not None)
    for run in record.other_runs:
        moved = ", ".join(f"{fit.name} {_codes(fit.drift)}" for fit in run.channels if fit.points or fit.failures)
        say(f"Drift from {record.conditions or 'the stored run'} to {run.conditions}: {moved}.")
    say()
    if result.hil:
        hil.show(result.hil)
    for warning in record.warnings:
        if not (result.hil and warning.startswith("HIL")):
            say(f"WARNING: {warning}.")
    for failure in record.failures:
        say(f"FAILED: {failure}.")
    outcome = ", and nothing was stored on it" if not record.stored else ", and is locked" if record.locked else ""
    say(
        f"Unit {record.unit} {record.verdict}{outcome}: "
        f"its record is {result.record_file}, and its certificate {result.certificate}."
    )
    if result.build:
        say(f"This board has no store, so the unit has a build of its own. Next: phiq flash {result.build}")
        if as_design(result.build).setup.lock:
            say(f"Then lock it with: phiq hil {result.build} --port PORT")
