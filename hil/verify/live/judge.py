"""Compares what a node printed and set with what was due, and names the part of it that is at fault."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from phiq.core import reference
from phiq.core.formats import lines, packets
from phiq.core.model.correction import corrected
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.hil.targets.rig import Pins, Rig, Row, Wiring
from phiq.hil.transport.device import FLOATING
from phiq.hil.verify.live.expected import Due, FaultState, Forecast, Start, forecast, is_absent
from phiq.hil.verify.live.findings import WrongFirmware

LEVELS = ("low", "high", "floating")
SOURCE_SLACK = 0.15  # as a share of the ADC's range: more than units differ, and less than crossed wires would


class Seen(NamedTuple):
    """What a node did at one sample."""

    line: str | None
    """The result that it printed, if any."""
    pins: Pins = Pins()
    notes: Sequence[str] | None = None
    """All the lines that the node printed for that sample, where they are known."""
    ms: float | None = None
    """When the result began, on a node's own clock."""


class Line(NamedTuple):
    """The numbers on the line of a node that drives an alarm."""

    values: Row
    missed: int | None
    """The samples missed since the last window, or None if the design has no window."""
    decision: int | None
    estimate: tuple[int, bool] | None = None
    """An estimator's number in the target's codes, and whether a reading was outside the logged range."""


def results(program: Program, printed: Sequence[str]) -> list[str]:
    """Return the printed lines that are results, without headers or whatever else a user's firmware prints."""
    pattern = r"(?=.*[\d,])[-\d,]+\s*"
    if program.sink == "packets":
        pattern = r"\$.*"
    elif program.design.window:  # a line that was cut short does not count
        pattern = rf"(\d+,){{{len(program.design.channels) + 1}}}[-.\d]*(,.*)?(?<!\.\.\.)\r\n"
    elif program.design.target:
        pattern = r"[-.\d,]*,\d*,\d*(,.*)?\s*"
    elif (classes := program.design.fusion.classes) > 2:  # the class's name follows, and is wrong if alone
        endings = (re.escape(lines.ending(program.design, k)) for k in range(classes))
        pattern = "|".join([pattern, r"[-\d,]*,\d+,.*", *endings])
    if program.design.adaptation:
        pattern += r"|[-\d,]*," + re.escape(lines.ending(program.design, program.design.classes))
    return [line for line in printed if re.fullmatch(pattern, line, re.DOTALL)]


def period_due(design: Design) -> str:
    return f"the period should be {design.period_us / 1000:,.10g} ms"


def check_header(program: Program, printed: Sequence[str]) -> None:
    if (header := "".join(lines.header(program))) not in printed:
        raise WrongFirmware(
            "start-up", f"it did not start with the line {header!r}, but with {''.join(printed)[:200]!r}"
        )


def check_packet(sample: int, line: str, due: bytes) -> None:
    if line == lines.packet(due):
        return
    sent = packets.from_line(line.encode())
    what = f"{sent.hex()} ({len(sent)} B)" if sent and sent != due else f"the malformed line {line!r}"
    raise WrongFirmware("packet", f"at sample {sample + 1:,} it sent {what}, not {due.hex()} ({len(due)} B)")


def _check_level(part: str, why: str, pin: str, due: int, level: int | None) -> None:
    """Check a pin's `level`, which is None if the pin cannot be seen."""
    if level is not None and level != due:
        found = "not an output, so another pin may be in its place" if level == FLOATING else LEVELS[level]
        raise WrongFirmware(part, f"{why}, so {pin} should be {LEVELS[due]}, but it is {found}")


def check_fault(design: Design, wiring: Wiring, failed: int | None, level: int | None, when: str) -> None:
    """Check that the fault pin shows whether an input has `failed`."""
    if pin := wiring.fault:
        why = f"{when} {'no sensor' if failed is None else design.inputs[failed].name} has failed"
        _check_level("fault", why, f"fault pin {pin.name}", (failed is not None) ^ pin.low, level)


def check_notes(design: Design, failed: Sequence[int | None], printed: Sequence[str], when: str) -> None:
    """Check that the printed lines name each `failed` input in turn, and no other."""
    due = [lines.fault(design.inputs[k]) for k in failed if k is not None]
    found = [line for line in printed if line.startswith(lines.FAULT)]
    if found != due:
        found_text, due_text = (repr("".join(each)) if each else "no fault" for each in (found, due))
        raise WrongFirmware("fault", f"{when} it reported {found_text}, and should have reported {due_text}")


def check_site_notes(due: Sequence[str], printed: Sequence[str], when: str) -> None:
    starts = lines.UNSTEADY, lines.STUCK, lines.UNLIKE, lines.STORED, lines.NOT_STORED, lines.NO_ROOM
    if (found := [line for line in printed if line.startswith(starts)]) != list(due):
        found_text, due_text = (repr("".join(each)) if each else "nothing" for each in (found, due))
        raise WrongFirmware("line", f"{when} it said {found_text} of its site, and should have said {due_text}")


