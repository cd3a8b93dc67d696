"""What a run is to send, and what it is to be compared with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.hil.targets.rig import ReadPin, Source
from phiq.hil.verify.baseline import Replayed
from phiq.hil.verify.live.stimulus import Run, Stimulus
from phiq.hil.verify.vectors import making

Vectors = tuple[dict[str, Ints], dict[str, list[Ints]]]
"""The vectors of each kind, and the recordings of each kind to stream to a design with a window."""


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
    live: bool = True
    """False leaves out the stages that watch the device run."""
    source: Source | None = None
    read_pin: ReadPin | None = None
    network: Design | None = None
    """For a fusion centre, the whole network's design. `runs` gives the packets of the nodes that were checked."""
    runs: Callable[[], Mapping[str, Sequence[Run]]] = dict
    require_calibration: bool = False
    network_wired: bool | None = None
    """In a network, whether any node has a sensor wired."""
    _made: dict[str, Vectors] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.only not in (None, *making.SOURCES) or (self.only == "logs" and not self.logs):
            raise InputError(f"--only takes one of {', '.join(making.SOURCES)}; and logs needs --data")
        if self.only == "live" and not self.live:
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
        return self.live and self.only in (None, "live") and not len(self.vectors)

    @cached_property
    def stimulus(self) -> Stimulus:
        return Stimulus(self.seed, self.log_codes, self.network, self.runs)

    def vectors_for(self, program: Program) -> Vectors:
        """Return what to send to the library. That depends on the unit, if it is calibrated."""
        if len(self.vectors):
            return {"given": self._given(program.design.on_values)}, {}
        if program.design.hash not in self._made:
            self._made[program.design.hash] = ({}, {}) if self.only == "live" else self._generated(program)
        return self._made[program.design.hash]

    def _generated(self, program: Program) -> Vectors:
        design, contexts = program.design.on_values, self.stimulus.contexts(program.design)
        sources = self.stimulus.vectors(design, ["edges", "entries", "scores", "signals", "changes"])
        waveforms = {"waves": self.stimulus.waves(program.design)}
        if program.sink == "packets":
            sources["packets"] = making.packets(design, contexts, self.seed)
        if self.exhaustive or self.only == "exhaustive":
            sources["exhaustive"] = making.exhaustive(design, contexts)
        if self.log_codes is not None and self.log_recordings is not None and waveforms["waves"]:
            waveforms["logs"] = np.split(self.log_codes, np.flatnonzero(np.diff(self.log_recordings)) + 1)
        elif self.log_codes is not None:
            sources["logs"] = self.log_codes
        sources = {kind: codes for kind, codes in sources.items() if len(codes) and self.only in (None, kind)}
        waveforms = {kind: own for kind, own in waveforms.items() if own and self.only in (None, kind)}
        if not (sources or waveforms):
            raise InputError(f"this design has no vectors of the kind {self.only}; leave out --only")
        return sources, waveforms

    def _given(self, design: Design) -> Ints:
        kind = design.code_type
        for vector in self.vectors:
            if len(vector) != len(design.inputs) or not kind.low <= min(vector) <= max(vector) <= kind.high:
                raise InputError(
                    f"a vector is a code from {kind.low} to {kind.high} for each of "
                    f"{', '.join(each.name for each in design.inputs)}; {','.join(map(str, vector))} is not"
                )
        return np.array(self.vectors, dtype=np.int64)
