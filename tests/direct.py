"""Builds without starting PlatformIO, which takes over a second each time.

The first project with each platformio.ini is built by PlatformIO, and later ones with the flags that it used.
"""

import re
import shlex
import shutil
import subprocess

from phiq.firmware.project.folder import INI_FILE
from phiq.firmware.toolchain.pio import PioRun, run_pio

_commands, _objects = {}, {}


def run(project, toolchain, *arguments, flags=""):
    """As `run_pio`, to which it leaves uploads, frameworks and whatever fails to compile."""
    if arguments or flags or toolchain != "system" or project.board.framework:
        return run_pio(project, toolchain, *arguments, flags=flags)
    folder = project.directory.resolve()
    key = project.board.name, (folder / INI_FILE).read_text()
    if key not in _commands:
        shutil.rmtree(folder / ".pio" / "system", ignore_errors=True)
        if (done := run_pio(project, toolchain, "--verbose")).succeeded:
            _commands[key] = _command(done.output, "main.o"), _command(done.output, done.program.name)
            return done
        return run_pio(project, toolchain)
    try:
        return PioRun(True, "", _build(folder, *_commands[key]))
    except subprocess.CalledProcessError:
        return run_pio(project, toolchain)


def _command(output, target):
    """The one that made `target`, less the project's own files."""
    compiler, flags = re.search(rf"^(\S+) -o .*?/{target}\"? (.*)", output, re.MULTILINE).groups()
    return compiler, *(word for word in shlex.split(flags) if not re.search(r"^-I|\.[aco]$|\.pio/", word))


def _build(folder, compiling, linking):
    places = [folder / "src", *sorted(folder.glob("lib/*"))]
    headers = {header.name: header.read_bytes() for place in places for header in place.glob("*.h")}
    (output := folder / ".pio" / "direct").mkdir(parents=True, exist_ok=True)
    objects = []

    def call(*words):
        subprocess.run(words, cwd=folder, check=True, capture_output=True)

    for source in (source for place in places for source in sorted(place.glob("*.c"))):
        objects.append(target := output / f"{source.parent.name}-{source.stem}.o")
        if (key := (compiling, *_with_headers(source.read_bytes(), dict(headers)))) in _objects:
            target.write_bytes(_objects[key])
        else:
            call(*compiling, *(f"-I{place}" for place in places), source, "-o", target)
            _objects[key] = target.read_bytes()
    call(linking[0], *objects, *linking[1:], "-o", output / "firmware.elf")
    return output / "firmware.elf"


def _with_headers(text, unread):
    yield text
    for name in re.findall(rb'#\s*include\s*["<](.+?)[">]', text):
        yield from _with_headers(unread.pop(name.decode(), b""), unread)
