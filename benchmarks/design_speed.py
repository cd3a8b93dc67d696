"""Time and memory of the designer, as ratios beside optbinning and gradient boosting in the same run.

Run it with `make benchmarks`, which installs the peers.
"""

import os
import threading
import time

import numpy as np
import psutil
from public_logs import TABLES, TASKS, earlier_and_later, table_codes
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits
from timing import timed

from phiq import PhiqClassifier


def simulated(rows, channels):
    """10-bit codes that share a disturbance, and whose mean or spread differs a little by class."""
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.4
    common, x = rng.normal(size=rows), np.empty((rows, channels))
    for c in range(channels):
        spread = 1 + 0.5 * y * (c % 3 == 2)
        x[:, c] = np.rint(480 + 90 * (spread * rng.normal(size=rows) + 0.5 * common + y / (1 + c / 3))).clip(0, 1023)
    return x, y


def many_classes(rows, channels, classes):
    """10-bit codes about a random centre for each class."""
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    return np.rint(rng.normal(500, 120, (classes, channels))[y] + rng.normal(0, 60, (rows, channels))).clip(0, 1023), y


def peak_memory(work):
    """The most bytes resident at once in this process and its workers (shared pages once), and the result."""
    me, done, peaks = psutil.Process(), threading.Event(), []

    def watch():
        while not done.wait(0.2):
            peaks.append(sum(each.memory_full_info().pss for each in [me, *me.children(recursive=True)]))

    threading.Thread(target=watch, daemon=True).start()
    result = work()
    done.set()
    return max(peaks), result


def hellinger(cells, y):
    """Squared Hellinger distance between the classes' laws on the cells."""
    plus, minus = (np.bincount(cells[rows], minlength=cells.max() + 1) / rows.sum() for rows in (y, ~y))
    return 1 - np.sqrt(plus * minus).sum()


def one_channel():
    from optbinning import OptimalBinning  # only now, so that its memory is not counted as phiq's

    x, y = simulated(1_000_000, 1)
    for bits in (2, 3):
        peer = OptimalBinning(max_n_bins=2**bits, divergence="hellinger", monotonic_trend=None)
        fixed = PhiqClassifier(bits, tune=False, loss="exponential")
        theirs, _ = timed(lambda peer=peer: peer.fit(x[:, 0], y), 5)
        ours, _ = timed(lambda fixed=fixed: fixed.fit(x, y), 5)
        found = [hellinger(cells, y) for cells in (fixed.transform(x)[:, 0], np.digitize(x[:, 0], peer.splits))]
        print(
            f"One channel, a million rows, {bits} bits: {ours:.3f} s against optbinning's {theirs:.2f} s "
            f"({theirs / ours:.1f} times faster); squared Hellinger distance {found[0]:.5f} against {found[1]:.5f}"
        )


def ten_channels():
    tuned, seconds = PhiqClassifier(held_out=True, n_jobs=-1), {}
    for rows in (100_000, 1_000_000):
        x, y = simulated(rows, 10)
        memory, (seconds[rows], _) = peak_memory(lambda x=x, y=y: timed(lambda: tuned.fit(x, y)))
        print(f"Ten channels, {rows:,} rows, tuned and held out: {seconds[rows]:.1f} s, {memory / 1e9:.2f} GB")
    theirs, peer = timed(lambda: HistGradientBoostingClassifier().fit(x, y))
    print(f"  {seconds[rows] / theirs:.1f} times gradient boosting ({theirs:.1f} s, {peer.n_iter_} rounds)")
    print(f"  ten times the rows took {seconds[1_000_000] / seconds[100_000]:.1f} times as long")


def beside_boosting(name, x, y, files=None):
    """A tuned design with its held-out figures, and a five-fold check of boosting: CPU time on one thread."""
    peer, tuned = HistGradientBoostingClassifier(early_stopping=False), PhiqClassifier(balanced=True, held_out=True)
    with threadpool_limits(1):
        theirs, _ = timed(lambda: cross_val_score(peer, x, y, cv=5), clock=time.process_time)
        ours, _ = timed(lambda: tuned.fit(x, y, files), clock=time.process_time)
    print(f"| {name} | {len(x):,} × {x.shape[1]} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.1f} |", flush=True)
    return ours / theirs


def public_tasks():
    PhiqClassifier().fit(*simulated(100, 1))  # so that no task pays for loading the libraries
    print("| Task | Rows × channels | phiq, s | Boosting, s | Ratio |")
    logs = {name: earlier_and_later(name)[0] for name in TASKS}
    ratios = [beside_boosting(name, log.readings, log.positive, log.files) for name, log in logs.items()]
    tables = {name: table_codes(name) for name in TABLES if name != "magic"}
    ratios += [beside_boosting(name, split.x, split.y) for name, split in tables.items()]
    print(f"| **Geometric mean** | | | | {gmean(ratios):.1f} |")
    for shape in ((2000, 200), (208, 60)):
        beside_boosting("Simulated", *simulated(*shape))
    beside_boosting("Simulated, 32 classes", *many_classes(6400, 8, 32))


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores")
    public_tasks()
    ten_channels()
    one_channel()
