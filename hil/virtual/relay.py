"""Carrying bytes between an emulated node and a port, while holding its sensors at the codes wanted."""

import os
import select
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from phiq.core.formats.lines import STORED
from phiq.hil.bench.site_notes import SiteWatch
from phiq.hil.targets.rig import Pins, Rig, Row
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.link import Link
from phiq.hil.transport.session import Command, Unsupported
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.player import FED_ANYWHERE, FED_NOTHING, GOODBYE, NOT_FED, feed_payloads
from phiq.hil.virtual.chips import pace_by_chip, unplug_failed
from phiq.hil.virtual.signals import Codes
from phiq.hil.virtual.terminal import Terminal

TICK_SECONDS = 0.01
QUIET_SECONDS = 0.2
SETTLE_SECONDS = 0.05  # a feed has no reply, and a line with the old codes may be on its way
MOST_BYTES = 256
LONGEST_LINE = 4096


class Relay:
    """Connects a node to a terminal. Make it within a session, so that the node's next sample is the first row."""

    def __init__(
        self, target: Target, device: Device, rig: Rig, terminal: Terminal, rows: Iterator[Row], held: Codes
    ) -> None:
        assert target.emulator
        self._emulator, self._link, self._program = target.emulator, target.emulator.link, target.program
        self._rig, self._terminal, self._rows, self._held = rig, terminal, rows, held
        self._device, self._period = device, device.design.period_us / 1e6
        self._turn, self._bus = threading.Condition(), target.bus
        self._on_chips = [k for wired in rig.wiring.chips for k in wired.inputs if k in rig.driven]
        self._paced = bool(self._on_chips and self._program.design.window)
        """Whether the rows follow the readings of a chip, since a window's node prints no line for each sample."""
        self._row, self._codes, self._notice, self._line = next(rows), Codes(), b"", b""
        self._queued = b""
        self.last_line: judge.Line | None = None
        """The last result that the node printed."""
        self.site = SiteWatch(self._program)
        self._unsent = self._unsaved = self._mid_frame = False
        self._heard_at = self._fed_at = self._row_due = time.monotonic()
        self._row_due += 1.5 * self._period
        with suppress(Unsupported):  # older firmware keeps its feeds unasked
            device.session.request(Command.KEEP_FEEDS)
        self._apply()
        self._feed()
        if self._paced and self._bus:
            pace_by_chip(self._bus, rig.wiring, self._next_on_chips)

    def hold(self, codes: Codes) -> None:
        """Fix these inputs' codes, so that they no longer follow the rows. Returns once the node would read them."""
        with self._turn:
            self._held |= codes
            self._apply()
            self._turn.wait_for(lambda: not self._unsent, 10 * QUIET_SECONDS)
        time.sleep(SETTLE_SECONDS)

    def pins(self) -> Pins:
        with self._turn:
            return self._rig.pins()

    def step(self) -> None:
        """Wait briefly for bytes, relay them, and send any row or feed that is due."""
        room = not self._queued
        ends: list[Link | Terminal] = [self._link, self._terminal] if room and self._terminal.in_use else [self._link]
        ready = select.select(ends, [] if room else [self._link], [], TICK_SECONDS)[0]
        with self._turn:
            if room:
                self._to_node()
            else:
                self._send(b"")
            if self._link in ready:
                self._from_node()
            # The node is held in a session, or prints only now and then.
            if (now := time.monotonic()) >= self._row_due:
                self._next_row(self._row_due + self._period)
            quiet = now - self._heard_at > QUIET_SECONDS
            # A live stage ends by clearing the feeds. They are repeated only when no frame can be crowded out.
            repeat = quiet and now - self._fed_at > QUIET_SECONDS
            if room and (repeat or (self._unsent and (quiet or not self._mid_frame))):
                self._feed()
            if quiet and self._unsaved:
                self._emulator.save()
                self._unsaved = False

    def _send(self, data: bytes) -> None:
        """Queue bytes, and write what fits. This never blocks, because the node may be waiting for us to read."""
        self._queued += data
        with suppress(OSError):  # a broken link is reported when it is read
            self._queued = self._queued[os.write(self._link.fileno(), self._queued) :]

    def _to_node(self) -> None:
        was_in_use = self._terminal.in_use
        if data := self._terminal.read(MOST_BYTES):
            self._send(data)
            self._heard_at, self._mid_frame, self._unsaved = time.monotonic(), data[-1] != 0, True
            self._unsent |= not was_in_use or GOODBYE in data
        elif was_in_use and not self._terminal.in_use:  # a program that was killed has left the node held
            self._send(GOODBYE)
            self._mid_frame, self._unsent = False, True

    def _from_node(self) -> None:
        self._terminal.write(data := self._link.read(1))
        *lines, self._line = (self._line + data).rpartition(b"\0")[2][-LONGEST_LINE:].split(b"\r\n")
        results = self.site.results([line.decode(errors="replace") + "\r\n" for line in lines])
        self._unsaved |= STORED.strip().encode() in lines
        if results:
            with suppress(WrongFirmware):  # it may be a packet, or a session may have cut the line short
                self.last_line = judge.parse_line(self._program.design, results[-1])
            self._next_row(time.monotonic() + 1.5 * self._period)  # by the node's own clock, each row is read once

    def _next_row(self, following_due: float) -> None:
        if not self._paced:
            self._row, self._row_due = next(self._rows), following_due
            self._apply()

    def _next_on_chips(self) -> None:
        """Put the next row on the chips.

        This takes no lock, because the holder may be waiting for the node, and the node is waiting for this.
        """
        self._row = next(self._rows)
        for k in self._on_chips:
            if (code := self._held.get(k, self._row[k])) is not None:
                self._rig.set(k, code)

    def _apply(self) -> None:
        codes, feeds = dict(enumerate(self._row)) | self._held, {}
        for k, code in codes.items():
            if k in self._rig.driven and code is not None and code != self._codes.get(k):
                self._rig.set(k, code)
        off = unplug_failed(self._bus, self._rig.wiring, self._held)
        for k, code in codes.items():
            driven = k in self._rig.driven
            kind = FED_NOTHING if code is None and k not in off else NOT_FED if driven else FED_ANYWHERE
            feeds[k] = kind, 0 if driven else code or 0
        payloads = feed_payloads(self._device, feeds)
        notice = b"".join(encode(Frame(Command.FEED_NOTICE, 0, payload)) for payload in payloads)
        self._codes, self._notice, self._unsent = codes, notice, self._unsent or notice != self._notice

    def _feed(self) -> None:
        self._send(self._notice)
        self._fed_at, self._unsent = time.monotonic(), False
        with self._turn:
            self._turn.notify_all()
