"""A network's design, parted among its devices."""

from phiq.core.model.design import Channel, Design, Scale
from phiq.core.model.network import Part


def tag(design: Design) -> int:
    return design.part.tag if design.part else int(design.hash, 16) & 0xFFFF


def node_design(design: Design, number: int) -> Design:
    """One node's Q, and nothing of γ."""
    assert design.network
    node = design.network.nodes[number]
    return Design(
        name=f"{design.name[:19]}_{node.name.replace('-', '_')}",
        labels=design.labels,
        channels=[design.channels[c] for c in node.channels],
        bias=0,
        tables=(),
        network=design.network.replace(nodes=[node.replace(channels=range(len(node.channels)))]),
        part=Part(tag=tag(design), node=number),
        setup=design.setup.replace(alarm_pin="none"),
    )


def device_design(design: Design) -> Design:
    """What the project of this design runs: for a whole network, its centre."""
    return centre_design(design) if design.network and not design.part else design


def centre_design(design: Design) -> Design:
    """γ, over channels whose codes are the nodes' symbols."""
    channels = [
        Channel(
            name=c.name, scale=Scale(low=0, high=c.levels - 1), thresholds=range(1, c.levels), symbols=range(c.levels)
        )
        for c in design.channels
    ]
    return design.replace(channels=channels, part=Part(tag=tag(design)))
