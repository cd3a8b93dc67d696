import json

import numpy as np
import pytest

from phiq.core import reference
from phiq.core.errors import InputError
from phiq.core.formats.design_file import design_text, load_design, save_design
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from support import FUSIONS, random_design, with_fusion, with_input

WINDOW = Channel.raw(Input(name="t", scale=Scale(low=-128, high=127)), (-10, 11), (1, 0, 1))
SMALL = Design(name="m", channels=(WINDOW,), fusion=Fusion(bias=[-2], tables=(Table(channels=(0,), scores=(2, 3)),)))


def test_a_code_on_a_threshold_goes_up_and_a_score_of_0_decides_0():
    answers = reference.answer(SMALL, np.array([[-11], [-10], [10], [11]]))
    assert answers.symbols.ravel().tolist() == [1, 0, 0, 1]
    assert answers.score.tolist() == [1, 0, 0, 1]
    assert answers.decision.tolist() == [1, 0, 0, 1]


def test_the_score_type_holds_every_partial_sum():
    tables = [Table(channels=(0,), scores=scores) for scores in [(100, 100), (100, 100), (-100, -100)]]
    assert SMALL.fusion.replace(tables=tables).score_type.bits == 16
    with pytest.raises(ValueError, match="32-bit"):
        with_fusion(SMALL, bias=[2**31 - 1])


@pytest.mark.parametrize("fusion", FUSIONS)
def test_a_design_file_round_trips(fusion, tmp_path):
    design = random_design(1, fusion=fusion)
    save_design(design, tmp_path / "new" / "design.json")
    assert load_design(tmp_path / "new" / "design.json") == design


def test_the_hash_follows_decisions_and_ignores_names():
    assert SMALL.replace(name="other", channels=[with_input(WINDOW, name="u", unit="V")]).hash == SMALL.hash
    assert with_fusion(SMALL, bias=[-1]).hash != SMALL.hash
    assert SMALL.replace(channels=[WINDOW.with_quantizer(thresholds=(-10, 12))]).hash != SMALL.hash


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:80], "not a design file"),
        (lambda text: "[]", "no format number"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "upgrade phiq"),
        (lambda text: text.replace("[-10, 11]", "[11, -10]"), "channels.0: thresholds must rise"),
        (lambda text: text.replace("[2, 3]", "[2]"), "table 0 needs 2 scores"),
        (lambda text: text.replace("[-10, 11]", "[-10, 12]"), "do not match its hash"),
        (lambda text: json.dumps({**json.loads(text), "name": "a b"}), "name: "),
    ],
)
def test_a_damaged_design_file_is_refused(damage, cause, tmp_path):
    (tmp_path / "d.json").write_text(damage(design_text(SMALL)))
    with pytest.raises(InputError, match=cause):
        load_design(tmp_path / "d.json")


def test_flags_win_over_a_spec_as_windows_saves_it(tmp_path):
    text = 'Label = 5\r\nbits = 3\r\ntotal-bits = 7\r\npositive = [1, 2]\r\nfusion = "Pairs"\r\n'
    (tmp_path / "phiq.toml").write_bytes(text.encode("utf-8-sig"))
    spec = load_spec(tmp_path / "phiq.toml", {"bits": 1, "total_bits": None, "ignore": "a, b"})
    assert (spec.label, spec.bits, spec.total_bits, spec.fusion) == ("5", 1, 7, "pairs")
    assert (spec.positive, spec.ignore) == (("1", "2"), ("a", "b"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("bitz = 2", "bitz: no such key"), ("bits = ", "not valid TOML"), ("channel.a.gain = 2", "range too")],
)
def test_a_bad_spec_is_refused(text, cause, tmp_path):
    (tmp_path / "phiq.toml").write_text(text)
    with pytest.raises(InputError, match=f"phiq.toml: .*{cause}"):
        load_spec(tmp_path / "phiq.toml", {})
