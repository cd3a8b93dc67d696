"""A generated folder: an ordinary PlatformIO project, or a route's, that holds its own design."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import Any

from platformio.exception import PlatformioException
from platformio.project.config import ProjectConfig
from pydantic_core import to_jsonable_python

from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_bytes, write_text
from phiq.core.formats.design_file import DESIGN_FILE, design_text, load_design
from phiq.core.formats.loadable import parameters
from phiq.core.model.design import Design
from phiq.core.model.program import Program, node_programs, program_of
from phiq.core.model.shape import differences, in_shape
from phiq.firmware.boards.arduino import describe_board
from phiq.firmware.boards.rails import Rails, watched_rails
from phiq.firmware.boards.routes import Route, find_route
from phiq.firmware.boards.table import Board
from phiq.firmware.project.libraries import check_provided, lib_deps
from phiq.firmware.project.manifest import MANIFEST, UNFINISHED, Manifest, Update, digest, plan_update, read_manifest

INI_FILE = "platformio.ini"
UNITS = "units"
BUILT_IN = "built-in.json"
EARLIER = "designs"
NODES = "nodes"
LOCK_FILE = "src/phiq_lock.c"
STARTERS = ("src/sensors", "src/radio")


@dataclass(frozen=True)
class Project:
    directory: Path
    design: Design
    board: Board
    """The board, with the clock rate and the serial settings that platformio.ini gives."""
    manifest: Manifest

    @property
    def route(self) -> Route | None:
        return find_route(self.board.framework)

    @cached_property
    def nodes(self) -> dict[str, Path]:
        """The folder of each node's project, if this is a network's. This project is then the fusion centre's."""
        return {name: self.directory / NODES / name for name in node_programs(self.design)}

    @cached_property
    def program(self) -> Program:
        return program_of(self.design)

    @cached_property
    def built_in(self) -> Design:
        """The design that was compiled into the image. `phiq load` may since have given the units another."""
        return load_design(self.directory / BUILT_IN) if self.manifest.capacity else self.design

    @property
    def capacity(self) -> int:
        """The most bytes that a loaded design may take. It raises InputError if the image is not loadable."""
        if not self.manifest.capacity:
            raise InputError(f"{self.directory}: its image is not loadable; generate it with --loadable, and flash it")
        return self.manifest.capacity

    def holding(self, design: Design) -> "Project":
        """Return this project as it is once its units have loaded `design`."""
        return replace(self, design=design, manifest=self.manifest.replace(design_hash=design.hash))

    def fit_to_image(self, design: Design) -> Design:
        """Return the design as this loadable image would run it, or raise an InputError that says why it cannot."""
        capacity, found = self.capacity, differences(design, self.built_in)
        found += _rails_reached(design, self.built_in, self.board)
        if not found and (size := len(parameters(design := in_shape(design, self.built_in)))) > capacity:
            found = [f"it takes {size:,} B, and there is room for {capacity:,}"]
        if found:
            raise InputError(
                f"{self.directory}: its image cannot run this design, because {'; '.join(found)}. "
                f"Design again with --shape {self.directory}, or generate and flash a new image"
            )
        return design

    @property
    def has_store(self) -> bool:
        """Whether its firmware can keep a calibration."""
        return self.manifest.calibration and "src/store_none.c" not in self.manifest.files

    @property
    def has_lock(self) -> bool:
        """Whether its firmware can be locked."""
        return LOCK_FILE in self.manifest.files

    def is_edited(self, starter: str) -> bool:
        """Whether the user has changed or removed one of STARTERS, the files that phiq writes for them to fill in."""
        ours = {name: made for name, made in self.manifest.files.items() if name.startswith(f"{starter}.")}
        with suppress(OSError):
            return not any(digest((self.directory / name).read_bytes()) == made for name, made in ours.items())
        return True


def plan_project(
    directory: StrPath, design: Design, board: Board, sources: Mapping[str, str], **recorded: Any
) -> Update:
    """Plan the changes that bring a project's folder up to date.

    `sources` has each file's text by its path, and `recorded` has further fields of the manifest.
    """
    directory = Path(directory)
    texts = {DESIGN_FILE: design_text(design), **sources}
    digests = {name: digest(texts[name].encode()) for name in sorted(texts)}
    with suppress(InputError, OSError):
        if (directory / DESIGN_FILE).is_file() and load_design(directory / DESIGN_FILE) == design:
            del texts[DESIGN_FILE]  # already there, whoever wrote it and however it is laid out
    if board.framework:
        recorded |= {"framework": board.framework, "platform": board.platform}
    manifest = Manifest(board=board.name, design_hash=design.hash, files=digests, **recorded)
    manifest = manifest.replace(libraries=lib_deps(design) or None)
    if _keeps_edited_settings(directory, design, board, manifest):
        del texts[INI_FILE]
    update, ignore = plan_update(directory, texts, manifest, STARTERS), directory / ".gitignore"
    if not (ignore.exists() or ignore.is_symlink()):
        route = find_route(board.framework)
        update.contents[ignore] = "\n".join([".pio/", *(route.ignored if route else ()), ""]).encode()
    return update


