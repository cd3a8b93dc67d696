"""Describes a node that sleeps between bursts, for the templates."""

from typing import Any

from phiq.core.errors import InputError
from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.wake import Wake, still_samples
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import alarm_output, check_wake_board, fault_output
from phiq.firmware.sensors import motion
from phiq.firmware.sensors.wired import WiredChip
from phiq.templates.ctext import string
from phiq.templates.node.chips import ChipCode, as_lines


def schedule_context(program: Program, board: Board, chips: list[ChipCode]) -> dict[str, Any]:
    design = program.design
    if not (program.scheduled and design.window):
        return {"waking": None}
    if wake := design.setup.wake:
        _check_wiring(design, board, wake)
    return {
        "waking": next(each for each in chips if each.name == wake.sensor) if wake else None,
        "sleeping": {} if design.setup.power_pin else {each.name: _steps(each.wired, wake) for each in chips},
        "still_samples": still_samples(design.window.length),
        "look_ms": motion.LOOK_MS,
        "asleep_note": string(lines.ASLEEP),
        "no_interrupt_note": string(lines.NO_INTERRUPT),
    }


def _steps(wired: WiredChip, wake: Wake | None) -> dict[str, list[tuple[str, str]]]:
    """Return a chip's lists of steps as C, by their purposes."""
    if wake and wake.sensor == wired.name:
        arm, look = motion.arm_steps(wired, wake), motion.look_steps(wired, wake)
        return {"arm": as_lines(arm), "look": as_lines(look), "resume": as_lines(motion.resume_steps(wired))}
    return {"sleep": as_lines(steps)} if (steps := motion.sleep_steps(wired)) else {}


def _check_wiring(design: Design, board: Board, wake: Wake) -> None:
    pin = check_wake_board(board)
    for key, output in (("alarm_pin", alarm_output(design, board)), ("fault_pin", fault_output(design, board))):
        if output and output.pin == str(pin.number):
            raise InputError(f"{key} {output.name} is the pin for the interrupt of {wake.sensor}; move it in the spec")
    for axis in wake.axes:
        if not (axis.sensor or "").startswith(f"{wake.sensor}."):
            raise InputError(f"{axis.name} must stay on {wake.sensor}, whose motion wakes the node; or design again")
