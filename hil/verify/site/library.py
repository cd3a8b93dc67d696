"""Checks the zeroing or learning of a device's library, on the state that answers VECTORS and STREAM."""

from collections.abc import Sequence

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.formats.site_record import NO_CHANNEL
from phiq.core.model.correction import corrected
from phiq.core.model.site import Site
from phiq.core.reference.evaluator import Answers
from phiq.core.reference.site import STATUSES, Taking, answers_at, answers_while_taking, take
from phiq.core.reference.windowing import Stream
from phiq.hil.transport.device import SiteAction
from phiq.hil.verify.live.expected import stream_at
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.subject import Subject
from phiq.hil.verify.site.stored import check_saved, read_slots
from phiq.hil.verify.site.stretches import Case, Stretches, probes, shifted
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.diagnosis import diagnose_stream

MOST_ROWS, MOST_ON_HOST = 30_000, 300_000  # for the stretches, and as many again for the tracker
WINDOWS = 2  # that show a window's baselines
BEGIN, LOAD, ADD_MODE = SiteAction.BEGIN, SiteAction.LOAD, SiteAction.ADD_MODE


class Library:
    def __init__(self, subject: Subject) -> None:
        assert subject.nominal.adaptation
        self.subject, self.device, self.doing = subject, subject.device, subject.nominal.adaptation.doing
        self.design, self.stretches = subject.nominal, Stretches(subject.nominal)
        self.unit = subject.program.design.on_values if self.design.learn else subject.program.design
        """The design whose inputs are what is sent, with any fits that correct those."""
        target = subject.target
        self.most_rows = MOST_ROWS if target.port or (target.board and target.board.is_chip) else MOST_ON_HOST

    def check_stretches(self) -> None:
        """Check each kind of stretch, and the tracker. Nothing is written to the store."""
        design, gaps, seen = self.design, self.subject.findings.gaps, set[str]()
        groups = [list(self.stretches.cases(self.subject.stimulus.seed))]
        if design.zero and design.zero.track:
            alarming = making.middles(design, self.subject.stimulus.contexts(design).extremes)[
                int(not design.zero.quiet)
            ]
            groups.append(list(self.stretches.tracking(design.zero, alarming, self.most_rows, gaps)))
        for cases in groups:
            count = max(int(np.searchsorted(np.cumsum([len(each.rows) for each in cases]), self.most_rows, "right")), 1)
            for case in cases[:count]:
                taking = self.check(case, [BEGIN])
                seen |= {each.status for each in taking.refusals}
                seen |= {"unlike the log"} if taking.site and taking.site.unlike is not None else set()
            if left := cases[count:]:
                gaps.append(
                    f"{len(left)} of {len(cases)} cases of {self.doing}, from {left[0].title}, for lack of time"
                )
        if unseen := [each for each in ("unsteady", "stuck", "unlike the log") if each not in seen]:
            gaps.append(f"a stretch that is {' or '.join(unseen)}, which none of those sent was")

    def check_saving(self) -> None:
        """Take a site or each mode in turn, save it and load it again. It is only for a scratch store."""
        learn, slots, site = self.design.learn, read_slots(self.subject), None
        modes = learn.modes if learn else 1
        if (count := min(modes, max(self.most_rows // self.stretches.length, 2))) < modes:
            self.subject.findings.gaps.append(f"more than {count} modes, for lack of time")
        for number in range(count):
            case = Case(f"mode {number + 1}" if learn else "a steady stretch", self.stretches.elsewhere(number))
            if not (site := self.check(case, [BEGIN, LOAD, ADD_MODE] if site else [BEGIN], site).site):
                self.subject.findings.gaps.append(f"saving {case.title}, which the design would not take")
                return
            self.device.act(SiteAction.SAVE)
            slots = check_saved(self.subject, slots, site)
            self.check_loaded(site)
        if site and learn and count == modes:
            self.check_loaded(site, "one mode more than it has room for", [BEGIN, LOAD, ADD_MODE])

    def check_loaded(
        self, site: Site, title: str = "its stored site", acts: Sequence[SiteAction] = (BEGIN, LOAD)
    ) -> None:
        """Check that the library decides by this site, which is in its store."""
        nothing = np.empty((0, len(self.design.watched)), np.int64)
        self._compare(title, acts, nothing, Taking(0, site, ()), site)

    def check(self, case: Case, actions: Sequence[SiteAction], earlier: Site | None = None) -> Taking:
        codes = making.in_unit_codes(self.unit, case.rows)
        taking = take(self.design, corrected(self.unit, codes), earlier)
        self._compare(case.title, actions, codes, taking, case.aim or taking.site)
        return taking

    def _compare(
        self, title: str, actions: Sequence[SiteAction], codes: Ints, taking: Taking, aim: Site | None
    ) -> None:
        """Send the codes, then probes for the site `aim`, and check every answer and the status at the end."""
        design, device, streams = self.design, self.device, self.design.zero and self.design.window
        if aim and taking.site:
            waves = self.subject.stimulus.waves(design) if streams else []
            shown = shifted(design, aim, waves[0][: (WINDOWS + 1) * design.span]) if waves else probes(design, aim)
            codes = np.vstack([codes, making.in_unit_codes(self.unit, shown)])

        def attempt() -> bytes:
            (self._stream if streams else self._ask)(f"with {title}", actions, codes, taking)
            return device.act(SiteAction.REPORT)

        status, channel, unlike = device.retrying(attempt)
        found = self._said(
            STATUSES[status] if status < len(STATUSES) else "unknown", unlike if status == 1 else channel
        )
        due = self._said("ready", taking.site.unlike) if taking.site else self._said(*taking.refusals[-1])
        if found != due:
            raise WrongFirmware(self.doing, f"with {title}, its status is {found}, and should be {due}")

    def _said(self, status: str, channel: int | None) -> str:
        if channel is None or channel == NO_CHANNEL:
            return status
        name = self.design.watched[channel].name if channel < len(self.design.watched) else f"channel {channel}"
        return f"ready, with {name} unlike the log" if status == "ready" else f"{status} in {name}"

    def _ask(self, when: str, actions: Sequence[SiteAction], codes: Ints, taking: Taking) -> None:
        self.device.restart()
        for action in actions:
            self.device.act(action)
        actual, values, rows = self.device.ask(codes), corrected(self.unit, codes), taking.rows
        if rows:
            self._check_answers(when, "sample", 0, answers_while_taking(self.design, values[:rows]), actual[:rows])
        if taking.site:
            self._check_answers(
                when, "sample", rows, answers_at(self.design, taking.site, values[rows:]), actual[rows:]
            )

    def _stream(self, when: str, actions: Sequence[SiteAction], codes: Ints, taking: Taking) -> None:
        rows, site = taking.rows, taking.site or Site(baselines=(0,) * codes.shape[1])
        ready = stream_at(self.unit, site, codes[rows:])
        due = Stream(
            ready.ends + rows, ready.values, ready.answers, np.r_[np.full(rows, self.design.classes), ready.latest]
        )
        actual = self.device.stream(codes, due, 0, actions)
        if suspect := diagnose_stream(self.design.on_values, due, actual, "the recording"):
            raise WrongFirmware(self.doing, f"{when}, look at {suspect.text}")
        self._check_answers(when, "window", 0, due.answers[: len(actual.ends)], actual.answers)

    def _check_answers(self, when: str, noun: str, first: int, due: Answers, actual: Answers) -> None:
        tables = [np.column_stack([each.symbols, each.scores, each.decision]) for each in (actual, due)]
        for row in np.flatnonzero((tables[0] != tables[1]).any(axis=1))[:1]:
            found, right = (
                f"symbols {each.symbols[row].tolist()}, scores {each.scores[row].tolist()} and decision "
                f"{self.doing if each.decision[row] == self.design.classes else each.decision[row]}"
                for each in (actual, due)
            )
            raise WrongFirmware(self.doing, f"{when}, {noun} {first + row + 1:,} gave {found}, and not {right}")
