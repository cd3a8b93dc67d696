"""MATLAB's .mat files, up to version 7. The fields of a struct are variables too."""

import io
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from functools import cache

import numpy as np

from phiq.core.errors import InputError
from phiq.logs.formats.arrays import Array, read_arrays
from phiq.logs.formats.format import Format, LogFile, Request, parsing
from phiq.logs.sheet import Sheet


def _recognises(file: LogFile) -> bool:
    """Whether the file is a .mat file. Version 4 has no header, and begins with a small 32-bit number."""
    if file.suffix == ".mat" and file.data[:4].count(0) > 2:
        return True
    return file.data.startswith((b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"))


def _variables(struct: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            array = np.array(value, dtype=object) if isinstance(value, list) else np.asarray(value)
            is_text = array.dtype == object and all(isinstance(cell, str) for cell in array.flat)
            yield prefix + name, array.astype(str) if is_text else array


@cache
def _worker() -> Executor:
    """Return a process for scipy's parser, which one wrong byte can crash. The process ends once it is idle."""
    from joblib.externals.loky import ProcessPoolExecutor

    worker: Executor = ProcessPoolExecutor(1, timeout=2, env={"PYTHONFAULTHANDLER": "", "PYTHONWARNINGS": "ignore"})
    return worker


def _read(file: LogFile, request: Request) -> Sheet:
    from joblib.externals.loky import BrokenProcessPool
    from scipy.io import loadmat

    if file.data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{file.path}: phiq does not read MATLAB's version 7.3, which is HDF5; save it with -v7")
    with parsing(file, "a MATLAB file"):
        try:
            variables = _worker().submit(loadmat, io.BytesIO(file.data), simplify_cells=True).result()
        except BrokenProcessPool as error:
            _worker.cache_clear()
            raise ValueError("it is damaged") from error
        arrays = dict(_variables(variables))
    if "__function_workspace__" in variables and not any(a.size > 1 and a.dtype.kind in "iuf" for a in arrays.values()):
        raise InputError(f"{file.path}: it holds a MATLAB table or other object; save plain arrays, or use writetable")
    return read_arrays(file.path, arrays, request)


MATLAB = Format("MATLAB", (".mat",), _recognises, _read)
