"""A Design as a stand-alone C library: NAME.h and NAME.c."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise
from typing import Any

from phiq.core.formats import slots
from phiq.core.model.channels import CERTAIN, Channel
from phiq.core.model.design import Design
from phiq.core.model.integers import narrowest
from phiq.core.runtime.reference import INCREMENT, MULTIPLIER
from phiq.templates.ctext import factor, literal
from phiq.templates.library.names import channel_macros
from phiq.templates.library.styles import Calibrated, Compact, Fast, Style
from phiq.templates.network.wire import Wire
from phiq.templates.options import Options
from phiq.templates.render import render


@dataclass(frozen=True)
class Described:
    """A channel as the header explains it."""

    channel: Channel
    macro: str
    index: str

    @property
    def example(self) -> str:
        return repr(float(self.channel.scale.show(self.channel.edges[len(self.channel.cuts)])))

    @property
    def scale(self) -> str:
        return factor(self.channel.scale.gain)

    @property
    def offset(self) -> str:
        return factor(self.channel.scale.offset)

    @property
    def intervals(self) -> list[str]:
        scale, edges = self.channel.scale, [None, *self.channel.cuts, None]
        lines = []
        for symbol, (low, high) in zip(self.channel.symbols, pairwise(edges), strict=False):
            codes = f"{scale.low if low is None else low} to {scale.high if high is None else high - 1}"
            words = ("from", "below") if scale.gain > 0 else ("up to", "above")
            ends = [f"{w} {scale.show(t)}" for w, t in zip(words, (low, high), strict=True) if t is not None]
            readings = f"{', '.join(ends)} {self.channel.unit}".strip() if ends else "any reading"
            lines.append(f"symbol {symbol}: codes {codes} ({readings})")
        if scale.missing is not None:
            lines.append(f"symbol {self.channel.symbols[-1]}: no reading")
        if dither := self.channel.dither:
            lines[dither.interval] += f", but symbol {dither.symbol} at random, {dither.chance} times in {CERTAIN}"
        return lines

    @property
    def dither_tests(self) -> list[str]:
        assert self.channel.dither
        k, thresholds = self.channel.dither.interval, self.channel.thresholds
        return [f">= {literal(t)}" for t in thresholds[:k][-1:]] + [f"< {literal(t)}" for t in thresholds[k:][:1]]


def describe(design: Design, options: Options) -> dict[str, Any]:
    """What every template of C knows of a design."""
    macros, upper = channel_macros(design), design.name.upper()
    channels = [Described(c, macro, f"{upper}_CH_{macro}") for c, macro in zip(design.channels, macros, strict=True)]
    return vars(options) | {
        "design": design,
        "name": design.name,
        "NAME": upper,
        "channels": channels,
        "version": version("phiq"),
        "no_reading": design.no_reading and literal(design.no_reading),
        "wire": Wire(design) if design.part else None,
        "stepped": design.stateful or options.calibration,
    }


def choose_style(design: Design, options: Options) -> Style:
    return (Calibrated if options.calibration else Fast if options.optimize == "speed" else Compact)(
        design, channel_macros(design)
    )


def render_packaging(design: Design, options: Options) -> dict[str, str]:
    """What makes the folder a library for PlatformIO and for the Arduino IDE."""
    name, summary = design.name, f"The decision code of phiq design {design.hash}."
    common = {"name": name, "version": "1.0.0"}
    manifest = common | {"description": summary, "keywords": ["sensor"], "frameworks": "*", "platforms": "*"}
    properties = common | {
        "author": "phiq",
        "maintainer": "phiq",
        "sentence": summary,
        "paragraph": f"{name}.h is the manual.",
        "category": "Data Processing",
        "url": "",
        "architectures": "*",
        "includes": f"{name}.h",
    }
    return {
        "library.json": json.dumps(manifest, indent=2) + "\n",
        "library.properties": "".join(f"{key}={value}\n" for key, value in properties.items()),
        "examples/Decide/Decide.ino": render("example.ino.j2", **describe(design, options)),
    }


def render_library(design: Design, options: Options) -> dict[str, str]:
    """Each file's text, by its name."""
    context = describe(design, options) | {
        "slots": slots,
        "clamp": (
            literal(design.code_type.low),
            literal(design.no_reading - 1 if design.no_reading else design.code_type.high),
        ),
        "multiplier": MULTIPLIER,
        "increment": INCREMENT,
        "history": narrowest(0, (1 << design.debounce.window) - 1) if design.debounce else None,
        "style": choose_style(design, options),
    }
    stems = {design.name: "library"} | ({f"{design.name}_centre": "centre"} if design.is_centre else {})
    return {f"{stem}.{kind}": render(f"{stems[stem]}.{kind}.j2", **context) for stem in stems for kind in "hc"}
