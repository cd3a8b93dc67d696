"""How a design adapts to its site, in sentences."""

from collections.abc import Iterator

from phiq.core.model.design import Design
from phiq.core.words import duration, listing


def site_lines(design: Design) -> Iterator[str]:
    if learn := design.learn:
        lasting = duration(learn.length * design.hop * design.period_us / 1000)
        yield f"At its site, it first learns what is normal there for {lasting}, while the machine runs one way."
        yield "Teach it each other way of running with its button, or with `phiq calibrate --zero`."
    if not (zero := design.zero):
        return
    lasting, quiet = duration(zero.length * design.period_us / 1000), design.labels.names[zero.quiet]
    yield f"At its site, it first zeroes its inputs on {lasting} of {quiet}."
    if ratios := [each.name for each, own in zip(design.inputs, zero.channels, strict=True) if own.ratio]:
        yield f"It divides {listing(ratios)} by the baseline, since that made the log's sites agree best."
    if zero.track:
        every = duration(zero.track * design.period_us / 1000)
        yield f"After each {every} of {quiet}, the baseline moves a little, to follow slow drift."


def site_figures_line(design: Design) -> Iterator[str]:
    """Yield a sentence on what the held-out figures of a design that adapts do and do not show."""
    held, anomaly = (design.made.held_out, design.made.anomaly) if design.made else (None, None)
    if held and design.zero:
        if held.folds == "whole sites":
            yield "Each site was zeroed, and decided by a design that was made without it."
        else:
            yield "These figures leave no site out, so another may do worse. To measure that, give a log of each site."
        if design.zero.track:
            yield "They are without the tracker, which `phiq evaluate` includes."
    elif held and anomaly and (modes := anomaly.modes_taught or 1) > 1:
        yield f"This log has {modes} ways of running, and these figures are of a node that was taught each of them."
        yield "`phiq evaluate` teaches one for each file, so give it a folder with a file for each, and one of faults."
    elif held and design.learn:
        yield "These figures are of a node that learnt on the start of this log."
