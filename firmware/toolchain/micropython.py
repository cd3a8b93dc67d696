"""A MicroPython project's HIL agent, and running it on MicroPython's Unix port."""

import subprocess
from pathlib import Path

from phiq.core.errors import DeviceError
from phiq.core.files import write_text
from phiq.core.model.integers import IntType
from phiq.firmware.boards.routes import ROUTES
from phiq.firmware.project.folder import Project
from phiq.firmware.toolchain.build import Build

_AGENT = Path(__file__).parent.parent / "micropython" / "agent.py"
# MicroPython would print an exception to the line, where nobody reads it.
_START = """import sys
sys.path.insert(0, sys.argv[1])
try:
    execfile(sys.argv[2])
except Exception as error:
    print(repr(error), file=sys.stderr)
    sys.exit(1)
"""


def module_path(project: Project) -> Path:
    return project.directory / f"{project.design.name}.py"


def _letter(kind: IntType) -> str:
    letter = {8: "b", 16: "h", 32: "i"}[kind.bits]
    return letter if kind.signed else letter.upper()


def agent_source(project: Project, timeout_ms: int) -> str:
    """Return a program that serves the project's module to HIL, until the line is silent for `timeout_ms`."""
    design = project.design
    letters = "".join(map(_letter, (design.code_type, design.on_values.code_type, design.score_type)))
    agent = f"Agent(__import__({design.name!r}), {project.board.name!r}, *{letters!r})"
    return f"{_AGENT.read_text()}\n\nserve({agent}, {timeout_ms})\n"


def build(project: Project) -> Build:
    """Check that MicroPython compiles the module, and write the agent that will import it."""
    compiling = [ROUTES["micropython"].find_tool(), "-X", "compile-only", str(module_path(project).absolute())]
    if (done := subprocess.run(compiling, capture_output=True, errors="replace", timeout=120)).returncode:
        raise DeviceError(
            f"{module_path(project)}: MicroPython cannot compile it; mend it, or delete it and generate again\n"
            + (done.stdout + done.stderr).strip()
        )
    write_text(agent := project.directory / ".pio" / "hil-agent.py", agent_source(project, -1))
    return Build(None, None, None, None, agent, "micropython", ())


def command(agent: Path) -> list[str]:
    """Return the command that runs the agent on MicroPython, with the project's folder first on the module path."""
    return [ROUTES["micropython"].find_tool(), "-c", _START, str(agent.parent.parent), str(agent)]
