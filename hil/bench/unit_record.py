"""Makes a unit's record from a run of measurements, its earlier record, and the verdict of HIL."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from phiq.core.formats.calibration import Calibration, Run
from phiq.core.words import key
from phiq.hil.bench.procedure import Procedure
from phiq.hil.verify.verdict import Verdict

HIL = "HIL: "
_OF_THE_STORED_RUN = {"stored", "checked_on", "vectors", "mismatches", "firmware", "locked"}


def is_extra_run(procedure: Procedure, run: Run, old: Calibration) -> bool:
    """Return whether a run is under other conditions than the unit's stored one, and so is only compared with it."""
    return key(run.conditions) not in ("", key(old.conditions)) and not procedure.reused


def new_record(procedure: Procedure, unit: str, run: Run, earlier: Calibration | None, valid_days: int) -> Calibration:
    """Judge a run that is to be stored. The `earlier` record's runs under other conditions are judged beside it."""
    return _judged(procedure, unit, run, _under_other_conditions(earlier, run), valid_days, {})


def with_extra_run(procedure: Procedure, unit: str, old: Calibration, run: Run, valid_days: int) -> Calibration:
    """Add a run under other conditions to a record, and judge it against the stored run."""
    kept = old.model_dump(include=_OF_THE_STORED_RUN)
    kept["failures"] = [each for each in old.failures if each.startswith(HIL)]
    kept["warnings"] = [each for each in old.warnings if each.startswith(HIL)]
    first = Run(**{name: getattr(old, name) for name in Run.model_fields})
    record = _judged(procedure, unit, first, [*_under_other_conditions(old, run), run], valid_days, kept)
    if not (record.stored or record.failures):
        return record.replace(failures=["its first run failed, and was never stored; repeat that"])
    return record


def _under_other_conditions(record: Calibration | None, run: Run) -> list[Run]:
    return [each for each in record.other_runs if key(each.conditions) != key(run.conditions)] if record else []


def _judged(
    procedure: Procedure, unit: str, run: Run, others: Sequence[Run], valid_days: int, kept: dict[str, Any]
) -> Calibration:
    run, design = procedure.judge(run), procedure.design
    others = [procedure.judge(each, run) for each in others]
    failures, warnings = [*kept.get("failures", ())], [*kept.get("warnings", ())]
    for each in (run, *others):
        under = "" if each is run else f"under {each.conditions}: "
        failures += [under + text for fit in each.channels for text in fit.failures]
        warnings += [f"{under}{fit.name}: {text}" for fit in each.channels for text in fit.warnings]
    measured = min([run.date, *(point.time for fit in run.channels for point in fit.points if point.time)])
    due = date.fromisoformat(measured[:10]) + timedelta(valid_days)
    identity = {"unit": unit, "design": design.name, "design_hash": design.hash, "board": procedure.board.name}
    outcome = {"failures": failures, "warnings": warnings, "other_runs": others, "due": due.isoformat()}
    return Calibration(**dict(run) | kept | identity | outcome)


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
