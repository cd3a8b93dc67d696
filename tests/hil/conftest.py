import socket
import subprocess
import threading
from contextlib import ExitStack, suppress

import pytest

import phiq
from support import random_design


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A built project for the host: its folder, its design and its program."""
    folder, design = tmp_path_factory.mktemp("hil"), random_design(4)
    phiq.generate(design, folder)
    return folder, design, phiq.build(folder).elf


@pytest.fixture
def rig():
    """Puts a program behind a socket:// URL. `down` and `up` may alter what goes to it and comes back."""

    def carry(read, alter, write, close):
        with suppress(OSError, ValueError):
            while data := read(4096):
                write(alter(data))
        with suppress(OSError):
            close()

    def serve(server, process, down, up):
        with suppress(OSError), server.accept()[0] as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = (process.stdout.read, up, peer.sendall, lambda: peer.shutdown(socket.SHUT_WR))
            threading.Thread(target=carry, args=back, daemon=True).start()
            carry(peer.recv, down, process.stdin.write, process.stdin.close)

    def rig(program, down=bytes, up=bytes):
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        stack.enter_context(process)
        stack.callback(process.kill)
        threading.Thread(target=serve, args=(server, process, down, up), daemon=True).start()
        return f"socket://127.0.0.1:{server.getsockname()[1]}"

    with ExitStack() as stack:
        yield rig
