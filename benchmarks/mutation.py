"""Every small wrong change to some designs' C, against the default HIL run and an independent oracle."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from joblib import Parallel, delayed
from public_logs import DATA, magic_codes

import phiq

TESTS = str(Path(__file__).resolve().parents[1] / "tests")


def designs():
    split, training = magic_codes(), DATA / "occupancy" / "datatraining.txt"
    yield "Occupancy, defaults", phiq.design(training, label="Occupancy")
    yield "Occupancy, 5 channels", phiq.design(training, label="Occupancy", tune=False)
    yield "Occupancy, one table", phiq.design(training, label="Occupancy", tune=False, bits=1, fusion="table")
    for fusion in ("additive", "pairs"):
        yield f"MAGIC, {fusion}", phiq.PhiqClassifier(fusion=fusion, n_jobs=-1).fit(split.x, split.y).design_


def trial(design, style):
    """How many mutants of each (differs, caught) there are, and those on which the oracle and HIL disagree."""
    sys.path.append(TESTS)
    from mutants import Laboratory

    counts, disputed = Counter(), []
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        lab = Laboratory(design, Path(folder), style)
        for mutant in lab.mutants:
            lab.apply(mutant)
            counts[outcome := (lab.differs(), lab.caught(patch))] += 1
            disputed += [f"{mutant}: {outcome}"] * (outcome[0] != outcome[1])
    return counts, disputed


def main():
    cases = [(name, design, style) for name, design in designs() for style in ("speed", "size")]
    results = Parallel(-1, return_as="generator")(delayed(trial)(design, style) for _, design, style in cases)
    print("| Design | Style | Mutants | Behave differently | Caught |")
    wrong = []
    for (name, _, style), (counts, disputed) in zip(cases, results, strict=True):
        different = counts[True, True] + counts[True, False]
        print(f"| {name} | {style} | {counts.total()} | {different} | {counts[True, True]} |", *disputed, flush=True)
        wrong += disputed
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
