"""Generating and building projects: whose files are whose, and what each failure says."""

import json
import shutil

import pytest

import phiq
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from support import cli, random_design

pytestmark = pytest.mark.platformio


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_same_design_gives_the_same_bytes(tmp_path):
    for folder in "ab":
        phiq.generate(random_design(1), tmp_path / folder, board="uno")
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")


def test_a_redesign_replaces_our_files_and_keeps_the_users(tmp_path):
    phiq.generate(random_design(1, name="old"), tmp_path)
    (tmp_path / "src" / "mine.c").write_text("int mine;\n")
    with (tmp_path / "platformio.ini").open("a") as ini:
        ini.write("; mine\n")
    phiq.generate(random_design(2, name="new"), tmp_path)
    assert not (tmp_path / "lib" / "old").exists()
    assert (tmp_path / "src" / "mine.c").exists() and "; mine" in (tmp_path / "platformio.ini").read_text()


@pytest.mark.parametrize("ours", [True, False])
def test_an_edited_or_foreign_file_stops_generation_with_nothing_changed(tmp_path, ours):
    if ours:
        phiq.generate(random_design(1), tmp_path)
    (tmp_path / "lib" / "mote").mkdir(parents=True, exist_ok=True)
    (tmp_path / "lib" / "mote" / "mote.c").write_text("/* mine */\n")
    before = snapshot(tmp_path)
    with pytest.raises(phiq.InputError, match=r"mote\.c"):
        phiq.generate(random_design(2), tmp_path)
    assert snapshot(tmp_path) == before


def test_generating_again_finishes_an_interrupted_update(tmp_path):
    for seed, folder in enumerate(("half", "next", "last")):
        phiq.generate(random_design(seed), tmp_path / folder)
    shutil.copy(tmp_path / "next" / ".phiq.json", tmp_path / "half" / ".phiq-unfinished.json")
    shutil.copy(tmp_path / "next" / "lib" / "mote" / "mote.c", tmp_path / "half" / "lib" / "mote")
    assert "was interrupted" in cli("build", tmp_path / "half").err
    phiq.generate(random_design(2), tmp_path / "half")
    assert snapshot(tmp_path / "half") == snapshot(tmp_path / "last")


def test_a_build_works_in_any_folder_and_leaves_the_users_platformio_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("PLATFORMIO_CORE_DIR", str(tmp_path / "theirs"))
    phiq.generate(random_design(1), tmp_path / "a $5 project", board="uno")
    built = json.loads(cli("build", tmp_path / "a $5 project", "--json").out)
    assert 500 < built["flash_bytes"] < 8000 and 0 < built["ram_bytes"] < 512
    assert built["elf"].endswith("firmware.elf")
    assert not (tmp_path / "theirs").exists()


def test_a_missing_compiler_exits_3_and_says_how_to_get_it(tmp_path, monkeypatch):
    phiq.generate(random_design(1), tmp_path, board="uno")
    monkeypatch.setattr(shutil, "which", lambda _: None)
    done = cli("build", tmp_path, "--toolchain", "system")
    assert done.code == 3 and "apt install gcc-avr" in done.err


def test_a_compile_error_is_shown(tmp_path):
    phiq.generate(random_design(1), tmp_path)
    (tmp_path / "src" / "mine.c").write_text("int broken(void) { return nothing; }\n")
    done = cli("build", tmp_path)
    assert done.code == 3 and "mine.c:1" in done.err


def test_a_design_too_big_for_the_board_is_refused_with_its_sizes(tmp_path):
    channels = [Channel.raw(Input(name=n, scale=Scale(low=0, high=255)), range(1, 126), range(126)) for n in "ab"]
    table = Table(channels=[0, 1], scores=range(126 * 126))
    design = Design(name="big", channels=channels, fusion=Fusion(bias=[0], tables=[table]))
    phiq.generate(design, tmp_path, board="uno")
    done = cli("build", tmp_path)
    assert done.code == 2 and "32,256 B of flash" in done.err


def test_flashing_a_dead_port_exits_3(tmp_path):
    phiq.generate(random_design(1), tmp_path, board="uno")
    done = cli("flash", tmp_path, "--port", tmp_path / "ttyUSB9")
    assert done.code == 3 and "no such port" in done.err