def check_pins(design: Design, wiring: Wiring, due: Due, pins: Pins, when: str) -> None:
    """Check the levels of the alarm pin and the fault pin, where they can be seen."""
    state = "it has no decision" if due.decision is None else f"the decision is {due.decision}"
    if design.adaptation and due.decision == design.classes:
        state = f"it {'is' if due.unready else 'has just finished'} {design.adaptation.doing}"
    if due.unready and (pin := wiring.fault):
        _check_level("fault", f"{when} {state}", f"fault pin {pin.name}", not pin.low, pins.fault)
    else:
        check_fault(design, wiring, due.failed, pins.fault, when)
    if due.failed is not None:
        state = f"{design.inputs[due.failed].name} has failed"
    if pin := wiring.alarm:
        _check_level("alarm pin", f"{when} {state}", f"pin {pin.name}", due.alarm ^ pin.low, pins.alarm)


def format_line(design: Design, cells: Row, decision: int | None, estimate: tuple[int, bool] | None = None) -> str:
    """Return the line that a node should print for these numbers and this decision."""
    return (
        lines.numbers([*cells, None]).removesuffix(lines.END)
        + lines.estimate(design, estimate)
        + lines.ending(design, decision)
    )


def parse_line(design: Design, line: str) -> Line:
    """Return the numbers on a line, which must be just as the node should have written them."""
    count, classes = len(design.channels), design.classes
    width = count + 1 if design.window else count
    cells, estimate = line.strip().split(","), None
    if design.target:
        if found := re.fullmatch(r"(-?\d+(?:\.\d+)?),([01])", ",".join(cells[width : width + 2])):
            estimate = round(float(found[1]) * design.target.scale.gain), found[2] == "1"
        del cells[width : width + 2]
    del cells[width + 1 :]
    if design.adaptation and cells[-1] == design.adaptation.doing:
        cells[-1] = str(classes)
    if len(cells) > width and all(re.fullmatch(r"(-?\d+)?", cell) for cell in cells):
        *numbers, decision = [int(cell) if cell else None for cell in cells]
        known = classes == 2 or decision in (None, *range(classes + bool(design.adaptation)))
        if known and line == format_line(design, numbers, decision, estimate):
            return Line(numbers[:count], numbers[count] if width > count else None, decision, estimate)
    rest = ", a decision and its class's name" if classes > 2 else " and a decision"
    if design.target:
        rest = f", an estimate, a flag{rest}"
    raise WrongFirmware("line", f"it printed {line!r}, which is not {width} numbers{rest}")


def _is_near(design: Design, nominal: Design, wiring: Wiring, k: int, wanted: int, found: int) -> bool:
    """Return whether the code that input k read is close enough to the one that an inexact source was asked for."""
    low, high = wiring.ranges[k]
    if design.fits:
        found = int(corrected(design, np.full((1, len(design.inputs)), found))[0, k])
    # A calibrated unit's codes may lie anywhere, but they must give the design's symbol.
    symbols = {
        each.channels[k].symbols[reference.intervals(each.channels[k], np.array([code]))[0]]
        for each, code in ((nominal, wanted), (design, found))
    }
    return abs(found - wanted) <= SOURCE_SLACK * (high - low) or (design is not nominal and len(symbols) == 1)


def _misread(design: Design, given: Row, k: int, found: int | None) -> WrongFirmware:
    sensor, hint = design.inputs[k], ""
    if found is None and sensor.pin:
        hint = f": look at whether it reads pin {sensor.pin}"
    elif found is not None and found in given:
        hint = f", which is {design.inputs[given.index(found)].name}'s: look for swapped pins or channels"
    place = f"{sensor.name} on {sensor.source}" if sensor.source else sensor.name
    given_text, read_text = ("no reading" if code is None else f"code {code}" for code in (given[k], found))
    return WrongFirmware("sensor", f"{place} was given {given_text}, but the node printed {read_text}{hint}")


def _check_codes(design: Design, nominal: Design, rig: Rig, given: Row, read: Row, unknown: Collection[int]) -> None:
    for k, (wanted, found) in enumerate(zip(given, read, strict=True)):
        if k in unknown or wanted == found or (is_absent(design, wanted) and found is None):
            continue
        inexact = k in rig.driven and not rig.exact and wanted is not None and found is not None
        if not (inexact and _is_near(design, nominal, rig.wiring, k, wanted or 0, found or 0)):
            raise _misread(design, given, k, found)


def check_missed(line: Line, missed: int, when: str) -> None:
    if line.missed not in (None, missed):
        raise WrongFirmware("period", f"{when} it counted {line.missed:,} missed samples, and should have {missed:,}")


