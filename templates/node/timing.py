"""Whether a board can sample, step and print a design in the time that it has."""

import math
from collections.abc import Sequence

from phiq.core.errors import InputError
from phiq.core.formats import lines
from phiq.core.formats.packets import layouts
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.site_cost import site_cost
from phiq.core.reference.costs import cost_of
from phiq.core.words import duration
from phiq.firmware.boards.arduino import family
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import chips_on
from phiq.firmware.sensors.library import wired_libraries
from phiq.firmware.sensors.motion import waking_ms
from phiq.templates.node.chips import ChipCode
from phiq.templates.options import CodeOptions

LOOP_CYCLES, READ_CYCLES, BYTE_CYCLES = 850, 170, 700  # of the node's own loop: a turn, an input, and a byte printed
AVR_ADC_CYCLES, ADC_SECONDS = 25 * 128, 70e-6  # a conversion; the second is the nRF51's, the slowest of the others
CORRECTION_CYCLES, LOADED_BYTE_CYCLES = 800, 40  # to correct one code, and for each byte of a loaded design
SITE_CYCLES, BUTTON_CYCLES = 60, 150  # of the loop of a node that adapts, and to read its button
STORED_MODE_CYCLES = 800  # for each channel of a mode that is read from the store
SHORTEST_SLEEP_MS = 20
USUAL_CLOCK_HZ = 16_000_000  # where the board's is not known


def byte_microseconds(board: Board) -> int:
    """Return a little more than the time that a byte takes on the serial line, so that sending never waits."""
    return math.ceil(10.5e6 / board.baud)


def _longest_line(design: Design) -> int:
    if design.network:
        return len(lines.packet(bytes(layouts(design)[0].size(design.network.batch))))
    longest = max(len(lines.ending(design, k).encode()) for k in range(design.classes + bool(design.adaptation)))
    if target := design.target:
        longest += max(len(lines.estimate(design, (end, True))) for end in (target.scale.low, target.scale.high))
    widths = [max(len(f"{end},") for end in (each.scale.low, each.scale.high)) for each in design.channels]
    return longest + sum(widths) + (len("0,") if design.window else 0)


def _reading_seconds(design: Design, board: Board, chips: Sequence[ChipCode]) -> tuple[float, float]:
    """Return the time to read the sensors: on average, and in a sample for which every chip is due."""
    clock = board.clock_hz or USUAL_CLOCK_HZ
    conversion = AVR_ADC_CYCLES / clock if family(board) == "atmelavr" else ADC_SECONDS
    always = (LOOP_CYCLES + READ_CYCLES * len(design.inputs)) / clock
    always += (SITE_CYCLES * bool(design.adaptation) + BUTTON_CYCLES * bool(design.setup.button_pin)) / clock
    always += conversion * sum(1 for each in design.inputs if each.pin)
    on_bus = [(chip.steps.seconds(clock, board.i2c_byte_cycles), chip.wired.every) for chip in chips]
    on_bus += [(each.library.busy_ms / 1000, each.every) for each in wired_libraries(design)]
    return always + sum(seconds / every for seconds, every in on_bus), always + sum(seconds for seconds, _ in on_bus)


def check_keeps_up(program: Program, board: Board, chips: Sequence[ChipCode], options: CodeOptions) -> None:
    """Refuse a node too slow for its period. An ATmega328P's cycles are used, and read_sensor is not counted."""
    if program.scheduled and program.design.setup.every_ms:
        _check_burst(program.design, board, program.design.setup.every_ms)
    if board.is_chip and program.design.window:
        _check_window(program.design, board, chips, options)
    elif board.is_chip and (chips or (program.source == "sensors" and wired_libraries(program.design))):
        _check_line_a_sample(program, board, chips)


def _check_burst(design: Design, board: Board, every_ms: int) -> None:
    sampling = design.span * design.period_us + _longest_line(design) * byte_microseconds(board)
    if (needed := math.ceil(waking_ms(design) + sampling / 1000) + SHORTEST_SLEEP_MS) > every_ms:
        raise InputError(
            f"every is {duration(every_ms)}, which leaves no time to sleep once the sensors have started and the "
            f"window is taken; make it at least {needed}ms, or leave out --every and --low-power"
        )


