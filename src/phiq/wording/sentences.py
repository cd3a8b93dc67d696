"""A design's figures in words, so that the terminal and the report say the same."""

from collections.abc import Iterator, Sequence

from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.features import Summary
from phiq.core.model.labels import Labels
from phiq.core.model.provenance import Anomaly, HeldOut, LengthTrial, Provenance, Range, SizeTrial
from phiq.core.model.rates import Evaluation, Events, Rates
from phiq.core.model.rules import Hysteresis
from phiq.core.reference.costs import cost_of, design_cost
from phiq.core.words import count, duration, percent
from phiq.wording import estimates

SMALL_GAIN = 0.001  # a smaller difference between two sizes' errors is not worth a word
SMALL_SHARE = 0.01  # the same for an estimate, as a share of its RMSE
NEGLIGIBLE = 0.001  # as the low end of a range
POINTS_HEADING = "To miss less, by quick designs on the same unseen rows (on which a cap may not hold)"
MISSES_UNKNOWN = "Its misses are unknown, because it has seen no fault"


def purpose(design: Design) -> str:
    """Say what the design decides, as a phrase that follows its name."""
    if design.target:
        return estimates.purpose(design)
    negative, positive, *others = design.labels.titles
    if others:
        numbered = (f"{name} (decision {k})" for k, name in enumerate(design.labels.names))
        return f"decides {design.labels.column}: {', '.join(numbered)}"
    if design.finds_anomalies:
        normal = f"those with {negative}" if design.labels.column else "those in its log"
        return f"raises an alarm (decision 1) at readings unlike {normal}"
    return f"tells {positive} (an alarm, decision 1) from {negative} (decision 0)"


def class_titles(design: Design) -> tuple[str, ...]:
    """Return the classes' titles. The anomaly class gets its bare name, since it is no value of the label column."""
    titles = design.labels.titles
    return (titles[0], design.labels.names[1]) if design.finds_anomalies else titles


def row_name(design: Design) -> str:
    """Return the word for what each decision is about: row, event or window."""
    return "row" if not design.window else "event" if design.window.trigger else "window"


def size_line(design: Design) -> str:
    """Say how many channels or features the design has, and how many bits."""
    bits = count(sum(channel.bits for channel in design.channels), "bit")
    channels = len(design.unsummarised.channels)
    if design.target:
        points = count(sum(len(channel.cuts) for channel in design.channels), "breakpoint")
        return f"{count(channels, 'feature' if design.window else 'channel')}, {points}"
    if design.window:
        return f"{count(channels, 'feature')} of {count(len(design.inputs), 'input')}, {bits} a window"
    return f"{count(channels, 'channel')}, {bits} a sample"


def cost_lines(design: Design) -> Iterator[str]:
    """Yield what the decision costs, and then what a smaller design would lose and a larger one gain."""
    cost, who = design_cost(design), "its fullest device" if design.network else "it"
    cycles = "" if design.window else f" and {cost.cycles:,} cycles {'an estimate' if design.target else 'a decision'}"
    yield f"On an ATmega328P {who} takes about {cost.flash:,} bytes of flash{cycles}."
    sizes = (design.made and design.made.frontier) or ()
    if chosen := next((each for each in sizes if each.chosen), None):
        k = sizes.index(chosen)
        yield " ".join([*_step_down(design, chosen, sizes[:k]), _step_up(design, chosen, sizes[k + 1 :])])


def _difference(design: Design, more: SizeTrial, less: SizeTrial) -> str | None:
    """Say how much more one size errs than another, or return None if that is not worth a word."""
    gap = more.error - less.error
    if design.target:
        return estimates.amount(design, gap) if gap > SMALL_SHARE * less.error else None
    return f"{100 * gap:.1f} points" if gap >= SMALL_GAIN else None


