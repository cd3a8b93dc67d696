"""Error, cycles and flash on the ATmega328P, beside emlearn's models. It redraws docs/chip-cost.png."""

from pathlib import Path

import numpy as np
from emlearn_peer import emlearn_cost
from matplotlib.figure import Figure
from on_avr import cost
from public_logs import magic_codes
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
OURS = {
    "1 bit, additive": PhiqClassifier(1, fusion="additive"),
    "2 bits, additive": PhiqClassifier(2, fusion="additive"),
    "3 bits, additive": PhiqClassifier(3, fusion="additive"),
    "2 bits, auto": PhiqClassifier(2),
    "3 bits, auto": PhiqClassifier(3),
}


def measured(split):
    """Each export's maker, name and cost."""
    codes = split.test_x.astype(int)
    for name, model in PEERS.items():
        model.fit(split.x, split.y)
        yield "emlearn", name, emlearn_cost(getattr(model, "best_estimator_", model), codes)
    for name, model in OURS.items():
        model.fit(split.x, split.y)
        own = codes[:, [int(channel.name[1:]) for channel in model.design_.channels]]
        for style in ("speed", "size"):
            found = cost(render_library(program_of(model.design_), CodeOptions(style)), "mote_decide", own)
            assert np.array_equal(found.decisions, model.predict(split.test_x)) and found.ram == 0
            yield f"phiq, {style}", name, found


def draw(points):
    figure = Figure(figsize=(10, 5), layout="constrained")
    for axes, column, title in zip(
        figure.subplots(1, 2, sharey=True), (3, 4), ("Worst cycles", "Flash, bytes"), strict=True
    ):
        for maker, marker in (("phiq, speed", "o"), ("phiq, size", "s"), ("emlearn", "x")):
            own = [point for point in points if point[0] == maker]
            axes.scatter([point[column] for point in own], [point[2] for point in own], marker=marker, label=maker)
            for point in own * (maker != "phiq, size"):
                place = (0, -13) if point[1].endswith(("validation", "24 units")) else (0, 6)
                axes.annotate(
                    point[1], (point[column], point[2]), place, textcoords="offset points", ha="center", size=7
                )
        axes.set(xscale="log", xlabel=title)
        axes.margins(x=0.25, y=0.08)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Test error on MAGIC, %")
    axes.legend()
    figure.savefig(Path(__file__).resolve().parents[1] / "docs" / "chip-cost.png", dpi=90)


def main():
    split, points = magic_codes(), []
    print("| Export | Model | Error, % | Mean cycles | Worst cycles | Flash, B | RAM, B |")
    for maker, name, found in measured(split):
        error = 100 * np.mean(found.decisions != split.test_y)
        points.append((maker, name, error, found.cycles.max(), found.flash))
        print(
            f"| {maker} | {name} | {error:.2f}",
            f"| {found.cycles.mean():,.0f} | {found.cycles.max():,} | {found.flash:,} | {found.ram:,} |",
            flush=True,
        )
    for _, name, *theirs in points[: len(PEERS)]:
        better = [f"{p[1]} ({p[0]})" for p in points[len(PEERS) :] if np.all(np.less(p[2:], theirs))]
        print(f"More accurate, faster and smaller than emlearn's {name}: {'; '.join(better) or 'none'}")
    draw(points)


if __name__ == "__main__":
    main()
