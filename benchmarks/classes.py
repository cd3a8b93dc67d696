"""Balanced error on three logs of four classes, and robot's cost on the ATmega328P beside emlearn's exports."""

import time
from functools import cache

import numpy as np
from emlearn_peer import emlearn_cost
from on_avr import cost
from public_logs import DATA, SETS
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.tree import DecisionTreeClassifier

from phiq import PhiqClassifier
from phiq.core.model.program import program_of
from phiq.logs.reading import read_training
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions

LOGS = ("gas_mq", "robot", "room_occupancy")
FOLDS = 3


def stretches(classes, count):
    """Each row's fold: contiguous within each class."""
    fold = np.empty(len(classes), int)
    for each, size in enumerate(np.bincount(classes)):
        fold[classes == each] = np.arange(size) * count // size
    return fold


def tree(x, y):
    """Its depth is chosen on contiguous folds of the training rows."""
    model, folds = DecisionTreeClassifier(class_weight="balanced", random_state=0), PredefinedSplit(stretches(y, 5))
    depths = {"max_depth": [2, 3, 4, 5, 6, 8, 10, 12]}
    return GridSearchCV(model, depths, scoring="balanced_accuracy", cv=folds).fit(x, y).best_estimator_


def forest(x, y):
    return RandomForestClassifier(10, max_depth=8, class_weight="balanced", random_state=0).fit(x, y)


def ours(x, y):
    return PhiqClassifier(balanced=True).fit(x, y)


METHODS = {"tree, depth by validation": tree, "forest, 10 × depth 8": forest, "phiq": ours}


@cache
def fitted(name, method):
    """For each fold: a model made without it, and its readings and classes."""
    files, options = SETS[name]
    log = read_training([DATA / name / file for file in files], label=options["label"]).labelled()
    x = np.rint(1000 * log.readings) if name == "robot" else log.readings  # millimetres, so that all get integers
    tests = [stretches(log.classes, FOLDS) == k for k in range(FOLDS)]
    return [(METHODS[method](x[~test], log.classes[~test]), x[test], log.classes[test]) for test in tests]


def error(truth, decisions):
    return 100 * (1 - balanced_accuracy_score(truth, decisions))


def on_chip(model, x, style):
    codes = x.astype(int)
    if not isinstance(model, PhiqClassifier):
        return emlearn_cost(model, codes)
    own = codes[:, [int(each.name[1:]) for each in model.design_.inputs]]
    found = cost(render_library(program_of(model.design_), CodeOptions(style)), "mote_decide", own)
    assert np.array_equal(found.decisions, model.predict(x)) and found.ram == 0
    return found


def main():
    print(f"| Balanced error, % | {' | '.join(LOGS)} | Geometric mean | CPU seconds a fit |")
    for method in METHODS:
        began = time.process_time()
        errors = [np.mean([error(y, model.predict(x)) for model, x, y in fitted(name, method)]) for name in LOGS]
        cells = [*errors, gmean(errors), (time.process_time() - began) / FOLDS / len(LOGS)]
        print(f"| {method} | {' | '.join(f'{each:.1f}' for each in cells)} |", flush=True)
    print("\n| robot, mean of the folds | Balanced error, % | Mean cycles | Worst cycles | Flash, B |")
    for method, fit in METHODS.items():
        for style in ("speed",) if fit is ours else ("emlearn",):
            costs = [(on_chip(model, x, style), y) for model, x, y in fitted("robot", method)]
            wrong, *rest = np.mean(
                [(error(y, c.decisions), c.cycles.mean(), c.cycles.max(), c.flash) for c, y in costs], 0
            )
            print(f"| {method} ({style}) | {wrong:.1f} | {' | '.join(f'{each:,.0f}' for each in rest)} |", flush=True)


if __name__ == "__main__":
    main()
