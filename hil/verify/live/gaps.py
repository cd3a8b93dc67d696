"""The sentences that say which parts of a running node a run could not check."""

from collections.abc import Sequence

from phiq.core.model.program import Program
from phiq.firmware.sensors.library import library_inputs
from phiq.hil.targets.emulator import Simavr
from phiq.hil.targets.rig import Rig
from phiq.hil.targets.target import Target
from phiq.hil.verify.live.boot import Boot
from phiq.hil.verify.live.node import Played
from phiq.hil.verify.live.pins import power_pin

OWN_RADIO = "the node's sampling, period and sending, because no packet came over serial; send_packet is your own"
UNTIMED_NODE = "whether it keeps up on its own clock; if not, `phiq fuse` finds it missing in some periods"
CHIP_TIMING = "how long real chips take to start and to measure, and their noise; the emulated ones answer at once"
NO_FAULT_STATE = "the fault state, which this firmware lacks, so a dead sensor silences it; generate and flash it again"
EMULATED = "the baud rate and anything electrical, which no emulator checks"


def whole_loop(program: Program) -> str:
    if program.source == "packets":
        return "how the centre receives packets, its period, its printed lines and its alarm pin"
    output = "its packets as sent" if program.sink == "packets" else "its printed lines and its alarm pin"
    return f"the running node: its ADC pins and read_sensor, its sampling, its period, {output}"


def edited_starters(target: Target) -> set[str]:
    """Return which of "sensors" and "radio" are the user's own code."""
    return {name for name in ("sensors", "radio") if not target.project or target.project.is_edited(f"src/{name}")}


def not_playable(target: Target, boot: Boot | None) -> str:
    watched = ", beyond what it did after power-up" if boot and boot.seen else ""
    remedy = "generate and build it again" if target.project else "its loop would have to call phiq_live_poll"
    return f"{whole_loop(target.program)}{watched}. This firmware cannot be fed signals; {remedy}"


def of_adc(program: Program, rig: Rig) -> list[str]:
    fed = [
        f"{each.name} on {each.pin}" for k, each in enumerate(program.design.inputs) if each.pin and k not in rig.driven
    ]
    on_bus = [each.name for k, each in enumerate(program.design.inputs) if each.sensor and k not in rig.driven]
    called = [program.design.inputs[k].name for k in library_inputs(program.design)]
    own = [each.name for each in program.design.inputs if not each.source]
    found = {
        "the ADC and its wiring": fed,
        "the sensor's driver": [name for name in on_bus if name not in called],
        "the sensor's library, with its calls, units, period and failures": called,
        "read_sensor": own,
    }
    return [f"{link}, for {', '.join(names)}: codes were fed in after it" for link, names in found.items() if names]


def of_windows(target: Target, rig: Rig, boot: Boot | None) -> list[str]:
    found = [] if rig.exact else ["the features of the played waveform, since a source cannot set exact codes"]
    if not (design := target.program.design).window:
        return []
    driven = len(rig.driven) == len(design.inputs)
    if design.network:
        return [] if driven and boot and len(boot.times) > 1 else [UNTIMED_NODE]
    if not (driven and isinstance(target.emulator, Simavr) and not design.window.trigger):
        found.append("whether it keeps up on its own clock; the `missed` column of its lines says, on the real board")
    return found


def of_centre(absent: Sequence[str]) -> list[str]:
    stand_ins = [f"the real packets of {', '.join(absent)}: the centre got the reference's"] if absent else []
    return [*stand_ins, "the centre's counts of packets, which it does not print"]


def of_output(target: Target, rig: Rig, played: Played) -> list[str]:
    found, pin = [], rig.wiring.alarm
    if pin and not played.alarm_states:
        found.append(f"the alarm pin ({pin}) and its polarity, which nothing here can read; see --source")
    elif pin and len(played.alarm_states) < 2:
        found.append(
            f"the alarm pin ({pin}) when {'off' if 1 in played.alarm_states else 'on'}, which no sample reached"
        )
    if pin and played.alarm_states and target.port and rig.pins().alarm is None:
        found.append(f"the voltage on the alarm pin ({pin}): its level was read back from the chip; see --source")
    on_simavr = not target.port and target.board and target.board.emulator == "simavr"
    if target.program.low_power and not (on_simavr or target.program.scheduled):
        found.append("its deep sleep, its period meanwhile, and that it prints only changes; it stays awake for phiq")
    if target.program.low_power and (power := target.program.design.setup.power_pin) and power_pin(target) is None:
        found.append(f"the sensors' power pin ({power}) and their settling time")
    if target.program.networked:
        found.append("the radio: packets went over the serial line")
    if played.cut_short:
        found.append(f"the samples after the first {played.samples:,}, for lack of time")
    return found
