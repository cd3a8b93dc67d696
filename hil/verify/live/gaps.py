"""The sentences that say which parts of a running node a run could not check."""

from phiq.core.model.program import Program
from phiq.firmware.sensors.library import library_inputs
from phiq.hil.targets.emulator import Simavr
from phiq.hil.verify.live.pins import power_pin
from phiq.hil.verify.live.subject import Subject

OWN_RADIO = "the node's sampling, period and sending, because no packet came over serial; send_packet is your own"
UNTIMED_NODE = "whether it keeps up on its own clock; if not, `phiq fuse` finds it missing in some periods"
NO_FAULT_STATE = "the fault state, which this firmware lacks, so a dead sensor silences it; generate and flash it again"


def whole_loop(program: Program) -> str:
    if program.source == "packets":
        return "how the centre receives packets, its period, its printed lines and its alarm pin"
    output = "its packets as sent" if program.sink == "packets" else "its printed lines and its alarm pin"
    return f"the running node: its ADC pins and read_sensor, its sampling, its period, {output}"


def not_playable(subject: Subject) -> str:
    watched = ", beyond what it did after power-up" if subject.start_up and subject.start_up.seen else ""
    remedy = "generate and build it again" if subject.target.project else "its loop would have to call phiq_live_poll"
    return f"{whole_loop(subject.program)}{watched}. This firmware cannot be fed signals; {remedy}"


def of_inputs(subject: Subject) -> list[str]:
    called, fed = library_inputs(subject.nominal), dict[str, list[str]]()
    for k, each in enumerate(subject.nominal.inputs):
        if k in subject.rig.driven:
            continue
        if k in called:
            link = "the sensor's library, with its calls, units, period and failures"
        else:
            link = "the ADC and its wiring" if each.pin else "the sensor's driver" if each.sensor else "read_sensor"
        fed.setdefault(link, []).append(f"{each.name} on {each.pin}" if each.pin else each.name)
    return [f"{link}, for {', '.join(names)}: codes were fed in after it" for link, names in fed.items()]


def of_windows(subject: Subject) -> list[str]:
    design, rig, record = subject.nominal, subject.rig, subject.start_up
    if not design.window:
        return []
    driven = len(rig.driven) == len(design.inputs)
    if design.network:
        return [] if driven and record and len(record.times) > 1 else [UNTIMED_NODE]
    found = [] if rig.exact else ["the features of the played waveform, since a source cannot set exact codes"]
    if design.trigger or not (driven and isinstance(subject.target.emulator, Simavr)):
        found.append("whether it keeps up on its own clock; the `missed` column of its lines says, on the real board")
    return found


def of_output(subject: Subject) -> list[str]:
    target, program, rig, played = subject.target, subject.program, subject.rig, subject.findings.played
    found, pin = [] if rig.wiring.watches else [NO_FAULT_STATE], rig.wiring.alarm and rig.wiring.alarm.name
    if pin and not played.alarm_states:
        found.append(f"the alarm pin ({pin}) and its polarity, which nothing here can read; see --source")
    elif pin and len(played.alarm_states) < 2:
        found.append(
            f"the alarm pin ({pin}) when {'off' if 1 in played.alarm_states else 'on'}, which no sample reached"
        )
    if pin and played.alarm_states and target.port and rig.pins().alarm is None:
        found.append(f"the voltage on the alarm pin ({pin}): its level was read back from the chip; see --source")
    if program.low_power and not (isinstance(target.emulator, Simavr) or program.scheduled):
        found.append("its deep sleep, its period meanwhile, and that it prints only changes; it stays awake for phiq")
    if program.low_power and (power := program.design.setup.power_pin) and power_pin(target) is None:
        found.append(f"the sensors' power pin ({power}) and their settling time")
    if program.networked:
        found.append("the radio: packets went over the serial line")
    if played.cut_short:
        found.append(f"the samples after the first {played.samples:,}, for lack of time")
    return found
