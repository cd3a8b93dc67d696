"""`--window auto`: choosing a window's length by cross-validation.

Every length is tested on the same samples and the same folds. A sample is decided by a window that holds it, so a
window that blurs a short event, or is too short to see a slow one, gets that sample wrong.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.provenance import LengthTrial
from phiq.core.model.windows.window import Window
from phiq.core.reference.windowing import Segments
from phiq.designer.problem.folds import assign_folds
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.search.candidates import Search, untuned
from phiq.designer.search.columns import Columns
from phiq.designer.search.model import decisions
from phiq.designer.windows.lengths import candidates, moving_rows
from phiq.designer.windows.problem import priced_features
from phiq.designer.windows.varied import vary

logger = logging.getLogger(__name__)

TESTED, FEWEST_TESTED = 2000, 100  # the samples to test in all, and the fewest of each class
QUICK_ROWS, QUICK_FEATURES = 600, 16  # a quick design is fitted to so many windows, and as many varied copies
QUICK_BITS, QUICK_RIDGE = 2, 1.0
PLACES = 4  # a tested sample lies in each quarter of its window in turn
NEGLIGIBLE = 0.002  # a gain in balanced error that is not worth a slower answer


@dataclass(frozen=True)
class Tested:
    """The samples that every length is tested on."""

    rows: Ints
    classes: Ints
    folds: Ints
    weights: Floats
    """Each sample's weight. The weights sum to 1, and each class has an equal share."""
    groups: Ints
    """Each sample's group. Samples of one group may share a window, so their errors are not independent."""


def choose_length(readings: Columns) -> tuple[int, tuple[LengthTrial, ...]]:
    """Return the window length to use, and the error of each length that was tried."""
    windows, spec = candidates(readings), readings.spec
    tested, wrong, refusals = _tested(readings.log, readings.named, windows[-1], spec.seed), dict[int, Bools](), []
    for window in windows:
        logger.info(f"Trying a window of {window.length:,} samples")
        try:
            wrong[window.length] = _mistakes(window.replace(rate_hz=spec.rate), tested, readings)
        except InputError as refusal:  # the window is over a budget, or too short for a listed feature
            refusals.append(refusal)
            continue
        if tested.weights @ wrong[window.length] <= NEGLIGIBLE:
            break
    if not wrong:
        raise refusals[-1]
    trials = tuple(LengthTrial(length=length, error=tested.weights @ own) for length, own in wrong.items())
    return longest_good(wrong, tested.weights, tested.groups), trials


def longest_good(wrong: Mapping[int, Bools], weights: Floats, groups: Ints) -> int:
    """Return the longest length whose error is within one standard error of the least, by paired comparison.

    Where the log cannot tell lengths apart, the longer is the safer. It averages more of the signal, so it leans less
    on what only one recording has, and it makes fewer decisions that could be false alarms.
    """
    best = min(wrong.values(), key=lambda own: float(weights @ own))

    def is_good(own: Bools) -> bool:
        more = own.astype(np.float64) - best
        noise = float(np.linalg.norm(np.bincount(groups, weights * (more - weights @ more))))
        return bool(weights @ more <= max(noise, NEGLIGIBLE))

    return max(length for length, own in wrong.items() if is_good(own))


def _tested(log: Log, codes: Mapping[str, Ints], longest: Window, seed: int) -> Tested:
    """Pick test samples spread along each class, where even the longest window can decide them."""
    if longest.trigger:
        usable = moving_rows(log, longest.trigger, codes)
    else:
        usable = np.flatnonzero(np.bincount(log.recordings)[log.recordings] >= longest.length)
    usable = usable[log.counted[usable]]
    known, rng, picks = np.unique(log.classes[usable]), np.random.default_rng(seed), []
    for each in known:
        own = usable[log.classes[usable] == each]
        edges = np.linspace(0, len(own), min(len(own), max(TESTED // len(known), FEWEST_TESTED)) + 1).astype(np.int64)
        picks.append(own[rng.integers(edges[:-1], edges[1:])])
    rows = np.sort(np.concatenate(picks))
    classes, picked = log.classes[rows], log.rows(rows)
    if not (folds := assign_folds(classes, picked.files, picked.subjects, picked.recordings)).total:
        raise InputError("window = auto has too few events to compare lengths on; record more, or give a length")
    places = np.c_[log.recordings[rows], (rows - _bounds(log, rows)[0]) // longest.length]
    groups = np.unique(places, axis=0, return_inverse=True)[1].ravel()
    return Tested(rows, classes, folds.of_row, 1 / (len(known) * np.bincount(classes)[classes]), groups)


def _bounds(log: Log, rows: Ints) -> tuple[Ints, Ints]:
    """Return the first and the last row of each row's recording."""
    edges = np.r_[0, np.flatnonzero(np.diff(log.recordings)) + 1, len(log.recordings)]
    after = np.searchsorted(edges, rows, "right")
    return edges[after - 1], edges[after] - 1


def _deciding(window: Window, log: Log, codes: Mapping[str, Ints], rows: Ints) -> tuple[Segments, Ints]:
    """Return the windows that decide `rows`, and each row's window. With a trigger, that is the latest to begin."""
    if window.trigger:
        begun = Segments.of(window, codes, log.recordings)
        used, which = np.unique(np.searchsorted(begun.starts, rows, "right") - 1, return_inverse=True)
        return begun[used], which
    (firsts, lasts), step = _bounds(log, rows), window.length // PLACES
    starts = firsts + ((rows - firsts) // step - np.arange(len(rows)) % PLACES) * step
    starts, which = np.unique(starts.clip(firsts, lasts - window.length + 1), return_inverse=True)
    return Segments(window.length, starts, *_bounds(log, starts)), which


def _mistakes(window: Window, tested: Tested, readings: Columns) -> Bools:
    """Return a mask of the tested samples that a quick design, made without their fold, decides wrongly."""
    log, codes, spec = readings.log, readings.named, readings.spec
    cut, which = _deciding(window, log, codes, tested.rows)
    features, prices, _ = priced_features(readings, cut, window)
    prices = prices if spec.features else prices.within(channels=QUICK_FEATURES)
    options = SearchOptions(
        (1 << min(spec.usual_bits, QUICK_BITS),) * len(features), fusion="additive", ridges=(QUICK_RIDGE,)
    )
    classes, places = cut.classes(log.classes, spec.trigger), np.arange(len(cut))
    windows = Sample(cut.values(features, codes), classes, np.ones(len(cut)), place=places)
    varied, wrong = vary(readings, cut, features, QUICK_ROWS), np.ones(len(which), bool)
    for fold in np.unique(tested.folds):
        unseen = which[test := tested.folds == fold]
        if not len(training := windows.rows((classes != NO_CLASS) & ~np.isin(places, unseen))):
            continue
        training = training.thinned(QUICK_ROWS, spec.seed)[0]
        balanced = replace(training, weight=1 / np.bincount(training.classes)[training.classes])
        rows = varied.beside(training, balanced, unseen, spec.seed)
        model = Search(rows, options, prices).model(untuned(options))
        wrong[test] = decisions(model.score(windows.codes[unseen])) != tested.classes[test]
    return wrong
