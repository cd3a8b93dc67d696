"""The boot stage of a low-power mote on simavr. It prints only changes, so its inputs are set by the clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.hil.live import judge
from phiq.hil.live.findings import WrongFirmware
from phiq.hil.live.rig import Rig, Row
from phiq.hil.targets.emulator import Simavr

MOST_SAMPLES = 12  # so that a period within its slack never strays by half of one
SHORTEST_PERIOD_MS = 20  # below which there is no time to set the inputs between one line and the next sample


@dataclass
class Changes:
    """What it printed for each of `rows`, which were played one a period."""

    rows: list[Row] = field(default_factory=list)
    seen: dict[int, judge.Seen] = field(default_factory=dict)
    times: dict[int, float] = field(default_factory=dict)

    def watch(
        self, emulator: Simavr, program: Program, rig: Rig, rows: Sequence[Row], first_by: int, span: int
    ) -> None:
        """From just after its header, for up to `span` ms."""
        period, first = program.period, None
        count = min(span // period + 1, len(rows), MOST_SAMPLES) if period >= SHORTEST_PERIOD_MS else 1
        for sample, row in enumerate(rows[:count]):
            for k in rig.driven:
                rig.set(k, row[k] or 0)
            self.rows.append(row)
            while (
                began := emulator.next_line(first_by if first is None else first + (sample + 0.5) * period)
            ) is not None:
                for line in judge.results(program, emulator.link.await_line()):
                    first = began if first is None else first
                    self.seen[sample], self.times[sample] = judge.Seen(line, rig.level()), began
                if self.seen and count == 1:
                    return
            if first is None:
                return

    def check(self, design: Design, rig: Rig, unread: set[int]) -> None:
        """`unread` inputs give no reading."""
        rows = [[None if k in unread else code for k, code in enumerate(row)] for row in self.rows]
        decisions, alarm = judge.decisions(design, rows), 0
        for sample, (row, decision) in enumerate(zip(rows, decisions, strict=True)):
            changed = sample == 0 or decision != decisions[sample - 1]
            due = (
                lines.numbers([*row, None]).removesuffix(lines.END) + lines.ending(design, decision)
                if changed
                else None
            )
            seen = self.seen.get(sample)
            if (found := seen and seen.line) != due:
                found_text, due_text = ("nothing" if each is None else repr(each) for each in (found, due))
                raise WrongFirmware(
                    "line", f"at sample {sample + 1} on its own timer, it printed {found_text}, not {due_text}"
                )
            alarm = alarm if decision is None else int(design.setup.alarms(design.labels)[decision])
            judge.check_level(rig.wiring, seen.level if seen else None, alarm, f"at sample {sample + 1}", decision)
