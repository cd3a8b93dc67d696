"""Long random scripts for oracle.c. They take a design's numbers, and use none of phiq's code."""

import binascii
import random
import struct
import zlib
from dataclasses import dataclass

ASPECTS = ("output", "sleep", "hooks", "counts", "session", "zeros")


@dataclass(frozen=True)
class Scenario:
    name: str
    script: bytes
    store: bytes = b""


def _scenario(name, events, store=b""):
    events = sorted(events, key=lambda event: event[0])
    events.append((events[-1][0] + 5000, "S", b""))
    script = b"".join(struct.pack("<III", ms, ord(kind), len(data)) + data for ms, kind, data in events)
    return Scenario(name, script, store)


def _signals(rng, design, periods, near=0):
    """Codes that dwell, jump, lie on thresholds and fail."""
    period, codes = design.setup.period_ms, [0] * 16
    for sample in range(periods):
        calm = sample % 100 > 80
        for k, channel in enumerate(design.channels):
            if calm or rng.random() < 0.4:
                edge = rng.choice(channel.cuts or [1]) + rng.randint(-1 - near, near)
                code = 0 if calm else rng.choices([-1, edge, rng.randrange(1024)], [1, 6, 6])[0]
                codes[int(pin[1:]) if (pin := channel.feature.input.pin) else 8 + k] = code
        yield sample * period, "A", struct.pack("<16i", *codes)


def _stalls(rng, period, periods):
    for start in range(0, periods * period, 10 * period):
        length = rng.choice([period - 2, period - 1, period, 2 * period - 2, 2 * period - 1, rng.randrange(5 * period)])
        yield start + rng.choice([0, 1, rng.randrange(period)]), "J", struct.pack("<H", length)


def _record(rng, design, generation):
    cuts = [sorted(t + rng.randint(-3, 3) for t in channel.thresholds) for channel in design.channels]
    body = struct.pack("<BII16s", 1, generation, int(design.hash, 16), b"unit")
    body += b"".join(struct.pack("<H", t) for own in cuts for t in own) + bytes(rng.randrange(2) for _ in cuts)
    body += bytes(-len(body) % 4)
    record = bytearray(body + struct.pack("<I", zlib.crc32(body)))
    if (luck := rng.random()) < 0.2:
        record[rng.randrange(len(record))] ^= 1 << rng.randrange(8)
    elif luck < 0.4:
        record[rng.choice([0, 0, 5, 6, 7, 8])] = rng.choice([0, 2, 254, 255])
    return record


def _store(rng, design):
    first = rng.getrandbits(rng.choice([1, 8, 16, 31]))
    slots = [_record(rng, design, each) for each in (first, rng.choice([first, first + 1, rng.getrandbits(32)]))]
    slots = rng.sample(slots, 2)
    return b"".join(slot[at : at + 4] for at in range(0, len(slots[0]), 4) for slot in slots)


def _frame(kind, sequence, payload):
    body = struct.pack("<BH", kind, sequence) + payload
    return (
        b"\0"
        + b"".join(bytes([len(run) + 1]) + run for run in (body + struct.pack("<I", zlib.crc32(body))).split(b"\0"))
        + b"\0"
    )


def _visits(rng, design, goodbye, malformed=True):
    """A host greets, asks anything at all, perhaps plays signals, and leaves."""
    for visit in range(12 if goodbye else 3):
        start, requests = 1234 + visit * (9001 if goodbye else 45_001), [(1, bytes(8))]
        for _ in range(40 * malformed):
            size = rng.choice([0, 1, 2, 3, 4, 4, 6, 7, 2 * len(design.channels), 19, 23, 80, 81])
            requests.append(
                (rng.choice([3, 4, 5, 6, 7, 7, 9, 10, 11, 12, 14]), bytes(rng.choices([0, 0, 1, 2, 3, 16, 17], k=size)))
            )
        if visit % 3:
            feeds = b"".join(struct.pack("<BBH", k, 2, 1000) for k in range(len(design.channels)))
            requests += [(11, struct.pack("<IBB", 0, 0, 0)), (12, feeds), (11, struct.pack("<IBB", 9999, 0, 255))]
        else:
            requests.append((1, bytes(8)))
        yield start, "H", b"\1"
        for number, (kind, payload) in enumerate(requests):
            yield from [(start + 5 * number, "S", _frame(kind, number, payload))] * rng.choice([1, 1, 1, 2])
        yield start + (1000 if visit % 3 == 0 else 3000 if goodbye else 29_000), "H", b"\0"
        yield from [(start + 3000, "S", _frame(2, 0, b""))] * goodbye


