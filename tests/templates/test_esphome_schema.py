"""The component's YAML, as ESPHome itself validates it, and what phiq refuses to generate."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import phiq
from phiq.core.model.rules import Debounce
from phiq.core.model.sensors import Sensor
from phiq.core.model.setup import Budget, Setup
from phiq.templates.integrations.esphome.project import CHIPS
from support import ROOT, chip_design, cli, random_network, several_sums, wired_design

GENERATE = ["compile", "--only-generate"]


def esphome(*commands):
    """Each command's exit code and output."""
    python = Path(shutil.which("esphome")).resolve().with_name("python")
    words = json.dumps([[*map(str, each)] for each in commands])
    return json.loads(subprocess.check_output([python, "-I", ROOT / "tests" / "esphome_config.py", words]))


def plain_design(name="room", units=("°C", ""), **changes):
    design = wired_design(None, None)
    inputs = [each.replace(unit=unit) for each, unit in zip(design.inputs, units, strict=True)]
    return design.with_inputs(inputs).replace(name=name, **changes)


def host_yaml(path, sensors, component="{inputs: {heat: a, smoke: b}}", more=""):
    path.write_text(
        f"esphome: {{name: {path.stem}}}\nhost:\nexternal_components: [{{source: components}}]\n"
        f"sensor: [{', '.join(sensors)}]\nroom: {component}\n{more}"
    )
    return path


def polled(id, unit=None, every="1s", more=""):
    unit = f"unit_of_measurement: '{unit}', " if unit else ""
    return f"{{platform: template, id: {id}, lambda: 'return 1;', {unit}update_interval: {every}, {more}}}"


def test_each_board_and_each_driver_is_valid(tmp_path):
    quantities = ["mpu6050.ax", "bme280.pressure", "bmp280.temperature", "sht31.humidity", "ina219.current"]
    quantities += ["ina219.voltage", "lsm6ds3.gz", "lis3dh.ax"]
    design = chip_design(quantities, period_ms=1000, sensors={"bmp280": Sensor(address=0x77)})
    for board in CHIPS:
        own = design if board == "esp32dev" else chip_design(["sht31.humidity"], period_ms=1000)
        phiq.generate(own, tmp_path / board, framework="esphome", board=board)
    commands = [
        [*(GENERATE if each == "esp32dev" else ["config"]), tmp_path / each / "mote-hil.yaml"] for each in CHIPS
    ]
    for code, said in esphome(*commands):
        assert code == 0, said
    example = (tmp_path / "esp32dev" / "mote.yaml").read_text()
    drivers = "mpu6050 bme280_i2c bmp280_i2c sht3xd ina219 motion template lsm6ds"
    assert re.findall(r"platform: (\w+)", example) == drivers.split()
    main = (tmp_path / "esp32dev/.esphome/build/mote/src/main.cpp").read_text()
    found = re.findall(r"set_input\(\d, input_(\w+), (\S+), \S+, (\d+)\w*,", main)
    gains = {name: float(gain) for name, gain, _ in found}
    assert (gains["mpu6050_ax"], gains["ina219_current"]) == pytest.approx((1 / 9.80665, 1000))
    assert {name: int(stale) for name, _, stale in found if stale != "3000"} == {"lis3dh_ax": 2**32 - 1}
    assert main.count("set_trigger_on_initial_state(true)") == 2


