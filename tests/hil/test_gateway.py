"""Packets and the gateway, against cases worked by hand."""

import base64
import io
import json
import os
import subprocess
import sys
import threading
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

import phiq
from phiq.core import reference
from phiq.core.formats import packets
from phiq.core.model.program import program_of
from phiq.wording.airtime import lora_seconds
from support import node_program, random_network, with_fusion


def fuse(design, *arrivals):
    text = "".join(json.dumps({"time": when, "payload": payload.hex()}) + "\n" for when, payload in arrivals)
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
    other = sent(with_fusion(design, bias=[1]), [0, 0])[0]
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
    arrivals[10] = 3600, sent(with_fusion(design, bias=[1]), [0])[0] if foreign else arrivals[10][1]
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


def stored(second, payload, application="farm"):
    """As the Storage Integration gives it, with a blank line after each."""
    ids = {"device_id": "door", "application_ids": {"application_id": application}, "dev_eui": "70B3D57ED0000001"}
    uplink = {"f_cnt": second} | ({"frm_payload": base64.b64encode(payload).decode()} if payload else {})
    message = {"end_device_ids": ids, "received_at": f"1970-01-01T00:00:{second:02}.500000001Z"}
    return json.dumps({"result": {**message, "uplink_message": uplink}}) + "\n\n"


def read(design, text, **options):
    fusing = phiq.fuse(design, stream=io.BytesIO(text.encode()), **options)
    decided = [(each.site, each.time, each.symbols[1]) for each in fusing]
    return decided, {key: n for key, n in vars(fusing.counts).items() if n}


def test_stored_messages_and_uplinks_with_no_payload_are_not_damage(caplog):
    p = sent(design := random_network(0, batch=1), [3, 1])
    decided, counts = read(design, stored(1, p[0]) + stored(1, None) + stored(2, p[1]))
    assert (decided, counts, caplog.text) == ([(None, 1, 3), (None, 2, 1)], {"accepted": 2, "no_payload": 1}, "")


@pytest.mark.parametrize("time", [1767225600.5, 1767225600500, "2026-01-01T01:00:00.5+01:00"])
def test_a_time_may_be_in_seconds_milliseconds_or_iso_8601(time):
    [payload] = sent(design := random_network(0, batch=1), [3])
    assert read(design, json.dumps({"time": time, "payload": payload.hex()}))[0] == [(None, 1767225600, 3)]


def test_a_capture_with_no_times_is_not_taken_for_one_period(caplog):
    design = random_network(0, batch=1)
    capture = "".join(f"${payload.hex()}\n" for payload in sent(design, [1] * 80))
    with pytest.raises(phiq.InputError, match="give each its time"):
        read(design, capture)
    pipe = SimpleNamespace(read=io.BytesIO(capture.encode()).read)
    with pytest.raises(phiq.InputError, match="give each its time"):
        list(phiq.fuse(design, stream=pipe))
    assert caplog.text.count("overwrite one another") == 1


def test_stored_messages_that_come_newest_first_are_refused():
    design = random_network(0, batch=1)
    lines = [stored(*each) for each in enumerate(sent(design, [1] * 9))]
    with pytest.raises(phiq.InputError, match="order=received_at"):
        read(design, "".join(reversed(lines)))
    assert read(design, "".join([lines[1], lines[0], *lines[2:]]))[1]["accepted"] == 8


def test_a_site_may_be_an_application_an_eui_or_a_topic():
    p = sent(design := random_network(0, batch=1), [3, 1])
    both = stored(1, p[0]) + stored(1, p[1], "barn")
    assert read(design, both, site_pattern="{site}/*")[0] == [("farm", 1, 3), ("barn", 1, 1)]
    assert read(design, stored(1, p[0]), sites={"70b3d57ed0000001": "hall"})[0] == [("hall", 1, 3)]
    printed = f'up/hall ${p[0].hex()}\nup/lab {{"payload": "{p[1].hex()}"}}\n'
    assert [each[::2] for each in read(design, printed, site_pattern="up/{site}")[0]] == [("hall", 3), ("lab", 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,heat\n1,20\n", "2 lines with no valid packet"),
        ('{"code": 16, "message": "no token"}', "1 line with no valid packet"),
        (stored(1, None), "1 uplink with no frm_payload"),
        (stored(1, b"not ours"), "1 packet of another design"),
    ],
)
def test_a_stream_with_nothing_readable_is_an_error(text, cause):
    with pytest.raises(phiq.InputError, match=cause):
        read(random_network(0), text)


