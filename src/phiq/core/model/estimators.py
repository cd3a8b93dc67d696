"""What a design with a target must hold. Such a design is an estimator: its one sum is a number.

- `target` has the number's name, unit and scale. The gain is a power of ten, and the estimate is clipped to low..high.
- Each channel is `Channel.interpolated(feature, breakpoints)`, with at least two breakpoints. Beyond the first and the
  last, the channel's value is held, and the sample is flagged as outside the logged range.
- `fusion` has one bias, and tables over one channel or two. All are in the target's codes, and entries are int16.
  A table has an entry for each breakpoint, or pair of them, with the last channel varying fastest. If the design has a
  code for no reading, each axis ends with one more entry, for that. `Design.shape` gives the counts.
- A table's `cuts`, if given, are the numbers of the breakpoints that each axis uses, counted from 1. They include the
  first and the last breakpoint, and leave out the entry for no reading, which is always there.
- `rule` is `Levels()` to hand the number out, or `Levels(thresholds=..., falling=...)` in the target's codes.
- `labels` is `Labels.of_levels(column, levels)`, with the levels in the target's unit.
"""

import math
from decimal import Decimal
from typing import TYPE_CHECKING

from phiq.core.model.fusion import Table
from phiq.core.model.inputs import Scale
from phiq.core.model.maps import ENTRY
from phiq.core.model.rules import Levels

if TYPE_CHECKING:
    from phiq.core.model.design import Design

MAX_DECIMALS = 18
MAX_ENTRIES = 16_000  # A device counts a table's bytes in 15 bits.
MAX_ESTIMATE = (1 << 30) - 1  # MicroPython holds this much without allocating.


def decimals(scale: Scale) -> int:
    """Return the number of decimal places in a target's codes. It is negative if a code is 10 units or more."""
    return round(math.log10(abs(scale.gain)))


def estimate_text(scale: Scale, estimate: int) -> str:
    """Format an estimate in the target's unit, with all of its decimals, as a node prints it."""
    return f"{Decimal(estimate).scaleb(-decimals(scale)):f}"


def check_estimator(design: "Design") -> None:
    """Raise ValueError unless a design with a target is as this module describes."""
    assert design.target
    scale, rule = design.target.scale, design.rule
    if design.network or design.part or design.randomised or design.fusion.width > 1:
        raise ValueError("an estimator has one sum, and cannot be combined with a network or a dither")
    places = decimals(scale)
    if not math.isclose(scale.gain, 10.0**places) or abs(places) > MAX_DECIMALS or scale.offset or scale.missing:
        raise ValueError("the target's scale needs a power of ten as its gain, no offset and no code for no reading")
    if max(-scale.low, scale.high, *map(abs, design.fusion.bias)) > MAX_ESTIMATE:
        raise ValueError(f"the target's codes must be within ±{MAX_ESTIMATE}")
    if not isinstance(rule, Levels) or design.classes != max(len(rule.thresholds) + 1, 2):
        raise ValueError("an estimator needs the rule levels, and a label for each level")
    if not all(scale.low < each <= scale.high for each in (*rule.thresholds, *(rule.falling or ()))):
        raise ValueError(f"the levels' thresholds must be within {scale.low + 1}..{scale.high}")
    for channel in design.channels:
        if len(channel.cuts) < 2 or channel.symbols != tuple(range(len(channel.symbols))):
            raise ValueError(f"channel {channel.name} needs at least two breakpoints, and symbols that count up")
    for number, table in enumerate(design.fusion.tables):
        _check_table(design, number, table)


def _check_table(design: "Design", number: int, table: Table) -> None:
    if len(table.channels) > 2 or not all(ENTRY.low <= each <= ENTRY.high for each in table.scores):
        raise ValueError(f"table {number} of an estimator needs one channel or two, and entries of 16 bits")
    if len(table.scores) > MAX_ENTRIES:
        raise ValueError(f"table {number} has too many entries")
    counts = {c: len(channel.cuts) for c, channel in enumerate(design.channels)}
    for c, own in zip(table.channels, table.cuts or (), strict=False):
        if own[:1] + own[-1:] != (1, counts.get(c)):
            raise ValueError(f"the cuts of table {number} must begin and end with its channels' outer breakpoints")
