"""The Draft: the state of a design as it passes through the pipeline's steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from phiq.core.arrays import Bools, Floats
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.core.reference.scoring import in_unit
from phiq.designer.anomaly.validation import Validated
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.trace import Trace
from phiq.designer.robustness.missing import as_received
from phiq.designer.search.candidates import CONSTANT, Candidate
from phiq.designer.search.model import Model
from phiq.designer.search.rounding import CensoredInterval, Rounded
from phiq.designer.search.selection import Selection
from phiq.designer.search.summaries import NodeScore, summarised
from phiq.designer.steps.preparation import Problem

FOLD_ROWS = 50_000  # the most rows that a fold's design is fitted on


@dataclass(frozen=True)
class Draft:
    problem: Problem
    options: SearchOptions
    inputs: Sequence[Input]
    selection: Selection | None
    """What tuning chose, if there was any."""
    training: Sample
    """The training rows as logged. The rule and the false-alarm cap are set on them."""
    rows: Sample
    """The rows to fit, which steps may merge, repeat or alter."""
    received: Sample | None = None
    """The rows to fit with some readings marked missing. Set once the model has symbols for missing readings."""
    model: Model = field(default_factory=Model)
    candidate: Candidate = CONSTANT
    search: str = ""
    """How the thresholds were found, in words."""
    solver: str = "newton"
    node_scores: Mapping[int, NodeScore] = field(default_factory=dict)
    """Node scores by column. If any, `options`, `inputs`, `rows` and `model` are as the fusion centre sees them."""
    censoring: Mapping[int, CensoredInterval] = field(default_factory=dict)
    integers: Rounded | None = None
    found_modes: Validated | None = None
    """The modes of normal running, which an anomaly design has in place of a model."""
    fold_designs: Sequence[Design] = ()
    """For each fold of `modes`, the anomaly design made without that fold."""

    @classmethod
    def start(cls, problem: Problem, training: Sample, rows: Sample, selection: Selection | None) -> Self:
        return cls(problem, problem.options, problem.columns.inputs, selection, training, rows)

    @classmethod
    def without(cls, problem: Problem, test: Bools, selection: Selection | None = None) -> Self:
        """Start the draft of a fold's design, which is made without the `test` rows."""
        training = problem.sample.rows(~test)
        thinned = training.thinned(FOLD_ROWS, problem.options.seed)[0]
        # Thinning would break up the runs of errors that a rule with memory has to withstand.
        return cls.start(problem, training if problem.options.remembers else thinned, thinned, selection)

    @property
    def fitted(self) -> dict[str, Any]:
        """The fields that the rule and the cap are set from, other than the rows. They are small enough to keep."""
        names = ("options", "inputs", "selection", "node_scores", "integers", "found_modes", "fold_designs")
        return {name: getattr(self, name) for name in names}

    @property
    def rounded(self) -> Rounded:
        assert self.integers, "this step belongs after the scores are rounded"
        return self.integers

    @property
    def modes(self) -> Validated:
        assert self.found_modes, "only an anomaly design has modes"
        return self.found_modes

    @property
    def design(self) -> Design:
        return self.rounded.design

    @property
    def sensed(self) -> dict[int, Channel]:
        """The design's channels by column, with each node's score replaced by the channels it is computed from."""
        found = dict(zip(self.rounded.columns, self.design.channels, strict=True))
        for each in self.node_scores.values():
            found.update(zip(each.columns, each.design.channels, strict=True))
        return found

    def with_design(self, design: Design) -> Self:
        return replace(self, integers=replace(self.rounded, design=design))

    def with_options(self, **changes: Any) -> Self:
        return replace(self, options=replace(self.options, **changes))

    def decisions(self, rows: Sample) -> Floats:
        """Return the final decision on each of `rows` or, for a design with a dither, its chance of deciding 1."""
        return self.trace(rows).alarms(self.design)

    def estimates(self, rows: Sample) -> Floats:
        """Return an estimator's number for each of `rows`, in the target's unit."""
        return in_unit(self.design, self.trace(rows).answers(self.design).estimate)

    def as_received(self, rows: Sample) -> Sample:
        return as_received(summarised(rows, self.node_scores), self.rounded, self.options)

    def trace(self, rows: Sample) -> Trace:
        """Return the codes a device must be fed to decide `rows`: the whole log in order, if the rule has memory."""
        columns, timeline = self.rounded.columns, self.problem.timeline
        if timeline is None:
            return Trace(self.as_received(rows).codes[:, columns])
        return Trace(self.as_received(timeline).codes[:, columns], self.problem.columns.log.recordings, rows.place)
