"""A PlatformIO core directory that needs no download.

Our local platform is installed there under the official one's name, so one platformio.ini serves both.
"""

import json
import os
from importlib.resources import files
from pathlib import Path

from platformio.dependencies import get_core_dependencies

from phiq.core.files import write_text
from phiq.firmware.boards.table import Board


def arduino_core() -> Path:
    return Path(os.environ.get("PHIQ_ARDUINO_CORE", "/usr/share/arduino/hardware/arduino/avr"))


def install_local_platform(core: Path, board: Board) -> None:
    """Write phiq's local platform, a stand-in for SCons and the board's manifest into a core directory."""
    scons = core / "packages" / "tool-scons"
    _register(scons, "tool", "package.json", get_core_dependencies()["tool-scons"].lstrip("~^"))
    write_text(scons / "scons.py", "import SCons.Script\n\nSCons.Script.main()\n")

    platform = core / "platforms" / board.platform
    frameworks = {"arduino": {"script": "builder/arduino.py"}}
    _register(platform, "platform", "platform.json", "0.0.0", title="phiq's local platform", frameworks=frameworks)
    for script, name in (("builder.py", "main.py"), ("arduino.py", "arduino.py")):
        text = files("phiq.firmware.toolchain").joinpath(f"platform/{script}").read_text(encoding="utf-8")
        write_text(platform / "builder" / name, text)
    if board.is_chip:
        write_text(platform / "boards" / f"{board.board_id}.json", json.dumps(_board_manifest(board)))


def _register(folder: Path, kind: str, manifest: str, version: str, **more: object) -> None:
    """Make PlatformIO take the folder for an installed package of its own."""
    package = {"name": folder.name, "version": version}
    write_text(folder / manifest, json.dumps(package | more))
    spec = {"owner": "platformio", "name": folder.name}
    write_text(folder / ".piopm", json.dumps({"type": kind, **package, "spec": spec}))


def _board_manifest(board: Board) -> dict[str, object]:
    return {
        "name": board.name,
        "vendor": "",
        "url": "",
        "build": {
            "mcu": board.mcu,
            "f_cpu": f"{board.clock_hz}L",
            "compiler": board.compiler,
            "machine_flags": board.machine_flags,
            "arduino_core": str(arduino_core()),
            "variant": board.arduino_variant,
        },
        "frameworks": ["arduino"],
        "upload": {
            "maximum_size": board.flash_bytes,
            "maximum_ram_size": board.ram_bytes,
            "protocol": board.upload_protocol,
            "speed": board.upload_baud,
        },
    }
