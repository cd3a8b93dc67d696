"""Each board's pins, by the names on the board or in the datasheet, as the numbers that its port takes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from phiq.core.errors import InputError


@dataclass(frozen=True)
class Pins:
    alarm: str
    """The default alarm pin. A leading ! means that it is active low."""
    outputs: Mapping[str, int] = field(default_factory=dict)
    inputs: Mapping[str, int] = field(default_factory=dict)
    adc_bits: int | None = None
    """The ADC's width. It is None if there is no ADC, or if the design chooses the width."""
    first_shared: tuple[int, ...] = ()
    """The output number of ADC input 0, and of input 8, where the two kinds of pin have different names."""
    named_in_c: bool = False
    """Whether names go to the compiler as they are, for a framework to resolve."""
    adc_widths: tuple[int, ...] = ()
    """The ADC widths that a design may choose from."""
    serial: tuple[str, ...] = ()
    """The names of the serial line's pins, which the framework would accept as outputs but phiq refuses."""
    i2c: tuple[str, ...] = ()
    """Names of the I2C clock and data pins, in pairs, where phiq knows them. The last pair is the header's."""

    def output(self, name: str, board: str) -> str:
        if name.upper() in self.serial:
            raise InputError(f"on {board}, pin {name} is part of the serial line; choose another in the spec")
        return self._number(name, self.outputs, f"{board} has no pin {name!r} that can be an output")

    def input(self, name: str, board: str) -> str:
        return self._number(name, self.inputs, f"{board} has no ADC pin {name!r}")

    def clash(self, output: str, input: str, board: str) -> bool:
        """Whether an output pin and an ADC input are the same physical pin."""
        if self.named_in_c or not self.first_shared:
            return output.upper() == input.upper()
        bank, bit = divmod(int(self.input(input, board)), 8)
        return int(self.output(output, board)) == self.first_shared[bank] + bit

    def _number(self, name: str, known: Mapping[str, int], fault: str) -> str:
        if self.named_in_c:
            return str(known.get(name.upper(), name))
        for spelling in (name.upper(), f"D{name}", f"A{name}"):
            if spelling in known:
                return str(known[spelling])
        choice = f"choose from {_ranges(known)}" if known else "read this sensor in src/sensors.c"
        raise InputError(f"{fault}; {choice}")


def _ranges(names: Mapping[str, int]) -> str:
    """List pin names, shortening runs: A0, A1 and A2 become A0-A2."""
    runs: list[list[str]] = []
    for name in names:
        before = re.sub(r"\d+$", lambda number: str(int(number[0]) - 1), name)
        if runs and runs[-1][-1] == before:
            runs[-1][1:] = [name]
        else:
            runs.append([name])
    return ", ".join("-".join(run) for run in runs)


def _by_port(letters: str, bits: int, taken: str) -> dict[str, int]:
    """Number the pins of the ports in `letters`, in which a space stands for a port that the chip lacks.

    The `taken` pins are left out, because they serve the UART, a crystal, the debug probe or a supply.
    """
    pins = {f"P{letter}{bit}": 16 * k + bit for k, letter in enumerate(letters) for bit in range(bits)}
    return {name: pin for name, pin in pins.items() if name[1] != " " and name not in taken.split()}


def _with_header(chip: Mapping[str, int], first: int, header: str) -> dict[str, int]:
    """Add the header's names, from D`first` on, for the chip's pins that `header` lists."""
    return {f"D{first + k}": chip[f"P{name}"] for k, name in enumerate(header.split())} | dict(chip)


def _analog(count: int) -> dict[str, int]:
    return {f"A{k}": k for k in range(count)}


_STM32_INPUTS = {
    name: k for k, name in enumerate([*(f"PA{k}" for k in range(8)), "PB0", "PB1", *(f"PC{k}" for k in range(6))])
}
_STM32_TAKEN = "PA13 PA14 PA15 PB3 PB4 PC14 PC15"

ARDUINO = Pins("none", named_in_c=True, adc_widths=(8, 10, 12, 14, 16))
ARDUINO_AVR = Pins("LED_BUILTIN", {f"D{k}": k for k in range(54)}, adc_bits=10, named_in_c=True)
UNO = Pins(
    "D13",
    _with_header(_by_port(" BCD", 8, "PB6 PB7 PC6 PC7 PD0 PD1"), 2, "D2 D3 D4 D5 D6 D7 B0 B1 B2 B3 B4 B5"),
    _analog(8),
    10,
    (0x20,),
    i2c=("PC5", "PC4", "D19", "D18", "A5", "A4"),
)
MEGA = Pins(
    "D13",
    _with_header(_by_port("ABCDEFGHJKL", 8, "PE0 PE1 PG6 PG7"), 2, "E4 E5 G5 E3 H3 H4 H5 H6 B4 B5 B6 B7"),
    _analog(16),
    10,
    (0x50, 0x90),
    i2c=("PD0", "PD1", "D21", "D20"),
)
IRIS = Pins("!PA2", _by_port("ABCDEFG", 8, "PE0 PE1 PG6 PG7"), _analog(8), 10, (0x50,), i2c=("PD0", "PD1"))
MICROBIT = Pins(
    "P8",
    {"P0": 3, "P1": 2, "P2": 1, "P8": 18, "P12": 20, "P13": 23, "P14": 22, "P15": 21, "P16": 16},
    {"P0": 4, "P1": 3, "P2": 2, "P3": 5, "P4": 6, "P10": 7},
    10,
    i2c=("P19", "P20"),
)
STM32F100 = Pins("PC9", _by_port("ABC", 16, f"{_STM32_TAKEN} PA9 PA10"), _STM32_INPUTS, 12)
STM32F405 = Pins("PA10", _by_port("ABC", 16, f"{_STM32_TAKEN} PB2 PB6 PB7"), _STM32_INPUTS, 12)
HIFIVE1 = Pins("!D6", {f"D{k}": k + 16 if k < 8 else k - 8 for k in range(2, 14)})
HOST = Pins("alarm")  # it has one output, whatever the spec calls it
