"""Describes a node's sensor chips for the templates, and lists the hand-written files that drive them."""

from dataclasses import dataclass

from phiq.core.words import duration
from phiq.firmware.boards.table import Board
from phiq.firmware.sensors.steps import Step, Steps, steps_of
from phiq.firmware.sensors.wired import WiredChip


@dataclass(frozen=True)
class ChipCode:
    wired: WiredChip
    steps: Steps

    @classmethod
    def of(cls, wired: WiredChip) -> "ChipCode":
        return cls(wired, steps_of(wired))

    @property
    def name(self) -> str:
        return self.wired.name

    @property
    def address(self) -> int:
        return self.wired.address

    @property
    def summary(self) -> str:
        wired = self.wired
        period = duration(wired.every * wired.period_us / 1000)
        return f"The {wired.chip.title}, read every {period}. Its datasheet is {wired.chip.datasheet}."

    @property
    def lines(self) -> list[tuple[str, str]]:
        return as_lines([*self.steps.starting, *self.steps.reading])

    @property
    def codes(self) -> dict[int, str]:
        """A C expression for each input's code, by the input's number."""
        found = {}
        for k, quantity in self.wired.inputs.items():
            part, order = self.wired.part_of(quantity), self.wired.chip.byte_order.upper()
            word = f"{order}_ENDIAN_AT(data_{self.name} + {self.steps.places[quantity]})"
            word = f"(int16_t){word}" if part.signed else word
            found[k] = f"({word} >> {part.shift})" if part.shift else word
        return found

    def reaches(self, input: int, code: int | None) -> bool:
        """Whether the chip can give this code for the input with this number."""
        return code is not None and code <= self.wired.scale(self.wired.inputs[input]).high


def as_lines(steps: list[Step]) -> list[tuple[str, str]]:
    """Return each of a driver's steps as C, with its purpose."""
    return [(_as_c(step), step.purpose) for step in steps]


def _as_c(step: Step) -> str:
    """Write a step as C, with counts and places in decimal, and registers and their values in hex."""
    decimal = {"TRANSFER": 3, "EXPECT": 1}.get(step.kind, len(step.numbers))
    numbers = [*map(str, step.numbers[:decimal]), *(f"0x{each:02X}" for each in step.numbers[decimal:])]
    return ", ".join([f"PHIQ_DO_{step.kind}", *numbers])


def optional_steps(chips: list[ChipCode]) -> list[str]:
    """List the kinds of step that these chips need, of those that the driver otherwise leaves out."""
    return sorted({step.kind for chip in chips for step in chip.steps.reading} & {"BME280", "CHECKSUM"})


def driver_files(chips: list[ChipCode], board: Board) -> dict[str, str]:
    """Return each driver file's path under firmware/, by its path in the project."""
    names = ["phiq_chip.h", "phiq_chip.c"]
    if "BME280" in optional_steps(chips):
        names.append("phiq_bme280.c")
    return {f"src/{name}": f"sensors/{name}" for name in names} | {
        f"src/{board.i2c_source}": f"ports/{board.i2c_source}"
    }
