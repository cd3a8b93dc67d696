"""Emulated chips as a user drives them: unplugging those that are to fail, and playing a log through the rest."""

from collections.abc import Callable, Iterator

from phiq.hil.targets.bus import Bus
from phiq.hil.targets.chips import Readings
from phiq.hil.targets.rig import Wiring
from phiq.hil.virtual.signals import Codes


def unplug_failed(bus: Bus | None, wiring: Wiring, codes: Codes) -> set[int]:
    """Unplug each chip that has an input of None, and plug in the others. Returns the inputs that are unplugged."""
    off = set[int]()
    if bus is None:
        return off
    for wired in wiring.chips:
        if any(codes.get(k, 0) is None for k in wired.inputs):
            bus.unplugged.add(wired.address)
            off |= wired.inputs.keys()
        elif wired.address in bus.unplugged:
            bus.plug_in(wired.address)
    return off


def pace_by_chip(bus: Bus, wiring: Wiring, next_row: Callable[[], None]) -> None:
    """Call `next_row` for each of the node's samples, from the bus's thread, while the node waits for its fastest chip.

    The node's first reading only starts the chip, and its second is that of the present row.
    """
    fastest = min(wiring.chips, key=lambda wired: wired.every)

    def readings() -> Iterator[Readings]:
        yield from [{}, {}]
        while True:
            for _ in range(fastest.every):
                next_row()
            yield {}

    bus.chips[fastest.address].playing = readings()
