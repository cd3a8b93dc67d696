"""What users can rely on: each release adds to it in its stored surface.json. Anything may be added to phiq."""

import inspect
import io
import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import chdir, redirect_stdout
from functools import cache, reduce
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch

import pytest

import phiq

STORED = Path(__file__).parent / "stored" / "1"
SURFACE = json.loads((STORED / "surface.json").read_bytes())
ADDED = json.loads((STORED.parent / "2" / "surface.json").read_bytes())
LOG = STORED / "log.csv"
SHARED_HEADERS = ["phiq_agent.h", "phiq_port.h", "phiq_node.h"]
# The stored design, whether it is calibrated, the project within the output, and the headers.
HEADERS = {
    "plain": ("additive", False, ".", ["mote.h"]),
    "missing": ("missing", False, ".", ["mote.h"]),
    "dithered": ("dithered", False, ".", ["mote.h"]),
    "cusum": ("cusum", False, ".", ["mote.h"]),
    "calibrated": ("mote", True, ".", ["mote.h", *SHARED_HEADERS]),
    "node": ("network", False, "nodes/ceiling", ["mote_ceiling.h", "phiq_node.h"]),
    "centre": ("batched", False, ".", ["mote.h", "mote_centre.h", "phiq_node.h"]),
    "classes": ("../2/classes", False, ".", ["mote.h"]),
    "window": ("../2/window", False, ".", ["mote.h"]),
    "summary": ("../2/summary", False, "nodes/ceiling", ["mote_ceiling.h"]),
    "window node": ("../2/window_network", False, "nodes/ceiling", ["mote_ceiling.h"]),
}


def released(part):
    return {owner: SURFACE[part].get(owner, []) + ADDED[part].get(owner, []) for owner in SURFACE[part] | ADDED[part]}


def assert_kept(pinned, found):
    gone = {owner: lost for owner, items in pinned.items() if (lost := sorted({*items} - {*found.get(owner, ())}))}
    assert not gone


@cache
def stored(name):
    return phiq.load_design(STORED / f"{name}.json")


def resolve(root, path):
    return reduce(lambda value, step: value[int(step)] if step.isdigit() else getattr(value, step), path, root)


def arguments(function):
    """Each one's kind, position and default; and which are required, since one more would break every caller."""
    required = []
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield "*" if each.kind == each.VAR_POSITIONAL else "**"
            continue
        default = "" if each.default is each.empty else f"={each.default!r}"
        required += [each.name] * (not default)
        if each.kind != each.KEYWORD_ONLY:
            yield f"position {position}: {each.name}{default}"
        if each.kind != each.POSITIONAL_ONLY:
            yield f"keyword {each.name}{default}"
    yield f"requires ({', '.join(required)})"


def cli(*args):
    with (
        patch.object(sys, "argv", ["phiq", *map(str, args)]),
        redirect_stdout(io.StringIO()) as out,
        pytest.raises(SystemExit) as ended,
    ):
        entry_points(group="console_scripts")["phiq"].load()()
    assert not ended.value.code, (args, out.getvalue())
    return out.getvalue()


def flags(command):
    """From the help's left column."""
    text = cli(*command.split()[1:], "--help-all" if command in ("phiq run", "phiq design") else "--help")
    lines = re.findall(r"^  (-[\w-]+(?:(?:,| /) -[\w-]+)*)", text, re.MULTILINE)
    return re.findall(r"-[\w-]+", " ".join(lines))


