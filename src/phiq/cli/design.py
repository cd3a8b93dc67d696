from pathlib import Path
from typing import Annotated, Any

from typer import Option

import phiq
from phiq.cli.design_options import with_design_options
from phiq.cli.evaluate import rates_line
from phiq.cli.options import JsonFlag, TrainingLogs
from phiq.cli.output import count, say, say_table
from phiq.core.design import Channel, Design
from phiq.core.designfile import design_text
from phiq.core.files import refuse_overwrite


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
        say(f"\nSaved {output}. Next: phiq generate {output} --board uno -o firmware")


def _thresholds(channel: Channel) -> str:
    readings = ", ".join(f"{channel.scale.reading(t):.10g}" for t in channel.thresholds)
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
    if made.unused:
        say(f"  Not needed: {', '.join(made.unused)}")
    say(f"  Search: {made.search}")
    say()
    if made.held_out:
        say(f"On rows that it never saw: {rates_line(made.held_out)}")
        say(f"  Always guessing errs {made.held_out.guessing:.1%}.")
    else:
        say(f"On its own training rows, which flatter it: {rates_line(made.training)}")


def _fusion(design: Design) -> str:
    joint = [table for table in design.tables if len(table.channels) > 1]
    if len(design.tables) <= 1:
        return "one table of scores"
    return f"scores added from {count(len(design.tables), 'table')}" + (
        f" ({len(joint)} for pairs)" if joint else ""
    )
