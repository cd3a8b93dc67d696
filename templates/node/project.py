"""A whole PlatformIO project: the design's library, the node around it and platformio.ini."""

import re

from phiq.core.errors import InputError
from phiq.core.model.program import Program
from phiq.firmware.boards.arduino import is_taken
from phiq.firmware.boards.table import Board
from phiq.firmware.project.folder import INI_FILE
from phiq.firmware.project.libraries import lib_deps
from phiq.templates.library.interface import interface
from phiq.templates.library.library import render_library
from phiq.templates.library.packaging import render_build_files, render_manifests
from phiq.templates.node.node import render_node
from phiq.templates.options import CodeOptions
from phiq.templates.render import render

# The library's folder is searched before the compiler's, so NAME.h would hide any of these.
HEADERS = """
    assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign stdarg
    stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn string tgmath threads time uchar
    wchar wctype alloca endian fcntl features newlib poll pthread sched strings termios unistd
    arduino availability availabilityinternal availabilityversions
"""
WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def render_project(program: Program, board: Board, options: CodeOptions) -> dict[str, str]:
    """Return each file's text, by its path in the project."""
    design, context = program.design, interface(program, options)
    check_name(design.name, board)
    texts = render_library(program, options) | render_manifests(design)
    texts["examples/Decide/Decide.ino"] = render("library/example.ino.j2", **context)
    texts |= render_build_files(design.name, texts)
    library = {f"lib/{design.name}/{file}": text for file, text in texts.items()}
    if program.source == "packets":
        library["decoder.js"] = render("network/decoder.js.j2", **context)
    # The settings say nothing of the design but its libraries, so a user's edits to them outlive a redesign.
    settings = render("node/platformio.ini.j2", board=board, lib_deps=lib_deps(design))
    return {INI_FILE: settings, **library, **render_node(program, board, options)}


def check_name(name: str, board: Board | None = None) -> None:
    """Refuse a name that cannot be a library's. Case does not count, as on Windows and macOS."""
    folded = name.lower()
    if folded in HEADERS.split():
        clash = f"its {name}.h would hide the system header of that name"
    elif re.fullmatch("phiq(_.*)?", folded):
        clash = "phiq's own firmware uses that name"
    elif WINDOWS_DEVICES.fullmatch(folded):
        clash = "Windows allows no file of that name"
    elif board and is_taken(name, board):
        clash = f"the Arduino core of {board.name} uses that name"
    else:
        return
    raise InputError(
        f"a design cannot be called {name!r} because {clash}; "
        'choose another with --name, or change "name" in the design file'
    )
