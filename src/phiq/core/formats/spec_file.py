"""Reading a Spec from a TOML file, from flags, or from both."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from phiq.core.errors import InputError, first_fault
from phiq.core.files import StrPath, read_text
from phiq.core.formats.spec import ChannelSpec, NodeSpec, Spec, twins
from phiq.core.model.limits import Limits
from phiq.core.model.setup import Battery, Budget

MAX_BYTES = 1 << 20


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


def load_spec(path: StrPath | None, options: Mapping[str, Any]) -> Spec:
    """The spec in the file, if any, with `options` laid over it. An option that is None was not given."""
    stored: dict[str, Any] = {}
    if path is not None:
        content = read_toml(path)
        if pair := twins(content, _option):
            raise InputError(f"{path}: {pair} are the same option; delete one")
        stored = {_option(key): value for key, value in content.items()}
    given = {key: value for key, value in options.items() if value is not None}
    try:
        return Spec.model_validate(stored | given)
    except ValidationError as error:
        place = error.errors()[0]["loc"][:1]
        source = "option" if path is None or (place and place[0] in given) else f"{path}:"
        keys = [key for model in (Spec, ChannelSpec, NodeSpec, Budget, Battery, Limits) for key in model.model_fields]
        stray = error.errors()[0]["type"] == "extra_forbidden" and str(error.errors()[0]["loc"][-1])
        near = [key for key in difflib.get_close_matches(stray or "", keys, 1) if key != stray]
        remedy = f"did you mean {near[0]}?" if near else "`phiq design --help` and docs/designing.md list the options"
        if place == (stray,) and stray in NodeSpec.model_fields:
            remedy = "it belongs in a node's table, under [nodes.NAME]"
        raise InputError(f"{source} {first_fault(error)}; {remedy}") from error
