"""Lists the lengths that `--window auto` tries: those that the log has enough data for, and a device can run."""

from collections.abc import Mapping

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.formats.spans import parse_span
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.windows.terms import BLOCK
from phiq.core.model.windows.window import LONGEST, MOST_OPEN, SHORTEST, Trigger, Window
from phiq.core.reference.windowing import Segments
from phiq.core.words import listing
from phiq.designer.problem.folds import FEWEST_FOLDS, FOLDS
from phiq.designer.search.columns import Columns
from phiq.designer.windows.problem import CLOCK_SLACK
from phiq.designer.windows.trigger import fit_trigger, quiet_after

POWERS = [1 << k for k in range(SHORTEST.bit_length() - 1, LONGEST.bit_length())]
HALF_OCTAVES = sorted([*POWERS, *(3 * each // 2 for each in POWERS[:-1])])
LEAST_SAMPLES = BLOCK  # a shorter window has no frequency bands
LEAST_MS = 30  # about what an Uno takes to print a window's line
LEAST_NETWORK_MS = 0.5 / CLOCK_SLACK  # so that a fusion centre can count it in whole milliseconds
MOSTLY = 0.9  # the share of the motion that must fit in triggered windows
STRAY = 0.01  # a share of the motion that is not worth a longer window


def candidates(readings: Columns) -> list[Window]:
    """Return the windows to compare, shortest first. There is at least one."""
    spec = readings.spec
    windows = _triggered(readings) if spec.trigger else _continuous(readings.log, readings.named, spec)
    least = max(LEAST_SAMPLES, (LEAST_NETWORK_MS if spec.nodes else LEAST_MS) * (spec.rate or 0) / 1000)
    return [each for each in windows if each.length >= least] or windows[-1:]


def usual_stretches(log: Log) -> dict[int, int]:
    """Return the median length of each class's unbroken stretches, weighted by their samples."""
    sizes, classes, usual = np.diff(log.stretches, append=len(log.classes)), log.classes[log.stretches], {}
    for each in np.unique(classes[classes >= 0]):
        own = np.sort(sizes[classes == each])
        usual[int(each)] = int(own[np.searchsorted(own.cumsum(), own.sum() / 2, "right")])
    return usual


def _continuous(log: Log, codes: Mapping[str, Ints], spec: Spec) -> list[Window]:
    """Return the windows that fit in a usual stretch of every class, and that each class fills once for each fold."""
    usual, windows = usual_stretches(log), list[Window]()
    hop = round(parse_span(spec.hop, "hop").samples(spec.sample_ms)) if spec.hop else None
    for length in POWERS:
        if windows and hop is not None and length > MOST_OPEN * hop:
            break
        apart = Segments.of(Window(length=length, hop=length), codes, log.recordings).finished
        classes = apart.classes(log.classes, False)
        lacking = [k for k, most in usual.items() if most < length or np.count_nonzero(classes == k) < FOLDS]
        if lacking and windows:
            break
        if lacking:
            raise InputError(
                f"window = auto needs {FOLDS} windows of each class, of at least {SHORTEST} samples in a row, and "
                f"{listing([log.labels.titles[k] for k in lacking], 3)} cannot fill them; record longer stretches, "
                "or leave out --window"
            )
        windows.append(Window(length=length, hop=spec.with_window(length).window_samples[1]))
    return windows


def _triggered(readings: Columns) -> list[Window]:
    """Return the triggered windows to compare.

    A window must hold a whole event, or the remainder would set off another. It need not outlast the label.
    """
    log, codes, usual = readings.log, readings.named, usual_stretches(readings.log)
    longest = max(most for k, most in usual.items() if k or len(usual) == 1)
    trigger = fit_trigger(readings, SHORTEST)
    moving = moving_rows(log, trigger, codes)
    lengths = HALF_OCTAVES[: np.searchsorted(HALF_OCTAVES, longest) + 1]
    held = {each: _share_held(each, moving, log.recordings[moving]) for each in lengths}
    first = next((each for each in lengths if held[each] >= MOSTLY), lengths[-1])
    # Beyond twice the events' length, a window adds only rest, or the next event.
    near = [each for each in lengths if first <= each <= 2 * first]
    best = [each for each in near if held[each] >= max(map(held.__getitem__, near)) - STRAY]
    windows = [Window(length=each, hop=each, trigger=trigger.replace(quiet=quiet_after(each))) for each in best]
    events = np.bincount(Segments.of(windows[0], codes, log.recordings).classes(log.classes, True).clip(min=0))[1:]
    if np.any((events > 0) & (events < FEWEST_FOLDS)):
        raise InputError(
            f"window = auto needs {FEWEST_FOLDS} events of each class, each followed by stillness for half its "
            "length; record more such events, or give --window the length of the longest"
        )
    return windows


def moving_rows(log: Log, trigger: Trigger, codes: Mapping[str, Ints]) -> Ints:
    """Return the rows that would set off the trigger if it were armed."""
    return np.flatnonzero(trigger.moves(codes) & (np.diff(log.recordings, prepend=-1) == 0))


def _share_held(length: int, moving: Ints, recordings: Ints) -> float:
    """Return the share of the motion in bursts that fit in `length`. A pause of over half that ends a burst."""
    begins = (np.diff(moving, prepend=-length) > length // 2) | (np.diff(recordings, prepend=-1) != 0)
    since = moving - moving[begins][np.cumsum(begins) - 1]
    spans = np.maximum.reduceat(since, np.flatnonzero(begins))
    # Each burst counts by its moves, so that many stray knocks cannot outvote the events.
    return float(np.mean(spans[np.cumsum(begins) - 1] < length))
