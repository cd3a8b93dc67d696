"""Setting a running emulator's sensors from another process, through a local socket that its project names."""

import json
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from phiq.core.errors import DeviceError, InputError, PhiqError
from phiq.core.files import write_text
from phiq.hil.virtual.signals import Readings

ADDRESS_FILE = Path(".pio", "emulator")  # a socket's own path must be short, and a project's may not be
REPLY_SECONDS = 120.0  # it may still be building
REQUEST_SECONDS = 0.2


@contextmanager
def listen(directory: Path) -> Iterator[socket.socket]:
    with TemporaryDirectory(prefix="phiq-") as private, socket.socket(socket.AF_UNIX) as server:
        server.bind(address := str(Path(private, "set")))
        server.listen()
        server.settimeout(REQUEST_SECONDS)
        write_text(directory / ADDRESS_FILE, address)
        try:
            yield server
        finally:
            (directory / ADDRESS_FILE).unlink(missing_ok=True)


def answer(server: socket.socket, port: str, apply: Callable[[Readings], None]) -> None:
    """Serve one request, if it comes within REQUEST_SECONDS."""
    with suppress(OSError, ValueError), server.accept()[0] as peer, peer.makefile("rb") as lines:
        peer.settimeout(10 * REQUEST_SECONDS)
        try:
            apply(json.loads(lines.readline()))
            peer.sendall(json.dumps({"port": port}).encode())
        except PhiqError as error:
            peer.sendall(json.dumps({"failure": str(error), "input": isinstance(error, InputError)}).encode())


def request(directory: Path, readings: Readings) -> str | None:
    """Set readings on the project's running emulator, and return its port. Returns None if none is running."""
    try:
        address = (directory / ADDRESS_FILE).read_bytes()
    except OSError:
        return None
    with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rb") as lines:
        peer.settimeout(REPLY_SECONDS)
        try:
            peer.connect(address)
        except OSError:  # the emulator was killed
            return None
        try:
            peer.sendall(json.dumps(readings).encode() + b"\n")
            reply = json.load(lines)
        except (OSError, ValueError) as error:
            raise DeviceError(f"{directory}: its emulator did not answer; start `phiq emulate` again") from error
    if "failure" in reply:
        raise (InputError if reply["input"] else DeviceError)(reply["failure"])
    return str(reply["port"])
