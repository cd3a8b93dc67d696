"""Nodes that sleep between windows, on the emulated AVR boards."""

import json

import numpy as np
import pytest
from sleeping import bursts, waking, write_wrist

import phiq
from phiq.core.formats import lines
from phiq.core.model.rules import Debounce
from phiq.firmware.boards.battery import estimate
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.rig import rig_for
from phiq.hil.targets.target import Target
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.own_clock import OwnClock
from phiq.hil.verify.live.schedule import check_schedule
from phiq.hil.verify.live.stimulus import Stimulus
from phiq.hil.verify.live.subject import Subject
from support import cli

TWO_AXES = ["mpu6050.ax", "mpu6050.gz"]


def checked(folder):
    check_schedule(subject := Subject(Target(open_project(folder), None, None), Stimulus()))
    return subject.target, subject.findings


def test_one_command_makes_a_node_that_wakes_on_motion(tmp_path):
    log = write_wrist(tmp_path / "wrist.csv", [("idle", 100, 0), ("punch", 100, 1.5)] * 5)
    flags = "--label label --window 0.2s --board uno --low-power --wake-on-motion --total-bits 4 --verbose"
    result = cli("run", log, *flags.split(), "-o", tmp_path / "out")
    assert result.code == 0, result.err
    assert "Stages passed: bus, live, boot, schedule" in result.out
    assert "to D2." in result.out
    sleep = json.loads((tmp_path / "out" / "design.json").read_text())["made"]["sleep"]
    assert 0.5 <= sleep["awake"] <= 0.65
    assert "as in the design's log" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("design", "board"),
    [
        (bursts(TWO_AXES, every_ms=60_000).replace(rule=Debounce(needed=2, window=3)), "uno"),
        (bursts(every_ms=5000, power_pin="PC3", settle_ms=100), "iris"),
        (waking("lis3dh", ["bme280.humidity"], fault_pin="D7"), "mega"),
    ],
    ids=["chip", "analog", "motion"],
)
def test_a_node_keeps_its_schedule_and_sleeps_as_the_estimate_says(tmp_path, design, board):
    phiq.generate(design, tmp_path, board=board)
    target, findings = checked(tmp_path)
    assert (findings.stages, findings.failures) == (["schedule"], [])
    awake = estimate(target.program, target.board).awake
    assert 1 - findings.power_down == pytest.approx(awake, rel=0.15, abs=0.0006)


MOTION, EVERY = waking(), bursts(TWO_AXES, every_ms=5000)
PLANTED = {
    "threshold": (MOTION, "chips.c", "0x1F, 0x05", "0x1F, 0x50", "threshold", "0x1F is 0x50, not 0x05"),
    "latch": (MOTION, "chips.c", "0x3A", "0x39", "interrupt", "never released"),
    "deaf": (MOTION, "avr_sleep.c", "EIMSK |= MOTION_INTERRUPT;", "", "interrupt", "did not wake"),
    "awake": (MOTION, "main.c", "phiq_port_sleep(", "phiq_port_idle(", "sleep", "in power-down"),
    "wire": (MOTION, "main.c", "signalled != (found", "signalled > (found", "fault", "wire was missing"),
    "running": (EVERY, "main.c", "phiq_chips_sleep();", "", "sleep", "MPU-6050 at 0x68 is not powered down"),
    "period": (EVERY, "main.c", "UINT32_C(5000)", "UINT32_C(4500)", "sleep", "should sleep"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_fault_planted_in_the_schedule_is_named(tmp_path, name):
    design, file, old, new, part, words = PLANTED[name]
    phiq.generate(design, tmp_path, board="uno")
    path = tmp_path / "src" / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    [failure] = checked(tmp_path)[1].failures
    assert (failure.stage, failure.part) == ("schedule", part), failure
    assert words in failure.text


def moved_for(node, moving_ms):
    """Shake the chip in time, whether or not the node is awake. Returns how many windows it took."""
    chip, began, before = node.bus.detector.chip, node.now, len(node.printed)
    for tick in range(100 * moving_ms // 1000):
        chip.readings["ax"] = float(np.sin(0.4 * tick))
        if tick % 5 == 4:
            node.sense()
        node.run(began + 10 * (tick + 1) - node.now)
    chip.readings["ax"] = 0.0
    node.run(began + 100 * moving_ms - node.now)
    assert node.printed[-1][1] == lines.ASLEEP
    return len(judge.results(node.program, [line for _, line in node.printed[before:]]))


def test_a_node_that_is_moved_for_1_percent_of_the_time_is_in_power_down_for_98(tmp_path):
    phiq.generate(waking(length=100), tmp_path, board="uno")
    target = Target(open_project(tmp_path), None, None)
    with target.open(adc={}):
        node = OwnClock(target, rig_for(target))
        node.run(5000)
        for moving_ms, windows in ((1000, 1), (3000, 3)):
            began, down = node.now, node.down
            assert moved_for(node, moving_ms) == windows
            share = (node.down - down) / (node.now - began)
            print(f"{moving_ms} ms of motion in each {moving_ms // 10} s: {share:.2%} in power-down")
            assert 0.98 <= share < 0.99


def test_elsewhere_the_schedule_is_a_gap(tmp_path):
    phiq.generate(EVERY, tmp_path)
    verdict = phiq.verify(tmp_path)
    assert verdict.failures == ()
    assert any(gap.startswith("its schedule") for gap in verdict.coverage.gaps)


@pytest.mark.parametrize(
    ("design", "how", "words"),
    [
        (MOTION, {"board": "microbit"}, "on microbit, as --wake-on-motion needs; choose --board uno, mega, iris"),
        (MOTION, {"board": "uno", "framework": "arduino"}, "on the Arduino API"),
        (waking(alarm_pin="D2"), {"board": "uno"}, "alarm_pin D2 is the pin for the interrupt"),
        (bursts(TWO_AXES, every_ms=300), {"board": "uno"}, "no time to sleep"),
        (MOTION, {"board": "uno", "low_power": False}, "low_power cannot be turned off"),
        (bursts(), {"board": "uno"}, "--every TIME"),
    ],
)
def test_what_cannot_sleep_so_is_refused(tmp_path, design, how, words):
    with pytest.raises(phiq.InputError, match=words):
        phiq.generate(design, tmp_path, **how)
