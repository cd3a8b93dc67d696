"""What several test folders share: public logs, known answers and random designs."""

import io
import json
import math
import os
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from phiq.cli import main
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.features import Raw
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.integers import IntType
from phiq.core.model.labels import Labels
from phiq.core.model.network import Network, Node
from phiq.core.model.program import node_programs
from phiq.core.model.rules import Levels
from phiq.core.model.sensors import Sensor
from phiq.core.model.setup import Setup
from phiq.designer.pipeline import design_log
from phiq.designer.problem.sample import Sample
from phiq.firmware.sensors.wired import WiredChip

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("PHIQ_DATA", ROOT.parent / "shared" / "data"))
KNOWN = json.loads((ROOT / "tests" / "known_answers.json").read_text())
CODE_TYPES = [IntType(bits, signed) for bits in (8, 16, 32) for signed in (False, True)]
FUSIONS = ["additive", "table", "pairs"]

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public logs are absent; set PHIQ_DATA")


def with_fusion(design, **changes):
    return design.replace(fusion=design.fusion.replace(**changes))


def with_input(channel, **changes):
    return channel.replace(feature={"input": channel.feature.input.replace(**changes)})


def random_channel(rng, name, kind, most_levels):
    """Thresholds favour the ends of the type and byte edges. A symbol may own several intervals."""
    awkward = [kind.low + 1, kind.high, -1, 0, 1, 127, 128, 255, 256, 32767, 32768, 65536]
    pool = [code for code in awkward if kind.low < code <= kind.high]
    pool += rng.integers(kind.low + 1, kind.high, 24, endpoint=True).tolist()
    levels = int(rng.integers(2, most_levels + 1))
    symbols = list(range(levels))
    if rng.random() < 0.4:
        symbols = rng.permutation(symbols + rng.integers(0, levels, 2).tolist()).tolist()
    thresholds = sorted(rng.choice(sorted(set(pool)), len(symbols) - 1, replace=False).tolist())
    return Channel.raw(Input(name=name, scale=Scale(low=kind.low, high=kind.high)), thresholds, symbols)


