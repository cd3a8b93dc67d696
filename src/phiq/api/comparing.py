"""Ranking designs, or the experiments that they could be made from."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from phiq.api.designing import training_log
from phiq.api.evaluation import read_codes
from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.core.formats.design_file import as_design
from phiq.core.formats.spec_file import load_spec
from phiq.core.logs.labels import label_key
from phiq.core.model.design import Design
from phiq.core.runtime.windowing import per_decision
from phiq.designer.assessment.comparison import Comparison as Comparison
from phiq.designer.assessment.comparison import compare_laws, observed
from phiq.designer.pipeline import design_log

logger = logging.getLogger(__name__)

MOST_EXPERIMENTS = 32
MOST_OUTCOMES = 256


def compare(
    experiments: Mapping[str, Any] | Sequence[Any],
    logs: StrPath | Sequence[StrPath] = (),
    *,
    spec: StrPath | None = None,
    **options: Any,
) -> Comparison:
    """Rank experiments, given in a list or by name, and find which are better whatever the loss and prior.

    Each is a design, judged on `logs`; or a log, a .toml spec of densities or a dict like a spec's `channel`, each
    judged by the design that `options` make of it; or two rows, its outcomes' chances if positive and if negative.
    """
    if not 2 <= len(experiments) <= MOST_EXPERIMENTS or isinstance(experiments, str):
        raise InputError(f"give from 2 to {MOST_EXPERIMENTS} designs, logs or specs to compare")
    if not isinstance(experiments, Mapping):
        names = [str(e) if isinstance(e, str | os.PathLike) else getattr(e, "name", "") for e in experiments]
        unique = [name if name and names.count(name) == 1 else f"{name}#{k + 1}" for k, name in enumerate(names)]
        experiments = dict(zip(unique, experiments, strict=True))
    laws, shares, alarms = {}, [], set()
    for name, given in experiments.items():
        logger.info(f"Measuring {name}")
        suffix = Path(given).suffix.lower() if isinstance(given, str | os.PathLike) else None
        if isinstance(given, Design) or suffix == ".json":
            design = as_design(given)
            log, codes = read_codes(design, logs, labelled=True)
        elif suffix is not None or isinstance(given, Mapping):
            own = {"channel": given} if suffix is None else {}
            chosen = load_spec(given if suffix == ".toml" else spec, options | own)
            log = training_log(() if suffix in (None, ".toml") else as_paths(given), chosen)
            design = design_log(log, chosen, assess=False)
            codes = log.codes(design)[0]
        else:
            laws[name] = _stated(name, given)
            continue
        design, log, codes = per_decision(design, log, codes)
        codes, log = codes[log.counted], log.labelled()
        if (classes := design.fusion.classes) > 2:
            raise InputError(
                f"{name} has {classes} classes, and compare is for two only; use phiq evaluate, or --positive"
            )
        if log.positive.all() or not log.positive.any():
            raise InputError(f"{name}: the log has rows of only one class; a comparison needs both")
        laws[name] = observed(design, codes, log.positive)
        shares.append(float(log.positive.mean()))
        alarms.add(frozenset(map(label_key, design.labels.positive)))
    if len(alarms) > 1:
        logger.warning("they do not raise the alarm on the same labels, so they may not be comparable")
    return compare_laws(laws, load_spec(spec, options).assumed_prior or float(np.mean(shares or 0.5)))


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
