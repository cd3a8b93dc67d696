"""The routes: frameworks that run a design inside their own firmware, so that a project has no platformio.ini.

A new route is one entry in ROUTES, which names its functions in templates/, firmware/toolchain/ and hil/.
"""

import pkgutil
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from phiq.core.errors import DeviceError, InputError
from phiq.core.model.design import Design
from phiq.core.model.setup import Budget
from phiq.firmware.boards.pins import Pins
from phiq.firmware.boards.table import Board

Result = TypeVar("Result")


@dataclass(frozen=True)
class Step(Generic[Result]):
    """A function, named as MODULE:NAME under phiq. It is imported only when its route is used."""

    place: str

    def __call__(self, *arguments: object) -> Result:
        result: Result = pkgutil.resolve_name(f"phiq.{self.place}")(*arguments)
        return result


@dataclass(frozen=True, kw_only=True)
class Route:
    name: str
    """What --framework takes."""
    title: str
    tool: str
    """The optional program, on PATH, that builds or emulates the route's projects."""
    install: str
    """How to get that program."""
    default_board: str
    library: str
    """The path in the project that the user takes, with {name} for the design's."""
    usage: str
    """What to do with the project, with {name} and {directory}."""
    render: Step[dict[str, str]]
    """Takes a Program, a Board and CodeOptions, and returns each file's text by its path, or refuses the design."""
    build: Step[Any]
    """Takes a Project and returns a Build, whose `elf` is what `command` runs."""
    command: Step[list[str]]
    """Takes a Build's `elf`, and returns the command that serves the protocol on its standard input and output."""
    check_board: Step[None] | None = None
    """Takes a board's name, and raises InputError if it is unusable. Without this, the route takes no --board."""
    upload: Step[None] | None = None
    """Takes a Project and a port, and puts the project on a real board. It needs "flash" in `commands`."""
    attach: Step[AbstractContextManager[None]] | None = None
    """Takes a Project and a newly opened Link to a real board, and returns a context in which the agent runs."""
    live: Step[int] | None = None
    """Replaces HIL's live stages. It takes a Target, a Device, a Plan and Findings, and returns the periods played."""
    honours: frozenset[str] = frozenset()
    """The options that the route supports, named as `refuse` is given them."""
    commands: frozenset[str] = frozenset()
    """The commands that work on the route's projects, besides build, hil and report."""
    ignored: tuple[str, ...] = ()
    """Further lines for a new project's .gitignore."""
    gaps: tuple[str, ...] = ()
    """What HIL never covers."""
    emulated_gaps: tuple[str, ...] = ()
    """What HIL also leaves out when it runs with no real board."""

    def board(self, name: str) -> Board:
        """Return a Board with no pins, which a local process emulates, as for every route."""
        return Board(name, name, "", Pins(alarm="none"), (), framework=self.name, emulator="host")

    def choose_board(self, name: str) -> Board:
        """Return the board that --board names. Its default, `host`, stands for the route's default board."""
        if name == "host":
            return self.board(self.default_board)
        if not self.check_board:
            raise InputError(f"--framework {self.name} writes the same code for every board; leave out --board")
        self.check_board(name)
        return self.board(name)

    def refuse(self, given: Mapping[str, object]) -> None:
        """Raise InputError if an option is in use that the route does not support. `given` maps names to values."""
        if refused := [name for name, value in given.items() if value and name not in self.honours]:
            raise InputError(
                f"--framework {self.name} cannot honour {', '.join(refused)}; "
                f"go without {'it' if len(refused) == 1 else 'them'}, or use --framework arduino"
            )

    def find_tool(self) -> str:
        if not (found := shutil.which(self.tool)):
            raise DeviceError(f"this needs {self.title}, and there is no `{self.tool}` on PATH; {self.install}")
        return found


_ESPHOME = Route(
    name="esphome",
    title="ESPHome",
    tool="esphome",
    install="install it apart from phiq, as with `pipx install esphome`; its host build also needs a C++20 compiler",
    default_board="esp32dev",
    library="components/{name}",
    usage="Put your network and sensors in {directory}/{name}.yaml, and flash that with `esphome run`.",
    render=Step("templates.integrations.esphome.project:render_project"),
    check_board=Step("templates.integrations.esphome.project:check_board"),
    build=Step("firmware.toolchain.esphome:build"),
    command=Step("firmware.toolchain.esphome:command"),
    live=Step("hil.integrations.esphome:check_live"),
    honours=frozenset({"--optimize", "on_fault", "a channel's sensor"}),
    commands=frozenset({"monitor"}),
    ignored=("/.esphome/", "/secrets.yaml", "__pycache__/"),
    gaps=("ESPHome's drivers and filters, and the connection to Home Assistant, since phiq gave the readings",),
    emulated_gaps=("your own YAML and a real board's build, since ESPHome ran on this computer with phiq's YAML",),
)
_MICROPYTHON = Route(
    name="micropython",
    title="MicroPython",
    tool="micropython",
    install="install its Unix port (`conda install -c conda-forge micropython`), or use a board: `phiq hil --port`",
    default_board="micropython",
    library="{name}.py",
    usage="`phiq flash {directory} --port PORT` copies {name}.py to a board, where your main.py can `import {name}`.",
    render=Step("templates.integrations.micropython.module:render_module"),
    build=Step("firmware.toolchain.micropython:build"),
    command=Step("firmware.toolchain.micropython:command"),
    upload=Step("hil.integrations.micropython:upload"),
    attach=Step("hil.integrations.micropython:attach"),
    honours=frozenset({"--port"}),
    commands=frozenset({"flash"}),
    gaps=("your main.py: its sensors, their scaling by from_float, its period and its outputs",),
    emulated_gaps=("a board, whose MicroPython has less memory and narrower integers than this computer's",),
)

ROUTES = {route.name: route for route in (_ESPHOME, _MICROPYTHON)}


def find_route(framework: str | None) -> Route | None:
    """Return a framework's route, or None for phiq's own boards and the Arduino API, which PlatformIO builds."""
    return ROUTES.get((framework or "").strip().lower())


def options_of(design: Design) -> dict[str, object]:
    """Return the design's settings that a route may not support, keyed by the names that users know."""
    setup = design.setup
    return {
        "a network": design.network,
        "--zero": design.zero,
        "--learn": design.learn,
        "--low-power": setup.low_power,
        "--lock": setup.lock,
        "[budget]": setup.budget != Budget(),
        "[battery]": setup.battery,
        "[limits]": setup.limits,
        "alarm_pin": (setup.alarm_pin or "none").lower() != "none",
        "fault_pin": (setup.fault_pin or "none").lower() != "none",
        "on_fault": setup.on_fault,
        "power_pin": setup.power_pin,
        "a channel's pin": any(each.pin for each in design.inputs),
        "a channel's sensor": any(each.sensor for each in design.inputs),
    }
