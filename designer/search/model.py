"""A design under construction: each channel's quantizer (Q), and tables of float scores (γ)."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.designer.problem.sample import ArrayQuantizer
from phiq.designer.problem.tactics import READINGS, Prior


class Axis(NamedTuple):
    """One channel of a table."""

    channel: int
    thresholds: tuple[int, ...] | None = None
    """The thresholds of the channel that the table compares with. None means that it takes the whole symbol."""


Scope = tuple[Axis, ...]
"""What a table is over. The bias is the table over nothing."""


def whole(*channels: int) -> Scope:
    """Return the scope of a table over the whole symbols of `channels`."""
    return tuple(map(Axis, channels))


@dataclass(frozen=True)
class Model:
    """A bias, a table for each channel, and joint tables. Channels keep the numbers that they have in the Sample."""

    quantizers: Mapping[int, ArrayQuantizer] = field(default_factory=dict)
    joint: tuple[Scope, ...] = ()
    tables: Mapping[Scope, Floats] = field(default_factory=dict)
    """Each table's scores, with a row for each entry. Before a fit they are only a start, and may be absent."""
    missing: int | None = None
    """The code for no reading, if each channel's last threshold sets that apart."""
    prior: Prior = READINGS.prior
    origins: Ints | None = None
    """If given, the tables are interpolated. A channel's breakpoints are then its origin and its thresholds."""

    @property
    def scopes(self) -> list[Scope]:
        return [(), *map(whole, sorted(self.quantizers)), *self.joint]

    @property
    def thresholds(self) -> int:
        return sum(len(each.thresholds) for each in self.quantizers.values())

    def shape(self, scope: Scope) -> list[int]:
        return [self.quantizers[c].levels if own is None else len(own) + 1 for c, own in scope]

    def size(self, scope: Scope) -> int:
        return math.prod(self.shape(scope))

    def columns(self, codes: Ints) -> dict[int, Ints]:
        return {channel: codes[:, channel] for channel in self.quantizers}

    def entries(self, scope: Scope, columns: Mapping[int, Ints], rows: int) -> Ints:
        """Return the entry of a table that each row selects, given each channel's codes."""
        entry = np.zeros(rows, np.int32)
        for (channel, thresholds), levels in zip(scope, self.shape(scope), strict=True):
            entry *= levels
            if thresholds is None:
                entry += self.quantizers[channel](columns[channel])
            for threshold in thresholds or ():
                entry += columns[channel] >= threshold
        return entry  # type: ignore[return-value]

    def breakpoints(self, channel: int) -> Ints:
        assert self.origins is not None
        thresholds = self.quantizers[channel].thresholds
        return np.concatenate([self.origins[[channel]], thresholds[: len(thresholds) - (self.missing is not None)]])

    def lookups(self, scope: Scope, columns: Mapping[int, Ints], rows: int) -> list[tuple[Ints, Floats | None]]:
        """Return each entry of a table that a row draws on, with its weight if the table is interpolated."""
        if self.origins is None:
            return [(self.entries(scope, columns, rows), None)]
        found: list[tuple[Ints, Floats]] = [(np.zeros(rows, np.int64), np.ones(rows))]
        for (channel, _), levels in zip(scope, self.shape(scope), strict=True):
            points, codes = self.breakpoints(channel), columns[channel]
            place = np.interp(codes, points, np.arange(len(points)))
            place = place if self.missing is None else np.where(codes >= self.missing, levels - 1, place)
            lower = place.astype(np.int64).clip(max=levels - 2)
            sides = (lower, 1 - (place - lower)), (lower + 1, place - lower)
            found = [(entry * levels + own, weight * share) for entry, weight in found for own, share in sides]
        return [*found]

    def score(self, codes: Ints) -> Floats:
        return self._sum(self.scopes, self.columns(codes), len(codes))

    def score_from(self, channel: int, codes: Ints, own: Ints) -> Floats:
        """Return the sum of the tables that are over `channel`, if its codes were `own`."""
        scopes = [scope for scope in self.scopes if any(axis.channel == channel for axis in scope)]
        return self._sum(scopes, self.columns(codes) | {channel: own}, len(codes))

    def _sum(self, scopes: Iterable[Scope], columns: Mapping[int, Ints], rows: int) -> Floats:
        total = np.zeros((rows, self.tables[()].shape[1]))
        for scope in scopes:
            for entry, weight in self.lookups(scope, columns, rows):
                scores = self.tables[scope].take(entry, axis=0)
                total += scores if weight is None else scores * weight[:, None]
        return total

    def with_joint(self, scopes: Iterable[Scope]) -> Self:
        """Return the model with `scopes` as its joint tables, less any over a single channel or given twice."""
        return replace(self, joint=tuple(dict.fromkeys(scope for scope in scopes if len(scope) > 1)))

    def with_quantizers(self, quantizers: Mapping[int, ArrayQuantizer]) -> Self:
        """Return the model on other quantizers, to be fitted again. Each comparison goes to the nearest threshold."""
        used = {c: q for c, q in sorted(quantizers.items()) if q.levels > 1}

        def nearest(axis: Axis) -> Axis:
            own = used[axis.channel]
            if axis.thresholds is None or own.shares_symbols:  # then no comparison of symbols is one of codes
                return Axis(axis.channel)
            places = np.abs(np.subtract.outer(axis.thresholds, own.thresholds)).argmin(axis=1)
            return Axis(axis.channel, tuple(own.thresholds[np.unique(places)].tolist()))

        scopes = (tuple(nearest(axis) for axis in scope if axis.channel in used) for scope in self.joint)
        tables = dict(self.tables)
        for c, new in used.items():  # each symbol starts from the score that its codes had
            if (old := self.quantizers.get(c)) and len(own := tables.get(whole(c), ())) == old.levels:
                tables[whole(c)] = np.asarray(own)[old(new.examples)[np.unique(new.symbols, return_index=True)[1]]]
                if self.origins is not None:
                    codes = {c: np.r_[self.origins[c], new.thresholds]}
                    tables[whole(c)] = self._sum([whole(c)], codes, new.levels)
        return replace(self, quantizers=used, tables=tables).with_joint(scopes)

    def with_thresholds_at(self, channel: int, thresholds: Ints) -> Self:
        """Return the model with a channel's thresholds moved, each within its neighbours, and the same scores."""
        old = self.quantizers[channel]
        moved = dict(zip(old.thresholds.tolist(), thresholds.tolist(), strict=True))

        def renamed(scope: Scope) -> Scope:
            return tuple(Axis(c, own and tuple(moved[t] for t in own) if c == channel else own) for c, own in scope)

        quantizers = {**self.quantizers, channel: ArrayQuantizer(thresholds, old.symbols)}
        tables = {renamed(scope): self.tables[scope] for scope in self.scopes}
        return replace(self, quantizers=quantizers, joint=tuple(map(renamed, self.joint)), tables=tables)


def decisions(scores: Floats) -> Ints:
    """Return each row's highest-scoring class."""
    return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.int64)


def lead(scores: Floats, among: Bools) -> Floats:
    """Return how far each row's best score `among` some classes is above the rest. Of two classes, it is class 1's."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    return np.asarray(scores[:, among].max(axis=1) - scores[:, ~among].max(axis=1))


def in_model_form(scores: Floats, exact: Floats | None = None) -> Floats:
    """Return a design's scores with a column for class 0 if it has many classes, at its level in `exact` or at 0."""
    if scores.shape[1] == 1:
        return scores
    return np.pad(scores, ((0, 0), (1, 0))) + (0 if exact is None else exact[:, :1])
