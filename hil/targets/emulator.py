"""An emulated board seen from outside: its ADC inputs, its pins, its clock and its store."""

import json
import os
import random
import select
import socket
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from phiq.core.errors import DeviceError
from phiq.core.files import read_bytes, write_bytes
from phiq.firmware.boards.table import BOARDS, Board
from phiq.firmware.boards.wiring import wake_pin
from phiq.hil.targets.bus import Bus
from phiq.hil.targets.process import device_command, start_device
from phiq.hil.transport.device import FLOATING
from phiq.hil.transport.link import Link

CONTROL_SECONDS = 120.0


class Event(NamedTuple):
    """Something that an emulator traced. avr_runner.c lists the kinds, of which the host has only "pin"."""

    ms: float
    """Since power-up on simavr. On the host, only differences have a meaning."""
    kind: str
    number: int
    level: int


def changes(events: Iterable[Event], pin: int | None) -> list[Event]:
    """Return each level that a watched pin has taken since it first became an output: 0, 1 or FLOATING."""
    own = (each for each in events if (each.kind, each.number) == ("pin", pin))
    return list(dropwhile(lambda each: each.level == FLOATING, own))


class Emulator:
    """The base class of emulators. By itself it exposes only the serial line."""

    link: Link
    takes_adc = True
    """False if the user's own file supplies the ADC inputs."""

    def __init__(self, board: Board, scratch: Path, store: Path | None, control: socket.socket) -> None:
        self.board, self._scratch, self._store, self._control = board, scratch, store, control

    def launch(self, descriptor: int) -> tuple[list[str], dict[str, str]]:
        """Return the emulator's extra arguments and environment. `descriptor` is its end of the control socket."""
        raise NotImplementedError

    def go(self) -> None:
        """Let the emulator run, if it starts stopped."""

    def keep_real_time(self) -> None:
        """From now on, do not run ahead of the wall clock."""

    def set_adc(self, input: int, code: int) -> None:
        raise NotImplementedError

    def level(self, pin: int) -> int:
        raise NotImplementedError

    def watch(self, pin: int) -> None:
        """Trace a pin from now on. `pin` is the number that phiq_port_output takes. The host traces every pin."""

    def events(self) -> list[Event]:
        """Return all the events traced so far, in order."""
        path = self._scratch / "trace"
        whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [Event(int(us) / 1000, kind, int(n), int(level)) for us, kind, n, level in map(str.split, whole_lines)]

    def save(self) -> None:
        """Bring the store's file up to date, if the emulator does not do so itself."""


class Host(Emulator):
    def launch(self, descriptor: int) -> tuple[list[str], dict[str, str]]:
        self._codes: dict[int, int] = {}
        (self._scratch / "pins").touch()
        return [], {"PHIQ_PINS": str(self._scratch / "pins")}

    def set_adc(self, input: int, code: int) -> None:
        self._codes[input] = code
        codes = (self._codes.get(k, 0) for k in range(max(self._codes) + 1))
        # The node may read the file at any moment, so it is replaced whole. It need not reach the disk.
        (draft := self._scratch / "adc.new").write_text(" ".join(map(str, codes)))
        draft.replace(self._scratch / "adc")

    def level(self, pin: int) -> int:
        return {b"0": 0, b"1": 1}.get((self._scratch / "pins").read_bytes()[pin : pin + 1], FLOATING)


class Simavr(Emulator):
    """An AVR chip on simavr, controlled by the commands that avr_runner.c lists."""

    def launch(self, descriptor: int) -> tuple[list[str], dict[str, str]]:
        return [], {"PHIQ_CONTROL": str(descriptor)}

    def go(self) -> None:
        self._ask("go")

    def keep_real_time(self) -> None:
        self._ask("pace")

    def set_adc(self, input: int, code: int) -> None:
        self._ask(f"adc {input} {code}")

    def queue_adc(self, input: int, codes: Iterable[int]) -> None:
        """Queue codes for an ADC input. Each of its next conversions takes one."""
        for code in codes:
            self._ask(f"queue {input} {code}")

    def set_interrupt(self, high: bool) -> None:
        """Set the level of the chips' interrupt line. Every transfer on the bus sets it too."""
        self._ask(f"interrupt {int(high)}")

    def level(self, pin: int) -> int:
        return self._ask(f"pin {pin}")

    def watch(self, pin: int) -> None:
        self._ask(f"watch pin {pin}")

    def drive(self, pin: int, level: int) -> None:
        """Hold an input pin at a level from outside, as a button does. FLOATING lets it go."""
        self._ask(f"drive {pin} {level}")

    def stick_bus(self, pulses: int) -> None:
        """Jam the I2C bus until its clock has been pulsed so many times. 0 frees it."""
        pins = BOARDS[self.board.name].pins
        self._ask(f"stick {pins.outputs[pins.i2c[0]]} {pulses}")

    def watch_part(self, part: Literal["adc", "serial"]) -> None:
        self._ask(f"watch {part}")

    def events(self) -> list[Event]:
        self._ask("time")  # any command makes it flush the trace
        return super().events()

    def seconds(self) -> float:
        """Return the seconds since power-up, counted in the chip's cycles."""
        return self._ask("time") / 1e6

    def seconds_down(self) -> float:
        """Return the seconds that the chip has spent in power-down."""
        return self._ask("down") / 1e6

    def reset(self) -> None:
        self._ask("reset")

    def next_line(self, until_ms: float) -> float | None:
        """Run until a line is printed, and return when it began, in ms since power-up. Call this before `go`."""
        began = self._ask(f"line {int(until_ms)}")
        return None if began < 0 else began / 1000

    def _ask(self, command: str) -> int:
        deadline = time.monotonic() + CONTROL_SECONDS
        with suppress(OSError, ValueError):
            self._control.sendall(command.encode())
            while time.monotonic() < deadline:
                if select.select([self._control], [], [], 0.5)[0]:
                    return int(self._control.recv(64))
                self.link.receive(0)  # it may be waiting for room to print
        raise DeviceError(f"{self.link.name}: the emulator stopped answering; run again")


