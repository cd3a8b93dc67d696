"""The types of a spec's values, with the ways that people may write each."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field

from phiq.core.model.rules import Debounce


def _as_names(value: object) -> object:
    """Return a list of names from one name, a comma-separated string or a list. Numbers count: a label may be 1."""
    items = value.split(",") if isinstance(value, str) else value
    return [text for item in (items if isinstance(items, list | tuple) else [items]) if (text := str(item).strip())]


def _as_debounce(value: object) -> object:
    if not isinstance(value, str | int | float):
        return value
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*(?:/|of)\s*(\d{1,9})\s*", str(value), re.IGNORECASE)):
        raise ValueError('write it like "3/5", for 3 of the last 5 samples')
    return {"needed": found[1], "window": found[2]}


def _as_costs(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(name): cost for name, cost in value.items()}
    pairs = [item.rpartition("=") for item in str(value).split(",")]
    if not all(name.strip() for name, _, _ in pairs):
        raise ValueError('write it like "Smoke=5,Perfume=2"')
    if len(costs := {name.strip(): cost for name, _, cost in pairs}) < len(pairs):
        raise ValueError("it names a class twice")
    return costs


def rising(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if list(numbers) != sorted(set(numbers)):
        raise ValueError('list them from the lowest up, each once and with a decimal point, like "2.5,6"')
    return numbers


Text = Annotated[str, BeforeValidator(str)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_as_names)]
Bits = Annotated[int, Field(ge=1, le=6)]
Share = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Cost = Annotated[float, Field(ge=1e-6, le=1e6)]
Noise = Annotated[float, Field(ge=0, le=1e9)]


Votes = Annotated[Debounce | None, BeforeValidator(_as_debounce)]
ClassCosts = Annotated[dict[str, Cost], BeforeValidator(_as_costs)]
