"""Small wrong changes to the C, against the default HIL run and independent oracles.

With no arguments, it runs `library`, `firmware` and `ports`. `firmware N` or `ports N` takes N mutants from each
file, and 0 takes all.
Further words, as in `library gas_mq` or `firmware 0 classes`, choose the designs whose names have one of them.
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from joblib import Parallel, delayed
from public_logs import DATA, SETS, table_codes

import phiq

TESTS = str(Path(__file__).resolve().parents[1] / "tests")  # it goes first on the path, since both have a waveforms.py
LIBRARY_SAMPLE, SAMPLE, PORT_SAMPLE = 100, 20, 8
MORE = {"main.c": 2, "net_centre.c": 3}  # times as many


def occupancy(**options):
    return phiq.design(DATA / "occupancy" / "datatraining.txt", label="Occupancy", **options)


def magic(fusion):
    split = table_codes("magic")
    return phiq.PhiqClassifier(fusion=fusion, n_jobs=-1).fit(split.x, split.y).design_


def public(name, **options):
    files, own = SETS[name]
    return phiq.design([DATA / name / file for file in files], label=own["label"], **options)


DESIGNS = {
    "Occupancy, defaults": occupancy,
    "Occupancy, 5 channels": lambda: occupancy(tune=False),
    "Occupancy, one table": lambda: occupancy(tune=False, bits=1, fusion="table"),
    "MAGIC, additive": lambda: magic("additive"),
    "MAGIC, pairs": lambda: magic("pairs"),
    "gas_mq, four classes": lambda: public("gas_mq"),
    "telosb, anomalies": lambda: public("telosb", anomaly=True, negative="0", bits=3),
}


def chosen(names, words):
    return [name for name in names if not words or any(word in name for word in words)]


def library_trial(design, style):
    """How many mutants there are, a count of each (differs, caught), and where the oracle and HIL disagree."""
    sys.path.insert(0, TESTS)
    from mutants.library import Laboratory

    counts, disputed = Counter(), []
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        lab = Laboratory(design, Path(folder), style)
        for mutant in random.Random(0).sample(lab.mutants, min(LIBRARY_SAMPLE, len(lab.mutants))):
            lab.apply(mutant)
            counts[outcome := (lab.differs(), lab.caught(patch))] += 1
            disputed += [f"{mutant}: {outcome}"] * (outcome[0] != outcome[1])
    return len(lab.mutants), counts, disputed


def library(*words):
    designs = {name: DESIGNS[name]() for name in chosen(DESIGNS, words)}
    cases = [(name, design, style) for name, design in designs.items() for style in ("speed", "size")]
    results = Parallel(-1, return_as="generator")(delayed(library_trial)(design, style) for _, design, style in cases)
    print("| Design | Style | Mutants | Tried | Behave differently | Caught |")
    wrong = []
    for (name, _, style), (possible, counts, disputed) in zip(cases, results, strict=True):
        different = counts[True, True] + counts[True, False]
        print("", name, style, possible, counts.total(), different, counts[True, True], *disputed, sep=" | ")
        wrong += disputed
    return wrong


def firmware_trial(name, sample):
    """How many mutants there are, and the outcome of each that was tried."""
    sys.path.insert(0, TESTS)
    from mutants.firmware import SUBJECTS, Laboratory
    from mutants.limits import outcome

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        lab = Laboratory(SUBJECTS[name], Path(folder), patch)
        every = {file: lab.mutants(file) for file in lab.subject.files}
        tried = [mutant for file, own in every.items() for mutant in own[: sample * MORE.get(file, 1) or None]]
        return name, sum(map(len, every.values())), [(str(each), outcome(each, *lab.trial(each))) for each in tried]


def firmware(sample=SAMPLE, *words):
    sys.path.insert(0, TESTS)
    from mutants.firmware import SUBJECTS
    from mutants.limits import LIMITS

    print("| Firmware | Mutants | Tried | Do not build | Exit 1 | Exit 3 | Equivalent | In a limit | Missed |")
    total, missed = Counter(), []
    trials = (delayed(firmware_trial)(name, int(sample)) for name in chosen(SUBJECTS, words))
    for name, possible, outcomes in Parallel(-1, return_as="generator_unordered")(trials):
        total += (counts := Counter(each for _, each in outcomes))
        cells = [counts[each] for each in ("invalid", "failed", "no verdict", "equivalent")]
        cells += [sum(counts[limit.words] for limit in LIMITS), counts["missed"]]
        print("", name, possible, len(outcomes), *cells, "", sep=" | ")
        missed += (own := [mutant for mutant, each in outcomes if each == "missed"])
        print(*(f"Missed: {mutant}\n" for mutant in own), sep="", end="", flush=True)
    print(*(f"{limit.words}: {total[limit.words]}" for limit in LIMITS), sep="\n")
    return missed


def port_trial(name, sample):
    """For each file: how many mutants it has, and the outcome of each that was tried."""
    sys.path.insert(0, TESTS)
    from mutants.ports import SUBJECTS, Laboratory

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        lab = Laboratory(SUBJECTS[name], Path(folder), patch)
        every = {file: lab.mutants(file) for file in lab.subject.files}
        return [
            (
                f"{file}, on {name}",
                len(own),
                [(str(each), lab.trial(each)) for each in own[: sample or None]],
            )
            for file, own in every.items()
        ]


def ports(sample=PORT_SAMPLE, *words):
    """With no oracle to say which survivors matter, it lists them and never fails."""
    sys.path.insert(0, TESTS)
    from mutants.ports import SUBJECTS

    print("| File | Mutants | Tried | Do not build | Exit 1 | Exit 3 | Same image | Passed |")
    trials = (delayed(port_trial)(name, int(sample)) for name in chosen(SUBJECTS, words))
    for files in Parallel(-1, return_as="generator_unordered")(trials):
        for name, possible, outcomes in files:
            counts = Counter(each for _, each in outcomes)
            cells = [counts[each] for each in ("invalid", "failed", "no verdict", "equivalent", "passed")]
            print("", name, possible, len(outcomes), *cells, "", sep=" | ")
            print(*(f"Passed: {mutant}\n" for mutant, each in outcomes if each == "passed"), sep="", end="", flush=True)
    return []


if __name__ == "__main__":
    parts = {"library": library, "firmware": firmware, "ports": ports}
    wrong = [each for name in sys.argv[1:2] or parts for each in parts[name](*sys.argv[2:])]
    sys.exit(bool(wrong))
