"""The boot stage of a low-power mote on simavr. It prints only changes, so its inputs are set by the clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from phiq.core import reference
from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.rules import Argmax
from phiq.hil.targets.emulator import Simavr
from phiq.hil.targets.rig import Rig, Row
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.faults import outputs
from phiq.hil.verify.live.findings import WrongFirmware

MOST_SAMPLES = 12  # few enough that a period within its slack never drifts by half a period
MOST_TO_ALARM = 200  # samples
ASLEEP_WITH_ALARM_MS = 65_000  # over two of the longest sleeps
SHORTEST_PERIOD_MS = 20  # below this, there is no time to set the inputs between one line and the next sample


@dataclass
class Changes:
    """What a low-power mote printed for each of `rows`, which were played one a period."""

    rows: list[Row] = field(default_factory=list)
    seen: dict[int, judge.Seen] = field(default_factory=dict)
    times: dict[int, float] = field(default_factory=dict)

    def watch(
        self, emulator: Simavr, program: Program, rig: Rig, rows: Sequence[Row], first_by: int, span: int
    ) -> None:
        """Play the rows from just after the mote's header, for up to `span` ms, and record its lines."""
        period, first = program.period, None
        count = min(span // period + 1, len(rows), MOST_SAMPLES) if period >= SHORTEST_PERIOD_MS else 1
        for sample, row in enumerate(rows[:count]):
            for k in rig.driven:
                rig.set(k, row[k] or 0)
            self.rows.append(row)
            while (
                began := emulator.next_line(first_by if first is None else first + (sample + 0.5) * period)
            ) is not None:
                for line in judge.results(program, emulator.link.await_line()):
                    first = began if first is None else first
                    self.seen[sample], self.times[sample] = judge.Seen(line, rig.level()), began
                if self.seen and count == 1:
                    return
            if first is None:
                return

    def check(self, design: Design, rig: Rig, unread: set[int]) -> None:
        """Check that the mote printed each change of state, and nothing else. `unread` inputs give no reading."""
        rows = [[None if k in unread else code for k, code in enumerate(row)] for row in self.rows]
        before = None
        for sample, (row, due) in enumerate(zip(rows, outputs(design, rig.wiring, rows), strict=True)):
            state, line = (due.decision, due.failed is None), None
            if state != before:
                line = lines.numbers([*row, None]).removesuffix(lines.END) + lines.ending(design, due.decision)
            seen, before = self.seen.get(sample), state
            if (found := seen and seen.line) != line:
                found_text, due_text = ("nothing" if each is None else repr(each) for each in (found, line))
                raise WrongFirmware(
                    "line", f"at sample {sample + 1} on its own timer, it printed {found_text}, not {due_text}"
                )
            if seen:
                judge.check_pins(design, rig.wiring, due, seen.level, seen.fault_level, f"at sample {sample + 1}")


def hold_alarm(emulator: Simavr, program: Program, rig: Rig, rows: Sequence[Row], listen_ms: int, span: int) -> bool:
    """Raise the alarm within `span` ms, and leave the node to sleep with it on. Returns whether that could be done."""
    design, period = program.design, program.period
    if len(rig.driven) < len(design.inputs) or rig.wiring.pin is None:
        return False
    answers = reference.answer(design.replace(rule=Argmax()), np.array(rows, np.int64))
    alarms = np.array(design.setup.alarms(design.labels))[answers.decision]
    for k, code in enumerate(rows[np.lexsort((answers.scores.max(axis=1), alarms))[-1]]):
        rig.set(k, code or 0)
    deadline = 1000 * emulator.seconds() + min((MOST_TO_ALARM + 1) * period, span)
    while rig.level() == rig.wiring.active_low:
        if emulator.next_line(deadline) is None:
            return False
        emulator.link.await_line()
    until = max(1000 * emulator.seconds(), 2 * listen_ms) + min(max(3 * period, 200), ASLEEP_WITH_ALARM_MS)
    while emulator.next_line(until) is not None:
        emulator.link.await_line()
    return True
