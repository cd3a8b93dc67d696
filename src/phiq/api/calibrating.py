"""Calibrating a unit, and the records of a fleet."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from phiq.api.firmware import write
from phiq.api.hil import Verdict, verify
from phiq.core.errors import DeviceError, InputError
from phiq.core.files import StrPath, write_text
from phiq.core.formats.calibration import (
    UNIT_PATTERN,
    Calibration,
    Fitted,
    Method,
    calibrated,
    check_calibrates,
    load_calibration,
)
from phiq.core.logs.cells import key, listing
from phiq.core.logs.points import Row, is_record, read_points
from phiq.core.logs.sheet import find_column
from phiq.core.model.design import Design
from phiq.core.outputs import refuse_overwrite
from phiq.firmware.project.folder import UNITS, Project, open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench import store
from phiq.hil.bench.fitting import fit_channel, skipped
from phiq.hil.bench.fleet import Unit as Unit
from phiq.hil.bench.fleet import fleet_csv, summarise
from phiq.hil.bench.measuring import Measurer, Prompt, Source, rails
from phiq.hil.targets.target import Target
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.trial import Trial
from phiq.templates.options import CodeOptions
from phiq.templates.render import render

logger = logging.getLogger(__name__)

FLEET_FILE = "fleet.csv"


@dataclass(frozen=True)
class Calibrated:
    record: Calibration
    record_file: Path
    certificate: Path
    build: Path | None
    """The unit's own project, on a board with no store. It still has to be flashed."""
    flags: tuple[str, ...]
    """What stands out about it in the fleet."""
    hil: Verdict | None
    """None for a per-unit build that no emulator can run."""


def calibrate(
    directory: StrPath,
    *,
    port: str | None = None,
    unit: str | None = None,
    points: StrPath | Mapping[str, Sequence[float]] | None = None,
    source: Source | None = None,
    prompt: Prompt | None = None,
    method: Method = "linear",
    skip: Sequence[str] = (),
    samples: int = 32,
    reference: str = "",
    conditions: str = "",
    toolchain: Toolchain | None = None,
) -> Calibrated:
    """Measure a unit, put the design's thresholds into its codes, store and check them, and file its record.

    `points` is a table, an earlier record, or each channel's references. `source(channel, reference)` sets one;
    without it, `prompt`, which is like `input`, asks a person to. `reference` and `conditions` go on the record.
    """
    project = open_project(directory)
    design, board = project.design, project.board
    if project.nodes:
        raise InputError(
            f"{directory}: a network is calibrated a node at a time; give one such as {min(project.nodes.values())}"
        )
    check_calibrates(design)
    stores = project.has_store and (port is not None or board.emulates_store)
    if board.emulates_store and not project.manifest.calibration:
        raise InputError(
            f"{directory}: it has no room for a calibration; `phiq generate` it with --calibration, and flash it"
        )
    if method not in ("linear", "piecewise") or not 1 <= samples <= 10_000:
        raise InputError("--method is linear or piecewise, and --samples from 1 to 10,000")
    tables = _tables(design, points, skip)
    if source:  # which is there to measure afresh
        tables = {c: [row._replace(code=None) for row in rows] for c, rows in tables.items()}
    filed = not source and isinstance(points, str | os.PathLike) and is_record(points)
    measured_on = load_calibration(str(points)).unit if filed else None
    if source and points is None:
        raise InputError("a source needs the references to go to; give them with --points")
    target = Target(project, port, toolchain)
    with target.connect(any_unit=True) as device:
        if stores:
            store.status(device)  # before anyone spends time at the bench
        elif board.store != "none" and not project.has_store:
            logger.warning("this unit gets a build of its own; with `phiq generate --calibration` it would not")
        unit = _name(
            unit
            or device.session.identity.unit
            or measured_on
            or (prompt("This unit's serial number: ") if prompt else ""),
            project,
        )
        if measured_on and key(measured_on) != key(unit):
            raise InputError(f"{points}: those points are of unit {measured_on}, and this is {unit}; measure it afresh")
        refuse_overwrite(project.directory / UNITS / f"{unit}.html", "certificate")
        refuse_overwrite(project.directory / UNITS / FLEET_FILE, "fleet table")
        measurer, channels = Measurer(device, board, source, prompt, samples), list[Fitted]()
        for c, channel in enumerate(design.channels):
            if c in tables:
                channels.append(
                    fit_channel(
                        channel, measurer.points(c, channel, tables[c]), method, rails(channel.feature.inputs[0], board)
                    )
                )
            else:
                channels.append(skipped(channel))
        record = Calibration(
            unit=unit,
            design=design.name,
            design_hash=design.hash,
            board=board.name,
            date=datetime.now().astimezone().isoformat(timespec="seconds"),
            method=method,
            reference=reference,
            conditions=conditions,
            channels=channels,
        )
        draft = _save_apart(record, project, "unfinished")
        try:
            if not stores:
                own = _build_for(record, project)
                verdict = verify(own, toolchain=toolchain) if board.emulator else None
            else:
                logger.info("Storing the thresholds")
                store.write(device, unit, channels)
                own, trial = None, Trial(target, Plan())
                trial.run_on(device)
                verdict = trial.verdict()
        except DeviceError as error:
            raise DeviceError(f"{error}\nThe points are safe: to go on, give --points {draft}") from error
    checked = (
        {"checked_on": verdict.device, "vectors": verdict.vectors, "mismatches": verdict.mismatches} if verdict else {}
    )
    record = record.replace(stored="build" if own else board.store, **checked)
    path = project.directory / UNITS / f"{unit}.json"
    if path.exists():
        _save_apart(load_calibration(path), project, "replaced")
    write_text(path, record.model_dump_json(indent=1) + "\n")
    write_text(path.with_name(f"{unit}.html"), render("report/certificate.html.j2", record=record, design=design))
    draft.unlink()
    flags = next(each.flags for each in fleet(directory) if each.unit == unit)
    return Calibrated(record, path, path.with_name(f"{unit}.html"), own, flags, verdict)


