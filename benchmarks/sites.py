"""Nodes that adapt to their site: zeroing on the gas logs, and learning on the bearings and the fan.

With no arguments it runs every part: zeroing, learning and size.
"""

import logging
import sys
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
from anomalies import caught
from fft_peer import float_features
from on_avr import cost
from public_logs import DATA
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import phiq
from phiq.api.evaluation import read_joined
from phiq.core import reference
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.model.program import program_of
from phiq.core.model.windows.window import Window
from phiq.core.reference.site_logs import replay
from phiq.core.reference.windowing import Segments, per_decision
from phiq.designer.pipeline import design_log
from phiq.logs.reading import read_training
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions

GASES = ["voc2", "no2", "eth", "co"]
NORMAL = Labels.of("state", [["normal"], ["anomaly"]])
# Each set's window and hop, and the windows in a third of one class's test data at one site.
WAVES = {"cwru": (512, 256, 39), "fan": (128, 72, 66)}
NODE = """#include "mote.h"
#include <avr/eeprom.h>
static mote_state_t state;
#ifdef MOTE_LEARNING
static uint8_t read(uint8_t slot, uint16_t at) { return eeprom_read_byte((uint8_t *)(slot * 512 + at)); }
static void write(uint8_t slot, uint16_t at, const uint8_t word[4])
{
    eeprom_update_block(word, (void *)(slot * 512 + at), 4);
}
#else
#define mote_load(state, read)
#endif
static void __attribute__((constructor)) begin(void) { mote_init(&state, 0); mote_load(&state, read); }
uint8_t decide(const mote_code_t *codes)
{
#ifdef MOTE_LEARNING
    if (codes[0] == 0 && mote_save(&state, write)) { mote_learn(&state, 1); }
#endif
    return mote_step(&state, codes);
}
"""


def regression(source, target, channels):
    """Return the balanced error of logistic regression, with each site zeroed on its first 20 s."""
    tables = [pd.read_csv(path) for path in (source, target)]
    (x, y), (test, truth) = (((each[channels] - each[channels][:80].mean())[80:], each.smell[80:]) for each in tables)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(x, y)
    return 1 - balanced_accuracy_score(truth, model.predict(test))


def zeroing():
    paths = [DATA / "nose" / f"{each}.csv" for each in ("kitchen", "office")]
    print("| Balanced error, % | Kitchen to office | Office to kitchen | Mean |\n|---|---|---|---|")
    for channels in (GASES, [*pd.read_csv(paths[0]).columns[1:-1]]):
        rows = {"not zeroed": [], "--zero": [], "logistic regression, zeroed": []}
        for source, target in (paths, paths[::-1]):
            for title, zero in (("not zeroed", None), ("--zero", "background")):
                log, spec = read_training([source], label="smell", channels=channels), Spec(zero=zero)
                rows[title].append(phiq.evaluate(design_log(log, spec, assess=False), target).balanced_error)
            rows["logistic regression, zeroed"].append(regression(source, target, channels))
        for title, own in rows.items():
            print(
                f"| {len(channels)} channels, {title} | {' | '.join(f'{100 * e:.1f}' for e in (*own, np.mean(own)))} |"
            )


def class_of(path):
    return path.name.split(".")[0]


def figures(faulty, scores):
    """Return false alarms and faults caught at the design's own threshold, and faults caught at 1% false alarms."""
    return np.mean(scores[~faulty] > 0), np.mean(scores[faulty] > 0), caught(faulty, scores)


