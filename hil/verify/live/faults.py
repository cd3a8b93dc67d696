"""What a node should print and set as its sensors fail, and whether it did."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program, program_of
from phiq.core.reference.faults import FaultMonitor, fault_times
from phiq.hil.targets.rig import Row, Wiring
from phiq.hil.transport.device import FLOATING
from phiq.hil.verify.live.findings import WrongFirmware

NO_FAULT_STATE = "the fault state, which this firmware lacks, so a dead sensor silences it; generate and flash it again"


class Due(NamedTuple):
    """A node's outputs after one sample."""

    decision: int | None
    """The decision that the node prints, if any."""
    alarm: bool
    """Whether the alarm pin is on."""
    failed: int | None = None
    """The input that is in fault."""


class Expected:
    """Predicts a node's outputs, sample by sample. Firmware with no fault state keeps its pin until it next decides."""

    def __init__(self, program: Program, wiring: Wiring) -> None:
        self._design, self._wiring = program.design, wiring
        self._monitor = FaultMonitor(len(program.design.inputs), fault_times(program))
        self._raises, self._alarm = program.design.setup.alarms(program.design.labels), False

    def bad(self, row: Row) -> tuple[list[int], list[int]]:
        """Return the inputs that are absent, and those that are at a rail."""
        absent = [k for k, code in enumerate(row) if is_absent(self._design, code)]
        return absent, [k for k, code in enumerate(row) if code is not None and self._wiring.rails[k].has(code)]

    def can_decide(self, row: Row) -> bool:
        absent = self.bad(row)[0]
        if self._design.no_reading is None:
            return not absent
        return len(absent) < len(row) or not self._wiring.watches

    def holds(self, row: Row) -> bool:
        return self._monitor.holds(*self.bad(row))

    def step(self, row: Row, decision: int | None) -> Due:
        raises, monitor = None if decision is None else self._raises[decision], self._monitor
        if not self._wiring.watches:
            self._alarm = self._alarm if raises is None else raises
            return Due(decision, self._alarm)
        monitor.step(*self.bad(row), raises)
        in_fault = monitor.failed is not None
        shown = decision if raises or not (monitor.alarm or in_fault) else None
        return Due(shown, monitor.alarm or (in_fault and self._design.setup.fault_alarms), monitor.failed)


def is_absent(design: Design, code: int | None) -> bool:
    return code is None or (design.no_reading is not None and code >= design.no_reading)


def as_codes(design: Design, rows: Sequence[Row]) -> Ints:
    filled = [[design.no_reading if code is None else code for code in row] for row in rows]
    return np.array(filled, dtype=np.int64).reshape(len(rows), len(design.inputs))


def outputs(design: Design, wiring: Wiring, rows: Sequence[Row]) -> Iterator[Due]:
    """Yield the outputs due for each row, from a mote with no window.

    Its rule skips the samples that it cannot decide, and those that hold an alarm.
    """
    expected = Expected(program_of(design), wiring)
    stepped = [k for k, row in enumerate(rows) if expected.can_decide(row)]
    decisions, decision = _decisions(design, rows, stepped), 0
    for k, row in enumerate(rows):
        if k in decisions and expected.holds(row):
            stepped.remove(k)
            decisions = _decisions(design, rows, stepped) | {k: decision}
        decision = decisions.get(k, decision)
        yield expected.step(row, decisions.get(k))


def _decisions(design: Design, rows: Sequence[Row], stepped: Sequence[int]) -> dict[int, int]:
    found = reference.answer(design, as_codes(design, [rows[k] for k in stepped])).decision
    return dict(zip(stepped, found.tolist(), strict=True))


def check_fault(design: Design, wiring: Wiring, failed: int | None, level: int | None, when: str) -> None:
    """Check that the fault pin shows whether an input has `failed`. `level` is None if the pin cannot be seen."""
    if not wiring.fault or level is None or level == (failed is not None) ^ wiring.fault.low:
        return
    state = "no sensor has failed" if failed is None else f"{design.inputs[failed].name} has failed"
    found = "is not an output" if level == FLOATING else f"is {'high' if level else 'low'}"
    raise WrongFirmware("fault", f"{when} {state}, but fault pin {wiring.fault.name} {found}")


def check_notes(design: Design, failed: Sequence[int], printed: Sequence[str], when: str) -> None:
    """Check that the printed lines name each `failed` input in turn, and no other."""
    due, found = [lines.fault(design.inputs[k]) for k in failed], [x for x in printed if x.startswith(lines.FAULT)]
    if found != due:
        found_text, due_text = (repr("".join(each)) if each else "no fault" for each in (found, due))
        raise WrongFirmware("fault", f"{when} it reported {found_text}, and should have reported {due_text}")
