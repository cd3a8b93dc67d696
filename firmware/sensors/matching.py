"""Matching a log's columns to named sensors, so that a design is made for the codes that the driver will give."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_tables import ChannelSpec
from phiq.core.log import Log
from phiq.core.model.sensors import NO_SENSOR, Sensor
from phiq.core.words import key
from phiq.firmware.sensors.description import chip_of, find_chip
from phiq.firmware.sensors.library import WiredLibrary, find_library, is_library
from phiq.firmware.sensors.wired import WiredChip, wire
from phiq.logs.log_setup import LogSetup, setups_of
from phiq.logs.units import same_unit

ROUNDING = 0.01  # the share by which a reading may pass a range's end, since libraries round the chips' scales
_COLUMN = re.compile(r"([a-z]\w*)\.([a-z]\w*) *([(\[].+[)\]])?", re.ASCII)
Wired = TypeVar("Wired", WiredChip, WiredLibrary)


def column_name(sensor: str, quantity: str, unit: str) -> str:
    return f"{sensor}.{quantity} ({unit})" if unit else f"{sensor}.{quantity}"


def sensor_of(column: str) -> str:
    """Return the sensor's name from a column that `phiq record` wrote."""
    return column.strip().lower().partition(".")[0]


def quantities_of(name: str, sensor: Sensor) -> list[str]:
    if is_library(name, sensor):
        return list(sensor.read or (find_library(sensor.chip or name) or sensor).read or ())
    return [*chip_of(name, sensor).quantities]


def named_by(column: str, sensors: dict[str, Sensor]) -> tuple[str, str] | None:
    """Return the sensor and the quantity in a column's name, if `phiq record` would write such a name."""
    if not (found := _COLUMN.fullmatch(column.strip().lower())):
        return None
    name, quantity, sensor = found[1], found[2], sensors.get(found[1], Sensor())
    known = found[3] and (name in sensors or find_chip(name) or find_library(name))
    return (name, quantity) if (known or sensor.read) and quantity in quantities_of(name, sensor) else None


def with_sensors(log: Log, spec: Spec) -> tuple[Log, Spec]:
    """Return the log as the node would read it, and the spec with each named sensor's set-up and channel scales."""
    setups = setups_of(log.paths)
    sensors = _sensor_settings(setups, spec)
    stated = {key(name): (name, each) for name, each in spec.channel.items()}
    names, specs = zip(*(stated.get(key(name), (name, ChannelSpec())) for name in log.names), strict=True)
    undefined = {name for setup in setups for name in setup.from_spec if not spec.sensor.get(name, Sensor()).calls}
    columns = _columns_of_sensors(log, specs, sensors, undefined)
    _check_used(spec, columns)
    period_us, set_up, scaled = round(1000 * (log.period_ms or spec.sample_ms)), {}, dict(spec.channel)
    wired = [wire(name, sensors.get(name, Sensor()), period_us, own) for name, own in columns.items()]
    faster = sum(len(each.inputs) for each in wired if each.measures_on_demand) < len(log.names)
    for each in wired:
        each, channels = _matched(each, log, specs, faster)
        set_up[each.name], log = each.sensor, _with_readings_held(log, each)
        scaled |= {names[column]: channel for column, channel in channels.items()}
    return log, spec.model_copy(update={"channel": scaled, "sensor": set_up}) if columns else spec


def _sensor_settings(setups: Sequence[LogSetup], spec: Spec) -> dict[str, Sensor]:
    """Return the settings with which each sensor was logged, overridden by the spec's."""
    kept = {name: each for setup in setups for name, each in setup.sensors.items()}
    return kept | {name: each.over(kept.get(name)) for name, each in spec.sensor.items()}


def _matched(
    wired: WiredChip | WiredLibrary, log: Log, specs: Sequence[ChannelSpec], faster: bool
) -> tuple[WiredChip | WiredLibrary, dict[int, ChannelSpec]]:
    """Set a sensor up to give the log's readings. Also return the channel of each of its columns."""
    if isinstance(wired, WiredLibrary):
        return _at_logged_period(wired, log), {c: _on_library(specs[c], log, wired, c) for c in wired.inputs}
    units = {c: _unit(log, c, specs[c], wired) for c in wired.inputs}
    chip = _at_logged_period(_with_ranges(wired, log, units), log).beside(faster)
    return chip, {c: _on_chip(specs[c], log.names[c], chip, c, unit) for c, unit in units.items()}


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
        quantity = next(iter(quantities_of(unused[0], spec.sensor[unused[0]])), "QUANTITY")
        raise InputError(
            f"the spec has [sensor.{unused[0]}], but no channel is on it; give each of its channels a line such as "
            f'sensor = "{unused[0]}.{quantity}"'
        )


