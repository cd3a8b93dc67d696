"""A unit's calibration: where the design's thresholds lie in that unit's own codes, and how that was found."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, SerializerFunctionWrapHandler, model_serializer

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_value
from phiq.core.frozen import Frozen
from phiq.core.model.channels import Channel, Quantizer
from phiq.core.model.design import Design
from phiq.core.model.features import Raw
from phiq.core.model.limits import ChannelLimits
from phiq.core.model.rates import Figure
from phiq.core.model.shape import check_fits_codes

UNIT_PATTERN = re.compile(r"\A[A-Za-z0-9]([A-Za-z0-9_.-]{0,14}[A-Za-z0-9])?\Z")
MAX_BYTES = 64 << 20
Method = Literal["linear", "piecewise"]
Time = Annotated[str, AfterValidator(lambda text: datetime.fromisoformat(text) and text)]


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def distinct(thresholds: Floats, low: int, high: int) -> list[int]:
    """Move thresholds as needed so that they rise strictly and lie within low..high."""
    rank = np.arange(len(thresholds))
    return (np.maximum.accumulate(thresholds - rank).clip(low, high + 1 - len(rank)) + rank).astype(int).tolist()  # type: ignore[no-any-return]


class Placed(Frozen):
    """One channel's thresholds in a unit's codes, ascending. If `falling`, its intervals run the other way."""

    thresholds: tuple[int, ...]
    falling: bool = False

    def on(self, channel: Channel) -> Channel:
        """Return the channel with these thresholds, and with its intervals reversed if `falling`."""
        count = len(channel.cuts)
        order = [count - k if self.falling and k <= count else k for k in range(len(channel.symbols))]
        dither = channel.dither and channel.dither.replace(interval=order.index(channel.dither.interval))
        symbols = [channel.symbols[k] for k in order]
        return channel.replace(quantizer=Quantizer(thresholds=self.thresholds, symbols=symbols, dither=dither))


def check_calibrates(design: Design) -> None:
    """Raise InputError if no record can calibrate the design."""
    if design.window and (design.network or design.setup.scheduled):
        raise InputError(
            "a design with a window cannot be calibrated in a network, or if it sleeps between windows; "
            "leave out --calibration and --loadable, and correct each unit's gain and offset in read_sensor"
        )
    if design.corrects_inputs:
        check_fits_codes(design, "--calibration")


def input_channels(design: Design) -> tuple[Channel, ...]:
    """Return a channel for each input to calibrate. Its thresholds are codes that a unit must be able to reach."""
    if not design.corrects_inputs:
        return design.channels
    channels = []
    for each in design.inputs:
        cuts = sorted({max(code, each.scale.low + 1) for code in design.required_codes(each)})
        channels.append(Channel.interpolated(Raw(input=each), cuts or [(each.scale.low + each.scale.high + 1) // 2]))
    return tuple(channels)


def calibrated(design: Design, placed: Sequence[Placed]) -> Design:
    """Return the design as one unit runs it. This keeps `made`, whose unused columns affect the C names."""
    channels = [each.on(channel) for each, channel in zip(placed, design.channels, strict=True)]
    return design.replace(channels=channels)


class Point(Frozen):
    """The codes that a unit gave while its input was held at `reference`, which is in the log's units."""

    reference: float
    codes: tuple[float, ...] = Field(min_length=1)
    time: Time | None = None
    """When the codes were read. None for points from a table."""

    @property
    def mean(self) -> float:
        return sum(self.codes) / len(self.codes)


class Rezero(Frozen):
    """How a re-zero changed one channel's fit."""

    point: Point | None = None
    """The one point, which the fit now passes through. None if the channel was left as it was, or gave no point."""
    moved: Figure = 0
    """The codes by which the offset moved, since the unit's last calibration or re-zero."""


def _without_unused(fields: dict[str, Any], name: str) -> dict[str, Any]:
    """Leave out a key that has no value, so that an earlier phiq can open a record that does not use it."""
    return {key: value for key, value in fields.items() if key != name or value is not None}


class Fitted(Placed):
    """The fit of one channel's codes to its readings. A figure is in the unit's codes, unless it says otherwise."""

    name: str
    reading_unit: str
    points: tuple[Point, ...]
    """The points in the order taken. Empty for a channel that was skipped. A re-zero moves all their codes alike."""
    gain: Figure | None
    offset: Figure | None
    """The gain and offset of the best line, code = reading * gain + offset, for either method. None if nothing fits."""
    residuals: tuple[Figure, ...] = ()
    noise: Figure | None = None
    hysteresis: Figure | None = None
    uncertainty: Figure | None = None
    before: Figure | None = None
    after: Figure | None = None
    """The worst error at the points, in readings: `before` by the design's scale, and `after` by the fit."""
    checks: tuple[Point, ...] = ()
    """Points that the fit never saw."""
    check_residuals: tuple[Figure, ...] = ()
    checked: Figure | None = None
    """The worst error at the check points, in readings."""
    residual: Figure | None = None
    """The worst residual at any point. None if there are no checks and too few points to test the fit."""
    reference_uncertainty: Figure | None = None
    """The standard deviation of the reference, in readings."""
    drift: Figure | None = None
    """In a run under other conditions: the furthest that a threshold would have to move."""
    limits: ChannelLimits = ChannelLimits()
    warnings: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    rezero: Rezero | None = None

    @model_serializer(mode="wrap")
    def _written(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return _without_unused(write(self), "rezero")


class Run(Frozen):
    """A unit's measurements under one set of conditions."""

    date: Time
    method: Method
    reference: str = ""
    conditions: str = ""
    operator: str = ""
    station: str = ""
    channels: tuple[Fitted, ...]

    @property
    def is_rezero(self) -> bool:
        return any(each.rezero for each in self.channels)


class Firmware(Frozen):
    phiq: str
    """The version of phiq that calibrated the unit."""
    sources: str
    """A digest of the project's lib and src folders."""
    image: str | None = None
    """The SHA-256 of the ELF file that the unit ran. None for a board that phiq did not just flash."""


class Calibration(Run):
    format: Literal[1, 2] = 2
    unit: str = Field(pattern=UNIT_PATTERN)
    design: str
    design_hash: str
    board: str
    other_runs: tuple[Run, ...] = ()
    """Runs under other conditions. They count towards the verdict, but are not stored on the unit."""
    due: Time | None = None
    firmware: Firmware | None = None
    verdict: Literal["passed", "failed"] | None = None
    """None if the job was cut short, or in format 1."""
    failures: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Every warning: from each run's channels, from HIL and from the fleet."""
    stored: Literal["eeprom", "flash", "file", "build"] | None = None
    """Where the thresholds went, if anywhere."""
    checked_on: Literal["host", "emulator", "port"] | None = None
    vectors: int = 0
    mismatches: int = 0
    locked: bool = False
    gains_from: Run | None = None
    """In a re-zero: the run that measured the gains, with its points as read. None if only the unit had the gains."""

    @model_serializer(mode="wrap")
    def _written(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return _without_unused(write(self), "gains_from")

    @property
    def passed(self) -> bool:
        return self.stored is not None and not self.mismatches and not self.failures


def load_calibration(path: StrPath) -> Calibration:
    return read_value(Calibration, path, MAX_BYTES, "give a unit's record, as `phiq calibrate` wrote it")
