"""Zeroes a log at each of its sites as a node would, so that the search sees what the node's thresholds will."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats.spans import parse_span
from phiq.core.formats.spec import Spec
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.core.model.integers import IntType, narrowest
from phiq.core.model.site import LONGEST_STRETCH, Zero, Zeroed
from phiq.core.reference.site import mean_of, zeroed
from phiq.core.words import count, duration, listing
from phiq.designer.problem.scales import choose_scales
from phiq.designer.site.limits import near_top, near_zero, stated_length, steps_of, stretches_of, stuck_below, widest
from phiq.logs.sites import with_visits

logger = logging.getLogger(__name__)

USUAL_MS, FEWEST_SAMPLES = 20_000, 8
DRIFTS = 2  # an input is kept if some class moves it this many times as far as it would drift over the log
CLEARLY = 0.8  # a ratio is taken if the sites then disagree by under this share of what they do by differences
COARSE = 100  # an input whose level is this many of its steps has half a step of drift that no log can show


@dataclass(frozen=True)
class Zeroing:
    log: Log
    """The zeroed log. The rows that it was zeroed on have no class."""
    zero: Zero
    """How each of the log's channels is zeroed."""

    def on(self, design: Design) -> Design:
        """Return a design that was made from the zeroed log as one that does its own zeroing."""
        kind, own = design.code_type, [self.zero.channels[self.log.names.index(each.name)] for each in design.inputs]
        limits = ("widest", "stuck_below", "low", "high", "reach", "floor", "ceiling")
        held = [
            each.replace(**{key: min(max(getattr(each, key), kind.low), kind.high) for key in limits}) for each in own
        ]
        return design.replace(zero=self.zero.replace(channels=held))


def zeroing(log: Log, spec: Spec) -> Zeroing:
    assert spec.zero
    quiet = log.labels.number_of(spec.zero, "zero")
    stated = stated_length(spec, 1, 2)
    log = with_visits(log, quiet, stated or FEWEST_SAMPLES)
    scales = choose_scales(log.labelled(), spec.channel_specs(log.names, log.unusable))
    inputs = [Input(name=name, scale=scale) for name, scale in zip(log.names, scales, strict=True)]
    kind = narrowest(min(each.low for each in scales), max(each.high for each in scales))
    codes, sites = log.scaled(inputs)[0], [np.flatnonzero(log.sites == k) for k in np.unique(log.sites)]
    calm = [rows[log.classes[rows] == quiet] for rows in sites]
    length = _length(log, spec, stated, sites, calm)
    baselines = np.array([mean_of(codes[rows[:length]]) for rows in calm])
    sizes = np.array([_responses(log, codes[rows] - own, rows) for rows, own in zip(sites, baselines, strict=True)])
    channels = _channels(inputs, kind, codes, stretches_of([codes[rows] for rows in calm], length), baselines, sizes)
    zero = Zero(length=length, quiet=quiet, channels=channels, track=_track(spec, length))
    classes, readings = log.classes.copy(), np.empty_like(log.readings)
    for rows, own, baseline in zip(sites, calm, baselines, strict=True):
        classes[own[:length]] = NO_CLASS
        readings[rows] = zeroed(zero, kind, codes[rows], baseline)
    readings = np.asfortranarray((readings - [each.offset for each in scales]) / [each.gain for each in scales])
    whole = replace(log, readings=readings, classes=classes, scales=dict(zip(log.names, scales, strict=True)))
    if spec.window:  # A waveform's level says nothing of its worth.
        return Zeroing(whole, zero)
    drifts = np.max([_drift(log, codes, *each, length) for each in zip(sites, calm, strict=True)], axis=0)
    return _without_drifting(whole, zero, np.nanmax(np.abs(sizes), axis=(0, 1)) / np.maximum(drifts, 1e-9))