def test_the_schema_says_what_is_wrong(tmp_path):
    phiq.generate(plain_design(rule=Debounce(needed=2, window=3)), tmp_path, framework="esphome")
    good, uart = [polled("a", "K"), polled("b")], "uart: {port: /dev/null, baud_rate: 9600}"
    inputs = "inputs: {heat: a, smoke: b}"
    cases = {
        "is in hPa, which cannot be converted": ([polled("a", "hPa"), polled("b")],),
        "'a' has no unit_of_measurement": ([polled("a"), polled("b")],),
        "`update_interval: 1000ms`": ([polled("a", "°C", "60s"), polled("b")],),
        "only every 15000 ms": ([polled("a", "°C", more="filters: [sliding_window_moving_average: {}]"), good[1]],),
        "only every 9000 ms": (
            [polled("a", "K", more="filters: [heartbeat: 2s, throttle_with_priority: 9s]"), good[1]],
        ),
        "'a' updates every 5000 ms": (
            ["{platform: copy, id: a, source_id: c}", polled("c", "K", more="filters: [throttle: 5s]"), good[1]],
        ),
        "{sensor: b, as_logged: true}": ([good[0], polled("b", "°C")],),
        "Leave as_logged out": (good, "{inputs: {heat: {sensor: a, as_logged: true}, smoke: b}}"),
        "own score": (good, "{inputs: {heat: a, smoke: s}, score: {id: s}}"),
        "'smoke' is a required option": (good, "{inputs: {heat: a}}"),
        "Give the id of the sensor": (good, "{inputs: {heat: a, smoke: null}}"),
        "already the sensor of heat": (good, "{inputs: {heat: a, smoke: a}}"),
        "go stale between updates": (good, "{inputs: {heat: a, smoke: {sensor: b, stale_after: 1s}}}"),
        "It samples every 1 s": (good, f"{{{inputs}, update_interval: 5s}}"),
        "uses the name 'room_score'": (good, f"{{{inputs}, score: {{id: room_score}}}}"),
        "through its filters": (good, f"{{{inputs}, hil: {{}}, fault: {{filters: [invert]}}}}", uart),
    }
    files = [host_yaml(tmp_path / f"case{k}.yaml", *case) for k, case in enumerate(cases.values())]
    phiq.generate(plain_design("tuya"), tmp_path / "clash", framework="esphome")
    cases["ESPHome has a component called tuya"] = ()
    files.append(tmp_path / "clash" / "tuya-host.yaml")
    for message, (code, said) in zip(cases, esphome(*(["config", file] for file in files)), strict=True):
        assert (code, message in " ".join(said.split()), "Traceback" in said) == (2, True, False), said


def test_staleness_follows_the_sensor(tmp_path):
    phiq.generate(plain_design(setup=Setup(period_ms=5000)), tmp_path, framework="esphome")
    documented = re.search(r"```yaml\nroom:(.*?)```", (ROOT / "docs" / "platforms.md").read_text(), re.DOTALL)[1]
    imported = "{platform: homeassistant, id: b, entity_id: sensor.b}"
    cases = [
        ([polled("a", "°F", "10s", "filters: [delta: 1]"), imported], "{inputs: {heat: a, smoke: b}}", "api:"),
        (["{platform: copy, id: a, source_id: c}", polled("c", "K", "1s"), "{platform: template, id: b}"],),
        ([polled("input_heat", "°C", "never"), polled("input_smoke", "ppm")], documented),
        (
            [
                polled("a", "°C", more="filters: [filter_out: 85, median: {send_every: 5}]"),
                polled("b", "%", more="filters: [filter_out: 85, delta: 1]"),
            ],
        ),
    ]
    files = [host_yaml(tmp_path / f"case{k}.yaml", *case) for k, case in enumerate(cases)]
    for code, said in esphome(*([*GENERATE, file] for file in files)):
        assert code == 0, said
    mains = "".join((tmp_path / f".esphome/build/{file.stem}/src/main.cpp").read_text() for file in files)
    found = re.findall(r"set_input\(\d, \w+, (\S+), (\S+), (\d+)\w*, \S+::(\w+),", mains)
    never = 2**32 - 1
    assert [(round(float(gain), 6), round(float(zero), 6), int(ms), link) for gain, zero, ms, link in found] == [
        (0.555556, -17.777778, 30_000, "NO_LINK"),
        (1, 0, 60_000, "OVER_API"),
        (1, -273.15, 5000, "NO_LINK"),
        (1, 0, never, "NO_LINK"),
        (1, 0, never, "NO_LINK"),
        (1, 0, 600_000, "NO_LINK"),
        (1, 0, 15_000, "NO_LINK"),
        (1, 0, 5000, "NO_LINK"),
    ]
    assert re.findall(r"count_age_after_filters\((\d)\)", mains) == ["0"]
    assert not list(tmp_path.glob(".esphome/build/*/src/esphome/components/room/phiq_agent.*"))


