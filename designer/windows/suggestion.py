"""Noticing that a log which single readings cannot decide is one of waveforms."""

import numpy as np

from phiq.core.logs.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import Reason
from phiq.designer.assessment.verdict import GOOD_EDGE

LENGTH, MOST_BLOCKS = 32, 4000
EXPLAINED = 0.4  # of the variance among blocks, by their classes
SUGGESTED = 128


def with_suggestion(design: Design, log: Log) -> Design:
    made, held = design.made, design.made and design.made.held_out
    poor = held and (held.balanced_error or 0) > (1 - GOOD_EDGE) / 2
    if design.window or not made or not poor or not _classes_differ_in_motion(log):
        return design
    usual = int(np.median(np.diff(log.stretches, append=len(log.classes))))
    reason = Reason(
        why="The log looks like waveforms: its classes differ in how the readings move, which one reading cannot show",
        advice=f"Design again with --window {min(SUGGESTED, 1 << usual.bit_length() - 1)}",
    )
    return design.replace(made=made.replace(reasons=(reason, *(made.reasons or ()))))


def _classes_differ_in_motion(log: Log) -> bool:
    """Whether the class tells how much some input spreads, or steps, over a few dozen samples."""
    firsts = log.stretches
    ends = np.r_[firsts[1:], len(log.classes)]
    long = (ends - firsts >= LENGTH) & log.counted[firsts]
    blocks = [np.arange(first, end - LENGTH + 1, LENGTH) for first, end in zip(firsts[long], ends[long], strict=True)]
    if 2 * LENGTH * sum(map(len, blocks)) < log.counted.sum():
        return False
    starts = np.concatenate(blocks)
    starts = starts[:: len(starts) // MOST_BLOCKS + 1]
    readings, classes = np.nan_to_num(log.readings[starts + np.arange(LENGTH)[:, None]]), log.classes[starts]
    sizes = np.hstack([readings.std(axis=0), np.abs(np.diff(readings, axis=0)).mean(axis=0)])
    sizes = np.log(sizes + 0.01 * sizes.mean(axis=0) + 1e-300)
    within = np.mean([sizes[classes == k].var(axis=0) for k in np.unique(classes)], axis=0)
    between = np.var([sizes[classes == k].mean(axis=0) for k in np.unique(classes)], axis=0)
    return bool(
        np.bincount(classes)[np.unique(classes)].min() >= 5 and np.any(between > EXPLAINED * (between + within))
    )
