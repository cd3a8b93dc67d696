"""Defines Log, which holds readings in memory, whatever file they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints, blocks
from phiq.core.model.design import Design
from phiq.core.model.inputs import FAULT_SAMPLES, Input, Scale
from phiq.core.model.labels import Labels
from phiq.core.model.setup import SAME_PERIOD
from phiq.core.row_numbers import Lines
from phiq.core.words import date

NO_CLASS = -1
GAP = 5  # A step of so many times the usual one ends a recording.
DROPOUT_CODE = 3
MOST_DROPOUTS = 0.01  # of the rows
DROPOUT_GAP = 1 / 16  # of the greatest code


def without_dropouts(codes: Ints) -> Ints:
    """Remove a few lone codes near 0, far below the rest, as from a loose wire or the first reading after a reset.

    They are too brief to be a fault, and do not show that the sensor can give 0, so that rail is still watched.
    """
    rows = np.flatnonzero(codes <= DROPOUT_CODE)
    if not 0 < len(rows) <= max(MOST_DROPOUTS * len(codes), 1) < len(codes) or codes.min() < 0:
        return codes
    lasts = np.any(rows[FAULT_SAMPLES - 1 :] - rows[: 1 - FAULT_SAMPLES] == FAULT_SAMPLES - 1)
    rest = np.delete(codes, rows)
    return codes if lasts or rest.min() < DROPOUT_GAP * rest.max() else rest


def run_starts(values: Ints | Bools, recordings: Ints) -> Ints:
    """Return the first row of each unbroken run of one value. No run goes on into the next recording."""
    starts = [np.zeros(1, np.int64)]
    for rows in blocks(len(values) - 1):
        changed = (values[1:][rows] != values[rows]) | (recordings[1:][rows] != recordings[rows])
        starts.append(np.flatnonzero(changed) + rows.start + 1)
    return np.concatenate(starts)


class ReferenceLines(NamedTuple):
    """Where a reference's readings are in its file."""

    path: str
    starts: Floats
    """When each reading's interval starts, by the log's clock."""
    lines: Ints


class Visit(NamedTuple):
    """Where a recording was made, for a design that adapts to its site."""

    site: int
    mode: str
    """The name of the kind of running that its file has, which tells a site's modes apart."""


