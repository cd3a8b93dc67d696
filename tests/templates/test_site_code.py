"""The C that zeroes and learns, under sanitizers, against the reference and through power cuts."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from sites import gas_rows, hum, learning_design, pump_rows, zeroing_design

from phiq.core import reference
from phiq.core.formats import site_record, slots
from phiq.core.formats.fits import Fit, key_of
from phiq.core.model.inputs import Scale
from phiq.core.model.program import program_of
from phiq.core.model.site import Site
from phiq.core.reference import site
from phiq.core.reference.windowing import stream
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions

STRICT = ["-std=c99", "-O1", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover"]
ALL = 1 << 20  # bytes that may be written
READY, UNSTEADY, STUCK = map(site.STATUSES.index, ("ready", "unsteady", "stuck"))


class Library:
    """A design's library behind site_driver.c. A run begins with a blank store and a boot."""

    def __init__(self, design, folder, calibration=False):
        for name, text in render_library(program_of(design), CodeOptions(calibration=calibration)).items():
            (folder / name).write_text(text)
        driver = Path(__file__).with_name("site_driver.c")
        subprocess.run(["gcc", *STRICT, *SANITIZERS, "-I.", "mote.c", driver], cwd=folder, check=True)
        subprocess.run(["avr-gcc", "-mmcu=atmega328p", *STRICT, "-c", "mote.c"], cwd=folder, check=True)
        self.program = folder / "a.out"

    def run(self, *script):
        """Take commands and arrays of samples. Return each command's numbers, and each array's rows of answers."""
        lines = [
            [each] if isinstance(each, str) else [f"s {' '.join(map(str, row))}" for row in each.astype(int)]
            for each in script
        ]
        text = "\n".join(["b", *(line for own in lines for line in own)])
        printed = iter(subprocess.check_output(self.program, input=text, text=True).splitlines()[1:])
        found = [np.array([next(printed).split() for _ in own], int) for own in lines]
        return [own[0].tolist() if isinstance(each, str) else own for each, own in zip(script, found, strict=True)]


def as_rows(answers):
    return np.column_stack([answers.decision, answers.symbols, answers.score])


def expected(design, codes):
    taking = site.take(design, codes := codes.astype(np.int64))
    before = as_rows(site.answers_while_taking(design, codes[: taking.rows]))
    return np.vstack([before, as_rows(site.answers_at(design, taking.site, codes[taking.rows :]))]), taking


def rescaled(design, low, high):
    if zero := design.zero:
        channels = [each.replace(stuck_below=500, ceiling=32_000) for each in zero.channels]
        design = design.replace(zero=zero.replace(channels=channels))
    return design.with_inputs(each.replace(scale=Scale(low=low, high=high)) for each in design.inputs)


def wandering(design, start, seed):
    """A burst that spoils the first stretch, a slow ramp with events on it, and then the ends of the codes' type."""
    rng, kind = np.random.default_rng(seed), design.code_type
    codes = (
        start
        + np.arange(len(start))[:, None]
        // 4
        * rng.choice([-1, 1], start.shape[1])
        * (np.arange(len(start)) > 99)[:, None]
    )
    codes[5] += 900
    codes[150::97] += 130
    extremes = rng.choice([kind.low, kind.low + 1, 0, 1, kind.high - 1, kind.high], (40, start.shape[1]))
    return np.vstack([codes, extremes]).clip(kind.low, kind.high)


ZEROING = {
    "difference": lambda: zeroing_design(),
    "ratio": lambda: zeroing_design(3, ratio=True, track="40", debounce="2/3"),
    "signed": lambda: rescaled(zeroing_design(track="16"), -(1 << 15), (1 << 15) - 1),
    "wide": lambda: rescaled(zeroing_design(3, ratio=True, track="40", debounce="2/3"), 0, (1 << 32) - 1),
}