def fleet(directory: StrPath) -> tuple[Unit, ...]:
    """Every calibrated unit of a project, with the outliers flagged. It rewrites units/fleet.csv."""
    project = open_project(directory)
    if project.nodes:
        raise InputError(f"{directory}: each node has its own fleet; give one such as {min(project.nodes.values())}")
    if not (records := _records(project)):
        raise InputError(f"{directory}: no unit has been calibrated; start with `phiq calibrate`")
    refuse_overwrite(project.directory / UNITS / FLEET_FILE, "fleet table")
    units = summarise(records, project.design.hash)
    write_text(project.directory / UNITS / FLEET_FILE, fleet_csv(units))
    return units


def _records(project: Project) -> list[Calibration]:
    return [load_calibration(path) for path in sorted((project.directory / UNITS).glob("*.json"))]


def _name(given: str, project: Project) -> str:
    if not UNIT_PATTERN.fullmatch(name := given.strip()) or key(name) == "history":
        raise InputError(f"{name!r} cannot name a unit; give --unit up to 16 letters, digits, dots, dashes or _")
    # Where case does not count, SN1 and sn1 would share their files.
    return next((record.unit for record in _records(project) if key(record.unit) == key(name)), name)


def _tables(
    design: Design, points: StrPath | Mapping[str, Sequence[float]] | None, skip: Sequence[str]
) -> dict[int, list[Row]]:
    """The rows for each channel that is to be calibrated."""
    names = [channel.name for channel in design.channels]
    if strays := [name for name in skip if find_column(names, name) is None]:
        raise InputError(f"--skip: there is no channel {listing(strays)}; the design has {listing(names)}")
    spared = {find_column(names, name) for name in skip}
    tables: dict[int, list[Row]] = {c: [] for c, each in enumerate(design.channels) if each.cuts and c not in spared}
    if not tables:
        raise InputError("no channel with a threshold is left to calibrate")
    if points is None:
        return tables
    rows = (
        [Row(name, x) for name, own in points.items() for x in own]
        if isinstance(points, Mapping)
        else read_points(points)
    )
    places = {name: find_column(names, name) for name in {row.channel for row in rows}}
    for row in rows:
        if (place := places[row.channel]) in tables:
            tables[place].append(row)
    if others := sorted(name for name, place in places.items() if place is None):
        logger.warning(f"left out the points of {listing(others)}, which the design does not use")
    if lacking := [names[c] for c, own in tables.items() if len({row.reference for row in own}) < 2]:
        raise InputError(
            f"{listing(lacking)}: two or more different reference points are needed; add them, or use --skip"
        )
    return tables


def _save_apart(record: Calibration, project: Project, why: str) -> Path:
    stamp = "".join(filter(str.isdigit, record.date[:19]))
    path = project.directory / UNITS / "history" / f"{record.unit}-{stamp}-{why}.json"
    write_text(path, record.model_dump_json(indent=1) + "\n")
    return path


def _build_for(record: Calibration, project: Project) -> Path:
    """A copy of the project, with the user's own files, and with this unit's thresholds compiled in."""
    own, top = project.directory / UNITS / record.unit, {UNITS, ".pio", ".git", "report.html"}
    try:
        shutil.copytree(
            project.directory,
            own,
            dirs_exist_ok=True,
            ignore=lambda at, _: top if Path(at) == project.directory else (),
        )
    except OSError as error:
        raise InputError(f"{own}: cannot copy the project there ({error}); check the folder") from error
    options = CodeOptions(project.manifest.optimize, unit=record.unit)
    write(calibrated(project.design, record.channels), own, project.board, options)
    return own
