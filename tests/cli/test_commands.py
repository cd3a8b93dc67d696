"""The commands as a user meets them."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import phiq
from support import DATA, cli, needs_data, wired_design, write_log


@pytest.fixture
def log(tmp_path):
    rng = np.random.default_rng(0)
    fire = np.arange(240) % 40 < 15
    return write_log(
        tmp_path / "log.csv",
        heat=rng.normal(20 + 9 * fire, 2).round(2),
        stuck=7,
        empty=None,
        state=np.where(fire, "=fire", "calm"),
    )


@pytest.fixture
def design(log, tmp_path):
    phiq.save_design(phiq.design(log, label="state", positive="=fire", tune=False), tmp_path / "design.json")
    return tmp_path / "design.json"


def test_run_says_what_was_designed_how_well_at_what_cost_and_that_the_device_agrees(log, tmp_path):
    done = cli("run", log, "--label", "state", "--positive", "=fire", "--board", "uno", "-vo", tmp_path / "out")
    assert done.code == 0, done.err
    channel = phiq.load_design(tmp_path / "out" / "design.json").channels[0]
    assert f"{channel.thresholds[0] / channel.scale.gain:g}" in done.out
    for words in ("never saw", "false alarms", "flash", "0 mismatches", "Stages passed"):
        assert words in done.out
    assert "ATmega328P it takes about" not in done.out  # the measured size replaces the estimate
    assert "stuck" in done.err and "empty" in done.err and done.err.count("Reading the log") == 1


def test_predict_and_evaluate_agree_with_the_log(design, log, tmp_path):
    assert cli("predict", design, log, "-o", tmp_path / "out.csv").code == 0
    table, truth = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(log)
    assert list(table) == ["code_heat", "z_heat", "score", "decision", "label", "file", "line", "time"]
    assert table["code_heat"].tolist() == np.rint(truth["heat"] * 100).tolist()
    assert table["label"].tolist() == np.where(table["score"] > 0, "'=fire", "calm").tolist()
    rates, fire = json.loads(cli("evaluate", design, log, "--json").out), truth["state"] == "=fire"
    assert rates["rows"] == 240
    assert rates["error"] == pytest.approx(np.mean(table["decision"] != fire))
    assert rates["miss"] == pytest.approx(1 - table["decision"][fire].mean())
    assert rates["false_alarm"] == pytest.approx(table["decision"][~fire].mean())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--label", "stat"], "state"),
        (["--label", "stuck"], "7"),
        (["--label", "state", "--channels", "hot"], "hot"),
        (["--label", "state", "--bits", "0"], "bits"),
        (["--label", "state", "--loss", "cosine"], "hinge"),
        (["--label", "state", "--name", "2 b"], "C functions"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(log, flags, cause, tmp_path):
    done = cli("design", log, *flags, "-o", tmp_path / "d.json")
    assert (done.code, done.out) == (2, "")
    assert cause in done.err.split("error: ")[1]
    assert not (tmp_path / "d.json").exists()


def test_a_log_is_never_overwritten(design, log):
    before = log.read_bytes()
    assert cli("predict", design, log, "-o", log).code == 2
    assert cli("design", log, "--label", "state", "-o", log).code == 2
    assert log.read_bytes() == before


def test_a_failure_is_json_too(log):
    done = cli("evaluate", log, log, "--json")
    assert done.code == 2
    assert "not a design file" in json.loads(done.out)["failure"]


def test_firmware_commands_leave_the_designers_libraries_unloaded(design, tmp_path):
    script = f"""
import sys
from phiq.cli import main
out = {str(tmp_path / "out")!r}
for args in (["--help"], ["generate", {str(design)!r}, "-o", out], ["build", out], ["hil", out]):
    try:
        main(args)
    except SystemExit as end:
        assert not end.code, args
assert not {{"cvxpy", "sklearn", "matplotlib"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@needs_data
def test_occupancy_as_published(tmp_path):
    folder, out = DATA / "occupancy", tmp_path / "out"
    done = cli("run", folder / "datatraining.txt", "--label", "Occupancy", "--board", "uno", "-o", out, "--json")
    assert (done.code, json.loads(done.out)["hil"]["mismatches"]) == (0, 0)
    tests = [folder / "datatest.txt", folder / "datatest2.txt"]
    checked = json.loads(cli("hil", out, "--data", tests[0], "--data", tests[1], "--json").out)
    assert (checked["mismatches"], checked["device"]) == (0, "emulator")
    rates = json.loads(cli("evaluate", out / "design.json", *tests, "--json").out)
    assert rates["rows"] == 12417
    assert rates["error"] < 0.025


def test_a_rule_restarts_with_each_file_and_steps_through_rows_of_another_label(tmp_path):
    design = wired_design(rule={"needed": 1, "window": 4}, labels={"negative": ["calm"], "positive": ["fire"]})
    hot, cold = [900] * 3, [100] * 3
    first = write_log(tmp_path / "a.csv", heat=hot + cold + cold + hot, smoke=500, label=[*"ffftttcccfff"])
    first.write_text(first.read_text().replace(",f", ",fire").replace(",c", ",calm"))
    logs = [first, write_log(tmp_path / "b.csv", heat=cold, smoke=500, label="calm")]
    assert phiq.predict(design, logs).decision.tolist() == [1] * 6 + [0] * 3 + [1] * 3 + [0] * 3
    rates = phiq.evaluate(design, logs)
    assert (rates.rows, rates.error) == (12, 0)