def check_line(design: Design, line: Line, due: Forecast, when: str, hint: str = "") -> None:
    """Check a line's features, decision and estimate. `hint` is added to the message for a wrong decision."""
    for channel, wanted, found in zip(design.channels, due.values or (), line.values, strict=False):
        if design.window and found != wanted:
            pins = ", ".join(f"{each.name} on {each.source}" for each in channel.feature.inputs if each.source)
            raise WrongFirmware(
                "sensor",
                f"{when}, {channel.name} should be {wanted}, but the node printed {found}: look for swapped "
                f"pins or channels{f' ({pins})' if pins else ''}, and at whether every sample is stepped once",
            )
    if line.decision != due.due.decision:
        words = {None: "nothing"} | ({design.classes: design.adaptation.doing} if design.adaptation else {})
        decided, right = (words.get(each, each) for each in (line.decision, due.due.decision))
        values = lines.numbers(line.values).strip()
        raise WrongFirmware("decision", f"{when} ({values}) it decided {decided}, not {right}{hint}")
    if line.estimate != due.estimate:
        shown, right = (repr(lines.estimate(design, each)[:-1]) for each in (line.estimate, due.estimate))
        raise WrongFirmware("line", f"{when} it printed its estimate and flag as {shown}, not {right}")


def _by_printed_values(design: Design, line: Line) -> Forecast:
    """Return what is due for the values on a window's line. A rule with memory is taken at its word."""
    values = np.array([line.values])
    answer = reference.answer(design.on_values, values)
    decision = min(line.decision or 0, design.classes - 1) if design.remembers else int(answer.decision[0])
    return Forecast.of_window(design, values[0].tolist(), answer, decision)


def check_mote(
    design: Design,
    nominal: Design,
    rig: Rig,
    rows: Sequence[Row],
    seen: Mapping[int, Seen],
    *,
    unknown: Collection[int] = (),
    missed: int | None = 0,
    start: Start | None = None,
) -> set[int]:
    """Check the lines and pins of a node that drives an alarm, and return the alarm states that were seen.

    `seen` is keyed by sample. `design` is `nominal` as the unit runs it. `unknown` inputs were not set.
    `missed` is the number of samples missed before the first window, or None if that cannot be known.
    """
    printed = {k: parse_line(design, each.line) for k, each in seen.items() if each.line}
    read, exact = list(rows[: max(seen, default=-1) + 1]), rig.exact and not unknown
    for k, line in printed.items():
        if missed is not None:
            check_missed(line, missed, f"at sample {k + 1:,}")
            missed = 0
        if not design.window:  # each line has the codes that the node read, so its decisions are judged by those
            _check_codes(design, nominal, rig, rows[k], line.values, unknown)
            read[k] = line.values
    if (design.window and unknown) or (design.randomised and not exact):  # a code may have strayed into a dither
        return set()
    if design.window and not exact:
        forecasts = {k: _by_printed_values(design, line) for k, line in printed.items() if line.decision is not None}
        seen, uncalibrated = {k: seen[k]._replace(notes=None) for k in forecasts}, forecasts
    else:
        forecasts = dict(enumerate(forecast(design, rig.wiring, read, start)))
        uncalibrated = forecasts if nominal == design else dict(enumerate(forecast(nominal, rig.wiring, read, start)))
    for k, each in seen.items():
        due, when = forecasts[k].due, f"at sample {k + 1:,}"
        # A node reports a fault when that begins, and again with each line.
        if each.notes is not None and (each.line or due.failed is None or not k or forecasts[k - 1].due.failed is None):
            check_notes(design, [due.failed], each.notes, when)
        if each.line:
            hint = ", as if it had not loaded its calibration"
            is_raw = printed[k].decision == uncalibrated[k].due.decision
            check_line(design, printed[k], forecasts[k], when, hint if is_raw else "")
        if each.notes is not None and design.adaptation:
            check_site_notes(due.notes, each.notes, when)
        check_pins(design, rig.wiring, due, each.pins, when)
    return {int(forecasts[k].due.alarm) for k, each in seen.items() if each.pins.alarm is not None}


def check_sender(program: Program, wiring: Wiring, rows: Sequence[Row], seen: Mapping[int, Seen]) -> None:
    """Check that a network's node reports any fault with each packet. `seen` is keyed by sample."""
    state = FaultState(program, wiring)
    for k, row in enumerate(rows):
        failed, when = state.step(row, 0 if state.can_decide(row) else None).failed, f"at sample {k + 1:,}"
        if k in seen and seen[k].line:
            check_notes(program.design, [failed], seen[k].notes or (), when)
            check_fault(program.design, wiring, failed, seen[k].pins.fault, when)
