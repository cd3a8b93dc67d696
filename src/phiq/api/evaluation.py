"""Running a Design over logs, exactly as the device would."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.core.formats.design_file import as_design
from phiq.core.formats.spans import reference_file
from phiq.core.formats.spec_accept import Accept
from phiq.core.formats.spec_file import load_spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.gate import Gate
from phiq.core.model.program import program_of
from phiq.core.model.rates import Accuracy, Evaluation
from phiq.core.model.rules import listed_scores, shown_score
from phiq.core.model.setup import SAME_PERIOD
from phiq.core.reference import evaluator, scoring
from phiq.core.reference.schedule import per_output
from phiq.core.reference.site_logs import replay
from phiq.core.reference.windowing import short_recordings
from phiq.core.words import duration, percent
from phiq.logs.fingerprint import was_trained_on
from phiq.logs.joining import Joined, joined
from phiq.logs.reading import read_for
from phiq.logs.sites import with_visits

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
    if labelling.get("reference") and not design.target:
        raise InputError(
            f"{design.name} decides classes, and --reference is for an estimate; use --label FILE for spans"
        )
    if labelling.get("label") and design.target:
        raise InputError(f"{design.name} estimates {design.target.name}, and has no label; leave out --label")
    logger.info(step)
    log = read_for(design, as_paths(logs), labelled=labelled, **labelling)
    codes, notes = log.codes(design)
    for note in (*log.notes, *notes):
        logger.warning(note)
    return log, codes


def read_joined(
    design: Design, logs: StrPath | Sequence[StrPath], *, labelled: bool | None, **reading: Any
) -> tuple[Log, Ints]:
    """Read logs, and return them with the design's codes, ready to be decided as a running node would.

    Files that follow each other in time become one recording. If the design adapts, each recording gets its site.
    """
    source, codes = read_codes(design, logs, labelled=labelled, **reading)
    log = joined(source, design)
    for note in short_recordings(design.window, log):
        logger.warning(note)
    codes = codes if log is source else np.asfortranarray(codes[log.lines])
    if adaptation := design.adaptation:
        samples = adaptation.length * (design.hop if design.learn else 1) + design.span
        run = replay(design, log := with_visits(log, adaptation.quiet, samples), codes)
        for note in (*run.notes, *(() if labelled else run.failures)):  # With labels, a failure is an error later.
            logger.warning(note)
    return log, codes


def check_period(design: Design, log: Log) -> None:
    """Refuse a log at another period than the design's, if a window or a rule counts samples."""
    counts_samples = design.remembers and not design.target  # levels remember, but not for any set time
    period: float | None = design.made.period_ms if design.made and counts_samples else None
    period = 1000 / design.rate_hz if design.rate_hz else period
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
    reference: StrPath | None = None,
    against: Design | StrPath | None = None,
    spec: StrPath | None = None,
    accept: Mapping[str, Any] | None = None,
    output: StrPath | Sequence[StrPath] = (),
    junit: StrPath | None = None,
) -> Evaluation | Accuracy | Gate:
    """Measure the design's errors on labelled logs, by row and by event.

    `label` is a column, "file" or a file of spans, if the logs are not labelled as the design's were.
    For an anomaly design, `positive` and `negative` say which rows are faults. With no label, none is.
    An estimator gives an Accuracy, and with levels an Evaluation too. Its target is in the logs, or in `reference`.

    With an old design to hold it `against`, or the limits in `accept` or in the [accept] table of `spec`, the result
    is a Gate, for which each log is a scenario. It is written to `junit`, and to each `output` as Markdown or HTML.
    """
    truth = {"label": label, "positive": positive, "negative": negative}
    if against is None and spec is None and accept is None:
        if output or junit:
            raise InputError("--output and --junit are for the gate's result; give --against, or --spec with [accept]")
        design = as_design(design)
        log, codes = _labelled_reader([design], truth, reference)(design, logs)
        _warn_of_misuse(design, log, codes)
        return measure(design, log, codes)[0]
    from phiq.api.gating import GateFiles, run_gate

    files, paths = GateFiles(as_paths(output), junit), as_paths(logs)
    named = (design, against, spec, label, *reference_file(reference))
    files.begin([*paths, *(each for each in named if each and not isinstance(each, Design))])
    limits = load_spec(spec, {"accept": accept}).accept
    if spec is not None and limits is None:
        raise InputError(f"{spec}: it has no [accept] table, which is all that evaluate reads; add one")
    new, old = as_design(design), None if against is None else as_design(against)
    read = _labelled_reader([new, old or new], truth, reference)
    with _each_note_once():
        return run_gate(new, old, paths, limits or Accept(), files, read)


