"""Runs a design that zeroes or learns over logs, as a node that was newly installed at each of their sites would."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Bools, Ints
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS, Log, run_starts
from phiq.core.model.design import Design
from phiq.core.model.site import MOST_MODES, Site
from phiq.core.reference.evaluator import Answers, answer
from phiq.core.reference.site import Refusal, at_site, learnt_answers, not_ready, take
from phiq.core.reference.windowing import per_decision
from phiq.core.words import count


class Installed(NamedTuple):
    """What a node made of one site."""

    rows: Bools
    """The site's rows that are left to decide."""
    site: Site | None
    """None if the node never became ready."""
    notes: list[str]


class Replay(NamedTuple):
    log: Log
    """A row for each decision. Those that the node was not ready for have no class."""
    values: Ints
    answers: Answers
    """Where the node was not ready, the decision is the count of classes."""
    notes: list[str]
    failures: list[str]
    """Why the node never became ready, for each site where it did not."""


def refusal_reason(design: Design, refusal: Refusal) -> str:
    name = "the signal" if refusal.channel is None else design.watched[refusal.channel].name
    if refusal.status == "stuck":
        return f"{name} never changed or stayed near an end of its range, as if its sensor were dead"
    return f"{name} moved far more than in the design's log"


def unlike_note(design: Design, channel: int) -> str:
    risk = "the node learnt a fault as normal" if design.learn else "the node zeroed on an event"
    name = design.watched[channel].name
    return f"{name} is unlike the design's log. Either this site is just different, or {risk}"


def installed(design: Design, log: Log, values: Ints) -> Iterator[Installed]:
    """Zero or learn at each site, on its first quiet rows. A learning node is taught each of the site's modes."""
    assert design.adaptation
    doing, length, quiet = design.adaptation.doing, design.adaptation.length, log.quiet_rows(design.adaptation.quiet)
    sites, modes = log.sites, log.modes
    for number in np.unique(sites):
        here, site, notes = sites == number, None, list[str]()
        lessons = [np.flatnonzero(here & quiet & (modes == k)) for k in np.unique(modes[here & quiet])]
        if design.zero or not lessons:
            lessons = [np.flatnonzero(here & quiet)]
        first, left = log.place(int((here * (1 + quiet)).argmax())), here.copy()
        if len(lessons) > MOST_MODES:
            notes.append(f"{first}: its folder has {len(lessons)} kinds of normal file, and a node learns {MOST_MODES}")
        for rows in lessons[:MOST_MODES]:
            taking, where = take(design, values[rows], site), log.place(int(rows[0])) if len(rows) else first
            if taking.site:  # A mode that is never learnt keeps its rows, so that their alarms count.
                left[rows[: taking.rows]], site = False, taking.site
            why = f"it needs {count(length, 'quiet decision' if design.learn else 'quiet row')}, and has {len(rows):,}"
            why = refusal_reason(design, taking.refusals[-1]) if taking.refusals else why
            if not taking.site:
                notes.append(f"{where}: {doing} never ends, because {why}")
            elif taking.refusals:
                notes.append(f"{where}: {doing} took {len(taking.refusals) + 1} tries, because {why}")
            if len(rows) and np.any(here[: rows[0]] & (log.files[: rows[0]] == log.files[rows[0]])):
                notes.append(f"{where}: {doing} begins here, since the file does not begin quiet")
        if site and site.unlike is not None:
            notes.append(f"{first}: {unlike_note(design, site.unlike)}")
        yield Installed(left & bool(site), site, notes)


def replay(design: Design, log: Log, codes: Ints) -> Replay:
    """Return what the node decides on the log. It keeps what it took at a site from one recording to the next."""
    if design.learn:
        design, log, codes = per_decision(design, log, codes)
    sites = list(installed(design, log, codes))
    ready = np.any([each.rows for each in sites], axis=0)
    notes = [note for each in sites if each.site for note in each.notes]
    failures = [each.notes[0] for each in sites if not each.site]
    if design.zero:
        codes = _zeroed(design, log, codes, sites)
    if design.window:  # No window opens while the node is zeroing.
        if not ready.any():
            raise InputError(f"{[*failures, 'no rows are left after zeroing'][0]}; use a longer log that begins quiet")
        design, log, codes = per_decision(design, log.rows(ready), codes[ready])
        return Replay(log, codes, answer(design, codes, 0, log.recordings), notes, failures)
    answers = not_ready(design, len(codes))
    for rows, site, _ in sites:
        if site and rows.any():
            given = codes[rows], log.recordings[rows]
            own = learnt_answers(design, site, *given) if design.learn else answer(design, given[0], 0, given[1])
            answers.symbols[rows], answers.scores[rows], answers.decision[rows] = own.symbols, own.scores, own.decision
    return Replay(replace(log, classes=np.where(ready, log.classes, NO_CLASS)), codes, answers, notes, failures)


def _zeroed(design: Design, log: Log, codes: Ints, sites: list[Installed]) -> Ints:
    """Return the codes less each site's baseline. A tracker starts again at each recording, as after a reset."""
    codes = codes.copy()
    for each in sites:
        if each.site and len(rows := np.flatnonzero(each.rows)):
            for own in np.split(rows, run_starts(log.recordings[rows], log.recordings[rows])[1:]):
                codes[own] = at_site(design, each.site, codes[own])
    return codes
