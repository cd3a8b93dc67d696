import gc
import os
import signal
import socket
import subprocess
import time
import tty
from contextlib import ExitStack, contextmanager

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import direct
from phiq.firmware.boards.table import BOARDS
from phiq.firmware.toolchain.local import arduino_core
from support import ROOT

# The tests already fill the cores, and starting joblib's workers would cost more than they save.
os.environ |= {"LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1"}
threadpool_limits(1)
os.environ["PATH"] += os.pathsep + str(ROOT / ".venv-esphome" / "bin")  # `make toolchains` installs it there
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait on an emulator that keeps real time."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    """The libraries and the tests stay in memory, so the collector need not go through them again and again."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


class Bench:
    """An emulated AVR board that stays powered behind `port`. avr_bench.c lists the commands."""

    def __init__(self, port, control, process):
        self.port, self._control, self._process = port, control, process

    def __call__(self, *words):
        self._control.sendall(" ".join(map(str, words)).encode())
        return int(self._control.recv(64))

    def run_for(self, ms):
        """By the chip's clock, which lags on a busy machine."""
        until = self("millis") + ms
        while self("millis") < until:
            time.sleep(0.005)

    @contextmanager
    def paused(self):
        """Stop the chip's clock, since emulating a board that nothing talks to only costs CPU time."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def await_upload(self):
        self("boot", arduino_core() / "bootloaders" / "atmega" / "ATmegaBOOT_168_atmega328.hex")


@pytest.fixture(scope="session")
def bench_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("bench") / "avr_bench"
    simavr = subprocess.check_output(["pkg-config", "--cflags", "--libs", "simavr"], text=True).split()
    subprocess.run(
        ["cc", "-O2", "-Wall", "-Werror", ROOT / "tests" / "avr_bench.c", "-o", program, *simavr], check=True
    )
    return program


@pytest.fixture
def bench(bench_program):
    def start(elf, board="uno", bus=None):
        (device, host), (ours, theirs) = os.openpty(), socket.socketpair()
        tty.setraw(host)
        ours.settimeout(20)
        command = [bench_program, BOARDS[board].mcu, str(BOARDS[board].clock_hz), elf, str(theirs.fileno())]
        ends, variables = [theirs.fileno()], {}
        if bus:
            ends.append(stack.enter_context(bus.powered()).fileno())
            variables["PHIQ_BUS"] = str(ends[-1])
        process = stack.enter_context(
            subprocess.Popen(command, stdin=device, stdout=device, pass_fds=ends, env=os.environ | variables)
        )
        for cleanup in (process.kill, ours.close, theirs.close, lambda: os.close(device), lambda: os.close(host)):
            stack.callback(cleanup)
        return Bench(os.ttyname(host), ours, process)

    with ExitStack() as stack:
        yield start


@pytest.fixture(autouse=True)
def direct_build(request, monkeypatch):
    if not request.node.get_closest_marker("platformio"):
        monkeypatch.setattr("phiq.firmware.toolchain.build.run_pio", direct.run)
