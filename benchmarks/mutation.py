"""Small wrong changes to the C, against the default HIL run and independent oracles.

With no arguments, it runs `library` and `firmware`. `firmware N` takes N mutants from each file, and `firmware 0` all.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from joblib import Parallel, delayed
from public_logs import DATA, magic_codes

import phiq

TESTS = str(Path(__file__).resolve().parents[1] / "tests")
SAMPLE = 20
MORE = {"main.c": 2, "net_centre.c": 3}  # times as many


def designs():
    split, training = magic_codes(), DATA / "occupancy" / "datatraining.txt"
    yield "Occupancy, defaults", phiq.design(training, label="Occupancy")
    yield "Occupancy, 5 channels", phiq.design(training, label="Occupancy", tune=False)
    yield "Occupancy, one table", phiq.design(training, label="Occupancy", tune=False, bits=1, fusion="table")
    for fusion in ("additive", "pairs"):
        yield f"MAGIC, {fusion}", phiq.PhiqClassifier(fusion=fusion, n_jobs=-1).fit(split.x, split.y).design_


def library_trial(design, style):
    """How many mutants of each (differs, caught) there are, and those on which the oracle and HIL disagree."""
    sys.path.append(TESTS)
    from mutants.library import Laboratory

    counts, disputed = Counter(), []
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        lab = Laboratory(design, Path(folder), style)
        for mutant in lab.mutants:
            lab.apply(mutant)
            counts[outcome := (lab.differs(), lab.caught(patch))] += 1
            disputed += [f"{mutant}: {outcome}"] * (outcome[0] != outcome[1])
    return counts, disputed


def library():
    cases = [(name, design, style) for name, design in designs() for style in ("speed", "size")]
    results = Parallel(-1, return_as="generator")(delayed(library_trial)(design, style) for _, design, style in cases)
    print("| Design | Style | Mutants | Behave differently | Caught |")
    wrong = []
    for (name, _, style), (counts, disputed) in zip(cases, results, strict=True):
        different = counts[True, True] + counts[True, False]
        print(f"| {name} | {style} | {counts.total()} | {different} | {counts[True, True]} |", *disputed, flush=True)
        wrong += disputed
    return wrong


def firmware_trial(name, sample):
    """How many mutants there are, and the outcome of each that was tried."""
    sys.path.append(TESTS)
    from mutants.firmware import SUBJECTS, Laboratory
    from mutants.limits import outcome

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        lab = Laboratory(SUBJECTS[name], Path(folder), patch)
        every = {file: lab.mutants(file) for file in lab.subject.files}
        tried = [mutant for file, own in every.items() for mutant in own[: sample * MORE.get(file, 1) or None]]
        return name, sum(map(len, every.values())), [(str(each), outcome(each, *lab.trial(each))) for each in tried]


def firmware(sample=SAMPLE):
    sys.path.append(TESTS)
    from mutants.firmware import SUBJECTS
    from mutants.limits import LIMITS

    print("| Firmware | Mutants | Tried | Do not build | Exit 1 | Exit 3 | Equivalent | In a limit | Missed |")
    total, missed = Counter(), []
    trials = (delayed(firmware_trial)(name, int(sample)) for name in SUBJECTS)
    for name, possible, outcomes in Parallel(-1, return_as="generator_unordered")(trials):
        total += (counts := Counter(each for _, each in outcomes))
        cells = [counts[each] for each in ("invalid", "failed", "no verdict", "equivalent")]
        cells += [sum(counts[limit.words] for limit in LIMITS), counts["missed"]]
        print("", name, possible, len(outcomes), *cells, "", sep=" | ")
        missed += (own := [mutant for mutant, each in outcomes if each == "missed"])
        print(*(f"Missed: {mutant}\n" for mutant in own), sep="", end="", flush=True)
    print(*(f"{limit.words}: {total[limit.words]}" for limit in LIMITS), sep="\n")
    return missed


if __name__ == "__main__":
    parts = {"library": library, "firmware": firmware}
    wrong = [each for name in sys.argv[1:2] or parts for each in parts[name](*sys.argv[2:])]
    sys.exit(bool(wrong))
