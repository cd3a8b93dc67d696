"""The memory that an hour of sound takes to read, and the time for two million rows, each beside a bare parser.

Each read runs in a process of its own. Its peak memory includes Python and the libraries; its time does not.
"""

import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
import pandas as pd

RATE, SECONDS, ROWS = 16_000, 3600, 2_000_000
PHIQ = "from phiq.logs.reading import read_training"
MEASURE = """
import re, sys, time
{imports}
path, start = sys.argv[1], time.process_time()
rows = len({read})
print(rows, time.process_time() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure(imports, read, path, rows):
    """CPU seconds and peak megabytes."""
    program = MEASURE.format(imports=imports, read=read)
    printed = subprocess.run([sys.executable, "-c", program, path], stdout=subprocess.PIPE, check=True).stdout.split()
    assert int(printed[0]) == rows
    return float(printed[1]), int(printed[2]) * 1024 / 1e6


def show(case, own, peer_name, peer):
    print(
        f"{case}: {own[0]:.1f} s and {own[1]:,.0f} MB, beside {peer[0]:.1f} s and {peer[1]:,.0f} MB for {peer_name} "
        f"({own[0] / peer[0]:.1f} times the time, {own[1] / peer[1]:.1f} times the memory)"
    )


def write_sound(path, seconds, rng):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for _ in range(seconds):
            file.writeframesraw(rng.integers(-9000, 9000, RATE, "<i2").tobytes())


def sound(folder, rng):
    write_sound(whole := folder / "hour.wav", SECONDS, rng)
    peer = measure("from scipy.io import wavfile", "wavfile.read(path)[1]", whole, RATE * SECONDS)
    own = measure(PHIQ, "read_training([path], label=None, anomaly=True).readings", whole, RATE * SECONDS)
    show("An hour of 16 kHz WAV", own, "scipy", peer)
    (takes := folder / "takes").mkdir()
    for take in range(60):
        write_sound(takes / f"{('hum', 'rattle')[take % 2]}.{take}.wav", SECONDS // 60, rng)
    own = measure(PHIQ, "read_training([path], label='file').readings", takes, RATE * SECONDS)
    show("As 60 labelled files", own, "scipy", peer)


def table(folder, rng):
    frame = pd.DataFrame(rng.normal(size=(ROWS, 3)).round(3), columns=["x", "y", "z"])
    frame.insert(0, "time (ms)", 10 * np.arange(ROWS))
    frame["label"] = np.where(np.arange(ROWS) // 5000 % 2, "fault", "normal")
    frame.to_csv(path := folder / "rows.csv", index=False)
    own = measure(PHIQ, "read_training([path], label='label').readings", path, ROWS)
    show("Two million rows of CSV", own, "pandas", measure("import pandas", "pandas.read_csv(path)", path, ROWS))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("sound", "table"):
            {"sound": sound, "table": table}[part](Path(scratch), np.random.default_rng(0))
