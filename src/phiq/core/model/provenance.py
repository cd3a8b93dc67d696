"""How a design was made and how well it did. Nothing here affects a decision."""

import math
from typing import Annotated, Literal

from pydantic import Field

from phiq.core.errors import PhiqError
from phiq.core.frozen import Frozen
from phiq.core.model.labels import Labels
from phiq.core.model.rates import Accuracy, Evaluation, Events, Figure, Rates
from phiq.core.model.spread import Spread

Range = tuple[Figure, Figure]
Readiness = Literal["ready", "doubtful", "useless"]
COVERAGE = 0.9  # the share of the true values that an estimate's interval should hold


class OperatingPoint(Frozen):
    """The approximate rates on unseen rows that designing again with `flag` would give."""

    flag: str
    miss: Figure
    false_alarm: Figure


class SuggestedRule(Frozen):
    """The results on unseen rows of designing again with `flag` in place of any other rule."""

    flag: str
    rates: Rates
    events: Events


class HeldOut(Evaluation):
    """Cross-validation results: each fold is decided by an integer design that was tuned and fitted without it."""

    folds: str
    fold_errors: tuple[Figure, ...]
    interval: Range
    """A 95% interval for the mean error of the folds. It does not say what a later log will give."""
    uniform_error: Figure | None = None
    """The error of evenly spaced thresholds, on the same folds. An anomaly design has no baselines."""
    cost: Figure
    """Expected cost of a decision under the prior and costs. With neither given, it is the error."""
    guessing_cost: Figure | None = None
    no_better_than_guessing: bool | None = None
    drifts: bool
    miss_range: Range | None = None
    """The range of miss rates to expect on a later log."""
    false_alarm_range: Range | None = None
    class_ranges: tuple[Range | None, ...] | None = None
    """The range to expect on a later log for each of `class_errors`, if there are more than two classes."""
    uniform_cost: Figure | None = None
    operating_points: tuple[OperatingPoint, ...] | None = None
    steadier: SuggestedRule | None = None
    """A rule that stops the decision from chattering, if it chatters and a rule helps."""

    @property
    def weighted(self) -> bool:
        """Whether the design was made for something other than the plain error."""
        return not math.isclose(self.cost, self.error, rel_tol=1e-4)

    def limits(self, rates: Evaluation, labels: Labels) -> list[tuple[str, float | None, Range | None]]:
        """Return each kind of error with its rate in `rates` and its expected range."""
        if self.class_ranges and rates.class_errors:
            kinds = (f"misses of {title}" for title in labels.titles)
            return list(zip(kinds, rates.class_errors, self.class_ranges, strict=True))
        return [("misses", rates.miss, self.miss_range), ("false alarms", rates.false_alarm, self.false_alarm_range)]

    def exceeded(self, later: Evaluation, labels: Labels) -> list[tuple[str, float, Range]]:
        """Return a later log's rates that are above their ranges. An older file has a range only for the error."""
        limits, ranged = self.limits(later, labels), self.false_alarm_range or self.miss_range
        return [
            (kind, rate, within)
            for kind, rate, within in (limits if ranged else [("error", later.error, self.interval)])
            if rate and within and rate > within[1] + 1e-6  # a range is stored rounded
        ]


class HeldOutEstimates(Accuracy):
    """Cross-validation results of an estimator, in the target's unit."""

    folds: str
    line: Accuracy
    """The figures of a least-squares straight line, on the same folds."""
    fixed_mae: Figure
    """The mean absolute error of one fixed number."""
    interval: Range
    """Add these to an estimate for the range that holds the true value 90% of the time."""
    rmse_range: Range
    """The range of RMSE to expect on a later log."""
    part_biases: tuple[Figure, ...]
    """The bias in each fifth of the log, in the order logged."""
    part_rmses: tuple[Figure, ...]
    drifts: bool


