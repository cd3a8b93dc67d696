"""Finds the part of a C function's body that can run when its parameter CHANNEL has a given value."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Tokens = Sequence[str]
_CLOSERS = {"(": ")", "{": "}"}


class Reach(NamedTuple):
    tokens: Tokens = ()
    exit: str | None = None
    """The word that ends every path, if one does: return or break."""


def _group_end(tokens: Tokens, at: int) -> int:
    """Return the index just after the bracket that closes the one at `at`."""
    opener, depth = tokens[at], 0
    for end in range(at, len(tokens)):
        depth += (tokens[end] == opener) - (tokens[end] == _CLOSERS[opener])
        if not depth:
            return end + 1
    raise IndexError(opener)


def _statement_end(tokens: Tokens, at: int) -> int:
    word = tokens[at]
    if word == "{":
        return _group_end(tokens, at)
    if word in ("case", "default"):
        return tokens.index(":", at) + 1
    if word == "do":
        return _statement_end(tokens, _statement_end(tokens, at + 1))
    if word in ("if", "switch", "for", "while"):
        end = _statement_end(tokens, _group_end(tokens, at + 1))
        return _statement_end(tokens, end + 1) if word == "if" and "else" in tokens[end : end + 1] else end
    while tokens[at] != ";":
        at = _group_end(tokens, at) if tokens[at] in _CLOSERS else at + 1
    return at + 1


def _statements(tokens: Tokens) -> Iterator[Tokens]:
    at = 0
    while at < len(tokens):
        yield tokens[at : (at := _statement_end(tokens, at))]


def _is_index(word: str) -> bool:
    """Return whether a token is a number or one of phiq's channel macros. Any other name could mean any input."""
    return word.isdigit() or "_CH_" in word


def _truth(condition: Tokens, names: set[str]) -> bool | None:
    """Evaluate a condition for the channel that `names` spell. Returns None if it depends on anything else."""

    def of_term(term: str) -> bool | None:
        found = re.fullmatch(r"CHANNEL ([=!]=) (\w+)", term)
        return (found[2] in names) == (found[1] == "==") if found and _is_index(found[2]) else None

    text = " ".join(condition)
    if re.search(r"\?|\([^)]*(&&|\|\|)", text):
        return None
    options = [[of_term(term) for term in option.split(" && ")] for option in text.split(" || ")]
    return True if any(map(all, options)) else False if all(False in terms for terms in options) else None


def _in_turn(statements: Sequence[Tokens], names: set[str]) -> Reach:
    found: list[str] = []
    for statement in statements:
        tokens, exit = reach(statement, names)
        found += tokens
        if exit:
            return Reach(found, exit)
    return Reach(found)


def _if(statement: Tokens, names: set[str]) -> Reach:
    start = _group_end(statement, 1)
    condition, end = statement[2 : start - 1], _statement_end(statement, start)
    yes, no = reach(statement[start:end], names), reach(statement[end + 1 :] or [";"], names)
    if (truth := _truth(condition, names)) is not None:
        return yes if truth else no
    return Reach([*condition, *yes.tokens, *no.tokens], yes.exit if yes.exit == no.exit else None)


def _switch(statement: Tokens, names: set[str]) -> Reach:
    inner = list(_statements(statement[5:-1]))
    labels = {" ".join(each[1:-1]): at for at, each in enumerate(inner) if each[0] in ("case", "default")}
    if not all(_is_index(label) and " " not in label for label in labels if label):
        return Reach(statement)
    start = next((labels[name] for name in (*names, "") if name in labels), len(inner))
    tokens, exit = _in_turn(inner[start:], names)
    return Reach(tokens, None if "break" in tokens else exit)


def reach(statement: Tokens, names: set[str]) -> Reach:
    """Return the tokens of a statement that can run when CHANNEL has the value that `names` spell.

    Raises LookupError or ValueError for C that it cannot follow.
    """
    word = statement[0]
    if word == "{":
        return _in_turn(list(_statements(statement[1:-1])), names)
    if word == "if":
        return _if(statement, names)
    if " ".join(statement[:5]) == "switch ( CHANNEL ) {":
        return _switch(statement, names)
    if word in ("case", "default"):
        return Reach()
    return Reach(statement, word if word in ("return", "break") else None)
