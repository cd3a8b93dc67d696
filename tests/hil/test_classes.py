"""Designs with several sums, for many classes or for normal modes: from the file to the running node."""

import itertools
import random
import subprocess

import numpy as np
import pytest

import phiq
from mutants.library import Laboratory
from phiq.core import reference
from phiq.core.model.rules import Cusum, Debounce
from phiq.core.model.setup import Setup
from phiq.firmware.boards.table import BOARDS
from phiq.hil.verify.vectors.context_search import search_contexts
from phiq.hil.verify.vectors.making import middles
from phiq.logs.reading import read_training
from support import CODE_TYPES, several_sums, write_log

VOTE = Debounce(needed=3, window=5)


def by_hand(design, intervals):
    """Each class's score, in plain Python."""
    symbols = [channel.symbols[k] for channel, k in zip(design.channels, intervals, strict=True)]
    sums, width = list(design.fusion.bias), design.fusion.width
    for table in design.fusion.tables:
        entry = 0
        for c in table.channels:
            entry = entry * design.channels[c].levels + symbols[c]
        sums = [total + table.scores[entry * width + k] for k, total in enumerate(sums)]
    return [0, min(sums)] if design.fusion.modes else [0, *sums]


def every_context(design):
    return list(itertools.product(*(range(len(channel.symbols)) for channel in design.channels)))


@pytest.mark.parametrize("modes", [False, True])
def test_the_reference_equals_plain_sums_and_the_file_keeps_it(tmp_path, modes):
    design = several_sums(1, 4, modes)
    rows = every_context(design)
    scores = [by_hand(design, row) for row in rows]
    answers = reference.answer(design, middles(design, np.array(rows)))
    assert answers.scores.tolist() == [each[1:] for each in scores]
    assert answers.decision.tolist() == [each.index(max(each)) for each in scores]
    phiq.save_design(design, tmp_path / "d.json")
    assert phiq.load_design(tmp_path / "d.json") == design and design.format == 2


def test_debouncing_stays_until_a_winner_has_enough_votes():
    votes = np.random.default_rng(0).choice(4, 300, p=[0.1, 0.4, 0.4, 0.1])
    due, history = [0], [0] * 4
    for vote in votes.tolist():
        history.append(vote)
        due.append(vote if history[-5:].count(vote) >= 3 else due[-1])
    scores = np.eye(4, dtype=np.int64)[votes][:, 1:]
    first, memory = VOTE.run(scores[:111])
    assert [*first, *VOTE.run(scores[111:], memory)[0]] == due[1:]


def test_a_rule_for_two_classes_is_refused():
    with pytest.raises(ValueError, match="needs two classes"):
        several_sums(0, rule=Cusum(offset=0, limit=9))


@pytest.mark.parametrize(
    ("values", "names"),
    [(["Smoke", "NoGas", "Mix"], ("NoGas", "Mix", "Smoke")), ([10, 2, 1], ("1", "2", "10"))],
)
def test_class_0_is_the_quiet_one_or_else_the_first(tmp_path, values, names):
    log = read_training([write_log(tmp_path / "a.csv", x=[3, 1, 2] * 4, label=values * 4)], label="label")
    assert log.labels.names == names and log.classes[:3].tolist() == [names.index(str(v)) for v in values]


@pytest.mark.parametrize(
    ("values", "cause"),
    [(np.arange(40) / 7, "looks like a measurement"), (["a", "b"] * 19 + ["a", "bb"], "bb in under")],
)
def test_what_is_no_set_of_classes_is_refused(tmp_path, values, cause):
    with pytest.raises(phiq.InputError, match=cause):
        read_training([write_log(tmp_path / "a.csv", x=[3, 1] * 20, label=values)], label="label")


@pytest.mark.parametrize("modes", [False, True])
def test_contexts_flip_just_the_thresholds_that_brute_force_can(modes):
    design = several_sums(3, 3, modes)
    best = {row: (scores := by_hand(design, row)).index(max(scores)) for row in every_context(design)}

    def flips(row, c):
        return best[row] != best[(*row[:c], row[c] + 1, *row[c + 1 :])]

    contexts = search_contexts(design)
    for (c, k), found in contexts.flips.items():
        assert all(row[c] == k and flips(tuple(row), c) for row in found.tolist())
        assert bool(len(found)) == any(flips(row, c) for row in best if row[c] == k)
    assert contexts.exact and any(map(len, contexts.flips.values()))


