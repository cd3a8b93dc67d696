"""A design's canonical form, which design.json stores, and the hash of that form. docs/protocol.md defines both.

Flashed boards, stored calibrations and packets carry the hash, so the form of an existing design must never change.
The form uses the names, order and defaults of the model's own fields. A new field must therefore be None in every
design that does not use it. tests/test_stored.py holds the model to that.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from phiq.core.model.channels import Channel
from phiq.core.model.features import Raw, Summary
from phiq.core.model.fusion import Fusion
from phiq.core.model.inputs import Input
from phiq.core.model.windows.features import Ratio, Signal, Statistic
from phiq.core.model.windows.window import Motion, Trigger, Window

if TYPE_CHECKING:
    from phiq.core.model.design import Design

Form = dict[str, Any]
_ANY = TypeAdapter[Any](Any)
_WIRING = {"name", "unit", "pin", "sensor", "logged"}
_RADIO = dict.fromkeys(("payload_bytes", "spreading_factor", "region"), True)
_NOTES: Form = dict.fromkeys(("name", "labels", "setup", "made"), True) | {
    "network": _RADIO | {"nodes": {"__all__": {"name", "board"}}}
}
_UNHASHED: dict[int, Form] = {
    1: _NOTES | {"channels": {"__all__": _WIRING}},
    2: _NOTES
    | {"inputs": {"__all__": _WIRING}, "window": {"rate_hz"}, "channels": {"__all__": {"feature": {"node"}}}}
    | {"target": _WIRING, "learn": {"modes"}},
}


def form_of(design: "Design") -> Form:
    """Return the design as plain JSON values, with the keys of its format. A key that it does not use is None."""
    form: Form = _ANY.dump_python(_arranged(design), mode="json")
    return form


def hash_of(design: "Design") -> str:
    """Return eight hex digits of the SHA-256 of those keys that affect a decision."""
    version = design.format
    form = _ANY.dump_python(_arranged(design), mode="json", exclude=_UNHASHED[version], exclude_defaults=version == 1)
    if version == 1:
        text = json.dumps(without_nulls(form), sort_keys=True)
    else:
        text = json.dumps({"format": version, **without_nulls(form)}, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def without_nulls(value: Any) -> Any:
    """Return a copy of a JSON value without the keys that are None, at any depth."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def _arranged(design: "Design") -> Form:
    """Return the design's fields in the order of its format. Those that the format does not reshape pass through."""
    head = _format_1(design) if design.format == 1 else _format_2(design)
    return head | {key: value for key, value in design if key not in (*head, "fusion", "rule")}


def _format_1(design: "Design") -> Form:
    channels = [
        {"name": c.name, "unit": c.unit, "scale": c.scale, **dict(c.quantizer), **dict(c.feature.inputs[0])}
        for c in design.channels
    ]
    return {
        "name": design.name,
        "labels": design.labels,
        "channels": channels,
        "bias": design.fusion.bias[0],
        "tables": design.fusion.tables,
        **{name: design.rule if design.rule.name == name else None for name in ("debounce", "cusum")},
    }


def _format_2(design: "Design") -> Form:
    numbers = {each.name: number for number, each in enumerate(design.inputs)}
    return {
        "name": design.name,
        "labels": {"column": design.labels.column, "classes": design.labels.classes},
        "inputs": design.inputs,
        "window": _stored(design.window, numbers),
        "channels": _stored(design.channels, numbers),
        "fusion": _stored(design.fusion, numbers),
        "rule": {"kind": design.rule.name, **dict(design.rule)},
    }


def _stored(part: object, numbers: Mapping[str, int]) -> object:
    """Return a part of a design as format 2 stores it, with each input's number in place of the input."""
    match part:
        case tuple():
            return [_stored(each, numbers) for each in part]
        case Input():
            return numbers[part.name]
        case Raw():
            return {"kind": "raw", "inputs": [numbers[part.name]]}
        case Statistic():
            signals = _stored(part.signals, numbers)
            return {"kind": "statistic", "name": part.kind, "number": part.number, "signals": signals}
        case Fusion():
            return {**dict(part), "modes": part.modes or None}
        case Ratio():
            return {"kind": "ratio"} | {key: _stored(each, numbers) for key, each in part}
        case Summary():
            return {"kind": "summary"} | {key: _stored(each, numbers) for key, each in part}
        case Channel() | Signal() | Window() | Trigger() | Motion():
            return {key: _stored(each, numbers) for key, each in part}
    return part
