"""Both demos on the emulated Uno. It redraws docs/pump.png and docs/motor.png from their logs and designs."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.figure import Figure

import phiq

DOCS = Path(__file__).resolve().parents[1] / "docs"
BLUE, GREEN, ORANGE = "#2b6cb0", "#2f8f6b", "#d2600a"
MOTOR_FEATURES = ("x (mg): spread / mean step", "x (mg): largest step / mean step")
rcParams.update({"font.size": 9, "axes.titlesize": 10, "axes.spines.top": False, "axes.spines.right": False})


def layout(traces):
    """Stacked traces on the left, and one plot on the right."""
    figure = Figure(figsize=(8.4, 2.9), layout="constrained")
    axes = figure.subplot_mosaic([[row, "right"] for row in range(traces)])
    for row in range(traces - 1):
        axes[row].tick_params(labelbottom=False)
    return figure, [axes[row] for row in range(traces)], axes["right"]


def scatter(axes, x, y, labels, colours, cuts):
    for name, colour in colours.items():
        axes.scatter(x[labels == name], y[labels == name], s=5, color=colour, alpha=0.6, linewidths=0, label=name)
    for draw, own in zip((axes.axvline, axes.axhline), cuts, strict=True):
        for cut in own:
            draw(cut, color="0.2", linestyle="--", linewidth=0.7)
    axes.legend(markerscale=2.5, handletextpad=0, borderpad=0.3, framealpha=1)


def pump(design, path):
    log, names = pd.read_csv(path), [channel.name for channel in design.channels]
    figure, traces, plane = layout(2)
    for axes, name in zip(traces, names, strict=True):
        worn, span = log["bearing"][:450] == "worn", axes.get_xaxis_transform()
        axes.plot(log[name][:450], color="0.25", linewidth=0.6)
        axes.fill_between(worn.index, 0, 1, where=worn, color=ORANGE, alpha=0.2, linewidth=0, transform=span)
        axes.set_ylabel(name.replace(" (", "\n("))
    traces[0].set_title("The simulated log (shaded: labelled worn)")
    traces[-1].set_xlabel("row")

    cuts = [[*map(channel.scale.reading, channel.thresholds)] for channel in design.channels]
    scatter(plane, *(log[name] for name in names), log["bearing"], {"healthy": BLUE, "worn": ORANGE}, cuts)
    edges = [[low, *own, high] for own, (low, high) in zip(cuts, (plane.get_xlim(), plane.get_ylim()), strict=True)]
    worn = phiq.predict(design, path).pivot_table("score", f"z_{names[1]}", f"z_{names[0]}") > 0
    plane.pcolormesh(*edges, worn.where(worn).astype(float), cmap="Oranges", vmin=0, vmax=7, zorder=0)
    plane.set(title="phiq's thresholds (shaded: it votes for worn)", xlabel=names[0], ylabel=names[1])
    return figure


def motor(design, path):
    log, colours = pd.read_csv(path), dict(zip(design.labels.names, (BLUE, GREEN, ORANGE), strict=True))
    figure, traces, plane = layout(3)
    for axes, (name, colour) in zip(traces, colours.items(), strict=True):
        window = log["x (mg)"][log["state"] == name].to_numpy()[: design.window.length]
        axes.plot(np.arange(len(window)) * design.period_us / 1000, window, color=colour, linewidth=0.9)
        axes.set(ylim=(-400, 400), yticks=(-250, 250))
        axes.text(1, 1, name, color=colour, ha="right", va="top", transform=axes.transAxes)
    traces[0].set_title("One simulated window of each state")
    traces[1].set_ylabel("x (mg)")
    traces[-1].set_xlabel("ms")

    windows, channels = phiq.predict(design, path), {channel.name: channel for channel in design.channels}
    values, cuts = [], []
    for name in MOTOR_FEATURES:
        scale = channels[name].scale
        values.append((windows[f"value_{name}"] - scale.offset) / scale.gain)
        cuts.append((np.array(channels[name].thresholds) - scale.offset) / scale.gain)
    scatter(plane, *values, log["state"].to_numpy()[windows["line"] - 2], colours, cuts)
    x, y = (f"{name.partition(': ')[2]} (dB)" for name in MOTOR_FEATURES)
    title = f"Two of phiq's {len(channels)} features, with their thresholds"
    plane.set(title=title, xlabel=x, ylabel=y.replace(" / ", "\n/ "))
    return figure


def main():
    print("| Demo | Held-out error, % | Mean cycles | Worst cycles | Decision's flash, B | Image's flash, B | RAM, B |")
    for draw in (pump, motor):
        with tempfile.TemporaryDirectory() as folder:
            run = phiq.demo(folder, board="uno", waveforms=draw is motor)
            assert run.hil.passed
            draw(run.design, Path(folder, "simulated-log.csv")).savefig(DOCS / f"{draw.__name__}.png", dpi=100)
        cycles, build = run.hil.cycles, run.build
        costs = (cycles.mean, cycles.worst, build.decision_flash_bytes, build.flash_bytes, build.ram_bytes)
        error = 100 * run.design.made.held_out.error
        print(f"| {draw.__name__} | {error:.1f} | {' | '.join(f'{each:,.0f}' for each in costs)} |")


if __name__ == "__main__":
    main()
