"""Loadable images: new designs, the fit that outlives them, and records that must do no harm."""

import json
import re
import struct
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from comparisons import with_comparisons

import phiq
from phiq.core import reference
from phiq.core.formats.calibration import calibrated
from phiq.core.formats.fits import FINE, Fit, key_of
from phiq.core.formats.loadable import Image
from phiq.core.model.rules import Cusum, Debounce, Hysteresis
from phiq.core.model.setup import Setup
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.target import Target
from phiq.hil.transport import store
from phiq.hil.transport.session import Command
from support import (
    CODE_TYPES,
    ROOT,
    cli,
    fuzz_effort,
    random_network,
    several_sums,
    wired_design,
    with_fusion,
    write_log,
)

STORED = ROOT / "tests" / "stored" / "1"
TRANSFER = {"heat": (0.92, 25), "smoke": (-1.05, 1010), "damp": (1.08, -30)}


def readings(seed, rows):
    rng = np.random.default_rng(seed)
    fire = rng.random(rows) < 0.3
    levels = {"heat": (400, 110), "smoke": (300, 90), "damp": (500, -40)}
    return {
        name: np.rint(rng.normal(base + rise * fire, 60)).astype(int) for name, (base, rise) in levels.items()
    }, fire


def write_points(path):
    rows = [f"{name},{x},{gain * x + offset}\n" for name, (gain, offset) in TRANSFER.items() for x in (150, 800)]
    path.write_text("channel,reference,code\n" + "".join(rows))
    return path


REDESIGNS = [{"bits": 3}, {"fusion": "table", "miss_cost": 3}, {"channels": ["smoke", "heat"], "debounce": "1/2"}]


def without_records_stage(monkeypatch):
    """That stage tries an image on stores of its own, whatever the unit holds, so most tests would only repeat it."""
    monkeypatch.setattr("phiq.hil.verify.trial.check_records", lambda _: None)


@pytest.mark.parametrize(("board", "redesigns"), [("uno", REDESIGNS[:2]), ("microbit", REDESIGNS[2:])])
def test_a_unit_is_calibrated_once_and_takes_other_designs(tmp_path, monkeypatch, board, redesigns):
    (train, fire), (test, truth), out = readings(0, 1500), readings(1, 3000), tmp_path / "out"
    log = write_log(tmp_path / "log.csv", **train, fire=fire.astype(int))
    phiq.generate(phiq.design(log, label="fire", bits=1, tune=False), out, board=board, loadable=True)
    assert phiq.calibrate(out, unit="SN1", points=write_points(tmp_path / "p.csv")).passed
    without_records_stage(monkeypatch)
    image = phiq.build(out).elf.read_bytes()
    raw = np.transpose([np.rint(gain * test[name] + offset) for name, (gain, offset) in TRANSFER.items()]).clip(0)
    for options in redesigns:
        new = phiq.design(log, label="fire", tune=False, **options)
        loaded = phiq.load(out, new)
        assert (loaded.passed, loaded.unit, loaded.hil.design_hash) == (
            True,
            "SN1",
            phiq.load_design(out / "design.json").hash,
        )
        with Target(open_project(out), None, None).connect() as device:
            own = device.ask(raw.astype(int)).decision
        nominal = reference.answer(new, np.transpose([test[each.name] for each in new.inputs])).decision
        print(f"{board}: nominal {np.mean(nominal != truth):.2%}, this unit {np.mean(own != truth):.2%}")
        assert abs(np.mean(own != truth) - np.mean(nominal != truth)) < 0.003 and np.mean(own != nominal) < 0.01
    assert phiq.build(out).elf.read_bytes() == image and len(list(out.glob("designs/*.json"))) == len(redesigns)
    assert phiq.fleet(out)[0].flags == ()

    phiq.generate(phiq.design(log, label="fire", tune=False, ignore=["heat"]), out, board=board, loadable=True)
    with Target(project := open_project(out), None, None).connect() as device:
        own, nominal = device.ask(raw[:, 1:].astype(int)), np.transpose([test["smoke"], test["damp"]])
    assert np.mean(own.decision != reference.answer(project.design, nominal).decision) < 0.01


