"""The room that a board has for a design."""

from phiq.core.errors import InputError
from phiq.core.formats import slots
from phiq.core.formats.loadable import RECORD_SIZES, largest_record, record_bytes
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_limits import Limit, Room
from phiq.firmware.boards.table import Board
from phiq.firmware.toolchain.build import STACK_BYTES


def on_board(spec: Spec, board: Board, *, calibration: bool, loadable: bool) -> Spec:
    """Return the spec with the limits of a board's flash and RAM, and of its store if the firmware is to use that."""
    room = Room(store="loadable" if loadable else "calibration" if calibration else None)
    if room.store and (spec.max_cycles or spec.max_ram) and not spec.window:  # a window is refused for itself
        raise InputError(
            f"--max-cycles and --max-ram cannot be combined with --{room.store}, because phiq cannot predict them for "
            "that code; use --max-flash, or put cycles and ram in the spec's [budget], which the device is held to"
        )
    spec, limits = spec.with_room(room), []
    if board.flash_bytes:
        limits.append(spec.image_limit("flash", board.flash_bytes, f"the flash of {board.name}"))
        limits.append(spec.image_limit("ram", board.ram_bytes - STACK_BYTES, f"the RAM of {board.name}"))
    if loadable:
        most = largest_record(board.slot_bytes or RECORD_SIZES[0], spec.lock)
        limits.append(Limit("record", most, f"a loadable record on {board.name}", measure=record_bytes))
    elif calibration and board.slot_bytes:
        most = board.slot_bytes - (0 if spec.lock is False else slots.LOCK_BYTES)
        limits.append(Limit("slot", most, f"a calibration on {board.name}", measure=slots.slot_size))
    return spec.with_room(room._replace(limits=tuple(limits)))
