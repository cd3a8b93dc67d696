"""Draws a log from distributions, for designing before any data exists."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels

DRAWS_LOG2 = 15
EXAMPLE = '{ distribution = "norm", loc = 20, scale = 2 }'


def _quantiles(law: Any, shares: Floats, place: str) -> Floats:
    from scipy import stats

    try:
        if isinstance(law, Mapping):
            parameters = dict(law)
            family = getattr(stats, str(parameters.pop("distribution")).lower())
            if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
                raise TypeError("that is not a distribution of one variable")
            law = family(**parameters)
        values = np.asarray((getattr(law, "ppf", None) or law.icdf)(shares), dtype=np.float64)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{place}: not a scipy distribution ({error}); write it like {EXAMPLE}") from error
    if values.shape != shares.shape or not np.isfinite(values).all():
        raise InputError(f"{place}: these parameters give no distribution; check them against scipy.stats")
    return values


def draw_log(spec: Spec) -> Log:
    """Draw a log with equally many rows of each class, and channels that are independent given the class.

    Sobol points cover each distribution far more evenly than random draws.
    """
    from scipy.stats import qmc  # scipy.stats is slow to load

    asked, ignored = ({name.casefold() for name in names} for names in (spec.channels, spec.ignore))
    names = [n for n in spec.channel if n.casefold() in (asked or {n.casefold()}) - ignored]
    if not names or len(names) < len(asked - ignored):
        raise InputError(f"choose among the spec's channels: {', '.join(spec.channel)}")
    shares = qmc.Sobol(len(names), seed=spec.seed).random_base2(DRAWS_LOG2).clip(1e-9, 1 - 1e-9)
    classes = [
        [_quantiles(getattr(spec.channel[n], side), shares[:, i], f"channel.{n}.{side}") for i, n in enumerate(names)]
        for side in ("negative", "positive")
    ]
    positive = np.repeat([False, True], len(shares))
    labels = Labels(column=spec.label or "label", negative=spec.negative or ("0",), positive=spec.positive or ("1",))
    note = f"there is no log: the figures are for {len(positive):,} draws from the distributions given"
    return replace(Log.of(names, np.hstack(classes).T, labels, positive.astype(np.int64)), notes=(note,))
