"""Keeps the threshold at which the decision changes, which a smooth loss may trade for better odds elsewhere."""

from collections.abc import Callable, Mapping

import numpy as np

from phiq.designer.losses.builtin import CellRisk
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.quantizers import table_risk

EMPHASES = (2, 8, 64)
OUTRIGHT = 1e6
Quantizers = Mapping[int, ArrayQuantizer]
Improver = Callable[[CellRisk, Quantizers], Quantizers]
"""A search that takes a cell risk and starting quantizers, and returns quantizers that minimise the risk."""


def keep_bayes_cut(sample: Sample, search: Improver, smooth: CellRisk, found: Quantizers, exact: bool) -> Quantizers:
    """Search again, adding just enough of the 0-1 risk to the `smooth` risk to get the fewest errors.

    Unless `exact`, thresholds are not spent on saving the few errors that chance alone would let them save.
    """

    def emphasised(weight: float) -> Quantizers:
        return search(lambda m, n: smooth(m, n) + weight * np.minimum(m, n), found)

    def errors(quantizers: Quantizers) -> float:
        return table_risk(sample, quantizers, np.minimum)

    best = emphasised(OUTRIGHT)
    spare = 0 if exact else max(sum(len(q.thresholds) for q in best.values()) - 1, 0)
    enough = errors(best) * (1 + 1e-9) + spare * np.cbrt(errors(best)) / 2
    if errors(found) <= enough:
        return found
    return next((each for each in map(emphasised, EMPHASES) if errors(each) <= enough), best)
