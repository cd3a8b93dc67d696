"""Builds the Problem that the search solves from a log and a spec."""

from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.designer.problem.confidence import holdout_rows
from phiq.designer.problem.folds import Folds, assign_folds, whole_sites
from phiq.designer.problem.options import RIDGES, SearchOptions
from phiq.designer.problem.sample import Sample, in_rows
from phiq.designer.problem.tactics import for_zeroed
from phiq.designer.robustness.missing import with_losses_shuffled
from phiq.designer.robustness.noise import noise_augmented
from phiq.designer.search.candidates import Candidate, Search
from phiq.designer.search.columns import Columns
from phiq.designer.search.prices import Prices
from phiq.designer.search.selection import alarm_scores
from phiq.designer.site.other_sites import at_other_sites
from phiq.designer.steps.columns import columns_of
from phiq.designer.steps.loss import find_objective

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
    folds: Folds
    """The sample's folds. There are none if they are not wanted, or a class is too small for them."""
    timeline: Sample | None
    """Every row in the order logged. Set only if the rule has memory."""
    prices: Prices

    @property
    def spec(self) -> Spec:
        return self.columns.spec

    def judged_on(self, rows: Bools) -> "Problem":
        """Return the problem with only these rows of its sample, to compute held-out figures from."""
        folds = self.folds._replace(of_row=np.unique(self.folds.of_row[rows], return_inverse=True)[1])
        return replace(self, sample=self.sample.rows(rows), cost=self.cost[rows], folds=folds)

    def varied(self, training: Sample, weighted: Sample, copies_up_to: int = 0) -> Sample:
        """Return `weighted`, which is some of `training`, with the variety that the field will have and the log lacks.

        Added noise repeats the rows, as long as there are then at most `copies_up_to`.
        """
        options, columns = self.options, self.columns
        rows = columns.augmented(training, weighted, self.sample, self.folds)
        if options.quiet is not None and not options.tactics.pooled:  # A window's columns vary themselves.
            rows = at_other_sites(rows, self.sample, options.quiet, columns.inputs, options.seed, copies_up_to)
        if not options.noisy:
            return rows
        return noise_augmented(rows, options.noise, columns.inputs, options.seed, copies_up_to)

    def for_search(self, rows: Sample) -> Sample:
        """Return varied rows as the search sees them: not too many, and with lost packets."""
        rows = rows.thinned(SEARCH_ROWS, self.options.seed)[0]
        return with_losses_shuffled(rows, self.options) if self.options.packet_loss else rows


def make_problem(log: Log, spec: Spec, folded: bool) -> Problem:
    """Build the problem of telling a log's classes apart. It has folds if `folded`."""
    columns = columns_of(log, spec)
    problem = problem_of(columns, search_options(columns, spec.setup.alarms(log.labels)), folded)
    return _weighted_for_cap(problem) if problem.options.cap else problem


def search_options(columns: Columns, alarming: tuple[bool, ...]) -> SearchOptions:
    spec, nodes = columns.spec, columns.nodes
    most = {c: node.total_bits for node in nodes for c in node.channels if node.total_bits}
    summarises = any(node.send_bits for node in nodes)
    # Folds that leave out whole sites can choose for themselves, and a tight budget needs thresholds that are chosen.
    smooth = not (columns.log.sites.any() or spec.stated_limits)
    return SearchOptions(
        levels=tuple(1 << min(bits, most.get(c, 8), spec.total_bits or 8) for c, bits in enumerate(columns.bits)),
        alarming=alarming,
        tactics=for_zeroed(columns.tactics, smooth) if spec.zero else columns.tactics,
        fusion="auto" if summarises and spec.fusion == "table" else spec.fusion,
        centre_fusion=spec.fusion,
        cells=spec.cells,
        total_bits=spec.total_bits,
        ridges=RIDGES if spec.ridge is None else (spec.ridge,),
        seed=spec.seed,
        bayes="ignore" if spec.loss is not None else "keep" if spec.tune else "exact",
        uses_all=bool(spec.features),
        tune=spec.tune,
        cap=spec.max_false_alarm or 0,
        confidence=spec.confidence,
        contamination=spec.contamination,
        noise=columns.noise,
        quiet=columns.log.labels.number_of(spec.zero, "zero") if spec.zero else None,
        nodes=nodes,
        missing=spec.allows_missing,
        packet_loss=spec.packet_loss,
        randomise=spec.randomise,
        debounce=spec.debounce,
        hysteresis=spec.hysteresis,
        hold=spec.samples_held,
        false_alarm_every=spec.decisions_between_false_alarms,
    )


def problem_of(columns: Columns, options: SearchOptions, folded: bool) -> Problem:
    """Weigh the columns' rows, find the spec's loss, set aside any rows that confirm a cap, and fold the rest."""
    log, rows, spec = columns.log, columns.rows, columns.spec
    cost = _costs(rows.classes, spec, options) * np.take(spec.costs_of(log.labels), rows.classes)
    whole = replace(rows, weight=in_rows(cost))
    if spec.loss is not None:
        options = replace(options, loss=find_objective(spec.loss, whole, options.levels))
    quiet, subjects = options.alarm_on(rows.classes) == 0, None if log.subjects is None else log.subjects[rows.place]
    held = holdout_rows(quiet, subjects, options, columns.overlap)
    sample, holdout = (whole.rows(~held), whole.rows(held & quiet)) if held.any() else (whole, None)
    folds = _folds(sample, columns) if folded else Folds.none(len(sample))
    timeline = columns.timeline() if options.remembers or spec.levels else None
    return Problem(options, columns, whole, sample, holdout, cost[~held], folds, timeline, columns.prices)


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


def _weighted_for_cap(problem: Problem) -> Problem:
    """Reweight the negative rows so that the cheapest rule is near the cap, and thresholds gather there.

    A pilot design finds that weight for two classes of readings. In other designs the two sides count alike.
    """
    options, sample, count = problem.options, problem.sample, len(problem.options.levels)
    weight = cost = _costs(sample.classes, Spec(prior=0.5), options)  # a design beats guessing if it detects more
    if options.classes == 2 and not options.tactics.pooled:
        rows = sample.thinned(PILOT_ROWS, options.seed)[0]
        search = Search(rows, SearchOptions((4,) * count), Prices.of_readings(2, count).within(channels=16))
        scores = alarm_scores(search.model(Candidate("additive", None, RIDGES[1])), rows, (False, True))
        odds = np.exp(np.clip(np.quantile(scores, 1 - options.cap), -4, 4))
        weight = np.where(sample.positive, 1, odds) * sample.weight
    return replace(problem, sample=replace(sample, weight=in_rows(weight)), cost=cost)


def _folds(sample: Sample, columns: Columns) -> Folds:
    log, place = columns.log, sample.place
    if columns.spec.zero and (folds := whole_sites(sample.classes, log.sites[place])):
        return folds
    if columns.shuffled and log.subjects is None:
        folds = assign_folds(sample.classes, np.zeros(len(sample), np.int64))
        return folds._replace(how="shuffled rows, since the log is sorted")
    subjects = None if log.subjects is None else log.subjects[place]
    recordings = log.recordings[place] if columns.tactics.alike else None
    return assign_folds(sample.classes, log.files[place], subjects, recordings)
