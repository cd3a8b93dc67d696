"""The live stage of a device with sensors: samples in, and its lines, pin and timing out."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat

from phiq.core.words import count
from phiq.hil.targets.rig import Pins, Row
from phiq.hil.verify.live import gaps, judge
from phiq.hil.verify.live.expected import Start, lines_due, packets_due
from phiq.hil.verify.live.findings import NoVerdict, Played, WrongFirmware
from phiq.hil.verify.live.player import Player
from phiq.hil.verify.live.playing import Play, play
from phiq.hil.verify.live.subject import Subject

TIMED_SAMPLES = 8
MOST_PROBES = 600
MISSED = 3  # the samples that a window's node misses, through its script's failed reading and stall


def check_live(subject: Subject) -> None:
    if subject.program.source == "sensors":
        play(subject, "live", _prepare)


def _prepare(subject: Subject) -> Play:
    first, rows, waits = subject.stimulus.live(subject.program, subject.nominal, subject.rig)
    return Play(
        lambda player: play_rows(subject, player, first, waits),
        lambda player, seconds: play_rows(subject, player, rows, waits, seconds),
        gaps.of_inputs(subject) + gaps.of_windows(subject),
    )


def play_rows(
    subject: Subject,
    player: Player,
    rows: Sequence[Row],
    waits: Sequence[int],
    seconds: float = math.inf,
    start: Start | None = None,
) -> Played:
    """Play rows into a node for up to `seconds`, and check its lines and pins."""
    program, rig, deadline, sent = subject.program, subject.rig, time.monotonic() + seconds, dict[int, bytes]()
    if program.sink == "packets":
        sender = program if rig.exact else replace(program, design=subject.nominal)  # a source sets readings, not codes
        sent = packets_due(sender, rows, rig.wiring)
        due, watched = set(sent), set[int]()
    else:
        due, watched = lines_due(program.design, rig.wiring, rows, start)
    played, seen, last = Played(), dict[int, judge.Seen](), -1
    for sample, (row, wait) in enumerate(zip(rows, chain(waits, repeat(program.period)), strict=False)):
        player.set(row)
        timed = sample in due and (sample < TIMED_SAMPLES or len(due) < len(rows))
        printed = _advance(subject, player, wait, timed)
        if sample == 0:
            judge.check_header(program, printed)
        if not (found := judge.results(program, printed)) and sample in due:
            raise _missing_line(subject, player, sample, last)
        if len(found) > (sample in due):
            part = "packet" if program.sink == "packets" else "sampling"
            raise WrongFirmware(
                part, f"at sample {sample + 1:,} it printed more than was due: {''.join(found)[:200]!r}"
            )
        pins = player.pins() if found or (sample in watched and rig.exact) else Pins()
        seen[sample], played.samples = judge.Seen(found[0] if found else None, pins, printed), sample + 1
        last = sample if found else last
        if sample in sent:
            judge.check_packet(sample, found[0], sent[sample])
            played.packets[sample // program.design.hop] = sent[sample]
        if time.monotonic() > deadline and max(min(due, default=0), 1) <= sample < len(rows) - 1:
            played.cut_short = True
            break
    if program.sink == "packets":
        judge.check_sender(program, rig.wiring, rows, seen)
    else:
        missed = None if start else MISSED
        played.alarm_states = judge.check_mote(
            program.design, subject.nominal, rig, rows, seen, missed=missed, start=start
        )
    return played


def _advance(subject: Subject, player: Player, wait: int, timed: bool) -> list[str]:
    """Let the wait pass, and return the lines printed. If `timed`, check that no result comes a moment too soon."""
    if timed and 0 < wait <= subject.program.period:
        if judge.results(subject.program, player.advance(wait - 1)):
            raise WrongFirmware("period", f"{judge.period_due(subject.nominal)}, but it sampled sooner")
        wait = 1
    return player.advance(wait)


def _missing_line(subject: Subject, player: Player, sample: int, last: int) -> Exception:
    """Play on to tell a slow loop from one that never samples. `last` is the sample of the last result, or -1."""
    program, when = subject.program, f"at sample {sample + 1:,}"
    for late in range(1, min(20 * (sample - last), MOST_PROBES) + 1):
        if judge.results(program, player.advance(program.period)):
            found = f"the output due {when} came up to {count(late, 'period')} late"
            return WrongFirmware("period", f"{judge.period_due(program.design)}, but {found}")
    if last < 0 and program.sink == "packets" and subject.has_own("radio"):
        return NoVerdict(gaps.OWN_RADIO)
    return WrongFirmware(
        "sampling", f"it printed nothing {when}, nor in the periods after: look at whether the loop samples"
    )
