"""The command line. Each command is one module, with a function called `command`."""

import io
import json
import sys
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from phiq.cli.help import COMMANDS, Command, Commands
from phiq.cli.output import BROKEN_PIPE, checking_stdout, complain, showing_progress
from phiq.core.errors import InputError, PhiqError

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in " ".join(COMMANDS.values()).split():
    app.command(_name, cls=Command)(import_module(f"phiq.cli.{_name}").command)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"phiq {version('phiq')}")
        raise typer.Exit


@app.callback()
def _top(
    _: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version and exit.")] = False,
) -> None:
    """From a labelled sensor log to verified mote firmware. Try `phiq demo`.

    `phiq COMMAND --help` lists a command's options, with the main ones first.

    Exit status: 0 done, 1 a check failed, 2 bad input, 3 device, link or toolchain trouble.
    """


def main(args: list[str] | None = None) -> None:
    args = sys.argv[1:] if args is None else args
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a legacy console cannot show every column name
    try:
        with checking_stdout(), showing_progress():
            app(args, prog_name="phiq")
    except PhiqError as error:
        if isinstance(error, InputError) and isinstance(error.__cause__, BrokenPipeError):  # as in -o /dev/stdout
            sys.exit(BROKEN_PIPE)
        _fail(error, args)
    except MemoryError:
        _fail(InputError("out of memory; use fewer rows or channels, or allow more memory"), args)
    except OSError as error:
        if error.filename is None:
            raise
        _fail(InputError(f"{error.filename}: {error.strerror}; check the path"), args)


def _fail(error: PhiqError, args: list[str]) -> None:
    complain(f"error: {error}")
    if "--json" in args:
        with suppress(InputError), checking_stdout():
            print(json.dumps({"failure": str(error)}))
    sys.exit(error.exit_code)
