"""Where a program's firmware runs, and connecting to it."""

import os
import shlex
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from copy import copy
from functools import cached_property
from pathlib import Path

from phiq.core.errors import DeviceError
from phiq.core.formats.calibration import UNIT_PATTERN
from phiq.core.formats.design_file import DESIGN_FILE, load_design
from phiq.core.model.program import Program, program_of
from phiq.firmware.project.folder import UNITS, Project
from phiq.firmware.project.key import Key
from phiq.firmware.toolchain.build import Build, build
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.targets.bus import Bus
from phiq.hil.targets.emulator import Emulator, power_up
from phiq.hil.targets.process import check_emulated
from phiq.hil.transport.device import Device
from phiq.hil.transport.link import Link, open_link
from phiq.hil.transport.locking import lock
from phiq.hil.transport.session import REFLASH, Identity, Unsupported, open_session
from phiq.hil.transport.store import is_blank
from phiq.hil.transport.transcript import Transcript

DEFAULT_BAUD = 115200


class Target:
    """A project's firmware, on the board at `port` or else rebuilt and emulated; or a user's own, at a port."""

    def __init__(
        self, firmware: Project | Program, port: str | None, toolchain: Toolchain | None, baud: int | None = None
    ) -> None:
        self.project = firmware if isinstance(firmware, Project) else None
        self.program = firmware.program if isinstance(firmware, Project) else firmware
        self.port, self._toolchain = port, toolchain
        self.board = board = self.project.board if self.project else None
        self.route = self.project.route if self.project else None
        self.baud = baud or (board.baud if board else DEFAULT_BAUD)
        self.name = port or (f"the emulated {board.name}" if board and board.is_chip else "the host process")
        if self.project and self.program.node is not None and not port:
            self.name = f"node {self.project.directory.name}, {self.name}"
        self.key = Key.of(self.project.directory) if self.project else None
        self._on_own_store = False
        self.transcript = Transcript()
        self.emulator: Emulator | None = None
        """The emulator that was last started."""
        has_bus = not (port or self.route) and board and board.emulator in ("host", "simavr")
        self.bus = Bus.of(self.program.design) if has_bus else None
        """The emulated sensor chips, if its emulator has a bus for them."""
        self._cancelled = threading.Event()

    def as_flashed(self) -> "Target":
        """Return a copy of this target that expects the built-in design, which the firmware runs with a blank store."""
        other = copy(self)
        other.program = program_of(self.project.built_in) if self.project else self.program
        return other

    def cancel(self) -> None:
        """Interrupt whatever is using this target. Call it from another thread."""
        self._cancelled.set()

    @cached_property
    def built(self) -> Build:
        assert self.project
        if self.port is None:  # check first, since the build may have much to download
            check_emulated(self.project.board)
        return build(self.project, self._toolchain)

    @property
    def store(self) -> Path | None:
        """The file in which the project's emulator keeps a calibration, a site and a key."""
        if not (self.project and self.project.board.emulates_store):
            return None
        if not (self.project.manifest.calibration or self.project.has_lock or self.project.design.adaptation):
            return None
        if self.project.board.is_chip:
            return self.project.directory.absolute() / f"store-{self.project.board.name}.bin"
        return Path(os.environ.get("PHIQ_STORE") or self.project.directory / "store.bin").absolute()

    @contextmanager
    def open(self, adc: Mapping[int, int] | None = None, store: Path | None = None) -> Iterator[Link]:
        """Open the port, or power up an emulator, which waits for its `go`."""
        if self.port is not None:
            with open_link(self.port, self.baud, board=self.board) as link:
                link.cancelled, link.transcript = self._cancelled, self.transcript
                attach = self.route and self.route.attach
                with attach(self.project, link) if attach else nullcontext():
                    yield link
            return
        assert self.board
        check_emulated(self.board)
        self._on_own_store = store is None and self.store is not None
        with power_up(self.board, self.built.elf, self.name, store or self.store, adc, self.bus) as self.emulator:
            self.emulator.link.cancelled, self.emulator.link.transcript = self._cancelled, self.transcript
            yield self.emulator.link

    @contextmanager
    def greet(self, link: Link, *, any_unit: bool = False, any_design: bool = False) -> Iterator[Device]:
        """Open a session on the link, check the firmware, and yield the Device.

        `any_unit` also accepts a board that holds its own per-unit build, and `any_design` a loadable one.
        """
        remedy = f"run `phiq generate` again on {self.project.directory}" if self.project and not self.port else REFLASH
        if self.project and self.project.manifest.capacity:
            place = [str(self.project.directory)] * 2 + (["--port", self.port] if self.port else [])
            remedy = f"send it that with `phiq load {shlex.join(place)}`"
        if self.emulator:
            self.emulator.go()
        with ExitStack() as stack:
            try:
                session = stack.enter_context(open_session(link, self.key))
            except DeviceError as error:
                if not (self.port and self.program.low_power):
                    raise
                raise DeviceError(
                    f"{error}. Or it is asleep: a low-power node listens only just after a reset, "
                    "so run this again, and press its reset button meanwhile"
                ) from error
            if self.board and (said := session.identity.board) != self.board.name:
                raise DeviceError(
                    f"{self.name}: its firmware is for {said}, and the project for {self.board.name}; "
                    "flash this project, or give the one that was generated for that board"
                )
            device = Device(session, self._of_unit(session.identity) if any_unit else self.program, remedy, any_design)
            if self.project and self.project.has_lock:
                with suppress(Unsupported):  # the board may still have older firmware
                    session.unlock()
            if self.key and self._is_to_be_locked(device):
                lock(device, self.key)
            yield device

    def _is_to_be_locked(self, device: Device) -> bool:
        """Return whether to lock this unit now. A project generated with --lock locks each unit at first contact."""
        if not (self.project and self.key and self.project.has_lock and self.project.built_in.setup.lock):
            return False
        if self.port:
            return True
        # Locking moves a record to the other slot, and HIL has already watched an emulator announce its slots.
        return self._on_own_store and not self.key.is_elsewhere and is_blank(device)

    @contextmanager
    def connect(
        self, *, any_unit: bool = False, any_design: bool = False, adc: Mapping[int, int] | None = None
    ) -> Iterator[Device]:
        with self.open(adc) as link, self.greet(link, any_unit=any_unit, any_design=any_design) as device:
            yield device

    def _of_unit(self, identity: Identity) -> Program:
        assert self.project
        own = self.project.directory / UNITS / identity.unit / DESIGN_FILE
        apart = identity.design_hash != self.program.design.hash and UNIT_PATTERN.fullmatch(identity.unit)
        return program_of(load_design(own)) if apart and own.is_file() else self.program
