"""The live stage of a device with sensors: samples in, and its lines, pin and timing out."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat

from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.words import count
from phiq.hil.targets.rig import Pins, Row, Wiring
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.expected import forecast, packets_due, window_size
from phiq.hil.verify.live.findings import Part, WrongFirmware
from phiq.hil.verify.live.player import Player

TIMED_SAMPLES = 8
MOST_PROBES = 600
MISSED = 3  # the samples that a window's node misses, through a failed reading and the stall in `_waits`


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


def _waits(program: Program) -> Iterator[int]:
    """Yield the wait before each sample: on time, late, and after a stall of several periods."""
    period, half = program.period, program.period // 2
    if program.design.window:  # after the stall, the node must return to its original schedule
        yield from (0, period, period, 3 * period + half, period - half)
    else:  # a late sample shortens the next wait, but a stall starts a new schedule
        yield from (0, period, period, period + half, period - half, period, 3 * period + half, period, 2 * period)
    yield from repeat(period)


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


def _schedule(program: Program, wiring: Wiring, rows: Sequence[Row]) -> tuple[set[int], set[int]]:
    """Return the samples at which an alarm's node prints a line, and those just before and after its pins change."""
    if not program.design.window:
        return set(range(len(rows))), set()
    forecasts = forecast(program.design, wiring, rows)
    pins = [(each.due.alarm, each.due.failed) for each in forecasts]
    changes = {k for change in range(1, len(rows)) if pins[change] != pins[change - 1] for k in (change - 1, change)}
    return {k for k, each in enumerate(forecasts) if each.values}, changes


def _advance(player: Player, program: Program, wait: int, timed: bool) -> list[str]:
    """Let the wait pass, and return the lines printed. If `timed`, check that no result comes a moment too soon."""
    if timed and 0 < wait <= program.period:
        if judge.results(program, player.advance(wait - 1)):
            raise WrongFirmware("period", f"{_should_be(program)}, but it sampled sooner")
        wait = 1
    return player.advance(wait)


def _play_rows(
    player: Player, program: Program, rows: Sequence[Row], due: Collection[int], watched: Collection[int]
) -> Iterator[judge.Seen]:
    """Play each row, and yield what the node did. It must print a result at just the samples in `due`.

    The pins are read with each result, and at the `watched` samples.
    """
    last, every_sample = -1, len(due) == len(rows)
    for sample, (row, wait) in enumerate(zip(rows, _waits(program), strict=False)):
        player.set(row)
        printed = _advance(player, program, wait, sample in due and (sample < TIMED_SAMPLES or not every_sample))
        if sample == 0:
            judge.check_header(program, printed)
        if not (found := judge.results(program, printed)) and sample in due:
            raise _missing_line(player, program, sample, sample - last, last < 0)
        if len(found) > (sample in due):
            part: Part = "packet" if program.sink == "packets" else "sampling"
            raise WrongFirmware(
                part, f"at sample {sample + 1:,} it printed more than was due: {''.join(found)[:200]!r}"
            )
        if found:
            last = sample
        yield judge.Seen(found[0] if found else None, player.pins() if found or sample in watched else Pins(), printed)


def play_node(player: Player, program: Program, nominal: Design, rows: Sequence[Row], seconds: float) -> Played:
    """Play rows into a node for up to `seconds`, and check its lines and pins. `program` is as the unit runs it."""
    rig, deadline, sent = player.rig, time.monotonic() + seconds, dict[int, bytes]()
    if program.sink == "packets":
        sender = program if rig.exact else replace(program, design=nominal)  # a source sets readings, not codes
        sent = packets_due(sender, rows, rig.wiring)
        due, watched = set(sent), set[int]()
    else:
        due, watched = _schedule(program, rig.wiring, rows)
    played, seen = Played(), dict[int, judge.Seen]()
    _, hop = window_size(program.design)
    for sample, each in enumerate(_play_rows(player, program, rows, due, watched if rig.exact else ())):
        seen[sample], played.samples = each, sample + 1
        if sample in sent:
            judge.check_packet(sample, each.line or "", sent[sample])
            played.packets[sample // hop] = sent[sample]
        if time.monotonic() > deadline and max(min(due, default=0), 1) <= sample < len(rows) - 1:
            played.cut_short = True
            break
    if program.sink == "packets":
        judge.check_sender(program, rig.wiring, rows, seen)
    else:
        played.alarm_states = judge.check_mote(program.design, nominal, rig, rows, seen, missed=MISSED)
    return played
