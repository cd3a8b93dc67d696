"""A design's summary: what was read, what it does, its verdict, its figures, its cost and what to do next."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from phiq.cli.details import detail_lines
from phiq.cli.output import indented, table
from phiq.core import reference
from phiq.core.model.design import Design
from phiq.core.model.provenance import Estimates, HeldOut, Provenance
from phiq.core.words import count, duration, listing, percent
from phiq.logs.overview import SHOWN, overview_lines
from phiq.wording import estimates, sentences
from phiq.wording.airtime import airtime_warnings, daily_traffic
from phiq.wording.nouns import nouns
from phiq.wording.site import site_figures_line, site_lines


def opening_lines(design: Design, verbose: bool) -> Iterator[str]:
    """Yield all that comes before the cost."""
    made = design.made
    assert made
    if made.read:
        yield from [*overview_lines(made.read), ""]
    yield f"Design '{design.name}' {sentences.purpose(design)}."
    yield from indented(_behaviour(design, made))
    yield f"\nVerdict: {made.verdict}"
    yield from indented(sentences.reasons(made))
    yield ""
    yield from _figures(design, made)
    if design.network:
        yield from _network(design, made)
    if verbose:
        yield from detail_lines(design)


def closing_lines(design: Design, results: list[str], verbose: bool) -> list[str]:
    """Return the verdict's advice, and then the lines that say where the command's `results` are."""
    assert design.made
    more = [] if verbose else ["For thresholds, statistics and other details, add --verbose."]
    return ["", *sentences.next_steps(design.made), *results, *more]


def _behaviour(design: Design, made: Provenance) -> Iterator[str]:
    uses = f"It uses {listing([each.name for each in design.inputs], SHOWN)}."
    needless = made.needless and made.verdict != "useless"
    yield f"{uses} Not needed: {listing(made.needless, SHOWN)}." if needless else uses
    yield from sentences.window_lines(design)
    yield from site_lines(design)
    yield from sentences.summary_lines(design)
    yield from estimates.level_lines(design) if design.target else ()
    yield from filter(None, (_period_line(design), sentences.rule_line(design), _alarm_line(design)))


def _alarm_line(design: Design) -> str | None:
    labels = design.labels
    if design.target and not design.has_levels:
        return "It raises no alarm; --levels adds one."
    if design.setup.alarm_guessed:
        return f"No alarm pin is driven yet: {labels.alarm_question}."
    alarms = list(design.setup.alarms(labels))
    if alarms == [False, True] and not design.target:  # the design's purpose says so already
        return None
    return f"The alarm is raised by: {', '.join(compress(labels.names, alarms)) or 'no class'}"


def _period_line(design: Design) -> str | None:
    if design.window:
        return None if design.window.rate_hz else "The log does not give its rate, which firmware needs: add --rate."
    every = f"The node samples every {duration(design.setup.period_ms)}"
    if design.made and design.made.period_ms:
        return f"{every}."
    if design.setup.period_guessed:
        return "The log's time has no unit, so these figures count samples. The node needs its period: add --period-ms."
    return f"{every}. The log has no period, so these figures count samples; --period-ms sets the node's."


def _network(design: Design, made: Provenance) -> Iterator[str]:
    network, rows, traffic = design.network, [], daily_traffic(design)
    assert network
    for node in network.nodes:
        ours, raw = traffic[node.name]
        figures = (f"{getattr(ours, key):,.0f} ({getattr(raw, key):,.0f})" for key in vars(ours))
        inputs = dict.fromkeys(each.name for c in node.channels for each in design.channels[c].feature.inputs)
        rows.append((node.name, ", ".join(inputs), *figures))
    if design.window and not design.window.rate_hz:
        yield f"\nThe rate is unknown, so the traffic below is for a sample every {duration(design.setup.period_ms)}."
    yield f"\nA day's sending at LoRa SF{network.spreading_factor}, with raw readings in brackets:"
    yield table([("node", "channels", "packets", "bytes", "airtime, s"), *rows])
    wait = duration((network.batch + 1) * design.decision_ms)
    shorter = "; a smaller --batch shortens that" if network.batch > 1 else ""
    step = nouns(design).step
    yield f"  A packet holds {count(network.batch, step)}, so a decision takes up to {wait}{shorter}."
    yield from indented(airtime_warnings(design))
    dead = reference.decide(design.on_values, np.array([[channel.levels - 1 for channel in design.channels]]))[0]
    yield f"  With every node missing, a {step} counts as {design.labels.names[dead]}."
    for each in made.silence:
        if not each.send_rate:
            yield f"WARNING: under its cap, {each.node} has nothing worth sending. Raise max_send, or try --randomise."
            continue
        yield (
            f"  {each.node} sends {percent(each.send_rate)} of the training {nouns(design).row}s, "
            f"under a cap of {percent(each.max_send)}."
        )


def _figures(design: Design, made: Provenance) -> Iterator[str]:
    if made.estimate:
        yield from _estimates(design, made.estimate)
    if made.held_out:
        yield from _held_out(made.held_out, design)
    elif not design.target:
        yield f"On its own training rows, which flatter it: {sentences.rates_line(made.training)}"
    yield from indented([*site_figures_line(design), *sentences.promise_lines(design)])
    if made.held_out and (points := made.held_out.operating_points):
        yield f"{sentences.POINTS_HEADING}:"
        rows = ((each.flag, percent(each.false_alarm), percent(each.miss)) for each in points)
        yield table([("design with", "false alarms", "misses"), *rows])
    if made.sensors:
        yield "What each sensor with a cost is worth:"
        yield table(sentences.sensor_table(made))


def _estimates(design: Design, figures: Estimates) -> Iterator[str]:
    if held := figures.held_out:
        yield f"On {nouns(design).row}s that it never saw: {estimates.accuracy_line(design, held)}"
        yield from indented(estimates.held_out_lines(design, held))
        yield f"  For comparison, a straight line has a typical error of {estimates.amount(design, held.line.rmse)}."
    else:
        yield f"On its own training rows, which flatter it: {estimates.accuracy_line(design, figures.training)}"


def _held_out(held: HeldOut, design: Design) -> Iterator[str]:
    where = "Its levels, on" if design.target else "On"
    yield f"{where} {nouns(design).row}s that it never saw: {sentences.rates_line(held)}"
    if held.many_classes:
        yield table(sentences.confusion_table(held, design.labels))
    yield from indented(sentences.held_out_lines(held, nouns(design).row))
