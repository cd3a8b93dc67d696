"""The node on its own: sampling, the alarm pin, sleep, flashing and budgets."""

import json

import numpy as np
import pytest
import serial

import phiq
from phiq.core.model.rules import Debounce
from phiq.core.model.setup import Setup
from support import CODE_TYPES, cli, random_design, wired_design, with_input, write_log

QUICK = Setup(period_ms=20)


def built(design, folder, **options):
    phiq.generate(design, folder, **{"board": "uno", **options})
    return phiq.build(folder).elf


def line_with(port, start):
    """The next line that starts so."""
    for _ in range(500):
        if (line := port.readline().decode(errors="replace")).startswith(start):
            return line.strip()
        assert line
    raise AssertionError(f"no line starts with {start}")


@pytest.mark.parametrize(
    ("target", "second", "alarm", "address", "bit"),
    [
        ({"board": "uno"}, 1, None, 0x25, 5),
        ({"board": "uno", "framework": "arduino"}, 1, "D7", 0x2B, 7),
        ({"board": "mega"}, 5, "D8", 0x102, 5),
        ({"board": "iris"}, 7, "!PA1", 0x22, 1),
    ],
)
def test_voltages_become_codes_decisions_and_the_alarm_pin(tmp_path, bench, target, second, alarm, address, bit):
    design = wired_design("A0", f"A{second}", setup=QUICK.replace(alarm_pin=alarm))
    board = bench(built(design, tmp_path, **target), target["board"])
    with serial.Serial(board.port, timeout=10) as port:
        for heat, smoke, decision in ((599, 1023, 0), (600, 300, 1), (1023, 299, 0), (700, 700, 1)):
            for pin, code in ((0, heat), (second, smoke)):
                board("volts", pin, -(-code * 5000 // 1023))  # simavr's transfer
            assert line_with(port, f"{heat},{smoke},") == f"{heat},{smoke},{decision}"
            assert board("peek", address) >> bit & 1 == decision ^ (alarm == "!PA1")


def test_it_keeps_its_period_sleeps_debounces_and_gives_way_to_hil(tmp_path, bench):
    board = bench(built(wired_design(setup=Setup(period_ms=50), rule=Debounce(needed=3, window=5)), tmp_path))
    for pin in (0, 1):
        board("volts", pin, 5000)
    with serial.Serial(board.port, timeout=10) as port:
        board("reset")
        assert line_with(port, "code_heat,code_smoke,d") == "code_heat,code_smoke,decision"
        assert [port.readline()[-3:-2] for _ in range(4)] == [b"0", b"0", b"1", b"1"]
        board("asleep")
        start = board("millis")
        port.reset_input_buffer()
        for _ in range(30):
            port.readline()
        assert board("millis") - start == pytest.approx(1500, abs=200)
        assert board("asleep") > 900
    assert phiq.verify(tmp_path, port=board.port).passed
    with serial.Serial(board.port, timeout=10) as port:
        assert line_with(port, "1023,1023,1") == "1023,1023,1"  # once its debouncing has started afresh


def test_the_users_sensor_file_is_read_and_outlives_any_redesign(tmp_path, bench, caplog):
    design = random_design(2, CODE_TYPES[5], "pairs").replace(setup=QUICK)
    design = design.replace(channels=[with_input(design.channels[0], name='=a,"b"??/°'), *design.channels[1:]])
    phiq.generate(design, tmp_path, board="uno")
    assert "to run on its own" in caplog.text
    sensors = tmp_path / "src" / "sensors.c"
    mine = sensors.read_text().replace(
        "    return false;", "    *code = (phiq_code_t)INT32_MIN;\n    return channel == 0;"
    )
    sensors.write_text(mine)
    for other in (wired_design(), design):
        elf = built(other, tmp_path)
        assert sensors.read_text() == mine
    board = bench(elf)
    with serial.Serial(board.port, timeout=10) as port:
        board("reset")
        assert line_with(port, '"code_').startswith('"code_=a,""b""??/°",code_ch1,')
        assert line_with(port, "-") == "-2147483648" + "," * len(design.channels)


def test_flash_goes_through_a_bootloader(tmp_path, bench):
    board = bench(built(random_design(1), tmp_path / "old"))
    phiq.generate(wired_design(), tmp_path / "new", board="uno")
    assert cli("hil", tmp_path / "new", "--port", board.port).code == 3
    board.await_upload()
    done = cli("flash", tmp_path / "new", "--port", board.port)
    assert done.code == 0, done.err
    assert phiq.verify(tmp_path / "new", port=board.port).passed


@pytest.mark.parametrize(
    ("column", "scale", "stated", "board", "cause"),
    [
        ("heat", 0.37, "", "uno", "transfer"),
        ("heat (°C)", 1, "range = [0, 1023]", "uno", "transfer"),
        ("heat", 40, "", "uno", "add adc_bits"),
        ("heat", 1, "range = [0, 4095]", "uno", "gives codes 0..1023"),
        ("heat", 1, "", "microbit", "choose from P0-P4, P10"),
        ("heat", 1, "", "hifive1", "sensors.c"),
        ("heat", 0.37, "range = [0, 1023]\ngain = 20", "uno", None),
    ],
)
def test_a_pin_needs_the_adcs_own_codes(tmp_path, column, scale, stated, board, cause):
    label = np.arange(60) % 2
    log = write_log(
        tmp_path / "log.csv",
        **{column: scale * (np.random.default_rng(0).integers(0, 30, 60) + 50 * label)},
        label=label,
    )
    (tmp_path / "s.toml").write_text(f'tune = false\n[channel."{column}"]\npin = "A0"\n{stated}\n')
    done = cli("run", log, "--spec", tmp_path / "s.toml", "--board", board, "-o", tmp_path / "out")
    assert done.code == (2 if cause else 0)
    assert not cause or (cause in done.err and not (tmp_path / "out").exists())


@pytest.mark.parametrize(("second", "alarm"), [("0", None), ("A1", "!PC1")])
def test_one_pin_cannot_have_two_uses(tmp_path, second, alarm):
    with pytest.raises(phiq.InputError, match="is also"):
        phiq.generate(wired_design("A0", second, setup=Setup(alarm_pin=alarm)), tmp_path, board="uno")


def test_budgets_fail_their_step_and_only_when_exceeded(tmp_path):
    phiq.save_design(random_design(7, fusion="pairs"), tmp_path / "d.json")

    def with_budget(**limits):
        (tmp_path / "s.toml").write_text("[budget]\n" + "".join(f"{key} = {n}\n" for key, n in limits.items()))
        assert (
            cli("generate", tmp_path / "d.json", "--board", "uno", "--spec", tmp_path / "s.toml", "-o", tmp_path).code
            == 0
        )
        return cli("build", tmp_path, "--json"), cli("hil", tmp_path, "--json")

    sizes, checked = (json.loads(done.out) for done in with_budget())
    exact = {key: sizes[f"{key}_bytes"] for key in ("flash", "ram", "decision_flash")} | {
        "cycles": checked["cycles"]["worst"]
    }
    assert [done.code for done in with_budget(**exact)] == [0, 0]
    over = with_budget(**{key: limit - 1 for key, limit in exact.items()})
    assert [(done.code, len(json.loads(done.out)["over_budget"])) for done in over] == [(1, 3), (1, 4)]


def test_cycles_are_exact(tmp_path):
    phiq.generate(wired_design(), tmp_path, board="uno")
    before, source = phiq.verify(tmp_path).cycles, tmp_path / "lib" / "fire" / "fire.c"
    delay = '__asm__ volatile(".rept 37\\n nop\\n .endr");\n    return score > 0;'
    source.write_text(source.read_text().replace("return score > 0;", delay))
    after = phiq.verify(tmp_path).cycles
    assert (after.worst - before.worst, round(after.mean - before.mean)) == (37, 37)
    assert 10 < before.mean <= before.worst < 40
