"""Turns a log into the columns that a design chooses from: its inputs' codes, or a window's features."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Bools, Ints
from phiq.core.formats.spans import AUTO
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_tables import ChannelSpec
from phiq.core.log import Log
from phiq.core.model.features import as_input
from phiq.core.model.inputs import Input
from phiq.core.model.provenance import LengthTrial
from phiq.core.words import count
from phiq.designer.anomaly.problem import likely_faults, most_glitches
from phiq.designer.network.nodes import on_nodes
from phiq.designer.problem.folds import is_sorted
from phiq.designer.problem.options import NodeLimits
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.scales import choose_scales
from phiq.designer.problem.target import without_wild_rows
from phiq.designer.problem.trace import Timeline
from phiq.designer.problem.wild import without_glitches
from phiq.designer.robustness.noise import with_noise
from phiq.designer.windows.auto import choose_length
from phiq.designer.windows.problem import Windows, make_windows

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    log: Log
    """A row for each decision, including those with no class."""
    rows: Sample
    """The rows that have a class, each with its place in `log`."""
    spec: Spec
    """The spec, with the window's length if phiq chose it."""
    inputs: list[Input]
    nodes: tuple[NodeLimits, ...]
    bits: Sequence[int]
    """The most bits for each column."""
    noise: tuple[float, ...]
    """The noise that is still to be allowed for on each column, in codes."""
    shuffled: bool = False
    windows: Windows | None = None
    """Set for a design with a window. Each row is then a window, and each input a feature."""
    lengths: tuple[LengthTrial, ...] | None = None
    """The window lengths that were tried, if phiq chose the length."""
    faults: Ints | None = None
    """The rows of `log` that were left out of an anomaly design as likely faults."""

    @property
    def overlap(self) -> int:
        """The number of rows that share a sample."""
        return self.windows.overlap if self.windows else 1

    def timeline(self) -> Timeline:
        log = self.log
        codes = log.readings.astype(np.int64) if self.windows else log.scaled(self.inputs)[0]
        if self.faults is not None:  # each repeats the row before it, or a rule would hold its alarm on normal rows
            codes = codes[np.maximum.accumulate(np.where(np.isin(rows := np.arange(len(codes)), self.faults), 0, rows))]
        every = Sample(codes, log.classes.clip(min=0), np.ones(len(codes)), np.isnan(log.readings))
        return Timeline(every, log.recordings)


def columns_of(log: Log, spec: Spec) -> Columns:
    offered = (*log.names, *log.unusable)
    log, nodes = on_nodes(log, spec)
    if log.numbers is not None:
        log = without_wild_rows(log, single_readings=not spec.window)
    elif not spec.window:  # in a waveform, a wild reading may be the very thing to find
        log = without_glitches(log, most_glitches(spec))
    columns = _of_readings(log, spec, spec.channel_specs(log.names, offered), nodes)
    if spec.window:
        columns = _of_windows(columns)
    elif is_sorted(columns.rows.codes, columns.rows.classes):
        order = np.random.RandomState(spec.seed % 2**32).permutation(len(columns.rows))
        columns = replace(columns, rows=columns.rows.rows(order), shuffled=True)
    if spec.anomaly and spec.contamination:
        faulty = likely_faults(columns.rows.readings, spec.contamination, spec.seed)
        logger.warning(f"left out {count(int(faulty.sum()), 'window' if spec.window else 'row')} as likely faults")
        columns = replace(columns, rows=columns.rows.rows(~faulty), faults=columns.rows.rows(faulty).place)
    return columns


def _of_readings(log: Log, spec: Spec, specs: Sequence[ChannelSpec], nodes: tuple[NodeLimits, ...]) -> Columns:
    labelled, missing = _filled_in(log, spec)
    inputs, noise = _inputs(labelled, specs), tuple(map(spec.noise_of, log.names))
    # Noisy readings are normal too, so an anomaly design's cap must hold on them. An estimate's windows are not varied.
    if (spec.anomaly or (spec.target and spec.window)) and any(noise):
        log, noise = with_noise(log, inputs, noise, spec.seed), (0,) * len(noise)
        labelled = _filled_in(log, spec)[0]
    codes, notes = labelled.scaled(inputs)
    for note in notes:
        logger.warning(note)
    rows = Sample(codes, labelled.classes, np.ones(len(codes)), missing, np.flatnonzero(log.counted), labelled.numbers)
    return Columns(log, rows, spec, inputs, nodes, [each.bits or spec.usual_bits for each in specs], noise)


def _of_windows(readings: Columns) -> Columns:
    """Return the features of the readings' windows. Each has the fewest bits of its inputs, and their noise."""
    log, spec, lengths = readings.log, readings.spec, None
    codes = log.scaled(readings.inputs)[0]
    if spec.window == AUTO:
        length, lengths = choose_length(log, readings.inputs, codes, spec, readings.nodes)
        spec = spec.with_window(length)
    windows = make_windows(log, readings.inputs, codes, spec, readings.nodes)
    labelled, own_bits = windows.log.labelled(), dict(zip(log.names, readings.bits, strict=True))
    values, place = labelled.readings.astype(np.int64), np.flatnonzero(windows.log.counted)
    rows, inputs = (
        Sample(values, labelled.classes, np.ones(len(values)), None, place, labelled.numbers),
        [*map(as_input, windows.features)],
    )
    bits = [min(own_bits[each.name] for each in feature.inputs) for feature in windows.features]
    return Columns(windows.log, rows, spec, inputs, windows.nodes, bits, (0,) * len(bits), False, windows, lengths)


def _inputs(log: Log, specs: Sequence[ChannelSpec]) -> list[Input]:
    scales = choose_scales(log, {n: s.scale for n, s in zip(log.names, specs, strict=True) if s.scale})
    return [
        each.wire(Input(name=name, unit=each.unit or unit, scale=scale), whole=not each.pin or not np.any(readings % 1))
        for name, unit, scale, each, readings in zip(log.names, log.units, scales, specs, log.readings.T, strict=True)
    ]


def _filled_in(log: Log, spec: Spec) -> tuple[Log, Bools | None]:
    """Return the rows that have a class, with each empty cell filled from its column, and a mask of those."""
    log = log.labelled()
    if not (spec.keeps_incomplete_rows and (missing := np.isnan(log.readings)).any()):
        return log, None
    readings, rng = log.readings.copy(order="F"), np.random.default_rng(spec.seed)
    for column, empty in zip(readings.T, missing.T, strict=True):
        column[empty] = rng.choice(column[~empty], empty.sum())
    return replace(log, readings=readings), missing