@pytest.mark.parametrize("kind", ZEROING)
def test_zeroing_and_tracking_match_the_reference(kind, tmp_path):
    design = ZEROING[kind]()
    assert all(each.ratio for each in design.zero.channels) == (kind in ("ratio", "wide"))
    library = Library(design, tmp_path)
    for seed, levels in enumerate([(300, 200), (650, 90), (41, 333)]):
        codes = wandering(design, gas_rows(np.zeros(700, int), levels, seed), seed)
        wanted, taking = expected(design, codes)
        got, status, saved, slot = library.run(codes, "?", f"w {ALL}", "d 0")
        assert taking.refusals == (("unsteady", 0),) and len(set(wanted[:, 0])) >= 3
        assert np.array_equal(got, wanted)
        assert (status[::2], saved) == ([READY, 255 if taking.site.unlike is None else taking.site.unlike], [1])
        assert bytes(slot) == site_record.pack(design, taking.site, 1)
        assert site_record.read(design, bytes(slot), calibrated=False) == taking.site
    assert np.array_equal(library.run("l", codes)[1], as_rows(reference.answer(design, codes.astype(np.int64))))


@pytest.mark.parametrize("low, high", [(0, 65535), (-(1 << 31), (1 << 31) - 1)])
def test_learning_matches_the_reference(low, high, tmp_path):
    design = rescaled(learning_design(debounce="2/3"), low, high)
    library = Library(design, tmp_path)
    for seed, levels in enumerate([(500, 300, 400), (90, 20_000, 410)]):
        codes = wandering(design, pump_rows(300, levels, seed), seed)
        wanted, taking = expected(design, codes)
        assert len(taking.refusals) == 1 and set(wanted[:, 0]) == {0, 1, 2}
        assert np.array_equal(library.run(codes)[0], wanted)
    every = np.tile(np.arange(200, 700)[:, None], 3)  # Its own thresholds are the same arithmetic.
    by_tables = reference.Evaluator(design).run(reference.quantize(design, every))
    assert np.array_equal(library.run("l", every)[1], as_rows(by_tables))
    assert np.array_equal(as_rows(reference.answer(design, every)), as_rows(by_tables))


def test_a_window_says_learning_from_its_first_sample_to_its_last(tmp_path):
    design, codes = learning_design(window=True), np.vstack([hum(32 * 60, 200, seed=1), hum(32 * 5, 200, 5)])
    windows = stream(design, codes.astype(np.int64))
    wanted, _ = expected(design.on_values, windows.values)
    got = Library(design, tmp_path).run(codes)[0]
    assert np.array_equal(got[windows.ends], wanted)
    assert set(got[: 32 * 33 - 1, 0]) == {2} and wanted[32:60, 0].sum() <= 1 and wanted[60:, 0].all()


def modes_at(design, *levels):
    stretches, taken = [pump_rows(32, each, seed).astype(np.int64) for seed, each in enumerate(levels)], None
    for each in stretches:
        taken = site.take(design, each, taken).site
    return stretches, taken


def test_further_modes_join_the_store_until_it_is_full(tmp_path):
    design = site_record.within(learning_design(), 56, calibrated=False)
    levels = [(500, 300, 400), (700, 300, 100), (200, 600, 400)]
    stretches, taken = modes_at(design, *levels)
    later = np.vstack([pump_rows(30, each, 9) for each in (*levels, (500, 600, 100))]).astype(np.int64)
    taught = [step for each in stretches for step in (each, "a 1", f"w {ALL}", "a 1")]
    *steps, _, got, slot = Library(design, tmp_path).run(*taught, "b", later, "d 0")
    assert design.learn.modes == 3
    assert (steps[1::4], steps[2::4], steps[3::4]) == ([[0]] * 3, [[1]] * 3, [[1], [1], [0]])
    assert bytes(slot) == site_record.pack(design, taken, 3)
    assert np.array_equal(got, as_rows(site.answers_at(design, taken, later)))
    assert got[:90, 0].mean() < 0.05 and got[90:, 0].all()


