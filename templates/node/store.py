"""What a node keeps in the slots of its store: a record, and then the lock's key."""

from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.core.formats import slots
from phiq.core.formats.loadable import RECORD_SIZES
from phiq.core.formats.spec_limits import smaller_design
from phiq.core.model.design import Design
from phiq.firmware.boards.table import Board
from phiq.templates.options import CodeOptions

BUFFERED_SLOT_BYTES = 256  # where a board's slots have no fixed size, its store keeps a copy of each in RAM


class Lock(NamedTuple):
    content: int
    """The bytes of a slot's record."""
    slot: int
    """The bytes of a slot, up to the end of the key. A new design does not move it, so a unit stays locked."""


def lock_for(design: Design, board: Board, options: CodeOptions) -> Lock | None:
    """Return the lock's layout or None, and refuse a record that does not fit.

    Calibrated firmware has a lock by default, because `phiq line` needs it.
    """
    room, wanted = board.slot_bytes, design.setup.lock
    content = slots.slot_size(design) if options.calibration else slots.WORD
    if options.image:
        content = options.image.record_size
    elif 0 < room < content:
        raise InputError(
            f"a calibration of this design takes {content:,} B, and {board.name} has {room:,} B for one; "
            + smaller_design(design, room / content, "--calibration")
        )
    if wanted and board.store == "none":
        raise InputError(f"--lock needs a store for the key, and phiq has none for {board.name}; choose another board")
    if wanted is False or board.store == "none" or not (wanted or options.calibration):
        return None
    if 0 < room < (needed := content + slots.LOCK_BYTES):
        raise InputError(
            f"a calibration of this design and the lock's key take {needed:,} B, and {board.name} has "
            f"{room:,} B for them; set lock = false, or " + smaller_design(design, room / needed, "--calibration")
        )
    usual = min(room or BUFFERED_SLOT_BYTES, RECORD_SIZES[-1] + slots.LOCK_BYTES)
    return Lock(content, max(usual, needed))
