"""Writes trees of C comparisons, which take a code to the statement for its interval."""

from collections.abc import Sequence

from phiq.core.model.design import Design
from phiq.templates.ctext import literal


def channel_trees(
    design: Design, indices: Sequence[str], leaves: Sequence[Sequence[str]]
) -> tuple[str, list[list[str]]]:
    """Return the line that declares `code`, and for each channel the lines that read its code and run its leaf."""
    trees = [compare_tree(each.thresholds, own) for each, own in zip(design.channels, leaves, strict=True)]
    # A tree whose intervals all do the same is at most one statement, and reads no code.
    declaration = f"{design.name}_code_t code;" if any(len(tree) > 1 for tree in trees) else "(void)codes;"
    rows = zip(indices, trees, strict=True)
    return declaration, [[f"code = codes[{index}];", *tree] if len(tree) > 1 else tree for index, tree in rows]


def compare_tree(thresholds: Sequence[int], leaves: Sequence[str]) -> list[str]:
    """Return lines of C that run leaves[k] when `code` lies in interval k. An empty leaf does nothing."""
    changes = [k for k in range(len(thresholds)) if leaves[k] != leaves[k + 1]]
    return _branch([thresholds[k] for k in changes], [leaves[0], *(leaves[k + 1] for k in changes)])


def _branch(thresholds: Sequence[int], leaves: Sequence[str]) -> list[str]:
    if not thresholds:
        return [leaves[0]] if leaves[0] else []
    middle = len(thresholds) // 2
    below = _branch(thresholds[:middle], leaves[: middle + 1])
    above = _branch(thresholds[middle + 1 :], leaves[middle + 1 :])
    cut = literal(thresholds[middle])
    if not below:
        return [f"if (code >= {cut}) {{", *_indented(above), "}"]
    head = [f"if (code < {cut}) {{", *_indented(below)]
    if len(above) > 1:
        return [*head, f"}} else {above[0]}", *above[1:]]
    return [*head, "} else {", *_indented(above), "}"] if above else [*head, "}"]


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]