def _unit(log: Log, column: int, stated: ChannelSpec, wired: WiredChip) -> str:
    """Return the unit of a chip's column, or raise InputError if its readings cannot be converted without more."""
    part = wired.part_of(quantity := wired.inputs[column])
    if not (unit := stated.unit or log.units[column]):
        raise InputError(
            f"[channel.{log.names[column]}]: the log does not say its unit, and phiq must convert it for "
            f'{wired.name}.{quantity}; add it, such as unit = "{part.unit}", or "counts" for the chip\'s raw numbers'
        )
    setting = f"{wired.chip.quantities[quantity]}_range"
    if part.ranges and setting not in wired.sensor.settings and same_unit(unit, "counts"):
        raise InputError(
            f"{log.names[column]} is in raw counts, which depend on the range that they were logged with; "
            f"give {setting} under [sensor.{wired.name}]"
        )
    return unit


def _with_ranges(wired: WiredChip, log: Log, units: dict[int, str]) -> WiredChip:
    """Choose each range that is not stated: the usual one, or the first wider one that holds the log's readings."""
    settings = wired.settings
    for name, part in wired.chip.part.items():
        own, setting = {c: unit for c, unit in units.items() if wired.inputs[c] in part.quantities}, f"{name}_range"
        free = part.ranges and setting not in wired.sensor.settings
        wider = sorted(each.span for each in part.ranges if each.span > settings[setting]) if free else []
        while beyond := _beyond(wired.set_up(settings=settings), log, own):
            if not wider:
                widen = f", or give a wider {setting}" if part.ranges and not free else ""
                raise InputError(f"{beyond}; check the channel's unit and its missing_values{widen}")
            settings[setting] = wider.pop(0)
    return wired.set_up(settings=settings)


def _beyond(wired: WiredChip, log: Log, units: dict[int, str]) -> str | None:
    """Describe the first reading that lies outside the chip's range, or return None."""
    for column, unit in units.items():
        scale, readings = wired.scale(wired.inputs[column], unit), log.readings[:, column]
        codes, slack = scale.unclipped(readings), ROUNDING * (scale.high - scale.low) / 2
        if len(rows := np.flatnonzero((codes < scale.low - slack) | (codes > scale.high + slack))):
            low, high = sorted(map(scale.reading, (scale.low, scale.high)))
            return (
                f"{log.place(rows[0])}: {log.names[column]} is {readings[rows[0]]:g} {unit}, "
                f"but the {wired.chip.title} gives only {low:.4g} to {high:.4g} {unit}"
            )
    return None


def _at_logged_period(wired: Wired, log: Log) -> Wired:
    """Give a sensor the period at which it was logged, if that is slower than the log's and none is stated."""
    logged = min(log.periods_ms[column] or 0 for column in wired.inputs)
    if not logged or wired.sensor.period_ms:
        return wired
    return wired.set_up(period_ms=max(round(logged), wired.shortest_ms, 1))


def _with_readings_held(log: Log, wired: WiredChip | WiredLibrary) -> Log:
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


def _on_library(stated: ChannelSpec, log: Log, wired: WiredLibrary, column: int) -> ChannelSpec:
    """Put a channel on a library's sensor, checking the log's range. Its scale is chosen later, as for any column."""
    quantity, unit = wired.inputs[column], stated.unit or log.units[column]
    gain, offset = wired.conversion(quantity, unit)
    if ends := wired.reading_of(quantity).range:
        (low, high), readings = sorted(gain * end + offset for end in ends), log.readings[:, column]
        slack = ROUNDING * (high - low) / 2
        if len(rows := np.flatnonzero((readings < low - slack) | (readings > high + slack))):
            raise InputError(
                f"{log.place(rows[0])}: {log.names[column]} is {readings[rows[0]]:g}, but {wired.name} gives only "
                f"{low:.4g} to {high:.4g} {unit}".rstrip()
                + "; check the channel's unit and its missing_values"
            )
    return stated.replace(sensor=f"{wired.name}.{quantity}".rstrip("."))


def _on_chip(stated: ChannelSpec, name: str, wired: WiredChip, column: int, unit: str) -> ChannelSpec:
    """Put a channel on a chip, with the scale of the codes that the driver gives."""
    quantity = wired.inputs[column]
    scale = wired.scale(quantity, unit)
    if stated.scale not in (None, scale):
        raise InputError(f"[channel.{name}]: {wired.name} sets its gain, offset and range; leave those out")
    ends = scale.low, scale.high
    return stated.replace(
        sensor=f"{wired.name}.{quantity}", unit=unit, gain=scale.gain, offset=scale.offset, range=ends
    )
