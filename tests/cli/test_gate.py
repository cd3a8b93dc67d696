"""`phiq evaluate --against` and `--spec`, as a team uses them."""

import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.core.model.labels import Labels
from support import DATA, ROOT, cli, needs_data, random_estimator, several_sums, wired_design, with_fusion, write_log

STORED = ROOT / "tests" / "stored"


def fire_log(path, seed=0, rows=1200, weak=(), start="2024-03-01"):
    """A fire of 20 rows in every 60, a row a second. The `weak` ones have a heat of only 650."""
    rng, row = np.random.default_rng(seed), np.arange(rows)
    fire = row % 60 >= 40
    heat = np.where(fire, np.where(np.isin(row // 60, weak), 650, 900), 300) + rng.integers(-30, 30, rows)
    time = pd.date_range(start, periods=rows, freq="s")
    return write_log(path, time=time, heat=heat, smoke=500 + rng.integers(-99, 99, rows), label=fire * 1)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """old.json alarms from a heat of 600, and deaf.json from 700."""
    monkeypatch.chdir(tmp_path)
    old = wired_design()
    deaf = old.replace(channels=[old.channels[0].with_quantizer(thresholds=[700]), old.channels[1]])
    phiq.save_design(old, "old.json")
    phiq.save_design(deaf, "deaf.json")
    fire_log("strong.csv")
    fire_log("weak.csv", 1, weak=range(0, 20, 2))


def figures(gate, scenario=0):
    return {each.figure: each for each in gate.scenarios[scenario].figures}


def test_a_design_that_always_alarms_fails_on_the_shortest_log():
    old = wired_design()
    always = old.replace(channels=[old.channels[0].with_quantizer(thresholds=[1]), old.channels[1]])
    phiq.save_design(always, "always.json")
    write_log("short.csv", heat=[300] * 4 + [900] * 4, smoke=500, label=[0] * 4 + [1] * 4)
    done = cli("evaluate", "always.json", "short.csv", "--against", "old.json")
    assert done.code == 1 and "false alarms went from 0.0% to 100.0%" in done.out


def test_a_design_that_is_worse_in_one_scenario_fails_and_its_lost_events_are_named():
    files = ["--junit", "j.xml", "-o", "gate.md", "-o", "gate.html"]
    done = cli("evaluate", "deaf.json", "strong.csv", "weak.csv", "--against", "old.json", *files)
    assert done.code == 1 and "strong.csv (1,200 rows): passed" in done.out
    cases = ElementTree.parse("j.xml").findall(".//testcase[failure][@classname='phiq.gate.weak.csv']")
    assert [each.get("name") for each in cases] == ["misses", "events caught"]
    for text in (done.out, *(Path(name).read_text() for name in ("j.xml", "gate.md", "gate.html"))):
        assert "misses went from 0.0% to 50.0%" in text
        assert "weak.csv, line 162, at 2024-03-01 00:02:40: label = 1, for 20 s" in text
    assert Path("gate.html").read_text().count('<circle class="point"') == 10
    back = cli("evaluate", "old.json", "strong.csv", "weak.csv", "--against", "deaf.json", "--json", *files)
    assert back.code == 0 and json.loads(back.out)["passed"] and "<failure" not in Path("j.xml").read_text()


def test_one_lost_event_fails_only_if_the_spec_says_so():
    log = fire_log("one.csv", weak=[3])
    gate = phiq.evaluate("deaf.json", log, against="old.json")
    assert gate.passed and [each.line for each in gate.scenarios[0].lost_events] == [222]
    assert not phiq.evaluate("deaf.json", log, against="old.json", accept={"max_lost_events": 0}).passed


def test_too_few_events_do_not_read_as_a_clean_pass_and_the_log_that_it_asks_for_settles_it():
    def gated(log):
        return cli("evaluate", "deaf.json", log, "--against", "old.json", "--junit", "j.xml", "-o", "g.html")

    done = gated(fire_log("two.csv", weak=[3, 9]))
    assert done.code == 0 and "two.csv (1,200 rows): UNDECIDED" in done.out and "but is UNDECIDED" in done.out
    assert "too few events to be sure" in done.out and 'class="verdict warn"' in Path("g.html").read_text()
    assert all("about 6 times as much log" in text for text in (done.out, Path("j.xml").read_text()))
    assert gated(fire_log("more.csv", rows=7200, weak=range(3, 120, 10))).code == 1


def test_limits_hold_for_all_scenarios_or_for_one():
    def passed(text):
        Path("spec.toml").write_text(text)
        return [
            each.passed for each in phiq.evaluate("deaf.json", ["strong.csv", "weak.csv"], spec="spec.toml").scenarios
        ]

    assert passed("[accept]\nmax_miss = 0.1\nmax_false_alarms_per_day = 0") == [True, False]
    assert passed("[accept]\nmax_miss = 0.1\n[accept.scenario.WEAK]\nmax_miss = 0.5") == [True, True]
    assert passed('[accept]\nmax_delay = "1s"\n[accept.scenario."weak.csv"]\nmin_caught = 0.6') == [True, False]
    assert cli("generate", "old.json", "--spec", "spec.toml", "-o", "out").code == 0


def test_a_slower_design_fails_on_delay():
    slow = wired_design(rule={"needed": 6, "window": 6})
    gate = phiq.evaluate(slow, "strong.csv", against="old.json", accept={"max_delay": "4s"})
    delay, limit = figures(gate)["mean delay"], gate.scenarios[0].limits[0]
    assert (delay.old, delay.new, delay.outcome, limit.value, limit.passed) == (0, 5, "worse", 5, False)


def test_same_inputs_allows_fewer_inputs_but_no_new_wire():
    def rewiring(new, old):
        return phiq.evaluate(new, "strong.csv", against=old, accept={"same_inputs": True}).rewiring

    both = wired_design()
    one = both.replace(channels=both.channels[:1], fusion={"bias": [-1], "tables": both.fusion.tables[:1]})
    assert (rewiring(one, both), rewiring(both, one)) == ((), ("smoke is a new input",))
    assert rewiring(wired_design(second="A2"), both) == ("smoke moves from A1 to A2",)
    assert not phiq.evaluate(both, "strong.csv", against=one, accept={"same_inputs": True}).passed


@pytest.mark.parametrize(
    ("spec", "flags", "words"),
    [
        ("max_rmse = 1", "", "needs a design that estimates a number"),
        ("max_miss = 5", "", "write 0.05 for 5%"),
        ("max_misses = 0.1", "", "[accept] takes max_miss"),
        ('max_delay = "soon"', "", "a time such as"),
        ("same_inputs = true", "", "--against"),
        ("", "", "sets no limit"),
        ("scenario.night.max_miss = 0.1", "", "the scenarios are strong.csv"),
        ("max_miss = 0.1", "-o gate.pdf", ".md or .html"),
        ("max_miss = 0.1", "-o notes.md", "not overwritten"),
        ("max_miss = 0.1", "./strong.csv/../weak.csv weak.csv", "the same scenario"),
    ],
)
def test_what_cannot_be_honoured_is_refused_and_leaves_no_stale_pass(spec, flags, words):
    Path("spec.toml").write_text(f"[accept]\n{spec}")
    Path("notes.md").write_text("# Mine")
    done = cli("evaluate", "old.json", "strong.csv", *flags.split(), "--spec", "spec.toml", "--junit", "j.xml")
    assert done.code == 2 and words in done.err and "did not finish" in Path("j.xml").read_text()


def test_designs_for_other_jobs_are_refused_by_name():
    flipped = wired_design(labels=Labels(negative=["1"], positive=["0"]))
    for other, words in (
        (random_estimator(0), "estimates CO in mg/m³"),
        (several_sums(0), "decides among calm"),
        (flipped, "different rows of strong.csv for alarms"),
    ):
        with pytest.raises(phiq.InputError, match=words):
            phiq.evaluate(other, "strong.csv", against="old.json")


def test_a_training_log_is_known_by_its_content_and_cannot_pass_alone():
    new = phiq.design("strong.csv", tune=False)
    table, other = pd.read_csv("strong.csv"), pd.read_csv(fire_log("other.csv", 2, start="2024-04-01"))
    table[["label", "smoke", "heat"]].to_csv("renamed.csv", sep=";", index=False)
    pd.concat([table[500:700], other]).to_csv("grown.csv", index=False)
    shutil.move("other.csv", "strong.csv")
    gate = phiq.evaluate(new, ["renamed.csv", "grown.csv", "strong.csv"], against="old.json")
    assert [each.trained for each in gate.scenarios] == [True, True, False] and gate.passed
    phiq.save_design(new, "new.json")
    done = cli("evaluate", "new.json", "renamed.csv", "--against", "old.json", "--junit", "j.xml")
    assert done.code == 1 and "TRAINED" in done.out and "trained on every scenario" in Path("j.xml").read_text()
    assert "passed" not in done.out
    assert ["trained" in cli("evaluate", "new.json", log).err for log in ("renamed.csv", "strong.csv")] == [True, False]
    assert "does not record its training logs" in cli("evaluate", "old.json", "weak.csv", "--against", "new.json").out


@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("2/classes", "2/waves.csv"),
        ("2/window", "2/waves.csv"),
        ("2/triggered", "2/taps.csv"),
        ("1/dithered", "1/log.csv"),
    ],
)
def test_each_kind_passes_against_itself_with_the_figures_of_plain_evaluate(name, log):
    design = STORED / f"{name}.json"
    gate, plain = (
        phiq.evaluate(design, STORED / log, against=design, output="gate.html"),
        phiq.evaluate(design, STORED / log),
    )
    assert gate.passed and {each.outcome for each in gate.scenarios[0].figures} == {"no worse"}
    assert figures(gate)["misses"].new == pytest.approx(plain.miss, rel=1e-5)
    assert figures(gate)["false alarms"].new == pytest.approx(plain.false_alarm, rel=1e-5)


def test_designs_with_other_windows_periods_and_kinds_share_a_time_base():
    window = phiq.design("strong.csv", window=10, features="heat: mean", tune=False)
    slow = phiq.design("strong.csv", period_ms=4000, tune=False)
    anomaly = phiq.design("strong.csv", anomaly=True, label="label", negative="0", channels="heat", tune=False)
    log = fire_log("later.csv", 3)
    for new, delay in ((window, 9), (slow, 0), (anomaly, 0)):
        found = figures(phiq.evaluate(new, log, against="old.json"))
        assert (found["events caught"].new, found["events caught"].old, found["mean delay"].new) == (20, 20, delay)
        gate = phiq.evaluate("deaf.json", fire_log("weaker.csv", 4, weak=range(10)), against=new)
        assert not gate.passed and [each.line for each in gate.scenarios[0].lost_events] == [*range(42, 600, 60)]


def test_many_classes_are_matched_by_name_and_stay_text():
    names = ["calm", "<img src=x>|*a*", "b&\x01@all"]
    old = several_sums(0, width=2, channels=1, pairs=0)
    channel = wired_design().channels[0].with_quantizer(thresholds=[300, 600], symbols=[0, 1, 2])

    def design(order, scores):
        fusion = {"bias": [0, 0], "tables": [{"channels": [0], "scores": scores}]}
        return old.replace(labels=Labels.of("gas", [[names[k]] for k in order]), channels=[channel], fusion=fusion)

    truth = np.arange(900) // 10 % 3
    log = write_log("<b>|[x](y).csv", heat=100 + 300 * truth, gas=np.array(names)[truth])
    good, swapped = design([0, 1, 2], [-1, -1, 1, 0, 0, 1]), design([0, 2, 1], [-1, -1, 0, 1, 1, 0])
    assert {each.new for each in phiq.evaluate(swapped, log, against=good).scenarios[0].figures[:4]} == {0}
    bad = design([0, 2, 1], [-1, -1, 1, 0, 1, 0])
    gate = phiq.evaluate(bad, log, against=good, output=["g.md", "g.html"], junit="j.xml")
    assert [figures(gate)[f"misses of {name}"].outcome for name in names[1:]] == ["worse", "no worse"]
    assert f"misses of {names[1]}" in [each.get("name") for each in ElementTree.parse("j.xml").iter("testcase")]
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(Path("g.html").read_text())
    assert "svg" in tags and not tags & {"img", "b"}
    markdown = Path("g.md").read_text()
    assert r"| misses of \<img src=x\>\|\*a\* |" in markdown and r"\[x\](y)" in markdown and "@all" not in markdown


@pytest.mark.parametrize("levels", [0, 2])
def test_a_number_is_judged_by_its_rmse(levels):
    rng, good = np.random.default_rng(0), random_estimator(1, levels=levels, reach=3000)
    columns = {c.name: rng.integers(c.cuts[0], c.cuts[-1], 400) for c in good.channels}
    estimates = phiq.predict(good, write_log("bare.csv", **columns)).estimate
    log = write_log("co.csv", **columns, **{"CO (mg/m³)": estimates + rng.normal(0, 1, 400)})
    biased = with_fusion(good, bias=[good.fusion.bias[0] + 150])
    gate = phiq.evaluate(biased, log, against=good, accept={"max_rmse": 1.2}, output="g.html")
    rmse = figures(gate)["RMSE"]
    assert (rmse.old, rmse.new) == pytest.approx([phiq.evaluate(each, log).rmse for each in (good, biased)])
    assert rmse.outcome == "worse" and not gate.scenarios[0].limits[0].passed
    assert ("misses" in figures(gate)) == bool(levels)
    back = phiq.evaluate(good, log, against=biased, accept={"max_rmse": 1.2})
    assert figures(back)["RMSE"].outcome == "no worse" and back.scenarios[0].limits[0].passed
    assert back.passed or figures(back)["misses"].outcome == "worse"  # a design that reads high misses fewer levels


def test_the_gate_imports_no_solver():
    run = "import phiq, sys; phiq.evaluate('old.json', 'weak.csv', against='deaf.json'); print(*sys.modules)"
    assert not {"cvxpy", "sklearn"} & {*subprocess.check_output([sys.executable, "-c", run], text=True).split()}


@needs_data
def test_on_occupancy_more_data_passes_and_a_heavy_debounce_fails():
    first, later, more = (DATA / "occupancy" / f"{name}.txt" for name in ("datatest", "datatest2", "datatraining"))
    old = phiq.design(first, label="Occupancy")
    assert phiq.evaluate(phiq.design([first, more], label="Occupancy"), later, against=old).passed
    steady = phiq.design([first, more], label="Occupancy", max_false_alarm=0.012, debounce="12/12")
    gate = phiq.evaluate(steady, later, against=old)
    caught, lost = figures(gate)["events caught"], gate.scenarios[0].lost_events
    assert not gate.passed and (caught.old, caught.total) == (24, 25) and caught.new < 20
    assert len(lost) >= caught.old - caught.new and "2015-02-12 08:31:00" in [each.time for each in lost]
