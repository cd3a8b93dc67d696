"""Windowed designs on six public sets of waveforms, beside FFT features with a forest or boosting.

With no arguments it runs every part: accuracy, auto, optimism, chip, anomalies and hil. Further words choose the sets.
"""

import json
import logging
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import emlearn
import numpy as np
from anomalies import caught
from fft_peer import FixedPointFft, float_features
from on_avr import TooLarge, cost
from public_logs import DATA
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import timed

import phiq
from phiq.core.formats.spec_file import load_spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.model.program import program_of
from phiq.core.model.windows.window import Window
from phiq.core.reference.costs import cost_of
from phiq.core.reference.windowing import Segments, stream
from phiq.designer.pipeline import design_log
from phiq.logs.reading import read_training
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions

SETS = ("exercise", "cgestures", "wand", "fan", "cwru", "emg")
BUDGET = 300
STEP = """#include "mote.h"
static mote_state_t state;
static void __attribute__((constructor)) begin(void) { mote_init(&state, 0); }
uint8_t decide(const mote_code_t *codes) { return mote_step(&state, codes); }
"""


def folder(name, part):
    return DATA / "waves" / name / part


def shape(name, budget=None):
    """Under a budget, windows do not overlap."""
    meta = json.loads(folder(name, "meta.json").read_text())
    return meta["window"], meta["window" if budget else "hop"]


@cache
def log_of(name, part):
    return read_training([folder(name, part)], label="file")


def windows(name, part, budget=None):
    """Windows × inputs × samples, and their classes."""
    log, (length, hop) = log_of(name, part), shape(name, budget)
    cut = Segments.of(Window(length=length, hop=hop), {"": log.classes}, log.recordings).finished
    return log.readings[cut.rows].transpose(1, 2, 0), np.array(log.labels.names)[log.classes[cut.ends]]


def designed(name, budget=None, assess=False, auto=False):
    window, hop = shape(name, budget)
    options = {"window": "auto"} if auto else {"window": window, "hop": hop}
    options |= {"balanced": True, "max_cycles": budget}
    return design_log(log_of(name, "train"), load_spec(None, options), assess=assess, jobs=None)


def forest(x, y):
    return RandomForestClassifier(10, max_depth=8, class_weight="balanced", random_state=0).fit(x, y)


def accuracy(name):
    (x, y), (test, truth) = ((float_features(own), y) for own, y in (windows(name, each) for each in ("train", "test")))
    boosting, row = HistGradientBoostingClassifier(early_stopping=False), {}
    peer = timed(lambda: cross_val_score(boosting, x, y, cv=5), clock=time.process_time)[0]
    for title, model in (("FFT, forest", forest(x, y)), ("FFT, boosting", boosting.fit(x, y))):
        row[f"{title}, %"] = 100 * balanced_accuracy_score(truth, model.predict(test))
    for title, budget in (("phiq", None), (f"phiq, {BUDGET} cycles", BUDGET)):
        seconds, design = timed(lambda budget=budget: designed(name, budget, True), clock=time.process_time)
        row[f"{title}, %"] = 100 * (1 - phiq.evaluate(design, folder(name, "test")).balanced_error)
        row[f"{title}, time over boosting's"] = seconds / peer
    return row | {"Boosting's five folds, s": peer}


def auto(name):
    """`--window auto` beside the set's stated window and hop. Each design is scored on its own windows."""
    row, seconds = {}, {}
    log_of(name, "train")  # so that neither time includes reading
    for title in ("Stated", "Auto"):
        work = partial(designed, name, assess=True, auto=title == "Auto")
        seconds[title], design = timed(work, clock=time.process_time)
        row[f"{title}, samples"] = design.window.length
        row[f"{title}, %"] = 100 * (1 - phiq.evaluate(design, folder(name, "test")).balanced_error)
        row[f"{title}, s"] = seconds[title]
    return row | {"Auto's time over stated": seconds["Auto"] / seconds["Stated"]}


def optimism(logs=60):
    """Held-out errors on logs of noise. The true error is 50% at every length, so any choice is luck."""
    errors, recordings = [], np.arange(10).repeat(640)
    labels = Labels.of("state", [["a"], ["b"]])
    for seed in range(logs):
        noise = np.random.default_rng(seed).normal(0, 50, (len(recordings), 1)).round()
        log = Log.of(["x"], noise, labels, recordings % 2, recordings)
        made = (design_log(log, load_spec(None, {"window": each}), jobs=None).made for each in ("auto", 64))
        errors.append([100 * each.held_out.balanced_error for each in made])
    print(f"\n| optimism, on {logs} logs of noise | Held-out error, % | Its standard error |")
    for title, own in zip(("--window auto", "--window 64"), np.transpose(errors), strict=True):
        print(f"| {title} | {own.mean():.1f} | {own.std(ddof=1) / np.sqrt(logs):.1f} |", flush=True)


