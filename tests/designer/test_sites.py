"""Designs that zero or learn at their site, and how evaluate and predict replay that."""

import numpy as np
import pytest
from sites import gas_log, gas_rows, hum, learning_design, normal_log, pump_rows, zeroing_design

import phiq
from phiq.core.log import Log
from phiq.core.reference.site import answers_at, take
from phiq.logs.reading import read_training
from support import DATA, cli, design, needs_data, write_log

WORDS = np.array(["air", "gas", "smoke"])


def gas_file(path, levels, order=None, **more):
    order = np.r_[np.zeros(40, int), np.tile([0, 1, 0], 3).repeat(30)] if order is None else order
    path.parent.mkdir(exist_ok=True)
    a, b = gas_rows(order, levels, 5, **more).T
    return write_log(path, a=a, b=b, smell=WORDS[order])


def labels_of(made, readings, tmp_path):
    columns = dict(zip("abc", np.transpose(readings), strict=False))
    return phiq.predict(made, write_log(tmp_path / "site.csv", **columns))["label"].to_numpy()


def test_a_zeroed_design_works_at_a_site_where_a_plain_one_fails(tmp_path):
    log, elsewhere = gas_log((300, 200), classes=2), gas_file(tmp_path / "far.csv", (450, 120))
    zeroed = design(log, zero="AIR", assess=True)
    assert phiq.evaluate(design(log), elsewhere).balanced_error > 0.4
    result = phiq.evaluate(zeroed, elsewhere)
    assert (zeroed.zero.length, result.rows, result.errors) == (20, 290, 0)
    phiq.save_design(zeroed, tmp_path / "design.json")
    assert phiq.load_design(tmp_path / "design.json").zero == zeroed.zero


@pytest.mark.parametrize("by_ratio", [False, True])
def test_several_sites_choose_a_ratio_or_a_difference_and_are_left_out_whole(by_ratio):
    log = gas_log((300, 200), (100, 420), (600, 90), by_ratio=by_ratio)
    made = design(log, zero="air", assess=True, tune=False, bits=3)
    assert [each.ratio for each in made.zero.channels] == [by_ratio] * 2
    assert (made.made.held_out.folds, len(made.made.held_out.fold_errors)) == ("whole sites", 3)
    assert made.made.held_out.error < 0.02


def test_an_input_that_only_drifts_is_left_out_and_a_noisy_one_is_not(caplog):
    order, rng = np.r_[np.zeros(200, int), np.ones(200, int)], np.random.default_rng(0)
    warming, noisy = 2000 + np.arange(400), rng.normal(500 + 30 * order, 20).round()
    readings = np.column_stack([gas_rows(order)[:, 0], warming, noisy])
    made = design(
        Log.of(["a", "heat", "noisy"], readings, gas_log((0, 0), classes=2).labels, order), zero="air", tune=False
    )
    assert [each.name for each in made.inputs] == ["a", "noisy"] and "left out heat" in caplog.text


def test_each_file_is_a_site_unless_a_folder_has_a_file_for_each_class(tmp_path, caplog):
    made, quiet, gas = zeroing_design(), np.zeros(50, int), np.ones(50, int)
    whole = [gas_file(tmp_path / f"{k}.csv", levels) for k, levels in enumerate([(100, 100), (700, 300)])]
    for site, levels in (("hall", (100, 100)), ("roof", (700, 300))):
        gas_file(tmp_path / site / "first.csv", levels, gas)
        gas_file(tmp_path / site / "second.csv", levels, quiet)
    assert (result := phiq.evaluate(made, whole)).errors == 0 and result.rows == 2 * (310 - 16)
    assert (result := phiq.evaluate(made, [tmp_path / "hall", tmp_path / "roof"])).errors == 0 and result.rows == 168
    late = gas_file(tmp_path / "late" / "log.csv", (700, 300), np.r_[gas, quiet, gas])
    assert phiq.evaluate(made, late).errors == 0 and "line 52: zeroing begins here" in caplog.text


@pytest.mark.parametrize("codes", [[0], [6, 8, 10, 7], [0, 1, 2, 1], [250], [65_000, 65_002]])
def test_a_dead_sensor_is_never_zeroed(tmp_path, caplog, codes):
    readings = np.column_stack([np.resize(codes, 100), gas_rows(np.zeros(100, int))[:, 1]])
    assert set(labels_of(zeroing_design(), readings, tmp_path)) == {"zeroing"}
    assert "a never changed or stayed near an end of its range, as if its sensor were dead" in caplog.text
    dead = write_log(tmp_path / "dead.csv", a=readings[:, 0], b=readings[:, 1], smell=["air"] * 100)
    with pytest.raises(phiq.InputError, match=r"dead\.csv, line 2: zeroing never ends, because a never changed"):
        phiq.evaluate(zeroing_design(), dead)


