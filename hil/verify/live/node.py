"""The live stage of a device with sensors: samples in, and its lines, pin and timing out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from phiq.core.formats import lines, packets
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.words import count
from phiq.hil.targets.rig import Row, Wiring
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.faults import Expected, check_fault, check_notes
from phiq.hil.verify.live.findings import Part, WrongFirmware
from phiq.hil.verify.live.player import Player

TIMED_SAMPLES = 8
MOST_PROBES = 600


@dataclass
class Played:
    """How far a live stage got."""

    samples: int = 0
    cut_short: bool = False
    alarm_states: set[int] = field(default_factory=set)
    packets: dict[int, bytes] = field(default_factory=dict)
    """The packets that the node sent, by the centre's period."""


class NothingPrinted(WrongFirmware):
    """The node printed no result at all, which is correct for a node with a radio of its own."""


def waits_before(program: Program, samples: int) -> list[int]:
    """Return the wait before each sample. A late one shortens the next; after a long stall, none is made up."""
    period = program.period
    if program.design.window:  # After the stall, the node must return to its original schedule.
        return ([0, period, 3 * period + period // 2, period - period // 2] + [period] * samples)[:samples]
    waits = [0, period, period, period + period // 2, period - period // 2, period, 3 * period + period // 2]
    return (waits + [period, 2 * period] + [period] * samples)[:samples]


def _should_be(program: Program) -> str:
    return f"the period should be {program.period:,} {'µs' if program.design.window else 'ms'}"


def _missing_line(player: Player, program: Program, sample: int, periods: int, first: bool) -> WrongFirmware:
    """Return the fault for a missing line, after playing on to tell a slow loop from one that never samples."""
    period, due = program.period, f"at sample {sample + 1:,}"
    for late in range(1, min(20 * periods, MOST_PROBES) + 1):
        if judge.results(program, player.advance(period)):
            return WrongFirmware(
                "period",
                f"{_should_be(program)}, but the output due {due} came up to {count(late, 'period')} late",
            )
    kind = NothingPrinted if first else WrongFirmware
    return kind("sampling", f"it printed nothing {due}, nor in the periods after: look at whether the loop samples")


def check_header(program: Program, printed: Sequence[str]) -> None:
    if (header := "".join(lines.header(program))) not in printed:
        raise WrongFirmware(
            "start-up", f"it did not start with the line {header!r}, but with {''.join(printed)[:200]!r}"
        )


def play_node(player: Player, program: Program, nominal: Design, rows: Sequence[Row], seconds: float) -> Played:
    """Play rows into a node for up to `seconds`, and check its lines and pins. `program` is as the unit runs it."""
    period, deadline = program.period, time.monotonic() + seconds
    sender = program if player.rig.exact else replace(program, design=nominal)  # a source sets readings, not codes
    due = (
        judge.packets_due(sender, rows, player.rig.wiring)
        if program.sink == "packets"
        else dict.fromkeys(range(len(rows)), b"")
    )
    hop = program.design.window.hop if program.design.window else 1
    played, seen, last = Played(), list[judge.Seen](), -1
    for sample, (row, wait) in enumerate(zip(rows, waits_before(program, len(rows)), strict=True)):
        if time.monotonic() > deadline and sample > 1:
            played.cut_short = True
            break
        player.set(row)
        if 0 < wait <= period and sample in due and len(seen) < TIMED_SAMPLES:
            if judge.results(program, player.advance(wait - 1)):
                raise WrongFirmware("period", f"{_should_be(program)}, but it sampled sooner")
            wait = 1
        printed = player.advance(wait)
        if sample == 0:
            check_header(program, printed)
        if not (found := judge.results(program, printed)) and sample in due:
            raise _missing_line(player, program, sample, sample - last, not seen)
        if len(found) > (sample in due):
            part: Part = "packet" if program.sink == "packets" else "sampling"
            raise WrongFirmware(
                part, f"at sample {sample + 1:,} it printed more than was due: {''.join(found)[:200]!r}"
            )
        if found:
            seen.append(judge.Seen(found[0], player.level(), player.fault_level(), printed))
            last = sample
        if found and program.sink == "packets":
            judge.check_packet(sample, found[0], due[sample])
            played.packets[sample // hop] = packets.from_line(found[0].encode()) or b""
        played.samples += 1
    if program.sink == "alarm":
        played.alarm_states = judge.check_mote(program.design, nominal, player.rig, rows, seen)
    else:
        _check_sender_faults(program, player.rig.wiring, rows, dict(zip(due, seen, strict=False)))
    return played


def _check_sender_faults(program: Program, wiring: Wiring, rows: Sequence[Row], seen: dict[int, judge.Seen]) -> None:
    """Check that a network's node reports any fault with each packet. `seen` is keyed by sample."""
    expected = Expected(program, wiring)
    for sample, row in enumerate(rows):
        failed, when = expected.step(row, 0 if expected.can_decide(row) else None).failed, f"at sample {sample + 1:,}"
        if sample in seen:
            check_notes(program.design, [] if failed is None else [failed], seen[sample].notes or (), when)
            check_fault(program.design, wiring, failed, seen[sample].fault_level, when)
