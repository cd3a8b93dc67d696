"""`phiq hil` and `load`, and a verdict in words."""

import runpy
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import phiq
from phiq.cli.flags import DESIGN, PORT, PROJECT, TOOLCHAIN, Flag, command, toggle, topic
from phiq.cli.output import emit, leave_stdout_to
from phiq.core.errors import DeviceError, InputError
from phiq.core.words import count

if TYPE_CHECKING:
    from phiq.api.hil import Verdict


@command(
    PROJECT._replace(help="A project's folder; or, with --port, a design.json."),
    Flag("LOG...", list[Path], "", "more_data"),  # an option takes one word, so the rest of `--data *.csv` lands here
    Flag("--port URL", list[str], "Serial port or pyserial URL; repeat it for several. Without it, an emulator."),
    Flag("--data LOG...", list[Path], "Also send the rows of these logs."),
    Flag("--exhaustive", bool, "Also send every code of each channel."),
    toggle("live", "Play signals into the running firmware. Its alarm pin then moves. Default: on."),
    Flag("--junit FILE", Path, "Write the result as JUnit XML."),
    *topic(
        "Tracing a failure",
        Flag("--only KIND", str, "Send just the vectors of one kind, such as edges or logs; or `live`."),
        Flag("--vector A,B", list[str], "Send just these codes. May be repeated."),
        Flag("--seed N", int, "Seed of the test signals, and of a randomised design. Default: 0."),
        Flag("--transcript FILE", Path, "Save the last bytes on the serial line."),
    ),
    *topic(
        "Regression checks",
        Flag("--baseline FILE", Path, "Fail if worse than the run recorded here."),
        Flag("--update-baseline", bool, "Write this run to --baseline."),
        Flag("--require-calibration", bool, "Fail an uncalibrated unit."),
    ),
    Flag("--source FILE.py:FUNCTION", str, "On a rig, function(channel, reading) sets each ADC input."),
    Flag("--baud N", int, "Default: the project's, or 115200.", least=1),
    TOOLCHAIN,
    main="port data exhaustive live junit",
)
def hil(
    as_json: bool,
    data: Sequence[Path] = (),
    more_data: Sequence[Path] = (),
    vector: Sequence[str] = (),
    source: str = "",
    **options: Any,
) -> None:
    """Check the firmware against its design, on a board or an emulator.

    This is the hardware-in-the-loop test. It covers the path from the sensors to the alarm pin.
    """
    if more_data and not data:
        raise InputError(f"{more_data[0]}: hil takes one project folder; to send a log's rows, put --data before it")
    if source:
        set_input, read_pin = load_source(source)
        options |= {"source": None if set_input is read_pin else set_input, "read_pin": read_pin}
    try:
        verdict = phiq.verify(data=[*data, *more_data], vectors=[*map(_codes, vector)], **options)
    except KeyboardInterrupt as error:
        raise DeviceError("\n".join(getattr(error, "__notes__", ["interrupted, so there is no verdict"]))) from None
    leave_stdout_to(options.get("junit"), options.get("transcript"))
    lines = [*verdict_lines(verdict)]
    if "update_baseline" in options:
        recorded = f"Recorded the baseline in {options['baseline']}."
        lines.append(recorded if verdict.passed else "The baseline was not recorded.")
    emit(verdict, as_json, lines, verdict.passed)


@command(
    PROJECT,
    DESIGN,
    PORT,
    Flag("--lock", bool, "Lock the unit, so that it obeys only this project's key."),
    Flag("--force", bool, "Send a useless design, or one that the unit cannot follow."),
    TOOLCHAIN,
)
def load(as_json: bool, **options: Any) -> None:
    """Send a new design to a unit without reflashing it.

    The unit's firmware must have been generated with --loadable. It is then checked as by `phiq hil`.
    """
    result = phiq.load(**options)
    unit = f"Unit {result.unit}" if result.unit else "The unit"
    change = f"{unit} had design {result.previous_hash}, and now has {result.design_hash}."
    emit(result, as_json, [*verdict_lines(result.hil), change], result.passed)


def load_source(source: str) -> tuple[Any, Any]:
    """Return the function that FILE.py:FUNCTION names, and that file's `read_pin` or None."""
    file, _, name = source.rpartition(":")
    if not (Path(file).is_file() and name.isidentifier()):
        raise InputError(f"--source {source}: give a Python file and a function in it, such as rig.py:set_input")
    sys.path.insert(0, str(Path(file).absolute().parent))
    try:
        names = runpy.run_path(file)
        return names[name], names.get("read_pin")
    except Exception as error:
        raise InputError(f"{file}: cannot load {name} from it ({error!r}); fix the file") from error


def _codes(text: str) -> list[int]:
    try:
        return [int(code) for code in text.split(",")]
    except ValueError:
        raise InputError(f"--vector {text}: give whole codes, separated by commas, such as --vector=512,-3") from None


