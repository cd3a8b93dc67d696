"""What a whole design costs on the ATmega328P: its window, thresholds, tables and rule."""

import math
from dataclasses import astuple

from phiq.core.formats.packets import layouts
from phiq.core.model.cost import DecisionCost, decision_cost, unit_prices
from phiq.core.model.design import Design
from phiq.core.model.program import node_programs, program_of
from phiq.core.model.rules import Debounce, Levels
from phiq.core.model.site_cost import site_cost
from phiq.core.model.windows.cost import FIELD_FLASH, PACKING_BYTES, PACKING_FLASH, Cost, CostModel, Packing
from phiq.core.model.windows.flash import window_flash
from phiq.core.model.windows.terms import with_sources

SENDING = 1.35  # a sample that ends a packet can take so many times the cycles that the parts add up to


def cost_of(design: Design) -> Cost:
    """Estimate the cycles and RAM of a design with a window. For a whole network, give the most that any node takes."""
    assert design.window
    if costs := [astuple(cost_of(node.design)) for node in node_programs(design).values()]:
        return Cost(*map(max, zip(*costs, strict=True)))
    packing = _packing(design) if design.network else None
    model = CostModel(design.window, design.fusion.classes, design.fusion.width, design.rule, packing)
    terms = with_sources(total for each in design.window_features for total in each.totals)
    parts = [model.base, *map(model.of_term, terms)]
    parts += map(model.of_channel, design.window_features, (channel.bits for channel in design.channels))
    joint = decision_cost(design).cycles if design.target else _joint_cycles(design)
    site = site_cost(design)
    parts.append(Cost(joint / design.hop, joint, 0))
    parts.append(Cost(site.cycles / (design.hop if design.learn else 1), site.worst_cycles, site.ram))
    return Cost(*map(sum, zip(*map(astuple, parts), strict=True)))


def _packing(node: Design) -> Packing:
    assert node.network
    levels = len(node.rule.thresholds) + 1 if isinstance(node.rule, Levels) else 0
    return Packing(layouts(node)[0].size(node.network.batch), levels, each_channel=not levels)


def _joint_cycles(design: Design) -> float:
    """Return the cycles that a design with a window takes to add its joint tables' scores."""
    units, cycles = unit_prices(design.fusion.width, design.on_values.code_type.size, windowed=True), 0.0
    for table in design.fusion.tables:
        if not table.is_own:
            terms = len(design.comparisons(table) if table.cuts else table.channels)
            cycles += (units.table + terms * (units.comparison if table.cuts else units.axis))[1]
    return float(cycles)


def design_cost(design: Design) -> DecisionCost:
    """Predict a design's flash, cycles and RAM. For a whole network, give the most that any device takes.

    With a window, the cycles are the mean for a sample.
    """
    own = decision_cost(design)
    if nodes := node_programs(design).values():
        centre = own._replace(cycles=math.ceil(own.cycles / design.hop))
        return DecisionCost(*map(max, zip(centre, *(design_cost(node.design) for node in nodes), strict=True)))
    if program_of(design).sink == "packets":
        own = _node_cost(design)
    if not design.window:
        return own
    cost = cost_of(design)
    return DecisionCost(own.flash + window_flash(design.window_features), math.ceil(cost.cycles), cost.ram)


def _node_cost(node: Design) -> DecisionCost:
    """Return the cost of a network's node, without any window. It keeps its symbols, as a design with a rule does."""
    alone = node.model_copy(update={"rule": Debounce(needed=1, window=2), "network": None, "part": None})
    own, packing = decision_cost(alone), _packing(node)
    cycles = own.cycles + packing.cycles + sum(packing.field(channel.bits) for channel in node.channels)
    flash = own.flash + PACKING_FLASH + FIELD_FLASH * len(node.channels)
    return DecisionCost(flash, math.ceil(SENDING * cycles), own.ram + PACKING_BYTES + packing.packet_bytes)
