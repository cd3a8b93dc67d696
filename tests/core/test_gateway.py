"""Packets and the gateway, against cases worked by hand."""

import base64
import io
import json
import subprocess
import sys

import numpy as np
import pytest

import phiq
from phiq.core.formats import packets
from phiq.core.model.program import program_of
from phiq.core.runtime import reference
from phiq.core.runtime.airtime import lora_seconds
from support import node_program, random_network


def fuse(design, *arrivals):
    text = "".join(json.dumps({"time": time, "payload": payload.hex()}) + "\n" for time, payload in arrivals)
    fusing = phiq.fuse(design, stream=io.BytesIO(text.encode()))
    return {round(each.time): each for each in fusing}, {key: n for key, n in vars(fusing.counts).items() if n}


def sent(design, symbols):
    """The packets of the node that has just channel 1."""
    return [payload for _, payload in packets.send(node_program(design, 1), [[z] for z in symbols])]


def test_the_layout_is_as_documented():
    design = random_network(0, batch=3)
    [layout] = packets.layouts(node_program(design, 1).design)
    assert layout.widths == [3]
    head = program_of(design).tag.to_bytes(2, "little") + b"\x01"
    assert sent(design, [5, 3, 1, 2, layout.missing[0]]) == [
        head + b"\0\0\x03" + int("00101110100", 2).to_bytes(2, "little"),
        head + b"\x01\0\x01" + bytes([0b010_0_1]),
    ]
    assert packets.from_line(b"noise$313233343536373839*29B1\r") == b"123456789"
    assert (packets.from_line(b"$313233343536373838*29B1"), packets.from_line(b"# hello")) == (b"", None)


@pytest.mark.parametrize(
    ("payload", "factor", "seconds"), [(2, 7, 0.0463), (7, 7, 0.0566), (50, 7, 0.118), (51, 12, 2.793)]
)
def test_airtime(payload, factor, seconds):
    assert lora_seconds(payload, factor) == pytest.approx(seconds, rel=2e-3)


def test_samples_are_dated_by_arrival_and_odd_packets_are_counted():
    design = random_network(0, batch=2)
    p, none = sent(design, [0, 1, 2, 3, 4, 5, 0, 1]), design.channels[1].levels - 1
    other = sent(design.replace(bias=1), [0, 0])[0]
    fused, counts = fuse(
        design,
        (101.5, p[0]),
        (101.6, p[0]),
        (105.5, p[2]),
        (105.6, p[1]),
        (106, other),
        (106, p[3][:-1]),
        (109.5, p[0]),
    )
    assert [fused[t].symbols[1] for t in range(100, 110)] == [0, 1, none, none, 4, 5, none, none, 0, 1]
    assert (fused[101].missing, fused[102].missing) == (["a", "c"], ["a", "b-2", "c"])
    assert counts == {"accepted": 3, "repeated": 1, "late": 1, "other_design": 1, "damaged": 1, "reboots": 1}
    symbols = np.array([each.symbols for each in fused.values()])
    assert [each.score for each in fused.values()] == reference.scores(design, symbols)[:, 0].tolist()


def test_jitter_at_the_edge_of_a_period_costs_no_sample_and_a_slow_clock_is_followed():
    design, symbols = random_network(0, batch=1), [k % 5 for k in range(400)]
    jitter = np.random.default_rng(0).uniform(-0.1, 0.1, 400)
    fused, _ = fuse(design, *zip(np.arange(400) + jitter + 50, sent(design, symbols), strict=True))
    assert [each.symbols[1] for each in fused.values()] == symbols
    fused, _ = fuse(design, *zip(np.arange(400) * 1.01 + 0.5, sent(design, symbols), strict=True))
    assert sum("b-2" in each.missing for each in fused.values()) == 4


@pytest.mark.parametrize("foreign", [False, True])
def test_one_wrong_time_does_not_deafen_it(foreign):
    design = random_network(0, batch=1)
    arrivals = list(zip(np.arange(30) + 0.5, sent(design, [1] * 30), strict=True))
    arrivals[10] = 3600, sent(design.replace(bias=1), [0])[0] if foreign else arrivals[10][1]
    fused, counts = fuse(design, *arrivals)
    assert counts["accepted"] == (29 if foreign else 27) and fused[29].symbols[1] == 1
    assert not foreign or len(fused) == 30


def test_heartbeats_tell_silence_from_death():
    design = random_network(0, silent=True)
    steps = list(packets.send(node_program(design, 1), [[z] for z in [0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0]]))
    assert [step for step, _ in steps] == [0, 2, 6, 10]
    fused, _ = fuse(design, *((step + 0.5, payload) for step, payload in steps), (30.5, steps[0][1]))
    assert [fused[t].symbols[1] for t in range(5)] == [0, 0, 2, 0, 0]
    assert [t for t in range(29) if "b-2" in fused[t].missing] == list(range(19, 29))


def test_the_command_takes_the_things_stacks_messages_and_survives_rubbish(tmp_path):
    phiq.save_design(design := random_network(0, batch=1), tmp_path / "d.json")
    uplink = {"frm_payload": base64.b64encode(sent(design, [3])[0]).decode()}
    lines = ["{oops", '{"time": [], "payload": "00"}', '{"time": 1e999, "payload": "00"}', "", "plain text"]
    lines.append("v3/app/up " + json.dumps({"received_at": "1970-01-02T00:00:01.123456789Z", "uplink_message": uplink}))
    command = [sys.executable, "-m", "phiq", "fuse", tmp_path / "d.json"]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, check=True)
    [line] = map(json.loads, done.stdout.splitlines())
    assert (line["time"], line["symbols"][1], line["label"]) == (86401, 3, str(line["decision"]))
    assert "1 accepted" in done.stderr and "3 damaged" in done.stderr
