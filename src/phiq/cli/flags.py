"""Declares a command's flags, once each, and lists them under --help by topic.

A flag that is not given is not passed on, so the default is that of the command's function, or of the API's.
"""

import inspect
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

from typer import Argument, Context, Exit, Option
from typer.core import TyperArgument, TyperCommand, TyperGroup

Function = Callable[..., None]

MAIN, OTHER = "Main options", "Other options"


class Flag(NamedTuple):
    usage: str
    """How it is typed, such as "--output -o FILE" or "--lock/--no-lock". With no dashes, it is an argument."""
    kind: Any
    """The type of its value, or `names`."""
    help: str
    keyword: str = ""
    """The function's parameter, if that is not named after the flag."""
    required: bool = False
    least: int | None = None
    most: int | None = None
    topic: str = OTHER

    @property
    def name(self) -> str:
        return self.keyword or self.usage.replace("/", " ").split()[0].removeprefix("--").replace("-", "_")

    def parameter(self) -> inspect.Parameter:
        """Return the parameter by which Typer knows this flag."""
        words = self.usage.split()
        spellings = [word for word in words if word.startswith("-")]
        declared = (Option if spellings else Argument)(
            ... if self.required else None,
            *spellings,
            metavar=None if words[-1] in spellings else words[-1],
            help=self.help,
            hidden=not self.help,
            show_default=False,
            min=self.least,
            max=self.most,
            parser=names if self.kind is names else None,
            rich_help_panel=self.topic,
            is_eager=self is HELP_ALL,
            callback=_show_all if self is HELP_ALL else None,
        )
        kind = str if self.kind is names else self.kind
        return inspect.Parameter(self.name, inspect.Parameter.KEYWORD_ONLY, default=declared, annotation=kind | None)


def names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip())]


def toggle(name: str, help: str) -> Flag:
    """Return a switch that also has a --no- form, by which it can overrule a spec or a default."""
    return Flag(f"--{name}/--no-{name}", bool, help)


def topic(title: str, *flags: Flag) -> list[Flag]:
    return [each._replace(topic=title) for each in flags]


def command(*flags: Flag, main: str = "") -> Callable[[Function], Function]:
    """Give a function these flags and --json, as its keywords. `main` names the ones that --help lists first."""
    by_name = {each.name: each for each in flags}
    by_name.setdefault(JSON.name, JSON)
    listed = [*topic(MAIN, *map(by_name.pop, main.split())), *by_name.values()]

    def declare(function: Function) -> Function:
        def call(as_json: bool | None, help_all: object = None, **values: Any) -> None:
            function(as_json=bool(as_json), **{name: value for name, value in values.items() if value is not None})

        call.__name__, call.__doc__ = function.__name__, function.__doc__
        call.__signature__ = inspect.Signature([each.parameter() for each in listed])  # type: ignore[attr-defined]
        call.__annotations__ = {}
        return call

    return declare


def _show_all(ctx: Context, wanted: bool) -> None:
    if wanted:
        ctx.meta["help_all"] = True
        print(ctx.get_help())
        raise Exit


def _write(formatter: Any, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)


class Command(TyperCommand):
    def _arguments(self) -> list[TyperArgument]:
        return [each for each in self.params if isinstance(each, TyperArgument) and not each.hidden]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = [str(each.metavar) if each.required else f"[{each.metavar}]" for each in self._arguments()]
        return ["[OPTIONS]", *pieces]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, "Arguments", [(str(each.metavar), each.help or "") for each in self._arguments()])
        topics: dict[str, list[tuple[str, str]]] = {}
        for each in self.get_params(ctx):
            if not isinstance(each, TyperArgument) and (row := each.get_help_record(ctx)):
                topics.setdefault(getattr(each, "rich_help_panel", None) or OTHER, []).append(row)
        others = topics.pop(OTHER)
        if any(each.name == HELP_ALL.name for each in self.params) and not ctx.meta.get("help_all"):
            _write(formatter, MAIN, topics[MAIN])
            formatter.write_paragraph()
            formatter.write_text(f"`phiq {self.name} --help-all` lists every option, by topic.")
            return
        for title, rows in (*topics.items(), (OTHER if topics else "Options", others)):
            _write(formatter, title, rows)


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, group in groupby(self.commands.items(), lambda each: vars(each[1])["rich_help_panel"]):
            _write(formatter, title, [(name.ljust(width), each.get_short_help_str(200)) for name, each in group])


# A command that has this flag lists only its main options under --help.
HELP_ALL = Flag("--help-all", bool, "Show every option and exit.")
JSON = Flag("--json", bool, "Print the result as one JSON object.", "as_json")
DESIGN = Flag("DESIGN.JSON", Path, "A file made by `phiq design`.", "design", required=True)
PROJECT = Flag("DIR", Path, "A folder made by `phiq generate` or `run`.", "directory", required=True)
LOGS = Flag("LOG...", list[Path], "Labelled sensor logs, or folders of them.", "logs")
BOARD = Flag("--board NAME", str, "`phiq boards` lists them. Default: host, which is this computer.")
PORT = Flag("--port URL", str, "Serial port or pyserial URL. Without it, the board is emulated.")
TOOLCHAIN = Flag(
    "--toolchain",
    Literal["system", "platformio"],
    "Compilers on PATH, or PlatformIO's official platform. Default: the first, if installed.",
)
FRAMEWORK = [
    Flag("--framework NAME", str, "`arduino`, for any of PlatformIO's boards; `esphome`; `micropython`."),
    Flag("--platform NAME", str, "PlatformIO's platform for that board, if phiq cannot look it up."),
]
