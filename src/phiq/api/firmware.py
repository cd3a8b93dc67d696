"""From a Design to a project, an image and a flashed board."""

import logging
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from phiq.api.regenerating import losses
from phiq.api.spec_changes import set_up, used_by
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats.design_file import DESIGN_FILE, as_design, design_text, load_design, save_design
from phiq.core.formats.loadable import RECORD_SIZES, Image
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.design import Design
from phiq.core.model.network import Node
from phiq.core.model.program import node_programs, program_of
from phiq.core.model.provenance import refuse_useless
from phiq.core.model.shape import check_loadable
from phiq.core.words import count
from phiq.firmware.boards.arduino import INTERNAL_REFERENCE, choose_board, is_among
from phiq.firmware.boards.connections import connections
from phiq.firmware.boards.routes import find_route, options_of
from phiq.firmware.boards.table import Board
from phiq.firmware.project.folder import BUILT_IN, NODES, Project, keep_result, open_project, plan_project
from phiq.firmware.project.manifest import MANIFEST, Update, apply
from phiq.firmware.toolchain import build as building
from phiq.firmware.toolchain.build import Build as Build
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.flashing import flash_project
from phiq.templates.library.inputs import named_inputs
from phiq.templates.library.library import decision_symbols
from phiq.templates.node.project import render_project
from phiq.templates.node.store import within_store
from phiq.templates.node.timing import modes_in_time
from phiq.templates.options import CodeOptions, Optimize

logger = logging.getLogger(__name__)

FEW_MODES = 4


@dataclass(frozen=True)
class Generated:
    directory: Path
    board: str
    optimize: str
    library: Path
    """The folder of the stand-alone C library."""
    nodes: dict[str, Path]
    """In a network, each node's project. The other fields are then the fusion centre's."""
    usage: str | None = None
    """What to do with the project, if it is for a framework that builds its own firmware."""
    wiring: tuple[str, ...] = ()
    """What to connect to which pins, if it has named sensors or a button."""


@dataclass(frozen=True)
class Flashed(Build):
    port: str | None


def generate(
    design: Design | StrPath,
    directory: StrPath,
    *,
    board: str = "host",
    optimize: Literal["speed", "size"] = "speed",
    framework: str | None = None,
    platform: str | None = None,
    spec: StrPath | None = None,
    calibration: bool = False,
    low_power: bool | None = None,
    loadable: bool = False,
    drift: bool = False,
    lock: bool | None = None,
    force: bool = False,
) -> Generated:
    """Write the design's project. Only files that phiq wrote, and nobody edited, are replaced.

    With `framework="arduino"`, `board` is any of PlatformIO's ids. Any other framework builds its own firmware,
    and needs no board. `spec` changes how it is wired.
    `calibration` lets each unit store thresholds of its own. `low_power` is for a battery, and wins over the spec.
    `loadable` lets `load` replace the design, and includes calibration. `drift` makes the node count its codes.
    `lock` lets a unit be locked. `force` goes on with a useless design, or with settings that the project would lose.
    """
    target, design = choose_target(board, framework, platform), as_design(design)
    stated = load_spec(spec, {"low_power": low_power, "lock": lock, "force": force or None}, used_by(design))
    if stated.model_fields_set:
        design = set_up(design, stated)
    options = code_options(design, target, optimize, calibration, loadable, drift)
    return write_project(design, Path(directory), target, options, stated)


def choose_target(board: str, framework: str | None, platform: str | None) -> Board:
    if route := find_route(framework):
        route.refuse({"--platform": platform})
        return route.choose_board(board)
    return choose_board(board, framework, platform)


def refuse_flags(board: Board, **flags: object) -> None:
    """Refuse any given flag that the board's framework cannot honour, if that builds its own firmware."""
    if route := find_route(board.framework):
        route.refuse({f"--{name.replace('_', '-')}": value for name, value in flags.items()})


def code_options(
    design: Design, board: Board, optimize: Optimize, calibration: bool, loadable: bool, drift: bool
) -> CodeOptions:
    refuse_flags(board, calibration=calibration, loadable=loadable, drift=drift, optimize=optimize != "speed")
    image = None
    if loadable:
        check_loadable(design)
        if board.store == "none":
            raise InputError(f"--loadable needs a store, and phiq has none for {board.name}; choose another board")
        image = Image.around(design, board.slot_bytes or RECORD_SIZES[0])
    return CodeOptions(optimize, calibration or loadable, image=image, drift=drift)


