"""Designs that HIL loads into a loadable image. Together they use all that its interpreter has."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from phiq.core.formats.loadable import Image, parameters
from phiq.core.model.channels import Channel, Quantizer
from phiq.core.model.design import Design
from phiq.core.model.features import Feature
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.rules import Argmax, Cusum, Debounce, Hysteresis, Levels, Rule
from phiq.hil.targets.rig import Wiring

BYTE, WORD, LONG = 100, 5000, 1 << 20  # the largest scores, for entries of 1, 2 and 4 bytes


def _channel(feature: Feature, span: tuple[int, int], symbols: Sequence[int]) -> Channel:
    low, high = max(span[0], feature.scale.low), min(span[1], feature.scale.high)
    cuts = sorted({low + 1 + (high - low - 1) * (3 * k + 2) // (3 * len(symbols)) for k in range(len(symbols) - 1)})
    own = np.unique(symbols[: len(cuts) + 1], return_inverse=True)[1].tolist()
    if feature.scale.missing is not None:
        cuts, own = [*cuts, feature.scale.missing], [*own, max(own) + 1]
    return Channel(feature=feature, quantizer=Quantizer(thresholds=cuts, symbols=own))


def _rule(built_in: Rule, number: int, score: int) -> Rule:
    """Return a rule of the kind that the image has room for, with different constants for each `number`."""
    if isinstance(built_in, Hysteresis):
        return Hysteresis(rise=score + number, fall=score // 2, hold=2 + number)
    if isinstance(built_in, Cusum):
        return Cusum(offset=3 - 5 * number, limit=2 * score + number)
    return (Debounce(needed=2, window=3), Argmax(), Debounce(needed=3, window=19))[number]


def _design(
    built_in: Design, spans: Sequence[tuple[int, int]], number: int, most_inputs: int, symbols: Sequence[int]
) -> Design:
    """Make test design `number`: 0 has a pair table and a longer one, 1 normal modes if it can, 2 one-byte scores."""
    rng, count = np.random.default_rng(number), len(built_in.channels)
    used = list(dict.fromkeys([count - 1, 0, (count // 2 + number) % count]))[:most_inputs]
    channels = [
        _channel(each.feature, spans[k], (symbols if k == used[0] else (1, 0)) if k in used else (0,))
        for k, each in enumerate(built_in.channels)
    ]
    modes = number == 1 and built_in.fusion.classes == 2
    width, widest = 3 if modes else built_in.fusion.classes - 1, WORD if isinstance(built_in.rule, Cusum) else LONG
    scopes = (
        [(used[:2], widest), (used[::-1], BYTE), (used[-1:], WORD)],
        [(used[:2][::-1], WORD), (used[-1:], BYTE)],
        [(used[:1], BYTE // 2), (used[-2:], BYTE // 2)],
    )[number]
    tables = []
    for scope, largest in scopes:
        entries = math.prod(channels[k].levels for k in scope) * width
        tables.append(
            Table(channels=scope, scores=rng.permutation(np.linspace(-largest, largest, entries, dtype=int)).tolist())
        )
    bias = [WORD // 2 + k if modes else 7 - 11 * (k % 3) for k in range(width)]
    fusion = Fusion(bias=bias, tables=tables, modes=modes)
    return built_in.replace(
        channels=channels, fusion=fusion, rule=_rule(built_in.rule, number, scopes[0][1]), made=None
    )


def _with_comparisons(design: Design) -> Design:
    """Add a table over comparisons, which has up to two on each channel."""
    cuts = {c: range(1, each.levels)[-2:] for c, each in enumerate(design.channels) if len(each.cuts) > 0}
    if not cuts:
        return design
    count = math.prod(len(own) + 1 for own in cuts.values()) * design.fusion.width
    table = Table(channels=[*cuts], cuts=[*cuts.values()], scores=[37 * k % BYTE for k in range(count)])
    return design.replace(fusion=design.fusion.replace(tables=[*design.fusion.tables, table]))


def _filled(design: Design, capacity: int) -> Design:
    """Put tables of zeros before a design's own, so that those lie at the end of the image's capacity."""
    levels = design.channels[0].levels
    filler = Table(channels=[0], scores=[0] * levels * design.fusion.width)
    count = (capacity - len(parameters(design))) // (3 + len(filler.scores))
    return design.replace(fusion=design.fusion.replace(tables=[*[filler] * count, *design.fusion.tables]))


def _estimator(built_in: Design, spans: Sequence[tuple[int, int]], points: int) -> Design:
    """Make an estimator with a steep curve and, given two channels, a grid. Its range and levels are its own."""
    assert built_in.target and isinstance(built_in.rule, Levels)
    rng, last, channels = np.random.default_rng(points), len(spans) - 1, []
    for k, (channel, (low, high)) in enumerate(zip(built_in.channels, spans, strict=True)):
        cuts = np.linspace(max(low, channel.scale.low), min(high, channel.scale.high), points if k in (0, last) else 2)
        channels.append(Channel.interpolated(channel.feature, np.unique(cuts.astype(np.int64)).tolist()))
    tables = []
    for scope in ((0,), (last, 0)) if last else ((0,),):
        count = math.prod(len(channels[c].thresholds) for c in scope)
        tables.append(Table(channels=scope, scores=rng.integers(-30_000, 30_000, count).tolist()))
    rising = [500 * k - 7 for k in range(len(built_in.rule.thresholds))]
    return built_in.replace(
        channels=channels,
        fusion=Fusion(bias=[-321], tables=tables),
        rule=Levels(thresholds=rising, falling=[each - 300 for each in rising] or None),
        target=built_in.target.replace(scale=built_in.target.scale.replace(low=-25_000, high=40_000)),
        made=None,
    )


def other_designs(built_in: Design, wiring: Wiring, image: Image) -> Iterator[tuple[str, Design | None]]:
    """Yield each test's title, and the largest design of its kind that fits the image, or None."""
    spans = [(c.scale.low, c.scale.high) for c in built_in.channels] if built_in.window else wiring.ranges
    if built_in.target:
        estimators = (_estimator(built_in, spans, points) for points in (5, 3, 2))
        yield "other maps and levels", next((e for e in estimators if len(parameters(e)) <= image.capacity), None)
        return
    second = "normal modes" if built_in.fusion.classes == 2 else "scores of two bytes"
    first, capacity = "pair tables and comparisons" if image.takes_cuts else "pair tables", image.capacity
    for number, title in enumerate((first, second, "parameters that fill the image")):
        sizes = product((3, 2, 1), ((2, 0, 1, 0), (0, 1)))
        made = (_design(built_in, spans, number, inputs, symbols) for inputs, symbols in sizes)
        if number == 0 and image.takes_cuts:
            made = (_with_comparisons(each) for each in made)
        design = next((each for each in made if len(parameters(each)) <= capacity), None)
        yield title, _filled(design, capacity) if design and number == 2 else design
