"""An emulated chip's motion interrupt. It follows the mode and the threshold that the firmware really set."""

from phiq.firmware.sensors.description import MotionMode
from phiq.hil.targets.chips import EmulatedChip


class Detector:
    def __init__(self, chip: EmulatedChip, mode: MotionMode) -> None:
        self.chip, self.mode = chip, mode
        self.wire: bool | None = None
        """The level that a broken wire leaves the board's pin at."""
        self._pointer = 0
        self._reference: list[float] | None = None

    @property
    def armed(self) -> bool:
        due = dict([*self.mode.prepare, *self.mode.arm])
        return all(self.chip.registers.get(at, 0) == value for at, value in due.items())

    @property
    def latched(self) -> bool:
        return bool(self.chip.registers.get(self.mode.status_at, 0) & self.mode.status_mask)

    @property
    def level(self) -> bool:
        """The level at the board's interrupt pin."""
        return not self.latched if self.wire is None else self.wire

    def _axes(self) -> list[float]:
        return [self.chip.readings[each] for each in self.chip.chip.part[self.mode.part].quantities]

    def after_write(self, data: bytes) -> None:
        self._pointer = data[0] & ~self.chip.chip.increment
        self._reference = (self._reference or self._axes()) if self.armed else None

    def after_read(self) -> None:
        if self._pointer == self.mode.status_at:
            self.chip.registers.pop(self.mode.status_at, None)

    def sense(self) -> None:
        """Take one reading, as the chip does while the node sleeps, and latch the interrupt if it shows motion."""
        if not (self.armed and self._reference):
            return
        threshold = self.chip.registers.get(self.mode.threshold_at, 0) * self.mode.step
        if any(abs(now - then) > threshold for now, then in zip(self._axes(), self._reference, strict=True)):
            self.chip.registers[self.mode.status_at] = self.mode.status_mask
        if self.mode.compares == "previous":
            self._reference = self._axes()
