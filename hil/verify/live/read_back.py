"""Checks, on an emulator, the alarm pin's level as the chip reports it. At a port, that report is all there is."""

from phiq.hil.transport.device import UNKNOWN_LEVEL
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.player import Player


class CheckedPlayer(Player):
    def level(self) -> int | None:
        level = super().level()
        if self.rig.exact and self._read_back not in (level, UNKNOWN_LEVEL):
            raise WrongFirmware(
                "alarm pin",
                f"pin {self.rig.wiring.alarm} is at level {level}, but phiq_port_level gives {self._read_back}",
            )
        return level
