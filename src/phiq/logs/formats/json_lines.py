"""One JSON object on each line, perhaps after a time or an MQTT topic."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from phiq.core.errors import InputError
from phiq.logs.formats.format import Format, LogFile, Request
from phiq.logs.formats.unreadable import binary_kind
from phiq.logs.sheet import MAX_COLUMNS, Sheet, cells_of, left_out_note
from phiq.logs.text.layout import MAX_LINE, sample_of
from phiq.logs.timing.clock import split_stamps, without_stamp

DEEPEST = 20  # levels of JSON

_JSON_OBJECT = re.compile(r'[^{",]*(\{\s*".*\})\s*,?\s*')
_TOPIC = re.compile(r"[^{]*?([\w.-]+(?:/[\w.-]+)+)[ =]*\{")


def _recognises(file: LogFile) -> bool:
    """Whether most lines are JSON objects. A lone line with nested values is a document, not a log of one row."""
    if b"{" not in file.data or binary_kind(file):
        return False
    sample = sample_of(file.lines)
    if len(sample) == 1 and ("[" in sample[0] or sample[0].count("{") > 1):
        return False
    if max(map(len, sample), default=0) > MAX_LINE:
        return False
    return 2 * sum(bool(_JSON_OBJECT.fullmatch(without_stamp(line))) for line in sample) > len(sample)


def _leaves(value: object, name: str) -> Iterator[tuple[str, object]]:
    """Yield each value inside a JSON object with its path: `bme.temp`, or `accel.1` for the first of a list."""
    if isinstance(value, dict | list) and name.count(".") < DEEPEST:
        for part, inner in value.items() if isinstance(value, dict) else enumerate(value[:MAX_COLUMNS], 1):
            yield from _leaves(inner, f"{name}.{part}" if name else f"{part}" or "_")
    else:
        yield name, str(value) if isinstance(value, dict | list) else value


def _read(file: LogFile, _: Request) -> Sheet:
    path, lines = file.path, file.lines
    stamps = split_stamps(lines, sample_of(lines))
    objects, left = {}, dict[str, list[int]]({"blank": [], "not data": []})
    for number, line in enumerate(lines, 1):
        with suppress(ValueError, RecursionError):
            if found := _JSON_OBJECT.fullmatch(line):
                objects[number] = json.loads(found[1])
        if number not in objects and number < len(lines) + bool(line.strip()):
            left["not data" if line.strip() else "blank"].append(number)
    if not objects:
        raise InputError(f"{path}: no line is valid JSON; a log has one object a line")
    topics = [found[1] if (found := _TOPIC.match(lines[number - 1])) else "" for number in objects]
    topics = topics if 1 < len(set(topics)) <= len(topics) // 3 else [""] * len(topics)
    frame = pd.DataFrame([dict(_leaves(each, topic)) for each, topic in zip(objects.values(), topics, strict=True)])
    stamps = stamps and [stamps[number - 1] for number in objects]
    sheet = Sheet(path, np.array(list(objects)), left["blank"], stamps, left_out_note(path, left))
    return sheet.with_columns([str(name) for name in frame.columns], cells_of(frame))


JSON_LINES = Format("JSON lines", (".jsonl", ".ndjson"), _recognises, _read, is_text=True)
