"""Logs to a Design."""

import logging
from collections.abc import Sequence
from typing import Any

from phiq.core.design import Design
from phiq.core.files import StrPath, as_paths
from phiq.core.logs import read_training
from phiq.core.spec import load_spec
from phiq.designer.designing import design_log

logger = logging.getLogger(__name__)


def design(logs: StrPath | Sequence[StrPath] = (), *, spec: StrPath | None = None, **options: Any) -> Design:
    """Design each channel's thresholds and the decision table from labelled logs.

    `options` are the keys of a spec file, such as `label="Occupancy"` or `bits=3`, and win over `spec`.
    """
    chosen = load_spec(spec, options)
    logger.info("Reading the log")
    log = read_training(
        as_paths(logs),
        label=chosen.label,
        positive=chosen.positive,
        negative=chosen.negative,
        channels=chosen.channels,
        ignore=chosen.ignore,
    )
    for note in log.notes:
        logger.warning(note)
    return design_log(log, chosen)
