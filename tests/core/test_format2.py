"""Format 2 of design.json."""

import hashlib
import json

import pytest

import phiq
from phiq.core.formats.design_file import design_text
from phiq.core.model.program import node_programs, program_of
from phiq.core.model.rules import Argmax, Hysteresis
from support import ROOT, cli, random_network, wired_design

STORED = ROOT / "tests" / "stored"
RULE = Hysteresis(rise=2, fall=5, hold=3)


def documented_hash(path):
    """As docs/protocol.md defines it, from the file alone."""

    def without(entry, *keys):
        return {key: value for key, value in entry.items() if key not in keys}

    content = without(json.loads(path.read_bytes()), "hash", "name", "labels", "setup", "made")
    content["inputs"] = [without(each, "name", "unit", "pin") for each in content["inputs"]]
    if network := content.get("network"):
        nodes = [without(node, "name", "board") for node in network["nodes"]]
        content["network"] = without(network, "payload_bytes", "spreading_factor") | {"nodes": nodes}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:8]


def test_a_stored_file_keeps_its_hash_and_its_bytes():
    path = STORED / "2" / "hysteresis.json"
    design = phiq.load_design(path)
    assert design.hash == documented_hash(path) == "6f2eab2b"
    assert design_text(design) == path.read_text("utf-8")


@pytest.mark.parametrize("name", ["mote", "pairs", "dithered", "missing", "debounced", "cusum", "silent", "node"])
def test_it_holds_whatever_format_1_does_but_is_used_only_when_needed(name, tmp_path):
    old, path = phiq.load_design(STORED / "1" / f"{name}.json"), tmp_path / "design.json"
    phiq.save_design(new := old.replace(rule=RULE), path)
    assert phiq.load_design(path) == new
    assert json.loads(path.read_bytes())["format"] == 2 and new.hash == documented_hash(path)
    assert json.loads(design_text(new.replace(rule=old.rule)))["format"] == 1


def test_the_hash_follows_the_rule_and_not_the_names_or_pins():
    rules = [Argmax(), RULE, RULE.replace(rise=3), RULE.replace(fall=6), RULE.replace(hold=4)]
    assert len({wired_design(rule=rule).hash for rule in rules}) == 5
    assert wired_design("A2", None, rule=RULE).replace(name="other").hash == wired_design(rule=RULE).hash


def test_only_the_centre_of_a_network_needs_it():
    design = random_network(0, rule=RULE)
    assert program_of(design).design.format == 2
    assert {program.design.format for program in node_programs(design).values()} == {1}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"fall": 5', '"fall": 6', "do not match its hash"),
        ('"hold": 3', '"hold": 0', "damaged"),
        ('"inputs": [1]', '"inputs": [2]', "no input 2"),
        ('"inputs": [\n', '"inputs": [{"name": "x", "scale": {"low": 0, "high": 1}},\n', "damaged"),
        ('"hold": 3', '"hold": 3, "later": 1', "rule.later: no such key"),
        ('"quantizer"', '"later": 1, "quantizer"', "channels.0.later: no such key"),
        ('"kind": "raw"', '"kind": "wavelet"', "upgrade phiq"),
        ('"kind": "hysteresis"', '"kind": "other"', "upgrade phiq"),
        ('"fusion"', '"later": 1, "fusion"', "upgrade phiq"),
        ('"format": 2', '"format": 3', "upgrade phiq"),
        ('"format": 2', '"format": 1', "damaged"),
    ],
)
def test_a_changed_file_is_refused(old, new, message, tmp_path):
    text = design_text(wired_design(rule=RULE))
    assert old in text
    (tmp_path / "design.json").write_text(text.replace(old, new))
    refused = cli("generate", tmp_path / "design.json", "-o", tmp_path / "out")
    assert refused.code == 2 and message in " ".join(refused.err.split())


def places(value):
    """Yield each container in a JSON value with each of its keys, or with its first index."""
    for key in value if isinstance(value, dict) else range(len(value))[:1]:
        yield value, key
        if isinstance(value[key], dict | list) and key not in ("made", "setup"):
            yield from places(value[key])


@pytest.mark.parametrize("name", ["1/dithered", "1/node", "2/triggered", "2/summary"])
def test_a_wrong_type_anywhere_is_refused_or_changes_no_decision(name, tmp_path):
    content, path = json.loads((STORED / f"{name}.json").read_bytes()), tmp_path / "design.json"
    content.pop("made", None)
    stated, refused = content["hash"], 0
    for owner, key in list(places(content)):
        right = owner[key]
        for owner[key] in (None, [], {}, "x", 99):
            path.write_text(json.dumps(content))
            try:
                assert phiq.load_design(path).hash == stated
            except phiq.InputError:
                refused += 1
        owner[key] = right
    assert refused > 100
