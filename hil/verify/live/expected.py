"""What a node should print, send and set for each sample, also as its sensors fail.

A design with no window is treated as one whose windows are one sample long.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.formats import lines, packets
from phiq.core.model.correction import corrected
from phiq.core.model.design import Design
from phiq.core.model.program import Program, program_of
from phiq.core.model.site import Site
from phiq.core.model.windows.window import NO_VALUE
from phiq.core.reference.faults import FaultMonitor, fault_times
from phiq.core.reference.site import answers_at, at_site, take
from phiq.core.reference.windowing import Stream, stream
from phiq.hil.targets.rig import Row, Wiring


class Due(NamedTuple):
    """A node's outputs after one sample."""

    decision: int | None
    """The decision that the node prints, if any."""
    alarm: bool
    """Whether the alarm pin is on."""
    failed: int | None = None
    """The input that is in fault."""
    unready: bool = False
    """Whether the node is still zeroing or learning, which the fault pin shows too."""
    notes: tuple[str, ...] = ()
    """What the node says of its site."""
    site: Site | None = None
    """The site that it has taken, if the sample ends its zeroing or learning."""


class Start(NamedTuple):
    """How a node that zeroes or learns begins. With no Start, a node runs as logged."""

    site: Site | None = None
    """The site that it has loaded. If it then adapts, it keeps that site's modes."""
    adapts: bool = True
    saves: bool = True


class Forecast(NamedTuple):
    """What one sample should do to a node that drives an alarm."""

    due: Due
    stepped: bool
    """Whether the node gives the sample to its library."""
    values: Row | None = None
    """If the sample ends a window, the values that the thresholds see. `answer` then has the library's one row."""
    answer: reference.Answers | None = None

    @classmethod
    def of_window(cls, design: Design, values: list[int], answer: reference.Answers, decision: int) -> "Forecast":
        """Return what the end of a window should do to a node that is not in fault."""
        return cls(Due(decision, design.setup.alarms(design.labels)[decision]), True, values, answer)

    @property
    def estimate(self) -> tuple[int, bool] | None:
        """The estimate and the flag for outside that the node prints, if it does."""
        if not self.answer or self.answer.outside is None or self.due.decision is None:
            return None
        return int(self.answer.estimate[0]), bool(self.answer.outside[0])


class FaultState:
    """Follows a node's fault state and alarm pin. Firmware with no fault state keeps its pin until it next decides."""

    def __init__(self, program: Program, wiring: Wiring) -> None:
        self._design, self._wiring = program.design, wiring
        self._monitor = FaultMonitor(len(program.design.inputs), fault_times(program))
        self._raises, self._alarm = program.design.setup.alarms(program.design.labels), False

    def bad(self, row: Row) -> tuple[list[int], list[int]]:
        """Return the inputs that are absent, and those that are at a rail."""
        absent = [k for k, code in enumerate(row) if is_absent(self._design, code)]
        return absent, [k for k, code in enumerate(row) if code is not None and self._wiring.rails[k].has(code)]

    def can_decide(self, row: Row) -> bool:
        absent = self.bad(row)[0]
        if self._design.no_reading is None:
            return not absent
        return len(absent) < len(row) or not self._wiring.watches

    def holds(self, row: Row) -> bool:
        """Return whether an input that helped to raise the alarm is bad in this row."""
        return self._monitor.holds(*self.bad(row))

    def step(self, row: Row, decision: int | None) -> Due:
        raises, monitor = None if decision is None else self._raises[decision], self._monitor
        if not self._wiring.watches:
            self._alarm = self._alarm if raises is None else raises
            return Due(decision, self._alarm)
        monitor.step(*self.bad(row), raises)
        in_fault = monitor.failed is not None
        shown = decision if raises or not (monitor.alarm or in_fault) else None
        return Due(shown, monitor.alarm or (in_fault and self._design.setup.fault_alarms), monitor.failed)

    def step_unready(self, row: Row, refused: bool) -> Due:
        """Step a node that is zeroing or learning. A stretch that it has `refused` counts as a fault."""
        bad, monitor = self.bad(row), self._monitor
        monitor.step(*bad, None if any(bad) else False)
        alarm = (refused or monitor.failed is not None) and self._design.setup.fault_alarms
        return Due(self._design.classes, alarm, monitor.failed, unready=True)


