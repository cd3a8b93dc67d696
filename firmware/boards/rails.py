"""The codes at which an analog sensor counts as unplugged or shorted."""

from typing import NamedTuple

from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import UNSTATED_RANGE, adc_bits

USUAL_CODES = 1024
AT_RAIL, NEAR_RAIL = 256, 64  # a code is at, or near, a rail within 1/N of the ADC's range


class Rails(NamedTuple):
    """A code of `low` or less, or of `high` or more, is at a rail. A rail that the log came near is None."""

    low: int | None = None
    high: int | None = None

    def has(self, code: int) -> bool:
        return (self.low is not None and code <= self.low) or (self.high is not None and code >= self.high)


def watched_rails(design: Design, board: Board | None) -> list[Rails]:
    """Return, for each of the design's inputs, the ADC codes that the node takes for a sensor fault."""
    bits = (board and adc_bits(design, board)) or design.setup.adc_bits
    return [_rails(each, bits) for each in design.inputs]


def _rails(input: Input, bits: int | None) -> Rails:
    if not (input.pin and input.logged):
        return Rails()
    stated = input.scale.high + 1 if input.scale.high < UNSTATED_RANGE else None
    codes, (least, greatest) = 1 << bits if bits else stated, input.logged
    at, near = (max((codes or USUAL_CODES) // share, 1) for share in (AT_RAIL, NEAR_RAIL))
    return Rails(at - 1 if least >= near else None, codes - at if codes and greatest < codes - near else None)
