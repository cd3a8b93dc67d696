"""The commands on a design with a target, as a user runs them."""

import json

import numpy as np
import pandas as pd
import pytest

import phiq
from support import cli, write_log


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """A sensor's log at 1 Hz, an analyser's every 10 s, and the design made from them."""
    folder, seconds = tmp_path_factory.mktemp("bench"), np.arange(2000)
    ppm = 6 + 3 * np.sin(seconds / 40) + 2 * np.sin(seconds / 17)
    cell = np.rint(np.random.default_rng(0).normal(200 * ppm**0.6, 2))
    write_log(folder / "log.csv", **{"time (s)": seconds, "cell": cell})
    write_log(folder / "ref.csv", **{"time (s)": seconds[5::10], "CO <b> (ppm)": ppm.reshape(-1, 10).mean(axis=1)})
    (folder / "spec.toml").write_text('target = "co <b>"\nreference = "ref.csv"\nlevels = [8]\n')
    done = cli("design", folder / "log.csv", "--spec", folder / "spec.toml", "-o", folder / "design.json")
    assert done.code == 0, done.err
    return folder, done


@pytest.fixture(autouse=True)
def in_its_folder(bench, monkeypatch):
    monkeypatch.chdir(bench[0])


def test_design_says_what_matched_and_how_good_the_estimate_is(bench):
    done = bench[1]
    assert "matched 200 of the 200 rows" in done.err and "no constant lag" in done.err
    for words in ("Verdict: ready", "a straight line", "For 90% of estimates", "samples every 1 s", "'8 or more'"):
        assert words in done.out


def test_evaluate_and_predict_agree(tmp_path):
    result = json.loads(cli("evaluate", "design.json", "log.csv", "--reference", "ref.csv", "--json").out)
    assert cli("predict", "design.json", "log.csv", "--reference", "ref.csv", "-o", tmp_path / "out.csv").code == 0
    table = pd.read_csv(tmp_path / "out.csv")
    errors = table["estimate"] - table["reference"]
    assert result["rows"] == len(table) == 200 and result["rmse"] < 0.05 and result["r2"] > 0.999
    assert [result["mae"], result["bias"]] == pytest.approx([errors.abs().mean(), errors.mean()], 1e-4)
    assert result["miss"] == pytest.approx(1 - table["decision"][table["reference"] >= 8].mean())


def test_a_reading_beyond_the_log_is_held_and_flagged(tmp_path):
    table = phiq.predict("design.json", write_log(tmp_path / "new.csv", cell=[0, 586, 2000, 60000]))
    assert table["outside"].tolist() == [1, 0, 1, 1] and table["decision"].tolist() == [0, 0, 1, 1]
    assert table["estimate"].tolist() == pytest.approx([1, 6, 11, 11], abs=0.2)


def test_a_later_log_that_is_worse_is_named(tmp_path):
    later = write_log(tmp_path / "later.csv", cell=np.arange(300, 800, 5), **{"CO <b> (ppb)": np.full(100, 5000)})
    done = cli("evaluate", "design.json", later)
    assert "WARNING: its RMSE is above" in done.out and phiq.evaluate("design.json", later).rmse < 5
    assert "The design is doubtful" in phiq.report("design.json", later, tmp_path / "page.html").read_text()


def test_the_report_has_its_plots(tmp_path):
    assert cli("report", "design.json", "log.csv", "--reference", "ref.csv", "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    for title in ("Estimate against reference", "Residuals over time", "Map of cell"):
        assert f'aria-label="{title}"' in page
    assert "CO <b>" not in page and "a straight line" in page
    assert "Map of cell" in phiq.report("design.json", output=tmp_path / "bare.html").read_text()


def test_drift_needs_no_target(tmp_path):
    assert phiq.drift("design.json", "log.csv").passed
    assert not phiq.drift("design.json", write_log(tmp_path / "off.csv", cell=2000 + np.arange(300) % 50)).passed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate design.json log.csv", "give its file with --reference"),
        ("evaluate design.json log.csv --label cell", "leave out --label"),
        ("evaluate design.json log.csv --reference ref.csv@5", "give the unit too"),
        ("evaluate design.json log.csv --reference ref.csv@1d", "do not overlap"),
        ("predict design.json log.csv --reference ref.csv@1s -o ref.csv", "ref.csv"),
        ("report design.json --reference ref.csv", "give the log too"),
        ("compare design.json design.json log.csv", "run phiq evaluate on each"),
        ("design log.csv --levels 3 -o other.json", "levels needs target"),
        ("design log.csv --target cell --levels 6,3 -o other.json", "from the lowest up"),
        ("design log.csv --target cell --channels cell -o other.json", "both --target and a channel"),
    ],
)
def test_a_mistake_gets_one_error(words, message):
    done = cli(*words.split())
    assert done.code == 2 and message in done.err


def test_run_takes_a_reference_through_to_checked_firmware(tmp_path):
    done = phiq.run("log.csv", tmp_path, spec="spec.toml", tune=False, bits=2)
    assert done.hil.passed and "Residuals over time" in done.report.read_text()
    phiq.generate(done.design, tmp_path / "again", spec="spec.toml")


def test_a_design_can_be_made_again_for_a_loadable_image(tmp_path):
    phiq.generate("design.json", tmp_path, loadable=True)
    new = phiq.design("log.csv", shape=tmp_path, target="co <b>", reference="ref.csv", tune=False, bits=1)
    assert new.labels == phiq.load_design("design.json").labels and len(new.channels[0].cuts) == 2
