"""Whether `phiq record` keeps up with a link that is full of samples, on a pty and on a socket."""

import multiprocessing
import os
import socket
import time
import tty
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import phiq
from phiq.logs.reading import read_training

SECONDS = 5
BURST_SECONDS = 0.016  # an FTDI adapter's latency timer
FORMS = {"one number": "{0}\n", "six numbers": "{0},-101,202,-303,404,5.05\r\n", "named": "x:{0} y:-101 z:202\r\n"}


def sample(k):
    return 1000 + k * 7919 % 9000


def stream(device, form, rate):
    """Like a UART, it does not wait: what finds no room is lost."""
    port = device.accept()[0].detach() if isinstance(device, socket.socket) else device
    os.set_blocking(port, False)
    time.sleep(0.5)
    start, sent = time.perf_counter(), 0
    while True:
        time.sleep(BURST_SECONDS)
        due = int((time.perf_counter() - start) * rate)
        with suppress(OSError):
            os.write(port, "".join(form.format(sample(k)) for k in range(sent, due)).encode())
        sent = due


def measure(link, name, baud, path):
    if link == "pty":
        device, host = os.openpty()
        tty.setraw(host)
        port = os.ttyname(host)
    else:
        device = socket.create_server(("127.0.0.1", 0))
        port = f"socket://127.0.0.1:{device.getsockname()[1]}"
    rate = baud / 10 / len(FORMS[name].format(1000))
    node = multiprocessing.get_context("fork").Process(target=stream, args=(device, FORMS[name], rate), daemon=True)
    node.start()
    start = time.process_time()
    rows = phiq.record(port, "on", path, rows=int(rate * SECONDS)).rows
    load = (time.process_time() - start) / SECONDS
    node.kill()
    log = read_training([path], label=None, anomaly=True)
    gaps = np.count_nonzero(np.diff(log.readings[:, 0]) % 9000 != 7919)
    period = f"{log.period_ms * rate / 1000 - 1:+.2%}" if log.period_ms else "unknown"
    print(
        f"{link}, {baud:,} baud, {name}: {rate:,.0f} lines a second, {rows:,} rows with {gaps} gaps, "
        f"{load:.0%} of a core, {log.recordings.max() + 1} recording, period {period}"
    )


if __name__ == "__main__":
    cases = [("pty", "one number", 115_200), *(("pty", name, 10**6) for name in FORMS), ("socket", "named", 10**6)]
    for case in cases:
        with TemporaryDirectory() as folder:
            measure(*case, Path(folder) / "log.csv")
