"""The samples that are played into a running node. Those for a design with a window come from windows.py."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.reference.faults import fault_times
from phiq.firmware.boards.rails import Rails
from phiq.hil.targets.rig import Rig, Row, Wiring
from phiq.hil.verify.live import windows
from phiq.hil.verify.live.findings import NoVerdict
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.contexts import Contexts
from phiq.hil.verify.vectors.estimates import level_changes

INEXACT_WINDOWS = "the running node, since a source cannot set the exact codes that its packets depend on; leave it out"
EDGE_ROWS = 32
LONGEST_DWELL = 300
LONGEST_SILENCE = 100
MOST_FAILED = 8  # the most inputs that are made to fail


def _playable(program: Program, wiring: Wiring, codes: Ints) -> Ints:
    """Clip codes to each ADC's range, and move them out of dithered intervals, since units' seeds may differ."""
    low, high = np.transpose(wiring.ranges)
    codes = np.array(np.clip(codes, low, high))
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


def _for_source(program: Program, wiring: Wiring, rows: Ints) -> Ints:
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


def _warm_up(program: Program, contexts: Contexts, wiring: Wiring, rows: Ints) -> list[Row]:
    """Return rows that give the node state that a restart must clear. A first sample is sent even if quiet."""
    enough = 1 if program.sink == "packets" else int(reference.answer(program.design, rows).decision.argmax()) + 1
    return [*_quiet(program, contexts, wiring), *rows[:enough].tolist()]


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
    extremes = _clear_of_rails(wiring, extremes)
    calm, alarming = list[int | None](extremes[0].tolist()), list[int | None](extremes[-1].tolist())
    rise = fall = 1
    if program.sink == "alarm":
        reached = reference.answer(design, np.repeat(extremes[[-1, 0]], LONGEST_DWELL, axis=0)).decision
        rise, fall = 1 + int(reached[:LONGEST_DWELL].argmax()), 1 + int(reached[LONGEST_DWELL:].argmin())
    failures = [
        [[*calm[:k], code, *calm[k + 1 :]] for code in (_failed_codes(rails) if exact else [None])]
        for k, rails in enumerate(wiring.rails)
    ]
    rows = [alarming] * rise
    for row in failures[-1]:
        rows += [row] * after + [alarming] * rise
    rows += [calm] * (fall + 1)
    nothing: list[int | None] = [None] * len(calm)
    for row in [*itertools.chain(*failures[-MOST_FAILED:]), nothing]:
        rows += [row] * after + [calm]
    return list[Row](rows + [nothing] * (design.network.batch if design.network else 0))


def _failed_codes(rails: Rails) -> list[int | None]:
    """Return None, for no reading; and for each watched rail, the first code at it and the last that is not."""
    ends = ((rails.low, 1), (rails.high, -1))
    return [None, *(code for end, inward in ends if end is not None for code in (end, end + inward))]


def _clear_of_rails(wiring: Wiring, codes: Ints) -> Ints:
    codes = codes.copy()
    for own, (low, high) in zip(codes.T, wiring.rails, strict=True):
        if (low, high) != (None, None):
            np.clip(own, None if low is None else low + 1, None if high is None else high - 1, out=own)
    return codes


@dataclass(frozen=True)
class Stimulus:
    """Chooses the rows to play into a node. `logged` has codes from the user's logs, if any were given."""

    contexts: Callable[[Design], Contexts]
    seed: int
    logged: Ints | None

    def at_boot(self, program: Program, wiring: Wiring) -> list[Row]:
        """Return the rows for the boot stage. There is only one if the node does not print a line for each sample."""
        design = program.design
        if program.source == "packets":
            return []
        if not design.window:
            return list[Row](
                live_rows(program, self.contexts(design), wiring)[: 1 if design.network else None].tolist()
            )
        if design.network:
            return windows.node_rows(design, wiring, None, self.seed)[:1]
        return list[Row](_clear_of_rails(wiring, windows.live_wave(design, wiring, None, self.seed)[:1]).tolist())

    def live(self, program: Program, nominal: Design, rig: Rig) -> tuple[list[Row], list[Row]]:
        """Return rows that give the node state which a restart must clear, and the rows to judge it by after that."""
        design, wiring = program.design, rig.wiring
        if design.window and design.network:
            if not rig.exact:
                raise NoVerdict(INEXACT_WINDOWS)
            played = windows.node_rows(design, wiring, self.logged, self.seed)
            return [played[0], [None] * len(played[0])], played
        if design.window:
            wave = windows.live_wave(design, wiring, self.logged, self.seed)
            first = wave[: windows.WARM_UP_SAMPLES]
            return windows.with_faults(program, rig, first), windows.with_faults(program, rig, wave)
        aimed = program if rig.exact else replace(program, design=nominal)  # a source sets readings, not codes
        rows = live_rows(aimed, contexts := self.contexts(aimed.design), wiring)
        rows = rows if rig.exact else _for_source(aimed, wiring, rows)
        return _warm_up(program, contexts, wiring, rows), with_failures(aimed, contexts, wiring, rows, rig.exact)

    def for_framework(self, program: Program, wiring: Wiring) -> tuple[list[Row], Row]:
        """Return the rows for a framework's own loop, with failed readings, and one to repeat as sensors go stale."""
        if not program.design.window:
            rows = live_rows(program, contexts := self.contexts(program.design), wiring)
            return with_failures(program, contexts, wiring, rows), rows[2].tolist()
        wave = list[Row](windows.live_wave(program.design, wiring, self.logged, self.seed).tolist())
        failed: Row = [*wave[0][:-1], None]
        middle, failure = len(wave) * 2 // 3, [failed] * fault_times(program).after
        return [*wave[:middle], *failure, *wave[middle:], *wave, *failure], wave[-1]
