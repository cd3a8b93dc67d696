"""What a run's vectors checked, and what they did not."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.model.correction import corrected
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.rules import Hysteresis, Levels
from phiq.hil.verify.vectors.contexts import Contexts
from phiq.hil.verify.vectors.making import sweepable

_CHUNK = 1 << 16
UNSEARCHED = "no context was found in which these thresholds change a decision"


@dataclass(frozen=True)
class Unreached:
    """The symbols and decisions that no vector should have produced, and that were therefore not checked."""

    symbols: dict[str, tuple[int, ...]]
    decisions: tuple[int, ...]


@dataclass(frozen=True)
class Coverage:
    sources: dict[str, int]
    """The number of vectors of each kind."""
    thresholds: int
    thresholds_crossed: int
    """The number of thresholds that had a vector on the code on each side."""
    entries: int
    entries_reached: int
    gaps: tuple[str, ...]
    """What was not covered, a sentence each."""


def _entries(design: Design, codes: Ints, symbols: Ints) -> list[Ints]:
    """Return the entries of each table that rows reach. An estimator's entry is reached only at its breakpoints."""
    if not design.target:
        return list(reference.Evaluator(design).entries(symbols).T)
    found, missing = [], () if design.no_reading is None else (design.no_reading,)
    for table in design.fusion.tables:
        axes = [
            (points + missing, codes[:, c]) for c, points in zip(table.channels, design.breakpoints(table), strict=True)
        ]
        at = np.all([np.isin(own, points) for points, own in axes], axis=0)
        places = tuple(np.searchsorted(points, own[at]) for points, own in axes)
        found.append(np.asarray(np.ravel_multi_index(places, design.shape(table))))
    return found


class Tally:
    """Records which symbols, thresholds, table entries and decisions some vectors reach."""

    def __init__(self, program: Program, *sources: Ints, logs: bool = False) -> None:
        """Set `logs` if the sources are logs, which are not expected to show a failed sensor."""
        design = self.design = program.design
        self.program = program
        self.symbols = [np.zeros(channel.levels, dtype=bool) for channel in design.channels]
        for own in self.symbols:
            own[-1] = logs and (design.no_reading is not None or program.networked)
            own |= bool(design.target)  # An estimator has no symbols to reach.
        self.sides = [np.zeros((2, len(channel.cuts)), dtype=bool) for channel in design.channels]
        self.entries = [np.zeros(len(t.scores) // design.fusion.width, dtype=bool) for t in design.fusion.tables]
        self.decisions = np.full(design.fusion.classes, program.sink == "packets")  # a node makes no decisions
        if isinstance(design.rule, Levels):  # each level, or symbol of a node's summary, counts as a decision
            self.decisions = np.zeros(len(design.rule.thresholds) + 1, dtype=bool)
        for codes in (source[at : at + _CHUNK] for source in sources for at in range(0, len(source), _CHUNK)):
            answers = reference.answer(design, codes)
            self.decisions[answers.decision], own_codes = True, corrected(design, codes)
            # A learning node goes on counting steps past the ends of a channel's scale, where its table stops.
            symbols = np.minimum(answers.symbols, [channel.levels - 1 for channel in design.channels])
            for c, channel in enumerate(design.channels):
                self.symbols[c][symbols[:, c]] = True
                sides = np.maximum(np.array(channel.cuts, np.int64) - [[1], [0]], design.code_type.low)
                self.sides[c] |= np.isin(sides, own_codes[:, c])
            for seen, entry in zip(self.entries, _entries(design, own_codes, symbols), strict=True):
                seen[entry] = True

    @property
    def unreached(self) -> Unreached:
        absent = {
            c.name: tuple(np.flatnonzero(~z).tolist()) for c, z in zip(self.design.channels, self.symbols, strict=True)
        }
        return Unreached({name: z for name, z in absent.items() if z}, tuple(np.flatnonzero(~self.decisions).tolist()))

    def coverage(self, sources: Mapping[str, Ints], contexts: Contexts) -> Coverage:
        design, gaps = self.design, []
        idle = [
            f"{design.channels[c].name} {design.channels[c].thresholds[k]}"
            for (c, k), rows in contexts.flips.items()
            if not len(rows)
        ]
        if idle and not contexts.exact:
            gaps.append(f"{UNSEARCHED}: {', '.join(idle)}")
        if not contexts.exact:
            gaps.append("there are too many combinations of intervals to try all, so contexts came from a sample")
        if isinstance(design.rule, Hysteresis) and "changes" not in sources:
            gaps.append("the exact margins and hold, because no vectors of the kind changes were sent")
        if self.program.source == "sensors" and "exhaustive" not in sources:
            gaps.append("most codes between thresholds (--exhaustive sends them)")
        elif wide := [channel.name for channel in design.channels if not sweepable(channel)]:
            gaps.append(f"most codes of {', '.join(wide)}, which have over 16 bits")
        return Coverage(
            sources={name: len(codes) for name, codes in sources.items()},
            thresholds=sum(sides.shape[1] for sides in self.sides),
            thresholds_crossed=sum(int(sides.all(axis=0).sum()) for sides in self.sides),
            entries=sum(seen.size for seen in self.entries),
            entries_reached=sum(int(seen.sum()) for seen in self.entries),
            gaps=tuple(gaps),
        )
