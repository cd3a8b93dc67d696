"""Predicted costs against what `phiq build` and `phiq hil` report for an Uno."""

import importlib
import subprocess

import numpy as np
import pytest
from comparisons import compared_design
from micropython_designs import dithered, windowed

import phiq
from phiq.core import reference
from phiq.core.model.channels import Channel
from phiq.core.model.cost import decision_cost, unit_prices
from phiq.core.model.features import Raw
from phiq.core.model.fusion import Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.program import program_of
from phiq.core.model.rules import Cusum, Debounce, Hysteresis
from phiq.core.model.windows.flash import window_flash
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions
from support import ROOT, random_estimator

STEADY = Hysteresis(rise=300, fall=40, hold=3)
VOTE = Debounce(needed=2, window=9)
DESIGNS = {
    "comparisons": lambda: compared_design(1, 10, (6, 6), tables=13, depth=(5, 6), own=1),
    "additive": lambda: compared_design(2, 5, (3, 7), tables=0, own=1),
    "with a rule": lambda: compared_design(3, 5, (3, 7), tables=6, depth=(3, 5), rule=STEADY),
    "estimator": lambda: random_estimator(4, channels=5, points=9, levels=2, missing=True, reach=3000),
    "six classes": lambda: compared_design(4, 6, (3, 9), tables=20, depth=(3, 3), width=5),
}


def built(design, folder):
    phiq.generate(design, folder, board="uno")
    verdict = phiq.verify(folder, only="signals")
    assert verdict.passed
    return phiq.build(folder).decision_flash_bytes, verdict.cycles.worst


@pytest.mark.parametrize("kind", DESIGNS)
def test_a_prediction_is_at_most_a_tenth_over_and_is_not_under(kind, tmp_path):
    design = DESIGNS[kind]()
    (flash, cycles), cost = built(design, tmp_path), decision_cost(design)
    assert flash <= cost.flash <= 1.1 * flash and cycles <= cost.cycles <= 1.1 * cycles
    assert kind != "comparisons" or (flash <= 2048 and cycles <= 600)


def test_a_window_and_its_decision_add_up_to_the_build(tmp_path):
    design = windowed(3, [(1, 1)], length=64)
    phiq.generate(design, tmp_path, board="uno")
    flash = phiq.build(tmp_path).decision_flash_bytes
    assert flash <= window_flash(design.window_features) + decision_cost(design).flash <= 1.25 * flash


@pytest.mark.parametrize(
    ("width", "rule"),
    [(1, STEADY), (3, STEADY), (1, VOTE), (3, VOTE), (1, Cusum(offset=0, limit=9)), (1, None)],
)
def test_the_ram_is_the_size_of_the_state(width, rule):
    design = compared_design(0, width=width, rule=rule)
    design = design if rule else dithered(design)
    header = render_library(program_of(design), CodeOptions())["mote.h"]
    check = f"char exact[sizeof(mote_state_t) == {decision_cost(design).ram} ? 1 : -1];"
    subprocess.run(["avr-gcc", "-fsyntax-only", "-xc", "-"], input=header + check, text=True, check=True)


@pytest.mark.parametrize("kind", ["comparisons", "with a rule", "six classes"])
def test_unit_prices_add_up_to_about_the_prediction(kind):
    design = DESIGNS[kind]()
    width = design.fusion.width
    prices = unit_prices(width, 2, remembers=design.remembers)
    total = prices.base
    for count in (len(channel.thresholds) for channel in design.channels):
        total = total + prices.channel + count * prices.threshold + count.bit_length() * prices.depth
    for table in design.fusion.tables:
        if table.is_own:
            total += prices.own_table + len(table.scores) // width * prices.own_entry
        else:
            total += prices.table + len(design.comparisons(table)) * prices.comparison
            total += len(table.scores) // width * prices.entry
    assert total == pytest.approx(decision_cost(design)[:2], rel=0.15)


def test_seven_curves_of_nine_breakpoints_and_a_grid_fit_their_budget(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    rng, scale = np.random.default_rng(0), Scale(low=0, high=4095)
    points = 100 + np.outer(100 + 60 * np.arange(7), np.arange(9))
    channels = [Channel.interpolated(Raw(input=Input(name=f"c{c}", scale=scale)), points[c].tolist()) for c in range(7)]
    scopes = [*((c,) for c in range(7)), (0, 1)]
    tables = [Table(channels=each, scores=rng.integers(-3000, 3000, 9 ** len(each)).tolist()) for each in scopes]
    design = random_estimator(0, reach=9000).replace(channels=channels, fusion={"bias": [5], "tables": tables})
    codes = np.vstack([points.T - 1, points.T, points.T + 33])
    files = render_library(program_of(design), CodeOptions())
    cost = importlib.import_module("on_avr").cost(files, "mote_estimate", codes)
    assert (cost.decisions == reference.answer(design, codes).estimate % 256).all()
    assert cost.flash <= 1024 and cost.cycles.max() <= 1500
