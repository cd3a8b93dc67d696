"""Logs of waveforms, and designs that use every kind of window feature."""

import numpy as np

from phiq.core.log import Log
from phiq.core.model.channels import Channel, Quantizer
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.integers import IntType
from phiq.core.model.labels import Labels
from phiq.core.model.windows.features import KINDS, Ratio, Signal, Statistic
from phiq.core.model.windows.window import Motion, Trigger, Window
from phiq.core.reference.windowing import values_of

INT16 = IntType(16, True)


def log_of_recordings(recordings, names=("normal", "fault", "other")):
    """Each is a class and its readings."""
    classes = np.concatenate([[k] * len(own) for k, own in recordings])
    readings = np.vstack([np.rint(own).reshape(len(own), -1) for _, own in recordings])
    numbers = np.repeat(np.arange(len(recordings)), [len(own) for _, own in recordings])
    labels = Labels.of("state", [[name] for name in names[: max(classes.max() + 1, 2)]])
    return Log.of("xyz"[: readings.shape[1]], readings, labels, classes, numbers)


def tones(frequencies=(29, 118), seed=0, repeats=5, samples=640):
    """At 1 kHz. Only the frequency tells the class; the second input is noise."""
    rng, times = np.random.default_rng(seed), np.arange(samples) / 1000

    def recording(hertz):
        tone = rng.uniform(100, 200) * np.sin(2 * np.pi * (hertz * times + rng.random()))
        return np.c_[tone, 0 * tone] + rng.normal(500, 15, (samples, 2))

    return log_of_recordings([(k, recording(hertz)) for _ in range(repeats) for k, hertz in enumerate(frequencies)])


def inputs_of(kind=INT16, pins=(None, None)):
    scale = Scale(low=0, high=1023) if pins[0] else Scale(low=kind.low, high=kind.high)
    return [Input(name=name, scale=scale, pin=pin) for name, pin in zip(("x", 'y*/"'), pins, strict=True)]


def window_for(inputs, length=64, hop=None, quiet=None, rate=100):
    trigger = quiet and Trigger(motions=[Motion(input=each, step=9 + k) for k, each in enumerate(inputs)], quiet=quiet)
    return Window(length=length, hop=hop or length, trigger=trigger, rate_hz=rate)


def every_feature(inputs, window, rates=((1, 1), (4, 1), (1, 4), (1, 16))):
    """x is seen over its whole range, and y over a narrow one."""
    x, y = inputs
    middle = (y.scale.low + y.scale.high) // 2
    ranges = [(x, x.scale.low, x.scale.high), (y, middle - 100, middle + 99)]
    for stride, averaged in rates:
        signals = [Signal(input=i, low=low, high=high, stride=stride, averaged=averaged) for i, low, high in ranges]
        for number, (name, kind) in enumerate(KINDS.items()):
            own = (signals[number % 2 :] + signals)[: kind.signals]
            if window.length >= stride * averaged * (16 if name == "band" else 4):
                yield from (Statistic(kind=name, signals=own, number=k, window=window) for k in kind.numbers)
        if window.length >= 4 * stride * averaged:
            over, under = (Statistic(kind="steps", signals=[each], window=window) for each in signals)
            yield from (Ratio(over=over, under=under), Ratio(over=under))


def design_of(features, classes=3, **more):
    """Random scores. Thresholds lie among the values that noise gives, so that every class comes."""
    rng, features = np.random.default_rng(0), list(features)
    inputs = {each.name: each for feature in features for each in feature.inputs}
    size = rng.random(64) ** 3
    samples = {
        name: np.rint(
            (each.scale.low + each.scale.high) / 2 + size * rng.normal(0, 100, (features[0].window.length, 64))
        )
        for name, each in inputs.items()
    }
    values, channels = values_of(features, {name: own.astype(np.int64) for name, own in samples.items()}), []
    for feature, own in zip(features, values.T, strict=True):
        cuts = np.unique(np.quantile(own, (0.25, 0.5, 0.75)).astype(int).clip(1, feature.scale.high)).tolist()
        channels.append(Channel(feature=feature, quantizer=Quantizer(thresholds=cuts, symbols=range(len(cuts) + 1))))
    tables = [
        Table(channels=[c], scores=rng.integers(-40, 40, each.levels * (classes - 1)).tolist())
        for c, each in enumerate(channels)
    ]
    labels = Labels.of("state", [[name] for name in ("idle", "a,b", "c")[:classes]])
    fusion = Fusion(bias=[0] * (classes - 1), tables=tables)
    return Design(name="mote", labels=labels, channels=channels, fusion=fusion, **more)
