"""An estimate's figures in words, so that the terminal and the report say the same."""

import math
from collections.abc import Iterable, Iterator, Mapping

from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.provenance import COVERAGE, HeldOutEstimates, Range
from phiq.core.model.rates import Accuracy
from phiq.core.model.rules import Levels
from phiq.core.words import count, duration


def figure(value: float) -> str:
    """Format a number to three figures, or as a whole number if it has more digits than that."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"


def amount(design: Design, value: float) -> str:
    assert design.target
    return f"{figure(value)} {design.target.unit}".strip()


def bias_of(result: Accuracy) -> float:
    """Return the bias with no more decimals than the RMSE is shown with."""
    return round(result.bias, 2 - math.floor(math.log10(result.rmse))) if result.rmse else 0


def span(design: Design, limits: Range) -> str:
    return f"{figure(limits[0])} to {amount(design, limits[1])}"


def purpose(design: Design) -> str:
    """Say what the design estimates, as a phrase that follows its name."""
    assert design.target
    step = amount(design, 1 / design.target.scale.gain)
    levels = f", and gives its level: {', '.join(design.labels.names)}" if design.has_levels else ""
    return f"estimates {design.target.name} in steps of {step}{levels}"


def accuracy_line(design: Design, result: Accuracy) -> str:
    bias = amount(design, bias_of(result))
    return f"typical error (RMSE) {amount(design, result.rmse)}, average offset (bias) {bias}"


def accuracy_table(design: Design, rows: Mapping[str, Accuracy]) -> list[tuple[str, ...]]:
    """Return a heading, and the figures of each of `rows`."""
    assert design.target
    table = [(design.target.unit and f"in {design.target.unit}", "RMSE", "mean absolute error", "bias", "R²")]
    for name, each in rows.items():
        r2 = "n/a" if each.r2 is None else f"{each.r2:.4f}"
        table.append((name, figure(each.rmse), figure(each.mae), figure(bias_of(each)), r2))
    return [*table]


def held_out_table(design: Design, held: HeldOutEstimates) -> list[tuple[str, ...]]:
    return accuracy_table(design, {"this design": held, "a straight line": held.line})


def held_out_lines(design: Design, held: HeldOutEstimates) -> Iterator[str]:
    low, high = held.interval
    ends = [f"{amount(design, abs(each))} {'below' if each < 0 else 'above'}" for each in (low, high)]
    yield f"For {COVERAGE:.0%} of estimates, the true value is from {ends[0]} the estimate to {ends[1]} it."
    yield f"On a later log, expect a typical error of {span(design, held.rmse_range)}."
    if design.made and design.made.estimate and (period := design.made.estimate.averaged_ms):
        yield f"The figures are of readings averaged over the reference's {duration(period)}; one reading is noisier."


def later_lines(design: Design, result: Accuracy) -> Iterator[str]:
    """Yield what a log shows of the design's interval and of its logged range."""
    if result.within_interval is not None:
        yield f"Its {COVERAGE:.0%} interval holds {result.within_interval:.1%} of them."
    if result.outside:
        yield f"In {count(result.outside, 'row')}, a reading is outside the logged range, where the maps stay level."


def level_lines(design: Design) -> Iterator[str]:
    """Yield a sentence for each level, with the estimates at which it begins and ends."""
    rule = design.rule
    assert design.target and isinstance(rule, Levels)
    scale, unit = design.target.scale, f" {design.target.unit}".rstrip()
    for name, rise, fall in zip(
        design.labels.names[1:], rule.thresholds, rule.falling or rule.thresholds, strict=False
    ):
        reaches = f"{design.target.name} reaches {scale.show(rise)}{unit}"
        yield f"Its level rises to '{name}' when {reaches}, and falls back below {scale.show(fall)}{unit}."


def logged_range(channel: Channel) -> str:
    return reading_range(channel, (channel.cuts[0], channel.cuts[-1]))


def reading_range(channel: Channel, codes: Iterable[int]) -> str:
    """Format the range between two codes, in the log's unit."""
    ends = sorted(codes, key=channel.scale.reading)
    return f"{' to '.join(map(channel.scale.show, ends))} {channel.unit}".strip()
