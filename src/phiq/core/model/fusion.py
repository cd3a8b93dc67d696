"""γ: from the channels' symbols to a score for each class. Class 0 always scores 0, and is not stored."""

from pydantic import Field

from phiq.core.frozen import Frozen
from phiq.core.model.integers import IntType, narrowest

MAX_TABLE_ENTRIES = 65536


class Table(Frozen):
    """An entry for each combination of these channels' symbols, the last varying fastest."""

    channels: tuple[int, ...] = Field(min_length=1)
    scores: tuple[int, ...] = Field(max_length=MAX_TABLE_ENTRIES)
    """Entry by entry, each with a score for every class from 1."""


class Fusion(Frozen):
    """A class's score is its bias, plus its share of one entry of each table."""

    bias: tuple[int, ...] = Field(min_length=1)
    tables: tuple[Table, ...]

    @property
    def classes(self) -> int:
        return len(self.bias) + 1

    @property
    def score_type(self) -> IntType:
        """A signed type that holds every score, and every partial sum on the way to it, in any order."""
        terms = [self.bias, *(table.scores for table in self.tables)]
        return narrowest(sum(min(0, *t) for t in terms), sum(max(0, *t) for t in terms), signed=True)
