"""Rounds a float Model to an integer Design, with the narrowest scores that keep its accuracy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.model.channels import Channel, Dither
from phiq.core.model.design import Design
from phiq.core.model.features import Raw
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input
from phiq.core.model.labels import Labels
from phiq.core.model.maps import ENTRY
from phiq.core.model.rules import Levels
from phiq.designer.objectives.losses import Objective
from phiq.designer.problem.sample import Sample
from phiq.designer.search.model import Axis, Model, Scope, decisions, in_model_form, whole

RISK_SLACK = 0.01  # the share by which rounding may raise the float model's risk
ERROR_SLACK = 0.0005  # the share of all rows that rounding may add to the errors, beyond chance
TIE = 1e-3  # a smaller γ is a tie: this is above the solver's error, and below any evidence
CHECKED_ROWS = 20_000


@dataclass(frozen=True)
class CensoredInterval:
    """The codes that a node does not send."""

    symbol: int
    codes: range
    risk_gap: float = 0
    dither: Dither | None = None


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


def _absorbed(model: Model, scores: Mapping[Scope, Floats]) -> dict[Scope, Floats]:
    """Return `scores` without the bias. A joint table absorbs the own table of a channel that it takes whole."""
    tables = {scope: scores[scope].reshape(*model.shape(scope), -1) for scope in model.joint}
    for channel, quantizer in sorted(model.quantizers.items()):
        in_full = {Axis(channel), Axis(channel, tuple(quantizer.thresholds.tolist()))}
        if home := next((scope for scope in model.joint if in_full & set(scope)), None):
            shape = [quantizer.levels if axis.channel == channel else 1 for axis in home]
            tables[home] = tables[home] + scores[whole(channel)].reshape(*shape, -1)
        else:
            tables[whole(channel)] = scores[whole(channel)]
    return {scope: tables[scope].reshape(scores[scope].shape) for scope in sorted(tables, key=len)}


def merged(model: Model) -> tuple[dict[Scope, Floats], Floats]:
    """Return the model's scores against class 0, as tables centred on 0 and a bias. A lone table absorbs the bias."""
    scores = {scope: t[:, 1:] - t[:, :1] if t.shape[1] > 1 else t for scope, t in model.tables.items()}
    bias, tables = scores[()][0], _absorbed(model, scores)
    if len(tables) == 1:
        return {scope: table + bias for scope, table in tables.items()}, 0 * bias
    middles = {scope: (table.max(axis=0) + table.min(axis=0)) / 2 for scope, table in tables.items()}
    return {scope: table - middles[scope] for scope, table in tables.items()}, bias + sum(middles.values())


def channels_of(model: Model, inputs: Sequence[Input]) -> list[Channel]:
    ordered = sorted(model.quantizers.items())
    return [Channel.raw(inputs[c], q.thresholds.tolist(), q.symbols.tolist()) for c, q in ordered]


def table_of(model: Model, scope: Scope, scores: Floats) -> Table:
    """Return a table of whole `scores`, on the channels as `channels_of` numbers them."""
    used, cuts = sorted(model.quantizers), []
    for channel, thresholds in scope:
        own = model.quantizers[channel]
        cuts.append(
            range(1, own.levels) if thresholds is None else (own.thresholds.searchsorted(thresholds) + 1).tolist()
        )
    in_full = all(len(own) + 1 == model.quantizers[axis.channel].levels for own, axis in zip(cuts, scope, strict=True))
    channels = [used.index(axis.channel) for axis in scope]
    return Table(channels=channels, cuts=None if in_full else cuts, scores=scores.astype(int).ravel().tolist())


def round_model(model: Model, sample: Sample, loss: Objective, inputs: Sequence[Input]) -> Rounded:
    used, (tables, bias) = sorted(model.quantizers) or [0], merged(model)
    channels = channels_of(model, inputs) or [Channel.raw(inputs[0])]
    labels = Labels.of("label", [(str(k),) for k in range(len(bias) + 1)])

    def at(score_scale: float) -> Design:
        rounded = {scope: np.rint(table * score_scale) for scope, table in tables.items()}
        if len(tables) == 1:  # one table is the decision itself, so no entry may lose its sign
            rounded = {s: np.where(t > TIE, rounded[s].clip(min=1), rounded[s].clip(max=0)) for s, t in tables.items()}
            lift = bias
        else:  # a score must reach 1 to beat class 0, so the boundary belongs at one half
            lost = sum((table * score_scale - rounded[scope]).mean(axis=0) for scope, table in tables.items())
            lift = np.rint(bias * score_scale + lost + 0.499)
        fusion = Fusion(bias=lift.astype(int).tolist(), tables=[table_of(model, *each) for each in rounded.items()])
        return Design(name="draft", labels=labels, channels=channels, fusion=fusion)

    peaks = [float(np.abs(table).max()) + TIE for table in tables.values()] or [TIE]
    reach, spare = sum(peaks) + np.abs(bias).max(), len(tables) + 1
    widest = (32767 - spare) / reach
    sample = sample.thinned(CHECKED_ROWS, 0)[0]
    exact, symbols = model.score(sample.codes), reference.quantize(at(widest), sample.codes[:, used])
    # Try to fit the whole sum in 8 bits, then each entry in 8 bits, and only then use 16.
    for score_scale in [*np.linspace(1, 0.9, 4) * (127 - spare) / reach, min(127 / max(peaks), widest)]:
        if score_scale > 1:
            scores = reference.scores(design := at(score_scale), symbols) / score_scale
            if _is_as_good(in_model_form(scores, exact), exact, sample, loss):
                return Rounded(design, used, float(score_scale))
    return Rounded(at(widest), used, float(widest))


def round_estimator(model: Model, inputs: Sequence[Input], target: Input) -> Rounded:
    """Round an interpolated model's entries to the target's codes. Each table is centred on 0."""
    used, gain = sorted(model.quantizers), target.scale.gain
    tables = _absorbed(model, {scope: gain * table for scope, table in model.tables.items()})
    middles = {scope: np.rint((table.max() + table.min()) / 2) for scope, table in tables.items()}
    if max(np.ptp(table) for table in tables.values()) > 2 * (ENTRY.high - 1):  # opposed sensors can need large entries
        low, high = target.scale.low // 10, -(-target.scale.high // 10)
        coarser = target.scale.replace(gain=gain / 10, low=low, high=high)
        return round_estimator(model, inputs, target.replace(scale=coarser))
    bias = round(gain * model.tables[()][0, 0] + sum(middles.values()))
    fusion = Fusion(bias=[bias], tables=[table_of(model, s, np.rint(t - middles[s])) for s, t in tables.items()])
    channels = [Channel.interpolated(Raw(input=inputs[c]), model.breakpoints(c).tolist()) for c in used]
    return Rounded(Design(name="draft", channels=channels, fusion=fusion, target=target, rule=Levels()), used, gain)


def _is_as_good(scores: Floats, exact: Floats, sample: Sample, loss: Objective) -> bool:
    risk, exact_risk = (
        np.average(loss.losses(each, sample.targets), weights=sample.weight) for each in (scores, exact)
    )
    more = sample.weight * (1.0 * (decisions(scores) != sample.classes) - (decisions(exact) != sample.classes))
    by_chance = np.sqrt(np.abs(more).sum()) if np.any(more < 0) else 0
    errs_no_more = more.sum() <= ERROR_SLACK * sample.weight.sum() + by_chance
    return bool(errs_no_more and risk <= exact_risk + RISK_SLACK * max(abs(exact_risk), 0.1))
