"""Finds the part of a C function's body that can run when its parameter CHANNEL has a given value."""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

_CLOSERS = {"(": ")", "{": "}"}


class Reach(NamedTuple):
    tokens: Sequence[str] = ()
    exit: str | None = None
    """The word that ends every path, if one does: return or break."""
    label: str | None = None
    """The value of a case label. It is empty for the default."""


def _until(source: deque[str], end: str) -> list[str]:
    """Take the tokens up to `end`, passing over any in brackets. `end` is taken too, but not returned."""
    taken = []
    while (token := source.popleft()) != end:
        taken += [token, *_until(source, _CLOSERS[token]), _CLOSERS[token]] if token in _CLOSERS else [token]
    return taken


def _takes(source: deque[str], token: str) -> bool:
    """Take this token if it comes next, and return whether it did."""
    return source[0] == token and bool(source.popleft())


def _is_index(word: str) -> bool:
    """Return whether a token is a number or one of phiq's channel macros. Any other name could mean any input."""
    return word.isdigit() or "_CH_" in word


def _truth(condition: Sequence[str], names: set[str]) -> bool | None:
    """Evaluate a condition for the channel that `names` spell. Returns None if it depends on anything else."""

    def of_term(term: str) -> bool | None:
        found = re.fullmatch(r"CHANNEL ([=!]=) (\w+)", term)
        return (found[2] in names) == (found[1] == "==") if found and _is_index(found[2]) else None

    text = " ".join(condition)
    if re.search(r"\?|\([^)]*(&&|\|\|)", text):
        return None
    options = [[of_term(term) for term in option.split(" && ")] for option in text.split(" || ")]
    return True if any(map(all, options)) else False if all(False in terms for terms in options) else None


def _block(source: deque[str], names: set[str]) -> list[Reach]:
    statements = []
    while not _takes(source, "}"):
        statements.append(reach(source, names))
    return statements


def _in_turn(statements: Sequence[Reach]) -> Reach:
    found: list[str] = []
    for each in statements:
        found += each.tokens
        if each.exit:
            return Reach(found, each.exit)
    return Reach(found)


def _switch(head: list[str], body: list[Reach], names: set[str]) -> Reach:
    labels = {each.label: at for at, each in enumerate(body) if each.label is not None}
    if head != ["CHANNEL"] or not all(_is_index(label) and " " not in label for label in labels if label):
        return Reach(["switch", *head, *(token for each in body for token in each.tokens)])
    start = next((labels[name] for name in (*names, "") if name in labels), len(body))
    tokens, exit, _ = _in_turn(body[start:])
    return Reach(tokens, None if "break" in tokens else exit)


def reach(source: deque[str], names: set[str]) -> Reach:
    """Take one statement, and return its tokens that can run when CHANNEL has the value that `names` spell.

    Raises LookupError for C that it cannot follow.
    """
    if _takes(source, "{"):
        return _in_turn(_block(source, names))
    if (word := source[0]) not in ("case", "default", "do", "if", "switch", "for", "while"):
        return Reach(_until(source, ";"), word if word in ("return", "break") else None)
    source.popleft()
    if word in ("case", "default"):
        return Reach(label=" ".join(_until(source, ":")))
    head = _until(source, ")") if word != "do" and _takes(source, "(") else []
    if word == "switch" and _takes(source, "{"):
        return _switch(head, _block(source, names), names)
    body = reach(source, names)
    if word != "if":
        return Reach([word, *head, *body.tokens, *(_until(source, ";") if word == "do" else ())])
    other = reach(source, names) if _takes(source, "else") else Reach()
    if (truth := _truth(head, names)) is not None:
        return body if truth else other
    return Reach([*head, *body.tokens, *other.tokens], body.exit if body.exit == other.exit else None)
