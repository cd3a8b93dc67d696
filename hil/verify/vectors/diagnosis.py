"""Finds the one fault in the firmware that best explains a pattern of mismatches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Literal

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Ints
from phiq.core.model.correction import corrected
from phiq.core.model.design import Design
from phiq.core.model.maps import maps_of
from phiq.core.model.rules import Levels
from phiq.core.reference.evaluator import Answers
from phiq.core.reference.windowing import Stream

CONVINCING = 0.75


@dataclass(frozen=True)
class Suspect:
    kind: Literal["threshold", "channel", "entry", "bias", "decision", "state", "packet", "feature", "window"]
    text: str
    channel: str | None = None
    threshold: int | None = None
    """The suspect threshold, as a code."""
    table: int | None = None
    entry: int | None = None
    """The index in that table's `scores`. `table` is the index in the design's `tables`."""


Candidate = tuple[Suspect, Bools]
"""A suspect, with a mask of the vectors that would be wrong if it were the fault."""


def _overlap(affected: Bools, wrong: Bools) -> float:
    """Return the overlap, from 0 to 1, of the vectors that a suspect would affect and those that are wrong."""
    return float((affected & wrong).sum() / (affected | wrong).sum())


def _thresholds(design: Design, c: int, codes: Ints, wrong: Bools, decisive: bool) -> Iterator[Candidate]:
    """Yield each threshold of channel c as a suspect, moved as far as the wrong codes beside it reach.

    With `decisive`, the fault would show only in decisions.
    """
    channel, own = design.channels[c], codes[:, c]
    interval, symbols = reference.intervals(channel, own), reference.quantize(design, codes)
    before = reference.decide(design, symbols)
    for k, threshold in enumerate(channel.thresholds):
        for side, other in ((k, k + 1), (k + 1, k)):
            distance = np.where(interval == side, np.abs(own - threshold + 0.5), np.inf)
            if not len(reach := distance[wrong & (interval == side)]):
                continue
            if (affected := distance <= reach.max())[interval == side].all() and reach.min() < reach.max():
                continue  # a whole interval is wrong, which a moved threshold does not explain
            if decisive:
                symbols[:, c] = channel.symbols[other]
                affected &= reference.decide(design, symbols) != before
            reading = f"{channel.scale.show(threshold)} {channel.unit}".rstrip()
            text = f"{channel.name}'s threshold at {reading} (code {threshold}) is too {'low' if side == k else 'high'}"
            yield Suspect("threshold", text, channel.name, threshold), affected


def _whose(design: Design, column: int) -> str:
    """Return the words that name one of several sums in a message, such as "mode 2's"."""
    if design.fusion.width == 1:
        return "the"
    return f"mode {column}'s" if design.fusion.modes else f"class {design.labels.names[column + 1]}'s"


def _entries(design: Design, symbols: Ints, wrong: Bools, exposed: Bools, column: int = 0) -> Iterator[Candidate]:
    entries = reference.Evaluator(design).entries(symbols).T
    for number, (table, entry) in enumerate(zip(design.fusion.tables, entries, strict=True)):
        likeliest = int(np.bincount(entry[wrong]).argmax())
        example = symbols[np.argmax(wrong & (entry == likeliest))]
        scope = " and ".join(f"{design.channels[c].name} symbol {example[c]}" for c in table.channels)
        place = likeliest * design.fusion.width + column
        text = f"{_whose(design, column)} score for {scope}, which should be {table.scores[place]}"
        yield Suspect("entry", text, table=number, entry=place), exposed & (entry == likeliest)


def _candidates(design: Design, codes: Ints, right: Answers, actual: Answers) -> tuple[Bools, list[Candidate]]:
    """Return the wrong vectors of the earliest stage that goes wrong, and the suspects that could explain them."""
    wrong_symbols, everywhere = right.symbols != actual.symbols, np.ones(len(codes), dtype=bool)
    if wrong_symbols.any():
        c = int(wrong_symbols.sum(axis=0).argmax())
        name, wrong = design.channels[c].name, wrong_symbols[:, c]
        text = f"{name} is wrong far from any one threshold: look at the order of channels, and at their C type"
        sharp = [each for each in _thresholds(design, c, codes, wrong, False) if _overlap(each[1], wrong) > CONVINCING]
        return wrong, sharp or [(Suspect("channel", text, name), wrong)]
    if (differs := right.scores != actual.scores).any():
        column, shown = int(differs.sum(axis=0).argmax()), everywhere
        wrong = differs[:, column]
        if design.fusion.modes:  # a sum shows only where it is the least
            least = reference.Evaluator(design).sums(right.symbols).argmin(axis=1)
            shown = least == (column := int(np.bincount(least[wrong]).argmax()))
        bias = Suspect("bias", f"{_whose(design, column)} bias, which should be {design.fusion.bias[column]}")
        return wrong, [(bias, shown), *_entries(design, right.symbols, wrong, shown, column)]
    wrong = right.decision != actual.decision
    if design.remembers:
        return wrong, [(Suspect("state", f"the scores are right, so what {design.name}_step remembers"), wrong)]
    if isinstance(design.rule, Levels):
        return wrong, [(Suspect("decision", "the scores are right, so the thresholds on the node's score"), wrong)]
    if design.fusion.width > 1:  # NAME_decide then has no copy of any threshold or score
        return wrong, [(Suspect("decision", "the scores are right, so how the decision is taken from them"), wrong)]
    # An error in a score shows only where the sum is about as near the boundary as it is for the wrong vectors.
    exposed = (right.score >= min(right.score[wrong].min(), 1)) & (right.score <= max(right.score[wrong].max(), 0))
    found = [each for c in range(len(design.channels)) for each in _thresholds(design, c, codes, wrong, True)]
    found += _entries(design, right.symbols, wrong, exposed)
    found.append((Suspect("decision", "the bias, or the comparison of the score with 0"), exposed))
    return wrong, [(replace(s, text=f"{s.text}, in {design.name}_decide alone"), affected) for s, affected in found]


def _in_maps(design: Design, codes: Ints) -> Iterator[Candidate]:
    """Yield each of an estimator's entries and slopes as a suspect."""
    for number, each in enumerate(maps_of(design)):
        near = []
        for axis in each.axes:
            name, own, points = design.channels[axis.channel].name, codes[:, axis.channel], axis.points
            read = own < (design.no_reading or np.inf)
            for low, high in pairwise(points):
                text = f"the slope or reciprocal for {name} between codes {low} and {high}"
                yield Suspect("entry", text, name, table=number), (low < own) & (own < high)
            # A curve adds a stored slope to the entry below, where a grid blends the entries on both sides.
            starts = [-np.inf, *(np.array(points[1:]) - 1 if len(each.axes) == 1 else points[:-1])]
            spans = zip(points, starts, (*points[1:], np.inf), strict=True)
            near.append([(f"{name} at code {at}", read & (low < own) & (own < high)) for at, low, high in spans])
            near[-1] += [] if design.no_reading is None else [(f"{name} with no reading", ~read)]
        for entry, parts in zip(each.entries.flat, product(*near), strict=True):
            text = f"the entry for {' and '.join(words for words, _ in parts)}, which should be {entry}"
            yield Suspect("entry", text, table=number), np.all([rows for _, rows in parts], axis=0)


