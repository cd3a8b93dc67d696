"""Finds and joins the files that are streams of one recording, such as a phone's file for each sensor."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phiq.core.errors import InputError
from phiq.core.words import duration, key, listing
from phiq.logs.cells import letters, name_and_unit
from phiq.logs.files.names import file_labels
from phiq.logs.files.phone_exports import sensor_named
from phiq.logs.files.sources import stem
from phiq.logs.files.takes import is_take
from phiq.logs.reshaping.merging import Stream, merged, own_columns
from phiq.logs.sheet import Sheet

MOST_STREAMS = 64
SAMPLES_APART = 3  # how far apart the files of one recording may end
LONGEST_NAME = 3  # words of a file's name that may name its stream

_CHIP = re.compile(r"(iis|ism|lis|lsm|i?lps|hts|stts|imp|mp)\d\w+", re.IGNORECASE)  # ST's files begin with one
_BREAK = re.compile(r"([._ -]+)")


class _File(NamedTuple):
    sheet: Sheet
    path: Path
    columns: frozenset[str]
    """The keys of the file's sensor columns, without their units."""
    labelled: bool
    span: tuple[float, float] | None


Recordings = dict[Path, dict[str, _File]]
"""Each recording's files, by the name of their stream."""
Split = Callable[[Path], tuple[Path, str] | None]
"""Maps a file's path to its recording's path and the name of its stream."""


def _by_folder(path: Path) -> tuple[Path, str]:
    return path.parent if path.parent.name not in ("", "..") else path.parent.resolve(), stem(path)


def _by_words(count: int, path: Path) -> tuple[Path, str] | None:
    """Split a path into recording and stream, which is named by the first `count` words, or the last if negative."""
    parts = _BREAK.split(stem(path))
    if len(parts) < 2 * abs(count) + 1:
        return None
    at = 2 * count - (count > 0)
    before, after = "".join(parts[:at]), "".join(parts[at:][1:])
    name, rest = (before, after) if count > 0 else (after, before)
    return None if _CHIP.fullmatch(rest) or not rest.strip(".") else (path.parent / rest, name)


def _by_sensors_folder(path: Path) -> tuple[Path, str]:
    return path.parent.parent / stem(path), path.parent.name


_SPLITS: list[Split] = [
    *(partial(_by_words, sign * count) for count in range(1, LONGEST_NAME + 1) for sign in (-1, 1)),
    _by_sensors_folder,
]


def _file(sheet: Sheet, labels: Collection[str]) -> _File:
    span, named = None, sheet.named(labels)
    if sheet.rate_hz:
        span = 0.0, len(sheet) / sheet.rate_hz
    elif sheet.clock:
        span = float(np.nanmin(sheet.times)), float(np.nanmax(sheet.times))
    columns = {key(name_and_unit(column.name)[0]) for column in own_columns(sheet) if column not in named}
    return _File(sheet, Path(sheet.path), frozenset(columns), bool(named), span)


def _overlap(one: _File, other: _File) -> bool:
    """Whether half of the shorter file's time lies within the longer's. A stream of labels lasts past its last row."""
    if not (one.span and other.span) or len({(f.sheet.dated, f.sheet.in_seconds) for f in (one, other)}) > 1:
        return False
    starts, ends = zip(*((f.span[0], f.span[1] if f.columns else np.inf) for f in (one, other) if f.span), strict=True)
    return bool(min(ends) - max(starts) >= min(np.subtract(ends, starts)) / 2)


def _grouped(files: Sequence[_File], split: Split) -> Recordings | None:
    """Group the files into recordings by `split`, or return None if the groups do not look like recordings.

    Half of the recordings must have every stream, or they must be folders that all have one stream in common.
    """
    recordings: Recordings = defaultdict(dict)
    spelt = dict[str, str]()
    for file in files:
        if not (found := split(file.path)):
            return None
        name = spelt.setdefault(key(found[1]), found[1])
        if name in recordings[found[0]] or len(spelt) > MOST_STREAMS:
            return None
        recordings[found[0]][name] = file
    whole = sum(len(streams) == len(spelt) for streams in recordings.values())
    shared = split is _by_folder and any(all(name in each for each in recordings.values()) for name in spelt.values())
    return recordings if len(_most_streams(recordings)) > 1 and (shared or 2 * whole >= len(recordings)) else None


def _most_streams(recordings: Recordings) -> dict[str, _File]:
    return max(recordings.values(), key=len)


def _cannot_be_pooled(recordings: Recordings) -> bool:
    """Whether each stream has the same columns in every recording, and no column is in every stream."""
    streams = _most_streams(recordings)
    if len(recordings) < 2 or any(is_take(name) or not file.span for name, file in streams.items()):
        return False
    alike = all(f.columns == streams.get(name, f).columns for each in recordings.values() for name, f in each.items())
    return alike and not frozenset.intersection(*(file.columns for file in streams.values()))


