"""Send vectors to a device, and hold its answers to the reference."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from phiq.core import reference
from phiq.core.design import Design, Ints
from phiq.core.errors import DeviceError
from phiq.core.integers import IntType
from phiq.hil.session import REFLASH, Command, Session

logger = logging.getLogger(__name__)

EXAMPLES = 5
_CHUNK = 4096


@dataclass(frozen=True)
class Answer:
    symbols: dict[str, int]
    score: int
    decision: int


@dataclass(frozen=True)
class Mismatch:
    source: str
    """Which vectors it is among: "edges" or "logs"."""
    vector: int
    """Its place among them, counting from 1."""
    codes: dict[str, int]
    readings: dict[str, str]
    """The same input in the log's units."""
    expected: Answer
    actual: Answer

    def __str__(self) -> str:
        lines = [f"Vector {self.vector:,} of the {self.source}:"]
        for name, code in self.codes.items():
            expected, actual = self.expected.symbols[name], self.actual.symbols[name]
            given = f"{name} = {self.readings[name]} (code {code})"
            lines.append(_compared(f"{given}: symbol", expected, actual))
        lines.append(_compared("score", self.expected.score, self.actual.score))
        lines.append(_compared("decision", self.expected.decision, self.actual.decision))
        return "\n".join(lines)


def _compared(what: str, expected: int, actual: int) -> str:
    return f"  {what} {expected}" + ("" if actual == expected else f" expected, but the device says {actual}")


@dataclass(frozen=True)
class Outcome:
    """How one source of vectors fared."""

    source: str
    vectors: int
    mismatches: int
    examples: tuple[Mismatch, ...]


@dataclass(frozen=True)
class Unreached:
    """What no vector should have produced, and so was not checked."""

    symbols: dict[str, tuple[int, ...]]
    decisions: tuple[int, ...]


def unreached(design: Design, *sources: Ints) -> Unreached:
    answers = [reference.answer(design, codes) for codes in sources]

    def absent(count: int, columns: list[Ints]) -> tuple[int, ...]:
        seen = sum((np.bincount(column, minlength=count) for column in columns), np.zeros(count))
        return tuple(np.flatnonzero(seen == 0).tolist())

    symbols = {
        channel.name: missing
        for index, channel in enumerate(design.channels)
        if (missing := absent(channel.levels, [a.symbols[:, index] for a in answers]))
    }
    return Unreached(symbols, absent(2, [a.decision for a in answers]))


def check(session: Session, design: Design, sources: Mapping[str, Ints]) -> Iterator[Outcome]:
    """The sources are one run, for a design may carry state from each vector to the next."""
    expected, start = reference.answer(design, np.vstack(list(sources.values()))), 0
    for source, codes in sources.items():
        yield _check_source(session, design, source, codes, expected[start : start + len(codes)])
        start += len(codes)


def _check_source(session: Session, design: Design, source: str, codes: Ints, right: reference.Answers) -> Outcome:
    mismatches = 0
    examples: list[Mismatch] = []
    for start in range(0, len(codes), _CHUNK):
        logger.info(f"Checking the {source}: {start:,} of {len(codes):,} vectors", extra={"tick": True})
        chunk = codes[start : start + _CHUNK]
        expected, actual = right[start : start + _CHUNK], ask(session, design, chunk)
        wrong = np.flatnonzero(
            (expected.symbols != actual.symbols).any(axis=1)
            | (expected.score != actual.score)
            | (expected.decision != actual.decision)
        )
        mismatches += len(wrong)
        for row in wrong[: EXAMPLES - len(examples)].tolist():
            given = list(zip(design.channels, chunk[row].tolist(), strict=True))
            examples.append(
                Mismatch(
                    source,
                    start + row + 1,
                    {c.name: code for c, code in given},
                    {c.name: f"{c.scale.reading(code):.12g} {c.unit}".rstrip() for c, code in given},
                    _answer(design, expected, row),
                    _answer(design, actual, row),
                )
            )
    return Outcome(source, len(codes), mismatches, tuple(examples))


def _answer(design: Design, answers: reference.Answers, row: int) -> Answer:
    symbols = {c.name: int(z) for c, z in zip(design.channels, answers.symbols[row], strict=True)}
    return Answer(symbols, int(answers.score[row]), int(answers.decision[row]))


def _on_the_wire(kind: IntType) -> str:
    return f"<{'i' if kind.signed else 'u'}{kind.size}"


def ask(session: Session, design: Design, codes: Ints) -> reference.Answers:
    """The device's answers to these vectors."""
    vectors = codes.astype(_on_the_wire(design.code_type), order="C")
    answer = np.dtype(
        [("symbols", "u1", (codes.shape[1],)), ("score", _on_the_wire(design.score_type)), ("decision", "u1")]
    )
    misfit = DeviceError(
        f"{session.link.name}: the firmware's channels or types are not this design's; "
        f"run `phiq generate`, then {REFLASH}"
    )
    identity = session.identity
    batch = min(identity.request_payload // vectors[0].nbytes, identity.reply_payload // answer.itemsize)
    if batch == 0:
        raise misfit
    batches = [vectors[start : start + batch] for start in range(0, len(vectors), batch)]
    replies = session.exchange(Command.VECTORS, [b.tobytes() for b in batches], batch * answer.itemsize)
    if any(len(reply) != len(b) * answer.itemsize for reply, b in zip(replies, batches, strict=True)):
        raise misfit
    table = np.frombuffer(b"".join(replies), answer)
    return reference.Answers(*(table[field].astype(np.int64) for field in ("symbols", "score", "decision")))
