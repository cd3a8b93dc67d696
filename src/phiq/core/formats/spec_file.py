"""Reading a Spec from a TOML file, from flags, or from both."""

import difflib
import re
import tomllib
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from phiq.core.errors import InputError, first_fault
from phiq.core.files import StrPath, read_text
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_accept import Accept
from phiq.core.formats.spec_tables import ChannelSpec, NodeSpec
from phiq.core.frozen import Frozen
from phiq.core.model.labels import names_a_file
from phiq.core.model.limits import Limits
from phiq.core.model.setup import Battery, Budget
from phiq.core.words import twins

MAX_BYTES, MAX_CHIP_BYTES = 1 << 20, 1 << 14
_HOMES: dict[type[Frozen], str] = {
    Spec: "at the top of the file, above any table",
    ChannelSpec: "in a channel's table, under [channel.NAME]",
    NodeSpec: "in a node's table, under [nodes.NAME]",
    Accept: "under [accept]",
}


def _option(key: str) -> str:
    return key.lower().replace("-", "_")


def read_toml(path: StrPath) -> dict[str, Any]:
    text = re.sub(r"\r\n?", "\n", read_text(path, MAX_BYTES))
    # Text copied from a web page has no-break spaces. Those after a quote may be meant.
    text = re.sub(r"""(?m)^[^"'\n]+""", lambda found: found[0].replace("\N{NO-BREAK SPACE}", " "), text)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        found = re.search(r"at line (\d+)", str(error))
        line = f" in {text.split(chr(10))[int(found[1]) - 1][:80]!r}" if found else ""
        raise InputError(f"{path}: not valid TOML: {error}{line}; correct it and save again") from error


def _keys_in(path: StrPath | None) -> dict[str, Any]:
    content = {} if path is None else read_toml(path)
    if pair := twins(content, _option):
        raise InputError(f"{path}: {pair} are the same option; delete one")
    keys = {_option(key): value for key, value in content.items()}
    if path and isinstance(label := keys.get("label"), str) and names_a_file(spans := str(Path(path).parent / label)):
        keys["label"] = spans
    if path and isinstance(reference := keys.get("reference"), str):
        keys["reference"] = str(Path(path).parent / reference)
    return keys


def _with_chip_files(keys: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Replace each sensor's chip file name with the file's text, so that the design no longer needs the file."""
    if not isinstance(tables := keys.get("sensor"), Mapping):
        return keys
    read = dict(tables)
    for name, table in tables.items():
        if isinstance(table, Mapping) and str(file := table.get("chip")).lower().endswith(".toml"):
            text = read_text(folder / str(file), MAX_CHIP_BYTES).replace("\r\n", "\n")
            read[name] = {**table, "chip": None, "description": text}
    return keys | {"sensor": read}


def load_spec(path: StrPath | None, options: Mapping[str, Any], in_design: Set[str] = frozenset()) -> Spec:
    """Load the spec in the file, if any, and override it with `options`. An option that is None was not given.

    `in_design` has the options of the finished design that the spec is for, with which it must combine.
    """
    stored = _with_chip_files(_keys_in(path), Path(path or "").parent)
    given = _with_chip_files({key: value for key, value in options.items() if value is not None}, Path())
    try:
        return Spec.model_validate(stored | given, context=in_design)
    except ValidationError as error:
        place = error.errors()[0]["loc"][:1]
        source = "option" if path is None or (place and place[0] in given) else f"{path}:"
        raise InputError(f"{source} {first_fault(error)}; {_remedy(error.errors()[0])}") from error


def _remedy(fault: ErrorDetails) -> str:
    key, value = str(fault["loc"][-1]) if fault["loc"] else "", fault["input"]
    if fault["type"] == "extra_forbidden" and fault["loc"][0] == "accept":
        return f"[accept] takes {', '.join(Accept.model_fields)}; a scenario's limits go in [accept.scenario.NAME]"
    if fault["type"] == "extra_forbidden":
        if homes := [home for model, home in _HOMES.items() if key in model.model_fields]:
            return f"it belongs {' or '.join(homes)}"
        keys = [each for model in (Spec, ChannelSpec, NodeSpec, Budget, Battery, Limits) for each in model.model_fields]
        if near := [each for each in difflib.get_close_matches(key, keys, 1) if each != key]:
            return f"did you mean {near[0]}?"
    limit = next(iter(fault.get("ctx", {}).values())) if fault["type"].startswith("less_than") else 0
    if isinstance(value, int | float) and value / 100 < limit <= 1 < value:
        return f"it is a share, so write {value / 100:g} for {value:g}%"
    if fault["loc"][:1] == ("nodes",):
        return "docs/network.md describes a node's table"
    return "`phiq design --help-all` and docs/designing.md list the options"
