"""Watching a device's live decisions."""

import logging
import time
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.firmware.project.folder import open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench import store
from phiq.hil.targets.target import Target
from phiq.hil.verify.comparison import Answer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Live:
    codes: dict[str, int | None]
    answer: Answer | None
    """None if a sensor gave no reading."""


def monitor(
    directory: StrPath, *, port: str | None = None, period_ms: int = 200, toolchain: Toolchain | None = None
) -> Generator[Live, None, None]:
    """A device's codes, and its own answers to them, for as long as you read. Its alarm pin is not updated."""
    target = Target(project := open_project(directory, "monitor"), port, toolchain)
    if nodes := project.nodes:
        raise InputError(
            f"{directory}: a centre has no sensors; monitor a node, such as {min(nodes.values())}, or use `phiq fuse`"
        )
    if project.design.window:
        raise InputError(
            f"{directory}: a window needs every sample on the node's own clock, so monitor cannot pace it; "
            "the node prints each window's features and class, which any serial terminal shows"
        )
    with target.connect(any_unit=True) as device:
        design = device.design
        if project.manifest.calibration:
            logger.warning(f"{target.name} is {store.status(device)}")
        while True:
            codes = {each.name: device.sample(c)[0] for c, each in enumerate(design.inputs)}
            whole = None not in codes.values()
            yield Live(codes, Answer.of(design, device.ask(np.array([[*codes.values()]])), 0) if whole else None)
            time.sleep(max(period_ms, 0) / 1000)
