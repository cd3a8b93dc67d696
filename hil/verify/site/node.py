"""Checks a running node as it zeroes or learns: its lines, its notes, its pins and what it saves."""

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.site import Site
from phiq.core.reference.faults import fault_times
from phiq.hil.targets.rig import Row
from phiq.hil.transport.device import SiteAction
from phiq.hil.verify.live.expected import Start, forecast
from phiq.hil.verify.live.node import play_rows
from phiq.hil.verify.live.player import Player
from phiq.hil.verify.live.rows import clear_of_rails, with_code
from phiq.hil.verify.live.subject import Subject
from phiq.hil.verify.live.windows import live_wave, offered_windows
from phiq.hil.verify.site.stored import Slots, check_saved, read_slots
from phiq.hil.verify.site.stretches import Stretches, probes, shifted
from phiq.hil.verify.vectors import making

MOST_SAMPLES = 1200  # in a stretch that is played whole
MOST_PROBES, MOST_WAVES = 30, 8


class RunningNode:
    def __init__(self, subject: Subject, keeps: bool = False) -> None:
        """`keeps` says that the node has a scratch store, which it may write."""
        assert subject.nominal.adaptation
        self.subject, self.design, self.keeps = subject, subject.nominal, keeps
        self.wiring, self.stretches = subject.rig.wiring, Stretches(subject.nominal)
        design, self.doing = self.design, subject.nominal.adaptation.doing
        self.samples = design.span + (self.stretches.length - 1) * design.hop if design.learn else self.stretches.length
        """The samples in a stretch."""

    def check_as_stored(self, site: Site | None) -> None:
        """Check that the node decides by its stored site, or says that it has none. It saves nothing meanwhile."""
        rows = self._probes(site) if site else self._rows(self._steady(0)[: self.design.span + 1])
        self._play(SiteAction.AS_STORED, rows, Start(site, adapts=not site, saves=False))

    def check_adapting(self) -> None:
        """Make the node adapt: through failed sensors, through stretches that it must refuse, and to a further mode."""
        design, gaps, first = self.design, self.subject.findings.gaps, self._steady(1)
        slots = read_slots(self.subject) if self.keeps else None
        if self.samples > MOST_SAMPLES:
            self._adapt(SiteAction.AFRESH, self._with_failures(first[: 2 * design.span]), slots)
            gaps.append(
                f"the running node as its {self.doing} ends, since {self.samples:,} samples are too long to play"
            )
            return
        refused, rest = self._refused(), self.samples <= MOST_SAMPLES // 4
        slots = self._adapt(SiteAction.AFRESH, self._rows(np.vstack([*refused, first] if rest else refused[:1])), slots)
        slots = self._adapt(SiteAction.AFRESH, self._with_failures(first), slots, must_end=True)
        if design.learn and slots and slots.site:
            self._adapt(SiteAction.FURTHER, self._rows(self._steady(2)), slots)

    def _adapt(self, action: SiteAction, rows: list[Row], slots: Slots | None, must_end: bool = False) -> Slots | None:
        """Play rows, and then probes if they make the node ready. Returns its slots, having checked them."""
        earlier = slots.site if slots and action == SiteAction.FURTHER else None
        start = Start(earlier, adapts=True, saves=self.keeps)
        site = next((each.due.site for each in forecast(self.design, self.wiring, rows, start) if each.due.site), None)
        if must_end and not site:
            self.subject.findings.gaps.append(f"the running node as its {self.doing} ends, as no made-up signal passed")
        self._play(action, rows + self._probes(site) if site else rows, start)
        return check_saved(self.subject, slots, site) if slots else None

    def _play(self, action: SiteAction, rows: list[Row], start: Start) -> None:
        subject = self.subject
        subject.device.restart()
        player = Player(subject.target, subject.device, subject.rig)
        subject.device.act(action)
        play_rows(subject, player, rows, [0], start=start)

    def _rows(self, codes: Ints) -> list[Row]:
        return list[Row](clear_of_rails(self.wiring, self.wiring.clip(codes)).tolist())

    def _with_failures(self, stretch: Ints) -> list[Row]:
        """Return the stretch, after two false starts: one ended by an absent input, and one by an input at a rail."""
        rows, after = self._rows(stretch), min(fault_times(self.subject.program).after, MOST_SAMPLES)
        good = rows[: -(-self.design.span // self.design.hop) * self.design.hop if self.design.learn else 1]
        rails = [(k, end) for k, own in enumerate(self.wiring.rails) for end in own if end is not None]
        at_rail = [with_code(rows[0], k, end) for k, end in rails[:1]] * after
        return [*good, with_code(rows[0], -1, None), *(good + at_rail if at_rail else ()), *rows]

    def _steady(self, number: int) -> Ints:
        """Return a stretch of samples that should pass. Each `number` gives another."""
        design = self.design
        if not (design.learn and design.window):
            return self.stretches.elsewhere(number)
        stimulus, count = self.subject.stimulus, min(self.samples, 2 * design.span + MOST_SAMPLES)
        noise = np.random.RandomState(stimulus.seed).randint(-1, 2, (count, len(design.inputs)))
        offered = offered_windows(design, self.wiring, stimulus.logged, stimulus.seed)[0]
        waves = [np.resize(each[: design.hop], noise.shape) + noise for each in offered[number::3][:MOST_WAVES]]
        waves = waves or [np.resize(offered[0], noise.shape)]
        passes = (w for w in waves if forecast(design, self.wiring, self._rows(w), Start())[-1].due.site)
        return next(passes, waves[0]) if self.samples <= MOST_SAMPLES else waves[0]

    def _refused(self) -> list[Ints]:
        """Return a stretch that should be unsteady, and one that should be stuck."""
        if not (self.design.learn and self.design.window):
            return [self.stretches.unsteady(0), self.stretches.stuck(len(self.design.inputs) - 1)]
        wave = self._steady(0)
        still = np.tile(wave[0], (len(wave), 1))
        return [np.vstack([still[: len(wave) * 3 // 4], wave[len(wave) * 3 // 4 :]]), still]

    def _probes(self, site: Site) -> list[Row]:
        design, stimulus = self.design, self.subject.stimulus
        if design.window:
            wave = live_wave(design, self.wiring, stimulus.logged, stimulus.seed)[: design.span + 2 * design.hop]
            codes = shifted(design, site, wave) if design.zero else wave
        else:
            codes = probes(design, site)[:MOST_PROBES]
        return self._rows(making.in_unit_codes(self.subject.program.design, codes))
