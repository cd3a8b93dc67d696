"""The firmware around a design's library: the sampling loop, the board's port and the protocol agent."""

import math
from importlib.resources import files
from typing import Any

from phiq.core.errors import InputError
from phiq.core.formats import lines, slots
from phiq.core.formats.combinations import NEEDS_A_SCHEDULE
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.wake import still_samples
from phiq.core.reference.drift import edges_of
from phiq.core.reference.faults import fault_times
from phiq.firmware.boards import wiring
from phiq.firmware.boards.rails import Rails, watched_rails
from phiq.firmware.boards.table import BOARDS, Board
from phiq.firmware.project.folder import LOCK_FILE
from phiq.firmware.sensors.motion import LOOK_MS
from phiq.templates.ctext import Array
from phiq.templates.library.interface import interface
from phiq.templates.library.packaging import render_build_files
from phiq.templates.node.chips import ChipCode
from phiq.templates.node.libraries import library_code
from phiq.templates.node.store import lock_for
from phiq.templates.node.timing import byte_microseconds, check_keeps_up
from phiq.templates.options import CodeOptions
from phiq.templates.render import render

# Bytes of vectors a frame. With 40, four fifths of the line carries them, and an Uno has RAM to spare.
BATCH_BYTES, STREAM_BYTES = 40, 120
HELLO_BYTES, WRITE_BYTES, LOCK_REQUEST_BYTES = 8, 19, 25
IDENTITY_BYTES = 17 + 16  # with the longest name of a unit
DRIFT_FILE = "src/drift.c"


def render_node(program: Program, board: Board, options: CodeOptions) -> dict[str, str]:
    """Return each file's text, by its path in the project."""
    context = _context(program, board, options)
    suffix = context["suffix"]
    generated = [
        (f"src/main.{suffix}", "main.c", True),
        (f"src/sensors.{suffix}", "sensors.c", context["samples"]),
        (f"src/radio.{suffix}", "radio.c", program.networked),
        ("src/phiq_node.h", "node.h", True),
        ("src/hil.c", "hil.c", True),
        (DRIFT_FILE, "drift.c", options.drift),
        ("src/chips.c", "chips.c", context["chips"]),
        ("src/libraries.cpp", "libraries.cpp", context["libraries"]),
        ("chip.ld", "chip.ld", board.origins),
    ]
    texts = {path: render(f"node/{template}.j2", **context) for path, template, needed in generated if needed}
    return texts | _hand_written(program, board, context)


def _context(program: Program, board: Board, options: CodeOptions) -> dict[str, Any]:
    design, samples = program.design, program.source == "sensors"
    wake = design.setup.wake if program.scheduled else None
    _check_power(program, board)
    chips = [ChipCode(each, wake) for each in wiring.chips_on(design, board)]
    libraries = library_code(design, board, bool(options.log_setup)) if samples else []
    check_keeps_up(program, board, chips, options)
    lock = lock_for(design, board, options)
    if wake:
        wiring.check_wake_wiring(design, board, wake)
    context, (request, reply) = interface(program, options), _payloads(program, board, options)
    packet = 1 + context["packets"].longest if program.sink == "packets" else 0
    return context | {
        "board": board,
        "suffix": "cpp" if board.framework else "c",
        "samples": samples,
        "lock": lock,
        "store": "phiq_lock" if lock else "phiq_store",
        "slot_states": slots.STATES,
        "request_payload": max(request, LOCK_REQUEST_BYTES if lock else 0),
        "reply_payload": max(reply, IDENTITY_BYTES + len(board.name), packet),
        "arrays": [_edges(design)] if options.drift else [],
        "alarm": wiring.alarm_output(design, board),
        "fault_output": wiring.fault_output(design, board),
        "button": wiring.button_input(design, board),
        "hold_ms": wiring.HOLD_MS,
        "forget_ms": wiring.FORGET_MS,
        "names_in": _names_in(program),
        "power": wiring.power_output(design, board) if program.low_power else None,
        "adc_inputs": wiring.adc_inputs(design, board),
        "adc_bits": wiring.adc_bits(design, board) if board.pins.adc_widths else None,
        "rails": {k: each for k, each in enumerate(watched_rails(design, board)) if each != Rails()},
        "fault_times": fault_times(program),
        "chips": chips,
        "optional_steps": sorted({step.kind for chip in chips for step in chip.steps.reading} & {"BME280", "CHECKSUM"}),
        "waking": next((chip for chip in chips if chip.wake), None),
        "still_samples": still_samples(design.span),
        "look_ms": LOOK_MS,
        "libraries": libraries,
        "lines": lines,
        "header": ["\r\n", *_announcement(program, options), *lines.header(program)],
        "prints_changes": program.low_power and not (design.window or design.target),
        "byte_us": byte_microseconds(board),
    }


