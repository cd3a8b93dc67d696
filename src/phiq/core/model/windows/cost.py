"""The cycles and RAM that a design with a window takes on an ATmega328P, beyond an empty function.

The counts are a least-squares fit to avr-gcc's code at -Os on the emulator, and tests hold them to it.
"""

from dataclasses import dataclass

from phiq.core.model.integers import narrowest
from phiq.core.model.rules import Debounce, Hysteresis, Rule
from phiq.core.model.windows.features import Ratio, WindowFeature
from phiq.core.model.windows.terms import Term
from phiq.core.model.windows.window import Window

# Cycles at every sample: in all; for a 16-bit count; for each window that takes turns; and for a trigger's inputs.
SAMPLE, WIDE_COUNT, TURN, TRIGGER, MOTION = 44, 7, 40, 12, 30
# Cycles when a window ends: in all, and for each of these.
ENDING, STATE_BYTE, VALUE, LOG, BIT, SUM, ENTRY, VOTE = 50, 18, 30, 34, 28, 12, 24, 15
# Cycles when a node packs a window: in all; for each byte of its packet; for each symbol, and each of its bits; and
# for each threshold on a summary.
PACKING, PACKET_BYTE, FIELD, FIELD_BIT, LEVEL = 60, 6, 130, 45, 16
PACKING_BYTES, PACKING_FLASH, FIELD_FLASH = 11, 350, 30
MARGIN = 1.05  # on the mean, which a budget limits, since the fit is as often under as over
SCORE_BYTES, CHANNEL_BYTES, CODE_BYTES = 2, 3, 4  # at most


@dataclass(frozen=True)
class Cost:
    cycles: float
    """The mean cycles per sample. With a trigger, this is the mean while a window is open."""
    worst_cycles: float
    ram: int
    """Bytes of NAME_state_t, at most."""


@dataclass(frozen=True)
class Packing:
    """The sizes that set what it costs a network's node to pack a window's symbols."""

    packet_bytes: int
    levels: int
    """The number of levels of the node's summary, or 0 if it has none."""
    each_channel: bool

    def field(self, bits: int) -> int:
        return FIELD + FIELD_BIT * bits if self.each_channel else 0

    @property
    def cycles(self) -> int:
        summary = FIELD + FIELD_BIT * (self.levels - 1).bit_length() + LEVEL * self.levels if self.levels else 0
        return PACKING + PACKET_BYTE * self.packet_bytes + summary


@dataclass(frozen=True)
class CostModel:
    """Prices a design part by part, so that a search can price each term once, however many features share it."""

    window: Window
    classes: int
    sums: int
    """The number of sums: one for each class but the first, or for each normal mode."""
    rule: Rule | None = None
    packing: Packing | None = None

    @property
    def _share(self) -> float:
        return self.window.length / self.window.hop

    @property
    def _rule_bytes(self) -> int:
        if isinstance(self.rule, Debounce):
            return self.rule.window if self.classes > 2 else 1 + narrowest(0, (1 << self.rule.window) - 1).size
        return 7 if isinstance(self.rule, Hysteresis) else 0

    @property
    def base(self) -> Cost:
        """Return the cost that does not depend on the features: counting samples, the trigger, the rule and packing."""
        window, count = self.window, narrowest(0, self.window.length - 1)
        each, ram = SAMPLE, window.open * count.size
        taken, ending = WIDE_COUNT * (count.size - 1), ENDING + SUM * self.sums + VOTE * self._rule_bytes
        if window.hop != window.length:
            each += TURN * window.open
            ram += window.open * narrowest(0, max(window.length, window.hop)).size
        if window.trigger:
            each += TRIGGER
            ram += 3 + CODE_BYTES * len(window.motions)
        if self.packing:
            ending, ram = ending + self.packing.cycles, ram + PACKING_BYTES + self.packing.packet_bytes
        return Cost(
            MARGIN * (each + taken * self._share + ending / window.hop),
            each + taken * window.open + max(ending, MOTION * len(window.motions)),
            ram + SCORE_BYTES * (self.classes if self.classes > 2 else 1) + 2 + self._rule_bytes,
        )

    def of_term(self, term: Term) -> Cost:
        size, window = term.state_bytes, self.window
        each, ending = term.price(window.length), STATE_BYTE * size
        mean = each * self._share + ending / window.hop
        return Cost(MARGIN * mean, each * term.every * window.open + ending, size * window.open)

    def of_channel(self, feature: WindowFeature, bits: int) -> Cost:
        """Return the cost of a feature's value, symbol and own table, without its terms."""
        logs = len(feature.statistics) if isinstance(feature, Ratio) else 0
        ending = VALUE + LOG * logs + BIT * bits + ENTRY * self.sums
        ending += self.packing.field(bits) if self.packing else 0
        return Cost(MARGIN * ending / self.window.hop, ending + LOG * logs, CHANNEL_BYTES)
