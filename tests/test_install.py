"""phiq installed as users install it, and run away from the checkout."""

import json
import os
import subprocess
import sys

import pytest

from support import ROOT


def tool(*args):
    subprocess.run([sys.executable, "-m", *map(str, args)], check=True)


def wheel_from_sdist(folder):
    tool("build", "--installer", "uv", "--outdir", folder, ROOT)  # by default it builds the one from the other
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", [wheel_from_sdist, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_demo_passes(source, tmp_path):
    venv = tmp_path / "venv"
    tool("uv", "venv", "--quiet", "--python", sys.executable, venv)
    pins = ["--constraint", ROOT / "requirements.lock"]
    tool("uv", "pip", "install", "--quiet", "--python", venv, *pins, source(tmp_path / "dist"))
    environment = {**os.environ, "PHIQ_CACHE_DIR": str(tmp_path / "cache")}
    output = subprocess.check_output([venv / "bin" / "phiq", "demo", "--json"], cwd=tmp_path, env=environment)
    checked = json.loads(output)["hil"]
    assert (checked["mismatches"], checked["device"]) == (0, "host")
    assert checked["vectors"] > 1000
