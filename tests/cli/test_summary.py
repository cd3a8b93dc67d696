"""The summary fits a screen in plain words, and the report gives each figure once."""

import re

import numpy as np
import pytest

import phiq
from phiq.cli.summary import opening_lines
from support import ROOT, cli, write_log

THEORY = r"hold-out|held-out|counting designs|\brisk\b|ROC|CUSUM|divergence|Search:|\bfolds?\b"
STORED = ROOT / "tests" / "stored"


def door_log(path, seed):
    door = np.arange(1200) // 30 % 2
    return write_log(path, heat=np.random.default_rng(seed).normal(500 + 100 * door, 30).round(), door=door)


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    folder = tmp_path_factory.mktemp("door")
    log, file = door_log(folder / "log.csv", 0), folder / "design.json"
    command = ["design", log, "--label", "door", "--no-tune", "--debounce", "3/5", "-o", file]
    return log, file, cli(*command).out, cli(*command, "--verbose").out


def test_the_summary_fits_a_screen_and_ends_with_what_to_do(door):
    plain = door[2]
    heads = re.findall(r"^(Read|Design|Verdict|On rows|Cost|Next|Saved)\b", plain, re.MULTILINE)
    assert heads == ["Read", "Design", "Verdict", "On rows", "Cost", "Next", "Saved"]
    assert len(plain.splitlines()) <= 26 and "--verbose" in plain and not re.search(THEORY, plain)


def test_false_alarm_rows_beside_no_separate_alarm_are_explained(tmp_path):
    door = np.arange(600) // 30 % 2
    log = write_log(tmp_path / "log.csv", heat=500 + 100 * door + np.arange(600) % 7, door=door)
    said = cli("design", log, "--label", "door", "--no-tune", "--debounce", "3/5", "-o", tmp_path / "design.json").out
    share = re.search(r"never saw: .*false alarms ([\d.]+%)", said)[1]
    assert f"Raises no separate false alarm: the {share} comes from true alarms" in said


def test_the_hosts_sizes_are_only_for_verbose_and_are_named_as_its_own(door, tmp_path):
    plain, verbose = (cli("run", door[0], "--label", "door", "--no-tune", "-o", tmp_path, *v).out for v in ([], ["-v"]))
    assert "On an ATmega328P" in plain and "B of flash" not in plain
    assert re.search(r"On this computer.*\n +The decision code takes", verbose)


def test_verbose_adds_the_theory_and_drops_nothing(door):
    plain, verbose = door[2:]
    assert set(plain.splitlines()[:-1]) < set(verbose.splitlines())
    for words in ("as codes", "Search:", "by counting designs", "evenly spaced thresholds"):
        assert words in verbose


@pytest.mark.parametrize("name", ["1/cusum", "1/dithered", "1/silent", "2/anomaly", "2/classes", "2/window_network"])
def test_every_kind_of_design_keeps_its_theory_for_verbose(name):
    design = phiq.load_design(STORED / f"{name}.json")
    for verbose in (False, True):
        assert bool(re.search(THEORY, "\n".join(opening_lines(design, verbose)))) == verbose


def test_the_report_has_figures_on_a_log_only_if_the_design_never_saw_it(door, tmp_path):
    log, file = door[:2]
    own, later = (
        phiq.report(file, each, tmp_path / "report.html").read_text()
        for each in (log, door_log(tmp_path / "later.csv", 1))
    )
    for words in ("Catches", "Raises", "<th>Truly</th>"):
        assert (own.count(words), later.count(words), later.split("Results on later.csv")[1].count(words)) == (1, 2, 1)
    assert "Decisions along the log" in own
