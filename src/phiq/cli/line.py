from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import phiq
from phiq.cli import calibrate as flags
from phiq.cli.options import JsonFlag, PortOption, ProjectArgument, ToolchainOption, names
from phiq.cli.output import ask, complain, count, emit, say
from phiq.core.errors import InputError
from phiq.core.formats.design_file import as_design

if TYPE_CHECKING:
    from phiq.api.calibrating import Produced


def command(
    directory: ProjectArgument,
    port: PortOption = None,
    units: Annotated[str, Option(metavar="A,B", help="Serial numbers. Default: ask for each, as from a scanner.")] = "",
    flash: Annotated[bool, Option(help="Flash each board at --port, and then its own build if it needs one.")] = True,
    points: flags.Points = None,
    checks: flags.Checks = None,
    source: flags.Source = None,
    method: flags.Method = "linear",
    skip: flags.Skip = "",
    samples: flags.Samples = 32,
    spec: flags.Spec = None,
    reference: flags.Reference = "",
    uncertainty: flags.Uncertainty = None,
    conditions: flags.Conditions = "",
    operator: flags.Operator = None,
    station: flags.Station = None,
    valid_days: flags.ValidDays = 365,
    force: Annotated[
        bool, Option("--force", help="Ship a useless design, and let a board take another's serial number.")
    ] = False,
    replace: flags.Replace = False,
    lock: Annotated[
        bool | None, Option("--lock/--no-lock", help="Lock each unit that passes. Default: on.", show_default=False)
    ] = None,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a production line: flash, calibrate, lock and certify each unit."""
    options = flags.keywords(locals())
    options["units"] = _listed(names(units), port) if units else _scanned()
    produced = phiq.line(**options, done=lambda each: (complain if as_json else say)(_told(each)))
    if not produced:
        raise InputError("no serial number was given; type or scan one a line, or give --units")
    codes = [each.exit_code for each in produced]
    totals = {"passed": codes.count(0), "failed": codes.count(1), "no_verdict": sum(code > 1 for code in codes)}
    said = ", ".join(f"{n:,} {what.replace('no_', 'with no ')}" for what, n in totals.items())
    emit({"units": produced, "totals": totals}, as_json, lambda _: say(f"{count(len(codes), 'unit')}: {said}."))
    raise Exit(1 if 1 in codes else max(codes))


def _scanned() -> Iterator[str]:
    with suppress(InputError):  # the end of the input ends the line
        while unit := ask("Connect the next unit, and give its serial number, or just Enter to stop: ").strip():
            yield unit


def _listed(units: list[str], port: str | None) -> Iterator[str]:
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