def _length(log: Log, spec: Spec, stated: int | None, sites: list[Ints], calm: list[Ints]) -> int:
    """Return the samples to zero on. By default, they leave at least as many quiet ones to design from."""
    short = min(range(len(sites)), key=lambda k: len(calm[k]))
    usual = min(round(USUAL_MS / spec.sample_ms), len(calm[short]) // 2, LONGEST_STRETCH)
    length = stated or max(usual, FEWEST_SAMPLES)
    if len(calm[short]) < length or sum(map(len, calm)) < (len(calm) + 0.5) * length:
        raise InputError(
            f"{log.place(int(sites[short][0]))}: this site has {count(len(calm[short]), 'row')} of {spec.zero}. "
            f"Zeroing takes {length:,}, and the design needs more; record {spec.zero} for longer, or lower --adapt-for"
        )
    return length


def _track(spec: Spec, length: int) -> int | None:
    if spec.track is None:
        return None
    if not length <= (samples := round(parse_span(spec.track, "track").samples(spec.sample_ms))) < 1 << 31:
        least = duration(length * spec.sample_ms)
        raise InputError(f"track must be from {least}, which zeroing takes, to 2^31 samples")
    return samples


def _responses(log: Log, changes: Ints, rows: Ints) -> Floats:
    """Return each class's median distance from the baseline at one site, with a row for each class, or NaN."""
    classes, blank = log.classes[rows], np.full(changes.shape[1], np.nan)
    by_class = (np.abs(changes[classes == k]) for k in range(len(log.labels.names)))
    return np.array([np.median(own, axis=0) if len(own) else blank for own in by_class])


def _disagreement(sizes: Floats) -> Floats:
    """Return how far the sites' responses differ, as a share of their size. The axes are site, class and input."""
    known = np.ma.masked_invalid(sizes)
    return np.asarray((known.std(axis=0).sum(axis=0) / known.mean(axis=0).sum(axis=0)).filled(0))


def _channels(
    inputs: list[Input], kind: IntType, codes: Ints, stretches: Ints, baselines: Ints, sizes: Floats
) -> list[Zeroed]:
    steps, levels = steps_of(codes), np.rint(np.median(baselines, axis=0))
    gaps = np.nanmax(np.nanmedian(sizes, axis=0), axis=0) / 2
    # One site cannot tell a ratio from a difference, and a difference cannot go wrong near 0.
    ratios = _disagreement(sizes / baselines.clip(min=1)[:, None]) < CLEARLY * _disagreement(sizes)
    ratios &= (baselines.min(axis=0) > 0) & [each.scale.offset == 0 for each in inputs]
    # A later stretch of the quiet class may hold the start of an event, so the usual ones set the limits.
    usual = np.ptp(stretches, axis=1).argsort(axis=0)[: len(stretches) // 2 + 1]
    stretches = np.take_along_axis(stretches, usual[:, None], axis=0)
    ranges, stuck = np.maximum(widest(stretches, steps), gaps), stuck_below(stretches, steps, kind)
    slack = gaps / 2 + np.ptp(stretches, axis=1).max(axis=0)
    # An input that can be negative, such as an acceleration, may well rest near 0 at another site.
    positive = [each.scale.low >= 0 and each.scale.offset == 0 for each in inputs]
    floors = np.where(positive, near_zero(stretches, steps, kind), kind.low)
    ceilings = near_top(stretches, steps, np.array([each.scale.high for each in inputs]))
    lows, highs = baselines.min(axis=0) - slack, baselines.max(axis=0) + slack
    columns = ranges, stuck, lows, highs, levels, gaps / 2, floors, ceilings
    keys = "widest", "stuck_below", "low", "high", "level", "reach", "floor", "ceiling"
    numbers = np.rint(np.transpose(columns)).astype(np.int64).tolist()
    return [
        Zeroed(**dict(zip(keys, own, strict=True)), ratio=ratio) for own, ratio in zip(numbers, ratios, strict=True)
    ]


def _drift(log: Log, codes: Ints, rows: Ints, calm: Ints, length: int) -> Floats:
    """Return how far each input would stray from its baseline over a site's whole log, if its quiet level walks."""
    times = np.arange(len(codes)) if log.times is None or np.isnan(log.times).any() else log.times
    stretches, starts = stretches_of([codes[calm]], length), times[calm[::length]]
    steps, means = steps_of(codes), stretches.mean(axis=1)
    least = np.where(np.abs(means[0]) > COARSE * steps, steps / 2, 0)
    if len(means) < 2:
        return np.asarray(least)
    # Noise alone moves a stretch's mean, and that does not grow with time.
    by_chance = 2 * np.median(np.mean(np.diff(stretches, axis=1) ** 2.0, axis=1), axis=0) / length
    moved = np.maximum((means[1:] - means[0]) ** 2 - by_chance, least**2)
    elapsed = np.abs(starts[1 : len(means)] - starts[0]).clip(min=np.ptp(times[calm[:length]]) or 1)
    return np.asarray(np.sqrt(np.median(moved / elapsed[:, None], axis=0) * np.ptp(times[rows])))


def _without_drifting(log: Log, zero: Zero, worth: Floats) -> Zeroing:
    """Leave out the inputs whose response is not clear of their drift. They would only tell one day from another."""
    kept = np.flatnonzero((worth >= DRIFTS) | (worth == worth.max())).tolist()
    if dropped := [name for k, name in enumerate(log.names) if k not in kept]:
        logger.warning(f"left out {listing(dropped, 8)}: drift after zeroing could be taken for a change of class")
    names, units = (tuple(own[k] for k in kept) for own in (log.names, log.units))
    log = replace(log, names=names, units=units, readings=log.readings[:, kept], unusable=(*log.unusable, *dropped))
    return Zeroing(log, zero.replace(channels=[zero.channels[k] for k in kept]))
