"""The lines of text that a running device prints."""

import binascii
from collections.abc import Sequence

from phiq.core.formats.csv_cells import csv_cell
from phiq.core.model.design import Design
from phiq.core.model.estimators import estimate_text
from phiq.core.model.inputs import Input
from phiq.core.model.program import Program

END = "\r\n"
FAULT = "# fault: "
FED = f"# fed{END}"
ASLEEP = f"# asleep{END}"
NO_INTERRUPT = f"# the interrupt wire does not work{END}"
SETUP = "# setup: "
CHIP_CODES = f"# chip codes{END}"
# A node that zeroes or learns says these. Each of the first three ends with a channel's name.
UNSTEADY, STUCK, UNLIKE = "# unsteady: ", "# stuck: ", "# unlike the log: "
STORED, NOT_STORED, NO_ROOM = f"# site stored{END}", f"# site not stored{END}", f"# no room for a mode{END}"


def header(program: Program) -> list[str]:
    """Return the first line that the device prints, cell by cell."""
    if program.sink == "packets":
        return [f"# {program.design.name}{END}"]
    last = "decision,class" if program.design.classes > 2 else "decision"
    if program.design.target:
        last = f"estimate,outside,{last}"
    if program.source == "packets":
        return ["score,", last + END]
    if program.design.window:
        last = f"missed,{last}"
    return [
        *(csv_cell(f"{program.design.quantized}_{each.name}") + "," for each in program.design.channels),
        last + END,
    ]


def fault(input: Input) -> str:
    """Return the comment that the device prints before each line while this input is in fault."""
    return FAULT + about(input)


def about(channel: Input | None) -> str:
    """Return the end of a note that is about this channel, or about all of them together."""
    return (" ".join(channel.name.split()) if channel else "") + END


def ending(design: Design, decision: int | None) -> str:
    """Return what follows the codes on a mote's line: the decision and, with more than two classes, its name.

    The count of classes stands for a node that is still zeroing or learning.
    """
    if design.adaptation and decision == design.classes:
        return ",".join([design.adaptation.doing] * (1 if design.classes == 2 else 2)) + END
    if design.classes == 2:
        return numbers([decision])
    if decision is None:
        return "," + END
    return f"{decision},{csv_cell(' '.join(design.labels.names[decision].split()))}{END}"


def estimate(design: Design, found: tuple[int, bool] | None) -> str:
    """Return an estimator's two cells before the decision: its number, and whether a reading was out of range."""
    if not design.target:
        return ""
    return ",," if found is None else f"{estimate_text(design.target.scale, found[0])},{found[1]:d},"


def numbers(cells: Sequence[int | None]) -> str:
    """Format a line of numbers: a mote's codes and decision, or a centre's score and decision."""
    return ",".join("" if cell is None else str(cell) for cell in cells) + END


def packet(payload: bytes) -> str:
    """Format a packet as a serial line: its bytes in hex, and their CRC."""
    return f"${payload.hex().upper()}*{binascii.crc_hqx(payload, 0xFFFF):04X}{END}"
