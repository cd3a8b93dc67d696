"""A node on simavr that runs on its own clock, with signals played through its ADC and its chips."""

from collections.abc import Callable

from phiq.core.arrays import Ints
from phiq.core.formats import lines
from phiq.core.model.program import Program
from phiq.hil.targets.emulator import Simavr
from phiq.hil.targets.rig import Rig
from phiq.hil.targets.target import Target
from phiq.hil.verify.live import judge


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

    def wait_for(self, wanted: Callable[[str], object], ms: float) -> tuple[float, str] | None:
        """Run for at most `ms`, until the node prints a `wanted` line. Returns that line's time and text."""
        until = self.now + ms
        while (began := self.emulator.next_line(until)) is not None:
            fresh = [(began, line) for line in self.emulator.link.await_line()]
            self.printed += fresh
            if found := next((each for each in fresh if wanted(each[1])), None):
                return found
        return None

    def run(self, ms: float) -> list[str]:
        """Run for `ms`, and return the lines printed."""
        before = len(self.printed)
        self.wait_for(lambda _: False, ms)
        return [line for _, line in self.printed[before:]]

    def window(self, ms: float) -> tuple[float, str] | None:
        return self.wait_for(lambda line: judge.results(self.program, [line]), ms)

    def fault(self, ms: float) -> bool:
        return bool(self.wait_for(lambda line: line.startswith(lines.FAULT), ms))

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
