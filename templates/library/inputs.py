"""Names and describes a design's inputs for the library's header."""

from dataclasses import dataclass
from itertools import pairwise

from phiq.core.model.channels import CERTAIN, Channel
from phiq.core.model.design import Design
from phiq.core.model.features import Raw
from phiq.core.model.inputs import Input
from phiq.templates.ctext import factor
from phiq.templates.library.names import input_macros


@dataclass(frozen=True)
class NamedInput:
    input: Input
    channel: Channel | None
    """The channel that quantizes the input, or None if the design has a window, or learns its thresholds."""
    prefix: str
    macro: str
    interpolated: bool = False

    @property
    def index(self) -> str:
        return f"{self.prefix}_CH_{self.macro}"

    @property
    def title(self) -> str:
        name, unit = self.input.name, self.input.unit
        return f"{name}, in {unit}" if unit and not name.endswith((")", "]")) else name

    @property
    def example(self) -> str:
        scale, channel = self.input.scale, self.channel
        return repr(
            float(scale.show(channel.edges[len(channel.cuts)] if channel else min(max(scale.low, 0), scale.high)))
        )

    @property
    def scale(self) -> str:
        return factor(self.input.scale.gain)

    @property
    def offset(self) -> str:
        return factor(self.input.scale.offset)

    @property
    def intervals(self) -> list[str]:
        if not self.channel:
            return []
        if self.interpolated:
            readings = ", ".join(map(self.input.scale.show, self.channel.cuts))
            codes = ", ".join(map(str, self.channel.cuts))
            return [f"breakpoints at codes {codes}", f"which are {readings} {self.input.unit}".strip()]
        scale, edges = self.input.scale, [None, *self.channel.cuts, None]
        lines = []
        for symbol, (low, high) in zip(self.channel.symbols, pairwise(edges), strict=False):
            codes = f"{scale.low if low is None else low} to {scale.high if high is None else high - 1}"
            words = ("from", "below") if scale.gain > 0 else ("up to", "above")
            ends = [f"{w} {scale.show(t)}" for w, t in zip(words, (low, high), strict=True) if t is not None]
            readings = f"{', '.join(ends)} {self.input.unit}".strip() if ends else "any reading"
            lines.append(f"symbol {symbol}: codes {codes} ({readings})")
        if scale.missing is not None:
            lines.append(f"symbol {self.channel.symbols[-1]}: no reading")
        if dither := self.channel.dither:
            lines[dither.interval] += f", but symbol {dither.symbol} at random, {dither.chance} times in {CERTAIN}"
        return lines


def named_inputs(design: Design) -> list[NamedInput]:
    own = {} if design.learn else {c.name: c for c in design.channels if isinstance(c.feature, Raw)}
    rows = zip(design.inputs, input_macros(design), strict=True)
    return [
        NamedInput(each, own.get(each.name), design.name.upper(), macro, bool(design.target)) for each, macro in rows
    ]
