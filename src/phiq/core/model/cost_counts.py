"""Counts the things in a design's default C that take flash or cycles. `cost.py` has a price for each.

The counts follow the forms that templates/library writes. A count of the things on the slowest path through the code
has a name that ends in "passed".
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

import numpy as np

from phiq.core.model.design import Design
from phiq.core.model.fusion import Table
from phiq.core.model.integers import narrowest
from phiq.core.model.rules import Cusum, Debounce, Hysteresis

Counts = Counter[str]
NEAR_BYTES = 64  # an AVR reaches so far from a pointer with one instruction
LONGEST_BRANCH = 128  # bytes
FREE_REGISTERS, ALL_REGISTERS = 5, 21  # for symbols and bits: without saving any, and at most


def has_byte_index(table: Table) -> bool:
    """Whether a table is over comparisons, and so small that the C can compute its index in one byte."""
    return bool(table.cuts) and len(table.scores) <= 256


def split_own(design: Design, tables: Sequence[Table]) -> tuple[dict[int, Table], list[Table]]:
    """Return the tables that a loop over the channels adds, by channel and in their order, and then the others."""
    places = {t.channels[0]: k for k, t in enumerate(tables) if t.is_own and design.channels[t.channels[0]].levels > 1}
    others = [table for k, table in enumerate(tables) if places.get(table.channels[0]) != k]
    return {c: tables[k] for c, k in sorted(places.items())}, others


def count_parts(design: Design) -> Counts:
    """Count the parts of the C that quantizes, adds up scores and applies the rule. "byte" counts arrays' bytes."""
    windowed, design = bool(design.window), design.on_values
    stepped = windowed or design.remembers or design.randomised
    counts = _rule(design) if stepped else Counts()
    if design.fusion.width > 1:
        return counts + _search(design) + _table_loop(design)
    if not stepped:
        return _decide(design)
    counts += _search(design) if windowed else _symbol_trees(design)
    return counts + _lookups(design, design.fusion.tables, "stored ")


def _entry_size(table: Table, width: int) -> int:
    if np.ptp(np.reshape(table.scores, (-1, width)), axis=0).max() <= 255:
        return 1
    return narrowest(min(table.scores), max(table.scores), signed=True).size


def _tree(design: Design, channel: int, leaves: Sequence[object]) -> tuple[Counts, list[object]]:
    """Count the comparisons in a channel's tree. Also return its leaves, in which equal neighbours are merged."""
    thresholds, size = design.channels[channel].thresholds, design.code_type.size
    changes = [k for k in range(len(thresholds)) if leaves[k] != leaves[k + 1]]
    if not changes:
        return Counts(), []
    counts = Counts({"tree": 1, "tree byte": size, "threshold": len(changes), "threshold byte": len(changes) * size})
    counts["far tree"] = size * (channel + 1) > NEAR_BYTES

    def slowest(span: Sequence[int]) -> int:
        """Return the cycles of the slowest path through some thresholds' tree, and count the loads on the way."""
        if not span:
            return 0
        middle, loads = len(span) // 2, 0
        if size > 1 and len(span) > 1 and not 0 <= span[middle] < 256:  # else the instructions hold the threshold
            counts[f"load of {size}"] += 1
            loads = size - 1
        jump = len(span) * (size + 6) > LONGEST_BRANCH
        return size + loads + 2 + jump + max(slowest(span[:middle]), slowest(span[middle + 1 :]))

    counts["cycle passed"] = slowest([thresholds[k] for k in changes])
    return counts, [leaves[0], *(leaves[k + 1] for k in changes)]


def _symbol_trees(design: Design) -> Counts:
    counts = Counts()
    for c, channel in enumerate(design.channels):
        own, leaves = _tree(design, c, channel.symbols)
        counts.update(own)
        counts.update({"symbol tree": 1, "symbol leaf": len(leaves)})
    return counts


