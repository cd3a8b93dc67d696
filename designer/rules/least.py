"""Finds the least whole number that is enough, such as a limit or a change of bias."""

from bisect import bisect_left
from collections.abc import Callable


def least(start: int, enough: Callable[[int], bool], most: int) -> int:
    """Return the least number from `start` that is `enough`, or else `most`. It doubles, and then bisects."""
    low = high = start
    while not enough(high) and high < most:
        low, high = high + 1, min(2 * high + 1, most)
    return low + bisect_left(range(low, high), True, key=enough)
