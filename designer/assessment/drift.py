"""Whether unlabelled readings are like a design's log.

Any share of events must pass, so each channel is compared with a mixture of the classes. All channels see the same
events, so they share that mixture, and the one that blames the fewest of them stands. A slow sensor has so
few independent rows that almost any distribution passes that test, so a log's decisions are examined too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import nnls

from phiq.core.arrays import Floats, Ints
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.spread import ChannelSpread
from phiq.core.reference.drift import MARGIN, STRETCH, Tally, remembered, shares_below
from phiq.core.words import percent

# The share of readings that may always shift; a quarter of a standard deviation moves about this many past the median.
SLIGHT = 0.1
MOST_WANDER = 0.35  # the most shift excused by drift in the design's own log; two standard deviations move 0.68
CHANCE = 0.02  # the probability of a false finding, over all channels
STUCK_STEP, LONGER_REST, OUTSIDE = 0.2, 2, 0.1
FEWEST_DECIDED = 50  # the fewest rows of one decision whose readings are judged
CLASS_MARGIN, LEAST_MARGIN = 0.25, 0.01  # margins, as shares of a class's logged range and of its channel's
LEAST_QUIET = 0.05  # an alarm is endless if quiet decisions fall below this fraction of their logged share


@dataclass(frozen=True)
class Finding:
    channel: str
    kind: Literal["shifted", "stuck", "out of range", "on throughout"]
    text: str


def _shown(channel: Channel, code: float) -> str:
    value = round(code)
    return f"{channel.scale.show(value)} {channel.unit}".rstrip()


def _plain_finding(channel: Channel, spread: ChannelSpread, tally: Tally) -> Finding | None:
    """Report a channel that is stuck or out of range, which no share of events can explain."""
    name, (low, high) = channel.name, spread.range
    frozen = tally.still >= STRETCH or (tally.rows >= STRETCH and tally.mean_step < STUCK_STEP * spread.least_step)
    frozen = frozen or (tally.still >= tally.rows - 1 and tally.still > LONGER_REST * spread.longest_rest)
    rested = spread.rests and spread.rests[0] - 0.5 <= tally.last <= spread.rests[1] + 0.5
    if frozen and not (rested and tally.still <= LONGER_REST * spread.longest_rest):
        return Finding(name, "stuck", f"it stays at about {_shown(channel, tally.last)} for longer than in the log")
    margin = MARGIN * (high - low) / 2
    under = np.max(tally.below[tally.bounds < low - margin], initial=0)
    over = 1 - np.min(tally.below[tally.bounds > high + margin], initial=1)
    if under + over > OUTSIDE + 1 / tally.rows:
        logged = " to ".join(_shown(channel, code) for code in (low, high))
        return Finding(name, "out of range", f"{percent(under + over)} of its readings lie well outside {logged}")
    return None


def _independent_rows(spread: ChannelSpread, tally: Tally, prior: Floats) -> float:
    """Estimate the effective number of independent rows. A slow sensor, with steps small beside its spread, has few."""
    apart = prior @ [np.abs(np.subtract.outer(own[1:-1], own[1:-1])).mean() for own in spread.quantiles]
    ratio = min(tally.mean_step / apart, 1) ** 2 if apart else 1
    return float(max(tally.rows * ratio / (2 - ratio), 1))


def _mixture(expected: Sequence[Floats], seen: Sequence[Floats], prior: Floats) -> Floats:
    """Return the class shares that best explain `seen`. A slight penalty toward `prior` breaks ties."""
    matrix = np.vstack([*expected, np.full((1, len(prior)), 100), 0.01 * np.eye(len(prior))])
    shares: Floats = nnls(matrix, np.concatenate([*seen, [100], 0.01 * prior]))[0]
    return shares / float(shares.sum())


def findings(design: Design, tallies: Sequence[Tally], most_wander: float = MOST_WANDER) -> list[Finding]:
    """Report each channel whose tallied readings are stuck, out of range or shifted from the design's log."""
    spread, found, rest = remembered(design), [], []
    rows = np.array(spread.rows)
    prior = rows / rows.sum()
    for channel, own, tally in zip(design.channels, spread.channels, tallies, strict=True):
        if own and tally.rows and (finding := _plain_finding(channel, own, tally)):
            found.append(finding)
        elif own and tally.rows:
            rest.append((channel, own, tally))
    if not rest:
        return found
    expected, seen = [shares_below(own, t.bounds) for _, own, t in rest], [t.below for _, _, t in rest]
    forgiven = np.array([SLIGHT + min(own.wander, most_wander) for _, own, _ in rest])
    independent = np.array([_independent_rows(own, tally, prior) for _, own, tally in rest])

    def blamed(shares: Floats) -> list[int]:
        """Return the channels that have shifted, by Kolmogorov distance and the Dvoretzky-Kiefer-Wolfowitz bound."""
        chance = np.sqrt(np.log(2 * len(rest) / CHANCE) / 2 * (1 / independent + (shares**2 / rows).sum()))
        distances = np.array([np.abs(each @ shares - own).max() for each, own in zip(expected, seen, strict=True)])
        return np.flatnonzero(distances > np.hypot(forgiven, chance)).tolist()

    mixtures = [prior, _mixture(expected, seen, prior)]
    for k in range(len(rest)):
        mixtures.append(_mixture(expected[k : k + 1], seen[k : k + 1], prior))
        mixtures.append(_mixture(expected[:k] + expected[k + 1 :], seen[:k] + seen[k + 1 :], prior))
    shares = min(mixtures, key=lambda each: (len(blamed(each)), np.abs(each - prior).sum()))
    for k in blamed(shares):
        (channel, _, tally), due = rest[k], expected[k] @ shares
        at = int(np.abs(due - seen[k]).argmax())
        higher = seen[k][at] < due[at]
        now, before = (percent(1 - each[at] if higher else each[at]) for each in (seen[k], due))
        place = f"{'at or above' if higher else 'below'} {_shown(channel, tally.bounds[at] + 0.5)}"
        found.append(Finding(channel.name, "shifted", f"{now} of its readings are {place}, where {before} should be"))
    return found


