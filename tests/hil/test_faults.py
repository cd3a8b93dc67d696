"""The fault state: by hand on an emulated Uno, and through the faults in it that HIL must name."""

import io
import json

import pytest
from waveforms import design_of, every_feature, inputs_of, window_for

import phiq
from phiq.core.formats import lines, packets
from phiq.core.model.channels import Channel
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.network import Network, Node
from phiq.core.model.rules import Debounce
from phiq.firmware.boards.rails import Rails, watched_rails
from phiq.firmware.boards.table import BOARDS
from phiq.hil.targets.emulator import power_up
from support import cli, node_program, wired_design

D13, D7 = 0x15, 0x37


def logged(design, codes=(100, 900), **setup):
    design = design.with_inputs(each.replace(logged=codes) for each in design.inputs)
    return design.replace(setup=design.setup.replace(**setup))


def windowed(classes=2, **setup):
    inputs = inputs_of(pins=("A0", "A1"))
    features = list(every_feature(inputs, window_for(inputs, 16), [(1, 1), (1, 4)]))
    return logged(design_of(features[::5], classes), **setup)


def never_alarming(design):
    return design.replace(fusion=Fusion(bias=(-1,), tables=()))


def tolerant(**setup):
    """It has a symbol for no reading, and alarms when smoke is at least 300."""
    channels = [
        Channel.raw(each.replace(scale=each.scale.replace(missing=65535)), [300, 65535], [0, 1, 2])
        for each in wired_design().inputs
    ]
    fusion = Fusion(bias=(-1,), tables=[Table(channels=[1], scores=[0, 2, 0])])
    return logged(wired_design().replace(channels=channels, fusion=fusion), **setup)


def network(quiet=None, **setup):
    nodes = [Node(name="hall", channels=[0]), Node(name="attic", channels=[1], quiet=quiet)]
    return tolerant(**setup).replace(network=Network(nodes=nodes, heartbeat=20))


@pytest.mark.parametrize(
    ("design", "stated_ms"),
    [
        (logged(wired_design(), period_ms=100), 300),
        (logged(wired_design(), period_ms=60_000, low_power=True), 180_000),
        (never_alarming(windowed()), 160),
    ],
    ids=["default", "low-power", "window"],
)
@pytest.mark.parametrize("pin", [None, "D7"])
def test_pulling_a_sensor_raises_a_pin_in_time_and_putting_it_back_clears_it(tmp_path, design, stated_ms, pin):
    phiq.generate(design.replace(setup=design.setup.replace(fault_pin=pin)), tmp_path, board="uno")
    period, name = design.period_us / 1000, design.inputs[1].name
    with power_up(BOARDS["uno"], phiq.build(tmp_path).elf, "uno", None, {0: 400, 1: 400}) as chip:

        def run_for(ms):
            until, printed = 1000 * chip.seconds() + ms, []
            while chip.next_line(until) is not None:
                printed += chip.link.await_line()
            return f"# fault: {name}\r\n" in printed, chip.level(D13), chip.level(D7) if pin else None

        calm, failed = ((False, 0, 0), (True, 0, 1)) if pin else ((False, 0, None), (True, 1, None))
        assert run_for(10.5 * period) == calm
        chip.set_adc(1, 0)
        assert run_for(stated_ms - 1.5 * period) == calm
        assert run_for(2 * period) == failed
        chip.set_adc(1, 400)
        assert run_for(1.5 * period)[1:] == calm[1:]


def alarms(mote, *samples):
    found = []
    for heat, smoke in samples:
        mote.set(heat=heat, smoke=smoke)
        [line] = mote.advance(1)
        found.append((line.rpartition(",")[2], mote.alarm))
    return found


