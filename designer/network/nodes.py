"""Groups a log's channels by the spec's nodes, and builds the design's network from them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
from pydantic import ValidationError

from phiq.core import reference
from phiq.core.errors import InputError, first_fault
from phiq.core.formats import packets
from phiq.core.formats.regions import find_region, payload_limit
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.network import Network, Node
from phiq.core.model.program import node_programs
from phiq.core.model.provenance import Silence
from phiq.core.reference.windowing import per_decision
from phiq.core.words import key, listing
from phiq.designer.problem.options import NodeLimits
from phiq.designer.search.rounding import Rounded
from phiq.designer.search.summaries import NodeScore
from phiq.logs.sheet import find_column

logger = logging.getLogger(__name__)


def _matches(names: Sequence[str], wanted: str) -> list[int]:
    """Return the index of the name `wanted`, or else the indices of the names that match it as a pattern."""
    if (exact := find_column(names, wanted)) is not None:
        return [exact]
    return [k for k, each in enumerate(names) if fnmatchcase(key(each), key(wanted))]


def on_nodes(log: Log, spec: Spec) -> tuple[Log, tuple[NodeLimits, ...]]:
    """Return the log without the channels that are on no node, and each node's channels and limits."""
    if not spec.nodes:
        return log, ()
    owner: dict[int, str] = {}
    for name, node in spec.nodes.items():
        for wanted in node.channels:
            if not (places := _matches(log.names, wanted)) and not _matches(log.unusable, wanted):
                known = listing(log.names, 30)
                raise InputError(f"[nodes.{name}]: there is no channel {wanted!r}; the log has {known}")
            for place in places:
                if owner.setdefault(place, name) != name:
                    raise InputError(f"{log.names[place]} is on both {owner[place]} and {name}; give it to one node")
        if node.send_bits and (taken := f"{name}: score") in log.names:
            raise InputError(f"[nodes.{name}]: its score would have the name of the column {taken!r}; rename the node")
        if name not in owner.values():
            raise InputError(f"[nodes.{name}]: none of its channels can be used; see the notes above, or leave it out")
    if others := [each for place, each in enumerate(log.names) if place not in owner]:
        logger.warning(f"left out {listing(others, 30)}, which no node has")
    kept = sorted(owner)
    names, units = (tuple(each[place] for place in kept) for each in (log.names, log.units))
    nodes = tuple(
        NodeLimits(
            tuple(c for c, place in enumerate(kept) if owner[place] == name),
            node.total_bits,
            spec.cap_on(node),
            node.send_bits,
            name,
        )
        for name, node in spec.nodes.items()
    )
    _network(spec, [Node(name=name, channels=(0,)) for name in spec.nodes])  # refuses a bad network before the search
    return replace(log, names=names, units=units, readings=log.readings[:, kept]), nodes


def _limit_text(region: str | None, spreading_factor: int) -> str:
    limit = f"{payload_limit(region, spreading_factor)} bytes at SF{spreading_factor}"
    return f"{region} allows {limit}" if region else f"with no `region` in the spec, phiq allows {limit}"


def _network(spec: Spec, nodes: Sequence[Node]) -> Network:
    region = None if spec.region is None else find_region(spec.region)
    limit = payload_limit(region, spec.spreading_factor)
    if spec.payload_bytes > limit and "payload_bytes" in spec.model_fields_set:
        raise InputError(
            f"payload_bytes is {spec.payload_bytes}, but {_limit_text(region, spec.spreading_factor)}; "
            "leave it out, or lower it or spreading_factor"
        )
    try:
        return Network(
            nodes=nodes,
            heartbeat=spec.heartbeat,
            payload_bytes=min(spec.payload_bytes, limit),
            spreading_factor=spec.spreading_factor,
            region=region,
        )
    except ValidationError as error:
        raise InputError(f"[nodes]: {first_fault(error)}; rename one") from error


def with_network(
    rounded: Rounded, node_scores: Mapping[int, NodeScore], limits: Sequence[NodeLimits], spec: Spec
) -> Design:
    design, nodes = rounded.design, []
    if not limits:
        return design
    for (name, stated), node in zip(spec.nodes.items(), limits, strict=True):
        own = [c for c in rounded.columns if c in node.channels]
        unsent = [rounded.censoring[c].symbol for c in own] if node.max_send else None
        nodes.append(Node(name=name, board=stated.board, channels=map(rounded.columns.index, own), quiet=unsent))
    channels = [
        channel.replace(feature=node_scores[c].feature) if c in node_scores else channel
        for c, channel in zip(rounded.columns, design.channels, strict=True)
    ]
    design = design.replace(channels=channels, network=(network := _network(spec, nodes)))
    return design.replace(network=network.replace(batch=_batch(design, 1 if spec.censors else spec.batch)))


def _batch(design: Design, wanted: int | None) -> int:
    """Return the number of samples in a packet: `wanted`, or else as many as fit. Refuse too large a packet."""
    network = design.network
    assert network
    widest = min(packets.layouts(design), key=lambda layout: layout.most_samples(network.payload_bytes))
    if (most := widest.most_samples(network.payload_bytes)) >= (wanted or 1):
        return wanted or most
    size = widest.size(wanted or 1)
    if size > payload_limit(network.region, network.spreading_factor):
        fault = f"payload_bytes cannot be that large: {_limit_text(network.region, network.spreading_factor)}"
        remedy = "lower batch, the node's bits or spreading_factor"
    else:
        fault, remedy = f"payload_bytes is {network.payload_bytes}", "raise that, or lower batch or the node's bits"
    raise InputError(f"a packet of {widest.node.name} takes {size} bytes, and {fault}; {remedy}")


def censoring_figures(design: Design, rounded: Rounded, limits: Sequence[NodeLimits], log: Log) -> list[Silence]:
    """Measure each censoring node's send rate and packet rate on the log."""
    assert design.network
    figures, programs = [], node_programs(design)
    for node, limit in zip(design.network.nodes, limits, strict=True):
        if node.quiet and limit.max_send:
            share = programs[node.name].design
            share, decided, codes = per_decision(share, log, log.codes(share)[0])
            symbols = reference.sent(share, codes[decided.counted])
            some = symbols[:20_000].tolist()
            figures.append(
                Silence(
                    node=node.name,
                    max_send=limit.max_send,
                    send_rate=np.mean((symbols != node.quiet).any(axis=1)),
                    packet_rate=sum(1 for _ in packets.send(programs[node.name], some)) / len(some),
                    risk_gap=max(rounded.censoring[rounded.columns[c]].risk_gap for c in node.channels),
                )
            )
    return figures
