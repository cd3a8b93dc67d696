"""What a node should print and set for its samples, and which part of it is at fault if it does not."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.formats import lines, packets
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.runtime import reference
from phiq.core.runtime.windowing import stream
from phiq.core.windows.window import NO_VALUE
from phiq.hil.live.findings import WrongFirmware
from phiq.hil.live.rig import Rig, Row, Wiring
from phiq.hil.transport.device import FLOATING

SOURCE_SLACK = 0.15  # of the ADC's range: more than units differ, and less than crossed wires would


@dataclass(frozen=True)
class Seen:
    """One sample's line, and the alarm pin's level after it."""

    line: str
    level: int | None = None


def results(program: Program, printed: Sequence[str]) -> list[str]:
    """Without headers, or whatever else a user has the firmware print."""
    pattern = r"(?=.*[\d,])[-\d,]+\s*"
    if program.sink == "packets":
        pattern = r"\$.*"
    elif program.design.window:  # a line that was cut short is none
        pattern = rf"(\d+,){{{len(program.design.channels) + 1}}}\d+(,.*)?(?<!\.\.\.)\r\n"
    elif (classes := program.design.fusion.classes) > 2:  # the class's name follows, and is wrong if alone
        endings = (re.escape(lines.ending(program.design, k)) for k in range(classes))
        pattern = "|".join([pattern, r"[-\d,]*,\d+,.*", *endings])
    return [line for line in printed if re.fullmatch(pattern, line, re.DOTALL)]


def _codes(design: Design, rows: Sequence[Row]) -> Ints:
    filled = [[design.no_reading if code is None else code for code in row] for row in rows]
    return np.array(filled, dtype=np.int64).reshape(len(rows), len(design.inputs))


def decisions(design: Design, rows: Sequence[Row]) -> list[int | None]:
    """A design with no code for a missing reading skips that sample."""
    decided = [k for k, row in enumerate(rows) if design.no_reading is not None or None not in row]
    found = reference.answer(design, _codes(design, [rows[k] for k in decided])).decision.tolist()
    return [*map(dict(zip(decided, found, strict=True)).get, range(len(rows)))]


def packets_due(program: Program, rows: Sequence[Row]) -> dict[int, bytes]:
    """By the sample at which each is sent."""
    design = program.design
    if not (window := design.window):
        return dict(packets.send(program, reference.sent(design, _codes(design, rows)).tolist()))
    due = stream(design, np.array([[code or 0 for code in row] for row in rows], np.int64))
    failures = np.cumsum([0, *(None in row for row in rows)])
    incomplete = failures[due.ends + 1] > failures[due.ends + 1 - window.length]
    symbols = reference.sent(design.on_values, np.where(incomplete[:, None], NO_VALUE, due.values))
    return {int(due.ends[number]): packet for number, packet in packets.send(program, symbols.tolist())}


def check_packet(sample: int, line: str, due: bytes) -> None:
    if line == lines.packet(due):
        return
    sent = packets.from_line(line.encode())
    what = f"{sent.hex()} ({len(sent)} B)" if sent and sent != due else f"the malformed line {line!r}"
    raise WrongFirmware("packet", f"at sample {sample + 1:,} it sent {what}, not {due.hex()} ({len(due)} B)")


def check_level(wiring: Wiring, level: int | None, alarm: int, when: str, decision: int | None = None) -> None:
    if wiring.alarm is None or level is None or level == alarm ^ wiring.active_low:
        return
    found = "is not an output, so another pin may be in its place" if level == FLOATING else f"is {_word(level)}"
    raise WrongFirmware(
        "alarm pin",
        f"{when} the decision is {alarm if decision is None else decision}, so pin {wiring.alarm} should be "
        f"{_word(alarm ^ wiring.active_low)}, but it {found}",
    )


def _word(level: int) -> str:
    return "high" if level else "low"


def _cells(design: Design, line: str) -> list[int | None]:
    count, classes = len(design.inputs), design.fusion.classes
    cells = line.strip().split(",")[: count + 1]
    if len(cells) > count and all(re.fullmatch(r"(-?\d+)?", cell) for cell in cells):
        *codes, decision = numbers = [int(cell) if cell else None for cell in cells]
        start = lines.numbers([*codes, None]).removesuffix(lines.END)
        if (classes == 2 or decision in (None, *range(classes))) and line == start + lines.ending(design, decision):
            return numbers
    rest = ", a decision and its class's name" if classes > 2 else " and a decision"
    raise WrongFirmware("line", f"it printed {line!r}, which is not {count} codes{rest}")


def _check_reading(design: Design, nominal: Design, rig: Rig, given: Row, read: Row, k: int) -> None:
    wanted, found, sensor = given[k], read[k], design.inputs[k]
    if wanted == found:
        return
    if wanted is not None and found is not None and k in rig.driven and not rig.exact:
        low, high = rig.wiring.ranges[k]
        # A calibrated unit's codes may lie anywhere, but they must give the design's symbol.
        symbols = {
            each.channels[k].symbols[reference.intervals(each.channels[k], np.array([code]))[0]]
            for each, code in ((nominal, wanted), (design, found))
        }
        if abs(found - wanted) <= SOURCE_SLACK * (high - low) or (design is not nominal and len(symbols) == 1):
            return
    twins = [each.name for each, code in zip(design.inputs, given, strict=True) if code == found and found is not None]
    hint = f", which is {twins[0]}'s: look for swapped pins or channels" if twins else ""
    if found is None and sensor.pin:
        hint = f": look at whether it reads pin {sensor.pin}"
    place = f"{sensor.name} on {sensor.pin}" if sensor.pin else sensor.name
    given_text, read_text = ("no reading" if code is None else f"code {code}" for code in (wanted, found))
    raise WrongFirmware("sensor", f"{place} was given {given_text}, but the node printed {read_text}{hint}")


def check_mote(
    design: Design, nominal: Design, rig: Rig, rows: Sequence[Row], seen: Sequence[Seen], unknown: Collection[int] = ()
) -> set[int]:
    """`design` is `nominal` as the unit runs it. `unknown` inputs were not set. Returns the alarm states seen."""
    printed = [_cells(design, each.line) for each in seen]
    for given, read in zip(rows, printed, strict=False):
        for k in (k for k in range(len(given)) if k not in unknown):
            _check_reading(design, nominal, rig, given, read, k)
    if design.randomised and (unknown or not rig.exact):  # a code may have strayed into a dither
        return set()
    codes, alarm, shown = [read[:-1] for read in printed], 0, set()
    for k, (due, uncalibrated) in enumerate(zip(decisions(design, codes), decisions(nominal, codes), strict=True)):
        if (decided := printed[k][-1]) != due:
            hint = ", as if it had not loaded its calibration" * (decided == uncalibrated)
            decided_text, due_text = ("nothing" if each is None else each for each in (decided, due))
            raise WrongFirmware(
                "decision",
                f"at sample {k + 1:,} ({seen[k].line.strip()}) it decided {decided_text}, not {due_text}{hint}",
            )
        alarm = alarm if due is None else int(design.setup.alarms(design.labels)[due])
        check_level(rig.wiring, seen[k].level, alarm, f"at sample {k + 1:,}", due)
        shown |= set() if seen[k].level is None else {alarm}
    return shown
