"""Moves an integer design's thresholds to detect most under a cap on single samples' false alarms."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np
from scipy import optimize

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.model.channels import CERTAIN, Channel, Dither
from phiq.core.model.design import Design
from phiq.core.model.rules import Cusum
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.problem.trace import Trace
from phiq.designer.search.rounding import Rounded

ATOMS = 64
LONE_ATOMS = 2048
TIE = 1e-9
MOST_MOVED = 16  # with more thresholds the scores are fine enough for the bias alone, and moves would fit noise


@dataclass(frozen=True)
class CapRows:
    """A sample cut to one design's channels, with each row's share of the weight in `hit` or `false`.

    A row is in `hit` if its class raises the alarm.
    """

    sample: Sample
    hit: Floats
    false: Floats
    options: SearchOptions
    columns: list[int]
    movable: list[int]
    """The channels whose thresholds are not set by a cap on sending."""
    trace: Trace
    """The trace that gives the final decision on the sample's rows."""
    lowered: Callable[[Design, int], Design]
    """Lowers by so much the scores of the classes that alarm."""

    @classmethod
    def of(cls, sample: Sample, trace: Trace, rounded: Rounded, options: SearchOptions) -> "CapRows":
        due, columns = options.alarm_on(sample.classes), rounded.columns
        hit, false = (sample.weight * side / max(float(sample.weight @ side), TIE) for side in (due, 1 - due))
        movable = [index for index, c in enumerate(columns) if c not in rounded.censoring]
        sample = replace(sample, codes=np.asfortranarray(sample.codes[:, columns]))
        return cls(sample, hit, false, options, columns, movable, trace, partial(_lowered, alarming=options.alarming))

    def merit(self, design: Design, cap: float) -> float:
        """Return the detection rate less a tie-break for false alarms, or -1 if false alarms exceed `cap`."""
        alarms = reference.alarms(design, self.sample.codes)
        false = self.false @ alarms
        return float(self.hit @ alarms - TIE * false) if false <= cap + 1e-12 else -1

    def improves(self, old: Design, new: Design, cap: float) -> bool:
        """Whether `new` beats `old` by more than chance. Trading some false alarms for others soon fits noise."""
        change = reference.alarms(new, self.sample.codes) - reference.alarms(old, self.sample.codes)
        traded = np.count_nonzero((change < 0) & (self.false > 0)) if len(old.channels) > 1 else 0
        by_chance = 2 * (self.hit @ change.clip(min=0)) / math.sqrt(traded) if traded else 0
        return bool(self.merit(new, cap) - self.merit(old, cap) > min(by_chance, 0.5))


def _lowered(design: Design, drop: int, alarming: tuple[bool, ...]) -> Design:
    if isinstance(design.rule, Cusum):
        return design.replace(rule=design.rule.replace(offset=design.rule.offset + drop))
    drops = drop * np.array(alarming)
    return design.replace(fusion=design.fusion.replace(bias=(design.fusion.bias - drops[1:] + drops[0]).tolist()))


def _most_alarms(design: Design, rows: CapRows, cap: float) -> Design:
    """Return the design with the bias that gives most alarms on single samples within `cap`."""
    scores = reference.answer(design, rows.sample.codes).score
    order = np.argsort(-scores, kind="stable")
    alarms = int(np.searchsorted(np.cumsum(rows.false[order]), cap + 1e-12, side="right"))
    return design.with_scores_raised(-int(scores[order[min(alarms, len(scores) - 1)]]))


def best_under(design: Design, rows: CapRows, cap: float, randomise: bool) -> Design:
    """Maximise detection under `cap`, moving one channel's thresholds at a time from the biases either side of it."""
    under = _most_alarms(design, rows, cap)
    # Thresholds that also allow for lost readings stay put, unless the bias alone would never alarm.
    settled = design.channels[0].scale.missing is not None and not randomise
    if (settled or sum(len(channel.cuts) for channel in design.channels) > MOST_MOVED) and rows.merit(under, cap) > 0:
        return under
    ends, moves_of = [], cache(partial(_moves, rows, cap))  # a design that stays put is asked again
    for now in (under, under.with_scores_raised(1)):
        for _, index, parity in product(range(2), rows.movable, (0, 1)):
            if (moves := moves_of(now, index, parity)) and rows.improves(now, moves[0], cap):
                now = moves[0]
        ends.append(now)
    best = max(ends, key=lambda end: rows.merit(end, cap))
    if not randomise:
        return best
    mixed = []
    for end, index in product(ends, rows.movable):
        mixed += [move for parity in (0, 1) for move in moves_of(end, index, parity)[1:]]
        mixed += _whole_intervals(end, rows, index, cap)
    # A gain of less than one row does not justify a random generator on the device.
    worth = rows.merit(best, cap) + rows.hit[rows.hit > 0].min()
    sound = [each for each in mixed if rows.merit(each, cap) > worth and rows.improves(best, each, cap)]
    return max(sound, key=lambda each: rows.merit(each, cap), default=best)


def _with(design: Design, index: int, channel: Channel) -> Design:
    return design.replace(channels=(*design.channels[:index], channel, *design.channels[index + 1 :]))


