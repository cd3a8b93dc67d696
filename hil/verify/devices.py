"""The devices that a run checks, and each one's share of the plan."""

import re
from dataclasses import replace
from pathlib import Path

from phiq.core import reference
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats.design_file import load_design
from phiq.core.model.design import Design
from phiq.core.model.network import CENTRE
from phiq.core.model.program import Program, node_programs, program_of
from phiq.firmware.project.folder import Project, open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.targets.target import Target
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.sensor_code import is_unwired
from phiq.hil.verify.trial import Trial


class Devices:
    """A project's emulators, or the boards at some ports. With a port, `place` may be just a design's file."""

    def __init__(self, place: StrPath, ports: list[str], toolchain: Toolchain | None, baud: int | None = None) -> None:
        self.place, self.ports, self._toolchain, self._baud = place, ports, toolchain, baud
        self.project = None if Path(place).is_file() else open_project(place)
        self.design = self.project.design if self.project else load_design(place)
        self.nodes = node_programs(self.design)
        if not (self.project or ports):
            raise InputError(f"{place}: a design has no firmware to emulate; give a --port, or a project's folder")

    def check_plan(self, plan: Plan) -> None:
        """Refuse what cannot be done with a project for a framework that builds its own firmware."""
        if not (route := self.project and self.project.route):
            return
        rig = plan.source or plan.read_pin
        route.refuse(
            {"--source": rig, "--require-calibration": plan.require_calibration, "--toolchain": self._toolchain}
        )
        if plan.only == "live" and not route.live:
            raise InputError(f"{self.place}: a project for {route.title} has no live stage; leave out --only")

    def trials(self, plan: Plan) -> dict[str, Trial]:
        """Return a trial for each device, by the name of its node or its port."""
        trials: dict[str, Trial] = {}
        if self.nodes and plan.live:
            plan = replace(plan, network=self.design, runs=lambda: {n: t.runs for n, t in trials.items()})
        if self.nodes and self.project:
            unwired = (is_unwired(open_project(each)) for each in self.project.nodes.values())
            plan = replace(plan, network_wired=not all(unwired))
        for name, (node, url) in _places(list(self.nodes), self.ports, plan).items():
            target = Target(self._firmware(node), url, self._toolchain, self._baud)
            own = _share(plan, self.design, node) if self.nodes else plan
            trials[name] = Trial(target, own, "" if self.project else str(self.place))
        return trials

    def _firmware(self, node: str | None) -> Project | Program:
        if self.project:
            return open_project(self.project.nodes[node]) if node else self.project
        return self.nodes[node] if node else program_of(self.design)


def _places(names: list[str], ports: list[str], plan: Plan) -> dict[str, tuple[str | None, str | None]]:
    """Map each trial's name to its node and its port. The node is None for the project's own firmware."""
    if not names:
        return {port: (None, port) for port in ports} or {"": (None, None)}
    if not ports:
        nodes = names if not len(plan.vectors) and plan.only != "entries" else []
        centre = {CENTRE: (None, None)} if plan.only != "packets" else {}
        return {**centre, **{name: (name, None) for name in nodes}}
    places: dict[str, tuple[str | None, str | None]] = {}
    for port in ports:
        name, url = found.groups() if (found := re.fullmatch(r"([\w-]+)=(.+)", port)) else (CENTRE, port)
        if name in places or name not in (CENTRE, *names):
            raise InputError(f"--port {port}: give NAME=URL, once each for any of {', '.join([CENTRE, *names])}")
        places[name] = None if name == CENTRE else name, url
    return places


def _share(plan: Plan, design: Design, name: str | None) -> Plan:
    """Return one network device's plan: a node gets its own columns of the logs, and the centre the symbols."""
    if plan.log_codes is None:
        return replace(plan)
    if name is None:
        assert plan.log_values is not None
        return replace(plan, log_codes=reference.answer(design.on_values, plan.log_values, plan.seed).symbols)
    columns = [design.inputs.index(each) for each in node_programs(design)[name].design.inputs]
    return replace(plan, log_codes=plan.log_codes[:, columns], replayed=None)
