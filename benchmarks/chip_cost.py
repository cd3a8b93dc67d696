"""Error, cycles and flash on the ATmega328P, beside emlearn's models. It redraws docs/chip-cost.png."""

from pathlib import Path

import numpy as np
from emlearn_peer import emlearn_cost
from matplotlib.figure import Figure
from on_avr import cost
from public_logs import table_codes
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from phiq import PhiqClassifier
from phiq.core.model.program import program_of
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions

LEAVES = {"max_leaf_nodes": [16, 24, 32, 48, 64, 96, 128, 192, 256]}
PEERS = {
    "tree, 32 leaves": DecisionTreeClassifier(max_leaf_nodes=32, random_state=0),
    "tree, leaves by validation": GridSearchCV(DecisionTreeClassifier(random_state=0), LEAVES),
    "forest, 10 × 32 leaves": RandomForestClassifier(10, max_leaf_nodes=32, random_state=0),
    "forest, 10 × 160 leaves": RandomForestClassifier(10, max_leaf_nodes=160, random_state=0),
    "MLP, 8 units": make_pipeline(StandardScaler(), MLPClassifier((8,), max_iter=1000, random_state=0)),
    "MLP, 24 units": make_pipeline(StandardScaler(), MLPClassifier((24,), max_iter=1000, random_state=0)),
}
BUDGETS = {"default": {}, "2,048 B and 600 cycles": {"max_flash": 2048, "max_cycles": 600}}
RIVALS = [name for name in PEERS if name.startswith(("tree", "forest"))]


def ours(split, **budget):
    model = PhiqClassifier(**budget).fit(split.x, split.y)
    own = split.test_x.astype(int)[:, [int(channel.name[1:]) for channel in model.design_.channels]]
    kind = model.design_.code_type.dtype
    found = cost(render_library(program_of(model.design_), CodeOptions()), "mote_decide", own, kind=kind)
    assert np.array_equal(found.decisions, model.predict(split.test_x)) and found.ram == 0
    assert found.flash <= budget.get("max_flash", np.inf) and found.cycles.max() <= budget.get("max_cycles", np.inf)
    return found


def measured(split):
    """Each export's maker, name and cost."""
    flash = {}
    for name, model in PEERS.items():
        model.fit(split.x, split.y)
        found = emlearn_cost(getattr(model, "best_estimator_", model), split.test_x.astype(int))
        flash[name] = found.flash
        yield "emlearn", name, found
    for name, budget in BUDGETS.items():
        yield "phiq", name, ours(split, **budget)
    for name in RIVALS:
        yield "phiq, in its flash", name, ours(split, max_flash=flash[name])


def draw(points):
    figure = Figure(figsize=(10, 5), layout="constrained")
    for axes, column, title in zip(
        figure.subplots(1, 2, sharey=True), (3, 4), ("Worst cycles", "Flash, bytes"), strict=True
    ):
        for maker, marker in (("phiq", "o"), ("phiq, in its flash", "s"), ("emlearn", "x")):
            own = [point for point in points if point[0] == maker]
            axes.scatter([point[column] for point in own], [point[2] for point in own], marker=marker, label=maker)
            for point in own if maker != "phiq, in its flash" else ():
                place, side = ((-6, -2), "right") if maker == "phiq" else ((0, 6), "center")
                place, side = ((-6, -10), "left") if point[1].endswith("24 units") else (place, side)
                axes.annotate(point[1], (point[column], point[2]), place, textcoords="offset points", ha=side, size=7)
        axes.set(xscale="log", xlabel=title)
        axes.margins(x=0.25, y=0.08)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Test error on MAGIC, %")
    axes.legend()
    figure.savefig(Path(__file__).resolve().parents[1] / "docs" / "chip-cost.png", dpi=90)


def main():
    split, points = table_codes("magic"), []
    print("| Export | Model | Error, % | Mean cycles | Worst cycles | Flash, B | RAM, B |")
    for maker, name, found in measured(split):
        error = 100 * np.mean(found.decisions != split.test_y)
        points.append((maker, name, error, found.cycles.max(), found.flash))
        print(
            f"| {maker} | {name} | {error:.2f}",
            f"| {found.cycles.mean():,.0f} | {found.cycles.max():,} | {found.flash:,} | {found.ram:,} |",
            flush=True,
        )
    errors = {point[:2]: point[2] for point in points}
    for name in RIVALS:
        gain = errors["emlearn", name] - errors["phiq, in its flash", name]
        print(f"In the flash of emlearn's {name}, phiq errs {abs(gain):.2f} points {'less' if gain >= 0 else 'MORE'}")
    draw(points)


if __name__ == "__main__":
    main()
