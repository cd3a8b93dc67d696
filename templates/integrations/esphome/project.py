"""A project for ESPHome: the component, an example YAML, and the YAML with which HIL checks it."""

import re
from dataclasses import replace
from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.program import Program, program_of
from phiq.core.reference.faults import fault_times
from phiq.core.words import duration
from phiq.firmware.boards.table import BOARDS, Board
from phiq.firmware.toolchain.esphome import class_states
from phiq.templates.integrations.esphome.drivers import example_blocks
from phiq.templates.integrations.esphome.sources import sources_of
from phiq.templates.library.interface import interface
from phiq.templates.library.library import render_library
from phiq.templates.node.node import render_node
from phiq.templates.node.project import check_name
from phiq.templates.options import CodeOptions
from phiq.templates.render import render

LOOP_MS = 16
RX_BUFFER = 128
OWN_FILES = ("design.py", "inputs.py", "phiq_component.h", "phiq_component.cpp", "phiq_hil.h", "phiq_hil.cpp")
AGENT_FILES = ("hil.c", "phiq_node.h", "phiq_port.h", "phiq_agent.h", "phiq_agent.c", "phiq_cycles.h")
# Words of YAML, and the components that nearly every firmware has. The schema refuses any other of ESPHome's own.
YAML_WORDS = "y n yes no on off true false null"
TAKEN = """
    esphome packages substitutions external_components api ota wifi logger mdns network socket preferences host esp32
    esp8266 rp2040 uart i2c spi adc template copy homeassistant mqtt sensor binary_sensor text_sensor motion light fan
    switch cover climate lock valve button number select text event output display script status sun power_supply hil
"""


class Chip(NamedTuple):
    """ESPHome's platform for a board, and its GPIO numbers for the first UART and for I2C."""

    platform: str
    tx: int
    rx: int
    sda: int
    scl: int


CHIPS = {
    "esp32dev": Chip("esp32", 1, 3, 21, 22),
    "esp32-s2-saola-1": Chip("esp32", 43, 44, 8, 9),
    "esp32-s3-devkitc-1": Chip("esp32", 43, 44, 8, 9),
    "esp32-c3-devkitm-1": Chip("esp32", 21, 20, 5, 6),
    "esp32-c6-devkitc-1": Chip("esp32", 16, 17, 23, 22),
    "nodemcuv2": Chip("esp8266", 1, 3, 4, 5),
    "d1_mini": Chip("esp8266", 1, 3, 4, 5),
    "rpipicow": Chip("rp2040", 0, 1, 4, 5),
}


def check_board(name: str) -> None:
    if name not in CHIPS:
        raise InputError(
            f"phiq has no ESPHome example for {name!r}; choose one of {', '.join(CHIPS)}. "
            "The component is the same for every board, so for any other, leave --board out and edit the YAML"
        )


def render_project(program: Program, board: Board, options: CodeOptions) -> dict[str, str]:
    """Return each file's text, by its path in the project."""
    design, name = program.design, program.design.name
    _check(design)
    sources, library = sources_of(design), render_library(program, options)
    context = (
        interface(program, options)
        | {
            "board": board,
            "named": design.classes > 2,  # the decision is a text sensor, and not a binary one
            "score_key": "estimate" if design.target else "score",
            "chip": CHIPS[board.name],
            "device": name.lower().replace("_", "-")[:24].rstrip("-"),
            "sources": sources,
            "blocks": example_blocks(design, sources),
            "period": duration(design.period_us / 1000),
            "fault_times": fault_times(program),
            "class_states": class_states(design),
            "awaits_window": bool(design.window and not design.window.trigger),
            "rx_buffer": RX_BUFFER,
            "hil_files": [*AGENT_FILES, "phiq_hil.h", "phiq_hil.cpp"],
            "c_names": sorted({*re.findall(rf"\b{name}_\w+(?=[(;])", library[f"{name}.h"]), f"{name}_from_float"}),
            "python": ascii,
            "yaml": yaml_text,
        }
    )
    templates = {f"components/{name}/{file}": file for file in OWN_FILES} | {
        f"components/{name}/__init__.py": "init.py",
        f"{name}.yaml": "example.yaml",
        f"{name}-hil.yaml": "hil.yaml",
        f"{name}-host.yaml": "host.yaml",
    }
    texts = {f"components/{name}/{file}": text for file, text in (library | _node_files(design, board)).items()}
    return texts | {path: render(f"integrations/esphome/{each}.j2", **context) for path, each in templates.items()}


def _check(design: Design) -> None:
    check_name(design.name)
    if design.name.lower() in (*YAML_WORDS.split(), *TAKEN.split()):
        raise InputError(
            f"an ESPHome component cannot be called {design.name!r}, because that name has another meaning there; "
            'choose another with --name, or change "name" in the design file'
        )
    if design.period_us < 1000 * LOOP_MS:
        raise InputError(
            f"this design samples every {design.period_us / 1000:g} ms, and ESPHome's loop comes round only every "
            f"{LOOP_MS} ms; design from a log of {1000 / LOOP_MS:g} Hz or less, or use --framework arduino"
        )
    if design.setup.on_fault == "alarm" and design.classes > 2:
        raise InputError(
            '--framework esphome cannot honour on_fault = "alarm" with many classes, because it would have to '
            "name one; leave it out, and act on the `fault` sensor"
        )


def _node_files(design: Design, board: Board) -> dict[str, str]:
    """Return the C of the agent and of the fault state, which phiq's own node also uses, by file name."""
    node = render_node(program_of(design.unwired()), replace(BOARDS["host"], name=board.name), CodeOptions())
    by_name = {path.rpartition("/")[2]: text for path, text in node.items()}
    return {file: by_name[file] for file in AGENT_FILES} | {
        "hil.c": f"#define PHIQ_RX_BUFFER {RX_BUFFER}\n\n{by_name['hil.c']}",
        "phiq_fault.h": "#ifdef FAULT_INPUTS /* ESPHome also includes every header by itself */\n"
        f"{by_name['phiq_fault.h']}#endif\n",
    }


def yaml_text(text: str) -> str:
    """Return a scalar that YAML reads as just this text, and in which ESPHome substitutes nothing."""
    if re.fullmatch(r"[A-Za-z_][\w.]*|0x[\dA-F]+|\d+ms", text, re.ASCII) and text.lower() not in YAML_WORDS.split():
        return text
    escaped = "".join(char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08X}" for char in text)
    return f'!literal "{escaped}"' if re.search(r"\$|<%", text) else f'"{escaped}"'
