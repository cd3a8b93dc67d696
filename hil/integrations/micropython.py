"""A board that runs MicroPython: copying the module to it, and starting HIL's agent on it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from phiq.core.errors import DeviceError, InputError
from phiq.core.files import read_bytes
from phiq.firmware.project.folder import Project
from phiq.firmware.toolchain.micropython import agent_source, module_path
from phiq.hil.transport.link import Link, open_link
from phiq.hil.transport.raw_repl import BoardError, raw_repl

logger = logging.getLogger(__name__)

PATIENCE_MS = 30_000  # of silence, after which the agent gives the console back
LARGEST = 16 << 20  # bytes, which is all the flash of the largest boards
_DRAFT = "phiq-draft"
_IS_ANOTHERS = """import os
if {file!r} in os.listdir():
 with open({file!r},'rb') as f:print(b'# Made by phiq' not in f.readline()+f.readline())"""


def upload(project: Project, port: str) -> None:
    """Copy the project's module to the board, which keeps its old module until the new one is whole."""
    path = module_path(project)
    text = read_bytes(path, LARGEST)
    with open_link(port, project.board.baud, board=project.board) as link, raw_repl(link) as repl:
        if repl.run(_IS_ANOTHERS.format(file=path.name)) == "True":
            raise InputError(
                f"{port}: the board has a {path.name} that is not phiq's; rename it, or design with another --name"
            )
        logger.info(f"Copying {path.name} to the board")
        repl.run(f"f=open({_DRAFT!r},'wb')")
        repl.feed("f.write", text)
        if repl.run(f"f.close();print(os.stat({_DRAFT!r})[6])") != str(len(text)):
            raise DeviceError(f"{port}: {path.name} did not arrive whole; check the cable and the board's free space")
        repl.run(f"os.rename({_DRAFT!r},{path.name!r})")


@contextmanager
def attach(project: Project, link: Link) -> Iterator[None]:
    """Start HIL's agent on the board. The agent runs from RAM, and imports the module that the board holds."""
    name = project.design.name
    with raw_repl(link) as repl:
        try:
            repl.run(f"import {name}")  # first, because compiling it takes the most memory
        except BoardError as error:
            remedy = f"copy it with `phiq flash {project.directory} --port {link.name}`"
            if error.exception.startswith("MemoryError"):
                remedy = "compile it with mpy-cross, and put the .mpy file in its place"
            raise DeviceError(f"{link.name}: the board cannot import {name} ({error.exception}); {remedy}") from error
        repl.run(f"del {name};source=bytearray()")
        repl.feed("source.extend", agent_source(project, PATIENCE_MS).encode())
        repl.run("exec(bytes(source))", until=b"\0")
        yield
