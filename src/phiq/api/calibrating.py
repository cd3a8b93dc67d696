"""Calibrating a unit or a line of them, and the records of a fleet."""

import getpass
import logging
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from phiq.api.locks import wants_lock
from phiq.api.station import Calibrated as Calibrated
from phiq.api.station import Station
from phiq.core.errors import DeviceError, InputError
from phiq.core.files import StrPath, is_stream, write_text
from phiq.core.formats.calibration import Method, check_calibrates
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.limits import Limits
from phiq.core.model.provenance import refuse_useless
from phiq.core.outputs import refuse_overwrite
from phiq.core.words import key
from phiq.firmware.project.folder import Project, open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.fleet import Totals as Totals
from phiq.hil.bench.fleet import Unit as Unit
from phiq.hil.bench.fleet import totals as totals
from phiq.hil.bench.measuring import Prompt
from phiq.hil.bench.procedure import Points, Uncertainty, plan_procedure
from phiq.hil.bench.scpi import scpi_source
from phiq.hil.bench.units import Units, WrongUnit
from phiq.hil.targets.rig import Source
from phiq.hil.verify.junit import Case, junit_text

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Produced:
    """The outcome for one unit of a production line."""

    unit: str
    result: Calibrated | None
    trouble: str | None = None
    """Why the unit has no verdict."""
    exit_code: int = 0


def calibrate(
    directory: StrPath,
    *,
    port: str | None = None,
    unit: str | None = None,
    points: Points | None = None,
    source: Source | StrPath | None = None,
    prompt: Prompt | None = None,
    method: Method = "linear",
    skip: Sequence[str] = (),
    samples: int = 32,
    reference: str = "",
    conditions: str = "",
    toolchain: Toolchain | None = None,
    checks: Points | None = None,
    spec: StrPath | None = None,
    uncertainty: Uncertainty | None = None,
    operator: str | None = None,
    station: str | None = None,
    valid_days: int = 365,
    force: bool = False,
    replace: bool = False,
    lock: bool | None = None,
) -> Calibrated:
    """Measure a unit and file its record. If it passes, store the design's thresholds in its codes, and check them.

    `points` is a table, an earlier record, or each channel's references; `checks` are more, which are not fitted.
    `source(channel, reference)` sets one, as does a TOML file of SCPI commands; without it, `prompt`, which is like
    `input`, asks a person to. `spec` has limits in place of the design's. A unit that fails is a result, with `passed`
    false. `force` lets a board take another's serial number or points, and `replace` forgets the unit's earlier runs.
    `lock` makes a unit that passes obey only a host that has the project's key.
    """
    options = {key: value for key, value in locals().items() if key != "unit"}
    with _station(**options) as ready:
        return ready.calibrate(unit)


def line(
    directory: StrPath,
    units: Iterable[str],
    *,
    flash: bool = True,
    done: Callable[[Produced], None] | None = None,
    **options: Any,
) -> tuple[Produced, ...]:
    """Flash, calibrate, lock, verify and certify a board for each serial number. `options` are those of `calibrate`.

    A serial number is taken from `units` only once the last unit is finished, so a generator can change the board.
    `done` is told of each. Trouble with one board does not stop the line. `force` also ships a useless design.
    """
    produced = list[Produced]()
    with _station(directory, ships=True, **options) as ready:
        rows = [*ready.procedure.points.values(), *(ready.procedure.checks or {}).values()]
        if any(row.code is not None for own in rows for row in own):
            raise InputError("--points has one unit's codes, and a line measures each; give only channel and reference")
        for unit in [units] if isinstance(units, str) else units:
            try:
                if not ready.force and any(key(each.unit) == key(unit) and not each.exit_code for each in produced):
                    raise WrongUnit(f"unit {unit} has already passed in this run; give each board its own number")
                result = ready.produce(unit, flash and ready.port is not None and ready.project.board.is_chip)
                produced.append(Produced(result.record.unit, result, None, int(not result.passed)))
            except (WrongUnit, DeviceError) as error:
                produced.append(Produced(unit, None, str(error), error.exit_code))
            if done:
                done(produced[-1])
    return tuple(produced)


