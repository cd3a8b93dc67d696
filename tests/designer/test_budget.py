"""Designs under a budget, against what avr-gcc builds and simavr runs."""

import json
import re
from functools import partial

import numpy as np
import pytest
from waveforms import tones

import phiq
from phiq.core.formats.loadable import parameters
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.reference.costs import design_cost
from phiq.wording import sentences
from support import cli, design, write_log

NODES = {"a": {"channels": ["ch0", "ch1", "ch2"]}, "b": {"channels": ["ch3", "ch4", "ch5"], "send_bits": 2}}


def interacting(classes=2, rows=1500, channels=6):
    """A log on which more thresholds and tables keep helping."""
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1, (rows, max(channels, 5)))
    level = np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] * x[:, 3] + x[:, 4] / 2 + x[:, 0] + rng.normal(0, 0.2, rows)
    labels = Labels.of("label", [(str(k),) for k in range(classes)])
    found = np.searchsorted(np.quantile(level, np.arange(1, classes) / classes), level)
    return Log.of(tuple(f"ch{c}" for c in range(channels)), np.rint(500 + 100 * x[:, :channels]), labels, found, None)


def saved(log, path):
    return write_log(path, **dict(zip(log.names, log.readings.T, strict=True)), alarm=log.classes)


def normal(folder):
    rng = np.random.default_rng(0)
    readings = np.rint(rng.uniform(200, 800, (4, 4))[rng.integers(0, 4, 400)] + rng.normal(0, 8, (400, 4)))
    return write_log(folder / "normal.csv", **{f"ch{c}": own for c, own in enumerate(readings.T)})


KINDS = {
    "readings": lambda _: design(interacting(), max_flash=600, max_cycles=200),
    "a rule": lambda _: design(interacting(), max_flash=600, max_ram=8, missing=True, debounce="3/5"),
    "classes": lambda _: design(interacting(4), max_flash=700, max_cycles=900, tune=False, bits=4),
    "a window": lambda _: design(tones((29, 35, 118)), window=64, rate=100, max_flash=900, max_cycles=90, tune=False),
    "anomalies": lambda folder: phiq.design(normal(folder), anomaly=True, max_flash=500, tune=False),
    "a network": lambda _: design(interacting(), max_flash=750, nodes=NODES, tune=False),
}
BUDGETS = {"readings": (600, 200), "a rule": (600, 0), "classes": (700, 900), "a window": (900, 90)}
BUDGETS |= {"anomalies": (500, 0), "a network": (750, 0)}


