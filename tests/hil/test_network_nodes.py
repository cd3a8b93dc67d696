"""Nodes that send a summary, and a network's nodes with a window, from their pins to the centre."""

import pytest

import phiq
from support import ROOT, cli

STORED = ROOT / "tests" / "stored" / "2"
LIBRARY, MAIN = "lib/mote_ceiling/mote_ceiling.c", "src/main.c"


@pytest.mark.parametrize("name", ["summary", "window_network"])
def test_a_network_of_unos_passes(tmp_path, name):
    phiq.generate(STORED / f"{name}.json", tmp_path, board="uno")
    verdict = phiq.verify(tmp_path, data=STORED / "rooms.csv")
    assert verdict.passed, verdict
    stages = {part: set(each.stages) for part, each in verdict.parts.items()}
    assert stages == {"centre": {"network", "boot"}, "ceiling": {"live", "boot"}, "door": {"live", "boot"}}
    assert not [gap for each in verdict.parts.values() for gap in each.coverage.gaps if "keeps up" in gap]
    assert "The score of ceiling" in phiq.report(tmp_path, STORED / "rooms.csv", tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "words"),
    [
        ("summary", LIBRARY, "state->level < 3", "state->level < 2", "Most likely at fault"),
        ("summary", LIBRARY, "== 4 &&", "== 4 ||", "the packing"),
        ("summary", MAIN, "input = 1;", "input = 0;", "live stage, packet"),
        ("window_network", LIBRARY, "state->score >= ", "state->score > ", "Most likely at fault"),
        ("window_network", LIBRARY, "incomplete = 1;", "incomplete = 0;", "live stage"),
        ("window_network", MAIN, "mote_ceiling_skip(&state)", "0", "live stage"),
        ("window_network", MAIN, "input = 1;", "input = 0;", "live stage, packet"),
        ("window_network", MAIN, "UINT32_C(10000)", "UINT32_C(9999)", "sampled sooner"),
    ],
)
def test_a_planted_fault_is_caught(tmp_path, name, file, old, new, words):
    node = phiq.generate(STORED / f"{name}.json", tmp_path).nodes["ceiling"]
    text = (node / file).read_text()
    assert old in text
    (node / file).write_text(text.replace(old, new))
    done = cli("hil", node)
    assert done.code == 1 and words in " ".join(done.out.split()), done.out + done.err


def test_a_node_that_cannot_keep_up_fails_on_its_own_clock(tmp_path):
    node = phiq.generate(STORED / "window_network.json", tmp_path, board="uno").nodes["ceiling"]
    slow = "__builtin_avr_delay_cycles(330000);\n    length = readable"
    (node / MAIN).write_text((node / MAIN).read_text().replace("length = readable", slow))
    (failure,) = phiq.verify(node, only="live").failures
    assert failure.stage == "boot"
