"""A log and a spec to a Design, with its held-out figures."""

import logging
from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed

from phiq.core.design import Bools, Channel, Design, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.made import Made, Rates
from phiq.core.spec import ChannelSpec, Spec
from phiq.designer.bounds import bounds
from phiq.designer.brief import RIDGES, Brief
from phiq.designer.finish import Fit, finish, untuned
from phiq.designer.folds import FEWEST_FOLDS, assign_folds
from phiq.designer.heldout import evenly_spaced, held_out_figures
from phiq.designer.losses import LOGISTIC, find_loss
from phiq.designer.rounding import round_model
from phiq.designer.sample import Sample
from phiq.designer.scales import choose_scales
from phiq.designer.tuning import Winner, tune

logger = logging.getLogger(__name__)

FOLD_ROWS = 50_000  # the most that a fold's design is fitted on
PARALLEL_READINGS = 5_000  # below which starting workers costs more than it saves


def _channel_specs(log: Log, spec: Spec) -> list[ChannelSpec]:
    stated = {name.strip().casefold(): each for name, each in spec.channel.items()}
    strays = stated.keys() - {name.casefold() for name in (*log.names, *spec.ignore)}
    if strays and not spec.channels:
        raise InputError(
            f"the spec has [channel.{min(strays)}], but the channels are {', '.join(log.names)}; "
            "correct the name, or add it to `ignore`"
        )
    return [stated.get(name.casefold(), ChannelSpec()) for name in log.names]


def _blanks(log: Log, specs: Sequence[ChannelSpec]) -> list[Channel]:
    """Each channel with its scale, and no Q yet."""
    scales = choose_scales(log, {n: s.scale for n, s in zip(log.names, specs, strict=True) if s.scale})
    return [
        Channel(name=name, unit=each.unit or unit, scale=scale, thresholds=(), symbols=(0,))
        for name, unit, scale, each in zip(log.names, log.units, scales, specs, strict=True)
    ]


def _costs(positive: Bools, spec: Spec) -> Floats:
    """What a wrong decision on each row costs, scaled so that the classes count as the prior says."""
    logged = float(positive.mean())
    prior = spec.prior or logged
    return np.where(positive, spec.miss_cost * prior / logged, spec.false_alarm_cost * (1 - prior) / (1 - logged))


def _brief(spec: Spec, specs: Sequence[ChannelSpec]) -> Brief:
    return Brief(
        levels=tuple(1 << (each.bits or spec.bits) for each in specs),
        loss=find_loss(spec.loss) if spec.loss else LOGISTIC,
        fusion=spec.fusion,
        cells=spec.cells,
        total_bits=spec.total_bits,
        ridges=RIDGES if spec.ridge is None else (spec.ridge,),
        seed=spec.seed,
    )


def _fit(sample: Sample, brief: Brief, winner: Winner | None) -> Fit:
    return finish(sample, brief, winner.plan, winner.model) if winner else untuned(sample, brief)


def _decide_fold(
    sample: Sample, test: Bools, brief: Brief, winner: Winner | None, blanks: Sequence[Channel]
) -> tuple[Ints, Ints]:
    """Decisions on the test rows by a design made without them, and by evenly spaced thresholds."""
    rows = sample.rows(~test).thinned(FOLD_ROWS, brief.seed)[0]
    model = _fit(rows, brief, winner).model
    levels = {c: q.levels for c, q in model.quantizers.items()} if brief.total_bits else dict(enumerate(brief.levels))
    ours, uniform = (round_model(m, rows, brief.loss, blanks) for m in (model, evenly_spaced(rows, levels, brief.loss)))
    return ours.answer(sample.codes[test]).decision, uniform.answer(sample.codes[test]).decision


def design_log(log: Log, spec: Spec, *, assess: bool = True, jobs: int | None = -1) -> Design:
    """`assess` asks for held-out figures. `jobs` is joblib's `n_jobs`, for the folds."""
    assert log.positive is not None
    specs = _channel_specs(log, spec)
    blanks, brief = _blanks(log, specs), _brief(spec, specs)
    codes, notes = log.scaled(blanks)
    for note in notes:
        logger.warning(note)
    weight = _costs(log.positive, spec)
    sample = Sample(codes, log.positive, weight / weight.mean())
    folds = assign_folds(log.positive, log.files) if assess or spec.tune else None
    if folds is None and assess:
        logger.warning(f"a class has under {FEWEST_FOLDS} rows, so nothing was tuned or held out; log more")
    jobs = jobs if spec.tune and (codes.size > PARALLEL_READINGS or codes.shape[1] > 8) else None
    winners = tune(sample, folds, brief, assess, jobs) if folds and spec.tune else {}

    logger.info("Fitting the design")
    fit = _fit(sample, brief, winners.get(()))
    rounded = round_model(fit.model, sample, brief.loss, blanks)
    held_out = None
    if folds and assess:
        logger.info("Measuring it on held-out rows")
        tests = [folds.of_row == each for each in range(folds.total)]
        tasks = (delayed(_decide_fold)(sample, t, brief, winners.get((k,)), blanks) for k, t in enumerate(tests))
        decisions = np.empty((2, len(sample)), dtype=np.int64)
        for test, decided in zip(tests, Parallel(jobs)(tasks), strict=True):
            decisions[:, test] = decided
        held_out = held_out_figures(decisions[0], decisions[1], log.positive, weight, folds)
    made = Made(
        loss=brief.loss.name,
        fusion="table" if fit.plan.table else "pairs" if fit.model.interactions else "additive",
        search=fit.search,
        solver=fit.solver,
        ridge=fit.plan.ridge,
        candidates=winners[()].rivals if winners else 1,
        score_unit=rounded.unit,
        unused=tuple(name for c, name in enumerate(log.names) if c not in rounded.columns),
        training=Rates.of(rounded.answer(codes).decision, log.positive),
        held_out=held_out,
        bounds=bounds(rounded, sample, brief, held_out),
    )
    return rounded.design.replace(name=spec.name, labels=log.labels, made=made)
