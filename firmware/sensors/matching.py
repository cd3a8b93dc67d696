"""Matching a log's columns to named sensors, so that a design is made for the codes that the driver will give."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_tables import ChannelSpec
from phiq.core.log import Log
from phiq.core.model.sensors import NO_SENSOR, Sensor
from phiq.core.words import key
from phiq.firmware.sensors.description import chip_of, find_chip
from phiq.firmware.sensors.library import WiredLibrary, find_library, is_library
from phiq.firmware.sensors.wired import WiredChip
from phiq.logs.log_setup import setups_of
from phiq.logs.units import same_unit

ROUNDING = 0.01  # the share by which a reading may pass a range's end, since libraries round the chips' scales
_COLUMN = re.compile(r"([a-z]\w*)\.([a-z]\w*) *([(\[].+[)\]])?", re.ASCII)
Wired = WiredChip | WiredLibrary


def column_name(sensor: str, quantity: str, unit: str) -> str:
    return f"{sensor}.{quantity} ({unit})" if unit else f"{sensor}.{quantity}"


def sensor_of(column: str) -> str:
    """Return the sensor's name from a column that `phiq record` wrote."""
    return column.strip().lower().partition(".")[0]


def _quantities(name: str, sensor: Sensor) -> list[str]:
    if is_library(name, sensor):
        return list(sensor.read or (find_library(sensor.chip or name) or sensor).read or ())
    return [*chip_of(name, sensor).quantities]


def named_by(column: str, sensors: dict[str, Sensor]) -> tuple[str, str] | None:
    """Return the sensor and the quantity in a column's name, if `phiq record` would write such a name."""
    if not (found := _COLUMN.fullmatch(column.strip().lower())):
        return None
    name, quantity, sensor = found[1], found[2], sensors.get(found[1], Sensor())
    known = found[3] and (name in sensors or find_chip(name) or find_library(name))
    return (name, quantity) if (known or sensor.read) and quantity in _quantities(name, sensor) else None


def with_sensors(log: Log, spec: Spec) -> tuple[Log, Spec]:
    """Return the log as the node would read it, and the spec with each named sensor's set-up and channel scales."""
    setups = setups_of(log.paths)
    logged = {name: each for setup in setups for name, each in setup.sensors.items()}
    sensors = logged | {name: each.over(logged.get(name)) for name, each in spec.sensor.items()}
    stated = {key(name): (name, each) for name, each in spec.channel.items()}
    names, specs = zip(*(stated.get(key(name), (name, ChannelSpec())) for name in log.names), strict=True)
    undefined = {name for setup in setups for name in setup.from_spec if not spec.sensor.get(name, Sensor()).calls}
    columns = _columns_of_sensors(log, specs, sensors, undefined)
    _check_used(spec, columns)
    if not columns:
        return log, spec
    units = [each.unit or unit for each, unit in zip(specs, log.units, strict=True)]
    period_us = round(1000 * (log.period_ms or spec.sample_ms))
    wired = [_matched(name, sensors.get(name, Sensor()), period_us, own, log, units) for name, own in columns.items()]
    slow = sum(len(each.inputs) for each in wired if isinstance(each, WiredChip) and each.chip.measure)
    wired = [each.beside(slow < len(log.names)) if isinstance(each, WiredChip) else each for each in wired]
    channels = dict(spec.channel)
    for each in wired:
        log = _with_readings_held(log, each)
        channels |= {
            names[c]: _channel_on(each, quantity, names[c], specs[c], units[c]) for c, quantity in each.inputs.items()
        }
    return log, spec.model_copy(update={"channel": channels, "sensor": {each.name: each.sensor for each in wired}})


def _columns_of_sensors(
    log: Log, specs: Sequence[ChannelSpec], sensors: dict[str, Sensor], undefined: Collection[str]
) -> dict[str, dict[int, str]]:
    """Return, for each sensor, the quantity in each of its columns.

    The `undefined` sensors were logged with calls from a spec that was not given again, and are refused.
    """
    found: dict[str, dict[int, str]] = {}
    for column, (name, each) in enumerate(zip(log.names, specs, strict=True)):
        if each.pin or each.sensor == NO_SENSOR:
            continue
        if (sensor := sensor_of(each.sensor or name)) in undefined:
            raise InputError(
                f"{name} was recorded with the calls of a spec's [sensor.{sensor}], which a log does not keep; "
                "give that --spec here too"
            )
        if named := each.sensor.partition(".")[::2] if each.sensor else named_by(name, sensors):
            own = found.setdefault(named[0], {})
            if twins := [log.names[other] for other, quantity in own.items() if quantity == named[1]]:
                raise InputError(
                    f"{twins[0]} and {name} are both {'.'.join(named)}; correct one's `sensor` in the spec"
                )
            own[column] = named[1]
    return found