def test_an_empty_stream_yields_nothing_and_fails_the_command(tmp_path):
    phiq.save_design(design := random_network(0), tmp_path / "d.json")
    assert read(design, "\n") == ([], {})
    command = [sys.executable, "-m", "phiq", "fuse", tmp_path / "d.json", "--json"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert done.returncode == 2 and "held no packet" in json.loads(done.stdout)["failure"]


def test_a_text_stream_is_refused():
    with pytest.raises(phiq.InputError, match='"rb"'):
        phiq.fuse(random_network(0), stream=io.StringIO())


def test_a_site_that_falls_silent_on_a_pipe_is_still_decided():
    design = random_network(0, batch=1)
    design = design.replace(setup=design.setup.replace(period_ms=20))
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb", 0) as stream, os.fdopen(writer, "w", 1) as pipe:
        print(json.dumps({"device": "hall-1", "payload": sent(design, [3])[0].hex()}), file=pipe)
        (deadline := threading.Timer(30, pipe.close)).start()
        decided = list(islice(phiq.fuse(design, stream=stream, site_pattern="{site}-*"), 3))
        deadline.cancel()
    assert [(each.site, "b-2" in each.missing) for each in decided] == [("hall", False), ("hall", True), ("hall", True)]


def chirpstack(second, eui="70b3d57ed0000001", name="hall-door", **fields):
    """An event with the keys of ChirpStack v4's integration.proto."""
    device = {"tenantName": "me", "applicationName": "farm", "deviceName": name, "devEui": eui, "tags": {}}
    time = f"1970-01-01T00:00:{second:02}.500000001+00:00"
    return json.dumps({"deduplicationId": "3ac7e3c4", "time": time, "deviceInfo": device, **fields}) + "\n"


def chirpstack_uplink(second, payload, **device):
    fields = {"devAddr": "00189440", "fCnt": second, "fPort": 1, "rxInfo": [{"rssi": -36}], "txInfo": {}}
    return chirpstack(second, **device, **fields, data=base64.b64encode(payload).decode())


@pytest.mark.parametrize(
    ("options", "site"),
    [
        ({}, None),
        ({"sites": {"70B3D57ED0000001": "lab"}}, "lab"),
        ({"site_pattern": "{site}-*"}, "hall"),
        ({"site_pattern": "{site}/*"}, "farm"),
    ],
)
def test_chirpstacks_uplinks_are_read_and_its_other_events_passed_over(caplog, options, site):
    p = sent(design := random_network(0, batch=1), [3, 1])
    events = chirpstack(0, devAddr="00189440") + chirpstack(1, margin=7) + chirpstack(1, fCntDown=3, txInfo={})
    text = events + chirpstack_uplink(1, p[0]) + chirpstack_uplink(1, b"")
    text += "application/1/device/70b3d57ed0000001/event/up " + chirpstack_uplink(2, p[1])
    assert read(design, text, **options) == ([(site, 1, 3), (site, 2, 1)], {"accepted": 2, "no_payload": 1})
    assert not caplog.text


def test_chirpstacks_devices_are_told_apart_by_their_euis():
    p = sent(design := random_network(0, batch=1), [1] * 8)
    with pytest.raises(phiq.InputError, match="both send as node"):
        read(design, "".join(chirpstack_uplink(k, payload, eui=f"{k % 2:016}") for k, payload in enumerate(p)))
