"""Occupancy's own split, and how steady a design is on its test days. A test and a benchmark share it."""

from collections import Counter

import numpy as np

import phiq
from phiq.api.designing import training_log
from phiq.core.formats.spec import Spec
from phiq.designer.pipeline import design_log
from support import DATA

TEST_DAYS = [DATA / "occupancy" / name for name in ("datatest.txt", "datatest2.txt")]


def with_hysteresis():
    spec = Spec(label="Occupancy", hysteresis=True)
    return design_log(training_log(DATA / "occupancy" / "datatraining.txt", spec), spec, assess=False, jobs=None)


def runs(values, right):
    """The first row of each unbroken run, and whether any of its rows is decided rightly."""
    starts = np.r_[0, np.flatnonzero(np.diff(values)) + 1]
    return starts, np.logical_or.reduceat(right, starts)


def steadiness(design):
    """A false flip begins or ends a run of decisions that is wrong from end to end. Also gives the events caught."""
    counts, caught = Counter(), []
    for path in TEST_DAYS:
        decided = np.asarray(phiq.predict(design, path)["decision"])
        label = np.loadtxt(path, int, delimiter=",", skiprows=1, usecols=-1)
        ever_right, (starts, noticed) = runs(decided, decided == label)[1], runs(label, decided == label)
        caught += noticed[label[starts] == 1].tolist()
        false_flips = int(np.sum(~ever_right[1:] | ~ever_right[:-1]))
        counts.update(flips=len(ever_right) - 1, false_flips=false_flips, wrong_rows=int(np.sum(decided != label)))
    return counts, np.array(caught)
