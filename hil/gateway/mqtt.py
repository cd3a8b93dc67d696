"""An MQTT broker: uplinks from it, and decisions to it. No message here shows a URL, which may hold a password."""

import logging
import os
import re
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from typing import Any, Self
from urllib.parse import quote, unquote

from phiq.core.errors import DeviceError, InputError
from phiq.hil.gateway.grouping import SITE

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 10.0
KEEPALIVE_SECONDS = 30
LONGEST_RETRY_SECONDS = 10
MOST_QUEUED = 10_000  # decisions
_PASSWORDS = {"--mqtt": "PHIQ_MQTT_PASSWORD", "--publish": "PHIQ_PUBLISH_PASSWORD"}
# Not urlsplit: a topic may hold # and ?, and The Things Stack has @ in both its users and its topics.
_URL = re.compile(
    r"(?i:mqtt(?P<tls>s)?)://(?:(?P<user>[^/:]*)(?::(?P<password>[^/]*))?@)?"
    r"(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?(?:/(?P<topic>.*))?"
)
# In mqtt://me:12/34@host the password would pass for a port and a topic, and be shown.
_SLASH_IN_PASSWORD = re.compile(r"\w+://[^/@]*:\d+/[^/]*@")
_FILTER = re.compile(r"(?:(?:[^/+#]*|\+)/)*(?:[^/+#]*|\+|#)")


@dataclass(frozen=True)
class Address:
    flag: str
    host: str
    port: int
    tls: bool
    user: str | None
    password: str | None = field(repr=False)
    topic: str = field(repr=False)

    def __str__(self) -> str:
        return f"the broker at {self.host}:{self.port}"


