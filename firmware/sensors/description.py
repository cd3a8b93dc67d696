"""What a chip's file in chips/ says: its addresses, registers, ranges and rates. docs/sensors.md gives the format."""

import tomllib
from functools import cache
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from phiq.core.errors import InputError, first_fault
from phiq.core.frozen import Frozen
from phiq.core.model.sensors import Sensor, SensorName, Unit
from phiq.core.model.wake import Compared
from phiq.firmware.sensors.library import shipped_libraries
from phiq.firmware.sensors.named import shipped_texts

Byte = Annotated[int, Field(ge=0, le=0xFF)]
Word = Annotated[int, Field(ge=0, le=0xFFFF)]
Write = tuple[Byte, Word]
"""A register and its value."""
ByteWrites = tuple[tuple[Byte, Byte], ...]
Wait = Annotated[int, Field(ge=0, le=250)]
Code = Annotated[int, Field(ge=-0x8000, le=0x7FFF)]
BME280_PLACES = (0xF7, 0xFA, 0xFD)  # where the driver leaves the compensated readings


class Identity(Frozen):
    at: Byte
    values: tuple[Byte, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sorted(self.values) != list(range(min(self.values), max(self.values) + 1)):
            raise ValueError("the values must follow one another, as 0x69 and 0x6A do")
        return self


class Bits(Frozen):
    """A condition on a chip: the bits of register `at` that `mask` selects equal `value`."""

    at: Byte
    mask: Word
    value: Word


class Range(Frozen):
    span: float = Field(gt=0)
    """The full scale: the chip reads from -span to +span."""
    bits: Word
    counts: float = Field(gt=0)


class Part(Frozen):
    """Quantities that share a unit and a range, such as the three axes of an accelerometer."""

    quantities: dict[SensorName, Byte] = Field(min_length=1)
    """The first register of each quantity's 16 bits."""
    unit: Unit
    counts: float | None = Field(default=None, gt=0)
    """The number of codes for one unit, if the part has no ranges."""
    times: str | None = None
    """One of the chip's constants, by which `counts` is multiplied."""
    zero: float = 0
    """The reading at code 0."""
    signed: bool = True
    shift: int = Field(default=0, ge=0, le=8)
    """The number of low bits that are dropped."""
    codes: tuple[Code, Code] | None = None
    """The least and the greatest code, if the part does not use all that the bits can hold."""
    range_at: Byte | None = None
    ranges: tuple[Range, ...] = ()
    usual_range: float | None = None
    off: Bits | None = None
    """The condition under which the part is powered down."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.ranges) == bool(self.counts):
            raise ValueError("give either counts or ranges")
        if self.ranges and (self.range_at is None or self.usual_range not in [each.span for each in self.ranges]):
            raise ValueError("ranges need range_at, and a usual_range that is one of them")
        if not (self.signed or self.shift):
            raise ValueError("codes have 16 bits with a sign, so an unsigned reading needs shift = 1 or more")
        if self.codes and self.codes[0] >= self.codes[1]:
            raise ValueError("codes must give the least, and then the greatest")
        return self

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest code."""
        low, high = (-0x8000, 0x7FFF) if self.signed else (0, 0xFFFF)
        return self.codes or (low >> self.shift, high >> self.shift)


class Rate(Frozen):
    hz: float = Field(gt=0)
    """The fastest sampling that this rate and filter suit."""
    bits: tuple[Write, ...]
    current_ma: float | None = Field(default=None, ge=0)


class SleepMode(Frozen):
    writes: tuple[Write, ...] = Field(min_length=1)
    """The writes that power the chip down. Starting the chip again undoes them."""
    current_ua: float | None = Field(default=None, ge=0)


class MotionMode(Frozen):
    """A low-power mode in which the chip pulls its interrupt pin low at motion, until its status is read."""

    part: SensorName
    prepare: ByteWrites
    """The first writes. Then the threshold is written, the chip settles, `zero_at` is read, and `arm` is written."""
    threshold_at: Byte
    step: float = Field(gt=0)
    """The change, in the part's unit, that each count of the threshold stands for."""
    most_steps: int = Field(ge=1, le=0xFF)
    settle_ms: Wait = 0
    zero_at: Byte | None = None
    """Reading this register takes gravity out of the chip's filter."""
    arm: ByteWrites = Field(min_length=1)
    status_at: Byte
    status_mask: int = Field(ge=1, le=0xFF)
    wake: ByteWrites = ()
    """The writes that leave this mode, as far as the chip's `start` does not."""
    compares: Compared
    hz: float = Field(gt=0)
    current_ua: float = Field(ge=0)


class Chip(Frozen):
    title: str
    datasheet: str
    also: tuple[SensorName, ...] = ()
    """Other names for the chip."""
    kind: Literal["registers", "bme280", "sensirion"] = "registers"
    """The arithmetic that the driver adds: none, Bosch's compensation, or Sensirion's checksums."""
    addresses: tuple[Annotated[int, Field(ge=0x08, le=0x77)], ...] = Field(min_length=1)
    """The chip's possible I2C addresses, with the usual one first."""
    identity: Identity | None = None
    byte_order: Literal["big", "little"] = "big"
    register_bytes: Literal[1, 2] = 1
    increment: Byte = 0
    """The bit of a register's number that asks for several registers in a row, if the chip needs one."""
    power_on: tuple[Write, ...] = ()
    """The registers that are not 0 after a reset."""
    reset: Write | None = None
    reset_ms: Wait = 0
    start: tuple[Write, ...] = ()
    """The writes that start the chip, in order. The bits of the ranges and of the rate are added to their values."""
    start_ms: Wait = 0
    check_at: Byte | None = None
    """A register of `start` that a reset changes. It is read back after each reading."""
    measure: Write | None = None
    """The write that starts a measurement, if the chip measures only when told to."""
    measure_ms: Wait = 0
    period_ms: int = Field(ge=1)
    """The usual time between readings."""
    current_ma: float = Field(ge=0)
    """The current while the chip runs or, if it measures only when told to, while it measures."""
    idle_ua: float = Field(default=0, ge=0)
    constants: dict[SensorName, float] = Field(default_factory=dict)
    """The usual values of constants that depend on the board, such as a shunt's resistance."""
    part: dict[SensorName, Part] = Field(min_length=1)
    rates: tuple[Rate, ...] = ()
    sleep: SleepMode | None = None
    motion: MotionMode | None = None

    @model_validator(mode="after")
    def _check_registers(self) -> Self:
        written, parts = dict(self.start), self.part.values()
        wanted = [self.check_at, *(each.range_at for each in parts), *(at for r in self.rates for at, _ in r.bits)]
        if unset := [at for at in wanted if at is not None and at not in written]:
            raise ValueError(f"register 0x{unset[0]:02X} is used for a range, a rate or the check, so start needs it")
        if self.start and self.check_at is None:
            raise ValueError("give check_at, or a chip that has reset itself would go unnoticed")
        if self.check_at is not None and dict(self.power_on).get(self.check_at, 0) in self.values_at(self.check_at):
            raise ValueError("check_at may be set to the value that it has after a reset; choose another register")
        if len(written) < len(self.start):
            raise ValueError("start may write each register only once")
        if self.motion and (self.motion.part not in self.part or self.check_at is None or self.register_bytes > 1):
            raise ValueError("[motion] needs one of the parts, check_at, and registers of one byte")
        if unknown := [each.times for each in parts if each.times and each.times not in self.constants]:
            raise ValueError(f"{unknown[0]} is not one of the constants")
        return self

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        writes = [*self.start, *self.power_on, *(each for rate in self.rates for each in rate.bits)]
        writes += self.sleep.writes if self.sleep else ()
        values = [value for _, value in (*writes, self.reset or (0, 0), self.measure or (0, 0))]
        if max(values + [each.bits for part in self.part.values() for each in part.ranges]) >> 8 * self.register_bytes:
            raise ValueError("a value is too large for a register of one byte")
        return self

    @model_validator(mode="after")
    def _check_reading(self) -> Self:
        registers = [each for part in self.part.values() for each in part.quantities.items()]
        if len(dict(registers)) < len(registers):
            raise ValueError("two parts have a quantity of the same name; rename one")
        if self.kind == "bme280" and any(at not in BME280_PLACES for _, at in registers):
            places = ", ".join(f"0x{each:02X}" for each in BME280_PLACES)
            raise ValueError(f"a chip of kind bme280 has its quantities at {places}")
        if self.measure_ms and not self.measure:
            raise ValueError("measure_ms is the wait after the write that measure gives; add that, or leave it out")
        return self

    @property
    def quantities(self) -> dict[str, str]:
        """The name of the part that each quantity belongs to."""
        return {quantity: name for name, part in self.part.items() for quantity in part.quantities}

    @property
    def settings(self) -> dict[str, float]:
        """The keys that a [sensor.NAME] table may have for this chip, with their defaults."""
        ranges = {f"{name}_range": part.usual_range for name, part in self.part.items() if part.usual_range}
        return ranges | self.constants

    def values_at(self, at: int) -> set[int]:
        """Return every value that the driver may write to register `at` of `start`, in any range and at any rate."""
        choices = [[each.bits for each in part.ranges] for part in self.part.values() if part.range_at == at]
        values = {dict(self.start)[at]}
        for bits in filter(None, [*choices, [dict(rate.bits).get(at, 0) for rate in self.rates]]):
            values = {value | each for value in values for each in bits}
        return values


def parse_chip(text: str, place: str) -> Chip:
    try:
        return Chip.model_validate(tomllib.loads(text))
    except (ValidationError, tomllib.TOMLDecodeError, RecursionError) as error:
        fault = first_fault(error) if isinstance(error, ValidationError) else f"not valid TOML: {error}"
        raise InputError(f"{place}: {fault}; docs/sensors.md describes a chip's file") from error


@cache
def shipped_chips() -> dict[str, Chip]:
    """Return the chips that phiq describes, keyed by the names of their files."""
    return {name: parse_chip(text, name) for name, text in shipped_texts("chips").items()}


def find_chip(name: str) -> Chip | None:
    return next((chip for own, chip in shipped_chips().items() if name in (own, *chip.also)), None)


def _check_address(name: str, chip: Chip, address: int | None) -> None:
    if address is None or address in chip.addresses:
        return
    if int(str(address), 16) in chip.addresses:
        remedy = f"{address} is decimal, so write 0x{address}"
    else:
        remedy = "choose from " + ", ".join(f"0x{each:02X}" for each in chip.addresses)
    raise InputError(f"[sensor.{name}]: the {chip.title} cannot be at address 0x{address:02X}; {remedy}")


def chip_of(name: str, sensor: Sensor) -> Chip:
    """Return a sensor's chip, or raise InputError if it is unknown or the sensor's settings do not suit it."""
    kind = sensor.chip or name
    chip = parse_chip(sensor.description, f"the chip's file for {name}") if sensor.description else find_chip(kind)
    if chip is None:
        raise InputError(
            f"phiq knows no chip called {kind}; choose one of {', '.join([*shipped_chips(), *shipped_libraries()])}. "
            f'Or, under [sensor.{name}], give chip = "FILE.toml" or a library\'s calls, as docs/sensors.md describes'
        )
    _check_address(name, chip, sensor.address)
    if unknown := sorted(sensor.settings.keys() - chip.settings.keys()):
        keys = ", ".join(["address", "period_ms", "rate_hz", *chip.settings])
        raise InputError(f"[sensor.{name}]: the {chip.title} has no {unknown[0]}; its keys are {keys}")
    for part_name, part in chip.part.items():
        spans = [each.span for each in part.ranges]
        if (span := sensor.settings.get(f"{part_name}_range")) is not None and span not in spans:
            choices = ", ".join(f"{each:g}" for each in spans)
            raise InputError(
                f"[sensor.{name}]: {part_name}_range cannot be {span:g}; choose from {choices} {part.unit}"
            )
    return chip
