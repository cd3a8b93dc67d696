"""Checking devices against the reference."""

from collections.abc import Sequence
from dataclasses import replace

from phiq.api.evaluation import read_codes
from phiq.core import reference
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.core.model.design import Design
from phiq.core.reference.windowing import per_decision
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.targets.rig import ReadPin, Source
from phiq.hil.verify.baseline import Replayed
from phiq.hil.verify.devices import Devices
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.running import ResultFiles, run_checks
from phiq.hil.verify.verdict import Verdict as Verdict


def verify(
    directory: StrPath,
    *,
    port: str | Sequence[str] | None = None,
    data: StrPath | Sequence[StrPath] = (),
    exhaustive: bool = False,
    seed: int = 0,
    only: str | None = None,
    vectors: Sequence[Sequence[int]] = (),
    baseline: StrPath | None = None,
    update_baseline: bool = False,
    junit: StrPath | None = None,
    transcript: StrPath | None = None,
    toolchain: Toolchain | None = None,
    live: bool = True,
    source: Source | None = None,
    read_pin: ReadPin | None = None,
    require_calibration: bool = False,
    baud: int | None = None,
) -> Verdict:
    """Check devices against their design: on vectors made for it and on `data`, and then as they run.

    With no `port`, the project is rebuilt as it stands and run on its board's emulator. Several ports run at once.
    In a network, a port is NAME=URL, for a node or the centre. With a port, `directory` may be just a design's file.
    On a rig, `source(channel, reading)` sets the analogue inputs, and `read_pin()` gives the alarm pin's level.
    Wrong firmware is a result, with `passed` false. Trouble with a link, where that is all, raises DeviceError.
    """
    logs, files = as_paths(data), ResultFiles(junit, transcript, baseline, update_baseline)
    files.begin(logs)
    devices = Devices(directory, [port] if isinstance(port, str) else list(port or ()), toolchain, baud)
    if (source or read_pin) and (len(devices.ports) != 1 or not live):
        raise InputError("--source drives one board in the live stage; give one --port, and leave out --no-live")
    plan = Plan(exhaustive, seed, only, vectors, logs, require_calibration=require_calibration)
    plan = replace(plan, live=live, source=source, read_pin=read_pin)
    devices.check_plan(plan)
    if baseline is not None and not plan.whole:
        raise InputError("a baseline is for a whole run; leave out --only and --vector")
    return run_checks(devices, with_logs(plan, devices.design, labelled=baseline is not None), files)


def with_logs(plan: Plan, design: Design, *, labelled: bool = False) -> Plan:
    """Read the plan's logs, and return it with their codes and decisions. `labelled` also reads any labels."""
    if not plan.logs:
        return plan
    log, codes = read_codes(design, plan.logs, labelled=None if labelled else False, step="Making vectors of the rows")
    decided, rows, values = per_decision(design, log, codes)
    kept, truth = (rows.counted, rows.classes[rows.counted]) if rows.counted.any() else (slice(None), None)
    replayed = Replayed.of(reference.answer(decided, values[kept], plan.seed).decision, truth)
    codes = codes if design.window else codes[kept]
    return replace(plan, log_codes=codes, log_values=values[kept], log_recordings=log.recordings, replayed=replayed)
