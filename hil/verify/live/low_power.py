"""The boot stage of a low-power mote on simavr. It prints only changes, so its inputs are set by the clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from phiq.core import reference
from phiq.core.model.design import Design
from phiq.core.model.rules import Argmax
from phiq.hil.targets.rig import Rig, Row
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.expected import forecast
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.own_clock import OwnClock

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

    def watch(self, node: OwnClock, rows: Sequence[Row], first_by: int, span: int) -> None:
        """Play the rows from just after the mote's header, for up to `span` ms, and record its lines."""
        period = node.program.period
        count = min(span // period + 1, len(rows), MOST_SAMPLES) if period >= SHORTEST_PERIOD_MS else 1
        node.hold(rows[0])
        self.rows.append(rows[0])
        if not (first := next(node.results_until(first_by), None)):
            return
        self.times[0], self.seen[0] = first[0], judge.Seen(first[1], node.rig.pins())
        for sample in range(count if count > 1 else 0):
            if sample:
                node.hold(rows[sample])
                self.rows.append(rows[sample])
            for began, line in node.results_until(first[0] + (sample + 0.5) * period):
                self.times[sample], self.seen[sample] = began, judge.Seen(line, node.rig.pins())

    def check(self, design: Design, rig: Rig, unread: set[int]) -> None:
        """Check that the mote printed each change of state, and nothing else. `unread` inputs give no reading."""
        rows = [[None if k in unread else code for k, code in enumerate(row)] for row in self.rows]
        before = None
        for sample, each in enumerate(forecast(design, rig.wiring, rows)):
            due, state = each.due, (each.due.decision, each.due.failed is None)
            prints = state != before or design.target  # An estimator prints every sample.
            line = judge.format_line(design, rows[sample], due.decision, each.estimate) if prints else None
            seen, before = self.seen.get(sample), state
            if (found := seen.line if seen else None) != line:
                found_text, due_text = ("nothing" if each is None else repr(each) for each in (found, line))
                raise WrongFirmware(
                    "line", f"at sample {sample + 1} on its own timer, it printed {found_text}, not {due_text}"
                )
            if seen:
                judge.check_pins(design, rig.wiring, due, seen.pins, f"at sample {sample + 1}")


def hold_alarm(node: OwnClock, rows: Sequence[Row], listen_ms: int, span: int) -> bool:
    """Raise the alarm within `span` ms, and leave the node to sleep with it on. Returns whether that could be done."""
    design, period, rig = node.program.design, node.program.period, node.rig
    if len(rig.driven) < len(design.inputs) or rig.wiring.pin is None:
        return False
    answers = reference.answer(design if design.target else design.replace(rule=Argmax()), np.array(rows, np.int64))
    alarms = np.array(design.setup.alarms(design.labels))[answers.decision]
    node.hold(rows[np.lexsort((answers.scores.max(axis=1), alarms))[-1]])
    printed = node.lines_until(node.now + min((MOST_TO_ALARM + 1) * period, span))
    while rig.pins().alarm == rig.wiring.active_low:
        if next(printed, None) is None:
            return False
    node.run(max(2 * listen_ms - node.now, 0) + min(max(3 * period, 200), ASLEEP_WITH_ALARM_MS))
    return True
