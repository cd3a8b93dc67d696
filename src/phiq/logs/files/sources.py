"""Finds the log files among the files and folders that a user gives."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.words import count, listing
from phiq.logs.formats.format import HEAD_BYTES, LogFile
from phiq.logs.formats.known import FORMATS, SUFFIXES, open_log

_NOT_A_LOG = re.compile(r"[.~].*|(readme|licen[cs]e|notes?)(\..*)?|__MACOSX|thumbs\.db|desktop\.ini", re.IGNORECASE)
# Documents, specs, labels, and the files that phiq or a logger keeps beside a log.
_COMPANIONS = (".md", ".toml", ".labels", ".setup", ".bmeconfig", ".bmelabelinfo")
_PHIQ_JSON = re.compile(r'\{\s*"format"\s*:\s*\d')


@lru_cache(1 << 12)
def stem(path: StrPath) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", Path(path).name)).stem


def natural_order(path: StrPath) -> list[tuple[str, int]]:
    """Return a sort key that puts day2 before day10."""
    return [(text, int(number or 0)) for text, number in re.findall(r"(\D*)(\d{0,18})", str(path).casefold())]


def _is_log(path: Path) -> bool | None:
    """Whether a file in a folder is a log, or None if it is one that nobody would take for a log."""
    name = path.name.lower().removesuffix(".gz")
    if not name.endswith(".json"):
        return None if name.endswith(_COMPANIONS) else name.endswith(SUFFIXES)
    try:
        with path.open("rb") as file:
            start = LogFile(str(path), file.read(HEAD_BYTES))
    except OSError:
        return True  # its reader says why it cannot be read
    if _PHIQ_JSON.match(start.head):
        return None
    return any(each.recognises(start) for each in FORMATS if ".json" in each.suffixes)


def log_files(paths: Sequence[StrPath], notes: list[str]) -> list[StrPath]:
    """Replace each folder among the paths with the logs under it. Note the other files that may be meant as logs."""
    found, named = list[StrPath](), set(map(Path, paths))
    for path in paths:
        if not Path(path).is_dir():
            found.append(path)
            continue
        verdicts = {
            each: _is_log(each)
            for each in sorted(Path(path).rglob("*"), key=natural_order)
            if not any(map(_NOT_A_LOG.fullmatch, each.relative_to(path).parts)) and each.is_file()
        }
        logs, others = ([each for each in verdicts if verdicts[each] is wanted] for wanted in (True, False))
        if others and not logs:
            open_log(others[0])  # if it is of a kind that is not read, this says so by name
        if not logs:
            raise InputError(
                f"{path}: this folder holds no log; a log's name ends in {', '.join(SUFFIXES)}, perhaps with .gz"
                + (f". To read {listing([each.name for each in others], 3)}, name each file itself" if others else "")
            )
        if skipped := [each.relative_to(path) for each in others if each not in named]:
            notes.append(
                f"{path}: skipped {count(len(skipped), 'file')} with no log's suffix: {listing(skipped, 4)}; "
                "to read one, name the file itself"
            )
        found += logs
    return found


def testing_note(paths: Sequence[str]) -> list[str]:
    """Return a note for each of Edge Impulse's testing folders that was read along with its training folder."""
    folders = {Path(folder) for folder in set(map(os.path.dirname, paths))}
    held = sorted(each for each in folders if each.name == "testing" and each.with_name("training") in folders)
    return [f"designing from {each} too; to keep it for phiq evaluate, give the training folder alone" for each in held]


def read_log_text(path: StrPath) -> str:
    """Return the text of a text file or workbook, with a plain line feed between lines."""
    kind, file = open_log(path)
    if not kind.is_text:
        raise InputError(f"{path}: this is {kind.name}, and text is needed here; give a CSV file")
    return "\n".join(file.lines)
