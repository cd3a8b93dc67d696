"""Whole firmwares for the host, in which one mutant after another is built, put through HIL, and then the oracle."""

import random
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import phiq
from mutants import scenarios
from mutants.operators import mutants_of
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.rules import Debounce
from phiq.core.model.setup import Setup
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.target import Target
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.results import verdict_of
from phiq.hil.verify.trial import Trial
from support import random_network, several_sums

TIMEOUTS = (
    "transport.session.GREETING_SECONDS",
    "transport.session.REPLY_SECONDS",
    "verify.live.clock.STOPPED_SECONDS",
)
HUNG_SECONDS, ORACLE_SECONDS = 0.5, 5
LINK = ["-s", "-Wl,--gc-sections,--build-id=none"]
WRAP = "-Wl,--wrap=start_radio,--wrap=receive_packet,--wrap=net_poll"


def _mote(**more):
    own = (("heat", "A1", [200, 600]), ("smoke", "A0", [300]), ("gas", None, [100, 500, 900]))
    channels = [
        Channel.raw(Input(name=name, pin=pin, scale=Scale(low=0, high=1023)), cuts, range(len(cuts) + 1))
        for name, pin, cuts in own
    ]
    tables = [Table(channels=[k], scores=s) for k, s in enumerate(([0, 3, 7], [0, 5], [0, 1, 2, 6]))]
    return Design(name="mote", channels=channels, fusion=Fusion(bias=[-8], tables=tables), **more)


@dataclass(frozen=True)
class Subject:
    design: Design
    files: dict[str, str]
    """Each file's name, and a pattern for its functions to mutate. Code that subjects share is mutated in one."""
    node: str | None = None
    calibration: bool = False


FAST = Setup(period_ms=100)
BATCHED, SILENT = random_network(1, setup=FAST), random_network(1, silent=True, setup=FAST)
SUBJECTS = {
    "mote": Subject(
        _mote(rule=Debounce(needed=2, window=3), setup=Setup(period_ms=1500)),
        dict.fromkeys(["main.c", "mote.c", "hil.c", "phiq_live.c", "phiq_agent.c"], ".*"),
    ),
    "calibrated mote": Subject(
        _mote(),
        {
            "main.c": "print_calibration|start",
            "mote.c": "(?!mote_score).*",
            "hil.c": "reset|transfer|command",
            "store_file.c": ".*",
        },
        calibration=True,
    ),
    "four classes": Subject(
        several_sums(5, rule=Debounce(needed=3, window=5), setup=Setup(alarm_classes=["=1+1"])),
        {"main.c": "(?!phiq_read|setup|loop).+", "mote.c": "(?!mote_quantize).+", "hil.c": "(?!take_codes).+"},
    ),
    "normal modes": Subject(several_sums(5, modes=True), {"mote.c": "(?!mote_quantize).+"}),
    "batched node": Subject(
        BATCHED,
        {
            "main.c": "phiq_read|sample|take_sample|start|setup",
            "net_c.c": "(?!net_c_quantize).*",
            "hil.c": "(?!take_codes).+",
            "radio.c": ".*",
            "phiq_line.c": "crc16|.*send.*",
        },
        node="c",
    ),
    "silent node": Subject(SILENT, {"net_c.c": "net_c_init|net_c_step"}, node="c"),
    "centre": Subject(
        BATCHED,
        {
            "main.c": ".*",
            "net_centre.c": ".*",
            "net.c": ".+",
            "hil.c": ".+",
            "radio.c": ".*",
            "phiq_line.c": "phiq_line_take",
        },
    ),
    "centre of silent nodes": Subject(SILENT, {"net_centre.c": "gather|net_receive"}),
}


