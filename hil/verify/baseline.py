"""Baselines: a good run's decisions and costs, with which later runs are compared."""

import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_value, write_text
from phiq.core.frozen import Frozen
from phiq.core.model.gate import allowed_rise
from phiq.core.words import percent

logger = logging.getLogger(__name__)

MAX_BYTES = 256 << 20
ROWS_SHOWN = 8
RENEW = "if that is intended, record it again with --update-baseline"


class Replayed(Frozen):
    """The decisions on some logs. A key that the user has deleted is None, and is not compared."""

    rows: int | None = Field(default=None, ge=0)
    labels: str | None = None
    """A digest of the rows' labels, which tells other logs from these."""
    error: float | None = None
    balanced_error: float | None = None
    """The mean of the classes' errors, which shows a design that gives up on a rare class."""
    runs: tuple[Annotated[int, Field(ge=0)], ...] | None = None
    """The decisions, run-length encoded: how many rows in turn decide 0, then 1, then 0, and so on."""
    classes: tuple[Annotated[int, Field(ge=0)], ...] | None = None
    """The class of each run, in place of alternating 0 and 1, if any decision is above 1."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.runs is None:
            return self
        if self.rows not in (None, sum(self.runs)) or len(self.classes or self.runs) != len(self.runs):
            raise ValueError("the runs do not add up to the rows")
        return self

    @classmethod
    def of(cls, decision: Ints, truth: Ints | None) -> Self:
        changes = np.flatnonzero(np.diff(decision, prepend=0))
        runs = np.diff(np.r_[0, changes, len(decision)]).tolist()
        classes = [0, *decision[changes].tolist()] if np.any(decision > 1) else None
        plain = cls(rows=len(decision), runs=runs, classes=classes)
        if truth is None:
            return plain
        labels = hashlib.sha256(truth.astype(np.uint8).tobytes()).hexdigest()[:12]
        wrong, sizes = np.bincount(truth, decision != truth), np.bincount(truth)
        balanced = float(np.mean(wrong[sizes > 0] / sizes[sizes > 0]))
        return plain.replace(labels=labels, error=float(np.mean(decision != truth)), balanced_error=balanced)

    def is_of_same_logs(self, now: "Replayed") -> bool:
        rows = self.rows if self.runs is None else sum(self.runs)
        return rows in (None, now.rows) and self.labels in (None, now.labels)

    def worse_figures(self, now: "Replayed") -> Iterator[str]:
        """Yield each figure of a new design that has risen by more than the gate's tolerance."""
        for key in ("error", "balanced_error"):
            old, new = getattr(self, key), getattr(now, key)
            if old is not None and new is not None and new > old + allowed_rise(old):
                yield f"{key.replace('_', ' ')} rose from {old:.3%} to {new:.3%}"

    def other_decisions(self, now: "Replayed") -> Iterator[str]:
        """Yield any rise in the error, and the rows that are now decided otherwise."""
        errors = ""
        if self.error is not None and now.error is not None:
            errors = f"; error was {self.error:.3%} and is {now.error:.3%}"
            if now.error > self.error:
                yield f"error rose from {self.error:.3%} to {now.error:.3%}"
        if self.runs is not None and len(changed := np.flatnonzero(self.decision != (decision := now.decision))):
            rows = ", ".join(f"{row + 1} (now {decision[row]})" for row in changed[:ROWS_SHOWN])
            more = ", ..." if len(changed) > ROWS_SHOWN else ""
            yield f"{len(changed):,} of {len(decision):,} decisions changed, at rows {rows}{more}{errors}"

    @property
    def decision(self) -> Ints:
        assert self.runs is not None
        return np.repeat(self.classes or np.arange(len(self.runs)) % 2, self.runs)


class Baseline(Frozen):
    format: Literal[1] = 1
    board: str
    design_hash: str | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    worst_cycles: int | None = None
    logs: Replayed | None = None
    parts: dict[str, "Baseline"] | None = None
    """In a network, each node's baseline. The other fields are then the fusion centre's."""

    def save(self, path: StrPath) -> None:
        write_text(path, self.model_dump_json(indent=1, exclude_none=True) + "\n")

    def comparable_part(self, node: str | None, board: str, logs: Replayed | None, path: StrPath) -> "Baseline":
        """Return one device's baseline, which must be for the same logs and, if that is known, the same board."""
        if not (own := (self.parts or {}).get(node) if node else self):
            raise InputError(f"{path}: it has no node {node}; record it again with --update-baseline")
        if board and own.board != board:
            raise InputError(f"{path}: it is for {own.board}, not {board}; keep a baseline for each board")
        if own.logs and not (logs and own.logs.is_of_same_logs(logs)):
            size = f", of {own.logs.rows:,} rows" if own.logs.rows else ""
            raise InputError(f"{path}: it was recorded on other logs{size}; give the same --data, or {RENEW}")
        return own

    def regressions(self, now: "Baseline") -> tuple[str, ...]:
        """Return a sentence for each way in which the run `now` is worse than this baseline.

        The same design must give the same decisions, and cost no more. A new design need only err no more.
        """
        is_new = self.design_hash not in (None, now.design_hash)
        if is_new and self.logs and now.logs and None not in (self.logs.error, now.logs.error):
            logger.warning(
                f"the baseline is of design {self.design_hash}, so {now.design_hash} is judged by its figures and its "
                f"budget: error was {percent(self.logs.error)} and is {percent(now.logs.error)}. "
                "Once it is accepted, record it with --update-baseline"
            )
            return tuple(self.logs.worse_figures(now.logs))
        found = []
        for key in () if is_new else ("flash_bytes", "ram_bytes", "worst_cycles"):
            if (old := getattr(self, key)) is not None and (new := getattr(now, key)) is not None and new > old:
                found.append(f"{key} rose from {old:,} to {new:,} (+{new - old:,})")
        if self.logs and now.logs:
            found += self.logs.other_decisions(now.logs)
        elif is_new:
            found.append(f"the design changed from {self.design_hash} to {now.design_hash}")
        return tuple(found)


def load_baseline(path: StrPath) -> Baseline:
    if not Path(path).exists():
        raise InputError(f"{path}: no such file; record it with --update-baseline")
    return read_value(Baseline, path, MAX_BYTES, "restore it, or name a new file")
