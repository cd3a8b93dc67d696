"""Plays signals into a running device. Its loop runs as usual, but its time passes only when told to."""

import struct
from collections.abc import Mapping
from dataclasses import replace

from phiq.hil.targets.rig import Pins, Rig, Row
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import UNKNOWN_LEVEL, Device
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.link import Interruption
from phiq.hil.transport.session import Command, Unsupported
from phiq.hil.verify.live.findings import WrongFirmware

_PAUSED, _NO_TIMEOUT, _NO_PIN = 1, 2, 0xFF
NOT_FED, FED_NOTHING, FED_ANYWHERE, _FED_AT_INPUT_ZERO = range(4)
_IDLE_TURNS = 8
GOODBYE = encode(Frame(Command.GOODBYE, 0, b""))


def feed_payloads(device: Device, feeds: Mapping[int, tuple[int, int]]) -> list[bytes]:
    """Pack each input's kind of feed and its code into as few payloads as hold them."""
    size = device.design.code_type.size
    entries = [
        bytes([k, kind]) + (code % (1 << 8 * size)).to_bytes(size, "little") for k, (kind, code) in feeds.items()
    ]
    most = device.session.identity.request_payload // (2 + size)
    return [b"".join(entries[at : at + most]) for at in range(0, len(entries), most)]


class Player:
    """Controls a device's inputs and time. It starts paused; the first `advance` restarts the loop, which samples."""

    def __init__(self, target: Target, device: Device, rig: Rig, checks_report: bool = False) -> None:
        """Pause the device, or raise Unsupported if its firmware cannot be fed signals.

        With `checks_report`, the level that the firmware reports for its alarm pin must be the one that the rig sees.
        """
        self._checks_report = checks_report
        self.rig, self._device, self._session = rig, device, device.session
        # QEMU runs some clocks hundreds of times too fast, and nothing is lost if an emulator is left waiting.
        self._flags = 0 if target.port else _NO_TIMEOUT
        bare = target.board and not target.board.framework
        self._inputs = {k: input for k, input in rig.wiring.adc.items() if bare and input < 250}
        self._row: dict[int, int | None] = {}
        self._read_back = UNKNOWN_LEVEL
        self.clock_ms = 0
        """The device's own clock at the last step. It wraps at 16 bits."""
        self._watches = False
        self._play(0, _PAUSED)
        if target.port:  # the board may hold older firmware than the project does
            rig.wiring = replace(rig.wiring, watches=self._watches)
        self._session.link.take_lines()

    def set(self, row: Row) -> None:
        """Give each input its code: through the rig where that drives it, and otherwise by a feed."""
        feeds = {}
        for k, code in enumerate(row):
            if k in self._row and self._row[k] == code:
                continue
            was_fed, self._row[k] = self._row.get(k) is None, code
            if code is not None and k in self.rig.driven:
                self.rig.set(k, code)
            if code is None:
                feeds[k] = FED_NOTHING, 0
            elif k in self.rig.slow or k not in self.rig.driven:  # the node may not read a slow chip in this sample
                feeds[k] = _FED_AT_INPUT_ZERO + self._inputs[k] if k in self._inputs else FED_ANYWHERE, code
            elif was_fed:
                feeds[k] = NOT_FED, 0
        self.feed(feeds)

    def feed(self, feeds: Mapping[int, tuple[int, int]]) -> None:
        try:
            for payload in feed_payloads(self._device, feeds):
                self._session.request(Command.FEED, payload)
        except Unsupported as error:  # a device that is not playing refuses a feed in this way
            raise self._lost() from error

    def advance(self, time: int) -> list[str]:
        """Let `time` pass, in the unit of `Program.period`, and return the lines printed.

        It passes in one step, so a sampling loop takes at most one sample.
        """
        for step in (time, 0):  # the second is answered only once the loop has come round
            if not self._play(step, 0):
                raise self._lost()
        return self._session.link.take_lines()

    def pause(self, time: int) -> list[str]:
        """Hold the loop while `time` passes, and return the lines printed meanwhile."""
        self._session.link.take_lines()
        for step in (time, 0):
            self._play(step, _PAUSED)
        return self._session.link.take_lines()

    def let_go(self) -> None:
        """Hand the device back to its own clock and sensors, for a few turns of its loop."""
        self._session.link.send(GOODBYE + bytes(_IDLE_TURNS))  # each zero takes a turn

    def send(self, text: str) -> None:
        self._session.link.send(text.encode())

    def pins(self) -> Pins:
        """Return the pins' levels after the last step: as the rig sees them, or else as the chip reports them."""
        (alarm, fault), wiring = self.rig.pins(), self.rig.wiring
        reported = None if self._read_back == UNKNOWN_LEVEL else self._read_back
        # At a port, the chip's report is all that there is, so it is checked wherever the pin itself can be seen.
        if self._checks_report and self.rig.exact and alarm is not None and reported not in (alarm, None):
            assert wiring.alarm
            raise WrongFirmware(
                "alarm pin", f"pin {wiring.alarm.name} is at level {alarm}, but phiq_port_level gives {reported}"
            )
        if fault is None and wiring.fault_pin is not None:
            fault = self._session.request(Command.PLAY, struct.pack("<IBB", 0, self._flags, wiring.fault_pin))[1]
        return Pins(reported if alarm is None else alarm, None if fault == UNKNOWN_LEVEL else fault)

    def _play(self, time: int, flags: int) -> bool:
        """Send one PLAY command, and return whether the device was already playing."""
        pin = _NO_PIN if self.rig.wiring.alarm_pin is None else self.rig.wiring.alarm_pin
        reply = self._session.request(Command.PLAY, struct.pack("<IBB", time, self._flags | flags, pin))
        playing, self._read_back, self.clock_ms = struct.unpack("<BBH", reply.ljust(4, b"\0")[:4])
        self._watches = len(reply) > 4
        return bool(playing)

    def _lost(self) -> Interruption:
        return Interruption(
            f"{self._session.link.name}: the device keeps timing out in the live stage, so there is no verdict; "
            "run again on a quieter machine, or with --no-live"
        )
