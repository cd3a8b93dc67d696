"""Provides row numbers to stand in for line numbers in a file that has no lines."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from phiq.core.arrays import Ints


class RowNumbers(np.lib.mixins.NDArrayOperatorsMixin):
    """Each row's number, counting from 1 in each file. It acts as an array, and takes no memory for a row."""

    def __init__(self, *sizes: int) -> None:
        self.sizes, self._starts = sizes, np.cumsum([0, *sizes])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.asarray(rows, np.int64) % len(self)
        return rows - self._starts[np.searchsorted(self._starts, rows, "right") - 1] + 1

    def __iter__(self) -> Iterator[int]:
        return (number for size in self.sizes for number in range(1, size + 1))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Ints:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **keywords)


Lines = Ints | RowNumbers


def end_to_end(parts: Sequence[Lines]) -> Lines:
    """Concatenate several files' line numbers, without expanding them if they are all RowNumbers."""
    counted = [part for part in parts if isinstance(part, RowNumbers)]
    if len(counted) < len(parts):
        return np.concatenate(parts)
    return RowNumbers(*(size for part in counted for size in part.sizes))
