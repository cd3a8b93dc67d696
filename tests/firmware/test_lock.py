"""The lock and the lapse of fed codes, in a generated node's C, with a clock and a store that the test controls."""

import _ctypes
import ctypes
import struct
import subprocess
from itertools import count

import pytest

import phiq
from phiq.core.formats import slots
from phiq.core.formats.calibration import Placed
from phiq.hil.transport.frames import Decoder, Frame, encode
from phiq.hil.transport.session import Command
from phiq.hil.transport.siphash import siphash
from support import ROOT, wired_design

DESIGN, KEY, SALT, LOCKED = wired_design(), bytes(range(100, 116)), b"saltsalt", (0xFF, b"\x04")
FEED = bytes([0, 2, 44, 1])
# From the reference implementation: the key is 00..0f, and a message is the first so many of 00, 01, 02...
VECTORS = {
    0: "310e0edd47db6f72",
    1: "fd67dc93c539f874",
    7: "37d1018bf50002ab",
    8: "6224939a79f5f593",
    12: "fbe50e86bc8f1e75",
    15: "e545be4961ca29a1",
    16: "db9bc2577fcc2a3f",
    63: "724506eb4c328a95",
}


class Node:
    def __init__(self, library):
        self._library, self.c = str(library), ctypes.CDLL(str(library))
        self.power_up(b"\xff" * 1024)

    def power_up(self, store=None, erases=False, cut=-1):
        store = store or self.store
        _ctypes.dlclose(self.c._handle)
        self.c, self._sequence = ctypes.CDLL(self._library), 0
        self.c.deliver.restype = self.c.phiq_live_feeds.restype = ctypes.c_bool
        ctypes.memmove(self.c.slots, store, 1024)
        self._number("erases").value, self._number("bytes_until_cut").value = erases, cut

    def _number(self, name):
        return ctypes.c_int.in_dll(self.c, name)

    @property
    def store(self):
        return ctypes.string_at(self.c.slots, 1024)

    @property
    def was_cut(self):
        return self._number("bytes_until_cut").value == 0

    @property
    def fed(self):
        return self.c.phiq_live_feeds(0)

    def wait(self, seconds):
        self._number("micros").value += round(seconds * 1e6)
        self.held = self.c.deliver(b"", 0)

    def ask(self, command, payload=b"", after=0.25):
        """The reply's type and payload, or None."""
        self.wait(after)
        self._sequence += command != Command.FEED_NOTICE
        wire = encode(Frame(command, self._sequence, payload))
        self.held = self.c.deliver(wire, len(wire))
        replies = Decoder().feed(ctypes.string_at(self.c.sent, self._number("sent_length").value))
        return (replies[0].type, replies[0].payload) if replies else None

    def greet(self):
        """The unit's name."""
        return self.ask(Command.HELLO, bytes(8))[1].rpartition(b"\0")[2].decode()

    def unlock(self, key=KEY):
        """The answer that it was given, or None if it is open."""
        if posed := self.ask(Command.CHALLENGE)[1]:
            self.ask(Command.UNLOCK, answer := siphash(key, posed[8:]))
            return answer
        return None

    def lock(self):
        self.greet()
        self.ask(Command.LOCK, bytes([self.ask(Command.STATUS)[1][0] == 1]) + SALT + KEY)

    def calibrate(self, generation, slot=None):
        self.greet()
        self.unlock()
        slot = int(self.ask(Command.STATUS)[1][0] == 0) if slot is None else slot
        record = slots.pack(DESIGN, generation, f"U{generation}", [Placed(thresholds=[generation])] * 2)
        for at in range(0, len(record), 16):
            self.ask(Command.WRITE, struct.pack("<BH", slot, at) + record[at : at + 16])

    def state(self):
        """After a power-up: its name, and whether it is locked with the right key."""
        self.power_up()
        unit = self.greet()
        return unit, not self.held and bool(self.unlock()) and self.held


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    phiq.generate(DESIGN, out := tmp_path_factory.mktemp("lock"), board="uno", calibration=True)
    sources = ["src/hil.c", "src/phiq_live.c", "src/phiq_lock.c", *out.glob("lib/*/*.c")]
    flags = ["-O1", "-shared", "-fPIC", "-Wall", "-Werror", "-Isrc", "-Ilib/fire", "-Ilib/phiq_agent"]
    subprocess.run(["cc", *flags, ROOT / "tests" / "firmware" / "lock_port.c", *sources], cwd=out, check=True)
    return Node(out / "a.out")


