"""Putting chips to sleep between a node's bursts, and waking it by one's motion interrupt."""

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.core.model.wake import Wake
from phiq.firmware.sensors.description import Chip, MotionMode, shipped_chips
from phiq.firmware.sensors.library import is_library
from phiq.firmware.sensors.steps import Step, check_steps, read_step, wait_steps, write_step
from phiq.firmware.sensors.wired import WiredChip, wired_chips

LOOK_MS = 10_000  # the longest time between checks of a chip that is watching for motion
_DONE = Step("DONE", (1, 0, 0))


def start_ms(chip: Chip, resumed: bool = False) -> int:
    """Return the time from waking to a chip's first reading. A chip `resumed` from its motion mode needs no reset."""
    waits = (chip.start_ms,) if resumed else (chip.reset_ms, chip.start_ms, chip.measure_ms)
    return sum(each + 1 for each in waits if each)


def waking_ms(design: Design) -> int:
    """Return the time from a node's waking to its first sample."""
    woken_by = design.setup.wake and design.setup.wake.sensor
    return design.setup.settling_ms + sum(start_ms(each.chip, each.name == woken_by) for each in wired_chips(design))


def wake_for(spec: Spec) -> Wake:
    """Return the Wake of the spec's accelerometer, at its highest threshold. `spec` comes from `with_sensors`."""
    chips = [WiredChip(name, each, 1000) for name, each in spec.sensor.items() if not is_library(name, each)]
    for wired in chips:
        if not (mode := wired.chip.motion):
            continue
        own = {f"{wired.name}.{quantity}": quantity for quantity in wired.chip.part[mode.part].quantities}
        if axes := {name: each for name, each in spec.channel.items() if each.sensor in own and each.scale}:
            return Wake(
                sensor=wired.name,
                axes=[Input(name=name, unit=c.unit, scale=c.scale, sensor=c.sensor) for name, c in axes.items()],
                steps=mode.most_steps,
                step_codes=mode.step * wired.scale(next(iter(own.values()))).gain,
                compares=mode.compares,
                period_ms=1000 / mode.hz,
                start_ms=sum(start_ms(each.chip, each is wired) for each in chips),
            )
        raise InputError(f"wake_on_motion takes its threshold from {', '.join(own)}; keep those among the channels")
    able = ", ".join(name for name, chip in shipped_chips().items() if chip.motion)
    lacking = f"phiq has no description of a motion interrupt for the {chips[0].chip.title}" if chips else ""
    raise InputError(
        f"wake_on_motion needs an accelerometer that can wake the node, and {lacking or 'no channel is on a chip'}; "
        f"give the channels a `sensor` on one of {able}, or use --every TIME"
    )


def motion_mode(wired: WiredChip) -> MotionMode:
    if not wired.chip.motion:
        raise InputError(f"phiq has no description of a motion interrupt for the {wired.chip.title}; design again")
    return wired.chip.motion


def registers_asleep(wired: WiredChip, wake: Wake | None) -> dict[int, int]:
    """Return the registers that the node writes to a chip before it sleeps, with their values."""
    if wake and wake.sensor == wired.name:
        mode = motion_mode(wired)
        return dict([*mode.prepare, (mode.threshold_at, wake.steps), *mode.arm])
    return dict(wired.chip.sleep.writes) if wired.chip.sleep else {}


def sleep_steps(wired: WiredChip) -> list[Step]:
    """Return the steps that power a chip down. A chip that measures only when told to needs none."""
    if wired.chip.sleep:
        return [*(write_step(wired, *each) for each in wired.chip.sleep.writes), _DONE]
    if not wired.chip.measure:
        raise InputError(
            f"phiq has no description of how to power down the {wired.chip.title}, so it would drain the battery; "
            "add a [sleep] table to its file, or with --every, switch it with a power_pin"
        )
    return []


def arm_steps(wired: WiredChip, wake: Wake) -> list[Step]:
    """Return the steps that put a chip in its motion mode, with the design's threshold."""
    mode = motion_mode(wired)
    if wake.steps > mode.most_steps:
        raise InputError(f"the motion threshold of the {wired.chip.title} is at most {mode.most_steps}; design again")
    threshold = f"The threshold, {wake.steps * mode.step:.3g} {wired.chip.part[mode.part].unit}"
    steps = [write_step(wired, *each) for each in mode.prepare]
    steps += [write_step(wired, mode.threshold_at, wake.steps, threshold), *wait_steps(mode.settle_ms)]
    if mode.zero_at is not None:
        steps.append(read_step(wired, mode.zero_at, "Take gravity out"))
    steps += [write_step(wired, *each) for each in mode.arm]
    return [*steps, read_step(wired, mode.status_at, "Release the interrupt"), _DONE]


def look_steps(wired: WiredChip, wake: Wake) -> list[Step]:
    """Return the steps that check a chip in its motion mode, and leave its status in the first byte of its data."""
    status = read_step(wired, motion_mode(wired).status_at, "Its status, which releases the interrupt")
    return [*check_steps(wired, wired.writes | registers_asleep(wired, wake)), status, _DONE]


def resume_steps(wired: WiredChip) -> list[Step]:
    """Return the steps that take a chip from its motion mode back to sampling."""
    writes = [*motion_mode(wired).wake, *wired.writes.items()]
    return [*(write_step(wired, *each) for each in writes), *wait_steps(wired.chip.start_ms), _DONE]
