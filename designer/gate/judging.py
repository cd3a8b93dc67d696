"""The gate's steps: measure each scenario, and then judge them all."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.formats.spec_accept import Accept
from phiq.core.model.design import Design
from phiq.core.model.gate import Entrant, Gate, LostEvent, Scenario, Timeline
from phiq.core.reference.costs import cost_of, design_cost
from phiq.designer.gate.comparable import decide_alike, rewiring
from phiq.designer.gate.figures import Measure, class_measures, number_measures, pooled
from phiq.designer.gate.limits import check_measured, limit_checks, own_limits
from phiq.designer.gate.paired import SignFlips, Tally, level_for
from phiq.designer.gate.runs import Base, Reading, Run, on_one_base, source_of, where_all_are_ready
from phiq.logs.fingerprint import was_trained_on
from phiq.wording.sentences import class_titles

logger = logging.getLogger(__name__)

PARTS = 300  # of a timeline
TOGETHER = "all together"


@dataclass(frozen=True)
class Measured:
    scenario: Scenario
    """The scenario without its figures, whose outcomes depend on how many tests the whole gate makes."""
    measures: list[Measure]
    timeline: Timeline


def measure(name: str, readings: list[Reading], accept: Accept) -> Measured:
    """Measure one scenario, as read by the new design and then by the old one, if there is one."""
    new, old = readings[0].design, readings[-1].design
    base, runs = on_one_base(readings)
    measures, lost = [*number_measures(base, runs)], np.empty(0, np.int64)
    if alike := decide_alike(new, old):
        measures += class_measures(base, where_all_are_ready(readings, base, runs), new.labels.names)
        lost = np.flatnonzero(np.isnan(base.delays(runs[0])) & ~np.isnan(base.delays(runs[-1])))
    elif new.has_levels or old.has_levels:
        logger.warning("the designs have different levels, so only their numbers are compared")
    limits = accept.stated | own_limits(accept, name)
    trained = [was_trained_on(each.design, each.log) for each in readings]
    scenario = Scenario(
        name=name,
        rows=int(base.log.counted.sum()),
        trained=trained[0],
        old_trained=trained[1] if len(trained) > 1 else None,
        figures=(),
        limits=[*limit_checks(limits, base, runs[0], len(lost) if alike else None, decides=decide_alike(new, new))],
        lost_events=[*_lost_events(base, lost, class_titles(new))],
    )
    return Measured(scenario, measures, _timeline(base, runs, base.events[0][lost]))


def judge(new: Design, old: Design | None, measured: Sequence[Measured], accept: Accept) -> Gate:
    check_measured(accept, [each.scenario for each in measured])
    unseen = [each for each in measured if not each.scenario.trained]
    joined = pooled([each.measures for each in unseen]) if old and len(unseen) > 1 else []
    tests = [*(each for own in measured for each in own.measures), *joined] if old else []
    level = level_for([(SignFlips(*each.tallies), each.allowed(accept.tolerance)) for each in tests])

    def with_figures(scenario: Scenario, measures: Sequence[Measure]) -> Scenario:
        return scenario.replace(figures=[each.change(accept.tolerance, level) for each in measures])

    together = Scenario(name=TOGETHER, rows=sum(each.scenario.rows for each in unseen), trained=False, figures=())
    return Gate(
        new=_entrant(new),
        old=old and _entrant(old),
        target_unit=new.target and new.target.unit,
        scenarios=[with_figures(each.scenario, each.measures) for each in measured],
        together=with_figures(together, joined) if joined else None,
        rewiring=[*rewiring(new, old)] if old and accept.same_inputs else None,
    )


def _entrant(design: Design) -> Entrant:
    cost, inputs = design_cost(design), [each.name for each in design.inputs]
    cycles = round(cost_of(design).cycles) if design.window else cost.cycles  # as in the design's summary
    return Entrant(name=design.name, hash=design.hash, inputs=inputs, flash=cost.flash, cycles=cycles)


def _lost_events(base: Base, lost: Ints, names: Sequence[str]) -> Iterator[LostEvent]:
    (source, places), period = source_of(base.log), base.log.period_ms
    seconds = source.seconds
    for first, last in zip(*(each[lost].tolist() for each in base.events), strict=True):
        row, rows = places[first], last - first + 1
        yield LostEvent(
            file=source.paths[source.recordings[row]],
            line=int(source.lines[row]),
            time=_time(seconds[row], source.dated, bool(period)),
            label=names[base.log.classes[first]],
            rows=rows,
            seconds=period and rows * period / 1000,
        )


def _time(seconds: float, dated: bool, has_unit: bool) -> str | None:
    if not np.isfinite(seconds):
        return None
    if dated:
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat(" ", "seconds")
    return f"{round(seconds, 3):.14g}{' s' if has_unit else ''}"


def _timeline(base: Base, runs: Sequence[Run], lost: Ints) -> Timeline:
    rows = len(base.log.classes)
    span = max(run.span for run in runs)
    edges = np.linspace(0, rows, min(PARTS, max(rows // span, 1)) + 1, dtype=np.int64)

    def along(errors: Floats, places: Ints) -> Floats:
        tally = Tally.of(errors, places, edges[:-1])
        return np.asarray(tally.errors / tally.counts.clip(1))

    errors = [along(r.wrong, r.middles) if r.squares is None else np.sqrt(along(r.squares, r.middles)) for r in runs]
    events = along(base.is_event.astype(float), np.arange(rows)) if len(base.events[0]) else None
    times = base.log.times[edges[:-1]] if base.log.dated and base.log.times is not None else None
    return Timeline(edges, times, events, errors[0], errors[1] if len(errors) > 1 else None, lost)
