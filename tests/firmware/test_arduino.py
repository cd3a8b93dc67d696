"""What differs among Arduino cores and real boards. docs/platforms.md says how to check the rest by hand."""

import os
import subprocess
import tty
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest
import serial

import phiq
from phiq.core.model.inputs import Scale
from phiq.core.model.setup import Setup
from phiq.firmware.boards.arduino import PIOARDUINO, choose_board
from phiq.firmware.project.folder import open_project, read_settings
from phiq.hil.targets.target import Target
from support import ROOT, cli, wired_design, with_input

QUICK = Setup(period_ms=20)


def arduino(folder, board, design=None, **options):
    phiq.generate(design or wired_design(), folder, board=board, framework="arduino", **options)
    return read_settings(folder, choose_board(board, "arduino"))


def on_fake_core(folder, settings, *flags):
    places = [folder / "src", *folder.glob("lib/*"), ROOT / "tests" / "firmware" / "fake_core"]
    common = ["-Wall", "-Werror", "-DARDUINO", *" ".join(settings["build_flags"]).split(), *(f"-I{p}" for p in places)]
    c, cpp = ([source for place in places for source in place.glob(pattern)] for pattern in ("*.c", "*.cpp"))
    subprocess.run(["gcc", "-std=gnu17", "-c", *common, *c], cwd=folder, check=True)
    command = ["g++", *common, *flags, *cpp, *folder.glob("*.o"), "-o", folder / "device"]
    return subprocess.run(command, capture_output=True, text=True)


@contextmanager
def powered(folder):
    device, host = os.openpty()
    tty.setraw(host)
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([folder / "device"], stdin=device, stdout=device, cwd=folder))
        for cleanup in (process.kill, lambda: os.close(device), lambda: os.close(host)):
            stack.callback(cleanup)
        yield os.ttyname(host)


@pytest.mark.parametrize(
    ("board", "top", "flags", "line"),
    [
        ("pico", 4095, ["-DSERIAL_NAME=Serial"], b"3072,3072,1\r\n"),
        ("zeroUSB", 1023, ["-DSERIAL_NAME=SerialUSB", "-DFIXED_ADC"], b"768,768,1\r\n"),
    ],
)
def test_the_adc_gets_the_designs_width_and_the_line_is_the_usb_port(tmp_path, board, top, flags, line):
    built = on_fake_core(tmp_path, arduino(tmp_path, board, wired_design(top=top, setup=QUICK)), *flags)
    assert built.returncode == 0, built.stderr
    with powered(tmp_path) as path, serial.Serial(path, timeout=10) as port:
        assert [port.readline() for _ in range(4)][-1] == line


def test_an_unknown_adc_width_is_asked_for(tmp_path):
    design = wired_design()
    phiq.save_design(
        design.replace(channels=[with_input(each, scale=Scale(low=-32768, high=32767)) for each in design.channels]),
        tmp_path / "d.json",
    )

    def generate(board, spec=""):
        (tmp_path / "s.toml").write_text(spec)
        options = ["--framework", "arduino", "--board", board, "--spec", tmp_path / "s.toml"]
        return cli("generate", tmp_path / "d.json", *options, "-o", tmp_path / board)

    asked = generate("esp32dev")
    assert asked.code == 2 and "adc_bits" in asked.err and not (tmp_path / "esp32dev").exists()
    answered = generate("esp32dev", "adc_bits = 10")
    assert answered.code == 0 and "a reference of its own" in answered.err
    assert "#define PHIQ_ADC_BITS 10" in (tmp_path / "esp32dev" / "src" / "phiq_node.h").read_text()
    assert "threshold at 600" in generate("esp32dev", "adc_bits = 9").err
    assert "gives 8, 10, 12" in generate("pico", "adc_bits = 13").err
    assert generate("leonardo").code == 0 and "has 10" in generate("leonardo", "adc_bits = 12").err
    with pytest.raises(phiq.InputError, match=r"gives codes 0\.\.1023"):
        arduino(tmp_path / "d1", "d1_mini", wired_design("A0", None, 4095))


