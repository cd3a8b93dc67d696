"""Files as users have stored them, on a simulated log. They must always open, and are never written again."""

import io
import json
import shutil

import pytest

import phiq
from phiq.core.formats.calibration import load_calibration
from phiq.core.formats.design_file import design_text
from support import ROOT

STORED = ROOT / "tests" / "stored" / "1"
DECISIONS = {
    "network.json": "000000000011111111111000000000011111111110000000000111111111",
    "mote.json": "000000000001111111111000000000011111111110000000000111111111",
}
ANSWERS = {
    STORED.parent / folder / name: pinned
    for folder in "12"
    for name, pinned in json.loads((STORED.parent / folder / "answers.json").read_bytes()).items()
}
LATER = STORED.parent / "2"
FUSED = json.loads((STORED / "fused.json").read_bytes())


@pytest.mark.parametrize("name", DECISIONS)
def test_a_design_opens_whole_and_decides_as_it_did(name):
    design = phiq.load_design(STORED / name)
    assert design_text(design) == (STORED / name).read_text("utf-8")
    assert "".join(map(str, phiq.predict(design, STORED / "log.csv").decision)) == DECISIONS[name]


def test_a_spec_means_what_it_did():
    new, old = phiq.design(STORED / "log.csv", spec=STORED / "network.toml"), phiq.load_design(STORED / "network.json")
    setup = new.setup.replace(made_with=None)
    assert (setup, new.channels[0].scale, new.inputs[0].pin) == (old.setup, old.channels[0].scale, "A0")
    assert [(node.name, node.board, bool(node.quiet)) for node in new.network.nodes] == [
        ("ceiling", "uno", False),
        ("door", None, True),
    ]


@pytest.mark.parametrize(
    ("spec", "log", "meant"),
    [
        ("window", "rooms", lambda d: (d.window.length, d.window.hop, d.rule.hold, len(d.summaries)) == (8, 4, 2, 1)),
        ("classes", "waves", lambda d: (d.setup.alarm_classes, d.setup.battery.capacity_mah) == (("fault",), 2400)),
        ("anomaly", "rooms", lambda d: d.made.anomaly),
        ("triggered", "taps", lambda d: d.window.trigger),
    ],
)
def test_a_later_spec_means_what_it_did(spec, log, meant):
    assert meant(phiq.design(LATER / f"{log}.csv", spec=LATER / "specs" / f"{spec}.toml"))


def test_a_calibration_its_store_and_a_baseline_still_hold(tmp_path):
    record = load_calibration(STORED / "calibration.json")
    assert record.model_dump(mode="json", exclude_unset=True) == json.loads((STORED / "calibration.json").read_bytes())
    phiq.generate(STORED / "mote.json", tmp_path, calibration=True)
    (tmp_path / "store.bin").write_bytes(bytes.fromhex((STORED / "store.hex").read_text()))
    verdict = phiq.verify(tmp_path, data=STORED / "log.csv", baseline=STORED / "baseline.json")
    assert (verdict.passed, verdict.unit) == (True, "SN1")


@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_design_keeps_its_hash_its_answers_and_its_bytes(path, tmp_path):
    design, pinned = phiq.load_design(path), ANSWERS[path]
    assert design.hash == pinned["hash"]
    table = phiq.predict(design, path.parent / pinned["log"])
    assert {column: " ".join(map(str, table[column])) for column in pinned["columns"]} == pinned["columns"]
    phiq.save_design(design, tmp_path / path.name)
    assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_a_network_gives_a_node_the_design_that_it_did(tmp_path):
    door = phiq.generate(STORED / "batched.json", tmp_path).nodes["door"]
    assert (door / "design.json").read_bytes() == (STORED / "node.json").read_bytes()


@pytest.mark.parametrize("name", FUSED)
def test_recorded_packets_are_fused_as_they_were(name):
    pinned = FUSED[name]
    fusing = phiq.fuse(STORED / f"{name}.json", stream=io.BytesIO((STORED / f"{name}.packets.jsonl").read_bytes()))
    periods = [[each.time, each.decision, each.score, each.symbols, each.missing] for each in fusing]
    assert json.loads(json.dumps(periods)) == pinned["periods"]
    assert {key: getattr(fusing.counts, key) for key in pinned["counts"]} == pinned["counts"]


def test_recorded_sites_are_fused_as_they_were():
    with (LATER / "sites.packets.jsonl").open("rb") as stream:
        fused = list(phiq.fuse(LATER / "window_network.json", stream=stream, sites=LATER / "sites.csv"))
    pinned = map(json.loads, (LATER / "sites.fused.jsonl").read_text().splitlines())
    assert [(each.site, *each) for each in fused] == [tuple(line.values())[:6] for line in pinned]


@pytest.mark.platformio
def test_a_released_windowed_node_still_passes(tmp_path):
    verdict = phiq.verify(shutil.copytree(LATER / "node", tmp_path / "node"), data=LATER / "rooms.csv")
    assert verdict.passed and verdict.streamed_samples and verdict.live_samples


@pytest.mark.platformio
@pytest.mark.parametrize("firmware", ["released", "generated again"])
def test_a_loaded_design_and_its_units_fit_still_hold(tmp_path, firmware):
    project = shutil.copytree(LATER / "loadable", tmp_path / "project")
    if firmware == "generated again":
        phiq.generate(LATER / "loadable" / "built-in.json", project, loadable=True, drift=True)
        shutil.copy(LATER / "loadable" / "design.json", project)
    (project / "store.bin").write_bytes(bytes.fromhex((LATER / "loadable.store.hex").read_text()))
    verdict = phiq.verify(project, require_calibration=True)
    assert (verdict.passed, verdict.unit) == (True, "SN2")
    assert verdict.design_hash == phiq.load_design(LATER / "loadable" / "design.json").hash
    assert [(unit.unit, unit.passed) for unit in phiq.fleet(project)] == [("SN2", True)]


@pytest.mark.platformio
def test_a_released_project_still_builds_and_passes(tmp_path):
    project = shutil.copytree(STORED / "project", tmp_path / "project")
    (project / "store.bin").write_bytes(bytes.fromhex((STORED / "store.hex").read_text()))
    verdict = phiq.verify(project, data=STORED / "log.csv")
    assert (verdict.passed, verdict.unit, verdict.design_hash) == (True, "SN1", "1c61231a")


def test_a_released_manifest_still_tells_our_files_from_the_users(tmp_path):
    project = shutil.copytree(STORED / "project", tmp_path / "project")
    (project / "src" / "sensors.c").write_text("/* mine */\n")
    phiq.generate(STORED / "single.json", project, force=True)
    assert ANSWERS[STORED / "single.json"]["hash"] in (project / "lib" / "mote" / "mote.h").read_text()
    assert (project / "src" / "sensors.c").read_text() == "/* mine */\n"
