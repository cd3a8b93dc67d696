"""Calibration and loading of estimators and of designs with a window, whose inputs are corrected code by code."""

import re

import numpy as np
import pytest
from estimators import windowed, wired
from waveforms import design_of, every_feature, inputs_of, window_for

import phiq
from phiq.core import reference
from phiq.core.formats.fits import FINE
from phiq.core.model.correction import corrected
from phiq.core.model.rules import Levels
from phiq.core.model.setup import Setup
from support import with_fusion, write_log

Y = 'y*/"'


def small(length=16):
    inputs = inputs_of(pins=("A0", "A1"))
    return design_of(list(every_feature(inputs, window_for(inputs, length), [(1, 1)]))[::7])


def points(folder, references=(200, 800)):
    """This unit's x reads 10% low from 30 codes up, and its y runs backwards."""
    own = np.array(references)
    codes = np.r_[30 + 0.9 * own, 1000 - own]
    return write_log(folder / "points.csv", channel=np.repeat(["x", Y], len(own)), reference=[*own, *own], code=codes)


@pytest.mark.parametrize("knots", [((100, 150), (900, 1000)), ((0, 990), (300, 800.5), (1000, 20))])
def test_a_correction_is_the_nearest_code_to_the_fit(knots):
    design = wired().replace(fits=[[(round(FINE * x), round(FINE * y)) for x, y in knots], []])
    nominal, own = np.transpose(sorted(knots, key=lambda knot: knot[1]))
    codes = np.repeat(np.arange(own[0], own[-1], dtype=int)[:, None], 2, axis=1)
    found = corrected(design, codes)
    assert np.abs(found[:, 0] - np.interp(codes[:, 0], own, nominal)).max() < 0.52
    assert (found[:, 1] == codes[:, 1]).all()


def test_a_calibrated_unit_estimates_what_the_designs_own_would(tmp_path):
    phiq.generate(design := wired(), tmp_path, calibration=True)
    with pytest.raises(phiq.InputError, match="room for 10"):
        phiq.calibrate(tmp_path, unit="a", points=points(tmp_path, range(200, 900, 100)), method="piecewise")
    done = phiq.calibrate(tmp_path, unit="a", points=points(tmp_path), force=True)
    assert done.passed and done.hil.vectors > 1000, done.record.failures
    with phiq.connect(tmp_path) as mote:
        found = mote.ask({"x": 30 + 0.9 * 300, Y: 1000 - 400})
    assert found.score == reference.answer(design, np.array([[300, 400]])).estimate[0]


@pytest.mark.parametrize(
    ("design", "change"),
    [
        (wired(), {"rule": Levels(thresholds=(-100, 300), falling=(-130, 0))}),
        (small(), {"channels": small().channels[:2]}),
    ],
    ids=["estimator", "window"],
)
def test_a_unit_keeps_its_fit_when_it_loads_another_design(tmp_path, design, change):
    phiq.generate(design, tmp_path, loadable=True)
    assert phiq.calibrate(tmp_path, unit="a", points=points(tmp_path)).passed
    new = with_fusion(design, tables=design.fusion.tables[:2]).replace(**change)
    loaded = phiq.load(tmp_path, new)
    assert loaded.passed, (loaded.hil.failures, loaded.hil.suspect)
    assert (loaded.unit, loaded.previous_hash) == ("a", design.hash) and loaded.design_hash != design.hash
    assert "calibration" in loaded.hil.stages and loaded.hil.calibration.startswith("calibrated")


def test_what_an_image_cannot_load(tmp_path):
    for old, new, words in [
        (wired(), wired(levels=1), "with 1 level, where"),
        (wired(), wired().replace(target=wired().target.replace(unit="ppm")), "ppm"),
        (small(), small(length=32), "another length"),
        (with_fusion(small(), tables=()).replace(channels=small().channels[:-1]), small(), "needs the feature"),
        (wired(), windowed(), "it has a window"),
    ]:
        phiq.generate(old, tmp_path, loadable=True, force=True)
        with pytest.raises(phiq.InputError, match=words):
            phiq.load(tmp_path, new)
    with pytest.raises(phiq.InputError, match="sleeps between windows"):
        phiq.generate(
            small().replace(setup=Setup(low_power=True, every_ms=9000)), tmp_path, calibration=True, force=True
        )


def test_records_work_on_an_uno(tmp_path):
    phiq.generate(wired(), tmp_path, board="uno", loadable=True)
    verdict = phiq.verify(tmp_path, only="live")
    assert verdict.passed and "calibration" in verdict.stages, verdict.failures


@pytest.mark.parametrize(
    ("design", "old", "new"), [(wired(), r" \+ UNITY / 2", ""), (small(), "    codes = corrected;", "")]
)
def test_a_planted_fault_in_the_correction_fails(tmp_path, design, old, new):
    source = phiq.generate(design, tmp_path, calibration=True).library / "mote.c"
    source.write_text(re.sub(old, new, source.read_text()))
    assert "correct its codes" in phiq.verify(tmp_path, only="live").failures[0].text


@pytest.mark.parametrize("task", [{"label": "state"}, {"anomaly": True, "label": "state"}], ids=["classes", "anomaly"])
def test_a_design_for_a_loadable_image_keeps_its_window_and_features(tmp_path, task):
    def log(name, gain):
        state = np.arange(3200) // 320 % 2
        noise = np.random.default_rng(gain).normal(0, 1, 3200)
        return write_log(
            tmp_path / name, x=np.rint(noise * 20 * (1 + gain * state)), state=np.array(["ok", "fault"])[state]
        )

    old = phiq.design(log("old.csv", 2), window=32, hop=16, rate=100, tune=False, features="x: spread, x: mean", **task)
    phiq.generate(old, tmp_path / "out", loadable=True)
    new = phiq.design(log("new.csv", 3), shape=tmp_path / "out", tune=False, label="state", anomaly="anomaly" in task)
    assert new.window == old.window and new.hash != old.hash
    assert [each.feature for each in new.channels] == [each.feature for each in old.channels]
    assert phiq.evaluate(new, tmp_path / "new.csv").error < 0.2
    with pytest.raises(phiq.InputError, match="window of 32 samples cannot change"):
        phiq.design(tmp_path / "new.csv", shape=tmp_path / "out", window=64)
