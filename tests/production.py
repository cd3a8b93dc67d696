"""A simulated production line: a host node whose sensors have each unit's own gain, offset, bend and noise."""

from dataclasses import dataclass

import numpy as np

import phiq
from phiq.core.model.setup import Setup
from support import wired_design

SENSORS = r"""
#include "phiq_node.h"
#include <stdio.h>
void start_sensors(void) {}
bool read_sensor(uint8_t channel, phiq_code_t *code)
{
    static uint32_t luck;
    double level = -1, noise = 0;
    FILE *const file = fopen("%s", "r");
    (void)channel;
    if (!file) return false;
    const bool read = fscanf(file, "%%lf %%lf", &level, &noise) == 2 && level > -1e6;
    fclose(file);
    for (int k = 0; k < 12; k++) level += noise * ((luck = luck * 1664525u + 1013904223u) / 4294967296.0 - 0.5);
    *code = (phiq_code_t)(level < 0 ? 0 : level > 1023 ? 1023 : level + 0.5);
    return read;
}
"""
LIMITS = {"gain": [0.85, 1.15], "offset": 40, "residual": 4, "noise": 3, "drift": 5}
POINTS = {"heat": [200, 800], "smoke": [200, 800]}


@dataclass
class Sensor:
    gain: float = 1
    offset: float = 0
    bend: float = 0
    noise: float = 1


FAULTS = {
    "weak": Sensor(gain=0.7),
    "feeble": Sensor(gain=0.02, offset=500),
    "reversed": Sensor(gain=-1, offset=1000),
    "noisy": Sensor(noise=7),
    "non-linear": Sensor(bend=12),
    "stuck": Sensor(gain=0, offset=512),
    "shorted": Sensor(gain=0, noise=0),
    "silent": Sensor(offset=-1e7),
}


class Line:
    def __init__(self, folder, limits=LIMITS, design=None):
        self.out, self.file, self.unit = folder / "out", folder / "level", {}
        design = design or wired_design(None, None)
        phiq.generate(design.replace(setup=Setup(limits=limits)), self.out, calibration=True)
        (self.out / "src" / "sensors.c").write_text(SENSORS % self.file)

    def source(self, channel, x):
        own = self.unit.get(channel, Sensor())
        level = own.gain * x + own.offset + own.bend * (x - 200) * (800 - x) / 300**2
        self.file.write_text(f"{level} {own.noise}")

    def calibrate(self, unit, **options):
        return phiq.calibrate(self.out, unit=unit, **{"points": POINTS, "source": self.source} | options)

    def run(self, count, faulty, seed=0):
        """The serial numbers that were given a fault, and those that were rejected."""
        rng = np.random.default_rng(seed)
        planted = dict(zip(rng.choice(count, faulty, replace=False).tolist(), [*FAULTS] * faulty, strict=False))

        def units():
            for k in range(count):
                self.unit = {c: Sensor(*rng.uniform([0.9, -30, -1, 0.5], [1.1, 30, 1, 1.5])) for c in POINTS}
                if k in planted:
                    self.unit[rng.choice([*POINTS])] = FAULTS[planted[k]]
                yield f"SN{k}"

        produced = phiq.line(self.out, units(), points=POINTS, source=self.source)
        assert all(each.result for each in produced), produced
        return {f"SN{k}" for k in planted}, {each.unit for each in produced if not each.result.passed}
