"""The sensors of the example YAML: ESPHome's own drivers, Home Assistant's entities, or placeholders."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from phiq.core.model.design import Design
from phiq.core.model.sensors import Sensor
from phiq.firmware.sensors.wired import WiredChip, wired_chips
from phiq.logs.units import conversion
from phiq.templates.integrations.esphome.sources import Source

logger = logging.getLogger(__name__)

ENTITY = re.compile(r"(sensor|number|input_number|counter)\.[a-z0-9_]+")
MPU6050_G = 2  # ESPHome's driver has no other range


@dataclass(frozen=True)
class Block:
    """One entry of a list in the YAML."""

    settings: dict[str, Any]
    note: str = ""


@dataclass(frozen=True)
class Driver:
    platform: str
    keys: Mapping[str, str] = field(default_factory=dict)
    """ESPHome's name for each quantity, where that is not phiq's."""
    section: str = "sensor"


def _axes(accel: str, gyro: str) -> dict[str, str]:
    return {f"{letter}{axis}": f"{word}_{axis}" for letter, word in (("a", accel), ("g", gyro)) for axis in "xyz"}


# By a pattern for the chip's name.
DRIVERS = {
    "bme280": Driver("bme280_i2c"),
    "bmp280": Driver("bmp280_i2c"),
    "sht3[x015]": Driver("sht3xd"),
    "dht22|am2302": Driver("dht"),
    "ina219": Driver("ina219", {"voltage": "bus_voltage"}),
    "mpu6050": Driver("mpu6050", _axes("accel", "gyro")),
    "lsm6ds3(trc)?": Driver("lsm6ds", _axes("acceleration", "gyroscope"), "motion"),
    "bmi270": Driver("bmi270", _axes("acceleration", "gyroscope"), "motion"),
}


def example_blocks(design: Design, sources: list[Source]) -> dict[str, list[Block]]:
    """Return the example's entries, by the section of the YAML that they go in."""
    blocks: dict[str, list[Block]] = {"sensor": []}
    on_chips: dict[str, list[Source]] = {}
    for each in sources:
        on_chips.setdefault((each.input.sensor or "").partition(".")[0], []).append(each)
    wired, others = {chip.name: chip for chip in wired_chips(design)}, on_chips.pop("", [])
    for name, own in on_chips.items():
        sensor = (design.setup.sensors or {}).get(name, Sensor())
        if not (found := _on_chip(name, sensor, wired.get(name), own)):
            others += own
        for section, block in found:
            blocks.setdefault(section, []).append(block)
    blocks["sensor"] += map(_by_itself, others)
    if unread := [each.input.name for each in others if not ENTITY.fullmatch(each.input.name)]:
        logger.warning(f"{design.name}.yaml has only a placeholder for {', '.join(unread)}; put your own sensors there")
    return blocks


def _by_itself(source: Source) -> Block:
    unit = {"unit_of_measurement": source.input.unit} if source.input.unit else {}
    if ENTITY.fullmatch(source.input.name):
        return Block({"platform": "homeassistant", "id": source.id, "entity_id": source.input.name, **unit})
    scale = "any unit of this kind" if unit else "just the log's scale, since the log names no unit"
    return Block(
        {"platform": "template", "id": source.id, **unit, "update_interval": f"{source.period_ms}ms"},
        f"Replace this with your sensor for {source.input.name}, in {scale}.",
    )


def _on_chip(name: str, sensor: Sensor, chip: WiredChip | None, sources: list[Source]) -> list[tuple[str, Block]]:
    """Return a chip's entries with their sections, or none if no driver in ESPHome gives the log's readings."""
    driver = next((own for pattern, own in DRIVERS.items() if re.fullmatch(pattern, sensor.chip or name)), None)
    if driver is None or sensor.description or sensor.calls or not _fits(driver, sources):
        return []
    head = {"platform": driver.platform, **_settings(driver, sensor, chip)}
    head["update_interval"] = f"{min(each.period_ms for each in sources)}ms"
    keyed = {driver.keys.get(_quantity(each), _quantity(each)): each for each in sources}
    if driver.section == "sensor":
        return [("sensor", Block(head | {key: {"id": each.id} for key, each in keyed.items()}))]
    hub = f"chip_{name}"
    axes = [{"platform": "motion", "motion_id": hub, "type": key, "id": each.id} for key, each in keyed.items()]
    return [(driver.section, Block(head | {"id": hub})), *(("sensor", Block(axis)) for axis in axes)]


def _quantity(source: Source) -> str:
    return (source.input.sensor or "").partition(".")[2]


def _fits(driver: Driver, sources: list[Source]) -> bool:
    """Whether a driver can give these inputs. It cannot if they are raw counts, or if it would clip the log."""
    for each in sources:
        if "" in each.units:
            return False
        factors = conversion(each.input.unit, "g") if driver.platform == "mpu6050" else None
        if (
            factors
            and max(abs(each.input.scale.reading(code)) for code in each.input.logged or [0]) * factors[0] > MPU6050_G
        ):
            logger.warning(f"the log of {each.input.name} goes past ±{MPU6050_G} g, where ESPHome's mpu6050 clips")
            return False
    return True


def _settings(driver: Driver, sensor: Sensor, chip: WiredChip | None) -> dict[str, str]:
    if driver.platform == "dht":
        return {"pin": re.sub(r"^(?=\d)", "GPIO", sensor.pin or "GPIO4"), "model": "DHT22"}
    settings = {"address": f"0x{chip.address if chip else sensor.address or 0x68:02X}"}
    if chip and driver.platform == "ina219":
        ohms = chip.settings["shunt_ohms"]
        settings |= {"shunt_resistance": f"{ohms:f} ohm", "max_current": f"{0.32 / ohms:f} A"}
    if chip and driver.platform == "lsm6ds":
        settings["accelerometer_range"] = f"{chip.settings['accel_range']:g}G"
        settings["gyroscope_range"] = f"{chip.settings['gyro_range']:g}DPS"
    return settings
