"""The samples that are played into a running node with no window."""

import itertools
from collections.abc import Sequence

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.rules import Argmax
from phiq.core.reference.faults import fault_times
from phiq.firmware.boards.rails import Rails
from phiq.hil.targets.rig import Row, Wiring
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.contexts import Contexts
from phiq.hil.verify.vectors.estimates import level_changes

EDGE_ROWS = 32
LONGEST_DWELL = 300
LONGEST_SILENCE = 100
MOST_FAILED = 8  # the most inputs that are made to fail


def _playable(program: Program, wiring: Wiring, codes: Ints) -> Ints:
    """Clip codes to each ADC's range, and move them out of dithered intervals, since units' seeds may differ."""
    codes = wiring.clip(codes)
    for own, channel in zip(codes.T, program.design.channels, strict=True):
        if dither := channel.dither:
            low, high = channel.edges[dither.interval :][:2]
            own[(own >= low) & (own < high)] = low - 1 if dither.interval else high
    return codes


def _dwells(program: Program, extremes: Ints, before: Ints) -> Ints:
    """Extend `before` with each class's strongest sample, repeated until the rule decides it. Class 0 comes last."""
    rows = before
    for wanted in reversed(range(len(extremes))):
        longest = np.vstack([rows, np.tile(extremes[wanted], (LONGEST_DWELL, 1))])
        reached = reference.answer(program.design, longest).decision[len(rows) :] == wanted
        rows = longest[: len(rows) + 1 + reached.argmax()]
    return rows


def live_rows(program: Program, contexts: Contexts, wiring: Wiring) -> Ints:
    """Return the rows to play: codes that differ on every input, then each decision, then some of the edges."""
    design, (low, high) = program.design, np.transpose(wiring.ranges)
    shares = (np.arange(len(low)) + 1) / (len(low) + 1)
    spread = np.rint(low + np.array([shares, shares[::-1] / 2]) * (high - low)).astype(np.int64)
    edges = making.edges(design, contexts)
    edges = edges[np.sort(np.unique(edges, axis=0, return_index=True)[1])]
    edges = edges[np.unique(np.linspace(0, len(edges) - 1, EDGE_ROWS, dtype=int))]
    spread, extremes, edges = (
        _playable(program, wiring, each) for each in (spread, making.middles(design, contexts.extremes), edges)
    )
    if design.target:
        edges = np.vstack([_playable(program, wiring, level_changes(design, contexts)), edges])
    return np.vstack([_dwells(program, extremes, spread), edges])


