"""Which designs can be compared, and whether one needs other wiring than the other."""

from collections.abc import Iterator

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.core.reference.scoring import levels_of
from phiq.core.words import key, listing


def _job(design: Design) -> str:
    if target := design.target:
        return f"estimates {target.name}" + (f" in {target.unit}" if target.unit else "")
    return f"decides among {listing(design.labels.names)}"


def refusal(reason: str) -> InputError:
    return InputError(f"the designs cannot be compared: {reason}")


def check_comparable(new: Design, old: Design) -> None:
    if new.target or old.target:
        same = key(_job(new)) == key(_job(old))
    elif new.classes == old.classes == 2:
        same = True  # they may name their classes differently, so the labels that they read are compared
    else:
        ours, theirs = ([*map(key, each.labels.names)] for each in (new, old))
        same = ours[0] == theirs[0] and {*ours} == {*theirs}
    way_out = "evaluate each alone, with limits in [accept]"
    if not same:
        raise refusal(f"the new one {_job(new)}, and the old one {_job(old)}; {way_out}")
    if bool(new.trigger) != bool(old.trigger):
        which = "new" if new.trigger else "old"
        raise refusal(f"only the {which} one has a trigger, so its rates are of events, and not of time; {way_out}")


def decide_alike(new: Design, old: Design) -> bool:
    """Whether both designs decide the same classes. Estimators do if they have the same levels."""
    if not new.target:
        return True
    return new.has_levels and old.has_levels and [*levels_of(new)] == [*levels_of(old)]


def class_numbers(design: Design, like: Design) -> Ints:
    """Return the number that `like` has for each of the design's classes, and last a -1 for no class."""
    if design.classes == 2 or design.target:
        return np.array([*range(design.classes), -1])
    names = [*map(key, like.labels.names)]
    return np.array([*(names.index(key(name)) for name in design.labels.names), -1])


def rewiring(new: Design, old: Design) -> Iterator[str]:
    """Yield each way in which the new design cannot run on the old one's wiring. It may use fewer inputs."""
    wired: dict[str, Input] = {key(each.name): each for each in old.inputs}
    old_nodes, new_nodes = _nodes(old), _nodes(new)
    for each in new.inputs:
        if not (before := wired.get(name := key(each.name))):
            yield f"{each.name} is a new input"
        elif each.source and before.source and key(each.source) != key(before.source):
            yield f"{each.name} moves from {before.source} to {each.source}"
        elif old_nodes.get(name) != new_nodes.get(name):
            yield f"{each.name} moves from {old_nodes.get(name, 'a lone node')} to {new_nodes.get(name, 'a lone node')}"


def _nodes(design: Design) -> dict[str, str]:
    nodes = design.network.nodes if design.network else ()
    return {key(name): f"node {node.name}" for node in nodes for name in design.inputs_of(node)}