def _are_streams(recordings: Recordings) -> bool:
    """Whether the files' names or columns show that one recording's files are of different sensors."""
    streams = _most_streams(recordings)
    if len(set(map(sensor_named, streams)) - {None}) > 1:  # unlike walk_acc and run_acc
        return True
    if _cannot_be_pooled(recordings):
        return True
    return all(
        3 * len(one.columns & other.columns) < len(one.columns | other.columns) and _overlap(one, other)
        for one, other in combinations(streams.values(), 2)
    )


def _recorded_together(recordings: Recordings) -> bool:
    """Whether dates show that each recording's files ran at once, and the recordings one after another."""
    if len(recordings) < 2 or not all(f.sheet.dated for streams in recordings.values() for f in streams.values()):
        return False
    firsts = sorted((next(iter(streams.values())) for streams in recordings.values()), key=lambda f: f.span or ())
    within = all(_overlap(*pair) for streams in recordings.values() for pair in combinations(streams.values(), 2))
    return within and not any(map(_overlap, firsts, firsts[1:]))


def _end_together(files: Collection[_File]) -> bool:
    """Whether the files end within a few samples of one another, or within half a percent."""
    if not all(file.span for file in files):
        return False
    starts, ends = np.array([file.span for file in files]).T
    step = np.max((ends - starts) / [len(file.sheet) for file in files])
    return bool(np.ptp(ends) <= max(SAMPLES_APART * step, np.max(ends - starts) / 200))


def _kinds(recordings: Recordings) -> set[str]:
    """Return the classes that the recordings' own names would give, without any numbers."""
    classes = file_labels([_path(recording, _most_streams(recordings)) for recording in recordings], ())
    return {letters(each) for each in classes}


def _differ_by_number(names: Collection[str]) -> bool:
    """Whether the names are the same but for their digits, as imu1 and imu2 are."""
    return len({re.sub(r"\d", "", name) for name in names}) < 2


def _ran_together(recordings: Recordings, labels: Collection[str]) -> bool:
    """Whether each recording's undated files end together, though the takes of a class differ in length.

    If each recording is a folder, and the lengths or the names (walk1, walk2) only hint at this, it raises an
    InputError that asks the user.
    """
    streams = _most_streams(recordings)
    if len(recordings) < 2 or "file" not in map(key, labels) or any(map(is_take, streams)):
        return False
    if any(file.labelled for file in streams.values()) or _differ_by_number(streams):
        return False
    if not all(_end_together(each.values()) for each in recordings.values()) or len(kinds := _kinds(recordings)) < 2:
        return False
    firsts = sorted((next(iter(each.values())) for each in recordings.values()), key=lambda f: (f.span or ())[1:])
    lengths = 1 + sum(not _end_together(pair) for pair in pairwise(firsts))
    if lengths > len(kinds):
        return True
    if (lengths > 1 or len(kinds) < len(recordings)) and all(name == stem(f.path) for name, f in streams.items()):
        raise _sensors_or_classes(streams)
    return False


def _sensors_or_classes(streams: dict[str, _File]) -> InputError:
    first = next(iter(streams.values())).sheet
    columns = [name_and_unit(column.name)[0] for column in own_columns(first)]
    prefixed = ",".join(f"{name}.{column}" for name in _short_names(streams).values() for column in columns)
    return InputError(
        f"{listing([file.path for file in streams.values()], 3)} cover the same time and have the same columns, so "
        "they may be the sensors of one recording, or recordings of different classes; "
        f'for sensors, add --channels "{prefixed}", and for classes, --channels "{",".join(columns)}"'
    )


def _names_are_not_classes(recordings: Recordings, labels: Collection[str]) -> bool:
    """Whether the names of files that ran at once with the same columns are of sensors, and not of classes.

    They may be two sensors on one thing, or one each on two things. If nothing shows which, it raises InputError.
    """
    streams = _most_streams(recordings)
    if any(file.labelled for file in streams.values()):
        return not all(file.labelled for file in streams.values())
    if "file" not in map(key, labels):
        return False
    kinds = _kinds(recordings)
    if len(kinds) < 2 or (_differ_by_number(streams) and 2 < len(kinds) == len(recordings)):
        return False
    if len(kinds) < len(recordings) or _differ_by_number(streams):
        return True
    raise _sensors_or_classes(streams)


