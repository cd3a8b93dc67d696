"""Reads Edge Impulse's files of labels, as its uploader defines them: info.labels and structured_labels.labels."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from phiq.core.errors import InputError, first_fault
from phiq.core.files import read_text
from phiq.logs.spans.parsing import SAMPLES, Span, SpanFile

MAX_BYTES = 1 << 28
INFO, STRUCTURED = "info.labels", "structured_labels.labels"

_Label = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]


class _Span(BaseModel):
    label: _Label
    first: int = Field(alias="startIndex", ge=0)
    last: int = Field(alias="endIndex", ge=0)


class _One(BaseModel):
    type: Literal["label"]
    label: _Label


class _Several(BaseModel):
    type: Literal["multi-label"]
    labels: list[_Span]


class _Unlabelled(BaseModel):
    type: Literal["unlabeled"]


class _File(BaseModel):
    path: str
    label: Annotated[_One | _Several | _Unlabelled, Field(discriminator="type")] | None = None


class _Labels(BaseModel):
    files: list[_File] = []
    structured: dict[str, list[_Span]] = Field(default={}, alias="structuredLabels")


def _spans(file: Path, name: str, spans: Sequence[_Span]) -> SpanFile:
    """Convert Edge Impulse's spans, whose `endIndex` is inclusive, to a SpanFile. Span numbers stand in for lines."""
    rows = [Span(k, str(each.first), str(each.last + 1), "", each.label, "") for k, each in enumerate(spans, 1)]
    return SpanFile(f"{file}, {name}", rows, {"start": SAMPLES})


def _read(file: Path) -> dict[str, str | SpanFile]:
    try:
        labels = _Labels.model_validate(json.loads(read_text(file, MAX_BYTES)))
    except (ValueError, RecursionError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else f"invalid JSON: {error}"
        raise InputError(
            f"{file}: not labels that phiq reads ({cause}); correct it, or remove it to go by the files' names"
        ) from error
    found: dict[str, str | SpanFile] = {}
    for each in labels.files:
        if isinstance(each.label, _Several):
            found[each.path] = _spans(file, each.path, each.label.labels)
        elif each.label:
            found[each.path] = each.label.label if isinstance(each.label, _One) else ""
    found |= {name: _spans(file, name, spans) for name, spans in labels.structured.items()}
    return {os.path.normpath(file.absolute().parent / name.replace("\\", "/")): own for name, own in found.items()}


def impulse_labels(paths: Sequence[str], named: Path | None = None) -> dict[int, str | SpanFile]:
    """Return the class or the spans of each recording that a labels file lists, keyed by its index in `paths`.

    The file is `named`, or else in the recording's folder or one of the two above it. The nearest wins.
    """
    whole = [os.path.abspath(path) for path in paths]  # noqa: PTH100
    folders = {Path(folder) for folder in set(map(os.path.dirname, whole))}
    folders |= {above for folder in folders for above in folder.parents[:2]}
    files = [
        folder / name for folder in sorted(folders, key=lambda each: len(each.parts)) for name in (INFO, STRUCTURED)
    ]
    listed: dict[str, str | SpanFile] = {}
    for file in [named] if named else filter(os.path.isfile, files):
        listed |= _read(file)
    return {place: listed[path] for place, path in enumerate(whole) if path in listed}
