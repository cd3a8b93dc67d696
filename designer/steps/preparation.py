"""Builds the Problem that the search solves from a log and a spec."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats import combinations
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.inputs import Input
from phiq.designer.anomaly.problem import for_anomalies
from phiq.designer.objectives.losses import HUBER
from phiq.designer.problem.confidence import holdout_rows
from phiq.designer.problem.folds import SHORT_LOG, Folds, assign_folds, keeping_ends, spanning
from phiq.designer.problem.options import RIDGES, Cap, SearchOptions
from phiq.designer.problem.sample import Sample, in_rows
from phiq.designer.problem.target import target_of
from phiq.designer.problem.trace import Timeline
from phiq.designer.robustness.missing import with_losses_shuffled
from phiq.designer.robustness.noise import noise_augmented
from phiq.designer.search.candidates import Candidate, Search
from phiq.designer.search.prices import Prices
from phiq.designer.search.selection import alarm_scores
from phiq.designer.steps.columns import Columns, columns_of
from phiq.designer.steps.loss import find_objective
from phiq.designer.windows.problem import Windows

logger = logging.getLogger(__name__)

SEARCH_ROWS, PILOT_ROWS = 20_000, 5_000


@dataclass(frozen=True)
class Problem:
    options: SearchOptions
    columns: Columns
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

    @property
    def inputs(self) -> list[Input]:
        return self.columns.inputs

    @property
    def windows(self) -> Windows | None:
        return self.columns.windows

    def judged_on(self, rows: Bools) -> "Problem":
        """Return the problem with only these rows of its sample, to compute held-out figures from."""
        assert self.folds
        folds = self.folds._replace(of_row=np.unique(self.folds.of_row[rows], return_inverse=True)[1])
        return replace(self, sample=self.sample.rows(rows), cost=self.cost[rows], folds=folds)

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


def make_problem(log: Log, spec: Spec, folded: bool) -> Problem:
    """Build the problem. It has folds if `folded`, and always for an anomaly design, whose cap is set on them."""
    overruled = _check_combinations(spec, log)
    columns = columns_of(log, spec)
    rows, spec = columns.rows, columns.spec
    options = _search_options(columns, randomise=spec.randomise and "randomise" not in overruled)
    cost = _costs(rows.classes, spec, options) * np.take(spec.costs_of(log.labels), rows.classes)
    whole = replace(rows, weight=in_rows(cost))
    if spec.loss is not None:
        options = replace(options, loss=find_objective(spec.loss, whole, options.levels))
    if spec.target:
        options = replace(options, target=target_of(columns.log, spec), loss=HUBER, bayes="ignore")
    if spec.anomaly:
        options = for_anomalies(options, spec, len(whole))
    sample, holdout = _set_aside(whole, columns, options)
    if options.cap and not spec.anomaly:
        cost = _costs(sample.classes, Spec(prior=0.5), options)  # a design beats guessing if it detects more
        sample = _weighted_for_cap(sample, options, options.cap, cost)
    elif options.cap:
        cost = np.ones(len(sample))
    folds = _folds(sample, columns) if folded or spec.anomaly else None
    timeline = columns.timeline() if options.remembers or spec.levels else None
    windows, inputs = columns.windows, columns.inputs
    prices = windows.prices if windows else Prices.of_readings(options.classes, len(inputs), spec)
    return Problem(options, columns, whole, sample, holdout, cost, folds, timeline, prices)


def _check_combinations(spec: Spec, log: Log) -> set[str]:
    """Refuse options that conflict, now that the log's classes are known. Note and return those that give way."""
    used = spec.in_use | ({combinations.MANY_CLASSES} if log.labels.others else set())
    if reason := combinations.refusal(used):
        raise InputError(reason)
    notes = dict(combinations.overruled(used))
    for note in notes.values():
        logger.warning(note)
    return set(notes)


