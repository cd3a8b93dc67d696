"""What a run's vectors checked, and what they did not."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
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


class Tally:
    """Records which symbols, thresholds, table entries and decisions some vectors reach."""

    def __init__(self, program: Program, *sources: Ints, logs: bool = False) -> None:
        """Set `logs` if the sources are logs, which are not expected to show a failed sensor."""
        design = self.design = program.design
        self.program = program
        self.symbols = [np.zeros(channel.levels, dtype=bool) for channel in design.channels]
        for own in self.symbols:
            own[-1] = logs and (design.no_reading is not None or program.networked)
        self.sides = [np.zeros((2, len(channel.cuts)), dtype=bool) for channel in design.channels]
        self.entries = [np.zeros(len(t.scores) // design.fusion.width, dtype=bool) for t in design.fusion.tables]
        self.decisions = np.full(design.fusion.classes, program.sink == "packets")  # a node makes no decisions
        if isinstance(design.rule, Levels):  # a node that sends a summary: each of its symbols counts as a decision
            self.decisions = np.zeros(len(design.rule.thresholds) + 1, dtype=bool)
        for codes in (source[at : at + _CHUNK] for source in sources for at in range(0, len(source), _CHUNK)):
            answers = reference.answer(design, codes)
            self.decisions[answers.decision] = True
            for c, channel in enumerate(design.channels):
                self.symbols[c][answers.symbols[:, c]] = True
                self.sides[c] |= np.isin(np.array(channel.cuts, np.int64) - [[1], [0]], codes[:, c])
            for seen, entry in zip(self.entries, reference.Evaluator(design).entries(answers.symbols).T, strict=True):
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
