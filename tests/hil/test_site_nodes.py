"""A node that zeroes or learns: its store, its button, and HIL's check of it."""

from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
from sites import SMELLS, gas_rows, learning_design, normal_log, pump_rows, zeroing_design

import phiq
from mutants.sites import LIBRARY, PLANTED
from phiq.core.formats import lines
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.rig import rig_for
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import FLOATING
from phiq.hil.verify.live.own_clock import OwnClock
from phiq.hil.verify.live.player import Player
from support import design

BUTTON = 0x34  # D4 of an Uno. An interrupt pin that is low would slow the emulator.


def wired(made, **setup):
    setup = {"adc_bits": 10, "period_ms": 100, "fault_pin": "D5", "on_fault": "alarm"} | setup
    pinned = made.with_inputs(each.replace(pin=f"A{k}") for k, each in enumerate(made.inputs))
    return pinned.replace(setup=made.setup.replace(**setup))


def with_modes(made, modes):
    return made.replace(learn=made.learn.replace(modes=modes))


def zeroing_windows():
    order = np.r_[np.zeros(64, int), np.tile([0, 1], 6).repeat(128)]
    log = Log.of(["a", "b"], gas_rows(order), Labels.of("smell", SMELLS.classes[:2]), order)
    return design(log, zero="air", adapt_for="40", window="16", rate=100, tune=False)


@cache
def subject(name):
    makers = {
        "zero": lambda: zeroing_design(track="40"),
        "ratio": lambda: zeroing_design(3, ratio=True),
        "learn": lambda: with_modes(learning_design(), 2),
        "zero windows": zeroing_windows,
        "learn windows": lambda: with_modes(learning_design(window=True, features=("a: mean", "a: range in dB")), 2),
    }
    return wired(makers[name]())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("zero", {"board": "uno"}),
        ("learn", {"board": "uno", "lock": True}),
        ("zero", {}),
        ("learn", {"low_power": True}),
        ("ratio", {"calibration": True}),
        ("zero windows", {}),
        ("learn windows", {}),
    ],
)
def test_hil_passes_and_leaves_the_projects_store_alone(tmp_path, name, options):
    phiq.generate(subject(name), tmp_path, force=True, **options)
    verdict = phiq.verify(tmp_path, only="live")
    assert verdict.passed and {"site", "live", "boot"} <= set(verdict.stages), verdict.failures
    assert not [gap for gap in verdict.coverage.gaps if any(word in gap for word in ("stretch", "tracker", "ing ends"))]
    assert not list(tmp_path.glob("store*.bin"))


@pytest.mark.parametrize("stated", [{"range": [0, 1023]}, {}])
def test_a_learning_node_may_count_steps_past_the_range_of_its_adc(tmp_path, stated):
    log = normal_log(pump_rows(600, (900, 300), noise=25))
    made = wired(design(log, learn=True, adapt_for="32", channel={"a": stated, "b": stated}))
    phiq.generate(made, tmp_path / "uno", board="uno", force=True)
    phiq.generate(made, tmp_path / "host", force=True)
    assert phiq.verify(tmp_path / "host", live=False).passed


@pytest.mark.parametrize("fault", PLANTED)
def test_hil_fails_a_planted_fault(tmp_path, fault):
    name, file, old, new, said = PLANTED[fault]
    library = phiq.generate(made := subject(name), tmp_path, force=True).library
    source = library / f"{made.name}.c" if file == LIBRARY else tmp_path / file
    assert source.read_text().count(old) == 1
    source.write_text(source.read_text().replace(old, new))
    verdict = phiq.verify(tmp_path, only="live")
    assert not verdict.passed and said in str(verdict.failures[0])


def play(folder, rows, asks):
    """Play rows into the host's node, on the project's own store, and return what it prints."""
    target = Target(open_project(folder), None, None)
    with target.connect(adc={}) as device:
        player, printed = Player(target, device, rig_for(target)), []
        if asks:
            device.adapt()
        for k, row in enumerate(rows.astype(int).tolist()):
            player.set(row)
            printed += player.advance(target.program.period * (k > 0))
    return printed