def _with_hosts(rng, design, events, store=b""):
    events = list(events)
    yield _scenario("malformed requests", [*events, *_visits(rng, design, True)], store)
    yield _scenario("after a silent host", [*events, *_visits(rng, design, False)], store)
    yield _scenario("after a goodbye", [*events, *_visits(rng, design, True, malformed=False)], store)


def of_node(design, calibrated):
    rng, period = random.Random(0), design.setup.period_ms
    yield _scenario("signals", _signals(rng, design, 400_000 // period))
    yield _scenario("stalls", [*_signals(rng, design, 300), *_stalls(rng, period, 300)])
    for _ in range(40 * calibrated):
        yield _scenario("records", _signals(rng, design, 30, near=3), _store(rng, design))
    yield from _with_hosts(rng, design, _signals(rng, design, 140_000 // period))


def _packet(rng, design, tag, number, sequence, count, age):
    levels = [design.channels[c].levels - 1 for c in design.network.nodes[number].channels]
    failed = [rng.random() < 0.1 for _ in levels]
    fields = [(age, 1), *((flag, 1) for flag in failed)]
    fields += [(rng.randrange(n), (n - 1).bit_length()) for _ in range(count) for n in levels]
    bits = "".join(f"{value:08b}"[::-1][:width] for value, width in fields)
    head = struct.pack("<HBHB", tag, number, sequence % 65536, count)
    return head + int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")


def _traffic(rng, design, tag, periods, jumps=()):
    """Each packet and its time, with jitter, loss, repeats, reordering, silences and reboots."""
    period, batch = design.setup.period_ms, design.network.batch
    for number in range(len(design.network.nodes)):
        sequence, now, phase = 65500, 0, 0
        while now < periods:
            count = rng.choice([batch, rng.randint(1, batch)])
            age, luck = int(count < batch), rng.random()
            now, sequence = now + count, sequence + 1
            if luck < 0.05:
                now, sequence = now + rng.randrange(3 * batch + 10), rng.choice([0, 0, 1, sequence])
            elif luck < 0.3 and jumps:
                sequence += rng.choice(jumps) + rng.randint(-3, 3)
            if rng.random() < 0.2:
                phase = rng.choice([0, period // 4, 3 * period // 4, period - 1, rng.randrange(period)])
            at, packet = (
                (now + age) * period + phase + rng.randint(-2, 2),
                _packet(rng, design, tag, number, sequence, count, age),
            )
            for _ in range(rng.choices([0, 1, 2, 3], [1, 7, 1, 1])[0]):
                yield at + (rng.random() < 0.2) * rng.randrange(3 * batch * period), packet


def _line(rng, packet):
    text = packet.hex() + f"*{binascii.crc_hqx(packet, 0xFFFF):04x}" * (rng.random() < 0.6)
    return f"${rng.choice([text, text.upper()])}".encode() + rng.choice([b"\r\n", b"\n"])


def _spoiled(rng, data, alphabet):
    at, new = rng.randrange(len(data)), bytes([rng.choice(alphabet)])
    flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
    changed = [data[:at] + each + data[at + 1 :] for each in (b"", new, flipped, new + data[at : at + 1])]
    return rng.choice([data, data[:at], data + new, *changed])


def of_centre(design, tag):
    rng, period = random.Random(0), design.setup.period_ms

    def lines(periods, packet=lambda same: same, line=lambda same: same, jumps=()):
        return [(ms, "S", line(_line(rng, packet(sent)))) for ms, sent in _traffic(rng, design, tag, periods, jumps)]

    yield _scenario("traffic", [*lines(3000), *_stalls(rng, period, 500)])
    for _ in range(10):
        yield _scenario("traffic", lines(15))
    yield _scenario("sequence jumps", lines(3000, jumps=(0, 30, -30, 32768)))
    yield _scenario("damaged packets", lines(2000, packet=lambda sent: _spoiled(rng, sent, range(8))))
    yield _scenario("damaged lines", lines(2000, line=lambda line: _spoiled(rng, line, b"$*/:@G`g0a\n")))
    yield _scenario("radio", [(ms, "R", sent) for ms, sent in _traffic(rng, design, tag, 100)])
    yield from _with_hosts(rng, design, lines(140_000 // period))
