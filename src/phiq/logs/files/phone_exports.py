"""Tells which of the files that a phone's app saves for a recording are sensors', and which hold no readings."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from phiq.core.files import StrPath, read_bytes
from phiq.core.words import key, listing
from phiq.logs.columns import words
from phiq.logs.files.sources import stem

STUB_BYTES = 1024  # the most that a header and one row take

_SENSOR = re.compile(
    r"(?:.* )?(acc|accel|acc?[eé]l[eé]r(?:[oóô]m|a[tcçz]i?[oóã])\w*|beschleunigung\w*|versnelling\w*"
    r"|gyr|g[iy]ro|g[iy]ro(?:s[ck][oó]p|m[eè]t)\w*|drehrate\w*"
    r"|mag|magn|magn[eé]t(?:ic|[oóô]m\w*|feld\w*)|baro|bar[oóô]m[eè]t\w*|luftdruck"
    r"|gravity|orientation|compass|kompass|quaternions?|thermometer|hygrometer"
    r"|(?:акселеро|гироскоп|магнито|加速度|ジャイロ|陀螺|磁力|가속도|자이로)\w*)\d*(?: .*)?"
)
# The second group has the names that describe a recording even where no file is named after a sensor.
_DESCRIPTION = re.compile(
    r"(.*?)(?:^|/)(?:(meta/(?:device|time)\.csv|metadata\.csv)|meta/[^/]+|(?:annotations?|tags)\.csv)", re.IGNORECASE
)


@lru_cache(1 << 12)
def sensor_named(name: str) -> str | None:
    """Return the word for a sensor in a file's name, such as `accel`, or None."""
    found = _SENSOR.fullmatch(key(words(name.replace(".", " "))))
    return found[1] if found else None


def _is_stub(path: Path) -> bool:
    """Whether a CSV file has at most a header and one row, as for a sensor that was on but hardly reported."""
    if path.suffix.lower() != ".csv" or not path.is_file() or path.stat().st_size > STUB_BYTES:
        return False
    return len(read_bytes(path, STUB_BYTES).strip().splitlines()) <= 2


def _sensor_folders(paths: Iterable[Path]) -> set[Path]:
    """Return the folders that have a file which is named after a sensor and holds readings."""
    return {path.parent for path in paths if sensor_named(stem(path)) and not _is_stub(path)}


def without_descriptions(paths: Sequence[StrPath], notes: list[str]) -> list[StrPath]:
    """Drop the files that only describe a recording, or are nearly empty in every one, and add to the notes."""
    found = {path: match for path in paths if (match := _DESCRIPTION.fullmatch(Path(path).as_posix()))}
    others = {path: Path(path) for path in paths if path not in found}
    folders, sensors = {own.parent for own in others.values()}, _sensor_folders(others.values())
    described = {path for path, match in found.items() if Path(match[1]) in (folders if match[2] else sensors)}
    filled = {own.name for own in others.values() if own.parent not in sensors or not _is_stub(own)}
    stubs = {path for path, own in others.items() if own.name not in filled}
    reasons = {", which describe a recording and hold no readings": described, ": under two readings": stubs}
    notes += [
        f"left out {listing(sorted({Path(path).name for path in left}), 4)}{why}"
        for why, left in reasons.items()
        if left
    ]
    dropped = described | stubs
    return [path for path in paths if path not in dropped]
