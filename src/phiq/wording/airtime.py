"""What a network's nodes send in a day, beside what their raw readings would take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

from phiq.core.formats.packets import HEAD, layouts
from phiq.core.formats.regions import NO_DUTY_CYCLE
from phiq.core.model.design import Design
from phiq.core.model.setup import DAY_MS
from phiq.core.words import duration, listing, percent

LORAWAN_BYTES = 13
DUTY_CYCLE = 0.01
FAIR_USE_SECONDS = 30  # of uplinks a day, for each device on The Things Network


@dataclass(frozen=True)
class Traffic:
    packets: float
    payload_bytes: float
    airtime_seconds: float


def lora_seconds(payload: int, spreading_factor: int) -> float:
    """Return the airtime of a LoRaWAN uplink at 125 kHz, with coding rate 4/5 and a preamble of 8 symbols."""
    bits_a_symbol = spreading_factor - 2 * (spreading_factor >= 11)
    blocks = math.ceil((8 * (payload + LORAWAN_BYTES) - 4 * spreading_factor + 44) / (4 * bits_a_symbol))
    return (12.25 + 8 + 5 * blocks) * (1 << spreading_factor) / 125_000


def daily_traffic(design: Design) -> dict[str, tuple[Traffic, Traffic]]:
    """Return each node's daily traffic, and that of its raw codes with the same header, delay and size limit."""
    network, found = design.network, {}
    assert network

    def traffic(packets_a_decision: float, size: int) -> Traffic:
        packets = packets_a_decision * DAY_MS / design.decision_ms
        return Traffic(packets, packets * size, packets * lora_seconds(size, network.spreading_factor))

    rates = {each.node: each.packet_rate for each in design.made.silence} if design.made else {}
    for layout in layouts(design):
        node = layout.node
        raw, hop = len(design.inputs_of(node)) * design.code_type.size, design.hop
        batch = max(min((network.payload_bytes - HEAD.size) // raw, network.batch * hop), 1)
        ours = traffic(rates.get(node.name, 1 / network.batch), layout.size(network.batch))
        found[node.name] = ours, traffic(hop / batch, HEAD.size + batch * raw)
    return found


def airtime_warnings(design: Design) -> Iterator[str]:
    """Yield a warning for each limit of LoRa networks that the busiest node would break."""
    assert design.network
    needs = {name: ours.airtime_seconds for name, (ours, _) in daily_traffic(design).items()}
    name, seconds = max(needs.items(), key=itemgetter(1))
    if seconds > FAIR_USE_SECONDS:
        needed = math.ceil(design.decision_ms * seconds / FAIR_USE_SECONDS)
        period = f"a hop of {duration(needed)}" if design.window else f"period_ms = {needed}"
        yield (
            f"{name} needs {seconds:,.0f} s of airtime a day, and The Things Network allows "
            f"{FAIR_USE_SECONDS}. It would fit with {period}; fewer bits, a larger batch or max_send also send less."
        )
        if others := [other for other, own in needs.items() if own > FAIR_USE_SECONDS and other != name]:
            yield f"Also over that allowance: {listing(others)}."
    if (duty := 1000 * seconds / DAY_MS) > DUTY_CYCLE and design.network.region not in NO_DUTY_CYCLE:
        yield f"On LoRa {name} would be on the air {percent(duty)} of the time, and many bands allow only 1%."
