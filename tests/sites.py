"""Simulated sites, and small designs that zero or learn."""

from functools import cache

import numpy as np

from phiq.core.log import Log
from phiq.core.model.labels import Labels
from support import design

SMELLS = Labels.of("smell", [["air"], ["gas"], ["smoke"]])
NORMAL = Labels.of("state", [["normal"], ["anomaly"]])
RESPONSES = np.array([[0, 0], [120, 20], [60, 140]])


def gas_rows(classes, levels=(300, 200), seed=0, by_ratio=False, responses=RESPONSES):
    """Two ADC inputs at a site with these quiet levels. A class adds to each, or if `by_ratio` multiplies it."""
    change = responses[classes] * (np.divide(levels, 200) if by_ratio else 1)
    return np.rint(levels + change + np.random.default_rng(seed).normal(0, 3, change.shape))


def gas_log(*sites, classes=3, **more):
    """A recording for each site's levels. Each begins with 60 quiet rows."""
    order = np.r_[np.zeros(30, int), np.tile(np.arange(classes), 5).repeat(30)]
    readings = np.vstack([gas_rows(order, levels, seed, **more) for seed, levels in enumerate(sites)])
    labels = Labels.of("smell", SMELLS.classes[:classes])
    return Log.of(["a", "b"], readings, labels, np.tile(order, len(sites)), np.arange(len(sites)).repeat(len(order)))


@cache
def zeroing_design(classes=2, ratio=False, **options):
    """It zeroes on 16 samples."""
    sites = [(300, 200), (150, 400)] if ratio else [(300, 200)]
    log = gas_log(*sites, classes=classes, by_ratio=ratio)
    return design(log, zero="air", adapt_for="16", **{"tune": False, "bits": 2} | options)


def pump_rows(rows, levels=(500, 300, 400), seed=0, noise=4):
    return np.rint(np.random.default_rng(seed).normal(levels, noise, (rows, len(levels))))


def hum(samples, size=60, period=8, seed=0):
    """One input of a machine that vibrates."""
    wave = 512 + size * np.sin(2 * np.pi * np.arange(samples) / period)
    return np.rint(wave + np.random.default_rng(seed).normal(0, 6, samples))[:, None]


def normal_log(readings):
    return Log.of([*"abcdefgh"][: readings.shape[1]], readings, NORMAL, np.zeros(len(readings), int))


@cache
def learning_design(window=False, **options):
    """It learns on 32 decisions: rows of `pump_rows`, or windows of 32 samples of `hum`."""
    if window:
        return design(normal_log(hum(32 * 300)), learn=True, window="32", rate=100, adapt_for="1024", **options)
    return design(normal_log(pump_rows(600)), learn=True, adapt_for="32", **options)
