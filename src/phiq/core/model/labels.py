"""The classes, by the log's own words for them."""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field

from phiq.core.errors import InputError
from phiq.core.frozen import Frozen
from phiq.core.words import key

MAX_CLASSES = 32
SPAN_SUFFIXES = (".txt", ".csv", ".tsv", ".lab", ".xlsx", ".labels")
_Words = Annotated[tuple[str, ...], Field(min_length=1)]


def names_a_file(label: str) -> bool:
    """Whether what the user gave as the label is a file of spans, and not a column."""
    return label.lower().endswith(SPAN_SUFFIXES) or ("." in label and os.path.isfile(label))  # noqa: PTH113


class Labels(Frozen):
    """The log's label column, and the values in it that mean each decision."""

    column: str = "label"
    negative: _Words = ("0",)
    positive: _Words = ("1",)
    others: tuple[_Words, ...] | None = Field(default=None, max_length=MAX_CLASSES - 2)
    """The label values that mean decisions 2 and up."""

    @classmethod
    def of(cls, column: str, classes: Sequence[Sequence[str]]) -> Self:
        return cls(column=column, negative=classes[0], positive=classes[1], others=classes[2:] or None)

    @classmethod
    def of_levels(cls, column: str, levels: Sequence[float]) -> Self:
        """Name an estimator's levels, given in the target's unit. With none, the second name is never decided."""
        if not levels:
            return cls(column=column)
        shown = [f"{level:.12g}" for level in levels]
        names = [f"below {shown[0]}", *(f"{low} to {high}" for low, high in pairwise(shown)), f"{shown[-1]} or more"]
        return cls.of(column, [[name] for name in names])

    @property
    def classes(self) -> tuple[tuple[str, ...], ...]:
        return self.negative, self.positive, *(self.others or ())

    @property
    def names(self) -> tuple[str, ...]:
        """Return each class's name: its label values, joined by |."""
        return tuple("|".join(words) for words in self.classes)

    def number_of(self, word: str, option: str) -> int:
        """Return the class that has this name or label value. `option` names it in the error."""
        for number, (name, words) in enumerate(zip(self.names, self.classes, strict=True)):
            if key(word) in map(key, (name, *words)):
                return number
        raise InputError(f"{option} names {word!r}, but the classes are {', '.join(self.names)}")

    @property
    def alarm_question(self) -> str:
        """Return the request to say which classes raise the alarm, for when their names do not show it."""
        setting = (
            "list them with --alarm-classes, or as alarm_classes"
            if self.others
            else "choose with --positive, or as positive"
        )
        return f"the names {', '.join(self.names)} do not say which should raise the alarm; {setting} in the spec"

    @property
    def titles(self) -> tuple[str, ...]:
        """Return each class's name for use in a sentence, such as "label = 1", since a bare 1 would say nothing."""
        column = f"{self.column} = " if self.column else ""
        return tuple(column + " or ".join(words) for words in self.classes)
