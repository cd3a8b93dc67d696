"""Faults planted in the code that zeroes or learns: in the library, and in the node around it."""

from typing import NamedTuple

LIBRARY, NODE = "library", "src/main.c"


class Planted(NamedTuple):
    subject: str
    file: str
    old: str
    new: str
    said: str
    """Words that HIL's failure must have."""


PLANTED = {
    "the mean is not rounded": Planted("zero", LIBRARY, ": STRETCH / 2)", ": 0)", "means that round up"),
    "the shift has the wrong sign": Planted("zero", LIBRARY, "+= level - baseline", "-= level - baseline", "means"),
    "a shifted code wraps": Planted("zero", LIBRARY, "code < LOWEST ? LOWEST : code >", "code >", "means"),
    "the ratio is not rounded": Planted("ratio", LIBRARY, " + under / 2u) / under", ") / under", "means"),
    "the tracker does not freeze": Planted("zero", LIBRARY, "(!is_quiet ||", "(is_quiet > 1 ||", "broken by an alarm"),
    "the tracker has no reach": Planted("zero", LIBRARY, "drift > reach ? reach : drift", "drift", "past the reach"),
    "a stuck input is taken": Planted("zero", LIBRARY, "(width == 0 && (low", "(width == 7 && (low", "bad stretches"),
    "a noisy dead input is taken": Planted("zero", LIBRARY, "(input, FLOOR)", "(input, FLOOR) - 1", "past its floor"),
    "an early fault is learnt": Planted("learn", LIBRARY, "count > STRETCH / 2 ?", "count > 0 ?", "keeping to its"),
    "the peak is of the whole stretch": Planted(
        "learn", LIBRARY, "count >= STRETCH / 2", "count >= 1", "does not count"
    ),
    "the margin is left out": Planted("learn", LIBRARY, "*peak * MARGIN", "*peak * 32u", "a peak"),
    "an earlier mode is dropped": Planted(
        "learn", LIBRARY, "uint8_t mode = 0; mode <=", "uint8_t mode = site->head.earlier; mode <=", "mode 2"
    ),
    "the node adds no mode": Planted("learn", NODE, "learn(asked == PHIQ_FURTHER)", "learn(false)", "site stage"),
    "the node does not save": Planted("zero", NODE, "may_save && ", "may_save || ", "after it saved its site"),
    "the node does not load": Planted("zero", NODE, "_load(&state, phiq_store_read)", "_load", "site stage"),
    "learning is printed as 0": Planted("learn", NODE, "return NOT_READY;", "return 0;", "decided 0, not learning"),
    "a failed stretch raises no alarm": Planted("zero", NODE, "refused = true;", "", "alarm pin"),
    "the fault pin is off meanwhile": Planted("learn", NODE, "IN_FAULT || adapting", "IN_FAULT", "fault pin"),
    "a sample at a rail is taken": Planted("zero", NODE, "health[i] == PHIQ_GOOD", "health[i] != PHIQ_ABSENT", "site"),
}
