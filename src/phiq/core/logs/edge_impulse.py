"""Edge Impulse's exports: the time in its CSV, and its folders. `formats/impulse.py` reads its recordings."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.files import read_text

MAX_LABELS_BYTES = 1 << 28
TIME = "timestamp"
IN_MILLISECONDS = f"taking {TIME} as milliseconds, as Edge Impulse does; if it is seconds, call it {TIME} (s)"


def counts_milliseconds(path: str, times: Floats) -> bool:
    """Whether a first column called `timestamp` does. Other loggers put seconds there."""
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


def refuse_multi_label(paths: Sequence[str]) -> None:
    """The name of such a recording does not give its class."""
    by_name = {os.path.split(os.path.abspath(path)): path for path in paths}  # noqa: PTH100
    for folder in map(Path, dict.fromkeys(folder for folder, _ in by_name)):
        for file in (folder / "info.labels", folder.parent / "info.labels", folder / "structured_labels.labels"):
            for name in _multi_label(file) if file.is_file() else ():
                if path := by_name.get(os.path.split(file.parent / name)):
                    raise InputError(
                        f"{path}: {file.name} gives it several labels, and --label file takes one from its name; "
                        "split it in Edge Impulse, or save it as CSV with a label column"
                    )


def _multi_label(file: Path) -> list[str]:
    with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):  # then it is not theirs
        labels = json.loads(read_text(file, MAX_LABELS_BYTES))
        several = [
            each["path"] for each in labels.get("files", ()) if each.get("label", {}).get("type") == "multi-label"
        ]
        return [str(name) for name in (*several, *labels.get("structuredLabels", ()))]
    return []
