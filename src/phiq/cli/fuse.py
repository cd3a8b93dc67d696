import signal
import sys
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import phiq
from phiq.cli.options import DesignArgument
from phiq.cli.output import complain, count, emit
from phiq.core.errors import InputError

_RARE = ("no_payload", "no_site", "clashed")


def command(
    design: DesignArgument,
    port: Annotated[
        list[str] | None,
        Option(metavar="URL", help="A port with packets; repeat it for several. Default: standard input."),
    ] = None,
    baud: Annotated[int, Option(metavar="N", min=1)] = 115200,
    mqtt: Annotated[
        str | None,
        Option(metavar="URL", help="Subscribe to mqtt[s]://USER@HOST/TOPIC, with the password in PHIQ_MQTT_PASSWORD."),
    ] = None,
    sites: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of device and site. Each site is decided apart."),
    ] = None,
    site_pattern: Annotated[
        str | None, Option(metavar="PATTERN", help="Where the site is in a device's id or topic, as in '{site}-*'.")
    ] = None,
    publish: Annotated[
        str | None,
        Option(metavar="TOPIC", help="Publish the decisions, as to 'phiq/{site}'. For another broker, give a URL."),
    ] = None,
    trusted_network: Annotated[
        bool, Option("--trusted-network", help="Let a password go to another machine in clear, over mqtt://.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print just the counts at the end, as one JSON object.")] = False,
) -> None:
    """Be a network's fusion centre: packets in, and a line of JSON for each period out."""
    stream = None
    if not port and mqtt is None:
        if sys.stdin is None:
            raise InputError("standard input is closed; pipe the packets in, or give --port or --mqtt")
        # Unbuffered, because Python cannot exit while a thread waits in a buffered read.
        stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    fusing = phiq.fuse(
        design,
        ports=port or (),
        stream=stream,
        baud=baud,
        sites=sites,
        site_pattern=site_pattern,
        mqtt=mqtt,
        publish=publish,
        trusted_network=trusted_network,
    )
    periods, alarms = Counter[str | None](), Counter[str | None]()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a service that is stopped gives its counts
    with suppress(KeyboardInterrupt), closing(fusing._bursts()) as bursts:
        for burst in bursts:
            periods.update([fused.site for fused in burst])
            alarms.update([fused.site for fused in burst if fused.decision])
            if not as_json:
                sys.stdout.write("\n".join(map(fusing._line, burst)) + "\n")
    fusing._require_packets()
    by_site = {
        name: {"periods": periods[name], "alarms": alarms[name], **vars(counts)}
        for name, counts in sorted(fusing.sites.items())
    }
    totals = {"periods": periods.total(), "alarms": alarms.total(), **vars(fusing.counts)}
    emit({**totals, "sites": by_site}, as_json, lambda _: _show(totals, by_site))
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