def _labelled_reader(
    designs: Sequence[Design], truth: Mapping[str, Any], reference: StrPath | None
) -> Callable[[Design, StrPath | Sequence[StrPath]], tuple[Log, Ints]]:
    """Return a function that reads logs for one of these designs, with the labels or target that the user gave."""
    given = load_spec(None, truth)
    if given.model_fields_set - {"label"} and not any(each.finds_anomalies for each in designs):
        raise InputError(
            f"{designs[0].name} has its own labels, in {designs[0].labels.column}; "
            "leave out --positive and --negative, which are for an anomaly design"
        )
    labelling = given.model_dump(include=given.model_fields_set)

    def read(design: Design, logs: StrPath | Sequence[StrPath]) -> tuple[Log, Ints]:
        log, codes = read_joined(design, logs, labelled=True, reference=reference and str(reference), **labelling)
        check_period(design, log)
        if design.made and (loss := design.made.packet_loss):
            logger.warning(f"no packet is lost here, while the design's own figures are with {percent(loss)} lost")
        return log, codes

    return read


@contextmanager
def _each_note_once() -> Iterator[None]:
    """Drop repeated notes, since two designs that read one log mostly have the same to say of it."""
    said: Counter[str] = Counter()

    def is_new(record: logging.LogRecord) -> bool:
        said[record.getMessage()] += 1
        return said[record.getMessage()] == 1

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def measure(design: Design, log: Log, codes: Ints) -> tuple[Evaluation | Accuracy, Log, list[str]]:
    """Return the design's figures on a log, that log without any wild targets, and the notes that tell of those."""
    log, notes = scoring.without_wild_targets(design, log, codes)
    for note in notes:
        logger.warning(note)
    return (scoring.evaluate_estimates if design.target else scoring.evaluate)(design, log, codes), log, notes


def _warn_of_misuse(design: Design, log: Log, codes: Ints) -> None:
    if was_trained_on(design, log):
        logger.warning("the design was trained on some or all of these rows, so a new log may give worse figures")
    if design.corrects_inputs:  # It has no thresholds on the codes as they were logged.
        return
    for channel, own in zip(design.unsummarised.channels, codes.T, strict=True):
        if channel.cuts and len(own) > 1 and (own.max() < channel.cuts[0] or own.min() >= channel.cuts[-1]):
            logger.warning(f"{channel.name} crosses none of its thresholds in these logs; are its units the design's?")


def predict(
    design: Design | StrPath, logs: StrPath | Sequence[StrPath], *, reference: StrPath | None = None
) -> pd.DataFrame:
    """Return each row's codes, symbols, score and decision, the decision as a label, and its file, line and time.

    With a window, a row is a window: its features' values, and the line and time of its last sample.
    A node that sleeps has rows only for the windows that it takes.
    An anomaly design also names, as `strangest`, the channel that did most to make each strange sample so.
    Of many classes, `score` is the decided one's, and `score_0` onward follow.
    An estimator has `estimate` and `outside` in place of symbols and a score, and a decision only if it has levels.
    A design that zeroes or learns does so on the start of each log. Its label is "zeroing" or "learning" until then.
    With `reference`, a row is one of that file's intervals, or a window, and has its reading as `reference`.
    """
    design = as_design(design)
    log, codes = read_joined(design, logs, labelled=False, reference=reference and str(reference))
    check_period(design, log)
    prefix, words = design.quantized, [*design.labels.names]
    if design.adaptation:
        words.append(design.adaptation.doing)
        (log, codes, answers, *_), design = replay(design, log, codes), design.on_values
    else:
        design, log, codes, runs = per_output(design, log, codes)
        answers = evaluator.answer(design, codes, 0, runs)
    table: dict[str, Any] = {f"{prefix}_{each.name}": codes[:, i] for i, each in enumerate(design.inputs)}
    last: dict[str, Any] = {f"score_{k}": column for k, column in enumerate(listed_scores(answers.scores).T)}
    if design.target:
        table["estimate"] = scoring.in_unit(design, answers.estimate)
        table["outside"] = np.asarray(answers.outside, np.int64)
        table |= {} if log.numbers is None else {"reference": log.numbers}
    else:
        table |= {f"z_{each.name}": answers.symbols[:, i] for i, each in enumerate(design.channels)}
        table["score"] = shown_score(answers.scores, answers.decision)
    if design.finds_anomalies:
        names = np.array([each.name for each in design.channels], dtype=object)
        last["strangest"] = np.where(answers.score > 0, names[evaluator.strangest(design, answers.symbols)], "")
    if design.has_levels or not design.target:
        table |= {"decision": answers.decision, "label": np.array(words, dtype=object)[answers.decision]}
    log = log.source.rows(np.asarray(log.lines)) if isinstance(log, Joined) else log
    table["file"], table["line"] = np.array(log.paths, dtype=object)[log.recordings], np.asarray(log.lines)
    table["time"] = pd.to_datetime(np.rint(log.seconds * 1000), unit="ms") if log.dated else log.seconds.round(6)
    return pd.DataFrame(table | last)
