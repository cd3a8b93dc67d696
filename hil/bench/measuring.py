"""Taking a unit's reference points: at a prompt, from a table, or through a function that drives the source."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

from phiq.core.errors import DeviceError, InputError
from phiq.core.formats.calibration import Point, now
from phiq.core.model.channels import Channel
from phiq.firmware.boards.table import Board
from phiq.hil.bench.fitting import Unfit, check_point, checked_point
from phiq.hil.targets.rig import Source, drive, rails
from phiq.hil.transport.device import Device
from phiq.logs.cells import is_number, number
from phiq.logs.points import Row

logger = logging.getLogger(__name__)

Prompt = Callable[[str], str]
SAMPLE_SECONDS = 0.01
GIVE_UP = "fail"


def tabled(name: str, rows: Sequence[Row]) -> list[Point]:
    """Group table rows that already have codes into points."""
    runs = groupby(rows, lambda row: (row.reference, row.time))
    return [checked_point(name, reference, [row.code or 0 for row in run], at) for (reference, at), run in runs]


@dataclass(frozen=True)
class Measurer:
    device: Device
    board: Board
    source: Source | None
    prompt: Prompt | None
    samples: int
    has_sensors: bool
    """Whether it has named sensors or the user's own read_sensor, so that a unit is to blame for giving no reading."""

    def points(self, index: int, channel: Channel, rows: Sequence[Row]) -> list[Point]:
        """Take a channel's points at the references in `rows`, measuring any that have no codes."""
        points = []
        for reference, run in groupby(rows, lambda row: row.reference):
            if coded := [row for row in run if row.code is not None]:
                points += tabled(channel.name, coded)
            elif self.source:
                points.append(self._read(index, channel, drive(self.source, channel.name, reference)))
            else:
                points.append(self._when_ready(index, channel, reference))
        return points

    def midway(self, index: int, channel: Channel, rows: Sequence[Row]) -> list[Point]:
        """Measure check points midway between the references, if a source can set them."""
        points = []
        for low, high in pairwise(sorted({row.reference for row in rows})):
            try:
                reached = drive(self.source, channel.name, (low + high) / 2) if self.source else low
            except DeviceError as error:
                logger.warning(f"no check was made there, because {str(error).partition('; fix')[0]}")
                continue
            if reached not in (low, high):
                points.append(self._read(index, channel, reached))
        return points

    def _read(self, index: int, channel: Channel, reference: float) -> Point:
        logger.info(f"Reading {channel.name} at {reference:g}")
        codes: list[Any] = []
        for _ in range(self.samples):  # spread out, so that a source that is still settling shows
            codes += self.device.sample(index)
            time.sleep(SAMPLE_SECONDS)
        if None in codes and self.has_sensors:
            raise Unfit(f"{channel.name} gives no reading at {reference:g}; check its sensor")
        if None in codes:
            raise DeviceError(
                f"{self.device.name}: it has no reading for {channel.name}; give that a `pin` in the spec, "
                "read it in src/sensors.c, or leave it out with --skip"
            )
        return checked_point(channel.name, reference, codes, now())

    def _ask(self, question: str, trouble: InputError | None) -> str:
        """Prompt the operator, and return the answer. After `trouble` with a point, they may retry or fail the unit."""
        if self.prompt is None:
            raise InputError("nothing can set the references; give a source, a prompt, or a table with codes")
        offer = f" (or type {GIVE_UP}, to fail the unit)" if isinstance(trouble, Unfit) else ""
        if (answer := self.prompt(f"{question}{offer}: ").strip()).lower() == GIVE_UP and trouble and offer:
            raise trouble
        return answer

    def _steady(self, index: int, channel: Channel, reference: float) -> Point:
        point = self._read(index, channel, reference)
        check_point(channel, point, rails(channel.feature.inputs[0], self.board))
        return point

    def _when_ready(self, index: int, channel: Channel, reference: float) -> Point:
        trouble = None
        while True:
            self._ask(f"Set {channel.name} to {f'{reference:g} {channel.unit}'.strip()}, then press Enter", trouble)
            try:
                return self._steady(index, channel, reference)
            except InputError as error:
                logger.warning(str(trouble := error))

    def asked(self, index: int, channel: Channel) -> list[Point]:
        """Measure points at references that the operator types, one at a time."""
        points, trouble = list[Point](), None
        span = ", ".join(channel.scale.show(t) for t in channel.cuts)
        question = f"{channel.name} has thresholds at {span} {channel.unit}".rstrip() + "; take points on both sides.\n"
        while True:
            enough = len({point.reference for point in points}) > 1
            question += f"Hold {channel.name} steady and type its true value{', or Enter if done' if enough else ''}"
            answer, question, trouble = self._ask(question, trouble), "", None
            if enough and not answer:
                return points
            try:
                if not is_number(answer) or not math.isfinite(number(answer, ".")):
                    raise InputError(f"{answer!r} is not a number, and {channel.name} needs two different points")
                points.append(self._steady(index, channel, number(answer, ".")))
            except InputError as error:
                logger.warning(str(trouble := error))
