"""Describes a node's fault state for the templates."""

from typing import Any

from phiq.core.formats import lines
from phiq.core.model.program import Program
from phiq.core.reference.faults import fault_times
from phiq.firmware.boards.rails import Rails, watched_rails
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import fault_output
from phiq.templates.ctext import string


def fault_context(program: Program, board: Board) -> dict[str, Any]:
    design = program.design
    rails = zip(design.inputs, watched_rails(design, board), strict=True)
    return {
        "fault_output": fault_output(design, board),
        "fault_alarms": design.setup.fault_alarms,
        "fault_times": fault_times(program),
        "rails": {each.name: test for each, own in rails if (test := _test(own))},
        "fault_note": string(lines.FAULT),
        "fed_note": string(lines.FED),
        "input_names": [string(lines.fault(each).removeprefix(lines.FAULT)) for each in design.inputs],
    }


def _test(rails: Rails) -> str:
    """Return a C expression that is true if `code` is at one of these rails."""
    ends = {"<=": rails.low, ">=": rails.high}
    return " || ".join(f"code {sign} {end}" for sign, end in ends.items() if end is not None)
