"""What a user is told to wire, and the mistakes in wiring that are refused."""

import html

import pytest

import phiq
from phiq.core.model.sensors import Sensor
from phiq.core.model.shape import differences
from support import chip_design, cli, wired_design

BOTH = ["mpu6050.ax", "bme280.temperature"]


@pytest.mark.parametrize(
    ("board", "pins"),
    [("uno", "SDA to A4, SCL to A5"), ("mega", "SDA to D20, SCL to D21"), ("microbit", "SDA to P20, SCL to P19")],
)
def test_generate_and_the_report_say_what_to_wire(tmp_path, board, pins):
    design = chip_design(BOTH, sensors={"mpu6050": {"address": 0x69, "accel_range": 2}}, alarm_pin="none")
    phiq.save_design(design, tmp_path / "design.json")
    said = cli("generate", tmp_path / "design.json", "--board", board, "-o", tmp_path / "node").out
    page = html.unescape(phiq.report(tmp_path / "node", output=tmp_path / "report.html").read_text())
    for line in (f"The MPU-6050 at 0x69: {pins}. It is set to ±2 g.", f"The BME280 at 0x76: {pins}."):
        assert line in said
        assert line in page


def test_the_outputs_are_listed_beside_named_sensors(tmp_path):
    design = chip_design(BOTH[1:], period_ms=2000, low_power=True, power_pin="!D4", fault_pin="D7")
    assert phiq.generate(design, tmp_path / "chips", board="uno").wiring[1:] == (
        "The sensors' power: D4, active low.",
        "The fault output: D7, active high.",
        "The alarm: D13, active high.",
    )
    assert phiq.generate(wired_design(), tmp_path / "pins", board="uno").wiring == ()


def with_a_dht22(pin):
    design = chip_design(BOTH)
    inputs = [design.inputs[0], design.inputs[1].replace(sensor="dht22.temperature")]
    return design.with_inputs(inputs).replace(setup=design.setup.replace(sensors={"dht22": Sensor(pin=pin)}))


def test_a_librarys_pin_is_listed_and_may_not_be_on_the_bus(tmp_path):
    wiring = phiq.generate(with_a_dht22("D2"), tmp_path, board="uno", framework="arduino").wiring
    assert "dht22, the DHT22: its data pin to D2." in wiring
    with pytest.raises(phiq.InputError, match="dht22's pin A4 is part of the I2C bus"):
        phiq.generate(with_a_dht22("A4"), tmp_path, board="uno", framework="arduino")


@pytest.mark.parametrize(
    ("address", "words"),
    [("68", "68 is decimal, so write 0x68"), ("0x76", "choose from 0x68, 0x69"), ("0xD0", "0x68 for 0xD0")],
)
def test_an_address_that_the_chip_cannot_have_is_refused(tmp_path, address, words):
    phiq.save_design(chip_design(), design := tmp_path / "design.json")
    (spec := tmp_path / "spec.toml").write_text(f"[sensor.mpu6050]\naddress = {address}\n")
    result = cli("generate", design, "--spec", spec, "-o", tmp_path / "node")
    assert (result.code, words in result.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--board", "uno", "--spec", "spec.toml"], "spec.toml: it has no [sensor.NAME] table"),
        (["--board", "uno", "--sensors", "mpu6050@0x69"], "address = 0x69 under [sensor.mpu6050]"),
        (["--board", "uno", "--sensors", "dht11"], "dht22"),
        (["--board", "uno", "--sensors", "my chip.toml"], "rename it"),
        (["--board", "host", "--sensors", "mpu6050"], "phiq emulate"),
    ],
)
def test_a_logger_that_cannot_be_made_is_refused(tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.toml").write_text("period_ms = 100\n")
    result = cli("record", "--port", tmp_path / "none", *flags, "--label", "a", "-o", "a.csv")
    assert (result.code, words in result.err) == (2, True)


def test_an_image_takes_a_design_only_for_its_own_set_up():
    def set_up(**keys):
        return chip_design(sensors={"mpu6050": keys})

    image = set_up(address=0x69, period_ms=500)
    assert differences(set_up(period_ms=500), image) == []
    assert differences(set_up(address=0x68), image) == [
        "its mpu6050 has another address (0x68, not 0x69)",
        "its mpu6050 has another period_ms",
    ]