def write_project(design: Design, directory: Path, target: Board, options: CodeOptions, stated: Spec) -> Generated:
    """Check the design, and write its project and any nodes'. `stated` is the user's spec, already applied to it."""
    if route := find_route(target.framework):
        route.refuse(options_of(design))
    refuse_useless(design.made, stated.force)
    _check_period_is_known(design)
    _check_losses(directory, design, options, stated)
    logger.info(f"Generating the project for {target.name}")
    given, design = design, within_store(design, target, options)
    devices = [(design, directory, target, replace(options, calibration=False) if design.network else options)]
    if design.network and (nodes := node_programs(design)):
        for node in design.network.nodes:
            board = _node_board(node, target.framework) or target
            devices.append((nodes[node.name].design, directory / NODES / node.name, board, options))
    if holds_only_a_refused_design(directory) or (design != given and _holds(directory, given)):
        save_design(design, directory / DESIGN_FILE)
    apply([_plan(*device) for device in devices])
    if route:
        usage = route.usage.format(name=design.name, directory=directory)
        library = directory / route.library.format(name=design.name)
        return Generated(directory, target.name, options.optimize, library, {}, usage)
    for own, folder, board, _ in devices:
        _note_unread(own, board, folder)
        _note_wiring(own, board)
        _note_site(own, board, options)
    folders = {folder.name: folder for _, folder, _, _ in devices[1:]}
    if strays := sorted({path.parent.name for path in directory.glob(f"{NODES}/*/{MANIFEST}")} - folders.keys()):
        logger.warning(f"{directory / NODES} still holds {', '.join(strays)}, which this design lacks; delete them")
    library, wiring = directory / "lib" / design.name, wiring_of(open_project(directory))
    return Generated(directory, target.name, options.optimize, library, folders, wiring=wiring)


def _check_period_is_known(design: Design) -> None:
    if design.made and design.window and design.window.rate_hz is None:
        raise InputError(
            "the log did not give the rate of its samples, and the node must sample at just that; "
            "give --rate when you design, or rate in the spec"
        )
    if design.setup.period_guessed and design.has_sensors:
        raise InputError(
            "the log's time does not say its unit, so phiq cannot tell how often the node must sample; design again "
            "with --period-ms set to the time between its rows, or with the unit in the column's name, as in time (ms)"
        )


def wiring_of(project: Project) -> tuple[str, ...]:
    """Return the lines that say what to connect to which pins. In a network, each begins with its node's name."""
    if project.route:
        return ()
    devices = {f"Node {name}. ": open_project(folder) for name, folder in project.nodes.items()} or {"": project}
    return tuple(start + line for start, each in devices.items() for line in connections(each.design, each.board))


def _check_losses(directory: Path, design: Design, options: CodeOptions, stated: Spec) -> None:
    try:
        old = open_project(directory)
    except InputError:  # there may be no project yet
        return
    if not (lost := ", ".join(losses(old, design, options, stated.model_fields_set))):
        return
    if design.made and not stated.force:
        raise InputError(
            f"{directory}: generating would lose {lost}. Nothing was changed; give the flags and the --spec "
            "that the project had, or add --force to go without"
        )
    logger.warning(f"{directory} had {lost}, but is now generated without")


def holds_only_a_refused_design(directory: Path) -> bool:
    """Return whether the folder has only a useless design that `run` left, which the next design may replace."""
    with suppress(InputError):
        made = load_design(directory / DESIGN_FILE).made
        return bool(made and made.verdict == "useless") and not (directory / MANIFEST).exists()
    return False


def _holds(directory: Path, design: Design) -> bool:
    with suppress(InputError):
        return load_design(directory / DESIGN_FILE) == design
    return False


def _node_board(node: Node, framework: str | None) -> Board | None:
    """Return the board that a node names, if any: one of phiq's own, or arduino:ID."""
    if node.board is None:
        return None
    own, _, name = node.board.rpartition(":")
    try:
        return choose_board(name, own or framework)
    except InputError as error:
        raise InputError(f'node {node.name}: {error}. In a spec, that is written board = "arduino:ID"') from error


