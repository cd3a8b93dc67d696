"""`phiq fuse`."""

import signal
import sys
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from typer import Exit

import phiq
from phiq.cli.flags import DESIGN, JSON, Flag, command
from phiq.cli.output import complain, emit
from phiq.core.errors import InputError
from phiq.core.words import count

_RARE = ("no_payload", "no_site", "clashed")


@command(
    DESIGN,
    Flag("--port URL", list[str], "A port with packets; repeat it for several. Default: standard input.", "ports"),
    Flag("--baud N", int, "The ports' baud rate. Default: 115200.", least=1),
    Flag("--mqtt URL", str, "Subscribe to mqtt[s]://USER@HOST/TOPIC, with the password in PHIQ_MQTT_PASSWORD."),
    Flag("--sites FILE", Path, "A table of device and site. Each site is decided apart."),
    Flag("--site-pattern PATTERN", str, "Where the site is in a device's id or topic, as in '{site}-*'."),
    Flag("--publish TOPIC", str, "Publish the decisions, as to 'phiq/{site}'. For another broker, give a URL."),
    Flag("--trusted-network", bool, "Let a password go to another machine in clear, over mqtt://."),
    JSON._replace(help="Print just the counts at the end, as one JSON object."),
)
def fuse(as_json: bool, **options: Any) -> None:
    """Be a network's fusion centre: packets in, and a line of JSON for each period out."""
    if not options.keys() & {"ports", "mqtt"}:
        if sys.stdin is None:
            raise InputError("standard input is closed; pipe the packets in, or give --port or --mqtt")
        # Unbuffered, because Python cannot exit while a thread waits in a buffered read.
        options["stream"] = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    fusing = phiq.fuse(**options)
    periods, alarms = Counter[str | None](), Counter[str | None]()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a service that is stopped gives its counts
    with suppress(KeyboardInterrupt), closing(fusing._bursts()) as bursts:
        for burst in bursts:
            periods.update([fused.site for fused in burst])
            alarms.update([fused.site for fused in burst if fused.alarm])
            if not as_json:
                sys.stdout.write("\n".join(map(fusing._line, burst)) + "\n")
    fusing._require_packets()
    by_site = {
        name: {"periods": periods[name], "alarms": alarms[name], **vars(counts)}
        for name, counts in sorted(fusing.sites.items())
    }
    totals = {"periods": periods.total(), "alarms": alarms.total(), **vars(fusing.counts)}
    emit({**totals, "sites": by_site}, as_json, ())
    if not as_json:
        _show(totals, by_site)
    if clashes := [repr(name) for name, counts in by_site.items() if counts["clashed"]]:
        complain(f"error: two devices sent as one node in {', '.join(clashes)}; put each device in its right site")
        raise Exit(InputError.exit_code)


def _summary(periods: int, alarms: int, **packets: int) -> str:
    shown = {name: number for name, number in packets.items() if number or name not in _RARE}
    counts = ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in shown.items())
    return f"{count(periods, 'period')}, {alarms:,} with an alarm. Packets: {counts}."


def _show(totals: dict[str, int], by_site: dict[str, dict[str, int]]) -> None:
    lines = [
        f"{name if name.isprintable() else repr(name)}: {'never heard. ' * (not own['accepted'])}{_summary(**own)}"
        for name, own in by_site.items()
    ]
    complain("\n".join([*lines, f"In all, {count(len(lines), 'site')}: " * bool(lines) + _summary(**totals)]))
