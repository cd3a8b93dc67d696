"""Describes a node's sensor chips for the templates."""

from phiq.core.model.wake import Wake
from phiq.firmware.sensors import motion
from phiq.firmware.sensors.steps import Step, steps_of
from phiq.firmware.sensors.wired import WiredChip


class ChipCode:
    def __init__(self, wired: WiredChip, wake: Wake | None) -> None:
        self.wired, self.name, self.steps = wired, wired.name, steps_of(wired)
        self.wake = wake if wake and wake.sensor == wired.name else None
        """How the chip's motion wakes the node, if it does."""

    @property
    def sleeping(self) -> dict[str, list[Step]]:
        """The register steps that put the chip to sleep, or make it watch for motion, keyed by their names in C."""
        if self.wake:
            arm, look = motion.arm_steps(self.wired, self.wake), motion.look_steps(self.wired, self.wake)
            return {"arm": arm, "look": look, "resume": motion.resume_steps(self.wired)}
        return {"sleep": steps} if (steps := motion.sleep_steps(self.wired)) else {}

    def code(self, quantity: str) -> str:
        """Return the C expression that finds a quantity's code in the chip's data."""
        part, order = self.wired.part_of(quantity), self.wired.chip.byte_order.upper()
        word = f"{order}_ENDIAN_AT(data_{self.name} + {self.steps.places[quantity]})"
        word = f"(int16_t){word}" if part.signed else word
        return f"({word} >> {part.shift})" if part.shift else word

    @staticmethod
    def spelled(step: Step) -> str:
        """Write a step as C, with counts and places in decimal, and registers and their values in hex."""
        decimal = {"TRANSFER": 3, "EXPECT": 1}.get(step.kind, len(step.numbers))
        numbers = [*map(str, step.numbers[:decimal]), *(f"0x{each:02X}" for each in step.numbers[decimal:])]
        return ", ".join([f"PHIQ_DO_{step.kind}", *numbers])
