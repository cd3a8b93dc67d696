"""The command line. A command is a function whose docstring is its help, and `flags.command` gives it its flags."""

import io
import json
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated

import typer

from phiq.cli import calibrate, compare, drift, emulate, evaluate, firmware, fuse, hil, machine, monitor, run
from phiq.cli.flags import Command, Commands
from phiq.cli.output import BROKEN_PIPE, checking_stdout, complain, showing_progress
from phiq.core.errors import InputError, PhiqError

COMMANDS = {
    "Start here": [run.demo, run.run, machine.doctor, machine.boards],
    "Design from logs": [run.design, evaluate.evaluate, evaluate.predict, compare.compare, evaluate.report],
    "Make and check firmware": [firmware.generate, firmware.build, firmware.flash, hil.hil, emulate.emulate],
    "At the bench": [monitor.record, monitor.monitor, calibrate.calibrate, calibrate.line, calibrate.fleet],
    "In the field": [hil.load, drift.drift, fuse.fuse],
}

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _title, _functions in COMMANDS.items():
    for _function in _functions:
        app.command(cls=Command, rich_help_panel=_title)(_function)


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
