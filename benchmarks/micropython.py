"""The demos' designs as MicroPython modules, on the Unix port, beside the plain code that one would write by hand."""

import json
import logging
import resource
import subprocess
import tempfile
from pathlib import Path

import mpy_cross
import numpy as np
from sklearn.tree import DecisionTreeClassifier

import phiq
from phiq.api import demo

CALLS, REPEATS = 300_000, 3
DRIVER = """
import json, micropython, sys, mote
rows, call = json.load(open("codes.json")), getattr(mote, "step", None) or mote.decide
def run(passes):
    before = micropython.mem_total()
    for _ in range(passes):
        for k in range(len(rows)):
            call(rows[k])
    return micropython.mem_total() - before
allocated, locked = run(1), False
micropython.heap_lock()
try:
    locked = run(1) == 0
except MemoryError:
    pass
micropython.heap_unlock()
run(int(sys.argv[1]))
print(json.dumps([allocated / len(rows), locked]))
"""
BY_HAND = """
window = []
def step(codes):
    window.append(codes[0])
    if len(window) < 128:
        return 0
    mean = sum(window) / 128
    rms = (sum((x - mean) ** 2 for x in window) / 128) ** 0.5
    steps = sum(abs(window[k] - window[k - 1]) for k in range(1, 128)) / 127
    window.clear()
    return 1 if steps > rms / 2 else 0
"""


def tree_text(tree, node=0, indent="    "):
    if tree.children_left[node] < 0:
        return f"{indent}return {tree.value[node].argmax()}\n"
    test = f"{indent}if codes[{tree.feature[node]}] <= {int(tree.threshold[node] // 1)}:\n"
    below, above = tree.children_left[node], tree.children_right[node]
    return test + tree_text(tree, below, indent + "    ") + tree_text(tree, above, indent)


def cpu_seconds(folder, passes):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    said = subprocess.check_output(["micropython", "-c", DRIVER, str(passes)], cwd=folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, json.loads(said)


def measure(text, codes):
    """Nanoseconds a sample, bytes allocated a sample, whether it runs with the heap locked, and the .mpy's size."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mote.py").write_text(text)
        Path(folder, "codes.json").write_text(json.dumps(codes.tolist()))
        passes = CALLS // len(codes)
        idle, busy = (min(cpu_seconds(folder, n) for _ in range(REPEATS)) for n in (0, passes))
        assert mpy_cross.run("-s", "mote.py", "-o", f"{folder}/out.mpy", f"{folder}/mote.py").wait() == 0
        return 1e9 * (busy[0] - idle[0]) / (passes * len(codes)), *busy[1], Path(folder, "out.mpy").stat().st_size


def module(log, **options):
    """A design's module, and the log's codes for it."""
    with tempfile.TemporaryDirectory() as folder:
        log.to_csv(path := Path(folder, "log.csv"), index=False)
        design = phiq.design(path, **options | {"name": "mote"})
        text = phiq.generate(design, Path(folder, "out"), framework="micropython").library.read_text()
    return text, np.column_stack([each.scale.codes(log[each.name]) for each in design.inputs])


def show(title, peer, modules, codes):
    rows = {name: measure(text, codes) for name, text in modules.items()}
    for name, (ns, allocated, locked, size) in rows.items():
        cells = [f"{ns:,.0f}", f"{ns / rows[peer][0]:.1f}", f"{allocated:.0f}", "yes" if locked else "no", f"{size:,}"]
        print(f"| {title} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print("| Log | Code | ns a sample | Against the peer | Allocated, B a sample | Runs under `heap_lock` | .mpy, B |")
    pump, motor = (each(np.random.RandomState(0)) for each in (demo._pump, demo._motor))
    plain, codes = module(pump, label="bearing", positive="worn")
    tree = DecisionTreeClassifier(max_leaf_nodes=16, random_state=0).fit(codes, pump["bearing"]).tree_
    modules = {
        "Peer: a tree of 16 leaves": "def decide(codes):\n" + tree_text(tree),
        "phiq": plain,
        "phiq, debounced": module(pump, **demo.PUMP)[0],
    }
    show("Pump", next(iter(modules)), modules, codes)
    text, codes = module(motor, **demo.MOTOR)
    modules = {"Peer: RMS and mean step, in floats": BY_HAND, "phiq": text}
    show("Motor", next(iter(modules)), modules, codes[:2048])
