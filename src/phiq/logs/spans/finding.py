"""Finds which file of spans goes with which log."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from phiq.core.errors import InputError
from phiq.core.files import StrPath, decode, is_stream, read_bytes
from phiq.core.model.labels import SPAN_SUFFIXES, names_a_file
from phiq.core.words import key, listing
from phiq.logs.files.sources import read_log_text, stem
from phiq.logs.spans.parsing import Span, SpanFile, has_span_header, looks_like_spans, parse_spans

MAX_BYTES = 16 << 20
HEAD_BYTES = 4096

_LABELS = re.compile("labels?|spans|annotations?|label track", re.IGNORECASE)
_ENDING = re.compile(rf"[._ -]({_LABELS.pattern})$")
_START = re.compile("start|begin|onset|from", re.IGNORECASE)

logger = logging.getLogger(__name__)


def read_spans(path: StrPath) -> SpanFile:
    """Read a file of spans. An empty file has none."""
    text = decode(read_bytes(path, MAX_BYTES))
    return parse_spans(str(path), read_log_text(path) if text.strip() and not is_stream(path) else text)


def _head(path: Path) -> str | None:
    """Return the first whole lines of a file, or None if it could not be a file of spans."""
    with suppress(OSError):
        if path.suffix.lower() in SPAN_SUFFIXES and path.is_file() and path.stat().st_size <= MAX_BYTES:
            with path.open("rb") as file:
                text = decode(data := file.read(HEAD_BYTES))
            return text if len(data) < HEAD_BYTES else text.rpartition("\n")[0] or None
    return None


def _candidates(logs: Iterable[StrPath]) -> dict[str, list[Path]]:
    """Return the files of spans beside each log, such as bench.txt or bench_labels.csv for bench.wav.

    A folder of streams may also hold its own, as labels.txt.
    """
    folders: dict[Path, dict[str, list[str]]] = {}
    found = {}
    for given in logs:
        log = Path(given)
        if log.parent not in folders:
            folders[log.parent] = defaultdict(list)
            with suppress(OSError):
                for name in sorted(os.listdir(log.parent)):  # noqa: PTH208
                    folders[log.parent][_ENDING.sub("", key(name.rpartition(".")[0]))].append(name)
        names = [name for own in {key(stem(log)), key(log.name)} for name in folders[log.parent][own]]
        if log.is_dir():
            names += [f"{log.name}/{each.name}" for each in log.iterdir() if _LABELS.fullmatch(each.stem)]
        heads = {name: _head(log.parent / name) for name in names if name != log.name}
        found[str(given)] = [
            log.parent / name
            for name, head in heads.items()
            if head is not None and (not head.strip() or looks_like_spans(head))
        ]
    return found


def _is_annotation(file: Path) -> bool:
    return key(file.stem) == "annotation"


def files_beside(logs: Iterable[StrPath]) -> dict[str, Path]:
    """Return the file of spans of each log that has one, or raise InputError if a log has several."""
    found = _candidates(logs)
    if not any(_is_annotation(file) and (_head(file) or "").strip() for files in found.values() for file in files):
        # A phone's app writes an empty annotation file into every export, so alone it does not mean "no events".
        found = {
            log: [file for file in files if not (_is_annotation(file) and file.parent == Path(log))]
            for log, files in found.items()
        }
    for log, files in found.items():
        if len(files) > 1:
            raise InputError(f"{log}: {listing(sorted(files))} both hold its spans; choose one with --label")
    return {log: files[0] for log, files in found.items() if files}


def without_span_files(files: Sequence[StrPath], labels: Collection[str]) -> list[StrPath]:
    """Return `files` without those that hold spans. `labels` has what the user gave as the label, perhaps a file."""
    named = [Path(label) for label in labels if names_a_file(label)]
    folders = {Path(each).parent for each in files}
    beside = _candidates([*files, *(folders if len(folders) > 1 else ())]) if len(files) > 1 else {}
    spans = [*named, *(file for own in beside.values() for file in own)]
    if known := {os.path.realpath(each) for each in spans}:
        files = [each for each in files if os.path.realpath(each) not in known]
    if not files:
        raise InputError(f"{listing(spans, 3)}: this holds only labels; give the log as well")
    return _without_stray_spans(files) if len(files) > 1 else list(files)


def _without_stray_spans(files: Sequence[StrPath]) -> list[StrPath]:
    """Leave out, with a warning, the files that hold spans but belong to no log; unless all of them do."""
    others = [each for each in files if _is_plainly_spans(each)]
    if others and len(others) < len(files):
        logger.warning(f"left out {listing(others, 3)}, as spans of time and no log; --label can name such a file")
        return [each for each in files if each not in others]
    return list(files)


def _is_plainly_spans(path: StrPath) -> bool:
    head = _head(Path(path)) or ""
    if _LABELS.fullmatch(stem(str(path))):
        return looks_like_spans(head)
    return bool(_START.search(head)) and has_span_header(head)


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[/\\]", key(path)) if part not in ("", ".", ".."))


def by_log(file: SpanFile, logs: Sequence[str]) -> Mapping[int, SpanFile]:
    """Split the spans of a file that has a column of file names by log, keyed by each log's index in `logs`."""
    endings = defaultdict(list)
    for place, log in enumerate(logs):
        *folders, name = _parts(os.path.abspath(log))  # noqa: PTH100
        for own in {name, key(stem(log))}:
            for depth in range(len(folders) + 1):
                endings[*folders[depth:], own].append(place)
    shares: dict[int, list[Span]] = defaultdict(list)
    for span in file.spans:
        parts = _parts(span.file)
        if not parts:
            raise InputError(f"{file.path}, line {span.line}: it names no file, as other lines do; add its log's name")
        # A path from another computer still ends as the log's does.
        elsewhere = re.match(r"[/\\]|[A-Za-z]:", span.file)
        tries = [parts[depth:] for depth in range(len(parts) if elsewhere else 1)]
        places = endings.get(_parts(str(Path(file.path).absolute().parent / span.file)))
        places = places or next((endings[each] for each in tries if each in endings), [])
        if len(places) > 1:
            raise InputError(
                f"{file.path}, line {span.line}: {span.file} could be {listing([logs[k] for k in places], 3)}; "
                "write its folder too"
            )
        for place in places:
            shares[place].append(span)
    if not shares:
        named = listing(list(dict.fromkeys(span.file for span in file.spans)), 3)
        raise InputError(f"{file.path}: its spans are for {named}, and not for {listing(logs, 3)}; give those logs")
    return {place: replace(file, spans=spans) for place, spans in shares.items()}