def fleet(directory: StrPath, *, junit: StrPath | None = None) -> tuple[Unit, ...]:
    """Return every unit that has a record, with its verdict and outliers flagged, and rewrite units/fleet.csv."""
    if junit is not None:
        refuse_overwrite(junit, "JUnit file")
        if not is_stream(junit):  # if this run is refused, CI must not read the last one's pass
            write_text(junit, junit_text({"phiq": [Case("fleet", "error", "it did not finish")]}))
    if not ((folder := Units(_open(directory))).records or folder.unfinished):
        raise InputError(f"{directory}: no unit has been calibrated; start with `phiq calibrate`")
    units = folder.table()
    if junit is not None:
        cases = [
            Case(u.unit) if u.passed else Case(u.unit, "failure", u.failures[0], "\n".join(u.failures)) for u in units
        ]
        write_text(junit, junit_text({"phiq.fleet": cases}))
    return units


def _open(directory: StrPath) -> Project:
    if (project := open_project(directory, "calibration")).nodes:
        raise InputError(
            f"{directory}: a network is calibrated a node at a time; give one such as {min(project.nodes.values())}"
        )
    return project


@contextmanager
def _station(
    directory: StrPath,
    *,
    port: str | None = None,
    points: Points | None = None,
    source: Source | StrPath | None = None,
    prompt: Prompt | None = None,
    method: Method = "linear",
    skip: Sequence[str] = (),
    samples: int = 32,
    reference: str = "",
    conditions: str = "",
    toolchain: Toolchain | None = None,
    checks: Points | None = None,
    spec: StrPath | None = None,
    uncertainty: Uncertainty | None = None,
    operator: str | None = None,
    station: str | None = None,
    valid_days: int = 365,
    force: bool = False,
    replace: bool = False,
    lock: bool | None = None,
    ships: bool = False,
) -> Iterator[Station]:
    project = _open(directory)
    design, board = project.built_in, project.board  # a loaded design may not use every input
    if project.manifest.capacity and not (port or board.emulates_store):
        raise InputError(f"{directory}: no emulator can write the store of {board.name}; give a --port")
    check_calibrates(design)
    if board.emulates_store and not project.manifest.calibration:
        raise InputError(
            f"{directory}: it has no room for a calibration; `phiq generate` it with --calibration, and flash it"
        )
    if method not in ("linear", "piecewise") or not 1 <= samples <= 10_000:
        raise InputError("--method is linear or piecewise, and --samples from 1 to 10,000")
    if not 1 <= valid_days <= 36_500:
        raise InputError("--valid-days is from 1 to 36,500")
    if source and points is None:
        raise InputError("a source needs the references to go to; give them with --points")
    limits = design.setup.limits or Limits()
    stated = None if spec is None else load_spec(spec, {})
    if ships:  # a spec's force, unlike the flag, leaves the serial numbers guarded
        refuse_useless(project.design.made, force or bool(stated and stated.force))
    if stated:
        if stated.limits is None and stated.lock is None and not (ships and stated.force):
            raise InputError(f"{spec}: it has no [limits] and no lock; add them, or leave out --spec")
        if stated.limits is not None:
            limits = stated.limits
            limits.check_names([*(each.name for each in design.inputs), *(design.made.unused if design.made else ())])
        lock = stated.lock if lock is None else lock
    lock = wants_lock(project, lock, ships or None)
    procedure = plan_procedure(design, board, method, limits, (points, checks), skip, uncertainty, bool(source))
    if procedure.reused:  # its points were measured then, and not now
        reference, conditions = reference or procedure.reused.reference, conditions or procedure.reused.conditions
    with suppress(OSError, KeyError):  # a container's user may have no name
        operator = getpass.getuser() if operator is None else operator
    notes = {"reference": reference, "conditions": conditions, "operator": operator or ""}
    notes["station"] = platform.node() if station is None else station
    with ExitStack() as stack:
        driver = stack.enter_context(scpi_source(source)) if isinstance(source, str | os.PathLike) else source
        yield Station(
            project, port, toolchain, procedure, driver, prompt, samples, notes, valid_days, force, replace, lock
        )
