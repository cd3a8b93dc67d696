"""Edge Impulse's exports: its JSON data acquisition format, the time in its CSV, and its files of labels."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from phiq.core.arrays import Floats
from phiq.core.errors import InputError, first_fault
from phiq.core.files import decode, read_text
from phiq.core.logs.cells import is_empty
from phiq.core.logs.sheet import MAX_COLUMNS, Sheet, unique_names

HEAD_BYTES = 4096
MAX_LABELS_BYTES = 1 << 28
TIME = "timestamp"
IN_MILLISECONDS = f"taking {TIME} as milliseconds, as Edge Impulse does; if it is seconds, call it {TIME} (s)"

_ENVELOPE = re.compile(r'^ *\{\s*"protected"\s*:\s*\{', re.MULTILINE)
_KEYS = ('"payload"', '"interval_ms"', '"sensors"')


class _Sensor(BaseModel):
    name: str
    units: str = ""


class _Payload(BaseModel):
    interval_ms: float = Field(gt=0, lt=1e12)
    sensors: list[_Sensor] = Field(min_length=1, max_length=MAX_COLUMNS)
    values: list[object] = Field(min_length=1)


class _Recording(BaseModel):
    payload: _Payload


def is_recording(text: str) -> bool:
    """The start of the text is enough."""
    head = text[:HEAD_BYTES]
    return bool(_ENVELOPE.search(head)) or (head.lstrip().startswith("{") and all(key in head for key in _KEYS))


def is_exported(path: Path) -> bool:
    """Whether a file in a folder is a recording, and not a design or some other JSON."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() == ".cbor"  # to be refused, rather than silently left out
    try:
        with path.open("rb") as file:
            return is_recording(decode(file.read(HEAD_BYTES)))
    except OSError:
        return True  # its reader says why it cannot be read


def refuse_cbor(path: str, data: bytes) -> None:
    if path.lower().endswith(".cbor") or re.match(rb"[\xa0-\xbf]iprotected", data):
        raise InputError(f"{path}: phiq does not read CBOR; export the data from Edge Impulse as JSON or CSV")


def read_recording(path: str, text: str) -> Sheet:
    """It has no line for each row, so the samples' numbers stand for those."""
    remedy = "export it from Edge Impulse again"
    try:
        payload = _Recording.model_validate(json.loads(text)).payload
    except (ValueError, RecursionError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else f"invalid JSON: {error}"
        raise InputError(f"{path}: not a recording that phiq reads ({cause}); {remedy}") from error
    rows, width = [row if isinstance(row, list) else [row] for row in payload.values], len(payload.sensors)
    for number, row in enumerate(rows, 1):
        if len(row) != width or not {*map(type, row)}.isdisjoint((list, dict)):
            raise InputError(f"{path}: sample {number} does not have one number for each of {width} sensors; {remedy}")
    frame, numbers = pd.DataFrame(rows), np.arange(len(rows))
    frame.insert(0, -1, numbers * payload.interval_ms)
    names = unique_names([TIME, *(" ".join(sensor.name.split()) for sensor in payload.sensors)])
    units = ("ms", *("" if is_empty(sensor.units) else sensor.units.strip() for sensor in payload.sensors))
    return Sheet(path, names, units, frame.set_axis(range(width + 1), axis=1), numbers + 1)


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
