"""Sessions recorded between the first release and its host firmware. Each end must still suit the other's bytes."""

import json
import os
import select
import struct
import subprocess
import threading
import tty
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest
from cobs import cobs

import phiq

STORED = Path(__file__).parent / "stored" / "1"
SESSIONS = json.loads((STORED / "wire.json").read_bytes())
HELLO, GOODBYE, REPLY, REFUSAL, UNKNOWN_TYPE = 1, 2, 0x80, 0xFF, b"\x02"
IDENTITY = struct.Struct("<BIIHHHB")


def frame(kind, sequence, payload):
    body = struct.pack("<BH", kind, sequence) + payload
    return b"\0" + cobs.encode(body + struct.pack("<I", zlib.crc32(body))) + b"\0"


def unframe(wire):
    """The type, sequence number and payload; or None for anything else, such as the node's own text."""
    try:
        whole = cobs.decode(wire.strip(b"\0"))
    except cobs.DecodeError:
        return None
    if len(whole) < 7 or whole[-4:] != struct.pack("<I", zlib.crc32(whole[:-4])):
        return None
    return *struct.unpack_from("<BH", whole), whole[3:-4]


def frames(descriptor):
    """Each intact frame, until the line closes or falls silent."""
    rest = b""
    while select.select([descriptor], [], [], 20)[0]:
        try:
            data = os.read(descriptor, 4096)
        except OSError:  # a pseudo-terminal's other end was closed
            return
        if not data:
            return
        *pieces, rest = (rest + data).split(b"\0")
        yield from (b"\0" + piece + b"\0" for piece in pieces if unframe(piece))


@contextmanager
def device(answer):
    """A serial port on which `answer` turns each request's bytes into its reply's."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)

    def serve():
        for request in frames(ours):
            os.write(ours, answer(request))

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield os.ttyname(theirs)
    finally:
        os.close(theirs)
        thread.join(5)
        os.close(ours)


@contextmanager
def firmware(session, folder):
    """Today's firmware for a session, as a function from a request's bytes to its reply's."""
    phiq.generate(STORED / session["design"], folder, calibration=session["calibration"])
    (folder / "store.bin").write_bytes(bytes.fromhex((STORED / "store.hex").read_text()))
    environment = os.environ | {"PHIQ_STORE": str(folder / "store.bin")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([phiq.build(folder).elf], env=environment, **pipes) as process:
        replies = frames(process.stdout.fileno())

        def answer(request):
            process.stdin.write(request)
            return b"" if unframe(request)[0] == GOODBYE else next(replies, b"")

        try:
            yield answer
        finally:
            process.kill()


def exchanges(session):
    return [(bytes.fromhex(request), bytes.fromhex(reply)) for request, reply in session["exchanges"]]


def playback(session):
    """Answers from the recording alone, with the asker's own sequence number and nonce."""
    recorded = [(unframe(request), unframe(reply)) for request, reply in exchanges(session) if reply]
    at = 0

    def answer(request):
        nonlocal at
        kind, sequence, payload = unframe(request)
        if kind == GOODBYE:
            return b""
        for index in [*range(at, len(recorded)), *range(at)]:
            (old_kind, _, asked), (reply_kind, _, reply) = recorded[index]
            if kind == old_kind and (payload[4:8] == asked[4:8] if kind == HELLO else payload == asked):
                at = index + 1
                return frame(reply_kind, sequence, reply[:1] + payload[:4] + reply[5:] if kind == HELLO else reply)
        return frame(REFUSAL, sequence, UNKNOWN_TYPE)

    return answer


def check_identity(new, old):
    """A later firmware may offer larger buffers, and set more flags."""
    assert new[:2] == old[:2]
    now, then = IDENTITY.unpack_from(new[2]), IDENTITY.unpack_from(old[2])
    assert now[:3] == then[:3]
    assert all(size >= before for size, before in zip(now[3:6], then[3:6], strict=True))
    assert now[6] & 1 == then[6] & 1
    assert new[2][IDENTITY.size :] == old[2][IDENTITY.size :]


@pytest.mark.parametrize("name", SESSIONS)
def test_the_firmware_answers_recorded_requests_as_it_did(name, tmp_path):
    with firmware(SESSIONS[name], tmp_path) as answer:
        for request, recorded in exchanges(SESSIONS[name]):
            reply = answer(request)
            if recorded and unframe(recorded)[0] == HELLO | REPLY:
                check_identity(unframe(reply), unframe(recorded))
            else:
                assert reply.hex() == recorded.hex(), f"to {unframe(request)}"


@pytest.mark.parametrize("name", SESSIONS)
def test_the_host_accepts_recorded_replies(name, tmp_path):
    """The `packets` session also needs the host to make the same vectors from the same seed."""
    session = SESSIONS[name]
    phiq.generate(STORED / session["design"], tmp_path, calibration=session["calibration"])
    with device(playback(session)) as port:
        verdict = phiq.verify(tmp_path, port=port, **session["verify"])
    assert {key: getattr(verdict, key) for key in session["verdict"]} == session["verdict"]
