"""Grows a model greedily, by what gains most for its price: thresholds on one channel, or a table over a few.

Gains are those of one Newton step on the logistic risk, read from histograms over each channel's binned codes.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.objectives.losses import LOGISTIC
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.problem.tactics import Prior
from phiq.designer.search.bins import Bins
from phiq.designer.search.fit import Fit
from phiq.designer.search.model import Axis, Model, whole
from phiq.designer.search.moves import move_thresholds
from phiq.designer.search.prices import Prices, Spending

DAMPING = 5.0  # added to the Hessian, in rows. Without it, a few confident errors promise more gain than there is
SHORT_LOG = 1000  # rows; a shorter log needs proportionally less evidence
RATE = 0.5  # the share of each Newton step that is taken, which leaves something for later tables to correct
LEAST_GAIN = 0.02  # as a share of the damping; a threshold that gains less parts rows that are alike
LOOKAHEAD = 3  # the most thresholds that one step adds to a channel
MOST_COMPARISONS = 8  # in one table
CHANCE = 0.5  # the share of the gain that noise would give a table, which is taken off its own
FEW_POINTS = 50
SHORTLIST = 32  # of more unused channels than this, only so many of the most promising are examined
RESCREEN = 2  # they are chosen again when so many have come into use
SEEDED_SIZE = 300  # in bytes; in a larger model, a table is not started from a pair of medians
SEED_GAIN = 16  # the least gain of such a pair, which no pair of noise channels reaches
BATCH = 0.2  # the share by which one step may enlarge the model
MOVED = 40  # with more thresholds than this, moving each to its best code only fits noise

Comparison = tuple[int, int]
"""A channel, and the number of one of its bins' cuts."""


def empty_model(sample: Sample, options: SearchOptions) -> Model:
    if sample.numbers is not None:
        # On a few rows the whole penalty would flatten the fit, whose errors would then pass for noise and keep it so.
        share = min(len(sample) / FEW_POINTS, 1) ** 2
        return Model(prior=Prior(*(share * each for each in options.tactics.prior)), origins=sample.codes.min(axis=0))
    return Model(prior=options.tactics.prior)


def noise_gain(sample: Sample) -> float:
    """Return about the most that two thresholds on a channel of pure noise gain."""
    return 7 + 1.5 * sample.class_count


@dataclass(frozen=True)
class Offer:
    """A step that the model could take."""

    worth: float = 0
    """Its gain for each byte of its price."""
    comparisons: Sequence[Comparison] = ()


