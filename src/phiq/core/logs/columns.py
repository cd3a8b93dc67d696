"""Telling sensor channels from the other columns of a log."""

import re

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.logs.layout import name_and_unit

_NEVER = re.compile(
    r"(.* )?(id|uid|uuid|index|idx|timestamp|datetime|date)|.* (no|nr)|.*#|unnamed( \d+)?|(mote|node|device|sensor)id"
    r"|(serial|row|sample|record|line|seq|sequence|packet|frame)( (number|num))|serial|row|seq|sequence|nr|no\."
    r"|year|month|day|weekday|hour|minute|second|time|epoch|millis|micros|uptime"
)
_IF_RISING = re.compile(r"(.* )?(time|t|ts|ms|us|s|secs?|seconds|millis|elapsed|ticks?|n|i|no|sample|count(er)?)( .*)?")
_UNIX_TIME = 1e9


def named_as_bookkeeping(name: str) -> bool:
    return bool(_NEVER.fullmatch(_words(name)))


def runs_like_a_clock(name: str, values: Floats) -> bool:
    """Nearly always rising, by a steady step or under a clock's name. It may restart now and then."""
    steps = np.diff(values[:100_000][np.isfinite(values[:100_000])])
    if len(steps) < 4 or np.mean(steps >= 0) < 0.9:
        return False
    if np.nanmin(values) > _UNIX_TIME and np.mean(steps < 0) < 0.01:
        return True
    if _IF_RISING.fullmatch(_words(name)) and np.mean(steps > 0) > 0.9:
        return True
    usual = np.median(steps)
    steady = np.abs(steps - usual) <= (usual / 2 if len(steps) >= 20 else 0)
    return bool(usual > 0 and np.mean(steady) >= 0.9)


def _words(name: str) -> str:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|[-_:\s]+", " ", name_and_unit(name)[0])
    return parted.casefold().strip()
