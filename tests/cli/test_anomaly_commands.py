"""--anomaly, from a log to the summary, evaluate, predict and the report."""

import json

import numpy as np
import pandas as pd
import pytest

import phiq
from support import cli, write_log

ROWS = 800


def readings(seed):
    rng, fast = np.random.default_rng(seed), np.arange(ROWS) // 40 % 2
    return {"speed": np.rint(rng.normal(300 + 400 * fast, 20)), "heat": rng.normal(30 + 20 * fast, 1).round(1)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has a healthy log and its design, and a later log with 40 rows that are too hot and 40 too fast."""
    folder, later, state = tmp_path_factory.mktemp("anomaly"), readings(1), np.full(ROWS, "ok", dtype=object)
    later["heat"][:40] += 9
    later["speed"][120:160] += 500
    state[:40], state[120:160] = "hot", "racing"
    write_log(folder / "later.csv", **later, state=state)
    healthy = write_log(folder / "healthy.csv", **readings(0))
    done = cli("design", healthy, "--anomaly", "--verbose", "-o", folder / "design.json")
    assert done.code == 0 and "misses are unknown" in done.out and "2 normal modes" in done.out
    return folder


def test_evaluate_measures_misses_only_when_told_the_faults(folder):
    made, later = folder / "design.json", folder / "later.csv"
    for flags in (["--negative", "ok"], ["--positive", "hot,racing"]):
        result = json.loads(cli("evaluate", made, later, "--label", "state", *flags, "--json").out)
        assert (result["positives"], result["miss"]) == (80, 0) and result["false_alarm"] < 0.03
    assert phiq.evaluate(made, later, label="state", negative="ok", positive="hot").rows == ROWS - 40
    done = cli("evaluate", made, folder / "healthy.csv")
    assert "taking every row as normal" in done.err and "misses unknown" in done.out
    assert "say which values are normal" in cli("evaluate", made, later, "--label", "state").err


def test_a_labelled_log_gives_only_its_normal_rows(folder):
    later = folder / "later.csv"
    made = phiq.design(later, anomaly=True, label="state", negative="ok")
    pd.read_csv(later).query("state == 'ok'").to_csv(only := folder / "only.csv", index=False)
    assert made.hash == phiq.design(only, anomaly=True, label="state").hash
    assert phiq.evaluate(made, later).confusion[1] == (0, 80)
    with pytest.raises(phiq.InputError, match="no row is normal"):
        phiq.design(later, anomaly=True, label="state", negative="fine")


def test_a_report_on_faults_gives_its_misses_in_the_verdict(folder):
    made = phiq.design(folder / "later.csv", anomaly=True, label="state", negative="ok")
    unseen = write_log(folder / "unseen.csv", **readings(2), state=["ok", "worn"] * (ROWS // 2))
    for log, said in ((folder / "later.csv", "it misses 0.0% of the faulty"), (unseen, "design from both classes")):
        page = phiq.report(made, log, output=folder / "faults.html").read_text()
        assert said in page and "misses are unknown" not in page and "state = anomaly" not in page
    assert "design is doubtful" in page


def test_other_designs_keep_their_own_labels(folder):
    made = phiq.design(folder / "later.csv", label="state", negative="ok", tune=False)
    with pytest.raises(phiq.InputError, match="for an anomaly design"):
        phiq.evaluate(made, folder / "later.csv", negative="hot")


def test_predict_names_the_channel_and_may_replace_its_own_table(folder):
    for _ in range(2):
        assert cli("predict", folder / "design.json", folder / "later.csv", "-o", folder / "out.csv").code == 0
    table = pd.read_csv(folder / "out.csv")
    assert table.columns[-1] == "strangest" and table["strangest"].isna().equals(table["decision"] == 0)
    assert set(table["strangest"][:40]) == {"heat"} and set(table["strangest"][120:160]) == {"speed"}


def test_run_goes_from_an_unlabelled_log_to_a_report(folder):
    done = phiq.run(folder / "healthy.csv", folder / "out", anomaly=True)
    assert "decides 1 for an anomaly" in (folder / "out/lib/mote/mote.h").read_text()
    page = done.report.read_text()
    assert done.hil.passed and "misses are unknown" in page and "Always strange outside" in page
