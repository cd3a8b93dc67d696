"""A cost for a sensor: which are kept, and what each is said to buy."""

import numpy as np
import pytest

import phiq
from phiq.core.formats.design_file import design_text
from support import DATA, cli, design, log_of, needs_data, write_log

RNG = np.random.default_rng(0)
ALARM = np.arange(600) // 10 % 2 == 1
SHARP = 100 * ALARM + RNG.integers(0, 50, 600)
ROUGH = 100 * (ALARM ^ (np.arange(600) % 5 == 0)) + RNG.integers(0, 50, 600)  # wrong on every fifth row


@pytest.mark.parametrize(("cost", "kept"), [(15, True), (25, False)])
def test_a_sensor_is_kept_if_it_saves_more_than_it_costs(tmp_path, cost, kept):
    log = write_log(tmp_path / "log.csv", sharp=SHARP, rough=ROUGH, label=ALARM.astype(int))
    (tmp_path / "s.toml").write_text(f"bits = 1\ntune = false\n[channel.Sharp]\ncost = {cost}\n")
    done = cli("design", log, "--spec", tmp_path / "s.toml", "-o", tmp_path / "d.json")
    made = phiq.load_design(tmp_path / "d.json")
    (worth,) = made.made.sensors
    assert ("sharp" in [each.name for each in made.inputs], worth.kept) == (kept, kept)
    assert (worth.error_with, worth.error_without) == pytest.approx((0, 0.2))
    assert "20.0" in done.out and "Not needed: sharp" not in done.out
    assert "points saved" in phiq.report(made, output=tmp_path / "r.html").read_text()
    phiq.generate(made, tmp_path / "out", spec=tmp_path / "s.toml")


def test_one_dear_sensor_does_not_just_give_way_to_its_twin():
    dear = {"ch0": {"cost": 30}, "ch1": {"cost": 30}, "ch2": {"cost": 1}}
    made = design(log_of(np.c_[SHARP, SHARP + 1, ROUGH], ALARM), bits=1, total_bits=1, tune=False, channel=dear)
    assert [each.name for each in made.inputs] == ["ch2"] and made.made.unused == ("ch0", "ch1")
    assert made.made.sensors[-1].error_without is None


def test_no_cost_changes_nothing():
    log = log_of(np.c_[SHARP, ROUGH], ALARM)
    assert design_text(design(log, tune=False, channel={"ch0": {"cost": 0}})) == design_text(design(log, tune=False))
    with pytest.raises(phiq.InputError, match="cannot be combined with a channel's cost"):
        phiq.design("log.csv", anomaly=True, channel={"ch0": {"cost": 1}})


@needs_data
def test_occupancy_does_without_a_dear_light_sensor():
    made = phiq.design(DATA / "occupancy" / "datatraining.txt", label="Occupancy", channel={"Light": {"cost": 50}})
    (light,) = made.made.sensors
    assert "Light" not in [each.name for each in made.inputs]
    assert light.error_without == pytest.approx(made.made.held_out.error, rel=1e-4)
    assert light.error_without > 2 * light.error_with
