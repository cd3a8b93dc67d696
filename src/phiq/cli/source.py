"""Loads the user's own Python, which drives a rig."""

import runpy
import sys
from pathlib import Path
from typing import Any

from phiq.core.errors import InputError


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
