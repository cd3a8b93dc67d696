"""Keeps a design within its limits.

The search steers by linear prices. Rounding, a rule or a missing symbol can add to them, so the finished design is
priced again. If it is over a limit, the chosen candidate is grown again with less room, and is not tuned again.
If the linear prices were much too high, as they can be for a small design, it is tuned again with more room.
"""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_limits import INPUT, Limit
from phiq.core.model.design import Design
from phiq.core.model.provenance import Provenance
from phiq.core.reference.costs import cost_of, design_cost
from phiq.designer.constraints.frontier import FULL, frontier
from phiq.designer.search.prices import RESOURCES, weight_against
from phiq.designer.search.selection import Selection, Selections, Tuned
from phiq.designer.steps.preparation import Problem

logger = logging.getLogger(__name__)

STEP = 0.985  # each try aims lower by this factor, so that a design which is just over does not take many
SLOWEST_MARGIN = 1.2  # the slowest sample of a window is predicted less well than the mean
UNSPENT = 1.08  # tuning is repeated if it can be given so many times the room

Made = tuple[Design, Provenance]
Make = Callable[[Problem, Selections, bool], Made]
"""Makes a design from what tuning chose, with held-out figures if the last argument is true."""
Smaller = Callable[[Problem, Design, float], Problem | None]
"""Gives the problem for a design smaller than this one, aiming at a share of its limits; or None if there is none."""


def within_budget(
    tune: Callable[[Problem], Tuned], make: Make, shrink: Smaller, problem: Problem, assess: bool
) -> Made:
    """Return a design that keeps to the spec's limits. Its folds' designs are made with the same room."""
    tuned, spec = tune(problem), problem.spec
    # A design that is near a stated limit may be over it, so it is priced before the folds' designs are made.
    near = spec.stated_limits and tuned.chosen and np.any(tuned.chosen.cost >= FULL * problem.prices.limits)
    assessed = assess and not near
    design, made = make(problem, tuned.selections, assessed)
    if near and (roomier := _roomier(problem, tuned, design)):
        again = tune(roomier)
        larger = make(roomier, again.selections, False)
        if not exceeded(larger[0], spec):
            problem, tuned, (design, made) = roomier, again, larger
    selections, tries = tuned.selections, 0
    while (over := exceeded(design, spec)) or assessed != assess:
        if over:
            logger.info("Fitting a smaller design")
            tries += 1
            if not (smaller := shrink(problem, design, STEP**tries)):
                raise _too_small(over, problem)
            problem, selections = smaller, {k: _afresh(each, smaller) for k, each in selections.items()}
        assessed = assess and not over
        design, made = make(problem, selections, assessed)
    return design, made.replace(frontier=frontier(tuned, design, problem.prices.limits))


def exceeded(design: Design, spec: Spec) -> dict[Limit, int]:
    """Return each limit that a design is over, with how much the design takes."""
    taken = {limit: _taken(design, limit, spec) for limit in spec.cost_limits}
    return {limit: amount for limit, amount in taken.items() if amount > limit.left}


def _taken(design: Design, limit: Limit, spec: Spec) -> int:
    if limit.measure:
        return limit.measure(design)
    if limit.slowest and design.window:
        return math.ceil(SLOWEST_MARGIN * cost_of(design).worst_cycles)
    own: float = weight_against(limit, spec, design.fusion.width) * getattr(design_cost(design), limit.resource)
    return math.ceil(own + (len(design.inputs) * int(getattr(INPUT, limit.resource)) if limit.whole else 0))


def _too_small(over: Mapping[Limit, int], problem: Problem) -> InputError:
    faults, spec = [], problem.spec
    for limit, taken in over.items():
        unit = "cycles" if limit.resource == "cycles" else "bytes"
        node = f", of which other code takes about {limit.beside:,}" if limit.beside else ""
        faults.append(f"{limit.name} allows {limit.most:,} {unit}{node}, and the least is {taken + limit.beside:,}")
    way = "allow that much" if any(limit in spec.stated_limits for limit in over) else "choose a device with more room"
    if problem.options.uses_all:  # other designs leave out channels by themselves
        way += f", or list fewer --{'features' if spec.features else 'channels'}"
    return InputError(f"no design is small enough: {'; '.join(faults)}; {way}")


def _roomier(problem: Problem, tuned: Tuned, design: Design) -> Problem | None:
    """Return the problem with the room that `design` really leaves, or None if the search had about that much."""
    assert tuned.chosen
    prices, spec, room = problem.prices, problem.spec, dict[int, float]()
    for limit in spec.cost_limits:
        k, taken = RESOURCES.index(limit.resource), _taken(design, limit, spec)
        room[k] = min(tuned.chosen.cost[k] * limit.left / max(taken, 1), room.get(k, math.inf))
    limits = prices.limits.copy()
    for k in {RESOURCES.index(limit.resource) for limit in spec.stated_limits}:
        limits[k] = max(limits[k], room[k])
    return replace(problem, prices=replace(prices, limits=limits)) if np.any(limits > UNSPENT * prices.limits) else None


def with_less_room(problem: Problem, design: Design, step: float) -> Problem | None:
    """Return the problem with less room than `design` takes, or None if no smaller design can be made."""
    options, prices, over = problem.options, problem.prices, exceeded(design, problem.spec)
    bits = sum(channel.bits for channel in design.channels)
    if options.fusion == "table" and len(design.channels) > 1:  # the search does not price the one table
        fewer = min(bits, options.total_bits or bits) - 1
        return replace(problem, options=replace(options, total_bits=fewer)) if fewer >= len(options.required) else None
    if len(options.levels) == 1 and not options.tune and options.levels[0] > 2:  # such a design takes all its levels
        share = min(limit.left / taken for limit, taken in over.items())
        return replace(problem, options=replace(options, levels=(max(int(options.levels[0] * share), 2),)))
    cost, lower = design_cost(design), dict[str, float]()
    for limit, taken in over.items():
        now = prices.limits[RESOURCES.index(limit.resource)]
        if (limit.slowest and design.window) or now == math.inf:  # the search's own limit then had no say
            now = min(now, getattr(cost, limit.resource, taken))
        lower[limit.resource] = min(now * step * limit.left / taken, lower.get(limit.resource, math.inf))
    lowered = prices.within(**lower)
    return replace(problem, prices=lowered) if np.any(lowered.limits < prices.limits) else None


def _afresh(selection: Selection, problem: Problem) -> Selection:
    """Return the selection without its model. Thresholds on every channel give way to grown ones if they do not fit."""
    candidate, prices = selection.candidate, problem.prices
    least = prices.total(range(len(prices.own))).max(axis=0) + 2 * len(prices.own) * prices.of_first_threshold
    if candidate.family == "quantiles" and np.any(least > prices.limits):
        candidate = candidate._replace(family="additive", step=None)
    return replace(selection, candidate=candidate, model=None)
