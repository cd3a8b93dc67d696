"""The device's parser and commands under libFuzzer, ASan and UBSan. `make fuzz` runs it for ten minutes."""

import re
import subprocess

import pytest

import phiq
from phiq.core.model.rules import Debounce
from phiq.core.model.setup import Setup
from phiq.hil.transport.session import Command
from support import CODE_TYPES, ROOT, fuzz_effort, random_design


@pytest.mark.parametrize("lock", [False, True])
def test_the_agent_survives_fuzzing(tmp_path, lock):
    design = random_design(5, CODE_TYPES[3], "pairs").replace(rule=Debounce(needed=2, window=3))
    phiq.generate(design.replace(setup=Setup(lock=lock)), tmp_path, calibration=True)
    sources = [
        ROOT / "tests" / "firmware" / "fuzz_agent.c",
        "src/hil.c",
        "src/phiq_live.c",
        *tmp_path.glob("src/phiq_lock.c"),
        *tmp_path.glob("lib/*/*.c"),
    ]
    flags = ["-g", "-O1", "-Wall", "-Werror", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["clang", *flags, "-Isrc", "-Ilib/mote", "-Ilib/phiq_agent", *sources], cwd=tmp_path, check=True)
    (tmp_path / "corpus").mkdir()
    for kind in Command:  # each request, from a host that has greeted or unlocked the node, and from one that has not
        for size in (0, 6, 7, 2 * len(design.inputs)):
            request = bytes([0, 3 + size, kind, 3 if lock else 1, 0]) + bytes(size)
            (tmp_path / "corpus" / f"{kind}-{size}").write_bytes(b"\2\0" + request)
            (tmp_path / "corpus" / f"{kind}-{size}-outside").write_bytes(request)
    done = subprocess.run(
        ["./a.out", *fuzz_effort(4_000 if lock else 150_000), "-max_len=1024", "-print_coverage=1", "corpus"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-4000:]
    print(*re.findall(r"^Done .*", done.stderr, re.MULTILINE))
    for name in ("mote_step", "serve_live", *(("phiq_lock_write", "receive_some") if lock else ())):
        assert re.search(f"^COVERED_FUNC: .* {name} ", done.stderr, re.MULTILINE), name