def _loader(file: Path, address: int) -> list[str]:
    return ["-device", f"loader,file={str(file).replace(',', ',,')},addr={address},force-raw=on"]


class Qemu(Emulator):
    """A chip on QEMU. Its RAM starts full of noise, like a real chip's, as zeros would hide faulty start-up code."""

    def launch(self, descriptor: int) -> tuple[list[str], dict[str, str]]:
        assert self.board.origins
        (noise := self._scratch / "ram").write_bytes(random.Random(0).randbytes(self.board.ram_bytes))
        arguments = _loader(noise, self.board.origins[1])
        if self._store and self.board.store == "flash":  # the store follows the program's flash
            self._address, size = self.board.origins[0] + self.board.flash_bytes, 2 * self.board.slot_bytes
            self._saved = (read_bytes(self._store, 1 << 20) if self._store.exists() else b"").ljust(size, b"\xff")[
                :size
            ]
            (self._scratch / "flash").write_bytes(self._saved)
            self._replies = self._control.makefile("rb")
            self._control.settimeout(CONTROL_SECONDS)
            arguments += _loader(self._scratch / "flash", self._address)
            arguments += ["-chardev", f"socket,id=qmp,fd={descriptor}", "-mon", "qmp,mode=control"]
        return arguments, {}

    def save(self) -> None:
        if self._store and (copy := self._scratch / "flash").exists():
            self._execute("qmp_capabilities")
            self._execute("memsave", val=self._address, size=len(self._saved), filename=str(copy))
            if (flash := copy.read_bytes()) != self._saved:
                write_bytes(self._store, flash)
                self._saved = flash

    def _execute(self, command: str, **arguments: object) -> None:
        with suppress(OSError):  # a crash is reported by whoever is using the link
            self._control.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
            next((line for line in self._replies if json.loads(line).keys() & {"return", "error"}), None)


@contextmanager
def power_up(
    board: Board, elf: Path, name: str, store: Path | None, adc: Mapping[int, int] | None, bus: Bus | None = None
) -> Iterator[Emulator]:
    """Start an emulator of the board, and yield it.

    `store` is the file that keeps its calibration. `adc` has each input's first code, if phiq is to drive them.
    """
    kinds: dict[str | None, type[Emulator]] = {"host": Host, "simavr": Simavr}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="phiq-")))
        ours, theirs = map(stack.enter_context, socket.socketpair())
        emulator = kinds.get(board.emulator, Qemu)(board, scratch, store, ours)
        arguments, variables = emulator.launch(theirs.fileno())
        variables |= {"PHIQ_TRACE": str(scratch / "trace"), "PHIQ_STORE": str(store or scratch / "store")}
        emulator.takes_adc = not (isinstance(emulator, Host) and adc is None and "PHIQ_ADC" in os.environ)
        if emulator.takes_adc and isinstance(emulator, Host):  # it samples as soon as it starts
            variables["PHIQ_ADC"] = str(scratch / "adc")
            for input, code in (adc or {}).items():
                emulator.set_adc(input, code)
        descriptors = [theirs.fileno()]
        if bus:
            descriptors.append(stack.enter_context(bus.powered()).fileno())
            variables["PHIQ_BUS"] = str(descriptors[-1])
            if bus.detector and (pin := wake_pin(board)):
                variables["PHIQ_INTERRUPT"] = str(pin.number)
        command, environment = [*device_command(board, elf), *arguments], os.environ | variables
        emulator.link = stack.enter_context(start_device(command, board.baud, name, environment, descriptors))
        theirs.close()
        stack.callback(emulator.save)
        if isinstance(emulator, Simavr):
            for input, code in (adc or {}).items():
                emulator.set_adc(input, code)
        yield emulator