def with_missing(design):
    scale = design.inputs[0].scale.replace(missing=65535)
    channels = [
        type(c).raw(own.replace(scale=scale), [*c.thresholds, 65535], [*c.symbols, c.levels])
        for c, own in zip(design.channels, design.inputs, strict=True)
    ]
    tables = [table.replace(scores=[*table.scores, 2]) for table in design.fusion.tables]
    return design.replace(channels=channels, fusion=design.fusion.replace(tables=tables))


PAIRS = {
    "classes": (several_sums(1), with_comparisons(several_sums(2, rule=Debounce(needed=3, window=32)), reach=9000)),
    "modes": (several_sums(1, 1, kind=CODE_TYPES[3]), several_sums(2, 3, True, CODE_TYPES[3], reach=9000)),
    "hysteresis": (
        several_sums(3, 1, kind=CODE_TYPES[0], rule=Hysteresis(hold=2)),
        several_sums(4, 1, kind=CODE_TYPES[0], rule=Hysteresis(rise=50, fall=20, hold=3)),
    ),
    "cusum": (
        with_missing(wired_design(rule=Cusum(offset=0, limit=2))),
        with_missing(wired_design(rule=Cusum(offset=-1, limit=5))),
    ),
}


@pytest.mark.parametrize("kind", PAIRS)
def test_every_kind_of_design_loads_and_no_record_does_harm(tmp_path, kind):
    first, second = PAIRS[kind]
    phiq.generate(first, tmp_path, loadable=True)
    assert phiq.load(tmp_path, second).passed
    assert phiq.load_design(tmp_path / "design.json").hash == second.hash

    image, rng, corpus = Image.around(first, 65535), np.random.default_rng(0), tmp_path / "corpus"
    corpus.mkdir()
    for k, design in enumerate(PAIRS[kind] * 2):
        knots = [tuple(zip((0, 900, 4000), rng.integers(-9000, 9000, 3).tolist(), strict=True)) for _ in design.inputs]
        (corpus / str(k)).write_bytes(image.pack(design, 1, "u", [*map(Fit, map(key_of, design.inputs), knots)]))
    name, library = first.name, tmp_path / "lib" / first.name
    source = (ROOT / "tests" / "firmware" / "fuzz_loader.c").read_text()
    (tmp_path / "fuzz.c").write_text(source.replace("mote", name).replace("MOTE", name.upper()))
    flags = ["-g", "-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", f"-I{library}"]
    subprocess.run(["clang", *flags, f"-DIMAGE={image.hash}u", "fuzz.c"], cwd=tmp_path, check=True)
    command = ["./a.out", *fuzz_effort(5_000), f"-max_len={image.record_size}", "corpus"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-3000:]
    # About a tenth get past the loader, and the count varies between runs of one seed.
    assert int(re.search(r"accepted (\d+)", done.stderr)[1]) > 100
    for compiler in (["gcc"], ["avr-gcc", "-mmcu=atmega328p"]):
        strict = ["-std=c99", "-Os", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
        subprocess.run([*compiler, *strict, "-c", library / f"{name}.c"], cwd=tmp_path, check=True)


def test_a_device_places_thresholds_where_the_fit_says(tmp_path):
    """The truth is the fit's own curve in floats, for curves that bend, fall, squeeze and overshoot."""
    design, rng = several_sums(5, 1, kind=CODE_TYPES[1]), np.random.default_rng(0)
    phiq.generate(design, tmp_path, loadable=True)
    codes = np.tile(np.arange(-128, 128)[:, None], 3)
    with Target(open_project(tmp_path), None, None).connect() as device:
        for trial in range(16):
            x = np.r_[-2100, np.sort(rng.choice(4000, 2, replace=False)) - 2000, 2100]
            y = np.sort(rng.choice(rng.choice([60, 4000, 9000]), 4, replace=False))[:: rng.choice([1, -1])]
            y = y - int(y.mean())
            store.write_fits(
                device,
                "u",
                [Fit(key_of(each), tuple(zip(x.tolist(), y.tolist(), strict=True))) for each in design.inputs],
            )
            placed = store.active_slot(device, store.status(device)).placed
            assert np.array_equal(device.ask(codes).symbols, reference.quantize(calibrated(design, placed), codes)), (
                trial
            )
            for channel, own in zip(design.channels, placed, strict=True):
                exact = np.sort(np.interp(np.array(channel.cuts) - 0.5, x / FINE, y / FINE))
                if np.all(np.diff(exact) > 1.2) and np.abs(exact).max() < 126:
                    assert np.abs(np.array(own.thresholds) - 0.5 - exact).max() <= 0.5 + 1 / FINE


def test_a_cut_at_any_byte_of_a_load_leaves_the_old_design_or_the_new(tmp_path, bench):
    """An EEPROM is written only where a byte changes, so each load goes on from the byte that the last cut erased."""
    designs = [several_sums(seed, 1, reach=9000) for seed in range(3)]
    phiq.generate(designs[0], tmp_path, board="uno", loadable=True)
    board, project = bench(phiq.build(tmp_path).elf), open_project(tmp_path)
    with Target(project, board.port, None).connect(any_design=True) as device:
        records = [device.image.pack(each, k + 1, "u", ()) for k, each in enumerate(designs)]
        for slot in (0, 1):
            store.write_slot(device, slot, records[slot])
            device.restart()
        old, new = records[0], records[2]
        changed, erased = [at for at in range(len(new)) if old[at] != new[at]], False

        def check_that_it_runs(design):
            device.restart()
            assert device.session.identity.design_hash == design.hash
            codes = np.transpose([np.resize(each.thresholds, 8) for each in design.channels])
            device.design = design
            assert np.array_equal(device.ask(codes).scores, reference.answer(design, codes).scores)

        for at in changed:
            board("cut", 1 + erased)
            with pytest.raises(phiq.DeviceError, match="reset"):
                store.write_slot(device, 0, new)
            check_that_it_runs(designs[1])
            assert device.session.request(Command.READ, struct.pack("<BHB", 0, at, 1)) == b"\xff"
            erased = new[at] != 0xFF
        assert len(changed) > 60 and store.write_slot(device, 0, new)
        board("reset")
        check_that_it_runs(designs[2])


def test_what_does_not_fit_is_refused_and_can_be_designed_to(tmp_path, monkeypatch):
    without_records_stage(monkeypatch)
    (train, fire), out, new = readings(0, 900), tmp_path / "out", tmp_path / "new.json"
    kinds = np.where(fire, np.where(train["heat"] > 510, "blaze", "smoulder"), "calm")
    log = write_log(tmp_path / "log.csv", **{name: own / 10 for name, own in train.items()}, state=kinds)
    later = write_log(tmp_path / "later.csv", **{name: own * 0.4 for name, own in train.items()}, state=kinds[::-1])
    phiq.generate(phiq.design(log, label="state", tune=False, ignore=["damp"]), out, loadable=True)
    before = {path: path.read_bytes() for path in out.glob("*.json")}
    phiq.save_design(phiq.design(later, label="state", tune=False), new)
    done = cli("load", out, new)
    assert done.code == 2 and before == {path: path.read_bytes() for path in out.glob("*.json")}
    assert all(
        words in done.err for words in ("it needs damp", "heat is reading * 10 + 0, not reading * 100", "--shape")
    )
    done = cli("design", later, "--shape", out, "--bits", 6, "--no-tune", "-o", new)
    assert done.code == 0
    done = cli("load", out, new, "--json", "--force")  # its labels are reversed, so it is useless
    assert json.loads(done.out)["design_hash"] == phiq.load_design(new).hash and "phiq generate" not in done.err
    (out / "store.bin").unlink()
    assert "send it that with `phiq load" in cli("hil", out).err
    assert (
        cli("load", out, out, "--force").code == 0 and "no fit for heat" in cli("hil", out, "--require-calibration").out
    )


@pytest.mark.parametrize(
    ("design", "options", "cause"),
    [
        (random_network(1), {}, "design's network"),
        (wired_design(None, None), {"board": "hifive1"}, "needs a store"),
        (several_sums(1, 12, channels=12), {"board": "uno"}, "the board has 480 B"),
    ],
)
def test_what_cannot_be_loadable_is_refused(tmp_path, design, options, cause):
    with pytest.raises(phiq.InputError, match=cause):
        phiq.generate(design, tmp_path, loadable=True, **options)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (wired_design(rule=Hysteresis(hold=2)), "it has hysteresis or hold"),
        (wired_design(setup=Setup(period_ms=5)), "its period_ms is 5, not 1000"),
        (wired_design("A2"), "reads heat on A2, not on A0"),
        (with_missing(wired_design()), "designed with --missing"),
    ],
)
def test_each_difference_is_named(tmp_path, new, cause):
    phiq.generate(wired_design(), tmp_path, loadable=True)
    with pytest.raises(phiq.InputError, match=cause):
        phiq.load(tmp_path, new)


