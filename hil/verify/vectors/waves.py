"""Waveforms that take a window's features to their extremes, and a trigger to each side of its limits."""

import math

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.model.design import Design
from phiq.core.model.windows.window import Trigger

NOISY_WINDOWS = 12
MOST_SAMPLES, FEWEST_WINDOWS = 24_000, 8


def signal_ranges(design: Design) -> Ints:
    """Return each input's lowest and highest code that some feature tells apart, as two rows. Other codes saturate."""
    own = [
        [(s.low, s.high) for s in design.signals_of(each)] or [(each.scale.low, each.scale.high)]
        for each in design.inputs
    ]
    return np.array([[np.min(ends), np.max(ends)] for ends in own]).T


def noisy_shares(design: Design, count: int, rng: np.random.RandomState) -> list[Floats]:
    """Return `count` random windows of a sine plus noise, of any size and level, as shares of each input's range."""
    times, shape, found = np.arange(design.span)[:, None], len(design.inputs), []
    for _ in range(count):
        level, size, noise = rng.uniform(0.2, 0.8, shape), *(0.7 * 10 ** rng.uniform(-2, 0, 2))
        turns = times * 0.5 * rng.random_sample(shape) ** 3 + rng.random_sample(shape)
        found.append(level + size * np.sin(2 * np.pi * turns) + noise * rng.normal(size=turns.shape) / 3)
    return found


def as_codes(design: Design, shares: Floats) -> Ints:
    (low, high), kind = signal_ranges(design), design.code_type
    return np.asarray(np.rint(low + shares * (high - low)).clip(kind.low, kind.high), np.int64)


def _hardest(design: Design, rng: np.random.RandomState) -> list[Ints]:
    """Return the features' worst-case windows, between the ends of the C type. Some invert alternate inputs."""
    statistics = (statistic for each in design.window_features for statistic in each.statistics)
    shapes = np.unique([shape for each in statistics for shape in each.hardest()], axis=0)
    flipped, kind = np.arange(len(design.inputs)) % 2, design.code_type
    order = np.r_[0, len(shapes) - 1, 1 + rng.permutation(len(shapes) - 2)]
    return [np.where(shapes[k][:, None] != flipped * (k % 2), kind.high, kind.low) for k in order]


def _range_ends(design: Design, rng: np.random.RandomState) -> Ints:
    """Return a window of codes on, and next to, each code at which a signal saturates."""
    ends = [[end for s in design.signals_of(each) for end in (s.low, s.high)] for each in design.inputs]
    rows = [rng.choice(own or [0], design.span) + rng.randint(-1, 2, design.span) for own in ends]
    return np.asarray(np.clip(np.transpose(rows), design.code_type.low, design.code_type.high), np.int64)


def _stride(design: Design) -> int:
    """Return the samples from a window's start to the start of the next that does not overlap it."""
    return math.ceil(design.span / design.hop) * design.hop


def in_turn(design: Design, windows: list[Ints]) -> Ints:
    """Join windows into one recording, in which the device takes each as a window."""
    if not (trigger := design.trigger):
        return np.vstack([np.resize(each, (_stride(design), each.shape[1])) for each in windows])
    # Each window comes after a rest, from which its first sample is a step away.
    rests = (_moved(design, each[0], 0, trigger.motions[0].step) for each in windows)
    return np.vstack(
        [part for rest, each in zip(rests, windows, strict=True) for part in ([rest] * (trigger.quiet + 1), each)]
    )


def _moved(design: Design, row: Ints, motion: int, step: int) -> Ints:
    """Return the row with one trigger input moved by `step`, in a direction that has room. Those inputs come first."""
    moved, kind = row.copy(), design.code_type
    middle = np.mean(signal_ranges(design)[:, motion])
    moved[motion] = np.clip(row[motion] + (step if row[motion] < middle else -step), kind.low, kind.high)
    return moved


def _trigger_limits(design: Design, trigger: Trigger, length: int) -> Ints:
    """Return a recording at the trigger's limits.

    It has steps just too small and just enough, each way; and motion just too soon after a window, and just late
    enough.
    """
    rest, runs = np.rint(signal_ranges(design).mean(axis=0)).astype(np.int64), list[tuple[Ints, int]]()
    for k, motion in enumerate(trigger.motions):
        nearly, moved = (_moved(design, rest, k, step) for step in (motion.step - 1, motion.step))
        runs += [(rest, 2), (nearly, 2), (rest, 2), (moved, length + trigger.quiet + 1), (rest, length + trigger.quiet)]
    runs += [(moved, length + trigger.quiet - 1), (rest, trigger.quiet), (moved, trigger.quiet + 1), (rest, length)]
    runs += [(moved, trigger.quiet), (rest, length + trigger.quiet + 1)]
    return np.vstack([[row] * count for row, count in runs if count])


def waves(design: Design, seed: int) -> list[Ints]:
    """Return the test recordings for a design with a window. The device is restarted for each."""
    rng, most = np.random.RandomState(seed), max(MOST_SAMPLES // _stride(design), FEWEST_WINDOWS)
    noisy = [as_codes(design, each) for each in noisy_shares(design, min(NOISY_WINDOWS, most // 3), rng)]
    found = [
        in_turn(design, [*noisy, _range_ends(design, rng)]),
        in_turn(design, _hardest(design, rng)[: most - len(noisy)]),
    ]
    return [*found, _trigger_limits(design, design.trigger, design.span)] if design.trigger else found
