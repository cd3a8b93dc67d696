"""What --verbose adds to a design's summary: its tables, how it was found, and the statistics."""

from collections.abc import Iterator, Sequence

from phiq.cli.output import indented, table
from phiq.core.model.channels import CERTAIN, Channel
from phiq.core.model.design import Design
from phiq.core.model.provenance import Provenance
from phiq.core.words import count, duration, percent
from phiq.wording import estimates, sentences
from phiq.wording.nouns import nouns

MOST_THRESHOLDS = 7  # of a channel; the report has them all


def detail_lines(design: Design) -> Iterator[str]:
    made = design.made
    assert made
    yield f"\nInside: {sentences.size_line(design)}, {_fusion(design)}"
    yield table(_channel_table(design, made))
    for channel in design.channels:
        if dither := channel.dither:
            low, high = channel.edges[dither.interval :][:2]
            yield f"  {channel.name} codes {low} to {high - 1} are randomised, at {dither.chance / CERTAIN:.1%}."
    yield f"  Search: {made.search}"
    yield "\nStatistics:"
    if held := design.held_out_estimates:
        yield table(estimates.held_out_table(design, held))
    yield from indented([*_statistics(design, made), *_bounds(design, made)])


def _fusion(design: Design) -> str:
    tables = design.fusion.tables
    joint = sum(len(each.channels) > 1 for each in tables)
    if design.target:
        return count(len(tables), "map") + (f" ({joint} over two channels)" if joint else "")
    if len(tables) <= 1:
        return "one table of scores"
    return f"scores added from {count(len(tables), 'table')}" + (f" ({joint} over several channels)" if joint else "")


def _listed(cuts: Sequence[str]) -> str:
    return ", ".join(cuts) if len(cuts) <= MOST_THRESHOLDS else f"{len(cuts)} from {cuts[0]} to {cuts[-1]}"


def _thresholds(channel: Channel) -> str:
    return f"{_listed([*map(channel.scale.show, channel.cuts)])} {channel.unit}".strip() or "none"


def _channel_table(design: Design, made: Provenance) -> list[tuple[str, ...]]:
    channels, kind = design.unsummarised.channels, nouns(design).channel
    if design.target:
        points = ((c.name, str(len(c.cuts)), estimates.logged_range(c)) for c in channels)
        return [(kind, "breakpoints", "logged range"), *points]
    if made.anomaly:
        ranges = ((c.name, str(c.bits), sentences.guarded_range(made.anomaly, c)) for c in channels)
        return [(kind, "bits", "range in its log" if design.learn else "always strange outside"), *ranges]
    if design.window:
        return [(kind, "bits", "thresholds"), *((c.name, str(c.bits), _thresholds(c)) for c in channels)]
    rows = ((c.name, str(c.bits), _thresholds(c), _listed([*map(str, c.cuts)])) for c in channels)
    return [(kind, "bits", "thresholds", "as codes"), *rows]


def _statistics(design: Design, made: Provenance) -> Iterator[str]:
    if made.held_out:
        yield from sentences.held_out_details(made.held_out, made)
    if cap := made.cap:
        own = made.capped_rates[0]
        yield f"Its training rows have {percent(own.false_alarm)} false alarms and {percent(own.miss)} misses."
        if cap.least_miss and not design.remembers:
            yield f"The ROC bound: no rule on these channels could miss under {percent(cap.least_miss)} of them."
    if cusum := made.cusum:
        period_ms = design.period_us / 1000
        delay = f", and detect an event in {duration(cusum.delay * period_ms)}" if cusum.delay else ""
        planned = duration(cusum.if_independent * period_ms)
        yield f"If samples were independent, its CUSUM would have one false alarm in {planned}{delay}."
        yield f"Replayed on its training rows with no event, it has {count(cusum.false_alarms, 'false alarm')}."
        if cusum.raised:
            yield "The log's errors come in runs, so the limit was raised beyond what independence would need."


def _bounds(design: Design, made: Provenance) -> Iterator[str]:
    if not (bounds := made.bounds) or made.verdict != "ready" or design.window:
        yield "There are no bounds on its error. They need a ready design of classes, with no window."
        return
    by_hold_out = f"{percent(bounds.hold_out)} by hold-out, " if bounds.hold_out else ""
    yield "If rows are independent and the field is like the log, then with 95% confidence"
    yield f"the error is at most {by_hold_out}{percent(bounds.counting)} by counting designs."
    if design.remembers:
        yield "Its rule makes neighbouring decisions depend on each other, so take both as a rough guide."
    yield (
        f"Training {made.loss} risk is {bounds.risk:.4f}, at most {max(bounds.risk - bounds.least_risk, 0):.4f} "
        "above the best design of this size on these channels."
    )
