"""What the fault state and the lock cost a wired node on the Uno."""

import logging
import sys
import tempfile
from pathlib import Path

import phiq

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import wired_design

# With these edits, the compiler drops all that serves the fault state.
WITHOUT = {
    "(fault.failed != PHIQ_NO_FAULT)": "false",
    "phiq_fault_start(&fault);": "fault.alarm = false;",
    "phiq_fault_step(&fault, health, outcome);": "(void)health; fault.alarm = outcome == PHIQ_ALARM;",
    "!phiq_fault_holds(&fault, health)": "true",
    "at_rail(i, codes[i])": "false && at_rail(i, codes[i])",
}


def sizes(folder, edits=(), **options):
    design = wired_design()
    design = design.with_inputs(each.replace(logged=(100, 900)) for each in design.inputs)
    phiq.generate(design, folder, board="uno", **options)
    main = Path(folder, "src", "main.c")
    for old in edits:
        assert old in main.read_text()
        main.write_text(main.read_text().replace(old, edits[old]))
    built = phiq.build(folder)
    return built.flash_bytes, built.ram_bytes, built.decision_flash_bytes


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print("| Node | Flash, B | Static RAM, B | `NAME_decide`, B |")
    for title, options in {
        "With no fault state": {"edits": WITHOUT},
        "Default": {},
        "`--lock`": {"lock": True},
    }.items():
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {title} | {' | '.join(f'{each:,}' for each in sizes(scratch, **options))} |")
