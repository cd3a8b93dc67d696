"""What each kind of design must supply, and the work that they share: tuning, running the folds and assembling."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from joblib import Parallel, delayed

from phiq.core.arrays import Bools, Floats
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.labels import Labels
from phiq.core.model.rates import Rates
from phiq.core.model.setup import Setup
from phiq.designer.assessment.figures import provenance
from phiq.designer.assessment.scheduled import Scheduled
from phiq.designer.constraints.budget import Made, Smaller, with_less_room
from phiq.designer.network.nodes import with_network
from phiq.designer.problem.folds import FEWEST_FOLDS
from phiq.designer.search.candidates import Search
from phiq.designer.search.selection import Selection, Selections, Split, Tuned, tune
from phiq.designer.site.zeroing import Zeroing
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.preparation import SEARCH_ROWS, Problem

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


def _logged_labels(log: Log, spec: Spec) -> Labels:
    spec.setup.check_alarms(log.labels, None)
    return log.labels


class Kind(NamedTuple):
    prepare: Callable[[Log, Spec, bool], Problem]
    """Builds the problem, with folds if the last argument is true."""
    fit: Callable[[Draft], Draft]
    """Fills the tables. The same function makes the final design and each fold's."""
    complete: Callable[["Job", Draft, bool], Made]
    """Finishes the fitted draft and adds its figures, with held-out ones if the last argument is true."""
    tunes: bool = True
    """Whether it is chosen among the search's candidates."""
    labels: Callable[[Log, Spec], Labels] = _logged_labels
    """Names the design's classes, and refuses alarm classes that do not suit them."""
    smaller: Smaller = with_less_room
    advised: Callable[[Design, Log], Design] = lambda design, _: design
    """Adds advice that needs the log to the verdict."""
    too_short: str = f"a class has under {FEWEST_FOLDS} rows"
    """Why a log has no folds."""


@dataclass(frozen=True)
class Job:
    """The making of one design, which a budget may call for several times."""

    kind: Kind
    log: Log
    """The log of samples, even if the problem's rows are windows."""
    setup: Setup
    workers: int | None
    zeroing: Zeroing | None
    selections: Selections = field(default_factory=dict)

    def tune(self, problem: Problem) -> Tuned:
        if not (self.kind.tunes and problem.options.tune and problem.folds.total):
            return Tuned()
        splits, (rows, kept) = [], problem.sample.thinned(SEARCH_ROWS, problem.options.seed)
        for fold in problem.folds.tests:
            inside, outside = rows.rows(fold[kept]), rows.rows(~fold[kept])
            test, training = (problem.for_search(problem.varied(each, each)) for each in (inside, outside))
            splits.append(Split(Search(training, problem.options, problem.prices), test, inside))
        return tune(splits, self.workers)

    def make(self, problem: Problem, selections: Selections, assess: bool) -> Made:
        logger.info("Fitting the design")
        fitted = self.kind.fit(Draft.start(problem, problem.sample, problem.sample, selections.get(None)))
        return self.kind.complete(replace(self, selections=selections), fitted, assess and problem.folds.total > 0)

    def on_folds(self, work: Callable[[Problem, Bools, Selection | None], Result], problem: Problem) -> list[Result]:
        """Call `work` once for each fold, with a mask of the rows to leave out, and return the results."""
        logger.info("Measuring it on held-out rows")
        problem = replace(problem, options=replace(problem.options, loss=problem.options.loss.by_newton()))
        each = (delayed(work)(problem, test, self.selections.get(k)) for k, test in enumerate(problem.folds.tests))
        return list(Parallel(self.workers)(each))

    def assembled(self, draft: Draft, training: Rates, awake: Floats | None = None) -> Made:
        """Return a finished draft's design with its network and its window, and the figures that every kind has.

        `awake` has any held-out decisions of a node that takes every window.
        """
        problem = draft.problem
        design = with_network(draft.rounded, draft.node_scores, problem.options.nodes, problem.spec)
        design = problem.columns.on_samples(design)
        design = self.zeroing.on(design) if self.zeroing else design
        made = provenance(draft, design, self.log, training)
        if self.setup.scheduled:
            made = made.replace(sleep=self.scheduled(design, problem).figures(awake))
        return design, made

    def scheduled(self, design: Design, problem: Problem) -> Scheduled:
        return Scheduled.of(design, self.setup, problem, self.log)
