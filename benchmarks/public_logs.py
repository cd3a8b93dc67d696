"""The public logs that the benchmarks use, from the folder that PHIQ_DATA names."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from phiq.logs.reading import read_training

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
    "ai4i": (["ai4i2020.csv"], {"label": "Machine failure", "ignore": ["TWF", "HDF", "PWF", "OSF", "RNF"]}),
    "robot": (["sensor_readings_24.csv"], {"label": "Command", "negative": ["Move-Forward"]}),
    "eeg": (["EEG_Eye_State.csv"], {"label": "last"}),
}
CO_LEVELS = {"air_quality, CO 3": 3, "air_quality, CO 6": 6}
TASKS = [*SETS, *CO_LEVELS]
TABLES = ("phoneme", "magic", "vehicle", "satimage")
"""Sets whose rows have no order in time."""
NO_READING = -200


@dataclass
class Split:
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray


def air_quality(level):
    """The cheap sensors, labelled by whether the reference analyser reads at least `level` mg/m³ of CO."""
    table = pd.read_csv(DATA / "air_quality" / "AirQualityUCI.csv", sep=";", decimal=",", usecols=range(15))
    table = table.dropna(subset="CO(GT)")
    table["high"] = (table["CO(GT)"] >= level).astype(int).astype(str).mask(table["CO(GT)"] == NO_READING)
    with tempfile.TemporaryDirectory() as folder:
        table.loc[:, ~table.columns.str.endswith("(GT)")].to_csv(path := Path(folder, "air.csv"), index=False)
        return read_training([path], label="high", missing_values=lambda _: [NO_READING])


def read(name):
    if name in CO_LEVELS:
        return air_quality(CO_LEVELS[name]).labelled()
    files, options = SETS[name]
    return read_training([DATA / name / file for file in files], **options).labelled()


def earlier_and_later(name, backwards=False):
    """A task as two Logs: the first two thirds of its rows, and the rest. A log in several files splits by file.

    `backwards` counts from the end, so the first Log is the later one.
    """
    log = read(name)
    place = np.arange(len(log.classes)) / len(log.classes)
    if name in ("magic", "ionosphere"):  # their rows have no order in time
        place = np.random.default_rng(0).permutation(place)
    elif name == "gas_mq":  # one recording of each class
        place = pd.Series(place).groupby(log.classes).rank(pct=True).to_numpy()
    later = {"occupancy": log.files > 0, "telosb": log.files > 1}.get(name, place >= 2 / 3)
    if backwards:
        later = ~later if name in ("occupancy", "telosb") else place < 1 / 3
    return rows_of(log, ~later), rows_of(log, later)


def rows_of(log, rows):
    kept = {key: getattr(log, key)[rows] for key in ("classes", "recordings", "lines")}
    times = None if log.times is None else log.times[rows]
    return replace(log, readings=np.asfortranarray(log.readings[rows]), times=times, **kept)


def table_codes(name):
    """One of TABLES as 10-bit codes over the training range. Rows whose index ends in 0, 1 or 2 are the test."""
    if name == "magic":
        readings, classes = (log := read(name)).readings, log.positive
    else:
        table = pd.read_csv(DATA / name / f"{name}.dat", header=None)
        readings, classes = (
            table.iloc[:, :-1].to_numpy(float),
            pd.factorize(table.iloc[:, -1].map(str).str.strip(), sort=True)[0],
        )
    test = np.arange(len(classes)) % 10 < 3
    low, span = readings[~test].min(axis=0), np.ptp(readings[~test], axis=0)
    codes = np.rint((readings - low) / span * 1023).clip(0, 1023)
    return Split(codes[~test], classes[~test], codes[test], classes[test])