def _check_used(spec: Spec, columns: dict[str, dict[int, str]]) -> None:
    """Raise InputError if the spec describes a sensor that no channel is on."""
    named = {*columns, *(each.sensor.partition(".")[0] for each in spec.channel.values() if each.sensor)}
    if (unused := sorted(spec.sensor.keys() - named)) and not (spec.channels or spec.ignore):
        quantity = next(iter(_quantities(unused[0], spec.sensor[unused[0]])), "QUANTITY")
        raise InputError(
            f"the spec has [sensor.{unused[0]}], but no channel is on it; give each of its channels a line such as "
            f'sensor = "{unused[0]}.{quantity}"'
        )


def _matched(name: str, sensor: Sensor, period_us: int, columns: dict[int, str], log: Log, units: list[str]) -> Wired:
    """Set a sensor up to give the log's readings, or raise InputError if it could not have given them."""
    wired: Wired
    if is_library(name, sensor):
        wired = WiredLibrary(name, sensor, period_us, columns)
        shortest_ms = wired.library.shortest_ms
    else:
        wired, shortest_ms = _with_ranges(WiredChip(name, sensor, period_us, columns), log, units), 0
    for column in columns:
        if beyond := _beyond(wired, log, column, units[column]):
            raise InputError(beyond)
    if not sensor.period_ms and (logged_ms := min(log.periods_ms[column] or 0 for column in columns)):
        return wired.set_up(period_ms=max(round(logged_ms), shortest_ms, 1))  # it was logged more slowly than the rest
    return wired


def _with_ranges(wired: WiredChip, log: Log, units: list[str]) -> WiredChip:
    """Choose each range that is not stated: the usual one, or the first wider one that holds the log's readings."""
    settings = wired.settings
    for name, part in wired.chip.part.items():
        if not part.ranges or (setting := f"{name}_range") in wired.sensor.settings:
            continue
        own = [column for column, quantity in wired.inputs.items() if quantity in part.quantities]
        if raw := [log.names[column] for column in own if same_unit(units[column], "counts")]:
            raise InputError(
                f"{raw[0]} is in raw counts, which depend on the range that they were logged with; "
                f"give {setting} under [sensor.{wired.name}]"
            )
        for span in sorted(each.span for each in part.ranges if each.span >= settings[setting]):
            settings[setting] = span
            if not any(_beyond(wired.set_up(settings=settings), log, column, units[column]) for column in own):
                break
    return wired.set_up(settings=settings)


def _beyond(wired: Wired, log: Log, column: int, unit: str) -> str | None:
    """Describe a column's first reading that lies outside the sensor's range, or return None."""
    (low, high), readings = wired.limits(wired.inputs[column], unit), log.readings[:, column]
    slack = ROUNDING * (high - low) / 2
    if not len(rows := np.flatnonzero((readings < low - slack) | (readings > high + slack))):
        return None
    giver, remedy, unit = wired.name, "check the channel's unit and its missing_values", f" {unit}".rstrip()
    if isinstance(wired, WiredChip):
        giver, part = f"the {wired.chip.title}", wired.chip.quantities[wired.inputs[column]]
        if (chosen := wired.range_of(part)) and chosen.span < max(each.span for each in wired.chip.part[part].ranges):
            remedy += f", or give a wider {part}_range"
    return (
        f"{log.place(rows[0])}: {log.names[column]} is {readings[rows[0]]:g}{unit}, "
        f"but {giver} gives only {low:.4g} to {high:.4g}{unit}; {remedy}"
    )


def _with_readings_held(log: Log, wired: Wired) -> Log:
    """Hold a slow sensor's readings as the node will, since fresher ones would make the design look too good."""
    if wired.every == 1 or log.period_ms is None:
        return log
    columns, rows = list(wired.inputs), np.arange(len(log.readings))
    firsts = np.searchsorted(log.recordings, log.recordings)
    taken = rows - (rows - firsts) % wired.every
    changes = np.count_nonzero(np.any(np.diff(np.nan_to_num(log.readings[:, columns]), axis=0) != 0, axis=1))
    if changes <= len(np.unique(taken)) + len(np.unique(firsts)):  # it was logged at this period already
        return log
    readings = log.readings.copy(order="F")
    readings[:, columns] = readings[:, columns][taken]
    return replace(log, readings=readings)


def _channel_on(wired: Wired, quantity: str, name: str, stated: ChannelSpec, unit: str) -> ChannelSpec:
    """Put a channel on a sensor. A chip sets its scale, and a library's is chosen later, as for any column."""
    channel = stated.replace(sensor=f"{wired.name}.{quantity}".rstrip("."))
    if isinstance(wired, WiredLibrary):
        return channel
    scale = wired.scale(quantity, unit)
    if stated.scale not in (None, scale):
        raise InputError(f"[channel.{name}]: {wired.name} sets its gain, offset and range; leave those out")
    return channel.replace(unit=unit, gain=scale.gain, offset=scale.offset, range=(scale.low, scale.high))
