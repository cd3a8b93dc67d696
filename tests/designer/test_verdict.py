"""Ranges, operating points and the verdict, in the file, the terminal and the report."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.core.runtime import scoring
from phiq.designer.assessment.ranges import later_range
from phiq.designer.assessment.verdict import judged
from support import ROOT, cli, design, log_of, write_log


def events(shift, length=30, rows=2000, cycle=100, seed=0, drift=0):
    time = np.arange(rows)
    positive, noise = time % cycle >= cycle - length, np.random.default_rng(seed).normal(size=rows)
    return log_of(np.rint(500 + 30 * (noise + shift * positive + drift * time / rows)), positive)


def saved(log, path):
    times = pd.date_range("2024-03-01", periods=len(log.classes), freq="min")
    return write_log(path, time=times, heat=log.readings[:, 0], door=log.classes)


def made(log, **options):
    return design(log, True, **{"tune": False} | options).made


def why(made):
    return " ".join(each.why for each in made.reasons)


def report_text(design, logs, folder):
    page = phiq.report(design, logs, folder / "report.html").read_text().split("<body>")[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


@pytest.mark.parametrize(("spread", "widest"), [(0, 0.25), (0.5, 0.7)])
def test_a_range_holds_a_later_stretch_and_is_no_wider_than_it_need_be(spread, widest):
    rng, fold, held, widths = np.random.default_rng(0), np.arange(1000) // 200, [], []
    for _ in range(300):
        wrong = (rng.normal(size=(6, 200)) + spread * rng.normal(size=(6, 1)) > 1.3).ravel() * 1.0
        low, high = later_range(wrong[:1000], fold, runs=50)
        held.append(low <= wrong[1000:].mean() <= high)
        widths.append(high - low)
    assert np.mean(held) > 0.92 and np.median(widths) < widest


def test_one_event_without_a_miss_promises_little():
    one, many = (later_range(np.zeros(1000), np.arange(1000) // 200, runs) for runs in (1, 200))
    assert one[0] == many[0] == 0 and one[1] > 0.4 and many[1] < 0.02


def test_a_table_sorted_by_class_is_not_one_event_but_a_wandering_signal_is():
    table = events(3, 1000, cycle=2000)
    assert (made(table).verdict, made(table).held_out.events) == ("ready", None)
    table.readings[:, 0] += np.rint(20 * np.sin(np.arange(2000) / 9))
    assert made(table).verdict == "doubtful" and "only 1 event" in why(made(table))


@pytest.mark.parametrize(
    ("log", "options", "verdict", "reason"),
    [
        (events(3), {}, "ready", "does well"),
        (events(3, drift=3), {}, "doubtful", "drifts"),
        (events(1.1, 50), {}, "doubtful", "apart poorly"),
        (events(2, 5), {"bits": 3}, "doubtful", "It misses"),
        (events(0, 50), {}, "useless", "no better than guessing"),
        (events(0.5, 3), {}, "useless", "always gives one answer: label = 0"),
        (events(0.5, 90), {"miss_cost": 100}, "useless", "always gives one answer: label = 1"),
        (events(0, 3), {"tune": True}, "useless", "always gives one answer"),
    ],
)
def test_the_verdict_gives_its_reason(log, options, verdict, reason):
    found = made(log, **options)
    assert found.verdict == verdict and reason in why(found)
    if "one answer" in reason:
        assert found.held_out.miss_range == (found.training.miss,) * 2 == (found.held_out.miss,) * 2


def test_without_held_out_figures_it_is_doubtful_at_best():
    assert [design(log, tune=False).made.verdict for log in (events(3), events(0.5, 3))] == ["doubtful", "useless"]


def test_it_says_when_a_baseline_wins(tmp_path):
    good = design(events(3), True, tune=False)
    held = good.made.held_out.replace(uniform_cost=0.01, uniform_error=0.01)
    beaten = judged(good.replace(made=good.made.replace(held_out=held)))
    text = report_text(beaten, (), tmp_path)
    assert "design is doubtful A simple baseline wins" in text and "Even spacing does better" in text


def test_each_operating_point_is_about_what_its_flag_gives(tmp_path):
    path = saved(events(2, 4, 6000), tmp_path / "log.csv")
    printed = cli("design", path, "--label", "door", "--no-tune", "--bits", 4, "-o", tmp_path / "d.json").out
    points = phiq.load_design(tmp_path / "d.json").made.held_out.operating_points
    assert len(points) == 3
    for point in points:
        flags = ["--label", "door", "--no-tune", "--bits", 4, *point.flag.split(), "--json"]
        real = json.loads(cli("design", path, *flags, "-o", tmp_path / "again.json").out)["made"]["held_out"]
        assert point.flag in printed
        assert point.miss == pytest.approx(real["miss"], abs=0.1)
        assert point.false_alarm == pytest.approx(real["false_alarm"], rel=0.4)
    assert made(events(3)).held_out.operating_points is None
    assert made(events(9, 4, 6000)).held_out.operating_points == ()  # rare, but it misses none


def test_held_out_events_come_after_the_rule():
    log = events(3)
    plain, debounced = (design(log, True, tune=False, debounce=rule) for rule in (None, "4/5"))
    ours, whole = debounced.made.held_out.events, scoring.evaluate(debounced, log, log.codes(debounced)[0]).events
    assert (ours.total, ours.caught, ours.label_flips) == (20, 20, 39) and ours.delay_samples >= 3
    assert ours.flips == pytest.approx(whole.flips, abs=6) and ours.flips < plain.made.held_out.events.flips / 2


def test_the_terminal_and_the_report_agree_and_a_later_log_can_overturn_the_verdict(tmp_path):
    log, later = saved(events(3), tmp_path / "log.csv"), saved(events(1, seed=1), tmp_path / "later.csv")
    printed = cli("design", log, "--label", "door", "--no-tune", "-o", file := tmp_path / "d.json").out
    text = report_text(file, log, tmp_path)
    assert "Verdict: ready" in printed and "The design is ready" in text[:300]
    for line in printed.splitlines():
        assert not re.search("later log|assumes|Catches|a day|Next", line) or line.strip() in text
    for words in ("door = 1 (an alarm", "30.0% of rows are positive", "2024-03-01 00:00 to 2024-03-02 09:19"):
        assert words in text
    assert len(re.findall(r"2024-03-0\d \d\d:\d\d", text)) > 10
    text = report_text(file, later, tmp_path)
    assert re.search("The design is doubtful On later.csv it has .* misses, above", text) and "ready" not in text
    assert "misses is above" in cli("evaluate", file, later).out and "WARNING" not in cli("evaluate", file, log).out
    result = json.loads(cli("evaluate", file, later, "--json").out)
    assert result["events"]["total"] == 20 and list(map(sum, result["confusion"])) == [1400, 600]
    assert result["balanced_error"] == pytest.approx((result["miss"] + result["false_alarm"]) / 2, 1e-5)


@pytest.mark.parametrize("name", ["mote", "cusum", "dithered", "network"])
def test_a_released_design_gets_a_verdict_in_its_report(name, tmp_path):
    folder = ROOT / "tests" / "stored" / "1"
    text = report_text(folder / f"{name}.json", folder / "log.csv", tmp_path)
    assert re.search("The design is (ready|doubtful|useless)", text) and "Design it again" in text
