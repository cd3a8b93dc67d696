"""Watching an emulator's output pins from outside."""

import pytest

import phiq
from phiq.core.model.setup import Setup
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.emulator import changes
from phiq.hil.targets.target import Target
from support import wired_design


@pytest.mark.parametrize(("board", "pin"), [("host", 2), ("uno", 0x37), ("mega", 0xA3)])
def test_any_pin_can_be_watched_and_no_pulse_is_too_short(tmp_path, board, pin):
    phiq.generate(wired_design(setup=Setup(period_ms=100)), tmp_path, board=board)
    sensors, pulse = tmp_path / "src" / "sensors.c", "".join(f"phiq_port_output({pin}, {k});" for k in (0, 1, 1, 0))
    sensors.write_text(sensors.read_text().replace("start_sensors(void)\n{", "start_sensors(void)\n{" + pulse))
    target = Target(open_project(tmp_path), None, None)
    with target.open({0: 0, 1: 0}) as link:
        target.emulator.watch(pin)
        target.emulator.watch(pin + 1)
        with target.greet(link):
            found = changes(events := target.emulator.events(), pin)
            assert [each.level for each in found] == [0, 1, 0] and found[0].ms <= found[2].ms
            assert (target.emulator.level(pin), changes(events, pin + 1)) == (0, [])
