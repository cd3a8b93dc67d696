"""Made-up packets on either side of each rule by which a centre takes, drops or dates one."""

from collections.abc import Iterator

import numpy as np

from phiq.core.formats import lines, packets
from phiq.core.formats.packets import REMEMBERED
from phiq.core.model.design import Design
from phiq.core.model.program import program_of

Step = tuple[int, int, str]
"""The periods since the last step, the ms into the period, and the line."""


class _Sender:
    def __init__(self, design: Design, number: int, rng: np.random.RandomState) -> None:
        self.layout, self.period = packets.layouts(design)[number], design.decision_ms
        self.number, self.sequence, self._tag, self._rng = number, 0, program_of(design).tag, rng

    def packet(self, ahead: int = 1, count: int = 1, age: int = 0) -> bytes:
        """Return the next packet. Its symbols are random, so the score shows whether it was taken, and when."""
        self.sequence = (self.sequence + ahead) & 0xFFFF
        samples = [bytes(self._rng.randint(0, self.layout.missing).tolist()) for _ in range(count)]
        return self.layout.pack(self._tag, self.number, packets.Packet(self.sequence, age, samples))

    def step(self, periods: int, ahead: int = 1, phase: int | None = None) -> Step:
        return periods, self.period // 2 if phase is None else phase, lines.packet(self.packet(ahead))


def _sequences(node: _Sender) -> Iterator[Step]:
    """Yield tests of sequence numbers. An old one is a repeat, or a reboot if very old or after a silence."""
    batch = node.layout.batch
    pairs = [(99, 99 - REMEMBERED, 1), (99, 100 - REMEMBERED, 1), (99, 99, 1), (0xFFFF, 0, 1), (0xFFFF, 1, 1)]
    pairs += [(256, 255, 1)]  # This is late only if the high byte counts in full.
    pairs += [(3, 0, batch - 1), (3, 0, batch), (3, 1, 2 * batch), (3, 1, 2 * batch + 1), (0, 0, batch)]
    for first, second, periods in pairs:
        yield node.step(1, 1000)
        yield node.step(1, first - node.sequence)
        yield node.step(periods, second - first)


def _timing(node: _Sender) -> Iterator[Step]:
    """Yield packets that come a little early or late, and belong to the period in which they were due."""
    late, early = -(-node.period // 4), -(-3 * node.period // 4)
    cases = [(2, 1, late - 1), (2, 1, late), (3, 1, 0), (2, 2, 0), (0, 1, early - 1), (0, 1, early), (0, 2, early)]
    for periods, ahead, phase in cases:
        yield node.step(2, 1000, 0)
        yield node.step(periods, ahead, min(phase, node.period - 1))


def _damaged_packets(node: _Sender, nodes: int) -> Iterator[bytes]:
    layout, head = node.layout, packets.HEAD.size
    for at, byte in ((0, None), (1, None), (2, nodes)):
        sound = node.packet()
        yield sound[:at] + bytes([sound[at] ^ 1 if byte is None else byte & 0xFF]) + sound[at + 1 :]
    yield (node.packet()[: head - 1] + bytes(layout.size(0)))[: layout.size(0)]
    yield node.packet(count=layout.batch, age=1)
    yield node.packet()[:-1]
    yield node.packet() + b"\0"
    for k, (missing, width) in enumerate(zip(layout.missing, layout.widths, strict=True)):
        for sample in {0, layout.batch - 1} if missing < 1 << width else ():  # a symbol that does not exist
            sound, at = node.packet(count=layout.batch), 1 + len(layout.widths) + sum(layout.widths[:k])
            at += 8 * head + sample * sum(layout.widths)
            bits = int.from_bytes(sound, "little") & ~((1 << width) - 1 << at) | missing << at
            yield bits.to_bytes(len(sound), "little")
    yield node.packet(count=layout.batch)  # this would pass for a repeat, if a damaged packet had been taken


def _damaged_lines(node: _Sender) -> Iterator[str]:
    for near_digit in "/:@G`g":  # in the sequence number, where any digit would do
        text = node.packet(1000).hex()
        yield f"${text[:7]}{near_digit}{text[8:]}\n"
    for form in ("${0}0\n", "${0}*\n", "${0}*0{1}\n", "${0}0*{1}\n", "${0}*{1}*{1}\n", "{0}\n", "$0${0}\n", "${0}\r"):
        yield form.format(*lines.packet(node.packet(1000)).strip("$\r\n").split("*"))


def lone_packet(design: Design) -> tuple[int, str]:
    """Return the time and line of a full packet in the very first period, when the centre has heard nothing else."""
    node = _Sender(design, 0, np.random.RandomState(0))
    return 0, lines.packet(node.packet(1000, node.layout.batch))


def probes(design: Design, start: int, rng: np.random.RandomState) -> Iterator[tuple[int, str]]:
    """Yield each probe's time in ms and its line, from period `start` on. Most come from the node with most bits."""
    senders = [_Sender(design, number, rng) for number in range(len(packets.layouts(design)))]
    senders.sort(key=lambda each: -sum(each.layout.widths))
    node, steps = senders[0], list[Step]()
    # One node that falls silent, and one that does not.
    for each in {bool(each.layout.node.quiet): each for each in reversed(senders)}.values():
        steps += _timing(each)
    steps += _sequences(node)
    for line in (*map(lines.packet, _damaged_packets(node, len(senders))), *_damaged_lines(node)):
        steps.append((1, node.period // 2, line))
    for periods, phase, line in steps:
        start += periods
        yield start * node.period + phase, line