def test_a_large_design_gets_ties_flips_and_every_class():
    design = several_sums(0, 5, channels=16, reach=100)
    contexts = search_contexts(design)
    tops = [sorted(by_hand(design, row))[-2:] for row in contexts.boundary]
    assert not contexts.exact and {0, 1} <= {high - low for low, high in tops}
    for (c, k), found in contexts.flips.items():
        assert len(found) or design.channels[c].symbols[k] == design.channels[c].symbols[k + 1]
    assert reference.answer(design, middles(design, contexts.extremes)).decision.tolist() == list(range(6))


@pytest.mark.parametrize(("modes", "style"), [(False, "speed"), (True, "size")])
def test_just_the_mutants_that_behave_differently_are_caught(tmp_path, monkeypatch, modes, style):
    lab, rng, caught = Laboratory(several_sums(5, 3, modes, reach=12), tmp_path, style), random.Random(0), 0
    for kind in ("threshold", "entry", "bias", "comparison"):
        for mutant in rng.sample([each for each in lab.mutants if each.kind == kind], 2):
            lab.apply(mutant)
            differs = lab.differs()
            assert lab.caught(monkeypatch) == differs, mutant
            caught += differs
    assert caught >= 4


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("src/main.c", "UINT32_C(0x8)", "UINT32_C(0xC)", "alarm pin"),
        ("src/main.c", "gas 3", "gas 4", "its class's name"),
        ("src/main.c", "READ_CHAR(in_flash) != 0", "READ_CHAR(in_flash) != 1", "more than was due"),
        ("lib/mote/mote.c", "sums[2] = ", "sums[2] = 1 + ", "class gas 3's bias"),
        ("lib/mote/mote.c", "votes >= 3", "votes >= 2", "what mote_step remembers"),
        ("lib/mote/mote.c", "k < 4; k++) {\n        const", "k < 3; k++) {\n        const", "what mote_step remembers"),
    ],
)
def test_a_planted_fault_is_named(tmp_path, file, old, new, said):
    phiq.generate(several_sums(5, rule=VOTE, setup=Setup(alarm_classes=["GAS 3"])), tmp_path)
    text = (tmp_path / file).read_text()
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new))
    verdict = phiq.verify(tmp_path)
    assert not verdict.passed and said in f"{verdict.suspect} {verdict.failures}"


def test_the_header_names_each_class_and_only_real_classes_alarm(tmp_path):
    library = phiq.generate(several_sums(0), tmp_path).library
    (tmp_path / "a.c").write_text(
        '#include <stdio.h>\n#include "mote.h"\nconst char *names[MOTE_CLASSES] = MOTE_LABELS;\n'
        'int main(void) { printf("%d %s", MOTE_CLASS_GAS_3, names[1]); }'
    )
    subprocess.run(["cc", "-std=c99", "-Werror", f"-I{library}", "a.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]).decode() == '3 a,"b"??/°'
    (tmp_path / "s.toml").write_text('alarm_classes = ["fire"]')
    with pytest.raises(phiq.InputError, match="has fire, but the classes are calm"):
        phiq.generate(several_sums(0), tmp_path, spec=tmp_path / "s.toml")


@pytest.mark.parametrize(("turn", "board"), list(enumerate(BOARDS)), ids=list(BOARDS))
def test_each_board_passes_hil(tmp_path, turn, board):
    """The kinds, styles and widths take turns."""
    design = several_sums(
        turn, [31, 2, 4, 3, 9, 2, 3, 4][turn], turn in (2, 3, 7), CODE_TYPES[turn % 6], reach=[40, 9000][turn % 2]
    )
    design = design.replace(rule=VOTE) if turn % 4 == 1 else design
    phiq.generate(design, tmp_path, board=board, optimize=["speed", "size"][turn // 2 % 2], calibration=turn == 1)
    with (tmp_path / "platformio.ini").open("a") as ini:
        ini.write("    -Wconversion\n")
    verdict = phiq.verify(tmp_path)
    assert verdict.passed and "live" in verdict.stages, verdict