@pytest.mark.parametrize("failure", [None, 0])
def test_a_failed_sensor_never_lowers_an_alarm_even_after_it_recovers(tmp_path, failure):
    phiq.generate(logged(wired_design(rule=Debounce(needed=3, window=4)), on_fault="hold"), tmp_path)
    with phiq.connect(tmp_path) as mote:
        assert [on for _, on in alarms(mote, *[(400, failure)] * 5)] == [False] * 5
        assert [on for _, on in alarms(mote, *[(700, 700)] * 4)] == [False, False, True, True]
        assert all(on for _, on in alarms(mote, *[(failure, 700)] * 8, *[(700, 700)] * 3))
        assert alarms(mote, *[(400, 200)] * 2) == [("1", True), ("0", False)]


def test_a_wire_that_is_mostly_loose_cannot_outvote_a_fire(tmp_path):
    phiq.generate(logged(wired_design(rule=Debounce(needed=3, window=5))), tmp_path)
    with phiq.connect(tmp_path) as mote:
        assert not any(on for _, on in alarms(mote, *[(0, 200), (400, 200), (400, 200)] * 4))
        assert [on for _, on in alarms(mote, *[(0, 900), (0, 900), (700, 900)] * 2)] == [False] * 4 + [True, False]


def test_a_design_for_missing_readings_needs_any_one_sensor_and_those_behind_an_alarm(tmp_path):
    phiq.generate(tolerant(), tmp_path)
    with phiq.connect(tmp_path) as mote:
        assert alarms(mote, *[(None, 200)] * 4) == [("0", False)] * 4
        assert alarms(mote, (None, 700), (None, 200)) == [("1", True), ("0", False)]
        assert alarms(mote, *[(None, None)] * 3, (400, 200)) == [("", False), ("", False), ("", True), ("0", False)]
        assert [on for _, on in alarms(mote, (400, 700), *[(400, None)] * 5, (400, 200))] == [True] * 6 + [False]


@pytest.mark.parametrize(
    ("codes", "rails"), [((16, 1007), (3, 1020)), ((15, 1007), (None, 1020)), ((16, 1008), (3, None))]
)
def test_a_rail_that_the_log_came_near_is_a_reading(codes, rails):
    assert watched_rails(logged(wired_design(), codes), BOARDS["uno"]) == [Rails(*rails)] * 2


@pytest.mark.parametrize("board", ["host", "uno", "microbit"])
@pytest.mark.parametrize("kind", [lambda **setup: logged(wired_design(), **setup), windowed, tolerant])
def test_each_kind_of_mote_passes_with_a_fault_pin(tmp_path, kind, board):
    design = kind(fault_pin="!P16" if board == "microbit" else "!D7")
    if board == "microbit":
        design = design.with_inputs(each.replace(pin=f"P{k}") for k, each in enumerate(design.inputs))
    phiq.generate(design, tmp_path, board=board)
    verdict = phiq.verify(tmp_path, only="live")
    assert verdict.passed and not [gap for gap in verdict.coverage.gaps if "fault" in gap], verdict


@pytest.mark.parametrize("quiet", [None, [0]])
def test_a_network_passes_with_fault_pins(tmp_path, quiet):
    phiq.generate(network(quiet, fault_pin="D7"), tmp_path)
    verdict = phiq.verify(tmp_path)
    assert verdict.passed, verdict


MAIN, WATCH = "src/main.c", "src/phiq_fault.h"


