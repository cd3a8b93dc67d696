"""Estimates of three gases on air_quality's later 30%, and their cost, beside a float line and emlearn's tree."""

from functools import partial

import emlearn
import numpy as np
import pandas as pd
from on_avr import cost
from public_logs import DATA, NO_READING
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

from phiq import PhiqRegressor
from phiq.core.model.program import program_of
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions

np.seterr(all="ignore")  # importing emlearn makes numpy raise

GOALS = {"CO(GT)": 0.61, "C6H6(GT)": 0.20, "NOx(GT)": 78}
MOST_FLASH, MOST_CYCLES = 1024, 1500
LEAVES = {"max_leaf_nodes": [8, 16, 32, 64, 128, 256]}
TIMED_ROWS = 300


def split(target):
    """The five sensors, temperature and humidity as whole codes, and the target: the first 70%, then the rest."""
    table = pd.read_csv(DATA / "air_quality" / "AirQualityUCI.csv", sep=";", decimal=",", usecols=range(15))
    table = table[[*table.filter(like="PT08"), "T", "RH", target]].replace(NO_READING, np.nan).dropna()
    x, y = np.rint(table.iloc[:, :-1].to_numpy() * [1, 1, 1, 1, 1, 10, 10]), table[target].to_numpy()
    cut = round(0.7 * len(y))
    return x[:cut], y[:cut], x[cut:], y[cut:]


def on_chip(files, expression, codes, includes=()):
    """The cost of storing `expression`. The chip answers with the stored number's first byte."""
    head = "".join(f'#include "{name}"\n' for name in files if name.endswith(".h"))
    body = f"volatile __typeof__({expression}) number = {expression}; return *(volatile uint8_t *)&number;"
    wrapper = f"#include <stdint.h>\n{head}uint8_t decide(const int16_t *codes) {{ {body} }}\n"
    return cost({**files, "wrapper.c": wrapper}, "decide", codes, includes)


def ours(x, y, timed, **budget):
    model = PhiqRegressor(**budget).fit(x, y)
    design, files = model.design_, render_library(program_of(model.design_), CodeOptions())
    own = np.column_stack([each.scale.codes(timed[:, int(each.name[1:])]) for each in design.inputs])
    found = on_chip(files, "mote_estimate((const mote_code_t *)codes)", own)
    assert np.array_equal(found.decisions, np.rint(model.predict(timed) * design.target.scale.gain) % 256)
    return model, found


def line(x, y, timed):
    model = LinearRegression().fit(x, y)
    terms = "".join(f" + {weight:.8e}f * codes[{k}]" for k, weight in enumerate(model.coef_))
    return model, on_chip({}, f"{model.intercept_:.8e}f{terms}", timed)


def tree(x, y, timed):
    model = GridSearchCV(DecisionTreeRegressor(random_state=0), LEAVES, scoring="neg_mean_squared_error").fit(x, y)
    text = emlearn.convert(model.best_estimator_, method="inline", dtype="int16_t").save(name="model")
    return model, on_chip({"model.h": text}, f"model_tree_0(codes, {x.shape[1]})", timed, [emlearn.includedir])


MODELS = {
    "phiq": ours,
    "phiq, in the budget": partial(ours, max_flash=MOST_FLASH, max_cycles=MOST_CYCLES),
    "float line": line,
    "emlearn's tree": tree,
}


def main():
    print("| Target | Model | RMSE | Flash, B | Mean cycles | Worst cycles |")
    for target, goal in GOALS.items():
        x, y, later_x, later_y = split(target)
        timed = later_x[:: len(later_x) // TIMED_ROWS]
        for name, make in MODELS.items():
            model, found = make(x, y, timed)
            rmse = np.sqrt(np.mean((model.predict(later_x) - later_y) ** 2))
            met = rmse <= goal and found.flash <= MOST_FLASH and found.cycles.max() <= MOST_CYCLES
            print(
                f"| {target} | {name} | {rmse:.3g} | {found.flash:,} | {found.cycles.mean():,.0f}",
                f"| {found.cycles.max():,} |{' SHORT OF ITS GOAL' if name.startswith('phiq') and not met else ''}",
                flush=True,
            )


if __name__ == "__main__":
    main()
