"""Mutants of the ports and the stores, each built for its own chip and put through HIL on that chip's emulator.

No oracle can take a port's place, so a mutant that passes is equivalent only if its image is the same.
"""

import random
import re
import subprocess
from dataclasses import dataclass, field
from types import SimpleNamespace

from elftools.elf.elffile import ELFFile
from waveforms import design_of, every_feature, inputs_of, window_for

import direct
import phiq
from mutants.firmware import TIMEOUTS
from mutants.operators import mutants_of
from phiq.core.model.design import Design
from phiq.core.model.setup import Setup
from phiq.firmware.project.folder import INI_FILE, open_project
from phiq.hil.targets.target import Target
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.results import verdict_of
from phiq.hil.verify.trial import Trial
from support import wired_design

HUNG_SECONDS, RUNAWAY_SECONDS = 2, 15


@dataclass(frozen=True)
class Subject:
    board: str
    design: Design
    files: dict[str, str]
    """Each file's name, and a pattern for its functions to mutate: those that this design runs."""
    options: dict = field(default_factory=dict)


ASLEEP = Setup(period_ms=2000, low_power=True, power_pin="D8")  # on the alarm pin's port
USUAL = "(?!phiq_port_micros).*"
_inputs = inputs_of(pins=("A0", "A1"))
WINDOWED = design_of(list(every_feature(_inputs, window_for(_inputs, 16), [(1, 1)]))[:2])
SUBJECTS = {
    "host": Subject("host", wired_design(setup=ASLEEP), {"host.c": USUAL}),
    "uno": Subject(
        "uno",
        wired_design(),
        {"avr.c": "(?!phiq_port_(micros|output|skip)).*", "store_eeprom.c": ".*"},
        {"calibration": True},
    ),
    "uno, low power": Subject(
        "uno", wired_design(setup=ASLEEP), {"avr_sleep.c": ".*", "avr.c": "phiq_port_(output|skip)"}
    ),
    "uno, window": Subject("uno", WINDOWED, {"avr.c": "phiq_port_micros"}),
    "microbit": Subject(
        "microbit", wired_design("P0", "P1"), {"nrf51.c": USUAL, "store_flash.c": ".*"}, {"calibration": True}
    ),
    "stm32f100": Subject("stm32f100", wired_design("PA0", "PA1", 4095), {"stm32.c": USUAL, "bare.c": ".*"}),
    "hifive1": Subject("hifive1", wired_design(None, None), {"fe310.c": USUAL}),
}


def _image(elf):
    with elf.open("rb") as file:
        return [
            each.data() for each in ELFFile(file).iter_sections() if each["sh_flags"] & 2 and "note" not in each.name
        ]


class Laboratory:
    def __init__(self, subject, folder, patch):
        self.subject, self.folder, self._patch = subject, folder, patch
        phiq.generate(subject.design, folder, board=subject.board, **subject.options)
        self._project = open_project(folder)
        assert direct.run(self._project, "system").succeeded
        self._compiling, self._linking = direct._commands[subject.board, (folder / INI_FILE).read_text()]
        elf = self._build()
        self._original = _image(elf)
        patch.chdir(folder)
        patch.setattr(Target, "built", SimpleNamespace(elf=elf, over_budget=()))
        assert self._verdict() == "passed"

    def mutants(self, name):
        """In a seeded order."""
        flags = [each for each in self._compiling[1:] if each != "-c"]
        flags += [f"-I{each}" for each in (self.folder / "src", *self.folder.glob("lib/*"))]
        found = mutants_of(self.folder, f"src/{name}", flags, self._compiling[0])
        found = [each for each in found if re.fullmatch(self.subject.files[name], each.function)]
        random.Random(0).shuffle(found)
        return found

    def trial(self, mutant):
        """One of "invalid", "equivalent", "failed", "no verdict" and "passed"."""
        text = (file := self.folder / mutant.file).read_text()
        file.write_text(text[: mutant.start] + mutant.new + text[mutant.end :])
        try:
            if _image(self._build()) == self._original:
                return "equivalent"
        except subprocess.CalledProcessError:
            return "invalid"
        finally:
            file.write_text(text)
        with self._patch.context() as patch:
            for name in TIMEOUTS:
                patch.setattr(f"phiq.hil.{name}", HUNG_SECONDS)
            patch.setattr("phiq.hil.targets.emulator.CONTROL_SECONDS", RUNAWAY_SECONDS)
            return self._verdict()

    def _build(self):
        return direct._build(self.folder, (*self._compiling, "-w"), self._linking)

    def _verdict(self):
        for store in self.folder.glob("store*.bin"):
            store.unlink()
        trial = Trial(Target(self._project, None, None), Plan())
        trial.run()
        verdict = verdict_of(trial)
        return "failed" if verdict.failed else "no verdict" if verdict.faults else "passed"
