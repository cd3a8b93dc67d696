"""A log and a spec, made ready for the search."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Bools, Floats
from phiq.core.errors import InputError
from phiq.core.formats.spec import ChannelSpec, Spec
from phiq.core.logs.log import Log
from phiq.core.model.channels import Channel
from phiq.core.model.inputs import Input
from phiq.designer.constraints.false_alarms import proof_rows
from phiq.designer.losses.builtin import LOGISTIC
from phiq.designer.losses.objectives import find_objective
from phiq.designer.problem.folds import Folds, assign_folds, is_sorted
from phiq.designer.problem.nodes import on_nodes
from phiq.designer.problem.options import RIDGES, Brief, Cap, Group
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.scales import choose_scales
from phiq.designer.search.refinement import untuned
from phiq.designer.search.selection import TUNING_ROWS

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    brief: Brief
    blanks: list[Channel]
    whole: Sample
    """Every row, at the user's prior and costs."""
    sample: Sample
    """The rows to design from, weighted for the search."""
    proof: Sample | None
    """The rest, if some are kept to vouch for a cap."""
    cost: Floats
    """Of a wrong decision on each of the sample's rows."""
    folds: Folds | None
    """None if they are not wanted, or a class is too small for them."""


def _blanks(log: Log, specs: Sequence[ChannelSpec]) -> list[Channel]:
    """Each channel with its scale, and no Q yet."""
    scales = choose_scales(log, {n: s.scale for n, s in zip(log.names, specs, strict=True) if s.scale})
    return [
        each.wire(
            Channel.raw(Input(name=name, unit=each.unit or unit, scale=scale)),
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


def set_task(log: Log, spec: Spec, folded: bool) -> Task:
    offered = log.names
    log, groups = on_nodes(log, spec)
    log, absent = _stood_in(log, spec.seed) if spec.allows_missing else (log, None)
    specs = spec.channel_specs(log.names, offered)
    blanks = _blanks(log, specs)
    codes, notes = log.scaled([blank.feature.input for blank in blanks])
    for note in notes:
        logger.warning(note)
    cost, files = _costs(log.positive, spec), log.recordings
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
    folds = assign_folds(sample.positive, files) if folded else None
    if folds and shuffled:
        folds = folds._replace(how="shuffled rows, since the log is sorted")
    return Task(brief, blanks, whole, sample, proof, cost, folds)
