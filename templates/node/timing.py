"""Whether a board can sample, step and print a design with a window in the time that it has."""

import math

from phiq.core.errors import InputError
from phiq.core.formats import lines
from phiq.core.formats.packets import layouts
from phiq.core.model.design import Design
from phiq.core.runtime.windowing import cost_of
from phiq.firmware.boards.arduino import family
from phiq.firmware.boards.table import Board

LOOP_CYCLES, READ_CYCLES, BYTE_CYCLES = 850, 170, 700  # of the node's own loop: a turn, an input, and a byte printed
AVR_ADC_CYCLES, ADC_SECONDS = 25 * 128, 70e-6  # a conversion; the second is the nRF51's, the slowest of the others
USUAL_CLOCK_HZ = 16_000_000  # where the board's is not known


def byte_microseconds(board: Board) -> int:
    """A little more than a byte takes on the line, so that sending one never waits."""
    return math.ceil(10.5e6 / board.baud)


def _longest_line(design: Design) -> int:
    if design.network:
        return len(lines.packet(bytes(layouts(design)[0].size(design.network.batch))))
    longest = max(len(lines.ending(design, k).encode()) for k in range(design.fusion.classes))
    return longest + len("0,") + sum(len(f"{each.scale.high},") for each in design.channels)


def check_keeps_up(design: Design, board: Board) -> None:
    """Cycles are those of an ATmega328P, taken as a bound for other chips. The user's read_sensor is not counted."""
    if not (window := design.window) or not board.is_chip:
        return
    clock, period, cost = board.clock_hz or USUAL_CLOCK_HZ, design.period_us / 1e6, cost_of(design)
    conversion = AVR_ADC_CYCLES / clock if family(board) == "atmelavr" else ADC_SECONDS
    reading = sum(READ_CYCLES / clock + conversion * bool(each.pin) for each in design.inputs) + LOOP_CYCLES / clock
    rate = f"{1 / period:,.6g} Hz"
    if (worst := reading + cost.worst_cycles / clock) > period:
        raise InputError(
            f"{board.name} cannot keep up at {rate}: the sample that ends a window takes about {1e6 * worst:,.0f} µs, "
            f"and there are {1e6 * period:,.0f}. It could manage {1 / worst:,.0f} Hz; log at a lower rate, design "
            "with a smaller --max-cycles, or choose a faster --board"
        )
    size = _longest_line(design)
    spare = window.hop * (period - reading - cost.cycles / clock)
    if size * (byte_microseconds(board) / 1e6 + BYTE_CYCLES / clock) > spare:
        raise InputError(
            f"{board.name} cannot keep up at {rate}: a window's line of up to {size} bytes cannot be printed in the "
            f"{1e3 * spare:.2g} ms that sampling leaves free; design with a longer --hop or --window"
            + ", or a smaller --batch"
            * bool(design.network)
        )
