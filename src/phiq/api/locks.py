"""Whether a command is to lock its unit."""

from phiq.core.errors import InputError
from phiq.firmware.project.folder import Project


def wants_lock(project: Project, asked: bool | None, default: bool | None = None) -> bool | None:
    """Return whether to lock: `asked`, else the project's setting, else `default`. Refuses what cannot be done."""
    generated, board = project.built_in.setup.lock, project.board
    if asked is False and generated:
        raise InputError(f"{project.directory}: it was generated with --lock; generate it again without, or lock it")
    wanted = next((each for each in (asked, generated) if each is not None), default)
    way_out = "give --no-lock to ship open units" if default else "leave out --lock"
    if wanted and board.store == "none":
        raise InputError(f"phiq has no store for a key on {board.name}; choose another board, or {way_out}")
    if wanted and project.has_store and not project.has_lock:
        raise InputError(
            f"{project.directory}: its firmware cannot be locked; `phiq generate` it again with --lock, or {way_out}"
        )
    return wanted