class Growth:
    """A model being grown on one sample. `order` is the most channels that one table may be over."""

    model: Model
    _fitted: bool

    def __init__(self, sample: Sample, bins: Bins, options: SearchOptions, prices: Prices, order: int) -> None:
        self.sample, self.bins, self.options, self.order = sample, bins.copy(), options, order
        self.spending = Spending(prices, options, order > 1)
        self._used = np.zeros(self.bins.cuts.shape, bool)
        self._damping = np.float32(DAMPING * min(sample.weight.sum() / SHORT_LOG, 1))
        self._is_choosy = options.tune and not options.tactics.pooled  # or else spare thresholds are wanted
        self._table_worth, self._screened_at = np.inf, -RESCREEN
        self._refit(empty_model(sample, options))
        self._set_scores(self.model.score(sample.codes))
        for columns in options.required:
            for offer in self._thresholds_offered(np.array(columns), 1, required=True)[:1]:
                self._take(offer)

    def grow(self, size: float) -> bool:
        """Grow until the model's price is at least `size`, and fit it. False if nothing could be added."""
        while self.spending.size < size and self._step(size):
            pass
        if self._fitted:
            return False
        self._refit(self.model)
        if self.model.thresholds <= MOVED:
            before, self.model = self.model, move_thresholds(self.sample, self.model, LOGISTIC)
            for channel, new in self.model.quantizers.items():
                if np.any(new.thresholds != before.quantizers[channel].thresholds):
                    self._used[channel] = self.bins.move(self.sample, channel, self._used[channel], new.thresholds)
        self._set_scores(self.model.score(self.sample.codes))
        self._table_worth = np.inf
        return True

    def _refit(self, model: Model) -> None:
        self.model, self._fitted = Fit(self.sample, model).newton(self.options.usual_ridge), True

    def _set_scores(self, scores: Floats) -> None:
        """Keep each row's scores, and its residuals and Hessian's diagonal side by side."""
        slopes, self._scores = LOGISTIC.derivatives(scores, self.sample.targets), scores
        sums = np.concatenate([-slopes.gradient, slopes.diagonal], axis=1) * self.sample.weight[:, None]
        self._sums: Floats = sums.astype(np.float32)

    def _gain(self, sums: Floats) -> Floats:
        """Return twice the gain of a Newton step in each cell, given its totals of `_sums` along the first axis."""
        residual, hessian = sums[: len(sums) // 2], sums[len(sums) // 2 :]
        return np.asarray((residual * residual / (hessian + self._damping)).sum(axis=0))

    def _step(self, size: float) -> bool:
        """Add the best table, or thresholds on the best few channels. False if the budget has room for neither."""
        columns = self._shortlist()
        offers = self._thresholds_offered(columns, LOOKAHEAD)
        best = offers[0].worth if offers else 0
        # A table's worth seldom rises as the model grows, so one is built only if the last would beat the others.
        if self.order > 1 and len(self.model.joint) < self.options.most_tables and self._table_worth >= best:
            table = self._best_table(columns, self._seed(columns))
            self._table_worth = table.worth
            if table.worth > best:
                self._take(table)
                return True
        # Each offer was weighed as if it came alone, so few are taken at once, and only one brings in a channel.
        rival, before = self._table_worth if self.order > 1 else 0, self.spending.size
        new_channel = False
        for offer in offers:
            channel, more = offer.comparisons[0][0], len(offer.comparisons)
            is_new = not self._used[channel].any()
            if not (is_new and new_channel) and np.isfinite(self.spending.price(np.array([channel]), more)[0]):
                new_channel |= is_new
                self._take(offer)
            if self.spending.size >= min(size, before * (1 + BATCH)) or offer.worth < max(best / 2, rival):
                break
        return bool(offers)

    def _fees(self, columns: Ints) -> Floats:
        """Return what is taken off each channel's gain. A small model takes no sensor that may be only noise."""
        unused = self.spending.intervals[columns] == 1
        doubtful = self._is_choosy and 0 < self.model.thresholds <= MOVED
        return np.where(unused, noise_gain(self.sample) if doubtful else 0.0, 0.0)

    def _shortlist(self) -> Ints:
        """Return the channels in use, and the unused ones on which a coarse table would gain most for its price."""
        every, used = np.arange(len(self._used)), self.spending.intervals > 1
        if np.count_nonzero(~used) <= SHORTLIST:
            return every
        if used.sum() >= self._screened_at + RESCREEN:
            worth = self._gain(self.bins.coarse_histogram(self._sums)).sum(axis=1) / self.spending.price(every, 1)
            self._screened_at, self._promising = used.sum(), np.argsort(-worth * ~used, kind="stable")[:SHORTLIST]
        return np.union1d(every[used], self._promising)

    def _thresholds_offered(self, columns: Ints, most: int, required: bool = False) -> list[Offer]:
        """Return each channel's best offer of up to `most` more thresholds in its own table, the best first."""
        prices = self.spending.price(columns, np.arange(1, most + 1)[:, None])
        columns, prices = columns[affordable := np.isfinite(prices[0])], prices[:, affordable]
        if not len(columns):
            return []
        below = self.bins.below(columns, self._sums)[:, 0]
        edge, barred = np.ones((2, *below.shape[1:]), bool)
        edge[:, 1:-1], barred[:, 1:-1] = self._used[columns], ~self.bins.real[columns]
        places, rows = np.arange(edge.size).reshape(edge.shape), np.arange(len(columns))
        flat, gains, picks = below.reshape(len(below), -1), np.zeros(prices.shape), np.zeros(prices.shape, np.int64)
        least = LEAST_GAIN * self._damping if self._is_choosy and not required else -np.inf
        for more in range(most):
            low = flat.take(np.maximum.accumulate(edge * places, axis=1), axis=1)
            high = flat.take(np.minimum.accumulate(np.where(edge, places, edge.size)[:, ::-1], axis=1)[:, ::-1], axis=1)
            split = self._gain(below - low) + self._gain(high - below) - self._gain(high - low)
            split = np.where(edge | barred | (split < least), -np.inf, _soft_floor(split))
            picks[more] = split.argmax(axis=1)
            edge[rows, picks[more]], gains[more] = True, split[rows, picks[more]]
        fees = 0 if required else np.arange(2, most + 2)[:, None] / 3 * self._fees(columns)
        worth = (gains.cumsum(axis=0) - fees).clip(min=0) / prices
        counts, worth = worth.argmax(axis=0) + 1, worth.max(axis=0)
        return [
            Offer(worth[k], [(int(columns[k]), pick - 1) for pick in picks[: counts[k], k].tolist()])
            for k in np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
        ]

    def _seed(self, columns: Ints) -> Comparison | None:
        """Return a first comparison for the first table: a median, if the best pair of medians gains more than any one.

        Otherwise two channels that say nothing alone would be found only by luck.
        """
        if self.model.joint or self.spending.size > SEEDED_SIZE:
            return None
        medians = self.bins.real[columns].sum(axis=1) // 2
        signs = np.where(self.bins.index[:, columns] > medians, np.float32(1), np.float32(-1))
        residuals = self._sums.T[: self._sums.shape[1] // 2]
        pairs = sum(((signs.T * each) @ signs) ** 2 for each in residuals)
        k = int(np.argmax(pairs)) // len(columns)
        chance = self._sums[:, len(residuals) :].sum() * SEED_GAIN
        alone = np.sum((residuals @ signs) ** 2, axis=0).max()
        return (int(columns[k]), int(medians[k])) if np.max(pairs) > max(chance, alone) else None

    def _best_table(self, columns: Ints, first: Comparison | None, most: int = MOST_COMPARISONS) -> Offer:
        """Build a table a comparison at a time, each splitting every entry, and offer it at its best size."""
        spending, cell = copy.copy(self.spending), np.zeros(len(self.sample), np.int32)
        used, allowed = self._used[columns], self.bins.real[columns]
        chosen, shape, best = list[Comparison](), dict[int, int](), Offer()
        for _ in range(most):
            below = self.bins.below(columns, self._sums, cell)  # type: ignore[arg-type]
            sides = below[..., 1:-1], below[..., -1:] - below[..., 1:-1]
            gains = (self._gain(sides[0]) + self._gain(sides[1])).sum(axis=0)
            gains -= np.where(np.isin(np.arange(len(columns)), list(shape)), 0, self._fees(columns))[:, None]
            old, new = self._table_prices(columns, spending, shape) + (spending.size - self.spending.size)
            prices = np.where(allowed, np.where(used, old[:, None], new[:, None]), np.inf)
            k, cut = divmod(int(np.argmax(gains.clip(min=1e-9) / prices)), gains.shape[1])
            if first and not chosen:
                k, cut = int(np.searchsorted(columns, first[0])), first[1]
            if np.isinf(prices[k, cut]):
                break
            chosen.append((channel := int(columns[k]), cut))
            shape[k] = shape.get(k, 1 + self.options.missing) + 1
            hessians = np.array([side[len(side) // 2 :, :, k, cut] for side in sides])
            worth = float(gains[k, cut] - CHANCE * np.sum(hessians / (hessians + self._damping))) / prices[k, cut]
            if worth > best.worth and len(shape) > 1:
                best = Offer(worth, list(chosen))
            elif best.comparisons or len(chosen) > LOOKAHEAD:
                break
            spending.add_thresholds(channel, int(not used[k, cut]))
            allowed[k, cut], cell = False, 2 * cell + (self.bins.index[:, channel] > cut)
        return best

    def _table_prices(self, columns: Ints, spending: Spending, shape: dict[int, int]) -> Floats:
        """Return a table's price with one more comparison on each of `columns`: at a threshold in use, and a new one.

        `shape` has the table's entries along each of its axes, by that channel's place in `columns`.
        """
        of_table, inside = spending.prices.of_table, list(shape)
        cost = np.tile(of_table([*shape.values(), 2 + self.options.missing]), (len(columns), 1))
        for k in inside:
            cost[k] = of_table(list({**shape, k: shape[k] + 1}.values()))
        allowed = self.options.may_join(columns[inside].tolist(), columns) & (len(shape) < self.order)
        allowed[inside] = True
        return np.where(allowed, spending.price(columns, np.array([[0], [1]]), cost), np.inf)

    def _take(self, offer: Offer) -> None:
        """Add the offer's thresholds and any table, with scores from part of a Newton step."""
        quantizers, tables, compared = dict(self.model.quantizers), dict(self.model.tables), dict[int, list[int]]()
        for channel, cut in sorted(offer.comparisons):
            compared.setdefault(channel, []).append(cut)
        for channel, cuts in compared.items():
            was = self._used[channel].copy()
            self._used[channel, cuts] = True
            kept = was[self._used[channel]]
            self.spending.add_thresholds(channel, int(np.sum(~kept)))
            quantizers[channel] = ArrayQuantizer.of(self.bins.cuts[channel, self._used[channel]])
            own = tables.get(whole(channel), 0 * tables[()])
            tables[whole(channel)] = own[np.concatenate([[0], kept.cumsum()])]  # each part of an interval has its score
        scope = tuple(Axis(c, tuple(self.bins.cuts[c, cuts].tolist())) for c, cuts in compared.items())
        model = replace(self.model, quantizers=quantizers)
        if len(scope) == 1:
            scope = whole(*compared)
        elif scope in model.joint:
            self._table_worth = -1  # the best table is one that the model has, so try no more before the next fit
        else:
            model = replace(model, joint=(*model.joint, scope))
            self.spending.add_table(model.shape(scope))
        entry = model.entries(scope, {c: self.sample.codes[:, c] for c in compared}, len(self.sample))
        sums = np.array([np.bincount(entry, own, model.size(scope)) for own in self._sums.T])
        step = RATE * (sums[: len(sums) // 2] / (sums[len(sums) // 2 :] + self._damping)).T.clip(-3, 3)
        self.model, self._fitted = replace(model, tables=tables | {scope: tables.get(scope, 0) + step}), False
        self._set_scores(self._scores + step.take(entry, axis=0))


def _soft_floor(gains: Floats) -> Floats:
    """Make the gains positive, in the same order, since an untuned design uses all its bits even where none gains."""
    return np.where(gains > 1e-6, gains, 1e-6 / (2 - gains.clip(max=1)))
