"""Which firmware can be locked, and where in a slot it keeps its key."""

from dataclasses import dataclass
from importlib.resources import files

from phiq.core.errors import InputError
from phiq.core.formats import slots
from phiq.core.formats.loadable import RECORD_SIZES
from phiq.core.formats.spec_limits import smaller_design
from phiq.core.model.design import Design
from phiq.firmware.boards.table import Board
from phiq.firmware.project.folder import LOCK_FILE
from phiq.templates.options import CodeOptions

LOCK_REQUEST_BYTES = 25
BUFFERED_SLOT_BYTES = 256  # where a board's slots have no fixed size, its store keeps a copy of each in RAM


@dataclass(frozen=True)
class Lock:
    content: int
    """The bytes of a slot's record."""
    slot: int
    """The bytes of a slot, up to the end of the key. A new design does not move it, so a unit stays locked."""


def lock_for(design: Design, board: Board, options: CodeOptions) -> Lock | None:
    """Return the lock's layout, or None. Calibrated firmware has one by default, because `phiq line` needs it."""
    wanted = design.setup.lock
    if wanted and board.store == "none":
        raise InputError(f"--lock needs a store for the key, and phiq has none for {board.name}; choose another board")
    if wanted is False or board.store == "none" or not (wanted or options.calibration):
        return None
    content = slots.slot_size(design) if options.calibration else slots.WORD
    if options.image:
        content = options.image.record_size
    needed = content + slots.LOCK_BYTES
    if 0 < board.slot_bytes < needed:
        raise InputError(
            f"a calibration of this design and the lock's key take {needed:,} B, and {board.name} has "
            f"{board.slot_bytes:,} B for them; set lock = false, or "
            + smaller_design(design, board.slot_bytes / needed, "--calibration")
        )
    usual = min(board.slot_bytes or BUFFERED_SLOT_BYTES, RECORD_SIZES[-1] + slots.LOCK_BYTES)
    return Lock(content, max(usual, needed))


def lock_sources(board: Board) -> dict[str, str]:
    """Return each file's text, by its path in the project."""
    copied = {
        LOCK_FILE: "agent/phiq_lock.c",
        "src/phiq_siphash.h": "agent/phiq_siphash.h",
        f"src/{board.store_source}": f"stores/{board.store_source}",
    }
    return {path: files("phiq.firmware").joinpath(source).read_text("utf-8") for path, source in copied.items()}
