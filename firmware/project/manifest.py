"""The record of what phiq wrote in a project, by which it rewrites its own files and nobody else's."""

import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from phiq.core.errors import InputError
from phiq.core.files import read_bytes, read_value, replace_files
from phiq.core.formats.design_file import MAX_BYTES
from phiq.core.frozen import Frozen

logger = logging.getLogger(__name__)

MANIFEST = ".phiq.json"
UNFINISHED = ".phiq-unfinished.json"
"""The file with the next manifest. It exists only while files are being replaced, or if phiq was killed then."""


class Manifest(Frozen):
    board: str
    optimize: Literal["speed", "size"]
    design_hash: str
    framework: str | None = None
    platform: str | None = None
    calibration: bool = False
    capacity: int | None = None
    """The most bytes that a design may take, if the image is loadable."""
    takes_cuts: bool | None = None
    """Whether a loadable image can run a table over comparisons. Those of the first releases could not."""
    libraries: tuple[str, ...] | None = None
    """The Arduino libraries that the sensors need."""
    decision_symbols: tuple[str, ...] = ()
    """The functions and tables that make up the decision code."""
    files: dict[str, str]
    """Each file's digest as phiq made it, by its path in the project."""


class Update(NamedTuple):
    directory: Path
    contents: dict[Path, bytes | None]
    """Each file to change, with None for one to remove."""
    notes: list[str]


def digest(content: bytes) -> str:
    """Hash a file's content, ignoring the changes of line ends that Git may make."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def read_manifest(directory: Path, name: str = MANIFEST) -> Manifest | None:
    path, remedy = directory / name, "restore it, or delete it and run `phiq generate` again"
    try:
        return read_value(Manifest, path, 1 << 20, remedy) if path.exists() else None
    except OSError as error:
        raise InputError(f"{directory}: cannot read it ({error.strerror}); check the path") from error


def plan_update(directory: Path, texts: Mapping[str, str], new: Manifest, starters: Collection[str]) -> Update:
    """Plan to write `texts`, and to remove our files that `new` does not list; or refuse.

    `starters` are paths, less their suffix, of files that become the user's own once changed.
    """
    old, unfinished = read_manifest(directory), read_manifest(directory, UNFINISHED)
    ours = dict(old.files) if old else {}
    try:
        if unfinished:  # an interrupted update had already replaced some files
            meant = {name: made for name, made in unfinished.files.items() if _inside(directory, name)}
            ours |= {name: made for name, made in meant.items() if _found(directory, name) == made}
        for names in ([f"{stem}.c", f"{stem}.cpp"] for stem in starters):
            if any(_found(directory, name) not in (None, ours.get(name)) for name in names):
                texts, ours, files = ({n: v for n, v in d.items() if n not in names} for d in (texts, ours, new.files))
                new = new.replace(files=files)
        contents, kept = _plan(directory, texts, ours, new.files)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; choose another folder") from error
    contents[directory / MANIFEST] = f"{new.model_dump_json(indent=2, exclude_none=True)}\n".encode()
    notes = [f"kept your edits to {directory / name}; for phiq's own, delete it and generate again" for name in kept]
    return Update(directory, contents, notes + (_change_notes(directory, old, new) if old else []))


def _change_notes(directory: Path, old: Manifest, new: Manifest) -> list[str]:
    """Return a note if the project is now for another framework, board or optimisation."""
    if old.framework != new.framework:
        had, has = (f"--framework {each.framework}" if each.framework else "no --framework" for each in (old, new))
    else:
        had, has = (f"--board {each.board} --optimize {each.optimize}" for each in (old, new))
    return [f"{directory} had {had}, and now has {has}"] if had != has else []


def apply(updates: Sequence[Update]) -> None:
    """Change all of these projects or, if a file cannot be written, none."""
    markers = {each.directory / UNFINISHED: each.contents[each.directory / MANIFEST] for each in updates}
    replace_files(markers | {path: data for each in updates for path, data in each.contents.items()})
    replace_files(dict.fromkeys(markers))
    for directory, contents, notes in updates:
        for path in (path for path, data in contents.items() if data is None):
            with suppress(OSError):  # the folder still holds something
                for folder in path.relative_to(directory).parents[:-1]:
                    (directory / folder).rmdir()
        for note in notes:
            logger.warning(note)


def _plan(
    directory: Path, texts: Mapping[str, str], old: Mapping[str, str], new: Mapping[str, str]
) -> tuple[dict[Path, bytes | None], list[str]]:
    """Return an Update's contents and the files whose edits can stay; or refuse to lose an edit."""
    for name in (*texts, MANIFEST, UNFINISHED):
        _check_place(directory, name)
    stale = [name for name in old if name not in new and _inside(directory, name) and (directory / name).is_file()]
    faults = [f"{name} (edited)" for name in stale if _found(directory, name) != old[name]]
    contents: dict[Path, bytes | None] = {directory / name: None for name in stale}
    kept = []
    for name, text in texts.items():
        path, found = directory / name, _found(directory, name)
        # Where case does not count, the stale Room.c is also the new room.c.
        if found is None or any(path.samefile(directory / other) for other in stale):
            contents[path] = text.encode()
        elif found == new[name]:
            continue
        elif found == old.get(name):
            contents[path] = text.encode()
        elif old.get(name) == new[name]:
            kept.append(name)
        else:
            faults.append(f"{name} ({'edited' if name in old else 'not written by phiq generate'})")
    if faults:
        raise InputError(
            f"{directory}: generating would lose {', '.join(faults)}. Nothing was changed; "
            f"move or delete {'it' if len(faults) == 1 else 'them'}, or choose another folder"
        )
    return contents, kept


def _check_place(directory: Path, name: str) -> None:
    path = directory / name
    if not _inside(directory, name):
        raise InputError(f"{path}: a link leads it out of the project; remove the link, or use another folder")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: phiq needs this name for a file; move it, or choose another folder")
    for parent in path.parents:
        if (parent.exists() or parent.is_symlink()) and not parent.is_dir():
            raise InputError(f"{parent}: this is not a folder; move it, or choose another folder")


def _inside(directory: Path, name: str) -> bool:
    try:
        return directory.resolve() in (directory / name).resolve().parents
    except (ValueError, RuntimeError):  # a null byte, or a loop of links
        return False


def _found(directory: Path, name: str) -> str | None:
    """Return the digest of a file in the project, or None if there is no such file."""
    path = directory / name
    return digest(read_bytes(path, MAX_BYTES)) if path.is_file() else None
