"""Candidate designs of growing size, all from one sample."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from phiq.designer.problem.options import Candidate, SearchOptions, bits_of
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.robustness.drift import drift_augmented, drifts
from phiq.designer.search.joint import PAIRED_CHANNELS, JointSearch
from phiq.designer.search.quantizers import ZOOM_ATOMS, design_alone, design_table
from phiq.designer.search.scores import Model, ScoreFitter

PAIR_COUNTS = (1, 3, 10)
TABLE_ENTRIES = {"auto": 256, "table": 4096}
TABLE_WORK = 2e4
BEST_PAIR_CHANNELS = 32
CONSTANT = Candidate(0)
CHANCE_GAIN = 4  # in rows at score 0: about what a threshold on pure noise gains
NEW_CHANNEL = 1  # in thresholds: what a further sensor costs


def sizes(options: SearchOptions) -> list[int]:
    """The numbers of thresholds to try. Each is two thirds of the next, and the last is all that fit."""
    counts = [sum(options.intervals(levels) - 1 for levels in options.levels)]
    while counts[-1] > 1:
        counts.append(round(counts[-1] / 1.5))
    return counts[::-1]


class Growth:
    """An additive model that gains thresholds one channel at a time, wherever they lower the risk most."""

    def __init__(self, sample: Sample, options: SearchOptions) -> None:
        self.sample, self.options = sample, options
        self._alone: dict[tuple[int, int], ArrayQuantizer] = {}
        self.intervals = dict.fromkeys(sample.channels, 1)
        most = max(ZOOM_ATOMS, 4 * max(options.levels))
        self.atoms = {c: sample.atoms(c, most, self.alone(c, min(options.levels[c], 4))) for c in sample.channels}
        self.search = JointSearch(sample, Model(), options.loss, options.ridges[len(options.ridges) // 2])
        self.search.refit()
        self._chance = CHANCE_GAIN * float(options.loss.phi(np.zeros(1))[0])

    @property
    def levels(self) -> dict[int, int]:
        return {c: min(count, self.options.levels[c]) for c, count in self.intervals.items()}

    def alone(self, channel: int, intervals: int) -> ArrayQuantizer:
        if (channel, intervals) not in self._alone:
            levels = min(intervals, self.options.levels[channel])
            most = max(ZOOM_ATOMS, 4 * intervals)
            found = design_alone(self.sample, channel, self.options.loss.cell_risk, levels, intervals, most)
            self._alone[channel, intervals] = found
        return self._alone[channel, intervals]

    def grow(self, size: int) -> bool:
        """Grow to `size` thresholds, as far as the budget allows. False if nothing could be added."""
        before = dict(self.intervals)
        # A gain seldom rises as the model grows, so a stale one is worked out again only when it leads.
        queue = [(-math.inf, c) for c in self.sample.channels]
        while queue and (room := size - sum(self.intervals.values()) + len(self.intervals)) > 0:
            channel = heapq.heappop(queue)[1]
            most = min(self.options.intervals(self.options.levels[channel]), self.intervals[channel] + min(room, 4))
            if most == self.intervals[channel]:
                continue
            choices = self.search.choices(channel, self.atoms[channel], self.options.levels[channel], most)
            gain, count = self._best_move(channel, choices.costs())
            if gain <= 1e-9:
                continue
            if not queue or gain >= -queue[0][0]:
                if gain < self._chance and self.intervals != before:
                    self._chance = 0  # one size ends where gains fade into chance, and later ones go on
                    break
                self.intervals[channel] = count
                self.search.put(channel, *choices.best(count)[:2])
            heapq.heappush(queue, (-gain, channel))
        return self.intervals != before

    def _best_move(self, channel: int, costs: list[float]) -> tuple[float, int]:
        """The interval count with most gain for its price, among those within the budget."""
        now, levels, best = self.intervals[channel], self.levels, (0.0, 0)
        for count in range(now + 1, len(costs) + 1):
            after = {**levels, channel: min(count, self.options.levels[channel])}
            price = count - now + NEW_CHANNEL * (now == 1)
            if self.options.budgeted:
                if not self.options.affords(after):
                    break
                price += 2 * (bits_of(after.values()) - bits_of(levels.values()))
            if self.options.fusion == "table" and math.prod(after.values()) > TABLE_ENTRIES["table"]:
                break
            best = max(best, ((costs[now - 1] - costs[count - 1]) / price, count))
        return best


def _with_ridges(sample: Sample, options: SearchOptions, start: Model) -> Iterator[tuple[float, Model]]:
    fitter = ScoreFitter(sample, start.quantizers, start.interactions, options.loss)
    for ridge in reversed(options.ridges):
        start = fitter.newton(ridge, start, 1e-3)
        yield ridge, start


def _shapes(growth: Growth, size: int) -> Iterator[tuple[Candidate, Model]]:
    """One size's quantizers and interactions, for each kind of fusion that the options allow."""
    sample, options, search = growth.sample, growth.options, growth.search
    levels, table_only = growth.levels, options.fusion == "table"
    alone = {c: growth.alone(c, n) for c, n in growth.intervals.items() if n > 1}
    yield Candidate(size, table=table_only, origin="alone"), Model.unscored(alone, table_only)
    search.polish(growth.atoms, levels, growth.intervals, sweeps=3)
    if not table_only and options.loss.fits_scores:
        yield Candidate(size), search.model
        paired = JointSearch(sample, search.model, options.loss, search.ridge)
        for count in PAIR_COUNTS if options.fusion != "additive" else ():
            if paired.add_pairs(count):
                paired.polish(growth.atoms, levels, growth.intervals, sweeps=3)
            yield Candidate(size, pairs=count), paired.model
    entries = math.prod(q.levels for q in search.quantizers.values())
    if entries <= TABLE_ENTRIES.get(options.fusion, 0) and (table_only or len(search.quantizers) > 1):
        found = design_table(sample, search.quantizers, levels, options.loss.cell_risk, TABLE_WORK)
        yield Candidate(size, table=True), Model.unscored(found, table=True)


