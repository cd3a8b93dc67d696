"""Format 1 of design.json, and its hash. Flashed boards, stored calibrations and packets all carry that hash.

FROZEN: no key, default or order here may change. Ranges and consistency are the model's to check.
"""

import hashlib
import json
from typing import Any

from pydantic import ConfigDict

from phiq.core.frozen import Frozen
from phiq.core.model.labels import Labels
from phiq.core.model.provenance import Provenance
from phiq.core.model.rules import Cusum, Debounce, Hysteresis
from phiq.core.model.setup import Setup

_UNHASHED: dict[str, Any] = dict.fromkeys(("name", "labels", "setup", "made"), True) | {
    "channels": {"__all__": {"name", "unit", "pin", "sensor", "logged"}},
    "network": {
        "payload_bytes": True,
        "spreading_factor": True,
        "region": True,
        "nodes": {"__all__": {"name", "board"}},
    },
}


class _Stored(Frozen):
    model_config = ConfigDict(from_attributes=True)


class _Scale(_Stored):
    gain: float = 1.0
    offset: float = 0.0
    low: int
    high: int
    missing: int | None = None


class _Dither(_Stored):
    interval: int
    symbol: int
    chance: int


class _Channel(_Stored):
    name: str
    unit: str = ""
    scale: _Scale
    thresholds: tuple[int, ...]
    symbols: tuple[int, ...]
    dither: _Dither | None = None
    pin: str | int | None = None
    sensor: str | None = None
    logged: tuple[int, int] | None = None


class _Table(_Stored):
    channels: tuple[int, ...]
    scores: tuple[int, ...]


class _Debounce(_Stored):
    needed: int
    window: int


class _Cusum(_Stored):
    offset: int
    limit: int


class _Node(_Stored):
    name: str
    board: str | None = None
    channels: tuple[int, ...]
    quiet: tuple[int, ...] | None = None


class _Network(_Stored):
    nodes: tuple[_Node, ...]
    batch: int = 1
    heartbeat: int = 60
    payload_bytes: int = 51
    spreading_factor: int = 7
    region: str | None = None


class _Part(_Stored):
    tag: int
    node: int | None = None


class StoredDesign(_Stored):
    """A design in format 1, made from a file's content or from a Design.

    The fields outside the hash use the model's classes, and may gain optional keys.
    """

    name: str
    labels: Labels = Labels()
    channels: tuple[_Channel, ...]
    bias: int
    tables: tuple[_Table, ...]
    debounce: _Debounce | None = None
    cusum: _Cusum | None = None
    network: _Network | None = None
    part: _Part | None = None
    setup: Setup = Setup()
    made: Provenance | None = None

    @classmethod
    def of(cls, design: Any) -> "StoredDesign":
        fields = dict(design)
        fusion, rule = fields.pop("fusion"), fields.pop("rule")
        if isinstance(rule, Debounce | Cusum):
            fields[rule.name] = rule
        return cls(**fields, bias=fusion.bias[0], tables=fusion.tables)

    @property
    def hash(self) -> str:
        hashed = self.model_dump(exclude=_UNHASHED, exclude_defaults=True)
        return hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:8]


def _take(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: fields.pop(key) for key in keys if key in fields}


def channel_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a Channel, with any format 1 keys in `given` merged into them."""
    fields = dict(given)
    if changes := _take(fields, "name", "unit", "scale", "pin", "sensor", "logged"):
        fields["feature"] = {"input": dict(dict(fields.get("feature", {})).get("input", {})) | changes}
    if changes := _take(fields, "thresholds", "symbols", "dither"):
        fields["quantizer"] = dict(fields.get("quantizer", {})) | changes
    return fields


def design_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a Design, with any format 1 keys in `given` merged into them."""
    fields = dict(given)
    if changes := _take(fields, "bias", "tables"):
        bias = {"bias": [changes["bias"]]} if "bias" in changes else {}
        fields["fusion"] = dict(fields.get("fusion", {})) | changes | bias
    if changes := _take(fields, "debounce", "cusum"):
        kinds: dict[str, type[Frozen]] = {"debounce": Debounce, "cusum": Cusum}
        old = fields.pop("rule", None)
        stated = {key: changes.get(key, old if isinstance(old, kind) else None) for key, kind in kinds.items()}
        if len(rules := [kinds[key].model_validate(rule) for key, rule in stated.items() if rule is not None]) > 1:
            raise ValueError("a CUSUM cannot be combined with debouncing")
        if isinstance(old, Hysteresis):
            if rules:
                raise ValueError("hysteresis or a hold cannot be combined with debouncing or a CUSUM")
            rules = [old]
        fields |= {"rule": rules[0]} if rules else {}
    return fields
