"""`phiq calibrate`, `line` and `fleet`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from typer import Exit

import phiq
from phiq.cli.flags import PORT, PROJECT, TOOLCHAIN, Flag, command, names, toggle, topic
from phiq.cli.hil import load_source, verdict_lines
from phiq.cli.output import ask, complain, emit, leave_stdout_to, say, table
from phiq.core.errors import InputError
from phiq.core.formats.calibration import Fitted, Rezero
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.words import count, percent

if TYPE_CHECKING:
    from phiq.api.calibrating import Adapted, Calibrated, Produced, Totals, Unit

STATION_FLAGS = [
    PROJECT,
    PORT,
    Flag("--points FILE", Path, "A table of channel, reference and maybe code; or an earlier record."),
    Flag("--source FILE.py:FUNCTION", str, "Call function(channel, reference) to set each point; or a SCPI .toml."),
    *topic(
        "Measuring and fitting",
        Flag("--method", Literal["linear", "piecewise"], "Fit gain and offset, or join the points. Default: linear."),
        Flag("--samples N", int, "Codes to read at each point. Default: 32."),
        Flag("--checks FILE", Path, "A table of points to check, not fit. Default with --source: midway."),
        Flag("--skip A,B", names, "Leave these channels as designed."),
        Flag("--spec FILE", Path, "Take [limits] from this spec, in place of the design's."),
    ),
    *topic(
        "For the certificate",
        Flag("--reference TEXT", str, "The reference instrument, for the record."),
        Flag("--uncertainty A=X,B=Y", str, "Its standard uncertainty, in readings. One number is for all."),
        Flag("--conditions TEXT", str, "Such as 23 °C. A run under others is kept beside the first."),
        Flag("--operator NAME", str, "For the record. Default: your login."),
        Flag("--station NAME", str, "For the record. Default: this computer's name."),
        Flag("--valid-days N", int, "Days until the next calibration is due. Default: 365."),
    ),
    Flag("--replace", bool, "Store this run, and forget those under other conditions, or a node's modes."),
    TOOLCHAIN,
]


def _source(given: str) -> Any:
    """Return what --source names: a function of the user's, or the path of a file of SCPI commands."""
    return load_source(given)[0] if given and not given.lower().endswith(".toml") else given or None


@command(
    *STATION_FLAGS,
    Flag("--unit NAME", str, "Serial number. Default: the one it has."),
    Flag("--zero", bool, "Correct only a unit's offset, by one point; or make a node zero or learn at its site."),
    Flag("--show", bool, "Show the site that a node has stored, and change nothing."),
    toggle("lock", "Make the unit obey only this project's key."),
    Flag("--force", bool, "Let this board take another's serial number, or its points."),
    main="port unit points source zero lock",
)
def calibrate(directory: Path, as_json: bool, source: str = "", **options: Any) -> None:
    """Calibrate one unit's sensors against known references.

    If the unit passes, its calibration is stored on it.
    """
    from phiq.api.calibrating import Adapted

    result = phiq.calibrate(directory, source=_source(source), prompt=ask, **options)
    said = _site_lines(result, directory) if isinstance(result, Adapted) else _calibrated_lines(result, directory)
    emit(result, as_json, said, result.passed)


def _site_lines(result: "Adapted", directory: Path) -> Iterator[str]:
    design, still = as_design(directory), "" if result.passed else " still"
    assert design.adaptation
    if result.baselines:
        yield f"The node{still} has these baselines stored:"
        rows = [(b.name, f"{b.level:g} {b.unit}", f"{b.logged:g} {b.unit}") for b in result.baselines]
        yield table([("input", "at the site", "in the log"), *rows])
    elif result.modes and design.learn:
        yield f"The node{still} has {count(len(result.modes), 'mode')} stored, of at most {design.learn.modes}."
    else:
        yield f"The node has no site stored, so it goes on {design.adaptation.doing} by itself."
    for number, mode in enumerate(result.modes, 1):
        yield f"Mode {number}, which alarms at a distance of over {mode.threshold:,} from these normal ranges:"
        rows = [
            (r.name, f"{r.low:g} to {r.high:g} {r.unit}", f"{r.logged_low:g} to {r.logged_high:g} {r.unit}")
            for r in mode.ranges
        ]
        yield table([("channel", "at the site", "in the log"), *rows])
    for warning in result.warnings:
        yield f"WARNING: {warning}."
    if result.failure:
        yield f"FAILED: {result.failure}."


