"""The steps that the driver takes to start and read a chip. phiq_chip.h describes each kind of step."""

from dataclasses import dataclass, field
from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.firmware.sensors.wired import WiredChip

SCRATCH = 2  # bytes at the start of a chip's data, for the registers that are only compared
LONGEST_GAP, LONGEST_BURST = 4, 32  # bytes. A longer gap takes more time than a second burst does
BME280_READINGS, BME280_CALIBRATION = (0xF7, 8), ((0x88, 26), (0xE1, 7))
MOST_BYTES = 255
BUS_HZ = 400_000
# The CPU cycles that a step takes on an ATmega328P.
USUAL_STEP_CYCLES, STEP_CYCLES = 250, {"BME280": 20_000, "CHECKSUM": 500}


class Step(NamedTuple):
    kind: str
    numbers: tuple[int, ...]
    purpose: str = ""

    @property
    def size(self) -> int:
        return 1 + len(self.numbers)


@dataclass
class Steps:
    starting: list[Step] = field(default_factory=list)
    reading: list[Step] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)
    """Where each quantity's two bytes are in the chip's data."""
    data_bytes: int = SCRATCH

    @property
    def reading_at(self) -> int:
        return sum(step.size for step in self.starting)

    def seconds(self, clock_hz: int, byte_cycles: int) -> float:
        """Return how long one reading keeps the node's loop busy."""
        counts = [count for step in self.reading if step.kind == "TRANSFER" for count in step.numbers[:2]]
        on_bus = sum(1 + count for count in counts if count)  # each direction begins with the address
        cycles = sum(STEP_CYCLES.get(step.kind, USUAL_STEP_CYCLES) for step in self.reading)
        cycles += on_bus * byte_cycles
        waits = sum(step.numbers[0] + 1 for step in self.reading if step.kind == "WAIT" and not any(step.numbers[1:]))
        return 9 * on_bus / BUS_HZ + cycles / clock_hz + waits / 1000

    def reserve(self, count: int) -> int:
        """Add `count` bytes to the chip's data, and return their offset."""
        self.data_bytes += count
        return self.data_bytes - count


def steps_of(wired: WiredChip) -> Steps:
    """Return the driver's steps to start a chip and to take a reading."""
    chip, steps = wired.chip, Steps()
    if identity := chip.identity:
        steps.starting.append(read_step(wired, identity.at, "Its identity"))
        steps.starting.append(Step("EXPECT", (0, min(identity.values), max(identity.values))))
    if chip.reset:
        steps.starting += [write_step(wired, *chip.reset, "Reset it"), *_wait(wired, chip.reset_ms)]
    steps.starting += [write_step(wired, at, value, _purpose(wired, at)) for at, value in wired.writes.items()]
    steps.starting += _wait(wired, chip.start_ms)
    if chip.measure:
        steps.reading += [write_step(wired, *chip.measure, "Measure"), *_wait(wired, chip.measure_ms)]
    {"registers": _add_bursts, "bme280": _add_bme280, "sensirion": _add_sensirion}[chip.kind](wired, steps)
    if not steps.starting:  # the driver takes a reading's offset of 0 for no reading
        steps.starting.append(Step("WAIT", (0, 0, 0)))
    steps.reading += check_steps(wired, wired.writes)
    idle = wired.every - 1 - wired.samples_for(chip.measure_ms)
    steps.reading.append(Step("DONE", (steps.reading_at, *idle.to_bytes(2, "little"))))
    if max(steps.reading_at + sum(step.size for step in steps.reading), steps.data_bytes) > MOST_BYTES:
        raise InputError(f"the {chip.title} needs more steps than the driver holds; give it fewer in `start`")
    return steps


def _purpose(wired: WiredChip, at: int) -> str:
    """Describe what a write to register `at` sets, for a comment in the generated C."""
    found = [
        f"{name} range {chosen.span:g} {part.unit}"
        for name, part in wired.chip.part.items()
        if part.range_at == at and (chosen := wired.range_of(name))
    ]
    if (rate := wired.rate) and at in dict(rate.bits):
        found.append(f"rate and filter for {rate.hz:g} Hz")
    return ", ".join(found).capitalize().replace(" hz", " Hz")


