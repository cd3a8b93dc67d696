"""A log and a spec to a Design, with its held-out figures."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from phiq.core.arrays import Bools, Floats
from phiq.core.formats.spec import Spec
from phiq.core.logs.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import HeldOut, Provenance, Rates
from phiq.designer.assessment.bounds import bounds
from phiq.designer.assessment.held_out import evenly_spaced, held_out_figures
from phiq.designer.constraints.cusum import with_cusum
from phiq.designer.constraints.false_alarms import cap_figures, capped_by_bias
from phiq.designer.problem.folds import FEWEST_FOLDS, Folds
from phiq.designer.problem.nodes import networked, silence_figures
from phiq.designer.problem.options import RIDGES, Group
from phiq.designer.problem.problem import Task, set_task
from phiq.designer.realise import realise
from phiq.designer.robustness.missing import as_received, scrambled, with_missing
from phiq.designer.robustness.noise import blurred
from phiq.designer.search.rounding import round_model
from phiq.designer.search.selection import LeftOut, Winner, tune

logger = logging.getLogger(__name__)

FOLD_ROWS = 50_000  # the most that a fold's design is fitted on
PARALLEL_READINGS = 5_000  # below which starting workers costs more than it saves


def _decide_fold(task: Task, test: Bools, winner: Winner | None) -> tuple[Floats, Floats]:
    """Alarms on the test rows by a design made without them, and by evenly spaced thresholds."""
    sample, brief, blanks = task.sample, task.brief, task.blanks
    rows = sample.rows(~test).thinned(FOLD_ROWS, brief.seed)[0]
    fit, ours = realise(rows, brief, winner, blanks, task.proof)
    levels = {c: q.levels - brief.missing for c, q in fit.model.quantizers.items()}
    even = evenly_spaced(rows, levels if brief.budgeted else dict(enumerate(brief.levels)), brief.loss)
    always = replace(brief, groups=tuple(Group(group.channels) for group in brief.groups))
    if brief.missing:
        uniform = with_missing(rows, even, always, blanks, RIDGES[0], polish=False)[0]
    else:
        uniform = round_model(even, rows, brief.loss, blanks)
    if brief.cap:
        uniform = capped_by_bias(uniform, as_received(rows, uniform, always), brief.cap)
    unseen = sample.rows(test)
    received = as_received(unseen, ours, brief), as_received(unseen, uniform, always)
    return ours.alarms(received[0].codes), uniform.alarms(received[1].codes)


def _held_out(task: Task, folds: Folds, winners: Mapping[LeftOut, Winner], jobs: int | None) -> HeldOut:
    logger.info("Measuring it on held-out rows")
    tests = [folds.of_row == each for each in range(folds.total)]
    work = (delayed(_decide_fold)(task, test, winners.get((k,))) for k, test in enumerate(tests))
    alarms = np.empty((2, len(task.sample)))
    for test, decided in zip(tests, Parallel(jobs)(work), strict=True):
        alarms[:, test] = decided
    return held_out_figures(alarms[0], alarms[1], task.sample.positive, task.cost, folds)


def design_log(log: Log, spec: Spec, *, assess: bool = True, jobs: int | None = -1) -> Design:
    """`assess` asks for held-out figures. `jobs` is joblib's `n_jobs`, for the folds."""
    log = log.labelled()
    task = set_task(log, spec, assess or spec.tune)
    sample, brief, folds = task.sample, task.brief, task.folds
    if folds is None and assess:
        logger.warning(f"a class has under {FEWEST_FOLDS} rows, so nothing was tuned or held out; log more")
    jobs = jobs if spec.tune and (sample.codes.size > PARALLEL_READINGS or len(task.blanks) > 8) else None
    winners = {}
    if folds and spec.tune:
        noisy = blurred(sample, brief.noise, task.blanks, brief.seed, 0) if any(brief.noise) else sample
        winners = tune(scrambled(noisy, brief) if brief.packet_loss else noisy, folds, brief, assess, jobs)

    logger.info("Fitting the design")
    winner = winners.get(())
    by_row = brief.cap or brief.missing or any(brief.noise) or (winner and winner.plan.origin == "shaken")
    merged, counts = (sample, None) if by_row else sample.merged()
    fit, rounded = realise(merged, brief, winner, task.blanks, task.proof)
    whole, merged = (as_received(each, rounded, brief) for each in (task.whole, merged))
    trained = whole if counts is None else merged
    held_out = _held_out(task, folds, winners, jobs) if folds and assess else None
    used = [channel.name for channel in rounded.design.channels]
    made = Provenance(
        loss=brief.loss.name,
        fusion="table" if fit.plan.table else "pairs" if fit.model.interactions else "additive",
        search=fit.search,
        solver=fit.solver,
        ridge=fit.plan.ridge,
        candidates=winner.rivals if winner else 1,
        score_unit=rounded.unit,
        unused=tuple(name for name in log.names if name not in used),
        training=Rates.of(rounded.alarms(trained.codes), trained.positive, counts),
        held_out=held_out,
        bounds=bounds(rounded, merged, counts, brief, held_out),
        cap=cap_figures(rounded, whole, brief.cap) if brief.cap else None,
        contamination=spec.contamination or None,
        packet_loss=spec.packet_loss or None,
    )
    design = rounded.design.replace(name=spec.name, labels=log.labels)
    if brief.groups:
        design = networked(design, rounded, brief.groups, spec)
        made = made.replace(silence=silence_figures(design, rounded, brief.groups, log.codes(design)[0]))
    if every := spec.samples_between_false_alarms:
        odds = rounded.unit * np.log(sample.weight[sample.positive].sum() / sample.weight[~sample.positive].sum())
        design, alarming = with_cusum(design, rounded.answer(whole.codes).score, whole.positive, odds, every)
        made = made.replace(cusum=alarming)
    return spec.set_up(design.replace(made=made))
