"""Tells sensor channels from the other columns of a log."""

import re
from functools import lru_cache

import numpy as np

from phiq.core.arrays import Floats
from phiq.logs.cells import name_and_unit

_NEVER = re.compile(
    r"(.* )?(id|uid|uuid|timestamp|datetime|date)|index|idx|.* (no|nr)|.*#|unnamed( \d+)?"
    r"|sensorid|(mote|node|device)(id)?"
    r"|(serial|row|sample|record|line|seq|sequence|packet|frame)( (number|num|index|idx))"
    r"|serial|row|seq|sequence|nr|no\.|year|month|day|weekday|hour|minute|second|time|epoch|millis|micros|uptime"
)
_IF_RISING = re.compile(
    r"(.* )?(time|t|ts|ms|us|s|secs?|seconds|millis|elapsed|ticks?|n|i|no|sample|count(er)?|index|idx)( .*)?"
)
_VALUE = re.compile(r"(.* )?(value|val|state|reading|data|payload|result|wert|messwert|valeur|valore?)")


@lru_cache(1 << 12)
def words(name: str) -> str:
    """Return a column's name as lower-case words, without its unit."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-_:\s]+", " ", name_and_unit(name)[0]).casefold().strip()


def named_as_bookkeeping(name: str) -> bool:
    return bool(_NEVER.fullmatch(words(name)))


def names_a_value(name: str) -> bool:
    return bool(_VALUE.fullmatch(words(name)))


def runs_like_a_counter(name: str, values: Floats, swept: bool = False) -> bool:
    """Whether a column nearly always runs one way, by a steady step or under a counter's name. It may restart.

    If the log may be `swept` through a range, a sensor rises steadily too, so only a step of 1 shows a counter.
    """
    steps = np.diff(values[:100_000][np.isfinite(values[:100_000])])
    if len(steps) < 4 or np.mean(steps >= 0) < 0.9:
        return len(steps) >= 20 and np.mean(steps == -1) >= 0.9
    if _IF_RISING.fullmatch(words(name)) and np.mean(steps > 0) > 0.9:
        return True
    if swept:
        return bool(np.mean(steps == 1) >= 0.9)
    usual = np.median(steps)
    steady = np.abs(steps - usual) <= (usual / 2 if len(steps) >= 20 else 0)
    return bool(usual > 0 and np.mean(steady) >= 0.9)