def _search_options(columns: Columns, randomise: bool) -> SearchOptions:
    spec, nodes = columns.spec, columns.nodes
    if spec.hold and spec.samples_held == 1:
        logger.warning(f"hold changes nothing, because {spec.hold} is within one sample, and every decision lasts that")
    most = {c: node.total_bits for node in nodes for c in node.channels if node.total_bits}
    levels = tuple(1 << min(bits, most.get(c, 8), spec.total_bits or 8) for c, bits in enumerate(columns.bits))
    summarises = any(node.send_bits for node in nodes)
    return SearchOptions(
        levels=levels,
        alarming=(False, True) if spec.target else spec.setup.alarms(columns.log.labels),
        fusion="auto" if summarises and spec.fusion == "table" else spec.fusion,
        centre_fusion=spec.fusion,
        cells=spec.cells,
        total_bits=spec.total_bits,
        ridges=RIDGES if spec.ridge is None else (spec.ridge,),
        seed=spec.seed,
        bayes="ignore" if spec.loss is not None else "keep" if spec.tune else "exact",
        anomaly=spec.anomaly,
        windowed=bool(spec.window),
        listed=bool(spec.features),
        tune=spec.tune,
        cap=Cap(spec.max_false_alarm, spec.confidence) if spec.max_false_alarm else None,
        contamination=spec.contamination,
        noise=columns.noise,
        nodes=nodes,
        missing=spec.allows_missing,
        packet_loss=spec.packet_loss,
        randomise=randomise,
        debounce=spec.debounce,
        hysteresis=spec.hysteresis,
        hold=spec.samples_held,
        false_alarm_every=spec.decisions_between_false_alarms,
    )


def _costs(classes: Ints | Bools, spec: Spec, options: SearchOptions) -> Floats:
    """Return the cost of a wrong decision on each row, scaled so that the classes count as the prior says."""
    sizes, due = np.bincount(classes, minlength=options.classes), options.alarm_on(classes)
    if options.classes == 2 and not sizes[0]:
        raise InputError("no rest sets off the trigger, so any trigger is an event; log a second kind of event")
    if spec.balanced:
        cost = np.asarray(sizes[sizes > 0].mean() / sizes.take(classes))
    elif spec.prior:
        if (logged := due.mean()) in (0, 1):
            raise InputError(
                "a prior or a cap on false alarms needs rows that should raise the alarm and rows that should not; "
                "record both, or change --alarm-classes"
            )
        cost = np.where(due, spec.prior / logged, (1 - spec.prior) / (1 - logged))
    else:
        cost = np.ones(len(classes))
    return np.asarray(cost * np.where(due, spec.miss_cost, spec.false_alarm_cost))


def _set_aside(whole: Sample, columns: Columns, options: SearchOptions) -> tuple[Sample, Sample | None]:
    """Split the rows into those to design from, and any on which to confirm a cap at its confidence."""
    quiet, subjects = options.alarm_on(whole.classes) == 0, columns.log.subjects
    held = holdout_rows(quiet, None if subjects is None else subjects[whole.place], options, columns.overlap)
    return (whole.rows(~held), whole.rows(held & quiet)) if held.any() else (whole, None)


def _weighted_for_cap(sample: Sample, options: SearchOptions, cap: Cap, balanced: Floats) -> Sample:
    """Reweight the negative rows so that the cheapest rule is near the cap, and thresholds gather there.

    A pilot design finds that weight for two classes of readings. Other designs take the `balanced` weights.
    """
    if options.windowed or options.classes > 2:
        return replace(sample, weight=in_rows(balanced))
    rows, count = sample.thinned(PILOT_ROWS, options.seed)[0], len(options.levels)
    search = Search(rows, SearchOptions((4,) * count), Prices.of_readings(options.classes, count).within(channels=16))
    pilot = search.model(Candidate("additive", None, RIDGES[1]))
    price = np.exp(
        np.clip(
            np.quantile(
                alarm_scores(pilot, rows, options.alarming if rows.class_count > 2 else (False, True)), 1 - cap.rate
            ),
            -4,
            4,
        )
    )
    weight = np.where(sample.positive, 1, price) * sample.weight
    return replace(sample, weight=in_rows(weight))


def _folds(sample: Sample, columns: Columns) -> Folds | None:
    log, place = columns.log, sample.place
    subjects = None if log.subjects is None else log.subjects[place]
    if columns.shuffled and subjects is None:
        folds = assign_folds(sample.classes, np.zeros(len(sample), np.int64))
        folds = folds and folds._replace(how="shuffled rows, since the log is sorted")
    else:
        recordings = log.recordings[place] if columns.windows else None
        folds = assign_folds(sample.classes, log.files[place], subjects, recordings)
    if not folds or sample.numbers is None or subjects is not None:
        return folds
    folds = folds if columns.shuffled else spanning(folds, sample.numbers)
    if columns.shuffled or folds.interleaved or len(sample) <= SHORT_LOG:
        return keeping_ends(folds, sample.codes, sample.numbers)
    return folds
