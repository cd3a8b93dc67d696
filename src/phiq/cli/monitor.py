from collections import deque
from contextlib import closing, suppress
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Option

import phiq
from phiq.cli.options import JsonFlag, PortOption, ProjectArgument, ToolchainOption
from phiq.cli.output import emit, say
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.model.estimators import estimate_text
from phiq.core.model.program import program_of
from phiq.core.model.rules import Levels

if TYPE_CHECKING:
    from phiq.api.monitoring import Live, LiveWindow

KEPT = 10_000


def command(
    directory: ProjectArgument,
    port: PortOption = None,
    rows: Annotated[int | None, Option(metavar="N", min=1, help="Stop after this many. Default: at Ctrl-C.")] = None,
    period_ms: Annotated[
        int | None, Option(metavar="N", min=0, max=10**8, help="The pause between samples. Default: 200.")
    ] = None,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a device's live codes, symbols, score and decision, or each window's features and class."""
    from phiq.api.monitoring import LiveWindow

    samples: deque[Live | LiveWindow] = deque(maxlen=KEPT)
    program = program_of(as_design(directory))
    outcome = "decision" if program.sink == "alarm" else "sends" if program.summarises else None
    with (
        suppress(KeyboardInterrupt),
        closing(phiq.monitor(directory, port=port, period_ms=period_ms, toolchain=toolchain)) as live,
    ):
        for sample in islice(live, rows):
            samples.append(sample)
            if not as_json:
                design = program.design
                say(_window_line(sample, design) if isinstance(sample, LiveWindow) else _line(sample, design, outcome))
    emit({"samples": list(samples)}, as_json, lambda _: None)


def estimate_cells(design: Design, estimate: float, outside: bool | None, level: int) -> str:
    assert design.target and isinstance(design.rule, Levels)
    target = design.target
    cells = [f"{target.name} {estimate_text(target.scale, round(estimate * target.scale.gain))} {target.unit}".strip()]
    if design.rule.thresholds and level < design.classes:
        cells.append(f"level {level} ({design.labels.names[level]})")
    return "  ".join([*cells, "outside the logged range"] if outside else cells)


def _window_line(window: "LiveWindow", design: Design) -> str:
    if window.fault:
        return f"fault: {window.fault}"
    cells = [f"{name} {value:5}" for name, value in window.values.items()]
    if window.estimate is not None:
        cells.append(estimate_cells(design, window.estimate, window.outside, window.decision or 0))
    else:
        cells.append("no decision" if window.decision is None else f"decision {window.decision} ({window.label})")
    return "  ".join([*cells, f"missed {window.missed}"] if window.missed else cells)


def _line(sample: "Live", design: Design, outcome: str | None) -> str:
    """Format a live sample. A named sensor's codes mean nothing to its user, so its readings are shown."""
    scales = {each.name: each.scale for each in design.inputs if each.sensor}
    shown = {
        name: "has no reading" if code is None else scales[name].show(code) if name in scales else str(code)
        for name, code in sample.codes.items()
    }
    if (answer := sample.answer) is None:
        return "  ".join(f"{name} {text}" for name, text in shown.items())
    if answer.estimate is not None:
        cells = [f"{name} {text:>6}" for name, text in shown.items()]
        return "  ".join([*cells, estimate_cells(design, answer.estimate, answer.outside, answer.decision)])
    cells = [f"{name} {text:>6} (symbol {answer.symbols[name]})" for name, text in shown.items()]
    if outcome:
        cells += [f"score {answer.score:6}", f"{outcome} {answer.decision}"]
    return "  ".join(cells)
