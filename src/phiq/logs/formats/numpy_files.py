"""NumPy's .npy and .npz files. Nothing in them is ever unpickled."""

import io
import re

import numpy as np

from phiq.logs.formats.arrays import read_arrays
from phiq.logs.formats.format import Format, LogFile, Request, check_unpacked_size, parsing
from phiq.logs.sheet import Sheet

_NPY_OR_NPZ = re.compile(rb"(?s)\x93NUMPY|PK\x03\x04.{26}[^\0/]{1,255}?\.npy\x01\0")


def _recognises(file: LogFile) -> bool:
    return bool(_NPY_OR_NPZ.match(file.data)) or (file.suffix == ".npz" and file.data.startswith(b"PK"))


def _read(file: LogFile, request: Request) -> Sheet:
    with parsing(file, "NumPy arrays", "save it again, with arrays of numbers or text and no Python objects"):
        loaded = np.load(io.BytesIO(file.data), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            arrays = {"": loaded}
        else:
            check_unpacked_size(file, sum(member.file_size for member in loaded.zip.infolist()))
            arrays = {"" if loaded.files == ["arr_0"] else name: np.asarray(loaded[name]) for name in loaded.files}
    return read_arrays(file.path, arrays, request)


NUMPY = Format("NumPy", (".npy", ".npz"), _recognises, _read)
