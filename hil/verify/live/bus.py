"""The bus stage: whether a node sets up and reads its emulated chips rightly, and survives their failures."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.words import duration
from phiq.firmware.sensors.wired import WiredChip
from phiq.hil.targets.bus import Bus
from phiq.hil.targets.chips import EmulatedChip
from phiq.hil.targets.emulator import Simavr
from phiq.hil.targets.rig import Rig, rig_for
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.judge import check_fault
from phiq.hil.verify.live.player import Player

logger = logging.getLogger(__name__)

MOST_SAMPLES = 400  # the longest period of a slow chip that is played
CLEARING_PULSES, FOR_EVER = 9, 1 << 60


class Trouble(NamedTuple):
    """A way in which a chip can fail."""

    title: str
    during: Callable[[], AbstractContextManager[None]]
    lasts: bool = True
    """False if the node itself can end the failure."""
    may_pass: bool = False
    """Whether the node may end the failure within one sample, and so report no fault."""


def check_bus(target: Target, device: Device) -> list[str]:
    """Check each chip's set-up, readings, period and failures. Returns what could not be checked."""
    rig, bus = rig_for(target), target.bus
    assert bus
    logger.info(f"Checking the I2C bus of {device.name}")
    for wired in rig.wiring.chips:
        device.sample(min(wired.inputs))
        _check_set_up(wired, bus, rig.wiring.chips)
        _check_readings(device, wired, bus)
    gaps = []
    for wired in rig.wiring.chips:
        if wired.every > MOST_SAMPLES:
            gaps.append(
                f"the period of {wired.name} and its failures, since it is read only once in {wired.every:,} samples"
            )
            continue
        device.restart()
        loop = _Loop(target, device, rig, wired)
        loop.check_period()
        for trouble in _troubles(target, wired, bus):
            loop.check_trouble(trouble)
    device.restart()
    return gaps


def _check_set_up(wired: WiredChip, bus: Bus, chips: Sequence[WiredChip]) -> None:
    chip, strays = bus.chips[wired.address], sorted(bus.asked - {each.address for each in chips})
    if wired.address not in bus.asked:
        called = f"calls 0x{strays[0]:02X}, where there is no chip" if strays else "never calls it"
        raise WrongFirmware("address", f"{wired.title} is on the bus, but the firmware {called}")
    if wired.writes and all(chip.registers.get(at) == dict(wired.chip.power_on).get(at) for at in wired.writes):
        raise WrongFirmware("set-up", f"the firmware never starts {wired.title}: look at its check of the identity")
    for name, part in wired.chip.part.items():
        if (found := chip.range_of(part)) != (due := wired.range_of(name)) and due:
            set_to = f"±{found.span:g} {part.unit}" if found else "none that it has"
            raise WrongFirmware(
                "range", f"the {name} range of {wired.title} is {set_to}, not ±{due.span:g} {part.unit}"
            )
    for at, value in wired.writes.items():
        if (held := chip.registers.get(at, 0)) != value:
            rate = ", which sets its rate and filter," if wired.rate and at in dict(wired.rate.bits) else ""
            raise WrongFirmware(
                "set-up", f"register 0x{at:02X} of {wired.title}{rate} is 0x{held:02X}, not 0x{value:02X}"
            )


def _probes(wired: WiredChip) -> Iterator[dict[str, int]]:
    """Yield test codes for a chip's quantities. They differ in both bytes, and cover both ends of each range."""
    limits = {quantity: wired.part_of(quantity).limits for quantity in wired.chip.quantities}
    for first in (0.57, 0.09):
        shares = {quantity: first + 0.331 * (k + 1) / len(limits) for k, quantity in enumerate(limits)}
        yield {quantity: round(low + shares[quantity] * (high - low)) for quantity, (low, high) in limits.items()}
    for end in (0, 1):
        yield {quantity: own[end] for quantity, own in limits.items()}


def _check_readings(device: Device, wired: WiredChip, bus: Bus) -> None:
    chip = bus.chips[wired.address]
    before = dict(chip.readings)
    for codes in _probes(wired):
        chip.readings.update({quantity: wired.scale(quantity).reading(code) for quantity, code in codes.items()})
        for k, quantity in wired.inputs.items():
            due = min(codes[quantity], device.design.inputs[k].scale.high)  # the top code may stand for no reading
            if (found := device.sample(k)[0]) != due:
                raise _misread(device.design, wired, k, codes, found)
    chip.readings.update(before)


def _misread(design: Design, wired: WiredChip, input: int, codes: dict[str, int], found: int | None) -> WrongFirmware:
    quantity = wired.inputs[input]
    due, reading = codes[quantity], wired.scale(quantity).show(codes[quantity])
    part = wired.part_of(quantity)
    given = f"{design.inputs[input].name} was {reading} {part.unit} at {wired.title}, which is code {due}"
    if found is None:
        return WrongFirmware("sensor", f"{given}, but the node has no reading: look at the chip's steps in chips.c")
    given, shift = f"{given}, but the node read {found}", part.shift
    if others := [other for other, code in codes.items() if code == found]:
        return WrongFirmware("axis", f"{given}, which is the chip's {others[0]} and not its {quantity}")
    if found in (-due, ~due) or (found - due) % (0x10000 >> shift) == 0:
        return WrongFirmware("sign", f"{given}, so its sign is wrong")
    swapped = int.from_bytes((due << shift & 0xFFFF).to_bytes(2, "big"), "little")
    if (found - (swapped >> shift)) % (0x10000 >> shift) == 0:
        return WrongFirmware("byte order", f"{given}, so its two bytes are swapped")
    return WrongFirmware("sensor", f"{given}: look at its register and its place in chips.c")


