"""Small estimators on pins, with and without a window."""

import numpy as np
from waveforms import design_of, every_feature, inputs_of, window_for

from phiq.core.model.channels import Channel
from phiq.core.model.features import Raw
from phiq.core.model.fusion import Table
from support import random_estimator


def over(features, breakpoints, seed=0, levels=2, **more):
    """An estimator over these features, with a curve for each, and a grid over the first two."""
    rng, channels = np.random.default_rng(seed), list(map(Channel.interpolated, features, breakpoints))
    tables = [
        Table(channels=scope, scores=rng.integers(-500, 500, np.prod([len(breakpoints[c]) for c in scope])).tolist())
        for scope in [(1, 0), *((c,) for c in range(len(channels)))]
    ]
    base = random_estimator(0, levels=levels, reach=700)
    return base.replace(channels=channels, fusion={"bias": [9], "tables": tables}, **more)


def wired(**more):
    features = [Raw(input=each) for each in inputs_of(pins=("A0", "A1"))]
    return over(features, [[0, 90, 500, 1000], [30, 31, 700]], **more)


def windowed(**more):
    inputs = inputs_of(pins=("A0", "A1"))
    stepped = design_of(list(every_feature(inputs, window_for(inputs, 16), [(1, 1)]))[::7])
    return over([c.feature for c in stepped.channels], [(0, *c.cuts) for c in stepped.channels], **more)
