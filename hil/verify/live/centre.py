"""The network stage: nodes' packets into the running fusion centre, which must agree with the gateway."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from phiq.core.formats import lines, packets
from phiq.core.model.design import Design
from phiq.core.model.program import Program, node_programs, program_of
from phiq.core.model.rules import Hysteresis
from phiq.core.reference.faults import fault_times
from phiq.hil.gateway.centre import Fused, Gateway
from phiq.hil.targets.rig import Wiring
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.expected import Due, packets_due
from phiq.hil.verify.live.findings import NoVerdict, Played, WrongFirmware
from phiq.hil.verify.live.player import Player
from phiq.hil.verify.live.playing import Play, play
from phiq.hil.verify.live.probes import lone_packet, probes
from phiq.hil.verify.live.rows import LONGEST_DWELL
from phiq.hil.verify.live.stimulus import Run
from phiq.hil.verify.live.subject import Subject
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.contexts import Contexts, find_contexts

MOST_PACKETS, WARM_UP_PACKETS = 300, 40
LONGEST_SILENCE = 130
FAR_SEQUENCE = 20_000


def check_network(subject: Subject) -> None:
    if subject.program.source == "packets":
        play(subject, "network", _prepare)


def _prepare(subject: Subject) -> Play:
    """Plan the traffic, and a warm-up that gives the centre packets and, if they raise it, the alarm."""
    stimulus, design, centre = subject.stimulus, subject.stimulus.network, subject.program
    if not (design and design.network):
        raise NoVerdict("how the centre receives packets; `phiq hil` on the network's project checks that")
    real = stimulus.runs()
    runs = {name: real.get(name) or [_stand_in(node, stimulus.seed)] for name, node in node_programs(design).items()}
    arrivals = _traffic(design, stimulus.contexts(centre.design), runs, stimulus.seed)
    start = (design.network.batch + 1) * design.decision_ms
    first = [lone_packet(design), *((start + ms, line) for ms, line in arrivals[:WARM_UP_PACKETS])]
    absent = ", ".join(name for name in runs if not real.get(name))
    gaps = [f"the real packets of {absent}: the centre got the reference's"] if absent else []
    return Play(
        lambda player: _send(player, design, centre, first, math.inf, until_alarm=True),
        lambda player, seconds: _send(player, design, centre, arrivals, seconds),
        [*gaps, "the centre's counts of packets, which it does not print"],
    )


def _stand_in(node: Program, seed: int) -> Run:
    """Return the reference's packets, for a node that is not in this run."""
    design = node.design.on_values
    return packets_due(node.on_values, making.packets(design, find_contexts(design), seed).tolist())


