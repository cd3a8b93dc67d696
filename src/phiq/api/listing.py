"""The boards that phiq knows, and how far each has been tested."""

from dataclasses import dataclass

from phiq.firmware.boards.table import BOARDS, Board


@dataclass(frozen=True)
class Listed:
    name: str
    title: str
    chip: str
    tested: str


def _tested(board: Board) -> str:
    if board.emulator == "host":
        return "HIL, as a local process"
    if board.emulator == "qemu":
        pins = " pins," * board.mcu.startswith("stm32")  # QEMU has no GPIO for them
        return f"HIL on QEMU; its clocks,{pins} ADC and flashing have never run"
    return "HIL, ADC and alarm pin on simavr" + (
        "; flashing too" if board.name == "uno" else "; flashing has never run"
    )


def boards() -> tuple[Listed, ...]:
    """phiq's own boards, and how far each has been tested. None has been on real hardware."""
    return tuple(Listed(board.name, board.title, board.mcu, _tested(board)) for board in BOARDS.values())