@pytest.mark.parametrize("kind", KINDS)
def test_the_built_decision_uses_its_budget_and_keeps_to_it(kind, tmp_path):
    made, (flash, cycles) = KINDS[kind](tmp_path), BUDGETS[kind]
    phiq.generate(made, out := tmp_path / "out", board="uno", force=True)
    whole = phiq.build(out)
    built = max(each.decision_flash_bytes for each in (whole, *whole.parts.values()))
    assert (
        flash / 2
        < built
        <= design_cost(made).flash
        <= min(flash, (1.25 if made.window or made.network else 1.12) * built)
    )
    if cycles:
        timed = phiq.verify(out, only="waves" if made.window else "signals").cycles
        assert cycles / 2 < (timed.mean if made.window else timed.worst) <= cycles


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tune": False, "fusion": "table"},
        {"tune": False, "bits": 5, "channels": 1},
        {"hysteresis": True},
        {"nodes": NODES},
    ],
)
@pytest.mark.parametrize("key", ["max_flash", "max_cycles"])
def test_too_small_a_budget_names_one_that_works(key, options):
    options = dict(options)
    log = interacting(rows=300, channels=options.pop("channels", 6))
    with pytest.raises(phiq.InputError, match=f"--{key.replace('_', '-')} allows 5 ") as refusal:
        design(log, **options, **{key: 5})
    least = int(re.search(r"the least is ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    made = design(log, **options, **{key: least})
    assert getattr(design_cost(made), key[4:]) <= least and made.channels[0].thresholds


def test_too_little_flash_for_a_window_or_an_anomaly_names_enough(tmp_path):
    waves, quiet = tones(repeats=2), normal(tmp_path)
    for make in (partial(design, waves, window=32, tune=False), partial(phiq.design, quiet, anomaly=True, tune=False)):
        with pytest.raises(phiq.InputError, match=r"the least is \d+") as refusal:
            make(max_flash=20)
        least = int(re.search(r"the least is (\d+)", str(refusal.value))[1])
        assert design_cost(make(max_flash=least)).flash <= least


def test_too_few_cycles_for_a_window_names_just_enough():
    make = partial(design, tones(repeats=2), window=32, tune=False)
    with pytest.raises(phiq.InputError, match="the cheapest design needs") as refusal:
        make(max_cycles=5)
    least = int(re.search(r"needs (\d+) cycles", str(refusal.value))[1])
    assert 1.05 * design_cost(make(max_cycles=least)).cycles <= least
    with pytest.raises(phiq.InputError, match=f"needs {least} cycles"):
        make(max_cycles=least - 1)


def test_a_budget_for_the_whole_image_steers_the_search(tmp_path):
    made = design(interacting(), budget={"flash": 5500, "ram": 320, "cycles": 300})
    phiq.generate(made, tmp_path, board="uno", force=True)
    built = phiq.build(tmp_path)
    assert not built.over_budget and built.flash_bytes > 5000


def test_the_frontier_has_the_design_and_its_flags_give_what_they_say(tmp_path):
    log = saved(interacting(), tmp_path / "log.csv")
    done = cli("design", log, "--label", "alarm", "--max-flash", 700, "-o", file := tmp_path / "design.json")
    *smaller, chosen = (made := phiq.load_design(file)).made.frontier
    assert chosen.chosen and (chosen.flash, chosen.cycles) == design_cost(made)[:2]
    assert np.all(np.diff([each.flash for each in (*smaller, chosen)]) > 0)
    assert np.all(np.diff([each.error for each in smaller]) < 0)
    down, up = map(int, re.findall(r"--max-flash (\d+)", done.out))
    errors = [phiq.design(log, label="alarm", max_flash=n).made.held_out.error for n in (down, up)]
    assert errors[0] == pytest.approx(smaller[-1].error, abs=0.03) and errors[0] > made.made.held_out.error > errors[1]
    page = phiq.report(made, log, tmp_path / "report.html").read_text()
    assert "Error against bytes of flash" in page and page.count('<circle class="other"') == 2 * len(smaller)
    assert any(table.cuts for table in made.fusion.tables) and re.search(r"<th>0-\d+[<,]", page)


def test_a_design_with_room_to_spare_does_not_ask_for_more():
    assert "try --max" not in " ".join(sentences.cost_lines(design(interacting(channels=1))))


@pytest.mark.parametrize("flag", ["calibration", "loadable"])
def test_run_fits_the_store_and_generate_names_a_flag_that_does(flag, tmp_path, monkeypatch):
    monkeypatch.setattr("phiq.api.pipeline.verify", lambda *_, **__: None)
    monkeypatch.setattr("phiq.api.pipeline.report", lambda *_, **__: None)
    log, options = (
        saved(interacting(rows=400, channels=9), tmp_path / "log.csv"),
        {"label": "alarm", "tune": False, "bits": 5},
    )
    with pytest.raises(phiq.InputError, match=r"--max-flash \d+") as refusal:
        phiq.generate(phiq.design(log, **options), tmp_path / "a", board="uno", force=True, **{flag: True})
    flash = int(re.search(r"--max-flash (\d+)", str(refusal.value))[1])
    phiq.generate(phiq.design(log, max_flash=flash, **options), tmp_path / "a", board="uno", force=True, **{flag: True})
    made = phiq.run(log, tmp_path / "b", board="uno", force=True, **options, **{flag: True}).design
    assert sum(len(each.thresholds) for each in made.channels) > 30


def test_a_shaped_design_has_no_cuts_for_an_image_that_is_too_old(tmp_path):
    log, out = saved(interacting(), tmp_path / "log.csv"), tmp_path / "out"
    phiq.generate(phiq.design(log, label="alarm", tune=False), out, loadable=True)
    manifest = json.loads((out / ".phiq.json").read_text())
    new = phiq.design(log, shape=out)
    assert any(table.cuts for table in new.fusion.tables) and len(parameters(new)) <= manifest["capacity"]
    del manifest["takes_cuts"]
    (out / ".phiq.json").write_text(json.dumps(manifest))
    assert not any(table.cuts for table in phiq.design(log, shape=out).fusion.tables)


def test_a_tight_budget_that_the_best_design_meets_gives_that_design(tmp_path):
    level = np.arange(800) // 20 % 8
    codes = np.random.default_rng(0).normal(100 + 110 * level, 12).astype(int)
    log = write_log(tmp_path / "log.csv", x=codes, state=[f"pos{each}" for each in level])
    free = design_cost(phiq.design(log, label="state"))
    for limit in ({"max_cycles": free.cycles + 10}, {"max_flash": free.flash + 10}):
        assert phiq.design(log, label="state", **limit).made.held_out.error < 0.02
    starved = phiq.design(log, label="state", max_cycles=free.cycles - 40).made
    assert starved.verdict != "ready" and "allow more with --max-cycles" in starved.reasons[0].advice
