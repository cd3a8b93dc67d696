"""A design's figures in words, so that the terminal and the report say the same."""

from collections.abc import Iterator, Sequence

from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.features import Summary
from phiq.core.model.labels import Labels
from phiq.core.model.provenance import Anomaly, HeldOut, LengthTrial, Provenance, Range, SizeTrial
from phiq.core.model.rates import Evaluation, Events, Rates
from phiq.core.model.rules import Debounce, Hysteresis
from phiq.core.reference.costs import cost_of, design_cost
from phiq.core.words import count, duration, percent
from phiq.wording import estimates
from phiq.wording.nouns import nouns

SMALL_GAIN = 0.001  # a smaller difference between two sizes' errors is not worth a word
SMALL_SHARE = 0.01  # the same for an estimate, as a share of its RMSE
NEGLIGIBLE = 0.001  # as the low end of a range
POINTS_HEADING = "To miss less, design again with one of these (rough figures, from quick trials)"
MISSES_UNKNOWN = "Its misses are unknown, because it has seen no fault"


def purpose(design: Design) -> str:
    """Say what the design decides, as a phrase that follows its name."""
    if design.target:
        return estimates.purpose(design)
    negative, positive, *others = design.labels.titles
    if others:
        numbered = (f"{name} (decision {k})" for k, name in enumerate(design.labels.names))
        return f"decides {design.labels.column}: {', '.join(numbered)}"
    if design.learn:
        return "raises an alarm (decision 1) at readings unlike those that it learnt at its site"
    if design.finds_anomalies:
        normal = f"those with {negative}" if design.labels.column else "those in its log"
        return f"raises an alarm (decision 1) at readings unlike {normal}"
    return f"decides 1 (the alarm) for {positive}, and 0 for {negative}"


def class_titles(design: Design) -> tuple[str, ...]:
    """Return the classes' titles. The anomaly class gets its bare name, since it is no value of the label column."""
    titles = design.labels.titles
    return (titles[0], design.labels.names[1]) if design.finds_anomalies else titles


def size_line(design: Design) -> str:
    """Say how many channels or features the design has, and how many bits or breakpoints."""
    channels = count(len(design.unsummarised.channels), nouns(design).channel)
    if design.target:
        return f"{channels}, {count(sum(len(channel.cuts) for channel in design.channels), 'breakpoint')}"
    inputs = f" of {count(len(design.inputs), 'input')}" if design.window else ""
    return (
        f"{channels}{inputs}, {count(sum(channel.bits for channel in design.channels), 'bit')} a {nouns(design).step}"
    )


def cost_lines(design: Design, measured: bool = False) -> Iterator[str]:
    """Yield the estimated cost, unless it was `measured`, and what a smaller or a larger design would do."""
    if not measured:
        cost, who = design_cost(design), "its fullest device" if design.network else "it"
        each = "an estimate" if design.target else "a decision"
        cycles = "" if design.window else f" and {cost.cycles:,} cycles {each}"
        yield f"On an ATmega328P {who} takes about {cost.flash:,} bytes of flash{cycles}."
        if design.adaptation and cycles:
            yield "Those cycles are for its slowest step, and most steps take far fewer."
    if design.window:
        own = cost_of(design)
        cycles = f"A sample takes about {own.cycles:,.0f} cycles on average and {own.worst_cycles:,.0f} at worst. "
        whose = "A node's" if design.network else "The library's"
        yield f"{'' if measured else cycles}{whose} state struct takes {own.ram:,} bytes of RAM."
    sizes = (design.made and design.made.frontier) or ()
    if chosen := next((each for each in sizes if each.chosen), None):
        if k := sizes.index(chosen):
            loss = _difference(design, sizes[k - 1], chosen)
            effect = f"would raise the error by about {loss}" if loss else "should do about as well"
            yield f"Smaller: --max-flash {_rounded_up(sizes[k - 1].flash)} {effect}."
        yield f"Larger: {_step_up(design, chosen, sizes[k + 1 :])}."


