"""Faults outside the library, each planted in a real project, and the stage that must name it."""

import json
import shutil
from xml.etree import ElementTree

import pytest

import phiq
from phiq.core.formats import slots
from phiq.core.formats.calibration import Placed
from phiq.core.model.setup import Setup
from support import ROOT, cli, random_network, wired_design

MAIN, LIBRARY = "src/main.c", "lib/fire/fire.c"
PINS = {"host": ("A0", "A1"), "uno": ("A0", "A1"), "microbit": ("P0", "P1")}
INPUTS = {"host": (0, 1), "uno": (0, 1), "microbit": (4, 3)}


def plant(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def hil(*arguments):
    done = cli("hil", *arguments, "--json")
    return done.code, json.loads(done.out)


def blamed(*arguments):
    code, result = hil(*arguments)
    assert (code, result["passed"]) == (1, False)
    return [(each["stage"], each["part"]) for each in result["failures"]]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """A project as generated. It is built in one place, so that only what a test changes is compiled again."""
    made = {}

    def fresh(board, **options):
        if (key := (board, *options)) not in made:
            made[key] = tmp_path_factory.mktemp("live")
        for name in (MAIN, LIBRARY, "store.bin"):
            (made[key] / name).unlink(missing_ok=True)
        phiq.generate(wired_design(*PINS[board]), made[key], board=board, **options)
        return made[key]

    return fresh


OF_A_PORT = [
    ("phiq_port_output(", "phiq_port_output(1 ^ ", "alarm pin"),
    (", (on))", ", !(on))", "alarm pin"),
    ("swap", "", "sensor"),
]
OF_THE_LOOP = [
    ("UINT32_C(1000)", "UINT32_C(10000)", "period"),
    ("        sample();", "        (void)sample;", "sampling"),
    ("decision = fire_decide", "decision = !fire_decide", "decision"),
]


# Each emulator shows its pins in its own way. The loop is stepped in the same way on all.
@pytest.mark.parametrize(
    ("board", "old", "new", "part"),
    [*((board, *each) for board in PINS for each in OF_A_PORT), *(("host", *each) for each in OF_THE_LOOP)],
)
def test_a_fault_in_the_loop_is_named(fresh, board, old, new, part):
    main, (first, second) = fresh(board) / MAIN, INPUTS[board]
    if old == "swap":
        for step in ((first, "?"), (second, first), ("?", second)):
            plant(main, *(f"input = {each};" for each in step))
    else:
        plant(main, old, new)
    assert blamed(main.parents[1]) == [("live", part)]


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("UINT32_C(1000)", "UINT32_C(999)", ("live", "period")),
        ("UINT32_C(1000)", "UINT32_C(1001)", ("live", "period")),
        ("    start_sensors();\n    start();", "    start_sensors();", ("boot", "start-up")),
    ],
)
def test_a_millisecond_or_a_missed_start_is_enough(fresh, old, new, found):
    folder = fresh("host")
    plant(folder / MAIN, old, new)
    assert blamed(folder) == [found]


def test_a_wrong_timer_is_measured_in_cycles_and_a_minute_takes_no_time(tmp_path):
    phiq.generate(wired_design(setup=Setup(period_ms=60_000, alarm_pin="!D7")), tmp_path, board="uno")
    assert phiq.verify(tmp_path).stages == ("live", "boot")
    plant(tmp_path / "src" / "avr.c", "PRESCALE / 1000", "PRESCALE / 1050")
    assert [part for _, part in blamed(tmp_path)] == ["period"]


@pytest.mark.parametrize(
    ("board", "file", "old", "new"),
    [
        ("host", LIBRARY, "BODY_AT = 25", "BODY_AT = 26"),
        ("host", LIBRARY, "0xEDB88320", "0xEDB88321"),
        ("host", LIBRARY, "return ~crc ==", "return 1 | (crc > 0) ||"),
        ("host", MAIN, "fire_load(&state, phiq_lock_read)", "0"),
        ("uno", MAIN, "fire_load(&state, phiq_lock_read)", "0"),
    ],
)
def test_a_fault_in_calibration_is_found_on_a_blank_unit(fresh, board, file, old, new):
    folder = fresh(board, calibration=True)
    plant(folder / file, old, new)
    assert [part for _, part in blamed(folder)] == ["record"]


def store_with(folder, record):
    """The host's two slots are interleaved, word by word."""
    (folder / "store.bin").write_bytes(b"".join(record[at : at + 4] + b"\xff" * 4 for at in range(0, len(record), 4)))


