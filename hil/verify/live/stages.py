"""The stages that watch a device run, in order, and the list of what none of them could reach."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from phiq.core.formats.loadable import Image
from phiq.core.model.design import Design
from phiq.core.model.program import Program, node_programs, program_of
from phiq.hil.targets.rig import ReadPin, Rig, Source, rig_for
from phiq.hil.targets.target import Target
from phiq.hil.transport import store
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import Unsupported
from phiq.hil.verify.live import centre, gaps
from phiq.hil.verify.live.boot import LONGEST_MS, Boot
from phiq.hil.verify.live.bus import check_bus
from phiq.hil.verify.live.clock import check_clock
from phiq.hil.verify.live.findings import Findings, NoVerdict, Stage, WrongFirmware
from phiq.hil.verify.live.handover import check_handover
from phiq.hil.verify.live.node import NothingPrinted, Played, play_node
from phiq.hil.verify.live.player import Player
from phiq.hil.verify.live.records import StoreCase, loading_cases, store_cases
from phiq.hil.verify.live.rows import Stimulus
from phiq.hil.verify.live.schedule import check_schedule
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.changes import changes
from phiq.hil.verify.vectors.comparison import Checker
from phiq.hil.verify.vectors.waves import waves

logger = logging.getLogger(__name__)

PORT_SECONDS, SOURCE_SECONDS = 10.0, 60.0
MOST_ATTEMPTS = 5
RECORD_BOOT_MS = 100
LOADED_SIGNALS, LOADED_SAMPLES = 200, 24


@dataclass(frozen=True)
class LiveOptions:
    source: Source | None = None
    read_pin: ReadPin | None = None
    network: Design | None = None
    """For a fusion centre, the whole network's design. `runs` gives the packets of the nodes that were checked."""
    runs: Callable[[], Mapping[str, Sequence[centre.Run]]] = dict


class Play(NamedTuple):
    """How to play into one kind of device: a warm-up, the run that is judged, and what that leaves unchecked."""

    warm_up: Callable[[Player], object]
    run: Callable[[Player, float], Played]
    gaps: list[str]