def _decide(design: Design) -> Counts:
    """Count the parts of a NAME_decide whose trees' leaves add points and set bits."""
    tables, counts = design.fusion.tables, Counts(decide=1)
    if len(design.channels) == 1:
        symbols = design.channels[0].symbols
        scores = [sum(t.scores[bisect_right(design.cuts(t)[0], z)] for t in tables) for z in symbols]
        return counts + _tree(design, 0, [design.fusion.bias[0] + score > 0 for score in scores])[0]
    joint = [table for table in tables if not table.is_own]
    whole = {c for table in joint if not has_byte_index(table) for c in table.channels}
    compared = {each[:2] for table in joint if has_byte_index(table) for each in design.comparisons(table)}
    held = 0
    for c in range(len(design.channels)):
        cuts = sorted(symbol for channel, symbol in compared if channel == c)
        held += (variables := (c in whole) + -(-len(cuts) // 8))
        counts.update(_decide_tree(design, c, cuts, c in whole, variables))
    return _with_register_costs(design, joint, counts + _lookups(design, joint, ""), held)


def _with_register_costs(design: Design, joint: Sequence[Table], counts: Counts, held: int) -> Counts:
    """Add what it costs to keep `held` variables in registers until the joint tables are read."""
    counts["saved register"] = min(max(held - FREE_REGISTERS, 0), ALL_REGISTERS - FREE_REGISTERS)
    if design.code_type.size == 4 and (held > 2 or len(design.channels) > 8):  # the code is then in slower registers
        counts["crowded threshold"] = counts["threshold"]
    if any(not has_byte_index(table) for table in joint):  # early lookups then take the quickest pointer
        counts["interrupted tree"] = counts["tree byte"]
    if (spilled := held - ALL_REGISTERS) > 0:
        counts.update({"spilled": spilled, "spilled use": counts["comparison"] * spilled // held})
    return counts


def _decide_tree(design: Design, c: int, cuts: Sequence[int], whole: bool, variables: int) -> Counts:
    own = [table.scores for table in design.fusion.tables if table.is_own and table.channels == (c,)]
    symbols = design.channels[c].symbols
    points = [sum(scores[z] for scores in own) for z in symbols]
    leaves = [(each, z if whole else bisect_right(cuts, z)) for each, z in zip(points, symbols, strict=True)]
    counts, merged = _tree(design, c, leaves)
    counts.update({"variable": variables, "variable leaf": variables * len(merged)})
    if cuts and 0 < max(points) - min(points) <= 255:
        counts.update({"points": 1, "points leaf": len(merged)})
    elif any(points):
        added, size = [each for each, _ in dict.fromkeys(leaves) if each], design.fusion.score_type.size
        counts.update({"addition byte": size, "addition byte leaf": len(added) * size})
    return counts


def _lookups(design: Design, tables: Sequence[Table], kind: str) -> Counts:
    """Count the parts of unrolled lookups. `kind` is "stored " if they read their symbols from an array."""
    counts = Counts()
    for table in tables:
        size = _entry_size(table, 1)
        counts.update({"byte": size * len(table.scores), "wide entry": size - 1})
        counts["added byte"] += design.fusion.score_type.size
        if has_byte_index(table):
            counts.update({f"{kind}table": 1, f"{kind}comparison": len(design.comparisons(table))})
        else:
            terms = len(design.comparisons(table)) if table.cuts else len(table.channels)
            counts.update({f"{kind}whole table": 1, f"{kind}axis": terms - 1})
    return counts


def _search(design: Design) -> Counts:
    """Count the parts of the binary search for each channel's symbol."""
    channels, size = design.channels, design.code_type.size
    steps = sum(len(each.thresholds).bit_length() for each in channels)
    counts = Counts({"search": 1, "search byte": size, "searched channel": len(channels)})
    counts.update({"step passed": steps, "step byte passed": steps * size})
    counts["byte"] = sum(1 + size * len(each.thresholds) for each in channels)
    if any(each.symbols != tuple(range(len(each.symbols))) for each in channels):
        counts.update({"byte": sum(len(each.symbols) for each in channels), "map": 1, "mapped channel": len(channels)})
    return counts


def _table_loop(design: Design) -> Counts:
    fusion, (own, others) = design.fusion, split_own(design, design.fusion.tables)
    size, added = max((_entry_size(t, fusion.width) for t in fusion.tables), default=1), len(fusion.tables)
    cuts = sum(len(design.comparisons(table)) for table in others if table.cuts)
    axes = sum(len(table.channels) for table in others if not table.cuts)
    counts = Counts({"sums": 1, "sum": fusion.width, "sum byte": fusion.width * fusion.score_type.size})
    counts.update({"own loop": bool(own), "cuts loop": cuts > 0, "axes loop": axes > 0, "wide loop": size - 1})
    counts.update({"looped channel": len(design.channels) if own else 0, "looped own table": len(own)})
    counts.update({"looped table": len(others), "looped comparison": cuts, "looped axis": axes})
    counts["looped mixture"] = cuts if axes else 0  # a loop over both kinds of table runs out of registers
    counts.update({"score passed": added * fusion.width, "wide score passed": added * fusion.width * (size - 1)})
    counts["score byte passed"] = added * fusion.width * fusion.score_type.size
    counts["score byte"] = fusion.score_type.size
    counts["byte"] = size * sum(len(table.scores) for table in fusion.tables)
    counts["byte"] += counts["looped channel"] + len(others) + 2 * (cuts + axes)
    counts["sums alone"] = not (design.remembers or design.randomised)
    if own and others:  # two loops then call one function, which the compiler would otherwise inline
        counts["shared addition"] = 1
    elif own and fusion.width == 2 and size == 1:
        counts.update({"unrolled addition": 1, "unrolled addition passed": added})
    counts["modes"] = fusion.modes
    return counts


def _rule(design: Design) -> Counts:
    """Count the parts of NAME_init and NAME_step."""
    rule, classes = design.rule, design.fusion.classes
    counts = Counts({"step": 1, "dither": sum(1 for each in design.channels if each.dither)})
    counts["step byte"] = design.fusion.score_type.size
    if isinstance(rule, Debounce) and classes > 2:
        counts.update({"many debounce": 1, "vote passed": rule.window})
    elif isinstance(rule, Debounce):
        counts.update({"debounce": 1, "debounce byte": narrowest(0, (1 << rule.window) - 1).size})
        counts["shift passed"] = rule.window * counts["debounce byte"]
    elif isinstance(rule, Hysteresis):
        margin = max(rule.rise, rule.fall)
        size = max(design.fusion.score_type.size, narrowest(0, margin + 1).size) if margin else 0
        counts.update({"hold byte": narrowest(0, rule.hold - 1).size if rule.hold > 1 else 0, "margin byte": size})
        if classes > 2:
            counts.update({"many margin byte": size, "rival passed": size * classes})
    elif isinstance(rule, Cusum):
        counts["cusum"] = 1
    return counts


def rule_bytes(design: Design) -> int:
    """Return the bytes of state that a design's rule and dither keep."""
    counts, rule = _rule(design), design.rule
    if isinstance(rule, Debounce):
        size = counts["vote passed"] or counts["debounce byte"] + 1
    elif isinstance(rule, Hysteresis):
        size = counts["margin byte"] + counts["hold byte"] + 1 + bool(counts["many margin byte"])
    else:
        size = 5 if isinstance(rule, Cusum) else 0
    return size + 4 if design.randomised else size
