"""The calibration procedure: which points are measured on each unit."""

import getpass
import logging
import math
import os
import platform
from collections.abc import Mapping
from contextlib import suppress

from phiq.core.errors import InputError
from phiq.core.formats.calibration import Fitted, Method, Run, input_channels, load_calibration, now
from phiq.core.words import listing
from phiq.firmware.project.folder import Project
from phiq.hil.bench.fitting import skipped
from phiq.hil.bench.measuring import Measurer
from phiq.hil.bench.options import Options, Points, Uncertainty
from phiq.hil.bench.rezeroing import moved_to
from phiq.hil.bench.units import WrongUnit
from phiq.hil.targets.rig import Source
from phiq.hil.transport.device import Device
from phiq.logs.cells import is_number, number
from phiq.logs.points import Row, is_record, read_points, rows_of
from phiq.logs.sheet import find_column

logger = logging.getLogger(__name__)


class Procedure:
    """The options' points, checks and uncertainties, checked, and keyed by the number of their channel."""

    def __init__(self, project: Project, options: Options) -> None:
        self._project, self._options, points = project, options, options.points
        self._channels = input_channels(project.built_in)  # a loaded design may use fewer inputs
        self._names = names = [channel.name for channel in self._channels]
        left_out = {self._place("--skip", name) for name in options.skip}
        self._chosen = [c for c, channel in enumerate(self._channels) if channel.cuts and c not in left_out]
        if not self._chosen:
            raise InputError("no channel with a threshold is left to calibrate")
        record = load_calibration(points) if isinstance(points, str | os.PathLike) and is_record(points) else None
        self.reused = reused = None if options.source else record
        """The record whose codes are used again."""
        self.rezeroes = options.zero and not (reused and reused.is_rezero)
        """Whether one point is to move the unit's last fit. A re-zero's own record has already been moved."""
        if reused and reused.is_rezero and options.method not in (Options.method, reused.method):
            raise InputError(f"{points}: it is a re-zero, which keeps the unit's method; leave out --method")
        if self.rezeroes and options.source and points is None:
            points = {names[c]: [0] for c in self._chosen}
        self.points = self._by_channel(rows_of(record) if record else _rows(points))
        references = {c: {row.reference for row in rows} for c, rows in self.points.items()}
        if self.rezeroes:
            self._check_one_each(references)
        elif points is not None and (few := [names[c] for c, own in references.items() if len(own) < 2]):
            raise InputError(
                f"{listing(few)}: two or more different reference points are needed; add them, or use --skip. "
                "To correct only the offset of a calibrated unit, give --zero"
            )
        self.checks = self._by_channel(rows_of(reused, checks=True)) if reused else {}
        if options.checks is not None:
            self.checks = self._by_channel(_rows(options.checks))
            for c, rows in self.checks.items():
                if both := references[c] & {row.reference for row in rows}:
                    raise InputError(
                        f"--checks: {names[c]} is fitted at {min(both):g}, so that is no check; choose another"
                    )
        self._uncertainties = {each.name: each.reference_uncertainty for each in reused.channels} if reused else {}
        if options.uncertainty is not None:
            self._read_uncertainties(options.uncertainty)

    def measure(self, device: Device, source: Source | None) -> Run:
        """Measure a unit. Points that are reused keep their reference and conditions."""
        reused, channels = self.reused, [skipped(each) for each in self._channels]
        for c, rows in self.points.items():
            channels[c] = self._measurer(device, source, c).measure(rows, self.checks.get(c))
        if not (reused and reused.is_rezero):
            return self._run(channels, self._options.method)
        rezeroes = {each.name: each.rezero for each in reused.channels}
        return self._run([each.replace(rezero=rezeroes.get(each.name)) for each in channels], reused.method)

    def rezero(self, device: Device, source: Source | None, last: Run) -> Run:
        """Measure one point a channel, and move the `last` calibration to it. Other channels keep theirs."""
        before = {each.name: each.points for each in last.channels if each.points and each.gain is not None}
        listed = self._options.points is not None
        wanted = [c for c, rows in self.points.items() if (rows if listed else self._names[c] in before)]
        if lacking := [self._names[c] for c in wanted or self.points if self._names[c] not in before]:
            raise WrongUnit(
                f"this unit has no gain to keep for {listing(lacking)}; "
                "use --skip, or calibrate it with two or more points, without --zero"
            )
        channels = [skipped(each) for each in self._channels]
        for c in wanted:
            channels[c] = self._measurer(device, source, c).measure_one(self.points[c], self.checks.get(c, ()))
        moved = [moved_to(each, before[each.name], last.method) if each.name in before else each for each in channels]
        return self._run(moved, last.method)

    def _measurer(self, device: Device, source: Source | None, c: int) -> Measurer:
        options = self._options
        return Measurer(self._project, device, c, self._channels[c], source, options.prompt, options.samples)

    def _run(self, channels: list[Fitted], method: Method) -> Run:
        options, reused = self._options, self.reused
        for c in self.points:
            channels[c] = channels[c].replace(reference_uncertainty=self._uncertainties.get(self._names[c]))
        operator = options.operator
        with suppress(OSError, KeyError):  # a container's user may have no name
            operator = getpass.getuser() if operator is None else operator
        return Run(
            date=now(),
            method=method,
            reference=options.reference or (reused.reference if reused else ""),
            conditions=options.conditions or (reused.conditions if reused else ""),
            operator=operator or "",
            station=platform.node() if options.station is None else options.station,
            channels=channels,
        )

    def _check_one_each(self, references: Mapping[int, set[float]]) -> None:
        if many := [self._names[c] for c, own in references.items() if len(own) > 1]:
            raise InputError(f"{listing(many)}: --zero takes one reference point; give only one, or leave out --zero")
        if self._options.points is not None and not any(references.values()):
            raise InputError(f"--points has no point for {listing([self._names[c] for c in references])}; add one")

    def _by_channel(self, rows: list[Row]) -> dict[int, list[Row]]:
        """Return the rows of each chosen channel. With a source they lose their codes, to be measured again."""
        places = {name: find_column(self._names, name) for name in {row.channel for row in rows}}
        if others := sorted(name for name, place in places.items() if place is None):
            logger.warning(f"left out the points of {listing(others)}, which the design does not use")
        rows = [Row(*row[:2]) for row in rows] if self._options.source else rows
        return {c: [row for row in rows if places[row.channel] == c] for c in self._chosen}

    def _place(self, option: str, name: str) -> int:
        if (place := find_column(self._names, name)) is None:
            raise InputError(f"{option}: there is no channel {name}; the design has {listing(self._names)}")
        return place

    def _read_uncertainties(self, given: Uncertainty) -> None:
        pairs = given.items() if isinstance(given, Mapping) else (p.rpartition("=")[::2] for p in str(given).split(","))
        for name, value in pairs:
            if not is_number(text := str(value).strip()) or not 0 <= number(text, ".") < math.inf:
                raise InputError(f"--uncertainty: {text!r} is not a size; write it like 0.5, or heat=0.1,smoke=2")
            names = [self._names[self._place("--uncertainty", name)]] if name.strip() else self._names
            self._uncertainties |= dict.fromkeys(names, number(text, "."))


def _rows(points: Points | None) -> list[Row]:
    if isinstance(points, Mapping):
        return [Row(name, reference) for name, own in points.items() for reference in own]
    return [] if points is None else read_points(points)
