"""A Program: what one device runs. A design is one mote's, or is shared among a network's nodes and its centre."""

from dataclasses import dataclass, replace
from typing import Literal

from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.features import Summary
from phiq.core.model.fusion import Fusion
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.labels import Labels
from phiq.core.model.network import Part
from phiq.core.model.rules import Argmax, Levels, Rule

Stage = Literal["zero", "window", "learn", "quantize", "dither", "fuse", "interpolate", "rule", "pack"]


@dataclass(frozen=True)
class Program:
    design: Design
    """This device's share of the design. The device reports the hash of this share."""
    source: Literal["sensors", "packets"] = "sensors"
    """Where the codes come from. With "packets", they are the symbols that the nodes sent."""
    sink: Literal["alarm", "packets"] = "alarm"
    tag: int = 0
    """In a network: the low half of the whole design's hash, which every packet carries."""
    node: int | None = None
    """The node number in the packets that this device sends."""

    @property
    def stages(self) -> tuple[Stage, ...]:
        """Return the stages in the order that they run. The plain rule, which has no memory, is part of "fuse"."""
        design = self.design
        ahead: dict[Stage, object] = {"zero": design.zero, "window": design.window}
        first = tuple(stage for stage, present in ahead.items() if present)
        if design.target or design.learn:  # Each takes the place of both Q and γ.
            return (*first, "interpolate" if design.target else "learn", "rule")
        first += ("quantize", "dither") if design.randomised else ("quantize",)
        if self.sink == "packets":
            return (*first, "fuse", "rule", "pack") if self.summarises else (*first, "pack")
        return (*first, "fuse", "rule") if design.remembers else (*first, "fuse")

    @property
    def summarises(self) -> bool:
        """Whether the device sends one symbol for its score, and not one for each channel."""
        return isinstance(self.design.rule, Levels) and not self.design.target

    @property
    def stateful(self) -> bool:
        return self.stages != ("quantize", "fuse")

    @property
    def period(self) -> int:
        """Return the sampling period: in microseconds with a window, and otherwise in milliseconds."""
        return self.design.period_us if self.design.window else self.design.setup.period_ms

    @property
    def on_values(self) -> "Program":
        """Return the program without its feature stage, so that its inputs are the features' values."""
        return replace(self, design=self.design.on_values)

    @property
    def low_power(self) -> bool:
        """Whether the device sleeps between samples. A centre never does, since it must hear its nodes' packets."""
        return bool(self.design.setup.low_power) and self.source == "sensors"

    @property
    def scheduled(self) -> bool:
        """Whether the device takes its windows in bursts, and sleeps between them."""
        return self.low_power and self.design.scheduled

    @property
    def networked(self) -> bool:
        return "packets" in (self.source, self.sink)


def _tag(design: Design) -> int:
    return int(design.hash, 16) & 0xFFFF


def program_of(design: Design) -> Program:
    """Return the program that a design's project runs. For a whole network, that is the centre's program."""
    if design.network is None:
        return Program(design)
    if (part := design.part) is None:
        return program_of(_centre_share(design))
    if part.node is None:
        return Program(design, source="packets", tag=part.tag)
    return Program(design, sink="packets", tag=part.tag, node=part.node)


def node_programs(design: Design) -> dict[str, Program]:
    """Return each node's program by the node's name, or nothing unless this is a whole network's design."""
    nodes = design.network.nodes if design.network and not design.part else ()
    tag = _tag(design) if nodes else 0
    return {node.name: program_of(_node_share(design, Part(tag=tag, node=k))) for k, node in enumerate(nodes)}


def _node_share(design: Design, part: Part) -> Design:
    """Return one node's share of a design: its quantizers and any summary, without the centre's tables."""
    assert design.network and part.node is not None
    node = design.network.nodes[part.node]
    sent = [design.channels[c] for c in node.channels]
    channels, fusion = [each for channel in sent for each in channel.parts], Fusion(bias=(0,), tables=())
    rule: Rule = Argmax()
    if isinstance(summary := sent[0].feature, Summary):
        fusion, rule = summary.fusion, Levels(thresholds=sent[0].cuts)
    labels, setup = design.labels, design.setup.replace(alarm_pin="none")
    if design.fusion.classes > 2:  # a node has at most one score, and knows nothing of the classes
        labels, setup = Labels(), setup.replace(alarm_classes=None, alarm_guessed=None)
    return Design(
        name=f"{design.name[:19]}_{node.name.replace('-', '_')}",
        labels=labels,
        channels=channels,
        fusion=fusion,
        rule=rule,
        network=design.network.replace(nodes=[node.replace(channels=range(len(channels)))]),
        part=part,
        setup=setup,
    )


def _centre_share(design: Design) -> Design:
    """Return the centre's share of a design: the tables and the rule, with the nodes' symbols as input codes."""
    channels = [
        Channel.raw(Input(name=c.name, scale=Scale(low=0, high=c.levels - 1)), range(1, c.levels), range(c.levels))
        for c in design.channels
    ]
    setup = design.setup.replace(period_ms=design.decision_ms)
    return design.replace(channels=channels, part=Part(tag=_tag(design)), setup=setup)
