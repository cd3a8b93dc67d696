"""A unit's fit as the unit keeps it, and the thresholds that a device makes of it for any design."""

import struct
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phiq.core.formats.calibration import Placed, distinct
from phiq.core.model.channels import Channel
from phiq.core.model.correction import FINE as FINE
from phiq.core.model.correction import SPARE_SEGMENTS, Knots, divided, gain_shift, gains
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input

LARGEST_KNOT = 1 << 29


class Fit(NamedTuple):
    """A piecewise linear map from the design's codes to one unit's, for the input with this `key_of`."""

    key: int
    knots: Knots

    @property
    def falling(self) -> bool:
        return bool(self.knots) and self.knots[-1][1] < self.knots[0][1]

    def threshold(self, nominal: int) -> int:
        """Return the unit's lowest code above the reading at which the design's code steps up to `nominal`."""
        x, pieces = FINE * nominal - FINE // 2, list(pairwise(self.knots))
        (x0, y0), (x1, y1) = next((piece for piece in pieces if x < piece[1][0]), pieces[-1])
        return (y0 + divided((x - x0) * (y1 - y0), x1 - x0)) // FINE + 1


def key_of(sensor: Input) -> int:
    """Return a hash of an input's name, gain and offset. A fit holds for as long as these stay the same."""
    return zlib.crc32(sensor.name.casefold().encode() + struct.pack("<dd", sensor.scale.gain, sensor.scale.offset))


def fit_for(sensor: Input, fits: Sequence[Fit]) -> Fit | None:
    return next((fit for fit in fits if fit.key == key_of(sensor)), None)


def _placed(channel: Channel, fit: Fit | None) -> Placed:
    if not (fit and fit.knots):
        return Placed(thresholds=channel.thresholds)
    moved = [fit.threshold(cut) for cut in channel.cuts][:: -1 if fit.falling else 1]
    cuts = distinct(np.array(moved, float), channel.scale.low + 1, channel.scale.high)
    return Placed(thresholds=(*cuts, *channel.thresholds[len(cuts) :]), falling=fit.falling)


def placed(design: Design, fits: Sequence[Fit]) -> tuple[Placed, ...]:
    """Return each channel's thresholds in one unit's codes, given that unit's fits, unless its inputs are corrected."""
    if design.corrects_inputs:
        return ()
    return tuple(_placed(channel, fit_for(channel.feature.inputs[0], fits)) for channel in design.channels)


def knots_of(design: Design, fits: Sequence[Fit]) -> tuple[Knots, ...]:
    """Return each input's knots. One that has no fit has none."""
    return tuple(fit.knots if (fit := fit_for(each, fits)) else () for each in design.inputs)


def most_segments(design: Design) -> int:
    return len(design.inputs) + SPARE_SEGMENTS


def cannot_correct(design: Design, fits: Sequence[Fit]) -> str | None:
    """Say why a device could not correct the design's inputs by these fits, if it could not."""
    every = knots_of(design, fits)
    if (count := sum(len(knots[1:]) for knots in every)) > most_segments(design):
        return (
            f"the fits have {count} straight pieces in all, and a unit has room for {most_segments(design)}; "
            "calibrate with fewer points, or with --method linear"
        )
    for each, knots in zip(design.inputs, every, strict=True):
        if gains(knots, gain_shift(design)) is None:
            return f"this unit's codes for {each.name} are too far from the design's in scale; check the references"
    return None
