"""The firmware around a design's library: the sampling loop, the board's port and the protocol agent."""

import math
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from phiq.core.errors import InputError
from phiq.core.formats import lines, slots
from phiq.core.formats.combinations import NEEDS_A_SCHEDULE
from phiq.core.formats.spec_limits import smaller_design
from phiq.core.model.program import Program
from phiq.core.reference.drift import edges_of
from phiq.firmware.boards.table import BOARDS, Board
from phiq.firmware.boards.wiring import adc_bits, adc_inputs, alarm_output, chips_on, power_output
from phiq.templates.ctext import Array, string
from phiq.templates.library.build_files import render_build_files
from phiq.templates.library.library import interface
from phiq.templates.network.packets import PacketTables
from phiq.templates.node.chips import ChipCode, driver_files, optional_steps
from phiq.templates.node.faults import fault_context
from phiq.templates.node.libraries import library_code
from phiq.templates.node.lock import LOCK_REQUEST_BYTES, lock_for, lock_sources
from phiq.templates.node.schedule import schedule_context
from phiq.templates.node.timing import byte_microseconds, check_keeps_up
from phiq.templates.options import CodeOptions
from phiq.templates.render import render, render_sections

# Bytes of vectors a frame. With 40, four fifths of the line carries them, and an Uno has RAM to spare.
BATCH_BYTES, ROOMY_BATCH_BYTES = 40, 80
STREAM_BYTES = 120
HELLO_BYTES, WRITE_BYTES = 8, 19
IDENTITY_BYTES = 17 + 16  # with the longest name of a unit
DRIFT_FILE = "src/drift.c"


def render_node(program: Program, board: Board, options: CodeOptions) -> dict[str, str]:
    """Return each file's text, by its path in the project."""
    design = program.design
    _check_slot(program, board, options)
    _check_power(program, board)
    chips = [ChipCode.of(each) for each in chips_on(design, board)]
    libraries = library_code(design, board, bool(options.log_setup)) if program.source == "sensors" else []
    check_keeps_up(program, board, chips, options)
    context = interface(program, options) | _payloads(program, board, options)
    if lock := lock_for(design, board, options):
        context["request_payload"] = max(context["request_payload"], LOCK_REQUEST_BYTES)
    context |= {
        "board": board,
        "lock": lock,
        "ANSWER_HEAD": "1" if design.target else context["CHANNELS"],
        "calibrated": options.calibration,
        "drift": options.drift,
        "arrays": [_edges(program)] if options.drift else [],
        "suffix": "cpp" if board.framework else "c",
        "byte_us": byte_microseconds(board),
        "states": [*map(string, slots.STATES)],
        "alarm": alarm_output(design, board),
        "power": power_output(design, board) if program.low_power else None,
        "chips": chips,
        "libraries": libraries,
        "optional_steps": optional_steps(chips),
        "adc_inputs": adc_inputs(design, board),
        "adc_bits": adc_bits(design, board) if board.pins.adc_widths else None,
        "header": [*map(string, ["\r\n", *_announcement(program, options), *lines.header(program)])],
        "endings": [string(lines.ending(design, k)) for k in (*range(design.classes), None)],
        "alarm_mask": sum(raises << k for k, raises in enumerate(design.setup.alarms(design.labels))),
        "printed": design.code_type if program.source == "sensors" else design.fusion.score_type,
        "serial": "unit" if options.calibration else f'"{options.unit}"',
        "parameters": (f"{design.name}_state_t *s, " if context["stepped"] else "") + "const phiq_code_t *c",
    }
    context |= fault_context(program, board) | schedule_context(program, board, chips)
    context |= _parts(program, options, context)
    rendered = {path: render(template, **context) for path, template in _templates(program, board, context).items()}
    return rendered | _hand_written(program, board, options, chips) | (lock_sources(board) if lock else {})