def strayed(design: Design, codes: Ints, decisions: Ints) -> list[Finding]:
    """Report the channels on which most rows of some decision lie outside the logged range of that class.

    The range of all classes together can be wide enough to hide a shift that is large for the quiet one.
    """
    spread, found = remembered(design), {}
    if len(spread.rows) != design.fusion.classes:
        return []
    for k in np.flatnonzero(np.bincount(decisions) >= FEWEST_DECIDED)[::-1]:
        for channel, own, seen in zip(design.channels, spread.channels, codes[decisions == k].T, strict=True):
            if not own:
                continue
            low, high = own.quantiles[k][0], own.quantiles[k][-1]
            margin = max(CLASS_MARGIN * (high - low), LEAST_MARGIN * np.ptp(own.range), 1)
            if (share := np.mean((seen < low - margin) | (seen > high + margin))) > 0.5:
                logged = " to ".join(_shown(channel, code) for code in (low, high))
                text = f"where the decision is {design.labels.names[k]}, {percent(share)} of its readings"
                found[channel.name] = Finding(channel.name, "shifted", f"{text} lie well outside the log's {logged}")
    return list(found.values())


def endless_alarm(design: Design, shares: Floats, expected: Floats) -> list[Finding]:
    """Report an alarm that is almost never off, since shifted sensors can look like one endless event."""
    quiet = ~np.array(design.setup.alarms(design.labels))
    now, before = shares @ quiet, expected @ quiet
    if now >= LEAST_QUIET * before:
        return []
    text = f"for {percent(1 - now)} of the log, against {percent(1 - before)} of the design's"
    return [
        Finding("the alarm", "on throughout", f"{text}. Unless an event lasted that long, the sensors have shifted")
    ]
