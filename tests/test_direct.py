"""The tests' own quick builds are what PlatformIO would make."""

import pytest

import direct
import phiq
from phiq.firmware.project.folder import open_project
from phiq.firmware.toolchain.pio import run_pio
from phiq.firmware.toolchain.sizes import measure
from support import random_design


@pytest.mark.parametrize("board", ["uno", "microbit"])
def test_the_image_is_as_large_as_platformios_and_follows_a_header(tmp_path, board):
    phiq.generate(random_design(1), tmp_path, board=board)
    project = open_project(tmp_path)
    before = [measure(direct.run(project, "system").program) for _ in range(2)]
    with (tmp_path / "src" / "phiq_port.h").open("a") as header:
        header.write("#undef PHIQ_RX_BUFFER\n#define PHIQ_RX_BUFFER 32\n")
    ours, theirs = direct.run(project, "system").program, run_pio(project, "system").program
    assert ours != theirs and measure(ours) == measure(theirs) != before[1] == before[0]
