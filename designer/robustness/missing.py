"""Designing for readings that never come: failed sensors, lost packets and silent nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from phiq.core.errors import InputError
from phiq.core.model.channels import CERTAIN, Channel
from phiq.core.model.fusion import MAX_TABLE_ENTRIES
from phiq.core.model.inputs import Scale
from phiq.core.model.integers import narrowest
from phiq.designer.constraints.send_rate import Quiet, hush
from phiq.designer.problem.options import Brief, Group
from phiq.designer.problem.sample import Quantizer, Sample
from phiq.designer.robustness.noise import spread_draws
from phiq.designer.search.cells import design_alone, table_risk
from phiq.designer.search.fusion import Model, Programme
from phiq.designer.search.joint import Search
from phiq.designer.search.rounding import Rounded, round_model

LEARNING_ROWS, MOST_COPIES = 50_000, 20
FAILURES = 0.01  # of a sensor's, or a node's, samples: enough to learn a score for what the log may never show
POLISH_ATOMS = 128


def _groups(sample: Sample, brief: Brief) -> Sequence[Group]:
    return brief.groups or [Group((c,)) for c in sample.channels]


def scrambled(sample: Sample, brief: Brief) -> Sample:
    """Lost readings swapped for others at random. Tuning knows no gaps, but this shows it what redundancy is worth."""
    rng, own = np.random.default_rng(brief.seed), sample.repeated(1)
    for group in _groups(sample, brief):
        lost = np.flatnonzero(rng.random(len(own)) < brief.packet_loss)
        others = rng.integers(0, len(own), len(lost))
        for c in group.channels:
            own.codes[lost, c] = sample.codes[others, c]
    return own


def with_gaps(sample: Sample, brief: Brief, sentinel: int, quiet: Mapping[int, int], learning: bool = False) -> Sample:
    """The rows as the centre gets them. `quiet` has a code for each channel whose lost packets pass for silence.

    For `learning`, rows are repeated with other losses, and every sensor and node fails now and then.
    """
    copies = min(max(LEARNING_ROWS // len(sample), 1), MOST_COPIES) if learning else 1
    rng, own = np.random.default_rng([brief.seed, learning]), sample.repeated(copies)
    for group in _groups(sample, brief):
        luck = spread_draws(rng, len(sample), copies)
        for c in group.channels:
            if own.absent is not None:
                own.codes[own.absent[:, c], c] = sentinel
            own.codes[luck < brief.packet_loss, c] = quiet.get(c, sentinel)
            if learning and (group.max_send or brief.packet_loss < FAILURES):
                own.codes[luck > 1 - FAILURES, c] = sentinel
            if learning and len(group.channels) > 1:
                own.codes[rng.random(len(own)) < FAILURES, c] = sentinel
    if learning and len(_groups(sample, brief)) > 1:  # or the scores for no reading could add up to anything
        own.codes[spread_draws(rng, len(sample), copies) < 2 * FAILURES] = sentinel
    return own


def _on_every_node(sample: Sample, model: Model, brief: Brief) -> dict[int, Quantizer]:
    """A node that the design has no use for keeps one bit of its best channel."""
    found, risk = dict(model.quantizers), brief.loss.cell_risk
    for group in brief.groups or [Group(tuple(sample.channels))]:
        if found.keys().isdisjoint(group.channels):
            each = {c: design_alone(sample, c, risk, 2, 2, POLISH_ATOMS) for c in group.channels}
            best = min(each, key=lambda c, each=each: table_risk(sample, {c: each[c]}, risk))  # type: ignore[misc]
            found[best] = each[best]
    return found


def _sentinel(scales: Sequence[Scale]) -> int:
    """The top of the type that holds these, so that allowing for no reading does not widen the codes."""
    return narrowest(min(scale.low for scale in scales), max(255 + 1, *(scale.high for scale in scales))).high


def _capped_at(quantizer: Quantizer, sentinel: int) -> Quantizer:
    return Quantizer(np.r_[quantizer.thresholds[:-1], sentinel], quantizer.symbols)


def with_missing(
    sample: Sample, model: Model, brief: Brief, blanks: Sequence[Channel], ridge: float, polish: bool
) -> tuple[Rounded, Model]:
    """The model with one more symbol on each channel, for no reading, and with its nodes' sending under their caps."""
    real = _on_every_node(sample, model, brief)
    sentinel = _sentinel([blanks[c].scale for c in real])
    sample = replace(sample, codes=np.minimum(sample.codes, sentinel - 1))
    quantizers = {}
    for c, q in real.items():
        q = Quantizer.of(q.thresholds[q.thresholds < sentinel], q.symbols[: np.sum(q.thresholds < sentinel) + 1])
        quantizers[c] = Quantizer(np.r_[q.thresholds, sentinel], np.r_[q.symbols, q.levels])
    censors = any(group.max_send for group in brief.groups)
    joint = {scope: np.zeros([quantizers[c].levels for c in scope]) for scope in model.interactions if not censors}
    if (entries := max((table.size for table in joint.values()), default=0)) > MAX_TABLE_ENTRIES:
        raise InputError(f"with a symbol for no reading, one table has {entries:,} entries; use --fusion pairs")
    # While the quiet intervals are sought, a node that may keep silent loses nothing.
    gappy = with_gaps(sample, replace(brief, packet_loss=0) if censors else brief, sentinel, {}, learning=True)
    search, quiet = Search(gappy, Model(quantizers, joint), brief.loss, ridge), dict[int, Quiet]()
    search.refit()
    if censors:
        quiet = hush(search, sample, brief, sentinel, [blank.scale.low for blank in blanks])
        gappy = _hushed(
            with_gaps(sample, brief, sentinel, {c: q.codes[0] for c, q in quiet.items()}, True), search, quiet
        )
        search = Search(gappy, search.model, brief.loss, ridge)
        search.refit()
        search.add_pairs(len(model.interactions))
    for _ in range(2 * (polish and not censors)):
        for c in real:
            search.shift(c, POLISH_ATOMS, pinned=True)
        search.refit()
    quantizers = {c: _capped_at(q, sentinel) for c, q in search.quantizers.items()}
    model = Programme(gappy, quantizers, search.model.interactions, brief.loss).solve(ridge, search.model)[0]
    marked = [_with_sentinel(blank, sentinel) if c in real else blank for c, blank in enumerate(blanks)]
    rounded = round_model(model, gappy, brief.loss, marked)
    channels = [
        channel.replace(dither=quiet[c].dither) if c in quiet else channel
        for c, channel in zip(rounded.columns, rounded.design.channels, strict=True)
    ]
    return replace(rounded, design=rounded.design.replace(channels=channels), quiet=quiet), model


def _with_sentinel(blank: Channel, sentinel: int) -> Channel:
    scale = blank.scale.replace(high=min(blank.scale.high, sentinel - 1), missing=sentinel)
    return blank.replace(scale=scale, thresholds=(sentinel,), symbols=(0, 1))


def _hushed(sample: Sample, search: Search, quiet: Mapping[int, Quiet]) -> Sample:
    """The rows, with those of a dithered interval moved into the quiet one as often as the node would."""
    for c, own in quiet.items():
        if own.dither:
            rows = np.flatnonzero(search.quantizers[c](sample.codes[:, c]) == own.dither.interval)
            steps = np.arange(len(rows) + 1) * own.dither.chance // CERTAIN
            sample.codes[rows[np.diff(steps) > 0], c] = own.codes[0]
    return sample


def as_received(sample: Sample, rounded: Rounded, brief: Brief) -> Sample:
    """The rows with their gaps, and one draw of the losses, if the design allows for any."""
    if (sentinel := rounded.design.no_reading) is None:
        return sample
    sample = replace(sample, codes=np.minimum(sample.codes, sentinel - 1))
    return with_gaps(sample, brief, sentinel, {c: quiet.codes[0] for c, quiet in rounded.quiet.items()})
