"""What a node should print and set for its samples, and which part of it is at fault if it does not."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core import reference
from phiq.core.formats import lines, packets
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.windows.window import NO_VALUE
from phiq.core.reference.windowing import stream
from phiq.hil.targets.rig import Rig, Row, Wiring
from phiq.hil.transport.device import FLOATING
from phiq.hil.verify.live.faults import Due, Expected, as_codes, check_fault, check_notes, is_absent, outputs
from phiq.hil.verify.live.findings import WrongFirmware

SOURCE_SLACK = 0.15  # as a share of the ADC's range: more than units differ, and less than crossed wires would


@dataclass(frozen=True)
class Seen:
    """One sample's line, and the levels of the alarm pin and the fault pin after it."""

    line: str
    level: int | None = None
    fault_level: int | None = None
    notes: Sequence[str] | None = None
    """All the lines that the node printed for that sample, where they are known."""


def results(program: Program, printed: Sequence[str]) -> list[str]:
    """Return the printed lines that are results, without headers or whatever else a user's firmware prints."""
    pattern = r"(?=.*[\d,])[-\d,]+\s*"
    if program.sink == "packets":
        pattern = r"\$.*"
    elif program.design.window:  # a line that was cut short does not count
        pattern = rf"(\d+,){{{len(program.design.channels) + 1}}}\d*(,.*)?(?<!\.\.\.)\r\n"
    elif (classes := program.design.fusion.classes) > 2:  # the class's name follows, and is wrong if alone
        endings = (re.escape(lines.ending(program.design, k)) for k in range(classes))
        pattern = "|".join([pattern, r"[-\d,]*,\d+,.*", *endings])
    return [line for line in printed if re.fullmatch(pattern, line, re.DOTALL)]


def packets_due(program: Program, rows: Sequence[Row], wiring: Wiring | None = None) -> dict[int, bytes]:
    """Return the packets due for these rows, by sample. With no `wiring`, as in the library, none is marked suspect."""
    design, suspect = program.design, set[int]()
    if wiring and wiring.watches:
        bad = map(Expected(program, wiring).bad, rows)
        suspect = {k for k, (absent, at_rail) in enumerate(bad) if at_rail or (absent and program.summarises)}
    changes = suspect ^ {k + 1 for k in suspect}
    if not (window := design.window):
        symbols = reference.sent(design, as_codes(design, rows))
        return dict(packets.send(program, symbols.tolist(), 0, suspect, changes))
    due = stream(design, np.array([[code or 0 for code in row] for row in rows], np.int64))
    failures = np.cumsum([0, *(None in row for row in rows)])
    incomplete = failures[due.ends + 1] > failures[due.ends + 1 - window.length]
    symbols = reference.sent(design.on_values, np.where(incomplete[:, None], NO_VALUE, due.values))
    marked = {number for number, end in enumerate(due.ends.tolist()) if end in suspect}
    sent = packets.send(program, symbols.tolist(), 0, marked, set(np.searchsorted(due.ends, [*changes]).tolist()))
    return {int(due.ends[number]): packet for number, packet in sent}


def check_packet(sample: int, line: str, due: bytes) -> None:
    if line == lines.packet(due):
        return
    sent = packets.from_line(line.encode())
    what = f"{sent.hex()} ({len(sent)} B)" if sent and sent != due else f"the malformed line {line!r}"
    raise WrongFirmware("packet", f"at sample {sample + 1:,} it sent {what}, not {due.hex()} ({len(due)} B)")


def check_pins(design: Design, wiring: Wiring, due: Due, level: int | None, fault_level: int | None, when: str) -> None:
    """Check the alarm pin's `level` and the fault pin's against what is due. A pin that cannot be seen is None."""
    check_fault(design, wiring, due.failed, fault_level, when)
    if wiring.alarm is None or level is None or level == due.alarm ^ wiring.active_low:
        return
    state = "it has no decision" if due.decision is None else f"the decision is {due.decision}"
    if due.failed is not None:
        state = f"{design.inputs[due.failed].name} has failed"
    found = "is not an output, so another pin may be in its place" if level == FLOATING else f"is {_word(level)}"
    raise WrongFirmware(
        "alarm pin",
        f"{when} {state}, so pin {wiring.alarm} should be {_word(due.alarm ^ wiring.active_low)}, but it {found}",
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
    if wanted == found or (is_absent(design, wanted) and found is None):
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
    place = f"{sensor.name} on {sensor.source}" if sensor.source else sensor.name
    given_text, read_text = ("no reading" if code is None else f"code {code}" for code in (wanted, found))
    raise WrongFirmware("sensor", f"{place} was given {given_text}, but the node printed {read_text}{hint}")


def check_mote(
    design: Design, nominal: Design, rig: Rig, rows: Sequence[Row], seen: Sequence[Seen], unknown: Collection[int] = ()
) -> set[int]:
    """Check a mote's lines and pins for each row, and return the alarm states seen.

    `design` is `nominal` as the unit runs it. `unknown` inputs were not set.
    """
    printed = [_cells(design, each.line) for each in seen]
    for given, read in zip(rows, printed, strict=False):
        for k in (k for k in range(len(given)) if k not in unknown):
            _check_reading(design, nominal, rig, given, read, k)
    if design.randomised and (unknown or not rig.exact):  # a code may have strayed into a dither
        return set()
    codes, shown = [read[:-1] for read in printed], set()
    both = zip(outputs(design, rig.wiring, codes), outputs(nominal, rig.wiring, codes), strict=True)
    for k, (due, uncalibrated) in enumerate(both):
        when = f"at sample {k + 1:,}"
        if (notes := seen[k].notes) is not None:
            check_notes(design, [] if due.failed is None else [due.failed], notes, when)
        if (decided := printed[k][-1]) != due.decision:
            hint = ", as if it had not loaded its calibration" * (decided == uncalibrated.decision)
            decided_text, due_text = ("nothing" if each is None else each for each in (decided, due.decision))
            raise WrongFirmware(
                "decision", f"{when} ({seen[k].line.strip()}) it decided {decided_text}, not {due_text}{hint}"
            )
        check_pins(design, rig.wiring, due, seen[k].level, seen[k].fault_level, when)
        shown |= set() if seen[k].level is None else {int(due.alarm)}
    return shown
