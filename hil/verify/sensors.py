"""Whether a node can read each of its inputs by itself, and within its period."""

from contextlib import suppress

from phiq.firmware.boards.wiring import chips_on
from phiq.firmware.sensors.library import wired_libraries
from phiq.firmware.sensors.wired import wired_chips
from phiq.hil.targets.emulator import Simavr
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import Command, Unsupported
from phiq.hil.verify import sensor_code
from phiq.hil.verify.live.findings import Failure, NoVerdict, WrongFirmware
from phiq.hil.verify.live.own_clock import PERIOD_SLACK
from phiq.hil.verify.live.subject import Subject

TIMINGS = 2
AS_IF_ABSENT = "gave no reading, as it would with no sensor attached"


def check_sensors(subject: Subject, others_wired: bool) -> None:
    """Check that the node can read each input. `others_wired` says that another node of its network has sensors."""
    if subject.program.source != "sensors":
        return
    findings, earlier = subject.findings, len(subject.findings.warnings)
    try:
        with suppress(Unsupported):
            _check_named_sensors(subject)
        _check_read_sensor(subject, others_wired)
    except WrongFirmware as wrong:
        findings.failures.append(Failure("node", wrong.part, wrong.text))
    except NoVerdict as doubt:
        findings.warnings.append(str(doubt))
    subject.answering = len(findings.warnings) == earlier


def _check_named_sensors(subject: Subject) -> None:
    """Check that each chip and library gives a reading. Only on a real board is silence a fault."""
    target, design, device = subject.target, subject.nominal, subject.device
    chips = chips_on(design, target.board) if target.board else wired_chips(design)
    for wired in chips if target.port else ():
        if device.sample(min(wired.inputs)) == [None]:
            remedy = "check its power and its wires, and see what `phiq doctor --port` finds on the bus"
            raise WrongFirmware("sensor", f"{wired.title} gives no reading; {remedy}")
    if silent := ", ".join(each.name for each in wired_libraries(design) if device.sample(min(each.inputs)) == [None]):
        if target.port:
            raise WrongFirmware("sensor", f"{silent} gives no reading; check its power and wires")
        subject.findings.warnings.append(f"{silent}: its library {AS_IF_ABSENT}")


def _check_read_sensor(subject: Subject, others_wired: bool) -> None:
    target, design, device, project = subject.target, subject.nominal, subject.device, subject.target.project
    if not (own := [k for k, each in enumerate(design.inputs) if not each.source]):
        return

    def names(inputs: list[int]) -> str:
        return ", ".join(design.inputs[k].name for k in inputs)

    if project and sensor_code.is_unwired(project) and not others_wired:
        subject.unwired = True
        raise NoVerdict(f"the node, since no sensor is wired. {names(own)}: read_sensor is still the stub")
    if project and (unread := sensor_code.unread_inputs(project)):
        macros = sensor_code.index_macros(project)
        raise WrongFirmware(
            "sensor",
            f"nothing reads {names(unread)}, so the node cannot work. Give each a pin in the spec, or read it "
            f"in read_sensor, in src/sensors, under case {', '.join(macros.get(k, str(k)) for k in unread)}",
        )
    try:
        silent = [k for k in own if device.sample(k) == [None]]
    except Unsupported:
        raise NoVerdict(f"{names(own)}: this firmware cannot be asked for a reading") from None
    if isinstance(target.emulator, Simavr):
        # An input that gave no reading is not timed: it may have waited for a chip that only the emulator lacks.
        taken = _sample_ms(target, target.emulator, device, [k for k in own if k not in silent])
        if taken > (period := design.period_us / 1000) * (1 + PERIOD_SLACK):
            text = f"read_sensor takes {taken:,.1f} ms a sample, but the period is {period:,.10g} ms; make it faster"
            raise WrongFirmware("period", f"{text}, or design for a longer period")
    if silent:
        raise NoVerdict(f"{names(silent)}: read_sensor {AS_IF_ABSENT}")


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