def test_a_calibration_outlasts_a_power_cut_in_the_cores_store(tmp_path):
    settings = arduino(tmp_path, "esp32dev", wired_design(setup=QUICK), calibration=True)
    built = on_fake_core(tmp_path, settings, "-DSERIAL_NAME=Serial", "-DARDUINO_ARCH_ESP32")
    assert built.returncode == 0, built.stderr
    points = "channel,reference,code\nheat,100,110\nheat,900,950\nsmoke,100,90\nsmoke,900,880\n"
    (tmp_path / "points.csv").write_text(points)
    with powered(tmp_path) as port:
        done = phiq.calibrate(tmp_path, port=port, unit="SN1", points=tmp_path / "points.csv")
    assert (done.record.stored, done.build, done.hil.passed) == ("flash", None, True)
    with powered(tmp_path) as port, Target(open_project(tmp_path), port, None).connect() as device:
        assert device.session.identity.unit == "SN1"


@pytest.mark.parametrize(
    ("board", "lit"),
    [("pico", True), ("nucleo_f401re", True), ("esp01", False), ("esp32dev", False), ("nrf52840_dk", False)],
)
def test_the_led_is_the_alarm_only_where_it_is_known_to_be_safe(tmp_path, caplog, board, lit):
    arduino(tmp_path, board)
    assert ("LED_BUILTIN" in (tmp_path / "src" / "main.cpp").read_text()) == lit
    assert ("no safe alarm pin" in caplog.text) != lit


def test_pins_that_the_board_needs_are_refused(tmp_path):
    with pytest.raises(phiq.InputError, match="serial line"):
        arduino(tmp_path, "esp01", wired_design(None, None, setup=Setup(alarm_pin="!LED_BUILTIN")))
    with pytest.raises(phiq.InputError, match="no pin 'PB2'"):
        phiq.generate(wired_design(None, None, setup=Setup(alarm_pin="PB2")), tmp_path, board="stm32f405")


def test_each_board_gets_the_settings_that_it_needs(tmp_path):
    assert arduino(tmp_path / "a", "adafruit_feather_m0")["lib_ldf_mode"] == "chain+"
    assert "-DARDUINO_USB_CDC_ON_BOOT=1" in arduino(tmp_path / "b", "m5stack-atoms3")["build_flags"]
    phiq.generate(wired_design(None, None), tmp_path / "c", board="hifive1")
    assert "-f openocd.cfg" in read_settings(tmp_path / "c", choose_board("hifive1"))["upload_command"]
    assert (tmp_path / "c" / "openocd.cfg").is_file()


@pytest.mark.parametrize(
    ("board", "added", "asserted"),
    [
        ("esp32dev", "", (True, True)),
        ("esp32dev", "monitor_rts = 0\n", (True, False)),
        ("esp32cam", "", (False, False)),
    ],
)
def test_dtr_and_rts_follow_platformio_ini(tmp_path, board, added, asserted):
    arduino(tmp_path, board)
    with (tmp_path / "platformio.ini").open("a") as ini:
        ini.write(added)
    with Target(open_project(tmp_path), "loop://", None).open() as link:
        for _ in range(2):  # the loop wires DTR to DSR, and RTS to CTS
            assert (link._port.dsr, link._port.cts) == asserted
            link.close()
            link.reopen()


def test_an_error_is_shown_among_many_warnings(tmp_path):
    phiq.generate(wired_design(), tmp_path)
    noise = "".join(f"#warning noise {k}\n" for k in range(20))
    (tmp_path / "src" / "mine.c").write_text(f"{noise}int broken = nothing;\n{noise}")
    with (tmp_path / "platformio.ini").open("a") as ini:
        ini.write("    -Wno-error=cpp\n")
    done = cli("build", tmp_path)
    assert done.code == 3 and "mine.c:21:14: error" in done.err


def test_the_stm32_points_the_core_at_its_own_vectors(tmp_path):
    """As after DFU, the program starts with the boot ROM's table in force."""
    phiq.generate(wired_design(None, None), tmp_path, board="stm32f405", calibration=True)
    main = tmp_path / "src" / "main.c"
    moved = "    *(volatile uint32_t *)0xE000ED08u = 0x1FFF0000u;\n    phiq_port_init();"
    main.write_text(main.read_text().replace("    phiq_port_init();", moved))
    assert moved in main.read_text()
    verdict = phiq.verify(tmp_path)
    assert verdict.passed and any("calibration store" in gap for gap in verdict.coverage.gaps)


