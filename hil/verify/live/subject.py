"""The device under test, as every check is given it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory

from phiq.core.formats.loadable import Image
from phiq.core.formats.slots import Slot
from phiq.core.model.site import Site
from phiq.hil.targets.rig import Rig, rig_for
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.transport.store import Stored
from phiq.hil.verify.live.findings import Findings
from phiq.hil.verify.live.start_up import LONGEST_MS, StartUp
from phiq.hil.verify.live.stimulus import Stimulus


class Subject:
    """A device, what the checks so far have learnt of it, and their findings."""

    device: Device
    rig: Rig

    def __init__(self, target: Target, stimulus: Stimulus) -> None:
        self.target, self.stimulus, self.findings = target, stimulus, Findings()
        self.nominal, self.program = target.program.design, target.program
        """The design before any calibration, and the program as this unit runs it."""
        self.stored: Stored | None = None
        self.slot: Slot | None = None
        """What the unit says of its store, and the record that it should be using."""
        self.site: Site | None = None
        """The site that the unit has stored."""
        self.image: Image | None = None
        self.start_up: StartUp | None = None
        self.unwired = False
        """Whether no sensor is wired, which makes the run a check of the library."""
        self.answering = False
        """Whether every sensor was seen to give a reading, so that the loop cannot be waiting for one."""
        self.playable = True
        """False once the firmware has refused to be fed signals."""

    def run(self, checks: Iterable[Callable[["Subject"], None]]) -> None:
        """Run these checks, up to the first failure."""
        for check in checks:
            if not self.findings.failures:
                check(self)

    def has_own(self, starter: str) -> bool:
        """Return whether the code for the "sensors" or the "radio" is the user's own."""
        return not self.target.project or self.target.project.is_edited(f"src/{starter}")

    @contextmanager
    def power_up(
        self, store: Path | None = None, watch_ms: int = LONGEST_MS, any_design: bool = False
    ) -> Iterator[Device]:
        """Start the emulator, record its start-up for at most `watch_ms` of its own time, and greet it."""
        target, self.rig = self.target, rig_for(self.target)
        self.start_up = start_up = StartUp(target, self.rig, self.stimulus.at_boot(self.program, self.rig.wiring))
        with ExitStack() as stack:
            if self.nominal.adaptation and target.store and not store:  # it must not keep a site of made-up signals
                store = Path(stack.enter_context(TemporaryDirectory(prefix="phiq-")), "store")
                if target.store.is_file():
                    copyfile(target.store, store)
            link = stack.enter_context(target.open(start_up.first_codes, store))
            start_up.watch(watch_ms)
            with target.greet(link, any_design=any_design) as self.device:
                start_up.collect()
                self.image = self.device.image if target.store else None
                yield self.device
