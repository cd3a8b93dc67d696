"""The C of each kind of library, byte for byte. After a deliberate change, run with PHIQ_REWRITE_GOLDEN=1."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from comparisons import compared_design

import phiq
from phiq.core.model.rules import Hysteresis
from phiq.core.model.site import Learn, Learnt, Zero, Zeroed
from phiq.designer.site.learning import as_logged
from support import CODE_TYPES, random_estimator, wired_design

GOLDEN = Path(__file__).parent / "golden"
STORED = Path(__file__).parent.parent / "stored" / "1"
STRICT = ["-std=c99", "-Os", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
COMPILERS = {"gcc": [], "avr-gcc": ["-mmcu=atmega328p"]}
WATCHED = {"widest": 80, "stuck_below": 20, "low": 250, "high": 350}
ZEROED = [Zeroed(**WATCHED, level=300, ratio=ratio, reach=30, floor=18, ceiling=980) for ratio in (False, True)]
LEARN = Learn(length=32, channels=[Learnt(**WATCHED, slack=2)] * 2, least=6, most=18, margin=48, beyond=3)
# The design or its stored file's name, the options, and the node if the library is a node's.
KINDS = {
    "speed": ("additive", {}, None),
    "speed_pairs": ("pairs", {}, None),
    "size_additive": ("additive", {"optimize": "size"}, None),
    "size_pairs": ("pairs", {"optimize": "size"}, None),
    "one_channel": ("single", {}, None),
    "dithered": ("dithered", {}, None),
    "debounced": ("debounced", {}, None),
    "cusum": ("cusum", {}, None),
    "hysteresis": ("../2/hysteresis", {}, None),
    "window": ("../2/window", {}, None),
    "missing": ("missing", {}, None),
    "calibrated": ("mote", {"calibration": True}, None),
    "classes": ("../2/classes", {}, None),
    "anomalies": ("../2/anomaly", {}, None),
    "loadable": ("mote", {"loadable": True}, None),
    "comparisons": (compared_design(0, 3, tables=2, depth=(3, 3)), {}, None),
    "compared_classes": (compared_design(0, 3, tables=2, width=2, rule=Hysteresis(rise=9, fall=5)), {}, None),
    "estimator": (random_estimator(1, levels=2, missing=True, reach=3000), {}, None),
    "wide_estimator": (random_estimator(2, CODE_TYPES[5], channels=2, pairs=0), {}, None),
    "loadable_estimator": (random_estimator(1, levels=2, missing=True), {"loadable": True}, None),
    "calibrated_window": ("../2/window", {"calibration": True}, None),
    "zeroing": (wired_design().replace(zero=Zero(length=16, quiet=0, channels=ZEROED, track=40)), {}, None),
    "learning": (as_logged(wired_design().inputs, LEARN).replace(name="mote"), {}, None),
    "node": ("batched", {}, "door"),
    "silent_node": ("silent", {}, "door"),
    "summary_node": ("../2/summary", {}, "ceiling"),
    "centre": ("batched", {}, None),
}


def texts(folder):
    sources = (path for path in sorted(folder.glob("*.[ch]")) if not path.name.endswith("_float.h"))
    return {path.name: path.read_bytes().decode() for path in sources}


@pytest.mark.parametrize("kind", KINDS)
def test_a_library_is_its_golden_copy(kind, tmp_path):
    design, options, node = KINDS[kind]
    design = STORED / f"{design}.json" if isinstance(design, str) else design
    generated = phiq.generate(design, tmp_path, force=True, **options)
    made = texts(generated.nodes[node] / "lib" / f"mote_{node}" if node else generated.library)
    assert made
    if os.environ.get("PHIQ_REWRITE_GOLDEN") == "1":
        shutil.rmtree(GOLDEN / kind, ignore_errors=True)
        (GOLDEN / kind).mkdir(parents=True)
        for name, text in made.items():
            (GOLDEN / kind / name).write_bytes(text.encode())
    golden = texts(GOLDEN / kind)
    assert list(made) == list(golden)
    for name, text in made.items():
        assert text == golden[name], f"{name} changed; if that is meant, run again with PHIQ_REWRITE_GOLDEN=1"


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_golden_copy_compiles_without_a_warning(kind, compiler, tmp_path):
    sources = sorted((GOLDEN / kind).glob("*.c"))
    subprocess.run([compiler, *COMPILERS[compiler], *STRICT, "-c", *sources], cwd=tmp_path, check=True)