def _step_down(design: Design, chosen: SizeTrial, smaller: Sequence[SizeTrial]) -> Iterator[str]:
    if smaller:
        loss = _difference(design, smaller[-1], chosen)
        errs = f"about {loss} more" if loss else "no more" if design.target else "no more often"
        yield f"With --max-flash {_rounded_up(smaller[-1].flash)} it would err {errs}."


def _step_up(design: Design, chosen: SizeTrial, larger: Sequence[SizeTrial]) -> str:
    for each in larger:
        if gain := _difference(design, chosen, each):
            return f"One of {each.flash:,} bytes erred {gain} less, which may be chance."
    if resource := chosen.stopped_by:
        more = (
            "more --max-ram" if resource == "ram" else f"--max-{resource} {_rounded_up(2 * getattr(chosen, resource))}"
        )
        return f"Larger designs were still doing better at the limit, so try {more}."
    return "No larger design that was tried did better."


def _rounded_up(amount: int) -> int:
    """Round up to two figures."""
    step = 10 ** max(len(str(amount)) - 2, 0)
    return int(-(-amount // step) * step)


def summary_lines(design: Design) -> Iterator[str]:
    """Yield a sentence for each node that sends a score in place of its channels."""
    for channel in design.channels:
        if isinstance(summary := channel.feature, Summary):
            parts = count(len(summary.channels), "feature" if design.window else "channel")
            yield f"{summary.node} adds up a score from its {parts}, and sends that as {count(channel.bits, 'bit')}."


def window_lines(design: Design) -> Iterator[str]:
    """Yield sentences on the design's window: its length, when it begins, and what it costs."""
    if not (window := design.window):
        return
    lasting = f" ({duration(1000 * window.length / window.rate_hz)} at {window.rate_hz:g} Hz)" if window.rate_hz else ""
    if window.trigger:
        steps = (
            f"{m.input.name} by {m.step / abs(m.input.scale.gain):.3g} {m.input.unit}".strip() for m in window.motions
        )
        begins = f"when one sample differs from the last in {' or '.join(steps)}"
    else:
        begins = f"every {count(window.hop, 'sample')}"
    if design.scheduled:
        begins = f"every {duration(ms)}" if (ms := design.setup.every_ms) else "after motion wakes the node"
    yield f"A window has {window.length:,} samples{lasting}, and begins {begins}."
    yield from _schedule_lines(design)
    if design.made and design.made.lengths:
        yield _length_line(window.length, design.made.lengths)
    cost, where = cost_of(design), "an ATmega328P node," if design.network else "an ATmega328P"
    yield (
        f"On {where} a sample takes about {cost.cycles:,.0f} cycles on average and {cost.worst_cycles:,.0f} at "
        f"worst, and the state takes {cost.ram:,} bytes."
    )


def _schedule_lines(design: Design) -> Iterator[str]:
    if wake := design.setup.wake:
        axis = wake.axes[0]
        change = f"{wake.threshold / abs(axis.scale.gain):.3g} {axis.unit}"
        yield (
            f"It sleeps, as {design.labels.names[0]}, until an axis of {wake.sensor} changes by more than {change}. "
            f"Its first sample comes up to {duration(wake.period_ms + wake.start_ms)} later."
        )
    elif design.setup.every_ms:
        yield "Between windows it sleeps, and keeps its last decision."
    if sleep := design.made and design.made.sleep:
        awake = "" if sleep.error_awake is None else f"; always awake, it would err {percent(sleep.error_awake)}"
        yield f"The figures count what it sleeps through. It is awake for {percent(sleep.awake)} of this log{awake}."


def _length_line(length: int, trials: Sequence[LengthTrial]) -> str:
    """Say why `--window auto` chose this length."""
    why = "did as well as any that it tried" if len(trials) > 1 else "alone suits the log and the device"
    errors = ", ".join(f"{percent(each.error)} at {each.length:,}" for each in trials)
    return f"phiq chose {length:,} samples, which {why} (errors in quick trials: {errors})."


def hysteresis_line(rule: Hysteresis, step: str) -> str:
    """Describe the rule's margins and its hold. `step` is the word for what one decision is about."""
    said = []
    if rule.rise or rule.fall:
        rise = f"once a run of scores for it passes {rule.rise:,} points" if rule.rise else "at any score above 0"
        said.append(f"An alarm starts {rise}, and ends once a run of scores against it passes {rule.fall:,} points.")
    if rule.hold > 1:
        said.append(f"A decision lasts at least {rule.hold:,} {step}s.")
    return " ".join(said)


def threshold_line(anomaly: Anomaly) -> str:
    sure = f", with {anomaly.confidence * 100:g}% confidence" if anomaly.confidence else ""
    cap = percent(anomaly.max_false_alarm)
    return f"Its threshold allows {cap} false alarms on readings like those in its log{sure}."


def guarded_range(anomaly: Anomaly, channel: Channel) -> str:
    """Format the range of readings between a channel's guard intervals, in the log's unit."""
    ends = sorted(anomaly.ranges[channel.name], key=channel.scale.reading)
    return f"{' to '.join(map(channel.scale.show, ends))} {channel.unit}".strip()


def rates_line(rates: Rates) -> str:
    if isinstance(rates, Evaluation) and rates.many_classes:
        return f"error {percent(rates.error)}, balanced error {percent(rates.balanced_error)}"
    if not rates.positives:
        return f"false alarms {percent(rates.false_alarm)}, misses unknown"
    return f"error {percent(rates.error)}, false alarms {percent(rates.false_alarm)}, misses {percent(rates.miss)}"


def between(limits: Range) -> str:
    """Format a range of rates, such as "2.0% to 5.0%"."""
    low, high = limits
    return " to ".join(dict.fromkeys(map(percent, (0 if low < NEGLIGIBLE else low, high))))


def confusion_table(result: Evaluation, labels: Labels) -> list[tuple[str, ...]]:
    """Return the confusion table for more than two classes: a heading, and each true class's counts and rates."""
    assert result.confusion and result.class_errors
    decided, ranges = (
        [sum(column) for column in zip(*result.confusion, strict=True)],
        getattr(result, "class_ranges", None),
    )
    rows = [("truly \\ decided", *labels.names, "missed", "precision", *(["missed later"] if ranges else []))]
    for k, (name, counts, error) in enumerate(zip(labels.names, result.confusion, result.class_errors, strict=True)):
        rates = percent(error), percent(counts[k] / decided[k] if decided[k] else None)
        later = [between(ranges[k]) if ranges[k] else "n/a"] if ranges else []
        rows.append((name, *(f"{each:,}" for each in counts), *rates, *later))
    return rows


def reasons(made: Provenance) -> Iterator[str]:
    """Yield each reason for the verdict, and then each piece of advice."""
    yield from (f"{each.why}." for each in made.reasons or ())
    yield from (f"Next: {advice}." for advice in dict.fromkeys(each.advice for each in made.reasons or ()))


def held_out_lines(held: HeldOut, made: Provenance) -> Iterator[str]:
    """Yield the sentences that explain the cross-validation results."""
    capped = made.cap is not None
    if held.many_classes:
        yield "Precision is how often a decision is right. The last column is the range to expect on a later log."
        yield from event_lines(held.events) if held.events else ()
        yield from _baselines(held, capped)
        return
    if held.false_alarm_range and not held.positives:
        yield f"On a later log of normal running, expect false alarms of {between(held.false_alarm_range)}."
        yield f"Its {len(held.fold_errors)} held-out parts have {', '.join(map(percent, held.fold_errors))}."
        if held.events and held.events.false_alarms:
            yield f"They come as {_separate_false_alarms(held.events)}."
        return
    if held.miss_range and held.false_alarm_range:
        false_alarms, misses = between(held.false_alarm_range), between(held.miss_range)
        yield f"On a later log, expect {false_alarms} false alarms, and {misses} misses."
    balanced = "" if held.balanced_error is None else f" Balanced error is {percent(held.balanced_error)}."
    yield f"The error assumes that {percent(held.positives / held.rows)} of rows are positive, as in the log.{balanced}"
    if held.events:
        yield from event_lines(held.events)
    yield from _baselines(held, capped)
    if made.silence:
        yield "Those evenly spaced thresholds send every sample, so the difference includes what max_send costs."


def _baselines(held: HeldOut, capped: bool) -> Iterator[str]:
    """Compare the design with a fixed answer and with evenly spaced thresholds, by the measure that it was made for."""
    if held.uniform_error is None or held.guessing_cost is None:  # an estimate's levels have none of their own
        return
    if not held.weighted or held.uniform_cost is None:
        measure, costs = "By error", (held.error, held.guessing, held.uniform_error)
    else:
        costs = (held.cost, held.guessing_cost, held.uniform_cost)
        balanced = capped or abs(held.cost - (held.balanced_error or 0)) < 1e-5
        measure = "By balanced error" if balanced else ""
    ours, fixed, even = (percent(cost) if measure else f"{cost:.3g}" for cost in costs)
    name, shown, least = min(
        ("One fixed answer", fixed, costs[1]), ("Even spacing", even, costs[2]), key=lambda each: each[2]
    )
    winner = f" {name} does better." if least < costs[0] and shown != ours else ""
    yield (
        f"{measure or 'By the cost of a decision, under your prior and costs'}: this design {ours}, "
        f"one fixed answer {fixed}, evenly spaced thresholds {even}.{winner}"
    )


def _separate_false_alarms(events: Events) -> str:
    daily = events.false_alarms_per_day
    a_day = f", or {daily:,.0f} a day" if daily and daily >= 10 else f", or {daily:.2g} a day" if daily else ""
    return count(events.false_alarms, "separate false alarm") + a_day if events.false_alarms else "no false alarm"


def chatter(events: Events) -> str:
    """Say how many false alarms and changes of decision there were, beside the label's changes."""
    flips = f"{count(events.flips, 'flip')} where the label has {events.label_flips:,}"
    return f"{count(events.false_alarms, 'separate false alarm')} and {flips}"


def catches(events: Events) -> str:
    """Say how many events were caught, and with what delay."""
    caught = f"Catches {events.caught:,} of {count(events.total, 'event')}" if events.total else "There is no event"
    if events.worst_delay_samples == 0:
        caught += ", with no delay"
    elif events.delay_seconds is not None and events.worst_delay_seconds is not None:
        usual, worst = (duration(1000 * each) for each in (events.delay_seconds, events.worst_delay_seconds))
        caught += f", with a median delay of {usual} and at worst {worst}"
    elif events.caught:
        worst = count(events.worst_delay_samples or 0, "sample")
        caught += f", with a median delay of {events.delay_samples:g} and at worst {worst}"
    return caught


def event_lines(events: Events) -> Iterator[str]:
    yield f"{catches(events)}."
    flips = f" The decision flips {count(events.flips, 'time')}, and the label {count(events.label_flips, 'time')}."
    yield f"Raises {_separate_false_alarms(events)}.{flips if events.flips or events.label_flips else ''}"


def sensor_table(made: Provenance) -> list[tuple[str, ...]]:
    """Return a table of the held-out error with and without each sensor that has a cost. Row 0 is the heading."""
    figure = "weighted error" if made.held_out and made.held_out.weighted else "error"
    rows: list[tuple[str, ...]] = [("sensor", f"{figure} with it", "without it", "points saved", "its cost", "outcome")]
    for each in made.sensors or ():
        other = each.error_without
        saved = ("no design", "") if other is None else (percent(other), f"{100 * (other - each.error_with):.1f}")
        rows.append(
            (each.name, percent(each.error_with), *saved, f"{each.cost:g}", "kept" if each.kept else "left out")
        )
    return rows