@pytest.mark.parametrize("calibrated", [False, True])
def test_a_power_cut_at_any_byte_leaves_the_old_site_or_the_new(calibrated, tmp_path):
    design = site_record.within(learning_design(), site_record.start_of(learning_design(), calibrated) + 56, calibrated)
    library, size = Library(design, tmp_path, calibrated), site_record.record_size(design, calibrated)
    doubling = [Fit(key_of(each), ((0, 0), (1600, 800))) for each in design.inputs]
    record = slots.pack_fits(design, 1, "unit", doubling) if calibrated else b""
    stretches, _ = modes_at(design, (500, 300, 400), (700, 300, 100), (200, 600, 400))
    stretches = [each // (1 + calibrated) for each in stretches]
    probes = np.array([each[0] for each in stretches])
    before = [
        *(f"p 1 {at} {byte}" for at, byte in enumerate(record)),
        "b",
        stretches[0],
        f"w {ALL}",
        "a 1",
        stretches[1],
    ]
    cuts = [step for cut in range(size + 1) for step in ("a 1", stretches[2], f"w {cut}", "b", probes)]
    found = library.run(*before, f"w {ALL}", *cuts)[len(before) + 1 :]
    assert [each[:, 0].tolist() for each in found[4::5]] == [[0, 0, 1]] * size + [[0, 0, 0]]
    assert found[2::5] == [[0]] * size + [[1]]


def test_a_new_calibration_is_kept_and_voids_the_baseline(tmp_path):
    design = zeroing_design()
    library, quiet = Library(design, tmp_path, calibration=True), gas_rows(np.zeros(17, int), (100, 100))
    record = slots.pack_fits(design, 1, "unit", [Fit(key_of(each), ((0, 0), (4800, 1600))) for each in design.inputs])
    calibrate = [f"p 1 {at} {byte}" for at, byte in enumerate(record)]
    *_, loaded, rezeroed, _, slot, _, again = library.run(
        quiet, f"w {ALL}", *calibrate, "b", quiet, f"w {ALL}", "d 0", "b", quiet
    )
    assert (loaded, rezeroed[:, 0].tolist(), again[:, 0].tolist()) == ([1], [2] * 16 + [0], [0] * 17)
    assert bytes(slot).startswith(record)
    assert site_record.read(design, bytes(slot), calibrated=True) == site.take(design, 3 * quiet.astype(int)).site


def test_a_damaged_record_or_another_designs_is_not_used(tmp_path):
    design, quiet = zeroing_design(), gas_rows(np.zeros(1, int))
    record = site_record.pack(design, Site(baselines=(300, 200)), 7)
    other = site_record.pack(zeroing_design(track="16"), Site(baselines=(300, 200)), 7)
    flipped = [record[:at] + bytes([record[at] ^ 4]) + record[at + 1 :] for at in range(len(record))]
    scripts = [
        [*(f"p 0 {at} {byte}" for at, byte in enumerate(each)), "b", quiet] for each in (record, other, *flipped)
    ]
    found = Library(design, tmp_path).run(*(step for each in scripts for step in each))
    assert [each[0, 0] for each in found[len(record) + 1 :: len(record) + 2]] == [0] + [2] * (len(record) + 1)
    assert not any(site_record.read(design, each, calibrated=False) for each in (other, *flipped))


@pytest.mark.parametrize("dead", [0, 300, 65535])
def test_a_dead_sensor_keeps_the_node_zeroing_until_it_is_mended(dead, tmp_path):
    design, alive = zeroing_design(), gas_rows(np.zeros(20, int))
    codes = np.column_stack([gas_rows(np.zeros(64, int))[:, 0], np.full(64, dead)])
    during, status, after = Library(design, tmp_path).run(codes, "?", alive)
    assert (set(during[:, 0]), status[:2], after[:, 0].tolist()) == ({2}, [STUCK, 1], [2] * 16 + [0] * 4)
    assert site.take(design, codes.astype(np.int64)).refusals == (("stuck", 1),) * 4
