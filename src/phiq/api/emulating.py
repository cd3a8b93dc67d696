"""The virtual bench: a project's node, running in real time behind a serial port."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import count, repeat
from pathlib import Path

import numpy as np

from phiq.api.evaluation import read_codes
from phiq.api.logger import write_logger
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.core.model.design import Design
from phiq.firmware.boards.table import BOARDS
from phiq.firmware.project.folder import open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.logger import logger_for
from phiq.hil.targets.process import check_emulated
from phiq.hil.targets.rig import Rig, Row, Wiring, rig_for
from phiq.hil.targets.target import Target
from phiq.hil.verify.vectors.comparison import Answer
from phiq.hil.virtual import remote
from phiq.hil.virtual.relay import Relay
from phiq.hil.virtual.signals import Codes, Readings, alarm_at, codes_for, fault_at, middle_codes
from phiq.hil.virtual.terminal import Terminal


class Emulated:
    """A running emulated node, made by `phiq.emulate`. Give its `port` to anything that takes a board's."""

    def __init__(self, target: Target, rig: Rig, relay: Relay, port: str) -> None:
        self.port, self.name = port, target.name
        self._target, self._wiring, self._relay = target, rig.wiring, relay
        self._loops: list[Future[None]] = []
        self._stopped = threading.Event()

    def set(self, readings: Readings | None = None, /, **more: float | None) -> None:
        """Hold sensors at these readings, given by channel name in the log's units. None makes one fail."""
        self.check()
        self._relay.hold(codes_for(self._target.program.design, self._wiring, {**(readings or {}), **more}))

    @property
    def alarm(self) -> bool:
        """Whether the alarm pin is on. It follows `set` at the next sample. Raises InputError if it cannot be seen."""
        self.check()
        return alarm_at(self._target, self._wiring, self._relay.pins().alarm)

    @property
    def fault(self) -> bool:
        """Whether the fault pin is on. Raises InputError if there is none, or the emulator cannot see it."""
        self.check()
        return fault_at(self._target, self._wiring, self._relay.pins().fault)

    @property
    def answer(self) -> Answer | None:
        """The estimate and level that an estimator's node last printed. None if it printed none, or is no estimator."""
        self.check()
        line, target = self._relay.last_line, self._target.program.design.target
        if not (target and line and line.estimate):
            return None
        code, outside = line.estimate
        return Answer({}, code, line.decision or 0, (), target.scale.reading(code), outside)

    @property
    def adapting(self) -> bool:
        """Whether the node's last result said that it was zeroing or learning."""
        self.check()
        return self._relay.site.adapting

    def notes(self) -> list[str]:
        """Return what the node has said of its site since the last call, as sentences."""
        self.check()
        return self._relay.site.take_notes()

    def check(self) -> None:
        """Raise DeviceError if the firmware has stopped."""
        for loop in self._loops:
            if loop.done():
                loop.result()
        if self._stopped.is_set():
            raise InputError(f"{self.name} has been stopped; use it inside its `with` block")

    @contextmanager
    def _running(self, *steps: Callable[[], None]) -> Iterator[None]:
        def loop(step: Callable[[], None]) -> None:
            while not self._stopped.is_set():
                step()

        with ThreadPoolExecutor(len(steps)) as threads:
            try:
                self._loops += [threads.submit(loop, step) for step in steps]
                yield
                self.check()
            finally:
                self._stopped.set()


def _logged_rows(design: Design, wiring: Wiring, logs: Sequence[StrPath]) -> Iterator[Row]:
    codes = read_codes(design, logs, labelled=False)[1]
    missing = np.equal(codes, design.no_reading) if design.no_reading is not None else np.zeros(codes.shape, bool)
    if design.window and missing.any():
        raise InputError("--data cannot play missing readings in step with a window's samples; take those rows out")
    codes = np.clip(codes, *np.transpose(wiring.ranges))
    return (np.ma.array(codes[k % len(codes)], mask=missing[k % len(codes)]).tolist() for k in count())


def _check_idle(directory: StrPath) -> None:
    if port := set_running(directory, {}):
        raise InputError(f"{directory}: it is already being emulated, at {port}; stop that first, or give only --set")


def _check_in_step(design: Design, rig: Rig, held: Codes) -> None:
    on_chips = {k for wired in rig.wiring.chips for k in wired.inputs} & rig.driven
    if others := [each.name for k, each in enumerate(design.inputs) if k not in {*on_chips, *held}]:
        raise InputError(
            f"--data can be played in step with a window's samples only through emulated chips, and {others[0]} is "
            "on none; hold it with --set, or stream the log with `phiq hil --data`"
        )


@contextmanager
def emulate(
    directory: StrPath,
    *,
    data: StrPath | Sequence[StrPath] = (),
    readings: Readings | None = None,
    sensors: Sequence[str] = (),
    toolchain: Toolchain | None = None,
) -> Iterator[Emulated]:
    """Build the project's node, and run it behind a serial port until the block ends.

    Its sensors give `readings`; or else the rows of `data`, one a period, looping; or else a middle value.
    With `sensors`, such as `["mpu6050"]`, it first makes `directory` a logger of those chips, for `record` to read.
    """
    if sensors:
        _check_idle(directory)
        write_logger(logger_for(BOARDS["host"], (), sensors, None, None, None), directory)
    project = open_project(directory, "emulate")
    if nodes := project.nodes:
        raise InputError(f"{directory}: a centre has no sensors; give a node's folder, such as {min(nodes.values())}")
    if project.board.emulator is None:
        raise InputError(
            f"{directory}: phiq has no emulator for {project.board.name} on the Arduino API; "
            "generate its design for another board, such as --board uno"
        )
    if project.program.low_power:
        raise InputError(
            f"{directory}: a low-power node is deaf while it sleeps, so its sensors cannot be set; "
            "generate it without --low-power, in another folder"
        )
    check_emulated(project.board)
    target, design, logs = Target(project, None, toolchain), project.design, as_paths(data)
    rig = rig_for(target)
    held = codes_for(design, rig.wiring, readings or {})
    if logs and design.window:
        _check_in_step(design, rig, held)
    rows = _logged_rows(design, rig.wiring, logs) if logs else repeat(middle_codes(design, rig.wiring))
    _check_idle(directory)
    with ExitStack() as stack:
        server = stack.enter_context(remote.listen(project.directory.absolute()))
        link, terminal = stack.enter_context(target.open(adc={})), stack.enter_context(closing(Terminal()))
        with target.greet(link) as device:
            assert target.emulator
            target.emulator.keep_real_time()
            relay = Relay(target, device, rig, terminal, rows, held)
        node = Emulated(target, rig, relay, terminal.port)
        with node._running(relay.step, lambda: remote.answer(server, node.port, node.set)):
            node.set()  # once this returns, the node has taken its first sample
            yield node


def set_running(directory: StrPath, readings: Readings) -> str | None:
    """Set the sensors of the project's emulator in any process. Returns its port, or None if none is running."""
    return remote.request(Path(directory), readings)
