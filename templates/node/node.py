"""The firmware around a design's library: the sampling loop, the board's port and the protocol agent."""

import math
from importlib.resources import files
from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.core.formats import slots
from phiq.core.formats.csv_cells import csv_cell
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.firmware.boards.table import Board
from phiq.templates.ctext import string
from phiq.templates.library.library import describe
from phiq.templates.network.wire import Wire
from phiq.templates.options import Options
from phiq.templates.render import render

# Bytes of vectors a frame. With 40, four fifths of the line carries them, and an Uno has RAM to spare.
BATCH_BYTES, ROOMY_BATCH_BYTES = 40, 80
HELLO_BYTES, WRITE_BYTES = 8, 19
IDENTITY_BYTES = 17 + 16  # with the longest name of a unit
UNSTATED_RANGE = 32766


class Alarm(NamedTuple):
    name: str
    pin: str | None
    low: bool


def _alarm(design: Design, board: Board) -> Alarm:
    stated = design.setup.alarm_pin or board.pins.alarm
    name = stated.removeprefix("!")
    absent = name.lower() == "none" or not board.is_chip
    taken: dict[str, str] = {}
    for channel in (channel for channel in design.channels if channel.pin and board.is_chip):
        assert channel.pin
        other = taken.setdefault(board.pins.input(channel.pin, board.name), channel.name)
        if other != channel.name or (not absent and board.pins.clash(name, channel.pin, board.name)):
            rival = f"the alarm's pin {name}" if other == channel.name else f"{other}'s"
            raise InputError(f"{channel.name}'s pin {channel.pin} is also {rival}; move one of them in the spec")
    return Alarm(name, None if absent else board.pins.output(name, board.name), stated != name)


def _input(channel: Channel, place: int, board: Board) -> str:
    """The ADC input of a channel, if that ADC's codes are the ones that the design expects."""
    assert channel.pin
    if not board.is_chip:
        return str(place)
    number, scale, bits = board.pins.input(channel.pin, board.name), channel.scale, board.pins.adc_bits
    top = (1 << bits) - 1 if bits else max(scale.high, 1023)
    if scale.high < UNSTATED_RANGE and (scale.low, scale.high) != (0, top):
        fault = f"its range is {scale.low}..{scale.high}"
    elif strays := [t for t in channel.cuts if not 0 < t <= top]:
        fault = f"it has a threshold at {strays[0]}"
    else:
        return number
    raise InputError(
        f"{channel.name}: {fault}, but pin {channel.pin} of {board.name} gives codes 0..{top}; "
        "design again with this ADC's `range`, `gain` and `offset` in the spec"
    )


def _header(design: Design) -> list[str]:
    if design.is_node:
        return [f"# {design.name}\r\n"]
    cells = ["score,"] if design.is_centre else [csv_cell(f"code_{channel.name}") + "," for channel in design.channels]
    return [*cells, "decision\r\n"]


def render_node(design: Design, board: Board, options: Options) -> dict[str, str]:
    """Each file's text, by its path in the project."""
    channels, suffix = len(design.channels), "cpp" if board.framework else "c"
    vector, answer = channels * design.code_type.size, channels + design.score_type.size + 1
    roomy = not board.framework and not 0 < board.ram_bytes <= 2048
    batch = math.ceil((ROOMY_BATCH_BYTES if roomy else BATCH_BYTES) / max(vector, answer))
    if options.calibration and 0 < board.slot_bytes < (size := slots.slot_size(design)):
        raise InputError(
            f"a calibration of this design takes {size:,} B, and {board.name} has {board.slot_bytes:,} B for one; "
            "design again with fewer --bits or --channels"
        )
    packet = 1 + Wire(design).longest if design.is_node else 0
    wired = [channel for channel in design.channels if channel.pin]
    context = describe(design, options) | {
        "board": board,
        "suffix": suffix,
        "states": map(string, slots.STATES),
        "alarm": _alarm(design, board),
        "inputs": {channel.name: _input(channel, place, board) for place, channel in enumerate(wired)},
        "header": map(string, ["\r\n", *_header(design)]),
        "request_payload": max(batch * vector, WRITE_BYTES if options.calibration else HELLO_BYTES),
        "reply_payload": max(batch * answer, IDENTITY_BYTES + len(board.name), packet),
    }
    rendered = {f"src/main.{suffix}": "centre_main.c" if design.is_centre else "main.c"}
    rendered |= {f"src/sensors.{suffix}": "sensors.c"} if not design.is_centre else {}
    rendered |= {f"src/radio.{suffix}": "radio.c"} if design.part else {}
    rendered |= {"src/phiq_node.h": "node.h", "src/hil.c": "hil.c"} | ({"chip.ld": "chip.ld"} if board.origins else {})
    copied = {f"src/{name}": f"ports/{name}" for name in (*board.port, "phiq_port.h")}
    copied |= {f"src/{name}": f"stores/{name}" for name in [f"store_{board.store}.c"] * options.calibration}
    agent = ["phiq_agent.h", "phiq_agent.c", "phiq_cycles.h", *["phiq_line.h", "phiq_line.c"] * bool(design.part)]
    copied |= {f"lib/phiq_agent/{name}": f"agent/{name}" for name in agent}
    firmware = files("phiq.firmware")
    return {path: render(f"{template}.j2", **context) for path, template in rendered.items()} | {
        path: firmware.joinpath(source).read_text(encoding="utf-8") for path, source in copied.items()
    }
