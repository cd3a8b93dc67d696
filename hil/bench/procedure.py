"""The calibration procedure: which points are measured on each unit."""

import getpass
import logging
import math
import os
import platform
from collections.abc import Mapping
from contextlib import suppress

from phiq.core.errors import InputError
from phiq.core.formats.calibration import Run, input_channels, load_calibration, now
from phiq.core.words import listing
from phiq.firmware.project.folder import Project
from phiq.hil.bench.fitting import skipped
from phiq.hil.bench.measuring import Measurer
from phiq.hil.bench.options import Options, Points, Uncertainty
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
        self.points = self._by_channel(rows_of(record) if record else _rows(points))
        references = {c: {row.reference for row in rows} for c, rows in self.points.items()}
        if points is not None and (few := [names[c] for c, own in references.items() if len(own) < 2]):
            raise InputError(
                f"{listing(few)}: two or more different reference points are needed; add them, or use --skip"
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
        options, reused, channels = self._options, self.reused, [skipped(each) for each in self._channels]
        for c, rows in self.points.items():
            measurer = Measurer(self._project, device, c, self._channels[c], source, options.prompt, options.samples)
            measured = measurer.measure(rows, self.checks.get(c))
            channels[c] = measured.replace(reference_uncertainty=self._uncertainties.get(measured.name))
        operator = options.operator
        with suppress(OSError, KeyError):  # a container's user may have no name
            operator = getpass.getuser() if operator is None else operator
        return Run(
            date=now(),
            method=options.method,
            reference=options.reference or (reused.reference if reused else ""),
            conditions=options.conditions or (reused.conditions if reused else ""),
            operator=operator or "",
            station=platform.node() if options.station is None else options.station,
            channels=channels,
        )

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
