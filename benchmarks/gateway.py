"""The speed and memory of `phiq fuse` on simulated nodes, beside parsing the same lines as JSON and no more."""

import base64
import json
import resource
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from timing import timed

import phiq
from phiq.core.formats import packets
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.network import Network, Node
from phiq.core.model.program import node_programs
from phiq.core.model.rules import Argmax, Cusum

PEAK = 'print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1], file=sys.stderr)'
FUSE = f"""
import sys
from phiq.cli import main
try:
    main(["fuse", *sys.argv[1:]])
finally:
    {PEAK}
"""
PARSE = f"import json, sys\nfor line in sys.stdin: json.loads(line)\n{PEAK}"


def plain(when, payload, device):
    return {"time": when, **({"device": device} if device else {}), "payload": payload.hex()}


def stored(when, payload, device):
    """As the Storage Integration gives it, with a field mask that keeps only the payload."""
    ids = {"device_id": device, "application_ids": {"application_id": "field"}}
    time = datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")
    uplink = {"frm_payload": base64.b64encode(payload).decode()}
    return {"result": {"end_device_ids": ids, "received_at": time, "uplink_message": uplink}}


# Sites, nodes in each, samples a packet, periods, the rule and the form of a line.
CASES = [
    (1, 100, 1, 20_000, Argmax(), plain),
    (1, 100, 10, 20_000, Argmax(), plain),
    (100, 10, 1, 500, Argmax(), plain),
    (100, 10, 1, 2_000, Argmax(), plain),
    (100, 10, 1, 2_000, Cusum(offset=0, limit=500), plain),
    (100, 10, 1, 2_000, Argmax(), stored),
    (1_000, 10, 1, 200, Argmax(), plain),
]


def network(nodes, batch, rule):
    scale, rng = Scale(low=0, high=1023, missing=65535), np.random.default_rng(0)
    return Design(
        name="field",
        channels=[
            Channel.raw(Input(name=f"s{k}", scale=scale), [200, 500, 800, 65535], range(5)) for k in range(nodes)
        ],
        fusion=Fusion(
            bias=[0], tables=[Table(channels=[k], scores=rng.integers(-50, 50, 5).tolist()) for k in range(nodes)]
        ),
        network=Network(nodes=[Node(name=f"n{k}", channels=[k]) for k in range(nodes)], batch=batch),
    ).replace(rule=rule)


def write_traffic(design, sites, periods, form, path):
    """One reading a node a second, with a tenth of the packets lost. Returns the number of lines."""
    rng, lines = np.random.default_rng(0), []
    for name, node in node_programs(design).items():
        sent = list(packets.send(node, rng.integers(0, 4, (periods, 1)).tolist()))
        for site in range(sites):
            phase, device = rng.random(), f"site{site}-{name}" * (sites > 1)
            lines += [(round(1.8e9 + at + phase, 3), payload, device) for at, payload in sent if rng.random() > 0.1]
    with path.open("w") as file:
        file.writelines(json.dumps(form(*line)) + "\n" for line in sorted(lines))
    return len(lines)


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(folder, script, *args):
    """The better of two: its seconds, its seconds of CPU, and its megabytes."""

    def once():
        before = cpu_seconds()
        with (folder / "lines").open() as lines, (folder / "out").open("w") as out:
            command = [sys.executable, "-c", script, *args]
            seconds, done = timed(
                lambda: subprocess.run(command, stdin=lines, stdout=out, stderr=subprocess.PIPE, check=True)
            )
        return seconds, cpu_seconds() - before, int(done.stderr.split()[-1]) / 1000

    return min(once(), once())


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for sites, nodes, batch, periods, rule, form in CASES:
            phiq.save_design(design := network(nodes, batch, rule), folder / "design.json")
            lines = write_traffic(design, sites, periods, form, folder / "lines")
            flags = ["--site-pattern", "{site}-*"] * (sites > 1)
            seconds, cpu, megabytes = run(folder, FUSE, folder / "design.json", *flags)
            peer_seconds, peer_cpu, peer_megabytes = run(folder, PARSE)
            print(
                f"{sites:,} x {nodes} nodes, {batch} a packet, {periods:,} periods, {rule.name}, {form.__name__}: "
                f"{periods / seconds:,.0f} times real time and {lines / seconds:,.0f} lines a second with start-up "
                f"({lines / cpu:,.0f} a second of CPU), {megabytes:.0f} MB; beside parsing alone, "
                f"{seconds / peer_seconds:.1f} times the time, {cpu / peer_cpu:.1f} times the CPU "
                f"and {megabytes / peer_megabytes:.1f} times the memory",
                flush=True,
            )


if __name__ == "__main__":
    main()
