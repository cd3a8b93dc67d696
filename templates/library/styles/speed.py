"""The style for `--optimize speed`."""

from collections.abc import Sequence

import numpy as np

from phiq.core import reference
from phiq.templates.ctext import literal, winner
from phiq.templates.entries import is_own
from phiq.templates.library.styles.style import Style
from phiq.templates.library.styles.trees import compare_tree


class SpeedStyle(Style):
    """Writes trees of comparisons, with thresholds and single channels' scores as immediates."""

    quantize_template = "library/styles/speed_quantize.c.j2"
    decide_template = "library/styles/speed_decide.c.j2"
    unrolls = True

    @property
    def decision_symbols(self) -> list[str]:
        if self.stateful or self.sums:
            return super().decision_symbols
        joint = [array.name for array, t in zip(self.tables, self.design.fusion.tables, strict=True) if not is_own(t)]
        return [f"{self.design.name}_decide", *joint]

    @property
    def quantize_body(self) -> list[str]:
        trees = [
            compare_tree(each.thresholds, [f"symbols[{index}] = {symbol};" for symbol in each.symbols])
            for each, index in zip(self.design.channels, self.indices, strict=True)
        ]
        return [self._declare_code(trees), *(line for c, tree in enumerate(trees) for line in self._run(c, tree))]

    @property
    def decide_body(self) -> list[str]:
        if len(self.design.channels) == 1:
            tree = self._decision_tree()
            return [self._declare_code([tree]), *self._run(0, tree)]
        trees = [self._score_tree(c) for c in range(len(self.design.channels))]
        lines = [self._declare_code(trees), f"{self.design.name}_score_t score = {self.bias};"]
        lines += [f"uint8_t z{c};" for c in self.joined]
        for c, tree in enumerate(trees):
            lines += self._run(c, tree) + [f"ADD(score, {lookup});" for lookup in self._joint_lookups(c)]
        return [*lines, f"return {winner('score')};"]

    def _declare_code(self, trees: Sequence[list[str]]) -> str:
        return f"{self.design.name}_code_t code;" if any(map(_compares, trees)) else "(void)codes;"

    def _run(self, channel: int, tree: list[str]) -> list[str]:
        return [f"code = codes[{self.indices[channel]}];", *tree] if _compares(tree) else tree

    @property
    def joined(self) -> list[int]:
        """The channels whose symbols index a joint table."""
        return sorted({c for table in self.design.fusion.tables if not is_own(table) for c in table.channels})

    def _joint_lookups(self, channel: int) -> list[str]:
        """Return the joint-table lookups that `channel` completes. Doing them at once frees registers."""
        symbols, tables = [f"z{c}" for c in range(len(self.indices))], self.design.fusion.tables
        return [self.lookup(k, symbols) for k, t in enumerate(tables) if not is_own(t) and max(t.channels) == channel]

    def _score_tree(self, channel: int) -> list[str]:
        each, leaves = self.design.channels[channel], []
        own = [table.scores for table in self.design.fusion.tables if is_own(table) and table.channels == (channel,)]
        for symbol in each.symbols:
            points = sum(scores[symbol] for scores in own)
            steps = [f"z{channel} = {symbol};"] if channel in self.joined else []
            leaves.append(" ".join(steps + [f"ADD(score, {literal(points)});"] * bool(points)))
        return compare_tree(each.thresholds, leaves)

    def _decision_tree(self) -> list[str]:
        """Return the tree for a one-channel design, which compares only the thresholds that change the decision."""
        [each] = self.design.channels
        decisions = reference.decide(self.design, np.array(each.symbols)[:, None])
        return compare_tree(each.thresholds, [f"return {int(decision)};" for decision in decisions])


def _compares(tree: list[str]) -> bool:
    """Whether a tree makes any comparison. One whose intervals all do the same is at most one statement."""
    return len(tree) > 1
