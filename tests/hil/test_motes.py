"""Whole networks, on emulators."""

import io
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest
import serial

import phiq
from phiq.core import reference
from phiq.core.formats import packets
from phiq.core.model.rules import Cusum
from phiq.core.model.setup import Setup
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.target import Target
from phiq.logs.reading import read_for
from support import DATA, cli, needs_data, node_program, random_network, with_fusion, with_input, write_log

BOARDS = ["uno", "microbit", "hifive1", "mega", "stm32f100", "iris", "stm32f405"]


def on_boards(design, *boards):
    nodes = [node.replace(board=board) for node, board in zip(design.network.nodes, boards, strict=True)]
    return design.replace(network=design.network.replace(nodes=nodes))


@needs_data
def test_room_occupancy_as_seven_motes_with_a_tenth_of_the_packets_lost(tmp_path):
    path, batch = DATA / "room_occupancy" / "Occupancy_Estimation.csv", 10
    nodes = {f"S{k + 1}": {"channels": f"S{k + 1}_*", "board": board} for k, board in enumerate(BOARDS)}
    design = phiq.design(
        path, label="Room_Occupancy_Count", negative="0", tune=False, nodes=nodes, packet_loss=0.1, batch=batch
    )
    folders, log = phiq.generate(design, tmp_path).nodes, read_for(design, [path])
    codes = log.codes(design)[0][: 300 * batch]
    with ExitStack() as stack, ThreadPoolExecutor(7) as threads:
        motes = [stack.enter_context(Target(open_project(folder), None, None).connect()) for folder in folders.values()]
        assert [mote.session.identity.board for mote in motes] == BOARDS
        sent = list(
            threads.map(lambda mote, node: mote.packets(codes[:, node.channels], 0), motes, design.network.nodes)
        )
    rng, arrivals, received = np.random.default_rng(0), [], codes.copy()
    for node, own, phase in zip(design.network.nodes, sent, rng.uniform(0.3, 0.7, 7), strict=True):
        for step, payload in own:
            if rng.random() < 0.1:
                received[step + 1 - batch : step + 1, node.channels] = design.no_reading
            else:
                arrivals.append(((step + phase) * design.setup.period_ms / 1000, payload.hex()))
    text = "\n".join(json.dumps({"time": when, "payload": payload}) for when, payload in sorted(arrivals))
    fused, expected = list(phiq.fuse(design, stream=io.BytesIO(text.encode()))), reference.answer(design, received)
    assert [(each.decision, each.score) for each in fused] == list(zip(expected.decision, expected.score, strict=True))
    assert np.mean(expected.decision != log.positive[: len(codes)]) < 0.05


def test_fuse_counts_the_periods_in_which_the_alarm_is_on(tmp_path, monkeypatch):
    """Every decision is 0, but a node doubts its sensor, and that fault raises the alarm."""
    design = with_fusion(random_network(0, batch=1), bias=[-1000])
    sent = packets.send(node_program(design, 1), [[0]] * 40, 0, range(2, 30))
    period = design.setup.period_ms / 1000
    text = "".join(json.dumps({"time": step * period, "payload": payload.hex()}) + "\n" for step, payload in sent)
    fused = list(phiq.fuse(design, stream=io.BytesIO(text.encode())))
    phiq.save_design(design, tmp_path / "design.json")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    counts = json.loads(cli("fuse", tmp_path / "design.json", "--json").out)
    assert counts["alarms"] == sum(each.alarm for each in fused) > sum(each.decision for each in fused) == 0


def test_a_network_is_built_checked_and_held_to_a_baseline_as_one(tmp_path):
    design = on_boards(random_network(1, rule=Cusum(offset=2, limit=700)), "arduino:uno", "microbit", None)
    out, rng = tmp_path / "out", np.random.default_rng(0)
    log = write_log(
        tmp_path / "log.csv", **{c.name: [None, *rng.integers(0, 1024, 30)] for c in design.channels}, label=1
    )
    phiq.generate(design, out, board="uno", calibration=True)
    for folder in (out, out / "nodes" / "b-2", out / "nodes" / "c"):
        with (folder / "platformio.ini").open("a") as ini:
            ini.write("    -Wconversion\n")
    assert list(phiq.build(out).parts) == ["a", "b-2", "c"]
    verdict = phiq.verify(out, data=log, baseline=tmp_path / "b.json", update_baseline=True)
    assert (verdict.passed, list(verdict.parts), verdict.log_rows) == (True, ["centre", "a", "b-2", "c"], 4 * 31)
    assert verdict.parts["centre"].unreached.decisions == ()
    assert phiq.report(out, output=tmp_path / "r.html").read_text().count("<td>passed</td>") == 3
    source = out / "nodes" / "c" / "lib" / "net_c" / "net_c.c"
    source.write_text(source.read_text().replace("state->sequence++", "state->sequence += 2"))
    verdict = phiq.verify(out, data=log, baseline=tmp_path / "b.json")
    assert ([part.passed for part in verdict.parts.values()], verdict.suspect.kind) == ([True] * 3 + [False], "packet")
    assert cli(*verdict.replay.split()[1:]).code == 1


def test_one_edited_node_stops_the_whole_regeneration(tmp_path):
    phiq.generate(random_network(1), tmp_path)
    (tmp_path / "nodes" / "c" / "lib" / "net_c" / "net_c.c").write_text("mine")
    with pytest.raises(phiq.InputError, match="net_c"):
        phiq.generate(random_network(2), tmp_path)
    assert phiq.load_design(tmp_path / "design.json") == random_network(1)


def test_a_running_node_reaches_the_gateway_and_the_centres_firmware(tmp_path, bench):
    design = random_network(1, batch=2, setup=Setup(period_ms=100))
    design = design.replace(
        channels=[with_input(c, pin="A3" if k == 1 else None) for k, c in enumerate(design.channels)]
    )
    phiq.generate(design, tmp_path, board="uno")
    built = phiq.build(tmp_path)
    node, centre = bench(built.parts["b-2"].elf), bench(built.elf)
    node("volts", 3, 5000)
    expected = reference.answer(design, np.array([[65535, 1023, *[65535] * 4]]))
    with closing(iter(phiq.fuse(design, ports=[node.port]))) as fused:
        found = next(
            each for _, each in zip(range(100), fused, strict=False) if each.symbols[1] == expected.symbols[0, 1]
        )
    assert (found.score, found.missing) == (expected.score[0], ["a", "c"])
    assert phiq.verify(tmp_path, port=f"b-2={node.port}").passed
    wanted, deadline = f"{expected.score[0]},{expected.decision[0]}\r\n".encode(), time.monotonic() + 20
    with serial.Serial(node.port, timeout=5) as radio, serial.Serial(centre.port, timeout=0) as port:
        heard = b""
        while wanted not in heard:
            assert time.monotonic() < deadline
            port.write(line := radio.readline())
            heard += port.read(999)
    assert packets.layouts(node_program(design, 1).design)[0].unpack(packets.from_line(line))