def _codes(figure: float | None) -> str:
    return "not measured" if figure is None else f"{figure:.2f} codes"


def _channel_lines(channel: Fitted, design: Design) -> Iterator[str]:
    if channel.gain is None or not channel.points:
        yield f"{channel.name}: {'nothing fits its codes' if channel.gain is None else 'left as designed'}"
        return
    offset = round(channel.offset or 0, 9)  # otherwise a fit through zero shows its rounding error
    yield f"{channel.name}: the best straight line is code = reading * {channel.gain:.6g} {offset:+z.6g}"
    yield from _rezero_lines(channel, channel.rezero) if channel.rezero else _fit_lines(channel)
    if not design.corrects_inputs:
        thresholds = channel.thresholds[: None if design.no_reading is None else -1]
        yield f"  Thresholds, in this unit's codes: {', '.join(map(str, thresholds))}"


def _rezero_lines(channel: Fitted, rezero: Rezero) -> Iterator[str]:
    if not (point := rezero.point):
        yield "  Not re-zeroed: it keeps its calibration."
        return
    unit = f" {channel.reading_unit}".rstrip()
    yield f"  Re-zeroed at {point.reference:g}{unit}, keeping the gain: the offset moved by {rezero.moved:+z.2f} codes."
    yield f"  Error there before: {channel.before:,.4g}{unit}. Noise: {_codes(channel.noise)}."
    if channel.checked is not None:
        yield f"  Worst error at the checks: {channel.checked:.3g}{unit}."


def _fit_lines(channel: Fitted) -> Iterator[str]:
    rows = [("reference", "mean code", "residual", "")]
    for points, residuals, note in (
        (channel.points, channel.residuals, ""),
        (channel.checks, channel.check_residuals, "a check, not fitted"),
    ):
        rows += [
            (f"{p.reference:g}", f"{p.mean:.2f}", f"{r:+.2f}", note) for p, r in zip(points, residuals, strict=True)
        ]
    yield table(rows)
    yield f"  Noise: {_codes(channel.noise)}. Hysteresis: {_codes(channel.hysteresis)}."
    unit, worst = f" {channel.reading_unit}".rstrip(), max(channel.after or 0, channel.checked or 0)
    after = "unknown" if channel.residual is None else f"{worst:.3g}{unit}"
    yield f"  Worst error: {channel.before:,.4g}{unit} before, {after} after."


def _calibrated_lines(result: "Calibrated", directory: Path) -> Iterator[str]:
    record, design = result.record, as_design(directory)
    for channel in record.channels:
        yield from _channel_lines(channel, design)
    for run in record.other_runs:
        moved = ", ".join(f"{fit.name} {_codes(fit.drift)}" for fit in run.channels if fit.points or fit.failures)
        yield f"Drift from {record.conditions or 'the stored run'} to {run.conditions}: {moved}."
    yield ""
    if result.hil:
        yield from verdict_lines(result.hil)
    for warning in record.warnings:
        if not (result.hil and warning.startswith("HIL")):
            yield f"WARNING: {warning}."
    for failure in record.failures:
        yield f"FAILED: {failure}."
    outcome = ", and nothing was stored on it" if not record.stored else ", and is locked" if record.locked else ""
    yield (
        f"Unit {record.unit} {record.verdict}{outcome}: "
        f"its record is {result.record_file}, and its certificate {result.certificate}."
    )
    if result.build:
        yield f"This board has no store, so the unit has a build of its own. Next: phiq flash {result.build}"
        if as_design(result.build).setup.lock:
            yield f"Then lock it with: phiq hil {result.build} --port PORT"


