"""The logger that `phiq record` flashes. It is a node with no thresholds, so it reads its sensors as the node will."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from phiq.core.errors import DeviceError, InputError, first_fault
from phiq.core.files import StrPath
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.sensors import Sensor
from phiq.core.model.setup import Setup
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import DEFAULT_WIDTHS, chips_on
from phiq.firmware.sensors.description import chip_of
from phiq.firmware.sensors.library import WiredLibrary, is_library, wired_libraries
from phiq.firmware.sensors.matching import column_name
from phiq.firmware.sensors.wired import WiredChip
from phiq.hil.bench import scan
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.logs.log_setup import LogSetup

logger = logging.getLogger(__name__)

USUAL_PERIOD_MS = 100


@dataclass(frozen=True)
class Logger:
    board: Board
    inputs: tuple[Input, ...]
    setup: LogSetup
    adc_bits: int | None
    """The ADC width that the user asked for."""
    from_spec: dict[str, Sensor] = field(default_factory=dict)
    """The sensors whose calls the user's spec gives. The set-up leaves those out."""

    @property
    def design(self) -> Design:
        sensors = self.setup.sensors | self.from_spec or None
        setup = Setup(period_ms=self.setup.period_ms, alarm_pin="none", adc_bits=self.adc_bits, sensors=sensors)
        channels, fusion = [Channel.raw(each) for each in self.inputs], Fusion(bias=(0,), tables=())
        return Design(name="capture", channels=channels, fusion=fusion, setup=setup)

    def with_addresses(self, addresses: dict[str, int]) -> "Logger":
        moved = {name: self.setup.sensors[name].replace(address=address) for name, address in addresses.items()}
        return replace(self, setup=self.setup.replace(sensors=self.setup.sensors | moved))


def logger_for(
    board: Board,
    pins: Sequence[str],
    sensors: Sequence[str],
    spec: StrPath | None,
    period_ms: int | None,
    adc_bits: int | None,
) -> Logger:
    """Describe a logger for these pins and sensors.

    `pins` are like heat=A0. `sensors` are chips, files that describe one, or the names of the spec's sensors.
    """
    bits = (adc_bits or board.pins.adc_bits) if pins else None
    if pins and not adc_bits:
        board = _with_default_adc(board)
    chosen = _chosen_sensors(sensors, spec)
    if not (pins or chosen):
        raise InputError(f"{spec}: it has no [sensor.NAME] table, so there is nothing to log; add --sensors or --pins")
    if period_ms is None:
        period_ms = _shortest_period_ms(chosen, bool(pins))
    try:
        setup = LogSetup(period_ms=period_ms, adc_bits=bits)
        called = {name: each for name, each in chosen.items() if is_library(name, each)}
        chips = _chips(chosen, setup.period_ms, bool(pins))
        inputs = _pin_inputs(pins, bits or 16)
        inputs += [_input(wired, quantity) for wired in chips for quantity in wired.chip.quantities]
        inputs += [own for name, each in called.items() for own in _library_inputs(name, each)]
        kept = {each.name: each.sensor for each in chips}
        kept |= {name: each.without_calls() for name, each in called.items()}
        own = {name: each for name, each in called.items() if each.calls}
        made = Logger(board, tuple(inputs), setup.replace(sensors=kept, from_spec=[*own]), adc_bits, own)
        chips_on(made.design, board)
    except ValidationError as error:
        raise InputError(f"option {first_fault(error)}; give pins like --pins heat=A0,smoke=A1") from error
    return made


def _with_default_adc(board: Board) -> Board:
    """Return the board with the ADC's width left as its Arduino core sets it, if there is a choice of widths."""
    if not board.pins.adc_widths:
        return board
    logger.warning(f"the spec will need this log's adc_bits, which --adc-bits sets. {DEFAULT_WIDTHS}")
    return replace(board, pins=replace(board.pins, adc_widths=(), adc_bits=16))


def _shortest_period_ms(sensors: dict[str, Sensor], has_pins: bool) -> int:
    usual = [_usual_period_ms(name, each) for name, each in sensors.items()]
    return min([*usual, USUAL_PERIOD_MS] if has_pins else usual)


def _pin_inputs(pins: Sequence[str], bits: int) -> list[Input]:
    scale, named = Scale(low=0, high=(1 << bits) - 1), (each.rpartition("=") for each in pins)
    return [Input(name=name.strip() or pin.strip(), pin=pin, scale=scale) for name, _, pin in named]


