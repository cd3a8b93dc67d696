"""Writes the quickest NAME_decide for one score. It stores no symbols: each tree's leaves do the work directly.

A leaf adds the points of its channel's own tables, and sets a bit for each comparison that other tables make and that
holds there.
"""

from phiq.core.model.cost_counts import has_byte_index
from phiq.templates.channels import Channels
from phiq.templates.ctext import literal
from phiq.templates.library.tables import Lookups


class Decide:
    def __init__(self, channels: Channels) -> None:
        self._channels, self._lookups, design = channels, Lookups(channels), channels.design
        self._joint = {k: table for k, table in enumerate(design.fusion.tables) if not table.is_own}
        self._whole = sorted({c for t in self._joint.values() if not has_byte_index(t) for c in t.channels})
        """The channels whose symbols are needed as numbers."""
        compared = {each[:2] for t in self._joint.values() if has_byte_index(t) for each in design.comparisons(t)}
        self._bits: dict[str, list[tuple[int, int]]] = {}
        """For each variable of bits, the channel and symbol of each of its comparisons, from the lowest bit."""
        for c in range(len(design.channels)):
            own = sorted(each for each in compared if each[0] == c)
            self._bits |= {f"bits{c}{f'_{at // 8}' if at else ''}": own[at : at + 8] for at in range(0, len(own), 8)}
        self.has_bits = bool(self._bits) and len(design.channels) > 1

    @property
    def lines(self) -> list[str]:
        design = self._channels.design
        if len(design.channels) == 1:
            return self._channels.decide_alone()
        points, in_byte, bias = self._own_points()
        lines = [f"{design.name}_score_t score = {literal(bias)};"]
        names = [*(f"z{c}" for c in self._whole), *self._bits]
        names += [name for name, used in (("points", in_byte), ("index", self._bits)) if used]
        lines += [f"uint8_t {name};" for name in names]
        for c, channel in enumerate(design.channels):
            tree = self._channels.tree(c, [self._leaf(c, z, points[c][z], c in in_byte) for z in channel.symbols])
            lines += [*tree, "ADD(score, points);"] if c in in_byte else tree
            lines += self._lookups_after(c)
        return [*lines, "return score > 0;"]

    def _own_points(self) -> tuple[list[list[int]], set[int], int]:
        """Return each symbol's own points, the channels whose leaves put them in a byte, and the bias to go with them.

        Where a leaf sets bits too, it is shorter to set a byte there and to add it once after the tree.
        """
        fusion, stored = self._channels.design.fusion, self._lookups.fusion.tables
        bias = fusion.bias[0] + sum(table.scores[0] - stored[k].scores[0] for k, table in self._joint.items())
        every, in_byte = [], set()
        for c in range(len(self._channels.indices)):
            points = self._channels.own_points(c)
            if 0 < max(points) - min(points) <= 255 and any(bits[0][0] == c for bits in self._bits.values()):
                in_byte.add(c)
                bias, points = bias + min(points), [each - min(points) for each in points]
            every.append(points)
        return every, in_byte, bias

    def _leaf(self, channel: int, symbol: int, points: int, in_byte: bool) -> list[str]:
        steps = [f"z{channel} = {symbol};"] if channel in self._whole else []
        for name, bits in self._bits.items():
            if bits[0][0] == channel:
                steps.append(f"{name} = 0x{(1 << sum(symbol >= least for _, least in bits)) - 1:02X};")
        if in_byte:
            steps.append(f"points = {points};")
        elif points:
            steps.append(f"ADD(score, {literal(points)});")
        return [" ".join(steps)] if steps else []

    def _lookups_after(self, channel: int) -> list[str]:
        """Return the lookups that follow a channel's tree.

        One by symbols comes as soon as it can, which frees their registers. Those by bits measure quicker at the end.
        """
        last = len(self._channels.indices) - 1
        symbols = [f"z{c}" for c in range(last + 1)]
        due = [k for k, t in self._joint.items() if channel == (last if has_byte_index(t) else max(t.channels))]
        return [line for k in due for line in self._lookups.lookup(k, symbols, self._step)]

    def _step(self, channel: int, least: int, stride: int) -> str:
        name = next(name for name, bits in self._bits.items() if (channel, least) in bits)
        return f"ADD_IF(index, {stride}, {name}, {self._bits[name].index((channel, least))});"
