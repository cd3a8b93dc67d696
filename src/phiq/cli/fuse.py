import json
import signal
import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

import phiq
from phiq.cli.options import DesignArgument
from phiq.cli.output import complain, count, emit
from phiq.core.errors import InputError


def command(
    design: DesignArgument,
    port: Annotated[
        list[str] | None,
        Option(metavar="URL", help="A port with packets; repeat it for several. Default: standard input."),
    ] = None,
    baud: Annotated[int, Option(metavar="N", min=1)] = 115200,
    as_json: Annotated[bool, Option("--json", help="Print just the counts at the end, as one JSON object.")] = False,
) -> None:
    """Be a network's fusion centre: packets in, and a line of JSON for each period out."""
    if not port and sys.stdin is None:
        raise InputError("standard input is closed; pipe the packets in, or give a --port")
    # Unbuffered, because Python cannot exit while a thread waits in a buffered read.
    stream = None if port else getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    fusing, periods, alarms = phiq.fuse(design, ports=port or (), stream=stream, baud=baud), 0, 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a service that is stopped gives its counts
    labels = fusing.design.labels.names
    try:
        with suppress(KeyboardInterrupt):
            for fused in fusing:
                periods, alarms = periods + 1, alarms + fused.decision
                if not as_json:
                    print(json.dumps({**fused._asdict(), "label": labels[fused.decision]}), flush=True)
    except InputError as error:
        if not isinstance(error.__cause__, BrokenPipeError):  # piped into `head`, an endless stream just ends
            raise
    counts = ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in vars(fusing.counts).items())
    summary = f"{count(periods, 'period')}, {alarms:,} with an alarm. Packets: {counts}."
    emit({"periods": periods, "alarms": alarms, **vars(fusing.counts)}, as_json, lambda _: complain(summary))
