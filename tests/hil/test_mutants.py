"""A seeded sample of the mutation benchmark, and what a mismatch is traced to."""

import random
import shlex

import pytest

import phiq
from mutants import firmware, ports
from mutants.library import Laboratory
from mutants.limits import LIMITS, outcome
from phiq.core.model.rules import Argmax, Debounce
from support import CODE_TYPES, ROOT, cli, random_design, wired_design


@pytest.mark.parametrize(
    ("fusion", "style"), [("additive", "size"), ("table", "speed"), ("pairs", "size"), ("pairs", "speed")]
)
def test_just_the_mutants_that_behave_differently_are_caught(tmp_path, monkeypatch, fusion, style):
    lab, rng = (
        Laboratory(random_design(12, CODE_TYPES[2 + (style == "size")], fusion), tmp_path, style),
        random.Random(0),
    )
    caught = 0
    for kind in ("threshold", "entry", "bias", "comparison", "order", "type"):
        some = [mutant for mutant in lab.mutants if mutant.kind == kind]
        for mutant in rng.sample(some, min(len(some), 4 if kind in ("threshold", "entry") else 1)):
            lab.apply(mutant)
            differs = lab.differs()
            assert lab.caught(monkeypatch) == differs, mutant
            caught += differs
    assert caught >= 5


@pytest.mark.parametrize(
    ("subject", "file", "planted"),
    [
        (
            "mote",
            "main.c",
            {"start: [mote_init": "failed", "start: [waited = PERIOD": "failed", "[1000 -> 999]);": "How long"},
        ),
        (
            "centre",
            "net_centre.c",
            {"[32 -> 33]": "failed", "fill: [*bytes": "failed", "accepted[++": "The centre's counts"},
        ),
        ("centre", "main.c", {"FAULT_RECOVERY [6 -> 5]": "failed"}),
    ],
)
def test_a_mutant_of_the_firmware_is_caught_or_is_a_stated_limit(tmp_path, monkeypatch, subject, file, planted):
    lab = firmware.Laboratory(firmware.SUBJECTS[subject], tmp_path, monkeypatch)
    mutants = lab.mutants(file)
    for mutant in mutants[:1]:
        assert outcome(mutant, *lab.trial(mutant)) != "missed", mutant
    for change, expected in planted.items():
        mutant = min((each for each in mutants if change in str(each)), key=lambda each: each.start)
        assert outcome(mutant, *lab.trial(mutant)).startswith(expected), mutant
        if expected == "failed":  # the oracle must not excuse it, if HIL ever stops catching it
            assert outcome(mutant, "passed", lab.differences()) == "missed", mutant


@pytest.mark.parametrize(
    ("subject", "file", "change"),
    [
        ("host", "host.c", "phiq_port_level: return levels[pin] ? (uint8_t)(levels[pin] - [1 -> 0"),
        ("uno, low power", "avr.c", "registers[[2 -> 3]] & ~mask"),
        ("stm32f100", "bare.c", "[memset(phiq_bss"),
    ],
)
def test_a_mutant_of_a_port_does_not_pass(tmp_path, monkeypatch, subject, file, change):
    lab = ports.Laboratory(ports.SUBJECTS[subject], tmp_path, monkeypatch)
    (mutant,) = (each for each in lab.mutants(file) if change in str(each))
    assert lab.trial(mutant) in ("failed", "no verdict")


def test_each_limit_is_stated():
    stated = (ROOT / "docs" / "hil.md").read_text().partition("### What is not covered")[2].partition("\n## ")[0]
    assert [limit.words for limit in LIMITS if f"| {limit.words} |" not in stated] == []


@pytest.mark.parametrize(
    ("function", "old", "new", "expected"),
    [
        ("fire_quantize(", "300", "299", {"kind": "threshold", "channel": "smoke", "threshold": 300}),
        ("fire_quantize(", "600", "640", {"kind": "threshold", "channel": "heat", "threshold": 600}),
        ("fire_decide(", "600", "601", {"kind": "threshold", "channel": "heat", "threshold": 600}),
        ("fire_quantize(", "codes[FIRE_CH_SMOKE]", "codes[FIRE_CH_HEAT]", {"kind": "channel", "channel": "smoke"}),
        ("fire_table1[", "0, 2", "0, 3", {"kind": "entry", "table": 1, "entry": 1}),
        ("fire_score(", "-3", "-4", {"kind": "bias"}),
        ("fire_step(", ">= 2", ">= 3", {"kind": "state"}),
    ],
)
def test_a_mismatch_is_traced_and_can_be_replayed(tmp_path, function, old, new, expected):
    design = wired_design(rule=Debounce(needed=2, window=3) if "step" in function else Argmax())
    source = phiq.generate(design, tmp_path / "a b").library / "fire.c"
    head, tail = source.read_text().split(function, 1)
    source.write_text(head + function + tail.replace(old, new, 1))
    verdict = phiq.verify(tmp_path / "a b")
    assert {key: getattr(verdict.suspect, key) for key in expected} == expected
    again = cli(*shlex.split(verdict.replay)[1:])
    assert again.code == 1 and str(verdict.first_mismatches[0]).partition("\n")[2] in again.out
