"""What a run is to send, and what it is to be compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.hil.verify.baseline import Baseline, Replayed
from phiq.hil.verify.live.rows import Stimulus
from phiq.hil.verify.live.stages import LiveOptions
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.changes import changes
from phiq.hil.verify.vectors.context_search import search_contexts
from phiq.hil.verify.vectors.contexts import Contexts, find_contexts
from phiq.hil.verify.vectors.estimates import estimator_contexts
from phiq.hil.verify.vectors.waves import waves


@dataclass(frozen=True)
class Plan:
    exhaustive: bool = False
    seed: int = 0
    only: str | None = None
    vectors: Sequence[Sequence[int]] = ()
    logs: Sequence[StrPath] = ()
    log_codes: Ints | None = None
    log_values: Ints | None = None
    """The values that the thresholds see in the logs, with a row for each decision."""
    log_recordings: Ints | None = None
    replayed: Replayed | None = None
    baseline: Baseline | None = None
    live: LiveOptions | None = field(default_factory=LiveOptions)
    """None leaves out the stages that watch the device run."""
    require_calibration: bool = False
    network_wired: bool | None = None
    """In a network, whether any node has a sensor wired."""
    _made: dict[str, dict[str, Ints]] = field(default_factory=dict, init=False)
    _contexts: dict[str, Contexts] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.only not in (None, *making.SOURCES) or (self.only == "logs" and not self.logs):
            raise InputError(f"--only takes one of {', '.join(making.SOURCES)}; and logs needs --data")
        if self.only == "live" and self.live is None:
            raise InputError("--only live cannot be combined with --no-live")
        if not 0 <= self.seed < 1 << 32:
            raise InputError(f"the seed is {self.seed}; choose one from 0 to {(1 << 32) - 1}")

    @property
    def whole(self) -> bool:
        """Whether the run has every kind of vector."""
        return not (self.only or len(self.vectors))

    @property
    def watches(self) -> bool:
        """Whether the run has the stages that watch the device run."""
        return self.live is not None and self.only in (None, "live") and not len(self.vectors)

    @property
    def stimulus(self) -> Stimulus:
        return Stimulus(self.contexts, self.seed, self.log_codes)

    def contexts(self, design: Design) -> Contexts:
        design = design.on_values
        if design.hash not in self._contexts:
            find = find_contexts if design.fusion.width == 1 else search_contexts
            self._contexts[design.hash] = estimator_contexts(design) if design.target else find(design)
        return self._contexts[design.hash]

    def sources(self, program: Program) -> dict[str, Ints]:
        """Return the vectors of each kind. They depend on the unit, if it is calibrated."""
        design = program.design
        if design.hash not in self._made:
            found = {"given": self._given(design.on_values)} if len(self.vectors) else self._generated(program)
            self._made[design.hash] = found
        return self._made[design.hash]

    def waveforms(self, design: Design) -> dict[str, list[Ints]]:
        """Return the recordings of each kind to stream, for a design with a window."""
        if not design.window or len(self.vectors):
            return {}
        found = {"waves": waves(design, self.seed)}
        if self.log_codes is not None and self.log_recordings is not None:
            found["logs"] = np.split(self.log_codes, np.flatnonzero(np.diff(self.log_recordings)) + 1)
        return {name: own for name, own in found.items() if self.only in (None, name)}

    def _generated(self, program: Program) -> dict[str, Ints]:
        design, contexts = program.design.on_values, self.contexts(program.design)
        if self.only == "live" or (program.design.window and self.only in ("waves", "logs")):
            return {}
        sources = {
            "edges": making.edges(design, contexts),
            "entries": making.entries(design, contexts),
            "scores": making.scores(design, contexts),
            "signals": making.signals(design, contexts, self.seed),
            "changes": changes(design, contexts),
        }
        sources = {name: making.in_unit_codes(design, codes) for name, codes in sources.items()}
        if program.sink == "packets":
            sources["packets"] = making.packets(design, contexts, self.seed)
        if self.exhaustive or self.only == "exhaustive":
            sources["exhaustive"] = making.exhaustive(design, contexts)
        if self.log_codes is not None and not program.design.window:
            sources["logs"] = self.log_codes
        if not (
            sources := {name: codes for name, codes in sources.items() if len(codes) and self.only in (None, name)}
        ):
            raise InputError(f"this design has no vectors of the kind {self.only}; leave out --only")
        return sources

    def _given(self, design: Design) -> Ints:
        kind = design.code_type
        for vector in self.vectors:
            if len(vector) != len(design.inputs) or not kind.low <= min(vector) <= max(vector) <= kind.high:
                raise InputError(
                    f"a vector is a code from {kind.low} to {kind.high} for each of "
                    f"{', '.join(each.name for each in design.inputs)}; {','.join(map(str, vector))} is not"
                )
        return np.array(self.vectors, dtype=np.int64)
