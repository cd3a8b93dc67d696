from typing import TYPE_CHECKING

import phiq
from phiq.cli.options import JsonFlag, ProjectArgument
from phiq.cli.output import emit, say, table

if TYPE_CHECKING:
    from phiq.api.calibrating import Unit


def command(directory: ProjectArgument, as_json: JsonFlag = False) -> None:
    """List a project's calibrated units, and flag the outliers."""
    units = phiq.fleet(directory)
    emit({"units": units}, as_json, lambda _: show(units))


def show(units: "tuple[Unit, ...]") -> None:
    rows = [
        [u.unit, u.date[:10], *("" if v is None else f"{v:.4g}" for v in u.figures.values()), "; ".join(u.flags)]
        for u in units
    ]
    say(table([["unit", "date", *units[0].figures, "flags"], *rows], indent=0))