def write(design: Design, directory: StrPath, board: Board, options: CodeOptions) -> None:
    apply([_plan(design, directory, board, options)])


def _plan(design: Design, directory: StrPath, board: Board, options: CodeOptions) -> Update:
    program = program_of(design)
    if route := find_route(board.framework):
        return plan_project(directory, design, board, route.render(program, board, options), optimize=options.optimize)
    sources, name = render_project(program, board, options), program.design.name
    symbols = decision_symbols(name, sources[f"lib/{name}/{name}.c"])
    sources |= {BUILT_IN: design_text(design)} if options.image else {}
    recorded = {"optimize": options.optimize, "calibration": options.calibration, "decision_symbols": symbols}
    capacity = options.image and options.image.capacity
    return plan_project(
        directory, design, board, sources, capacity=capacity, takes_cuts=bool(capacity) or None, **recorded
    )


def _note_wiring(design: Design, board: Board) -> None:
    if design.alarm_withheld and program_of(design).sink == "alarm":
        logger.warning(f"no alarm pin is driven, because {design.labels.alarm_question}")
    if board.pins.alarm == "none" and design.setup.alarm_pin is None and program_of(design).sink == "alarm":
        logger.warning(f"phiq knows no safe alarm pin on {board.name}, so none is driven; give `alarm_pin` in the spec")
    if board.framework and program_of(design).low_power:
        logger.warning(
            "on the Arduino API, the node sleeps deeply only once you define phiq_sleep; see docs/battery.md"
        )
    if is_among(INTERNAL_REFERENCE, board) and any(each.pin for each in design.inputs):
        logger.warning(
            f"the ADC of {board.name} measures against a reference of its own, not the supply, "
            "so a log of raw codes must come from this kind of board"
        )


def _note_site(design: Design, board: Board, options: CodeOptions) -> None:
    if design.adaptation and board.store == "none":
        one_mode = ", and has just one mode" if design.learn else ""
        logger.warning(
            f"phiq has no store for {board.name}, so the node starts {design.adaptation.doing} at each boot{one_mode}"
        )
    elif design.learn and design.learn.modes < FEW_MODES:
        logger.warning(f"on {board.name}, the node has room for only {count(design.learn.modes, 'mode')}")
    if design.learn and (modes := modes_in_time(design, board, options)) < design.learn.modes:
        logger.warning(
            f"once it has learnt more than {count(modes, 'mode')}, {board.name} may miss samples as each window ends"
        )


def _note_unread(design: Design, board: Board, directory: Path) -> None:
    """Warn of inputs that have no pin or sensor, and that the user's read_sensor does not mention."""
    if not board.is_chip or program_of(design).source != "sensors":
        return
    file = max(directory.glob("src/sensors.c*"), key=lambda path: path.suffix in (".c", ".cpp"))
    untouched = f"src/{file.name}" in open_project(directory).manifest.files
    mentioned = set() if untouched else set(re.findall(r"\w+", file.read_text(errors="replace")))
    unpinned = [each for each in named_inputs(design) if not each.input.source]
    if unread := [each.input.name for each in unpinned if each.index not in mentioned]:
        logger.warning(
            f"to run on its own, the node needs {', '.join(unread)}: "
            f"give each a `pin` or a `sensor` in the spec, or read it in {file}"
        )


def build(directory: StrPath, *, toolchain: Toolchain | None = None) -> Build:
    """Compile a generated project as it stands: with compilers on PATH, else with PlatformIO's own."""
    project = open_project(directory)
    projects = [project, *map(open_project, project.nodes.values())]
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        own, *nodes = threads.map(lambda each: building.build(each, toolchain), projects)
    parts = dict(zip(project.nodes, nodes, strict=True))
    excess = [f"{name}: {line}" for name, part in parts.items() for line in part.over_budget]
    keep_result(project, "build", whole := replace(own, parts=parts, over_budget=(*own.over_budget, *excess)))
    return whole


def flash(directory: StrPath, port: str | None = None, *, toolchain: Toolchain | None = None) -> Flashed:
    """Build the project and write it to the board. `port` is a serial device, or socket://HOST:PORT."""
    return Flashed(**vars(flash_project(directory, port, toolchain)), port=port)
