"""The live stage of an ESPHome component: its sensors publish, and its decision, score and fault are read back."""

import logging
import math
import struct
import time

from phiq.core.model.design import Design
from phiq.firmware.boards.rails import Rails
from phiq.hil.integrations.esphome_script import Published, Script, Sensor, Step
from phiq.hil.targets.rig import Wiring
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.transport.link import Interruption
from phiq.hil.transport.session import Command
from phiq.hil.verify.live.clock import wrong_rate
from phiq.hil.verify.live.findings import Findings, Part, WrongFirmware
from phiq.hil.verify.plan import Plan
from phiq.logs.units import conversion, same_unit

logger = logging.getLogger(__name__)

_BEGIN, _MORE, _OUTSIDE = 1, 2, 4
_INPUT, _HEAD, _ENTRY, _OUTPUTS = (struct.Struct(each) for each in ("<III", "<IB", "<Bf", "<HBf"))
TEXT_BYTES = 20
CLOCK_SECONDS, CLOCK_SLACK = 0.3, 0.05


def check_live(target: Target, device: Device, plan: Plan, findings: Findings) -> int:
    """Play readings into the component's sensors, and check what it publishes. Returns the number of samples."""
    logger.info(f"Playing readings into the sensors of {device.name}")
    design, checked = device.design, 0
    ranges = tuple((each.scale.low, each.scale.high) for each in design.inputs)
    wiring = Wiring(None, {}, ranges, (Rails(),) * len(ranges), None, watches=True)
    with findings.stage("live"):
        device.restart()
        sensors = [_sensor(device, k) for k in range(len(ranges))]
        _check_clock(device)
        script = Script(device.program, wiring, sensors, _describe(device, 0)[1])
        checked = _play(device, script, list(script.steps(*plan.stimulus.for_framework(device.program, wiring))))
        _describe(device, 0)  # this hands the component back to its real sensors
        if not target.port and all((each.gain, each.offset) == (1, 0) for each in sensors):
            findings.gaps.append("the conversion of units, since the log names none that has another")
        if target.port and (
            silent := [each.name for k, each in enumerate(design.inputs) if device.sample(k) == [None]]
        ):
            findings.warnings.append(f"the sensors of {', '.join(silent)}, which have no reading just now")
    return checked


def _describe(device: Device, input: int) -> tuple[int, int, int, str]:
    """Return the component's clock, its wait for first readings and the input's stale time, in ms, and the unit."""
    reply = device.session.request(Command.INPUT, bytes([input]))
    clock_ms, patience_ms, stale_ms = _INPUT.unpack_from(reply)
    return clock_ms, patience_ms, stale_ms, reply[_INPUT.size :].decode(errors="replace")


def _sensor(device: Device, input: int) -> Sensor:
    logged, (_, _, stale_ms, unit) = device.design.inputs[input], _describe(device, input)
    as_logged = not logged.unit or unit == logged.unit.encode()[:TEXT_BYTES].decode(errors="replace")
    if as_logged or (not unit and same_unit(logged.unit, "counts")):
        return Sensor(unit, 1, 0, stale_ms)
    if not (factors := conversion(unit, logged.unit)):
        raise WrongFirmware("sensor", f"{logged.name} is in {logged.unit}, but its sensor is in {unit or 'no unit'}")
    return Sensor(unit, *factors, stale_ms)


def _check_clock(device: Device) -> None:
    """Check that the component's clock keeps real time. The live stage cannot, as phiq then supplies the time."""

    def clock_ms() -> int:
        _describe(device, 0)  # the component's loop runs between the two requests
        return _describe(device, 0)[0]

    if rate := wrong_rate(clock_ms, time.monotonic, CLOCK_SECONDS, CLOCK_SLACK):
        raise WrongFirmware("period", f"its clock {rate}")


def _play(device: Device, script: Script, steps: list[Step]) -> int:
    samples = script.samples(steps)
    outputs, taken, due = script.published(list(samples.values())), 0, None
    for number, step in enumerate(steps):
        counted, found = _publish(device, step, number == 0)
        taken += number in samples
        if counted != taken % (1 << 16):
            did = "no sample, though one was due" if number in samples else "a sample, though none was due"
            raise WrongFirmware("period", f"after sample {taken:,} and a further {step.ms:,} ms, it took {did}")
        if number in samples:
            due = next(outputs)
        if due:
            _compare(found, due, f"at sample {taken:,} ({_given(device.design, script, step)})")
    return taken


def _publish(device: Device, step: Step, begin: bool) -> tuple[int, Published]:
    """Send one step to the component, and return its count of samples and its entities' states."""
    entries = [_ENTRY.pack(*each) for each in step.values.items()]
    most = (device.session.identity.request_payload - _HEAD.size) // _ENTRY.size
    for at in range(0, max(len(entries), 1), most):
        flags = (_BEGIN if begin and at == 0 else 0) | (_MORE if at + most < len(entries) else 0)
        payload = _HEAD.pack(0 if at else step.ms, flags) + b"".join(entries[at : at + most])
        if not (reply := device.session.request(Command.PUBLISH, payload)):
            raise Interruption(f"{device.name}: it timed out in the live stage, so there is no verdict; run again")
    counted, fault, score = _OUTPUTS.unpack_from(reply)
    decision = reply[_OUTPUTS.size :].decode(errors="replace")
    failed = {0: False, 1: True}.get(fault & ~_OUTSIDE)
    return counted, Published(decision, None if math.isnan(score) else score, failed, bool(fault & _OUTSIDE))


def _compare(found: Published, due: Published, when: str) -> None:
    due = due._replace(decision=due.decision.encode()[:TEXT_BYTES].decode(errors="replace"))
    for entity, is_, should in zip(Published._fields, found, due, strict=True):
        if is_ != should:
            part: Part = "fault" if entity == "fault" else "decision"
            raise WrongFirmware(part, f"{when} its {entity} was {_state(is_)}, and should have been {_state(should)}")


def _state(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unknown" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _given(design: Design, script: Script, step: Step) -> str:
    return ", ".join(
        f"{each.name} {step.values[k]:.7g} {script.sensors[k].unit}".strip()
        if k in step.values
        else f"{each.name} silent"
        for k, each in enumerate(design.inputs)
    )
