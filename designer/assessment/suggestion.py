"""Suggests a window when single readings decide a log badly and the log looks like waveforms."""

import numpy as np

from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import Reason
from phiq.designer.assessment.verdict import does_badly
from phiq.designer.windows.lengths import LEAST_SAMPLES, usual_stretches

LENGTH, MOST_BLOCKS = 32, 4000
EXPLAINED = 0.4  # the share of the variance among blocks that their classes must explain
FAST_MS = 100  # a log with a sample this often was probably recorded for its waveform


def with_suggestion(design: Design, log: Log) -> Design:
    """Put the advice to use a window first, if the design does badly and its log is fast or looks like waveforms."""
    made = design.made
    if design.span > 1 or not (made and made.held_out and does_badly(made.held_out)):
        return design
    if _classes_differ_in_motion(log):
        why = "The log looks like waveforms: its classes differ in how the readings move, which one reading cannot show"
    elif log.period_ms and log.period_ms <= FAST_MS and _fills_windows(log):
        why = f"The log has {1000 / log.period_ms:,.0f} samples a second, and one reading cannot show how they move"
    else:
        return design
    reason = Reason(why=why, advice="Design again with --window auto")
    return design.replace(made=made.replace(reasons=(reason, *(made.reasons or ()))))


def _fills_windows(log: Log) -> bool:
    """Whether every class lasts long enough for the shortest useful window."""
    return min(usual_stretches(log).values()) >= LEAST_SAMPLES


def _classes_differ_in_motion(log: Log) -> bool:
    """Whether the classes differ in some input's spread or mean step over a few dozen samples."""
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
