"""Makes a unit's record: fits its runs of measurements, checks them against the limits, and adds what HIL found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.calibration import Calibration, Fitted, Method, Run, input_channels
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.limits import Limits
from phiq.core.words import key
from phiq.firmware.boards.table import Board
from phiq.hil.bench.fitting import Unfit, fit_channel, skipped, threshold_readings, unfit
from phiq.hil.bench.rezeroing import fit_rezeroed
from phiq.hil.curves import Curve
from phiq.hil.targets.rig import rails
from phiq.hil.verify.verdict import Verdict

HIL = "HIL: "
UNMEASURED = {
    "residual": "the fit passes through every point; add --checks, or a third point for a straight line",
    "noise": "each point has one code; give more",
}


@dataclass(frozen=True)
class Judge:
    design: Design
    board: Board
    limits: Limits
    valid_days: int

    def new_record(self, unit: str, run: Run, earlier: Calibration | None) -> Calibration:
        """Judge a run that is to be stored, and the `earlier` record's runs under other conditions beside it."""
        return self._record(unit, run, _under_other_conditions(earlier, run))

    def rezeroed(self, unit: str, run: Run, last: Run, keeps_others: bool) -> Calibration:
        """Judge a re-zero of the `last` calibration. It is due again when that was, since no gain was measured."""
        if not isinstance(last, Calibration):  # Only the unit had the gains, and their age is unknown.
            return self._record(unit, run, ()).replace(due=None)
        record = self._record(unit, run, last.other_runs if keeps_others else ())
        first = last.gains_from if last.is_rezero else Run(**{name: getattr(last, name) for name in Run.model_fields})
        due = last.due or (first and self._due(first))
        return record.replace(gains_from=first, due=due)

    def with_extra_run(self, old: Calibration, unit: str, run: Run) -> Calibration:
        """Add a run under other conditions to a record, and judge it against the stored run."""
        record = self._record(unit, old, [*_under_other_conditions(old, run), run])
        failures = [*(each for each in old.failures if each.startswith(HIL)), *record.failures]
        warnings = [*(each for each in old.warnings if each.startswith(HIL)), *record.warnings]
        if not (record.stored or failures):
            failures = ["its first run failed, and was never stored; repeat that"]
        due = old.due if old.is_rezero else record.due
        return record.replace(failures=failures, warnings=warnings, format=2, due=due)

    def _due(self, run: Run) -> str:
        measured = min([run.date, *(point.time for fit in run.channels for point in fit.points if point.time)])
        return (date.fromisoformat(measured[:10]) + timedelta(self.valid_days)).isoformat()

    def _record(self, unit: str, run: Run, others: Sequence[Run]) -> Calibration:
        run, design = self._judged(run, None), self.design
        others = [self._judged(each, run) for each in others]
        failures, warnings = list[str](), list[str]()
        for each in (run, *others):
            under = "" if each is run else f"under {each.conditions}: "
            failures += [under + text for fit in each.channels for text in fit.failures]
            warnings += [f"{under}{fit.name}: {text}" for fit in each.channels for text in fit.warnings]
        identity = {"unit": unit, "design": design.name, "design_hash": design.hash, "board": self.board.name}
        outcome = {"failures": failures, "warnings": warnings, "other_runs": others, "due": self._due(run)}
        return Calibration(**dict(run) | identity | outcome)

    def _judged(self, run: Run, stored: Run | None) -> Run:
        """Fit a run's points to the design, and check the limits. Drift is measured from the `stored` run."""
        fits, measured = [], {each.name: each for each in run.channels}
        for c, channel in enumerate(input_channels(self.design)):
            fit = self._fitted(channel, own := measured.get(channel.name), run.method)
            if stored and stored.is_rezero and own and own.drift is not None:  # The offset has moved since this run.
                fit = fit.replace(drift=own.drift)
            elif stored and fit.residuals and stored.channels[c].residuals:
                readings, first = threshold_readings(channel), Curve.through(stored.channels[c].points, stored.method)
                moved = Curve.through(fit.points, run.method).code(readings) - first.code(readings)
                fit = fit.replace(drift=np.abs(moved).max().round(2))
            fit = fit.replace(limits=self.limits.of(channel.name))
            failures, warnings = [*fit.failures, *_outside_limits(channel, fit)], [*fit.warnings, *_unjudged(fit)]
            fits.append(fit.replace(failures=failures, warnings=warnings))
        return run.replace(channels=fits)

    def _fitted(self, channel: Channel, measured: Fitted | None, method: Method) -> Fitted:
        if not (measured and channel.cuts and (measured.points or measured.failures)):
            return skipped(channel)
        if not measured.points:  # it failed while it was measured
            return measured.replace(thresholds=channel.thresholds)
        ends = rails(channel.feature.inputs[0], self.board)
        try:
            if measured.rezero:
                fit = fit_rezeroed(channel, measured, method, ends)
            else:
                fit = fit_channel(channel, measured.points, method, ends, measured.checks)
        except Unfit as error:
            fit = unfit(channel, error).replace(points=measured.points, checks=measured.checks)
        return fit.replace(reference_uncertainty=measured.reference_uncertainty, rezero=measured.rezero)


def _under_other_conditions(record: Calibration | None, run: Run) -> list[Run]:
    return [each for each in record.other_runs if key(each.conditions) != key(run.conditions)] if record else []


def _outside_limits(channel: Channel, fit: Fitted) -> Iterator[str]:
    """Yield a failure for each of its limits that a fit exceeds."""
    if fit.gain is None or fit.offset is None or not fit.points:
        return
    name, scale, gain, offset = channel.name, channel.scale, fit.limits.gain, fit.limits.offset
    if gain and not gain[0] <= (share := fit.gain / scale.gain) <= gain[1]:
        yield f"{name} gain is {share:.4g} of the design's, outside {gain[0]:g} to {gain[1]:g}"
    if offset and not offset[0] <= (shift := round(fit.offset - scale.offset, 2)) <= offset[1]:
        yield f"{name} offset is {shift:+g} codes from the design's, outside {offset[0]:g} to {offset[1]:g}"
    for figure in ("residual", "noise", "drift"):
        value, limit = getattr(fit, figure), getattr(fit.limits, figure)
        if limit is not None and value is None and figure in UNMEASURED and not fit.rezero:
            raise InputError(f"{name}: its {figure} has a limit, but is unknown, because {UNMEASURED[figure]}")
        if limit is not None and value is not None and value > limit:
            yield f"{name} {figure} is {value:.2f} codes, over {limit:g}"


def _unjudged(fit: Fitted) -> Iterator[str]:
    """Yield a warning for each limit that a re-zero's one point cannot be held to."""
    if fit.rezero and fit.rezero.point and fit.gain is not None:
        for figure, remedy in (("residual", "add --checks"), ("noise", "give more than one code")):
            if getattr(fit.limits, figure) is not None and getattr(fit, figure) is None:
                yield f"this re-zero cannot judge the limit on its {figure}; {remedy}"


def with_verdict(record: Calibration, verdict: Verdict) -> Calibration:
    """Add to a record what HIL found on the unit."""
    wrong = [f"{verdict.mismatches:,} of {verdict.vectors:,} vectors mismatched"] if verdict.mismatches else []
    wrong += [*(each.text for each in verdict.failures), *verdict.over_budget, *verdict.faults]
    return record.replace(
        checked_on=verdict.device,
        vectors=verdict.vectors,
        mismatches=verdict.mismatches,
        failures=[HIL + text for text in wrong],
        warnings=[*record.warnings, *(HIL + text for text in verdict.warnings)],
    )
