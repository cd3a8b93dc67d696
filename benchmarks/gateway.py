"""The gateway's speed on 100 simulated nodes, beside parsing the same lines as JSON and no more; and its memory."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import timed

import phiq
from phiq.core.formats import packets
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Table
from phiq.core.model.inputs import Scale
from phiq.core.model.network import Network, Node
from phiq.core.model.program import node_programs

NODES = 100
FUSE = """
import sys
from phiq.cli import main
try:
    main(["fuse", sys.argv[1]])
finally:
    print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1], file=sys.stderr)
"""
PARSE = "import json, sys\nfor line in sys.stdin: json.loads(line)"


def network(batch):
    scale, rng = Scale(low=0, high=1023, missing=65535), np.random.default_rng(0)
    return Design(
        name="field",
        channels=[
            Channel(name=f"s{k}", scale=scale, thresholds=[200, 500, 800, 65535], symbols=range(5))
            for k in range(NODES)
        ],
        bias=0,
        tables=[Table(channels=[k], scores=rng.integers(-50, 50, 5).tolist()) for k in range(NODES)],
        network=Network(nodes=[Node(name=f"n{k}", channels=[k]) for k in range(NODES)], batch=batch),
    )


def write_traffic(design, periods, path):
    """One reading a node a second, with a tenth of the packets lost."""
    rng, lines = np.random.default_rng(0), []
    for node in node_programs(design).values():
        phase = rng.random()
        for step, payload in packets.send(node, rng.integers(0, 4, (periods, 1)).tolist()):
            lines += [(round(1.8e9 + step + phase, 3), payload.hex())] * (rng.random() > 0.1)
    path.write_text("".join(json.dumps({"time": when, "payload": payload}) + "\n" for when, payload in sorted(lines)))


def run(script, folder):
    with (folder / "lines").open() as lines:
        command = [sys.executable, "-c", script, folder / "design.json"]
        return subprocess.run(
            command, stdin=lines, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        ).stderr


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for batch in (1, 10):
            phiq.save_design(design := network(batch), folder / "design.json")
            for periods in (2_000, 20_000):
                write_traffic(design, periods, folder / "lines")
                (seconds, said), (peer, _) = timed(lambda: run(FUSE, folder)), timed(lambda: run(PARSE, folder))
                print(
                    f"{batch} a packet, {periods:,} periods: {periods / seconds:,.0f} times real time with start-up, "
                    f"{seconds / peer:.1f} times the parsing alone; {int(said.split()[-1]) / 1000:.0f} MB at most"
                )


if __name__ == "__main__":
    main()
