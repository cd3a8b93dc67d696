"""The reference for a node's fault state. firmware/agent/phiq_fault.h is the same in C."""

import math
from collections.abc import Collection
from typing import NamedTuple

from phiq.core.model.inputs import FAULT_SAMPLES
from phiq.core.model.program import Program
from phiq.core.model.rules import MAX_VOTES, Argmax, Debounce, Hysteresis, Levels, Rule

USUAL_LOSS = 0.1
FALSE_FAULTS = 1e-6  # for each packet


class FaultTimes(NamedTuple):
    """How long a fault takes to begin and to clear, in the device's own periods."""

    after: int
    """An input that has been bad for this long is in fault."""
    recovery: int
    """An alarm that stood during a fault is held this long afterwards, until the design has fresh readings."""
    forgiven: int = 1
    """What a good period takes off the count of bad ones. With 1, a wire that is mostly loose adds up to a fault."""


def fault_times(program: Program) -> FaultTimes:
    """Return how quickly this program's faults begin and clear."""
    design = program.design
    if design.network and program.source == "packets":
        loss, batch = max((design.made and design.made.packet_loss) or 0, USUAL_LOSS), design.network.batch
        packets = math.ceil(round(math.log(FALSE_FAULTS) / math.log(loss), 6))
        # Lost packets are no sign of a loose wire, so only an unbroken run of them counts.
        return FaultTimes(packets * batch, batch + 1 + _memory(design.rule), forgiven=packets * batch)
    if window := design.window:  # a strong signal may clip for a few samples, but not for a whole window
        recovery = window.length + window.hop * _memory(design.rule)
        return FaultTimes(window.length, recovery if program.sink == "alarm" else 0)
    return FaultTimes(FAULT_SAMPLES, 0)  # its rule is not stepped during a fault, so it has nothing to catch up on


def _memory(rule: Rule) -> int:
    """Return how many decisions a rule gets to raise an alarm again. A rule that sums evidence has no exact number."""
    if isinstance(rule, Argmax | Levels):
        return 0
    if isinstance(rule, Debounce):
        return rule.window
    return MAX_VOTES + (rule.hold if isinstance(rule, Hysteresis) else 0)


class FaultMonitor:
    """Tracks faults and the alarm. Inputs go by number, and in each sample some may be `absent` or `at_rail`."""

    def __init__(self, inputs: int, times: FaultTimes) -> None:
        self.alarm = False
        self.failed: int | None = None
        """The first input that is in fault."""
        self._times, self._bad, self._held = times, [0] * inputs, [0] * inputs
        self._settled = True

    def holds(self, absent: Collection[int], at_rail: Collection[int]) -> bool:
        """Whether an input that helped to raise the alarm is bad."""
        return any(self._held[k] for k in (*absent, *at_rail))

    def step(self, absent: Collection[int], at_rail: Collection[int], raises: bool | None) -> None:
        """Advance by one period. `raises` is whether the design's decision is an alarm, or None if it made none."""
        if self._settled and raises == self.alarm and not (absent or at_rail):  # nearly every period of a gateway
            return
        self.failed = None
        for k in reversed(range(len(self._bad))):
            self._step_input(k, k in absent, k in at_rail, raises)
        self.alarm = any(self._held)
        self._settled = not any(self._bad) and all(held == self.alarm for held in self._held)

    def _step_input(self, k: int, absent: bool, at_rail: bool, raises: bool | None) -> None:
        """Update input k's count of bad periods, and the number of periods for which it holds the alarm up."""
        (after, recovery, forgiven), bad, held = self._times, self._bad[k], self._held[k]
        if held and raises is not None and not (absent or at_rail):
            held -= 1
        if raises and not (held or absent):
            held = 1
        if at_rail or (absent and (raises is None or held)):
            if (bad := min(bad + 1, after)) == after:
                self.failed, held = k, held and 1 + recovery
        elif raises is not None:
            bad = max(bad - forgiven, 0)
        self._bad[k], self._held[k] = bad, held
