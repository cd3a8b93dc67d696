"""Decides from the names of the classes which of them should raise an alarm."""

import re
from collections.abc import Sequence
from enum import IntEnum

from phiq.core.words import key
from phiq.logs.cells import is_number, number

_QUIET = (
    "no|off|none|nothing|normal|ok|okay|good|fine|idle|empty|absent|vacant|healthy|neg|negative|background|calm|quiet"
    "|rest|resting|standby|still|clean|clear|safe|baseline|nominal|pass"
)
_TROUBLE = (
    "alarm|alert|warning|critical|fire|smoke|gas|fault|faulty|fail|failed|failure|error|bad|anomaly|anomalous|abnormal"
    "|leak|leaking|flood|worn|broken|damaged|defect|defective|cracked|jammed|overheat|overheating|overload|imbalance"
    "|imbalanced|unbalance|unbalanced|misaligned|misalignment|danger|intrusion|intruder"
)
_PRESENCE = "event|occupied|present|detected|yes|on|pos|positive|person|people|human|motion|movement"
_HEALTH = "ok|okay|good|fine|normal|nominal|healthy|health|safe|clean|pass|passed|valid|working|alive"
# Beside a word for trouble, these may deny it or date it, as in "kein Alarm" and "before failure".
_DOUBT = (
    f"{_QUIET}|not|never|zero|without|cleared|fixed|repaired|before|after|pre|post"
    "|kein[a-z]*|ohne|nicht|geen|zonder|ingen|inget|utan|uden|sans|pas|aucune?|sin|sem|senza|nessun[ao]?|bez|brak"
)


class Sense(IntEnum):
    """How alarming a class's name sounds. Of two names, the one with the greater sense is the alarm."""

    QUIET = 0
    ABSENCE = 1
    """A denial such as "no flow", which may be the fault."""
    UNKNOWN = 2
    PRESENCE = 3
    """A presence such as "pump on", which may be no fault."""
    TROUBLE = 4


def sense_of(name: str) -> Sense:
    text = _words(name)
    if re.fullmatch(_QUIET, text):
        return Sense.QUIET
    denied = re.fullmatch(rf"(?:no[nt]?|without) (.+)|(?:no[nt]?|un)({_QUIET}|{_TROUBLE}|{_PRESENCE})|(.+) free", text)
    if denied:
        opposites = {Sense.QUIET: Sense.TROUBLE, Sense.TROUBLE: Sense.QUIET, Sense.PRESENCE: Sense.QUIET}
        return opposites.get(sense_of(next(filter(None, denied.groups()))), Sense.ABSENCE)
    if re.search(rf"\b({_TROUBLE})\b", text):
        return Sense.UNKNOWN if re.search(rf"\b({_DOUBT})\b", text) else Sense.TROUBLE
    if re.search(rf"\b({_PRESENCE})\b", text):
        return Sense.ABSENCE if re.search(r"\b(no|not)\b", text) else Sense.PRESENCE
    return Sense.UNKNOWN


def quiet_first(names: Sequence[str]) -> list[str]:
    """Sort two class names with the likelier alarm last. Only the names count, so more rows never change the order."""
    if all(map(is_number, names)):
        return sorted(names, key=lambda name: number(name, "."))
    return sorted(names, key=lambda name: (_sense_among(name, names), key(name)))


def plain_alarms(names: Sequence[str], column: str = "") -> tuple[bool, ...] | None:
    """Whether each class should raise the alarm, or None if the names do not settle that."""
    senses = [sense_of(name) for name in names]
    numbers = len(names) == 2 and all(map(is_number, names))
    if (numbers or {*senses} == {Sense.QUIET, Sense.PRESENCE}) and _names_health(column):
        return None
    if numbers:
        low, high = quiet_first(names)
        return tuple(name == high for name in names) if number(low, ".") <= 0 < number(high, ".") else None
    if len(names) != 2:
        settled = {*senses} == {Sense.QUIET, Sense.TROUBLE}
    elif Sense.TROUBLE in senses:
        settled = senses[0] != senses[1]
    else:  # beside "working" or "pump on", the other name may be the fault, unless it is plainly quiet
        settled = Sense.QUIET in senses and not re.search(rf"\b({_DOUBT})\b", _words(max(names, key=sense_of)))
        settled &= max(senses) > Sense.ABSENCE
    return tuple(sense == max(senses) for sense in senses) if settled else None


def _names_health(column: str) -> bool:
    """Whether a label column has a name such as `is_ok`, under which 1 and "yes" mean that all is well."""
    sense = sense_of(column)
    return sense == Sense.QUIET or (sense != Sense.TROUBLE and bool(re.search(rf"\b({_HEALTH})$", _words(column))))


def _words(name: str) -> str:
    return key(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name))


def _sense_among(name: str, names: Sequence[str]) -> Sense:
    """Return the sense of `name` among the classes' `names`: beside "person", "noperson" is an absence."""
    denials = {f"{prefix}{key(other)}" for other in names for prefix in ("no", "not", "non")}
    sense = sense_of(name)
    return Sense.ABSENCE if sense == Sense.UNKNOWN and key(name) in denials else sense
