"""Designing for readings that never come: failed sensors, lost packets and censoring nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from phiq.core.errors import InputError
from phiq.core.model.channels import CERTAIN
from phiq.core.model.fusion import MAX_TABLE_ENTRIES
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.integers import narrowest
from phiq.designer.problem.options import NodeLimits, SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.robustness.noise import spread_draws
from phiq.designer.search.exact import design_alone, table_risk
from phiq.designer.search.model import Axis, Model, whole
from phiq.designer.search.rounding import CensoredInterval, Rounded

LEARNING_ROWS, MOST_COPIES = 50_000, 20
FAILURES = 0.01  # a simulated failure rate of sensors and nodes, enough to fit a score for what the log may never show
ATOMS = 128


def _nodes(sample: Sample, options: SearchOptions) -> Sequence[NodeLimits]:
    return options.nodes or [NodeLimits((c,)) for c in sample.channels]


def with_losses_shuffled(sample: Sample, options: SearchOptions) -> Sample:
    """Replace lost packets' readings with random rows'. Tuning has no missing symbol, but this rewards redundancy."""
    rng, own = np.random.default_rng(options.seed), sample.repeated(1)
    for node in _nodes(sample, options):
        lost = np.flatnonzero(rng.random(len(own)) < options.packet_loss)
        others = rng.integers(0, len(own), len(lost))
        for c in node.channels:
            own.codes[lost, c] = sample.codes[others, c]
    return own


def with_missing_codes(
    sample: Sample,
    options: SearchOptions,
    missing_code: int,
    censoring: Mapping[int, CensoredInterval],
    learning: bool = False,
) -> Sample:
    """Return the rows as the fusion centre gets them. A censoring node's lost packet reads as its censored interval.

    For `learning`, rows are repeated with other losses, and every sensor and node fails now and then.
    """
    copies = min(max(LEARNING_ROWS // len(sample), 1), MOST_COPIES) if learning else 1
    rng, own = np.random.default_rng([options.seed, learning]), sample.repeated(copies)
    for node in _nodes(sample, options):
        draws = spread_draws(rng, len(sample), copies)
        for c in node.channels:
            if own.missing is not None:
                own.codes[own.missing[:, c], c] = missing_code
            own.codes[draws < options.packet_loss, c] = censoring[c].codes[0] if c in censoring else missing_code
            if learning and (node.max_send or options.packet_loss < FAILURES):
                own.codes[draws > 1 - FAILURES, c] = missing_code
            if learning and len(node.channels) > 1:
                own.codes[rng.random(len(own)) < FAILURES, c] = missing_code
    # Fail all nodes at once too, or the scores for no reading could add up to anything.
    if learning and len(_nodes(sample, options)) > 1:
        own.codes[spread_draws(rng, len(sample), copies) < 2 * FAILURES] = missing_code
    return own


def on_every_node(sample: Sample, model: Model, options: SearchOptions) -> Model:
    """Return the model with one bit of its best channel for each node that the model does not use."""
    found, risk = dict(model.quantizers), options.loss.least_risk
    for node in options.nodes or [NodeLimits(tuple(sample.channels))]:
        if found.keys().isdisjoint(node.channels):
            each = {c: design_alone(sample, c, risk, 2, 2, ATOMS) for c in node.channels}
            risks = {c: table_risk(sample, {c: q}, risk) for c, q in each.items()}
            best = min(risks, key=risks.__getitem__)
            found[best] = each[best]
    return replace(model, quantizers=found)


def choose_missing_code(scales: Sequence[Scale]) -> int:
    """Return the code for no reading: the top of the type that holds `scales`, so that the codes get no wider."""
    # A window or a node's score may have set the code already.
    if settled := [scale.missing for scale in scales if scale.missing]:
        return settled[0]
    return narrowest(min(scale.low for scale in scales), max(255 + 1, *(scale.high for scale in scales))).high


def reserving(each: Input, missing_code: int) -> Input:
    """Return the input with `missing_code` reserved for no reading, and its range ending below that code."""
    return each.replace(scale=each.scale.replace(high=min(each.scale.high, missing_code - 1), missing=missing_code))


def held_below(sample: Sample, missing_code: int) -> Sample:
    """Return the sample with every code clipped to below `missing_code`."""
    return replace(sample, codes=np.minimum(sample.codes, missing_code - 1))


def with_missing_symbols(model: Model, code: int, options: SearchOptions) -> Model:
    """Return the model, to be fitted again, with a symbol for no reading on each channel and in each table."""

    def with_symbol(quantizer: ArrayQuantizer) -> ArrayQuantizer:
        below = quantizer.thresholds[quantizer.thresholds < code]
        real = ArrayQuantizer.of(below, quantizer.symbols[: len(below) + 1])
        return ArrayQuantizer(np.r_[real.thresholds, code], np.r_[real.symbols, real.levels])

    scopes = [tuple(Axis(c, own and (*own, code)) for c, own in scope) for scope in model.joint]
    model = replace(model, missing=code).with_joint(
        [whole(*sorted(model.quantizers))] if options.fusion == "table" else scopes
    )
    model = model.with_quantizers({c: with_symbol(q) for c, q in model.quantizers.items()})
    if (entries := max(map(model.size, model.scopes))) > MAX_TABLE_ENTRIES:
        raise InputError(f"with a symbol for a missing reading, one table has {entries:,} entries; use --fusion pairs")
    return model


def censored_rows(
    sample: Sample, options: SearchOptions, model: Model, censoring: Mapping[int, CensoredInterval]
) -> Sample:
    """Return the rows to fit under censoring. A dithered interval's rows are censored as often as on the node."""
    assert model.missing is not None
    sample = with_missing_codes(sample, options, model.missing, censoring, learning=True)
    for c, own in censoring.items():
        if own.dither:
            rows = np.flatnonzero(model.quantizers[c](sample.codes[:, c]) == own.dither.interval)
            steps = np.arange(len(rows) + 1) * own.dither.chance // CERTAIN
            sample.codes[rows[np.diff(steps) > 0], c] = own.codes[0]
    return sample


def as_received(sample: Sample, rounded: Rounded, options: SearchOptions) -> Sample:
    """Return the rows with their missing readings and one draw of lost packets, if the design allows for any."""
    if (missing_code := rounded.design.channels[0].scale.missing) is None:
        return sample
    return with_missing_codes(held_below(sample, missing_code), options, missing_code, rounded.censoring)
