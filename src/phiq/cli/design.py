import math
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import phiq
from phiq.cli.design_options import with_design_options
from phiq.cli.evaluate import rates_line
from phiq.cli.options import JsonFlag, TrainingLogs
from phiq.cli.output import count, percent, say, say_table
from phiq.core.design import CERTAIN, Channel, Design
from phiq.core.designfile import design_text
from phiq.core.files import refuse_overwrite
from phiq.core.made import HeldOut, Made


@with_design_options
def command(
    logs: TrainingLogs = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE")] = Path("design.json"),
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Choose thresholds and a decision table from labelled logs."""
    refuse_overwrite(output, [*(logs or ()), *filter(None, [options["spec"]])])
    design = phiq.design(logs or (), **options)
    phiq.save_design(design, output)
    if as_json:
        say(design_text(design).rstrip())
    else:
        show(design)
        assert design.made
        _show_bounds(design.made)
        say(f"\nSaved {output}. Next: phiq generate {output} --board uno -o firmware")


def _thresholds(channel: Channel) -> str:
    readings = ", ".join(channel.scale.show(t) for t in channel.thresholds)
    return f"{readings} {channel.unit}".strip() or "none"


def show(design: Design) -> None:
    made = design.made
    assert made
    negative, positive = design.labels.names
    bits = sum(channel.bits for channel in design.channels)
    say(f"Design '{design.name}': decides 1 for {design.labels.column} = {positive}, and 0 for {negative}")
    say(f"  {count(len(design.channels), 'channel')}, {count(bits, 'bit')} a sample, {_fusion(design)}")
    rows = [(c.name, str(c.bits), _thresholds(c), ", ".join(map(str, c.thresholds))) for c in design.channels]
    say_table([("channel", "bits", "thresholds", "as codes"), *rows])
    if not design.tables:
        say("WARNING: it gives one answer always, for no thresholds held up from one part of the log to another.")
        say("  Log more events, or set --miss-cost or --max-false-alarm; --no-tune fits thresholds regardless.")
    if made.unused:
        say(f"  Not needed: {', '.join(made.unused)}")
    say(f"  Search: {made.search}")
    say()
    if held := made.held_out:
        _show_held_out(held, made.cap is not None)
    else:
        say(f"On its own training rows, which flatter it: {rates_line(made.training)}")
    _show_promises(design, made)


def _show_promises(design: Design, made: Made) -> None:
    if cap := made.cap:
        training = made.training
        say(
            f"Under the cap of {percent(cap.max_false_alarm)}, its training rows have "
            f"{percent(training.false_alarm)} false alarms and {percent(training.miss)} misses."
        )
        if cap.least_miss:
            say(f"  The ROC bound: no rule on these channels could miss under {percent(cap.least_miss)} of them.")
        else:
            say("  The ROC bound is 0 misses, which says little when few rows repeat.")
        if made.held_out and (made.held_out.false_alarm or 0) > 2 * cap.max_false_alarm:
            say("WARNING: on unseen rows it has over twice the cap's false alarms. Log under more conditions.")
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
    if debounce := design.debounce:
        say(
            f"It alarms on {debounce.needed} of the last {debounce.window} samples. "
            "The figures above are for single samples; `phiq evaluate` counts the debouncing."
        )


def _show_held_out(held: HeldOut, capped: bool) -> None:
    low, high = held.interval
    say(f"On rows that it never saw: {rates_line(held)}")
    say(f"  The error is likely between {percent(low)} and {percent(high)}.")
    say(f"  Always guessing errs {percent(held.guessing)}, and evenly spaced thresholds {percent(held.uniform_error)}.")
    if not capped and not math.isclose(held.cost, held.error, rel_tol=1e-4):
        say(f"  Under your prior and costs a decision costs {held.cost:.3g}; guessing costs {held.guessing_cost:.3g}.")
    if held.no_better_than_guessing:
        say("WARNING: this design is no better than always giving the same answer.")
        say("  Check the labels, log more of the rarer class, or set --miss-cost if misses matter more.")
    if held.drifts:
        say(f"WARNING: the log probably drifts. Its parts err {', '.join(map(percent, held.fold_errors))}.")
        say("  Expect the worst of these in the field, and log under more conditions.")


def _show_bounds(made: Made) -> None:
    bounds = made.bounds
    by_hold_out = f"{percent(bounds.hold_out)} by hold-out, " if bounds.hold_out else ""
    say("\nIf rows are independent and the field is like the log, then with 95% confidence")
    say(f"  the error is at most {by_hold_out}{percent(bounds.counting)} by counting designs.")
    say(
        f"Training {made.loss} risk is {bounds.risk:.4f}, at most {max(bounds.risk - bounds.least_risk, 0):.4f} "
        "above the best design of this size on these channels."
    )


def _fusion(design: Design) -> str:
    joint = [table for table in design.tables if len(table.channels) > 1]
    if len(design.tables) <= 1:
        return "one table of scores"
    return f"scores added from {count(len(design.tables), 'table')}" + (f" ({len(joint)} for pairs)" if joint else "")
