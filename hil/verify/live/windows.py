"""The waveforms that are played into a running node with a window."""

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.reference.faults import fault_times
from phiq.core.reference.windowing import by_name, stream, values_of
from phiq.hil.targets.rig import Rig, Row, Wiring
from phiq.hil.verify.vectors import waves

CANDIDATES, MOST_VALUES = 300, 1 << 18
MOST_SAMPLES = 2500
LONGEST_DWELL = 6  # windows
FAILED = 1  # the sample before which a sensor fails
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
    if design.target:
        lead = scores[:, 1]
    else:
        lead = scores[:, raises].max(axis=1, initial=-(1 << 40)) - scores[:, ~raises].max(axis=1, initial=-(1 << 40))
    chosen = [offered[0]]
    for wanted, surest in ((True, offered[int(lead.argmax())]), (False, offered[int(lead.argmin())])):
        for _ in range(LONGEST_DWELL if design.remembers else 1):
            if raises[stream(design, waves.in_turn(design, chosen)).answers.decision[-1]] != wanted:
                chosen.append(surest)
    wave = np.clip(waves.in_turn(design, chosen), *np.transpose(wiring.ranges))
    still = np.tile(wave[-1], (window.trigger.quiet + 1 if window.trigger else 0, 1))
    return np.vstack([wave, still])[: max(MOST_SAMPLES, 2 * window.length)]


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
