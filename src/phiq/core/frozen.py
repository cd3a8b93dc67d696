"""The base of every value that phiq stores: immutable, and validated when made."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict

Part = TypeVar("Part")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def replace(self, **changes: object) -> Self:
        """Return a copy with some fields changed, validated again."""
        return type(self).model_validate({**dict(self), **changes})


def swapped(value: Any, kind: type[Part], change: Callable[[Part], Part]) -> Any:
    """Return a Frozen value, or a tuple of them, with `change` applied to each `kind` in it, at any depth."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, tuple):
        return tuple(swapped(each, kind, change) for each in value)
    if isinstance(value, Frozen):
        return value.replace(**{key: swapped(each, kind, change) for key, each in value})
    return value
