"""Builds the Problem that the search solves from a log and a spec."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats import combinations
from phiq.core.formats.spans import AUTO
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_tables import ChannelSpec
from phiq.core.log import Log
from phiq.core.model.features import as_input
from phiq.core.model.inputs import Input
from phiq.core.model.provenance import LengthTrial
from phiq.designer.anomaly.problem import for_anomalies, most_glitches
from phiq.designer.network.nodes import on_nodes
from phiq.designer.objectives.losses import LOGISTIC, Objective
from phiq.designer.problem.confidence import holdout_rows
from phiq.designer.problem.folds import Folds, assign_folds, is_sorted, window_folds
from phiq.designer.problem.options import RIDGES, Cap, NodeLimits, SearchOptions
from phiq.designer.problem.sample import Sample, in_rows
from phiq.designer.problem.scales import choose_scales
from phiq.designer.problem.trace import Timeline
from phiq.designer.problem.wild import without_glitches
from phiq.designer.robustness.missing import with_losses_shuffled
from phiq.designer.robustness.noise import noise_augmented
from phiq.designer.search.candidates import Candidate, Search
from phiq.designer.search.prices import Prices
from phiq.designer.search.selection import alarm_scores
from phiq.designer.steps.loss import find_objective
from phiq.designer.windows.auto import choose_length
from phiq.designer.windows.problem import Windows, make_windows

logger = logging.getLogger(__name__)

SEARCH_ROWS, PILOT_ROWS = 20_000, 5_000


@dataclass(frozen=True)
class Problem:
    options: SearchOptions
    inputs: list[Input]
    whole: Sample
    """Every row, weighted by the user's prior and costs."""
    sample: Sample
    """The rows to design from, weighted for the search."""
    holdout: Sample | None
    """The rows kept out of `sample` to test a false-alarm cap, if any."""
    cost: Floats
    """The cost of a wrong decision on each of the sample's rows."""
    folds: Folds | None
    """The folds, or None if they are not wanted or a class is too small for them."""
    timeline: Timeline | None
    """Every row in the order logged. Set only if the rule has memory."""
    prices: Prices
    windows: Windows | None = None
    """Set for a design with a window. Each row is then a window, and each input a feature."""
    lengths: tuple[LengthTrial, ...] | None = None
    """The window lengths that were tried, if phiq chose the length."""

    def varied(self, training: Sample, weighted: Sample, copies_up_to: int = 0) -> Sample:
        """Return `weighted`, which is some of `training`, with the variety that the field will have and the log lacks.

        Added noise repeats the rows, as long as there are then at most `copies_up_to`.
        """
        options, rows = self.options, weighted
        if self.windows and self.windows.varied:
            assert self.sample.place is not None and training.place is not None
            fold = self.folds.of_row if self.folds else np.zeros(len(self.sample), np.int64)
            seen = np.isin(fold, fold[np.isin(self.sample.place, training.place)])
            rows = self.windows.varied.beside(training, weighted, self.sample.place[~seen], options.seed)
        return noise_augmented(rows, options.noise, self.inputs, options.seed, copies_up_to) if options.noisy else rows

    def for_search(self, rows: Sample) -> Sample:
        """Return varied rows as the search sees them: not too many, and with lost packets."""
        rows = rows.thinned(SEARCH_ROWS, self.options.seed)[0]
        return with_losses_shuffled(rows, self.options) if self.options.packet_loss else rows


def _inputs(log: Log, specs: Sequence[ChannelSpec]) -> list[Input]:
    scales = choose_scales(log, {n: s.scale for n, s in zip(log.names, specs, strict=True) if s.scale})
    return [
        each.wire(Input(name=name, unit=each.unit or unit, scale=scale), whole=not each.pin or not np.any(readings % 1))
        for name, unit, scale, each, readings in zip(log.names, log.units, scales, specs, log.readings.T, strict=True)
    ]


def _costs(classes: Ints | Bools, spec: Spec) -> Floats:
    """Return the cost of a wrong decision on each row, scaled so that the classes count as the prior says."""
    if spec.anomaly:
        return np.ones(len(classes))
    if len(sizes := np.bincount(classes)) > 2:
        return np.asarray(sizes[sizes > 0].mean() / sizes[classes]) if spec.balanced else np.ones(len(classes))
    if (logged := np.count_nonzero(classes) / len(classes)) == 1:
        raise InputError("no rest sets off the trigger, so any trigger is an event; log a second kind of event")
    prior = spec.assumed_prior or logged
    costs = np.array([spec.false_alarm_cost * (1 - prior) / (1 - logged), spec.miss_cost * prior / logged])
    return costs.take(classes)


def _filled_in(log: Log, seed: int) -> tuple[Log, Bools | None]:
    """Fill each empty cell with a random reading of its column. Return the log, and a mask of those cells."""
    if not (missing := np.isnan(log.readings)).any():
        return log, None
    readings, rng = log.readings.copy(order="F"), np.random.default_rng(seed)
    for column, empty in zip(readings.T, missing.T, strict=True):
        column[empty] = rng.choice(column[~empty], empty.sum())
    return replace(log, readings=readings), missing


