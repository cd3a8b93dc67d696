"""`phiq doctor` and `boards`: what this computer has, and which boards phiq knows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import phiq
from phiq.cli.flags import FRAMEWORK, TOOLCHAIN, Flag, command
from phiq.cli.output import emit, table

if TYPE_CHECKING:
    from phiq.api.machine import Diagnosis


@command(
    Flag("--port URL", str, "Also name the chips on this board's I2C bus."),
    Flag("--board NAME", str, "First replace its firmware with one that can."),
    *FRAMEWORK,
    TOOLCHAIN,
)
def doctor(as_json: bool, **options: Any) -> None:
    """Check the compilers, emulators and serial ports. Say how to get what is missing."""
    result = phiq.doctor(**options)
    emit(result, as_json, _diagnosis_lines(result))


def _diagnosis_lines(result: "Diagnosis") -> Iterator[str]:
    yield ", ".join(f"{name} {version}" for name, version in result.versions.items())
    yield table([("found" if need.found else "MISSING", need.name, need.purpose) for need in result.needs])
    for need in result.needs:
        if not need.found:
            yield f"{need.name}: {need.remedy}"
    if result.ports:
        yield "Serial ports:"
        yield table(list(result.ports.items()))
    elif result.chips is None:
        yield "No serial ports. Plug a board in, or leave out --port to use an emulator."
    if result.chips is not None:
        yield f"On the I2C bus: {', '.join(result.chips) or 'nothing. Check its power, and its SDA and SCL wires'}."


@command()
def boards(as_json: bool) -> None:
    """List the boards and frameworks, and how far each has been tested."""
    from phiq.api.listing import FAMILIES, MEANINGS

    own = [(each.name, each.title, each.status, each.on, ", ".join(each.never_run)) for each in phiq.boards()]
    arduino = [(each.platform, each.title, each.status, each.on) for each in FAMILIES if each.platform]
    others = [
        (each.framework, each.status, each.on, ", ".join(each.never_run)) for each in FAMILIES if not each.platform
    ]
    paragraphs = [
        "Nothing has run on a physical board.",
        table([("--board", "board", "status", "on", "never run"), *own], indent=0),
        "With --framework arduino, --board is any of PlatformIO's ids.\n"
        + table([("platform", "boards", "status", "on"), *arduino], indent=0),
        table([("--framework", "status", "on", "never run"), *others], indent=0),
        table([(f"{status}:", meaning) for status, meaning in MEANINGS.items()], indent=0),
    ]
    emit({"boards": phiq.boards(), "families": FAMILIES, "run_on_hardware": False}, as_json, ["\n\n".join(paragraphs)])
