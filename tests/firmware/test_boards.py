"""Every board, really built, on its emulator."""

import json
import shutil
import subprocess

import pytest
from platformio.package.manifest.parser import ManifestParserFactory
from platformio.package.manifest.schema import ManifestSchema

import phiq
from phiq.core.model.channels import Dither
from phiq.core.model.rules import Debounce
from phiq.firmware.boards.table import BOARDS
from support import CODE_TYPES, DATA, chip_design, cli, needs_data, random_design, random_network, wired_design

CHIPS = [name for name in BOARDS if name != "host"]
TARGETS = [*({"board": name} for name in CHIPS), {"board": "uno", "framework": "arduino"}]


def stateful(design):
    first = design.channels[0].with_quantizer(dither=Dither(interval=1, symbol=0, chance=20000))
    return design.replace(channels=[first, *design.channels[1:]], rule=Debounce(needed=2, window=3))


@pytest.mark.platformio
@pytest.mark.parametrize("target", TARGETS, ids=lambda target: "-".join(target.values()))
def test_random_designs_pass_hil(tmp_path, target):
    turn = TARGETS.index(target)
    design = random_design(turn, CODE_TYPES[turn % 6], "pairs")
    phiq.generate(
        stateful(design) if turn % 2 else design, tmp_path, optimize=["speed", "size"][turn // 2 % 2], **target
    )
    with (tmp_path / "platformio.ini").open("a") as ini:
        ini.write(
            "build_src_flags = -Wall -Wextra -Wconversion -Werror\n" if "framework" in target else "    -Wconversion\n"
        )
    verdict = phiq.verify(tmp_path)
    assert (verdict.passed, verdict.device, verdict.board, verdict.resets) == (True, "emulator", target["board"], 0)
    assert (verdict.cycles is not None) == (BOARDS[target["board"]].emulator == "simavr")


@pytest.fixture(scope="module")
def occupancy():
    return phiq.design(DATA / "occupancy" / "datatraining.txt", label="Occupancy")


@needs_data
@pytest.mark.parametrize("board", ["uno", "microbit", "hifive1"])
def test_occupancy_passes_hil_on_each_architecture(tmp_path, occupancy, board):
    phiq.generate(occupancy, tmp_path, board=board)
    verdict = phiq.verify(tmp_path, data=DATA / "occupancy" / "datatest.txt", live=False)
    assert (verdict.mismatches, verdict.log_rows) == (0, 2665)


@needs_data
def test_the_default_occupancy_node_is_small(tmp_path, occupancy):
    phiq.generate(occupancy, tmp_path, board="uno")
    built = phiq.build(tmp_path)
    assert built.decision_flash_bytes < 400 and built.decision_ram_bytes == 0
    assert built.flash_bytes < 5000 and built.ram_bytes < 280


@pytest.mark.parametrize(
    ("board", "pins", "top", "defines"),
    [
        ("host", ("A0", None), 1023, []),
        (
            "uno",
            ("A0", None),
            1023,
            ["-D__AVR__", "-D__AVR_ATmega328P__", "-DF_CPU=16000000UL", "-DTCNT1H", "-DTIFR1=FLAGS"],
        ),
        ("microbit", ("P0", "P1"), 1023, ["-D__arm__"]),
        ("stm32f100", ("PA0", "PC5"), 4095, ["-D__arm__"]),
        ("stm32f405", ("PA0", "PB1"), 4095, ["-D__arm__", "-DPHIQ_STM32F4"]),
        ("hifive1", (None, None), 1023, []),
    ],
)
def test_the_c_is_clean_under_cppcheck(tmp_path, board, pins, top, defines):
    phiq.generate(wired_design(*pins, top), tmp_path / "speed", board=board)
    phiq.generate(stateful(random_design(3, fusion="pairs")), tmp_path / "size", board=board, optimize="size")
    if board in ("host", "uno", "microbit"):
        phiq.generate(
            random_network(3, silent=board == "uno"), tmp_path / "net", board=board, calibration=board != "uno"
        )
    if board in ("host", "uno"):
        asleep = {"low_power": True, "power_pin": "D8", "period_ms": 2000} if board == "uno" else {}
        phiq.generate(chip_design(("mpu6050.ax", "bme280.temperature"), **asleep), tmp_path / "chips", board=board)
    names = ("speed", "size", "net", "net/nodes/c", "chips")
    for project in (tmp_path / each for each in names if (tmp_path / each).exists()):
        folders = [project / "src", *(project / "lib").iterdir()]
        options = [
            "--quiet",
            "--enable=warning,style,performance,portability",
            "--error-exitcode=1",
            "-DPHIQ_BAUD=115200",
        ]
        sources = [source for folder in folders for source in folder.glob("*.c")]
        subprocess.run(["cppcheck", *options, *defines, *(f"-I{folder}" for folder in folders), *sources], check=True)
    assert phiq.build(tmp_path / "speed").decision_flash_bytes > 0


def test_the_library_is_a_valid_package_and_its_example_builds(tmp_path):
    library = phiq.generate(wired_design(), tmp_path, board="uno", framework="arduino").library
    for manifest in ("library.json", "library.properties"):
        parsed = ManifestSchema().load_manifest(ManifestParserFactory.new_from_file(str(library / manifest)).as_dict())
        assert parsed["name"] == "fire"
    shutil.rmtree(tmp_path / "src")
    shutil.copytree(library / "examples" / "Decide", tmp_path / "src")
    assert phiq.build(tmp_path).flash_bytes > 1000


@pytest.mark.parametrize(
    ("board", "platform"),
    [
        ("esp32dev", "espressif32"),
        ("pico", "raspberrypi"),
        ("nucleo_f401re", "ststm32"),
        ("bbcmicrobit", "nordicnrf51"),
    ],
)
def test_any_platformio_board_gets_an_arduino_project(tmp_path, board, platform):
    phiq.generate(wired_design(34, "A1", 4095), tmp_path, board=board, framework="arduino")
    lines = (tmp_path / "platformio.ini").read_text().splitlines()
    assert {f"platform = {platform}", f"board = {board}", "framework = arduino"} <= set(lines)
    done = cli("hil", tmp_path)
    assert done.code == 2 and "--port" in done.err


def test_an_unfamiliar_board_is_looked_up_or_needs_its_platform(tmp_path, monkeypatch):
    listed = [{"id": "lopy4", "platform": "espressif32", "frameworks": ["arduino"]}]
    monkeypatch.setattr("phiq.firmware.boards.arduino.ask_registry", lambda *_: json.dumps(listed))
    phiq.generate(wired_design(), tmp_path, board="lopy4", framework="arduino")
    assert "platform = espressif32" in (tmp_path / "platformio.ini").read_text()
    for board in ("mystery", "uno\nextra_scripts = x"):
        with pytest.raises(phiq.InputError):
            phiq.generate(wired_design(), tmp_path, board=board, framework="arduino")
    phiq.generate(wired_design(), tmp_path, board="mystery", framework="arduino", platform="atmelsam")


def test_boards_and_doctor(monkeypatch):
    assert [board["name"] for board in json.loads(cli("boards", "--json").out)["boards"]] == list(BOARDS)
    needs = json.loads(cli("doctor", "--json").out)["needs"]
    assert all(need["found"] for need in needs if not need["purpose"].startswith("optional"))
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert "apt install gcc-arm-none-eabi" in cli("doctor").out
