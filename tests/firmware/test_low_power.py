"""--low-power: its sleep, its period, its sensors' power, and the estimate of its battery."""

import json
from dataclasses import replace

import pytest
import serial

import phiq
from phiq.core.model.program import program_of
from phiq.core.model.rules import Debounce
from phiq.core.model.setup import Battery, Setup
from phiq.firmware.boards.battery import estimate
from phiq.firmware.boards.table import BOARDS
from phiq.hil.targets.emulator import power_up
from support import cli, random_network, several_sums, wired_design

MINUTE = Setup(period_ms=60_000, low_power=True)
POWERED = MINUTE.replace(power_pin="D7", settle_ms=200)
D7 = 0x37


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_an_uno_is_in_power_down_all_but_a_thousandth_of_the_time(tmp_path):
    phiq.save_design(wired_design(setup=Setup(period_ms=60_000)), tmp_path / "d.json")
    assert cli("generate", tmp_path / "d.json", "--board", "uno", "--low-power", "-o", tmp_path / "out").code == 0
    verdict = json.loads(cli("hil", tmp_path / "out", "--json").out)
    assert verdict["passed"] and {"live", "boot"} <= set(verdict["stages"]) and 0.999 <= verdict["power_down"] < 1
    assert not [gap for gap in verdict["coverage"]["gaps"] if "sleep" in gap]
    modelled = estimate(program_of(wired_design(setup=MINUTE)), BOARDS["uno"]).awake
    assert 1 - verdict["power_down"] == pytest.approx(modelled, rel=0.5)  # simavr's crystal starts at once


@pytest.mark.parametrize("watchdog", [1, 0.85, 1.15])
def test_it_keeps_its_period_and_powers_sensors_only_to_read_them(tmp_path, watchdog):
    """simavr's watchdog runs by the emulated clock, so another clock puts it off beside the firmware's crystal."""
    phiq.generate(wired_design(setup=POWERED), tmp_path, board="uno")
    board = replace(BOARDS["uno"], clock_hz=round(16e6 * watchdog))
    with power_up(board, phiq.build(tmp_path).elf, "uno", None, {0: 700, 1: 700}) as chip:

        def run_to(ms):
            began = chip.next_line(ms / watchdog)
            return began and (began * watchdog, chip.link.await_line()[0])

        first = [run_to(5000) for _ in range(3)][-1]
        assert first[1] == "700,700,1\r\n" and 200 <= first[0] < 230
        assert run_to(first[0] + 59_000) is None and chip.level(D7) == 0
        assert run_to(first[0] + 59_900) is None and chip.level(D7) == 1
        assert run_to(first[0] + 59.5 * 60_000) is None and chip.level(D7) == 0  # nothing has changed
        chip.set_adc(0, 100)
        later = run_to(first[0] + 61 * 60_000)
        assert later[1] == "100,700,0\r\n" and later[0] - first[0] == pytest.approx(3_600_000, rel=0.001)


@pytest.mark.parametrize(
    ("file", "old", "new", "part"),
    [
        ("main.c", "before || phiq", "before || true || phiq", "line"),
        ("main.c", "reported != before ||", "(reported != before && shown == 0) ||", "line"),
        ("avr_sleep.c", "(slept_us / 1000)", "(slept_us / 1030)", "period"),
        ("avr_sleep.c", "SLEEP_MODE_PWR_DOWN", "SLEEP_MODE_IDLE", "sampling"),
    ],
)
def test_hil_finds_faults_that_show_only_while_it_sleeps(tmp_path, file, old, new, part):
    phiq.generate(wired_design(setup=MINUTE), tmp_path, board="uno")
    edit(tmp_path / "src" / file, old, new)
    (failure,) = phiq.verify(tmp_path, only="live").failures
    assert (failure.stage, failure.part) == ("boot", part)


