"""Recording a fast stream: every row is kept, and the log gives the device's period though rows come in bursts."""

import socket
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import phiq
from phiq.hil.bench import listener
from phiq.hil.transport.link import Interruption, Link, open_link
from phiq.logs.reading import read_training


@pytest.fixture
def stream(monkeypatch):
    """Gives `loop://` lines that arrive at these times, by a clock that only the reads move."""
    now = 0.0

    def clock():
        return now

    monkeypatch.setattr(
        listener, "time", SimpleNamespace(monotonic=clock, perf_counter=clock, time=lambda: 1.8e9 + now)
    )

    def start(lines, times, stalls=()):
        nonlocal now
        now += 5
        began, sent, stalls = now, 0, list(stalls)
        arrivals = began + np.ceil(np.add(times, 0.1) / 0.016) * 0.016  # an adapter's latency timer

        def read(_):
            nonlocal now, sent
            if sent == len(lines):
                raise Interruption("the cable was pulled")
            now = min(max(now, arrivals[sent]), now + 0.05) + 1e-4
            now += stalls.pop(0)[1] if stalls and now > began + stalls[0][0] else 0
            first, sent = sent, min(int(np.searchsorted(arrivals, now, "right")), sent + 400)
            return "".join(lines[first:sent]).encode()

        monkeypatch.setattr(Link, "read_waiting", read)

    return start


def samples(count):
    return np.random.default_rng(0).integers(-999, 999, (count, 2))


@pytest.mark.parametrize("form", ["{},{}\r\n", "x: {} mV, t: {}\n", "a0={}\na1={}\n"])
@pytest.mark.parametrize(
    ("period_ms", "rows", "stalls"),
    [(0.1042, 15_000, [(0.4, 0.3), (1.4, 0.4)]), (0.25, 30, []), (10, 300, [(1, 0.5)]), (1000, 8, [])],
)
def test_each_call_is_one_recording_at_the_devices_period(tmp_path, stream, form, period_ms, rows, stalls):
    sent, path = samples(rows + int(1000 / period_ms)), tmp_path / "log.csv"
    with mock.patch.object(listener, "tokenize", wraps=listener.tokenize) as tokenize:
        for label in ("idle", "on"):
            stream([form.format(*row) for row in sent.tolist()], np.arange(len(sent)) * period_ms / 1000, stalls)
            assert phiq.record("loop://", label, path, rows=rows).skipped_lines == 0
    log = read_training([path], label="last")
    assert np.array_equal(log.readings, np.tile(sent[:rows], (2, 1)))
    assert log.recordings.tolist() == log.classes.tolist() == [0] * rows + [1] * rows
    tolerance = 16 if period_ms > 250 else 0.005 * period_ms  # slow rows keep the times at which they came
    assert log.period_ms == pytest.approx(period_ms, abs=tolerance) and log.dated
    assert tokenize.call_count < 3000


@pytest.mark.parametrize("network", [False, True])
def test_a_pause_ends_a_recording_unless_the_rows_were_only_held_up(tmp_path, stream, network):
    times = np.arange(3000) / 1000
    late = times >= 1.5
    times = np.where(late, np.maximum(times, 2) + 0.012, times) if network else times + 0.5 * late
    stream([f"x:{x},y:{y}\n" for x, y in samples(3000).tolist()], times)
    with pytest.raises(phiq.DeviceError, match="3,000 rows"):
        phiq.record("loop://", "on", tmp_path / "log.csv")
    log = read_training([tmp_path / "log.csv"], label=None, anomaly=True)
    assert np.bincount(log.recordings).tolist() == ([3000] if network else [1500, 1500])
    assert log.period_ms == pytest.approx(1, 0.01 if network else 0.002)  # which also stays 12 ms slower


def test_a_devices_own_clock_is_used(tmp_path, stream):
    stream([f"micros:{500 * k},x:{k * k % 17}\n" for k in range(50)], np.arange(50) / 100)
    phiq.record("loop://", "on", path := tmp_path / "log.csv", rows=40)
    assert path.read_text().startswith("micros,x,label\n")
    assert read_training([path], label=None, anomaly=True).period_ms == 0.5


def test_lines_of_one_form_keep_their_units_and_columns(tmp_path, stream):
    lines = [
        "a: 1 V, b: 1\n",
        "a: 2 V, b: 2\n",
        "a: 0 mV, b: 0\n",
        "a: 500 mV, b: 7\n",
        "b: 3, a: 3 V\n",
        "b: 4, a: 5 V\n",
    ]
    stream(lines, np.arange(6) / 10)
    phiq.record("loop://", "on", path := tmp_path / "log.csv", rows=6)
    readings = read_training([path], label=None, anomaly=True, channels=["a", "b"]).readings
    assert readings.T.tolist() == [[1, 2, 0, 0.5, 3, 5], [1, 2, 0, 7, 3, 4]]


@pytest.mark.parametrize("sent", [b"\n", b"1,2\n" * 500], ids=len)
def test_a_socket_is_read_in_one_piece_and_its_end_loses_nothing(sent):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"socket://127.0.0.1:{server.getsockname()[1]}"
        with open_link(url, 115200) as link:
            with server.accept()[0] as device:
                device.sendall(sent)
            assert next(filter(None, iter(link.read_waiting, None))) == sent
            with pytest.raises(Interruption):
                link.read_waiting()
