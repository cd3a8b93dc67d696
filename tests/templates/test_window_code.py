"""A window's C, under the sanitizers, against the reference; and changes to it, which HIL's waveforms must catch."""

import random
import subprocess

import numpy as np
import pytest
from waveforms import design_of, every_feature, inputs_of, window_for

from mutants.operators import mutants_of
from phiq.core.model.program import program_of
from phiq.core.model.rules import Debounce
from phiq.core.reference.windowing import stream
from phiq.hil.verify.vectors.waves import waves
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions
from support import CODE_TYPES

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
DRIVER = """#include <stdio.h>
#include <string.h>
#include "mote.h"
int main(void) {
    mote_code_t codes[MOTE_CHANNELS];
    mote_state_t state;
    memset(&state, 0x5A, sizeof state);
    mote_init(&state, 0);
    while (fread(codes, sizeof codes, 1, stdin)) {
        printf("%d\\n", mote_step(&state, codes));
        for (int k = 0; state.fresh && k < MOTE_FEATURES; k++) printf("%d\\n%d\\n", state.values[k], state.symbols[k]);
    }
}
"""


def write(folder, design):
    for name, text in (render_library(program_of(design), CodeOptions()) | {"main.c": DRIVER}).items():
        (folder / name).write_text(text)


def trials(design, recordings):
    """For each recording: the driver's input, and the numbers that it should print."""
    found = []
    for codes in recordings:
        due = stream(design, codes)
        windows = dict(zip(due.ends, np.dstack([due.values, due.answers.symbols]), strict=True))
        wanted = [each for at, latest in enumerate(due.latest) for each in (latest, *np.ravel(windows.get(at, ())))]
        found.append((codes.astype(design.code_type.dtype, order="C").tobytes(), list(map(int, wanted))))
    return found


def agrees(folder, trials):
    for given, wanted in trials:
        done = subprocess.run([folder / "a.out"], input=given, capture_output=True, timeout=20)
        if done.returncode or list(map(int, done.stdout.split())) != wanted:
            return False
    return True


@pytest.mark.parametrize(
    ("kind", "shape", "more"),
    [
        (0, {"length": 19, "hop": 7}, {"classes": 2}),
        (1, {"length": 64, "hop": 90}, {"rule": Debounce(needed=2, window=3)}),
        (2, {"length": 256}, {}),
        (3, {"length": 1000, "hop": 500}, {}),
        (4, {"length": 32, "quiet": 300}, {}),
        (5, {"length": 70, "quiet": 1}, {"classes": 2}),
    ],
)
def test_every_feature_is_exact_on_extreme_inputs(tmp_path, kind, shape, more):
    inputs = inputs_of(CODE_TYPES[kind])
    write(tmp_path, design := design_of(every_feature(inputs, window_for(inputs, **shape)), **more))
    sanitized = ["-fsanitize=address,undefined", "-fno-sanitize-recover"]
    subprocess.run(["cc", *STRICT, *sanitized, "main.c", "mote.c"], cwd=tmp_path, check=True)
    subprocess.run(["avr-gcc", "-mmcu=atmega328p", "-O0", *STRICT, "-c", "mote.c"], cwd=tmp_path, check=True)
    assert agrees(tmp_path, trials(design, waves(design, 0)))


def survivors(folder, design, most):
    """The changes to its window's code that give the right answers all the same. Each is built when it is yielded."""
    write(folder, design)
    source, hils = (folder / "mote.c").read_text(), trials(design, waves(design, 0))
    own = [f"mote_{name}" for name in ("take", "finish", "log", "amplitude", "watch", "clear", "step")]
    mutants = [each for each in mutants_of(folder, "mote.c", []) if each.function in own]
    subprocess.run(["cc", "-c", "main.c"], cwd=folder, check=True)
    for each in random.Random(0).sample(mutants, min(most, len(mutants))):
        (folder / "mutant.c").write_text(source[: each.start] + each.new + source[each.end :])
        built = not subprocess.run(["cc", "-w", "main.o", "mutant.c"], cwd=folder, capture_output=True).returncode
        try:
            yield from [each] * (built and agrees(folder, hils))
        except subprocess.TimeoutExpired:
            continue


@pytest.mark.parametrize("shape", [{"hop": 24}, {"quiet": 5}])
def test_a_change_that_the_waveforms_miss_changes_nothing(tmp_path, shape):
    """The oracle is a long signal that HIL does not send: bursts of every size, about every level."""
    inputs, rng = inputs_of(), np.random.default_rng(0)
    design = design_of(every_feature(inputs, window_for(inputs, 32, **shape), [(1, 1), (1, 4)]))
    level, size = (np.repeat(2 ** rng.uniform(0, 15, (800, 2)), 50, axis=0) for _ in range(2))
    signal = (level * np.repeat(rng.uniform(-1, 1, (800, 2)), 50, axis=0) + size * rng.normal(size=size.shape)) // 1
    missed, oracle = 0, trials(design, [signal.clip(-32768, 32767).astype(np.int64)])
    for missed, mutant in enumerate(survivors(tmp_path, design, 40), 1):
        assert agrees(tmp_path, oracle), (missed, mutant)
    assert missed <= 10
