"""Running a Design over logs, exactly as the device would."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.core.formats.design_file import as_design
from phiq.core.formats.spec_file import load_spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.program import program_of
from phiq.core.model.rates import Evaluation
from phiq.core.model.setup import SAME_PERIOD
from phiq.core.reference import scoring
from phiq.core.reference.schedule import per_output
from phiq.core.reference.windowing import short_recordings
from phiq.core.words import duration, percent
from phiq.logs.joining import Joined, joined
from phiq.logs.reading import read_for

logger = logging.getLogger(__name__)


def read_codes(
    design: Design,
    logs: StrPath | Sequence[StrPath],
    *,
    labelled: bool | None,
    step: str = "Reading the log",
    **labelling: Any,
) -> tuple[Log, Ints]:
    """Read logs, and return them with the design's codes. Tells the user of the `step`, and of what was left out."""
    if labelled and program_of(design).sink == "packets":
        raise InputError(f"{design.name} is one node, which decides nothing; give the whole network's design")
    logger.info(step)
    log = read_for(design, as_paths(logs), labelled=labelled, **labelling)
    codes, notes = log.codes(design)
    for note in (*log.notes, *notes):
        logger.warning(note)
    return log, codes


def read_joined(
    design: Design, logs: StrPath | Sequence[StrPath], *, labelled: bool | None, **reading: Any
) -> tuple[Log, Ints]:
    """Read logs and codes as `read_codes` does, joining files that follow each other into one recording."""
    source, codes = read_codes(design, logs, labelled=labelled, **reading)
    log = joined(source, by_readings=not design.window)
    for note in short_recordings(design.window, log):
        logger.warning(note)
    return log, codes if log is source else np.asfortranarray(codes[log.lines])


def check_period(design: Design, log: Log) -> None:
    """Refuse a log at another period than the design's, if a window or a rule counts samples."""
    period: float | None = design.made.period_ms if design.made and design.remembers else None
    period = 1000 / design.window.rate_hz if design.window and design.window.rate_hz else period
    if period and log.period_ms and abs(log.period_ms / period - 1) > SAME_PERIOD:
        raise InputError(
            f"the design is for a sample every {duration(period)}, and this log has {duration(log.period_ms)}; "
            "log at the design's period, or if the log's times are wrong, remove that column"
        )


def evaluate(
    design: Design | StrPath,
    logs: StrPath | Sequence[StrPath],
    *,
    label: StrPath | None = None,
    positive: str | Sequence[str] | None = None,
    negative: str | Sequence[str] | None = None,
) -> Evaluation:
    """Measure the design's errors on labelled logs, by row and by event.

    `label` is a column, "file" or a file of spans, if the logs are not labelled as the design's were.
    For an anomaly design, `positive` and `negative` say which rows are faults. With no label, none is.
    """
    design, given = as_design(design), load_spec(None, {"label": label, "positive": positive, "negative": negative})
    if given.model_fields_set - {"label"} and not design.finds_anomalies:
        raise InputError(
            f"{design.name} has its own labels, in {design.labels.column}; "
            "leave out --positive and --negative, which are for an anomaly design"
        )
    log, codes = read_joined(design, logs, labelled=True, **given.model_dump(include=given.model_fields_set))
    check_period(design, log)
    for channel, own in zip(design.unsummarised.channels, codes.T, strict=True) if not design.window else ():
        if channel.cuts and len(own) > 1 and (own.max() < channel.cuts[0] or own.min() >= channel.cuts[-1]):
            logger.warning(f"{channel.name} crosses none of its thresholds in these logs; are its units the design's?")
    if design.made and (loss := design.made.packet_loss):
        logger.warning(f"no packet is lost here, while the design's own figures are with {percent(loss)} lost")
    return scoring.evaluate(design, log, codes)


def _times(log: Log) -> Any:
    """Return each row's time: a date if the log has dates, or else seconds."""
    times = log.times
    if times is None:
        rates = np.array([log.stated_rates_hz.get(path, np.nan) for path in log.paths])
        times = (np.asarray(log.lines) - 1) / rates[log.recordings]
    return pd.to_datetime(np.rint(times * 1000), unit="ms") if log.dated else times.round(6)


def predict(design: Design | StrPath, logs: StrPath | Sequence[StrPath]) -> pd.DataFrame:
    """Return each row's codes, symbols, score and decision, the decision as a label, and its file, line and time.

    With a window, a row is a window: its features' values, and the line and time of its last sample.
    A node that sleeps has rows only for the windows that it takes.
    An anomaly design also names, as `strangest`, the channel that did most to make each strange sample so.
    Of many classes, `score` is the decided one's, and `score_0` onward follow.
    """
    design = as_design(design)
    log, codes = read_joined(design, logs, labelled=False)
    check_period(design, log)
    prefix, (design, log, codes, runs) = "value" if design.has_features else "code", per_output(design, log, codes)
    answers = reference.answer(design, codes, 0, runs)
    score, each_class = answers.score, {}
    log = log.source.rows(np.asarray(log.lines)) if isinstance(log, Joined) else log
    if design.fusion.classes > 2:
        scores = np.pad(answers.scores, ((0, 0), (1, 0)))
        score = scores[np.arange(len(scores)), answers.decision]
        each_class = {f"score_{k}": column for k, column in enumerate(scores.T)}
    table = pd.DataFrame(
        {
            **{f"{prefix}_{c.name}": codes[:, i] for i, c in enumerate(design.inputs)},
            **{f"z_{c.name}": answers.symbols[:, i] for i, c in enumerate(design.channels)},
            "score": score,
            "decision": answers.decision,
            "label": np.array(design.labels.names, dtype=object)[answers.decision],
            "file": np.array(log.paths, dtype=object)[log.recordings],
            "line": np.asarray(log.lines),
            "time": _times(log),
            **each_class,
        }
    )
    if design.finds_anomalies:
        names = np.array([each.name for each in design.channels], dtype=object)
        table["strangest"] = np.where(answers.score > 0, names[reference.strangest(design, answers.symbols)], "")
    return table
