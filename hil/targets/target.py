"""Where a project's firmware runs, and connecting to it."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property

from phiq.core.formats.calibration import UNIT_PATTERN
from phiq.core.formats.design_file import DESIGN_FILE, load_design
from phiq.core.model.program import Program, program_of
from phiq.firmware.project.folder import UNITS, Project
from phiq.firmware.toolchain.build import Build, build
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.targets.emulators import check_emulated, device_command, start_device
from phiq.hil.transport.device import Device
from phiq.hil.transport.link import Link, open_link
from phiq.hil.transport.session import REFLASH, Identity, open_session

logger = logging.getLogger(__name__)

HOST_STORE = "store.bin"


class Target:
    """A project's firmware: on the board at `port`, or else rebuilt and run on its emulator."""

    def __init__(self, project: Project, port: str | None, toolchain: Toolchain | None) -> None:
        self.project, self.port, self._toolchain = project, port, toolchain
        board = project.board
        self.name = port or ("the host process" if board.emulator == "host" else f"the emulated {board.name}")
        if project.program.node is not None and not port:
            self.name = f"node {project.directory.name}, {self.name}"
        self.program = project.program
        self.link: Link | None = None
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        """From another thread, end whatever is using it."""
        self._cancelled.set()

    @cached_property
    def built(self) -> Build:
        return build(self.project, self._toolchain)

    @contextmanager
    def connect(self, *, any_unit: bool = False) -> Iterator[Device]:
        """`any_unit` also accepts a board that holds its own per-unit build."""
        board = self.project.board
        remedy = REFLASH if self.port else f"run `phiq generate` again on {self.project.directory}"
        with self._open() as self.link:
            self.link.cancelled = self._cancelled
            with open_session(self.link) as session:
                if (said := session.identity.board) != board.name:
                    logger.warning(f"the project is for {board.name}, but {self.name} says it is {said}")
                yield Device(session, self._of_unit(session.identity) if any_unit else self.program, remedy)

    def _of_unit(self, identity: Identity) -> Program:
        own = self.project.directory / UNITS / identity.unit / DESIGN_FILE
        apart = (
            identity.design_hash != self.program.design.hash and UNIT_PATTERN.fullmatch(identity.unit) and own.is_file()
        )
        return program_of(load_design(own)) if apart else self.program

    def _open(self) -> AbstractContextManager[Link]:
        board = self.project.board
        if self.port is not None:
            return open_link(self.port, board.baud)
        check_emulated(board)
        store = {"PHIQ_STORE": str(self.project.directory.absolute() / HOST_STORE)}
        return start_device(device_command(board, self.built.elf), board.baud, self.name, store | dict(os.environ))
