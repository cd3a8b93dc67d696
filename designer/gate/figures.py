"""A scenario's figures for each design, and whether the new design's are worse."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.model.gate import RMSE_TOLERANCE, TOLERANCE, Change, Unit, allowed_rise
from phiq.designer.gate.paired import SignFlips, Tally, block_starts
from phiq.designer.gate.runs import Base, Run

GROSS_RISE = 0.5  # a rate that rises by more fails even on a log that is too short to rule out chance


@dataclass(frozen=True)
class Measure:
    """One kind of error, block by block."""

    name: str
    unit: Unit
    tallies: list[Tally]
    """The new design's, and then the old one's if there is one."""
    step: float = 0
    """A rise that is always allowed: for a delay, the time from one decision to the next."""

    def figure(self, tally: Tally) -> float:
        if self.unit == "events":
            return tally.total - float(tally.errors.sum())
        return math.sqrt(tally.mean) if self.unit == "target" else tally.mean

    def change(self, tolerance: float | None, level: float) -> Change:
        """Compare the designs. A rise is put down to chance unless it is gross, or its p-value is `level` or less."""
        new, total = self.tallies[0], self.tallies[0].total if self.unit == "events" else None
        alone = Change(figure=self.name, unit=self.unit, new=self.figure(new), total=total)
        if len(self.tallies) == 1:
            return alone
        test = SignFlips(new, old := self.tallies[1])
        both = alone.replace(old=self.figure(old), chance=(p_value := test.chance(test.rise)))
        if test.rise <= self.allowed(tolerance) + test.rounding:
            return both.replace(outcome="within tolerance" if test.rise > test.rounding else "no worse")
        if p_value <= level or (self.unit == "share" and test.rise > GROSS_RISE + test.rounding):
            return both.replace(outcome="worse")
        return both.replace(outcome="within chance", times_longer=test.times_longer(level))

    def allowed(self, tolerance: float | None) -> float:
        """Return the rise in the mean error that the tolerance allows."""
        old = self.tallies[1].mean
        if self.unit == "target":
            return old * (1 + (RMSE_TOLERANCE if tolerance is None else tolerance)) ** 2 - old
        tolerance = TOLERANCE if tolerance is None else tolerance
        return max(tolerance * old, self.step) if self.step else allowed_rise(old, tolerance)


def number_measures(base: Base, runs: Sequence[Run]) -> Iterator[Measure]:
    if squares := [(run.squares, run.middles) for run in runs if run.squares is not None]:
        starts = block_starts(np.flatnonzero(base.log.counted), np.empty(0, np.int64), max(run.span for run in runs))
        yield Measure("RMSE", "target", [Tally.of(*each, starts) for each in squares])


def class_measures(base: Base, runs: Sequence[Run], names: Sequence[str]) -> Iterator[Measure]:
    """Yield each figure that the scenario has rows for. `names` are the classes."""
    groups = {"misses": list(range(1, len(names))), "false alarms": [0]}
    if len(names) > 2:
        groups |= {f"misses of {name}": [k] for k, name in enumerate(names) if k}
    stretches, span = base.log.stretches, max(run.span for run in runs)
    for name, classes in groups.items():
        rows, masks = np.flatnonzero(np.isin(base.log.classes, classes)), [np.isin(r.truth, classes) for r in runs]
        if len(rows) and all(own.any() for own in masks):
            # The windows of separate stretches share no rows, however short the stretches are.
            starts = block_starts(rows, stretches, min(span, math.ceil(len(rows) / np.isin(stretches, rows).sum())))
            tallies = [Tally.of(r.wrong[own], r.middles[own], starts) for r, own in zip(runs, masks, strict=True)]
            yield Measure(name, "share", tallies)
    yield from _event_measures(base, runs)


def _event_measures(base: Base, runs: Sequence[Run]) -> Iterator[Measure]:
    firsts, recordings, delays = base.events[0], base.log.recordings, [base.delays(run) for run in runs]
    if len(firsts):
        yield Measure("events caught", "events", [Tally.each(np.isnan(own) * 1.0) for own in delays])
    # An event that is under way when its recording begins has no known start.
    timed = ~np.isnan(delays).any(axis=0) & (firsts > np.searchsorted(recordings, recordings[firsts]))
    if timed.any():
        period = base.log.period_ms and base.log.period_ms / 1000
        tallies = [Tally.each(own[timed] * (period or 1)) for own in delays]
        step = max(run.step for run in runs) * (period or 1)
        yield Measure("mean delay", "seconds" if period else "rows", tallies, step)


def pooled(scenarios: Sequence[Sequence[Measure]]) -> list[Measure]:
    """Join the scenarios' figures, so that a design that is worse in many short ones does not slip through."""
    kinds: dict[tuple[str, Unit], list[Measure]] = {}
    for measures in scenarios:
        for each in measures:
            kinds.setdefault((each.name, each.unit), []).append(each)
    return [
        replace(
            own[0],
            tallies=[Tally.joined(parts) for parts in zip(*(each.tallies for each in own), strict=True)],
            step=max(each.step for each in own),
        )
        for own in kinds.values()
    ]
