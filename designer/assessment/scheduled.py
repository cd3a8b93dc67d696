"""Held-out decisions of a node that sleeps through some windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import Sleep
from phiq.core.model.rates import mistakes
from phiq.core.model.setup import Setup
from phiq.core.reference.schedule import Taken, taken_windows
from phiq.core.reference.windowing import by_name
from phiq.designer.steps.preparation import Problem
from phiq.designer.windows.problem import Windows


@dataclass(frozen=True)
class Scheduled:
    problem: Problem
    log: Log
    """The log of samples, not of windows."""
    taken: Taken

    @classmethod
    def of(cls, design: Design, setup: Setup, problem: Problem, log: Log) -> Self:
        design = design.replace(labels=log.labels, setup=setup)
        return cls(problem, log, taken_windows(design, by_name(design.inputs, log.codes(design)[0]), log.recordings))

    def held_out(self, fold_designs: Sequence[Design]) -> Floats:
        """Return the output during each row. Each window is decided by the design made without its fold."""
        problem, taken = self.problem, self.taken
        assert isinstance(problem.columns, Windows)
        rows = problem.columns.cut[problem.sample.place]
        nearest = np.searchsorted(rows.starts - rows.length // 2, taken.cut.starts, "right") - 1
        nearest = nearest.clip(0) + (rows.lasts[nearest] < taken.cut.starts)
        folds = problem.folds.of_row[nearest.clip(max=len(rows) - 1)]
        decisions = np.zeros(len(taken.cut) + 1)
        for k, each in enumerate(map(problem.columns.on_samples, fold_designs)):
            own = np.flatnonzero(folds == k)
            decisions[own] = taken.decisions(each, self.log.codes(each)[0])[own]
        return decisions[taken.standing(rows)]

    def figures(self, awake: Floats | None = None) -> Sleep:
        """Return the figures on sleep. `awake` has the held-out decisions of a node that takes every window."""
        error = None if awake is None else mistakes(awake, self.problem.sample.classes).mean()
        return Sleep(awake=self.taken.awake, windows=len(self.taken.cut), error_awake=error)