def test_an_input_that_can_be_negative_may_rest_near_zero_at_a_site(tmp_path):
    made = zeroing_design()
    signed = design(gas_log((300, 200), classes=2), zero="air", tune=False, channel={"a": {"range": [-999, 999]}})
    readings = gas_rows(np.zeros(100, int), (10, 200)).clip(min=0)
    assert [labels_of(each, readings, tmp_path)[-1] for each in (made, signed)] == ["zeroing", "air"]


def test_predict_does_not_count_the_rows_of_zeroing_as_alarms(tmp_path):
    phiq.save_design(zeroing_design(), made := tmp_path / "design.json")
    said = cli("predict", made, gas_file(tmp_path / "log.csv", (450, 120)), "-o", tmp_path / "out.csv").out
    assert "16 went to zeroing; 90 decide 1" in said


def test_the_gate_compares_the_rows_where_both_designs_are_ready(tmp_path):
    """The new design is the old one with a shorter stretch, so it alone sees a blip early in the log."""
    new, order = zeroing_design(), np.r_[np.zeros(20, int), np.ones(3, int), np.zeros(400, int), np.ones(40, int)]
    old = new.replace(zero=new.zero.replace(length=300, channels=[c.replace(widest=999) for c in new.zero.channels]))
    a, b = gas_rows(order).T
    log = write_log(tmp_path / "log.csv", a=a, b=b, smell=WORDS[order * (np.arange(len(order)) > 50)])
    figures = phiq.evaluate(new, log, against=old).scenarios[0].figures
    [alarms] = [each for each in figures if each.figure == "false alarms"]
    assert phiq.evaluate(new, log).false_alarm > 0 == alarms.new == alarms.old


def test_the_tracker_follows_a_little_drift_but_a_slow_leak_still_alarms(tmp_path):
    tracking, rows = zeroing_design(track="40"), np.zeros(6000, int)
    ramp = gas_rows(rows) + np.outer(np.linspace(0, 1.2, len(rows)), [120, 20]).round()
    fixed, tracked = (np.argmax(labels_of(each, ramp, tmp_path) == "gas") for each in (zeroing_design(), tracking))
    reach = tracking.zero.channels[0].reach / (1.2 * 120) * len(rows)
    assert 0 < fixed + 0.5 * reach < tracked < fixed + 1.2 * reach
    step = gas_rows(np.r_[rows[:100], rows[:5000] + 1])
    assert set(labels_of(tracking, step, tmp_path)[100:]) == {"gas"}  # The baseline is frozen during an alarm.


def test_a_node_learns_a_machine_unlike_the_one_logged(tmp_path, caplog):
    own = (900, 100, 400)
    readings = np.vstack([pump_rows(1032, own, 1), pump_rows(50, (900, 140, 400), 2)])
    labels = labels_of(learning_design(), readings, tmp_path)
    assert set(labels[:32]) == {"learning"} and np.mean(labels[32:1032] != "normal") <= 0.05
    assert set(labels[1032:]) == {"anomaly"} and "a is unlike the design's log" in caplog.text


@pytest.mark.parametrize("begins", [0, 5, 20, 31])
@pytest.mark.parametrize("size", [40, 400])
def test_a_fault_during_learning_is_never_a_silent_normal(begins, size, tmp_path, caplog):
    """A fault that comes and goes spoils the stretch, or is flagged. One that lasts throughout is flagged."""
    readings = pump_rows(200, seed=3)
    readings[begins : 32 if begins else 100, 1] += size
    readings[150:, 1] += size
    labels = labels_of(learning_design(), readings, tmp_path)
    retried = set(labels[:64]) == {"learning"} and set(labels[150:]) == {"anomaly"} and "took 2 tries" in caplog.text
    assert retried or "b is unlike the design's log" in caplog.text
    assert retried or not begins
    assert begins or set(labels[100:150]) == {"anomaly"}  # Mending the fault shows as a change.


@pytest.mark.parametrize("fault", [slice(0, 4), slice(6, 9), slice(15, 16)])
def test_a_fault_early_in_learning_spoils_the_stretch_and_a_noisier_machine_does_not(fault):
    noisy, readings = pump_rows(64, seed=3, noise=9).astype(np.int64), pump_rows(64, seed=3).astype(np.int64)
    readings[fault, 1] += 60
    assert [take(learning_design(), each).refusals for each in (noisy, readings)] == [(), (("unsteady", 1),)]


def test_events_stay_apart_when_the_rows_between_them_go_to_zeroing(tmp_path):
    log = gas_file(tmp_path / "log.csv", (300, 200), np.tile([0, 1], 6).repeat(8))
    assert phiq.evaluate(zeroing_design(), log).events.total == 6