@command(
    *STATION_FLAGS,
    Flag("--units A,B", names, "Serial numbers. Default: ask for each, as from a scanner."),
    toggle("flash", "Flash each board at --port, and then any build of its own. Default: on."),
    toggle("lock", "Lock each unit that passes. Default: on."),
    Flag("--force", bool, "Ship a useless design, and let a board take another's serial number."),
    main="port units points source flash lock",
)
def line(as_json: bool, units: Sequence[str] = (), source: str = "", **options: Any) -> None:
    """Run a production line: flash, calibrate, lock and certify each unit."""
    serials, tell = _listed(units, options.get("port")) if units else _scanned(), complain if as_json else say
    produced = phiq.line(
        units=serials, done=lambda each: tell(_told(each)), source=_source(source), prompt=ask, **options
    )
    if not produced:
        raise InputError("no serial number was given; type or scan one a line, or give --units")
    codes = [each.exit_code for each in produced]
    totals = {"passed": codes.count(0), "failed": codes.count(1), "no_verdict": sum(code > 1 for code in codes)}
    said = ", ".join(f"{n:,} {what.replace('no_', 'with no ')}" for what, n in totals.items())
    emit({"units": produced, "totals": totals}, as_json, [f"{count(len(codes), 'unit')}: {said}."])
    raise Exit(1 if 1 in codes else max(codes))


def _scanned() -> Iterator[str]:
    with suppress(InputError):  # the end of the input ends the line
        while unit := ask("Connect the next unit, and give its serial number, or just Enter to stop: ").strip():
            yield unit


def _listed(units: Sequence[str], port: str | None) -> Iterator[str]:
    for k, unit in enumerate(units):
        if port and k:
            ask(f"Connect unit {unit}, then press Enter: ")
        yield unit


def _told(each: "Produced") -> str:
    if each.result is None:
        return f"{each.unit}: NO VERDICT: {each.trouble}"
    record = each.result.record
    notes = [*(f"  {text}" for text in record.failures), *(f"  warning: {text}" for text in record.warnings)]
    if (build := each.result.build) and not record.locked and as_design(build).setup.lock:
        notes.append(f"  flash its own build, {build}, and then lock it with: phiq hil {build} --port PORT")
    verdict = f"PASSED, {'locked' if record.locked else 'not locked'}" if record.passed else "FAILED"
    return "\n".join([f"{each.unit}: {verdict}", *notes])


@command(PROJECT, Flag("--junit FILE", Path, "Write JUnit XML, with a case for each unit."))
def fleet(directory: Path, as_json: bool, junit: Path | None = None) -> None:
    """List the calibrated units, with their yield and spread. Exit 1 if any failed or is unfinished."""
    from phiq.api.calibrating import totals

    leave_stdout_to(junit)
    units = phiq.fleet(directory, junit=junit)
    whole = totals(units)
    emit({"units": units, **vars(whole)}, as_json, _fleet_lines(units, whole), not (whole.failed or whole.unfinished))


def _fleet_lines(units: Sequence["Unit"], whole: "Totals") -> Iterator[str]:
    rows = [["unit", "date", "verdict", "lock", *units[0].figures, "flags"]]
    for u in units:
        figures = ("" if value is None else f"{value:.4g}" for value in u.figures.values())
        state = u.verdict if u.passed else u.verdict.upper(), "locked" if u.locked else "open"
        rows.append([u.unit, u.date[:10], *state, *figures, "; ".join(u.failures or u.flags)])
    yield table(rows, indent=0)
    if whole.spread:
        spread = [[name, *(f"{value:.4g}" for value in astuple(each))] for name, each in whole.spread.items()]
        yield (
            "\n" + table([["of those that passed", "least", "median", "most", "standard deviation"], *spread], indent=0)
        )
    unfinished = f", and {whole.unfinished:,} unfinished" if whole.unfinished else ""
    yield (
        f"\nYield: {percent(whole.yield_share)}. Of {count(whole.tested, 'unit')}, {whole.failed:,} failed{unfinished}."
    )
