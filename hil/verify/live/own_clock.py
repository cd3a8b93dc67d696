"""A node on simavr that runs on its own clock, with signals played through its ADC and its chips."""

from collections.abc import Iterator

from phiq.core.arrays import Ints
from phiq.core.model.program import Program
from phiq.hil.targets.emulator import Simavr
from phiq.hil.targets.rig import Rig, Row
from phiq.hil.targets.target import Target
from phiq.hil.verify.live import judge

PERIOD_SLACK, JITTER_MS = 0.02, 8


def slack_ms(due_ms: float) -> float:
    """Return how far a time on a node's own clock may be from the time that is due."""
    return PERIOD_SLACK * due_ms + JITTER_MS


class OwnClock:
    """Runs a node on its own clock. Its emulator must not have been told to `go`. Times are in ms since power-up."""

    def __init__(self, target: Target, rig: Rig) -> None:
        assert isinstance(target.emulator, Simavr) and target.bus
        self.emulator, self.bus, self.rig = target.emulator, target.bus, rig
        self.program: Program = target.program
        self.printed: list[tuple[float, str]] = []
        """Each line, with when it began."""

    @property
    def now(self) -> float:
        return 1000 * self.emulator.seconds()

    @property
    def down(self) -> float:
        """The ms that the node has spent in power-down."""
        return 1000 * self.emulator.seconds_down()

    def lines_until(self, until_ms: float) -> Iterator[tuple[float, str]]:
        """Run until this time, or for as long as the caller reads, and yield each line with when it began."""
        while (began := self.emulator.next_line(until_ms)) is not None:
            fresh = [(began, line) for line in self.emulator.link.await_line()]
            self.printed += fresh
            yield from fresh

    def results_until(self, until_ms: float) -> Iterator[tuple[float, str]]:
        """Like `lines_until`, but yield only the lines that are results."""
        return (each for each in self.lines_until(until_ms) if judge.results(self.program, [each[1]]))

    def wait_for(self, start: str, ms: float) -> bool:
        """Run for at most `ms`, until the node prints a line with this start. Returns whether it did."""
        return any(line.startswith(start) for _, line in self.lines_until(self.now + ms))

    def run(self, ms: float) -> list[str]:
        """Run for `ms`, and return the lines printed."""
        return [line for _, line in self.lines_until(self.now + ms)]

    def window(self, ms: float) -> tuple[float, str] | None:
        """Run for at most `ms`, until the node prints a result. Returns when that began, and its text."""
        return next(self.results_until(self.now + ms), None)

    def hold(self, row: Row) -> None:
        """Set every input that the rig drives to its code in this row."""
        for k in self.rig.driven:
            self.rig.set(k, row[k] or 0)

    def play(self, wave: Ints) -> Ints:
        """Queue samples for the node to read after it next wakes. Returns them as it should see them."""
        wave = wave.copy()
        for k in self.rig.slow:
            wave[:, k] = wave[0, k]
        for k, input in self.rig.wiring.adc.items():
            self.emulator.queue_adc(input, wave[:, k].tolist())
        for wired in self.rig.wiring.chips:
            scales = {k: (quantity, wired.scale(quantity)) for k, quantity in wired.inputs.items()}
            rows = [{name: scale.reading(row[k]) for k, (name, scale) in scales.items()} for row in wave.tolist()]
            # Starting a chip ends with a reading, which no window has.
            self.bus.chips[wired.address].playing = iter(rows[:1] + rows[: 1 if wired.every > 1 else None])
        return wave

    def sense(self) -> None:
        """Make the sleeping chip check for motion once, and update its interrupt line."""
        assert self.bus.detector
        self.bus.detector.sense()
        self.emulator.set_interrupt(self.bus.detector.level)
