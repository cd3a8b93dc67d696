"""Reading and writing users' files: one clear error, and never half a file."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from phiq.core.errors import InputError, first_fault
from phiq.core.frozen import Frozen

StrPath = str | os.PathLike[str]
Value = TypeVar("Value", bound=Frozen)


def read_bytes(path: StrPath, limit: int) -> bytes:
    """The whole file, which may be a pipe. One of over `limit` bytes is refused."""
    try:
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size <= limit and len(data := file.read(limit + 1)) <= limit:
                return data
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}); check the path") from error
    raise InputError(f"{path}: over the limit of {limit >> 20:,} MiB for this kind of file; use a smaller one")


def write_text(path: StrPath, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: StrPath, data: bytes) -> None:
    """Replace the file in one step, making its folder if need be."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # /dev/stdout and pipes cannot be replaced
            target.write_bytes(data)
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror}); choose another place") from error


def as_paths(paths: StrPath | Sequence[StrPath]) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def refuse_overwrite(output: StrPath, inputs: Sequence[StrPath]) -> None:
    """A slip of the hand must not cost someone a log."""
    for path in inputs:
        with suppress(OSError):
            if Path(output).samefile(path):
                raise InputError(f"{output}: this is one of the inputs; give the output another name")


def read_value(kind: type[Value], path: StrPath, limit: int, remedy: str) -> Value:
    """A file of JSON that phiq wrote."""
    try:
        return kind.model_validate_json(read_bytes(path, limit))
    except ValidationError as error:
        fault = f"not a {kind.__name__.lower()} that this phiq reads ({first_fault(error)})"
        raise InputError(f"{path}: {fault}; {remedy}") from error
