"""Generated firmware, really built, on the host and on the emulated Uno."""

import json
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import phiq
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.firmware.boards.table import find_board
from phiq.hil.targets.process import device_command, start_device
from phiq.hil.transport.session import open_session
from support import CODE_TYPES, FUSIONS, cli, random_channel, random_design, write_log

STYLES = ["speed", "size"]

# Each threshold decides only while the other channel is in one interval.
ROOM = Design(
    name="room",
    channels=[
        Channel.raw(
            Input(name="T <\x01&", unit="°C", scale=Scale(gain=100, low=-32768, high=32767)), [-2318, 2711], [0, 1, 2]
        ),
        Channel.raw(Input(name="light", scale=Scale(low=0, high=1023)), [437], [0, 1]),
    ],
    fusion=Fusion(bias=[0], tables=[Table(channels=[0, 1], scores=[-3, 5, -2, -1, 7, -4])]),
)


def random_log(path, design, rows=150):
    rng = np.random.default_rng(0)
    return write_log(path, **{c.name: rng.integers(c.scale.low, c.scale.high, rows) for c in design.channels})


# Every code type in both styles, and every fusion in both styles.
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("case", range(6))
def test_random_designs_agree_on_the_emulated_uno(tmp_path, case, style):
    design = random_design(100 + case, CODE_TYPES[case], FUSIONS[(case + STYLES.index(style)) % 3])
    phiq.generate(design, tmp_path / "out", board="uno", optimize=style)
    verdict = phiq.verify(tmp_path / "out", data=[random_log(tmp_path / "log.csv", design)])
    assert (verdict.mismatches, verdict.log_rows, verdict.device, verdict.board) == (
        0,
        150,
        "emulator",
        "uno",
    )


@pytest.mark.parametrize(("board", "count"), [("host", 255), ("uno", 70)])
def test_wide_designs_need_frames_longer_than_the_window(tmp_path, board, count):
    rng = np.random.default_rng(0)
    channels = [random_channel(rng, f"c{i}", CODE_TYPES[5], 2) for i in range(count)]
    tables = [Table(channels=[i], scores=rng.integers(-99, 99, 2).tolist()) for i in range(count)]
    phiq.generate(Design(name="wide", channels=channels, fusion=Fusion(bias=[0], tables=tables)), tmp_path, board=board)
    verdict = phiq.verify(tmp_path, vectors=rng.integers(-(2**31), 2**31, (20, count)))
    assert (verdict.vectors, verdict.mismatches) == (20, 0)


@pytest.mark.parametrize("style", STYLES)
def test_any_one_threshold_off_by_one_exits_1(tmp_path, style):
    phiq.generate(ROOM, tmp_path, optimize=style)
    source = tmp_path / "lib" / "room" / "room.c"
    text = re.sub(r"/\*.*?\*/", "", source.read_text(), flags=re.DOTALL)
    places = list(re.finditer(r"(?<!\w)(231[789]|271[01]|43[67])(?!\d)", text))
    assert len(places) >= 3
    for turn, place in enumerate(places):
        source.write_text(f"{text[: place.start()]}{int(place[0]) + (-1) ** turn}{text[place.end() :]}")
        assert cli("hil", tmp_path).code == 1, place


def test_a_mismatch_shows_the_input_and_both_answers(tmp_path):
    phiq.generate(ROOM, tmp_path, optimize="size")
    source = tmp_path / "lib" / "room" / "room.c"
    source.write_text(source.read_text().replace("2711", "2712"))
    done = cli("hil", tmp_path, "--junit", tmp_path / "j.xml")
    line = "= 27.11 °C (code 2711): symbol 2 expected, but the device says 1"
    assert done.code == 1
    assert line in done.out and "score 7 expected, but the device says -2" in done.out
    assert line in ElementTree.parse(tmp_path / "j.xml").find("testsuite/testcase/failure").text


def test_several_logs_follow_one_data_flag_or_several(project, tmp_path):
    folder, design, _ = project
    a, b = (write_log(tmp_path / f"{n}.csv", **{c.name: [0] * n for c in design.channels}) for n in (2, 3))
    for words in (["--data", a, b], ["--data", a, "--data", b]):
        assert json.loads(cli("hil", folder, *words, "--json").out)["log_rows"] == 5
    refused = cli("hil", folder, a)
    assert refused.code == 2 and "put --data before it" in refused.err


def test_a_one_sided_log_is_pointed_out(project, tmp_path):
    folder, design, _ = project
    log = write_log(tmp_path / "log.csv", **{c.name: [0, 0] for c in design.channels})
    decision = phiq.predict(design, log).decision[0]
    done = cli("hil", folder, "--data", log, "--json", "--junit", tmp_path / "j.xml")
    result = json.loads(done.out)
    assert (done.code, result["mismatches"], result["device"]) == (0, 0, "host")
    assert result["unreached"] == {"symbols": {}, "decisions": []}
    assert result["unreached_by_logs"] == {
        "symbols": {c.name: sorted(set(c.symbols) - {c.symbols[0]}) for c in design.channels},
        "decisions": [1 - decision],
    }
    cases = ElementTree.parse(tmp_path / "j.xml").iter("testcase")
    assert [each.tag for case in cases for each in case] == ["skipped"] * 2  # the node, and its read_sensor
    assert cli("hil", folder, "--data", log, "--junit", log).code == 2


def test_a_device_that_dies_says_why():
    command = [sys.executable, "-c", "import sys; sys.exit('out of cheese')"]
    with (
        pytest.raises(phiq.DeviceError, match=r"status 1 \(out of cheese\)"),
        start_device(command, 115200, "it") as link,
        open_session(link),
    ):
        pass


@pytest.mark.parametrize("board", ["host", "uno"])
def test_a_virtual_device_ends_when_its_line_closes(tmp_path, board):
    phiq.generate(ROOM, tmp_path, board=board)
    built = phiq.build(tmp_path)
    device_end, host_end = os.openpty()
    command = device_command(find_board(board), tmp_path / built.elf)
    process = subprocess.Popen(command, stdin=device_end, stdout=device_end)
    os.close(device_end)
    os.close(host_end)
    try:
        assert process.wait(10) == 0
    finally:
        process.kill()