def _whole_intervals(design: Design, rows: CapRows, index: int, cap: float) -> Iterator[Design]:
    """Yield designs in which an interval sends its neighbour's symbol as often as the cap allows.

    No move of a threshold can give these.
    """
    channel, false = design.channels[index], rows.false @ reference.alarms(design, rows.sample.codes)

    def mixed(interval: int, neighbour: int, chance: int) -> Design:
        dither = Dither(interval=interval, symbol=channel.symbols[neighbour], chance=chance)
        return _with(design, index, channel.with_quantizer(dither=dither))

    for k in range(len(channel.cuts)):
        for pair in ((k, k + 1), (k + 1, k)):
            added = 2 * (rows.false @ reference.alarms(mixed(*pair, CERTAIN // 2), rows.sample.codes) - false)
            if added > 0 and 0 < (chance := math.floor(CERTAIN * (cap - false) / added)) < CERTAIN:
                yield mixed(*pair, chance)


def _moves(rows: CapRows, cap: float, design: Design, index: int, parity: int) -> list[Design]:
    """Optimise every other threshold of one channel under the cap, each free between its two neighbours.

    It is a linear programme whose answer mixes two places for at most one threshold. Returns the design with
    that one in its best place under the cap, and then the design with the mixture, if there is one.
    """
    channel, sample = design.channels[index], rows.sample
    moving = range(parity, len(channel.cuts), 2)
    if not moving:
        return []
    most = LONE_ATOMS if len(design.channels) == 1 else ATOMS
    now = ArrayQuantizer(np.array(channel.thresholds), np.array(channel.symbols))
    cuts = np.union1d(sample.atoms(index, most, now).cuts, now.thresholds)
    symbols = reference.quantize(design, sample.codes)
    apart = max(math.ceil(rows.options.noise[rows.columns[index]]), 1)
    alarmed = reference.decide(design, symbols)
    edges, places, gains = channel.edges, [], []
    lowest, highest = sample.histogram(index).codes[[0, -1]]
    for k in moving:
        low, high = min(edges[k] + apart, edges[k + 1]), max(edges[k + 2] - apart, edges[k + 1])
        inside = np.union1d(cuts[(cuts >= low) & (cuts <= high)], np.clip([lowest, highest + 1], low, high))
        near = np.flatnonzero((sample.codes[:, index] >= edges[k]) & (sample.codes[:, index] < edges[k + 2]))
        sides = []
        for symbol in channel.symbols[k : k + 2]:
            trial = symbols[near]
            trial[:, index] = symbol
            sides.append(reference.decide(design, trial) * 1.0)
        place = np.searchsorted(inside, sample.codes[near, index], side="right")
        change = [
            np.cumsum(np.bincount(place, (sides[0] - sides[1]) * w[near], len(inside) + 1))[:-1]
            for w in (rows.hit, rows.false)
        ]
        places.append(inside)
        gains.append(np.array(change, dtype=np.float64) - np.array(change)[:, inside == edges[k + 1]])
    room = cap - float(rows.false @ alarmed)
    if (shares := _place_chances(gains, room)) is None:
        return []
    picks = [int(share.argmax()) for share in shares]
    split = int(np.argmin([share.max() for share in shares]))
    room -= sum(gain[1, pick] for k, (gain, pick) in enumerate(zip(gains, picks, strict=True)) if k != split)
    hit, false = gains[split]
    thresholds = list(channel.thresholds)
    picks[split] = int(np.where(false <= room + 1e-12, hit - TIE * false, -np.inf).argmax())
    for k, inside, pick in zip(moving, places, picks, strict=True):
        thresholds[k] = int(inside[pick])
    found = [channel.with_quantizer(thresholds=thresholds)]
    pair = np.flatnonzero(shares[split] > 1e-7)
    if len(pair) == 2 and false[pair[0]] != false[pair[1]] and np.ptp(places[split][pair]) >= apart:
        found += _mixture(found[0], moving[split], places[split][pair], false[pair], room)
    return [_with(design, index, each) for each in found]


def _place_chances(gains: list[Floats], room: float) -> list[Floats] | None:
    """Solve for each threshold's probability of each place, given the detection and false alarms that a place adds."""
    hit, false = np.hstack(gains)
    scale, sizes = 1 / max(np.abs(false).max(), np.abs(hit).max(), TIE), [gain.shape[1] for gain in gains]
    owners = np.repeat(np.eye(len(gains)), sizes, axis=1)
    # There are hundreds of these programmes, and cvxpy would take longer to compile each than HiGHS to solve it.
    found = optimize.linprog(
        -scale * (hit - 1e-5 * false),
        A_ub=scale * false[None],
        b_ub=[scale * room],
        A_eq=owners,
        b_eq=np.ones(len(gains)),
        method="highs-ds",  # the simplex method ends at a vertex
    )
    return np.split(found.x, np.cumsum(sizes)[:-1]) if found.success else None


def _mixture(channel: Channel, k: int, ends: Ints, false: Floats, room: float) -> list[Channel]:
    """Dither threshold k between the two `ends`, taking the side with more alarms as often as `room` allows."""
    fewer = int(false.argmin())
    chance = math.floor(CERTAIN * (room - false[fewer]) / np.ptp(false))
    if not 0 < chance < CERTAIN:
        return []
    usual, dithered = channel.symbols[k + 1 - fewer], channel.symbols[k + fewer]
    return [
        channel.with_quantizer(
            thresholds=(*channel.thresholds[:k], *ends.tolist(), *channel.thresholds[k + 1 :]),
            symbols=(*channel.symbols[: k + 1], usual, *channel.symbols[k + 1 :]),
            dither=Dither(interval=k + 1, symbol=dithered, chance=chance),
        )
    ]
