"""HIL over a damaged line, over a slow one, and on the emulated Uno beside a real line's time."""

import queue
import select
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
from public_logs import DATA
from timing import timed

import phiq
from phiq.hil.transport.transcript import Transcript

BYTE_SECONDS, LATENCY = 10 / 115200, 0.016
TRAINING = DATA / "occupancy" / "datatraining.txt"


def background(work, *arguments):
    def quietly():
        with suppress(OSError, ValueError):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


@contextmanager
def rig(program, wire):
    """The program behind a socket. `wire` is given the four ends, and carries bytes between them."""

    def serve():
        peer = server.accept()[0]
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wire(peer.recv, node.stdin.write, node.stdout.read, peer.sendall)

    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as node,
    ):
        background(serve)
        yield f"socket://127.0.0.1:{server.getsockname()[1]}"
        node.kill()


def damaging(from_host, to_node, from_node, to_host):
    """One byte in a thousand has a bit flipped, is dropped or is repeated."""

    def carry(read, write, rng):
        while data := bytearray(read(4096)):
            for at in np.flatnonzero(rng.random(len(data)) < 0.001)[::-1]:
                data[at : at + 1] = [[data[at] ^ 1 << rng.integers(8)], [], [data[at]] * 2][rng.integers(3)]
            write(data)

    background(carry, from_host, to_node, np.random.default_rng(1))
    background(carry, from_node, to_host, np.random.default_rng(2))


class SlowLine:
    """115,200 baud, with 16 ms of latency each way. The node reads nothing while it replies, and drops the overflow."""

    def __init__(self, buffer):
        self.buffer, self.dropped = buffer, 0

    def __call__(self, from_host, to_node, from_node, to_host):
        replies = queue.SimpleQueue()
        background(self._deliver, replies, to_host)
        arrived = idle_at = 0.0
        waiting = []  # when each byte in the buffer will be read
        frame = b""
        while data := from_host(4096):
            arrived = max(arrived, time.monotonic() + LATENCY)
            for byte in data:
                arrived += BYTE_SECONDS
                waiting = [moment for moment in waiting if moment > arrived]
                if len(waiting) >= self.buffer:
                    self.dropped += 1
                    continue
                waiting.append(max(arrived, idle_at))
                frame += bytes([byte])
                if byte == 0 and len(frame) > 2:
                    to_node(frame)
                    reply = from_node(4096) if select.select([from_node.__self__], [], [], 0.02)[0] else b""
                    frame, idle_at = b"", waiting[-1] + len(reply) * BYTE_SECONDS
                    replies.put((idle_at + LATENCY, reply))

    def _deliver(self, replies, to_host):
        while True:
            due, reply = replies.get()
            time.sleep(max(due - time.monotonic(), 0))
            to_host(reply)


def random_vectors(design, rows):
    rng = np.random.default_rng(0)
    return np.column_stack(
        [rng.integers(0, 2 * c.thresholds[-1], rows).clip(max=c.scale.high) for c in design.channels]
    )


def damaged(design, folder):
    codes = random_vectors(design, 1_000_000)
    source = phiq.generate(design, folder).library / "mote.c"
    for planted in (False, True):
        if planted:  # wrong for just the vectors whose first two codes add up to a multiple of 1,009
            fault = "return (score > 0) != ((codes[0] + codes[1]) % 1009 == 0);"
            source.write_text(source.read_text().replace("return score > 0;", fault))
        with rig(phiq.build(folder).elf, damaging) as port:
            verdict = phiq.verify(folder, port=port, vectors=codes)
        expected = planted * np.count_nonzero(codes[:, :2].sum(axis=1) % 1009 == 0)
        print(
            f"Damaged line: {verdict.vectors:,} vectors, {verdict.resent_frames:,} frames sent again, "
            f"{verdict.mismatches} mismatches found of {expected} planted"
        )
        assert verdict.mismatches == expected


def slow(design, folder):
    codes, channels = random_vectors(design, 12_000), len(design.channels)
    busier = len(codes) * max(channels * design.code_type.size, channels + design.fusion.score_type.size + 1)
    for buffer, board in ((512, "host"), (64, "uno")):
        project = folder / board
        phiq.generate(design, project, board=board)  # for that board's frame sizes
        phiq.generate(design, node := folder / f"node-{board}")
        text = (project / "src" / "hil.c").read_text().replace("PHIQ_RX_BUFFER", str(buffer))
        (node / "src" / "hil.c").write_text(text)
        with rig(phiq.build(node).elf, line := SlowLine(buffer)) as port:
            seconds, verdict = timed(lambda project=project, port=port: phiq.verify(project, port=port, vectors=codes))
        print(
            f"Slow line, {buffer}-byte buffer: vectors take {busier * BYTE_SECONDS / seconds:.0%} of the busier "
            f"direction; {line.dropped} bytes dropped, {verdict.mismatches} mismatches"
        )


def emulated(design, folder, title):
    phiq.generate(design, folder, board="uno")
    phiq.build(folder)
    start_up, _ = timed(lambda: phiq.verify(folder, vectors=random_vectors(design, 1), live=False))
    for data in ((), [TRAINING]):
        with mock.patch.object(Transcript, "add", autospec=True) as add:
            seconds, verdict = timed(lambda data=data: phiq.verify(folder, data=data, live=False))
        line = BYTE_SECONDS * max(sum(len(c.args[2]) for c in add.call_args_list if c.args[1] == way) for way in "<>")
        print(
            f"Emulated Uno, Occupancy ({title}), {verdict.vectors:,} vectors: {seconds - start_up:.2f} s after "
            f"{start_up:.1f} s of start-up, {(seconds - start_up) / line:.1f} times a real line's {line:.2f} s"
        )


def main():
    full = phiq.design(TRAINING, label="Occupancy", tune=False)
    with tempfile.TemporaryDirectory() as scratch:
        emulated(phiq.design(TRAINING, label="Occupancy"), Path(scratch, "a"), "defaults")
        emulated(full, Path(scratch, "a"), "5 channels")
        slow(full, Path(scratch, "b"))
        damaged(full, Path(scratch, "c"))


if __name__ == "__main__":
    main()