def verdict_lines(verdict: "Verdict", verbose: bool = True) -> Iterator[str]:
    """Describe the verdict. Unless `verbose`, its coverage is left out, other than the checks that were skipped."""
    for name, part in verdict.parts.items():
        yield f"== {name}"
        yield from verdict_lines(part, verbose)
    if verdict.parts:
        passed = sum(part.passed for part in verdict.parts.values())
        scope = " a check of the library" if verdict.checked == "library" and verdict.passed else ""
        yield f"== {passed} of {count(len(verdict.parts), 'device')} passed{scope}."
        return
    if verdict.mismatches or verdict.failures or not verdict.faults:
        yield from _agreement(verdict)
        yield from _coverage(verdict) if verbose else (f"  SKIPPED. Not covered: {gap}." for gap in verdict.warnings)
        yield from _measurements(verdict)
    yield from _problems(verdict)


def _problems(verdict: "Verdict") -> Iterator[str]:
    for title, lines in (("OVER BUDGET", verdict.over_budget), ("REGRESSION", verdict.regressions)):
        for line in lines:
            yield f"{title}: {line}."
    for failure in verdict.failures:
        yield f"FAILED in the {failure}."
    if verdict.failures and not verdict.suspect:
        yield f"To replay it: {verdict.replay}"
    for fault in verdict.faults:
        yield f"CUT SHORT: {fault}"
    if verdict.suspect:
        yield f"\nMost likely at fault: {verdict.suspect.text}.\nTo replay it: {verdict.replay}"
    for mismatch in verdict.first_mismatches:
        yield f"\n{mismatch}"
    if verdict.mismatches > len(verdict.first_mismatches) > 0:
        yield f"\n... and {verdict.mismatches - len(verdict.first_mismatches):,} more."


def _agreement(verdict: "Verdict") -> Iterator[str]:
    device = {
        "host": "The firmware, run as a local process,",
        "emulator": f"The emulated {verdict.board}",
        "port": f"The {verdict.board} {verdict.unit}".rstrip() + " on the port",
    }[verdict.device]
    yield (
        f"{device} {'DISAGREES' if verdict.mismatches or verdict.failures else 'agrees'} with the design: "
        f"{verdict.mismatches:,} {'mismatch' if verdict.mismatches == 1 else 'mismatches'} "
        f"in {count(verdict.vectors, 'test vector')}"
        f"{', but a later stage failed' if verdict.failures and not verdict.mismatches else ''}."
    )
    if verdict.checked == "library" and verdict.passed:
        yield "  This was a check of the library. It does not show that the node works."


def _coverage(verdict: "Verdict") -> Iterator[str]:
    coverage = verdict.coverage
    entries = f", and {coverage.entries_reached:,} of {coverage.entries:,} table entries" if coverage.entries else ""
    crossed = f"{coverage.thresholds_crossed:,} of {count(coverage.thresholds, 'threshold')}"
    if kinds := ", ".join(f"{kind} {number:,}" for kind, number in coverage.sources.items()):
        yield f"  Vectors: {kinds}."
    yield f"  Covered: both sides of {crossed}{entries}."
    if verdict.streamed_samples:
        yield f"  The waves and logs were {verdict.streamed_samples:,} samples; each window's features were compared."
    if passed := [stage for stage in verdict.stages if all(each.stage != stage for each in verdict.failures)]:
        samples = f", with {count(verdict.live_samples, 'period')} played" if verdict.live_samples else ""
        yield f"  Stages passed: {', '.join(passed)}{samples}."
    for gap in coverage.gaps:
        yield f"  {'SKIPPED. ' if gap in verdict.warnings else ''}Not covered: {gap}."
    for who, gaps in (("No vector", verdict.unreached), ("No log row", verdict.unreached_by_logs)):
        if gaps is not None and (gaps.decisions or gaps.symbols) and coverage.sources.keys() - {"given"}:
            missed = [f"decision {decision}" for decision in gaps.decisions]
            missed += [f"{name} symbol {', '.join(map(str, z))}" for name, z in gaps.symbols.items()]
            yield f"  {who} reached {'; '.join(missed)}."


def _measurements(verdict: "Verdict") -> Iterator[str]:
    if verdict.calibration:
        yield f"  It is {verdict.calibration}."
    if verdict.cycles:
        step = "sample" if verdict.streamed_samples else "decision"
        yield f"  A {step} takes {verdict.cycles.mean:,.0f} cycles on average, and {verdict.cycles.worst:,} at worst."
    if verdict.power_down is not None:
        yield f"  Left alone, it is in power-down {100 * verdict.power_down:.3f}% of the time."
    if verdict.resent_frames:
        yield f"  The link was lossy or slow: {count(verdict.resent_frames, 'frame')} had to be sent again."
    if verdict.resets:
        yield f"  The device was reset or unplugged {count(verdict.resets, 'time')}; what was lost was sent again."
