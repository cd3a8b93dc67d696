"""Stretches that take zeroing and learning to each side of their limits, and rows that show what a device took."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.site import FARTHEST, STEPS, UNLIKE_SHARE, Learn, Mode, Site, Zero

HELD = 64  # rows, for a rule to settle
MOST_MOVES = 8  # of the tracker, on the way to its reach


class Case(NamedTuple):
    title: str
    rows: Ints
    aim: Site | None = None
    """The site to probe for afterwards, if the tracker should have moved it from the one that was taken."""


class Stretches:
    """Makes stretches of what the design watches. Only the reference says what each one should lead to."""

    def __init__(self, design: Design) -> None:
        assert design.adaptation
        self.design, self.kind, self.length = design, design.watched_type, design.adaptation.length
        limits = [(each.widest, each.stuck_below, each.low, each.high) for each in design.adaptation.channels]
        self.widest, self.stuck_below, self.low, self.high = np.array(limits, np.int64).T
        self.middles, self.least = (self.low + self.high) // 2, np.minimum(self.widest, 1)

    def around(self, middles: Ints, widths: Ints) -> Ints:
        """Return a stretch whose first two rows are the ends of these ranges, and whose others are their middles."""
        low = np.minimum(middles - widths // 2, self.kind.high - widths).clip(min=self.kind.low)
        high = np.minimum(low + widths, self.kind.high)
        return self._on_both_sides(np.vstack([low, high, np.tile((low + high) // 2, (self.length - 2, 1))]))

    def _on_both_sides(self, rows: Ints) -> Ints:
        """Move the last row across the middle of each wide range, since learning refuses one that keeps to a side."""
        if self.design.learn:
            widths = np.ptp(rows, axis=0)
            rows[-1] += np.where(widths % 2, 1, -1) * (widths > self.widest // UNLIKE_SHARE)
        return rows

    def but(self, channel: int, middle: int | None = None, width: int | None = None) -> Ints:
        """Return a stretch like the log's, except in one channel."""
        middles, widths = self.middles.copy(), self.least.copy()
        middles[channel] = middles[channel] if middle is None else middle
        widths[channel] = widths[channel] if width is None else width
        return self.around(middles, widths)

    def unsteady(self, channel: int) -> Ints:
        return self.but(channel, width=self.widest[channel] + 1)

    def stuck(self, channel: int) -> Ints:
        below = self.stuck_below[channel]
        return self.but(channel, min(below - 1, self.middles[channel]) if below > self.kind.low else self.kind.high, 0)

    def elsewhere(self, number: int) -> Ints:
        """Return a steady stretch that is further from the log's with each `number`."""
        shift = number * (self.high - self.low + 3) * np.where(self.middles < self.kind.high // 2, 1, -1)
        return self.around(self.middles + shift, self.widest // (UNLIKE_SHARE + number) | self.least)

    def cases(self, seed: int) -> Iterator[Case]:
        """Yield the cases, with the most telling first."""
        design, last = self.design, len(self.middles) - 1
        yield from self._means(design.zero) if design.zero else self._peaks(design.learn) if design.learn else ()
        yield Case(
            "two bad stretches, then a good one", np.vstack([self.unsteady(0), self.stuck(0), self.elsewhere(1)])
        )
        for channel in dict.fromkeys([last, 0]):
            yield from self._limits(channel)
        for end, code in (("lowest", self.kind.low), ("highest", self.kind.high)):
            yield Case(f"a stretch at the {end} codes", self.around(np.full(last + 1, code), self.least))
        reach, shape = self.widest // (2 * UNLIKE_SHARE) + 1, (self.length, last + 1)
        noise = np.random.RandomState(seed).randint(-reach, reach + 1, shape, np.int64)
        yield Case("a noisy stretch", (self.middles + noise).clip(self.kind.low, self.kind.high))

    def _limits(self, c: int) -> Iterator[Case]:
        name, usual = self.design.watched[c].name, self.widest[c] // UNLIKE_SHARE
        yield Case(f"{name} just too unsteady", self.unsteady(c))
        yield Case(f"{name} stuck", self.stuck(c))
        yield Case(f"{name} just above the log's range", self.but(c, self.high[c] + 1))
        yield Case(f"{name} just steady enough", self.but(c, width=self.widest[c]))
        yield Case(f"{name} stuck at the highest code", self.but(c, self.kind.high, 0))
        yield Case(f"{name} still, but not stuck", self.but(c, self.stuck_below[c], 0))
        yield Case(f"{name} just below the log's range", self.but(c, self.low[c] - 1))
        yield Case(f"{name} just less steady than in the log", self.but(c, width=usual + 1))
        if zero := self.design.zero:
            for limit, code, way in (("floor", zero.channels[c].floor, -1), ("ceiling", zero.channels[c].ceiling, 1)):
                yield Case(f"{name} just past its {limit}", self.but(c, code + way, 2))
                yield Case(f"{name} at its {limit}", self.but(c, code, 2))
        else:
            for row, side in enumerate(("lower", "upper")):
                rows = self.but(c, width=usual + 1)
                rows[self.length // 2 :, c] = rows[row, c]
                yield Case(f"{name} keeping to its {side} side", rows)
        for end, code in (("top", self.high[c]), ("bottom", self.low[c])):
            yield Case(f"{name} at the {end} of the log's range", self.but(c, code, usual))

    def _means(self, zero: Zero) -> Iterator[Case]:
        """Yield means on each side of a half. A baseline of over twice the level shows how a ratio is rounded."""
        levels, half = np.array([each.level for each in zero.channels]), (self.length + 1) // 2
        for way, lows, above in (("up", levels * 5 // 2 + 1, half), ("down", levels // 2 + 1, max(half - 1, 1))):
            lows = lows.clip(self.kind.low, self.kind.high - 1)
            yield Case(f"means that round {way}", np.repeat([lows + self.least, lows], [above, self.length - above], 0))

    def _peaks(self, learn: Learn) -> Iterator[Case]:
        """Yield one far row, on each side of the greatest peak that is allowed, and of the middle of the stretch."""
        steps, symbols = np.array([each.slack for each in learn.channels]), np.zeros(len(self.middles), np.int64)
        room = np.minimum(np.minimum(self.widest, self.kind.high - self.middles) // steps, FARTHEST)
        within = symbols.copy()
        while learn.points(symbols).sum() <= learn.most and (symbols < room).any():
            within = symbols.copy()
            symbols[np.where(symbols < room, symbols, FARTHEST + 1).argmin()] += 1
        for title, own, at in (
            ("a peak in the first row that counts", within, self.length // 2),
            ("a peak in the last row that does not count", symbols, self.length // 2 - 1),
            ("a peak that is just too high", symbols, self.length - 1),
        ):
            rows = self.around(self.middles, self.least)
            rows[at] = self.middles + own * steps
            rows[at + 1 :] = (rows.min(axis=0) + rows.max(axis=0)) // 2
            yield Case(title, self._on_both_sides(rows) if at < self.length - 1 else rows)

    def tracking(self, zero: Zero, alarming: Ints, most_rows: int, gaps: list[str]) -> Iterator[Case]:
        """Yield drift that the tracker must follow, up to its reach and not through an alarm. `alarming` is a row."""
        assert zero.track
        if 2 * zero.track > most_rows:
            gaps.append(f"the tracker, since its {zero.track:,} quiet samples are too long to play")
            return
        levels, reach = np.array([(each.level, each.reach) for each in zero.channels]).T
        first, reached = self.around(levels, self.least), False
        for way, title in ((1, "rises"), (-1, "falls")):
            step, baselines, runs = self._quiet_step(zero, levels, way * (2 * reach + 3)), levels, [first]
            if step.any():
                quiet = np.tile(levels + step, (zero.track * 2 // 3, 1))
                alarm = np.tile(alarming, (HELD, 1))
                yield Case(
                    f"drift that {title}, but is broken by an alarm", np.vstack([first, quiet, alarm, quiet, alarm])
                )
            small = np.sign(step) * np.minimum(np.abs(step), 3)
            moved = Site(baselines=tuple((levels + (np.trunc(small / 2).astype(int)).clip(-reach, reach)).tolist()))
            yield Case(
                f"drift that {title} a little", np.vstack([first, np.tile(levels + small, (zero.track, 1))]), moved
            )
            for _ in range(min(MOST_MOVES, most_rows // (2 * zero.track))):
                runs.append(np.tile((baselines + step).clip(self.kind.low, self.kind.high), (zero.track, 1)))
                wanted = baselines + np.trunc(step / 2).astype(int)
                baselines = wanted.clip(levels - reach, levels + reach)
                if (baselines != wanted).any():
                    reached = True
                    yield Case(f"drift that {title} past the reach", np.vstack(runs), Site(tuple(baselines.tolist())))
                    break
        if not reached:
            gaps.append("the tracker's reach, which no quiet drift that is short enough to play got to")

    def _quiet_step(self, zero: Zero, levels: Ints, step: Ints) -> Ints:
        """Halve the step until the design stays quiet that far from its levels."""
        while step.any():
            rows = np.tile((levels + step).clip(self.kind.low, self.kind.high), (HELD, 1))
            if (reference.answer(self.design, rows).decision == zero.quiet).all():
                return np.asarray(rows[0] - levels)
            step = np.trunc(step / 2).astype(int)
        return step


def probes(design: Design, site: Site) -> Ints:
    """Return rows whose answers show just what site a device has. A design that zeroes must have no window."""
    kind = design.watched_type
    if design.learn:
        rows = np.vstack([_steps_from(design.learn, mode) for mode in site.modes])
    else:
        columns = [_either_side(design, c, baseline) for c, baseline in enumerate(site.baselines)]
        rows = np.transpose([np.resize(each, max(map(len, columns))) for each in columns])
    ends = np.array([[kind.low], [kind.high], [0]]).repeat(rows.shape[1], axis=1)
    return np.vstack([rows.clip(kind.low, kind.high), ends])


def _steps_from(learn: Learn, mode: Mode) -> Ints:
    """Return rows on each side of several of a mode's steps."""
    low, high = np.array(mode.low), np.array(mode.high)
    steps = (high - low) // (2 * STEPS) + [each.slack for each in learn.channels]
    counts = (1, STEPS + 1, FARTHEST)
    offsets = [way * (count * steps - short) for count in counts for short in (1, 0) for way in (1, -1)]
    return np.asarray((low + high) // 2 + np.array([0 * steps, *offsets]))


def _either_side(design: Design, input: int, baseline: int) -> list[int]:
    """Return the codes on each side of each of an input's thresholds, at a site with this baseline."""
    assert design.zero
    own, found = design.zero.channels[input], list[int]()
    for threshold in design.channels[input].thresholds:
        first, under = threshold - own.level + baseline, max(baseline, 1)
        if own.ratio:
            first = -((under // 2 - threshold * under) // own.level)
        found += [first - 1, first]
    return found or [baseline]


def shifted(design: Design, site: Site, wave: Ints) -> Ints:
    """Return a waveform as it would be at a site whose baselines are not the log's."""
    assert design.zero
    shifts = np.array(site.baselines) - [each.level for each in design.zero.channels]
    return np.asarray((wave + shifts).clip(design.code_type.low, design.code_type.high))
