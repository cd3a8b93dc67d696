"""The limits on what a design may cost: those that the user states, and those that a device sets."""

from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from phiq.core.model.cost import decision_cost
from phiq.core.model.design import Design
from phiq.core.model.windows.features import WindowFeature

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
    whole: bool = False
    """Whether the limit is on the whole image."""
    slowest: bool = False
    """Whether the limit is on the slowest sample of a window too, and not only on the mean."""

    @property
    def left(self) -> int:
        return self.most - self.beside


class Room(NamedTuple):
    """What the device that a design is for adds to the user's limits."""

    limits: tuple[Limit, ...] = ()
    store: Literal["calibration", "loadable"] | None = None
    """What its firmware keeps for each unit."""
    features: tuple[WindowFeature, ...] = ()
    """The only features of a window that it computes, if its image is already built."""


class NodeSize(NamedTuple):
    """The bytes of an image other than its decision."""

    flash: int
    ram: int


# These sizes are from builds for an Uno. The build's own check of a budget has the last word.
PLAIN_NODE, INPUT = NodeSize(4150, 240), NodeSize(40, 8)
NODE_PARTS = {
    "pins": NodeSize(450, 10),
    "sensors": NodeSize(2000, 80),
    "window": NodeSize(1400, 160),
    "network": NodeSize(2900, 480),
    "site": NodeSize(1100, 60),
    "lock": NodeSize(2500, 110),
    "calibration": NodeSize(3400, 450),
    "loadable": NodeSize(4500, 1000),
}
STORE_FLASH = {"calibration": 650, "loadable": 4200}  # what each adds to the decision's own code
BOTH_FORMS = 2.2  # for HIL, an image with a two-class NAME_decide also has it in stages, which take a little more


def node_size(parts: Collection[str]) -> NodeSize:
    """Estimate the size of a node that has some of NODE_PARTS, before it has any input."""
    return NodeSize(*map(sum, zip(PLAIN_NODE, *(NODE_PARTS[part] for part in parts), strict=True)))


def smaller_design(design: Design, share: float, flag: str) -> str:
    """Say how to get a design that fits, when the firmware's `flag` has room for only a `share` of this one."""
    flash = int(0.8 * share * decision_cost(design).flash)  # the stored bytes shrink more slowly than the code
    return f"design again with --max-flash {flash} or less, or let `phiq run {flag}` with this --board find what fits"