def _chips(sensors: dict[str, Sensor], period_ms: int, has_pins: bool) -> list[WiredChip]:
    """Return the sensors that are chips, each set up to suit the period and any faster sensor beside it."""
    chips = [WiredChip(name, each, 1000 * period_ms) for name, each in sensors.items() if not is_library(name, each)]
    libraries_ms = [_usual_period_ms(name, each) for name, each in sensors.items() if is_library(name, each)]
    faster = has_pins or any(ms < 1000 for ms in libraries_ms) or any(not each.chip.measure for each in chips)
    return [_in_full(each.beside(faster)) for each in chips]


def _chosen_sensors(names: Sequence[str], spec: StrPath | None) -> dict[str, Sensor]:
    stated = load_spec(spec, {}).sensor
    asked = load_spec(None, {"sensor": dict(map(_table, names))}).sensor
    if len(asked) < len(names):
        raise InputError("--sensors names a chip twice; give each its own [sensor.NAME] table and address, in a --spec")
    return {name: each.over(stated.get(name)) for name, each in asked.items()} or stated


def _table(text: str) -> tuple[str, dict[str, str]]:
    """Return the name and the keys of the [sensor.NAME] table that one of --sensors stands for."""
    if text.endswith(".toml"):
        if not re.fullmatch(r"[a-z][\w-]{0,31}", Path(text).stem, re.ASCII | re.IGNORECASE):
            raise InputError(f"{text}: the file's name becomes the sensor's; rename it to one such as tmp102.toml")
        return Path(text).stem, {"chip": text}
    if found := re.fullmatch(r"\s*([\w-]+)\s*[=@:]\s*(0x\w+)\s*", text, re.IGNORECASE):
        raise InputError(
            f"--sensors {text}: leave the address out, since `record` finds it; "
            f"or give address = {found[2]} under [sensor.{found[1]}], in a --spec"
        )
    name, has_pin, pin = text.partition("=")
    return name, {"pin": pin.strip()} if has_pin else {}


def _usual_period_ms(name: str, sensor: Sensor) -> int:
    if not is_library(name, sensor):
        return chip_of(name, sensor).period_ms
    return sensor.period_ms or WiredLibrary(name, sensor, 1).library.shortest_ms or USUAL_PERIOD_MS


def _library_inputs(name: str, sensor: Sensor) -> list[Input]:
    wired, inputs = WiredLibrary(name, sensor, 1), []
    for quantity, each in wired.quantities.items():
        column, scale = column_name(name, quantity, each.unit), wired.logged_as(quantity)
        inputs.append(Input(name=column, unit=each.unit, scale=scale, sensor=f"{name}.{quantity}"))
    return inputs


def _in_full(wired: WiredChip) -> WiredChip:
    """Write out a chip's default settings, so that a node made from the log is set up the same at any period."""
    return wired.set_up(settings=wired.settings, rate_hz=wired.rate and wired.rate.hz)


def _input(wired: WiredChip, quantity: str) -> Input:
    unit = wired.part_of(quantity).unit
    name = column_name(wired.name, quantity, unit)
    return Input(name=name, unit=unit, scale=wired.scale(quantity), sensor=f"{wired.name}.{quantity}")


def check_sensors(made: Logger, target: Target) -> dict[str, int]:
    """Check that each sensor of a flashed logger gives a reading. Returns the chips found at another address."""
    if not made.setup.sensors:
        return {}
    with target.connect() as device:
        moved = _other_addresses(device, chips_on(made.design, made.board), made.board)
        for wired in wired_libraries(made.design):
            if device.sample(min(wired.inputs)) == [None]:
                raise DeviceError(f"{device.name}: {wired.title} gives no reading; check its power and its wires")
    return moved


def _other_addresses(device: Device, chips: Sequence[WiredChip], board: Board) -> dict[str, int]:
    """Find the real address of each chip that gives no reading, and return them by name."""
    moved, taken = {}, {each.address for each in chips}
    for wired in chips:
        if device.sample(min(wired.inputs)) != [None]:
            continue
        others = [] if wired.sensor.address else [each for each in wired.chip.addresses if each not in taken]
        if len(found := [each for each in others if scan.is_at(device.session, wired.chip, each)]) != 1:
            seen = ", ".join(scan.described(scan.scan(device.session))) or "nothing"
            raise DeviceError(
                f"{device.name}: {wired.title} gives no reading, and on the bus there is {seen}; "
                "check its power and its SDA and SCL wires, or name the chip that is there"
                + (f". {hint}" if (hint := board.sensors.hint(board.name)) else "")
            )
        logger.info(f"Found {wired.name} at 0x{found[0]:02X}")
        moved[wired.name] = found[0]
        taken.add(found[0])
    return moved
