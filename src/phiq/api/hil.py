"""Checking a device against the reference."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from phiq.api.evaluation import read_codes
from phiq.core.errors import DeviceError
from phiq.core.files import StrPath, as_paths, refuse_overwrite, write_text
from phiq.firmware.build import build
from phiq.firmware.project import Project, open_project
from phiq.hil.check import EXAMPLES, Mismatch, Outcome, Unreached, check, unreached
from phiq.hil.junit import junit_text
from phiq.hil.link import Link, open_link
from phiq.hil.session import REFLASH, Session, open_session
from phiq.hil.vectors import edge_vectors
from phiq.hil.virtual import device_command, start_device

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    """The device agrees with the design if `mismatches` is 0."""

    vectors: int
    mismatches: int
    device: Literal["host", "emulator", "port"]
    board: str
    unit: str
    """The board and the unit are as the device gave them."""
    design_hash: str
    log_rows: int
    """How many of the vectors came from logs. The rest lie at thresholds and at the ends of ranges."""
    resent_frames: int
    first_mismatches: tuple[Mismatch, ...]
    unreached: Unreached
    unreached_by_logs: Unreached | None


def verify(
    directory: StrPath,
    *,
    port: str | None = None,
    data: StrPath | Sequence[StrPath] = (),
    junit: StrPath | None = None,
    toolchain: Literal["system", "platformio"] | None = None,
) -> Verdict:
    """Compare a device's symbols, scores and decisions with the design's, at every threshold and on `data`.

    With no `port`, the project is rebuilt as it stands and run on its board's emulator.
    A mismatch is a result. Trouble with the link raises DeviceError.
    """
    project, logs = open_project(Path(directory)), as_paths(data)
    design, suite = project.design, f"phiq.{project.design.name}.{project.board.name}"
    if junit is not None:
        refuse_overwrite(junit, [*logs, Path(directory, "design.json")])
    sources = {"edges": edge_vectors(design)}
    if logs:
        _, sources["logs"] = read_codes(design, logs, labelled=False)
    outcomes: list[Outcome] = []
    try:
        with _connect(project, port, toolchain) as link:
            logger.info(f"Checking {sum(map(len, sources.values())):,} vectors on {link.name}")
            with open_session(link) as session:
                _confirm(session, project, port)
                outcomes.extend(check(session, design, sources))  # it keeps those before a fault
    except DeviceError as error:
        if junit is not None:  # or CI would read the last run's pass
            write_text(junit, junit_text(suite, outcomes, str(error)))
        raise
    if junit is not None:
        write_text(junit, junit_text(suite, outcomes))
    return Verdict(
        vectors=sum(outcome.vectors for outcome in outcomes),
        mismatches=sum(outcome.mismatches for outcome in outcomes),
        device="port" if port is not None else "host" if project.board.emulator == "host" else "emulator",
        board=session.identity.board,
        unit=session.identity.unit,
        design_hash=design.hash,
        log_rows=len(sources.get("logs", ())),
        resent_frames=session.resent,
        first_mismatches=tuple(example for outcome in outcomes for example in outcome.examples)[:EXAMPLES],
        unreached=unreached(design, *sources.values()),
        unreached_by_logs=unreached(design, sources["logs"]) if logs else None,
    )


def _connect(
    project: Project, port: str | None, toolchain: Literal["system", "platformio"] | None
) -> AbstractContextManager[Link]:
    board = project.board
    if port is not None:
        return open_link(port, board.baud)
    command = device_command(board, Path(build(project, toolchain).elf))
    name = "the host process" if board.emulator == "host" else f"the emulated {board.name}"
    return start_device(command, board.baud, name)


def _confirm(session: Session, project: Project, port: str | None) -> None:
    name, identity = session.link.name, session.identity
    if identity.design_hash != project.design.hash:
        raise DeviceError(
            f"{name}: it holds design {identity.design_hash}, but {project.directory} has "
            f"{project.design.hash}; {'run `phiq generate` again' if port is None else REFLASH}"
        )
    if identity.board != project.board.name:
        logger.warning(f"the project is for {project.board.name}, but {name} says it is {identity.board}")