def key_paths(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from key_paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from key_paths(inner, f"{path}[]")


def outputs(folder):
    """The key paths of each command's --json, and the columns of the tables that they write."""
    (folder / "points.csv").write_text(
        "channel,reference,code\nheat,80,830\nheat,200,2050\nsmoke,100,90\nsmoke,500,510"
    )
    (folder / "pins.toml").write_text('[channel.smoke]\npin = "A0"\n')
    (folder / "adc").write_text("300\n")
    quick = [LOG, "--label", "state", "--no-tune"]
    commands = {
        "run": ["run", *quick, "--channels", "smoke", "--spec", "pins.toml", "-o", "wired"],
        "design": ["design", *quick, "-o", "design.json"],
        "design network": ["design", LOG, "--spec", STORED / "specs" / "nodes.toml", "-o", "network.json"],
        "evaluate": ["evaluate", STORED / "mote.json", LOG],
        "predict": ["predict", STORED / "mote.json", LOG, "-o", "predicted.csv"],
        "compare": ["compare", STORED / "additive.json", STORED / "single.json", LOG],
        "generate": ["generate", STORED / "mote.json", "--calibration", "-o", "out"],
        "build": ["build", "out"],
        "hil": ["hil", "out", "--data", LOG],
        "report": ["report", "out", LOG],
        "monitor": ["monitor", "wired", "--rows", 1],
        "calibrate": ["calibrate", "out", "--unit", "SN2", "--points", "points.csv"],
        "fleet": ["fleet", "out"],
        "drift": ["drift", "design.json", LOG],
        "boards": ["boards"],
        "doctor": ["doctor"],
    }
    with chdir(folder), patch.dict(os.environ, PHIQ_ADC=str(folder / "adc")):
        printed = {name: cli(*args, "--json") for name, args in commands.items()}
    fuse, packets = [sys.executable, "-m", "phiq", "fuse", STORED / "batched.json"], STORED / "batched.packets.jsonl"
    printed["fuse"] = subprocess.check_output([*fuse, "--json"], input=packets.read_bytes())
    printed["fuse line"] = subprocess.check_output(fuse, input=packets.read_bytes()).splitlines()[0]
    found = {name: list(key_paths(json.loads(text))) for name, text in printed.items()}
    for table in ("predicted.csv", "out/units/fleet.csv"):
        found[table] = (folder / table).read_text(encoding="utf-8-sig").splitlines()[0].split(",")
    return found


def declarations(header):
    """Macros, types, members, enumerators and prototypes, without their comments or their parameters' names."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", header, flags=re.DOTALL)
    yield from (f"#define {name}" for name in re.findall(r"^#define (\w+)[ (]", text, re.MULTILINE))
    text = " ".join(re.sub(r'^(#|extern "C").*', "", text, flags=re.MULTILINE).split())
    text = re.sub(r"(?:(?<=\w) |(?<=[^(]\*))\w+(?=(?:\[\w*\])?[,)][^;{}]*(?<=\)) ?[;{])", "", text)
    for body in re.findall(r"enum \w* ?\{(.*?)\}", text):
        value = -1
        for name, stated in re.findall(r"(\w+)(?: = ([^, ]+))?", body):
            value = int(stated, 0) if stated else value + 1
            yield f"{name} = {value}"
    for body, name in re.findall(r"typedef struct \w* ?\{(.*?)\} (\w+);", text):
        yield f"struct {name}"
        for kind, members in re.findall(r"((?:const )?\w+) ([^;]+);", body):
            yield from (f"{name}: {kind} {each}" for each in ([members] if "(" in members else members.split(", ")))
    for statement in re.sub(r"\{[^{}]*\}", ";", text).split(";"):
        if "(" in statement or re.match(r" ?typedef (?!struct|enum)", statement):
            yield statement.strip().removeprefix("static inline ")


def headers(folder):
    found = {}
    for kind, (design, calibration, project, names) in HEADERS.items():
        phiq.generate(stored(design), folder / kind, calibration=calibration, force=True)
        for name in names:
            [path] = (path for part in ("lib", "src") for path in (folder / kind / project / part).rglob(name))
            found[f"{kind} {name}"] = list(declarations(path.read_text()))
    return found


def test_every_name_is_exported():
    names = {*SURFACE["names"], *ADDED["names"]}
    assert names <= {*phiq.__all__}
    assert all(callable(getattr(phiq, name)) for name in names)


def test_errors_keep_their_base_and_their_exit_codes():
    assert all(issubclass(error, phiq.PhiqError) for error in (phiq.InputError, phiq.DeviceError))
    assert (phiq.InputError.exit_code, phiq.DeviceError.exit_code) == (2, 3)


def test_functions_classes_and_methods_keep_their_arguments():
    pinned = released("arguments")
    # These defaults became None, so that a period which cannot be honoured is refused.
    for name, default in (("record", 100), ("monitor", 200)):
        pinned[name][pinned[name].index(f"keyword period_ms={default}")] = "keyword period_ms=None"
    # The tuner now chooses the bits.
    pinned["PhiqClassifier"] = [each.replace(" bits=2", " bits=None") for each in pinned["PhiqClassifier"]]
    assert_kept(pinned, {name: list(arguments(resolve(phiq, name.split(".")))) for name in pinned})


def test_losses_and_divergences_keep_their_attributes():
    for value in (phiq.Loss("logistic"), phiq.Divergence("hellinger")):
        assert not [name for name in SURFACE["attributes"][type(value).__name__] if not hasattr(value, name)]


@pytest.mark.parametrize("name", ["capped", "robust", "nodes", "densities"])
def test_every_spec_key_is_taken_from_a_file_and_as_a_keyword(name):
    """Between them, these specs use every key. An unknown one is refused."""
    spec, logs = STORED / "specs" / f"{name}.toml", [] if name == "densities" else [LOG]
    assert phiq.design(logs, spec=spec) == phiq.design(logs, **tomllib.loads(spec.read_text(encoding="utf-8")))


def test_commands_keep_their_flags():
    assert_kept(released("flags"), {command: flags(command) for command in released("flags")})


def test_commands_keep_their_json_keys_and_columns(tmp_path):
    assert_kept(released("outputs"), outputs(tmp_path))


def test_headers_keep_their_declarations(tmp_path):
    assert_kept(released("headers"), headers(tmp_path))