class Estimates(Frozen):
    """An estimator's figures. The rates elsewhere in its Provenance are of its levels."""

    training: Accuracy
    held_out: HeldOutEstimates | None = None
    levels: tuple[float, ...] = ()
    """The levels as the user gave them, in the target's unit."""
    averaged_ms: Figure | None = None
    """The reference's interval, if the figures are of readings averaged over it."""
    range: tuple[float, float] | None = None
    """The target's least and greatest value, without any that were left out."""
    limited: bool | None = None
    """Whether the user limited the design's size."""


class Reason(Frozen):
    """One reason for a verdict, and what to do about it."""

    why: str
    advice: str


class Bounds(Frozen):
    """Bounds on the error and the φ-risk.

    The error bounds hold with 95% confidence if rows are independent and the field is like the log.
    """

    hold_out: Figure | None = None
    counting: Figure
    risk: Figure
    """The integer design's φ-risk on its training rows."""
    least_risk: Figure
    """No design of this size on these channels has a lower φ-risk on those rows."""


class Capped(Frozen):
    max_false_alarm: float
    confidence: float | None = None
    """If given, the cap holds on new data with this confidence, provided that rows are independent."""
    least_miss: Figure
    """The ROC bound: no rule on these channels' codes misses less on the training rows, under the cap."""
    training: Rates | None = None
    """With more than two classes, the rates of the alarm, which is what the cap limits."""
    held_out: Rates | None = None


class Anomaly(Frozen):
    """Facts about a design made from normal rows alone, whose misses are unknown."""

    max_false_alarm: float
    ranges: dict[str, tuple[int, int]]
    """Each channel's least and greatest code between its guard intervals."""
    drifting: tuple[str, ...]
    """The channels whose level moves along the log."""
    without_allowance: Figure | None = None
    """The held-out false alarm rate before the design was made less sensitive to keep to the cap, if it was."""
    confidence: float | None = None
    lone_states: tuple[str, ...] | None = None
    """The names of the files that are each the only record of a state."""
    modes_taught: int | None = None
    """For a design that learns, the most modes that one of the log's sites has."""


class Silence(Frozen):
    """How often a node with quiet symbols sends, on the training rows."""

    node: str
    max_send: float
    send_rate: Figure
    packet_rate: Figure
    """Packets per sample, counting heartbeats."""
    risk_gap: Figure
    """With the other channels as they are, no mixture of quiet ranges under the cap lowers the φ-risk by more."""


class CusumFigures(Frozen):
    """A CUSUM's false alarms and delay, with times in samples."""

    false_alarm_every: Figure
    """The time between false alarms that the user asked for."""
    asked_in_samples: bool | None = None
    """Whether `false_alarm_every` was given in samples, not as a time. Older files do not say."""
    if_independent: Figure
    """The mean time to a false alarm, were samples independent."""
    false_alarms: int
    """The number of false alarms on the log's negative rows, taken in order."""
    raised: bool
    """Whether the CUSUM's limit had to be raised because the log had too many false alarms."""
    delay: Figure | None = None
    """The mean time to detect, were samples independent. It is None if the log has no events."""


class SensorWorth(Frozen):
    """What a sensor with a cost buys: the held-out `cost`, which is usually the error, with it and without."""

    name: str
    cost: float
    kept: bool
    error_with: Figure
    error_without: Figure | None = None
    """None if no design can do without the sensor."""


class ClassRead(Frozen):
    name: str
    rows: int
    recordings: int


class ChannelRead(Frozen):
    name: str
    unit: str
    converted_from: tuple[str, ...] | None = None
    period_ms: float | None = None
    """The channel's own period, if it is slower than the log and is held between its readings."""


class TargetRead(Frozen):
    name: str
    unit: str
    rows: int
    range: tuple[float, float]


class Read(Frozen):
    """A description of the logs as they were read: size, rates, classes and channels."""

    rows: int
    recordings: int
    rate_hz: float | None = None
    other_rates_hz: tuple[float, ...] | None = None
    """The rates of other recordings that were pooled without resampling, for a design that decides single samples."""
    resampled_from_hz: tuple[float, ...] | None = None
    streams: tuple[str, ...] | None = None
    """The files that each recording was joined from, if there were several."""
    classes: tuple[ClassRead, ...]
    target: TargetRead | None = None
    channels: tuple[ChannelRead, ...]


