"""The waveforms that are played into a running node with a window."""

import math

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.reference.faults import fault_times
from phiq.core.reference.windowing import by_name, stream, values_of
from phiq.hil.targets.rig import Rig, Row, Wiring
from phiq.hil.verify.live.rows import with_code
from phiq.hil.verify.vectors import waves

CANDIDATES, MOST_VALUES = 300, 1 << 18
MOST_SAMPLES = 2500
LONGEST_DWELL = 6  # windows
FAILED = 1  # the sample before which a sensor fails
WARM_UP_SAMPLES = 7
MOST_SENT = 12  # windows


def offered_windows(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> tuple[list[Ints], Ints]:
    """Return candidate windows, both random and from the logs, and their features' values."""
    rng, count = np.random.RandomState(seed), max(min(CANDIDATES, MOST_VALUES // design.span), 2)
    offered = [waves.as_codes(design, each) for each in waves.noisy_shares(design, count, rng)]
    if logged is not None and len(logged) >= design.span:
        offered += [logged[at:][: design.span] for at in rng.randint(0, len(logged) - design.span + 1, count)]
    offered = [wiring.clip(each) for each in offered]
    return offered, values_of(design.window_features, by_name(design.inputs, np.array(offered)))


def _rails(wiring: Wiring) -> list[tuple[int, int]]:
    """Return the input and the code of each rail that the node watches."""
    return [(k, end) for k, own in enumerate(wiring.rails) for end in own if end is not None]


def node_rows(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> list[Row]:
    """Return a network node's rows: windows that send different symbols, then a failed reading to end the packet."""
    offered, values = offered_windows(design, wiring, logged, seed)
    span = math.ceil(design.span / design.hop) * design.hop
    most = max(min(MOST_SENT, MOST_SAMPLES // span - 2), 2)
    # A summary has few symbols, so each comes several times, to give a fault more chances to show.
    kinds = np.unique(reference.sent(design.on_values, values), axis=0, return_inverse=True)[1].ravel()
    rank = [np.count_nonzero(kinds[:k] == kind) for k, kind in enumerate(kinds)]
    chosen = [offered[k] for k in np.argsort(rank, kind="stable")[:most]]
    rows = list[Row](waves.in_turn(design, [*chosen, *chosen[:2]]).tolist())
    rows[len(chosen) * span + 1] = [*rows[0][:-1], None]
    for k, end in _rails(wiring)[:1]:
        stuck = design.span + design.hop
        rows[span : span + stuck] = [with_code(rows[0], k, end)] * stuck
    return rows


def live_wave(design: Design, wiring: Wiring, logged: Ints | None, seed: int) -> Ints:
    """Return a waveform: a window in which every input differs, then the surest found for the alarm on, and off."""
    offered, values = offered_windows(design, wiring, logged, seed)
    scores = np.pad(reference.answer(design.on_values, values).scores, ((0, 0), (1, 0)))
    raises = np.array(design.setup.alarms(design.labels))
    if design.target:
        lead = scores[:, 1]
    else:
        lead = scores[:, raises].max(axis=1, initial=-(1 << 40)) - scores[:, ~raises].max(axis=1, initial=-(1 << 40))
    chosen = [offered[0]]
    for wanted, surest in ((True, offered[int(lead.argmax())]), (False, offered[int(lead.argmin())])):
        for _ in range(LONGEST_DWELL if design.remembers else 1):
            if raises[stream(design, waves.in_turn(design, chosen)).answers.decision[-1]] != wanted:
                chosen.append(surest)
    wave = wiring.clip(waves.in_turn(design, chosen))
    still = np.tile(wave[-1], (design.trigger.quiet + 1 if design.trigger else 0, 1))
    return np.vstack([wave, still])[: max(MOST_SAMPLES, 2 * design.span)]


def with_faults(program: Program, rig: Rig, wave: Ints) -> list[Row]:
    """Return the wave with one failed reading near its start, and longer failures if the node has a fault state.

    A sensor then goes to a rail at the last sample of an alarm, and later gives no reading.
    """
    design, rows, (after, recovery, _) = program.design, list[Row](wave.tolist()), fault_times(program)
    if rig.wiring.watches and len(rows) > WARM_UP_SAMPLES:
        for k, end in _rails(rig.wiring)[:1] if rig.exact else ():
            alarmed = np.flatnonzero(np.array(design.setup.alarms(design.labels))[stream(design, wave).latest])
            at = int(alarmed[0]) + 1 if len(alarmed) else len(rows)
            rows[at:at] = [with_code(rows[at - 1], k, end)] * after
            rows += (rows[-after:] * (recovery // after + 1))[: min(recovery, MOST_SAMPLES)]
        rows += [[*rows[-1][:-1], None]] * after + [rows[-1]]
    return [*rows[:FAILED], [*rows[0][:-1], None], *rows[FAILED:]]


def for_framework(program: Program, wiring: Wiring, logged: Ints | None, seed: int) -> tuple[list[Row], Row]:
    """Return the wave twice, with a sensor in fault part of the way through and at the end; and its last row."""
    wave = list[Row](live_wave(program.design, wiring, logged, seed).tolist())
    middle, failure = len(wave) * 2 // 3, [with_code(wave[0], -1, None)] * fault_times(program).after
    return [*wave[:middle], *failure, *wave[middle:], *wave, *failure], wave[-1]
