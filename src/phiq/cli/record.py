from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import phiq
from phiq.cli.options import FrameworkOption, JsonFlag, PlatformOption, ToolchainOption, names
from phiq.cli.output import count, emit, say

if TYPE_CHECKING:
    from phiq.api.recording import Recorded


def command(
    port: Annotated[str, Option(metavar="URL", help="Serial port or pyserial URL.")],
    label: Annotated[str, Option(metavar="A,B", help="What is going on now. With several, the keys 1 to 9 choose.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The log to add to.")],
    rows: Annotated[int | None, Option(metavar="N", help="Stop after this many rows. Default: at Ctrl-C.")] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="Stop after this many seconds.")] = None,
    channels: Annotated[str, Option(metavar="A,B", help="Names for the numbers, if the device prints none.")] = "",
    baud: Annotated[int | None, Option(metavar="N", help="Baud rate. Default: the board's, or 115200.")] = None,
    timeout: Annotated[float, Option(metavar="S", help="Give up after this long with no row.")] = 15,
    pins: Annotated[str, Option(metavar="NAME=A0,...", help="First flash a firmware that prints these ADC pins.")] = "",
    sensors: Annotated[
        str, Option(metavar="NAME,...", help="First flash a firmware that prints these, such as mpu6050,dht22=D2.")
    ] = "",
    spec: Annotated[Path | None, Option(metavar="FILE", help="The same, for the sensors of this spec file.")] = None,
    board: Annotated[str | None, Option(metavar="NAME", help="The board to flash.")] = None,
    framework: FrameworkOption = None,
    platform: PlatformOption = None,
    period_ms: Annotated[
        int | None, Option(metavar="N", help="How often that firmware samples. Default: 100, or as suits the chips.")
    ] = None,
    adc_bits: Annotated[int | None, Option(metavar="N", help="Its ADC's width, on an Arduino core.")] = None,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Add labelled rows from a device to a log."""
    result = phiq.record(
        port,
        names(label),
        output,
        channels=names(channels),
        rows=rows,
        seconds=seconds,
        baud=baud,
        timeout=timeout,
        pins=names(pins),
        sensors=names(sensors),
        spec=spec,
        board=board,
        framework=framework,
        platform=platform,
        period_ms=period_ms,
        adc_bits=adc_bits,
        toolchain=toolchain,
    )
    emit(result, as_json, show)


def show(result: "Recorded") -> None:
    say(f"Added {count(result.rows, 'row')} of {', '.join(result.channels) or 'nothing'} to {result.output}.")
    if len(result.rows_by_label) > 1:
        say(f"Rows of each label: {', '.join(f'{label} {rows:,}' for label, rows in result.rows_by_label.items())}.")
    if result.skipped_lines:
        say(f"Left out {count(result.skipped_lines, 'line')} of other text, or with too few or too many numbers.")
