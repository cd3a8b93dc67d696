"""Leaves out the sensors that cost more than the error that they save."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import SensorWorth

logger = logging.getLogger(__name__)

Barred = frozenset[str]


def _error(design: Design) -> float:
    assert design.made and design.made.held_out
    return design.made.held_out.cost


def _uses(design: Design | None) -> set[str]:
    return {each.name for each in design.inputs} if design else set()


def _without(log: Log, barred: Barred) -> Log:
    kept = [k for k, name in enumerate(log.names) if name not in barred]
    names, units = (tuple(each[k] for k in kept) for each in (log.names, log.units))
    return replace(log, names=names, units=units, readings=log.readings[:, kept], unusable=(*log.unusable, *barred))


@contextmanager
def _quietly() -> Iterator[None]:
    """Suppress warnings, since the first design has already given those for this log."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def design_at_costs(log: Log, spec: Spec, design: Callable[[Log, Spec], Design]) -> Design:
    """Choose the sensors with least held-out error plus cost, by a local search that designs afresh at each step."""
    specs = spec.channel_specs(log.names, log.unusable)
    costs = {name: each.cost for name, each in zip(log.names, specs, strict=True) if each.cost}
    free = spec.model_copy(update={"channel": {name: each.replace(cost=0) for name, each in spec.channel.items()}})
    first = design(log, free)
    if not (first.made and first.made.held_out):
        raise InputError("a sensor's cost is weighed against held-out error, and this log is too short for that")
    designs: dict[Barred, Design | None] = {Barred(): first}

    def without(barred: Barred) -> Design | None:
        if barred not in designs:
            logger.info(f"Designing without {', '.join(sorted(barred))}")
            try:
                with _quietly():
                    designs[barred] = design(_without(log, barred), free) if len(barred) < len(log.names) else None
            except InputError:  # as when a node would be left with no channel
                designs[barred] = None
        return designs[barred]

    barred = _cheapest(costs, without)
    chosen, worths = without(barred) or first, _worths(costs, barred, without)
    assert chosen.made
    unused = tuple(name for name in log.names if name not in _uses(chosen))
    return chosen.replace(made=chosen.made.replace(unused=unused, sensors=[*worths] or None))


def _cheapest(costs: Mapping[str, float], without: Callable[[Barred], Design | None]) -> Barred:
    """Return the sensors to do without. Each step bars or readmits those that lower error plus cost the most."""

    def price(barred: Barred) -> float:
        found = without(barred)
        return 100 * _error(found) + sum(costs.get(name, 0) for name in _uses(found)) if found else float("inf")

    barred = Barred()
    while True:
        used = [name for name in costs if name in _uses(without(barred))]
        moves = [barred ^ {name} for name in costs if name in used or name in barred]
        # Also bar every sensor that costs as much, or one costly sensor would only give way to the next.
        moves += [barred | {other for other in costs if costs[other] >= costs[name]} for name in used]
        if (best := min([barred, *moves], key=price)) == barred:
            return barred
        barred = best


def _worths(
    costs: Mapping[str, float], barred: Barred, without: Callable[[Barred], Design | None]
) -> Iterator[SensorWorth]:
    """Yield the error with and without each sensor that is kept, or that would be used if it were not barred."""
    for name, cost in costs.items():
        if (design := without(barred - {name})) and name in _uses(design):
            other = without(barred | {name})
            errors = {"error_with": _error(design), "error_without": other and _error(other)}
            yield SensorWorth(name=name, cost=cost, kept=name not in barred, **errors)
