"""The three kinds of array that phiq passes around."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

BLOCK = 1 << 18


def blocks(rows: int) -> Iterator[slice]:
    """Yield slices that cover `rows` rows, for work that would otherwise copy the whole of a long log."""
    return (slice(start, min(start + BLOCK, rows)) for start in range(0, rows, BLOCK))