@pytest.mark.parametrize(
    ("design", "target"),
    [
        (wired_design(setup=POWERED, rule=Debounce(needed=2, window=3)), {"board": "iris", "power_pin": "!PC0"}),
        (wired_design(setup=POWERED.replace(period_ms=500)), {"board": "uno", "framework": "arduino"}),
        (wired_design("P0", "P1", setup=POWERED), {"board": "microbit", "power_pin": "P16"}),
        (several_sums(1, setup=POWERED), {"board": "host", "calibration": True}),
    ],
    ids=["iris", "arduino", "microbit", "host"],
)
def test_other_low_power_builds_pass_hil(tmp_path, design, target):
    options = {key: value for key, value in target.items() if key != "power_pin"}
    phiq.generate(
        design.replace(setup=design.setup.replace(power_pin=target.get("power_pin", "D7"))), tmp_path, **options
    )
    verdict = phiq.verify(tmp_path)
    assert verdict.passed and "boot" in verdict.stages, verdict.failures


def test_a_networks_nodes_sleep_and_its_centre_does_not(tmp_path):
    made = phiq.generate(random_network(1, batch=2), tmp_path, board="uno", low_power=True)
    assert not (tmp_path / "src" / "avr_sleep.c").exists()
    verdict = phiq.verify(made.nodes["a"])
    assert verdict.passed and verdict.power_down > 0.9
    assert phiq.report(tmp_path, output=tmp_path / "r.html").read_text().count("for the radio") == 3


def test_it_listens_after_a_reset_and_not_later(tmp_path, bench, monkeypatch):
    phiq.generate(wired_design(setup=MINUTE), tmp_path, board="uno")
    board = bench(phiq.build(tmp_path).elf)
    board.run_for(1500)
    with monkeypatch.context() as patch, pytest.raises(phiq.DeviceError, match="press its reset button"):
        patch.setattr("phiq.hil.transport.session.GREETING_SECONDS", 1)
        phiq.verify(tmp_path, port=board.port)
    with monkeypatch.context() as patch:  # as a real Uno's DTR line does
        opened = serial.Serial.open
        patch.setattr(serial.Serial, "open", lambda port: (opened(port), board("reset")))
        assert phiq.verify(tmp_path, port=board.port, only="edges").passed


@pytest.mark.parametrize(
    ("setup", "board", "cause"),
    [
        (MINUTE, "stm32f100", "no deep sleep"),
        (Setup(power_pin="D7"), "uno", "needs --low-power"),
        (MINUTE.replace(settle_ms=5), "uno", "needs a power_pin"),
        (POWERED.replace(period_ms=200), "uno", "leaves nothing"),
        (MINUTE.replace(power_pin="PB5"), "uno", "also the alarm's"),
        (MINUTE.replace(power_pin="PC0"), "uno", "power_pin PC0 is also heat's pin"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, setup, board, cause):
    with pytest.raises(phiq.InputError, match=cause):
        phiq.generate(wired_design(setup=setup), tmp_path, board=board)


def test_the_estimate_adds_up_as_by_hand(tmp_path):
    battery = Battery(capacity_mah=1000, board_ua=10, awake_ma=8, asleep_ua=5)
    setup = POWERED.replace(settle_ms=600, battery=battery, currents_ma={"Heat": 2, "smoke": 3})
    found = estimate(program_of(wired_design(setup=setup)), BOARDS["uno"], airtime_seconds=28.8)
    assert found.parts_ma["the sensors"] == pytest.approx(5 * 0.6 / 60, rel=0.01)
    assert found.parts_ma["the radio"] == pytest.approx(30 * 28.8 / 86_400)
    assert found.life_ms / 3.6e6 == pytest.approx(1000 / (0.05 + 0.01 + 0.01 + 0.005 + 0.005), rel=0.03)
    phiq.generate(wired_design(setup=Setup(period_ms=60_000)), tmp_path, board="uno")
    page = phiq.report(tmp_path, output=tmp_path / "r.html").read_text()
    assert "About 34.7 days on 2000 mAh" in page and "This is an estimate" in page  # at the 2.4 mA of an idle chip
