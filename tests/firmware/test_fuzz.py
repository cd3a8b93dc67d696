"""The device's parser and commands under libFuzzer, ASan and UBSan. `make fuzz` runs it for ten minutes."""

import re
import subprocess

import phiq
from phiq.core.model.rules import Debounce
from support import CODE_TYPES, ROOT, fuzz_effort, random_design


def test_the_agent_survives_fuzzing(tmp_path):
    design = random_design(5, CODE_TYPES[3], "pairs").replace(debounce=Debounce(needed=2, window=3))
    phiq.generate(design, tmp_path, calibration=True)
    sources = [
        ROOT / "tests" / "firmware" / "fuzz_agent.c",
        "src/hil.c",
        "src/phiq_live.c",
        *tmp_path.glob("lib/*/*.c"),
    ]
    flags = ["-g", "-O1", "-Wall", "-Werror", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["clang", *flags, "-Isrc", "-Ilib/mote", "-Ilib/phiq_agent", *sources], cwd=tmp_path, check=True)
    done = subprocess.run(
        ["./a.out", *fuzz_effort(150_000), "-max_len=1024", "-print_coverage=1"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-4000:]
    print(*re.findall(r"^Done .*", done.stderr, re.MULTILINE))
    assert all(
        re.search(f"^COVERED_FUNC: .* {name} ", done.stderr, re.MULTILINE) for name in ("mote_step", "serve_live")
    )
