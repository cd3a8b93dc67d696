"""Parses a line or an MQTT message into a packet, with its time and its origin."""

import logging
from binascii import a2b_base64
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic_core import from_json

from phiq.core.errors import InputError
from phiq.core.formats.packets import HEAD, SUSPECT, from_line
from phiq.hil.gateway.centre import Centre
from phiq.hil.gateway.sites import LONGEST_NAME, Origin, Uplink

logger = logging.getLogger(__name__)

LATEST = 1e11  # seconds, which is the year 5138; as milliseconds it is 1973
MOST_FALLS = 4  # the most stored messages that may come newest first


def _name(value: object) -> str | None:
    """Return a JSON string or integer as a name, or None if it is empty or of another type."""
    name = value.strip() if isinstance(value, str) else str(value) if isinstance(value, int) else ""
    if len(name) > LONGEST_NAME:
        raise ValueError
    return name or None


def _seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _things_origin(ids: Any, source: str | None) -> Origin:
    """Return a device's names from The Things Stack. A device's id is unique only within its application."""
    device, eui = _name(ids.get("device_id")), _name(ids.get("dev_eui"))
    application = _name(ids.get("application_ids", {}).get("application_id"))
    return f"{application}/{device}" if application and device else device or eui, device, eui, source


def _chirpstack_origin(info: Any, source: str | None) -> Origin:
    """Return a device's names from ChirpStack. The EUI comes first, because two devices may have one name."""
    device, application = _name(info.get("deviceName")), _name(info.get("applicationName"))
    return _name(info.get("devEui")), f"{application}/{device}" if application and device else None, device, source


def _dated(when: Any, payload: bytes, origin: Origin) -> Uplink:
    """Return a packet with its time in seconds, given as a date, seconds or ms. An absurd time marks it damaged."""
    if isinstance(when, str):
        when = _seconds(when)
    elif when is not None and when >= LATEST:
        when /= 1000
    return (when, payload, origin) if when is None or -LATEST < when < LATEST else (None, b"", origin)


def as_line(message: bytes, centre: Centre) -> bytes:
    """Convert a broker's message to a `$` line of hex if it is a raw packet, known by its tag and node number."""
    bare = len(message) >= HEAD.size and (head := HEAD.unpack_from(message))[0] == centre.tag
    return b"$" + message.hex().encode() if bare and head[1] % SUSPECT < len(centre.layouts) else message


class Parser:
    def __init__(self, by_source: bool) -> None:
        """`by_source` is whether a port or a topic may say which site a line is of."""
        self.text_lines = 0
        """The number of lines that were neither packets nor blank."""
        self._by_source, self._warned = by_source, False
        self._stored: list[float] | None = []
        """The times of the stored messages while they come newest first, and None once they do not."""

    def uplinks(self, lines: Iterable[bytes], source: str | None) -> Iterator[Uplink]:
        source = source[:LONGEST_NAME] if source and self._by_source else None
        for line in lines:
            if uplink := self._parse(line, source):
                if uplink[1] == b"" and not self._warned:
                    shown, self._warned = repr(line[:200])[1:], True
                    logger.warning(f"not a packet, or a damaged one: {shown}. Any more are only counted")
                yield uplink

    def _parse(self, line: bytes, source: str | None) -> Uplink | None:
        if start := line.find(b"{"):
            if self._by_source and not source:  # `mosquitto_sub -v` prints the topic first
                topic = line[: start if start > 0 else line.rfind(b" $") + 1]
                source = topic[:LONGEST_NAME].decode(errors="replace").strip()
            if start < 0:
                payload = from_line(line)
                self.text_lines += payload is None and bool(line.strip())
                return None if payload is None else (None, payload, (None, source))
            line = line[start:]
        return self._parse_json(line, source)

    def _parse_json(self, line: bytes, source: str | None) -> Uplink | None:
        """Parse a message in phiq's own form, or from ChirpStack or The Things Stack. A damaged one has no bytes."""
        origin: Origin = None, source
        try:
            message = from_json(line, cache_strings="keys")  # several times as fast as the json module
            if "payload" in message and "uplink_message" not in message:
                if "device" in message:
                    origin = _name(message["device"]), source
                when, payload = message.get("time"), bytes.fromhex(message["payload"])
            elif "deviceInfo" in message:
                if "data" not in message and "rxInfo" not in message:  # a join, a status or some other event
                    return None
                origin = _chirpstack_origin(message["deviceInfo"], source)
                if not (encoded := message.get("data")):
                    return None, None, origin
                when, payload = message.get("time"), a2b_base64(encoded, strict_mode=True)
            else:
                stored, message = "result" in message, message.get("result", message)
                if (uplink := message.get("uplink_message")) is None:
                    # A join or some other event; or a decision that has come back from the broker.
                    return None if "end_device_ids" in message or "decision" in message else (None, b"", origin)
                origin = _things_origin(message.get("end_device_ids", {}), source)
                if not (encoded := uplink.get("frm_payload")):  # it had only MAC commands
                    return None, None, origin
                when, payload = message.get("received_at"), a2b_base64(encoded, strict_mode=True)
                if stored and self._stored is not None and when:
                    self._check_order(self._stored, _seconds(when))
            return _dated(when, payload, origin)
        except InputError:
            raise
        except (ValueError, TypeError, AttributeError, OverflowError):
            return None, b"", origin

    def _check_order(self, times: list[float], when: float) -> None:
        if times and when > times[-1]:
            self._stored = None
        elif when not in times:
            times.append(when)
        if len(times) > MOST_FALLS:
            raise InputError("the stored messages come newest first; ask for them with order=received_at")
