"""The calibration procedure: which points are measured on each unit, and how they are fitted and judged."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from phiq.core.errors import InputError
from phiq.core.formats.calibration import Calibration, Fitted, Method, Point, Run, input_channels, load_calibration
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.limits import Limits
from phiq.core.words import listing
from phiq.firmware.boards.table import Board
from phiq.hil.bench.fitting import Unfit, fit_channel, skipped
from phiq.hil.bench.judging import drift, judged
from phiq.hil.bench.measuring import Measurer
from phiq.hil.bench.options import Options, Points, Uncertainty
from phiq.hil.targets.rig import rails
from phiq.logs.cells import is_number, number
from phiq.logs.points import Row, is_record, read_points, rows_of
from phiq.logs.sheet import find_column

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Procedure:
    design: Design
    board: Board
    method: Method
    limits: Limits
    points: dict[int, list[Row]]
    """The reference rows of each channel to calibrate. With no rows, the operator chooses the references."""
    checks: dict[int, list[Row]] | None
    """The rows of each channel's check points. If None, a source sets them midway between the references."""
    uncertainties: dict[int, float]
    reused: Calibration | None
    """The record that the points come from."""

    def measure(self, measurer: Measurer) -> list[Fitted]:
        fits = []
        for c, channel in enumerate(input_channels(self.design)):
            if (rows := self.points.get(c)) is None:
                fits.append(skipped(channel))
                continue
            try:
                points = measurer.points(c, channel, rows) if rows else measurer.asked(c, channel)
                own = None if self.checks is None else self.checks[c]
                checks = measurer.midway(c, channel, rows) if own is None else measurer.points(c, channel, own)
                fit = self._fit(channel, points, checks, self.method)
            except Unfit as error:
                fit = _unfit(channel, error)
            fits.append(fit.replace(reference_uncertainty=self.uncertainties.get(c)))
        return fits

    def judge(self, run: Run, against: Run | None = None) -> Run:
        """Refit a run's points to this design, and check the limits. Drift is measured from the run `against`."""
        fits, known = [], {each.name: each for each in run.channels}
        for c, channel in enumerate(input_channels(self.design)):
            if (old := known.get(channel.name)) is None or not channel.cuts:
                fit = skipped(channel)
            elif old.gain is None:
                fit = old.replace(thresholds=channel.thresholds)
            else:
                fit = self._fit(channel, old.points, old.checks, run.method) if old.points else skipped(channel)
                fit = fit.replace(reference_uncertainty=old.reference_uncertainty)
            if against:
                fit = fit.replace(drift=drift(channel, (fit, against.channels[c]), (run.method, against.method)))
            fits.append(judged(channel, fit, self.limits.of(channel.name)))
        return run.replace(channels=fits)

    def _fit(self, channel: Channel, points: Sequence[Point], checks: Sequence[Point], method: Method) -> Fitted:
        try:
            return fit_channel(channel, points, method, rails(channel.feature.inputs[0], self.board), checks)
        except Unfit as error:
            return _unfit(channel, error).replace(points=points, checks=checks)


def _unfit(channel: Channel, error: Unfit) -> Fitted:
    return skipped(channel).replace(gain=None, offset=None, failures=[str(error)])


def plan_procedure(design: Design, board: Board, limits: Limits, options: Options) -> Procedure:
    """Check the options' points, checks and uncertainties, and return the Procedure that they describe."""
    names, points, afresh = [channel.name for channel in input_channels(design)], options.points, bool(options.source)
    chosen = _chosen_channels(design, options.skip)
    record = load_calibration(points) if isinstance(points, str | os.PathLike) and is_record(points) else None
    reused = None if afresh else record
    fitted = _by_channel(rows_of(record) if record else _rows(points), names, chosen, afresh)
    if points is not None and (few := [names[c] for c in chosen if len(_references(fitted[c])) < 2]):
        raise InputError(f"{listing(few)}: two or more different reference points are needed; add them, or use --skip")
    checks = None
    if options.checks is not None:
        checks = _by_channel(_rows(options.checks), names, chosen, afresh)
        _refuse_fitted_checks(names, fitted, checks)
    elif reused:
        checks = _by_channel(rows_of(reused, checks=True), names, chosen, afresh)
    uncertainties = _recorded_uncertainties(names, reused) | _uncertainties(names, options.uncertainty)
    return Procedure(design, board, options.method, limits, fitted, checks, uncertainties, reused)


def _chosen_channels(design: Design, skip: Sequence[str]) -> list[int]:
    skipped = {_place("--skip", [each.name for each in input_channels(design)], name) for name in skip}
    if not (chosen := [c for c, each in enumerate(input_channels(design)) if each.cuts and c not in skipped]):
        raise InputError("no channel with a threshold is left to calibrate")
    return chosen


def _by_channel(rows: list[Row], names: Sequence[str], chosen: Sequence[int], afresh: bool) -> dict[int, list[Row]]:
    """Return the rows of each chosen channel. `afresh` leaves out their codes, so that those are measured again."""
    places = {name: find_column(names, name) for name in {row.channel for row in rows}}
    if others := sorted(name for name, place in places.items() if place is None):
        logger.warning(f"left out the points of {listing(others)}, which the design does not use")
    rows = [Row(*row[:2]) for row in rows] if afresh else rows
    return {c: [row for row in rows if places[row.channel] == c] for c in chosen}


def _references(rows: Sequence[Row]) -> set[float]:
    return {row.reference for row in rows}


def _refuse_fitted_checks(names: Sequence[str], fitted: dict[int, list[Row]], checks: dict[int, list[Row]]) -> None:
    for c, rows in checks.items():
        if both := _references(rows) & _references(fitted[c]):
            raise InputError(f"--checks: {names[c]} is fitted at {min(both):g}, so that is no check; choose another")


def _recorded_uncertainties(names: Sequence[str], record: Calibration | None) -> dict[int, float]:
    known = {each.name: each.reference_uncertainty for each in record.channels} if record else {}
    return {c: own for c, name in enumerate(names) if (own := known.get(name)) is not None}


def _rows(points: Points | None) -> list[Row]:
    if isinstance(points, Mapping):
        return [Row(name, reference) for name, own in points.items() for reference in own]
    return [] if points is None else read_points(points)


def _place(option: str, names: Sequence[str], name: str) -> int:
    if (place := find_column(names, name)) is None:
        raise InputError(f"{option}: there is no channel {name}; the design has {listing(names)}")
    return place


def _uncertainties(names: Sequence[str], given: Uncertainty | None) -> dict[int, float]:
    if given is None:
        return {}
    pairs = given.items() if isinstance(given, Mapping) else (p.rpartition("=")[::2] for p in str(given).split(","))
    found: dict[int, float] = {}
    for name, value in pairs:
        if not is_number(text := str(value).strip()) or not 0 <= number(text, ".") < math.inf:
            raise InputError(f"--uncertainty: {text!r} is not a size; write it like 0.5, or heat=0.1,smoke=2")
        places = [_place("--uncertainty", names, name)] if name.strip() else range(len(names))
        found |= dict.fromkeys(places, number(text, "."))
    return found
