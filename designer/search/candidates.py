"""The sieve: candidate designs of growing size, all from one sample."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from phiq.designer.problem.options import Brief, Plan, bits_of
from phiq.designer.problem.sample import Quantizer, Sample
from phiq.designer.robustness.drift import shaken, wanders
from phiq.designer.search.cells import ZOOM_ATOMS, design_alone, design_table
from phiq.designer.search.fusion import Model, Programme
from phiq.designer.search.joint import PAIRED_CHANNELS, Search

PAIR_COUNTS = (1, 3, 10)
TABLE_ENTRIES = {"auto": 256, "table": 4096}
TABLE_WORK = 2e4
COUPLED_CHANNELS = 32
CONSTANT = Plan(0)
CHANCE_GAIN = 4  # in rows at score 0: about what a threshold on pure noise gains
NEW_CHANNEL = 1  # in thresholds: what a further sensor costs


def sizes(brief: Brief) -> list[int]:
    """How many thresholds each rung has. Each has two thirds of the next, and the last has all that fit."""
    rungs = [sum(brief.intervals(levels) - 1 for levels in brief.levels)]
    while rungs[-1] > 1:
        rungs.append(round(rungs[-1] / 1.5))
    return rungs[::-1]


class Growth:
    """An additive model that gains thresholds one channel at a time, wherever they lower the risk most."""

    def __init__(self, sample: Sample, brief: Brief) -> None:
        self.sample, self.brief = sample, brief
        self._alone: dict[tuple[int, int], Quantizer] = {}
        self.intervals = dict.fromkeys(sample.channels, 1)
        most = max(ZOOM_ATOMS, 4 * max(brief.levels))
        self.atoms = {c: sample.atoms(c, most, self.alone(c, min(brief.levels[c], 4))) for c in sample.channels}
        self.search = Search(sample, Model(), brief.loss, brief.ridges[len(brief.ridges) // 2])
        self.search.refit()
        self._chance = CHANCE_GAIN * float(brief.loss.phi(np.zeros(1))[0])

    @property
    def levels(self) -> dict[int, int]:
        return {c: min(count, self.brief.levels[c]) for c, count in self.intervals.items()}

    def alone(self, channel: int, intervals: int) -> Quantizer:
        if (channel, intervals) not in self._alone:
            levels = min(intervals, self.brief.levels[channel])
            most = max(ZOOM_ATOMS, 4 * intervals)
            found = design_alone(self.sample, channel, self.brief.loss.cell_risk, levels, intervals, most)
            self._alone[channel, intervals] = found
        return self._alone[channel, intervals]

    def grow(self, size: int) -> bool:
        """Grow to `size` thresholds, as far as the budget allows. False if nothing could be added."""
        before = dict(self.intervals)
        # A gain seldom rises as the model grows, so a stale one is worked out again only when it leads.
        queue = [(-math.inf, c) for c in self.sample.channels]
        while queue and (room := size - sum(self.intervals.values()) + len(self.intervals)) > 0:
            channel = heapq.heappop(queue)[1]
            most = min(self.brief.intervals(self.brief.levels[channel]), self.intervals[channel] + min(room, 4))
            if most == self.intervals[channel]:
                continue
            options = self.search.options(channel, self.atoms[channel], self.brief.levels[channel], most)
            gain, count = self._best_move(channel, options.costs())
            if gain <= 1e-9:
                continue
            if not queue or gain >= -queue[0][0]:
                if gain < self._chance and self.intervals != before:
                    self._chance = 0  # one rung ends where gains fade into chance, and later ones go on
                    break
                self.intervals[channel] = count
                self.search.put(channel, *options.best(count)[:2])
            heapq.heappush(queue, (-gain, channel))
        return self.intervals != before

    def _best_move(self, channel: int, costs: list[float]) -> tuple[float, int]:
        """The interval count with most gain for its price, among those within the budget."""
        now, levels, best = self.intervals[channel], self.levels, (0.0, 0)
        for count in range(now + 1, len(costs) + 1):
            after = {**levels, channel: min(count, self.brief.levels[channel])}
            price = count - now + NEW_CHANNEL * (now == 1)
            if self.brief.budgeted:
                if not self.brief.affords(after):
                    break
                price += 2 * (bits_of(after.values()) - bits_of(levels.values()))
            if self.brief.fusion == "table" and math.prod(after.values()) > TABLE_ENTRIES["table"]:
                break
            best = max(best, ((costs[now - 1] - costs[count - 1]) / price, count))
        return best


def _with_ridges(sample: Sample, brief: Brief, start: Model) -> Iterator[tuple[float, Model]]:
    programme = Programme(sample, start.quantizers, start.interactions, brief.loss)
    for ridge in reversed(brief.ridges):
        start = programme.newton(ridge, start, 1e-3)
        yield ridge, start


def _shapes(growth: Growth, size: int) -> Iterator[tuple[Plan, Model]]:
    """One rung's quantizers and interactions, for each kind of fusion that the brief allows."""
    sample, brief, search = growth.sample, growth.brief, growth.search
    levels, table_only = growth.levels, brief.fusion == "table"
    alone = {c: growth.alone(c, n) for c, n in growth.intervals.items() if n > 1}
    yield Plan(size, table=table_only, origin="alone"), Model.blank(alone, table_only)
    search.polish(growth.atoms, levels, growth.intervals, sweeps=3)
    if not table_only and brief.loss.fits_scores:
        yield Plan(size), search.model
        paired = Search(sample, search.model, brief.loss, search.ridge)
        for count in PAIR_COUNTS if brief.fusion != "additive" else ():
            if paired.add_pairs(count):
                paired.polish(growth.atoms, levels, growth.intervals, sweeps=3)
            yield Plan(size, pairs=count), paired.model
    entries = math.prod(q.levels for q in search.quantizers.values())
    if entries <= TABLE_ENTRIES.get(brief.fusion, 0) and (table_only or len(search.quantizers) > 1):
        found = design_table(sample, search.quantizers, levels, brief.loss.cell_risk, TABLE_WORK)
        yield Plan(size, table=True), Model.blank(found, table=True)


