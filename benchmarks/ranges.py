"""Whether the rates on a later log lie within the ranges that a design gives, and how wide those are."""

import logging
from collections import Counter

import numpy as np
from public_logs import TASKS, earlier_and_later

from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.reference import scoring
from phiq.designer.pipeline import design_log

ROWS, LOGS = 3000, 30
DRIFTS = {
    "none": lambda rng, time, run: 0 * time,
    "a level for each run": lambda rng, time, run: rng.normal(size=run[-1] + 1)[run],
    "a random walk": lambda rng, time, run: 1.5 * np.cumsum(rng.normal(size=len(time))) / np.sqrt(ROWS),
    "a trend": lambda rng, time, run: rng.choice([-1, 1]) * time / ROWS,
    "steps": lambda rng, time, run: np.cumsum(rng.normal(size=len(time)) * (rng.random(len(time)) < 3 / ROWS)),
}


def simulated(drift, rng):
    """One sensor whose level drifts by up to about its noise. The later log is half as long as the earlier."""
    time, cycle = np.arange(ROWS * 3 // 2), ROWS // rng.choice([3, 10, 40, 150])
    positive = time % cycle >= cycle - max(int(cycle * rng.choice([0.05, 0.2, 0.5])), 1)
    level = rng.uniform(0.2, 1) * drift(rng, time, np.cumsum(np.diff(positive, prepend=False)))
    readings = np.rint(1000 + 50 * (rng.normal(size=len(time)) + rng.uniform(1.5, 5) * positive + level))
    log = Log.of(["x"], readings[:, None], Labels(), positive)
    return log.rows(time < ROWS), log.rows(time >= ROWS)


def trial(earlier, later, **options):
    """The verdict, whether the later log got one answer, and the range and later rate of false alarms and misses."""
    design = design_log(earlier, Spec(**options), jobs=None)
    held, result = design.made.held_out, scoring.evaluate(design, later, later.codes(design)[0])
    rates = [(*held.false_alarm_range, result.false_alarm), (*held.miss_range, result.miss)]
    return design.made.verdict, result.only_answer is not None, rates


def holds(low, high, rate):
    return low - 1e-6 <= rate <= high + 1e-6


def summary(trials):
    rates = [each for verdict, _, own in trials if verdict != "useless" for each in own]
    widths = 100 * np.quantile([high - low for low, high, _ in rates], [0.5, 0.25, 0.75])
    return f"{sum(holds(*each) for each in rates)} of {len(rates)} | " + "{:.0f} ({:.0f} to {:.0f})".format(*widths)


def public(title, backwards=False, **options):
    print(f"\n| {title} | Verdict | False alarms: range | Later | Misses: range | Later |\n|---|---|---|---|---|---|")
    trials = []
    for name in TASKS:
        verdict, _, rates = found = trial(*earlier_and_later(name, backwards), **options)
        cells = (
            f"{100 * low:.1f} to {100 * high:.1f} | {100 * rate:.1f}{'' if holds(low, high, rate) else ', **outside**'}"
            for low, high, rate in rates
        )
        print(f"| {name} | {verdict} | {' | '.join(cells)} |", flush=True)
        trials.append(found)
    return trials


def main():
    logging.disable(logging.WARNING)
    sets = {"Public, defaults": public("Defaults"), "Public, `--balanced`": public("`--balanced`", balanced=True)}
    sets["Public, backwards"] = public("Backwards", backwards=True)
    for name, drift in DRIFTS.items():
        rng = np.random.default_rng(1)
        sets[f"Simulated drift: {name}"] = [trial(*simulated(drift, rng), tune=False) for _ in range(LOGS)]
    print("\n| Logs | Within range | Width: median (quartiles) | Ready, doubtful, useless | Ready, but one answer |")
    print("|---|---|---|---|---|")
    for name, trials in sets.items():
        verdicts = Counter(verdict for verdict, _, _ in trials)
        counts = ", ".join(str(verdicts[each]) for each in ("ready", "doubtful", "useless"))
        print(f"| {name} | {summary(trials)} | {counts} | {sum(v == 'ready' and one for v, one, _ in trials)} |")


if __name__ == "__main__":
    main()
