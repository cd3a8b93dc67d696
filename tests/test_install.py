"""phiq installed as users install it, and run away from the checkout."""

import json
import os
import subprocess
import sys

from support import ROOT


def tool(*args):
    subprocess.run([sys.executable, "-m", *map(str, args)], check=True)


def files(package):
    return {each.relative_to(package) for each in package.rglob("*")}


def test_the_wheel_passes_the_demo_and_git_installs_the_same_files(tmp_path):
    venv, from_git = tmp_path / "venv", tmp_path / "git"
    tool("build", "--installer", "uv", "--outdir", tmp_path / "dist", ROOT)  # it builds the wheel from the sdist
    tool("uv", "venv", "--quiet", "--python", sys.executable, venv)
    install = ["uv", "pip", "install", "--quiet", "--python", venv]
    tool(*install, "--constraint", ROOT / "requirements.lock", *tmp_path.glob("dist/*.whl"))
    tool(*install, "--no-deps", "--target", from_git, f"git+{ROOT.as_uri()}")
    assert files(from_git / "phiq") == files(next(venv.glob("lib/*/site-packages/phiq")))
    environment = {**os.environ, "PHIQ_CACHE_DIR": str(tmp_path / "cache")}
    output = subprocess.check_output([venv / "bin" / "phiq", "demo", "--json"], cwd=tmp_path, env=environment)
    checked = json.loads(output)["hil"]
    assert (checked["mismatches"], checked["device"]) == (0, "host")
    assert checked["vectors"] > 1000
