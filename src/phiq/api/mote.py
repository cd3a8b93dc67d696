"""A live device, for tests of your own."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from phiq.api.hil import Verdict, with_logs
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.firmware.project.folder import open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import SiteAction
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.results import verdict_of
from phiq.hil.verify.trial import Trial
from phiq.hil.verify.vectors.comparison import Answer
from phiq.hil.virtual.signals import Codes, Readings, alarm_at, codes_for, fault_at, find_input
from phiq.hil.virtual.stepping import SteppedLoop
from phiq.logs.sheet import find_column


class Mote:
    """A device that a test controls, made by `phiq.connect`."""

    def __init__(self, target: Target, power: ExitStack) -> None:
        self.design = target.program.design
        self._target, self._power = target, power
        self._power_up()
        self._codes = Codes()

    def set(self, readings: Readings | None = None, /, **more: float | None) -> None:
        """Hold sensors at these readings, given by channel name in the log's units. None makes one fail."""
        self._codes |= codes_for(self.design, self._loop.rig.wiring, {**(readings or {}), **more})

    def advance(self, seconds: float) -> list[str]:
        """Let the node's own time pass. It samples at the end of each period. Returns the results that it prints."""
        if not 0 <= seconds < math.inf:
            raise InputError(f"cannot advance by {seconds} seconds; give a finite number, 0 or more")
        return self._loop.advance(seconds, self._codes)

    @property
    def alarm(self) -> bool:
        """Whether the alarm pin is on, whatever its polarity. Raises InputError if nothing can see it."""
        return alarm_at(self._target, self._loop.rig.wiring, self._loop.pins().alarm)

    @property
    def fault(self) -> bool:
        """Whether the fault pin is on, whatever its polarity. Raises InputError if it is absent or cannot be seen."""
        return fault_at(self._target, self._loop.rig.wiring, self._loop.pins().fault)

    def adapt(self, further: bool = False) -> None:
        """Make the node zero or learn as time passes, and store its site. `further` adds a mode to those it has.

        Until this is called, and always in `ask`, the node decides as at the site of the design's log.
        """
        if not self.design.adaptation or (further and not self.design.learn):
            raise InputError(
                f"{self.design.name} cannot do that; design it with --learn{'' if further else ' or --zero'}"
            )
        self._loop.interrupt()
        self._loop.site_action = SiteAction.FURTHER if further else SiteAction.AFRESH

    @property
    def adapting(self) -> bool:
        """Whether the node's last result said that it was zeroing or learning."""
        return self._loop.site.adapting

    def notes(self) -> list[str]:
        """Return what the node has said of its site since the last call, as sentences."""
        return self._loop.site.take_notes()

    def cut_power(self) -> None:
        """Turn an emulator off and on. Its store and its sensors' readings are all that last."""
        if self._target.port:
            raise InputError(f"{self._target.port}: phiq cannot cut the power at a port; run this on an emulator")
        action = self._loop.site_action
        self._power.close()
        self._power_up()
        self._loop.site_action = action

    def _power_up(self) -> None:
        self._device = self._power.enter_context(self._target.connect(adc={}))
        self._loop = SteppedLoop(self._target, self._device)

    def ask(self, readings: Mapping[str, float] | None = None, /, **more: float) -> Answer:
        """Return the device's symbols, score and decision for one sample, given by channel in the log's units."""
        design, given = self.design, {}
        for name, value in {**(readings or {}), **more}.items():
            given[(name if (k := find_input(design, name)) is None else design.inputs[k].name).casefold()] = value
        if design.window:
            raise InputError(f"{design.name} decides once a window, not once a sample; use `set` and `advance`")
        absent = [c.name for c in design.inputs if np.isnan(given.setdefault(c.name.casefold(), np.nan))]
        if absent and design.no_reading is None:
            raise InputError(f"the design needs a reading for {', '.join(absent)}; give each by name")
        others, unused = (
            given.keys() - {c.name.casefold() for c in design.inputs},
            design.made.unused if design.made else (),
        )
        if strays := [name for name in others if find_column(unused, name) is None]:
            raise InputError(f"the design's log had no channel {min(strays)}; check its spelling")
        codes = np.array([[each.scale.codes(given[each.name.casefold()]) for each in design.inputs]])
        self._loop.interrupt()
        return Answer.of(design, self._device.ask(codes), 0)

    def reset(self, seed: int = 0) -> None:
        """Make the device forget earlier samples, and put its sensors back to a middle value.

        A node that has adapted decides as at the log's site again, though its store keeps the other.
        """
        self._codes, self._loop = Codes(), SteppedLoop(self._target, self._device)
        self._device.restart(seed)

    def verify(self, data: StrPath | Sequence[StrPath] = (), *, exhaustive: bool = False, seed: int = 0) -> Verdict:
        """Run the checks of `phiq.verify` on this device."""
        trial = Trial(self._target, with_logs(Plan(exhaustive, seed, logs=as_paths(data)), self.design))
        codes, action = self._codes, self._loop.site_action
        self.reset()  # this also puts any unplugged chip back
        trial.run_on(self._device)
        self.reset()
        self._codes, self._loop.site_action = codes, action
        return verdict_of(trial)


@contextmanager
def connect(directory: StrPath, *, port: str | None = None, toolchain: Toolchain | None = None) -> Iterator[Mote]:
    """Yield a Mote for the project's firmware: on the board at `port`, or else rebuilt and run on its emulator."""
    target = Target(open_project(directory, "connect"), port, toolchain)
    with ExitStack() as power:
        yield Mote(target, power)
