"""Chooses what is sent to a device. Samples come from rows.py or, for a design with a window, from windows.py."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.hil.targets.rig import Rig, Row, Wiring
from phiq.hil.verify.live import rows, windows
from phiq.hil.verify.live.findings import NoVerdict
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.changes import changes
from phiq.hil.verify.vectors.context_search import search_contexts
from phiq.hil.verify.vectors.contexts import Contexts, find_contexts
from phiq.hil.verify.vectors.estimates import estimator_contexts
from phiq.hil.verify.vectors.waves import waves

INEXACT_WINDOWS = "the running node, since a source cannot set the exact codes that its packets depend on; leave it out"
Run = Mapping[int, bytes]
"""A node's packets from one boot, by the sample at which each was sent."""


class Script(NamedTuple):
    """What the live stage plays into a node."""

    warm_up: list[Row]
    """Rows that give the node state which a restart must clear."""
    rows: list[Row]
    waits: Sequence[int]
    """The time before each of the first samples: on time, late, and after a stall. The rest are a period apart."""


@dataclass(frozen=True)
class Stimulus:
    seed: int = 0
    logged: Ints | None = None
    """The codes in the user's logs, if any were given."""
    network: Design | None = None
    runs: Callable[[], Mapping[str, Sequence[Run]]] = dict
    _contexts: dict[str, Contexts] = field(default_factory=dict, init=False)

    def contexts(self, design: Design) -> Contexts:
        design = design.on_values
        if design.hash not in self._contexts:
            find = find_contexts if design.fusion.width == 1 else search_contexts
            self._contexts[design.hash] = estimator_contexts(design) if design.target else find(design)
        return self._contexts[design.hash]

    def vectors(self, design: Design, kinds: Sequence[str]) -> dict[str, Ints]:
        """Return the vectors of these kinds, in the codes that a calibrated unit must be sent."""
        design, contexts = design.on_values, self.contexts(design)
        makers: dict[str, Callable[[Design, Contexts], Ints]] = {
            "edges": making.edges,
            "entries": making.entries,
            "scores": making.scores,
            "signals": lambda design, contexts: making.signals(design, contexts, self.seed),
            "changes": changes,
        }
        return {kind: making.in_unit_codes(design, makers[kind](design, contexts)) for kind in kinds}

    def waves(self, design: Design) -> list[Ints]:
        """Return made-up recordings to stream to the library. There are none without a window."""
        return waves(design, self.seed) if design.window else []

    def at_boot(self, program: Program, wiring: Wiring) -> list[Row]:
        """Return the rows for the boot stage. There is only one if the node does not print a line for each sample."""
        design = program.design
        if program.source == "packets":
            return []
        if not design.window:
            played = rows.live_rows(program, self.contexts(design), wiring)
            return list[Row](played[: 1 if design.network else None].tolist())
        if design.network:
            return windows.node_rows(design, wiring, None, self.seed)[:1]
        return list[Row](rows.clear_of_rails(wiring, windows.live_wave(design, wiring, None, self.seed)[:1]).tolist())

    def live(self, program: Program, nominal: Design, rig: Rig) -> Script:
        design, wiring, period, half = program.design, rig.wiring, program.period, program.period // 2
        if not design.window:  # a late sample shortens the next wait, but a stall starts a new schedule
            waits = [0, period, period, period + half, period - half, period, 3 * period + half, period, 2 * period]
            aimed = program if rig.exact else replace(program, design=nominal)  # a source sets readings, not codes
            played = rows.live_rows(aimed, contexts := self.contexts(aimed.design), wiring)
            played = played if rig.exact else rows.for_source(aimed, wiring, played)
            first = rows.warm_up(program, contexts, wiring, played)
            return Script(first, rows.with_failures(aimed, contexts, wiring, played, rig.exact), waits)
        waits = [0, period, period, 3 * period + half, period - half]  # it must return to its schedule after a stall
        if not design.network:
            wave = windows.live_wave(design, wiring, self.logged, self.seed)
            first = windows.with_faults(program, rig, wave[: windows.WARM_UP_SAMPLES])
            return Script(first, windows.with_faults(program, rig, wave), waits)
        if not rig.exact:
            raise NoVerdict(INEXACT_WINDOWS)
        sent = windows.node_rows(design, wiring, self.logged, self.seed)
        return Script([sent[0], [None] * len(sent[0])], sent, waits)

    def for_framework(self, program: Program, wiring: Wiring) -> tuple[list[Row], Row]:
        """Return the rows for a framework's own loop, with failed readings, and one to repeat as sensors go stale."""
        if program.design.window:
            return windows.for_framework(program, wiring, self.logged, self.seed)
        played = rows.live_rows(program, contexts := self.contexts(program.design), wiring)
        return rows.with_failures(program, contexts, wiring, played), played[2].tolist()