def is_absent(design: Design, code: int | None) -> bool:
    return code is None or (design.no_reading is not None and code >= design.no_reading)


def as_codes(design: Design, rows: Sequence[Row]) -> Ints:
    filled = [[design.no_reading if code is None else code for code in row] for row in rows]
    return np.array(filled, dtype=np.int64).reshape(len(rows), len(design.inputs))


def prints_each_sample(program: Program) -> bool:
    """Return whether the device prints a line with each sample's codes, as opposed to windows, packets or scores."""
    return not (program.networked or program.design.window)


def _stream(design: Design, codes: Ints) -> Stream:
    if design.window:
        return stream(design, codes)
    answers = reference.answer(design, codes)
    return Stream(np.arange(len(codes)), codes, answers, answers.decision)


def stream_at(design: Design, site: Site, codes: Ints, learnt_on: int = 0) -> Stream:
    """Run a unit that is ready at this site. The first `learnt_on` codes only fill its windows, and are left out."""
    plain = design.replace(fits=None)
    if design.zero:
        return _stream(plain, at_site(plain, site, corrected(design, codes)))
    whole = _stream(plain, corrected(design, codes))
    ends, values = whole.ends[whole.ends >= learnt_on] - learnt_on, whole.values[whole.ends >= learnt_on]
    answers = answers_at(plain, site, values)
    ended = np.searchsorted(ends, np.arange(len(codes) - learnt_on), "right")
    return Stream(ends, values, answers, np.r_[0, answers.decision][ended])


def _unlike(design: Design, site: Site) -> tuple[str, ...]:
    return () if site.unlike is None else (lines.UNLIKE + lines.about(design.watched[site.unlike]),)


def _while_adapting(design: Design, state: FaultState, rows: Sequence[Row], start: Start) -> list[Forecast]:
    """Return what each row should do to a node until it is ready. A row with a bad input restarts the stretch."""
    assert design.adaptation
    sound, plain = [not any(state.bad(row)) for row in rows], design.replace(fits=None)
    codes = corrected(design, as_codes(design, [row for row, ok in zip(rows, sound, strict=True) if ok]))
    watched = dict(enumerate(codes))
    if design.learn and design.window:
        whole = stream(plain, codes)
        watched = dict(zip(whole.ends.tolist(), whole.values, strict=True))
    found, stretch, refused = list[Forecast](), list[Ints](), False
    for row, ok, place in zip(rows, sound, np.cumsum(sound) - 1, strict=True):
        values = watched.get(place) if ok else None
        stretch = stretch if ok else []
        stretch += [] if values is None else [values]
        shown: Row | None = None if values is None else values.tolist()
        if design.zero and design.window:  # no window ends, so it prints a line with no values once a hop
            shown = [None] * len(design.channels) if ok and place % design.hop == 0 else None
        if len(stretch) < design.adaptation.length:
            found.append(Forecast(state.step_unready(row, refused), ok, shown))
            continue
        taking, stretch = take(plain, np.array(stretch), start.site), []
        due = state.step_unready(row, refused := not taking.site)
        if taking.site:
            notes = (*_unlike(design, taking.site), lines.STORED if start.saves else lines.NOT_STORED)
            return [*found, Forecast(due._replace(unready=False, notes=notes, site=taking.site), ok, shown)]
        status, channel = taking.refusals[0]
        about = lines.about(None if channel is None else design.watched[channel])
        note = (lines.STUCK if status == "stuck" else lines.UNSTEADY) + about
        found.append(Forecast(due._replace(notes=(note,)), ok, shown))
    return found