def _difference(design: Design, more: SizeTrial, less: SizeTrial) -> str | None:
    """Say how much higher one size's error is than another's, or return None if that is not worth a word."""
    gap = more.error - less.error
    if design.target:
        return estimates.amount(design, gap) if gap > SMALL_SHARE * less.error else None
    return f"{100 * gap:.1f} percentage points" if gap >= SMALL_GAIN else None


def _step_up(design: Design, chosen: SizeTrial, larger: Sequence[SizeTrial]) -> str:
    for each in larger:
        if gain := _difference(design, chosen, each):
            return f"a design of {each.flash:,} bytes lowered the error by {gain}, which may be luck"
    if resource := chosen.stopped_by:
        more = (
            "more --max-ram" if resource == "ram" else f"--max-{resource} {_rounded_up(2 * getattr(chosen, resource))}"
        )
        return f"the error was still falling at the size limit, so try {more}"
    return "more flash is unlikely to help, since no design that phiq tried was clearly better"


def _rounded_up(amount: int) -> int:
    """Round up to two figures."""
    step = 10 ** max(len(str(amount)) - 2, 0)
    return int(-(-amount // step) * step)


def summary_lines(design: Design) -> Iterator[str]:
    """Yield a sentence for each node that sends a score in place of its channels."""
    for channel in design.channels:
        if isinstance(summary := channel.feature, Summary):
            parts = count(len(summary.channels), nouns(design).channel)
            yield f"{summary.node} adds up a score from its {parts}, and sends that as {count(channel.bits, 'bit')}."


def window_lines(design: Design) -> Iterator[str]:
    """Yield sentences on the design's window: its length, and when it begins."""
    if not (window := design.window):
        return
    lasting = f" ({duration(1000 * window.length / window.rate_hz)} at {window.rate_hz:g} Hz)" if window.rate_hz else ""
    if window.trigger:
        steps = (
            f"{m.input.name} by {m.step / abs(m.input.scale.gain):.3g} {m.input.unit}".strip() for m in design.motions
        )
        begins = f"when one sample differs from the last in {' or '.join(steps)}"
    else:
        begins = f"every {count(window.hop, 'sample')}"
    if design.scheduled:
        begins = f"every {duration(ms)}" if (ms := design.setup.every_ms) else "after motion wakes the node"
    yield f"Each decision is made from {window.length:,} samples{lasting}. A new window begins {begins}."
    yield from _schedule_lines(design)
    if design.made and design.made.lengths:
        yield _length_line(window.length, design.made.lengths)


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
        yield f"It is awake for {percent(sleep.awake)} of this log, and the figures count what it sleeps through."
        if sleep.error_awake is not None:
            yield f"If it never slept, its error would be {percent(sleep.error_awake)}."


def _length_line(length: int, trials: Sequence[LengthTrial]) -> str:
    """Say why `--window auto` chose this length."""
    why = "did as well as any that it tried" if len(trials) > 1 else "alone suits the log and the device"
    errors = ", ".join(f"{percent(each.error)} with {each.length:,} samples" for each in trials)
    return f"phiq chose {length:,} samples, which {why} (errors in quick trials: {errors})."


def rule_line(design: Design) -> str | None:
    """Say how the design steadies its decisions over time, if it does."""
    rule, step = design.rule, nouns(design).step
    if isinstance(rule, Debounce):
        acts = "changes class" if design.fusion.classes > 2 else "raises the alarm"
        return f"It {acts} when {rule.needed} of the last {rule.window} {step}s call for that."
    if isinstance(rule, Hysteresis):
        return _hysteresis_line(rule, step)
    if cusum := design.made and design.made.cusum:
        every = duration(cusum.false_alarm_every * design.period_us / 1000)
        return f"It adds up evidence over time, to have at most one false alarm in {every}."
    return None


def _hysteresis_line(rule: Hysteresis, step: str) -> str:
    said = []
    if rule.rise or rule.fall:
        rise = f"once its scores add up to over {rule.rise:,} points" if rule.rise else "at any score above 0"
        said.append(f"An alarm starts {rise}, and ends once those against it add up to over {rule.fall:,} points.")
    if rule.hold > 1:
        said.append(f"A decision lasts at least {rule.hold:,} {step}s.")
    return " ".join(said)


def promise_lines(design: Design) -> Iterator[str]:
    """Yield a sentence on each limit or hardship that the design was made for."""
    if not (made := design.made):
        return
    if made.packet_loss:
        yield f"These figures are with {percent(made.packet_loss)} of each node's samples lost."
    if anomaly := made.anomaly:
        sure = f", with {anomaly.confidence * 100:g}% confidence" if anomaly.confidence else ""
        yield f"It is set to allow {percent(anomaly.max_false_alarm)} false alarms in normal running{sure}."
    if cap := made.cap:
        held, limit = made.capped_rates[1], f"False alarms are capped at {percent(cap.max_false_alarm)}"
        if held and (held.false_alarm or 0) > cap.max_false_alarm:
            yield f"{limit}, but the cap does not hold on unseen rows."
        elif cap.confidence:
            yield f"{limit}. That holds on new data with {cap.confidence * 100:g}% confidence, if rows are independent."
        else:
            yield f"{limit}. New data may go a little over; --confidence 0.95 guards against that."
    quiet = (made.training.rows - made.training.positives) * design.hop
    if made.cusum and quiet < 3 * made.cusum.false_alarm_every:
        yield "The log has too little time without events to confirm that false alarms are as rare as you asked."
    if share := made.contamination:
        worst = (1 - share) * (made.held_out or made.training).error + share
        yield f"If {percent(share)} of samples were the worst possible, its error would be at most {percent(worst)}."


def guarded_range(anomaly: Anomaly, channel: Channel) -> str:
    """Format the range of readings between a channel's guard intervals, in the log's unit."""
    return estimates.reading_range(channel, anomaly.ranges[channel.name])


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
    rows = [("truly \\ decided", *labels.names, "missed", "precision", *(["missed on a later log"] if ranges else []))]
    for k, (name, counts, error) in enumerate(zip(labels.names, result.confusion, result.class_errors, strict=True)):
        rates = percent(error), percent(counts[k] / decided[k] if decided[k] else None)
        later = [between(ranges[k]) if ranges[k] else "n/a"] if ranges else []
        rows.append((name, *(f"{each:,}" for each in counts), *rates, *later))
    return rows


def reasons(made: Provenance) -> list[str]:
    return [f"{each.why}." for each in made.reasons or ()]


def next_steps(made: Provenance) -> list[str]:
    """Return the verdict's advice, without any that another piece of it includes."""
    advice = dict.fromkeys(each.advice for each in made.reasons or ())
    return [f"Next: {own}." for own in advice if not any(own != other and own in other for other in advice)]


def held_out_lines(held: HeldOut, row: str) -> Iterator[str]:
    """Yield the sentences that explain the figures on unseen rows. `row` is the word for one of those."""
    if held.many_classes:
        yield "Balanced error is the mean of 'missed'. Precision is how often that decision is right."
        yield from event_lines(held.events) if held.events else ()
    elif held.positives:
        yield f"Misses are a share of the {row}s that should raise the alarm, and false alarms a share of the rest."
        yield from event_lines(held.events, held) if held.events else ()
        if held.miss_range and held.false_alarm_range:
            false_alarms, misses = between(held.false_alarm_range), between(held.miss_range)
            yield f"On a later log, expect {false_alarms} false alarms, and {misses} misses."
    elif held.false_alarm_range:
        if held.events and held.events.false_alarms:
            yield f"Raises {_separate_false_alarms(held.events)}."
        yield f"On a later log of normal running, expect {between(held.false_alarm_range)} false alarms."


def held_out_details(held: HeldOut, made: Provenance) -> Iterator[str]:
    """Yield what a statistician would ask next about the figures on unseen rows."""
    if not held.positives:
        parts = ", ".join(map(percent, held.fold_errors))
        yield f"The {len(held.fold_errors)} parts of its log have false alarms of {parts}."
        return
    if not held.many_classes:
        balanced = "" if held.balanced_error is None else f" Balanced error is {percent(held.balanced_error)}."
        share = percent(held.positives / held.rows)
        yield f"The error assumes that {share} of rows are positive, as in the log.{balanced}"
    yield from _baselines(held, made.cap is not None)
    if made.silence:
        yield "Those evenly spaced thresholds send every sample, so the difference includes what max_send costs."


def _baselines(held: HeldOut, capped: bool) -> Iterator[str]:
    """Compare the design with a fixed answer and with evenly spaced thresholds, by the measure that it was made for."""
    if held.uniform_error is None or held.guessing_cost is None:  # an estimate's levels have none of their own
        return
    if not held.weighted or held.uniform_cost is None:
        measure, costs = "an error", (held.error, held.guessing, held.uniform_error)
    else:
        costs = (held.cost, held.guessing_cost, held.uniform_cost)
        balanced = capped or abs(held.cost - (held.balanced_error or 0)) < 1e-5
        measure = "a balanced error" if balanced else ""
    ours, fixed, even = (percent(cost) if measure else f"{cost:.3g}" for cost in costs)
    name, shown, least = min(
        ("One fixed answer", fixed, costs[1]), ("Even spacing", even, costs[2]), key=lambda each: each[2]
    )
    winner = f" {name} does better." if least < costs[0] and shown != ours else ""
    if not measure:
        yield f"Under your prior and costs, its decisions have a mean cost of {ours}."
    yield (
        f"For comparison, one fixed answer has {measure or 'a mean cost'} of {fixed}, "
        f"and evenly spaced thresholds have {even}.{winner}"
    )


def _separate_false_alarms(events: Events) -> str:
    daily = events.false_alarms_per_day
    a_day = f", or {daily:,.0f} a day" if daily and daily >= 10 else f", or {daily:.2g} a day" if daily else ""
    return (
        count(events.false_alarms, "separate false alarm") + a_day if events.false_alarms else "no separate false alarm"
    )


def catches(events: Events) -> str:
    """Say how many events were caught, and with what delay."""
    caught = f"Catches {events.caught:,} of {count(events.total, 'event')}" if events.total else "There is no event"
    if events.worst_delay_samples == 0:
        return f"{caught}, each at the first chance"
    if not events.caught:
        return caught
    if events.delay_seconds is not None and events.worst_delay_seconds is not None:
        usual, worst = (duration(1000 * each) for each in (events.delay_seconds, events.worst_delay_seconds))
    else:
        usual, worst = f"{events.delay_samples:g}", count(events.worst_delay_samples or 0, "sample")
    typically = "at once" if events.delay_samples == 0 else f"after {usual}"
    return f"{caught}, typically {typically} and at worst after {worst}"


def event_lines(events: Events, rates: Evaluation | None = None) -> Iterator[str]:
    """Yield the figures that count whole alarms. `rates` are those by the row, if they are shown above."""
    yield f"{catches(events)}."
    if rates and rates.false_alarm and not (events.false_alarms or rates.many_classes):
        share = percent(rates.false_alarm)
        yield f"Raises no separate false alarm: the {share} comes from true alarms that begin early or end late."
    else:
        yield f"Raises {_separate_false_alarms(events)}."
    if events.flips or events.label_flips:
        yield f"The decision changes {count(events.flips, 'time')}, and the label {count(events.label_flips, 'time')}."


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
