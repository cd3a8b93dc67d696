"""Flips and events on Occupancy's test days, with the same scores under each rule."""

import sys
from pathlib import Path

from phiq.core.model.rules import Argmax, Debounce

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from occupancy_flips import steadiness, with_hysteresis

design = with_hysteresis()
print(f"| Rule ({design.rule}) | Flips | False flips | Events caught | Wrong rows |\n|---|---|---|---|---|")
for name, rule in (("None", Argmax()), ("3 of 5", Debounce(needed=3, window=5)), ("Hysteresis", design.rule)):
    counts, caught = steadiness(design.replace(rule=rule))
    events = f"{caught.sum()} of {len(caught)}"
    print(f"| {name} | {counts['flips']} | {counts['false_flips']} | {events} | {counts['wrong_rows']} |")
