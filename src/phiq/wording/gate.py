"""The gate's findings in words, so that the terminal, JUnit, Markdown and the page say the same."""

from collections.abc import Iterator

from phiq.core.model.gate import Change, Gate, LimitCheck, LostEvent, Scenario, Unit
from phiq.core.words import count, duration, listing, percent
from phiq.wording.estimates import figure

ONLY_TRAINED = "The new design was trained on every scenario, so none shows how it does on new data; add another log"
NO_RECORD = "The new design does not record its training logs, so phiq cannot tell whether these are among them"


def amount(gate: Gate, value: float | None, unit: Unit, total: int | None = None) -> str:
    if value is None:
        return "n/a"
    if unit == "share":
        return percent(value)
    if unit == "seconds":
        return duration(1000 * value)
    if unit == "events":
        return f"{value:,.0f} of {total:,}"
    number = figure(value)
    after = {"target": gate.target_unit, "rows": "row" if number == "1" else "rows"}
    return f"{number} {after.get(unit) or ''}".strip()


def _both(gate: Gate, change: Change) -> list[str]:
    return [amount(gate, each, change.unit, change.total) for each in (change.old, change.new)]


def change_line(gate: Gate, change: Change) -> str:
    old, new = _both(gate, change)
    more = f"; it would take about {change.times_longer:,} times as much log to be sure" if change.times_longer else ""
    return f"{change.figure} went from {old} to {new}{more}"


def _mark(change: Change) -> str:
    lack = "little log" if change.unit in ("share", "target") else "few events"
    marks = {"no worse": "", "within chance": f"looks worse, but too {lack} to be sure", "worse": "WORSE"}
    return marks.get(change.outcome or "no worse", "within tolerance")


def limit_line(gate: Gate, check: LimitCheck) -> str:
    limit = f"{check.key} is {amount(gate, check.limit, check.unit)}"
    if check.value is None:
        return f"{limit}, and {'there is nothing to measure it on' if check.passed else 'no event is caught'}"
    return f"{limit}, and the design has {amount(gate, check.value, check.unit)}"


def lost_line(event: LostEvent) -> str:
    length = duration(1000 * event.seconds) if event.seconds else count(event.rows, "row")
    return f"{event.file}, line {event.line}{f', at {event.time}' if event.time else ''}: {event.label}, for {length}"


def lost_title(scenario: Scenario) -> str:
    return f"{count(len(scenario.lost_events), 'event')} that the old design caught, and the new one misses"


def title(scenario: Scenario) -> str:
    result = "FAILED" if not scenario.passed else "UNDECIDED" if scenario.undecided else "passed"
    if scenario.trained:
        result = f"{'does not count as a pass' if scenario.passed else result}; the new design was TRAINED on it"
    old = "; the old design was trained on it" if scenario.old_trained else ""
    return f"{scenario.name} ({count(scenario.rows, 'row')}): {result}{old}"


def figure_table(gate: Gate, scenario: Scenario) -> list[list[str]]:
    """Return a heading, and a row for each figure."""
    if not gate.old:
        return [["", "this design"], *([each.figure, _both(gate, each)[1]] for each in scenario.figures)]
    rows = ([each.figure, *_both(gate, each), _mark(each)] for each in scenario.figures)
    return [["", "old", "new", ""], *rows]


def limit_lines(gate: Gate, scenario: Scenario) -> list[str]:
    if scenario is gate.together and any(each.limits for each in gate.scenarios):
        return ["The limits in [accept] apply to each scenario alone, and not to this total"]
    return [f"{limit_line(gate, each)}{': met' if each.passed else ': NOT MET'}" for each in scenario.limits]


def cost_table(gate: Gate) -> list[list[str]]:
    designs = {"old": gate.old, "new": gate.new} if gate.old else {"this design": gate.new}
    return [
        ["", *designs],
        ["hash", *(each.hash for each in designs.values())],
        ["inputs", *(listing(each.inputs, 6) for each in designs.values())],
        ["flash on an ATmega328P", *(f"about {each.flash:,} bytes" for each in designs.values())],
        ["cycles a sample on an ATmega328P", *(f"about {each.cycles:,}" for each in designs.values())],
    ]


def failures(gate: Gate) -> Iterator[str]:
    for scenario in gate.judged:
        worse = [change_line(gate, each) for each in scenario.figures if each.outcome == "worse"]
        if lines := worse + [limit_line(gate, each) for each in scenario.limits if not each.passed]:
            yield f"{scenario.name}: {'; '.join(lines)}"
    if gate.rewiring:
        yield f"same_inputs is set, and {'; '.join(gate.rewiring)}"
    if gate.only_trained:
        yield ONLY_TRAINED


def verdict(gate: Gate) -> str:
    if not gate.passed:
        return "The gate FAILED"
    if any(each.undecided for each in gate.judged):
        return "The gate passed, but is UNDECIDED: some figures look worse, and there is too little log to be sure"
    said = ["no figure got worse by more than its tolerance"] if gate.old else []
    said += ["every limit is met"] if any(each.limits for each in gate.scenarios) else []
    return f"The gate passed: {', and '.join(said)}"


def cautions(gate: Gate) -> Iterator[str]:
    if any(each.trained is None for each in gate.scenarios):
        yield NO_RECORD
    if gate.passed:
        yield from (f"{each.name}: {change_line(gate, each.undecided)}" for each in gate.judged if each.undecided)
    limited = any(check.key == "max_lost_events" for each in gate.scenarios for check in each.limits)
    if gate.passed and not limited and (lost := sum(len(each.lost_events) for each in gate.scenarios)):
        yield f"Only the old design caught {count(lost, 'event')}; to forbid that, set max_lost_events = 0 in [accept]"
