"""γ: from the channels' symbols to a score for each class. Class 0 always scores 0, and is not stored."""

from pydantic import Field

from phiq.core.frozen import Frozen
from phiq.core.model.integers import IntType, narrowest
from phiq.core.model.labels import MAX_CLASSES

MAX_TABLE_ENTRIES = 65536


class Table(Frozen):
    """A table of scores, with an entry for each combination of its channels' symbols, the last varying fastest."""

    channels: tuple[int, ...] = Field(min_length=1)
    scores: tuple[int, ...] = Field(max_length=MAX_TABLE_ENTRIES)
    """The entries in order, each with a score for every class from 1, or for every mode."""
    cuts: tuple[tuple[int, ...], ...] | None = None
    """If given, the table is over a few comparisons: for each channel, those of its symbols that begin a new entry."""

    @property
    def is_own(self) -> bool:
        """Whether the table is a single channel's own, with an entry for each of its symbols."""
        return len(self.channels) == 1 and not self.cuts


class Fusion(Frozen):
    """The bias and tables that give the scores: a class's score is its bias plus its score in one entry per table."""

    bias: tuple[int, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    tables: tuple[Table, ...]
    modes: bool = False
    """If true, each sum says how unlike one normal mode a sample is, and the least sum is class 1's score."""

    @property
    def width(self) -> int:
        """Return the number of sums, which is also the number of integers in a table's entry."""
        return len(self.bias)

    @property
    def classes(self) -> int:
        return 2 if self.modes else self.width + 1

    @property
    def score_type(self) -> IntType:
        """A signed type that holds every score, and every partial sum on the way to it, in any order."""
        terms = [self.bias, *(table.scores for table in self.tables)]
        return narrowest(sum(min(0, *t) for t in terms), sum(max(0, *t) for t in terms), signed=True)
