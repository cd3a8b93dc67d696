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
from phiq.designer.anomaly.tables import with_modes
from phiq.designer.constraints.frontier import FULL, Tuned
from phiq.designer.search.prices import RESOURCES, copies_in_image
from phiq.designer.search.selection import Selection
from phiq.designer.steps.preparation import Problem

logger = logging.getLogger(__name__)

STEP = 0.985  # each try aims lower by this factor, so that a design which is just over does not take many
SLOWEST_MARGIN = 1.2  # the slowest sample of a window is predicted less well than the mean
UNSPENT = 1.08  # tuning is repeated if it can be given so many times the room
PLENTY_OF_LEVELS = 8  # an anomaly design gives up bits beyond these before it gives up modes

Selections = Mapping[int | None, Selection]
Make = Callable[[Problem, Selections, bool], tuple[Design, Provenance]]
"""Makes a design from what tuning chose, with held-out figures if the last argument is true."""


def within_budget(
    tune: Callable[[Problem], Tuned], make: Make, problem: Problem, spec: Spec, assess: bool
) -> tuple[Design, Provenance]:
    """Return a design that keeps to the spec's limits. Its folds' designs are made with the same room."""
    tuned = tune(problem)
    # A design that is near a stated limit may be over it, so it is priced before the folds' designs are made.
    near = spec.stated_limits and tuned.chosen and np.any(tuned.chosen.cost >= FULL * problem.prices.limits)
    assessed = assess and not near
    design, made = make(problem, tuned.selections, assessed)
    if near and (roomier := _roomier(problem, tuned, design, spec)):
        again = tune(roomier)
        larger = make(roomier, again.selections, False)
        if not exceeded(larger[0], spec):
            problem, tuned, (design, made) = roomier, again, larger
    selections, tries = tuned.selections, 0
    while (over := exceeded(design, spec)) or assessed != assess:
        if over:
            logger.info("Fitting a smaller design")
            tries += 1
            if not (smaller := _smaller(problem, design, spec, over, STEP**tries)):
                raise _too_small(over, spec)
            problem, selections = smaller, {k: _afresh(each, smaller) for k, each in selections.items()}
        assessed = assess and not over
        design, made = make(problem, selections, assessed)
    return design, made.replace(frontier=tuned.frontier(design, problem.prices.limits))


def exceeded(design: Design, spec: Spec) -> dict[Limit, int]:
    """Return each limit that a design is over, with how much the design takes."""
    taken = {limit: _taken(design, limit, spec) for limit in spec.cost_limits}
    return {limit: amount for limit, amount in taken.items() if amount > limit.left}


def _taken(design: Design, limit: Limit, spec: Spec) -> int:
    if limit.measure:
        return limit.measure(design)
    if limit.slowest and design.window:
        return math.ceil(SLOWEST_MARGIN * cost_of(design).worst_cycles)
    own: int = getattr(design_cost(design), limit.resource)
    if not limit.whole:
        return own
    copies = copies_in_image(spec, design.fusion.width) if limit.resource == "flash" else 1
    return math.ceil(copies * own + len(design.inputs) * int(getattr(INPUT, limit.resource)))


def _too_small(over: Mapping[Limit, int], spec: Spec) -> InputError:
    faults = []
    for limit, taken in over.items():
        unit = "cycles" if limit.resource == "cycles" else "bytes"
        node = f", of which other code takes about {limit.beside:,}" if limit.beside else ""
        faults.append(f"{limit.name} allows {limit.most:,} {unit}{node}, and the least is {taken + limit.beside:,}")
    ways = (
        ["allow that much"]
        if any(limit in spec.stated_limits for limit in over)
        else ["choose a device with more room"]
    )
    if spec.anomaly or spec.features:  # other designs leave out channels by themselves
        ways.append(f"list fewer --{'features' if spec.features else 'channels'}")
    return InputError(f"no design is small enough: {'; '.join(faults)}; {', or '.join(ways)}")


def _roomier(problem: Problem, tuned: Tuned, design: Design, spec: Spec) -> Problem | None:
    """Return the problem with the room that `design` really leaves, or None if the search had about that much."""
    assert tuned.chosen
    prices, room = problem.prices, dict[int, float]()
    for limit in spec.cost_limits:
        k, taken = RESOURCES.index(limit.resource), _taken(design, limit, spec)
        room[k] = min(tuned.chosen.cost[k] * limit.left / max(taken, 1), room.get(k, math.inf))
    limits = prices.limits.copy()
    for k in {RESOURCES.index(limit.resource) for limit in spec.stated_limits}:
        limits[k] = max(limits[k], room[k])
    return replace(problem, prices=replace(prices, limits=limits)) if np.any(limits > UNSPENT * prices.limits) else None


def _smaller(problem: Problem, design: Design, spec: Spec, over: Mapping[Limit, int], step: float) -> Problem | None:
    """Return the problem with less room than `design` takes, or None if no smaller design can be made."""
    options, prices = problem.options, problem.prices
    if options.anomaly:
        return _smaller_anomaly(problem, design, spec, over)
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


def _smaller_anomaly(problem: Problem, design: Design, spec: Spec, over: Mapping[Limit, int]) -> Problem | None:
    """Drop a bit if there are plenty and bytes are short; or else modes; or, with one mode left, a bit."""
    options, modes, most = problem.options, design.fusion.width, max(problem.options.levels)
    short_of_bytes = any(limit.resource not in ("cycles", "ram") for limit in over)
    if modes > 1 and not (most > PLENTY_OF_LEVELS and short_of_bytes):
        fitting = (n for n in range(modes - 1, 1, -1) if not exceeded(with_modes(design, np.arange(n)), spec))
        return replace(problem, options=replace(options, most_modes=next(fitting, 1)))
    levels = tuple(min(each, most // 2) for each in options.levels)
    return replace(problem, options=replace(options, levels=levels)) if most > 2 else None


def _afresh(selection: Selection, problem: Problem) -> Selection:
    """Return the selection without its model. Thresholds on every channel give way to grown ones if they do not fit."""
    candidate, prices = selection.candidate, problem.prices
    least = prices.total(range(len(prices.own))).max(axis=0) + 2 * len(prices.own) * prices.of_first_threshold
    if candidate.family == "quantiles" and np.any(least > prices.limits):
        candidate = candidate._replace(family="additive", step=None)
    return replace(selection, candidate=candidate, model=None)
