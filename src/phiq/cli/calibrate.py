from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

import phiq
from phiq.cli import hil
from phiq.cli.options import JsonFlag, PortOption, ProjectArgument, ToolchainOption, names
from phiq.cli.output import ask, emit, say, table
from phiq.cli.source import load_source
from phiq.core.formats.design_file import as_design

if TYPE_CHECKING:
    from phiq.api.calibrating import Calibrated
    from phiq.core.formats.calibration import Fitted
    from phiq.core.model.channels import Channel
    from phiq.core.model.design import Design


def command(
    directory: ProjectArgument,
    port: PortOption = None,
    unit: Annotated[str | None, Option(metavar="NAME", help="Its serial number. Default: the one it has.")] = None,
    points: Annotated[
        Path | None, Option(metavar="FILE", help="A table of channel, reference and maybe code; or an earlier record.")
    ] = None,
    source: Annotated[
        str | None, Option(metavar="FILE.py:FUNCTION", help="Call function(channel, reference) to set each point.")
    ] = None,
    method: Annotated[Literal["linear", "piecewise"], Option(help="Gain and offset, or a curve.")] = "linear",
    skip: Annotated[str, Option(metavar="A,B", help="Leave these channels as designed.")] = "",
    samples: Annotated[int, Option(metavar="N", help="Codes to read at each point.")] = 32,
    reference: Annotated[str, Option(metavar="TEXT", help="The reference instrument, for the record.")] = "",
    conditions: Annotated[str, Option(metavar="TEXT", help="Temperature and the like, for the record.")] = "",
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit one unit's sensors to references, and store its own thresholds on it."""
    result = phiq.calibrate(
        directory,
        port=port,
        unit=unit,
        points=points,
        source=load_source(source)[0] if source else None,
        prompt=ask,
        method=method,
        skip=names(skip),
        samples=samples,
        reference=reference,
        conditions=conditions,
        toolchain=toolchain,
    )
    emit(result, as_json, lambda _: show(result, as_design(directory)))
    if result.hil and not result.hil.passed:
        raise Exit(1)


def _codes(figure: float | None) -> str:
    return "not measured" if figure is None else f"{figure:.2f} codes"


def _show_channel(channel: "Fitted", nominal: "Channel") -> None:
    if not channel.points:
        say(f"{channel.name}: left as designed")
        return
    say(f"{channel.name}: the best straight line is code = reading * {channel.gain:.6g} {channel.offset:+.6g}")
    pairs = zip(channel.points, channel.residuals, strict=True)
    say(
        table(
            [
                ("reference", "mean code", "residual"),
                *((f"{p.reference:g}", f"{p.mean:.2f}", f"{r:+.2f}") for p, r in pairs),
            ]
        )
    )
    say(f"  Noise: {_codes(channel.noise)}. Hysteresis: {_codes(channel.hysteresis)}.")
    unit = f" {channel.reading_unit}".rstrip()
    say(f"  Worst error: {channel.before:,.4g}{unit} before, {channel.after:.3g}{unit} after.")
    say(f"  Thresholds, in this unit's codes: {', '.join(map(str, channel.thresholds[: len(nominal.cuts)]))}")
    for warning in channel.warnings:
        say(f"  WARNING: {warning}.")


def show(result: "Calibrated", design: "Design") -> None:
    for channel, nominal in zip(result.record.channels, design.channels, strict=True):
        _show_channel(channel, nominal)
    say()
    if result.hil:
        hil.show(result.hil)
    for flag in result.flags:
        say(f"WARNING: {flag}.")
    say(f"Unit {result.record.unit}: its record is {result.record_file}, and its certificate {result.certificate}.")
    if result.build:
        say(f"This board has no store, so the unit has a build of its own. Next: phiq flash {result.build}")
