"""What ESPHome's sensors are made to publish in the live stage, and what the component should publish in return."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phiq.core import reference
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.reference.faults import fault_times
from phiq.firmware.toolchain.esphome import class_states
from phiq.hil.targets.rig import Row, Wiring
from phiq.hil.verify.live.expected import forecast

NEVER = 0xFFFFFFFF
UNKNOWN = "unknown"
MOST_STALE = 3  # the most inputs that are made to go stale


@dataclass(frozen=True)
class Sensor:
    """An input's sensor, as the device's YAML has it."""

    unit: str
    gain: float
    offset: float
    """With `gain`, converts from `unit` to the log's unit. phiq works both out independently of the device."""
    stale_ms: int


class Step(NamedTuple):
    """One step of the script: `ms` pass, and then sensors publish `values`, which are keyed by input number."""

    ms: int
    values: dict[int, float]


class Published(NamedTuple):
    decision: str
    score: float | None
    fault: bool | None
    outside: bool = False


@dataclass(frozen=True)
class Script:
    program: Program
    wiring: Wiring
    sensors: Sequence[Sensor]
    patience_ms: int

    def steps(self, rows: Sequence[Row], alarming: Row) -> Iterator[Step]:
        """Yield the script: a start with one sensor late, the rows, early and late samples, then silent sensors."""
        period, first = math.ceil(self.program.design.period_us / 1000), self._values(alarming)
        yield Step(self.patience_ms - 1, _without(first, 0))
        yield Step(1, {})
        yield from (Step(period, self._values(row)) for row in rows)
        yield from (Step(ms, first) for ms in (3 * period + period // 2, period - 1, 1, period + period // 2, period))
        for k, sensor in list(enumerate(self.sensors))[-MOST_STALE:]:
            # Just fresh, and then just stale. A sensor that is never stale is left silent for the longest step.
            for silence in (sensor.stale_ms, min(sensor.stale_ms + 1, NEVER)):
                yield from (Step(period, first), Step(silence, _without(first, k)))
            yield from [Step(period, _without(first, k))] * fault_times(self.program).after
        yield Step(period, first)

    def _values(self, row: Row) -> dict[int, float]:
        """Convert a row of codes to readings in each sensor's unit, rounded to ESPHome's 32-bit floats."""
        readings = (
            math.nan if code is None else each.scale.reading(code)
            for each, code in zip(self.program.design.inputs, row, strict=True)
        )
        pairs = enumerate(zip(readings, self.sensors, strict=True))
        return {k: float(np.float32((reading - own.offset) / own.gain)) for k, (reading, own) in pairs}

    def samples(self, steps: Sequence[Step]) -> dict[int, Row]:
        """Return the codes that the component should sample, keyed by the number of the step at which it should."""
        design, found = self.program.design, dict[int, Row]()
        values, heard, now, waited = dict[int, float](), dict[int, int](), 0, 0
        for number, step in enumerate(steps):
            now, waited, values = now + step.ms, waited + 1000 * step.ms, values | step.values
            heard |= {k: now for k, value in step.values.items() if not math.isnan(value)}
            if not found:
                waited = design.period_us if len(values) == len(self.sensors) or now >= self.patience_ms else 0
            if waited < design.period_us:
                continue
            waited = waited % design.period_us if design.window or waited < 2 * design.period_us else 0
            found[number] = [
                self._code(k, values.get(k, math.nan), now - heard.get(k, 0)) for k in range(len(self.sensors))
            ]
        return found

    def _code(self, k: int, value: float, age_ms: int) -> int | None:
        sensor = self.sensors[k]
        if math.isnan(value) or min(age_ms, NEVER) > sensor.stale_ms:
            return None
        return int(self.program.design.inputs[k].scale.codes([value * sensor.gain + sensor.offset])[0])

    def published(self, rows: Sequence[Row]) -> Iterator[Published]:
        """Yield what the component should publish after each of these samples."""
        design = self.program.design
        # With "hold", only the design itself can set `alarm`.
        holding = design.replace(setup=design.setup.replace(on_fault="hold"))
        sides = ["on" if raises else "off" for raises in design.setup.alarms(design.labels)]
        names = class_states(design) if design.classes > 2 else sides
        score, shown, awaits_window = None, UNKNOWN, bool(design.window and not design.window.trigger)
        outside = False
        for due, stepped, _, answer in forecast(holding, self.wiring, rows):
            if answer:
                score, awaits_window = _score(design, answer), False
                outside = answer.outside is not None and bool(answer.outside[0])
            elif not stepped:
                score, outside = None, False
            fault = due.failed is not None
            if due.decision is not None and not awaits_window:
                shown = names[due.decision]
            elif fault and not due.alarm:
                shown = UNKNOWN
            yield Published("on" if fault and design.setup.on_fault == "alarm" else shown, score, fault, outside)


def _without(values: dict[int, float], input: int) -> dict[int, float]:
    return {k: value for k, value in values.items() if k != input}


def _score(design: Design, answer: reference.Answers) -> float:
    """Return the number that ESPHome should publish: the estimate, or else how far the decided class leads.

    With two classes, that is always class 1's score.
    """
    if design.target:
        return float(np.float32(design.target.scale.reading(int(answer.estimate[0]))))
    scores = [0, *answer.scores[0].tolist()]
    own = scores.pop(answer.decision[0] if design.fusion.classes > 2 else 1)
    return float(np.float32(own - max(scores)))
