"""Recording, calibrating and storing, on the emulated Uno and on the host."""

import csv
import io
import json
import re
import subprocess
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import serial

import phiq
from phiq.core import reference
from phiq.core.formats import slots
from phiq.core.formats.calibration import Placed, Point, calibrated, load_calibration
from phiq.core.formats.spec import Spec
from phiq.core.model.channels import Dither
from phiq.core.model.rules import Debounce
from phiq.designer.pipeline import design_log
from phiq.firmware.project.folder import open_project
from phiq.hil.bench.fitting import fit_channel
from phiq.hil.targets.target import Target
from phiq.hil.transport import store
from support import CODE_TYPES, cli, log_of, random_design, wired_design, with_fusion, with_input, write_log

RAILS = (0, 1023)
HEAT = wired_design().channels[0].with_quantizer(thresholds=[300, 600], symbols=[0, 1, 2])


def hold(board, pin, code):
    board("volts", pin, -(-round(code) * 5000 // 1023))  # simavr's transfer


def table(path, **curves):
    """Points with their codes, for each channel's function from reference to code."""
    rows = [(name, x, curve(x)) for name, curve in curves.items() for x in (100, 400, 800)]
    pd.DataFrame(rows, columns=["channel", "reference", "code"]).to_csv(path, index=False)
    return path


def test_the_whole_job_on_the_emulated_uno(tmp_path, bench):
    phiq.generate(random_design(1), tmp_path / "before", board="uno")
    board, log, out = bench(phiq.build(tmp_path / "before").elf), tmp_path / "log.csv", tmp_path / "out"
    board.await_upload()
    capture = ["--pins", "light=A2", "--board", "uno", "--period-ms", 10]
    for label, code in (("empty", 190), ("busy", 600), ("empty", 200), ("busy", 590)):
        hold(board, 2, code)
        board.run_for(0 if capture else 50)
        done = cli("record", "--port", board.port, "--label", label, "--rows", 12, "-o", log, *capture)
        assert done.code == 0, done.err
        capture = []
    assert pd.read_csv(log, index_col="host_time").value_counts().to_dict() == dict.fromkeys(
        [(190, "empty"), (600, "busy"), (200, "empty"), (590, "busy")], 12
    )

    (tmp_path / "s.toml").write_text('period_ms = 20\n[channel.light]\npin = "A2"\n')
    design = phiq.design(log, positive="busy", bits=1, spec=tmp_path / "s.toml")
    assert design.channels[0].thresholds == (395,)
    phiq.generate(design, out, board="uno", calibration=True)
    board.await_upload()
    phiq.flash(out, board.port)
    assert "not calibrated, because slot 0 is blank" in phiq.verify(out, port=board.port).calibration

    def wired_backwards(_, light):
        hold(board, 2, 1000 - 0.9 * light)

    result = phiq.calibrate(
        out, port=board.port, unit="SN-7", points={"light": [100, 400, 700]}, source=wired_backwards
    )
    assert (result.record.channels[0].thresholds, result.record.stored, result.hil.passed) == ((645,), "eeprom", True)
    board("reset")
    verdict = phiq.verify(out, port=board.port)
    assert (verdict.passed, verdict.unit, verdict.device) == (True, "SN-7", "port")
    for light, decision in ((393, 0), (397, 1)):
        wired_backwards("light", light)
        live = json.loads(cli("monitor", out, "--port", board.port, "--rows", 1, "--json").out)["samples"][0]
        assert live["answer"]["decision"] == decision
        with serial.Serial(board.port, timeout=10) as port:
            board("reset")
            port.read_until(b"slot 0 good, in use")
            port.read_until(b"decision\r\n")
            assert port.readline().decode() == f"{live['codes']['light']},{decision}\r\n"


def test_a_cut_at_any_byte_of_a_write_leaves_the_old_record_or_the_new(tmp_path, bench):

    phiq.generate(wired_design(), tmp_path, board="uno", calibration=True)
    board = bench(phiq.build(tmp_path).elf)

    def record(number):
        """Every byte differs from that of the record that it is written over."""
        return chr(65 + number) * 16, (Placed(thresholds=[257 * (number % 3) + 5]),) * 2

    with Target(open_project(tmp_path), board.port, None).connect() as device:
        for number in (0, 1):
            store.write(device, *record(number))
        for cut in range(1, 100):
            old, new = store.active_slot(device, store.status(device)), record(2 + cut % 2)
            board("cut", cut)
            with suppress(phiq.DeviceError):
                store.write(device, *new)
            whole = board("cut", -1) > 0
            board("reset")
            device.restart()
            found = store.active_slot(device, store.status(device))
            assert (found.unit, found.placed) == new if whole else found == old
            if whole:
                break
    assert cut > 16


LOADER = r"""
#include <stdio.h>
#include "mote.h"
static uint8_t store[2][MOTE_RECORD_SIZE];
static uint8_t read(uint8_t slot, uint16_t at) { return store[slot][at]; }
int main(void) {
    while (fread(store, sizeof store, 1, stdin)) {
        mote_state_t state;
        mote_init(&state, 0);
        const int slot = mote_load(&state, read);
        printf("%d %ld %d\n", slot, (long)state.thresholds[0], mote_check(read, 1));
    }
}
"""


def test_the_library_takes_only_a_whole_record_of_its_own_design(tmp_path):
    design = random_design(2, CODE_TYPES[5], "pairs")
    library = phiq.generate(design, tmp_path, calibration=True).library
    (library / "main.c").write_text(LOADER)
    flags = ["-Wall", "-Wextra", "-Wconversion", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover"]
    subprocess.run(["cc", *flags, "main.c", "mote.c"], cwd=library, check=True)

    def record(generation, of=design):
        placed = [Placed(thresholds=np.arange(len(c.thresholds)) - 1000 * generation) for c in design.channels]
        return slots.pack(of, generation, "u", placed)

    oldest, old, new = map(record, (1, 2, 3))
    blank, nominal = b"\xff" * len(old), design.channels[0].thresholds[0]
    torn = [
        new[:n] + byte + rest[n + 1 :] for n in range(len(new)) for byte in (b"\xff", b"\0") for rest in (oldest, blank)
    ]
    cases = [(old + each, "1 -3000" if each == new else "0 -2000") for each in [*torn, new]]
    cases += [
        (blank * 2, f"-1 {nominal} 1"),
        (old + record(9, with_fusion(design, bias=[1])), "0 -2000 3"),
        (new + old, "0 -3000 0"),
    ]
    cases += [(blank + old[:-1] + bytes([old[-1] ^ 1]), f"-1 {nominal} 2"), (old + b"\x02" + new[1:], "0 -2000 4")]
    lines = (
        subprocess.check_output([library / "a.out"], input=b"".join(data for data, _ in cases)).decode().splitlines()
    )
    assert [line[: len(expected)] for line, (_, expected) in zip(lines, cases, strict=True)] == [e for _, e in cases]


def test_fifty_units_do_as_well_as_the_nominal_one(capsys):

    rng, positive = np.random.default_rng(0), np.arange(24_000) % 2 == 1
    truth = rng.normal(430 + np.outer(positive, [90, 60]), 45)
    design = design_log(log_of(np.rint(truth[:4000]), positive[:4000]), Spec(tune=False), assess=False)

    def error(design, gain=1, offset=0):
        codes = np.rint(truth[4000:] * gain + offset + np.random.default_rng(1).normal(size=(20_000, 2)))
        return 100 * np.mean(reference.answer(design, codes).decision != positive[4000:])

    before, after, worst = [], [], 0
    for gain, offset in zip(rng.uniform(0.9, 1.1, (50, 2)), rng.uniform(-30, 30, (50, 2)), strict=True):
        fits = []
        for channel, g, o in zip(design.channels, gain, offset, strict=True):
            points = [Point(reference=x, codes=np.rint(rng.normal(g * x + o, 1, 32)).tolist()) for x in (200, 500, 800)]
            fits.append(fit_channel(channel, points, "linear", RAILS))
            true = (np.array(channel.thresholds) - 0.5) * g + o + 0.5
            worst = max(worst, *np.abs(fits[-1].thresholds - true))
            assert fits[-1].noise == pytest.approx(1.04, abs=0.3)
        before.append(error(design, gain, offset))
        after.append(error(calibrated(design, fits), gain, offset))
    with capsys.disabled():
        print(
            f"\nNominal {error(design):.2f}%; uncalibrated {np.mean(before):.2f}%, at worst {max(before):.2f}%; ",
            end="",
        )
        print(f"calibrated {np.mean(after):.2f}%, at worst {max(after):.2f}%; thresholds within {worst:.2f} codes")
    assert worst <= 1 and np.abs(np.array(after) - error(design)).max() <= 0.3 < np.mean(before) - error(design)


def points(*pairs):
    return [Point(reference=x, codes=np.atleast_1d(codes).tolist()) for x, codes in pairs]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (points((100, 200), (100, 210)), "two or more different"),
        (points((100, 200), (700, 200)), "equal codes"),
        (points((100, [198, 202]), (700, [199, 203])), "equal codes"),
        (points((100, 200), (700, [1022, 1023])), "saturated"),
        (points((100, 200), (700, np.arange(600, 632))), "unsteady"),
        (points((100, [150, 250]), (700, [700, 800])), "unsteady"),
        (points((100, 200), (400, 600), (700, 500)), "rise and fall"),
        (points((10, 200), (30, 700)), "units"),
    ],
)
def test_bad_points_are_refused(given, cause):
    with pytest.raises(phiq.InputError, match=cause):
        fit_channel(HEAT, given, "linear", RAILS)


def test_a_curve_hysteresis_and_crowded_thresholds():
    curve = points(*((x, x * x / 1000) for x in range(200, 900, 50)))
    assert fit_channel(HEAT, curve, "piecewise", RAILS).thresholds == (90, 360)
    assert "piecewise" in fit_channel(HEAT, curve, "linear", RAILS).warnings[0]
    sweep = fit_channel(HEAT, points((100, 100), (400, 398), (700, 700), (400, 403), (100, 101)), "linear", RAILS)
    assert sweep.hysteresis == 5
    crowded = fit_channel(
        HEAT.with_quantizer(thresholds=[300, 301]), points((100, [49, 51]), (900, [129, 131])), "linear", RAILS
    )
    assert crowded.thresholds == (70, 71) and "closer than the noise" in crowded.warnings[0]


@pytest.mark.parametrize("board", ["host", "microbit", "stm32f100"])
def test_each_kind_of_store_holds_a_falling_and_randomised_unit(tmp_path, board):
    plain = wired_design(None, None, rule=Debounce(needed=1, window=2))
    heat = plain.channels[0].with_quantizer(dither=Dither(interval=0, symbol=1, chance=9000))
    phiq.generate(plain.replace(channels=[heat, plain.channels[1]]), tmp_path, board=board, calibration=True)
    given = table(tmp_path / "points.csv", heat=lambda x: 1000 - x, smoke=lambda x: x + 7)
    result = phiq.calibrate(tmp_path, unit="u1", points=given)
    assert [(c.thresholds, c.falling) for c in result.record.channels] == [((401,), True), ((307,), False)]
    assert (result.hil.passed, result.hil.unit) == (True, "u1")
    assert result.record.stored == {"host": "file", "microbit": "flash", "stm32f100": "build"}[board]
    if board == "host":
        with pytest.raises(phiq.InputError, match="of unit u1"):
            phiq.calibrate(tmp_path, unit="u2", points=result.record_file)
        again = phiq.calibrate(tmp_path, points=result.record_file)
        assert "from slot 1" in again.hil.calibration and len([*tmp_path.glob("units/history/*")]) == 1
        phiq.generate(plain, tmp_path, calibration=True)
        assert "slot 0 is for another design" in phiq.verify(tmp_path).calibration


def test_the_prompt_asks_again_after_a_bad_point(tmp_path, monkeypatch):
    phiq.generate(wired_design(), tmp_path, calibration=True)
    monkeypatch.setenv("PHIQ_ADC", str(tmp_path / "adc"))
    script = iter([("u9", 0), ("100", 110), ("", 0), ("oops", 0), ("700", 1023), ("700", 710), ("", 0)])

    class Person(io.StringIO):
        def readline(self):
            typed, code = next(script)
            (tmp_path / "adc").write_text(f"{code} 0")
            return typed + "\n"

    monkeypatch.setattr("sys.stdin", Person())
    done = cli("calibrate", tmp_path, "--skip", "smoke", "--samples", 4)
    assert done.code == 0 and "saturated" in done.err
    assert [c.thresholds for c in load_calibration(tmp_path / "units" / "u9.json").channels] == [(610,), (300,)]


def test_a_fleet_flags_its_outlier_and_names_stay_text(tmp_path):
    plain, names = wired_design(), ["<script>", "=1+1"]
    design = plain.replace(channels=[with_input(c, name=n, unit=n) for c, n in zip(plain.channels, names, strict=True)])
    phiq.generate(design, tmp_path, calibration=True)
    for unit, gain in enumerate([1, 1.01, 0.99, 0.7, 1.02]):
        given = table(tmp_path / "p.csv", **{names[0]: lambda x: x, names[1]: lambda x, gain=gain: gain * x})
        result = phiq.calibrate(tmp_path, unit=f"u{unit}", points=given, conditions="<script>")
    assert [unit["unit"] for unit in json.loads(cli("fleet", tmp_path, "--json").out)["units"] if unit["flags"]] == [
        "u3"
    ]
    assert "<script" not in result.certificate.read_text() and "&lt;script&gt;" in result.certificate.read_text()
    cells = [cell for row in csv.reader((tmp_path / "units" / "fleet.csv").open()) for cell in row]
    assert "'=1+1 gain" in cells and not any(cell.startswith("=") for cell in cells)


def test_a_units_own_build_has_the_projects_macro_names(tmp_path):
    rng, fire = np.random.default_rng(0), np.arange(200) % 2
    log = write_log(tmp_path / "log.csv", **{"t 1": 300 + 400 * fire, "t-1": rng.integers(0, 999, 200), "label": fire})
    design = phiq.design(log, total_bits=1)
    assert design.made.unused == ("t-1",)
    library = phiq.generate(design, tmp_path / "out", board="stm32f100").library
    points = write_log(tmp_path / "points.csv", channel="t 1", reference=[100, 900], code=[110, 930])
    own = phiq.calibrate(tmp_path / "out", unit="A", points=points).build
    ours, its = (re.findall(r"MOTE_CH_\w+", (each / "mote.h").read_text()) for each in (library, own / "lib" / "mote"))
    assert ours == its != ["MOTE_CH_T_1"]
