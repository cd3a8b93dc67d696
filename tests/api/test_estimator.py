import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import phiq
from phiq import PhiqClassifier, PhiqRegressor
from phiq.core.formats.design_file import design_text


def test_passes_check_estimator():
    results = check_estimator(PhiqClassifier(bits=1, fusion="additive", tune=False), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_the_regressor_passes_check_estimator():
    results = check_estimator(PhiqRegressor(bits=1, fusion="additive", tune=False), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_the_regressor_gives_the_design_and_the_estimates_that_its_log_gives(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)).round(3), columns=["cell", "heat"])
    frame["ppm"] = (np.exp(frame["cell"] / 2) + frame["heat"]).round(3)
    frame.to_csv(tmp_path / "log.csv", index=False)
    model = PhiqRegressor(tune=False, bits=2, levels=[1]).fit(frame[["cell", "heat"]], frame["ppm"])
    assert model.design_.hash == phiq.design(tmp_path / "log.csv", target="ppm", tune=False, bits=2, levels=1).hash
    estimates = phiq.predict(model.design_, tmp_path / "log.csv")["estimate"]
    assert np.array_equal(model.predict(frame[["cell", "heat"]]), estimates)
    assert model.score(frame[["cell", "heat"]], frame["ppm"]) > 0.98


def test_a_dataframe_gives_the_design_that_its_log_gives(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)).round(3), columns=["noise", "heat", "smoke"])
    state = np.where(frame["heat"] + frame["smoke"] > 0.5, "on", "off")
    frame.assign(state=state).to_csv(tmp_path / "log.csv", index=False)
    with joblib.parallel_config(backend="threading", n_jobs=2):
        model = PhiqClassifier().set_output(transform="pandas").fit(frame, state)
    assert model.design_.hash == phiq.design(tmp_path / "log.csv", label="state", positive="on").hash
    predicted = phiq.predict(model.design_, tmp_path / "log.csv")
    assert model.predict(frame).tolist() == predicted["label"].tolist()
    assert model.transform(frame).add_prefix("z_").equals(predicted[["z_heat", "z_smoke"]])


def test_a_dask_cluster_gives_the_same_bytes():
    distributed = pytest.importorskip("distributed", reason="make test installs it")
    y = np.arange(180) // 10 % 2
    x = np.random.default_rng(0).integers(0, 4, (180, 9)) + 3 * y[:, None]  # fewer channels would stay in one process

    def design(jobs):
        return design_text(PhiqClassifier(1, held_out=True, n_jobs=jobs).fit(x, y).design_)

    with distributed.Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        with joblib.parallel_config(backend="dask"):
            there = design(-1)
        ran = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(ran.values()) and there == design(None)
