"""A spec file as people type and save it."""

import numpy as np
import pytest

import phiq
from phiq.core.formats.spec_file import load_spec
from support import write_log

TEXT = '# Kitchen\nlabel = "state"\nbits = 3\n\n[channel.heat]\nunit = "°C"\n'


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace(" =", "\N{NO-BREAK SPACE}=").encode(),
    ],
    ids=["marked", "utf-16", "windows", "cr", "no-break"],
)
def test_it_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "phiq.toml").write_bytes(data)
    spec = load_spec(tmp_path / "phiq.toml", {})
    assert (spec.label, spec.bits, spec.channel["heat"].unit) == ("state", 3, "°C")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("miss_cost = 2\nmiss-cost = 3", "same option"),
        ("[channel.heat]\nbits = 1\n[channel.Heat]\nnoise = 2", "same channel"),
        ("bits = 2\nmiss_cost = 2,5", "line 2.*miss_cost = 2,5"),
        ("```toml\nbits = 2\n```", "```toml"),
        ("seed = " + "9" * 5000, "not valid TOML"),
        ("packet_loss = 10", "write 0.1 for 10%"),
        ("packet_loss = 0.95", "equal to 0.9; `phiq design --help-all`"),
        ("[nodes.a]\nchannels = 'x'\nbatch = 2", "nodes.a.batch: no such key; it belongs at the top"),
        ("[channel.x]\nsend_bits = 2", "belongs in a node's table"),
        ("[nodes.a]\nchannels = 'x'\nsend_bits = true", "from 1 to 6 bits.*network.md"),
    ],
    ids=["option", "channel", "comma", "fence", "huge", "percent", "share", "top", "node", "bits"],
)
def test_a_fault_is_named(tmp_path, text, cause):
    (tmp_path / "phiq.toml").write_text(text)
    with pytest.raises(phiq.InputError, match=cause):
        load_spec(tmp_path / "phiq.toml", {})


def test_a_channel_table_must_name_a_column_even_when_channels_is_set(tmp_path, caplog):
    fire, rng = np.arange(60) % 2, np.random.default_rng(0)
    log = write_log(tmp_path / "log.csv", heat=rng.normal(20 + 9 * fire), smoke=rng.normal(size=60), state=fire)
    options = {"label": "state", "channels": "heat", "tune": False}
    with pytest.raises(phiq.InputError, match=r"\[channel\.haet\]"):
        phiq.design(log, channel={"haet": {"bits": 1}}, **options)
    design = phiq.design(log, channel={"smoke": {"bits": 1}}, **options)
    (tmp_path / "phiq.toml").write_text('channels = ["heat"]\n[channel.haet]\npin = "A0"\n')
    phiq.generate(design, tmp_path / "fw", spec=tmp_path / "phiq.toml")
    assert "[channel.haet], but the channels are heat, so it is not used" in caplog.text
