"""The threshold and the figures of a node that sleeps between windows."""

import numpy as np
import pytest
from sleeping import bursts, waking, write_wrist

import phiq
from phiq.core.model.program import program_of
from phiq.core.reference.schedule import taken_windows
from phiq.core.reference.windowing import by_name
from phiq.firmware.boards.battery import estimate
from phiq.firmware.boards.table import BOARDS
from support import chip_design

QUICK = {"label": "label", "window": "0.2s", "features": "mpu6050.ay (g): range"}
PUNCHES = [("idle", 200, 0), ("punch", 100, 1.5)] * 6


def stepped(wake, axes, length):
    """The starts of a node's windows, by a state machine that takes one sample at a time."""
    starts, row, stride = [], 0, round(wake.period_ms / 10)
    while row < len(axes):
        held = axes[row]
        while row < len(axes) and abs(axes[row] - held).max() <= wake.threshold:
            held, row = axes[row] if wake.compares == "previous" else held, row + stride
        if row >= len(axes):
            break
        row, moved = row + round(wake.start_ms / 10), True
        while moved:
            starts.append(row)
            row += length
            moved = any(abs(each - axes[row]).max() > wake.threshold for each in axes[row : row + length // 4])
        row += length // 4
    return starts


@pytest.mark.parametrize("chip", ["mpu6050", "lsm6dsox"])
def test_the_reference_takes_the_windows_that_a_state_machine_does(chip):
    design, rng = waking(chip), np.random.default_rng(0)
    sizes = np.repeat(rng.choice([20, 20, 3000], 200), rng.integers(1, 400, 200))
    codes = np.vstack([np.rint(sizes[:, None] * rng.normal(size=(len(sizes), 3))), np.zeros((99, 3))]).astype(int)
    taken = taken_windows(design, by_name(design.inputs, codes), np.zeros(len(codes), int))
    assert len(taken.cut) > 100
    assert taken.cut.starts.tolist() == stepped(design.setup.wake, codes, 16)


def test_the_threshold_lies_between_rest_and_the_gentlest_motion(tmp_path):
    log = write_wrist(tmp_path / "log.csv", [*PUNCHES, *[("idle", 33, 0), ("wave", 100, 0.4)] * 12], noise=0.02)
    design = phiq.design(log, wake_on_motion=True, alarm_classes="punch", **QUICK)
    assert 0.1 < 0.032 * design.setup.wake.steps < 0.3
    assert design.made.held_out.error < 0.15
    assert [each.sensor for each in design.inputs] == ["mpu6050.ax", "mpu6050.ay", "mpu6050.az"]
    phiq.save_design(design, file := tmp_path / "design.json")
    assert phiq.load_design(file).setup == design.setup
    still = write_wrist(tmp_path / "still.csv", [("idle", 300, 0)], noise=0.02)
    assert phiq.predict(file, still).empty


def test_events_that_it_sleeps_through_are_missed(tmp_path):
    log = write_wrist(tmp_path / "log.csv", PUNCHES, noise=0.01)
    # Bursts begin at 0, 2, 4, ... s, so they meet the punches at 2, 8 and 14 s, and hold each for a second too long.
    design = phiq.design(log, every="2s", **QUICK)
    for rates in (design.made.held_out, phiq.evaluate(design, log)):
        assert (rates.events.total, rates.events.caught) == (6, 3)
        assert (rates.miss, rates.false_alarm) == pytest.approx((0.5, 0.25))
    assert (design.made.sleep.error_awake, design.made.sleep.awake) == pytest.approx((0, 0.1))
    assert "sleeps through" in design.made.reasons[0].why
    assert phiq.predict(design, log).decision.tolist() == [0, 1, 0] * 3

    gentle = write_wrist(tmp_path / "gentle.csv", [("idle", 200, 0), ("punch", 100, 0.05)] * 2)
    assert phiq.evaluate(phiq.design(log, wake_on_motion=True, **QUICK), gentle).miss == 1


def test_a_log_that_is_too_brief_for_the_schedule_makes_a_design_doubtful(tmp_path):
    made = phiq.design(write_wrist(tmp_path / "log.csv", PUNCHES), every="1min", **QUICK).made
    assert (made.verdict, made.held_out.miss, made.sleep.windows) == ("doubtful", 1, 1)
    assert "Shorten --every" in made.reasons[0].advice


def test_a_rule_steps_only_on_the_windows_that_are_taken(tmp_path):
    log = write_wrist(tmp_path / "log.csv", [("idle", 400, 0), ("punch", 400, 1.5)] * 3, noise=0.01)
    design = phiq.design(log, every="1s", debounce="2/2", **QUICK)
    assert design.made.held_out.miss == phiq.evaluate(design, log).miss == 0.25


def test_an_anomaly_design_can_take_bursts(tmp_path):
    log = write_wrist(tmp_path / "log.csv", [("idle", 3000, 0.3)], noise=0.02)
    design = phiq.design(log, anomaly=True, ignore="label", window="0.2s", every="1s", features=QUICK["features"])
    assert design.made.sleep.windows == 30
    assert design.made.held_out.false_alarm < 0.15


@pytest.mark.parametrize(
    ("stretches", "chip", "options", "words"),
    [
        (PUNCHES, "mpu6050", {"low_power": True}, "--every TIME .* --wake-on-motion"),
        (PUNCHES, "mpu6050", {"every": "60"}, "a time with its unit"),
        (PUNCHES, "mpu6050", {"every": "100ms"}, "a window lasts"),
        (PUNCHES, "mpu6050", {"every": "1min", "wake_on_motion": True}, "each says when"),
        (PUNCHES, "lsm9ds1", {"wake_on_motion": True}, "motion interrupt for the LSM9DS1"),
        (PUNCHES, "other", {"wake_on_motion": True}, "no channel is on a chip"),
        ([("walk", 300, 0.5), ("run", 300, 1)], "mpu6050", {"wake_on_motion": True}, "which of .* is rest"),
        ([("idle", 300, 1), ("punch", 300, 1)], "mpu6050", {"wake_on_motion": True}, "no threshold"),
    ],
)
def test_what_has_no_schedule_is_refused(tmp_path, stretches, chip, options, words):
    with pytest.raises(phiq.InputError, match=words):
        phiq.design(write_wrist(tmp_path / "log.csv", stretches, chip=chip), **QUICK, **options)


@pytest.mark.parametrize("key", ['every = "1min"', "wake_on_motion = true"])
def test_a_schedule_cannot_be_added_to_a_finished_design(tmp_path, key):
    (spec := tmp_path / "spec.toml").write_text(f"low_power = true\n{key}")
    design = phiq.design(write_wrist(tmp_path / "log.csv", PUNCHES), **QUICK)
    with pytest.raises(phiq.InputError, match="design again"):
        phiq.generate(design, tmp_path / "out", board="uno", spec=spec)


@pytest.mark.parametrize(
    ("design", "name", "ma"),
    [
        (chip_design(), "mpu6050", 3.8),
        (chip_design(period_ms=60_000, low_power=True), "mpu6050", 3.8),
        (chip_design(period_ms=60_000, low_power=True, power_pin="D7"), "mpu6050", 3.8 * 0.174 / 60),
        (bursts(["mpu6050.ax"], 100, every_ms=60_000), "mpu6050", 3.8 * 1.162 / 60 + 0.005),
        (waking(), "mpu6050", 0.07),
    ],
)
def test_the_estimate_counts_a_chip_in_each_of_its_modes(design, name, ma):
    found = estimate(program_of(design), BOARDS["uno"])
    assert found.parts_ma[name] == pytest.approx(ma, rel=0.01)
    assert found.left_out == ("the rest of the board",)
