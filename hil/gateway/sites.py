"""Many sites that run one design. Each has a gateway and a clock of its own, so none can disturb another."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields

from phiq.core.errors import InputError
from phiq.core.words import key
from phiq.hil.gateway.centre import Centre, Counts, Fused, Gateway, Period
from phiq.hil.gateway.collisions import CollisionDetector, Finding

logger = logging.getLogger(__name__)

MOST_SITES = 10_000
MOST_NAMED = 100  # devices that are in no site
LONGEST_NAME = 256
BURST = 2048  # periods that are decided at once
CROWD = 8  # packets per node in one period; no node sends so many
GRACE_SECONDS = 2.0  # before a pause in dated lines counts as time passing

Origin = tuple[str | None, ...]
"""A line's device id, and then the device's other names: an EUI, a topic or a port."""
Uplink = tuple[float | None, bytes | None, Origin]
"""A line's time in seconds, payload and origin. The payload is empty if damaged, and None if the uplink has none."""
Locate = Callable[[Sequence[str]], str | None]
"""A function that gives a site's name, given a device's names."""


@dataclass
class Tally(Counts):
    """The counts that the C centre also keeps, and three more that only this centre has."""

    no_payload: int = 0
    no_site: int = 0
    clashed: int = 0


class Site(Gateway):
    """One site's gateway, which also detects two devices that send as one node."""

    counts: Tally

    def __init__(self, centre: Centre, name: str | None) -> None:
        super().__init__(centre, name)
        self.counts, network = Tally(), centre.network
        self.lead: float | None = None
        """How far the times on the site's lines are ahead of our clock, in seconds. None until the site is heard."""
        self._detectors = [
            CollisionDetector(network.batch, network.heartbeat if node.quiet else 1) for node in network.nodes
        ]
        self._reported: set[int] = set()
        self._began: tuple[int | None, int] = None, 0

    def is_crowded(self) -> bool:
        """Whether so many packets have been dated in this period that they must have overwritten one another."""
        if self._began[0] != self._now:
            self._began = self._now, self.counts.accepted
        return self.counts.accepted - self._began[1] >= CROWD * len(self._nodes)

    def _admits(self, number: int, sequence: int, payload: bytes, period: int, device: str | None) -> bool:
        if (finding := self._detectors[number].hear(sequence, payload, period, device)) is None:
            return True
        if finding is Finding.STRAGGLER:
            self.counts.late += 1
            return False
        self._nodes[number].seen = 0  # so its sequence starts afresh, and its silence is not taken for quiet
        if finding is Finding.REPLACED:
            self.counts.reboots += 1
            return True
        self.counts.clashed += 1
        if number not in self._reported:
            self._report(number)
        return False

    def _report(self, number: int) -> None:
        rivals, node = self._detectors[number].rivals, self.centre.network.nodes[number].name
        assert rivals
        if isinstance(rivals[0], str):
            clash, ids = f"devices {rivals[0]!r} and {rivals[1]!r} both send as node {node}", ""
        else:
            clash = f"two devices send as node {node}, one at sequence number {rivals[0]} and one at {rivals[1]}"
            ids = ', and tell them apart by a "device" key, a topic or a port'
        if self.name is None:
            raise InputError(f"{clash}; group the devices into sites with --sites FILE or --site-pattern{ids}")
        logger.warning(f"{self.place}{clash}. It counts as missing while both do; move one to another site{ids}")
        self._reported.add(number)


