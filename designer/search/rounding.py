"""Rounds a float Model to an integer Design, with the narrowest scores that keep its accuracy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input
from phiq.core.model.rules import winner
from phiq.designer.constraints.send_rate import CensoredInterval
from phiq.designer.losses.builtin import Objective
from phiq.designer.problem.sample import Sample
from phiq.designer.search.scores import Model, Scope

RISK_SLACK = 0.005  # the share by which rounding may raise the float model's risk
ERROR_SLACK = 0.0005  # the share of all rows that rounding may add to the errors
TIE = 1e-3  # a smaller γ is a tie: this is above the solver's error, and below any evidence


def merged(model: Model) -> tuple[dict[Scope, Floats], float]:
    """Return the model's scores as fewer tables, and a bias. A joint table absorbs its channels' own tables.

    Several tables are each centred on 0. A lone table absorbs the bias too.
    """
    tables = {scope: model.tables[scope].copy() for scope in model.interactions}
    for channel in model.quantizers:
        home = next((scope for scope in model.interactions if channel in scope), None)
        if home:
            tables[home] += model.tables[channel,].reshape([-1 if c == channel else 1 for c in home])
        else:
            tables[channel,] = model.tables[channel,]
    if len(tables) == 1:
        return {scope: table + model.bias for scope, table in tables.items()}, 0.0
    middles = {scope: (table.max() + table.min()) / 2 for scope, table in tables.items()}
    return {s: tables[s] - middles[s] for s in sorted(tables)}, model.bias + sum(middles.values())


@dataclass(frozen=True)
class Rounded:
    design: Design
    columns: list[int]
    """The sample's column for each of the design's channels."""
    score_scale: float
    """Score points for one unit of γ."""
    censoring: Mapping[int, CensoredInterval] = field(default_factory=dict)
    """The censored interval of each column that is on a censoring node."""

    def scores(self, codes: Ints) -> Ints:
        """Return each row's integer score. `codes` has a column for each of the sample's channels."""
        return reference.answer(self.design, codes[:, self.columns]).score

    def censored(self, censoring: Mapping[int, CensoredInterval]) -> "Rounded":
        channels = [
            channel.with_quantizer(dither=censoring[c].dither) if c in censoring else channel
            for c, channel in zip(self.columns, self.design.channels, strict=True)
        ]
        return replace(self, design=self.design.replace(channels=channels), censoring=censoring)


def channels_of(model: Model, inputs: Sequence[Input]) -> list[Channel]:
    ordered = sorted(model.quantizers.items())
    return [Channel.raw(inputs[c], q.thresholds.tolist(), q.symbols.tolist()) for c, q in ordered]


def round_model(model: Model, sample: Sample, loss: Objective, inputs: Sequence[Input]) -> Rounded:
    used = sorted(model.quantizers)
    if not (channels := channels_of(model, inputs)):
        constant = Fusion(bias=(round(model.bias * 8),), tables=())
        return Rounded(Design(name="draft", channels=(Channel.raw(inputs[0]),), fusion=constant), [0], 8)
    tables, bias = merged(model)

    def at(score_scale: float) -> Design:
        whole = {scope: np.rint(table * score_scale) for scope, table in tables.items()}
        if len(tables) == 1:  # one table is the decision itself, so no entry may lose its sign
            whole = {s: np.where(t > TIE, whole[s].clip(min=1), whole[s].clip(max=0)) for s, t in tables.items()}
            lift = 0
        else:  # an integer score of 1 or more decides class 1, so the boundary belongs at one half
            drift = sum(float(np.mean(tables[s] * score_scale - whole[s])) for s in tables)
            lift = round(bias * score_scale + drift + 0.499)
        rounded = [
            Table(channels=tuple(map(used.index, scope)), scores=table.astype(int).ravel().tolist())
            for scope, table in whole.items()
        ]
        return Design(name="draft", channels=tuple(channels), fusion=Fusion(bias=(lift,), tables=tuple(rounded)))

    def faults(score: Floats) -> tuple[float, float]:
        risk = np.average(loss.phi(sample.sign * score), weights=sample.weight)
        return float(risk), float(np.average(winner(score[:, None]) != sample.positive, weights=sample.weight))

    peaks = [float(np.abs(table).max()) + TIE for table in tables.values()]
    reach, spare = sum(peaks) + abs(bias), len(tables) + 1
    widest = (32767 - spare) / reach
    risk, error = faults(model.score(sample.codes))
    symbols = reference.quantize(at(widest), sample.codes[:, used])
    # Try to fit the whole sum in 8 bits, then each entry in 8 bits, and only then use 16.
    for score_scale in [*np.linspace(1, 0.9, 4) * (127 - spare) / reach, min(127 / max(peaks), widest)]:
        if score_scale > 0:
            new_risk, new_error = faults(reference.scores(at(score_scale), symbols)[:, 0] / score_scale)
            if new_risk <= risk + RISK_SLACK * max(abs(risk), 0.1) and new_error <= error + ERROR_SLACK:
                return Rounded(at(score_scale), used, float(score_scale))
    return Rounded(at(widest), used, widest)
