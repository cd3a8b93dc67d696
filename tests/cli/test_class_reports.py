"""What the commands say of a design with many classes."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import phiq
from support import cli, write_log

NAMES = np.array(["calm", "<b>cooking", "fire"])


@pytest.fixture(scope="module")
def kitchen(tmp_path_factory):
    folder, state = tmp_path_factory.mktemp("kitchen"), np.arange(450) // 25 % 4 % 3
    levels = np.array([[400, 250], [550, 250], [550, 400]])
    heat, smoke = np.random.default_rng(0).normal(levels[state], 50).astype(int).T
    log = write_log(folder / "log.csv", heat=heat, smoke=smoke, state=NAMES[state])
    done = cli("design", log, "--label", "state", "--no-tune", "-o", folder / "design.json")
    assert done.code == 0, done.err
    return folder / "design.json", log, done.out


def test_the_summary_has_each_class_on_unseen_rows(kitchen):
    design, summary = phiq.load_design(kitchen[0]), kitchen[2]
    assert "false alarms of" not in summary and "positive" not in summary
    for name, counts in zip(design.labels.names, design.made.held_out.confusion, strict=True):
        assert re.search(r"\s+".join([name, *map(str, counts)]), summary)


def test_evaluate_predict_and_the_report_agree_with_scikit_learn(kitchen, tmp_path):
    design, log, _ = kitchen
    names, truth, table = phiq.load_design(design).labels.names, pd.read_csv(log)["state"], phiq.predict(design, log)
    scores = table[["score_0", "score_1", "score_2"]].to_numpy()
    assert np.array_equal(table["decision"], scores.argmax(axis=1)) and np.array_equal(
        table["score"], scores.max(axis=1)
    )

    result = json.loads(cli("evaluate", design, log, "--json").out)
    assert result["confusion"] == metrics.confusion_matrix(truth, table["label"], labels=names).tolist()
    assert 0 < result["error"] == pytest.approx(np.mean(truth != table["label"]))
    assert result["balanced_error"] == pytest.approx(1 - metrics.balanced_accuracy_score(truth, table["label"]), 1e-5)

    loaded = phiq.load_design(design)
    stranger = loaded.replace(made=loaded.made.replace(fingerprint=None))  # a report has no figures on training rows
    page, said = phiq.report(stranger, log, tmp_path / "report.html").read_text(), cli("evaluate", design, log).out
    assert "<b>cooking" not in page and "&lt;b&gt;cooking" in page
    precisions = metrics.precision_score(truth, table["label"], labels=names, average=None)
    for counts, precision in zip(result["confusion"], precisions, strict=True):
        assert "".join(f"<td>{each}</td>" for each in counts) in page
        assert f"{precision:.1%}" in page and f"{precision:.1%}" in said


def test_a_later_log_that_lacks_one_class_and_breaks_another(kitchen, tmp_path):
    design, log, _ = kitchen
    later = pd.read_csv(log).query("state != 'calm'").assign(smoke=250)
    later.to_csv(path := tmp_path / "later.csv", index=False)
    assert re.search("WARNING: .* misses of state = fire is above", cli("evaluate", design, path).out)
    assert "The design is doubtful" in phiq.report(design, path, tmp_path / "report.html").read_text()


def test_compare_ranks_by_the_final_decisions(kitchen, tmp_path):
    design, log = kitchen[:2]
    phiq.save_design(phiq.design(log, label="state", total_bits=1), rough := tmp_path / "rough.json")
    best, worst = phiq.compare({"rough": rough, "full": design}, log).experiments
    assert (best.name, best.error) == ("full", pytest.approx(phiq.evaluate(design, log).error))
    assert worst.error == pytest.approx(phiq.evaluate(rough, log).error)
    assert "balanced error" in cli("compare", rough, design, log).out
