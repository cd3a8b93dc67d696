"""Anomaly designs from normal rows alone, beside scikit-learn's IsolationForest on the same rows.

Each is fitted to the normal rows of an earlier part of a log. The test is the later normal rows, and every fault.
"""

import logging

import numpy as np
from public_logs import DATA, SETS, rows_of
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from phiq.core import reference
from phiq.core.formats.spec import Spec
from phiq.designer.pipeline import design_log
from phiq.logs.reading import read_training

NORMAL = {"telosb": "0", "ai4i": "0", "gas_mq": "NoGas"}
FALSE_ALARMS = 0.01
SEEDS = range(5)


def read(name):
    files, options = SETS[name]
    options = {key: value for key, value in options.items() if key != "positive"} | {"negative": [NORMAL[name]]}
    return read_training([DATA / name / file for file in files], **options).labelled()


def earlier(log):
    """The first two thirds of each file's normal rows."""
    chosen = np.zeros(len(log.classes), dtype=bool)
    for file in np.unique(log.files):
        own = np.flatnonzero((log.files == file) & ~log.positive)
        chosen[own[: 2 * len(own) // 3]] = True
    return chosen


def forest(normal, test, seed):
    """Its AUC, and its false alarms and misses with the threshold set as scikit-learn does, on its training scores."""
    fitted = IsolationForest(contamination=FALSE_ALARMS, random_state=seed).fit(normal.readings)
    score = -fitted.decision_function(test.readings)
    return roc_auc_score(test.positive, score), np.mean(score[~test.positive] > 0), np.mean(score[test.positive] <= 0)


def main():
    logging.disable(logging.WARNING)
    peers = "AUC | Forest's | False alarms | Forest's | Misses | Forest's"
    print(f"| Log | Modes | Table bytes | {peers} | Held out | Doubtful |")
    print("|---|---|---|---|---|---|---|---|---|---|---|")
    areas = []
    for name in NORMAL:
        log = read(name)
        normal, test = rows_of(log, chosen := earlier(log)), rows_of(log, ~chosen)
        design = design_log(normal, Spec(anomaly=True, max_false_alarm=FALSE_ALARMS), jobs=None)
        answers = reference.answer(design, test.codes(design)[0])
        theirs = np.mean([forest(normal, test, seed) for seed in SEEDS], axis=0)
        areas.append((roc_auc_score(test.positive, answers.score), theirs[0]))
        false_alarms, caught = (answers.decision[rows].mean() for rows in (~test.positive, test.positive))
        print(
            f"| {name} | {design.fusion.width} | {sum(len(table.scores) for table in design.fusion.tables):,} "
            f"| {areas[-1][0]:.3f} | {theirs[0]:.3f} | {false_alarms:.1%} | {theirs[1]:.1%} | {1 - caught:.1%} "
            f"| {theirs[2]:.1%} | {design.made.held_out.false_alarm:.2%} "
            f"| {'yes' if design.made.verdict == 'doubtful' else 'no'} |"
        )
    print("| Mean | | | {:.3f} | {:.3f} | | | | | | |".format(*np.mean(areas, axis=0)))


if __name__ == "__main__":
    main()
