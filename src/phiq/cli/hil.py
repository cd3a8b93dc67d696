from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import phiq
from phiq.cli.options import JsonFlag, ToolchainOption
from phiq.cli.output import count, emit, leave_stdout_to, say
from phiq.cli.source import load_source
from phiq.core.errors import DeviceError, InputError

if TYPE_CHECKING:
    from phiq.api.hil import Verdict


def command(
    directory: Annotated[Path, Argument(metavar="DIR", help="A project's folder; or, with --port, a design.json.")],
    # An option takes one word, so the rest of `--data logs/*.csv` lands here.
    more_data: Annotated[list[Path] | None, Argument(hidden=True, metavar="--data LOG")] = None,
    port: Annotated[
        list[str] | None,
        Option(metavar="URL", help="Serial port or pyserial URL; repeat it for several. Without it, an emulator."),
    ] = None,
    data: Annotated[list[Path] | None, Option(metavar="LOG...", help="Also send the rows of these logs.")] = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Also send every code of each channel.")] = False,
    seed: Annotated[int, Option(metavar="N", help="Seed of the test signals, and of a randomised design.")] = 0,
    only: Annotated[
        str | None, Option(metavar="KIND", help="Send just the vectors of one kind, such as edges or logs; or `live`.")
    ] = None,
    vector: Annotated[list[str] | None, Option(metavar="A,B", help="Send just these codes. May be repeated.")] = None,
    baseline: Annotated[Path | None, Option(metavar="FILE", help="Fail if worse than the run recorded here.")] = None,
    update_baseline: Annotated[bool, Option("--update-baseline", help="Write this run to --baseline.")] = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write the result as JUnit XML.")] = None,
    transcript: Annotated[Path | None, Option(metavar="FILE", help="Save the last bytes on the serial line.")] = None,
    live: Annotated[bool, Option(help="Play signals into the running firmware. Its alarm pin then moves.")] = True,
    source: Annotated[
        str | None, Option(metavar="FILE.py:FUNCTION", help="On a rig, function(channel, reading) sets each ADC input.")
    ] = None,
    require_calibration: Annotated[bool, Option("--require-calibration", help="Fail an uncalibrated unit.")] = False,
    baud: Annotated[int | None, Option(metavar="N", min=1, help="Default: the project's, or 115200.")] = None,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check the firmware against its design, on a board or an emulator.

    This is the hardware-in-the-loop test. It covers the path from the sensors to the alarm pin.
    """
    if more_data and not data:
        raise InputError(f"{more_data[0]}: hil takes one project folder; to send a log's rows, put --data before it")
    set_input, read_pin = load_source(source) if source else (None, None)
    try:
        verdict = phiq.verify(
            directory,
            port=port,
            data=[*(data or ()), *(more_data or ())],
            exhaustive=exhaustive,
            seed=seed,
            only=only,
            vectors=[_codes(text) for text in vector or ()],
            baseline=baseline,
            update_baseline=update_baseline,
            junit=junit,
            transcript=transcript,
            toolchain=toolchain,
            live=live,
            source=None if set_input is read_pin else set_input,
            read_pin=read_pin,
            require_calibration=require_calibration,
            baud=baud,
        )
    except KeyboardInterrupt as error:
        raise DeviceError("\n".join(getattr(error, "__notes__", ["interrupted, so there is no verdict"]))) from None
    leave_stdout_to(junit, transcript)
    emit(verdict, as_json, show)
    if update_baseline and not as_json:
        say(f"Recorded the baseline in {baseline}." if verdict.passed else "The baseline was not recorded.")
    if not verdict.passed:
        raise Exit(1)


def _codes(text: str) -> list[int]:
    try:
        return [int(code) for code in text.split(",")]
    except ValueError:
        raise InputError(f"--vector {text}: give whole codes, separated by commas, such as --vector=512,-3") from None


def show(verdict: "Verdict", verbose: bool = True) -> None:
    """Print the verdict. Unless `verbose`, its coverage is left out, other than the checks that were skipped."""
    for name, part in verdict.parts.items():
        say(f"== {name}")
        show(part, verbose)
    if verdict.parts:
        passed = sum(part.passed for part in verdict.parts.values())
        scope = " a check of the library" if verdict.checked == "library" and verdict.passed else ""
        say(f"== {passed} of {count(len(verdict.parts), 'device')} passed{scope}.")
        return
    if verdict.mismatches or verdict.failures or not verdict.faults:
        _show_agreement(verdict)
        if verbose:
            _show_coverage(verdict)
        else:
            for gap in verdict.warnings:
                say(f"  SKIPPED. Not covered: {gap}.")
        _show_measurements(verdict)
    _show_problems(verdict)


def _show_problems(verdict: "Verdict") -> None:
    for title, lines in (("OVER BUDGET", verdict.over_budget), ("REGRESSION", verdict.regressions)):
        for line in lines:
            say(f"{title}: {line}.")
    for failure in verdict.failures:
        say(f"FAILED in the {failure}.")
    if verdict.failures and not verdict.suspect:
        say(f"To replay it: {verdict.replay}")
    for fault in verdict.faults:
        say(f"CUT SHORT: {fault}")
    if verdict.suspect:
        say(f"\nMost likely at fault: {verdict.suspect.text}.\nTo replay it: {verdict.replay}")
    for mismatch in verdict.first_mismatches:
        say(f"\n{mismatch}")
    if verdict.mismatches > len(verdict.first_mismatches) > 0:
        say(f"\n... and {verdict.mismatches - len(verdict.first_mismatches):,} more.")


def _show_agreement(verdict: "Verdict") -> None:
    device = {
        "host": "The firmware, run as a local process,",
        "emulator": f"The emulated {verdict.board}",
        "port": f"The {verdict.board} {verdict.unit}".rstrip() + " on the port",
    }[verdict.device]
    kinds = ", ".join(f"{kind} {number:,}" for kind, number in verdict.coverage.sources.items())
    say(
        f"{device} {'DISAGREES' if verdict.mismatches or verdict.failures else 'agrees'} with the design: "
        f"{verdict.mismatches:,} {'mismatch' if verdict.mismatches == 1 else 'mismatches'} "
        f"in {count(verdict.vectors, 'vector')}{f' ({kinds})' if kinds else ''}"
        f"{', but a later stage failed' if verdict.failures and not verdict.mismatches else ''}."
    )
    if verdict.checked == "library" and verdict.passed:
        say("  This was a check of the library. It does not show that the node works.")


def _show_coverage(verdict: "Verdict") -> None:
    coverage = verdict.coverage
    entries = f", and {coverage.entries_reached:,} of {coverage.entries:,} table entries" if coverage.entries else ""
    crossed = f"{coverage.thresholds_crossed:,} of {count(coverage.thresholds, 'threshold')}"
    say(f"  Covered: both sides of {crossed}{entries}.")
    if verdict.streamed_samples:
        say(f"  The waves and logs were {verdict.streamed_samples:,} samples; each window's features were compared.")
    if passed := [stage for stage in verdict.stages if all(each.stage != stage for each in verdict.failures)]:
        samples = f", with {count(verdict.live_samples, 'period')} played" if verdict.live_samples else ""
        say(f"  Stages passed: {', '.join(passed)}{samples}.")
    for gap in coverage.gaps:
        say(f"  {'SKIPPED. ' if gap in verdict.warnings else ''}Not covered: {gap}.")
    for who, gaps in (("No vector", verdict.unreached), ("No log row", verdict.unreached_by_logs)):
        if gaps is not None and (gaps.decisions or gaps.symbols) and coverage.sources.keys() - {"given"}:
            missed = [f"decision {decision}" for decision in gaps.decisions]
            missed += [f"{name} symbol {', '.join(map(str, z))}" for name, z in gaps.symbols.items()]
            say(f"  {who} reached {'; '.join(missed)}.")


def _show_measurements(verdict: "Verdict") -> None:
    if verdict.calibration:
        say(f"  It is {verdict.calibration}.")
    if verdict.cycles:
        step = "sample" if verdict.streamed_samples else "decision"
        say(f"  A {step} takes {verdict.cycles.mean:,.0f} cycles on average, and {verdict.cycles.worst:,} at worst.")
    if verdict.power_down is not None:
        say(f"  Left alone, it is in power-down {100 * verdict.power_down:.3f}% of the time.")
    if verdict.resent_frames:
        say(f"  The link was lossy or slow: {count(verdict.resent_frames, 'frame')} had to be sent again.")
    if verdict.resets:
        say(f"  The device was reset or unplugged {count(verdict.resets, 'time')}; what was lost was sent again.")