def _shaken_shapes(growth: Growth, size: int) -> Iterator[tuple[Plan, Model]]:
    growth.search.polish(growth.atoms, growth.levels, growth.intervals, sweeps=2)
    yield Plan(size, origin="shaken"), growth.search.model


def _ladder(growth: Growth, shapes: Callable[[Growth, int], Iterator[tuple[Plan, Model]]]) -> dict[Plan, Model]:
    """Where a larger plan adds nothing on this sample, it shares the smaller one's model."""
    found: dict[Plan, Model] = {}
    rung: dict[Plan, Model] = {}
    for size in sizes(growth.brief):
        if growth.grow(size) or not rung:
            rung, last, fits = {}, Model(), {}
            for plan, shape in shapes(growth, size):
                if not plan.pairs or shape.tables.keys() != last.tables.keys():
                    last, fits = shape, dict(_with_ridges(growth.sample, growth.brief, shape))
                rung |= {replace(plan, ridge=ridge): model for ridge, model in fits.items()}
        found |= {replace(plan, thresholds=size): model for plan, model in rung.items()}
    return found


def _couples(sample: Sample, brief: Brief) -> dict[Plan, Model]:
    """One table over the two channels that say most together. Growth misses them if neither says much alone."""
    risk, found = brief.loss.cell_risk, {}
    coarse = {c: sample.atoms(c, 4) for c in sample.channels[:COUPLED_CHANNELS]}

    def coarse_risk(pair: tuple[int, int]) -> float:
        first, second = (coarse[c] for c in pair)
        return float(risk(*sample.masses(first.index * len(second) + second.index, len(first) * len(second))).sum())

    pair = min(combinations(coarse, 2), key=coarse_risk)
    for most in {2, min(brief.levels)}:
        if brief.affords(dict.fromkeys(pair, most)):
            start = {c: Quantizer.of(sample.atoms(c, most).cuts[: most - 1]) for c in pair}
            shape = Model.blank(design_table(sample, start, dict.fromkeys(pair, most), risk, TABLE_WORK), table=True)
            for ridge, model in _with_ridges(sample, brief, shape):
                found[Plan(2 * most - 2, table=True, origin="couple", ridge=ridge)] = model
    return found


def _from_quantiles(growth: Growth) -> dict[Plan, Model]:
    """The largest design, with its pairs chosen before its thresholds, which growth would fit to added scores."""
    sample, brief, levels = growth.sample, growth.brief, dict(enumerate(growth.brief.levels))
    shares = {c: np.arange(1, n) / n for c, n in levels.items()}
    cuts = {c: np.unique(np.quantile(sample.codes[:, c], shares[c], method="lower")).astype(int) + 1 for c in levels}
    start = {c: sample.snapped(c, Quantizer.of(cuts[c])) for c in levels}
    search = Search(sample, Model.blank(start), brief.loss, growth.search.ridge)
    search.refit()
    search.add_pairs(PAIR_COUNTS[-1])
    search.polish(growth.atoms, levels, levels, sweeps=3)
    plan = Plan(sizes(brief)[-1], PAIR_COUNTS[-1], origin="even")
    return {replace(plan, ridge=ridge): model for ridge, model in _with_ridges(sample, brief, search.model)}


def candidates(sample: Sample, brief: Brief) -> dict[Plan, Model]:
    found = _ladder(growth := Growth(sample, brief), _shapes)
    paired = brief.fusion in ("auto", "pairs") and brief.loss.fits_scores
    if paired and not brief.budgeted and 2 < len(sample.channels) <= PAIRED_CHANNELS:
        found |= _from_quantiles(growth)
    found[CONSTANT] = Programme(sample, {}, [], brief.loss).newton(0)
    if brief.fusion != "additive" and len(sample.channels) > 1:
        found |= _couples(sample, brief)
    if brief.fusion != "table" and brief.loss.fits_scores and wanders(sample):
        found |= _ladder(Growth(shaken(sample, brief.seed), brief), _shaken_shapes)
    return found
