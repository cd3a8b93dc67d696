"""Prints the summary of a design."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from phiq.cli.output import count, percent, say, table
from phiq.core import reference
from phiq.core.model.channels import CERTAIN, Channel
from phiq.core.model.design import Design
from phiq.core.model.provenance import CusumFigures, Estimates, HeldOut, Provenance
from phiq.core.model.rules import Debounce, Hysteresis
from phiq.core.words import duration, listing
from phiq.logs.overview import overview_lines
from phiq.wording import estimates, sentences
from phiq.wording.airtime import airtime_warnings, daily_traffic

MOST_THRESHOLDS, MOST_CHANNELS = 7, 12  # beyond these, the summary would not fit a screen; the report has them all


def _listed(cuts: Sequence[str]) -> str:
    return ", ".join(cuts) if len(cuts) <= MOST_THRESHOLDS else f"{len(cuts)} from {cuts[0]} to {cuts[-1]}"


def _thresholds(channel: Channel) -> str:
    return f"{_listed([*map(channel.scale.show, channel.cuts)])} {channel.unit}".strip() or "none"


def _show_channels(design: Design, made: Provenance) -> None:
    every = design.unsummarised.channels
    finest = {c.name for c in sorted(every, key=lambda c: -c.levels)[:MOST_CHANNELS]}
    channels, kind = [c for c in every if c.name in finest], "feature" if design.window else "channel"
    if design.target:
        points = ((c.name, str(len(c.cuts)), estimates.logged_range(c)) for c in channels)
        say(table([(kind, "breakpoints", "logged range"), *points]))
    elif made.anomaly:
        ranges = ((c.name, str(c.bits), sentences.guarded_range(made.anomaly, c)) for c in channels)
        say(table([(kind, "bits", "always strange outside"), *ranges]))
    elif design.window:
        say(table([(kind, "bits", "thresholds"), *((c.name, str(c.bits), _thresholds(c)) for c in channels)]))
    else:
        rows = [(c.name, str(c.bits), _thresholds(c), _listed([*map(str, c.cuts)])) for c in channels]
        say(table([(kind, "bits", "thresholds", "as codes"), *rows]))
    if len(channels) < len(every):
        say(f"  And {count(len(every) - len(channels), f'more {kind}')}, which `phiq report` shows.")


def show(design: Design) -> None:
    made = design.made
    assert made
    if made.read:
        say("\n".join([*overview_lines(made.read), ""]))
    say(f"Design '{design.name}': {sentences.purpose(design)}")
    say(f"  {sentences.size_line(design)}, {_fusion(design)}")
    for line in (*sentences.window_lines(design), *sentences.summary_lines(design), *sentences.cost_lines(design)):
        say(f"  {line}")
    say(f"  {_alarm_line(design)}")
    if period := _period_line(design):
        say(f"  {period}")
    _show_channels(design, made)
    if made.needless and made.verdict != "useless":
        say(f"  Not needed: {listing(made.needless, MOST_CHANNELS)}")
    say(f"  Search: {made.search}")
    say(f"\nVerdict: {made.verdict}")
    for line in sentences.reasons(made):
        say(f"  {line}")
    say()
    if made.estimate:
        _show_estimates(design, made.estimate)
    if held := made.held_out:
        _show_held_out(held, design, made)
    elif not design.target:
        say(f"On its own training rows, which flatter it: {sentences.rates_line(made.training)}")
    if made.packet_loss:
        say(f"  These rates are with {percent(made.packet_loss)} of each node's samples lost.")
    if made.sensors:
        say("What the sensors with a cost buy, on those rows:")
        say(table(sentences.sensor_table(made)))
    _show_promises(design, made)
    if made.cusum:
        negatives = (made.training.rows - made.training.positives) * (design.window.hop if design.window else 1)
        _show_cusum(made.cusum, design.period_us / 1000, negatives)
    if design.network:
        _show_network(design, made)


def _alarm_line(design: Design) -> str:
    labels = design.labels
    if design.target and not design.has_levels:
        return "It raises no alarm; --levels adds one."
    if design.setup.alarm_guessed:
        return f"No alarm pin is driven yet: {labels.alarm_question}."
    return f"The alarm is raised by: {', '.join(compress(labels.names, design.setup.alarms(labels))) or 'no class'}"


def _period_line(design: Design) -> str | None:
    if design.window:
        return None if design.window.rate_hz else "The log does not give its rate, which firmware needs: add --rate."
    every = f"The node samples every {duration(design.setup.period_ms)}"
    if design.made and design.made.period_ms:
        return f"{every}."
    if design.setup.period_guessed:
        return "The log's time has no unit, so these figures count samples. The node needs its period: add --period-ms."
    return f"{every}. The log has no period, so these figures count samples; --period-ms sets the node's."


def _show_cusum(cusum: CusumFigures, period_ms: float, negatives: int) -> None:
    asked, planned = (duration(n * period_ms) for n in (cusum.false_alarm_every, cusum.if_independent))
    delay = f", and detect an event in {duration(cusum.delay * period_ms)}" if cusum.delay else ""
    say(f"It adds up evidence (CUSUM) for at most one false alarm in {asked}. The rates above include it.")
    say(f"  That is at one sample every {duration(period_ms)}, which is what the node takes.")
    say(f"  Were samples independent, it would have one in {planned}{delay}.")
    short = ", but they are too few to confirm the rate" if negatives < 3 * cusum.false_alarm_every else ""
    say(f"  Replayed on the log's negative rows, it has {count(cusum.false_alarms, 'false alarm')}{short}.")
    if cusum.raised:
        say("  The log's errors come in runs, so the limit had to be raised beyond what independence would need.")


def _show_network(design: Design, made: Provenance) -> None:
    network, rows, traffic = design.network, [], daily_traffic(design)
    assert network
    for node in network.nodes:
        ours, raw = traffic[node.name]
        figures = (f"{getattr(ours, key):,.0f} ({getattr(raw, key):,.0f})" for key in vars(ours))
        inputs = dict.fromkeys(each.name for c in node.channels for each in design.channels[c].feature.inputs)
        rows.append((node.name, ", ".join(inputs), *figures))
    if design.window and not design.window.rate_hz:
        say(f"\nThe traffic below is for a sample every {duration(design.setup.period_ms)}, since the rate is unknown.")
    say(f"\nA day's sending at LoRa SF{network.spreading_factor}, with raw readings in brackets:")
    say(table([("node", "channels", "packets", "bytes", "airtime, s"), *rows]))
    wait = duration((network.batch + 1) * design.decision_ms)
    shorter = "; a smaller --batch shortens that" if network.batch > 1 else ""
    step = "window" if design.window else "sample"
    say(f"  A packet holds {count(network.batch, step)}, so a decision takes up to {wait}{shorter}.")
    for line in airtime_warnings(design):
        say(f"  {line}")
    dead = reference.decide(design.on_values, np.array([[channel.levels - 1 for channel in design.channels]]))[0]
    say(f"  With every node missing, a {step} counts as {design.labels.names[dead]}.")
    for each in made.silence:
        if not each.send_rate:
            say(f"WARNING: under its cap, {each.node} has nothing worth sending. Raise max_send, or try --randomise.")
            continue
        say(
            f"  {each.node} sends {percent(each.send_rate)} of the training {sentences.row_name(design)}s, "
            f"under a cap of {percent(each.max_send)}."
        )


def _show_promises(design: Design, made: Provenance) -> None:
    step = "window" if design.window else "sample"
    if made.anomaly:
        say(sentences.threshold_line(made.anomaly))
    if cap := made.cap:
        training, held = made.capped_rates
        say(
            f"Under the cap of {percent(cap.max_false_alarm)}, its training rows have "
            f"{percent(training.false_alarm)} false alarms and {percent(training.miss)} misses."
        )
        if design.remembers:
            say("  The cap and these rates are of the final decision, after its rule.")
        elif cap.least_miss:
            say(f"  The ROC bound: no rule on these channels could miss under {percent(cap.least_miss)} of them.")
        else:
            say("  The ROC bound is 0 misses, which says little when few rows repeat.")
        if held and (held.false_alarm or 0) > cap.max_false_alarm:
            say("  The cap does not hold on unseen rows.")
        elif cap.confidence:
            say(f"  With {cap.confidence * 100:g}% confidence the cap holds on new data, if rows are independent.")
        else:
            say("  New data may break the cap by a little; --confidence 0.95 guards against that.")
    for channel in design.channels:
        if dither := channel.dither:
            low, high = channel.edges[dither.interval :][:2]
            say(f"  {channel.name} codes {low} to {high - 1} are randomised, at {dither.chance / CERTAIN:.1%}.")
    if share := made.contamination:
        worst = (1 - share) * (made.held_out or made.training).error + share
        say(f"If {percent(share)} of samples were the worst possible, it would err at most {percent(worst)}.")
    if isinstance(debounce := design.rule, Debounce):
        acts = "changes to a class that wins" if design.fusion.classes > 2 else "alarms on"
        say(f"It {acts} {debounce.needed} of the last {debounce.window} {step}s. The figures above include that.")
    if isinstance(design.rule, Hysteresis):
        say(f"{sentences.hysteresis_line(design.rule, step)} The figures above include that.")


def _show_estimates(design: Design, figures: Estimates) -> None:
    if held := figures.held_out:
        say(f"On {sentences.row_name(design)}s that it never saw:")
        say(table(estimates.held_out_table(design, held)))
        for line in estimates.held_out_lines(design, held):
            say(f"  {line}")
    else:
        say("On its own training rows, which flatter it:")
        say(table(estimates.accuracy_table(design, {"this design": figures.training})))
    for line in estimates.level_lines(design):
        say(line)


def _show_held_out(held: HeldOut, design: Design, made: Provenance) -> None:
    where = "Its levels, on" if design.target else "On"
    say(f"{where} {sentences.row_name(design)}s that it never saw: {sentences.rates_line(held)}")
    if held.many_classes:
        say(table(sentences.confusion_table(held, design.labels)))
    for line in sentences.held_out_lines(held, made):
        say(f"  {line}")
    if points := held.operating_points:
        say(f"{sentences.POINTS_HEADING}:")
        rows = ((each.flag, percent(each.false_alarm), percent(each.miss)) for each in points)
        say(table([("design with", "false alarms", "misses"), *rows]))


def show_bounds(design: Design) -> None:
    assert design.made
    made, bounds = design.made, design.made.bounds
    if not bounds or made.verdict != "ready" or design.window:  # The bounds assume independent rows, from a steady log.
        return
    by_hold_out = f"{percent(bounds.hold_out)} by hold-out, " if bounds.hold_out else ""
    say("\nIf rows are independent and the field is like the log, then with 95% confidence")
    say(f"  the error is at most {by_hold_out}{percent(bounds.counting)} by counting designs.")
    if design.remembers:
        say("  This rule makes neighbouring decisions depend on each other, so take both as a rough guide.")
    say(
        f"Training {made.loss} risk is {bounds.risk:.4f}, at most {max(bounds.risk - bounds.least_risk, 0):.4f} "
        "above the best design of this size on these channels."
    )


def _fusion(design: Design) -> str:
    joint = [table for table in design.fusion.tables if len(table.channels) > 1]
    if design.target:
        return count(len(design.fusion.tables), "map") + (f" ({len(joint)} over two channels)" if joint else "")
    if len(design.fusion.tables) <= 1:
        return "one table of scores"
    return f"scores added from {count(len(design.fusion.tables), 'table')}" + (
        f" ({len(joint)} over several channels)" if joint else ""
    )