def forecast(design: Design, wiring: Wiring, rows: Sequence[Row], start: Start | None = None) -> list[Forecast]:
    """Return what each row should do to a node that drives an alarm."""
    state = FaultState(program_of(design), wiring)
    if not start:
        return _when_ready(design, state, rows, partial(_stream, design))
    is_full = bool(design.learn and start.site and len(start.site.modes) == design.learn.modes)
    if start.site and (is_full or not start.adapts):
        found = _when_ready(design, state, rows, partial(stream_at, design, start.site))
        notes = (lines.NO_ROOM,) * start.adapts + _unlike(design, start.site)
        return [each._replace(due=each.due._replace(notes=notes)) for each in found[:1]] + found[1:]
    found = _while_adapting(design, state, rows, start)
    if not (found and (site := found[-1].due.site)):
        return found
    before = as_codes(design, [row for row, each in zip(rows, found, strict=False) if each.stepped and design.learn])
    return found + _when_ready(
        design,
        state,
        rows[len(found) :],
        lambda codes: stream_at(design, site, np.vstack([before, codes]), len(before)),
    )


def _when_ready(
    design: Design, state: FaultState, rows: Sequence[Row], run: Callable[[Ints], Stream]
) -> list[Forecast]:
    """Return what each row should do to a node whose library gives what `run` does.

    The node does not step its library with a row that it cannot decide. With no window, nor does it with a row in
    which an input that raised the alarm is bad: it keeps its decision.
    """
    found, decision = list[Forecast](), 0
    stepped, place, due = [row for row in rows if state.can_decide(row)], 0, None
    for row in rows:
        if not state.can_decide(row):
            found.append(Forecast(state.step(row, None), stepped=False))
        elif not design.window and state.holds(row):
            del stepped[place]
            found.append(Forecast(state.step(row, decision), stepped=False))
            due = None
        else:
            due = due or run(as_codes(design, stepped))
            decision, ended = int(due.latest[place]), np.flatnonzero(due.ends == place)
            window = (due.values[ended[0]].tolist(), due.answers[ended]) if len(ended) else (None, None)
            found.append(Forecast(state.step(row, decision), True, *window))
            place += 1
    return found


def lines_due(
    design: Design, wiring: Wiring, rows: Sequence[Row], start: Start | None = None
) -> tuple[set[int], set[int]]:
    """Return the samples at which a mote prints a line, and any others just before and after its pins change."""
    if not design.window:
        return set(range(len(rows))), set()
    forecasts = forecast(design, wiring, rows, start)
    pins = [(each.due.alarm, each.due.failed, each.due.unready) for each in forecasts]
    changes = {k for change in range(1, len(rows)) if pins[change] != pins[change - 1] for k in (change - 1, change)}
    return {k for k, each in enumerate(forecasts) if each.values}, changes


def changes_due(design: Design, wiring: Wiring, rows: Sequence[Row], start: Start | None = None) -> set[int]:
    """Return the samples at which a low-power mote prints a line. An estimator prints every one."""
    states = [(each.due.decision, each.due.failed is None) for each in forecast(design, wiring, rows, start)]
    return {k for k, state in enumerate(states) if k == 0 or state != states[k - 1] or design.target}


def packets_due(program: Program, rows: Sequence[Row], wiring: Wiring | None = None) -> dict[int, bytes]:
    """Return the packets due for these rows, by sample. With no `wiring`, as in the library, none is marked suspect."""
    design, suspect = program.design, set[int]()
    if wiring and wiring.watches:
        bad = map(FaultState(program, wiring).bad, rows)
        suspect = {k for k, (absent, at_rail) in enumerate(bad) if at_rail or (absent and program.summarises)}
    due = _stream(design, np.array([[code or 0 for code in row] for row in rows], np.int64))
    if design.window:  # a window with a missing reading has no values at all
        failures = np.cumsum([0, *(None in row for row in rows)])
        incomplete = failures[due.ends + 1] > failures[due.ends + 1 - design.span]
        values = np.where(incomplete[:, None], NO_VALUE, due.values)
    else:
        values = as_codes(design, rows)
    marked = {number for number, end in enumerate(due.ends.tolist()) if end in suspect}
    changes = np.searchsorted(due.ends, [*suspect ^ {k + 1 for k in suspect}])
    sent = packets.send(program, reference.sent(design.on_values, values).tolist(), 0, marked, set(changes.tolist()))
    return {int(due.ends[number]): packet for number, packet in sent}
