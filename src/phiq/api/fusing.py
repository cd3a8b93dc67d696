"""The fusion centre, on a computer."""

import io
import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import lru_cache
from typing import BinaryIO

from phiq.core.errors import DeviceError, InputError
from phiq.core.files import StrPath
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.model.program import node_programs
from phiq.core.words import count
from phiq.hil.gateway.centre import Centre
from phiq.hil.gateway.centre import Counts as Counts
from phiq.hil.gateway.centre import Fused as Fused
from phiq.hil.gateway.grouping import Grouping
from phiq.hil.gateway.inbox import TICK_SECONDS, Inbox
from phiq.hil.gateway.mqtt import (
    Address,
    Publisher,
    Subscription,
    publishing_address,
    refuse_clear_password,
    subscription_address,
)
from phiq.hil.gateway.sites import MOST_SITES, Sites, Tally
from phiq.hil.gateway.uplinks import Parser, as_line
from phiq.hil.transport.link import open_link

_quoted = lru_cache(2 * MOST_SITES)(json.dumps)


class Fusing:
    """A running fusion centre. Iterate over it for each period's decision."""

    def __init__(
        self,
        design: Design,
        ports: Sequence[str],
        stream: BinaryIO | None,
        baud: int,
        grouping: Grouping | None,
        source: Address | None,
        target: Address | None,
    ) -> None:
        self.design, self._labels = design, design.labels.names
        self._ports, self._stream, self._baud, self._source, self._target = ports, stream, baud, source, target
        self._live, self._centre, self._parser = bool(ports or source), Centre(design), Parser(bool(grouping))
        locate, listed = (grouping.locate, list(grouping.sites.values())) if grouping else (None, [])
        self._sites = Sites(self._centre, locate, listed, self._live)

    @property
    def counts(self) -> Tally:
        """The counts of the packets so far, over all the sites."""
        return self._sites.counts

    @property
    def sites(self) -> dict[str, Tally]:
        """Each site's counts, by its name."""
        return {site.name: site.counts for site in self._sites.named.values() if site.name}

    def __iter__(self) -> Generator[Fused, None, None]:
        with closing(self._bursts()) as bursts:
            for burst in bursts:
                yield from burst
        if any(vars(self.counts).values()) or self._parser.text_lines:  # an empty stream just yields nothing
            self._require_packets()

    def _bursts(self) -> Generator[list[Fused], None, None]:
        """Yield lists of the decisions that came due together. The command prints each list in one write."""
        with ExitStack() as stack:
            inbox = Inbox()
            links = [stack.enter_context(open_link(port, self._baud)) for port in self._ports]
            publisher = stack.enter_context(Publisher(self._target, patient=not self._live)) if self._target else None
            subscription = stack.enter_context(self._subscription(self._source, inbox)) if self._source else None
            stack.callback(inbox.close)  # first, since their threads may be waiting for room in it
            for link in links:
                inbox.read_port(link)
            if self._stream:
                inbox.read_stream(self._stream)
            for burst in self._decided(inbox):
                for broker in filter(None, (publisher, subscription)):
                    broker.check()
                if publisher:
                    for fused in burst:
                        publisher.publish(fused.site or self.design.name, self._line(fused))
                if burst:
                    yield burst
            if publisher:
                publisher.finish()
            if self._sites.overwritten:
                raise InputError(self._sites.overwritten)

    def _subscription(self, source: Address, inbox: Inbox) -> Subscription:
        deliver = inbox.listen()
        return Subscription(source, lambda topic, message: deliver(topic, as_line(message, self._centre)))

    def _decided(self, inbox: Inbox) -> Iterator[list[Fused]]:
        sites, ticked = self._sites, 0.0
        for arrived, lines, source, backlog in inbox:
            yield from sites.receive(self._parser.uplinks(lines, source), arrived, inbox.recorded)
            if not (backlog or inbox.recorded) and abs(arrived - ticked) >= TICK_SECONDS:
                yield from sites.tick(ticked := arrived)
            if not backlog:
                yield sites.decide()
        yield from sites.flush()

    def _line(self, fused: Fused) -> str:
        """Format a decision as a line of JSON, as json.dumps would but much faster."""
        time, decision, score, symbols, missing = fused
        site = "" if fused.site is None else f'"site": {_quoted(fused.site)}, '
        return (
            f'{{{site}"time": {time}, "decision": {decision}, "score": {score}, "symbols": {symbols}, '
            f'"missing": [{", ".join(map(_quoted, missing))}], "label": {_quoted(self._labels[decision])}, '
            f'"alarm": {int(fused.alarm)}, "fault": {"null" if fused.fault is None else _quoted(fused.fault)}}}'
        )

    def _require_packets(self) -> None:
        """Raise an error that names the commonest cause, if no packet was usable.

        A packet of this design outweighs any number of others.
        """
        counts = self.counts
        if counts.accepted or counts.late or counts.clashed:
            return
        forms = 'give one a line: {"payload": "HEX"}, an uplink of The Things Stack or ChirpStack v4, or $HEX'
        causes = [
            (counts.no_site, "packet", "from devices in no site; match --sites or --site-pattern to their ids"),
            (
                counts.other_design,
                "packet",
                f"of another design, without the tag {self._centre.tag:04x}; give the design that the nodes run",
            ),
            (counts.no_payload, "uplink", "with no frm_payload or data; check the nodes, and any field_mask"),
            (counts.damaged + self._parser.text_lines, "line", f"with no valid packet; {forms}"),
        ]
        number, noun, cause = causes[0] if counts.no_site else max(causes)
        if number:
            raise InputError(f"nothing to decide from: {count(number, noun)} {cause}")
        if self._live:
            where = "the topic" if self._source else "the ports"
            raise DeviceError(f"nothing to decide from: no packet came; check the nodes, and {where}")
        raise InputError("nothing to decide from: the stream held no packet; check what feeds it")


def fuse(
    design: Design | StrPath,
    *,
    ports: Sequence[str] = (),
    stream: BinaryIO | None = None,
    baud: int = 115200,
    sites: StrPath | Mapping[str, str] | None = None,
    site_pattern: str | None = None,
    mqtt: str | None = None,
    publish: str | None = None,
    trusted_network: bool = False,
) -> Fusing:
    """Decide from a network's packets: on serial `ports`, as JSON lines on a binary `stream`, or from an `mqtt` URL.

    `sites` is a table of devices and their sites, and `site_pattern` finds the site in a device's id, as "{site}-*"
    does. `publish` is a topic, or a broker's URL with one, for the decisions. A password goes to another machine
    without TLS only with `trusted_network`.
    """
    loaded = as_design(design)
    if not node_programs(loaded):
        raise InputError("this design is not a whole network's; give the one made from a spec with [nodes.NAME] tables")
    if not ports and stream is None and mqtt is None:
        raise InputError("give some ports, a stream of JSON lines, or an MQTT broker")
    if isinstance(stream, io.TextIOBase):
        raise InputError('the stream gives text, not bytes; open it with "rb"')
    ports = [ports] if isinstance(ports, str) else ports
    if any(str(port).lower().startswith(("mqtt:", "mqtts:")) for port in ports):  # its error would show the password
        raise InputError("--port: a broker is not a port; give its URL to --mqtt")
    grouping = None if sites is None and site_pattern is None else Grouping(sites, site_pattern)
    source = None if mqtt is None else subscription_address(mqtt)
    target = None if publish is None else publishing_address(publish, source)
    if not trusted_network:
        for address in filter(None, (source, target)):
            refuse_clear_password(address)
    return Fusing(loaded, ports, stream, baud, grouping, source, target)
