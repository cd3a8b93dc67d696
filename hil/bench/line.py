"""A production line: one board after another goes through a station."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from phiq.core.errors import DeviceError, InputError
from phiq.core.words import key
from phiq.hil.bench.station import Calibrated, Station
from phiq.hil.bench.units import WrongUnit


@dataclass(frozen=True)
class Produced:
    """The outcome for one unit of a production line."""

    unit: str
    result: Calibrated | None
    trouble: str | None = None
    """Why the unit has no verdict."""
    exit_code: int = 0


def run_line(
    station: Station, units: Iterable[str], flash: bool, done: Callable[[Produced], None] | None
) -> tuple[Produced, ...]:
    """Produce a board for each serial number, and tell `done` of each. Trouble with one does not stop the rest."""
    produced = list[Produced]()
    rows = [*station.procedure.points.values(), *station.procedure.checks.values()]
    if any(row.code is not None for own in rows for row in own):
        raise InputError("--points has one unit's codes, and a line measures each; give only channel and reference")
    for unit in units:
        try:
            passed = (key(each.unit) for each in produced if not each.exit_code)
            if key(unit) in passed and not station.options.force:
                raise WrongUnit(f"unit {unit} has already passed in this run; give each board its own number")
            result = station.produce(unit, flash and station.options.port is not None and station.project.board.is_chip)
            produced.append(Produced(result.record.unit, result, None, int(not result.passed)))
        except (WrongUnit, DeviceError) as error:
            produced.append(Produced(unit, None, str(error), error.exit_code))
        if done:
            done(produced[-1])
    return tuple(produced)
