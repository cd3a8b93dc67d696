"""Files as users have stored them, on a simulated log. They must always open, and are never written again."""

import json

import pytest

import phiq
from phiq.core.calibration import load_calibration
from phiq.core.designfile import design_text
from support import ROOT

STORED = ROOT / "tests" / "stored" / "1"
DECISIONS = {
    "network.json": "000000000011111111111000000000011111111110000000000111111111",
    "mote.json": "000000000001111111111000000000011111111110000000000111111111",
}


@pytest.mark.parametrize("name", DECISIONS)
def test_a_design_opens_whole_and_decides_as_it_did(name):
    design = phiq.load_design(STORED / name)
    assert json.loads(design_text(design)) == json.loads((STORED / name).read_bytes())
    assert "".join(map(str, phiq.predict(design, STORED / "log.csv").decision)) == DECISIONS[name]


def test_a_spec_means_what_it_did():
    new, old = phiq.design(STORED / "log.csv", spec=STORED / "network.toml"), phiq.load_design(STORED / "network.json")
    assert (new.setup, new.channels[0].scale, new.channels[0].pin) == (old.setup, old.channels[0].scale, "A0")
    assert [(node.name, node.board, bool(node.quiet)) for node in new.network.nodes] == [
        ("ceiling", "uno", False),
        ("door", None, True),
    ]


def test_a_calibration_its_store_and_a_baseline_still_hold(tmp_path):
    record = load_calibration(STORED / "calibration.json")
    assert record.model_dump(mode="json") == json.loads((STORED / "calibration.json").read_bytes())
    phiq.generate(STORED / "mote.json", tmp_path, calibration=True)
    (tmp_path / "store.bin").write_bytes(bytes.fromhex((STORED / "store.hex").read_text()))
    verdict = phiq.verify(tmp_path, data=STORED / "log.csv", baseline=STORED / "baseline.json")
    assert (verdict.passed, verdict.unit) == (True, "SN1")