class Sites:
    """Routes each uplink to its site's gateway. With no `locate`, there is one site, which has no name."""

    def __init__(self, centre: Centre, locate: Locate | None, listed: Iterable[str], live: bool) -> None:
        """If `live`, the `listed` sites, or the only site, are reported missing even before they are first heard."""
        self._centre, self._locate, self._live = centre, locate, live
        self._tag = centre.tag.to_bytes(2, "little")
        self._rest = Site(centre, None)
        """The only site or, with `locate`, a counter of the lines that belong to no site."""
        self.named = {key(name): Site(centre, name) for name in listed}
        self._routes: dict[Origin, Site] = {}
        self._strangers: set[str] = set()
        self._ready: list[Period] = []
        self.overwritten: str | None = None
        """The error message, once packets with no time have overwritten one another."""

    @property
    def counts(self) -> Tally:
        if not self._locate:
            return self._rest.counts
        every = [site.counts for site in (self._rest, *self.named.values())]
        return Tally(*(sum(getattr(each, field.name) for each in every) for field in fields(Tally)))

    def receive(self, uplinks: Iterable[Uplink], arrived: float, recorded: bool) -> Iterator[list[Fused]]:
        """Route uplinks to their sites, and yield decisions in batches of BURST. The rest are left for `decide`.

        `arrived` is in seconds by our clock, and `recorded` says that the uplinks come from a file.
        """
        routes, tag, nowhere = self._routes, self._tag, self._rest if self._locate else None
        for when, payload, origin in uplinks:
            if not payload or payload[:2] != tag:  # so its time is not to be trusted
                self._count_unread(payload, origin)
                continue
            site = routes.get(origin) or self._route(origin)
            if site is nowhere:
                site.counts.no_site += 1
                continue
            if when is None:
                site.lead = site.lead or 0.0
                when = arrived + site.lead
                if not self.overwritten and site.is_crowded():
                    self._report_crowd(site, recorded)
            else:
                site.lead = when - arrived
            if site.is_due(now := round(1000 * when)):
                yield from self._gather(site.due(now))
            site.receive(payload, now, origin[0])

    def tick(self, now: float) -> Iterator[list[Fused]]:
        """Advance the sites' clocks and yield full batches of decisions. Lines before `now` must be received first."""
        for site in self._deciding():
            if site.lead is not None or self._live:
                now_ms = int(1000 * (now + site.lead - GRACE_SECONDS if site.lead else now))
                if site.is_due(now_ms):
                    yield from self._gather(site.due(now_ms))

    def flush(self) -> Iterator[list[Fused]]:
        for site in self._deciding():
            yield from self._gather(site.waiting())
        yield self.decide()

    def decide(self) -> list[Fused]:
        ready, self._ready = self._ready, []
        return self._centre.decide(ready)

    def _deciding(self) -> Iterable[Site]:
        return self.named.values() if self._locate else [self._rest]

    def _gather(self, periods: Iterable[Period]) -> Iterator[list[Fused]]:
        for period in periods:
            self._ready.append(period)
            if len(self._ready) >= BURST:
                yield self.decide()

    def _report_crowd(self, site: Site, recorded: bool) -> None:
        fault = f"{site.place}packets with no time come faster than the nodes send, so they overwrite one another"
        message = f'{fault}; to replay a capture, give each its time, as in {{"time": 12.5, "payload": "HEX"}}'
        if recorded:
            raise InputError(message)
        logger.warning(fault)  # a live source may only have stalled, so it goes on
        self.overwritten = message

    def _count_unread(self, payload: bytes | None, origin: Origin) -> None:
        """Count an empty or foreign payload. This creates no site, as other kinds of device may share the stream."""
        site = self._routes.get(origin) or self.named.get(key(self._site_name(origin) or ""), self._rest)
        if payload is None:
            site.counts.no_payload += 1
        else:
            site.receive(payload, 0)

    def _site_name(self, origin: Origin) -> str | None:
        return self._locate([name for name in origin if name]) if self._locate else None

    def _route(self, origin: Origin) -> Site:
        name, site = self._site_name(origin), self._rest
        if name and key(name) not in self.named and len(self.named) < MOST_SITES:
            self.named[key(name)] = Site(self._centre, name)
        if name and key(name) in self.named:
            site = self.named[key(name)]
        elif self._locate:
            self._name_stranger(origin, f"would pass the limit of {MOST_SITES:,} sites" if name else "is in no site")
        # Ids may come and go for ever, and must not fill the memory.
        if len(self._routes) > 1000 + 2 * len(self.named) * len(self._centre.layouts):
            self._routes.clear()
        self._routes[origin] = site
        return site

    def _name_stranger(self, origin: Origin, why: str) -> None:
        who = next((repr(name) for name in origin if name), "a line with no device id")
        if who not in self._strangers and len(self._strangers) < MOST_NAMED:
            self._strangers.add(who)
            last = ". Any more such devices are not named" if len(self._strangers) == MOST_NAMED else ""
            logger.warning(f"{who} {why}, so its packets are only counted{last}")