class Laboratory:
    """It builds with the C compiler directly, since PlatformIO takes a second to start."""

    def __init__(self, subject, folder, patch):
        self.subject, self._patch = subject, patch
        phiq.generate(subject.design, folder, calibration=subject.calibration)
        self._whole = open_project(folder)
        self._project = open_project(self._whole.nodes[subject.node]) if subject.node else self._whole
        self.folder = folder = self._project.directory
        if any(each.pin for each in subject.design.inputs):  # a node that is only partly wired would fail
            sensors = folder / "src" / "sensors.c"
            sensors.write_text(sensors.read_text().replace("return false;\n}", "*code = 0;\n    return true;\n}"))
        self._is_centre = bool(subject.design.network and not subject.node)
        self._flags = ["-Isrc", *(f"-I{each}" for each in folder.glob("lib/*")), "-DCENTRE" * self._is_centre or "-w"]
        sources = [*folder.glob("src/*.c"), *folder.glob("lib/*/*.c")]
        self._files = {each.name: str(each.relative_to(folder)) for each in sorted(sources)}
        self._compile(*self._files.values())
        self._objects = [name[:-1] + "o" for name in self._files]
        self._link(self._objects, "device")
        self._original = (folder / "device").read_bytes()
        patch.chdir(folder)  # a mutant may write its store in the wrong place
        patch.setattr(Target, "built", SimpleNamespace(elf=folder / "device", over_budget=()))
        runs = self._runs() if self._is_centre else {}
        self._plan = Plan(network=subject.design if subject.design.network else None, runs=lambda: runs)
        assert self._verdict() == "passed"

    def mutants(self, name, most=None):
        """With `most`, a seeded sample."""
        found = mutants_of(self.folder, self._files[name], self._flags)
        found = [each for each in found if re.fullmatch(self.subject.files[name], each.function)]
        random.Random(0).shuffle(found)
        return found[:most]

    def trial(self, mutant):
        """What became of it; and for one that passed, each (scenario, aspect) in which it behaves differently."""
        text = (self.folder / mutant.file).read_text()
        (self.folder / "mutant.c").write_text(text[: mutant.start] + mutant.new + text[mutant.end :])
        self._mutated = ["mutant.o" if each == f"{Path(mutant.file).stem}.o" else each for each in self._objects]
        try:
            self._compile("mutant.c")
            self._link(self._mutated, "device")
        except subprocess.CalledProcessError:
            return "invalid", set()
        if (self.folder / "device").read_bytes() == self._original:
            return "passed", set()
        with self._patch.context() as patch:
            for name in TIMEOUTS:
                patch.setattr(f"phiq.hil.{name}", HUNG_SECONDS)
            if (verdict := self._verdict()) == "no verdict":  # once may be a busy machine
                verdict = self._verdict()
        return verdict, self.differences() if verdict == "passed" else set()

    def differences(self):
        """The oracle's word on the mutant that was last tried."""
        right = self._right_behaviour
        return {key[1:] for key, found in self._behaviour(self._mutated).items() if found != right[key]}

    def _verdict(self):
        trial = Trial(Target(self._project, None, None), self._plan)
        trial.run()
        verdict = verdict_of(trial)
        return "failed" if verdict.failed else "no verdict" if verdict.faults else "passed"

    def _runs(self):
        """What the right nodes send in a default run."""
        runs = {}
        for name, folder in self._whole.nodes.items():
            sources = [*folder.glob("src/*.c"), *folder.glob("lib/*/*.c")]
            self._cc(*(f"-I{each}" for each in folder.glob("lib/*")), *sources, "-o", "device")
            (trial := Trial(Target(open_project(folder), None, None), Plan())).run()
            runs[name] = trial.runs
        (self.folder / "device").write_bytes(self._original)
        return runs

    @cached_property
    def _scenarios(self):
        program = self._project.program
        if self._is_centre:
            return list(scenarios.of_centre(self.subject.design, program.tag))
        return list(scenarios.of_node(program.design, self.subject.calibration))

    @cached_property
    def _right_behaviour(self):
        self._compile(Path(__file__).with_name("oracle.c"), "-O2")
        found = self._behaviour(self._objects)
        assert None not in found.values() and found == self._behaviour(self._objects)
        return found

    def _behaviour(self, objects):
        self._link(["oracle.o", WRAP, *(each for each in objects if each not in ("host.o", "sensors.o"))], "oracle")
        found = {}
        for number, scenario in enumerate(self._scenarios):
            (store := self.folder / "oracle.store").write_bytes(scenario.store)
            try:
                done = subprocess.run(
                    ["./oracle"],
                    input=scenario.script,
                    env={"PHIQ_STORE": store},
                    cwd=self.folder,
                    capture_output=True,
                    timeout=ORACLE_SECONDS,
                )
                hashes = done.stdout.split()
            except subprocess.TimeoutExpired:
                hashes = []
            hashes = hashes or [None] * len(scenarios.ASPECTS)
            found |= {
                (number, scenario.name, aspect): each for aspect, each in zip(scenarios.ASPECTS, hashes, strict=True)
            }
        return found

    def _compile(self, *arguments):
        self._cc("-c", "-pipe", "-Os", "-ffunction-sections", "-fdata-sections", *self._flags, *arguments)

    def _link(self, objects, name):
        self._cc(*LINK, *objects, "-o", name)

    def _cc(self, *arguments):
        subprocess.run(["cc", "-w", *arguments], cwd=self.folder, check=True, capture_output=True)
