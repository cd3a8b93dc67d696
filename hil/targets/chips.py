"""Emulated sensor chips, made from their descriptions. Each reads in the range that it was really set to."""

import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping

from phiq.firmware.sensors.description import Chip, Part, Range

Readings = Mapping[str, float]
"""Readings by quantity, in the description's units."""
READ_BYTES = 32


class EmulatedChip:
    """A file of registers, with a pointer that each write sets and each read moves on from."""

    def __init__(self, chip: Chip, constants: Mapping[str, float] | None = None) -> None:
        self.chip, self._constants = chip, chip.constants | dict(constants or {})
        self.readings = {name: self._middle(part) for part in chip.part.values() for name in part.quantities}
        self.playing: Iterator[Readings] | None = None
        """If set, each new reading takes the next row from this."""
        self.count = 0
        """How many readings have been taken from the chip."""
        self.identity = chip.identity.values[0] if chip.identity else 0
        self._read_since: set[int] = set()
        self.reset()

    def _middle(self, part: Part) -> float:
        return part.zero + (sum(part.limits) // 2 / self._counts(part) if part.counts else 0)

    def reset(self) -> None:
        self.registers = dict(self.chip.power_on)
        self._pointer, self._increments = 0, True

    def write(self, data: bytes) -> None:
        chip, size = self.chip, self.chip.register_bytes
        self._pointer = data[0] & ~chip.increment
        self._increments = not chip.increment or bool(data[0] & chip.increment)
        for number, at in enumerate(range(1, len(data) - size + 1, size)):
            self._store(
                self._pointer + number * self._increments, int.from_bytes(data[at : at + size], chip.byte_order)
            )

    def _store(self, at: int, value: int) -> None:
        if self.chip.reset and at == self.chip.reset[0] and value & self.chip.reset[1] == self.chip.reset[1]:
            self.reset()
        else:
            self.registers[at] = value

    def read(self) -> bytes | None:
        """Return the bytes from the register pointer on, or None if the chip would not acknowledge."""
        chip, pointer = self.chip, self._pointer
        if any(pointer in part.quantities.values() for part in chip.part.values()):
            if not self._read_since or pointer in self._read_since:
                self._next_reading()
            self._read_since.add(pointer)
        registers = self.registers | self._outputs() | ({chip.identity.at: self.identity} if chip.identity else {})
        if chip.register_bytes == 2:
            return registers.get(pointer, 0).to_bytes(2, chip.byte_order) * (READ_BYTES // 2)
        return bytes(registers.get(pointer + k * self._increments, 0) for k in range(READ_BYTES))

    def _next_reading(self) -> None:
        self._read_since.clear()
        self.count += 1
        if self.playing:
            self.readings.update(next(self.playing, {}))

    def range_of(self, part: Part) -> Range | None:
        """Return the measuring range that the chip's registers select for a part."""
        mask = 0
        for each in part.ranges:
            mask |= each.bits
        return next(
            (each for each in part.ranges if each.bits == self.registers.get(part.range_at or 0, 0) & mask), None
        )

    def is_off(self, part: Part) -> bool:
        return bool(part.off and self.registers.get(part.off.at, 0) & part.off.mask == part.off.value)

    def _counts(self, part: Part) -> float:
        counts = part.counts or (chosen.counts if (chosen := self.range_of(part)) else 0)
        return counts * (self._constants[part.times] if part.times else 1)

    def _word(self, part: Part, quantity: str) -> int:
        code = 0 if self.is_off(part) else round((self.readings[quantity] - part.zero) * self._counts(part))
        return min(max(code, part.limits[0]), part.limits[1]) << part.shift & 0xFFFF

    def _words(self) -> dict[int, int]:
        """Return each quantity's word, by its register."""
        return {at: self._word(part, name) for part in self.chip.part.values() for name, at in part.quantities.items()}

    def _outputs(self) -> dict[int, int]:
        words = self._words()
        if self.chip.register_bytes == 2:
            return words
        return {
            at + k: byte for at, word in words.items() for k, byte in enumerate(word.to_bytes(2, self.chip.byte_order))
        }


class Sensirion(EmulatedChip):
    """A Sensirion chip. It takes two-byte commands, and answers a read only if one of them has produced data."""

    STATUS = b"\xf3\x2d"

    def reset(self) -> None:
        super().reset()
        self._ready: list[int] = []

    def write(self, data: bytes) -> None:
        self._ready = [0] if data == self.STATUS else []
        if tuple(data) == self.chip.measure:
            self._next_reading()
            self._ready = [word for _, word in sorted(self._words().items())]

    def read(self) -> bytes | None:
        words, self._ready = [word.to_bytes(2, "big") for word in self._ready], []
        data = b"".join(word + bytes([sensirion_crc(word)]) for word in words)
        return data.ljust(READ_BYTES, b"\xff") if data else None


def sensirion_crc(word: bytes) -> int:
    """Return Sensirion's CRC-8: the remainder of the word, with its first byte inverted, by x^8 + x^5 + x^4 + 1."""
    rest = (int.from_bytes(word, "big") ^ 0xFF00) << 8
    while rest > 0xFF:
        rest ^= 0x131 << rest.bit_length() - 9
    return rest


class Bme280(EmulatedChip):
    """A BME280, which gives the raw values that the datasheet's floating-point formulas turn into its readings.

    Its calibration for temperature and pressure is that of the worked example in the BMP280's datasheet.
    """

    T = (27504, 26435, -1000)
    P = (36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000)
    H = (75, 362, 3, 313, 50, 30)
    CONTROL, HUMIDITY_CONTROL, FIRST = 0xF4, 0xF2, 0xF7

    def reset(self) -> None:
        super().reset()
        h1, h2, h3, h4, h5, h6 = self.H
        self.registers |= enumerate(struct.pack("<HhhHhhhhhhhhxB", *self.T, *self.P, h1), 0x88)
        self.registers |= enumerate(struct.pack("<hBbBbb", h2, h3, h4 >> 4, h5 % 16 << 4 | h4 % 16, h5 >> 4, h6), 0xE1)
        self.hold_raw(0x80000, 0x80000, 0x8000)  # these values stand for no measurement

    def hold_raw(self, pressure: int, temperature: int, humidity: int) -> None:
        self.registers |= enumerate((pressure << 44 | temperature << 20 | humidity).to_bytes(8, "big"), self.FIRST)

    def _store(self, at: int, value: int) -> None:
        super()._store(at, value)
        if at == self.CONTROL and value & 3 in (1, 2):  # forced mode measures once, and then it sleeps
            self._measure()
            self.registers[at] &= ~3

    def _next_reading(self) -> None:
        if self.registers.get(self.CONTROL, 0) & 3 == 3:
            self._measure()

    def _outputs(self) -> dict[int, int]:
        return {}

    def _measure(self) -> None:
        super()._next_reading()
        control, now = self.registers[self.CONTROL], self.readings
        temperature = _raw_for(5120 * now["temperature"], self.fine, 20)
        fine = self.fine(temperature)
        pressure = _raw_for(-100 * now["pressure"], lambda raw: -self.pascals(raw, fine), 20)
        humidity = _raw_for(now.get("humidity", 0), lambda raw: self.percent(raw, fine), 16)
        self.hold_raw(
            pressure if control & 0x1C else 0x80000,
            temperature if control & 0xE0 else 0x80000,
            humidity if self.registers.get(self.HUMIDITY_CONTROL, 0) & 7 else 0x8000,
        )

    def fine(self, raw: int) -> float:
        """Convert a raw temperature to 5120ths of a degree."""
        above = raw / 16384 - self.T[0] / 1024
        return above * self.T[1] + (above / 8) ** 2 * self.T[2]

    def pascals(self, raw: int, fine: float) -> float:
        p1, p2, p3, p4, p5, p6, p7, p8, p9 = self.P
        warmth = fine / 2 - 64000
        offset = warmth**2 * p6 / 2**29 + warmth * p5 / 2**13 + 16 * p4
        linear = (2**20 - raw - offset) * 6250 / (p1 * (1 + warmth**2 * p3 / 2**53 + warmth * p2 / 2**34))
        return linear + linear**2 * p9 / 2**35 + linear * p8 / 2**19 + p7 / 16

    def percent(self, raw: int, fine: float) -> float:
        h1, h2, h3, h4, h5, h6 = self.H
        warmth = fine - 76800
        gain = h2 / 2**16 * (1 + h6 * warmth / 2**26 * (1 + h3 * warmth / 2**26))
        linear = (raw - 64 * h4 - h5 * warmth / 2**14) * gain
        return linear - h1 * linear**2 / 2**19


def _raw_for(wanted: float, rising: Callable[[int], float], bits: int) -> int:
    """Return the raw value of `bits` bits for which the function `rising` comes nearest to `wanted`."""
    above = bisect_left(range((1 << bits) - 1), wanted, lo=1, key=rising)
    return min(above - 1, above, key=lambda raw: abs(rising(raw) - wanted))


def emulated(chip: Chip, constants: Mapping[str, float] | None = None) -> EmulatedChip:
    return {"registers": EmulatedChip, "sensirion": Sensirion, "bme280": Bme280}[chip.kind](chip, constants)
