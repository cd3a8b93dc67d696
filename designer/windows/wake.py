"""Sets a chip's motion interrupt threshold: above the quiet class's noise, and below the other classes' motion."""

import math

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.setup import Setup
from phiq.core.model.wake import Wake
from phiq.core.reference.schedule import changes, chip_stride
from phiq.core.reference.windowing import Segments
from phiq.core.words import duration, listing
from phiq.designer.problem.wiring import alarms_of
from phiq.designer.search.columns import Columns
from phiq.designer.windows.problem import Windows
from phiq.logs.cells import label_key
from phiq.logs.labels.class_names import Sense, sense_of

AT_REST = 0.9  # the share of the quiet class's windows taken as rest; the others may hold a stray knock
OVER_REST = 1.5
LEAST_STEPS = 2  # the lowest threshold, since the chip is noisier in its motion mode than when the log was taken
OF_PEAK = 0.1  # a share of a usual window's largest change, so that the node wakes early in an event


def scheduled_setup(columns: Columns, log: Log, wake: Wake | None) -> Setup:
    """Return the spec's set-up, with the threshold of any motion interrupt fitted to the log."""
    spec = columns.spec
    if not (isinstance(columns, Windows) and (spec.every or spec.wake_on_motion)):
        return spec.setup
    cut = columns.cut
    if spec.every_ms and spec.every_ms <= (lasting := cut.length * spec.sample_ms):
        raise InputError(f"every is {spec.every}, but a window lasts {duration(lasting)}; make every longer than that")
    if spec.every:
        return spec.setup
    if wake is None or not spec.rate:
        raise InputError("wake_on_motion needs a log from a named accelerometer, with its rate; give --rate")
    if lacking := [axis.name for axis in wake.axes if axis.name not in log.names]:
        raise InputError(f"wake_on_motion watches {listing(lacking, 3)}, so keep that among the channels")
    _check_quiet_class(log, spec)
    return spec.setup.replace(wake=_with_threshold(wake, log, cut, spec.sample_ms))


def _check_quiet_class(log: Log, spec: Spec) -> None:
    """Refuse a log whose labels do not show that class 0 is rest, since a sleeping node outputs class 0."""
    labels = log.labels
    if labels.others:
        if sense_of(labels.names[0]) > Sense.ABSENCE and label_key(labels.names[0]) != label_key("0"):
            raise InputError(
                f"wake_on_motion must know which of {listing(labels.names, 6)} is rest, and their names do not say; "
                "call that class idle in the log, or record one"
            )
    elif alarms_of(labels, spec)[1]:
        raise InputError(
            f"wake_on_motion must know which of {' and '.join(labels.names)} is rest, and their names do not say; "
            "name it with --negative, or record a class called idle"
        )


def _with_threshold(wake: Wake, log: Log, cut: Segments, period_ms: float) -> Wake:
    """Return `wake` with a threshold fitted to the windows in `cut`. It comes in with the chip's highest threshold."""
    peaks, classes = _peaks(wake, log, cut, period_ms) / wake.step_codes, cut.classes(log.classes, False)
    others = np.r_[0, np.cumsum(log.classes != 0)]
    wholly_quiet = others[cut.ends + 1] == others[cut.starts]  # the other quiet windows hold the edge of an event
    rest = float(np.quantile(peaks[wholly_quiet if wholly_quiet.any() else classes == 0], AT_REST))
    usual = {k: float(np.median(peaks[classes == k])) for k in np.unique(classes[classes > 0]).tolist()}
    gentlest = min(usual, key=usual.__getitem__)
    least, most = math.ceil(max(OVER_REST * rest, LEAST_STEPS)), usual[gentlest]
    if least >= most or least > wake.steps:
        axis, titles = wake.axes[0], log.labels.names
        quiet, moving = (f"{each * wake.step_codes / abs(axis.scale.gain):.2g} {axis.unit}" for each in (rest, most))
        raise InputError(
            f"wake_on_motion finds no threshold at which {titles[gentlest]} wakes the node and {titles[0]} does not: "
            f"they move {wake.sensor} by about {moving} and up to {quiet}; record {titles[0]} at rest, "
            "or use --every TIME"
        )
    return wake.replace(steps=min(max(round(min(math.sqrt(least * most), OF_PEAK * most)), least), wake.steps))


def _peaks(wake: Wake, log: Log, cut: Segments, period_ms: float) -> Ints:
    """Return the largest change that the chip would find in each window."""
    axes, stride = log.scaled(wake.axes)[0], min(chip_stride(wake, period_ms), cut.length - 1)
    return np.concatenate([changes(wake, axes[chunk.rows[::stride]]).max(axis=0) for chunk in cut.chunks()])