def _drift_augmented_shapes(growth: Growth, size: int) -> Iterator[tuple[Candidate, Model]]:
    growth.search.polish(growth.atoms, growth.levels, growth.intervals, sweeps=2)
    yield Candidate(size, origin="drift_augmented"), growth.search.model


def _at_each_size(
    growth: Growth, shapes: Callable[[Growth, int], Iterator[tuple[Candidate, Model]]]
) -> dict[Candidate, Model]:
    """Where a larger candidate adds nothing on this sample, it shares the smaller one's model."""
    found: dict[Candidate, Model] = {}
    latest: dict[Candidate, Model] = {}
    for size in sizes(growth.options):
        if growth.grow(size) or not latest:
            latest, last, fits = {}, Model(), {}
            for candidate, shape in shapes(growth, size):
                if not candidate.pairs or shape.tables.keys() != last.tables.keys():
                    last, fits = shape, dict(_with_ridges(growth.sample, growth.options, shape))
                latest |= {replace(candidate, ridge=ridge): model for ridge, model in fits.items()}
        found |= {replace(candidate, thresholds=size): model for candidate, model in latest.items()}
    return found


def _best_pair(sample: Sample, options: SearchOptions) -> dict[Candidate, Model]:
    """One table over the two channels that say most together. Growth misses them if neither says much alone."""
    risk, found = options.loss.cell_risk, {}
    coarse = {c: sample.atoms(c, 4) for c in sample.channels[:BEST_PAIR_CHANNELS]}

    def coarse_risk(pair: tuple[int, int]) -> float:
        first, second = (coarse[c] for c in pair)
        return float(risk(*sample.masses(first.index * len(second) + second.index, len(first) * len(second))).sum())

    pair = min(combinations(coarse, 2), key=coarse_risk)
    for most in {2, min(options.levels)}:
        if options.affords(dict.fromkeys(pair, most)):
            start = {c: ArrayQuantizer.of(sample.atoms(c, most).cuts[: most - 1]) for c in pair}
            shape = Model.unscored(design_table(sample, start, dict.fromkeys(pair, most), risk, TABLE_WORK), table=True)
            for ridge, model in _with_ridges(sample, options, shape):
                found[Candidate(2 * most - 2, table=True, origin="best_pair", ridge=ridge)] = model
    return found


def _from_quantiles(growth: Growth) -> dict[Candidate, Model]:
    """The largest design, with its pairs chosen before its thresholds, which growth would fit to added scores."""
    sample, options, levels = growth.sample, growth.options, dict(enumerate(growth.options.levels))
    shares = {c: np.arange(1, n) / n for c, n in levels.items()}
    cuts = {c: np.unique(np.quantile(sample.codes[:, c], shares[c], method="lower")).astype(int) + 1 for c in levels}
    start = {c: sample.snapped(c, ArrayQuantizer.of(cuts[c])) for c in levels}
    search = JointSearch(sample, Model.unscored(start), options.loss, growth.search.ridge)
    search.refit()
    search.add_pairs(PAIR_COUNTS[-1])
    search.polish(growth.atoms, levels, levels, sweeps=3)
    candidate = Candidate(sizes(options)[-1], PAIR_COUNTS[-1], origin="from_quantiles")
    return {replace(candidate, ridge=ridge): model for ridge, model in _with_ridges(sample, options, search.model)}


def candidates(sample: Sample, options: SearchOptions) -> dict[Candidate, Model]:
    found = _at_each_size(growth := Growth(sample, options), _shapes)
    paired = options.fusion in ("auto", "pairs") and options.loss.fits_scores
    if paired and not options.budgeted and 2 < len(sample.channels) <= PAIRED_CHANNELS:
        found |= _from_quantiles(growth)
    found[CONSTANT] = ScoreFitter(sample, {}, [], options.loss).newton(0)
    if options.fusion != "additive" and len(sample.channels) > 1:
        found |= _best_pair(sample, options)
    if options.fusion != "table" and options.loss.fits_scores and drifts(sample):
        found |= _at_each_size(Growth(drift_augmented(sample, options.seed), options), _drift_augmented_shapes)
    return found
