from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import phiq
from phiq.cli.options import JsonFlag, ProjectArgument
from phiq.cli.output import count, emit, leave_stdout_to, percent, say, table

if TYPE_CHECKING:
    from phiq.api.calibrating import Totals, Unit


def command(
    directory: ProjectArgument,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML, with a case for each unit.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the calibrated units, with their yield and spread. Exit 1 if any failed or is unfinished."""
    from phiq.api.calibrating import totals

    leave_stdout_to(junit)
    units = phiq.fleet(directory, junit=junit)
    whole = totals(units)
    emit({"units": units, **vars(whole)}, as_json, lambda _: show(units, whole))
    if whole.failed or whole.unfinished:
        raise Exit(1)


def show(units: "tuple[Unit, ...]", whole: "Totals") -> None:
    rows = [["unit", "date", "verdict", "lock", *units[0].figures, "flags"]]
    for u in units:
        figures = ("" if value is None else f"{value:.4g}" for value in u.figures.values())
        state = u.verdict if u.passed else u.verdict.upper(), "locked" if u.locked else "open"
        rows.append([u.unit, u.date[:10], *state, *figures, "; ".join(u.failures or u.flags)])
    say(table(rows, indent=0))
    if whole.spread:
        spread = [[name, *(f"{value:.4g}" for value in astuple(each))] for name, each in whole.spread.items()]
        say(
            "\n" + table([["of those that passed", "least", "median", "most", "standard deviation"], *spread], indent=0)
        )
    unfinished = f", and {whole.unfinished:,} unfinished" if whole.unfinished else ""
    say(
        f"\nYield: {percent(whole.yield_share)}. Of {count(whole.tested, 'unit')}, {whole.failed:,} failed{unfinished}."
    )
