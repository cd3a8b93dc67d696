"""A log and a spec to a Design, with its held-out figures."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core import reference
from phiq.core.design import Bools, Channel, Design, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.made import HeldOut, Made, Rates
from phiq.core.spec import ChannelSpec, Spec
from phiq.designer.brief import RIDGES, Brief
from phiq.designer.finish import Fit, finish, untuned
from phiq.designer.folds import FEWEST_FOLDS, assign_folds
from phiq.designer.losses import LOGISTIC, find_loss
from phiq.designer.rounding import round_model
from phiq.designer.sample import Sample
from phiq.designer.scales import choose_scales
from phiq.designer.tuning import LeftOut, tune

logger = logging.getLogger(__name__)

FOLD_ROWS = 50_000  # the most that a fold's design is fitted on
PARALLEL_CELLS = 5_000  # readings below which starting workers costs more than it saves


def _channel_specs(log: Log, spec: Spec) -> list[ChannelSpec]:
    stated = {name.strip().casefold(): each for name, each in spec.channel.items()}
    if strays := stated.keys() - {name.casefold() for name in (*log.names, *spec.ignore)}:
        raise InputError(f"the spec has [channel.{min(strays)}], but the channels are {', '.join(log.names)}")
    return [stated.get(name.casefold(), ChannelSpec()) for name in log.names]


def _blanks(log: Log, specs: Sequence[ChannelSpec]) -> list[Channel]:
    """Each channel with its scale, and no Q yet."""
    scales = choose_scales(log, {n: s.scale for n, s in zip(log.names, specs, strict=True) if s.scale})
    return [
        Channel(name=name, unit=each.unit or unit, scale=scale, thresholds=(), symbols=(0,))
        for name, unit, scale, each in zip(log.names, log.units, scales, specs, strict=True)
    ]


def _weights(positive: Bools, spec: Spec) -> Floats:
    """Each row's weight under the prior and the costs, with a mean of 1."""
    logged = float(positive.mean())
    prior = spec.prior or logged
    weight = np.where(
        positive, spec.miss_cost * prior / logged, spec.false_alarm_cost * (1 - prior) / (1 - logged)
    )
    return np.asarray(weight / weight.mean())


@dataclass(frozen=True)
class _Job:
    sample: Sample
    brief: Brief
    blanks: list[Channel]
    name: str

    def rounded(self, fit: Fit, sample: Sample) -> tuple[Design, float]:
        return round_model(fit.model, sample, self.brief.loss, self.blanks, self.name)

    def decide(self, design: Design, codes: Ints) -> Ints:
        names = [blank.name for blank in self.blanks]
        return reference.answer(design, codes[:, [names.index(c.name) for c in design.channels]]).decision


def design_log(log: Log, spec: Spec, *, assess: bool = True, jobs: int | None = -1) -> Design:
    """`assess` asks for held-out figures. `jobs` is joblib's `n_jobs`, for the folds."""
    assert log.positive is not None
    specs = _channel_specs(log, spec)
    blanks = _blanks(log, specs)
    codes, notes = log.scaled(blanks)
    for note in notes:
        logger.warning(note)
    sample = Sample(codes, log.positive, _weights(log.positive, spec))
    brief = Brief(
        levels=tuple(1 << (each.bits or spec.bits) for each in specs),
        loss=find_loss(spec.loss) if spec.loss else LOGISTIC,
        fusion=spec.fusion,
        cells=spec.cells,
        total_bits=spec.total_bits,
        ridges=RIDGES if spec.ridge is None else (spec.ridge,),
        seed=spec.seed,
    )
    job = _Job(sample, brief, blanks, spec.name)
    split = assign_folds(log.positive, log.files) if assess or spec.tune else None
    if split is None and assess:
        logger.warning(f"a class has under {FEWEST_FOLDS} rows, so nothing was tuned or held out; log more")
    winners = {}
    if split and spec.tune:
        logger.info("Trying designs on the folds")
        winners = {
            left: rest
            for left, *rest in tune(
                sample, split[0], brief, assess, jobs if codes.size > PARALLEL_CELLS else None
            )
        }

    def fit(left: LeftOut, rows: Sample) -> Fit:
        return finish(rows, brief, *winners[left][:2]) if winners else untuned(rows, brief)

    logger.info("Fitting the design")
    final = fit((), sample)
    design, unit = job.rounded(final, sample)
    held_out = None
    if split and assess:
        logger.info("Measuring it on held-out rows")
        fold, how = split
        decision = np.empty(len(sample), dtype=np.int64)
        for each in range(fold.max() + 1):
            rows = sample.rows(fold != each).thinned(FOLD_ROWS, spec.seed)[0]
            decision[fold == each] = job.decide(job.rounded(fit((each,), rows), rows)[0], codes[fold == each])
        errors = np.bincount(fold, decision != log.positive) / np.bincount(fold)
        held_out = HeldOut(**dict(Rates.of(decision, log.positive)), folds=how, fold_errors=errors.tolist())
    joint = [table for table in design.tables if len(table.channels) > 1]
    made = Made(
        loss=brief.loss.name,
        fusion="table" if final.plan.table else "pairs" if joint else "additive",
        search=final.search,
        solver=final.solver,
        ridge=final.plan.ridge,
        candidates=winners[()][2] if winners else 1,
        score_unit=unit,
        unused=tuple(name for name in log.names if name not in {c.name for c in design.channels}),
        training=Rates.of(job.decide(design, codes), log.positive),
        held_out=held_out,
    )
    return design.replace(labels=log.labels, made=made)
