"""Sends vectors to a device, and compares its answers with the reference."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.formats import packets
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.rules import listed_scores, shown_score
from phiq.core.reference.windowing import stream
from phiq.hil.transport.device import Device, Timing
from phiq.hil.transport.session import Unsupported
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.diagnosis import Suspect, diagnose, diagnose_stream

logger = logging.getLogger(__name__)

EXAMPLES = 5


@dataclass(frozen=True)
class Answer:
    symbols: dict[str, int]
    score: int
    decision: int
    scores: tuple[int, ...] = ()
    """Each class's score, if there are more than two classes. `score` is then the decided class's."""
    estimate: float | None = None
    """An estimator's number, in the target's unit. `score` is the same in its codes, and there are no symbols."""
    outside: bool | None = None
    """Whether an estimator had a reading outside the logged range."""

    @classmethod
    def of(cls, design: Design, answers: reference.Answers, row: int) -> "Answer":
        decision = int(answers.decision[row])
        if design.target and answers.outside is not None:
            code = int(answers.estimate[row])
            return cls({}, code, decision, (), design.target.scale.reading(code), bool(answers.outside[row]))
        symbols = {c.name: int(z) for c, z in zip(design.channels, answers.symbols[row], strict=True)}
        scores = answers.scores[[row]]
        score = int(shown_score(scores, answers.decision[[row]])[0])
        return cls(symbols, score, decision, tuple(listed_scores(scores)[0].tolist()))


@dataclass(frozen=True)
class Mismatch:
    source: str
    """The kind of vectors that the mismatch is in, such as "edges" or "logs"."""
    vector: int
    """The vector's number within its source, counting from 1."""
    codes: dict[str, int]
    readings: dict[str, str]
    """The codes, converted to the log's units."""
    expected: Answer
    actual: Answer

    def __str__(self) -> str:
        lines = [f"Vector {self.vector:,} of the {self.source}:"]
        for name, code in self.codes.items():
            expected, actual = self.expected.symbols.get(name), self.actual.symbols.get(name)
            given = f"{name} = {self.readings[name]} (code {code})"
            lines.append(f"  {given}" if expected is None else _compared(f"{given}: symbol", expected, actual))
        if self.expected.estimate is None:
            lines.append(_compared("score", *(each.scores or each.score for each in (self.expected, self.actual))))
        else:
            lines.append(_compared("estimate", self.expected.estimate, self.actual.estimate))
            lines.append(_compared("outside the logged range:", self.expected.outside, self.actual.outside))
        lines.append(_compared("decision", self.expected.decision, self.actual.decision))
        return "\n".join(lines)


def _compared(what: str, expected: object, actual: object) -> str:
    return f"  {what} {expected}" + ("" if actual == expected else f" expected, but the device says {actual}")


@dataclass
class Outcome:
    """The results so far for one source of vectors."""

    source: str
    vectors: int = 0
    mismatches: int = 0
    samples: int = 0
    """The number of samples streamed, for a source of waveforms."""
    examples: list[Mismatch] = field(default_factory=list)
    timing: Timing = field(default_factory=Timing)
    finished: bool = False


