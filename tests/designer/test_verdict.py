"""Ranges, operating points and the verdict, in the file, the terminal and the report."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.core.reference import scoring
from phiq.designer.assessment.held_out import later_range
from phiq.designer.assessment.verdict import judged
from support import DATA, ROOT, cli, design, log_of, needs_data, write_log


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


@pytest.mark.parametrize(("spread", "widest"), [(0, 0.15), (0.5, 0.45)])
def test_a_range_holds_a_later_stretch_and_is_no_wider_than_it_need_be(spread, widest):
    rng, fold, held, widths = np.random.default_rng(0), np.arange(1000) // 200, [], []
    for _ in range(300):
        wrong = (rng.normal(size=(6, 200)) + spread * rng.normal(size=(6, 1)) > 1.3).ravel() * 1.0
        low, high = later_range(wrong[:1000], fold, runs=50)
        held.append(low <= wrong[1000:].mean() <= high)
        widths.append(high - low)
    assert np.mean(held) >= 0.9 and np.median(widths) < widest


def test_a_range_of_rare_errors_is_not_widened_by_folds_that_have_none():
    rng, fold = np.random.default_rng(0), np.arange(1000) // 200
    ranges = np.array([later_range((rng.random(1000) < 0.005) * 1.0, fold, runs=1000) for _ in range(100)])
    assert np.mean(ranges[:, 1] > 0.005) >= 0.9 and np.median(ranges[:, 1]) < 0.04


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
        (events(3), {"debounce": "3/5"}, "ready", "does well"),
        (events(3), {}, "doubtful", "It chatters"),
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
    good = design(events(3), True, tune=False, debounce="3/5")
    held = good.made.held_out.replace(uniform_cost=0.01, uniform_error=0.01)
    beaten = judged(good.replace(made=good.made.replace(held_out=held)))
    text = report_text(beaten, (), tmp_path)
    assert (
        "design is doubtful Evenly spaced thresholds do clearly better" in text and "Even spacing does better" in text
    )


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
    printed = cli(
        "design", log, "--label", "door", "--no-tune", "--debounce", "3/5", "-o", file := tmp_path / "d.json"
    ).out
    text = report_text(file, log, tmp_path)
    assert "Verdict: ready" in printed and "The design is ready" in text[:300]
    for line in printed.splitlines():
        assert not re.search("later log|Misses are|Catches|a day|Next", line) or line.strip() in text
    for words in ("1 (the alarm) for door = 1", "30.0% of rows are positive", "2024-03-01 00:00 to 2024-03-02 09:19"):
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


def three_states(path, shift):
    """Idle and normal take turns, with a fault after every second spell of normal."""
    state = np.tile(np.repeat([0, 1, 0, 1, 2], 30), 8)
    heat = np.rint(500 + 30 * (np.random.default_rng(0).normal(size=len(state)) + shift * state))
    return write_log(
        path, millis=100 * np.arange(len(state)), heat=heat, state=np.take(["idle", "normal", "fault"], state)
    )


@pytest.mark.parametrize(
    "options", [{}, {"tune": True}, {"max_false_alarm": 0.03}, {"debounce": "1/2"}, {"hold": 2}], ids=str
)
def test_the_advice_for_chatter_gives_a_ready_design_with_the_figures_that_it_promised(options):
    first = made(log := events(3), **options)
    rule = first.held_out.steadier
    assert first.verdict == "doubtful" and f"Design again with {rule.flag}" in first.reasons[0].advice
    key, _, value = rule.flag[2:].partition(" ")
    second = made(log, **{k: v for k, v in options.items() if k not in ("debounce", "hold")} | {key: value or True})
    held = second.held_out
    assert (second.verdict, held.events, held.miss) == ("ready", rule.events, rule.rates.miss)
    assert held.events.caught == 20 and held.events.flips <= 2 * 39 < first.held_out.events.flips


def test_no_rule_is_advised_that_would_lose_brief_events():
    found = made(events(3, length=1, cycle=20), balanced=True)
    assert found.held_out.steadier is None and "No rule" in found.reasons[-1].advice + found.reasons[0].advice


def test_many_classes_get_a_rule_too(tmp_path):
    options = {"label": "state", "tune": False, "alarm_classes": "fault"}
    rule = phiq.design(path := three_states(tmp_path / "log.csv", 4), **options).made.held_out.steadier
    assert phiq.design(path, debounce=rule.flag.split()[1], **options).made.verdict == "ready"


@pytest.mark.parametrize(("alarms", "total"), [("fault", 8), ("fault,normal", 24), ("idle", 16)])
def test_events_are_those_of_the_classes_that_alarm(alarms, total, tmp_path):
    path = three_states(tmp_path / "log.csv", 12)
    found = phiq.design(path, label="state", tune=False, alarm_classes=alarms)
    assert found.made.held_out.events.total == phiq.evaluate(found, path).events.total == total
    assert report_text(found, path, tmp_path).count(f"Catches {total} of {total} events") == 1


def in_pieces(table, folder, rows=8):
    """In the order of a shell's wildcard, which puts take10 before take2."""
    folder.mkdir()
    for at in range(0, len(table), rows):
        table[at : at + rows].to_csv(folder / f"take{at // rows}.csv", index=False)
    return sorted(folder.iterdir())


