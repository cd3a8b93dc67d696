"""The bus stage: whether a node sets up and reads its emulated chips rightly, and survives their failures."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.words import duration
from phiq.firmware.sensors.wired import WiredChip
from phiq.hil.targets.bus import Bus
from phiq.hil.targets.chips import EmulatedChip
from phiq.hil.targets.emulator import Simavr
from phiq.hil.transport.device import Device
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.judge import check_fault
from phiq.hil.verify.live.player import FED_ANYWHERE, Player
from phiq.hil.verify.live.subject import Subject

logger = logging.getLogger(__name__)

MOST_SAMPLES = 400  # the longest period of a slow chip that is played
CLEARING_PULSES, FOR_EVER = 9, 1 << 60
CHIP_TIMING = "how long real chips take to start and to measure, and their noise; the emulated ones answer at once"


class Trouble(NamedTuple):
    """A way in which a chip can fail."""

    title: str
    begin: Callable[[], object]
    end: Callable[[], object] | None = None
    """None if the node itself must end the failure."""
    may_pass: bool = False
    """Whether the node may end the failure within one sample, and so report no fault."""


def check_bus(subject: Subject) -> None:
    """Check each chip's set-up, readings, period and failures."""
    device, bus, chips, gaps = subject.device, subject.target.bus, subject.rig.wiring.chips, subject.findings.gaps
    if not (bus and chips):
        return
    logger.info(f"Checking the I2C bus of {device.name}")
    with subject.findings.stage("bus"):
        for wired in chips:
            device.sample(min(wired.inputs))
            _check_set_up(wired, bus, chips)
            _check_readings(device, wired, bus)
        for wired in chips:
            if wired.every > MOST_SAMPLES:
                reason = f"it is read only once in {wired.every:,} samples"
                gaps.append(f"the period of {wired.name} and its failures, since {reason}")
                continue
            device.restart()
            loop = _Loop(subject, bus.chips[wired.address], wired)
            loop.check_period()
            for trouble in _troubles(subject, wired, bus):
                loop.check_trouble(trouble)
        gaps.append(CHIP_TIMING)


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


def _troubles(subject: Subject, wired: WiredChip, bus: Bus) -> Iterator[Trouble]:
    address, chip, emulator = wired.address, bus.chips[wired.address], subject.target.emulator

    def swap(identity: int) -> None:
        chip.identity = identity
        chip.reset()

    yield Trouble("was unplugged", partial(bus.unplugged.add, address), partial(bus.plug_in, address))
    yield Trouble("refused to be read", partial(bus.unreadable.add, address), bus.unreadable.clear)
    if wired.chip.check_at is not None:
        yield Trouble("reset itself", chip.reset, may_pass=bool(subject.nominal.setup.power_pin))
    if wired.chip.check_at is not None and wired.chip.identity:
        own = chip.identity
        yield Trouble("was swapped for another kind of chip", partial(swap, own ^ 0x90), partial(swap, own))
    if isinstance(emulator, Simavr):
        stick = emulator.stick_bus
        yield Trouble("had its clock line held low", partial(stick, FOR_EVER), partial(stick, 0))
        yield Trouble("held the data line low", partial(stick, CLEARING_PULSES), may_pass=True)


class _Loop:
    """The node's loop, stepped a sample at a time, with this chip read from the bus and every other input fed."""

    def __init__(self, subject: Subject, chip: EmulatedChip, wired: WiredChip) -> None:
        self._program, self._wiring, self._chip, self._wired = subject.program, subject.rig.wiring, chip, wired
        self._player, others = Player(subject.target, subject.device, subject.rig), enumerate(self._wiring.middles)
        self._player.feed({k: (FED_ANYWHERE, code) for k, code in others if k not in wired.inputs})
        self._player.advance(0)
        waits = (wired.chip.reset_ms, wired.chip.start_ms, wired.chip.measure_ms)
        self._starting = 2 + sum(map(wired.samples_for, waits))
        """The most samples that starting the chip can take."""

    def _step(self) -> bool:
        """Take a sample, and return whether the node reported this chip's fault."""
        printed = self._player.advance(self._program.period)
        return lines.fault(self._program.design.inputs[min(self._wired.inputs)]) in printed

    def _wait(self, samples: int) -> None:
        for _ in range(samples):
            self._step()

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
        # A network's node reports a failure only in packets, and a design for missing readings not at all.
        shows_faults = self._program.sink == "alarm" and self._program.design.no_reading is None
        trouble.begin()
        try:
            told = any(self._step() for _ in range(wired.every + 1))
            if shows_faults and (told or not trouble.may_pass):
                self._check_in_fault(told, f"when {what},")
                if trouble.end:
                    self._wait(self._starting)
                    self._check_in_fault(told, f"a while after {what},")
        finally:
            if trouble.end:
                trouble.end()
        chip, before = self._chip, self._chip.count
        for _ in range(self._starting + wired.every):
            self._step()
            if chip.count > before and wired.writes.items() <= chip.registers.items():
                break
        else:
            raise WrongFirmware("fault", f"after {what}, the node never started and read it again")
        self._wait(wired.samples_for(wired.chip.measure_ms))
        when = f"after {what} and then worked again,"
        if self._step():
            raise WrongFirmware("fault", f"{when} the node still reported a fault")
        check_fault(self._program.design, self._wiring, None, self._player.pins().fault, when)

    def _check_in_fault(self, told: bool, when: str) -> None:
        design, wiring = self._program.design, self._wiring
        if not told:
            raise WrongFirmware("fault", f"{when} the node reported no fault")
        check_fault(design, wiring, min(self._wired.inputs), self._player.pins().fault, when)
        if design.setup.fault_alarms and (pin := wiring.alarm) and self._player.pins().alarm == pin.low:
            raise WrongFirmware("fault", f"{when} the node should be in fault, but alarm pin {pin.name} was off")
