"""The columns that a design chooses from. These are the inputs' codes; windows/problem.py has a window's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.core.model.provenance import LengthTrial
from phiq.core.reference.windowing import by_name
from phiq.designer.problem.folds import Folds
from phiq.designer.problem.options import NodeLimits
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.tactics import READINGS, Tactics
from phiq.designer.search.prices import Prices


@dataclass(frozen=True, kw_only=True)
class Columns:
    log: Log
    """A row for each decision, including those with no class."""
    rows: Sample
    """The rows that have a class, each with its place in `log`."""
    spec: Spec
    """The spec, with the window's length if phiq chose it."""
    inputs: list[Input]
    nodes: tuple[NodeLimits, ...]
    bits: Sequence[int]
    """The most bits for each column."""
    noise: tuple[float, ...]
    """The noise that is still to be allowed for on each column, in codes."""
    prices: Prices
    tactics: Tactics = READINGS
    overlap: int = 1
    """The number of rows that share a sample, on average."""
    shuffled: bool = False
    lengths: tuple[LengthTrial, ...] | None = None
    """The window lengths that were tried, if phiq chose the length."""
    faults: Sequence[int] = ()
    """The rows of `log` that were left out of an anomaly design as likely faults."""

    def codes(self) -> Ints:
        """Return the codes of every row of `log`."""
        return self.log.scaled(self.inputs)[0]

    @cached_property
    def named(self) -> dict[str, Ints]:
        return by_name(self.inputs, self.codes())

    def timeline(self) -> Sample:
        """Return every row in the order logged, as a rule with memory must be fed them."""
        log, codes = self.log, self.codes()
        if self.faults:  # each repeats the row before it, or a rule would hold its alarm on normal rows
            codes = codes[np.maximum.accumulate(np.where(np.isin(rows := np.arange(len(codes)), self.faults), 0, rows))]
        return Sample(codes, log.classes.clip(min=0), np.ones(len(codes)), np.isnan(log.readings))

    def augmented(self, training: Sample, weighted: Sample, sample: Sample, folds: Folds) -> Sample:
        """Return `weighted`, which is some of `training`, with any varied copies. `folds` are those of `sample`."""
        return weighted

    def on_samples(self, design: Design) -> Design:
        """Convert a design made on the columns into one that is fed samples."""
        return design