def _search_options(
    spec: Spec, specs: Sequence[ChannelSpec], sample: Sample, nodes: tuple[NodeLimits, ...]
) -> SearchOptions:
    most = {c: node.total_bits for node in nodes for c in node.channels if node.total_bits}
    levels = tuple(
        1 << min(each.bits or spec.usual_bits, most.get(c, 8), spec.total_bits or 8) for c, each in enumerate(specs)
    )
    return SearchOptions(
        levels=levels,
        loss=LOGISTIC if spec.loss is None else find_objective(spec.loss, sample, levels),
        classes=sample.class_count,
        fusion=spec.fusion,
        cells=spec.cells,
        total_bits=spec.total_bits,
        ridges=RIDGES if spec.ridge is None else (spec.ridge,),
        seed=spec.seed,
        bayes="ignore" if spec.loss is not None else "keep" if spec.tune else "exact",
        anomaly=spec.anomaly,
        windowed=bool(spec.window),
        listed=bool(spec.features),
        tune=spec.tune,
        cap=Cap(spec.max_false_alarm, spec.confidence, spec.randomise) if spec.max_false_alarm else None,
        contamination=spec.contamination,
        noise=tuple(spec.noise if each.noise is None else each.noise for each in specs),
        nodes=nodes,
        missing=spec.allows_missing,
        packet_loss=spec.packet_loss,
        randomise=spec.randomise,
        debounce=spec.debounce,
        hysteresis=spec.hysteresis,
        hold=spec.samples_held,
        false_alarm_every=spec.samples_between_false_alarms,
        asked_in_samples=not (spec.false_alarm_every or "").strip()[-1:].isalpha(),
    )


def _weighted_for_cap(sample: Sample, options: SearchOptions, cap: Cap) -> Sample:
    """Reweight the negative rows so that the cheapest rule is near the cap, and thresholds gather there."""
    rows, count = sample.thinned(PILOT_ROWS, options.seed)[0], len(options.levels)
    search = Search(rows, SearchOptions((4,) * count), Prices.of_readings(options.classes, count).within(channels=16))
    pilot = search.model(Candidate("additive", None, RIDGES[1]))
    price = np.exp(np.clip(np.quantile(alarm_scores(pilot, rows), 1 - cap.rate), -4, 4))
    weight = np.where(sample.positive, 1, price) * sample.weight
    return replace(sample, weight=in_rows(weight))


def _balanced(sample: Sample) -> Sample:
    return replace(sample, weight=_costs(sample.positive, Spec(balanced=True)))


def _timeline(log: Log, codes: Ints) -> Timeline:
    rows = Sample(codes, log.classes.clip(min=0), np.ones(len(log.readings)), np.isnan(log.readings))
    return Timeline(rows, log.recordings)


def _check_combinations(spec: Spec, loss: Objective) -> None:
    """Refuse or warn of options that conflict. The spec's own check cannot tell whether the loss gives log odds."""
    used = spec.in_use | (set() if loss.phi is LOGISTIC.phi else {combinations.NOT_LOG_ODDS})
    if reason := combinations.refusal(used):
        raise InputError(reason)
    for note in combinations.notes(used):
        logger.warning(note)
    if spec.hold and spec.samples_held == 1:
        logger.warning(f"hold changes nothing, because {spec.hold} is within one sample, and every decision lasts that")


def make_problem(full: Log, spec: Spec, folded: bool) -> Problem:
    if len(full.labels.names) > 2 and (reason := combinations.refusal_for_many_classes(spec.in_use)):
        raise InputError(f"{full.labels.column} has {len(full.labels.names)} classes, and {reason}")
    offered = (*full.names, *full.unusable)
    full, nodes = on_nodes(full, spec)
    # In a waveform, a wild reading may be the very thing to find.
    full = full if spec.window else without_glitches(full, most_glitches(spec))
    log, missing = _filled_in(full.labelled(), spec.seed) if spec.keeps_incomplete_rows else (full.labelled(), None)
    specs = spec.channel_specs(log.names, offered)
    inputs = _inputs(log, specs)
    codes, notes = log.scaled(inputs)
    for note in notes:
        logger.warning(note)
    lengths = None
    if spec.window == AUTO:
        length, lengths = choose_length(full, inputs, full.scaled(inputs)[0], spec, nodes)
        spec = spec.with_window(length)
    if windows := (spec.window and make_windows(full, inputs, full.scaled(inputs)[0], spec, nodes)) or None:
        full, log, inputs = windows.log, windows.log.labelled(), [*map(as_input, windows.features)]
        specs, codes, nodes = [ChannelSpec()] * len(inputs), log.readings.astype(np.int64), windows.nodes
    cost, groups = _costs(log.classes, spec) * np.take(spec.costs_of(log.labels), log.classes), log.groups
    by_subject = log.subjects is not None
    whole = Sample(codes, log.classes, in_rows(cost), missing, np.flatnonzero(full.counted))
    if shuffled := not windows and is_sorted(codes, log.classes):
        order = np.random.RandomState(spec.seed % 2**32).permutation(len(whole))
        whole, cost, groups = whole.rows(order), cost[order], groups[order] if by_subject else np.zeros_like(groups)
    sample, holdout, options = whole, None, _search_options(spec, specs, whole, nodes)
    _check_combinations(spec, options.loss)
    if spec.anomaly:
        options = for_anomalies(options, len(sample))
    elif options.cap:
        if (held := holdout_rows(whole.positive, options.cap, options.debounce)).any():
            sample, holdout, groups = whole.rows(~held), whole.rows(held), groups[~held]
        sample = _weighted_for_cap(sample, options, options.cap) if not windows else _balanced(sample)
        cost = _costs(sample.positive, Spec(prior=0.5))  # so that to beat guessing is to detect more than at random
    folds = None
    if folded or spec.anomaly:
        folds = window_folds(log.classes, log) if windows else assign_folds(sample.classes, groups, by_subject)
    if folds and shuffled and not by_subject:
        folds = folds._replace(how="shuffled rows, since the log is sorted")
    timeline = None
    if options.remembers:  # a log of windows holds values, which are codes already
        timeline = _timeline(full, full.readings.astype(np.int64) if windows else full.scaled(inputs)[0])
    prices = windows.prices if windows else Prices.of_readings(options.classes, len(inputs), spec)
    return Problem(options, inputs, whole, sample, holdout, cost, folds, timeline, prices, windows, lengths)
