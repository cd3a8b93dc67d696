"""Taking a unit's reference points: at a prompt, from a table, or through a function that drives the source."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

from phiq.core.errors import DeviceError, InputError
from phiq.core.formats.calibration import Fitted, Point, now
from phiq.core.model.channels import Channel
from phiq.firmware.project.folder import Project
from phiq.hil.bench.fitting import Unfit, check_point, skipped, unfit
from phiq.hil.targets.rig import Source, drive, rails
from phiq.hil.transport.device import Device
from phiq.logs.cells import is_number, number
from phiq.logs.points import Row

logger = logging.getLogger(__name__)

Prompt = Callable[[str], str]
SAMPLE_SECONDS = 0.01
SMALLEST, LARGEST = 1e-30, 1e30
GIVE_UP = "fail"


@dataclass(frozen=True)
class Measurer:
    """Measures one channel of the connected unit."""

    project: Project
    device: Device
    index: int
    channel: Channel
    source: Source | None
    prompt: Prompt | None
    samples: int

    def measure(self, rows: Sequence[Row], checks: Sequence[Row] | None) -> Fitted:
        """Return the channel with its points and checks, not yet fitted.

        With no `rows`, the operator chooses the references. With no `checks`, a source sets them midway.
        """
        try:
            points = self._listed(rows) if rows else self._chosen()
            checked = self._midway(rows) if checks is None else self._listed(checks)
        except Unfit as error:
            return unfit(self.channel, error)
        return skipped(self.channel).replace(points=points, checks=checked)

    def measure_one(self, rows: Sequence[Row], checks: Sequence[Row]) -> Fitted:
        """Return the channel with the one point of a re-zero. With no `rows`, the operator gives its reference."""
        question = f"Hold {self.channel.name} steady and type its true value, or Enter for 0"
        try:
            points = self._listed(rows) if rows else self._prompted(question, usual="0")
            return skipped(self.channel).replace(points=points, checks=self._listed(checks))
        except Unfit as error:
            return unfit(self.channel, error)

    def _listed(self, rows: Sequence[Row]) -> list[Point]:
        """Return the points at the references in `rows`, measuring any that have no codes."""
        points, name = list[Point](), self.channel.name
        for reference, run in groupby(rows, lambda row: row.reference):
            if coded := [row for row in run if row.code is not None]:
                for at, own in groupby(coded, lambda row: row.time):
                    points.append(self._point(reference, [row.code or 0 for row in own], at))
            elif self.source:
                points.append(self._read(drive(self.source, name, reference)))
            else:
                reading = f"{reference:g} {self.channel.unit}".strip()
                points += self._prompted(f"Set {name} to {reading}, then press Enter", reference)
        return points

    def _midway(self, rows: Sequence[Row]) -> list[Point]:
        points = []
        for low, high in pairwise(sorted({row.reference for row in rows})):
            try:
                reached = drive(self.source, self.channel.name, (low + high) / 2) if self.source else low
            except DeviceError as error:
                logger.warning(f"no check was made there, because {str(error).partition('; fix')[0]}")
                continue
            if reached not in (low, high):
                points.append(self._read(reached))
        return points

    def _chosen(self) -> list[Point]:
        """Measure points at references that the operator types, until there are enough and they type none."""
        channel, question = self.channel, f"Hold {self.channel.name} steady and type its true value"
        thresholds = f"{', '.join(map(channel.scale.show, channel.cuts))} {channel.unit}".rstrip()
        points = self._prompted(
            f"{channel.name} has thresholds at {thresholds}; take points on both sides.\n{question}"
        )
        while len({point.reference for point in points}) < 2:
            points += self._prompted(question)
        while more := self._prompted(f"{question}, or Enter if done", optional=True):
            points += more
        return points

    def _prompted(
        self, question: str, reference: float | None = None, optional: bool = False, usual: str = ""
    ) -> list[Point]:
        """Prompt until one good point is read, at `reference` or else at the answer. An `optional` one may be left out.

        An empty answer stands for the `usual` one.
        After a point that would fail the unit, the operator may let it fail.
        """
        if self.prompt is None:
            raise InputError("nothing can set the references; give a source, a prompt, or a table with codes")
        failure = None
        while True:
            answer = self.prompt(f"{question}{f' (or type {GIVE_UP}, to fail the unit)' if failure else ''}: ").strip()
            if failure and answer.lower() == GIVE_UP:
                raise failure
            if optional and not answer:
                return []
            try:
                point = self._read(self._typed(answer or usual) if reference is None else reference)
                check_point(self.channel, point, rails(self.channel.feature.inputs[0], self.project.board))
                return [point]
            except InputError as error:
                logger.warning(str(error))
                failure, question = error if isinstance(error, Unfit) else None, question.splitlines()[-1]

    def _typed(self, answer: str) -> float:
        if not is_number(answer) or not math.isfinite(number(answer, ".")):
            raise InputError(f"{answer!r} is not a number, and {self.channel.name} needs another point")
        return number(answer, ".")

    def _read(self, reference: float) -> Point:
        name, project = self.channel.name, self.project
        logger.info(f"Reading {name} at {reference:g}")
        codes: list[Any] = []
        for _ in range(self.samples):  # spread out, so that a source that is still settling shows
            codes += self.device.sample(self.index)
            time.sleep(SAMPLE_SECONDS)
        if None not in codes:
            return self._point(reference, codes, now())
        if project.is_edited("src/sensors") or any(each.sensor for each in project.design.inputs):
            raise Unfit(f"{name} gives no reading at {reference:g}; check its sensor")
        raise DeviceError(
            f"{self.device.name}: it has no reading for {name}; give that a `pin` in the spec, "
            "read it in src/sensors.c, or leave it out with --skip"
        )

    def _point(self, reference: float, codes: Sequence[float], at: str | None) -> Point:
        """Make a Point, refusing numbers that no instrument gives and that would overflow a fit."""
        for what, value in (("reference", reference), *(("code", code) for code in codes)):
            if value and not SMALLEST <= abs(value) <= LARGEST:
                raise InputError(
                    f"{self.channel.name}: the {what} {value:.3g} is out of range; "
                    f"correct it to 0, or a size from {SMALLEST:g} to {LARGEST:g}"
                )
        return Point(reference=reference, codes=codes, time=at)
