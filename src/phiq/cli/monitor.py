"""`phiq record` and `monitor`, which read a running device."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import phiq
from phiq.cli.flags import FRAMEWORK, PORT, PROJECT, TOOLCHAIN, Flag, command, names, topic
from phiq.cli.output import emit, say
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.model.estimators import estimate_text
from phiq.core.model.program import program_of
from phiq.core.model.rules import Levels
from phiq.core.words import count

if TYPE_CHECKING:
    from phiq.api.monitoring import Live, LiveWindow
    from phiq.api.recording import Recorded

KEPT = 10_000


@command(
    Flag("--port URL", str, "Serial port or pyserial URL.", required=True),
    Flag("--label A,B", names, "What is going on now. With several, the keys 1 to 9 choose.", required=True),
    Flag("--output -o FILE", Path, "The log to add to.", required=True),
    Flag("--rows N", int, "Stop after this many rows. Default: at Ctrl-C."),
    Flag("--seconds S", float, "Stop after this many seconds."),
    *topic(
        "Reading the device",
        Flag("--channels A,B", names, "Names for the numbers, if the device prints none."),
        Flag("--baud N", int, "Baud rate. Default: the board's, or 115200."),
        Flag("--timeout S", float, "Give up after this long with no row. Default: 15."),
    ),
    *topic(
        "Flashing a logger first",
        Flag("--sensors NAME,...", names, "First flash a firmware that prints these, such as mpu6050,dht22=D2."),
        Flag("--pins NAME=A0,...", names, "First flash a firmware that prints these ADC pins."),
        Flag("--board NAME", str, "The board to flash."),
        Flag("--spec FILE", Path, "The same, for the sensors of this spec file."),
        Flag("--period-ms N", int, "How often that firmware samples. Default: 100, or as suits the chips."),
        Flag("--adc-bits N", int, "Its ADC's width, on an Arduino core."),
        *FRAMEWORK,
    ),
    TOOLCHAIN,
    main="port label output rows seconds",
)
def record(as_json: bool, **options: Any) -> None:
    """Add labelled rows from a device to a log."""
    result = phiq.record(**options)
    emit(result, as_json, _recorded_lines(result))


def _recorded_lines(result: "Recorded") -> Iterator[str]:
    yield f"Added {count(result.rows, 'row')} of {', '.join(result.channels) or 'nothing'} to {result.output}."
    if len(result.rows_by_label) > 1:
        yield f"Rows of each label: {', '.join(f'{label} {rows:,}' for label, rows in result.rows_by_label.items())}."
    if result.skipped_lines:
        yield f"Left out {count(result.skipped_lines, 'line')} of other text, or with too few or too many numbers."


@command(
    PROJECT,
    PORT,
    Flag("--rows N", int, "Stop after this many. Default: at Ctrl-C.", least=1),
    Flag("--period-ms N", int, "The pause between samples. Default: 200.", least=0, most=10**8),
    TOOLCHAIN,
)
def monitor(directory: Path, as_json: bool, rows: int | None = None, **options: Any) -> None:
    """Show a device's live codes, symbols, score and decision, or each window's features and class."""
    from phiq.api.monitoring import LiveWindow

    samples: deque[Live | LiveWindow] = deque(maxlen=KEPT)
    program = program_of(as_design(directory))
    outcome = "decision" if program.sink == "alarm" else "sends" if program.summarises else None
    with suppress(KeyboardInterrupt), closing(phiq.monitor(directory, **options)) as live:
        for sample in islice(live, rows):
            samples.append(sample)
            if not as_json:
                design = program.design
                say(_window_line(sample, design) if isinstance(sample, LiveWindow) else _line(sample, design, outcome))
    emit({"samples": list(samples)}, as_json, ())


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
    if window.note:
        return f"note: {window.note}"
    scales = {each.name: each.scale for each in design.on_values.inputs if each.sensor}
    cells = [f"{name} {scales[name].show(code) if name in scales else code:>5}" for name, code in window.values.items()]
    if window.estimate is not None:
        cells.append(estimate_cells(design, window.estimate, window.outside, window.decision or 0))
    elif window.decision is None:
        cells.append(window.label or "no decision")
    else:
        cells.append(f"decision {window.decision} ({window.label})")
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
