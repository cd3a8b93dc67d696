"""Estimators on devices: every route gives the reference's bits, and planted faults fail."""

import re
import subprocess
import time

import numpy as np
import pytest
from estimators import over, windowed, wired

import phiq
from phiq.api.monitoring import Live
from phiq.cli import monitor
from phiq.core import reference
from phiq.core.formats import lines
from phiq.core.model.fusion import Table
from phiq.core.model.inputs import Scale
from phiq.core.model.setup import Setup
from support import CODE_TYPES, chip_design, random_estimator

INT16 = CODE_TYPES[3]


def check(design, folder, **options):
    phiq.generate(design, folder, **options)
    verdict = phiq.verify(folder)
    assert verdict.passed, (verdict.suspect, verdict.failures, *verdict.first_mismatches[:1])
    return verdict


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(CODE_TYPES)), ids=str)
def test_each_type_of_code_is_exact_on_the_host(tmp_path, seed, kind):
    design = random_estimator(seed, kind, levels=seed % 3, missing=seed % 3 == 1, reach=(8000, 32767)[seed % 2])
    verdict = check(design, tmp_path)
    coverage = verdict.coverage
    assert (coverage.entries_reached, coverage.thresholds_crossed) == (coverage.entries, coverage.thresholds)
    assert "live" in verdict.stages and not verdict.unreached.decisions


@pytest.mark.parametrize(
    ("board", "design"),
    [
        ("uno", wired()),
        ("uno", random_estimator(1, INT16, channels=4, points=9, pairs=2, missing=True, reach=14000)),
        ("microbit", random_estimator(2, CODE_TYPES[5], levels=1)),
        ("host", windowed()),
    ],
    ids=["wired", "signed and missing", "32 bits", "window"],
)
def test_a_node_passes_with_its_live_stages(tmp_path, board, design):
    assert "live" in check(design, tmp_path, board=board).stages


def test_named_sensors_and_low_power(tmp_path):
    chips = chip_design()
    points = [[-9000, 0, 20000], [-100, 100]]
    design = over([c.feature for c in chips.channels], points, setup=Setup(period_ms=100, low_power=True))
    assert {"bus", "boot"} <= set(check(design, tmp_path, board="uno").stages)


@pytest.mark.parametrize("design", [random_estimator(3, INT16, levels=2, missing=True), windowed(levels=0).unwired()])
def test_micropython_gives_the_same_bits(tmp_path, design):
    check(design, tmp_path, framework="micropython")


def bump(found):
    return f"{found[1]}{(int(found[2], 16) + 1) % 256:02X}"


@pytest.mark.parametrize(
    ("file", "pattern", "change", "blamed"),
    [
        ("lib/mote/mote.c", r"(0x5A, 0x00, 0x)(..)", bump, "the entry for x at code 90"),
        (
            "lib/mote/mote.c",
            r"(columns, by.*?0x5A, 0x00, 0x.., 0x.., 0x.., 0x.., 0x)(..)",
            bump,
            "x between codes 90 and 500",
        ),
        ("lib/mote/mote.c", r"sum >= high \? high", "sum == high ? high", "the clip"),
        ("lib/mote/mote.c", r">= 2 \? 88", ">= 2 ? 87", "falling threshold of level 2"),
        ("lib/mote/mote.c", r": -175\)", ": -174)", "rising threshold of level 1"),
        ("lib/mote/mote.c", r"code > end", "code >= end", "the flag"),
        ("src/main.c", r"place == 2", "place == 1", "it printed"),
    ],
)
def test_a_planted_fault_fails(tmp_path, file, pattern, change, blamed):
    design = wired()
    curve = Table(channels=(0,), cuts=((1, 2, 4),), scores=[-600, 40, 900])  # its own axis keeps it out of the grid
    phiq.generate(design.replace(fusion={"bias": [9], "tables": [*design.fusion.tables, curve]}).unwired(), tmp_path)
    text, changes = re.subn(pattern, change, (tmp_path / file).read_text(), count=1, flags=re.S)
    assert changes
    (tmp_path / file).write_text(text)
    verdict = phiq.verify(tmp_path)
    assert not verdict.passed
    assert blamed in (verdict.suspect or verdict.failures[0]).text


@pytest.mark.parametrize(("gain", "code", "text"), [(100, -5, "-0.05"), (0.01, -12, "-1200"), (1e6, 31, "0.000031")])
def test_the_node_and_the_monitor_show_the_number_in_its_unit(tmp_path, gain, code, text):
    design = wired(levels=0)
    target = design.target.replace(scale=Scale(gain=gain, low=-700, high=700))
    design = design.replace(target=target, fusion={"bias": [code], "tables": []})
    assert lines.estimate(design, (code, True)) == f"{text},1,"
    phiq.generate(design, tmp_path)
    with phiq.connect(tmp_path) as mote:
        mote.set({"x": 500, 'y*/"': 800})
        assert mote.advance(1)[-1] == f"500,800,{text},1,0"
        live = Live({"x": 500}, mote.ask({"x": 500, 'y*/"': 800}))
    assert monitor._line(live, design, "decision") == f"x    500  CO {text} mg/m³  outside the logged range"


def test_esphome_publishes_the_number_the_flag_and_the_level(tmp_path):
    assert check(wired().unwired(), tmp_path, framework="esphome").checked == "node"
    config = subprocess.run(["esphome", "config", tmp_path / "mote.yaml"], capture_output=True, text=True, check=True)
    assert "unit_of_measurement: mg/m³" in config.stdout and "accuracy_decimals: 2" in config.stdout


def test_the_emulator_gives_the_number_that_its_node_prints(tmp_path):
    phiq.generate(design := wired(setup=Setup(period_ms=20)), tmp_path)
    with phiq.emulate(tmp_path, readings={"x": 300, 'y*/"': 800}) as node:
        deadline = time.monotonic() + 20
        while not (found := node.answer) and time.monotonic() < deadline:
            time.sleep(0.02)
    due = reference.answer(design, np.array([[300, 800]]))
    assert (found.estimate, found.outside, found.decision) == (due.estimate[0] / 100, True, due.decision[0])
