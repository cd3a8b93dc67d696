"""Calibrating a unit or a line of them, and the records of a fleet."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from phiq.api.firmware import write
from phiq.core.errors import InputError
from phiq.core.files import StrPath, write_text
from phiq.core.formats.calibration import Calibration, Method, input_channels
from phiq.core.model.design import Design
from phiq.firmware.project.folder import Project, open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.adapting import Adapted as Adapted
from phiq.hil.bench.adapting import adapt, show_site
from phiq.hil.bench.fleet import Totals as Totals
from phiq.hil.bench.fleet import Unit as Unit
from phiq.hil.bench.fleet import totals as totals
from phiq.hil.bench.line import Produced as Produced
from phiq.hil.bench.line import run_line
from phiq.hil.bench.measuring import Prompt
from phiq.hil.bench.options import Options, Points, Uncertainty
from phiq.hil.bench.station import Calibrated as Calibrated
from phiq.hil.bench.station import Writers, open_station
from phiq.hil.bench.units import Units
from phiq.hil.targets.rig import Source
from phiq.hil.verify.junit import Case, begin_junit, junit_text
from phiq.templates.node.node import DRIFT_FILE
from phiq.templates.options import CodeOptions
from phiq.templates.render import render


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
    zero: bool = False,
    show: bool = False,
) -> Calibrated | Adapted:
    """Measure a unit and file its record. If it passes, store the design's thresholds in its codes, and check them.

    `points` is a table, an earlier record, or each channel's references; `checks` are more, which are not fitted.
    `source(channel, reference)` sets one, as does a TOML file of SCPI commands; without it, `prompt`, which is like
    `input`, asks a person to. `spec` has limits in place of the design's. A unit that fails is a result, with `passed`
    false. `force` lets a board take another's serial number or points, and `replace` forgets the unit's earlier runs.
    `lock` makes a unit that passes obey only a host that has the project's key.
    With `zero`, one point a channel corrects the offset of a calibrated unit, and its gain is kept.

    If the design zeroes or learns, `zero` with no points and no source makes the node take its site, and returns that
    as Adapted. A node that learns adds a mode, unless `replace` starts it afresh. `show` only reads the stored site.
    """
    options = Options(**{name: value for name, value in locals().items() if name not in ("directory", "unit", "show")})
    project = _open(directory)
    if show or (zero and project.design.adaptation and points is None and source is None):
        reason = "--show only reads the node's site" if show else "with no --points, --zero only takes the node's site"
        options.refuse_all_but(() if show else ("zero", "replace"), reason)
        if unit is not None:
            raise InputError(f"{reason}; leave out --unit")
        return show_site(project, port, toolchain) if show else adapt(project, port, toolchain, afresh=replace)
    with open_station(project, options, Writers(_certificate, _generate_for_unit)) as ready:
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
    writers = Writers(_certificate, _generate_for_unit)
    with open_station(_open(directory), Options(**options), writers, ships=True) as station:
        return run_line(station, [units] if isinstance(units, str) else units, flash, done)


def fleet(directory: StrPath, *, junit: StrPath | None = None) -> tuple[Unit, ...]:
    """Return every unit that has a record, with its verdict and outliers flagged, and rewrite units/fleet.csv."""
    begin_junit(junit, "fleet")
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


def _certificate(record: Calibration, design: Design) -> str:
    return render(
        "report/certificate.html.j2",
        record=record,
        corrects=design.corrects_inputs,
        design=design.model_copy(update={"channels": input_channels(design)}),
    )


def _generate_for_unit(project: Project, unit: str, design: Design, folder: Path) -> None:
    options = CodeOptions(project.manifest.optimize, unit=unit, drift=DRIFT_FILE in project.manifest.files)
    write(design, folder, project.board, options)
