"""What a network's nodes send in a day, beside what their raw readings would take."""

import math
from dataclasses import dataclass

from phiq.core.formats.packets import HEAD, layouts
from phiq.core.model.design import Design

LORAWAN_BYTES = 13
DAY_MS = 86_400_000


@dataclass(frozen=True)
class Traffic:
    packets: float
    payload_bytes: float
    airtime_seconds: float


def lora_seconds(payload: int, spreading_factor: int) -> float:
    """A LoRaWAN uplink at 125 kHz, with coding rate 4/5 and a preamble of 8 symbols."""
    bits_a_symbol = spreading_factor - 2 * (spreading_factor >= 11)
    blocks = math.ceil((8 * (payload + LORAWAN_BYTES) - 4 * spreading_factor + 44) / (4 * bits_a_symbol))
    return (12.25 + 8 + 5 * blocks) * (1 << spreading_factor) / 125_000


def daily_traffic(design: Design) -> dict[str, tuple[Traffic, Traffic]]:
    """Each node's; and that of its codes, in packets with the same header, batch and limit on size."""
    network, found = design.network, {}
    assert network

    def traffic(packets_a_sample: float, size: int) -> Traffic:
        packets = packets_a_sample * DAY_MS / design.setup.period_ms
        return Traffic(packets, packets * size, packets * lora_seconds(size, network.spreading_factor))

    rates = {each.node: each.packet_rate for each in design.made.silence} if design.made else {}
    for layout in layouts(design):
        node = layout.node
        raw = len(node.channels) * design.code_type.size
        batch = max(min((network.payload_bytes - HEAD.size) // raw, network.batch), 1)
        ours = traffic(rates.get(node.name, 1 / network.batch), layout.size(network.batch))
        found[node.name] = ours, traffic(1 / batch, HEAD.size + batch * raw)
    return found
