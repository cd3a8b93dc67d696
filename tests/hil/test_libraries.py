"""Sensors that Arduino libraries read. The libraries here are stand-ins, whose readings follow the clock."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from platformio.project.config import ProjectConfig

import phiq
from phiq.api.logger import write_logger
from phiq.core.formats import lines
from phiq.firmware.boards.arduino import choose_board
from phiq.firmware.project.folder import open_project
from phiq.hil.bench.logger import logger_for
from phiq.hil.bench.recording import _as_reading
from phiq.hil.targets.target import Target
from phiq.logs.log_setup import LogSetup, keep_setup
from support import cli, wired_design, write_log

# Its first start fails, and its third reading is NaN. Each reading tells how many starts and readings there have been.
PROBE = """#include <Arduino.h>
class Probe {
    int pin, starts = 0, readings = 0;
public:
    Probe(int pin) : pin(pin) {}
    bool begin() { return ++starts > FAILED_STARTS; }
    void update() { readings++; }
    float celsius() { return readings == BAD_READING ? NAN : 10 * starts + readings; }
    float tiny() { return pin * 1.25e-7f; }
};
"""
SPEC = """
[sensor.probe]
library = "symlink://{folder}"
include = "Probe.h"
declare = "Probe probe(PIN)"
start = "probe.begin();"
measure = "probe.update() // which gives nothing"
pin = "D4"
period_ms = {period}
read.warmth = {{ call = "probe.celsius()", unit = "°C" }}
read.tiny = "probe.tiny()"
"""


def probe_spec(folder, period, failed_starts=0, bad_reading=-1, more=""):
    (library := folder / "Probe").mkdir()
    text = PROBE.replace("FAILED_STARTS", str(failed_starts)).replace("BAD_READING", str(bad_reading))
    (library / "Probe.h").write_text(text)
    (library / "library.properties").write_text("name=Probe\nversion=1.0.0\n")
    (spec := folder / "spec.toml").write_text(SPEC.format(folder=library, period=period) + more)
    return spec


def two_state_log(path, column, low, high, step_ms=100):
    hot = np.arange(600) // 50 % 2 == 1
    readings = (np.where(hot, high, low) + np.random.default_rng(0).normal(0, (high - low) / 9, 600)).round(2)
    write_log(path, **{"time (ms)": step_ms * np.arange(600), column: readings}, state=np.where(hot, "fault", "ok"))
    return path


def designed(folder, text, column="dht22.temperature (°C)", low=20, high=30):
    (spec := folder / "spec.toml").write_text(text)
    return phiq.design(two_state_log(folder / "log.csv", column, low, high), label="state", spec=spec)


def test_a_node_converts_holds_and_retries_and_hil_says_what_it_left_out(tmp_path):
    spec = probe_spec(
        tmp_path, 500, failed_starts=1, bad_reading=3, more='[channel."t (°F)"]\nsensor = "probe.warmth"\n'
    )
    design = phiq.design(two_state_log(tmp_path / "log.csv", "t (°F)", 68, 95), label="state", spec=spec)
    phiq.generate(design, node := tmp_path / "node", board="uno", framework="arduino")
    target, printed = Target(open_project(node), None, None), []
    with target.open(adc={}) as link:
        while target.emulator.next_line(2450) is not None:
            printed += link.await_line()
    codes = [line.split(",")[0] for line in printed if line[0] in "-0123456789,"]
    scale = design.inputs[0].scale
    due = [str(scale.codes(celsius * 1.8 + 32)) if celsius else "" for celsius in (None, 21, 22, None, 34)]
    assert codes == np.repeat(due, 5).tolist()
    faults = [k for k, line in enumerate(printed) if line == lines.fault(design.inputs[0])]
    assert (len(faults) > 2, faults[-1] < len(printed) - 5) == (True, True)
    verdict = phiq.verify(node)
    assert (verdict.failures, verdict.stages) == ((), ("live", "boot"))
    assert any("the sensor's library" in gap and "for t" in gap for gap in verdict.coverage.gaps)


def test_each_burst_has_a_new_reading_though_the_clock_has_come_round(tmp_path):
    calls = probe_spec(tmp_path, 2000).read_text().replace("sensor.probe", "sensor.dht22")
    design = designed(tmp_path, f'window = 4\nevery = "66s"\n{calls}', "dht22.warmth (°C)", 11, 14)
    phiq.generate(design, node := tmp_path / "node", board="uno", framework="arduino", force=True)
    with (node / "src" / "sensors.cpp").open("a") as file:
        file.write("uint16_t phiq_sleep(uint16_t ms) { return ms; }\n")  # so that sleep takes the emulator no time
    target, printed = Target(open_project(node), None, None), []
    with target.open(adc={}) as link:
        while target.emulator.next_line(6500) is not None:
            printed += link.await_line()
    windows = [line for line in printed if line[0] in "-0123456789"]
    assert len(set(windows)) == len(windows) >= 3


def test_a_logger_loses_no_digit_and_its_set_up_holds_no_code(tmp_path, bench):
    spec, log = probe_spec(tmp_path, 20), tmp_path / "log.csv"
    made = logger_for(choose_board("uno", "arduino"), [], [], spec, None, None)
    write_logger(made, tmp_path / "logger")
    uno = bench(phiq.build(tmp_path / "logger").elf)
    phiq.record(uno.port, "ok", log, rows=60)
    phiq.record(uno.port, "fault", log, rows=60)
    table = pd.read_csv(log)
    assert set(table["probe.tiny"]) == {5e-7}
    assert set(np.diff(table["probe.warmth (°C)"][-30:])) == {1}
    assert "Probe" not in (tmp_path / "log.csv.setup").read_text()
    with pytest.raises(phiq.InputError, match=r"\[sensor.probe\].*--spec"):
        phiq.design(log, label="label")
    assert [each.sensor for each in phiq.design(log, label="label", spec=spec).inputs] == ["probe.warmth"]


def test_a_bmi270_is_logged_at_its_own_rate_in_its_own_codes(tmp_path):
    made = logger_for(choose_board("nano33ble", "arduino"), [], ["BMI270"], None, None, None)
    write_logger(made, tmp_path)
    device = SimpleNamespace(setup=made.setup, names=[each.name for each in made.inputs])
    assert (made.setup.period_ms, _as_reading(device, 0)("-4096"), _as_reading(device, 5)("2048")) == (
        10,
        "-0.5",
        "125",
    )


def test_a_set_up_file_brings_a_shipped_name_but_no_code(tmp_path):
    log = two_state_log(tmp_path / "log.csv", "dht22.temperature (°C)", 20, 30)
    keep_setup(log, LogSetup(period_ms=100, sensors={"dht22": {"pin": "D2"}}))
    phiq.generate(phiq.design(log, label="state"), tmp_path / "node", board="uno", framework="arduino")
    settings = ProjectConfig(str(tmp_path / "node" / "platformio.ini"))
    assert settings.get(f"env:{settings.envs()[0]}", "lib_deps") == ["adafruit/DHT sensor library@^1.4.6"]
    assert "afresh, 20u, 2000u" in (tmp_path / "node" / "src" / "libraries.cpp").read_text()
    kept = json.loads((beside := tmp_path / "log.csv.setup").read_text())
    for key in ("library", "include", "declare", "start", "measure", "read"):
        kept["setup"]["sensors"]["dht22"] = {"pin": "D2", key: "other"}
        beside.write_text(json.dumps(kept))
        with pytest.raises(phiq.InputError, match="only a spec may"):
            phiq.design(log, label="state")


def test_an_edited_ini_is_kept_once_it_has_the_library(tmp_path):
    design, node = designed(tmp_path, "[sensor.dht22]\npin = 2"), tmp_path / "node"
    phiq.generate(design.unwired(), node, board="uno", framework="arduino")
    (ini := node / "platformio.ini").write_text(edited := ini.read_text() + "upload_speed = 57600\n")
    with pytest.raises(phiq.InputError, match="add the line `lib_deps = adafruit/DHT sensor library@"):
        phiq.generate(design, node, board="uno", framework="arduino")
    assert not (node / "src" / "libraries.cpp").exists()
    ini.write_text(edited := edited + "lib_deps = DHT sensor library\n")
    for _ in range(2):
        phiq.generate(design, node, board="uno", framework="arduino")
    assert (ini.read_text(), (node / "src" / "libraries.cpp").exists()) == (edited, True)
    with pytest.raises(phiq.DeviceError, match="put that library in lib/"):
        phiq.build(node, toolchain="system")


OWN = '[sensor.air]\ninclude = "A.h"\nread = "1"\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "which pin it is on"),
        ("[sensor.dht22]\npin = 2\nperiod_ms = 500", "only every 2 s"),
        ("[sensor.dht22]\npin = 2\naddress = 0x40", "has no address"),
        ('[sensor.dht22]\npin = 2\n[channel."dht22.temperature (°C)"]\nsensor = "dht22.dew"', "choose from dht22.temp"),
        ('[channel."dht22.temperature (°C)"]\nsensor = "bmi270.ax"', "cannot convert"),
        (OWN + '[channel."dht22.temperature (°C)"]\nsensor = "air"', "has no library"),
        (OWN + 'library = "a\\nextra_scripts = b.py"', "one entry"),
        (OWN + 'library = "${sysenv.HOME}"', "one entry"),
        ('[sensor.air]\ninclude = "A.h>\\nint x;"', "name of a header"),
    ],
)
def test_a_table_that_cannot_work_is_refused(tmp_path, text, words):
    with pytest.raises(phiq.InputError, match=words):
        designed(tmp_path, text)


def test_readings_pins_and_boards_that_a_library_cannot_have_are_refused(tmp_path):
    with pytest.raises(phiq.InputError, match="gives only -4 to 4 g"):
        designed(tmp_path, "", "bmi270.ax (g)", 1, 9.8)
    with pytest.raises(phiq.InputError, match="needs an accelerometer that can wake"):
        designed(tmp_path, "window = 10\nlow_power = true\nwake_on_motion = true", "bmi270.ax (g)", 1, 2)
    design = designed(tmp_path, 'alarm_pin = "D2"\n[sensor.dht22]\npin = 2')
    with pytest.raises(phiq.InputError, match=r"dht22 is read by an Arduino library.*--framework arduino"):
        phiq.generate(design, tmp_path / "node", board="uno")
    with pytest.raises(phiq.InputError, match="also the alarm pin"):
        phiq.generate(design, tmp_path / "node", board="uno", framework="arduino")
    flashing = ["--board", "uno", "--framework", "arduino", "--sensors", "dht22"]
    result = cli("record", "--port", tmp_path / "none", *flashing, "--label", "a", "-o", tmp_path / "a.csv")
    assert (result.code, "dht22=D2" in result.err) == (2, True)


SAMPLED = """#include <util/delay.h>
#include "phiq_node.h"
static phiq_code_t samples;
void start_sensors(void) {}
void sample_sensors(void) { _delay_ms(60); samples++; }
bool read_sensor(uint8_t channel, phiq_code_t *code) { (void)channel; *code = samples; return true; }
"""


def test_sample_sensors_runs_once_a_sample_and_its_time_counts_once(tmp_path):
    design = wired_design().unwired()
    phiq.generate(design.replace(setup=design.setup.replace(period_ms=100)), tmp_path, board="uno")
    (tmp_path / "src" / "sensors.c").write_text(SAMPLED)
    target, printed = Target(open_project(tmp_path), None, None), []
    with target.open(adc={}) as link:
        while target.emulator.next_line(390) is not None:
            printed += link.await_line()
    assert len(design.inputs) > 1
    assert [set(line.split(",")[:-1]) for line in printed[2:]] == [{"1"}, {"2"}, {"3"}, {"4"}]
    assert phiq.verify(tmp_path).failures == ()
