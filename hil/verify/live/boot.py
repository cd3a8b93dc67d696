"""The boot stage: judges an emulated device's start-up and, on simavr, its period in the chip's cycles."""

from collections.abc import Sequence

from phiq.core.formats import lines
from phiq.firmware.sensors.library import library_inputs
from phiq.hil.targets.rig import Row
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.expected import Start, changes_due, packets_due
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.own_clock import slack_ms
from phiq.hil.verify.live.start_up import StartUp
from phiq.hil.verify.live.subject import Subject

UNSEEN_CHANGES = "the period while it sleeps, and that it prints each change, because no decision was seen to change"
UNTIMED_PACKETS = "its packets and their period on its own timer, with your sensors or your radio in the loop"
UNSEEN_ALARM = "that the alarm pin stays on during sleep, because nothing here could raise it on the node's own timer"
UNSEEN_POWER = "the sensors' power pin and their settling time, of which this firmware keeps no trace"


def check_boot(subject: Subject) -> None:
    findings, record = subject.findings, subject.start_up
    if record is None:
        findings.gaps.append("start-up from power-on, which is watched only on phiq's own emulators")
        return
    if not (subject.playable or record.started):  # it is the user's own loop
        return
    program, stored, findings.power_down = subject.program, subject.stored, record.power_down
    with findings.stage("boot"):
        judge.check_header(program, record.printed)
        if lines.FED in record.printed:
            raise WrongFirmware("start-up", f"it printed {lines.FED!r}, though no host was feeding it codes")
        said = "".join(line for line in record.printed if line.startswith("# calibration"))
        if subject.site and (boots_unready(subject) or not record.seen):  # it may have saved that site since
            stored = None
        if stored and (not said or said.replace(stored.announced, "")):  # it may have started more than once
            raise WrongFirmware("record", f"at power-up it said {said!r}, and not {stored.announced!r}")
        if program.source == "sensors":
            findings.gaps += _check_results(subject, record)
        if program.scheduled:
            return
        record.trace.check_alarm_is_steady()
        record.trace.check_power()
        if record.by_clock and record.rig.wiring.alarm and not record.held_alarm:
            findings.gaps.append(UNSEEN_ALARM)
        if record.trace.power_pin is not None and not record.trace.events:
            findings.gaps.append(UNSEEN_POWER)


def boots_unready(subject: Subject) -> bool:
    """Return whether the node's first line said that it was zeroing or learning."""
    design, seen = subject.nominal, subject.start_up.seen.values() if subject.start_up else ()
    first = next((each.line for each in seen if each.line), "")
    return bool(design.adaptation) and first.endswith("," + lines.ending(design, design.classes))


def _start_of(subject: Subject, record: StartUp) -> Start | None:
    """Return how a node that adapts began. Of one that had no site, the record keeps only its first stretch."""
    if not (design := subject.nominal).adaptation:
        return None
    if subject.site and not boots_unready(subject):
        return Start(subject.site, adapts=False)
    early = design.span - 1 if design.zero else 0  # a node that is zeroing waits for no window
    last = (design.adaptation.length - 1) * (design.hop if design.learn else 1)
    record.seen = {k - early: each for k, each in record.seen.items() if k - early < last}
    record.by_clock = record.by_clock[:last]
    return Start()


def _check_results(subject: Subject, record: StartUp) -> list[str]:
    """Check the node's lines or packets and their timing, and return what could not be checked."""
    program, design = subject.program, subject.nominal
    unknown = set(range(len(design.inputs))) - record.rig.driven
    by_hand = subject.has_own("sensors") and any(not each.source for each in design.inputs)
    waiting = by_hand or bool(library_inputs(design))  # either may wait for a sensor that the emulator lacks
    unpredictable = waiting or any(design.inputs[k].pin for k in unknown)
    if record.power_down == 0 and program.period >= 1000 and not waiting:
        raise WrongFirmware("sampling", "it never entered power-down: look at phiq_port_sleep")
    read: list[Row] = [[None if k in unknown else code for k, code in enumerate(row)] for row in record.rows]
    start = _start_of(subject, record)
    samples = list(record.seen)
    if record.by_clock:
        return (
            [UNSEEN_CHANGES] if unpredictable else _check_changes(subject, record, read[: len(record.by_clock)], start)
        )
    if program.sink == "packets":
        if subject.has_own("radio") or unpredictable:
            return [UNTIMED_PACKETS]
        samples = _check_packets(subject, record, read[0]) if samples else []
    elif not design.trigger:  # steady inputs do not say when a trigger fires
        rows, missed = record.rows + record.rows[-1:] * max(samples, default=0), 0 if record.times else None
        judge.check_mote(
            program.design, design, record.rig, rows, record.seen, unknown=unknown, missed=missed, start=start
        )
    if not (fault := _mistimed(record, samples)):
        return []
    if waiting and not subject.answering:
        return [f"the period with your read_sensor in the loop. With no sensor to answer it, {fault.text}"]
    raise fault


def _check_changes(subject: Subject, record: StartUp, rows: Sequence[Row], start: Start | None) -> list[str]:
    """Check that a low-power mote printed each change of state, and nothing else."""
    if fault := _mistimed(record, list(record.seen)):
        raise fault
    design = subject.program.design
    for sample in sorted(changes_due(design, record.rig.wiring, rows, start) ^ record.seen.keys()):
        did = f"{record.seen[sample].line!r}, though nothing had changed" if sample in record.seen else "nothing"
        raise WrongFirmware("line", f"at sample {sample + 1} on its own timer, it printed {did}")
    judge.check_mote(design, subject.nominal, record.rig, rows, record.seen, start=start)
    return [UNSEEN_CHANGES] if len(record.seen) < 2 else []


def _check_packets(subject: Subject, record: StartUp, row: Row) -> list[int]:
    """Check the packets of a network's node, and return the sample at which each was due."""
    design = subject.program.design
    assert design.network
    count = design.span + (2 * design.network.batch + design.network.heartbeat) * design.hop
    due = packets_due(subject.program, [row] * count, record.rig.wiring)
    for (sample, packet), seen in zip(due.items(), record.seen.values(), strict=False):
        judge.check_packet(sample, seen.line or "", packet)
    return list(due)


def _mistimed(record: StartUp, samples: Sequence[int]) -> WrongFirmware | None:
    """Return any fault in the timing of the results, which were due at these samples."""
    target, times = record.target, record.times
    should, period = judge.period_due(target.program.design), target.program.design.period_us / 1000
    if record.overdue and not record.seen:
        return WrongFirmware("sampling", "it printed nothing after its header: look at whether the loop samples")
    if record.overdue:
        return WrongFirmware("period", f"{should}, but the next line was far later")
    if len(times) < 2:
        return None
    periods, taken = samples[len(times) - 1] - samples[0], times[-1] - times[0]
    if abs(taken - periods * period) <= slack_ms(periods * period):
        return None
    printing = 10_000 * len(record.seen[max(record.seen)].line or "") / target.baud
    hint = f"; printing a line takes {printing:.1f} ms, so raise period_ms or the baud rate"
    return WrongFirmware(
        "period", f"{should}, but it is {taken / periods:,.1f} ms{hint if 2 * printing > period else ''}"
    )
