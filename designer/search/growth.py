"""Grows an additive model, adding thresholds to one channel at a time, wherever they lower the risk most."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from phiq.designer.problem.options import SearchOptions, bits_of
from phiq.designer.problem.sample import ArrayQuantizer, Atoms, Sample
from phiq.designer.search.joint import ChannelChoices, JointSearch
from phiq.designer.search.quantizers import best_alone, design_alone
from phiq.designer.search.scores import Model

TABLE_ENTRIES = {"auto": 256, "table": 4096}
CHANCE_GAIN = 4  # about what a threshold on pure noise gains, in units of one row's loss at score 0
NEW_CHANNEL = 1  # the price of using another sensor, in thresholds
SCREENED = 3  # how many unused channels each size examines, beyond those that it has room for
SCREEN_ATOMS = 8


def sizes(options: SearchOptions) -> list[int]:
    """Return the numbers of thresholds to try. Each is three fifths of the next, and the last is all that fit."""
    counts = [sum(options.intervals(levels) - 1 for levels in options.levels)]
    while counts[-1] > 1:
        counts.append(round(counts[-1] * 0.6))
    return counts[::-1]


class Growth:
    """An additive model being grown on one sample, with each channel's count of intervals."""

    def __init__(self, sample: Sample, options: SearchOptions) -> None:
        self.sample, self.options = sample, options
        self._alone: dict[tuple[int, int], ArrayQuantizer] = {}
        self._atoms: dict[tuple[int, bool], Atoms] = {}
        self.intervals = dict.fromkeys(sample.channels, 1)
        self.search = JointSearch(sample, Model(), options.loss, options.usual_ridge)
        self.search.refit()
        self.faded = False
        """Whether the gains have fallen to what noise would give."""

    @property
    def levels(self) -> dict[int, int]:
        return {c: min(count, self.options.levels[c]) for c, count in self.intervals.items()}

    def alone(self, channel: int, intervals: int) -> ArrayQuantizer:
        """Return a channel's best quantizer with at most `intervals` intervals, ignoring the other channels."""
        if (channel, intervals) not in self._alone:
            levels = min(intervals, self.options.levels[channel])
            found = best_alone(self.sample, self.atoms(channel), self.options.loss.cell_risk, levels, intervals)
            self._alone[channel, intervals] = found
        return self._alone[channel, intervals]

    def atoms(self, channel: int, coarse: bool = False) -> Atoms:
        """Return a channel's candidate thresholds: quantiles and, unless `coarse`, its best ones when used alone."""
        if (channel, coarse) not in self._atoms:
            most = SCREEN_ATOMS if coarse else 16 + 4 * max(4, *self.options.levels)
            levels, risk = min(self.options.levels[channel], 4), self.options.loss.cell_risk
            around = None if coarse else design_alone(self.sample, channel, risk, levels, levels, most)
            self._atoms[channel, coarse] = self.sample.atoms(channel, most, around)
        return self._atoms[channel, coarse]

    def promising(self, channels: Sequence[int], most: int) -> Sequence[int]:
        """Return the `most` of `channels` on which one Newton step on a coarse table would gain most."""
        if len(channels) <= most:
            return channels
        residual, hessian = self.search.residual_and_hessian()

        def gain(channel: int) -> float:
            index = self.atoms(channel, coarse=True).index
            return float(
                np.sum(np.bincount(index, residual) ** 2 / (np.bincount(index, hessian) + self.search.ridge + 1e-9))
            )

        return sorted(sorted(channels, key=gain)[-most:])

    def grow(self, size: int) -> bool:
        """Grow to `size` thresholds, as far as the budget allows. False if nothing could be added."""
        before, chance = dict(self.intervals), CHANCE_GAIN * float(self.options.loss.phi(np.zeros(1))[0])
        unused: Sequence[int] = [c for c in self.sample.channels if c not in self.search.quantizers]
        # Under a node's budget nothing is screened out, since the best channels might all be on a full node.
        if not any(node.total_bits for node in self.options.nodes):
            unused = self.promising(unused, SCREENED + self._room(size) // 2)
        # A gain seldom rises as the model grows, so a stale gain is recomputed only when it leads the queue.
        queue = [(-math.inf, c) for c in sorted([*self.search.quantizers, *unused])]
        fresh: dict[int, ChannelChoices] = {}
        while queue and (room := self._room(size)) > 0:
            channel = heapq.heappop(queue)[1]
            limit = min(self.options.intervals(self.options.levels[channel]), self.intervals[channel] + room)
            most = min(limit, self.intervals[channel] + 4)
            if most == self.intervals[channel]:
                continue
            if channel not in fresh:
                fresh[channel] = self.search.choices(channel, self.atoms(channel), self.options.levels[channel], limit)
            choices = fresh[channel]
            gain, count = self._best_move(channel, choices.costs(most))
            if gain <= 1e-9:
                continue
            if not queue or gain >= -queue[0][0]:
                if gain < chance and not self.faded and self.intervals != before:
                    self.faded = True  # this size ends where gains fall to the noise level; later sizes go on
                    break
                self.intervals[channel] = count
                self.search.put(channel, *choices.best(count)[:2])
                fresh = {channel: choices}  # the other channels' offsets have changed
            heapq.heappush(queue, (-gain, channel))
        return self.intervals != before

    def _room(self, size: int) -> int:
        return max(size - sum(self.intervals.values()) + len(self.intervals), 0)

    def _best_move(self, channel: int, costs: list[float]) -> tuple[float, int]:
        """Return the best gain per price within the budget, and the channel's interval count that gives it."""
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
