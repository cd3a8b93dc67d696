"""The live stage of a node with a window: a waveform in, and a line for each window, or packets, out."""

import time

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.reference.faults import fault_times
from phiq.core.reference.windowing import Stream, by_name, stream, values_of
from phiq.hil.targets.rig import Rig, Row, Wiring
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.faults import Due, Expected, check_notes
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.node import Played, check_header, waits_before
from phiq.hil.verify.live.player import Player
from phiq.hil.verify.vectors import waves

CANDIDATES, MOST_VALUES = 300, 1 << 18
MOST_SAMPLES = 2500
LONGEST_DWELL = 6  # windows
FAILED = 1  # the sample before which a sensor fails
MISSED = 3  # the samples missed through that failure and a stall of the loop
WARM_UP_SAMPLES = 7
MOST_SENT = 12  # windows


def _offered(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> tuple[list[Ints], Ints]:
    """Return candidate windows, both random and from the logs, and their features' values."""
    window = design.window
    assert window
    rng, count = np.random.RandomState(seed), max(min(CANDIDATES, MOST_VALUES // window.length), 2)
    offered = [waves.as_codes(design, each) for each in waves.noisy_shares(design, count, rng)]
    if logged is not None and len(logged) >= window.length:
        offered += [logged[at:][: window.length] for at in rng.randint(0, len(logged) - window.length + 1, count)]
    offered = [np.clip(each, *np.transpose(wiring.ranges)) for each in offered]
    return offered, values_of(design.window_features, by_name(design.inputs, np.array(offered)))


def node_rows(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> list[Row]:
    """Return a network node's rows: windows that send different symbols, then a failed reading to end the packet."""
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
    for k, end in [(k, end) for k, own in enumerate(wiring.rails) for end in own if end is not None][:1]:
        stuck = window.length + window.hop
        rows[span : span + stuck] = [[*rows[0][:k], end, *rows[0][k + 1 :]]] * stuck
    return rows


def live_wave(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> Ints:
    """Return a waveform: a window in which every input differs, then the surest found for the alarm on, and off."""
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


def check_line(
    design: Design, line: str, due: Stream, number: int, missed: int | None, exact: bool = True, withheld: bool = False
) -> int | None:
    """Check the line of window `number`, from 0, and return its decision, which must be empty if `withheld`.

    Unless `exact`, the feature values are taken as they are printed.
    """
    count = len(design.channels)
    *numbers, last = line.strip().split(",")[: count + 2]
    (*values, lost), decision = map(int, numbers), int(last) if last else None
    place = f"in window {number + 1:,}"
    for channel, wanted, found in zip(design.channels, due.values[number].tolist(), values, strict=True):
        if exact and found != wanted:
            pins = ", ".join(f"{each.name} on {each.source}" for each in channel.feature.inputs if each.source)
            raise WrongFirmware(
                "sensor",
                f"{place}, {channel.name} should be {wanted}, but the node printed {found}: look for swapped "
                f"pins or channels{f' ({pins})' * bool(pins)}, and at whether every sample is stepped once",
            )
    if missed is not None and lost != missed:
        raise WrongFirmware("period", f"{place} it counted {lost:,} missed samples, and should have {missed:,}")
    right = decision
    if exact:
        right = None if withheld else due.answers.decision[number]
    elif decision is not None and not design.remembers:
        right = reference.answer(design.on_values, np.array([values])).decision[0]
    if decision != right:
        found_text, right_text = ("nothing" if each is None else each for each in (decision, right))
        raise WrongFirmware("decision", f"{place} ({line.strip()}) it decided {found_text}, not {right_text}")
    if (decision or 0) >= design.fusion.classes or line != lines.window(design, values, lost, decision):
        raise WrongFirmware("line", f"it printed {line!r}, which does not end with the decision as it should")
    return decision


def with_faults(program: Program, rig: Rig, wave: Ints) -> list[Row]:
    """Return the wave with one failed reading near its start, and longer failures if the node has a fault state.

    A sensor then goes to a rail at the last sample of an alarm, and later gives no reading.
    """
    design, rows, (after, recovery, _) = program.design, list[Row](wave.tolist()), fault_times(program)
    if rig.wiring.watches and len(rows) > WARM_UP_SAMPLES:
        rails = [(k, end) for k, own in enumerate(rig.wiring.rails) for end in own if end is not None and rig.exact]
        for k, end in rails[:1]:
            alarmed = np.flatnonzero(np.array(design.setup.alarms(design.labels))[stream(design, wave).latest])
            at = int(alarmed[0]) + 1 if len(alarmed) else len(rows)
            rows[at:at] = [[*rows[at - 1][:k], end, *rows[at - 1][k + 1 :]]] * after
            rows += (rows[-after:] * (recovery // after + 1))[: min(recovery, MOST_SAMPLES)]
        rows += [[*rows[-1][:-1], None]] * after + [rows[-1]]
    return [*rows[:FAILED], [*rows[0][:-1], None], *rows[FAILED:]]


def play_windows(player: Player, program: Program, wave: Ints, seconds: float) -> Played:
    """Play a waveform into a node for up to `seconds`, and check each window's line and the pins."""
    design, rig, deadline, played = program.design, player.rig, time.monotonic() + seconds, Played()
    rows = with_faults(program, rig, wave)
    complete = [k for k, row in enumerate(rows) if None not in row]
    due = stream(design, np.array([rows[k] for k in complete], np.int64))
    ends = {complete[end]: number for number, end in enumerate(due.ends.tolist())}
    latest, expected = dict(zip(complete, due.latest.tolist(), strict=True)), Expected(program, rig.wiring)
    outputs = [expected.step(row, latest.get(k)) for k, row in enumerate(rows)]
    changes = {k for k in range(1, len(rows)) if outputs[k][1:] != outputs[k - 1][1:]}
    waits = waits_before(program, len(rows) - 1)
    waits.insert(FAILED, program.period)
    for sample, (row, wait, output) in enumerate(zip(rows, waits, outputs, strict=True)):
        if time.monotonic() > deadline and sample > min(ends, default=0):
            played.cut_short = True
            break
        printed = _play_sample(player, program, sample, row, wait, sample in ends)
        when = f"at sample {sample + 1:,}"
        if rig.exact and (output.failed is None or sample in ends or outputs[sample - 1].failed is None):
            check_notes(design, [] if output.failed is None else [output.failed], printed, when)
        if sample in ends:
            [line], missed = judge.results(program, printed), MISSED * (ends[sample] == 0)
            decision = check_line(design, line, due, ends[sample], missed, rig.exact, output.decision is None)
            if not rig.exact and decision is not None:
                output = Due(decision, design.setup.alarms(design.labels)[decision])
        if (rig.exact and changes & {sample, sample + 1}) or (sample in ends and (rig.exact or decision is not None)):
            judge.check_pins(design, rig.wiring, output, level := player.level(), player.fault_level(), when)
            played.alarm_states |= set() if level is None else {int(output.alarm)}
        played.samples += 1
    return played


def _play_sample(player: Player, program: Program, sample: int, row: Row, wait: int, ends: bool) -> list[str]:
    """Play one sample, and return the lines printed. They must have a window's line just if the sample `ends` one."""
    period, early = program.period, []
    player.set(row)
    if ends and wait <= period:
        early, wait = player.advance(wait - 1), 1
    printed = player.advance(wait)
    if sample == 0:
        check_header(program, printed)
    found = judge.results(program, printed)
    if judge.results(program, early) or len(found) > ends:
        raise WrongFirmware(
            "period", f"the period should be {period:,} µs, but a window ended before sample {sample + 2:,}"
        )
    if ends and not found:
        raise WrongFirmware(
            "sampling",
            f"it printed no window's line at sample {sample + 1:,}: look at whether the loop samples, "
            f"and does so every {period:,} µs",
        )
    return printed
