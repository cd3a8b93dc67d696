"""The kinds of fault that docs/hil.md says HIL cannot see."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Limit:
    """It excuses a difference in one aspect of the oracle's; and if given, only in one scenario or in certain code."""

    words: str
    """As in docs/hil.md."""
    aspect: str = "output"
    scenario: str = ".*"
    code: str = ""

    def excuses(self, mutant, scenario, aspect):
        return bool(
            aspect == self.aspect and re.fullmatch(self.scenario, scenario) and re.search(self.code, str(mutant))
        )


LIMITS = [
    Limit("How long it sleeps", "sleep"),
    Limit("The centre's counts of packets", "counts"),
    Limit("Calls that start the hardware", "hooks"),
    Limit("Stray zero bytes", "zeros"),
    Limit("Other requests", "session"),
    Limit("Malformed requests", scenario="malformed requests"),
    Limit("Packets from `receive_packet`", scenario="radio"),
    Limit("A host that falls silent", scenario="after a silent host"),
    Limit("How long a session lasts", code=r"phiq_agent_poll: if .*SESSION_MS"),
    Limit("Where in the store a record lies", scenario="records", code=r"open_at: fseek"),
    Limit("An ADC conversion that fails", code=r"phiq_read: (return \[false|\[return)"),
    Limit("Time that passes within one turn of the loop", code=r"start: \[\(void\)phiq_live_elapsed|take: \[keep_time"),
]


def limit_of(mutant, differences):
    """The first that applies, if each difference has one. Other aspects follow from a change in the output."""
    differences = {each for each in differences if each[1] == "output"} or differences
    found = [[limit for limit in LIMITS if limit.excuses(mutant, *each)] for each in differences]
    return min((own[-1] for own in found), key=LIMITS.index).words if all(found) else None


def outcome(mutant, verdict, differences):
    """HIL's verdict; or for a survivor, "equivalent", the limit that it falls under, or "missed"."""
    if verdict != "passed":
        return verdict
    return (limit_of(mutant, differences) or "missed") if differences else "equivalent"