def for_source(program: Program, wiring: Wiring, rows: Ints) -> Ints:
    """Adapt rows to an inexact analogue source: use the middles of intervals, and add each input high on its own."""
    rows, (low, high) = rows.copy(), np.transpose(wiring.ranges)
    for k, channel in enumerate(program.design.channels):
        edges = np.clip(channel.edges, low[k], high[k] + 1)
        rows[:, k] = ((edges[:-1] + edges[1:] - 1) // 2)[reference.intervals(channel, rows[:, k])]
    if program.sink == "alarm":  # it prints its codes, so these may lie on a threshold
        alone = np.rint(low + (0.1 + 0.8 * np.eye(len(low))) * (high - low)).astype(np.int64)
        rows = np.vstack([rows[:2], alone, rows[2:]])
    return _playable(program, wiring, rows)


def _quiet(program: Program, contexts: Contexts, wiring: Wiring) -> list[Row]:
    """Return the row at which a node falls silent, if it does."""
    if not program.design.network:
        return []
    codes = making.middles(program.design, making.quiet_row(program.design, contexts))
    return list[Row](_playable(program, wiring, codes).tolist())


def warm_up(program: Program, contexts: Contexts, wiring: Wiring, rows: Ints) -> list[Row]:
    """Return rows that give the node state that a restart must clear. A first sample is sent even if quiet."""
    enough = 1 if program.sink == "packets" else int(reference.answer(program.design, rows).decision.argmax()) + 1
    played: list[Row] = [*_quiet(program, contexts, wiring), *rows[:enough].tolist()]
    if wiring.watches and program.sink == "alarm":
        played += [with_code(played[-1], 0, None)] * fault_times(program).after
    return played


def with_failures(program: Program, contexts: Contexts, wiring: Wiring, rows: Ints, exact: bool = True) -> list[Row]:
    """Add to the rows sensors that fail in either state of the alarm; and for a node, a silence and a last packet.

    Only inputs that can be set to `exact` codes are taken to their rails.
    """
    design, played = program.design, list[Row](rows.tolist())
    if design.network:
        played += _quiet(program, contexts, wiring) * min(design.network.heartbeat + 1, LONGEST_SILENCE)
    alarmed = int(reference.answer(design, rows).decision.argmax())
    played.insert(alarmed + 1, [None, *played[alarmed][1:]])
    # A first row with no reading may leave the pin as it was at the start.
    first: list[Row] = [[None, *played[0][1:]]] if program.sink == "alarm" else []
    # Only the failure of every sensor ends a summary's packet.
    none: list[Row] = [[None] * len(played[0])] if program.summarises else []
    faults = _faults(program, contexts, wiring, exact) if wiring.watches else []
    return [*first, *played, [*played[0][:-1], None], *none, *faults, played[0], played[1]]


def _faults(program: Program, contexts: Contexts, wiring: Wiring, exact: bool) -> list[Row]:
    """Return rows in which sensors fail in each way, long enough to be a fault: during an alarm, then with none."""
    design, after = program.design, fault_times(program).after
    extremes = _playable(program, wiring, making.middles(design, contexts.extremes))
    extremes = clear_of_rails(wiring, extremes)
    calm, alarming = extremes[0].tolist(), extremes[-1].tolist()
    rise = fall = 1
    if program.sink == "alarm":
        reached = reference.answer(design, np.repeat(extremes[[-1, 0]], LONGEST_DWELL, axis=0)).decision
        rise, fall = 1 + int(reached[:LONGEST_DWELL].argmax()), 1 + int(reached[LONGEST_DWELL:].argmin())
    failures = [
        [with_code(calm, k, code) for code in (_failed_codes(rails) if exact else [None])]
        for k, rails in enumerate(wiring.rails)
    ]
    rows: list[Row] = [alarming] * rise
    for row in failures[-1]:
        rows += [row] * after + [alarming] * rise
    rows += [calm] * (fall + 1)
    nothing: Row = [None] * len(calm)
    for row in [*itertools.chain(*failures[-MOST_FAILED:]), with_code(nothing, 0, calm[0]), nothing]:
        rows += [row] * after + [calm]
    return rows + [nothing] * (design.network.batch if design.network else 0)


def _failed_codes(rails: Rails) -> list[int | None]:
    """Return None, for no reading; and for each watched rail, the first code at it and the last that is not."""
    ends = ((rails.low, 1), (rails.high, -1))
    return [None, *(code for end, inward in ends if end is not None for code in (end, end + inward))]


def clear_of_rails(wiring: Wiring, codes: Ints) -> Ints:
    codes = codes.copy()
    for own, (low, high) in zip(codes.T, wiring.rails, strict=True):
        if (low, high) != (None, None):
            np.clip(own, None if low is None else low + 1, None if high is None else high - 1, out=own)
    return codes


def most_alarming(design: Design, rows: Sequence[Row]) -> Row:
    """Return the row that, if it is held, most surely raises the alarm."""
    answers = reference.answer(design if design.target else design.replace(rule=Argmax()), np.array(rows, np.int64))
    alarms = np.array(design.setup.alarms(design.labels))[answers.decision]
    return rows[int(np.lexsort((answers.scores.max(axis=1), alarms))[-1])]


def with_code(row: Row, input: int, code: int | None) -> Row:
    changed = list(row)
    changed[input] = code
    return changed