def test_only_what_a_host_asks_for_is_stored_and_hil_at_a_port_stores_nothing(tmp_path, rig, monkeypatch):
    monkeypatch.setenv("PHIQ_STORE", str(store := tmp_path / "store.bin"))
    monkeypatch.setenv("PHIQ_ADC", str(tmp_path / "adc"))
    (tmp_path / "adc").write_text("500 300 400")
    phiq.generate(subject("learn"), tmp_path, force=True)
    program, rows = phiq.build(tmp_path).elf, pump_rows(40, (600, 310, 390))
    assert not any("learning" in line for line in play(tmp_path, rows, asks=False))
    assert phiq.verify(tmp_path, port=rig(program), only="live").passed and not store.exists()

    assert lines.STORED in play(tmp_path, rows, asks=True)
    before, verdict = store.read_bytes(), phiq.verify(tmp_path, port=rig(program), only="live")
    assert verdict.passed and store.read_bytes() == before
    assert any("would write the unit's store" in gap for gap in verdict.coverage.gaps)

    main = tmp_path / "src" / "main.c"
    main.write_text(main.read_text().replace("_load(&state, phiq_store_read)", "_load"))
    (failure,) = phiq.verify(tmp_path, port=rig(phiq.build(tmp_path).elf), only="live").failures
    assert failure.stage == "site" and "decided learning" in failure.text


@contextmanager
def on_an_uno(folder, made, **options):
    """Yield the emulator, and a function that runs it for some ms on its own clock and returns its notes and words."""
    own = made.adaptation.replace(channels=[each.replace(stuck_below=0) for each in made.adaptation.channels])
    made = made.replace(**{"learn" if made.learn else "zero": own})  # The emulated inputs are perfectly still.
    phiq.generate(made, folder, board="uno", force=True, **options)
    target = Target(open_project(folder), None, None)
    with target.open(adc=dict.fromkeys(range(len(made.inputs)), 300)):
        node = OwnClock(target, rig_for(target))
        yield target.emulator, lambda ms: {line.strip().rpartition(",")[2] for line in node.run(ms)}


def test_the_button_adds_a_mode_or_forgets_them_all(tmp_path):
    learning = learning_design()
    made = wired(learning.replace(learn=learning.learn.replace(modes=2, length=4)), button_pin="D4", period_ms=100)
    with on_an_uno(tmp_path, made) as (chip, run):

        def hold(ms):
            chip.drive(BUTTON, 0)
            said = run(ms)
            chip.drive(BUTTON, FLOATING)
            return said | run(500)

        chip.drive(BUTTON, 0)
        assert {"learning", "# site stored"} <= run(1000)
        assert hold(8200) == {"0"}  # It was down from boot.
        assert hold(1900) == {"0"}
        assert {"learning", "# site stored"} <= hold(2100)
        assert hold(2100) == {"0", "# no room for a mode"}
        assert {"learning", "# site stored"} <= hold(8100)
        assert {"learning", "# site stored"} <= hold(2100)


def test_a_button_to_the_supply_wakes_a_node_that_sleeps_for_longer_than_a_press(tmp_path):
    zeroing = zeroing_design()
    made = wired(zeroing.replace(zero=zeroing.zero.replace(length=2)), button_pin="!D4", period_ms=10_000)
    with on_an_uno(tmp_path, made, low_power=True) as (chip, run):
        assert {"zeroing", "# site stored", "0"} <= run(22_000)
        chip.drive(BUTTON, 1)
        assert "zeroing" in run(3200)


@pytest.mark.parametrize(
    ("setup", "said"), [({"button_pin": "D5"}, "also the fault pin D5"), ({"button_pin": "PC0"}, "also a's pin")]
)
def test_a_button_needs_a_pin_of_its_own(tmp_path, setup, said):
    with pytest.raises(phiq.InputError, match=said):
        phiq.generate(wired(zeroing_design(), **setup), tmp_path, board="uno", force=True)


def test_the_modes_are_lowered_to_fit_the_board(tmp_path, caplog):
    made = learning_design(window=True)
    made = made.replace(setup=made.setup.replace(button_pin="D4"))
    (tmp_path / "uno").mkdir()
    phiq.save_design(made, file := tmp_path / "uno" / "design.json")
    wiring = phiq.generate(file, tmp_path / "uno", board="uno", calibration=True, force=True).wiring
    assert "The button: from D4 to ground. Hold it for 2 s to learn a further mode" in wiring[-1]
    modes = phiq.load_design(file).learn.modes
    assert modes == (512 - 32 - 120 - 8) // (4 * len(made.channels) + 2) and f"room for only {modes}" in caplog.text

    phiq.generate(made, tmp_path / "none", board="hifive1", force=True)
    assert "no store for hifive1, so the node starts learning at each boot, and has just one mode" in caplog.text