def _estimator_candidates(
    design: Design, codes: Ints, right: Answers, actual: Answers
) -> tuple[Bools, list[Candidate]]:
    assert design.target
    if (wrong := right.estimate != actual.estimate).any():
        low, high = design.target.scale.low, design.target.scale.high
        inside = (low < right.estimate) & (right.estimate < high)
        if not (wrong & inside).any() and ((actual.estimate < low) | (actual.estimate > high)).any():
            text = f"the clip, which should hold the estimate within {low}..{high}"
            return wrong, [(Suspect("decision", text), wrong)]
        found = [(suspect, rows & (inside | wrong)) for suspect, rows in _in_maps(design, corrected(design, codes))]
        if design.fits:
            found.append((Suspect("channel", "the correction of the unit's codes by its fits"), inside | wrong))
        return wrong, [(Suspect("bias", f"the bias, which should be {design.fusion.bias[0]}"), inside | wrong), *found]
    if (wrong := np.asarray(right.outside != actual.outside)).any():
        text = f"the flag for outside the logged range, or {design.name}_estimate, which must agree with the step"
        return wrong, [(Suspect("channel", text), wrong)]
    wrong = right.decision != actual.decision
    first = wrong.argmax()
    level = max(right.decision[first], actual.decision[first])
    way = "falling" if first and right.decision[first - 1] >= level else "rising"
    return wrong, [(Suspect("state", f"the estimates are right, so the {way} threshold of level {level}"), wrong)]


def diagnose(design: Design, codes: Ints, right: Answers, actual: Answers) -> Suspect:
    """Return the suspect that best explains the mismatches. Include matching vectors, which rule suspects out."""
    wrong, candidates = (_estimator_candidates if design.target else _candidates)(design, codes, right, actual)
    fits = [_overlap(affected, wrong) for _, affected in candidates]
    first, *equals = (suspect for (suspect, _), fit in zip(candidates, fits, strict=True) if fit == max(fits))
    return replace(first, text="; or else ".join(each.text for each in (first, *equals[:2])))


def diagnose_stream(design: Design, right: Stream, actual: Stream, place: str) -> Suspect | None:
    """Return any fault outside the quantizer and tables: in windows' ends, their values, or the class between them."""
    taken = len(actual.latest)
    if len(odd := np.setxor1d(right.ends[right.ends < taken], actual.ends)):
        fault = "ended no window, and should have" if odd[0] in right.ends else "ended a window, and should not have"
        return Suspect("window", f"when windows begin and end: sample {odd[0] + 1:,} of {place} {fault}")
    if (wrong := right.values[: len(actual.ends)] != actual.values).any():
        row, c = np.argwhere(wrong)[0]
        names = [each.name for each, own in zip(design.channels, wrong.T, strict=True) if own.any()]
        text = (
            f"the arithmetic of {names[0] if len(names) == 1 else f'{len(names)} features'}: in window {row + 1:,} of "
            f"{place}, {design.channels[c].name} is {actual.values[row, c]}, and should be {right.values[row, c]}"
        )
        return Suspect("feature", text, design.channels[c].name)
    between = np.setdiff1d(np.flatnonzero(right.latest[:taken] != actual.latest), actual.ends)
    if len(between) and np.array_equal(right.answers.decision[: len(actual.ends)], actual.answers.decision):
        at = between[0]
        text = f"at sample {at + 1:,} of {place} it is {actual.latest[at]}, and should be {right.latest[at]}"
        return Suspect("state", f"the class that {design.name}_step returns between windows: {text}")
    return None