class Checker:
    """Compares a device's answers with the reference. Its results stay readable if the link fails."""

    def __init__(self, program: Program, seed: int) -> None:
        self.program, self.design, self.seed = program, program.design.on_values, seed
        self.outcomes: list[Outcome] = []
        self.runs: list[dict[int, bytes]] = []
        """The packets that a node sent after each restart, by sample number."""
        self.values: dict[str, Ints] = {}
        """The feature values of the windows in each source of waveforms."""
        self._outright: Suspect | None = None
        self._evidence: list[tuple[Ints, reference.Answers, reference.Answers]] = []

    def check(self, device: Device, source: str, codes: Ints) -> None:
        """Restart the device from the seed, send one source's vectors, and record the mismatches."""
        design, outcome = self.design, Outcome(source)
        self.outcomes.append(outcome)
        whole = reference.answer(design, codes, self.seed) if self.program.stateful else None
        for start, actual in device.run(codes, self.seed):
            logger.info(f"Checking the {source}: {start:,} of {len(codes):,} vectors", extra={"tick": True})
            rows = slice(start, start + len(actual.decision))
            chunk = codes[rows].astype(np.int64)
            expected = whole[rows] if whole else reference.answer(design, chunk)
            self._compare(outcome, chunk, expected, actual)
        if source == "packets" and whole and not outcome.mismatches:
            self._check_packets(device, outcome, codes)
        outcome.timing, outcome.finished = device.timing, True

    def _compare(self, outcome: Outcome, codes: Ints, expected: reference.Answers, actual: reference.Answers) -> None:
        design, start = self.design, outcome.vectors
        symbols = expected.symbols[:, : actual.symbols.shape[1]]  # an estimator reports none
        differs = (symbols != actual.symbols).any(axis=1) | (expected.scores != actual.scores).any(axis=1)
        wrong = np.flatnonzero(differs | (expected.decision != actual.decision) | (expected.outside != actual.outside))
        if start == 0 or (len(wrong) and outcome.mismatches == 0):
            self._evidence.append((codes, expected, actual))
        outcome.vectors, outcome.mismatches = start + len(codes), outcome.mismatches + len(wrong)
        for row in wrong[: EXAMPLES - len(outcome.examples)].tolist():
            given = list(zip(design.inputs, codes[row].tolist(), strict=True))
            named = {each.name: code for each, code in given}
            readings = {each.name: f"{each.scale.show(code)} {each.unit}".rstrip() for each, code in given}
            answers = Answer.of(design, expected, row), Answer.of(design, actual, row)
            outcome.examples.append(Mismatch(outcome.source, start + row + 1, named, readings, *answers))

    def check_waves(self, device: Device, source: str, recordings: Sequence[Ints]) -> None:
        """Stream recordings, and check each window as one vector. Stops at the first with wrong windows or features."""
        self.outcomes.append(outcome := Outcome(source))
        total, values = sum(map(len, recordings)), [np.empty((0, len(self.design.channels)), np.int64)]
        for number, codes in enumerate(recordings, 1):
            logger.info(f"Streaming the {source}: {outcome.samples:,} of {total:,} samples", extra={"tick": True})
            actual = device.stream(codes, due := stream(self.program.design, codes), self.seed)
            outcome.samples, outcome.timing = outcome.samples + len(actual.latest), outcome.timing + device.timing
            if suspect := diagnose_stream(self.design, due, actual, f"recording {number:,} of the {source}"):
                outcome.vectors, outcome.mismatches = outcome.vectors + 1, outcome.mismatches + 1
                self._outright = self._outright or suspect
                break
            values.append(due.values[: len(actual.ends)])
            self._compare(outcome, values[-1], due.answers[: len(actual.ends)], actual.answers)
        self.values[source], outcome.finished = np.vstack(values), True

    def _check_packets(self, device: Device, outcome: Outcome, codes: Ints) -> None:
        self._compare_packets(device, outcome, codes, 0)
        try:
            self._compare_packets(device, outcome, making.packet_a_sample(self.design, 24), 0x10000 - 12)
        # The node cannot start from a given sequence number, so it must count up into the second byte.
        except Unsupported:
            with suppress(Unsupported):
                self._compare_packets(device, outcome, making.packet_a_sample(self.design, 260), 0)

    def _compare_packets(self, device: Device, outcome: Outcome, codes: Ints, sequence: int) -> None:
        symbols = reference.sent(self.design, codes, self.seed).tolist()
        expected = dict(packets.send(self.program, symbols, sequence))
        self.runs.append(actual := dict(device.packets(codes, self.seed, sequence)))
        wrong = sorted(row for row in expected.keys() | actual.keys() if expected.get(row) != actual.get(row))
        if wrong and not outcome.mismatches:
            right, sent = (each.get(wrong[0], b"").hex() or "nothing" for each in (expected, actual))
            outcome.mismatches = len(wrong)
            self._outright = Suspect("packet", f"the packing: at sample {wrong[0] + 1:,} it sent {sent}, not {right}")

    @property
    def suspect(self) -> Suspect | None:
        if not any(outcome.examples for outcome in self.outcomes):
            return self._outright
        codes, expected, actual = zip(*self._evidence, strict=True)
        return diagnose(self.design, np.vstack(codes), _joined(expected), _joined(actual))


def _joined(parts: Sequence[reference.Answers]) -> reference.Answers:
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return reference.Answers(*(np.concatenate(each) for each in fields if each[0] is not None))