def test_the_cap_holds_on_average_over_sites_and_one_stray_channel_is_caught():
    made, alarms = design(normal_log(pump_rows(3000, [500] * 8)), learn=True, adapt_for="100"), []
    for seed in range(20):
        rows = pump_rows(600, [900] * 8, seed + 1).astype(np.int64)
        taken, stray = take(made, rows).site, rows + np.eye(8, dtype=int)[seed % 8] * 24  # six standard deviations
        alarms.append([answers_at(made, taken, each[100:]).decision.mean() for each in (rows, stray)])
    false_alarms, caught = np.mean(alarms, axis=0)
    assert false_alarms <= 0.01 and caught > 0.8


def test_each_kind_of_normal_file_in_a_folder_is_a_mode(tmp_path, caplog):
    for name, size, period in (("slow", 60, 8), ("fast", 200, 4), ("broken", 200, 16)):
        write_log(tmp_path / f"{name}.csv", a=hum(32 * 132, size, period, seed=size + period)[:, 0])
    result = phiq.evaluate(learning_design(window=True), tmp_path, label="file", positive="broken")
    assert (result.rows, result.miss) == (300, 0) and result.false_alarm <= 0.02
    assert "fast.csv, line 33: learning took 2 tries" in caplog.text


@pytest.mark.parametrize("name", ["idle.{}", "{}", "2024-03-0{}", "day{}"])
def test_short_takes_of_one_state_are_one_mode(tmp_path, name):
    for k in range(1, 6):
        write_log(tmp_path / f"{name.format(k)}.csv", a=hum(32 * 10, seed=k)[:, 0])
    assert phiq.evaluate(learning_design(window=True), tmp_path).rows == 50 - 32


def test_a_mode_that_is_too_short_to_learn_counts_as_false_alarms(tmp_path, caplog):
    for name, windows, size, period in (("slow", 132, 60, 8), ("fast", 20, 200, 4)):
        write_log(tmp_path / f"{name}.csv", a=hum(32 * windows, size, period)[:, 0])
    result = phiq.evaluate(learning_design(window=True), tmp_path)
    assert result.rows == 120 and result.false_alarm >= 20 / 120 and "learning never ends" in caplog.text


def test_the_summary_says_when_a_log_has_several_modes_to_teach(tmp_path):
    a, b, c = np.vstack([pump_rows(400), pump_rows(400, (700, 100, 400))]).T
    done = cli("design", write_log(tmp_path / "log.csv", a=a, b=b, c=c), "--learn", "-o", tmp_path / "design.json")
    assert "This log has 2 ways of running" in done.out


def test_the_cap_sets_the_margin_and_a_budget_drops_features():
    strict, loose = (
        design(normal_log(pump_rows(3000)), learn=True, adapt_for="32", max_false_alarm=cap, assess=True)
        for cap in (0.001, 0.02)
    )
    assert strict.learn.margin > loose.learn.margin and strict.made.held_out.false_alarm <= 0.001
    assert len(learning_design(window=True, max_flash=3400).channels) < len(learning_design(window=True).channels)


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--zero steam", "zero names 'steam', but the classes are air, gas"),
        ("--zero air --adapt-for 500", "this site has 220 rows of air"),
        ("--zero air --track 5", "track must be from 20 s, which zeroing takes"),
        ("--track 1h", "track needs zero"),
        ("--learn --negative air --adapt-for 200", "Learning takes 200"),
        ("--learn --bits 3", "learn cannot be combined with bits"),
    ],
)
def test_a_wrong_option_gets_one_clear_error(flags, words, tmp_path):
    log = gas_file(tmp_path / "log.csv", (300, 200))
    result = cli("design", log, "--label", "smell", "-o", tmp_path / "design.json", *flags.split())
    assert result.code == 2 and words in result.err


def test_the_summary_and_the_report_tell_of_the_site(tmp_path):
    log, made = gas_file(tmp_path / "log.csv", (300, 200)), tmp_path / "design.json"
    for flags, words in (
        ("--zero air", "zeroes its inputs on 20 s of air"),
        ("--learn --negative air", "first learns"),
    ):
        assert words in cli("design", log, "--label", "smell", "-o", made, "-v", *flags.split()).out
        assert words in phiq.report(made, gas_file(tmp_path / "far.csv", (700, 90)), tmp_path / "r.html").read_text()


@needs_data
def test_a_nose_carries_from_the_kitchen_to_the_office():
    kitchen, office = (DATA / "nose" / f"{each}.csv" for each in ("kitchen", "office"))
    made = design(read_training([kitchen], label="smell"), zero="background")
    assert made.made.unused == ("temp", "humd", "pres") and phiq.evaluate(made, office).balanced_error < 0.2