@pytest.mark.parametrize("board", ["esp32dev", "esp32cam", "m5stack-atoms3", "d1_mini", "nucleo_l073rz", "bbcmicrobit"])
@pytest.mark.parametrize(
    "form",
    [
        "{}@6.13.0",
        "platformio/{} @ ^6.1.0",
        "someone/{}@>=6,<7",
        "https://github.com/someone/platform-{}.git#develop",
        "https://example.org/fork.zip",
    ],
)
def test_a_fork_or_a_version_of_a_platform_keeps_the_familys_rules(board, form):
    plain = choose_board(board, "arduino")
    platform = form.format(plain.platform)
    assert choose_board(board, "arduino", platform) == replace(plain, platform=platform)


def test_an_uno_on_a_pinned_platform_keeps_its_eeprom(tmp_path):
    arduino(tmp_path, "uno", platform="atmelavr@5.0.0", calibration=True)
    project = open_project(tmp_path)
    assert project.has_store and (project.board.platform, project.board.compiler) == ("atmelavr@5.0.0", "")


@pytest.mark.parametrize(
    ("board", "platform"),
    [
        ("esp32-c6-devkitc-1", None),
        ("seeed_xiao_esp32c6", "platformio/espressif32@6.13.0"),
        ("esp32-h2-devkitm-1", "https://github.com/platformio/platform-espressif32.git"),
        ("esp32-s2-franzininho", None),
        ("disco_f429zi", None),
        ("nrf52833_dk", None),
        ("hifive1", None),
    ],
)
def test_a_board_with_no_arduino_core_on_its_platform_is_refused(tmp_path, board, platform):
    with pytest.raises(phiq.InputError, match=r"no Arduino core.*--platform"):
        phiq.generate(wired_design(), tmp_path / "out", board=board, framework="arduino", platform=platform)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("board", ["esp32-c6-devkitc-1", "um_tinyc6"])
def test_an_esp32_c6_on_pioarduino_has_its_store(tmp_path, board):
    phiq.generate(wired_design(), tmp_path, board=board, framework="arduino", platform=PIOARDUINO, calibration=True)
    project = open_project(tmp_path)
    assert project.has_store and read_settings(tmp_path, project.board)["platform"] == PIOARDUINO


@pytest.mark.parametrize(
    "board", ["nucleo_f401re", "bluepill_f103c8", "adafruit_feather_nrf52840", "nrf52840_dk_adafruit"]
)
def test_slots_that_would_share_a_page_are_not_offered(tmp_path, board):
    arduino(tmp_path, board, calibration=True)
    assert not open_project(tmp_path).has_store
    with pytest.raises(phiq.InputError, match="needs a store"):
        arduino(tmp_path, board, loadable=True)


def build_power_cuts(folder, *flags):
    (folder / "phiq_node.h").write_text("#define PHIQ_RECORD_SIZE 32\n")
    places = [folder, ROOT / "firmware" / "stores", ROOT / "tests" / "firmware" / "fake_core"]
    command = ["g++", "-DSERIAL_NAME=Serial", *flags, *(f"-I{place}" for place in places)]
    source = ROOT / "tests" / "firmware" / "power_cuts.cpp"
    return subprocess.run([*command, "-DOWN_MAIN", source], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("flags", ["-DARDUINO_ARCH_MBED", "-DARDUINO_ARCH_STM32 -DDATA_EEPROM_BASE"])
def test_a_power_cut_at_any_step_leaves_the_other_slot_whole(tmp_path, flags):
    built = build_power_cuts(tmp_path, *flags.split())
    assert built.returncode == 0, built.stderr
    subprocess.run([tmp_path / "a.out"], check=True)


@pytest.mark.parametrize("flag", ["-DARDUINO_ARCH_STM32", "-DARDUINO_NRF52_ADAFRUIT"])
def test_the_store_does_not_build_on_a_core_where_it_is_unsafe(tmp_path, flag):
    assert "Generate without --calibration" in build_power_cuts(tmp_path, flag).stderr


@pytest.mark.parametrize(("name", "board"), [("device", "nano33ble"), ("Clock", "nucleo_f401re"), ("gpio", "esp32dev")])
def test_a_name_that_the_core_uses_is_refused_on_that_core_alone(tmp_path, name, board):
    design = wired_design().replace(name=name)
    with pytest.raises(phiq.InputError, match=f"the Arduino core of {board} uses that name.*--name"):
        arduino(tmp_path / "out", board, design)
    assert not (tmp_path / "out").exists()
    arduino(tmp_path / "out", "uno", design)
