"""Ranking designs, or the experiments that they could be made from."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from phiq.api.designing import training_log
from phiq.api.evaluation import check_period, read_joined
from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.core.formats.design_file import as_design
from phiq.core.formats.spec_file import load_spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.labels import names_a_file
from phiq.core.model.rates import Evaluation
from phiq.core.reference import scoring
from phiq.core.reference.windowing import per_decision
from phiq.designer.assessment.comparison import Comparison as Comparison
from phiq.designer.assessment.comparison import Experiment as Experiment
from phiq.designer.assessment.comparison import compare_laws, observed
from phiq.designer.pipeline import design_log
from phiq.logs.cells import label_key
from phiq.logs.joining import joined

logger = logging.getLogger(__name__)

MOST_EXPERIMENTS = 32
MOST_OUTCOMES = 256
_BY_RMSE = "to rank estimators, run phiq evaluate on each, with the same log"


def compare(
    experiments: Mapping[str, Any] | Sequence[Any],
    logs: StrPath | Sequence[StrPath] = (),
    *,
    spec: StrPath | None = None,
    **options: Any,
) -> Comparison:
    """Rank experiments, given in a list or by name, and find which are better whatever the loss and prior.

    Each is a design, judged by its final decisions on `logs`; or a log, a .toml spec of densities or a dict like a
    spec's `channel`, each judged by the design that `options` make of it; or two rows, its outcomes' chances if
    positive and if negative.
    """
    if not 2 <= len(experiments) <= MOST_EXPERIMENTS or isinstance(experiments, str):
        raise InputError(f"give from 2 to {MOST_EXPERIMENTS} designs, logs or specs to compare")
    if (chosen := load_spec(spec, options)).target:
        raise InputError(f"compare ranks decisions between classes, so leave out --target; {_BY_RMSE}")
    measured: dict[str, Floats | Evaluation] = {}
    shares, alarms, classes = [], set(), set[tuple[str, ...]]()
    for name, given in _by_name(experiments).items():
        logger.info(f"Measuring {name}")
        suffix = Path(given).suffix.lower() if isinstance(given, str | os.PathLike) else None
        if finished := isinstance(given, Design) or suffix == ".json":
            design, log, codes = _on_logs(as_design(given), logs, chosen.label)
            if not design.finds_anomalies:
                alarms.add(frozenset(map(label_key, design.labels.positive)))
        elif suffix is not None or isinstance(given, Mapping):
            design, log, codes = _designed(given, suffix, spec, options)
        else:
            measured[name] = _stated(name, given)
            classes.add(())
            continue
        measured[name], share = _measured(name, design, log, codes, finished)
        shares.append(share)
        classes.add(_many_classes(measured[name], design))
    if len(classes) > 1:
        raise InputError("the experiments do not have the same classes; make two classes in each with --positive")
    if len(alarms) > 1:
        raise InputError("the designs do not raise the alarm on the same labels; design each with the same --positive")
    return compare_laws(measured, chosen.assumed_prior or float(np.mean(shares or 0.5)))


def _by_name(experiments: Mapping[str, Any] | Sequence[Any]) -> Mapping[str, Any]:
    if isinstance(experiments, Mapping):
        return experiments
    names = [str(e) if isinstance(e, str | os.PathLike) else getattr(e, "name", "") for e in experiments]
    unique = [name if name and names.count(name) == 1 else f"{name}#{k + 1}" for k, name in enumerate(names)]
    return dict(zip(unique, experiments, strict=True))


def _on_logs(design: Design, logs: StrPath | Sequence[StrPath], label: str | None) -> tuple[Design, Log, Ints]:
    if design.target:
        raise InputError(f"{design.name} estimates a number, and compare ranks decisions between classes; {_BY_RMSE}")
    spans = label if label and names_a_file(label) else None  # a design remembers any other label
    log, codes = read_joined(design, logs, labelled=True, label=spans)
    check_period(design, log)
    return design, log, codes


def _designed(
    given: Any, suffix: str | None, spec: StrPath | None, options: dict[str, Any]
) -> tuple[Design, Log, Ints]:
    """Design from a log, a spec of densities or a dict of them. Returns the design, its log and that log's codes."""
    own = {"channel": given} if suffix is None else {}
    chosen = load_spec(given if suffix == ".toml" else spec, options | own)
    log = joined(training_log(() if suffix in (None, ".toml") else as_paths(given), chosen), chosen)
    design = design_log(log, chosen, assess=False)
    return design, log, log.codes(design)[0]


def _many_classes(measured: Floats | Evaluation, design: Design) -> tuple[str, ...]:
    """Return the names of the classes that had rows, if the design has more than two."""
    if not (isinstance(measured, Evaluation) and measured.many_classes):
        return ()
    rows = map(sum, measured.confusion or ())
    return tuple(label_key(name) for name, count in zip(design.labels.names, rows, strict=True) if count)


def _measured(name: str, design: Design, log: Log, codes: Ints, finished: bool) -> tuple[Floats | Evaluation, float]:
    """Return the rates of a design's final decisions, or else its symbols' distributions; and the share of positives.

    The symbols stand for a set-up only if it has two classes, and no rule with memory.
    """
    rates = scoring.evaluate(design, log, codes)
    if not 0 < rates.positives < rates.rows:
        raise InputError(f"{name}: the log has rows of only one class; a comparison needs both")
    if finished or design.remembers or design.adaptation or rates.many_classes:
        return rates, rates.positives / rates.rows
    design, log, codes = per_decision(design, log, codes)
    return observed(design, codes[log.counted], log.labelled().positive), rates.positives / rates.rows


def _stated(name: str, given: Any) -> Floats:
    try:
        laws = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        laws = np.empty(0)
    if (
        laws.ndim != 2
        or len(laws) != 2
        or laws.shape[1] > MOST_OUTCOMES
        or (laws < 0).any()
        or not np.allclose(laws.sum(axis=1), 1)
    ):
        raise InputError(f"{name}: give two rows of up to {MOST_OUTCOMES} chances, each adding up to 1")
    return np.asarray(laws / laws.sum(axis=1, keepdims=True))
