from typing import TYPE_CHECKING

import phiq
from phiq.cli.options import JsonFlag
from phiq.cli.output import emit, say, table

if TYPE_CHECKING:
    from phiq.api.machine import Diagnosis


def command(as_json: JsonFlag = False) -> None:
    """Check the compilers, emulators and serial ports. Say how to get what is missing."""
    emit(phiq.doctor(), as_json, show)


def show(result: "Diagnosis") -> None:
    say(", ".join(f"{name} {version}" for name, version in result.versions.items()))
    say(table([("found" if need.found else "MISSING", need.name, need.purpose) for need in result.needs]))
    for need in result.needs:
        if not need.found:
            say(f"{need.name}: {need.remedy}")
    if result.ports:
        say("Serial ports:")
        say(table(list(result.ports.items())))
    else:
        say("No serial ports. Plug a board in, or leave out --port to use an emulator.")
