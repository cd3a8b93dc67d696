"""What a project has now, and would lose by being generated again."""

from collections.abc import Iterator, Set

from phiq.core.model.design import Design
from phiq.core.model.setup import Setup
from phiq.firmware.project.folder import UNITS, Project
from phiq.firmware.sensors.wired import wired_chips
from phiq.templates.node.node import DRIFT_FILE
from phiq.templates.options import CodeOptions

_SETTINGS = {
    "low_power": "--low-power",
    "lock": "--lock",
    "limits": "[limits]",
    "budget": "[budget]",
    "alarm_pin": "alarm_pin",
    "fault_pin": "fault_pin",
    "button_pin": "button_pin",
    "on_fault": "on_fault",
    "power_pin": "power_pin",
    "period_ms": "period_ms",
}


def losses(old: Project, design: Design, options: CodeOptions, stated: Set[str]) -> Iterator[str]:
    """Yield each setting that regenerating would lose. Keys in `stated`, which the user just gave, are no loss."""
    if old.manifest.capacity and not options.image:
        yield "--loadable"
    elif old.manifest.calibration and not options.calibration:
        yield "--calibration"
    if DRIFT_FILE in old.manifest.files and not options.drift:
        yield "--drift"
    yield from _lost_wiring(old.design, design)
    yield from _lost_settings(old.design, design, stated)
    redesigned = options.calibration and not options.image and old.design.hash != design.hash
    if redesigned and any((old.directory / UNITS).glob("*.json")):
        yield "its units' calibration (until `phiq calibrate` is given each one's record as --points)"


def _lost_wiring(old: Design, new: Design) -> Iterator[str]:
    sources = {each.name: "pin" if each.pin else "sensor" for each in old.inputs if each.source}
    yield from (
        f"a {sources[each.name]} for {each.name}" for each in new.inputs if each.name in sources and not each.source
    )
    stated = old.setup.sensors or {}
    for wired in wired_chips(new):
        had = stated[wired.name].address if wired.name in stated else None
        if had and not wired.sensor.address and had != wired.address:
            yield f"address 0x{had:02X} for {wired.name}"


def _lost_settings(old: Design, new: Design, stated: Set[str]) -> Iterator[str]:
    settled = set(stated)
    if new.window or old.window or (new.made and new.made.period_ms):
        settled.add("period_ms")
    if old.alarm_withheld:
        settled.add("alarm_pin")
    if "low_power" in stated:
        settled.add("power_pin")
    for key, name in _SETTINGS.items():
        usual, had, has = (getattr(each, key) for each in (Setup(), old.setup, new.setup))
        if key not in settled and had and had != usual and has == usual:
            yield name
