"""Summarises what was read from the logs, so that a user sees a misreading at once."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from phiq.core.log import Log
from phiq.core.model.provenance import ChannelRead, ClassRead, Read, TargetRead
from phiq.core.words import count, duration, hertz, listing, rate
from phiq.logs.cells import name_and_unit

SHOWN = 8  # items of a list


def _rates(periods_ms: Iterable[float]) -> tuple[float, ...] | None:
    return tuple(sorted(set(map(hertz, periods_ms)))) or None


def _target(log: Log, ends: tuple[float, float] | None) -> TargetRead | None:
    if log.numbers is None:
        return None
    numbers = log.numbers[log.counted]
    ends = ends or (numbers.min(), numbers.max())
    return TargetRead(name=log.labels.column, unit=log.target_unit, rows=len(numbers), range=ends)


def overview(log: Log, stated_ms: float | None = None, target_range: tuple[float, float] | None = None) -> Read:
    """Summarise a log's rows, rate, classes and channels. A log with no clock takes the user's period, `stated_ms`.

    `target_range` is that of the rows that a design used, which may be fewer than were read.
    """
    period_ms = log.period_ms or stated_ms
    starts = log.stretches
    sizes, classes, recordings = np.diff(starts, append=len(log.classes)), log.classes[starts], log.recordings[starts]
    return Read(
        rows=len(log.classes),
        recordings=len(np.unique(recordings)),
        rate_hz=hertz(period_ms) if period_ms else None,
        other_rates_hz=_rates(set(log.file_periods_ms.values()) - {log.period_ms}),
        resampled_from_hz=_rates(log.resampled_from_ms),
        streams=log.streams or None,
        classes=tuple(
            ClassRead(name=name, rows=int(sizes[own].sum()), recordings=len(np.unique(recordings[own])))
            for k, name in enumerate(log.labels.names)
            if log.numbers is None and (own := classes == k).any()
        ),
        target=_target(log, target_range),
        channels=tuple(
            ChannelRead(name=name, unit=unit, converted_from=log.converted_from.get(name), period_ms=period)
            for name, unit, period in zip(log.names, log.units, log.periods_ms, strict=True)
        ),
    )


def _channels(read: Read) -> str:
    """Describe the channels in one line, grouping those with the same unit and period."""
    alike = defaultdict(list)
    for each in read.channels:
        words = f" in {each.unit}" if each.unit else ""
        if each.converted_from:
            words += f" (converted from {' and '.join(each.converted_from)})"
        if each.period_ms:
            words += f", read every {duration(each.period_ms)}"
        alike[words].append(name_and_unit(each.name)[0] if each.unit else each.name)
    groups = [f"{listing(names, SHOWN)}{words}" for words, names in alike.items()]
    return "; ".join(groups[:SHOWN]) + ("; and more" if len(groups) > SHOWN else "")


def _size(rows: int, recordings: int | None) -> str:
    return f"{count(rows, 'row')} in {count(recordings, 'recording')}" if recordings else count(rows, "row")


def _target_line(target: TargetRead) -> str:
    name, (low, high) = name_and_unit(target.name)[0] if target.unit else target.name, target.range
    digits = 6 + max(int(np.log10(max(-low, high) / (high - low))) - 1, 0) if high > low else 6  # more, for an offset
    ends = f"{low:.{digits}g} to {high:.{digits}g}"
    return f"  Target: {name}, from {f'{ends} {target.unit}'.strip()}, in {count(target.rows, 'row')}"


def overview_lines(read: Read) -> list[str]:
    def listed(rates: Iterable[float]) -> str:
        return listing([rate(1000 / each) for each in rates], 4)

    pace = f"at {rate(1000 / read.rate_hz)}" if read.rate_hz else "at an unknown sample rate"
    if read.resampled_from_hz:
        pace += f" (some brought down from {listed(read.resampled_from_hz)})"
    if read.other_rates_hz:
        pace += f" (and some at {listed(read.other_rates_hz)})"
    several = read.recordings > 1
    classes = [f"{each.name} ({_size(each.rows, each.recordings if several else None)})" for each in read.classes]
    return [
        f"Read {_size(read.rows, read.recordings)}, {pace}",
        _target_line(read.target) if read.target else f"  Classes: {listing(classes, SHOWN)}",
        *([f"  Streams, joined by time: {listing(read.streams, SHOWN)}"] if read.streams else []),
        f"  Channels: {_channels(read)}",
    ]