def wandering(rows=640):
    rng, door = np.random.default_rng(0), np.arange(rows) // 160 % 2
    heat = np.rint(500 + 30 * door + np.cumsum(rng.normal(0, 2, rows)))
    return pd.DataFrame(
        {"millis": 250 * np.arange(rows) + 60_000 * (np.arange(rows) // 160), "heat": heat, "door": door}
    )


@pytest.mark.parametrize("options", [{}, {"debounce": "5/9"}, {"ignore": "millis", "untimed": True}], ids=str)
def test_files_that_follow_each_other_give_what_one_file_does(options, tmp_path):
    table, options = wandering(), {"label": "door", "tune": False} | options
    if options.pop("untimed", False):
        table = table.drop(columns=options.pop("ignore"))
    table.to_csv(whole := tmp_path / "whole.csv", index=False)
    pieces = in_pieces(table, tmp_path / "pieces")
    one, many = (phiq.design(logs, **options) for logs in (whole, pieces))
    assert (many.hash, many.made.held_out, many.made.verdict) == (one.hash, one.made.held_out, "doubtful")
    assert phiq.evaluate(one, pieces) == phiq.evaluate(one, whole)
    rows = phiq.predict(one, pieces)
    assert rows.decision.tolist() == phiq.predict(one, whole).decision.tolist()
    assert (rows.file[17], rows.line[17]) == (str(tmp_path / "pieces" / "take2.csv"), 3)


@pytest.mark.parametrize("apart", [0, 86_400_000])
def test_separate_sessions_are_still_held_out_whole(apart, tmp_path):
    for k in range(10):
        log = events(3, rows=200, seed=k)
        write_log(
            tmp_path / f"{k}.csv", millis=apart * k + 100 * np.arange(200), heat=log.readings[:, 0], door=log.classes
        )
    assert phiq.design(sorted(tmp_path.iterdir()), label="door", tune=False).made.held_out.folds == "whole files"


@needs_data
def test_the_kitchen_is_as_doubtful_in_pieces_as_whole(tmp_path):
    whole, options = DATA / "nose" / "kitchen.csv", {"label": "smell", "negative": "background", "tune": False}
    one, many = (phiq.design(logs, **options).made for logs in (whole, in_pieces(pd.read_csv(whole), tmp_path / "cut")))
    assert (many.verdict, many.held_out) == ("doubtful", one.held_out)


@pytest.mark.parametrize("seed", range(2))
def test_a_cap_holds_on_unseen_rows(seed):
    rng, positive = np.random.default_rng(seed), np.arange(900) % 3 == 0
    readings = np.rint(500 + 30 * (rng.normal(size=(900, 3)) + 1.5 * positive[:, None]))
    found = made(log_of(readings, positive), max_false_alarm=0.05)
    assert 0.03 < found.held_out.false_alarm <= 0.05 == found.cap.max_false_alarm


def test_a_design_whose_cap_is_broken_on_unseen_rows_is_not_ready():
    good = design(events(3, length=1, cycle=3, rows=600), True, tune=False, max_false_alarm=0.05)
    broken = good.made.replace(held_out=good.made.held_out.replace(false_alarm=0.06))
    assert "cap" not in why(good.made) and "over the cap of 5.0%" in why(judged(good.replace(made=broken)).made)


def test_compare_ranks_final_decisions(tmp_path):
    path = saved(events(4, length=14), tmp_path / "log.csv")
    for name, rule in (("slow", "12/12"), ("quick", "2/3")):
        phiq.save_design(phiq.design(path, label="door", tune=False, debounce=rule), tmp_path / f"{name}.json")
    quick, slow = phiq.compare(files := [tmp_path / "slow.json", tmp_path / "quick.json"], path).experiments
    for each, file in zip((slow, quick), files, strict=True):
        assert each.name == str(file) and each.error == pytest.approx(phiq.evaluate(file, path).error)
    assert re.search(r"events caught +20 of 20 +1?\d of 20", cli("compare", *files, path).out)
    with pytest.raises(phiq.InputError, match="same labels"):
        phiq.compare([files[0], phiq.design(path, label="door", positive="0", tune=False)], path)


def test_a_rule_is_not_evaluated_at_another_period(tmp_path):
    found = phiq.design(saved(log := events(3), tmp_path / "log.csv"), label="door", tune=False, debounce="3/5")
    slow = write_log(tmp_path / "slow.csv", millis=180_000 * np.arange(2000), heat=log.readings[:, 0], door=log.classes)
    with pytest.raises(phiq.InputError, match="is for a sample every"):
        phiq.evaluate(found, slow)
