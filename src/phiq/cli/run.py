"""`phiq design`, `run` and `demo`, which each end with the design's summary."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import phiq
from phiq.cli.design_options import DESIGN_FLAGS
from phiq.cli.firmware import FIRMWARE_FLAGS, size_lines, wiring_lines
from phiq.cli.flags import BOARD, HELP_ALL, LOGS, PORT, TOOLCHAIN, Flag, command
from phiq.cli.hil import verdict_lines
from phiq.cli.output import complain, emit, indented, leave_stdout_to, say
from phiq.cli.summary import closing_lines, opening_lines
from phiq.core.formats.design_file import design_text
from phiq.core.formats.spans import reference_file
from phiq.core.model.canonical import form_of
from phiq.core.outputs import refuse_overwrite
from phiq.wording.sentences import cost_lines

if TYPE_CHECKING:
    from phiq.api.pipeline import Run

VERBOSE = Flag("--verbose -v", bool, "Also print thresholds, statistics and other details.")
MOST_NEEDED = "label positive ignore target anomaly window balanced max_false_alarm max_flash spec"


@command(
    LOGS,
    Flag("--output -o FILE", Path, "The design file to write. Default: design.json."),
    *DESIGN_FLAGS,
    Flag("--shape DIR", Path, "Fit the design to this --loadable project's image."),
    VERBOSE,
    HELP_ALL,
    main=f"output {MOST_NEEDED}",
)
def design(
    as_json: bool, logs: Sequence[Path] = (), output: Path = Path("design.json"), verbose: bool = False, **options: Any
) -> None:
    """Choose thresholds and a decision table from labelled logs."""
    inputs = [*logs, *filter(None, [options.get("spec")]), *reference_file(options.get("reference"))]
    refuse_overwrite(output, "design", inputs)
    result = phiq.design(logs, **options)
    phiq.save_design(result, output)
    leave_stdout_to(output)
    if as_json:
        say(design_text(result).rstrip())
        return
    saved = f"Saved {output}."
    if not (result.made and result.made.verdict == "useless"):
        shape = options.get("shape")
        step = f"phiq load {shape} {output}" if shape else f"phiq generate {output} --board uno -o firmware"
        saved += f" For firmware: {step}"
    cost = ["\nCost:", *indented(cost_lines(result))]
    say("\n".join([*opening_lines(result, verbose), *cost, *closing_lines(result, [saved], verbose)]))


@command(
    LOGS,
    Flag("--output -o DIR", Path, "Folder for the project. Default: out."),
    *DESIGN_FLAGS,
    *FIRMWARE_FLAGS,
    PORT,
    TOOLCHAIN,
    VERBOSE,
    HELP_ALL,
    main=f"output board port {MOST_NEEDED}",
)
def run(
    as_json: bool, logs: Sequence[Path] = (), output: Path = Path("out"), verbose: bool = False, **options: Any
) -> None:
    """Design, generate, build and check firmware, in one go."""
    _conclude(phiq.run(logs, output, **options), as_json, verbose)


@command(
    Flag("--output -o DIR", Path, "Folder for the project. Default: phiq-demo.", "directory"),
    BOARD,
    TOOLCHAIN,
    Flag("--waveforms", bool, "Of a vibrating motor, not of slow sensors."),
    Flag("--numbers", bool, "Of a gas sensor, whose concentration it estimates."),
    VERBOSE,
)
def demo(as_json: bool, verbose: bool = False, **options: Any) -> None:
    """Run the whole job on simulated sensors."""
    device = "motor" if "waveforms" in options else "gas monitor" if "numbers" in options else "pump"
    complain(f"The sensors are simulated: those of a made-up {device}.")
    _conclude(phiq.demo(**options), as_json, verbose)


def _conclude(result: "Run", as_json: bool, verbose: bool) -> None:
    emit(vars(result) | {"design": form_of(result.design)}, as_json, _lines(result, verbose), result.hil.passed)


def _lines(result: "Run", verbose: bool) -> Iterator[str]:
    built = result.build
    yield ""
    yield from opening_lines(result.design, verbose)
    yield "\nCost:"
    on_host = built.flash_bytes and all(each.board == "host" for each in result.hil.parts.values() or [result.hil])
    if not on_host:
        yield from indented(size_lines(built))
    yield from indented(cost_lines(result.design, measured=bool(built.decision_flash_bytes and result.hil.cycles)))
    if on_host and verbose:
        yield from indented(["On this computer, which says little of a board:", *indented(size_lines(built))])
    yield ""
    yield from verdict_lines(result.hil, verbose)
    yield from wiring_lines(result.wiring)
    report = [f"The report is {result.report}."] if result.report else []
    yield from closing_lines(result.design, [*report, _whereabouts(result)], verbose)


def _whereabouts(result: "Run") -> str:
    name, folder = result.design.name, result.directory
    if result.usage:
        return f"The project is in {folder}. {result.usage}"
    if result.design.network:
        return f"The fusion centre's project is {folder}, and the nodes' are in {folder / 'nodes'}."
    return f"The project is in {folder}. For your own firmware, take lib/{name}/{name}.h and {name}.c."