def _troubles(target: Target, wired: WiredChip, bus: Bus) -> Iterator[Trouble]:
    chip, restarts = bus.chips[wired.address], bool(target.program.design.setup.power_pin)
    yield Trouble("was unplugged", partial(_while_in, bus.unplugged, wired.address, chip.reset))
    yield Trouble("refused to be read", partial(_while_in, bus.unreadable, wired.address, lambda: None))
    if wired.chip.check_at is not None:
        yield Trouble("reset itself", partial(_once, chip.reset), lasts=False, may_pass=restarts)
    if wired.chip.check_at is not None and wired.chip.identity:
        yield Trouble("was swapped for another kind of chip", partial(_another_kind, chip))
    if isinstance(emulator := target.emulator, Simavr):
        yield Trouble("had its clock line held low", partial(_stuck, emulator, FOR_EVER))
        yield Trouble("held the data line low", partial(_stuck, emulator, CLEARING_PULSES), lasts=False, may_pass=True)


@contextmanager
def _while_in(addresses: set[int], address: int, afterwards: Callable[[], None]) -> Iterator[None]:
    """Keep the address in the set during the block, and call `afterwards` just before taking it out."""
    addresses.add(address)
    try:
        yield
    finally:
        afterwards()
        addresses.remove(address)


@contextmanager
def _once(action: Callable[[], None]) -> Iterator[None]:
    action()
    yield


@contextmanager
def _another_kind(chip: EmulatedChip) -> Iterator[None]:
    own, chip.identity = chip.identity, chip.identity ^ 0x90
    chip.reset()
    try:
        yield
    finally:
        chip.identity = own


@contextmanager
def _stuck(emulator: Simavr, pulses: int) -> Iterator[None]:
    """Jam the bus during the block. The node's clock pulses free a data line; a clock line is freed at the end."""
    emulator.stick_bus(pulses)
    try:
        yield
    finally:
        if pulses == FOR_EVER:
            emulator.stick_bus(0)


class _Loop:
    """The node's loop, stepped a sample at a time, with this chip read from the bus and every other input fed."""

    def __init__(self, target: Target, device: Device, rig: Rig, wired: WiredChip) -> None:
        self._program, self._wired, self._wiring = target.program, wired, rig.wiring
        assert target.bus
        self._chip, self._player = target.bus.chips[wired.address], Player(target, device, rig)
        middles = [sum(ends) // 2 for ends in rig.wiring.ranges]
        self._player.feed({k: code for k, code in enumerate(middles) if k not in wired.inputs})
        self._player.advance(0)
        waits = (wired.chip.reset_ms, wired.chip.start_ms, wired.chip.measure_ms)
        self._starting = 2 + sum(map(wired.samples_for, waits))
        """The most samples that starting the chip can take."""

    def _step(self) -> list[str]:
        return self._player.advance(self._program.period)

    def check_period(self) -> None:
        """Check the number of samples from one reading of the chip to the next."""
        if self._program.design.setup.power_pin:  # every chip is then started and read in each sample
            return
        every, read = self._wired.every, list[int]()
        for sample in range(2 * every + 1):
            before = self._chip.count
            self._step()
            read += [sample] * (self._chip.count - before)
        if len(read) < 2 or read[1] - read[0] != every:
            period = self._program.design.period_us / 1000
            found = f"every {duration((read[1] - read[0]) * period)}" if len(read) > 1 else "less often"
            raise WrongFirmware(
                "period", f"{self._wired.title} should be read every {duration(every * period)}, not {found}"
            )

    def check_trouble(self, trouble: Trouble) -> None:
        wired, what = self._wired, f"{self._wired.title} {trouble.title}"
        with trouble.during():
            told = self._within(wired.every + 1, self._tells_of_fault)
            if _shows_faults(self._program) and (told or not trouble.may_pass):
                self._check_in_fault(told, f"when {what},")
                if trouble.lasts:
                    self._within(self._starting, lambda _: False)
                    self._check_in_fault(told, f"a while after {what},")
        before = self._chip.count
        if not self._within(self._starting + wired.every, lambda _: self._chip.count > before and self._is_started()):
            raise WrongFirmware("fault", f"after {what}, the node never started and read it again")
        self._within(wired.samples_for(wired.chip.measure_ms), lambda _: False)
        when = f"after {what} and then worked again,"
        if self._tells_of_fault(self._step()):
            raise WrongFirmware("fault", f"{when} the node still reported a fault")
        check_fault(self._program.design, self._wiring, None, self._player.pins().fault, when)

    def _is_started(self) -> bool:
        return all(self._chip.registers.get(at) == value for at, value in self._wired.writes.items())

    def _within(self, samples: int, reached: Callable[[list[str]], bool]) -> bool:
        return any(reached(self._step()) for _ in range(samples))

    def _tells_of_fault(self, printed: list[str]) -> bool:
        return lines.fault(self._program.design.inputs[min(self._wired.inputs)]) in printed

    def _check_in_fault(self, told: bool, when: str) -> None:
        design, wiring = self._program.design, self._wiring
        if not told:
            raise WrongFirmware("fault", f"{when} the node reported no fault")
        check_fault(design, wiring, min(self._wired.inputs), self._player.pins().fault, when)
        if design.setup.fault_alarms and wiring.alarm and self._player.pins().alarm == wiring.active_low:
            raise WrongFirmware("fault", f"{when} the node should be in fault, but alarm pin {wiring.alarm} was off")


def _shows_faults(program: Program) -> bool:
    """Return whether a failed chip prints a fault.

    It does not if the design allows for missing readings, or on a network's node, which reports it only in packets.
    """
    return program.sink == "alarm" and program.design.no_reading is None