def _asked_for(recordings: Recordings, channels: Collection[str]) -> bool:
    """Whether a channel is named as one stream's column, as `wrist.x` is."""
    streams = _most_streams(recordings)
    names = {f"{key(short)}.{own}" for name, short in _short_names(streams).items() for own in streams[name].columns}
    return any(key(name_and_unit(channel)[0]) in names for channel in channels)


def _by_name(files: Sequence[_File], labels: Collection[str], channels: Collection[str]) -> Recordings | None:
    """Group the files into recordings by their paths, in the way with evidence and the fewest streams; or None."""
    several = len({file.path.parent for file in files}) > 1
    splits = [_by_folder, *_SPLITS] if several else [*_SPLITS, _by_folder]
    tries = sorted(
        filter(None, (_grouped(files, split) for split in splits)), key=lambda each: len(_most_streams(each))
    )
    if found := next((each for each in tries if _asked_for(each, channels) or _are_streams(each)), None):
        return found
    if channels and all(f.sheet.find(name) for f in files for name in channels):
        return None
    if all(file.sheet.dated for file in files):
        return next((own for own in tries if _recorded_together(own) and _names_are_not_classes(own, labels)), None)
    return next((each for each in tries if _ran_together(each, labels)), None)


def _path(recording: Path, streams: dict[str, _File]) -> str:
    """Return a recording's path. A stem with a dot keeps a suffix, so that no part of the stem is taken for one."""
    suffix = next(iter(streams.values())).path.suffix
    return f"{recording}{suffix}" if "." in recording.name and not recording.is_dir() else str(recording)


def _short_names(names: Collection[str]) -> dict[str, str]:
    """Strip the words that all the streams' names begin with, so that they do not depend on which files were given."""
    parts = [_BREAK.split(name) for name in names]
    shared = 0
    while all(len(own) > shared + 2 and own[: shared + 2] == parts[0][: shared + 2] for own in parts):
        shared += 2
    return {name: "".join(own[shared:]) for name, own in zip(names, parts, strict=True)}


def _apart(streams: dict[str, _File]) -> tuple[_File, _File] | None:
    """Return the longest file and one that does not overlap it in time, or None if all do."""
    lead = max(streams.values(), key=lambda file: len(file.sheet))
    return next(((lead, file) for file in streams.values() if file is not lead and not _overlap(lead, file)), None)


def _joined_by_name(recordings: Recordings) -> list[Sheet]:
    every = _most_streams(recordings) | {name: file for files in recordings.values() for name, file in files.items()}
    short, uses = _short_names(every), Counter(name for file in every.values() for name in file.columns)
    clashing = {name for name, file in every.items() if any(uses[column] > 1 for column in file.columns)}
    joined = []
    for recording, files in recordings.items():
        if apart := _apart(files):
            lead, stray = apart
            cause = "one has no time"
            if lead.span and stray.span:
                cause = "their times do not overlap"
                if lead.sheet.dated and stray.sheet.dated:
                    cause += f", as they begin {duration(1000 * abs(lead.span[0] - stray.span[0]))} apart"
            raise InputError(
                f"{lead.path} and {stray.path} are named as sensors of one recording, but {cause}; "
                "give both a time column from one clock, or leave one out"
            )
        streams = [Stream(short[name], name in clashing, files[name].sheet) for name in every if name in files]
        joined.append(merged(_path(recording, files), streams))
    return joined


def _joined_by_date(files: Sequence[_File]) -> list[Sheet] | None:
    """Join each file of the fastest sensors with the other sensors' files that it overlaps in time; or return None."""
    kinds = defaultdict(list)
    for file in files:
        kinds[file.columns].append(file)
    if len(kinds) < 2 or not all(file.sheet.dated for file in files) or any(a & b for a, b in combinations(kinds, 2)):
        return None
    leads = max(kinds.values(), key=lambda alike: sum(len(file.sheet) for file in alike))
    names = {columns: stem(alike[0].path) for columns, alike in kinds.items()}
    others = [file for file in files if file.columns != leads[0].columns]
    groups = [[lead, *(file for file in others if _overlap(lead, file))] for lead in leads]
    if {id(file) for group in groups for file in group} != set(map(id, files)):
        return None
    return [
        merged(group[0].sheet.path, [Stream(names[file.columns], False, file.sheet) for file in group])
        for group in groups
    ]


def with_streams_joined(sheets: list[Sheet], labels: Collection[str], channels: Collection[str]) -> list[Sheet]:
    """Join the streams of each recording into one sheet. Separate recordings of the same sensors stay as they are."""
    if len(sheets) < 2:
        return sheets
    files = [_file(each, labels) for each in sheets]
    recordings = _by_name(files, labels, channels)
    if (not recordings or any(map(_apart, recordings.values()))) and (dated := _joined_by_date(files)):
        return dated
    return _joined_by_name(recordings) if recordings else sheets