def split(log, faults):
    """Return masks of the faulty rows, and of the first third of each normal class."""
    faulty = np.isin(log.classes, [log.labels.names.index(each) for each in faults])
    first = np.zeros(len(faulty), bool)
    for each in np.unique(log.classes[~faulty]):
        first[(own := np.flatnonzero(log.classes == each))[: len(own) // 3]] = True
    return faulty, first


def by_computer(paths, faults, spec):
    """Design from the first third of each normal class, and decide the rest."""
    faulty, first = split(log := read_training(paths, label="file"), faults)
    stretch = log.rows(first)
    stretch = replace(stretch, labels=NORMAL, classes=0 * stretch.classes)
    design, rest = design_log(stretch, spec, assess=False), replace(log, classes=faulty.astype(int)).rows(~first)
    decided, rows, values = per_decision(design, rest, rest.codes(design)[0])
    return figures(rows.positive, reference.answer(decided, values).score)


def by_clusters(paths, faults, window, hop):
    """Return the faults that k-means on an FFT's features catches at 1% false alarms, from the same thirds."""
    log = read_training(paths, label="file")
    cut = Segments.of(Window(length=window, hop=hop), {"": log.classes}, log.recordings).finished
    x, (faulty, first) = float_features(log.readings[cut.rows].transpose(1, 2, 0)), split(log, faults)
    x, rest = StandardScaler().fit(x[first[cut.ends]]).transform(x), ~first[cut.starts]
    distances = KMeans(32, random_state=0).fit(x[first[cut.ends]]).transform(x[rest]).min(axis=1)
    return np.nan, np.nan, caught(faulty[cut.ends][rest], distances)


def learning():
    print("\n| % | False alarms | Worst site | Caught | Caught at 1% false alarms |\n|---|---|---|---|---|")
    for name, (window, hop, third) in WAVES.items():
        train, test = (sorted((DATA / "waves" / name / part).iterdir()) for part in ("train", "test"))
        classes, found = (
            sorted({*map(class_of, train)}),
            {"the node learns": [], "designed on the computer": [], "k-means": []},
        )
        sites = [test] if name == "fan" else [[p for p in test if load in p.name] for load in ("load2", "load3")]
        shape = {"window": str(window), "hop": str(hop)}
        for faults in (
            [[each for each in classes if "weight" in each]] if name == "fan" else [[each] for each in classes]
        ):
            log = read_training([path for path in train if class_of(path) not in faults], label=None, anomaly=True)
            design = design_log(log, Spec(learn=True, adapt_for=str(third * hop), **shape), assess=False)
            for paths in sites:
                run = replay(design, *read_joined(design, paths, labelled=True, label="file", positive=faults))
                assert not run.failures, run.failures
                found["the node learns"].append(
                    figures(run.log.labelled().positive, run.answers.score[run.log.counted])
                )
                found["designed on the computer"].append(by_computer(paths, faults, Spec(anomaly=True, **shape)))
                found["k-means"].append(by_clusters(paths, faults, window, hop))
        for title, own in found.items():
            (false_alarms, *catches), worst = 100 * np.mean(own, axis=0), 100 * np.max(own, axis=0)[0]
            print(
                f"| {name}, {title} | {false_alarms:.2f} | {worst:.2f} | {catches[0]:.1f} | {catches[1]:.1f} |",
                flush=True,
            )


def size():
    """The library and the whole node on an Uno, with eight features of a simulated hum, which has one mode."""
    samples = np.rint(512 + 60 * np.sin(np.arange(9600) * np.pi / 4) + np.random.default_rng(0).normal(0, 6, 9600))
    log, options = Log.of(["x"], samples[:, None], NORMAL, 0 * samples), {"anomaly": True, "window": "32", "rate": 100}
    options |= {"channel": {"x": {"pin": "A0"}}, "adc_bits": 10}
    options["features"] = [each.name for each in design_log(log, Spec(**options), assess=False).channels][:8]
    print("\n| Eight features | Flash | RAM | Worst cycles | Node's flash | Node's RAM |")
    for learn in (False, True):
        design = design_log(log, Spec(learn=learn, adapt_for="256" if learn else None, **options), assess=False)
        files = render_library(program_of(design), CodeOptions()) | {"node.c": NODE}
        own = cost(files, "decide", samples[:640, None], kind=design.code_type.dtype)
        with tempfile.TemporaryDirectory() as project:
            phiq.generate(design, project, board="uno", force=True)
            node = phiq.build(project)
        sizes = own.flash, own.ram, own.cycles.max(), node.flash_bytes, node.ram_bytes
        print(f"| {'--learn' if learn else '--anomaly'} | {' | '.join(f'{each:,}' for each in sizes)} |")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in (zeroing, learning, size):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
