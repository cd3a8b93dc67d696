"""Turns a log into the columns that a design chooses from: its inputs' codes, or a window's features."""

import logging
from dataclasses import replace

import numpy as np

from phiq.core.arrays import Bools
from phiq.core.formats.spans import AUTO
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.inputs import Input
from phiq.designer.network.nodes import on_nodes
from phiq.designer.problem.folds import is_sorted
from phiq.designer.problem.options import NodeLimits
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.scales import choose_scales
from phiq.designer.problem.wild import without_glitches, without_wild_targets
from phiq.designer.robustness.noise import with_noise
from phiq.designer.search.columns import Columns
from phiq.designer.search.prices import Prices
from phiq.designer.windows.auto import choose_length
from phiq.designer.windows.problem import make_windows

logger = logging.getLogger(__name__)


def columns_of(log: Log, spec: Spec, most_glitches: float = 1, noisy: bool = False) -> Columns:
    """Return the log's columns, with at most the share `most_glitches` of its rows left out as outliers.

    If `noisy`, the spec's noise is added to the log itself, and not only to the rows that are fitted.
    """
    offered = (*log.names, *log.unusable)
    log, nodes = on_nodes(log, spec)
    log = without_wild_targets(log)
    if spec.window:  # in a waveform, a wild reading may be the very thing to find
        return _of_windows(_of_readings(log, spec, offered, nodes, noisy or log.numbers is not None))
    columns = _of_readings(without_glitches(log, most_glitches), spec, offered, nodes, noisy)
    if not is_sorted(columns.rows.codes, columns.rows.classes):
        return columns
    order = np.random.RandomState(spec.seed % 2**32).permutation(len(columns.rows))
    return replace(columns, rows=columns.rows.rows(order), shuffled=True)


def _of_windows(readings: Columns) -> Columns:
    if readings.spec.window != AUTO:
        return make_windows(readings)
    length, lengths = choose_length(readings)
    return replace(make_windows(replace(readings, spec=readings.spec.with_window(length))), lengths=lengths)


def _of_readings(log: Log, spec: Spec, offered: tuple[str, ...], nodes: tuple[NodeLimits, ...], noisy: bool) -> Columns:
    specs, (labelled, missing) = spec.channel_specs(log.names, offered), _filled_in(log, spec)
    scales = choose_scales(labelled, specs)
    inputs = [
        each.wire(Input(name=name, unit=each.unit or unit, scale=scale), whole=not each.pin or not np.any(own % 1))
        for name, unit, scale, each, own in zip(log.names, log.units, scales, specs, labelled.readings.T, strict=True)
    ]
    noise = tuple(map(spec.noise_of, log.names))
    if noisy and any(noise):
        log, noise = with_noise(log, inputs, noise, spec.seed), (0,) * len(noise)
        labelled = _filled_in(log, spec)[0]
    codes, notes = labelled.scaled(inputs)
    for note in notes:
        logger.warning(note)
    rows = Sample(codes, labelled.classes, np.ones(len(codes)), missing, np.flatnonzero(log.counted), labelled.numbers)
    bits = [each.bits or spec.usual_bits for each in specs]
    prices = Prices.of_readings(len(log.labels.names), len(inputs), spec)
    return Columns(log=log, rows=rows, spec=spec, inputs=inputs, nodes=nodes, bits=bits, noise=noise, prices=prices)


def _filled_in(log: Log, spec: Spec) -> tuple[Log, Bools | None]:
    """Return the rows that have a class, with each empty cell filled from its column, and a mask of those."""
    log = log.labelled()
    if not (spec.keeps_incomplete_rows and (missing := np.isnan(log.readings)).any()):
        return log, None
    readings, rng = log.readings.copy(order="F"), np.random.default_rng(spec.seed)
    for column, empty in zip(readings.T, missing.T, strict=True):
        column[empty] = rng.choice(column[~empty], empty.sum())
    return replace(log, readings=readings), missing
