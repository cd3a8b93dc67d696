"""The limits on what a design may cost: those that the user states, and those that a device sets."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from phiq.core.model.design import Design

Resource = Literal["flash", "cycles", "ram", "slot", "record"]


class Limit(NamedTuple):
    """A limit on the decision's flash, cycles or RAM, or on the bytes of a calibration slot or a loadable record."""

    resource: Resource
    most: int
    name: str
    """What sets the limit, in the user's words."""
    beside: int = 0
    """How much of `most` the rest of the firmware takes."""
    measure: Callable[[Design], int] | None = None
    """Gives the size of a design's slot or record."""
    slowest: bool = False
    """Whether the limit is on the slowest sample of a window too, and not only on the mean."""

    @property
    def left(self) -> int:
        return self.most - self.beside


class Room(NamedTuple):
    """What the device that a design is for adds to the user's limits."""

    limits: tuple[Limit, ...] = ()
    stores: bool = False
    """Whether its firmware keeps a calibration."""
    loads: bool = False
    """Whether its firmware can load a design."""


class NodeSize(NamedTuple):
    """The bytes of an image other than its decision."""

    flash: int
    ram: int


def node_size(*, windowed: bool, networked: bool, sensors: bool, stores: bool = False, loads: bool = False) -> NodeSize:
    """Estimate an Uno's node, from builds with up to ten inputs. It `stores` a calibration or a key."""
    parts = [
        (NodeSize(4300, 260), True),
        (NodeSize(1500, 150), windowed),
        (NodeSize(1500, 200), networked),
        (NodeSize(1500, 50), sensors),
        (NodeSize(3500, 200), stores or loads),
        (NodeSize(3000, 100), loads),
    ]
    return NodeSize(*map(sum, zip(*(size for size, needed in parts if needed), strict=True)))