def chip(name):
    """Each runs the first test windows. The FFT's forest is fitted to the features that its own C gives."""
    design, (test, truth) = designed(name, BUDGET), windows(name, "test", BUDGET)
    samples = test[:: len(test) // 8].transpose(0, 2, 1).reshape(-1, test.shape[1])
    columns = [log_of(name, "test").names.index(each.name) for each in design.inputs]
    codes = np.transpose([each.scale.codes(samples[:, c]) for each, c in zip(design.inputs, columns, strict=True)])
    files = render_library(program_of(design), CodeOptions()) | {"step.c": STEP}
    ours = cost(files, "decide", codes, kind=design.code_type.dtype)
    assert np.array_equal(ours.decisions, stream(design, codes).latest)
    row = {"phiq, cycles priced": cost_of(design).cycles, **_costs("phiq", ours)}
    fft, (x, y) = FixedPointFft(*test.shape[1:]), windows(name, "train")
    model = forest(fft.features(x), y)
    row["FFT and forest, %"] = 100 * balanced_accuracy_score(truth, model.predict(fft.features(test)))
    files = fft.files | {"model.h": emlearn.convert(model, method="inline", dtype="int16_t").save(name="model")}
    try:
        return row | _costs("FFT and forest", cost(files, "decide", samples[: 2 * test.shape[2]], [emlearn.includedir]))
    except TooLarge:
        return row


def _costs(title, found):
    figures = {"cycles": found.cycles.mean(), "worst": found.cycles.max(), "RAM": found.ram, "flash": found.flash}
    return {f"{title}, {key}": value for key, value in figures.items()}


def anomalies(name):
    """On fan, a weight on a blade is the fault. On the others, each class is in turn."""
    classes, (window, hop), rows = log_of(name, "train").labels.names, shape(name), []
    (x, y), (test, truth) = ((float_features(own), y) for own, y in (windows(name, each) for each in ("train", "test")))
    for faults in [[each for each in classes if "weight" in each]] if name == "fan" else [[each] for each in classes]:
        normal = [path for path in sorted(folder(name, "train").iterdir()) if path.name.split(".")[0] not in faults]
        spec = load_spec(None, {"anomaly": True, "window": window, "hop": hop})
        design = design_log(read_training(normal, label=None, anomaly=True), spec, assess=False, jobs=None)
        table = phiq.predict(design, folder(name, "test"))
        faulty = table["file"].map(lambda path: Path(path).name.split(".")[0]).isin(faults)
        scaler = StandardScaler().fit(own := x[~np.isin(y, faults)])
        centres = KMeans(32, random_state=0).fit(scaler.transform(own)).transform(scaler.transform(test)).min(axis=1)
        scored = {
            "Isolation forest": (np.isin(truth, faults), -IsolationForest(random_state=0).fit(own).score_samples(test)),
            "k-means": (np.isin(truth, faults), centres),
            "phiq": (faulty.to_numpy(), table["score"].to_numpy()),
        }
        row = {f"{title}, AUC %": roc_auc_score(*each) for title, each in scored.items()}
        row |= {f"{title}, caught at 1% false alarms, %": caught(*each) for title, each in scored.items()}
        row["phiq's own threshold, caught, %"] = table["decision"][faulty].mean()
        row["phiq's own threshold, false alarms, %"] = table["decision"][~faulty].mean()
        rows.append(row)
    return {key: 100 * np.mean([row[key] for row in rows]) for key in rows[0]}


def hil(name):
    """Every test recording, through each architecture."""
    design, row = designed(name, BUDGET), {}
    for board in ("uno", "microbit", "hifive1"):
        with tempfile.TemporaryDirectory() as project:
            phiq.generate(design if design.window.rate_hz else design.at_rate(10), project, board=board)
            verdict = phiq.verify(project, data=folder(name, "test"), live=False)
        assert verdict.passed, (name, board, verdict.failures)
        row[f"{board}, samples with no mismatch"] = verdict.streamed_samples
    return row


def quietly(part, *name):
    logging.disable(logging.WARNING)
    np.seterr(all="ignore")  # importing emlearn makes numpy raise
    with threadpool_limits(1):
        return part(*name)


def main(words):
    parts, names = [accuracy, auto, optimism, chip, anomalies, hil], [each for each in SETS if each in words] or SETS
    for part in [each for each in parts if each.__name__ in words] or parts:
        if part is optimism:  # it makes its own logs
            quietly(optimism)
            continue
        with ProcessPoolExecutor() as pool:
            rows = list(pool.map(partial(quietly, part), names))
        print(f"\n| {part.__name__} | {' | '.join(names)} | Mean |")
        for key in dict.fromkeys(key for row in rows for key in row):
            values = [row.get(key, np.nan) for row in rows]
            print(f"| {key} | {' | '.join(f'{each:,.1f}' for each in (*values, np.mean(values)))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
