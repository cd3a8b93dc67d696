"""The usual way to classify a window: statistics and FFT bands. In floats, and in 16-bit C for a small chip."""

import ctypes
import subprocess
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np

BANDS = 16


def band_edges(length):
    """In bins, from 1: about evenly spaced in log frequency, and none empty."""
    ideal = np.rint(np.geomspace(1, length // 2, BANDS + 1)).astype(int)
    return np.maximum(ideal, 1 + np.arange(BANDS + 1))


def float_features(windows):
    """Of each input and of their magnitude, with the inputs' correlations. `windows` is windows × inputs × samples."""
    if windows.shape[1] > 1:
        windows = np.hstack([windows, np.linalg.norm(windows, axis=1, keepdims=True)])
    centred, length = windows - windows.mean(axis=2, keepdims=True), windows.shape[2]
    spread = centred.std(axis=2) + 1e-3
    standard, power = centred / spread[..., None], np.abs(np.fft.rfft(centred * np.hanning(length))) ** 2
    columns = [
        *np.quantile(windows, (0, 0.5, 1), axis=2),
        windows.mean(axis=2),
        np.log(spread),
        np.log1p(np.ptp(windows, axis=2)),
        np.mean(standard**3, axis=2),
        np.log1p(np.mean(standard**4, axis=2)),
        np.diff(centred > 0).sum(axis=2),
        power.argmax(axis=2),
        np.log1p(np.add.reduceat(power, band_edges(length)[:-1], axis=2)).reshape(len(windows), -1),
        *(np.mean(a * b, axis=1) for a, b in combinations(standard.transpose(1, 0, 2), 2)),
    ]
    return np.column_stack(columns)


class FixedPointFft:
    def __init__(self, inputs, length):
        sines = np.rint(32767 * np.sin(2 * np.pi * np.arange(3 * length // 4) / length)).astype(int)
        values = {"INPUTS": inputs, "LENGTH": length, "BANDS": BANDS, "SINES": sines, "EDGES": band_edges(length)}
        self.count = inputs * (4 + BANDS)
        self.files = {
            "shape.h": "".join(f"#define {key} {', '.join(map(str, np.ravel(own)))}\n" for key, own in values.items()),
            "fft_peer.c": Path(__file__).with_suffix(".c").read_text(),
        }

    def features(self, windows):
        """From that C, on the host."""
        with tempfile.TemporaryDirectory() as folder:
            for name, text in self.files.items():
                Path(folder, name).write_text(text)
            subprocess.run(["cc", "-O2", "-shared", "-fPIC", "fft_peer.c", "-o", "fft.so"], cwd=folder, check=True)
            library = ctypes.CDLL(f"{folder}/fft.so")
        found = np.empty((len(windows), self.count), np.int16)
        for window, row in zip(np.ascontiguousarray(windows, np.int16), found, strict=True):
            library.features_of(window.ctypes, row.ctypes)
        return found