def test_a_design_whose_log_reaches_a_rail_that_the_image_watches_is_refused(tmp_path, monkeypatch):
    without_records_stage(monkeypatch)

    def logged(heat, smoke):
        design = wired_design()
        inputs = [each.replace(logged=own) for each, own in zip(design.inputs, (heat, smoke), strict=True)]
        channels = [type(c).raw(own, c.thresholds, c.symbols) for c, own in zip(design.channels, inputs, strict=True)]
        return design.replace(channels=channels)

    phiq.generate(logged((200, 800), (0, 800)), tmp_path, loadable=True)
    for heat in ((3, 800), (200, 1020)):
        with pytest.raises(phiq.InputError, match="because its log of heat reaches a rail"):
            phiq.load(tmp_path, logged(heat, (0, 800)))
    assert phiq.load(tmp_path, logged((4, 1019), (0, 900))).passed


def test_a_released_slot_loads_and_its_record_gives_the_fit(tmp_path, monkeypatch):
    without_records_stage(monkeypatch)
    phiq.generate(old := phiq.load_design(STORED / "mote.json"), tmp_path, loadable=True)
    (tmp_path / "store.bin").write_bytes(bytes.fromhex((STORED / "store.hex").read_text()))
    assert (verdict := phiq.verify(tmp_path, require_calibration=True)).passed and verdict.unit == "SN1"
    with pytest.raises(phiq.InputError, match="first run `phiq calibrate` with --points"):
        phiq.load(tmp_path, with_fusion(old, bias=[0]))
    assert phiq.calibrate(tmp_path, points=STORED / "calibration.json").passed
    assert phiq.load(tmp_path, with_fusion(old, bias=[0])).unit == "SN1"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("nominal * FINE - FINE / 2", "nominal * FINE + FINE / 2"),
        ("HASH_AT, 4) != PHIQ_IMAGE_HASH", "HASH_AT, 4) != 0"),
        ("fitted && ", "0 && "),
    ],
)
def test_hil_finds_a_fault_in_the_loader(tmp_path, old, new):
    phiq.generate(wired_design(), tmp_path, loadable=True)
    source = tmp_path / "lib" / "fire" / "fire.c"
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))
    with suppress(phiq.DeviceError):
        assert not phiq.load(tmp_path, with_fusion(wired_design(), bias=[-1])).passed
