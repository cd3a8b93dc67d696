"""Holds a scenario's figures to the limits in [accept]."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.spans import parse_span
from phiq.core.formats.spec_accept import Accept
from phiq.core.model.gate import LimitCheck, Scenario, Unit
from phiq.core.words import key, listing
from phiq.designer.gate.runs import Base, Run
from phiq.logs.files.sources import stem

_NEEDS = {
    "max_miss": "rows that should alarm",
    "max_false_alarm": "rows that should not alarm",
    "max_error": "classes or levels",
    "max_false_alarms_per_day": "times, rows that should not alarm, and no trigger",
    "min_caught": "events",
    "max_lost_events": "events",
    "max_delay": "events and, for a time, a time column with a unit such as `time (ms)`",
    "max_rmse": "a design that estimates a number",
}


def _is_called(scenario: str, name: str) -> bool:
    return key(name) in map(key, (scenario, str(Path(scenario)), Path(scenario).name, stem(scenario)))


def own_limits(accept: Accept, scenario: str) -> dict[str, float | str]:
    tables = (table for name, table in accept.scenario.items() if _is_called(scenario, name))
    return {name: limit for table in tables for name, limit in table.stated.items()}


def check_usable(accept: Accept, scenarios: Sequence[str], has_old: bool) -> None:
    """Refuse, before any log is read, what could not be honoured."""
    for name in accept.scenario:
        if not any(_is_called(each, name) for each in scenarios):
            raise InputError(
                f"the spec has [accept.scenario.{name}], but the scenarios are {listing(scenarios)}; "
                "give that log too, or correct the name"
            )
    stated = {name for table in (accept, *accept.scenario.values()) for name in table.stated}
    relative = {
        "same_inputs": accept.same_inputs,
        "tolerance": accept.tolerance is not None,
        "max_lost_events": "max_lost_events" in stated,
    }
    if not has_old and (keys := [name for name, given in relative.items() if given]):
        raise InputError(f"[accept] has {keys[0]}, which compares two designs; give the shipped one with --against")
    if not (has_old or stated):
        raise InputError("the spec sets no limit in [accept]; add one, such as max_miss = 0.05, or give --against")


def check_measured(accept: Accept, scenarios: Sequence[Scenario]) -> None:
    """Refuse a limit that nothing was held to, since it would always pass."""
    for name in accept.stated:
        checks = [check for each in scenarios for check in each.limits if check.key == name]
        if all(check.value is None and check.passed for check in checks):
            raise InputError(f"[accept] has {name}, which needs {_NEEDS[name]}; add such a log, or leave it out")
    for each in scenarios:
        for check in each.limits:
            if check.value is None and check.passed and check.key in own_limits(accept, each.name):
                raise InputError(f"[accept] has {check.key} for {each.name}, and it needs {_NEEDS[check.key]}")


def limit_checks(
    limits: dict[str, float | str], base: Base, run: Run, lost: int | None, *, decides: bool
) -> Iterator[LimitCheck]:
    """Check each limit on the new design's run. `decides` is whether it has classes or levels."""
    values: dict[str, float | None] = {}
    if decides:
        errors = {"max_miss": run.wrong[run.truth > 0], "max_false_alarm": run.wrong[run.truth == 0]}
        shares = errors | {"max_error": run.wrong, "min_caught": ~np.isnan(base.delays(run)) * 1.0}
        values = {name: float(own.mean()) for name, own in shares.items() if len(own)}
        values |= {"max_false_alarms_per_day": run.per_day, "max_lost_events": lost if len(base.events[0]) else None}
    if run.squares is not None:
        values["max_rmse"] = float(np.sqrt(run.squares.mean()))
    units: dict[str, Unit] = {"max_rmse": "target", "max_lost_events": "count", "max_false_alarms_per_day": "count"}
    for name, limit in limits.items():
        if isinstance(limit, str):
            yield _delay_check(limit, base, run, decides)
            continue
        value = values.get(name)
        within = value is None or (value >= limit - 1e-9 if name.startswith("min_") else value <= limit * (1 + 1e-9))
        yield LimitCheck(key=name, unit=units.get(name, "share"), limit=limit, value=value, passed=within)


def _delay_check(text: str, base: Base, run: Run, decides: bool) -> LimitCheck:
    """Check the longest delay. A design that catches no event fails, though it has no delay."""
    span, period = parse_span(text, "max_delay"), base.log.period_ms
    unit: Unit = "seconds" if span.is_time else "rows"
    check = LimitCheck(key="max_delay", unit=unit, limit=span.samples(1000), value=None, passed=True)
    if not (decides and len(delays := base.delays(run))) or (span.is_time and not period):
        return check
    if np.isnan(delays).all():
        return check.replace(passed=False)
    longest = float(np.nanmax(delays)) * (period / 1000 if period and span.is_time else 1)
    return check.replace(value=longest, passed=longest <= check.limit * (1 + 1e-9))