def _announcement(program: Program, options: CodeOptions) -> list[str]:
    """Return a line that tells `phiq record` what a logger's codes stand for, or that a node's are a chip's own."""
    if options.log_setup:
        return [lines.SETUP + options.log_setup + lines.END]
    prints_codes = program.sink == "alarm" and not program.design.window
    return [lines.CHIP_CODES] if prints_codes and any(each.sensor for each in program.design.inputs) else []


def _names_in(program: Program) -> str:
    """Return the C array from which notes about the site take a channel's name. Features' names are long."""
    design = program.design
    if not (design.learn and design.window):
        return "names"
    plain = [f"value_{lines.about(each).removesuffix(lines.END)}," for each in design.watched]
    return "header" if lines.header(program)[:-1] == plain else "watched"


def _edges(design: Design) -> Array:
    if design.window or design.network:
        raise InputError("--drift cannot be combined with a window or a network; give `phiq drift` a log instead")
    edges = [edge for own in edges_of(design) for edge in own]
    return Array.of("edges", edges, "Where each input's bins begin, from its second", design.code_type)


def _check_power(program: Program, board: Board) -> None:
    setup = program.design.setup
    if setup.power_pin and not setup.low_power:
        raise InputError("power_pin needs --low-power; add that, or leave the pin out of the spec")
    if setup.settle_ms is not None and not setup.power_pin:
        raise InputError("settle_ms needs a power_pin, because it is the wait after the sensors get power")
    if not program.low_power:
        return
    if program.design.window and not program.scheduled:
        raise InputError(NEEDS_A_SCHEDULE)
    if not board.sleep_source:
        able = ", ".join(each.name for each in BOARDS.values() if each.sleep_source)
        raise InputError(f"--low-power has no deep sleep for {board.name}; choose {able}, or --framework arduino")
    if setup.power_pin and not program.scheduled and setup.settling_ms + 2 > setup.period_ms:
        raise InputError(
            f"the sensors settle for {setup.settling_ms} ms, which leaves nothing of a period of {setup.period_ms} ms; "
            "lower settle_ms, or leave out power_pin"
        )


def _payloads(program: Program, board: Board, options: CodeOptions) -> tuple[int, int]:
    """Return the sizes of the longest request that carries vectors or a record, and of the answer to vectors."""
    design = program.design
    vector = len(design.inputs) * design.code_type.size
    head = 1 if design.target else len(design.channels)
    answer = head + (design.fusion.classes - 1) * (4 if options.image else design.score_type.size) + 1
    room = 1 if board.framework or 0 < board.ram_bytes <= 2048 else 2
    if design.window:  # one vector of values a frame, or many samples
        values = len(design.channels) * design.on_values.code_type.size
        return max(values, 1 + max(room * STREAM_BYTES // vector, 1) * vector), 2 + values + answer
    batch = math.ceil(room * BATCH_BYTES / max(vector, answer))
    return max(batch * vector, WRITE_BYTES if options.calibration else HELLO_BYTES), batch * answer


def _hand_written(program: Program, board: Board, context: dict[str, Any]) -> dict[str, str]:
    """Return the port, the store, the agent and the chips' driver, which are copied from firmware/ as they are."""
    agent = ["phiq_agent.h", "phiq_agent.c", "phiq_cycles.h"]
    agent += ["phiq_line.h", "phiq_line.c"] if program.networked else []
    stores = context["options"].calibration or context["lock"] or program.design.adaptation
    copied = [
        ("ports", "src/", [*board.port, "phiq_port.h"], True),
        ("ports", "", board.beside, True),
        ("ports", "src/", [board.sleep_source], program.low_power),
        ("ports", "src/", [board.i2c_source], context["chips"]),
        ("ports", "src/", [board.button_source], context["button"]),
        ("sensors", "src/", ["phiq_chip.h", "phiq_chip.c"], context["chips"]),
        ("sensors", "src/", ["phiq_bme280.c"], "BME280" in context["optional_steps"]),
        ("stores", "src/", [board.store_source], stores),
        ("agent", "src/", [LOCK_FILE.removeprefix("src/"), "phiq_siphash.h"], context["lock"]),
        ("agent", "src/", ["phiq_live.c", "phiq_fault.h"], True),
        ("agent", "lib/phiq_agent/", agent, True),
    ]
    texts = {f"lib/phiq_agent/{path}": text for path, text in render_build_files("phiq_agent", agent).items()}
    for source, folder, names, needed in copied:
        if needed:
            texts |= {folder + name: (files("phiq.firmware") / source / name).read_text("utf-8") for name in names}
    return texts
