"""A unit's calibration: where the design's thresholds lie in that unit's own codes, and how that was found."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_value
from phiq.core.frozen import Frozen
from phiq.core.model.channels import Channel, Quantizer
from phiq.core.model.design import Design
from phiq.core.model.rates import Figure

UNIT_PATTERN = re.compile(r"\A[A-Za-z0-9]([A-Za-z0-9_.-]{0,14}[A-Za-z0-9])?\Z")
MAX_BYTES = 64 << 20
Method = Literal["linear", "piecewise"]


class Placed(Frozen):
    """One channel's thresholds in a unit's codes, ascending. If `falling`, its intervals run the other way."""

    thresholds: tuple[int, ...]
    falling: bool = False

    def on(self, channel: Channel) -> Channel:
        count = len(channel.cuts)
        order = [count - k if self.falling and k <= count else k for k in range(len(channel.symbols))]
        dither = channel.dither and channel.dither.replace(interval=order.index(channel.dither.interval))
        symbols = [channel.symbols[k] for k in order]
        return channel.replace(quantizer=Quantizer(thresholds=self.thresholds, symbols=symbols, dither=dither))


def check_calibrates(design: Design) -> None:
    if design.window:
        raise InputError(
            "a design with a window cannot be calibrated, because moving a threshold does not correct a spread, a band "
            "or a ratio; leave out --calibration, and correct each unit's gain and offset in read_sensor"
        )


def calibrated(design: Design, placed: Sequence[Placed]) -> Design:
    """The design as one unit runs it. It keeps `made`, whose unused columns have a say in the C names."""
    channels = [each.on(channel) for each, channel in zip(placed, design.channels, strict=True)]
    return design.replace(channels=channels)


class Point(Frozen):
    """The codes that a unit gave while its input was held at `reference`, which is in the log's units."""

    reference: float
    codes: tuple[float, ...] = Field(min_length=1)

    @property
    def mean(self) -> float:
        return sum(self.codes) / len(self.codes)


class Fitted(Placed):
    """How a channel's codes follow its readings. All the figures but `before` and `after` are in the unit's codes."""

    name: str
    reading_unit: str
    points: tuple[Point, ...]
    """In the order taken. None were, for a channel that was skipped."""
    gain: Figure
    offset: Figure
    """Of the best straight line, code = reading * gain + offset, whichever the method."""
    residuals: tuple[Figure, ...] = ()
    noise: Figure | None = None
    hysteresis: Figure | None = None
    uncertainty: Figure | None = None
    before: Figure | None = None
    after: Figure | None = None
    """The worst error at the points, in readings: by the design's scale, and by the fit."""
    warnings: tuple[str, ...] = ()


class Calibration(Frozen):
    format: Literal[1] = 1
    unit: str = Field(pattern=UNIT_PATTERN)
    design: str
    design_hash: str
    board: str
    date: str
    method: Method
    reference: str = ""
    conditions: str = ""
    channels: tuple[Fitted, ...]
    stored: Literal["eeprom", "flash", "file", "build"] | None = None
    """Where the thresholds went. None if the job was cut short."""
    checked_on: Literal["host", "emulator", "port"] | None = None
    vectors: int = 0
    mismatches: int = 0

    @property
    def passed(self) -> bool:
        return self.stored is not None and not self.mismatches


def load_calibration(path: StrPath) -> Calibration:
    return read_value(Calibration, path, MAX_BYTES, "give a unit's record, as `phiq calibrate` wrote it")
