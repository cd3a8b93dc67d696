"""A live device, for tests of your own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from phiq.api.hil import Verdict, with_logs
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.firmware.project.folder import open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.verify.comparison import Answer
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.trial import Trial


class Mote:
    """Made by `phiq.connect`."""

    def __init__(self, target: Target, device: Device) -> None:
        self.design = target.program.design
        self._target, self._device = target, device

    def ask(self, readings: Mapping[str, float] | None = None, /, **more: float) -> Answer:
        """The device's symbols, score and decision for one sample, given by channel name in the log's units."""
        design, given = self.design, {name.casefold(): value for name, value in {**(readings or {}), **more}.items()}
        absent = [c.name for c in design.inputs if np.isnan(given.setdefault(c.name.casefold(), np.nan))]
        if absent and design.no_reading is None:
            raise InputError(f"the design needs a reading for {', '.join(absent)}; give each by name")
        known = {
            name.casefold() for name in (*(c.name for c in design.inputs), *(design.made.unused if design.made else ()))
        }
        if strays := given.keys() - known:
            raise InputError(f"the design's log had no channel {min(strays)}; check its spelling")
        codes = np.array([[each.scale.codes(given[each.name.casefold()]) for each in design.inputs]])
        return Answer.of(design, self._device.ask(codes), 0)

    def reset(self, seed: int = 0) -> None:
        """Make the device forget earlier samples."""
        self._device.restart(seed)

    def verify(self, data: StrPath | Sequence[StrPath] = (), *, exhaustive: bool = False, seed: int = 0) -> Verdict:
        """The checks of `phiq.verify`, on this device."""
        trial = Trial(self._target, with_logs(Plan(exhaustive, seed, logs=as_paths(data)), self.design))
        trial.run_on(self._device)
        self.reset()
        return trial.verdict()


@contextmanager
def connect(directory: StrPath, *, port: str | None = None, toolchain: Toolchain | None = None) -> Iterator[Mote]:
    """The project's firmware: on the board at `port`, or else rebuilt and run on its emulator."""
    target = Target(open_project(Path(directory)), port, toolchain)
    with target.connect() as device:
        yield Mote(target, device)