@dataclass(frozen=True)
class Log:
    """Labelled readings, in the order logged. Every reading is finite, or NaN where a design allows missing ones."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    readings: Floats
    """The readings, with a row for each sample and a column for each input."""
    labels: Labels
    classes: Ints
    """Each row's class, or NO_CLASS. A rule steps through an unlabelled row, as a device would, but no rate counts it.

    `classes` and `recordings` may be as narrow as int8, so widen them before multiplying.
    """
    recordings: Ints
    """Each row's recording, counting from 0. Nothing is remembered from one recording to the next."""
    lines: Lines
    """Each row's line in its file, counting from 1."""
    paths: tuple[str, ...] = ()
    """Each recording's file, if it came from one."""
    notes: tuple[str, ...] = ()
    """Whatever was left out or assumed, one sentence each, for the user."""
    unusable: tuple[str, ...] = ()
    """The columns that were left out."""
    times: Floats | None = None
    """Each row's time or NaN, if the log has times. They are seconds, unless the log does not say its unit."""
    dated: bool = False
    """Whether `times` count from 1970."""
    period_ms: float | None = None
    own_periods_ms: Mapping[str, float] = field(default_factory=dict)
    """The period of each sensor that is slower than the log, and is held between its readings."""
    file_periods_ms: Mapping[str, float] = field(default_factory=dict)
    """The period of each file that has one. It is the log's, unless the file clearly has another."""
    stated_rates_hz: Mapping[str, float] = field(default_factory=dict)
    """The rate of each file that states one in place of times, as a sound file does. Its lines are its samples."""
    resampled_from_ms: tuple[float, ...] = ()
    """The periods that some recordings had before they were brought to the log's."""
    unseen_events: int = 0
    """How many events fell between two rows, if this is a faster log as a slower node would have sampled it."""
    converted_from: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The other units that a channel had in some files."""
    streams: tuple[str, ...] = ()
    """The names of the files that make up each recording, if several were joined."""
    adc_bits: int | None = None
    """The width of the log's ADC codes, if a set-up file beside the log gives it."""
    subjects: Ints | None = None
    """Who or what each row was recorded from, counting from 0, if the user said. A recording has one subject."""
    numbers: Floats | None = None
    """For an estimate, each row's target or NaN. `labels.column` names it, and a row with one has class 0."""
    target_unit: str = ""
    reference: ReferenceLines | None = None
    visits: tuple[Visit, ...] = ()
    """Each recording's visit, if the design adapts to its site."""
    scales: Mapping[str, Scale] = field(default_factory=dict)
    """The scales that a design must use, because the readings were zeroed in those codes."""
    unaveraged: "Log | None" = None
    """The log as it was sampled, if each row here is the mean over one of a reference's intervals."""

    @classmethod
    def of(
        cls, names: Sequence[str], readings: Floats, labels: Labels, classes: Ints, recordings: Ints | None = None
    ) -> Self:
        """Make a Log from readings that came from no file."""
        recordings = np.zeros(len(readings), np.int64) if recordings is None else recordings
        lines = np.arange(1, len(readings) + 1)
        return cls(tuple(names), ("",) * len(names), readings, labels, np.asarray(classes, np.int64), recordings, lines)

    @property
    def periods_ms(self) -> tuple[float | None, ...]:
        """Each channel's own period, or None where it is the log's."""
        own = (self.own_periods_ms.get(name, 0) for name in self.names)
        return tuple(each if each > (1 + SAME_PERIOD) * (self.period_ms or 0) else None for each in own)

    @property
    def positive(self) -> Bools:
        return np.asarray(self.classes == 1)

    @property
    def counted(self) -> Bools:
        """A mask of the rows that have a class."""
        return np.asarray(self.classes != NO_CLASS)

    @property
    def files(self) -> Ints:
        """Which file each row came from, counting from 0. With no files, each recording stands for one."""
        if not self.paths:
            return self.recordings
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(path, len(numbers)) for path in self.paths])[self.recordings]

    @property
    def sites(self) -> Ints:
        """Each row's site. A log with no visits is of one site."""
        return np.array([each.site for each in self.visits])[self.recordings] if self.visits else 0 * self.recordings

    @property
    def modes(self) -> Ints:
        """A number for each row's mode."""
        numbers = np.unique([each.mode for each in self.visits], return_inverse=True)[1]
        return numbers[self.recordings] if self.visits else 0 * self.recordings

    def quiet_rows(self, quiet: int) -> Bools:
        """A mask of the rows that a node may adapt on: those of this class, or all in a log with no classes."""
        return np.asarray(self.classes == quiet) if self.counted.any() else ~self.counted

    @property
    def stretches(self) -> Ints:
        """The first row of each unbroken run of one class."""
        return run_starts(self.classes, self.recordings)

    @property
    def seconds(self) -> Floats:
        """Each row's time, from its file's times or else its stated rate, or NaN."""
        if self.times is not None:
            return self.times
        rates = np.array([self.stated_rates_hz.get(path, np.nan) for path in self.paths])
        return np.asarray((np.asarray(self.lines) - 1) / rates[self.recordings])

    @property
    def dates(self) -> tuple[str, str] | None:
        """The log's first and last dates, if it has dates."""
        if not self.dated or self.times is None or np.isnan(self.times).all():
            return None
        return date(np.nanmin(self.times)), date(np.nanmax(self.times))

    def place(self, row: int) -> str:
        return f"{self.paths[self.recordings[row]]}, line {self.lines[row]}" if self.paths else f"row {self.lines[row]}"

    def target_place(self, row: int) -> str:
        """Return the file and line that a row's target was read from."""
        if not (own := self.reference):
            return self.place(row)
        return f"{own.path}, line {own.lines[np.searchsorted(own.starts[1:], self.seconds[row], 'right')]}"

    def without_targets(self, rows: Ints) -> Self:
        """Return the log with no target on these rows, so that no figure counts them."""
        assert self.numbers is not None
        classes, numbers = self.classes.copy(), self.numbers.copy()
        classes[rows], numbers[rows] = NO_CLASS, np.nan
        return replace(self, classes=classes, numbers=numbers)

    def labelled(self) -> Self:
        """Return the log without the rows that have no class."""
        return self if self.counted.all() else self.rows(self.counted)

    def rows(self, rows: Bools | Ints) -> Self:
        kept = {key: getattr(self, key)[rows] for key in ("classes", "recordings", "lines")}
        kept |= {key: own[rows] for key in ("times", "subjects", "numbers") if (own := getattr(self, key)) is not None}
        return replace(self, readings=np.asfortranarray(self.readings[rows]), **kept)

    def split_at(self, starts: Ints) -> Self:
        """Return the log with a recording from each of these rows, which must include where each one begins now."""
        olds, parts = self.recordings[starts], np.searchsorted(starts, np.arange(len(self.classes)), "right") - 1
        paths = tuple(self.paths[k] for k in olds if self.paths)
        return replace(self, recordings=parts, paths=paths, visits=tuple(self.visits[k] for k in olds if self.visits))

    def codes(self, design: Design) -> tuple[Ints, list[str]]:
        """Return the codes that the design's inputs would give, and a note for each input that saturates."""
        return self.scaled(design.inputs)

    def with_range(self, input: Input) -> Input:
        """Return `input` with the least and greatest code that this log has for it."""
        readings = self.readings[:, self.names.index(input.name)]
        codes = without_dropouts(input.scale.codes(readings[~np.isnan(readings)]))
        return input.replace(logged=(int(codes.min()), int(codes.max())))

    def scaled(self, inputs: Sequence[Input]) -> tuple[Ints, list[str]]:
        codes = np.empty((len(self.readings), len(inputs)), dtype=np.int64, order="F")
        notes = []
        for index, each in enumerate(inputs):
            readings, scale = self.readings[:, self.names.index(each.name)], each.scale
            exact = scale.unclipped(readings)
            beyond = np.count_nonzero(exact < scale.low) + np.count_nonzero(exact > scale.high)
            codes[:, index] = np.fmin(np.clip(exact, scale.low, scale.high, out=exact), scale.ceiling, out=exact)
            if beyond:
                low, high = sorted((scale.reading(scale.low), scale.reading(scale.high)))
                share = f"{beyond:,} of {len(readings):,} readings"
                notes.append(f"{each.name}: {share} lie outside {low:g}..{high:g} and saturate")
        return codes, notes
