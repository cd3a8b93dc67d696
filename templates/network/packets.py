"""Describes a network's packets for the templates."""

from phiq.core.errors import InputError
from phiq.core.formats.packets import HEAD, REMEMBERED, SUSPECT, layouts
from phiq.core.model.network import Node
from phiq.core.model.program import Program
from phiq.core.model.rules import Levels
from phiq.templates.ctext import Array

NO_SYMBOL = 255


class PacketTables:
    """The constants and C arrays that describe a network's packets. Each array lists one node after another."""

    def __init__(self, program: Program) -> None:
        design = program.design
        assert design.network
        self.network, self.layouts = design.network, layouts(design)
        self.tag, self.head, self.remembered = program.tag, HEAD.size, REMEMBERED
        self.suspect = SUSPECT
        if max(len(self.layouts), (program.node or 0) + 1) > SUSPECT:
            raise InputError(f"a network's firmware can have at most {SUSPECT} nodes; split it into several networks")
        self.longest = max(layout.size(self.network.batch) for layout in self.layouts)
        name, nodes = design.name, self.network.nodes
        quiet = [z for node in nodes for z in node.quiet or [NO_SYMBOL] * len(node.channels)]
        self.widths = Array.of(f"{name}_widths", [w for each in self.layouts for w in each.widths], "Bits in a packet")
        self.missing = Array.of(
            f"{name}_missing", [z for each in self.layouts for z in each.missing], "The symbol for no reading"
        )
        self.quiet = Array.of(f"{name}_quiet", quiet, f"The symbol that silence stands for, or {NO_SYMBOL} for none")
        self.places = Array.of(
            f"{name}_places", [c for node in nodes for c in node.channels], "The place among all channels"
        )
        cuts = design.rule.thresholds if isinstance(design.rule, Levels) else ()
        self.levels = Array.of(f"{name}_levels", cuts, "The score at which each next symbol starts") if cuts else None
        starts = [sum(len(node.channels) for node in nodes[:k]) for k in range(len(nodes) + 1)]
        self.starts = Array.of(f"{name}_starts", starts, "Where each node's channels begin in the arrays below")

    @property
    def sender(self) -> Node:
        """The node that a node's program is for."""
        [node] = self.network.nodes
        return node

    @property
    def sender_arrays(self) -> list[Array]:
        return [self.widths, self.missing, *filter(None, [self.levels])]

    @property
    def centre_arrays(self) -> list[Array]:
        return [self.starts, self.places, self.widths, self.missing, self.quiet]
