"""A simulated line of 200 units, and what each build for the field costs on an Uno."""

import logging
import sys
import tempfile
from pathlib import Path

from public_logs import DATA

import phiq

UNITS, FAULTY = 200, 24
BUILDS = {
    "Plain": {},
    "`--drift`": {"drift": True},
    "`--calibration`": {"calibration": True},
    "`--loadable`": {"loadable": True},
}


def line(folder):
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from production import Line

    planted, rejected = Line(folder).run(UNITS, FAULTY)
    print(f"Of {UNITS} units, {len(planted)} are faulty, and {len(rejected)} were rejected.")
    print(f"Faulty ones passed: {len(planted - rejected)}. Good ones rejected: {len(rejected - planted)}.")


def costs(folder):
    design = phiq.design(DATA / "occupancy" / "datatraining.txt", label="Occupancy", tune=False, fusion="additive")
    print("| Build | Flash, B | Static RAM, B | Worst cycles |")
    for number, (title, options) in enumerate(BUILDS.items()):
        phiq.generate(design, project := folder / str(number), board="uno", **options)
        built, verdict = phiq.build(project), phiq.verify(project, live=False)
        assert verdict.passed
        print(f"| {title} | {built.flash_bytes:,} | {built.ram_bytes:,} | {verdict.cycles.worst:,} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in (costs, line):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
