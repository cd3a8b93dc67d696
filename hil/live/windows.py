"""The live stage of a node with a window: a waveform in, and a line for each window, or packets, out."""

import time

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.runtime import reference
from phiq.core.runtime.windowing import Stream, by_name, stream, values_of
from phiq.hil.live import judge
from phiq.hil.live.findings import WrongFirmware
from phiq.hil.live.node import Played, check_header, waits_before
from phiq.hil.live.player import Player
from phiq.hil.live.rig import Row, Wiring
from phiq.hil.verify import waves

CANDIDATES, MOST_VALUES = 300, 1 << 18
MOST_SAMPLES = 2500
LONGEST_DWELL = 6  # windows
FAILED = 1  # the sample before which a sensor fails
MISSED = 3  # by that, and by a stall of the loop
MOST_SENT = 12  # windows


def _offered(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> tuple[list[Ints], Ints]:
    """Windows to choose among, and their features' values."""
    window = design.window
    assert window
    rng, count = np.random.RandomState(seed), max(min(CANDIDATES, MOST_VALUES // window.length), 2)
    offered = [waves.as_codes(design, each) for each in waves.noisy_shares(design, count, rng)]
    if logged is not None and len(logged) >= window.length:
        offered += [logged[at:][: window.length] for at in rng.randint(0, len(logged) - window.length + 1, count)]
    offered = [np.clip(each, *np.transpose(wiring.ranges)) for each in offered]
    return offered, values_of(design.window_features, by_name(design.inputs, np.array(offered)))


def node_rows(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> list[Row]:
    """For a network's node: windows that send different symbols, and then a failed reading, which ends the packet."""
    window = design.window
    assert window
    offered, values = _offered(design, wiring, logged, seed)
    most, span = max(min(MOST_SENT, MOST_SAMPLES // (window.open * window.hop) - 2), 2), window.open * window.hop
    # A summary has few symbols, so each comes several times, to give a fault more chances to show.
    kinds = np.unique(reference.sent(design.on_values, values), axis=0, return_inverse=True)[1].ravel()
    rank = [np.count_nonzero(kinds[:k] == kind) for k, kind in enumerate(kinds)]
    chosen = [offered[k] for k in np.argsort(rank, kind="stable")[:most]]
    rows = list[Row](waves.in_turn(design, [*chosen, *chosen[:2]]).tolist())
    rows[len(chosen) * span + 1] = [*rows[0][:-1], None]
    return rows


def live_wave(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> Ints:
    """A window in which every input differs, and then the surest that can be found with the pin high, and low."""
    window = design.window
    assert window
    offered, values = _offered(design, wiring, logged, seed)
    scores = np.pad(reference.answer(design.on_values, values).scores, ((0, 0), (1, 0)))
    raises = np.array(design.setup.alarms(design.labels))
    lead = scores[:, raises].max(axis=1, initial=-(1 << 40)) - scores[:, ~raises].max(axis=1, initial=-(1 << 40))
    chosen = [offered[0]]
    for wanted, surest in ((True, offered[int(lead.argmax())]), (False, offered[int(lead.argmin())])):
        for _ in range(LONGEST_DWELL if design.remembers else 1):
            if raises[stream(design, waves.in_turn(design, chosen)).answers.decision[-1]] != wanted:
                chosen.append(surest)
    wave = np.clip(waves.in_turn(design, chosen), *np.transpose(wiring.ranges))
    still = np.tile(wave[-1], (window.trigger.quiet + 1 if window.trigger else 0, 1))
    return np.vstack([wave, still])[: max(MOST_SAMPLES, 2 * window.length)]


def check_line(design: Design, line: str, due: Stream, number: int, missed: int | None, exact: bool = True) -> None:
    """Of the window with this number, from 0. Unless `exact`, its values are taken as they are printed."""
    count = len(design.channels)
    *values, lost, decision = (int(cell) for cell in line.split(",")[: count + 2])
    place = f"in window {number + 1:,}"
    for channel, wanted, found in zip(design.channels, due.values[number].tolist(), values, strict=True):
        if exact and found != wanted:
            pins = ", ".join(f"{each.name} on {each.pin}" for each in channel.feature.inputs if each.pin)
            raise WrongFirmware(
                "sensor",
                f"{place}, {channel.name} should be {wanted}, but the node printed {found}: look for swapped "
                f"pins or channels{f' ({pins})' * bool(pins)}, and at whether every sample is stepped once",
            )
    if missed is not None and lost != missed:
        raise WrongFirmware("period", f"{place} it counted {lost:,} missed samples, and should have {missed:,}")
    right = due.answers.decision[number] if exact else decision
    if not (exact or design.remembers):
        right = reference.answer(design.on_values, np.array([values])).decision[0]
    if decision != right:
        raise WrongFirmware("decision", f"{place} ({line.strip()}) it decided {decision}, not {right}")
    if decision >= design.fusion.classes or line != lines.window(design, values, lost, decision):
        raise WrongFirmware("line", f"it printed {line!r}, which does not end with the decision as it should")


def play_windows(player: Player, program: Program, wave: Ints, seconds: float) -> Played:
    """It stops early after so many `seconds`."""
    design, period, deadline, played = program.design, program.period, time.monotonic() + seconds, Played()
    due, alarms = stream(design, wave), design.setup.alarms(design.labels)
    ends = {int(end): number for number, end in enumerate(due.ends)}
    for sample, (row, wait) in enumerate(zip(wave.tolist(), waits_before(program, len(wave)), strict=True)):
        if time.monotonic() > deadline and sample > min(ends, default=0):
            played.cut_short = True
            break
        early = []
        if sample == FAILED:
            player.set([*row[:-1], None])
            early += player.advance(period)
        player.set(row)
        if sample in ends and wait <= period:
            early += player.advance(wait - 1)
            wait = 1
        printed = player.advance(wait)
        if sample == 0:
            check_header(program, printed)
        found = judge.results(program, printed)
        if judge.results(program, early) or len(found) > (sample in ends):
            raise WrongFirmware(
                "period", f"the period should be {period:,} µs, but a window ended before sample {sample + 2:,}"
            )
        if sample in ends:
            if not found:
                raise WrongFirmware(
                    "sampling",
                    f"it printed no window's line at sample {sample + 1:,}: look at whether the loop samples, "
                    f"and does so every {period:,} µs",
                )
            check_line(design, found[0], due, ends[sample], MISSED * (ends[sample] == 0), player.rig.exact)
        if player.rig.exact and (sample in ends or sample in due.changes or sample + 1 in due.changes):
            decision = int(due.latest[sample])
        elif sample in ends:
            decision = int(found[0].split(",")[len(design.channels) + 1])
        else:
            decision = -1
        if decision >= 0:
            judge.check_level(
                player.rig.wiring, level := player.level(), alarms[decision], f"at sample {sample + 1:,}", decision
            )
            played.alarm_states |= set() if level is None else {int(alarms[decision])}
        played.samples += 1
    return played
