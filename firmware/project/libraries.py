"""The Arduino libraries that a project's sensors need, and whether its platformio.ini provides them."""

from collections.abc import Sequence
from pathlib import Path

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.program import program_of
from phiq.firmware.sensors.library import WiredLibrary, wired_libraries

LOCAL = ("symlink://", "file://")


def _sensors(design: Design) -> list[WiredLibrary]:
    return wired_libraries(design) if program_of(design).source == "sensors" else []


def lib_deps(design: Design) -> tuple[str, ...]:
    """Return the Arduino libraries that the design's sensors need, as platformio.ini lists them."""
    return tuple(dict.fromkeys(each for wired in _sensors(design) for each in wired.library.library or ()))


def _name(library: str) -> str:
    from platformio.package.meta import PackageSpec  # It loads an HTTP library, which would slow every command.

    try:
        return str(PackageSpec(library).name).lower()
    except ValueError as error:
        raise InputError(f"PlatformIO cannot read the library {library!r} ({error}); correct its version") from error


def check_provided(ini: Path, listed: Sequence[str], design: Design) -> None:
    """Raise InputError unless each sensor's library is `listed`, in any version, or has its headers in lib/."""
    names = {_name(each) for each in listed}
    for wired in _sensors(design):
        lacking = [each for each in wired.library.library or () if _name(each) not in names]
        folders = [*ini.parent.glob("lib/*"), *ini.parent.glob("lib/*/src")]
        if lacking and not any((each / header).is_file() for each in folders for header in wired.library.include or ()):
            line = f"add `{lacking[0]}` to its lib_deps" if listed else f"add the line `lib_deps = {lacking[0]}`"
            raise InputError(
                f"{ini}: you have edited it, and it lacks the library that reads {wired.name}. "
                f"Nothing was changed; {line}, and generate again"
            )
