"""The nodes' C, the centre's C and the decoder under Node.js, against Python."""

import json
import subprocess

import numpy as np
import pytest
from comparisons import with_comparisons

import phiq
from phiq.core import reference
from phiq.core.formats import packets
from phiq.core.model.program import program_of
from phiq.core.model.rules import Cusum, Debounce, Hysteresis
from phiq.hil.gateway.centre import Gateway
from support import node_program, random_network

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover"]
NODE = r"""
#include <stdio.h>
#include "NAME.h"
int main(void) {
    NAME_state_t state;
    NAME_code_t codes[UPPER_CHANNELS];
    NAME_init(&state, 0);
    for (int step = 0; fread(codes, sizeof codes, 1, stdin); step++) {
        const int length = NAME_step(&state, codes);
        for (int i = 0; i < length; i++) printf("%02x", state.packet[i]);
        if (length) printf(" %d\n", step);
    }
}
"""
CENTRE = r"""
#include <stdio.h>
#include <stdlib.h>
#include "net_centre.h"
int main(void) {
    static net_centre_t c;
    unsigned now, length;
    const unsigned start = 0u - 5000u; /* so that the clock wraps */
    net_start(&c, start);
    while (scanf("%u %u", &now, &length) == 2) {
        uint8_t *packet = malloc(length);
        for (unsigned i = 0; i < length && scanf("%hhu", packet + i); i++) {}
        for (int decision; (decision = net_poll(&c, start + now)) >= 0;) {
            printf("%d %d", decision, c.score);
            for (int i = 0; i < NET_CHANNELS; i++) printf(" %d", c.symbols[i]);
            puts("");
        }
        net_receive(&c, packet, (uint8_t)length, start + now);
        free(packet);
    }
    printf("%u %u %u %u %u %u %u\n", c.accepted, c.lost, c.late, c.repeated, c.reboots, c.other_design, c.damaged);
}
"""
CASES = {
    "batched": lambda: random_network(1, batch=7, rule=Cusum(offset=-3, limit=90)),
    "single": lambda: random_network(2, batch=1, rule=Debounce(needed=2, window=3)),
    "silent": lambda: random_network(3, silent=True),
    "classes": lambda: with_comparisons(random_network(4), width=3).replace(rule=Hysteresis(rise=60, fall=9)),
}


def program(library, main):
    (library / "main.c").write_text(main)
    subprocess.run(["cc", *STRICT, *SANITIZERS, *library.glob("*.c")], cwd=library, check=True)
    return library / "a.out"


def readings(rng, rows, channels):
    """Each sensor is often at its lowest, and fails now and then."""
    codes = rng.integers(0, 1024, (rows, channels)) * np.repeat(rng.random((rows // 10, 1)) < 0.6, 10, axis=0)
    return np.where(np.repeat(rng.random((rows // 5, channels)) < 0.05, 5, axis=0), 65535, codes)


def traffic(design, rng):
    """Every node's packets, some lost, repeated, delayed or damaged, with reboots and on clocks of their own."""
    found = []
    for number in range(3):
        node, start, pace = node_program(design, number), rng.uniform(0, 1000), rng.uniform(990, 1010)
        for life in range(3):
            symbols = reference.quantize(node.design, readings(rng, 400, len(node.design.channels))).tolist()
            for step, payload in packets.send(node, symbols):
                now, luck, spoilt = (
                    int(start + (life * 420 + step) * pace + rng.uniform(0, 200)),
                    rng.random(),
                    bytearray(payload),
                )
                spoilt[rng.integers(len(spoilt))] ^= 1 << rng.integers(8)
                found += [(now, payload)] * (luck > 0.15) + [(now + int(rng.integers(9000)), payload)] * (
                    0.1 < luck < 0.2
                )
                found += [(now, bytes(spoilt))] * (luck < 0.04) + [(now, payload[: rng.integers(len(payload))])] * (
                    luck > 0.97
                )
    return sorted(found)


@pytest.mark.parametrize("style", ["speed", "size"])
@pytest.mark.parametrize("case", CASES)
def test_nodes_send_what_the_reference_does(tmp_path, case, style):
    design = CASES[case]()
    for number, folder in enumerate(phiq.generate(design, tmp_path, optimize=style).nodes.values()):
        node = (sender := node_program(design, number)).design
        main = NODE.replace("NAME", node.name).replace("UPPER", node.name.upper())
        codes = readings(np.random.default_rng(number), 2000, len(node.channels))
        output = subprocess.check_output(
            [program(folder / "lib" / node.name, main)], input=codes.astype("<u2").tobytes()
        )
        expected = packets.send(sender, reference.quantize(node, codes).tolist())
        assert output.decode().splitlines() == [f"{payload.hex()} {step}" for step, payload in expected]
        assert "score" not in (folder / "lib" / node.name / f"{node.name}.c").read_text()


@pytest.mark.parametrize("case", CASES)
def test_the_centre_in_c_and_the_decoder_agree_with_the_gateway(tmp_path, case):
    design = CASES[case]()
    library, arrivals = phiq.generate(design, tmp_path).library, traffic(design, np.random.default_rng(0))
    gateway = Gateway(design)
    fused = list(gateway.advance(0))
    for now, payload in arrivals:
        fused += gateway.advance(now)
        gateway.receive(payload, now)
    text = "\n".join(" ".join(map(str, [now, len(payload), *payload])) for now, payload in arrivals)
    *lines, counts = subprocess.check_output([program(library, CENTRE)], input=text, text=True).splitlines()
    assert [list(map(int, line.split())) for line in lines] == [[f.decision, f.score, *f.symbols] for f in fused]
    assert list(map(int, counts.split())) == list(vars(gateway.counts).values()) and all(vars(gateway.counts).values())

    payloads = [list(payload) for _, payload in arrivals]
    call = (
        f"console.log(JSON.stringify({payloads}.map(function (b) {{ return decodeUplink({{bytes: b, fPort: 1}}); }})))"
    )
    decoded = json.loads(
        subprocess.check_output(["node"], input=(tmp_path / "decoder.js").read_text() + call, text=True)
    )
    tag, layouts = program_of(design).tag.to_bytes(2, "little"), packets.layouts(design)
    for (_, payload), result in zip(arrivals, decoded, strict=True):
        ours = len(payload) > 5 and payload[:2] == tag
        ours = ours and payload[2] % 128 < 3
        packet = ours and (layout := layouts[payload[2] % 128]).unpack(payload)
        assert ("data" in result, "errors" in result) == (bool(packet), not packet)
        if packet:
            samples = [[z if z < m else None for z, m in zip(s, layout.missing, strict=True)] for s in packet[1]]
            names = [design.channels[c].name for c in layout.node.channels]
            sequence = packets.HEAD.unpack_from(payload)[2]
            assert result["data"].pop("fault", False) == (payload[2] >= 128)
            assert list(result["data"].values()) == [layout.node.name, sequence, packet[0], names, samples]
