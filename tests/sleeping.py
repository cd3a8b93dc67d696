"""Designs and logs for nodes that sleep between windows."""

import numpy as np
import pandas as pd
from waveforms import design_of, inputs_of, window_for

from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_tables import ChannelSpec
from phiq.core.model.sensors import Sensor
from phiq.core.model.setup import Setup
from phiq.core.model.windows.features import Signal, Statistic
from phiq.firmware.sensors.motion import wake_for
from support import chip_design

AXES = ("ax", "ay", "az")


def _steps_design(inputs, length, **setup):
    """It has a feature of each input, at 100 Hz."""
    window = window_for(inputs, length)
    signals = [Signal(input=each, low=each.scale.low, high=each.scale.high, stride=1, averaged=1) for each in inputs]
    design = design_of([Statistic(kind="steps", signals=[each], window=window) for each in signals], 2)
    return design.replace(setup=Setup(low_power=True, **setup))


def bursts(quantities=None, length=16, **setup):
    inputs = chip_design(quantities).inputs if quantities else inputs_of(pins=("A0", "A1"))
    return _steps_design(inputs, length, **setup)


def waking(chip="mpu6050", others=(), length=16, steps=5, **setup):
    """The chip's first axis only wakes it. Its features are of the next two, and of the `others`."""
    inputs = chip_design([*(f"{chip}.{axis}" for axis in AXES), *others]).inputs
    channels = {
        each.name: ChannelSpec(
            sensor=each.sensor, unit=each.unit, gain=each.scale.gain, range=(each.scale.low, each.scale.high)
        )
        for each in inputs
    }
    sensors = {each.sensor.partition(".")[0]: Sensor() for each in inputs}
    wake = wake_for(Spec(channel=channels, sensor=sensors)).replace(steps=steps)
    return _steps_design(inputs[1:], length, wake=wake, **setup)


def write_wrist(path, stretches, noise=0.0, chip="mpu6050"):
    """At 100 Hz. Each stretch is a label, its samples and the size of its shaking in g."""
    rng, parts = np.random.default_rng(0), []
    for label, samples, size in stretches:
        shaking = size * np.sin(np.arange(samples)[:, None] * rng.uniform(0.3, 0.5, 3))
        readings = np.array([0, 0, 1]) + shaking + rng.normal(0, noise, (samples, 3))
        parts.append(pd.DataFrame(readings, columns=[f"{chip}.{axis} (g)" for axis in AXES]).assign(label=label))
    table = pd.concat(parts, ignore_index=True)
    table.assign(time_ms=10 * table.index).round(4).to_csv(path, index=False)
    return path