def write_step(wired: WiredChip, at: int, value: int, purpose: str = "") -> Step:
    out = (at, *value.to_bytes(wired.chip.register_bytes, wired.chip.byte_order))
    return Step("TRANSFER", (len(out), 0, 0, *out), purpose)


def read_step(wired: WiredChip, at: int, purpose: str, count: int = 1, place: int = 0) -> Step:
    return Step("TRANSFER", (1, count, place, at | wired.chip.increment if count > 1 else at), purpose)


def wait_steps(ms: int, samples: int = 0) -> list[Step]:
    return [Step("WAIT", (ms, *samples.to_bytes(2, "little")), f"{ms} ms")] if ms else []


def check_steps(wired: WiredChip, written: dict[int, int]) -> list[Step]:
    """Return the steps that notice a reset, by reading one of the `written` registers back."""
    chip = wired.chip
    if chip.check_at is None:
        return []
    due = written[chip.check_at].to_bytes(chip.register_bytes, chip.byte_order)
    read = read_step(wired, chip.check_at, "A chip that has reset has another value here", len(due))
    return [read, *(Step("EXPECT", (place, byte, byte)) for place, byte in enumerate(due))]


def _wait(wired: WiredChip, ms: int) -> list[Step]:
    return wait_steps(ms, wired.samples_for(ms))


def _registers(wired: WiredChip) -> dict[str, int]:
    """Return the first register of each quantity that is read, lowest first."""
    found = {quantity: wired.part_of(quantity).quantities[quantity] for quantity in wired.inputs.values()}
    return dict(sorted(found.items(), key=lambda each: each[1]))


def _add_bursts(wired: WiredChip, steps: Steps) -> None:
    """Add reads of the chip's registers. Neighbours are read in one burst, so that they are of one moment."""
    registers, bursts = _registers(wired), list[list[str]]()
    for quantity, at in registers.items():
        near = bursts and at - registers[bursts[-1][-1]] <= 2 + LONGEST_GAP
        if near and wired.chip.register_bytes == 1 and at + 2 - registers[bursts[-1][0]] <= LONGEST_BURST:
            bursts[-1].append(quantity)
        else:
            bursts.append([quantity])
    for burst in bursts:
        first, count = registers[burst[0]], registers[burst[-1]] + 2 - registers[burst[0]]
        place = steps.reserve(count)
        steps.reading.append(read_step(wired, first, f"Read {', '.join(burst)}", count, place))
        steps.places |= {quantity: place + registers[quantity] - first for quantity in burst}


def _add_bme280(wired: WiredChip, steps: Steps) -> None:
    """Add reads of a BME280's calibration and readings, and the step that compensates them."""
    first, count = BME280_READINGS
    readings, calibration = steps.reserve(count), steps.data_bytes
    blocks = [read_step(wired, at, "Its calibration", n, steps.reserve(n)) for at, n in BME280_CALIBRATION]
    if "humidity" not in wired.inputs.values():  # which a BMP280 has no registers for
        blocks, count = blocks[:1], count - 2
    steps.starting += blocks
    steps.reading += [read_step(wired, first, "Read it", count, readings), Step("BME280", (readings, calibration, 0))]
    steps.places |= {quantity: readings + at - first for quantity, at in _registers(wired).items()}


def _add_sensirion(wired: WiredChip, steps: Steps) -> None:
    """Add the read of a Sensirion chip, which has no registers and answers with words that each have a checksum."""
    offsets = _registers(wired)
    place = steps.reserve(count := max(offsets.values()) + 3)
    steps.reading.append(Step("TRANSFER", (0, count, place), f"Read {', '.join(offsets)}"))
    steps.reading += [Step("CHECKSUM", (place + offset, 0, 0)) for offset in offsets.values()]
    steps.places |= {quantity: place + offset for quantity, offset in offsets.items()}
