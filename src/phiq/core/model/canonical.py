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

from phiq.core.model.features import Feature, Raw, Summary
from phiq.core.model.windows.features import Ratio, Signal
from phiq.core.model.windows.window import Motion, Window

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
    | {"target": _WIRING},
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
        "window": design.window and _window(design.window, numbers),
        **_channels_and_fusion(design, numbers),
        "rule": {"kind": design.rule.name, **dict(design.rule)},
    }


def _numbered(part: Signal | Motion, numbers: Mapping[str, int]) -> Form:
    """Return the part's fields, with its input's number in place of the input."""
    return {**dict(part), "input": numbers[part.input.name]}


def _window(window: Window, numbers: Mapping[str, int]) -> Form:
    motions = [_numbered(each, numbers) for each in window.motions]
    return {**dict(window), "trigger": window.trigger and {**dict(window.trigger), "motions": motions}}


def _channels_and_fusion(owner: "Design | Summary", numbers: Mapping[str, int]) -> Form:
    return {
        "channels": [{**dict(c), "feature": _feature(c.feature, numbers)} for c in owner.channels],
        "fusion": {**dict(owner.fusion), "modes": owner.fusion.modes or None},
    }


def _feature(feature: Feature, numbers: Mapping[str, int]) -> Form:
    if isinstance(feature, Summary):
        return {"kind": "summary", "node": feature.node, **_channels_and_fusion(feature, numbers)}
    if isinstance(feature, Raw):
        return {"kind": "raw", "inputs": [numbers[feature.name]]}
    if isinstance(feature, Ratio):
        return {"kind": "ratio", **{key: each and _feature(each, numbers) for key, each in feature}}
    signals = [_numbered(each, numbers) for each in feature.signals]
    return {"kind": "statistic", "name": feature.kind, "number": feature.number, "signals": signals}
