"""Grows an estimator greedily, by what gains most for its price: a line, a breakpoint, or a table over two channels.

Sensors of one quantity move together, so a step's gain is that of least squares with all the scores refitted.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.objectives.losses import HUBER
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.bins import Bins
from phiq.designer.search.fit import Fit
from phiq.designer.search.growth import SHORTLIST, empty_model, noise_gain
from phiq.designer.search.model import Model, whole
from phiq.designer.search.prices import Prices, Spending

ROWS = 2000  # the most rows on which steps are weighed
PAIRED = 8  # the most channels that are tried in pairs


class Steps(NamedTuple):
    """Steps that the model could take on one channel, or on a pair."""

    channels: tuple[int, ...]
    codes: Ints
    """The breakpoint that each step adds, if it is on one channel."""
    shapes: Floats
    """A column for each step, of the function of the rows that it lets the model add."""
    price: float


class BreakpointGrowth:
    """An estimator being grown on one sample. With an `order` above 1, a table may be over two channels."""

    def __init__(self, sample: Sample, bins: Bins, options: SearchOptions, prices: Prices, order: int) -> None:
        self.sample, self.bins, self.options, self.prices, self.order = sample, bins, options, prices, order
        self._rows, self._tops = sample.thinned(ROWS, options.seed)[0], sample.codes.max(axis=0)
        self._take(empty_model(sample, options))
        for columns in options.required:
            self._step(np.array(columns), required=True)

    def grow(self, size: float) -> bool:
        """Grow until the model's price is at least `size`. False if nothing could be added."""
        before = self.model
        while self.spending.size < size and self._step(np.arange(len(self._tops)), not self.model.quantizers):
            pass
        return self.model is not before

    def _take(self, model: Model) -> None:
        self.model = Fit(self.sample, model).newton(self.options.usual_ridge)
        self.spending = Spending.on(model, self.prices, self.options)

    def _step(self, columns: Ints, required: bool) -> bool:
        """Take the best step that the budget allows. Unless one is `required`, it must gain more than noise would."""
        rows, scores = self._rows, self.model.score(self._rows.codes)
        loss = HUBER.at(scores, rows.targets)
        root = np.sqrt(rows.weight * loss.derivatives(scores, rows.targets).diagonal[:, 0])[:, None]
        basis = self._basis(root)
        residual = root * (rows.targets - scores)
        residual = (residual - basis @ (basis.T @ residual))[:, 0] / loss.noise
        least = 0 if required or not self.options.tune else noise_gain(rows)
        found: list[tuple[float, Steps, int]] = []
        for steps in self._steps(self._shortlist(columns, root, residual), lines_only=required):
            shapes = root * steps.shapes
            sizes = np.sum(shapes**2, axis=0)
            gains = (residual @ shapes) ** 2 / (sizes * (1 + 1e-9) + 1e-9 - np.sum((basis.T @ shapes) ** 2, axis=0))
            if gains.max(initial=-1) >= least:
                found.append((gains.max() / steps.price, steps, int(gains.argmax())))
        for _, steps, k in sorted(found, key=lambda each: -each[0]):
            model = self._after(steps, k)
            spent = Spending.on(model, self.prices, self.options).total  # a breakpoint enlarges joint tables too
            if np.all(spent <= self.prices.limits):
                self._take(model)
                return True
        return False

    def _basis(self, root: Floats) -> Floats:
        """Return an orthonormal basis of the functions that the model has, on rows weighted by `root`."""
        model, count, parts = self.model, len(root), []
        for scope in model.scopes:
            parts.append(part := np.zeros((count, model.size(scope))))
            for entry, weight in model.lookups(scope, model.columns(self._rows.codes), count):
                part[np.arange(count), entry] += 1 if weight is None else weight
        functions = root * np.hstack(parts)
        sizes, directions = np.linalg.eigh(functions.T @ functions)
        kept = sizes > 1e-9 * sizes[-1]
        return np.asarray(functions @ (directions[:, kept] / np.sqrt(sizes[kept])))

    def _shortlist(self, columns: Ints, root: Floats, residual: Floats) -> Ints:
        """Return the channels in use, and the others whose lines go most closely with the residual for their price."""
        if len(columns) <= SHORTLIST:
            return columns
        lines = self._rows.codes[:, columns] - self._rows.codes[:, columns].mean(axis=0)
        gains = ((residual * root[:, 0]) @ lines) ** 2 / (np.sum(lines**2, axis=0) + 1)
        worth = gains / self.spending.price(columns, 1)
        in_use = columns[np.isin(columns, list(self.model.quantizers))]
        return np.union1d(columns[np.argsort(-worth)[:SHORTLIST]], in_use)

    def _steps(self, columns: Ints, lines_only: bool) -> Iterator[Steps]:
        model, codes = self.model, self._rows.codes
        assert model.origins is not None
        for channel, price in zip(columns.tolist(), self.spending.price(columns, 1).tolist(), strict=True):
            own, top = codes[:, [channel]], self._tops[[channel]]
            if np.isinf(price) or top[0] == model.origins[channel]:
                continue
            if channel not in model.quantizers:
                yield Steps((channel,), top, own - own.mean(), price)
            if not lines_only and np.isfinite(price := self._price_of_bend(channel)):
                cuts = self.bins.cuts[channel]
                cuts = np.setdiff1d(cuts[cuts < top], self._breakpoints(channel))
                yield Steps((channel,), cuts, np.abs(own - cuts).astype(np.float64), price)
        for pair in combinations(sorted(model.quantizers)[:PAIRED], 2) if self.order > 1 and not lines_only else ():
            if whole(*pair) not in model.joint:
                product = np.prod(codes[:, pair] - codes[:, pair].mean(axis=0), axis=1, keepdims=True)
                price = float(self.prices.of_table(model.shape(whole(*pair))) @ self.prices.weights)
                yield Steps(pair, self._tops[:1], product, price)

    def _breakpoints(self, channel: int) -> Ints:
        """Return a channel's breakpoints after its origin. One that is not yet in use starts with its highest code."""
        return own.thresholds if (own := self.model.quantizers.get(channel)) else self._tops[[channel]]

    def _price_of_bend(self, channel: int) -> float:
        """Return the price of a breakpoint between a channel's ends, and of those ends if the channel is new."""
        return float(self.spending.price(np.array([channel]), 1 if channel in self.model.quantizers else 2)[0])

    def _after(self, steps: Steps, k: int) -> Model:
        model, channel = self.model, steps.channels[0]
        if len(steps.channels) > 1:
            return model.with_joint([*model.joint, whole(*steps.channels)])
        bent = ArrayQuantizer.of(np.union1d(self._breakpoints(channel), steps.codes[[k]]))
        return model.with_quantizers({**model.quantizers, channel: bent})
