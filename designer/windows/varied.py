"""Augments the training windows with shifted starts, and with the gains and offsets of other units and mountings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.formats.spec import Spec
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.windows.features import WindowFeature
from phiq.core.reference.windowing import Segments, values_of
from phiq.designer.problem.sample import Sample
from phiq.designer.search.columns import Columns
from phiq.designer.windows.trigger import resting_steps, steps_of

ROWS, MOST_COPIES = 3000, 24
GAIN, OWN_GAIN = 0.15, 0.075  # usual changes of gain: to all the inputs together, and to each
OFFSET = 0.2  # the usual change of offset, as a share of an input's spread
EVIDENCE = 2  # a window's length of samples counts as this many rows, against the ridge penalty
JITTER = 1 / 12  # the most that a triggered window is shifted either way, as a share of its length


@dataclass(frozen=True)
class Varied:
    own: Segments
    """The device's windows, which are the rows of the problem's log."""
    cut: Segments
    rows: Sample
    """The augmented windows of `cut`. Each row's place is that of the window it was made from."""
    still: Sample | None
    """With a trigger, made-up windows of noise that are added to class 0."""

    def beside(self, training: Sample, weighted: Sample, unseen: Ints, seed: int) -> Sample:
        """Return the training rows and their augmented copies, less any that shares a sample with an `unseen` window.

        Each class has the share of the weight that it has in `weighted`.
        """
        apart = self.own[training.place].apart_from(self.own[unseen])
        made = np.isin(self.rows.place, training.place) & self.cut.apart_from(self.own[unseen])
        apart |= ~np.isin(training.classes, training.classes[apart])  # a class must not vanish
        parts = [training.rows(apart).thinned(ROWS, seed)[0], self.rows.rows(made), *filter(None, [self.still])]
        classes = np.concatenate([each.classes for each in parts]).astype(np.int64)
        weight = np.ones(len(classes))
        weight[: len(parts[0])] = np.sqrt(max(len(parts[1]) / len(parts[0]), 1))
        shares = np.bincount(weighted.classes, weighted.weight)
        shares[0] = shares[0] or shares[1:].mean()
        weight *= shares[classes] / shares.sum() / np.bincount(classes, weight)[classes]
        evidence = EVIDENCE * self.own[training.place].covered / self.own.length
        return Sample(np.asfortranarray(np.vstack([each.codes for each in parts])), classes, weight * evidence)


def vary(readings: Columns, own: Segments, features: Sequence[WindowFeature], most: int = ROWS) -> Varied:
    """Make about `most` augmented windows from the device's `own`, about equally many of each class."""
    log, codes, spec = readings.log, readings.named, readings.spec
    window, rng = features[0].window, np.random.default_rng(spec.seed)
    classes = own.classes(log.classes, bool(window.trigger))
    known = np.unique(classes[classes != NO_CLASS])
    each_class = min(most, MOST_COPIES * len(own)) // len(known) + 1
    parents = np.concatenate([np.resize(rng.permutation(np.flatnonzero(classes == k)), each_class) for k in known])
    cut, reach = own[parents], round(JITTER * window.length)
    if window.trigger:
        cut = replace(cut, starts=cut.starts + rng.integers(-reach, reach + 1, len(cut)))
    else:
        room = np.minimum(window.hop, cut.lasts - cut.ends + 1)
        cut = replace(cut, starts=cut.starts + rng.integers(room))
    alike = cut.classes(log.classes, bool(window.trigger)) == classes[parents]
    cut, parents = cut[alike], parents[alike]
    spreads = {name: float(np.ptp(np.quantile(own, (0.05, 0.95)))) / 3 for name, own in codes.items()}
    values = np.vstack([values_of(features, _jittered(chunk, codes, spreads, spec, rng)) for chunk in cut.chunks()])
    rows = Sample(values, classes[parents], np.ones(len(cut)), place=parents)
    return Varied(own, cut, rows, _still(log, codes, features, each_class, rng) if window.trigger else None)


def _jittered(
    cut: Segments, codes: Mapping[str, Ints], spreads: Mapping[str, float], spec: Spec, rng: np.random.Generator
) -> dict[str, Ints]:
    """Return the cut's samples with the spec's noise, and with random gains and offsets.

    Some windows vary little, so that fine differences between the classes survive.
    """
    size = rng.uniform(0, 2, len(cut))
    shared, varied = GAIN * rng.normal(size=len(cut)), {}
    for name, own in cut.samples(codes).items():
        mean, (gain, offset) = own.mean(axis=0), size * rng.normal(size=(2, len(cut)))
        moved = (own - mean) * np.exp(size * shared + OWN_GAIN * gain) + mean + OFFSET * offset * spreads[name]
        if noise := spec.noise_of(name):
            moved += noise * rng.normal(size=moved.shape)
        varied[name] = np.rint(moved).astype(np.int64)
    return varied


def _still(
    log: Log, codes: Mapping[str, Ints], features: Sequence[WindowFeature], count: int, rng: np.random.Generator
) -> Sample:
    """Make class 0 windows like those that follow a knock: noise about any of the log's levels."""
    every, length = np.column_stack(list(codes.values())), features[0].window.length
    count = min(count, max((1 << 20) // length, 50))
    rows = np.where(rng.random(count) < 0.5, rng.integers(len(every), size=count), rng.choice(log.stretches, count) - 1)
    noise: Floats = resting_steps(steps_of(log, every)) * rng.random((count, 1)) ** 2 / 2
    samples = np.rint(every[rows] + noise * rng.normal(size=(length, count, len(codes)))).astype(np.int64)
    values = values_of(features, dict(zip(codes, np.moveaxis(samples, 2, 0), strict=True)))
    return Sample(values, np.zeros(count, np.int64), np.ones(count))
