"""Runs a node's loop in simulated time, which a test advances by at most a period at once."""

from phiq.core.errors import InputError
from phiq.hil.bench.site_notes import SiteWatch
from phiq.hil.targets.rig import Pins, Row, rig_for
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device, SiteAction
from phiq.hil.transport.session import Command
from phiq.hil.verify.live.expected import forecast
from phiq.hil.verify.live.player import Player
from phiq.hil.virtual.chips import unplug_failed
from phiq.hil.virtual.signals import Codes, middle_codes


class SteppedLoop:
    """A node's loop in simulated time. It samples as soon as it starts, so it is started after the first period."""

    def __init__(self, target: Target, device: Device) -> None:
        self.rig = rig_for(target, device.session.identity.board)
        self.rig.slow = frozenset()  # a slow chip is then read at its own period, and not fed in every sample
        unplug_failed(target.bus, self.rig.wiring, {})
        self._target, self._device, self._design = target, device, target.program.design
        self._player: Player | None = None
        self._waited = 0
        self._pins = Pins()
        self.site = SiteWatch(target.program)
        self.site_action: SiteAction | None = None
        """What the node does about its site when the loop next starts. With None, it decides as at the log's site."""

    def interrupt(self) -> None:
        """Note that another command has stopped the loop, which will then start afresh."""
        self._player = None

    def advance(self, seconds: float, codes: Codes) -> list[str]:
        off = unplug_failed(self._target.bus, self.rig.wiring, codes)
        middles = middle_codes(self._design, self.rig.wiring)
        row = [middle if k in off else codes.get(k, middle) for k, middle in enumerate(middles)]
        period, printed = self._target.program.period, []
        time = round(seconds * 1e6 * period / self._design.period_us)
        while step := min(time, period - self._waited):
            time, self._waited = time - step, (self._waited + step) % period
            if self._player:
                printed += self._play(self._player, row, step)
            elif self._waited == 0:
                self._player = self._new_player()
                if self.site_action:
                    self._device.session.request(Command.SITE, bytes([self.site_action]))
                    self.site_action = SiteAction.AS_STORED
                printed += self._play(self._player, row, 0)
        return [line.strip() for line in self.site.results(printed)]

    def pins(self) -> Pins:
        """Return the pins' levels. They are stale before any sample, so a row with no alarm is played first."""
        if self._pins.alarm is None and self._player is None:
            scales = [each.scale for each in self._design.inputs]
            rows: list[Row] = [[None] * len(scales), [s.low for s in scales], [s.high for s in scales]]
            calm = min(rows, key=lambda row: forecast(self._design, self.rig.wiring, [row])[0].due.alarm)
            self._play(self._new_player(), calm, 0)
        return self._pins

    def _new_player(self) -> Player:
        if self._target.program.source != "sensors":
            raise InputError(f"{self._target.name} is a fusion centre, which has no sensors; give a node's folder")
        return Player(self._target, self._device, self.rig)

    def _play(self, player: Player, row: Row, time: int) -> list[str]:
        player.set(row)
        printed = player.advance(time)
        self._pins = player.pins()
        return printed
