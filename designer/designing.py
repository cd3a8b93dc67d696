"""A log and a spec to a Design, with its held-out figures."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from phiq.core.design import Bools, Channel, Design, Floats
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.made import Made, Rates
from phiq.core.spec import ChannelSpec, Spec
from phiq.designer.bounds import bounds
from phiq.designer.brief import RIDGES, Brief, Cap, Group
from phiq.designer.capping import cap_figures, capped_by_bias, proof_rows
from phiq.designer.cusum import with_cusum
from phiq.designer.finish import untuned
from phiq.designer.folds import FEWEST_FOLDS, assign_folds, is_sorted
from phiq.designer.gaps import as_received, scrambled, with_missing
from phiq.designer.heldout import evenly_spaced, held_out_figures
from phiq.designer.losses import LOGISTIC
from phiq.designer.nodes import networked, on_nodes, silence_figures
from phiq.designer.objectives import find_objective
from phiq.designer.realise import realise
from phiq.designer.robust import blurred
from phiq.designer.rounding import round_model
from phiq.designer.sample import Sample
from phiq.designer.scales import choose_scales
from phiq.designer.tuning import TUNING_ROWS, Winner, tune

logger = logging.getLogger(__name__)

FOLD_ROWS = 50_000  # the most that a fold's design is fitted on
PARALLEL_READINGS = 5_000  # below which starting workers costs more than it saves


def _blanks(log: Log, specs: Sequence[ChannelSpec]) -> list[Channel]:
    """Each channel with its scale, and no Q yet."""
    scales = choose_scales(log, {n: s.scale for n, s in zip(log.names, specs, strict=True) if s.scale})
    return [
        each.wire(
            Channel(name=name, unit=each.unit or unit, scale=scale, thresholds=(), symbols=(0,)),
            whole=not each.pin or not np.any(readings % 1),
        )
        for name, unit, scale, each, readings in zip(log.names, log.units, scales, specs, log.readings.T, strict=True)
    ]


def _costs(positive: Bools, spec: Spec) -> Floats:
    """What a wrong decision on each row costs, scaled so that the classes count as the prior says."""
    logged = np.count_nonzero(positive) / len(positive)
    prior = spec.prior or logged
    costs = np.array([spec.false_alarm_cost * (1 - prior) / (1 - logged), spec.miss_cost * prior / logged])
    return costs.take(positive.view(np.uint8))


def _stood_in(log: Log, seed: int) -> tuple[Log, Bools | None]:
    """The log with each empty cell filled from elsewhere in its column, and where those were."""
    if not (absent := np.isnan(log.readings)).any():
        return log, None
    readings, rng = log.readings.copy(order="F"), np.random.default_rng(seed)
    for column, gaps in zip(readings.T, absent.T, strict=True):
        column[gaps] = rng.choice(column[~gaps], gaps.sum())
    return replace(log, readings=readings), absent


def _brief(spec: Spec, specs: Sequence[ChannelSpec], sample: Sample, groups: tuple[Group, ...]) -> Brief:
    most = {c: group.total_bits for group in groups for c in group.channels if group.total_bits}
    levels = tuple(1 << min(each.bits or spec.bits, most.get(c, 8)) for c, each in enumerate(specs))
    return Brief(
        levels=levels,
        loss=LOGISTIC if spec.loss is None else find_objective(spec.loss, sample, levels),
        fusion=spec.fusion,
        cells=spec.cells,
        total_bits=spec.total_bits,
        ridges=RIDGES if spec.ridge is None else (spec.ridge,),
        seed=spec.seed,
        bayes="ignore" if spec.loss is not None else "keep" if spec.tune else "exact",
        cap=Cap(spec.max_false_alarm, spec.confidence, spec.randomise) if spec.max_false_alarm else None,
        contamination=spec.contamination,
        noise=tuple(spec.noise if each.noise is None else each.noise for each in specs),
        groups=groups,
        missing=spec.allows_missing,
        packet_loss=spec.packet_loss,
        randomise=spec.randomise,
    )


def _weighted_for_cap(sample: Sample, brief: Brief, cap: Cap) -> Sample:
    """Price a false alarm so that the cheapest rule is about at the cap, and thresholds gather where they matter."""
    rows = sample.thinned(TUNING_ROWS // 4, brief.seed)[0]
    pilot = untuned(rows, Brief(tuple(max(n, 4) for n in brief.levels), fusion="additive", ridges=RIDGES[1:])).model
    price = np.exp(np.clip(np.quantile(pilot.score(rows.codes[~rows.positive]), 1 - cap.rate), -4, 4))
    weight = np.where(sample.positive, 1, price) * sample.weight
    return replace(sample, weight=weight / weight.mean())


def _decide_fold(
    sample: Sample, test: Bools, brief: Brief, winner: Winner | None, blanks: Sequence[Channel], proof: Sample | None
) -> tuple[Floats, Floats]:
    """Alarms on the test rows by a design made without them, and by evenly spaced thresholds."""
    rows = sample.rows(~test).thinned(FOLD_ROWS, brief.seed)[0]
    fit, ours = realise(rows, brief, winner, blanks, proof)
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
    return ours.alarms(as_received(unseen, ours, brief).codes), uniform.alarms(
        as_received(unseen, uniform, always).codes
    )


def design_log(log: Log, spec: Spec, *, assess: bool = True, jobs: int | None = -1) -> Design:
    """`assess` asks for held-out figures. `jobs` is joblib's `n_jobs`, for the folds."""
    offered = log.names
    log, groups = on_nodes(log, spec)
    logged, (log, absent) = log, _stood_in(log, spec.seed) if spec.allows_missing else (log, None)
    assert log.positive is not None
    specs = spec.channel_specs(log.names, offered)
    blanks = _blanks(log, specs)
    codes, notes = log.scaled(blanks)
    for note in notes:
        logger.warning(note)
    cost, files = _costs(log.positive, spec), log.files
    whole = Sample(codes, log.positive, cost / cost.mean(), absent)
    if shuffled := is_sorted(codes, log.positive):
        order = np.random.RandomState(spec.seed % 2**32).permutation(len(whole))
        whole, cost, files = whole.rows(order), cost[order], np.zeros_like(files)
    sample, proof, brief = whole, None, _brief(spec, specs, whole, groups)
    if spec.false_alarm_every and brief.loss.phi is not LOGISTIC.phi:
        raise InputError(f"a CUSUM adds up log odds, which the {brief.loss.name} loss does not give; leave out --loss")
    if brief.cap:
        if (spared := proof_rows(whole.positive, brief.cap)).any():
            sample, proof, files = whole.rows(~spared), whole.rows(spared), files[~spared]
        sample = _weighted_for_cap(sample, brief, brief.cap)
        cost = _costs(sample.positive, Spec(prior=0.5))  # so that to beat guessing is to detect more than at random
    folds = assign_folds(sample.positive, files) if assess or spec.tune else None
    if folds is None and assess:
        logger.warning(f"a class has under {FEWEST_FOLDS} rows, so nothing was tuned or held out; log more")
    if folds and shuffled:
        folds = folds._replace(how="shuffled rows, since the log is sorted")
    jobs = jobs if spec.tune and (codes.size > PARALLEL_READINGS or codes.shape[1] > 8) else None
    winners = {}
    if folds and spec.tune:
        noisy = blurred(sample, brief.noise, blanks, brief.seed, 0) if any(brief.noise) else sample
        noisy = scrambled(noisy, brief) if brief.packet_loss else noisy
        winners = tune(noisy, folds, brief, assess, jobs)

    logger.info("Fitting the design")
    winner = winners.get(())
    by_row = brief.cap or brief.missing or any(brief.noise) or (winner and winner.plan.origin == "shaken")
    merged, counts = (sample, None) if by_row else sample.merged()
    fit, rounded = realise(merged, brief, winner, blanks, proof)
    whole, merged = (as_received(each, rounded, brief) for each in (whole, merged))
    trained = whole if counts is None else merged
    held_out = None
    if folds and assess:
        logger.info("Measuring it on held-out rows")
        tests = [folds.of_row == each for each in range(folds.total)]
        tasks = (delayed(_decide_fold)(sample, t, brief, winners.get((k,)), blanks, proof) for k, t in enumerate(tests))
        alarms = np.empty((2, len(sample)))
        for test, decided in zip(tests, Parallel(jobs)(tasks), strict=True):
            alarms[:, test] = decided
        held_out = held_out_figures(alarms[0], alarms[1], sample.positive, cost, folds)
    used = [channel.name for channel in rounded.design.channels]
    made = Made(
        loss=brief.loss.name,
        fusion="table" if fit.plan.table else "pairs" if fit.model.interactions else "additive",
        search=fit.search,
        solver=fit.solver,
        ridge=fit.plan.ridge,
        candidates=winners[()].rivals if winners else 1,
        score_unit=rounded.unit,
        unused=tuple(name for name in offered if name not in used),
        training=Rates.of(rounded.alarms(trained.codes), trained.positive, counts),
        held_out=held_out,
        bounds=bounds(rounded, merged, counts, brief, held_out),
        cap=cap_figures(rounded, whole, brief.cap) if brief.cap else None,
        contamination=spec.contamination or None,
        packet_loss=spec.packet_loss or None,
    )
    design = rounded.design.replace(name=spec.name, labels=log.labels)
    if groups:
        design = networked(design, rounded, groups, spec)
        made = made.replace(silence=silence_figures(design, rounded, groups, logged.codes(design)[0]))
    if every := spec.samples_between_false_alarms:
        odds = rounded.unit * np.log(sample.weight[sample.positive].sum() / sample.weight[~sample.positive].sum())
        design, alarming = with_cusum(design, rounded.answer(whole.codes).score, whole.positive, odds, every)
        made = made.replace(cusum=alarming)
    return spec.set_up(design.replace(made=made))
