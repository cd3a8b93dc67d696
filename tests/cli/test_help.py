"""--help is grouped, complete and plain."""

import inspect
import re
from pathlib import Path

import pytest
import typer

import phiq
from phiq.cli import COMMANDS as GROUPS
from phiq.cli import app
from phiq.core.formats.spec import Spec
from support import cli

COMMANDS = typer.main.get_command(app).commands
LONG = ("run", "design")


def listed(*command, flag="--help"):
    """The first words of each heading's rows."""
    sections = re.findall(r"^(\w.*):\n((?:  .*\n)+)", cli(*command, flag).out, re.MULTILINE)
    return {title: re.findall(r"^  (?:-\w, )?(\S+)", rows, re.MULTILINE) for title, rows in sections}


def test_the_main_options_and_commands_come_first():
    assert list(listed("generate").items())[1] == ("Main options", ["--output", "--board", "--spec"])
    assert listed()["Start here"][:2] == ["demo", "run"]
    assert "..." not in cli("--help").out.partition("\n")[2]


@pytest.mark.parametrize("name", LONG)
def test_a_long_list_shows_its_main_options_and_how_to_see_the_rest(name):
    done, shown = cli(name, "--help"), listed(name)
    assert list(shown) == ["Arguments", "Main options"] and len(shown["Main options"]) <= 14
    assert {"--label", "--output", "--target", "--window"} <= set(shown["Main options"])
    assert f"phiq {name} --help-all" in done.out and len(done.out.splitlines()) <= 40
    assert cli(name, "--bits", "many", "--help-all").code == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_listed_once_in_plain_text(name):
    flags = [each.opts[0] for each in COMMANDS[name].params if each.param_type_name == "option"]
    flag = "--help-all" if name in LONG else "--help"
    shown = [word for title, words in listed(name, flag=flag).items() if title != "Arguments" for word in words]
    assert sorted(shown) == sorted([*flags, "--help"])
    text = cli(name, flag).out.replace("{site}", "")  # the one use of braces that is meant
    assert not re.search(r"\x1b|<list|<path|[{}]|\.\.\.\]?\.\.\.", text)


@pytest.mark.parametrize("command", [each for group in GROUPS.values() for each in group], ids=lambda f: f.__name__)
def test_each_flag_is_a_keyword_whose_default_the_help_gives(command):
    name, defaults = command.__name__, {}
    if name in (*LONG, "compare"):
        defaults = {key: field.default for key, field in Spec.model_fields.items()} | {"spec": None}
    own = inspect.getclosurevars(command).nonlocals["function"]
    api = {"hil": [phiq.verify], "line": [phiq.calibrate, phiq.line]}.get(name) or [getattr(phiq, name)]
    for function in (*api, own):
        defaults |= {key: each.default for key, each in inspect.signature(function).parameters.items()}
    for flag in COMMANDS[name].params:
        default = None if flag.name == "help_all" else defaults[flag.name]
        if isinstance(default, str | int | float | Path) and (
            stated := re.search(r"Default: (\S+?)(?:\.$|,)", flag.help or "")
        ):
            assert stated[1] == ("on" if default is True else str(default)), flag.name


def test_brackets_are_literal():
    assert "[limits]" in cli("calibrate", "--help").out
