"""Nodes with a window, on emulated chips."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from waveforms import design_of, every_feature, inputs_of, tones, window_for

import phiq
from phiq.core import reference
from phiq.core.reference.costs import cost_of
from phiq.firmware.boards.table import BOARDS
from phiq.firmware.boards.wiring import Output
from phiq.hil.targets.rig import Pins, SourceRig, Wiring
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.findings import Findings
from support import cli, design, write_log


def small(pins=("A0", "A1"), classes=3, **shape):
    inputs = inputs_of(pins=pins)
    features = list(every_feature(inputs, window_for(inputs, **{"length": 16} | shape), [(1, 1), (1, 4)]))
    return design_of(features[::5], classes)


@pytest.mark.parametrize("board", ["host", "uno", "microbit", "hifive1"])
def test_every_feature_is_exact_on_each_architecture(tmp_path, board):
    inputs = inputs_of()
    features = every_feature(inputs, window_for(inputs, 64, 48, rate=50), [(1, 1), (1, 4)])
    phiq.generate(design_of(features), tmp_path, board=board)
    # The other vectors bypass the features, and test_classes.py sends such vectors to each chip.
    verdicts = [phiq.verify(tmp_path, only=only) for only in ([None] if board == "host" else ["waves", "live"])]
    assert all(each.passed for each in verdicts), verdicts
    assert verdicts[0].streamed_samples > 1000 and "live" in verdicts[-1].stages


@pytest.mark.parametrize("options", [{"classes": 2, "quiet": 4}, {"length": 256, "rate": 1000}])
def test_a_wired_uno_passes_with_its_pin_both_ways(tmp_path, options):
    phiq.generate(small(**options), tmp_path, board="uno")
    verdict = phiq.verify(tmp_path, only="live")
    assert verdict.passed and {"boot", "live"} <= set(verdict.stages), verdict.failures
    assert not [gap for gap in verdict.coverage.gaps if "alarm pin" in gap or ("keeps up" in gap and "rate" in options)]


@pytest.mark.parametrize(("budget", "shape"), [(150, {}), (300, {"tune": False}), (600, {"hop": 64, "tune": False})])
def test_the_prices_are_the_emulators(tmp_path, budget, shape):
    log = tones((29, 35, 118, 125))
    made = design(replace(log, classes=log.classes % 3), window=128, rate=100, bits=3, max_cycles=budget, **shape)
    phiq.generate(made, tmp_path, board="uno")
    cycles, cost = phiq.verify(tmp_path, only="waves").cycles, cost_of(made)
    assert cycles.mean <= budget and (cycles.mean, cycles.worst) == pytest.approx(
        (cost.cycles, cost.worst_cycles), rel=0.15
    )
    (tmp_path / "size.c").write_text(
        f'#include "lib/mote/mote.h"\nchar fits[sizeof(mote_state_t) <= {cost.ram} ? 1 : -1];'
    )
    subprocess.run(["avr-gcc", "-mmcu=atmega328p", "-fsyntax-only", "size.c"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("lib/mote/mote.c", ") >> 4);", ") >> 5);", "the arithmetic of"),
        ("lib/mote/mote.c", "count == 15u;", "count == 14u;", "when windows begin and end"),
        ("lib/mote/mote.c", ": latest;", ": 0 * latest;", "returns between windows"),
        ("src/main.c", "input = 1;", "input = 0;", "swapped pins"),
        ("src/main.c", "UINT32_C(10000)", "UINT32_C(9999)", "it sampled sooner"),
        ("src/main.c", "UINT32_C(10000)", "UINT32_C(10001)", "came up to 1 period late"),
        ("src/main.c", "miss(1);", ";", "missed samples"),
        ("src/main.c", "waited %= PERIOD;", "waited = 0;", "came up to 1 period late"),
        ("src/main.c", "& 1u) != 0;", "& 1u) == 0;", "alarm pin"),
        ("src/main.c", "nth(endings, shown)", "nth(endings, 0 * shown)", "it decided 0"),
        ("src/main.c", "print_text(header);", "(void)header; (void)print_text;", "did not start"),
    ],
)
def test_a_planted_fault_is_named(tmp_path, file, old, new, words):
    phiq.generate(small(("0", "1")), tmp_path)
    text = (tmp_path / file).read_text()
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new))
    done = cli("hil", tmp_path)
    assert done.code == 1 and words in " ".join(done.out.split()), done.out + done.err


def test_a_slow_loop_shows_as_missed_samples_on_the_chips_own_clock(tmp_path):
    phiq.generate(small(length=128, rate=1000), tmp_path, board="uno")
    main = tmp_path / "src" / "main.c"
    main.write_text(
        main.read_text().replace("    if (fresh) {", "    if (fresh) {\n__builtin_avr_delay_cycles(40000);")
    )
    (failure,) = phiq.verify(tmp_path, only="live").failures
    assert failure.stage == "boot" and "missed samples" in failure.text


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        ({"rate": 4000}, {}, "the sample that ends a window takes about"),
        ({"rate": 1000, "hop": 4}, {}, "cannot keep up at 1,000 Hz"),
    ],
)
def test_what_a_board_cannot_do_is_refused(tmp_path, shape, options, words):
    with pytest.raises(phiq.InputError, match=words):
        phiq.generate(small(**shape), tmp_path, board=BOARDS["uno"].name, **options)
    assert not list(tmp_path.iterdir())


def test_a_test_can_step_it_and_predict_agrees(tmp_path):
    phiq.generate(made := small(("0", "1")), tmp_path / "out")
    names = [each.name for each in made.inputs]
    log = write_log(tmp_path / "a.csv", **{name: np.full(40, 500 + k) for k, name in enumerate(names)})
    with phiq.connect(tmp_path / "out") as mote:
        mote.set({name: 500 + k for k, name in enumerate(names)})
        printed = mote.advance(0.4)
    table = phiq.predict(made, log)
    assert table["line"].tolist() == [17, 33]
    assert [line.split(",")[: len(made.channels)] for line in printed] == table.filter(like="value_").astype(
        str
    ).values.tolist()
    for _ in range(2):
        assert cli("predict", tmp_path / "out" / "design.json", log, "-o", tmp_path / "p.csv").code == 0


@pytest.mark.parametrize(("wrong", "part"), [("none", None), ("decision", "decision"), ("pin", "alarm pin")])
def test_with_an_inexact_source_a_window_is_judged_by_the_values_that_it_printed(wrong, part):
    made = small(classes=2)
    wiring = Wiring(Output("D13", None, False), {}, (), (), None, watches=True)
    rig = SourceRig(wiring, made, lambda *_: None, None)
    values = [each.thresholds[0] for each in made.channels]
    decision = int(reference.answer(made.on_values, np.array([values])).decision[0])
    line = judge.format_line(made, [*values, 0], decision ^ (wrong == "decision"))
    seen = {15: judge.Seen(line, Pins(decision ^ (wrong == "pin")))}
    findings = Findings()
    with findings.stage("live"):
        assert judge.check_mote(made, made, rig, [[0, 0]] * 16, seen) == {decision}
    assert [each.part for each in findings.failures] == ([part] if part else [])