@pytest.mark.parametrize(
    ("design", "file", "old", "new", "part"),
    [
        (logged(wired_design()), MAIN, " || IN_FAULT);", ");", "alarm pin"),
        (logged(wired_design()), MAIN, "FAULT_AFTER 3u", "FAULT_AFTER 4u", "fault"),
        (logged(wired_design()), MAIN, "code <= 3", "code <= 2", "fault"),
        (logged(wired_design()), MAIN, "code >= 1020", "code >= 1019", "fault"),
        (logged(wired_design()), MAIN, " && !phiq_fault_holds(&fault, health)", "", "decision"),
        (logged(wired_design()), MAIN, "nth(names, fault.failed)", "nth(names, 0)", "fault"),
        (logged(wired_design()), WATCH, "bad - FAULT_FORGIVEN", "bad", "fault"),
        (logged(wired_design()), WATCH, "bad - FAULT_FORGIVEN", "0", "fault"),
        (logged(wired_design(), fault_pin="D7"), MAIN, "SET_FAULT(IN_FAULT)", "SET_FAULT(false)", "fault"),
        (logged(wired_design(), fault_pin="D7"), MAIN, "output(2, (on))", "output(3, (on))", "fault"),
        (tolerant(), MAIN, "absent < PHIQ_INPUTS", "absent <= PHIQ_INPUTS", "decision"),
        (windowed(), MAIN, "FAULT_AFTER 16u", "FAULT_AFTER 17u", "fault"),
        (windowed(), MAIN, "FAULT_RECOVERY 16u", "FAULT_RECOVERY 0u", "decision"),
        (network(), "nodes/attic/" + MAIN, "|= SUSPECT", "|= 0", "packet"),
        (network([0]), "nodes/attic/" + MAIN, "state.silent = 20;", "", "period"),
        (network(), "lib/fire/fire_centre.c", "packet[2] >= SUSPECT", "0", "centre"),
        (network(), MAIN, " || IN_FAULT);", ");", "alarm pin"),
    ],
)
def test_a_fault_in_the_fault_state_is_named(tmp_path, design, file, old, new, part):
    phiq.generate(design, tmp_path)
    text = (tmp_path / file).read_text()
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new))
    verdict = phiq.verify(tmp_path / file.partition("src/")[0] if file.startswith("nodes") else tmp_path, only="live")
    failures = [each.part for own in (verdict.parts or {"": verdict}).values() for each in own.failures]
    assert failures == [part]


def fused(design, attic, suspect=()):
    """`attic` has that node's symbol for each period, or None for a lost packet. The hall is always calm."""
    sent = {k: dict(packets.send(node_program(design, k), own, 0, marks)) for k, own, marks in (
        (0, [[0]] * len(attic), ()), (1, [[z or 0] for z in attic], suspect))}  # fmt: skip
    uplinks = [
        json.dumps({"time": period + 0.5, "payload": sent[k][period].hex()})
        for period, z in enumerate(attic)
        for k in ((0,) if z is None else (0, 1))
    ]
    return list(phiq.fuse(design, stream=io.BytesIO("\n".join(uplinks).encode())))


def test_the_gateway_holds_an_alarm_whose_node_has_gone_and_then_calls_it_a_fault():
    periods = fused(network(), [0, None, 0, 1, *[None] * 8, *[0] * 5])
    assert [each.decision for each in periods] == [0, 0, 0, 1, *[0] * 13]
    assert [each.alarm for each in periods] == [False] * 3 + [True] * 11 + [False] * 3
    assert [each.fault for each in periods] == [None] * 9 + ["smoke"] * 3 + [None] * 5


def test_the_gateway_finds_a_sensor_that_its_node_doubts():
    periods = fused(network(), [0] * 14, suspect=range(2, 11))
    assert [k for k, each in enumerate(periods) if each.fault == "smoke" and each.alarm] == [6, 7, 8, 9]


def test_a_fault_pin_must_be_free(tmp_path):
    phiq.save_design(wired_design(), tmp_path / "d.json")
    (tmp_path / "s.toml").write_text('fault_pin = "D13"\non_fault = "Hold"\n')
    done = cli("generate", tmp_path / "d.json", "--board", "uno", "--spec", tmp_path / "s.toml", "-o", tmp_path / "o")
    assert done.code == 2 and "also the alarm's pin" in done.err


def test_an_inputs_name_cannot_forge_a_line():
    assert lines.fault(wired_design().inputs[0].replace(name="a\r\n1,2,0")) == "# fault: a 1,2,0\r\n"
