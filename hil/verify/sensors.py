"""Whether a node can read each of its inputs by itself, and within its period."""

from contextlib import suppress
from dataclasses import dataclass, replace

from phiq.core.model.design import Design
from phiq.firmware.boards.wiring import chips_on
from phiq.firmware.sensors.library import wired_libraries
from phiq.firmware.sensors.wired import wired_chips
from phiq.hil.targets.emulator import Simavr
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import Command, Unsupported
from phiq.hil.verify import sensor_code
from phiq.hil.verify.live.findings import Failure

TIMINGS = 2
SLACK = 0.02


@dataclass(frozen=True)
class Sensors:
    unwired: bool = False
    """Whether no sensor is wired, which makes the run a check of the library."""
    failure: Failure | None = None
    doubt: str | None = None
    """Why phiq cannot tell that the node works."""


def check_sensors(target: Target, device: Device, others_wired: bool) -> Sensors:
    """Check that the node can read each input. `others_wired` says that another node of its network has sensors."""
    design = target.program.design
    if target.program.source != "sensors":
        return Sensors()
    if target.port and (failure := _silent_chip(target, device)):
        return Sensors(failure=failure)
    if silent := _silent_libraries(design, device):
        if target.port:
            return Sensors(failure=Failure("node", "sensor", f"{silent} gives no reading; check its power and wires"))
        found = _check_read_sensor(target, device, others_wired)
        doubt = f"{silent}: its library gave no reading, as it would with no sensor attached"
        return replace(found, doubt="; ".join(filter(None, [doubt, found.doubt])))
    return _check_read_sensor(target, device, others_wired)


def _silent_libraries(design: Design, device: Device) -> str:
    """Return the names of the library-driven sensors that give no reading."""
    with suppress(Unsupported):
        return ", ".join(each.name for each in wired_libraries(design) if device.sample(min(each.inputs)) == [None])
    return ""


def _check_read_sensor(target: Target, device: Device, others_wired: bool) -> Sensors:
    design, project = target.program.design, target.project
    if not (own := [k for k, each in enumerate(design.inputs) if not each.source]):
        return Sensors()

    def names(inputs: list[int]) -> str:
        return ", ".join(design.inputs[k].name for k in inputs)

    if project and sensor_code.is_unwired(project) and not others_wired:
        return Sensors(True, doubt=f"the node, since no sensor is wired. {names(own)}: read_sensor is still the stub")
    if project and (unread := sensor_code.unread_inputs(project)):
        macros = sensor_code.index_macros(project)
        text = (
            f"nothing reads {names(unread)}, so the node cannot work. Give each a pin in the spec, or read it "
            f"in read_sensor, in src/sensors, under case {', '.join(macros.get(k, str(k)) for k in unread)}"
        )
        return Sensors(failure=Failure("node", "sensor", text))
    try:
        silent = [k for k in own if device.sample(k) == [None]]
    except Unsupported:
        return Sensors(doubt=f"{names(own)}: this firmware cannot be asked for a reading")
    if isinstance(emulator := target.emulator, Simavr):
        # An input that gave no reading is not timed: it may have waited for a chip that only the emulator lacks.
        taken, period = (
            _sample_ms(target, emulator, device, [k for k in own if k not in silent]),
            design.period_us / 1000,
        )
        if taken > period * (1 + SLACK):
            text = f"read_sensor takes {taken:,.1f} ms a sample, but the period is {period:,.10g} ms; make it faster"
            return Sensors(failure=Failure("node", "period", f"{text}, or design for a longer period"))
    if silent:
        return Sensors(doubt=f"{names(silent)}: read_sensor gave no reading, as it would with no sensor attached")
    return Sensors()


def _silent_chip(target: Target, device: Device) -> Failure | None:
    """Return a failure for the first chip that gives no reading. On a real board, that is a fault of the unit."""
    design = target.program.design
    for wired in chips_on(design, target.board) if target.board else wired_chips(design):
        with suppress(Unsupported):
            if device.sample(min(wired.inputs)) == [None]:
                remedy = "check its power and its wires, and see what `phiq doctor --port` finds on the bus"
                return Failure("node", "sensor", f"{wired.title} gives no reading; {remedy}")
    return None


def _sample_ms(target: Target, emulator: Simavr, device: Device, inputs: list[int]) -> float:
    """Return a lower bound on the ms that the user's code takes in a sample.

    Each reading that a host asks for begins a sample of its own, so whatever runs once a sample is in each one's time.
    """
    design, times = target.program.design, [_reading_ms(emulator, device, k) for k in inputs]
    named = [k for k, each in enumerate(design.inputs) if each.sensor]
    if times and named:
        shared = _reading_ms(emulator, device, named[0])
        return sum(max(each - shared, 0) for each in times)
    if times and (not target.project or sensor_code.samples_together(target.project)):
        return sum(times) - (len(times) - 1) * min(times)
    return sum(times)


def _reading_ms(emulator: Simavr, device: Device, input: int) -> float:
    """Return how many ms longer the device takes to answer with a reading than otherwise, by the chip's cycles."""

    def answer_ms(command: Command) -> float:
        before = len(emulator.events())
        with suppress(Unsupported):
            device.session.request(command, bytes([input]))
        times = [each for each in emulator.events()[before:] if each.kind in ("heard", "answered")]
        return times[1].ms - times[0].ms if len(times) > 1 and times[0].kind == "heard" else 0

    emulator.watch_part("serial")
    found = []
    for _ in range(TIMINGS):
        answer_ms(Command.CYCLES)  # this also waits out any request that was repeated
        usual = answer_ms(Command.CYCLES)
        found.append(answer_ms(Command.SAMPLE) - usual)
    return max(min(found), 0)