def test_sensors_that_arduino_libraries_read_get_esphomes_drivers(tmp_path):
    design = plain_design(units=("°F", "g"), setup=Setup(sensors={"dht22": Sensor(pin="5")}))
    named = zip(design.inputs, ("dht22.temperature", "bmi270.ax"), strict=True)
    phiq.generate(
        design.with_inputs([each.replace(sensor=name) for each, name in named]), tmp_path, framework="esphome"
    )
    [(code, said)] = esphome(["config", tmp_path / "room.yaml"])
    assert code == 0, said
    assert re.search(
        r"platform: dht\s+pin: GPIO5\s+model: DHT22\s+update_interval: 2000ms", (tmp_path / "room.yaml").read_text()
    )
    assert "platform: bmi270" in said


def test_an_mpu6050_that_would_clip_is_left_to_the_user(tmp_path, caplog):
    design = chip_design(["mpu6050.ax"])
    design = design.with_inputs([design.inputs[0].replace(logged=(-3 * 4096, 4096))])
    phiq.generate(design, tmp_path, framework="esphome")
    assert "platform: mpu6050" not in (tmp_path / "mote.yaml").read_text()
    assert "goes past ±2 g" in caplog.text


@pytest.mark.parametrize(
    ("design", "flags", "message"),
    [
        *(
            (plain_design(), [flag], flag)
            for flag in ("--calibration", "--loadable", "--low-power", "--lock", "--drift")
        ),
        (plain_design(), ["--platform", "espressif32"], "--platform"),
        (plain_design(), ["--board", "uno"], "no ESPHome example for 'uno'"),
        (random_network(0), [], "a network"),
        (wired_design(), [], "a channel's pin"),
        (plain_design(setup=Setup(alarm_pin="D2", budget=Budget(flash=9))), [], "[budget], alarm_pin"),
        (plain_design(setup=Setup(period_ms=15)), [], "only every 16 ms"),
        (several_sums(0, setup=Setup(on_fault="alarm")), [], "on_fault"),
        (plain_design("Light"), [], "cannot be called 'Light'"),
    ],
)
def test_what_it_cannot_honour_is_refused(design, flags, message, tmp_path):
    phiq.save_design(design, tmp_path / "design.json")
    done = cli("generate", tmp_path / "design.json", "--framework", "esphome", "-o", tmp_path / "out", *flags)
    assert (done.code, message in " ".join(done.err.split())) == (2, True), done.err
    assert not (tmp_path / "out").exists()


def test_commands_that_make_no_sense_say_so(tmp_path, monkeypatch):
    phiq.generate(plain_design(), tmp_path, framework="ESPHome")
    for words in (["flash", tmp_path], ["emulate", tmp_path], ["load", tmp_path, tmp_path / "design.json"]):
        done = cli(*words)
        assert (done.code, "does not work on a project for ESPHome" in done.err) == (2, True), done.err
    monkeypatch.setenv("PATH", "")
    done = cli("hil", tmp_path)
    assert (done.code, "pipx install esphome" in done.err) == (3, True)
    assert "pipx install esphome" in cli("doctor").out


def test_a_change_of_framework_is_named(tmp_path, caplog):
    for framework in ("esphome", "micropython"):
        phiq.generate(plain_design(), tmp_path, framework=framework)
    assert "had --framework esphome, and now has --framework micropython" in caplog.text
    assert not (tmp_path / "components").exists()


def test_edits_to_the_example_outlive_a_redesign(tmp_path):
    phiq.generate(plain_design(), tmp_path, framework="esphome")
    example = tmp_path / "room.yaml"
    example.write_text(edited := example.read_text().replace("your network", "attic"))
    phiq.generate(plain_design(rule=Debounce(needed=2, window=3)), tmp_path, framework="esphome")
    assert example.read_text() == edited
    assert "room_step" in (tmp_path / "components/room/phiq_component.cpp").read_text()
