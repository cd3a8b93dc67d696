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


def caught(faulty, score):
    """The share of faults over the lowest threshold that at most 1% of these normal rows are over. Ties are missed."""
    normal = np.sort(score[~faulty])
    return np.mean(score[faulty] > normal[-1 - int(FALSE_ALARMS * len(normal))])


def figures(faulty, score):
    """The AUC and the faults caught at 1% false alarms, then the false alarms and misses of alarming above 0."""
    return roc_auc_score(faulty, score), caught(faulty, score), np.mean(score[~faulty] > 0), np.mean(score[faulty] <= 0)


def forest(normal, test, seed):
    """Its figures, with the threshold set as scikit-learn does, on its training scores."""
    fitted = IsolationForest(contamination=FALSE_ALARMS, random_state=seed).fit(normal.readings)
    return figures(test.positive, -fitted.decision_function(test.readings))


def cells(pairs):
    forms = (".3f", ".1%", ".1%", ".1%")
    return " | ".join(f"{each:{form}}" for form, pair in zip(forms, pairs, strict=True) for each in pair)


def main():
    logging.disable(logging.WARNING)
    peers = " | ".join(f"{title} | Forest's" for title in ("AUC", "Caught at 1%", "False alarms", "Misses"))
    print(f"| Log | Modes | Table bytes | {peers} | Held out | Doubtful |\n{'|---' * 13}|")
    found = []
    for name in NORMAL:
        log = read(name)
        normal, test = rows_of(log, chosen := earlier(log)), rows_of(log, ~chosen)
        design = design_log(normal, Spec(anomaly=True, max_false_alarm=FALSE_ALARMS), jobs=None)
        ours = figures(test.positive, reference.answer(design, test.codes(design)[0]).score)
        found.append(np.transpose([ours, np.mean([forest(normal, test, seed) for seed in SEEDS], axis=0)]))
        print(
            f"| {name} | {design.fusion.width} | {sum(len(table.scores) for table in design.fusion.tables):,} "
            f"| {cells(found[-1])} | {design.made.held_out.false_alarm:.2%} "
            f"| {'yes' if design.made.verdict == 'doubtful' else 'no'} |"
        )
    print(f"| Mean | | | {cells(np.mean(found, axis=0))} | | |")


if __name__ == "__main__":
    main()
