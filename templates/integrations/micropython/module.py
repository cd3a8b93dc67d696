"""Renders a Program as NAME.py. It has the C library's names, without their prefix."""

from importlib.metadata import version

from phiq.core.model.maps import maps_of
from phiq.core.model.program import Program
from phiq.core.reference.evaluator import INCREMENT, MULTIPLIER
from phiq.firmware.boards.table import Board
from phiq.templates.integrations.micropython.limits import check_name, check_ranges
from phiq.templates.integrations.micropython.lookups import Lookups
from phiq.templates.integrations.micropython.window import PythonWindow
from phiq.templates.library.inputs import named_inputs
from phiq.templates.library.library import verdict
from phiq.templates.library.maps import Number
from phiq.templates.library.names import class_macros
from phiq.templates.options import CodeOptions
from phiq.templates.render import render, render_sections

_FOLDER = "integrations/micropython"


def _remark(text: object) -> str:
    """Make text safe in a comment, by replacing line breaks and other unprintable characters."""
    return "".join(char if char.isprintable() else " " for char in str(text))


def _string(text: str) -> str:
    """Return a string literal. Lone surrogates are replaced, because MicroPython's strings are UTF-8."""
    return ascii(text.encode(errors="replace").decode())


def _identifier(macro: str) -> str:
    """Return a legal identifier for a macro's name, which may start with a digit, as 3V3_SCALE does."""
    return f"_{macro}" if macro[0].isdigit() else macro


def module_text(program: Program) -> str:
    design = program.design
    check_name(design.name)
    check_ranges(design)
    inputs, window = named_inputs(design), PythonWindow(design) if design.window else None
    indices = [str(c) for c in range(len(design.channels))] if window else [f"CH_{each.macro}" for each in inputs]
    context = {
        "design": design,
        "stepped": program.stateful,
        "many": design.fusion.classes > 2,
        "verdict": verdict(design),
        "inputs": inputs,
        "features": named_inputs(design.on_values),
        "indices": indices,
        "lookups": None if design.target else Lookups(design.on_values, indices),
        "number": Number(design) if design.target else None,
        "maps": maps_of(design.on_values) if design.target else None,
        "window": window,
        "rule": {name: each.value for name, each in design.rule.constants.items()},
        "class_macros": class_macros(design),
        "multiplier": MULTIPLIER,
        "increment": INCREMENT,
        "version": version("phiq"),
        "remark": _remark,
        "string": _string,
        "identifier": _identifier,
    }
    rule = render_sections(
        f"{_FOLDER}/rules/{design.rule.name}.j2",
        **context,
    )
    return render(f"{_FOLDER}/module.py.j2", **context, ruled={"init": ""} | rule)


def render_module(program: Program, board: Board, options: CodeOptions) -> dict[str, str]:
    """Return the module's text by its file name. It is the same on every board."""
    return {f"{program.design.name}.py": module_text(program)}
