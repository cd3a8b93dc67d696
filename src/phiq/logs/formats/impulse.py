"""Edge Impulse's data acquisition format, which is one structure in either JSON or CBOR."""

import io
import json
import re

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from phiq.core.errors import InputError, first_fault
from phiq.logs.cells import is_empty
from phiq.logs.formats.format import Format, LogFile, Request, parsing
from phiq.logs.sheet import MAX_COLUMNS, Sheet, cells_of
from phiq.logs.timing.clock import IMPULSE_TIME

REMEDY = "export it from Edge Impulse again"

_JSON_ENVELOPE = re.compile(r'^ *\{\s*"protected"\s*:\s*\{', re.MULTILINE)
_JSON_KEYS = ('"payload"', '"interval_ms"', '"sensors"')
# A map, perhaps after CBOR's own tag, whose first key is one of the envelope's.
_CBOR_ENVELOPE = re.compile(rb"(\xd9\xd9\xf7)?([\xa1-\xb7\xbf]|\xb9\0.)(iprotected|isignature|gpayload)")
_CELL_TYPES = {int, float, bool, str, type(None)}


class _Sensor(BaseModel):
    name: str
    units: str = ""


class _Payload(BaseModel):
    interval_ms: float = Field(gt=0, lt=1e12)
    sensors: list[_Sensor] = Field(min_length=1, max_length=MAX_COLUMNS)
    values: list[object] = Field(min_length=1)


class _Recording(BaseModel):
    payload: _Payload


def _is_json(file: LogFile) -> bool:
    has_keys = file.head.startswith("{") and all(key in file.head for key in _JSON_KEYS)
    return has_keys or bool(_JSON_ENVELOPE.search(file.head))


def _read_json(file: LogFile, _: Request) -> Sheet:
    with parsing(file, "Edge Impulse's JSON", REMEDY):
        document = json.loads("\n".join(file.lines))
    return _sheet(file.path, document)


def _is_cbor(file: LogFile) -> bool:
    return bool(_CBOR_ENVELOPE.match(file.data)) or (file.suffix == ".cbor" and file.data[:1] >= b"\x80")


def _read_cbor(file: LogFile, _: Request) -> Sheet:
    import cbor2

    with parsing(file, "Edge Impulse's CBOR", REMEDY):
        document = cbor2.load(io.BytesIO(file.data))  # this stops before any padding that a device's flash adds
    return _sheet(file.path, document)


def _sheet(path: str, document: object) -> Sheet:
    """Make a Sheet from a decoded recording. Sample numbers stand in for line numbers."""
    try:
        payload = _Recording.model_validate(document).payload
    except ValidationError as error:
        raise InputError(f"{path}: not a recording of Edge Impulse's ({first_fault(error)}); {REMEDY}") from error
    rows, width = [row if isinstance(row, list | tuple) else [row] for row in payload.values], len(payload.sensors)
    for number, row in enumerate(rows, 1):
        if len(row) != width or not _CELL_TYPES.issuperset(map(type, row)):
            raise InputError(f"{path}: sample {number} does not have one number for each of {width} sensors; {REMEDY}")
    numbers = np.arange(len(rows))
    names = [IMPULSE_TIME, *(" ".join(sensor.name.split()) for sensor in payload.sensors)]
    units = ["ms", *("" if is_empty(sensor.units) else sensor.units.strip() for sensor in payload.sensors)]
    cells = [numbers * payload.interval_ms, *cells_of(pd.DataFrame(rows))]
    return Sheet(path, numbers + 1).with_columns(names, cells, units)


JSON = Format("Edge Impulse's JSON", (".json",), _is_json, _read_json, is_text=True)
CBOR = Format("Edge Impulse's CBOR", (".cbor",), _is_cbor, _read_cbor)
