"""Rounds float scores for many classes to an integer Design, with the narrowest scores that keep its accuracy."""

from collections.abc import Sequence

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input
from phiq.core.model.labels import Labels
from phiq.designer.classes.scores import BIAS, multinomial_risk
from phiq.designer.problem.sample import Sample
from phiq.designer.search.rounding import ERROR_SLACK, RISK_SLACK, TIE, Rounded
from phiq.designer.search.scores import Model


def _centred(model: Model) -> tuple[list[Floats], Floats]:
    """Return the tables and the bias relative to class 0, with each class's entries of a table centred on 0."""
    bias, *tables = (model.tables[scope] for scope in [BIAS, *((c,) for c in sorted(model.quantizers))])
    tables = [table[:, 1:] - table[:, :1] for table in tables]
    middles = [(table.max(axis=0) + table.min(axis=0)) / 2 for table in tables]
    return [table - middle for table, middle in zip(tables, middles, strict=True)], bias[1:] - bias[0] + sum(middles)


def _faults(scores: Floats, sample: Sample) -> tuple[float, float]:
    """Return the mean risk and the error rate of `scores`, which has a column for each class."""
    total = sample.weight.sum()
    return multinomial_risk(scores, sample) / total, sample.weight @ (scores.argmax(axis=1) != sample.classes) / total


def round_classes(model: Model, sample: Sample, inputs: Sequence[Input]) -> Rounded:
    used, (tables, bias) = sorted(model.quantizers) or [0], _centred(model)
    channels = [
        Channel.raw(inputs[c], q.thresholds.tolist(), q.symbols.tolist()) for c, q in sorted(model.quantizers.items())
    ] or [Channel.raw(inputs[0])]
    labels = Labels.of("label", [(str(k),) for k in range(sample.class_count)])

    def at(score_scale: float) -> Design:
        whole = [np.rint(table * score_scale).astype(int) for table in tables]
        lost = sum((table * score_scale - own).mean(axis=0) for table, own in zip(tables, whole, strict=True))
        fusion = Fusion(
            bias=np.rint(bias * score_scale + lost).astype(int).tolist(),
            tables=[Table(channels=(k,), scores=own.ravel().tolist()) for k, own in enumerate(whole)],
        )
        return Design(name="draft", labels=labels, channels=channels, fusion=fusion)

    peaks = [float(np.abs(table).max()) + TIE for table in tables] or [TIE]
    reach, spare = sum(peaks) + np.abs(bias).max(), len(tables) + 1
    widest = (32767 - spare) / reach
    float_risk, float_error = _faults(model.score(sample.codes), sample)
    symbols = reference.quantize(at(widest), sample.codes[:, used])
    # Try to fit the whole sum in 8 bits, then each entry in 8 bits, and only then use 16.
    for score_scale in [(127 - spare) / reach, *np.linspace(1, 0.9, 6) * min(127 / max(peaks), widest)]:
        if score_scale > 0:
            scores = np.pad(reference.scores(at(score_scale), symbols), ((0, 0), (1, 0)))
            new_risk, new_error = _faults(scores / score_scale, sample)
            if new_risk <= float_risk + RISK_SLACK * max(float_risk, 0.1) and new_error <= float_error + ERROR_SLACK:
                return Rounded(at(score_scale), used, float(score_scale))
    return Rounded(at(widest), used, float(widest))
