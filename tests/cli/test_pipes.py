"""A command whose reader has gone, as after `| head`, ends quietly."""

import os
import subprocess
import sys

import pytest

from support import ROOT

STORED = ROOT / "tests" / "stored" / "1"
DESIGN, LOG = STORED / "mote.json", STORED / "log.csv"


def into_closed_pipe(*args, both=False):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe, (STORED / "batched.packets.jsonl").open("rb") as packets:
        command = [sys.executable, "-m", "phiq", *args]
        return subprocess.run(command, stdin=packets, stdout=pipe, stderr=pipe if both else subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    "args",
    [
        ["--help"],
        ["evaluate", DESIGN, LOG],
        ["predict", DESIGN, LOG, "-o", "/dev/stdout"],
        ["fuse", STORED / "batched.json"],
    ],
    ids=lambda args: args[0],
)
def test_a_closed_standard_output_is_no_error(args):
    done = into_closed_pipe(*args)
    said = [line for line in done.stderr.splitlines() if not line.endswith(" ...")]
    assert (done.returncode, said) == (141, [])


def test_a_closed_standard_error_is_not_taken_for_a_failed_check():
    assert into_closed_pipe("fuse", STORED / "batched.json", "--json", both=True).returncode == 141
    assert into_closed_pipe("fuse", "absent.json", both=True).returncode == 141
