"""Reads format 1 of design.json, which holds a two-class design on raw codes. model/canonical.py writes it."""

from typing import Any, Self

from pydantic import ConfigDict, model_validator

from phiq.core.frozen import Frozen
from phiq.core.model.channels import Quantizer
from phiq.core.model.design import Design
from phiq.core.model.fusion import Table
from phiq.core.model.inputs import Input
from phiq.core.model.rules import Argmax, Cusum, Debounce


class _Channel(Input, Quantizer):
    """A channel's input and quantizer, which this format stores as one object."""

    def fields(self) -> dict[str, Any]:
        own, quantizer = ({key: getattr(self, key) for key in part.model_fields} for part in (Input, Quantizer))
        return {"feature": {"input": own}, "quantizer": quantizer}


class StoredDesign(Frozen):
    """The keys that are shaped otherwise than in the model. The rest go to the Design, which checks them."""

    model_config = ConfigDict(extra="allow")
    channels: tuple[_Channel, ...]
    bias: int
    tables: tuple[Table, ...]
    debounce: Debounce | None = None
    cusum: Cusum | None = None
    # These are format 2's, and are refused here.
    fusion: None = None
    rule: None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.debounce and self.cusum:
            raise ValueError("a CUSUM cannot be combined with debouncing")
        return self

    def design(self) -> Design:
        return Design(
            **(self.model_extra or {}),
            channels=[each.fields() for each in self.channels],
            fusion={"bias": [self.bias], "tables": self.tables},
            rule=self.debounce or self.cusum or Argmax(),
        )
