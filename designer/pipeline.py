"""Makes a Design from a log and a spec. The kind of design is chosen here, and kinds/ has the steps of each."""

import logging
from functools import partial

from phiq.core.errors import InputError
from phiq.core.formats import combinations
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.wake import Wake
from phiq.core.reference.drift import spread_of
from phiq.designer.assessment.verdict import judged
from phiq.designer.constraints.budget import within_budget
from phiq.designer.constraints.sensor_costs import design_at_costs
from phiq.designer.kinds.anomaly import ANOMALY
from phiq.designer.kinds.classes import CLASSES
from phiq.designer.kinds.job import Job
from phiq.designer.kinds.learning import LEARNING
from phiq.designer.kinds.number import NUMBER
from phiq.designer.problem.period import at_log_period
from phiq.designer.site.zeroing import zeroing
from phiq.designer.windows.wake import scheduled_setup
from phiq.logs.joining import joined

logger = logging.getLogger(__name__)

PARALLEL_READINGS = 5_000  # with fewer readings, starting workers costs more than it saves


def design_log(log: Log, spec: Spec, *, assess: bool = True, jobs: int | None = -1, wake: Wake | None = None) -> Design:
    """Make a design from a log and a spec, with its figures and its verdict.

    `assess` asks for held-out figures. `jobs` is joblib's `n_jobs`, for the folds. With `wake_on_motion`, `wake` is the
    chip's interrupt, whose threshold is then set from the log.
    """
    if any(each.cost for each in spec.channel.values()):
        return design_at_costs(log, spec, partial(design_log, jobs=jobs, wake=wake))
    kind = LEARNING if spec.learn else ANOMALY if spec.anomaly else NUMBER if spec.target else CLASSES
    log = joined(log, spec)
    spec = at_log_period(spec, log)
    labels, spec = kind.labels(log, spec), _combined(spec, log)
    zeroed = zeroing(log, spec) if spec.zero else None
    problem = kind.prepare(zeroed.log if zeroed else log, spec, assess or spec.tune)
    setup = scheduled_setup(problem.columns, log, wake)
    if problem.spec.hold and problem.options.hold == 1:
        logger.warning(f"hold changes nothing, because {spec.hold} is within one sample, and every decision lasts that")
    if assess and not problem.folds.total:
        logger.warning(f"{kind.too_short}, so nothing was tuned or held out; log more")
    large = problem.sample.codes.size > PARALLEL_READINGS or len(problem.columns.inputs) > 8
    job = Job(kind, log, setup, jobs if spec.tune and large else None, zeroed)
    design, made = within_budget(job.tune, job.make, kind.smaller, problem, assess)
    design = judged(design.replace(name=spec.name, labels=labels, setup=setup, made=made))
    sampled = log.unaveraged or log
    design = design.with_inputs(map(sampled.with_range, design.inputs))
    if assess:
        design = design.replace(made=design.made and design.made.replace(spread=spread_of(design, sampled)))
    return kind.advised(design, log)


def _combined(spec: Spec, log: Log) -> Spec:
    """Refuse options that conflict, now that the log's classes are known, and note those that give way."""
    used = spec.in_use | ({combinations.MANY_CLASSES} if log.labels.others else set())
    if reason := combinations.refusal(used):
        raise InputError(reason)
    notes = dict(combinations.overruled(used))
    for note in notes.values():
        logger.warning(note)
    return spec.model_copy(update={"randomise": False}) if "randomise" in notes else spec