class LengthTrial(Frozen):
    """A window length that `--window auto` tried, and the held-out balanced error of quick designs with it."""

    length: int
    error: Figure


class SizeTrial(Frozen):
    """A size of design that tuning tried: about what it costs on an ATmega328P, and its error on held-out rows.

    The error is weighted as the search's is, and comes before any rule, so it is for comparing the sizes.
    An estimator's is its RMSE.
    """

    flash: int
    cycles: int
    error: Figure
    chosen: bool | None = None
    stopped_by: Literal["flash", "cycles", "ram"] | None = None
    """On the chosen size: the limit that stopped the search while larger designs were still doing better."""


class Sleep(Frozen):
    """What a schedule does on the design's log."""

    awake: Figure
    """The share of the log's time that the node spends sampling."""
    windows: int
    """The number of windows that the node takes."""
    error_awake: Figure | None = None
    """The held-out error of a node that never sleeps."""


class Provenance(Frozen):
    loss: str
    fusion: Literal["table", "additive", "pairs", "joint"]
    search: str
    solver: str
    ridge: Figure
    candidates: int
    score_unit: Figure
    """Score points for one unit of γ. Under the logistic loss, score / score_unit is the log odds."""
    unused: tuple[str, ...]
    """The channels on offer that the design does not need."""
    training: Rates
    held_out: HeldOut | None = None
    bounds: Bounds | None = None
    anomaly: Anomaly | None = None
    estimate: Estimates | None = None
    cap: Capped | None = None
    contamination: float | None = None
    packet_loss: float | None = None
    """The share of each node's samples that was lost at random when the rates above were measured."""
    silence: tuple[Silence, ...] = ()
    cusum: CusumFigures | None = None
    period_ms: int | None = None
    """The sampling period that its rule was made for, if that is known."""
    unseen_events: int | None = None
    """The number of events in the log that fall between two of the node's samples."""
    missing_values: dict[str, tuple[float, ...]] | None = None
    """The numbers that stand for no reading in each input's column of a log."""
    dates: tuple[str, str] | None = None
    """The dates of the log's first and last rows, if it has dates."""
    read: Read | None = None
    fingerprint: Annotated[str, Field(pattern=r"^([0-9a-f]{12})*$")] | None = None
    """Digests of parts of the logs, by which they are known again under any name. logs/fingerprint.py makes it."""
    sensors: tuple[SensorWorth, ...] | None = None
    lengths: tuple[LengthTrial, ...] | None = None
    """The window lengths that were tried, shortest first, if phiq chose the length."""
    frontier: tuple[SizeTrial, ...] | None = None
    """The chosen size and those that no smaller one beats, smallest first, if the design was tuned."""
    sleep: Sleep | None = None
    spread: Spread | None = None
    verdict: Readiness | None = None
    reasons: tuple[Reason, ...] | None = None

    @property
    def only_answer(self) -> int | None:
        """Return the one class that the design decides on all of a log with several, or else None."""
        return self.training.only_answer if self.training.positives and not self.estimate else None

    @property
    def capped_rates(self) -> tuple[Rates, Rates | None]:
        """Return the alarm's rates on the training rows and on unseen rows. A cap limits their false alarms."""
        if self.cap and self.cap.training:
            return self.cap.training, self.held_out and self.cap.held_out
        return self.training, self.held_out

    @property
    def needless(self) -> list[str]:
        """Return the unused channels, other than those that were left out for their cost."""
        return [name for name in self.unused if name not in [each.name for each in self.sensors or ()]]


def refuse_useless(made: Provenance | None, force: bool) -> None:
    """Stop a design whose verdict is useless from reaching a device, unless the user insists."""
    if made and made.verdict == "useless" and not force:
        reasons = "".join(f" {each.why}. {each.advice}." for each in made.reasons or ())
        raise PhiqError(f"the design is useless.{reasons} To go on with it anyway, add --force")
