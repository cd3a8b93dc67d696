"""Recognises the time column and the folders of Edge Impulse's exports. `formats/impulse.py` reads its recordings."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from phiq.core.arrays import Floats

TIME = "timestamp"
IN_MILLISECONDS = f"taking {TIME} as milliseconds, as Edge Impulse does; if it is seconds, call it {TIME} (s)"


def counts_milliseconds(path: str, times: Floats) -> bool:
    """Whether a first column called `timestamp` is in milliseconds, as Edge Impulse's is. Other loggers use seconds."""
    if not len(steps := np.diff(times)) or not np.any(times < 9e8):  # a Unix time
        return False
    if ".ingestion-" in path or Path(path).with_name("info.labels").exists():
        return True
    usual = float(np.median(steps))
    even = np.mean(np.abs(steps - usual) <= (2e-4 * usual if np.any(times % 1) else 1)) >= 0.9
    return bool(even and 0 <= times[0] <= usual and usual > 1 and usual % 30)  # 30, 60 and 300 are seconds


def testing_note(paths: Sequence[str]) -> list[str]:
    folders = {Path(folder) for folder in set(map(os.path.dirname, paths))}
    held = sorted(each for each in folders if each.name == "testing" and each.with_name("training") in folders)
    return [f"designing from {each} too; to keep it for phiq evaluate, give the training folder alone" for each in held]
