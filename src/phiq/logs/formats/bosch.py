"""The .bmerawdata files of Bosch's BME688 development kit, as its bme68x_datalogger writes them.

The kit has up to eight sensors, each of which steps its heater through a profile, and it writes a row for each step.
Here a row is one whole scan of one sensor, with a gas resistance for each step. Each sensor is a recording of its own.
"""

import json
import re
from typing import Any

import pandas as pd

from phiq.core.errors import InputError
from phiq.core.words import count, key, listing
from phiq.logs.formats.arrays import Array, sheet_of
from phiq.logs.formats.format import Format, LogFile, Request, parsing
from phiq.logs.sheet import Sheet

MOST_STEPS = 10

SENSOR, STEP, GAS = "sensor index", "heater profile step index", "resistance gassensor"
TIME, ERROR = "time since poweron", "error code"
# These describe a row and are no readings, so they are read only if the user names them.
_BOOKKEEPING = re.compile(r"sensor (index|id)|real time clock|heater profile .*|scanning .*|label tag|error code")
_UNITS = {"DegreesCelcius": "°C", "DegreesCelsius": "°C", "Hectopascals": "hPa", "Percent": "%", "Ohms": "Ω"}
_SECTION = re.compile(r'"(configHeader|rawDataHeader|rawDataBody)"\s*:')


def _read(file: LogFile, request: Request) -> Sheet:
    with parsing(file, "a BME688 kit's raw data", "copy the .bmerawdata file from the kit's card again"):
        document = json.loads("\n".join(file.lines))
        if "rawDataBody" not in document:
            raise ValueError("it has no rawDataBody")
        body = document["rawDataBody"]
        headings = {key(each["name"]): each for each in body["dataColumns"]}
        rows = pd.DataFrame(body["dataBlock"], columns=list(headings), dtype=float)
        total, rows = len(rows), _measured(rows)
        _check_one_profile(file.path, document, rows)
        scans, gases = _scans(rows)
    asked = {*request.columns, *request.labels}
    columns, units = dict[str, Array](), list[str]()
    for name, heading in headings.items():
        if name == TIME:
            own, unit = {"time": scans[name]}, "ms"
        elif _BOOKKEEPING.fullmatch(name) and name not in asked:
            continue
        else:
            own, unit = {heading["name"]: scans[name]}, str(heading.get("unit", ""))
        if name == GAS and gases.shape[1] > 1:
            own = {f"{heading['name']} {step:g}": gases[step] for step in gases}
        columns |= {title: cells.to_numpy() for title, cells in own.items()}
        units += [_UNITS.get(unit, unit)] * len(own)
    sheet = sheet_of(file.path, columns, units)
    if len(rows) < total:
        sheet.notes.append(f"{file.path}: left out {count(total - len(rows), 'row')} with an error code or no reading")
    if len(scans) < len(rows) or rows[SENSOR].nunique() > 1:
        sizes = f"{count(gases.shape[1], 'heater step')}, and each of {count(rows[SENSOR].nunique(), 'sensor')}"
        sheet.notes.append(f"each row is one scan of {sizes} is a recording of its own")
    return sheet


def _measured(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a reading and no error. A negative code is an error; a positive one is a warning."""
    if GAS not in rows:
        raise ValueError("it has no column called Resistance Gassensor")
    rows = rows.assign(**{name: 0.0 for name in (SENSOR, STEP, ERROR) if name not in rows})
    rows = rows[~(rows[ERROR] < 0)].dropna(subset=[SENSOR, STEP, GAS])
    if not rows[STEP].isin(range(MOST_STEPS)).all():
        raise ValueError(f"a heater step is not from 0 to {MOST_STEPS - 1}")
    return rows


def _check_one_profile(path: str, document: dict[str, Any], rows: pd.DataFrame) -> None:
    present = set(rows[SENSOR])
    sensors = document.get("configBody", {}).get("sensorConfigurations", ())
    profiles = sorted({str(each.get("heaterProfile")) for each in sensors if each.get("sensorIndex") in present})
    if len(profiles) > 1:
        raise InputError(
            f"{path}: its sensors ran different heater profiles ({listing(profiles)}), whose steps cannot be pooled; "
            "record with the one profile that the device will use"
        )


def _scans(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the first row of each scan, sensor by sensor, and each scan's gas resistance at each step."""
    rows = rows.sort_values(SENSOR, kind="stable")
    rows["scan"] = (~((rows[STEP].diff() > 0) & (rows[SENSOR].diff() == 0))).cumsum()
    return rows.groupby("scan").first(), rows.pivot(index="scan", columns=STEP, values=GAS)


def _recognises(file: LogFile) -> bool:
    return file.head.startswith("{") and (file.suffix == ".bmerawdata" or bool(_SECTION.search(file.head)))


RAW_DATA = Format("Bosch's .bmerawdata", (".bmerawdata", ".json"), _recognises, _read, is_text=True)