def test_a_unit_must_use_its_record_and_a_damaged_one_fails(fresh, tmp_path):
    folder = fresh("host", calibration=True)
    record = slots.pack(wired_design(), 1, "SN1", [Placed(thresholds=[500]), Placed(thresholds=[400], falling=True)])
    assert (hil(folder)[0], blamed(folder, "--require-calibration")) == (0, [("calibration", "record")])
    store_with(folder, record)
    assert hil(folder, "--require-calibration")[0] == 0
    assert (folder / "store.bin").read_bytes()[:4] == record[:4]
    for at in (0, slots.HASH_AT, slots.HEAD.size):
        store_with(folder, record[:at] + bytes([record[at] ^ 2]) + record[at + 1 :])
        assert blamed(folder, "--junit", tmp_path / "j.xml") == [("calibration", "record")]
        assert "damaged" in ElementTree.parse(tmp_path / "j.xml").find(".//*[@name='calibration']/failure").text
    store_with(folder, record)
    plant(folder / MAIN, "fire_load(&state, phiq_lock_read)", "0")
    done = cli("hil", folder)
    assert done.code == 1 and "as if it had not loaded its calibration" in done.out


@pytest.mark.parametrize(
    ("file", "old", "new", "device", "cause"),
    [
        ("lib/net/net_centre.c", "row[own] = symbol;", "row[own] = symbol / 2;", "centre", "network stage, centre"),
        ("src/main.c", "SET_ALARM(fault.alarm", "SET_ALARM(!fault.alarm", "centre", "network stage, alarm pin"),
        ("nodes/c/src/radio.c", "packet, length);", "packet, length - 1);", "c", "live stage, packet"),
        ("nodes/c/lib/net_c/net_c.c", "sequence >> 8", "sequence >> 9", "c", "the packing"),
    ],
)
def test_a_fault_between_node_and_centre_is_named(tmp_path, file, old, new, device, cause):
    phiq.generate(random_network(1), tmp_path)
    plant(tmp_path / file, old, new)
    done = cli("hil", tmp_path)
    failed = [part.split()[0] for part in done.out.split("== ") if "DISAGREES" in part]
    assert (done.code, failed) == (1, [device]) and cause in done.out


def test_what_was_skipped_is_said_everywhere(tmp_path):
    phiq.generate(wired_design(None, None), tmp_path)
    code, result = hil(tmp_path)
    [stub] = result["warnings"]
    assert code == 0 and stub in result["coverage"]["gaps"] and "smoke: read_sensor is still the stub" in stub
    assert f'"warn">Not covered: {stub}' in phiq.report(tmp_path, output=tmp_path / "r.html").read_text()
    assert "Not covered: the running node: its ADC pins" in cli("hil", tmp_path, "--no-live").out


def test_a_design_alone_checks_firmware_at_a_port_and_takes_no_sizes(fresh, rig, tmp_path):
    folder, baseline = fresh("host"), tmp_path / "b.json"
    design, program = shutil.copy(folder / "design.json", tmp_path), phiq.build(folder).elf
    code, result = hil(design, "--port", rig(program))
    assert (code, result["stages"], result["board"]) == (0, ["live"], "host")
    assert all(any(link in gap for gap in result["coverage"]["gaps"]) for link in ("ADC", "voltage", "start-up"))
    assert cli("hil", design).code == 2
    assert hil(folder, "--port", rig(program), "--baseline", baseline, "--update-baseline")[0] == 0
    assert "flash_bytes" not in baseline.read_text()
    plant(folder / MAIN, ", (on))", ", !(on))")
    assert blamed(design, "--port", rig(phiq.build(folder).elf)) == [("live", "alarm pin")]


def test_a_rig_sets_the_inputs_and_reads_the_pin(fresh, bench):
    folder = fresh("uno")
    board = bench(phiq.build(folder).elf)

    def verify(order, bit):
        def source(channel, reading):
            board("volts", order.index(channel), round(reading * 5000 / 1023 * 0.97))

        return phiq.verify(folder, port=board.port, source=source, read_pin=lambda: board("peek", 0x25) >> bit & 1)

    right = verify(["heat", "smoke"], 5)
    assert right.passed and not any("ADC" in gap or "alarm" in gap for gap in right.coverage.gaps)
    assert [each.part for each in verify(["smoke", "heat"], 5).failures] == ["sensor"]
    assert [each.part for each in verify(["heat", "smoke"], 4).failures] == ["alarm pin"]


def test_released_firmware_is_checked_as_far_as_it_can_be(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "1" / "project", tmp_path / "old")
    code, result = hil(folder)
    assert (code, result["stages"]) == (0, ["calibration", "boot"])
    assert any("cannot be fed signals" in gap for gap in result["coverage"]["gaps"])
    plant(folder / MAIN, "        sample();", "        (void)sample;")
    assert blamed(folder) == [("boot", "sampling")]
