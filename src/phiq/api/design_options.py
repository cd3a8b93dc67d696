"""The options that only the designer can honour. A design keeps them, to check a later spec against."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic_core import to_jsonable_python

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_file import load_spec
from phiq.core.formats.spec_tables import ChannelSpec, NodeSpec
from phiq.core.frozen import Frozen
from phiq.core.model.design import Design
from phiq.core.model.labels import names_a_file
from phiq.core.model.setup import Setup
from phiq.core.words import key as match_key

_NEEDED = {"window", "max_false_alarm", "zero", "learn"}  # the flags that other options can need
_READ_BY_GENERATE: dict[type[Frozen], set[str]] = {
    Spec: {*Setup.model_fields, "debounce", "rate", "force", "accept", "channel", "sensor", "nodes"},
    ChannelSpec: {"pin", "sensor", "current_ma"},
    NodeSpec: {"board"},
}


def _text(value: object) -> str:
    """Return an option's value as text. A Python function or distribution is shown as its type's name."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    plain = to_jsonable_python(value, fallback=lambda each: type(each).__name__)
    return plain if isinstance(plain, str) else json.dumps(plain, sort_keys=True, ensure_ascii=False)


def stated_options(spec: Spec) -> Iterator[tuple[str, str, str]]:
    """Yield each stated design option's key, such as `channel.heat.bits`, with its value and its default as text."""
    tables: dict[str, Frozen] = {"": spec}
    tables |= {f"channel.{match_key(name)}.": each for name, each in spec.channel.items()}
    tables |= {f"nodes.{name}.": each for name, each in spec.nodes.items()}
    for place, table in tables.items():
        for key in sorted(table.model_fields_set - _READ_BY_GENERATE[type(table)]):
            default = type(table).model_fields[key].get_default(call_default_factory=True)
            value = getattr(table, key)
            if value and (key == "reference" or (key == "label" and names_a_file(value))):
                value = Path(value).name  # its folder depends on where phiq is run
            yield place + key, _text(value), _text(default)


def made_with(spec: Spec, file: StrPath | None) -> dict[str, tuple[str, ...]]:
    """Return the value of each option that is not at its default, and any value in `file` that a flag overrode."""
    in_file = {}
    with suppress(InputError):  # a file that is valid only with the flags cannot be given again without them
        in_file = {key: value for key, value, _ in stated_options(load_spec(file, {}, spec.in_use & _NEEDED))}
    values = {key: (value, in_file.get(key, value), default) for key, value, default in stated_options(spec)}
    return {key: tuple(dict.fromkeys(each[:2])) for key, each in values.items() if len(set(each)) > 1}


def shown_by(design: Design) -> dict[str, str]:
    """Return the options whose values can be read from a design, with keys and values as in `stated_options`."""
    shown: dict[str, object] = {"name": design.name, "label": design.labels.column}
    for each in design.inputs:
        scale = each.scale
        own = {"unit": each.unit, "gain": scale.gain, "offset": scale.offset, "range": (scale.low, scale.high)}
        shown |= {f"channel.{match_key(each.name)}.{key}": value for key, value in own.items()}
    if design.window:
        shown["window"] = design.window.length
    if design.network:
        shown |= {key: value for key, value in design.network if key != "nodes"}
    return {key: _text(value) for key, value in shown.items()}
