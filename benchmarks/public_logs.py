"""The public logs that the benchmarks use, from the folder that PHIQ_DATA names."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from phiq.core.logs.reading import read_training

DATA = Path(os.environ.get("PHIQ_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
TELOSB = [
    "multihop_indoor_moteid3",
    "multihop_outdoor_moteid1",
    "singlehop_indoor_moteid1",
    "singlehop_outdoor_moteid4",
]
SETS = {
    "magic": (["magic04.data"], {"label": "last", "positive": ["g"]}),
    "ionosphere": (["ionosphere.csv"], {"label": "last", "positive": ["b"]}),
    "gas_mq": (
        ["Gas_Sensors_Measurements.csv"],
        {"label": "Gas", "positive": ["Perfume"], "negative": ["NoGas"]},
    ),
    "algerian_fires": (
        ["Algerian_forest_fires_dataset_UPDATE.csv"],
        {"label": "Classes", "positive": ["fire"], "channels": ["Temperature", "RH", "Ws", "Rain"]},
    ),
    "room_occupancy": (["Occupancy_Estimation.csv"], {"label": "Room_Occupancy_Count", "negative": ["0"]}),
    "occupancy": (["datatraining.txt", "datatest.txt", "datatest2.txt"], {"label": "Occupancy"}),
    "telosb": ([f"{mote}_data.txt" for mote in TELOSB], {"label": "Label"}),
}


@dataclass
class Split:
    x: np.ndarray
    y: np.ndarray
    files: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray


def read(name):
    files, options = SETS[name]
    return read_training([DATA / name / file for file in files], **options).labelled()


def split(log, test, readings=None):
    x = log.readings if readings is None else readings
    return Split(x[~test], log.positive[~test], log.recordings[~test], x[test], log.positive[test])


def splits(name):
    """Occupancy's own split; otherwise four folds, contiguous within each class for a time series."""
    log = read(name)
    if name == "occupancy":
        return [split(log, log.recordings > 0)]
    shuffle = {"shuffle": True, "random_state": 0} if name in ("magic", "ionosphere") else {}
    folds = StratifiedKFold(4, **shuffle).split(log.readings, log.positive)
    return [split(log, np.isin(np.arange(len(log.positive)), test)) for _, test in folds]


def magic_codes():
    """MAGIC as 10-bit codes over the training range. Rows whose index ends in 0, 1 or 2 are the test."""
    log = read("magic")
    test = np.arange(len(log.positive)) % 10 < 3
    low, span = log.readings[~test].min(axis=0), np.ptp(log.readings[~test], axis=0)
    return split(log, test, np.rint((log.readings - low) / span * 1023).clip(0, 1023))