def random_design(seed, kind=CODE_TYPES[2], fusion="additive", name="mote"):
    """A valid design whose scores need 8, 16 or 32 bits, and which makes both decisions."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2 if fusion == "pairs" else 1, 5))
    channels = [random_channel(rng, f"ch{i}", kind, 4 if fusion == "table" else 8) for i in range(count)]
    scopes = [tuple(range(count))] if fusion == "table" else [(i,) for i in range(count)]
    if fusion == "pairs":
        scopes += [tuple(rng.choice(count, 2, replace=False).tolist()) for _ in range(2)]
    reach = int(rng.choice([120, 32000, 2**31 - 1])) // (2 * len(scopes))
    tables = []
    for scope in scopes:
        scores = rng.integers(-reach, reach, math.prod(channels[i].levels for i in scope))
        scores[:2] = -reach, reach
        tables.append(Table(channels=scope, scores=rng.permutation(scores).tolist()))
    bias = int(rng.integers(-reach // 4, reach // 4))
    return Design(name=name, channels=channels, fusion=Fusion(bias=[bias], tables=tables))


def random_estimator(seed, kind=CODE_TYPES[2], channels=3, points=5, pairs=1, levels=0, missing=False, reach=8000):
    """A valid estimator of "CO", to two decimals, with a curve for each channel and `pairs` grids.

    Each channel has 2 to `points` breakpoints, near and far apart. The sum can pass both ends of the target's range.
    """
    rng = np.random.default_rng(seed)
    scale = Scale(low=kind.low, high=kind.high - missing, missing=kind.high if missing else None)
    own = []
    for c in range(channels):
        start = int(rng.integers(scale.low, scale.high - 200))
        pool = {scale.low, scale.high, start, start + 1, *(start + rng.integers(2, 200, 3)).tolist()}
        pool |= set(rng.integers(scale.low, scale.high, points).tolist())
        chosen = sorted(rng.choice(sorted(pool), int(rng.integers(2, points + 1)), replace=False).tolist())
        own.append(Channel.interpolated(Raw(input=Input(name=f"ch{c}", scale=scale)), chosen))
    tables = []
    for scope in [(c,) for c in range(channels)] + [(c + 1, c) for c in range(pairs)]:
        count = math.prod(len(own[c].thresholds) for c in scope)
        tables.append(Table(channels=scope, scores=rng.integers(-reach, reach, count).tolist()))
    rising = [reach * (2 * k + 1 - levels) // (2 * levels) for k in range(levels)]
    return Design(
        name="mote",
        labels=Labels.of_levels("CO", [each / 100 for each in rising]),
        channels=own,
        fusion=Fusion(bias=[reach // 9], tables=tables),
        rule=Levels(thresholds=rising, falling=[each - reach // (4 * levels) for each in rising] or None),
        target=Input(name="CO", unit="mg/m³", scale=Scale(gain=100, low=-reach, high=reach)),
    )


def wired_design(first="A0", second="A1", top=1023, **more):
    """It alarms when `heat` is at least 600 and `smoke` at least 300."""
    channels = [
        Channel.raw(Input(name=name, pin=pin, scale=Scale(low=0, high=top)), [threshold], [0, 1])
        for name, pin, threshold in (("heat", first, 600), ("smoke", second, 300))
    ]
    tables = [Table(channels=[c], scores=[0, 2]) for c in (0, 1)]
    return Design(name="fire", channels=channels, fusion=Fusion(bias=[-3], tables=tables), **more)


def chip_design(quantities=("mpu6050.ax", "mpu6050.gz"), **setup):
    """It alarms when every input is above two thirds of its chip's range."""
    setup, channels = Setup(**{"period_ms": 100} | setup), []
    for name, quantity in (each.split(".") for each in quantities):
        wired = WiredChip(name, (setup.sensors or {}).get(name, Sensor()), 1000 * setup.period_ms)
        scale, unit = wired.scale(quantity), wired.part_of(quantity).unit
        own = Input(name=f"{name}_{quantity}", unit=unit, scale=scale, sensor=f"{name}.{quantity}")
        channels.append(Channel.raw(own, [(scale.low + 2 * scale.high) // 3], [0, 1]))
    tables = [Table(channels=[c], scores=[0, 2]) for c in range(len(channels))]
    return Design(
        name="mote", channels=channels, fusion=Fusion(bias=(1 - 2 * len(tables),), tables=tables), setup=setup
    )


def random_network(seed, batch=5, silent=False, **more):
    """Three nodes over interleaved channels. The last channel has no bits, and only says whether it works."""
    rng, scale = np.random.default_rng(seed), Scale(low=0, high=1023, missing=65535)
    channels = []
    for k, levels in enumerate([*rng.integers(2, 10, 5).tolist(), 1]):
        cuts = sorted(rng.choice(np.arange(1, 1024), levels - 1, replace=False).tolist())
        channels.append(Channel.raw(Input(name=f'c{k}"\u2028</', scale=scale), [*cuts, 65535], range(levels + 1)))
    scopes = [(0, 1), (2,), (4, 3), (5,)]
    tables = [
        Table(channels=s, scores=rng.integers(-50, 50, math.prod(channels[c].levels for c in s)).tolist())
        for s in scopes
    ]
    own = {"a": (3, 0), "b-2": (1,), "c": (2, 4, 5)}
    nodes = [
        Node(name=name, channels=c, quiet=(0,) * len(c) if silent and name != "a" else None) for name, c in own.items()
    ]
    network = Network(nodes=nodes, batch=1 if silent else batch, heartbeat=4)
    return Design(name="net", channels=channels, fusion=Fusion(bias=[0], tables=tables), network=network, **more)


def node_program(design, number):
    return list(node_programs(design).values())[number]


def as_printed(fused):
    """The fields of the line that `phiq fuse` prints for a decision of `random_network`."""
    return {**fused._asdict(), "label": str(fused.decision), "alarm": int(fused.alarm), "fault": fused.fault}


def fuzz_effort(runs):
    """libFuzzer's flags: so many seeded runs, unless `make fuzz` gives a time."""
    seconds = os.environ.get("PHIQ_FUZZ_SECONDS")
    return [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]


def cli(*args):
    """Run the command line in this process. Returns its exit code, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(arg) for arg in args])
    return SimpleNamespace(code=ended.value.code, out=out.getvalue(), err=err.getvalue())


def sample_of(plus, minus):
    """Joint masses as a Sample: each axis is a channel, and each index along it a code."""
    plus, minus = np.asarray(plus, float), np.asarray(minus, float)
    codes = np.argwhere(np.ones(plus.shape))
    positive = np.repeat([True, False], plus.size)
    return Sample(np.vstack([codes, codes]), positive, np.r_[plus.ravel(), minus.ravel()])


def log_of(readings, positive, files=None):
    readings = np.asarray(readings, float).reshape(len(positive), -1)
    names = tuple(f"ch{i}" for i in range(readings.shape[1]))
    return Log.of(names, readings, Labels(), np.asarray(positive, bool), None if files is None else np.asarray(files))


def counted_log(plus, minus):
    """One channel, with so many positive and negative rows at each code."""
    codes = [np.repeat(np.arange(len(counts)), np.asarray(counts, int)) for counts in (plus, minus)]
    return log_of(np.concatenate(codes), np.repeat([True, False], list(map(len, codes))))


def design(log, assess=False, **options):
    return design_log(log, Spec(**options), assess=assess, jobs=None)


def write_log(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def several_sums(seed, width=3, modes=False, kind=CODE_TYPES[2], channels=3, reach=40, pairs=1, **more):
    """A design with `width` + 1 classes, or with `width` normal modes. Small scores make ties."""
    rng = np.random.default_rng(seed)
    own = [random_channel(rng, f"ch{i}", kind, 4) for i in range(channels)]
    scopes = [(i,) for i in range(channels)] + [(i + 1, i) for i in range(pairs)]
    tables = [
        Table(channels=s, scores=rng.integers(-reach, reach, width * math.prod(own[i].levels for i in s)).tolist())
        for s in scopes
    ]
    bias = (rng.integers(-reach // 8, reach // 8 + 1, width) + modes * reach).tolist()
    names = ["0", "1"] if modes else ["calm", 'a,"b"??/°', "=1+1", *(f"gas {k}" for k in range(3, width + 1))]
    labels, fusion = (
        Labels.of("gas", [[name] for name in names[: width + 1]]),
        Fusion(bias=bias, tables=tables, modes=modes),
    )
    return Design(name="mote", labels=labels, channels=own, fusion=fusion, **more)