def _is_loopback(host: str) -> bool:
    """Return whether the host is this machine. No name is looked up, since it could resolve elsewhere later."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refuse_clear_password(address: Address) -> None:
    if address.user and address.password and not address.tls and not _is_loopback(address.host):
        raise InputError(
            f"{address.flag}: mqtt:// would send the password to {address} in clear; "
            "use mqtts://, or give --trusted-network if nobody else can listen on the way"
        )


def _address(flag: str, url: str) -> Address:
    found = None if _SLASH_IN_PASSWORD.match(url) or not url.isprintable() else _URL.fullmatch(url)
    if not found or not 0 < int(found["port"] or 1) < 1 << 16:
        raise InputError(
            f"{flag}: not a broker's URL; give mqtt://[USER@]HOST[:PORT]/TOPIC, or mqtts:// for TLS, "
            f"and put any password in {_PASSWORDS[flag]}"
        )
    tls, password = bool(found["tls"]), unquote(found["password"] or "") or os.environ.get(_PASSWORDS[flag])
    port, user = int(found["port"] or (8883 if tls else 1883)), unquote(found["user"] or "") or None
    return Address(flag, found["host"].strip("[]"), port, tls, user, password, found["topic"] or "")


def subscription_address(url: str) -> Address:
    address = _address("--mqtt", url)
    if not _FILTER.fullmatch(address.topic):
        raise InputError("--mqtt: + and # each stand for a whole level, and # comes last, as in v3/+/devices/+/up")
    return replace(address, topic=address.topic or "#")


def publishing_address(target: str, source: Address | None) -> Address:
    """Parse the value of --publish. A bare topic is on the broker that the uplinks come from."""
    if source and "://" not in target:
        address = replace(source, topic=target)
    elif "://" not in target:
        raise InputError("--publish: a bare topic needs --mqtt, for its broker; or give a URL, mqtt://HOST/TOPIC")
    else:
        address = _address("--publish", target)
        if source and not address.password and str(address) == str(source) and address.user == source.user:
            address = replace(address, password=source.password) if address.tls == source.tls else address
    if not re.fullmatch(r"[^+#$][^+#]{0,999}", address.topic) or not address.topic.isprintable():
        raise InputError(f"--publish: it needs a topic with no + or #, and no $ at its start, such as phiq/{SITE}")
    return address


class _Connection:
    """A connection to a broker. Failing to make it is an error; losing it is a warning, since brokers restart."""

    _use: str

    def __init__(self, address: Address) -> None:
        try:
            from paho.mqtt.client import Client
            from paho.mqtt.enums import CallbackAPIVersion
        except ImportError as error:
            raise DeviceError("MQTT needs paho-mqtt 2; install phiq[mqtt]") from error
        self._address, self._client = address, Client(CallbackAPIVersion.VERSION2)
        self._answered, self._up, self._closing = threading.Event(), False, False
        self._failure: str | None = None
        self._client.on_connect, self._client.on_disconnect = self._on_connect, self._on_disconnect
        self._client.reconnect_delay_set(1, LONGEST_RETRY_SECONDS)
        if address.user:
            self._client.username_pw_set(address.user, address.password)
        if address.tls:
            self._client.tls_set_context(ssl.create_default_context())

    def __enter__(self) -> Self:
        address = self._address
        try:
            self._client.connect(address.host, address.port, KEEPALIVE_SECONDS)
        except ssl.SSLCertVerificationError as error:
            raise DeviceError(
                f"{address}: its certificate is not trusted ({error.verify_message}); "
                "check the host's name, or name its authority's certificate in SSL_CERT_FILE"
            ) from error
        except (OSError, UnicodeError) as error:
            raise DeviceError(
                f"{address}: cannot connect ({error}); check the host, the port, and whether it takes TLS"
            ) from error
        self._client.loop_start()
        if not self._answered.wait(ANSWER_SECONDS):
            self._failure = f"it did not answer in {ANSWER_SECONDS:g} s; check that this is its port for MQTT"
        if self._failure:
            self._close()
            self.check()
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def check(self) -> None:
        if self._failure:
            raise DeviceError(f"{self._address}: {self._failure}")

    def _close(self) -> None:
        self._closing = True
        self._client.disconnect()
        self._client.loop_stop()

    def _fail(self, why: str) -> None:
        self._failure = self._failure or why
        self._answered.set()

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if not reason.is_failure:
            self._on_login()
        elif reason != "Server unavailable" or not self._answered.is_set():
            variable = _PASSWORDS[self._address.flag]
            self._fail(f"it refused the login ({reason}); check the user in the URL, and the password in {variable}")

    def _on_login(self) -> None:
        self._on_ready()

    def _on_ready(self) -> None:
        if self._answered.is_set():
            logger.warning(f"{self._address} is back, for {self._use}")
        self._up = True
        self._answered.set()

    def _on_disconnect(self, *_: Any) -> None:
        if not self._answered.is_set():
            self._fail("it closed the connection; check the port, the topic, and whether it needs mqtts://")
        elif self._up and not self._closing:
            logger.warning(f"{self._address} has gone, for {self._use}. Waiting for it to come back")
        self._up = False


class Subscription(_Connection):
    _use = "packets"

    def __init__(self, address: Address, deliver: Callable[[str, bytes], None]) -> None:
        super().__init__(address)
        self._deliver, self._warned = deliver, False
        self._client.on_subscribe, self._client.on_message = self._on_subscribe, self._on_message

    def _on_login(self) -> None:
        self._client.subscribe(self._address.topic)

    def _on_subscribe(self, _client: Any, _data: Any, _id: int, reasons: Any, _properties: Any) -> None:
        if reasons[0].is_failure:
            self._fail("it refused the subscription; check the topic, and that this user may read it")
        else:
            self._on_ready()

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        if not message.retain:
            self._deliver(message.topic, message.payload)
        elif not self._warned:  # a retained message may be days old, and comes again with each reconnection
            logger.warning(f"{self._address}: its retained messages are left out, since they are from the past")
            self._warned = True


class Publisher(_Connection):
    _use = "decisions"

    def __init__(self, address: Address, patient: bool) -> None:
        """A `patient` publisher waits for a slow broker. Live packets cannot wait, so their decisions are dropped."""
        super().__init__(address)
        self._patient, self._client.on_publish = patient, self._on_publish
        self._sent = self._confirmed = self._dropped = 0

    def publish(self, site: str, line: str) -> None:
        if self._patient and not self._dropped:
            self._wait(MOST_QUEUED - 1)
        if self._sent - self._confirmed < MOST_QUEUED:
            level = "".join(quote(c, safe="") if c in "/+#$%" or not c.isprintable() else c for c in site)
            self._client.publish(self._address.topic.replace(SITE, level), line, qos=1)
            self._sent += 1
            return
        if not self._dropped:
            logger.warning(f"{self._address}: {MOST_QUEUED:,} decisions wait for it, so newer ones are dropped")
        self._dropped += 1

    def finish(self) -> None:
        self._wait(0)
        if lost := self._dropped + self._sent - self._confirmed:
            raise DeviceError(f"{self._address}: {lost:,} of the decisions did not reach it; check that it stays up")

    def _wait(self, most: int) -> None:
        """Wait until at most `most` messages are unconfirmed, or the broker stops confirming them."""
        confirmed, since = self._confirmed, time.monotonic()
        while self._sent - self._confirmed > most and time.monotonic() - since < ANSWER_SECONDS:
            time.sleep(0.005)
            if self._confirmed > confirmed:
                confirmed, since = self._confirmed, time.monotonic()

    def _on_publish(self, *_: Any) -> None:
        self._confirmed += 1