def _check_line_a_sample(program: Program, board: Board, chips: Sequence[ChipCode]) -> None:
    """Check that each sample's line can be printed in time. A slow chip's turn may take up to two periods."""
    design, period = program.design, program.period / 1000
    mean, worst = _reading_seconds(design, board, chips)
    site, clock = site_cost(design), board.clock_hz or USUAL_CLOCK_HZ
    mean, worst = mean + site.cycles / clock, worst + site.worst_cycles / clock
    if design.setup.power_pin:  # each sample then starts the chips afresh
        waits = [(chip.wired.chip.reset_ms, chip.wired.chip.start_ms, chip.wired.chip.measure_ms) for chip in chips]
        mean = worst = worst + (design.setup.settling_ms + sum(map(sum, waits))) / 1000
    size = _longest_line(design) / (design.network.batch if design.network else 1)
    printing = 0 if program.low_power and not design.target else size * byte_microseconds(board) / 1e6
    if (needed := max(mean + printing, (worst + printing) / 2)) > period:
        raise InputError(
            f"{board.name} cannot keep up with a sample every {program.period:,} ms: reading the sensors takes "
            f"{1e3 * mean:.2g} ms, and printing them {1e3 * printing:.2g} ms; use a period of at least "
            f"{math.ceil(1e3 * needed)} ms, or fewer sensors"
        )


def _sample_seconds(
    design: Design, board: Board, chips: Sequence[ChipCode], options: CodeOptions
) -> tuple[float, float]:
    """Return the time that a window's sample takes: on average, and at worst."""
    clock, cost = board.clock_hz or USUAL_CLOCK_HZ, cost_of(design)
    reading, slowest = _reading_seconds(design, board, chips)
    if options.calibration:
        correcting = CORRECTION_CYCLES * len(design.inputs) / clock
        reading, slowest = reading + correcting, slowest + correcting
    if options.image:  # The slowest design that can be loaded fills the image.
        slowest += LOADED_BYTE_CYCLES * options.image.capacity / clock
    return reading + cost.cycles / clock, slowest + cost.worst_cycles / clock


def modes_in_time(design: Design, board: Board, options: CodeOptions) -> int:
    """Return how many modes a node that learns can have before the end of a window makes it miss samples."""
    assert design.learn
    if not (board.is_chip and design.window):
        return design.learn.modes
    chips = [ChipCode(each, None) for each in chips_on(design, board)]
    spare = design.period_us / 1e6 - _sample_seconds(design, board, chips, options)[1]
    # With several modes, the nearest one is measured a second time.
    passes = spare * (board.clock_hz or USUAL_CLOCK_HZ) // (STORED_MODE_CYCLES * len(design.channels))
    return min(max(int(passes), 1), design.learn.modes)


def _check_window(design: Design, board: Board, chips: Sequence[ChipCode], options: CodeOptions) -> None:
    clock, period = board.clock_hz or USUAL_CLOCK_HZ, design.period_us / 1e6
    (mean, worst), rate = _sample_seconds(design, board, chips, options), f"{1 / period:,.6g} Hz"
    if worst > period:
        bus = ", with the I2C bus," if chips else ""
        raise InputError(
            f"{board.name} cannot keep up at {rate}: the sample that ends a window takes{bus} about "
            f"{1e6 * worst:,.0f} µs, and there are {1e6 * period:,.0f}. It could manage {1 / worst:,.0f} Hz; "
            "log at a lower rate, design with a smaller --max-cycles, or choose a faster --board"
        )
    size = _longest_line(design)
    spare = design.hop * (period - mean)
    if size * (byte_microseconds(board) / 1e6 + BYTE_CYCLES / clock) > spare:
        batch = ", or a smaller --batch" if design.network else ""
        raise InputError(
            f"{board.name} cannot keep up at {rate}: a window's line of up to {size} bytes cannot be printed in the "
            f"{1e3 * spare:.2g} ms that sampling leaves free; design with a longer --hop or --window{batch}"
        )