class LiveStages:
    def __init__(self, target: Target, options: LiveOptions, stimulus: Stimulus) -> None:
        self.target, self.options, self._stimulus = target, options, stimulus
        self._contexts, self._seed = stimulus.contexts, stimulus.seed
        self.findings, self.played = Findings(), Played()
        self._nominal, self._edited = target.program.design, gaps.edited_starters(target)
        self._boot: Boot | None = None
        self._playable = True
        self._image: Image | None = None

    @contextmanager
    def connect(self) -> Iterator[Device]:
        """Connect to the device. On an emulator, its start-up is recorded first."""
        if self.target.port:
            with self.target.connect() as device:
                yield device
        else:
            with self._power_up(self.target.program) as (self._boot, device):
                self._image = device.image if self.target.store else None
                yield device

    def run(self, device: Device, program: Program, stored: store.Stored | None, answering: bool) -> None:
        """Run the bus stage, the live or network stage, and the boot stage.

        `program` is as the unit runs it. `answering` says that read_sensor gives all of its readings.
        """
        logger.info(f"Playing signals into {device.name}")
        rig = rig_for(self.target, device.session.identity.board, self.options.source, self.options.read_pin)
        if self.target.bus and rig.wiring.chips:
            with self.findings.stage("bus"):
                self.findings.gaps += [*check_bus(self.target, device), gaps.CHIP_TIMING]
            if self.findings.failures:
                return
        stage: Stage = "live" if program.source == "sensors" else "network"
        try:
            with self.findings.stage(stage):
                self._repeat(device, partial(self._play, device, program, rig))
        except Unsupported:
            self._playable = False
            self.findings.gaps.append(gaps.not_playable(self.target, self._boot))
        except NoVerdict as reason:
            self.findings.gaps.append(str(reason))
        if self._boot is None:
            self.findings.gaps.append("start-up from power-on, which is watched only on phiq's own emulators")
        elif not self.findings.failures and (self._playable or self._boot.started):
            self.findings.power_down, self._boot.answering = self._boot.power_down, answering
            with self.findings.stage("boot"):
                self.findings.gaps += self._boot.check(program, self._nominal, stored, self._edited)

    def check_schedule(self) -> None:
        if self.target.program.scheduled and not self.findings.failures:
            check_schedule(self.target, self._seed, self.findings)

    def check_records(self) -> None:
        """Power up the emulator with each kind of record in a scratch store. The unit's own store is left alone."""
        logger.info(f"Powering up {self.target.name} with each kind of record")
        flashed = copy(self)
        flashed.target = target = self.target.as_flashed()
        flashed._nominal = design = target.program.design
        cases = list(store_cases(design, wiring := rig_for(target).wiring, self._image))
        if self._image:
            cases += loading_cases(design, wiring, self._image, self.findings.gaps)
        with self.findings.stage("calibration"), TemporaryDirectory(prefix="phiq-") as scratch:
            blank = StoreCase("a blank store", {}, store.Stored(None, ("blank", "blank")))
            for case, following in zip([blank, *cases], [*cases, None], strict=True):
                flashed._nominal = case.design or design
                try:
                    flashed._check_record(case, following, Path(scratch, "store"))
                except WrongFirmware as wrong:
                    raise WrongFirmware(wrong.part, f"with {case.title}, {wrong.text}") from None

    def _check_record(self, case: StoreCase, following: StoreCase | None, file: Path) -> None:
        design = case.slot.on(self._nominal) if case.slot else self._nominal
        program = replace(self.target.program, design=design)
        with self._power_up(program, file, self._nominal if case.design else None) as (boot, device):
            if (stored := store.status(device)) != case.stored:
                raise WrongFirmware("record", f"it is {stored}, but should be {case.stored}")
            if (serial := device.session.identity.unit) != (due := case.slot.unit if case.slot else ""):
                raise WrongFirmware("record", f"it gives its serial number as {serial!r}, not {due!r}")
            self._check_vectors(device, program, loaded=case.design is not None)
            if self._playable or boot.started:
                boot.check(program, self._nominal, stored, self._edited)
            if "live" in self.findings.stages and case.writes:
                rows = self._stimulus.live(program, self._nominal, boot.rig)[1]
                played = rows[:LOADED_SAMPLES] if case.design else rows
                play_node(Player(self.target, device, boot.rig), program, self._nominal, played, math.inf)
            for slot, data in following.writes.items() if following else ():
                if not store.write_slot(device, slot, data):
                    raise WrongFirmware("record", f"what was written to slot {slot} did not read back")

    def _check_vectors(self, device: Device, program: Program, loaded: bool) -> None:
        """Check the device with vectors: edges for a calibration, which moves only thresholds, and more if `loaded`."""
        if (held := device.session.identity.design_hash) != self._nominal.hash:
            raise WrongFirmware("record", f"it runs design {held}, and not {self._nominal.hash}, which is in its store")
        design, checker = program.design.on_values, Checker(program, self._seed)
        contexts = self._contexts(design)
        sources = {"edges": making.edges(design, contexts)}
        if loaded:
            sources["entries"], sources["scores"] = making.entries(design, contexts), making.scores(design, contexts)
            sources["changes"] = changes(design, contexts)
        if loaded and design.remembers:
            sources["signals"] = making.signals(design, contexts, self._seed)[:LOADED_SIGNALS]
        for source, codes in sources.items():
            checker.check(device, source, making.in_unit_codes(design, codes))
        if program.design.window and program.design.fits:  # Only whole windows pass through the correction.
            checker.check_waves(device, "waves", waves(program.design, self._seed)[:1])
        if suspect := checker.suspect:
            wrong = "correct its codes rightly" if program.design.corrects_inputs else "use the right thresholds"
            wrong = "run that design rightly" if loaded else wrong
            raise WrongFirmware("record", f"it does not {wrong}: {suspect.text}")

    @contextmanager
    def _power_up(
        self, program: Program, file: Path | None = None, loaded: Design | None = None
    ) -> Iterator[tuple[Boot, Device]]:
        """Start the emulator, record its boot and greet it. `loaded` is its stored design, if not the project's."""
        rig = rig_for(self.target)
        boot = Boot(self.target, rig, self._stimulus.at_boot(program, rig.wiring))
        with self.target.open(boot.first_codes, file) as link:
            boot.watch(RECORD_BOOT_MS if file else LONGEST_MS)
            with self.target.greet(link, any_design=loaded is not None) as device:
                boot.collect()
                yield boot, Device(device.session, program_of(loaded), any_design=True) if loaded else device

    def _play(self, device: Device, program: Program, rig: Rig) -> None:
        seconds = math.inf if not self.target.port else PORT_SECONDS if rig.exact else SOURCE_SECONDS
        player = Player(self.target, device, rig)
        warm_up, play, found = (
            self._centre_play(program) if program.source == "packets" else self._node_play(program, rig)
        )
        try:
            if not self.target.port:  # first give it state that a restart must clear
                warm_up(player)
                device.restart()
                player = Player(self.target, device, rig, checks_report=True)
            self.played = play(player, seconds)
        except NothingPrinted:
            if program.sink == "packets" and "radio" in self._edited:
                raise NoVerdict(gaps.OWN_RADIO) from None
            raise
        if not rig.wiring.watches:
            found.append(gaps.NO_FAULT_STATE)
        check_clock(self.target, player, self.findings)
        if not self.target.port:
            check_handover(self.target, device, player, program)
        self.findings.gaps += [*found, *gaps.of_output(self.target, rig, self.played)]

    def _centre_play(self, program: Program) -> Play:
        if (network := self.options.network) is None:
            raise NoVerdict("how the centre receives packets; `phiq hil` on the network's project checks that")
        real = self.options.runs()
        runs = {n: real.get(n) or centre.reference_runs(p, self._seed) for n, p in node_programs(network).items()}
        arrivals = centre.traffic(network, self._contexts(program.design), runs, self._seed)
        return Play(
            lambda player: centre.warm_up(player, network, program, arrivals),
            lambda player, seconds: centre.play_centre(player, network, program, arrivals, seconds),
            gaps.of_centre([name for name in runs if not real.get(name)]),
        )

    def _node_play(self, program: Program, rig: Rig) -> Play:
        first, rows = self._stimulus.live(program, self._nominal, rig)
        return Play(
            lambda player: play_node(player, program, self._nominal, first, math.inf),
            lambda player, seconds: play_node(player, program, self._nominal, rows, seconds),
            gaps.of_adc(program, rig) + gaps.of_windows(self.target, rig, self._boot),
        )

    def _repeat(self, device: Device, attempt: Callable[[], None]) -> None:
        """Run `attempt`. Text has no checksum, so at a port a fault counts only if it comes again just the same."""

        def afresh() -> None:
            device.restart()
            attempt()

        faults = list[WrongFirmware]()
        while len(faults) < MOST_ATTEMPTS:
            try:
                return device.retrying(afresh)
            except WrongFirmware as wrong:
                faults.append(wrong)
                convincing = 3 if device.session.resent else 2
                if not self.target.port or [each.text for each in faults].count(wrong.text) >= convincing:
                    raise
        if not device.session.resent:  # the link has lost no frame, so noise in the readings is what differed
            raise faults[0]
        raise NoVerdict("the running firmware, because the link kept damaging the text that it prints")
