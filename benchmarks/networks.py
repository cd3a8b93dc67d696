"""What a node's one symbol is worth: MAGIC as two nodes of five channels, and an armband as two nodes of four.

Each design marked for it also goes through HIL, from nodes to centre, on emulated Unos.
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from public_logs import DATA, table_codes
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

import phiq
from phiq.wording.airtime import daily_traffic

HALVES = {"a": [f"ch{c}" for c in range(5)], "b": [f"ch{c}" for c in range(5, 10)]}
ELECTRODES = {"a": [f"e{c}" for c in range(4)], "b": [f"e{c}" for c in range(4, 8)]}
EMG = DATA / "waves" / "emg"
GESTURE = "close"


def nodes(channels, **each):
    return {name: {"channels": own, **each} for name, own in channels.items()}


def hil(design, data):
    with tempfile.TemporaryDirectory() as project:
        phiq.generate(design, project, board="uno")
        verdict = phiq.verify(project, data=data)
    assert verdict.passed, verdict
    return f"passed, {verdict.vectors:,} vectors"


def boosting_on_each_node(split, bits):
    """Each node sends a quantile of its own classifier's probability, and the centre takes each cell's majority."""
    cells, test_cells = 0, 0
    for own in (slice(0, 5), slice(5, 10)):
        model = HistGradientBoostingClassifier(random_state=0)
        unseen = cross_val_predict(model, split.x[:, own], split.y, method="predict_proba")[:, 1]
        cuts = np.quantile(unseen, np.arange(1, 1 << bits) / (1 << bits))
        tested = model.fit(split.x[:, own], split.y).predict_proba(split.test_x[:, own])[:, 1]
        cells, test_cells = (a * 2**bits + np.digitize(p, cuts) for a, p in ((cells, unseen), (test_cells, tested)))
    votes = np.bincount(cells, 2.0 * split.y - 1, 4**bits)
    return np.mean((votes[test_cells] > 0) != split.test_y)


def magic(folder):
    split, train, test = table_codes("magic"), folder / "train.csv", folder / "test.csv"
    for path, x, y in ((train, split.x, split.y), (test, split.test_x, split.test_y)):
        pd.DataFrame(x.astype(int)).add_prefix("ch").assign(label=y.astype(int)).to_csv(path, index=False)
    designs = {
        "A symbol for each channel, total_bits = 4": {"nodes": nodes(HALVES), "total_bits": 4},
        **{f"send_bits = {bits}": {"nodes": nodes(HALVES, send_bits=bits), "bits": 3} for bits in (1, 2, 3)},
        "A symbol for each channel, bits = 3": {"nodes": nodes(HALVES), "bits": 3},
    }
    print("| MAGIC | Bits a sample | Error, % | HIL |")
    for title, options in designs.items():
        design = phiq.design(train, label="label", **options)
        checked = hil(design, test) if title == "send_bits = 2" else ""
        bits, error = sum(c.bits for c in design.channels), phiq.evaluate(design, test).error
        print(f"| {title} | {bits} | {100 * error:.2f} | {checked} |", flush=True)
    for bits in (1, 2, 3):
        print(f"| Boosting on each node, in floats | {2 * bits} | {100 * boosting_on_each_node(split, bits):.2f} | |")


def armband():
    options = {"label": "file", "positive": [GESTURE], "window": 64, "rate": 200, "bits": 3, "balanced": True}
    designs = {"One mote": {}, "A symbol for each feature": {"nodes": nodes(ELECTRODES)}}
    designs["send_bits = 2"] = {"nodes": nodes(ELECTRODES, send_bits=2)}
    print("\n| Armband | Balanced error, % | Windows a packet | Busiest node's airtime a day, s | Raw samples' | HIL |")
    for title, network in designs.items():
        design, sending = phiq.design(EMG / "train", max_cycles=600, **options, **network), "| | |"
        if design.network:
            ours, raw = (max(each[k].airtime_seconds for each in daily_traffic(design).values()) for k in (0, 1))
            sending = f"{design.network.batch} | {ours:,.0f} | {raw:,.0f} | {hil(design, EMG / 'test')}"
        print(f"| {title} | {100 * phiq.evaluate(design, EMG / 'test').balanced_error:.1f} | {sending} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        magic(Path(scratch))
    armband()