def _extremes(design: Design, contexts: Contexts) -> dict[str, Run]:
    """Return each node's packets for the highest score and then the lowest, so that the alarm rises and falls."""
    assert design.network
    hold = min(design.rule.hold - 1, LONGEST_DWELL) if isinstance(design.rule, Hysteresis) else 0
    dwell = -(-(40 + hold if design.remembers else 2) // design.network.batch) * design.network.batch
    symbols = np.repeat(contexts.extremes[::-1], dwell, axis=0)  # at the centre, an interval is a symbol
    return {
        node.name: dict(packets.send(program, symbols[:, node.channels].tolist()))
        for node, program in zip(design.network.nodes, node_programs(design).values(), strict=True)
    }


def _suspect(design: Design, contexts: Contexts) -> Iterator[tuple[int, str]]:
    """Yield packets of which the first node twice marks its own as suspect, until it is in fault.

    The second time begins during an alarm, which must then be held for a while after the fault.
    """
    assert design.network
    period, batch = design.decision_ms, design.network.batch
    after, recovery, _ = fault_times(program_of(design))
    calm = min(recovery, LONGEST_DWELL) + 2 * batch
    turn = calm + after + 2 * batch
    periods = range(2 * turn + calm + batch)
    marked = {each for each in periods[: 2 * turn] if each % turn >= calm}
    rows = contexts.extremes[[-1 if turn + 2 * batch <= each < turn + calm + batch else 0 for each in periods]]
    for node, program in zip(design.network.nodes, node_programs(design).values(), strict=True):
        symbols = rows[:, list(node.channels)].tolist()
        for sample, sent in packets.send(program, symbols, FAR_SEQUENCE, marked if program.node == 0 else (), periods):
            yield (sample + 1) * period + period // 2, lines.packet(sent)


def _damaged(rng: np.random.RandomState, payload: bytes) -> list[str]:
    """Return damaged copies of a packet's line, which the centre must drop or take just as the gateway does."""
    flipped, line = bytearray(payload), lines.packet(payload)
    flipped[rng.choice([0, 1, 2, 5, 6, len(payload) - 1])] ^= 1 << rng.randint(8)
    miscopied = f"{line[:13]}{'10'[line[13] == '1']}{line[14:]}"
    return [lines.packet(bytes(flipped)), lines.packet(payload[:-1]), lines.packet(payload + b"\0"), miscopied]


def _traffic(design: Design, contexts: Contexts, runs: Mapping[str, Sequence[Run]], seed: int) -> list[tuple[int, str]]:
    """Return the lines to send, with times in ms: faults; the runs, with loss, repeats and damage; then probes."""
    assert design.network
    rng, period, batch = np.random.RandomState(seed), design.decision_ms, design.network.batch
    found, extremes = [], _extremes(design, contexts)
    for number, (name, own) in enumerate(runs.items()):
        found += [((sample + 1) * period + period // 2, lines.packet(sent)) for sample, sent in extremes[name].items()]
        start = max(max(each, default=0) for each in extremes.values()) + 2
        for life, run in enumerate(own):
            phase = (0.98, 0.5, 0.02)[(number + life) % 3]  # near a period's edge, jitter must not move a sample
            kept = list(run.items())
            most = max(MOST_PACKETS // (len(runs) * len(own)), 4)
            kept = kept if len(kept) <= most else kept[: most // 2] + kept[-most // 2 :]
            skipped, last = 0, -1
            for sample, sent in kept:
                skipped += max(sample - last - 2 * batch - min(design.network.heartbeat, LONGEST_SILENCE), 0)
                at = start + sample - skipped + phase + rng.uniform(-0.05, 0.05)
                luck, last = rng.random_sample(), sample
                line = lines.packet(sent)
                if luck < 0.1:  # lost, and replaced by damaged copies
                    found += [(int(at * period), each) for each in _damaged(rng, sent)[rng.randint(2) :: 2]]
                elif luck < 0.2:  # delayed until after a later packet
                    found.append((int((at + 1.5 * batch) * period), line))
                else:
                    found.append((int(at * period), line.partition("*")[0].lower() + "\n" if luck < 0.3 else line))
                    repeated = int((at + rng.uniform(0, 2)) * period)
                    if luck > 0.88:
                        found.append((repeated, line))
            start += last - skipped + 1 + rng.choice([1, batch, 2 * batch + 2])
    found += probes(design, max(ms for ms, _ in found) // period + 1, rng)
    faults = [*_suspect(design, contexts)]  # These go first, since lost packets can leave a fault that would hide them.
    later = (max(ms for ms, _ in faults) // period + 1) * period
    return sorted([*faults, *((later + ms, line) for ms, line in found)], key=lambda each: each[0])


def _send(
    player: Player,
    design: Design,
    centre: Program,
    arrivals: Sequence[tuple[int, str]],
    seconds: float,
    until_alarm: bool = False,
) -> Played:
    """Send packets to the centre for up to `seconds`, and compare it with the gateway. `design` is the network's."""
    assert design.network
    period, deadline = design.decision_ms, time.monotonic() + seconds
    gateway, played, now = Gateway(design), Played(), 0
    list(gateway.advance(0))
    judge.check_header(centre, player.advance(0))
    wiring = player.rig.wiring
    judge.check_pins(centre.design, wiring, Due(None, False), player.pins(), "at start-up")
    silence = design.network.batch + 2 + min(2 * design.network.heartbeat + fault_times(centre).after, LONGEST_SILENCE)
    end = (arrivals[-1][0] // period + silence) * period
    for when, line in (*arrivals, (end - 1, ""), (end, "")):
        if time.monotonic() > deadline:
            played.cut_short = True
            break
        # A radio hands over one packet at a time. Two long lines at once would overrun a small chip's serial buffer.
        printed = player.advance(0) if when == now else []
        while now < when:  # the centre's clock has 32 bits
            printed += player.advance(step := min(when - now, 1 << 30))
            now += step
        fused = list(gateway.advance(now))
        due = [_outputs(gateway, each, wiring) for each in fused]
        due_lines = [f"{f.score},{lines.ending(design, own.decision)}" for f, own in zip(fused, due, strict=True)]
        if (found := judge.results(centre, printed)) != due_lines:
            raise _disagreement(due_lines, found, now, period)
        judge.check_notes(centre.design, [each.failed for each in due], printed, f"by {now:,} ms")
        if due:
            judge.check_pins(centre.design, wiring, due[-1], pins := player.pins(), f"at {now:,} ms")
            if pins.alarm is not None:
                played.alarm_states.add(int(due[-1].alarm))
        if until_alarm and fused and fused[-1].decision:
            break
        payload = packets.from_line(line.encode())
        if payload and not wiring.watches and payload[2:3] >= bytes([packets.SUSPECT]):
            continue  # a centre with no fault state takes a marked packet for a damaged one
        player.send(line)
        if payload:
            gateway.receive(payload, now)
        played.samples += len(fused)
    return played


def _outputs(gateway: Gateway, fused: Fused, wiring: Wiring) -> Due:
    if not wiring.watches:
        return Due(fused.decision, bool(fused.decision))
    failed = None if fused.fault is None else gateway.centre.names.index(fused.fault)
    return Due(fused.decision if fused.reliable else None, fused.alarm, failed)


def _disagreement(due: Sequence[str], printed: Sequence[str], now: int, period: int) -> WrongFirmware:
    if len(due) != len(printed):
        return WrongFirmware(
            "period",
            f"by {now:,} ms, with a period of {period:,} ms, {len(due):,} more decisions were due, "
            f"but it printed {len(printed):,}",
        )
    right, wrong = next((a, b) for a, b in zip(due, printed, strict=True) if a != b)
    shown = wrong.strip() if wrong.endswith(lines.END) else repr(wrong)
    return WrongFirmware(
        "centre",
        f"by {now:,} ms it printed {shown} as score and decision, "
        f"where `phiq fuse` gives {right.strip()}: look at how it receives packets",
    )