def _keeps_edited_settings(directory: Path, design: Design, board: Board, new: Manifest) -> bool:
    """Whether to leave an edited platformio.ini alone when the libraries change. It must then provide them."""
    old, ini = read_manifest(directory), directory / INI_FILE
    if not old or old.libraries == new.libraries or not ini.is_file():
        return False
    if (old.board, old.framework, old.platform) != (new.board, new.framework, new.platform):
        return False
    if digest(read_bytes(ini, 1 << 20)) in (old.files.get(INI_FILE), new.files[INI_FILE]):
        return False
    check_provided(ini, read_settings(directory, board).get("lib_deps", []), design)
    return True


def plan_holding(project: Project, design: Design) -> Update:
    """Plan to make `design` the one that a loadable project's units should run, keeping a copy of the last one."""
    text, old = design_text(design), project.design
    files = project.manifest.files | {DESIGN_FILE: digest(text.encode())}
    update = plan_update(project.directory, {}, project.holding(design).manifest.replace(files=files), ())
    if old != design:
        update.contents[project.directory / EARLIER / f"{old.hash}.json"] = design_text(old).encode()
    update.contents[project.directory / DESIGN_FILE] = text.encode()
    return update


def _rails_reached(new: Design, built_in: Design, board: Board) -> list[str]:
    """Name the inputs whose new log reaches ADC codes that the existing image takes for a sensor fault."""
    watched = dict(zip((each.name.casefold() for each in built_in.inputs), watched_rails(built_in, board), strict=True))
    return [
        f"its log of {each.name} reaches a rail, which the image takes for a fault"
        for each in new.inputs
        if any(map(watched.get(each.name.casefold(), Rails()).has, each.logged or ()))
    ]


def open_project(directory: StrPath, command: str | None = None) -> Project:
    """Open a generated folder. If the project is a route's and `command` does not work on it, raise InputError."""
    directory = Path(directory)
    manifest = read_manifest(directory)
    if (directory / UNFINISHED).exists():
        raise InputError(f"{directory}: `phiq generate` was interrupted here, so the files may not match; run it again")
    if manifest is None:
        fault = f"not a phiq project, because it has no {MANIFEST}" if directory.is_dir() else "not a folder"
        raise InputError(f"{directory}: {fault}; make a project with `phiq generate design.json -o DIR`")
    if route := find_route(manifest.framework):
        design = load_design(directory / DESIGN_FILE)
        if command and command not in route.commands:
            usage = route.usage.format(name=design.name, directory=directory)
            raise InputError(f"{directory}: {command} does not work on a project for {route.title}. {usage}")
        return Project(directory, design, route.board(manifest.board), manifest)
    board = describe_board(manifest.board, manifest.framework, manifest.platform)
    settings = read_settings(directory, board)
    board = replace(
        board,
        baud=_number(directory, settings, "monitor_speed", board.baud),
        clock_hz=_number(directory, settings, "board_build.f_cpu", board.clock_hz),
        dtr=settings.get("monitor_dtr") != 0,
        rts=settings.get("monitor_rts") != 0,
        store="flash" if "src/store_arduino.cpp" in manifest.files else board.store,  # it may be older than the table
    )
    return Project(directory, load_design(directory / DESIGN_FILE), board, manifest)


def keep_result(project: Project, step: str, result: object) -> None:
    """Save a step's result for the report, unless the project cannot be written to."""
    with suppress(InputError):
        text = json.dumps({"manifest": digest(repr(project.manifest).encode()), "result": to_jsonable_python(result)})
        write_text(project.directory / ".pio" / f"last-{step}.json", text)


def last_result(project: Project, step: str) -> Any:
    """Return a step's saved result as JSON, or None if the step has not run since the project was generated."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads((project.directory / ".pio" / f"last-{step}.json").read_bytes())
        return kept["result"] if kept["manifest"] == digest(repr(project.manifest).encode()) else None
    return None


def read_settings(directory: Path, board: Board) -> dict[str, Any]:
    """Return the settings of the board's environment in platformio.ini, as PlatformIO reads them."""
    path = directory / INI_FILE
    remedy = "correct it, or delete it and run `phiq generate` again"
    if not path.is_file():
        raise InputError(f"{path}: no such file; restore it, or run `phiq generate` again")
    try:
        config = ProjectConfig(str(path), parse_extra=False)  # it would seek the extras in our own cwd
        for pattern in config.get("platformio", "extra_configs", []):
            for extra in glob(str(Path(pattern).expanduser()), root_dir=directory, recursive=True):  # noqa: PTH207
                config.read(str(directory / extra), parse_extra=False)
        if board.environment not in config.envs():
            raise InputError(f"{path}: it has no [env:{board.environment}]; {remedy}")
        return dict(config.items(env=board.environment))
    except (PlatformioException, UnicodeError) as error:
        raise InputError(f"{path}: PlatformIO cannot read it ({error}); {remedy}") from error


def _number(directory: Path, settings: Mapping[str, object], key: str, default: int) -> int:
    if key not in settings:
        return default
    if found := re.fullmatch(r"([1-9]\d{0,9})[UL]*", str(settings[key]), re.IGNORECASE):
        return int(found[1])
    raise InputError(f"{directory / INI_FILE}: {key} is {settings[key]!r}; make it a positive whole number")
