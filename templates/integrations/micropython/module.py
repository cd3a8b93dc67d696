"""Renders a Program as NAME.py. It has the C library's names, without their prefix."""

from phiq.core.model.maps import maps_of
from phiq.core.model.program import Program
from phiq.firmware.boards.table import Board
from phiq.templates.channels import Channels
from phiq.templates.integrations.micropython.limits import check_name, check_ranges
from phiq.templates.integrations.micropython.lookups import Lookups
from phiq.templates.integrations.micropython.window import PythonWindow
from phiq.templates.languages import PYTHON
from phiq.templates.library.interface import interface
from phiq.templates.options import CodeOptions
from phiq.templates.render import render


def _string(text: str) -> str:
    """Return a string literal. Lone surrogates are replaced, because MicroPython's strings are UTF-8."""
    return ascii(text.encode(errors="replace").decode())


def _identifier(macro: str) -> str:
    """Return a legal identifier for a macro's name, which may start with a digit, as 3V3_SCALE does."""
    return f"_{macro}" if macro[0].isdigit() else macro


def module_text(program: Program) -> str:
    design, context = program.design, interface(program, CodeOptions())
    check_name(design.name)
    check_ranges(design)
    window = PythonWindow(design) if design.window else None
    indices = [str(c) if window else f"CH_{each.macro}" for c, each in enumerate(context["features"])]
    channels = Channels(design.on_values, indices, context["given"], PYTHON)
    return render(
        "integrations/micropython/module.py.j2",
        **context,
        window=window,
        channels=channels,
        lookups=Lookups(channels),
        maps=maps_of(channels.design) if design.target else None,
        rule={name: each.value for name, each in design.rule.constants.items()},
        string=_string,
        identifier=_identifier,
    )


def render_module(program: Program, board: Board, options: CodeOptions) -> dict[str, str]:
    """Return the module's text by its file name. It is the same on every board."""
    return {f"{program.design.name}.py": module_text(program)}
