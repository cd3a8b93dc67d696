"""Reading and writing users' files: one clear error, and never half a file."""

import codecs
import io
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import webencodings
from pydantic import ValidationError

from phiq.core.errors import InputError, first_fault
from phiq.core.frozen import Frozen

StrPath = str | os.PathLike[str]
Value = TypeVar("Value", bound=Frozen)

CHUNK = 1 << 20
DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2, "/dev/fd/1": 1, "/dev/fd/2": 2}


def read_bytes(path: StrPath, limit: int) -> bytes:
    """Read a whole file, which may be a pipe. Refuse one of over `limit` bytes."""
    try:
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size <= limit:
                data = io.BytesIO()
                while data.write(file.read(CHUNK)) and data.tell() <= limit:  # read(limit) would reserve that much
                    pass
                if data.tell() <= limit:
                    return data.getvalue()
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}); check the path") from error
    raise InputError(f"{path}: over the limit of {limit >> 20:,} MiB for this kind of file; use a smaller one")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def decode(data: bytes) -> str:
    """Decode as UTF-8, or as a byte order mark says. Each invalid byte alone is read as Windows-1252."""
    return str(webencodings.decode(data, "utf-8", errors="windows-1252")[0])


def read_text(path: StrPath, limit: int) -> str:
    return decode(read_bytes(path, limit))


def write_text(path: StrPath, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: StrPath, data: bytes) -> None:
    """Replace the file in one step, making its folder if need be."""
    if not is_stream(path):
        replace_files({Path(path): data})
        return
    descriptor = DESCRIPTORS.get(os.fspath(path))  # opening it by name would empty a file that it is redirected to
    try:
        with open(descriptor or path, "wb", closefd=not descriptor) as stream:
            stream.write(data)
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror}); choose another place") from error


def is_stream(path: StrPath) -> bool:
    """Whether the path is something that cannot be replaced, such as /dev/stdout or a pipe."""
    return os.fspath(path) in DESCRIPTORS or (os.path.exists(path) and not os.path.isfile(path))  # noqa: PTH110, PTH113


def replace_files(contents: Mapping[Path, bytes | None]) -> None:
    """Replace these files in order, and remove those with None. If one cannot be written, none is changed."""
    drafts: dict[Path, tuple[Path, Path]] = {}
    try:
        with ExitStack() as undo:
            for path, data in contents.items():
                target = path if data is None else Path(os.path.realpath(path))
                for folder in reversed([folder for folder in target.parents if not folder.exists()]):
                    folder.mkdir(exist_ok=True)
                    undo.callback(_remove_if_empty, folder)
                draft = target.with_name(f".phiq-{uuid4().hex}.tmp")
                with draft.open("xb") as file:  # for a removal, this shows that the folder can be changed
                    undo.callback(draft.unlink, missing_ok=True)
                    with suppress(OSError):  # there may be no old file, and FAT has no modes
                        shutil.copymode(target, draft)
                    file.write(data or b"")
                drafts[path] = draft, target
            for path, (draft, target) in drafts.items():
                if contents[path] is None:
                    target.unlink(missing_ok=True)
                else:
                    draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror}); choose another place") from error


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def as_paths(paths: StrPath | Sequence[StrPath]) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def read_value(kind: type[Value], path: StrPath, limit: int, remedy: str) -> Value:
    """Read a `kind` from a JSON file that phiq wrote and an editor may have saved again. `remedy` ends any error."""
    data = read_bytes(path, limit)
    try:
        return kind.model_validate(json.loads(data))
    except (ValueError, RecursionError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else f"invalid JSON: {error}"
        fault = f"not a {kind.__name__.lower()} that this phiq reads ({cause})"
        raise InputError(f"{path}: {fault}; {remedy}") from error
