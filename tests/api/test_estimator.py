import joblib
import numpy as np
import pandas as pd
from sklearn.utils.estimator_checks import check_estimator

import phiq
from phiq import PhiqClassifier


def test_passes_check_estimator():
    results = check_estimator(PhiqClassifier(bits=1, fusion="additive", tune=False), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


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