@pytest.fixture
def node(built):
    built.power_up(b"\xff" * 1024)
    return built


@pytest.mark.parametrize("length", VECTORS)
def test_both_ends_give_siphashs_published_vectors(node, length):
    key, message, out = bytes(range(16)), bytes(range(length)), ctypes.create_string_buffer(8)
    node.c.mac(key, message, length, out)
    assert out.raw.hex() == siphash(key, message).hex() == VECTORS[length]


def test_fed_codes_need_a_greeting_and_lapse(node):
    node.ask(Command.FEED_NOTICE, FEED)
    assert not node.fed
    node.greet()
    node.ask(Command.FEED_NOTICE, FEED)
    node.ask(Command.GOODBYE)
    node.wait(25)
    node.ask(Command.FEED_NOTICE, FEED)
    assert node.fed and not node.held
    node.wait(5)
    assert not node.fed


def test_a_locked_unit_gives_its_identity_and_nothing_else(node):
    node.calibrate(1)
    node.lock()
    store = node.store
    assert (node.greet(), node.held) == ("U1", False)
    for command in {*range(3, 32)} - {Command.FEED_NOTICE, Command.CHALLENGE}:
        for payload in (b"", FEED, bytes(6), bytes(7), bytes(8), bytes(25)):
            assert (node.ask(command, payload), node.held) == (LOCKED, False)
    node.ask(Command.FEED_NOTICE, FEED)
    node.unlock(bytes(16))
    assert (node.held, node.fed, node.store) == (False, False, store)
    node.unlock()
    assert node.held and node.ask(Command.LOCK, bytes(25))[0] == 0xFF
    read = [node.ask(Command.READ, struct.pack("<BHB", slot, at, 1)) for slot in (0, 1) for at in range(1024)]
    assert sum(kind != 0xFF for kind, _ in read) == 2 * slots.slot_size(DESIGN)
    node.wait(30)
    assert node.ask(Command.STATUS) == LOCKED
    node.unlock()
    node.ask(Command.GOODBYE)
    node.greet()
    assert node.ask(Command.STATUS) == LOCKED


def test_an_answer_is_good_once_and_not_after_a_write_or_at_another_moment(node):
    def replayed(answer, delay=0):
        node.power_up()
        node.wait(delay)
        node.greet()
        node.ask(Command.CHALLENGE)
        return node.ask(Command.UNLOCK, answer) != LOCKED

    node.lock()
    node.power_up()
    node.greet()
    answer = node.unlock()
    node.ask(Command.GOODBYE)
    node.greet()
    assert node.ask(Command.UNLOCK, answer) == LOCKED
    assert not replayed(answer, 1e-6)
    assert replayed(answer)  # the limit that the docs state
    node.calibrate(1)
    assert not replayed(answer)


def test_a_flood_of_greetings_gets_few_replies(node):
    node.lock()
    node.power_up()
    replies = [node.ask(Command.HELLO, bytes(8), after=0.002) for _ in range(1000)]
    assert 16 <= len([*filter(None, replies)]) <= 16 + 8
    assert node.greet() == "" and node.unlock() and node.held


def cuts(node, erases, act):
    """The unit's state after a power cut at each byte of what `act` writes, and then after none."""
    store = node.store
    for cut in count(1):
        node.power_up(store, erases, cut)
        act()
        was_cut = node.was_cut
        yield node.state()
        if not was_cut:
            return


@pytest.mark.parametrize("erases", [False, True], ids=["eeprom", "flash"])
def test_a_power_cut_at_any_byte_neither_unlocks_a_unit_nor_loses_its_calibration(node, erases):
    node.calibrate(1)
    assert {*cuts(node, erases, node.lock)} == {("U1", False), ("U1", True)}
    for generation in (2, 3, 4):
        found = {*cuts(node, erases, lambda new=generation: node.calibrate(new))}
        assert found == {(f"U{generation - 1}", True), (f"U{generation}", True)}


def test_nor_does_a_second_cut_or_a_write_to_the_slot_with_the_only_key(node):
    node.lock()
    only_key = node.store
    assert {*cuts(node, True, lambda: node.calibrate(1, slot=1))} == {("", True), ("U1", True)}
    for first in range(1, 140, 3):
        node.power_up(only_key, True, first)
        node.calibrate(1, slot=1)
        node.power_up(None, True, 1)
        node.calibrate(2)
        assert node.state() in {("", True), ("U1", True)}
