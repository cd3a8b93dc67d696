"""What a node keeps in the slots of its store: a record, and then the lock's key."""

from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.core.formats import site_record, slots
from phiq.core.formats.loadable import RECORD_SIZES
from phiq.core.formats.spec_limits import smaller_design
from phiq.core.model.design import Design
from phiq.firmware.boards.table import Board
from phiq.templates.options import CodeOptions
from phiq.wording.nouns import nouns

BUFFERED_SLOT_BYTES = 256  # where a board's slots have no fixed size, its store keeps a copy of each in RAM
BUFFERED_SITE_BYTES = (
    512  # and this is the most that further modes may make of one, if there is no key to keep in place
)


class Lock(NamedTuple):
    content: int
    """The bytes of a slot's record."""
    slot: int
    """The bytes of a slot, up to the end of the key. A new design does not move it, so a unit stays locked."""


def _has_lock(design: Design, board: Board, options: CodeOptions) -> bool:
    """Return whether the firmware has a lock. Calibrated firmware has one by default, because `phiq line` needs it."""
    return board.store != "none" and (options.calibration if design.setup.lock is None else design.setup.lock)


def _usual_slot(board: Board) -> int:
    return min(board.slot_bytes or BUFFERED_SLOT_BYTES, RECORD_SIZES[-1] + slots.LOCK_BYTES)


def within_store(design: Design, board: Board, options: CodeOptions) -> Design:
    """Return the design with no more modes than the board can keep. With no store, that is the one in RAM."""
    room = 0 if board.store == "none" else board.slot_bytes or BUFFERED_SITE_BYTES
    if _has_lock(design, board, options):
        room = _usual_slot(board) - slots.LOCK_BYTES
    return site_record.within(design, room, options.calibration)


def lock_for(design: Design, board: Board, options: CodeOptions) -> Lock | None:
    """Return the lock's layout or None, and refuse a record that does not fit."""
    room, content = board.slot_bytes, site_record.record_size(design, options.calibration) or slots.WORD
    held = ["a calibration"] * options.calibration + ["a site"] * bool(design.adaptation)
    record = f"{' with '.join(held)} of this design"

    def way_out(size: int) -> str:
        if options.calibration:
            return smaller_design(design, room / size, "--calibration")
        return f"design with fewer {nouns(design).channel}s, or choose another board"

    if options.image:
        content = options.image.record_size
    elif 0 < room < content:
        raise InputError(f"{record} takes {content:,} B, and {board.name} has {room:,} B for one; {way_out(content)}")
    if design.setup.lock and board.store == "none":
        raise InputError(f"--lock needs a store for the key, and phiq has none for {board.name}; choose another board")
    if not _has_lock(design, board, options):
        return None
    needed = content + slots.LOCK_BYTES
    if 0 < room < needed:
        raise InputError(
            f"{record} and the lock's key take {needed:,} B, and {board.name} has "
            f"{room:,} B for them; set lock = false, or {way_out(needed)}"
        )
    return Lock(content, max(_usual_slot(board), needed))