def _parts(program: Program, options: CodeOptions, context: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Render the sections of the loop's parts: how it waits, reads and reports, and how it stores a calibration."""
    wait = "printing" if program.design.window else "low_power" if program.low_power else "awake"
    store = render_sections("node/calibration.j2", **context)
    return {
        "wait": render_sections(f"node/waits/{'scheduled' if program.scheduled else wait}.j2", **context),
        "source": render_sections(f"node/sources/{program.source}.j2", **context),
        "sink": render_sections(f"node/sinks/{program.sink}.j2", **context),
        "store": store if options.calibration else dict.fromkeys(store, ""),
    }


def _templates(program: Program, board: Board, context: Mapping[str, Any]) -> dict[str, str]:
    """Return the template of each generated file that the node needs, by the file's path."""
    suffix = context["suffix"]
    every = [
        (f"src/main.{suffix}", "main.c", True),
        (f"src/sensors.{suffix}", "sensors.c", program.source == "sensors"),
        (f"src/radio.{suffix}", "radio.c", program.networked),
        ("src/phiq_node.h", "node.h", True),
        ("src/hil.c", "hil.c", True),
        (DRIFT_FILE, "drift.c", context["drift"]),
        ("src/chips.c", "chips.c", context["chips"]),
        ("src/libraries.cpp", "libraries.cpp", context["libraries"]),
        ("chip.ld", "chip.ld", board.origins),
    ]
    return {path: f"node/{template}.j2" for path, template, needed in every if needed}


def _check_slot(program: Program, board: Board, options: CodeOptions) -> None:
    if options.calibration and not options.image and 0 < board.slot_bytes < (size := slots.slot_size(program.design)):
        raise InputError(
            f"a calibration of this design takes {size:,} B, and {board.name} has {board.slot_bytes:,} B for one; "
            + smaller_design(program.design, board.slot_bytes / size, "--calibration")
        )


def _announcement(program: Program, options: CodeOptions) -> list[str]:
    """Return a line that tells `phiq record` what a logger's codes stand for, or that a node's are a chip's own."""
    if options.log_setup:
        return [lines.SETUP + options.log_setup + lines.END]
    design = program.design
    prints_codes = program.sink == "alarm" and not design.window
    return [lines.CHIP_CODES] if prints_codes and any(each.sensor for each in design.inputs) else []


def _edges(program: Program) -> Array:
    design = program.design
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


def _payloads(program: Program, board: Board, options: CodeOptions) -> dict[str, int]:
    """Return the sizes of the agent's longest request and reply."""
    design = program.design
    vector = len(design.inputs) * design.code_type.size
    head = 1 if design.target else len(design.channels)
    answer = head + (design.fusion.classes - 1) * (4 if options.image else design.score_type.size) + 1
    roomy = not board.framework and not 0 < board.ram_bytes <= 2048
    packet = 1 + PacketTables(program).longest if program.sink == "packets" else 0
    if design.window:  # one vector of values a frame, or many samples
        values = len(design.channels) * design.on_values.code_type.size
        return {
            "request_payload": max(
                values, 1 + max((2 * STREAM_BYTES if roomy else STREAM_BYTES) // vector, 1) * vector
            ),
            "reply_payload": max(2 + values + answer, IDENTITY_BYTES + len(board.name), packet),
        }
    batch = math.ceil((ROOMY_BATCH_BYTES if roomy else BATCH_BYTES) / max(vector, answer))
    return {
        "request_payload": max(batch * vector, WRITE_BYTES if options.calibration else HELLO_BYTES),
        "reply_payload": max(batch * answer, IDENTITY_BYTES + len(board.name), packet),
    }


def _hand_written(program: Program, board: Board, options: CodeOptions, chips: list[ChipCode]) -> dict[str, str]:
    """Return the port, the store, the agent and the chips' driver, which are copied as they are."""
    ports, agent = [*board.port, "phiq_port.h"], ["phiq_agent.h", "phiq_agent.c", "phiq_cycles.h"]
    if program.low_power:
        ports.append(board.sleep_source)
    if program.networked:
        agent += ["phiq_line.h", "phiq_line.c"]
    copied = {f"src/{name}": f"ports/{name}" for name in ports} | {name: f"ports/{name}" for name in board.beside}
    if options.calibration:
        copied[f"src/{board.store_source}"] = f"stores/{board.store_source}"
    copied |= {f"lib/phiq_agent/{name}": f"agent/{name}" for name in agent}
    copied |= {f"src/{name}": f"agent/{name}" for name in ("phiq_live.c", "phiq_fault.h")}
    copied |= driver_files(chips, board) if chips else {}
    firmware = files("phiq.firmware")
    texts = {path: firmware.joinpath(source).read_text(encoding="utf-8") for path, source in copied.items()}
    return texts | {f"lib/phiq_agent/{path}": text for path, text in render_build_files("phiq_agent", agent).items()}
