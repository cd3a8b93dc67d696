"""The C agent, under sanitizers, against the cobs and zlib libraries."""

import random
import struct
import subprocess
import zlib

import pytest
from cobs import cobs

from support import ROOT

# A vector is one byte. With an argument the node has state, and answers with a running sum.
# Each zero on the line takes a second.
NODE = r"""
#include <stdio.h>
#include <stdlib.h>
#include "phiq_agent.h"
static uint8_t sum, remembers;
static uint16_t now = 65000;
static int receive(void) { int byte = getchar(); if (byte == 0) now += 1000; return byte; }
static void send(uint8_t byte) { putchar(byte); }
static void answer(const uint8_t *in, uint8_t *out) { *out = sum = *in + (remembers ? sum : 0); }
static void reset(uint32_t seed) { sum = seed; }
int main(int argc, char **argv) {
    static uint8_t request[PHIQ_FRAME_SIZE(800)], reply[PHIQ_FRAME_SIZE(700)];
    static phiq_agent_t agent;
    phiq_node_t node = {0x12345678, "rig", "SN-7", receive, send, 64, answer, 1, 1,
                        argv[1] ? reset : 0, 0, request, reply, sizeof request, sizeof reply};
    bool held = false;
    remembers = argc > 1;
    while (!feof(stdin)) held = phiq_agent_poll(&agent, &node, now);
    return held ? 10 : 0;
}
"""


def frame(kind, sequence, payload=b""):
    body = struct.pack("<BH", kind, sequence) + payload
    return cobs.encode(body + struct.pack("<I", zlib.crc32(body))) + b"\0"


def hello(seed=0, sequence=0):
    return frame(1, sequence, b"abcd" + struct.pack("<I", seed))


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Sends bytes to a fresh node. Returns its replies, and whether a host still holds it."""
    folder, agent = tmp_path_factory.mktemp("agent"), ROOT / "firmware" / "agent"
    (folder / "node.c").write_text(NODE)
    flags = [
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover",
    ]
    subprocess.run(["cc", *flags, f"-I{agent}", "node.c", agent / "phiq_agent.c"], cwd=folder, check=True)

    def talk(*parts, stateful=False):
        done = subprocess.run([folder / "a.out", *["state"] * stateful], input=b"".join(parts), capture_output=True)
        assert done.returncode in (0, 10), done.stderr
        bodies = [cobs.decode(piece) for piece in done.stdout.split(b"\0") if piece]
        assert all(body[-4:] == struct.pack("<I", zlib.crc32(body[:-4])) for body in bodies)
        return [(*struct.unpack_from("<BH", body), body[3:-4]) for body in bodies], done.returncode == 10

    return talk


def test_the_greeting_is_as_documented(talk):
    identity = b"\x01abcd" + struct.pack("<IHHHB", 0x12345678, 64, 800, 700, 0) + b"rig\0SN-7"
    assert talk(hello()) == ([(0x81, 0, identity)], True)


def test_frames_of_every_length_survive_both_ways(talk):
    rng = random.Random(1)
    payloads = [fill * n for n in range(701) for fill in (b"\x07", b"\0")]
    payloads += [rng.randbytes(rng.randrange(701)) for _ in range(200)]
    replies, _ = talk(hello(), *(frame(3, 257 + i, payload) for i, payload in enumerate(payloads)))
    assert replies[1:] == [(0x83, 257 + i, payload) for i, payload in enumerate(payloads)]


def test_no_damaged_frame_is_answered_and_the_next_is(talk):
    good, rng = frame(3, 1, b"\x01\0\x02"), random.Random(2)
    damaged = [good[:i] + bytes([good[i] ^ 1 << bit]) + good[i + 1 :] for i in range(len(good) - 1) for bit in range(8)]
    damaged += [good[:i] + good[i + 1 :] for i in range(len(good) - 1)]
    damaged += [rng.randbytes(rng.randrange(2000)) for _ in range(50)]
    damaged += [b"\xff" * 70000, frame(3, 1, b"x" * 801), frame(0x83, 1)]
    replies, _ = talk(*(bad + b"\0" + hello() for bad in damaged))
    assert [kind for kind, _, _ in replies] == [0x81] * len(damaged)


def test_refusals_give_their_reason(talk):
    replies, _ = talk(frame(3, 1, b"x"), frame(1, 0, b"abc"), hello(), frame(0x55, 1), frame(3, 2, b"x" * 701))
    assert [reply for reply in replies if reply[0] != 0x81] == [
        (0xFF, 1, b"\x01"),
        (0xFF, 0, b"\x03"),
        (0xFF, 1, b"\x02"),
        (0xFF, 2, b"\x03"),
    ]


def test_state_steps_once_for_each_frame_and_in_order(talk):
    first, second, third = frame(3, 0xFFFF, b"\x01"), frame(3, 0, b"\x02"), frame(3, 1, b"\x04")
    sent = [hello(100, 0xFFFE), first, first, third, second, first, third, hello(50), third]
    replies, _ = talk(*sent, stateful=True)
    assert replies[0][2][15] == 1
    assert [payload[0] for kind, _, payload in replies if kind == 0x83] == [101, 101, 103, 107, 54]


def test_goodbye_or_silence_frees_the_node(talk):
    assert not talk(hello(), frame(2, 1))[1]
    assert talk(hello(), b"\0" * 25)[1]
    assert not talk(hello(), b"\0" * 35)[1]
    assert talk(hello(), b"\0" * 35, frame(3, 1, b"x")) == (talk(hello())[0] + [(0x83, 1, b"x")], True)
