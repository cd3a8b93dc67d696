"""Reads what a node that zeroes or learns prints about its site."""

from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.reference.site import Refusal
from phiq.core.reference.site_logs import refusal_reason, unlike_note
from phiq.hil.verify.live import judge

MOST_NOTES = 100
Kind = Literal["unsteady", "stuck", "unlike", "stored", "not stored", "no room"]


class Note(NamedTuple):
    kind: Kind
    text: str
    """What the note means, as a sentence."""


def is_adapting(design: Design, line: str) -> bool:
    """Whether this is a line of results on which the node says that it is still zeroing or learning."""
    cells, place = line.strip().split(","), len(design.channels) + 1 if design.window else len(design.inputs)
    return design.adaptation is not None and cells[place : place + 1] == [design.adaptation.doing]


class SiteWatch:
    """Keeps track of what a node has printed about its site."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.adapting = False
        """Whether its last line of results said that it was zeroing or learning."""
        self.notes: deque[str] = deque(maxlen=MOST_NOTES)

    def results(self, printed: Sequence[str]) -> list[str]:
        """Take note of some printed lines, and return those that are results, with or without a decision."""
        design, found = self._program.design, []
        for line in printed:
            if note := site_note(design, line):
                self.notes.append(note.text)
            elif is_adapting(design, line) or judge.results(self._program, [line]):
                self.adapting = is_adapting(design, line)
                found.append(line)
        return found

    def take_notes(self) -> list[str]:
        """Return the notes since the last call. Another thread may be adding to them."""
        return [self.notes.popleft() for _ in range(len(self.notes))]


def site_note(design: Design, line: str) -> Note | None:
    """Return the note about the site that a line is, if it is one."""
    if not (design.adaptation and line.startswith("#")):
        return None
    doing, (start, _, name) = design.adaptation.doing, line.strip().partition(":")
    names = [" ".join(each.name.split()) for each in design.watched]
    channel = names.index(name.strip()) if name.strip() in names else None
    notes = {
        lines.UNSTEADY: Note("unsteady", refusal_reason(design, Refusal("unsteady", channel))),
        lines.STUCK: Note("stuck", refusal_reason(design, Refusal("stuck", channel))),
        lines.STORED: Note("stored", f"it has finished {doing}, and has stored its site"),
        lines.NOT_STORED: Note("not stored", f"it has finished {doing}, but could not store its site"),
        lines.NO_ROOM: Note("no room", "it has no room for a further mode"),
    }
    if channel is not None:
        notes[lines.UNLIKE] = Note("unlike", unlike_note(design, channel))
    return next((note for printed, note in notes.items() if printed.strip().removesuffix(":") == start), None)
