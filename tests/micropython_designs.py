"""Designs of every kind that a MicroPython module can be, and running a script beside one's module."""

import subprocess

from comparisons import compared_design
from waveforms import design_of, every_feature, inputs_of, window_for

from phiq.core.model.channels import Channel, Dither
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.rules import MAX_MARGIN, MAX_SUM, Cusum, Debounce, Hysteresis
from phiq.core.model.windows.features import Signal, Statistic
from support import CODE_TYPES, random_design, several_sums

SMALL = 2**30 - 1


def micropython(folder, script, *flags):
    done = subprocess.run(["micropython", *flags, "-c", script], cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scaled(design, reach):
    """With scores whose sum may come close to `reach`, and no further."""
    entries = [design.fusion.bias, *(table.scores for table in design.fusion.tables)]
    most = sum(max(map(abs, each)) for each in entries)
    tables = [table.replace(scores=[int(s * reach / most) for s in table.scores]) for table in design.fusion.tables]
    return design.replace(fusion=Fusion(bias=[int(design.fusion.bias[0] * reach / most)], tables=tables))


def dithered(design):
    channels = [
        c.replace(quantizer=c.quantizer.replace(dither=Dither(interval=k % len(c.symbols), symbol=1, chance=30000)))
        for k, c in enumerate(design.channels)
    ]
    return design.replace(channels=channels)


def with_missing(missing):
    scale = Scale(gain=2.5, offset=-7, low=0, high=1023, missing=missing)
    channels = [Channel.raw(Input(name=name, scale=scale), [400, missing], [0, 1, 2]) for name in ("3v3", "b")]
    tables = [Table(channels=[0], scores=[-4, 5, 0]), Table(channels=[1], scores=[-2, 3, 1])]
    return Design(name="mote", channels=channels, fusion=Fusion(bias=[0], tables=tables))


def long_table():
    scale = Scale(low=0, high=255)
    channels = [Channel.raw(Input(name=name, scale=scale), range(10, 200, 10), range(20)) for name in "ab"]
    table = Table(channels=[1, 0], scores=[k * 7919 % 2001 - 1000 for k in range(400)])
    return Design(name="mote", channels=channels, fusion=Fusion(bias=[0], tables=[table]))


def windowed(kind, rates, classes=3, rule=None, **shape):
    inputs = inputs_of(CODE_TYPES[kind])
    design = design_of(every_feature(inputs, window_for(inputs, **shape), rates), classes)
    return design.replace(rule=rule) if rule else design


def wide_codes():
    """Its trigger sees codes whose difference is no small integer, and its signal is as wide as may be."""
    inputs = inputs_of(CODE_TYPES[5])
    signal, window = Signal(input=inputs[0], low=-(2**29), high=2**29 - 1), window_for(inputs, 16, quiet=2)
    return design_of([Statistic(kind=kind, signals=[signal], window=window) for kind in ("mean", "range")], 2)


def two_classes(seed, kind=2, fusion="additive", reach=100, **more):
    return scaled(random_design(seed, CODE_TYPES[kind], fusion), reach).replace(**more)


DESIGNS = {
    "additive": lambda: two_classes(0, 5, reach=SMALL - 1),
    "one channel": lambda: two_classes(11, 0),
    "pairs": lambda: two_classes(2, 4, "pairs", 30000),
    "table": lambda: two_classes(3, 1, "table"),
    "long table": long_table,
    "missing": lambda: with_missing(65535),
    "missing in 32 bits": lambda: with_missing(2**32 - 1),
    "dither": lambda: dithered(two_classes(4, 3)),
    "debounce": lambda: two_classes(5, rule=Debounce(needed=15, window=32)),
    "hysteresis": lambda: two_classes(6, rule=Hysteresis(rise=40, fall=90, hold=3)),
    "hold": lambda: two_classes(6, rule=Hysteresis(hold=4)),
    "widest margins": lambda: two_classes(7, reach=SMALL - 1, rule=Hysteresis(rise=MAX_MARGIN, fall=MAX_MARGIN)),
    "cusum": lambda: two_classes(7, rule=Cusum(offset=-3, limit=60)),
    "widest cusum": lambda: two_classes(7, reach=30000, rule=Cusum(offset=-MAX_SUM, limit=MAX_SUM)),
    "classes": lambda: several_sums(0, 5),
    "debounced classes": lambda: several_sums(1, rule=Debounce(needed=2, window=4)),
    "steady classes": lambda: several_sums(1, rule=Hysteresis(rise=30, fall=12, hold=2)),
    "comparisons": lambda: compared_design(0),
    "compared classes": lambda: compared_design(1, width=3),
    "summed windows": lambda: windowed(0, [(1, 1)], 2, Cusum(offset=0, limit=9), length=8),
    "modes": lambda: several_sums(2, modes=True),
    "hops": lambda: windowed(0, [(1, 1), (1, 4)], 2, length=19, hop=7),
    "gaps": lambda: windowed(3, [(1, 1), (4, 1), (1, 4)], rule=Debounce(needed=2, window=3), length=64, hop=90),
    "long window": lambda: windowed(2, [(1, 1), (1, 16)], length=300),
    "trigger": lambda: windowed(1, [(1, 1)], length=32, quiet=5),
    "wide codes": wide_codes,
}
