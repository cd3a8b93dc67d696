"""A reboot and a run of lost packets are told apart, in the gateway and in the C centre alike."""

import subprocess

import pytest

import phiq
from phiq.core.formats import packets
from phiq.hil.gateway.centre import Gateway
from support import node_program, random_network

MAIN = r"""
#include <stdio.h>
#include "net_centre.h"
int main(void) {
    static net_centre_t centre;
    uint8_t packet[NET_PACKET_SIZE];
    unsigned now, length;
    net_start(&centre, 0);
    while (scanf("%u %u", &now, &length) == 2) {
        for (unsigned i = 0; i < length && scanf("%hhu", packet + i); i++) {}
        while (net_poll(&centre, now) >= 0) {}
        net_receive(&centre, packet, (uint8_t)length, now);
    }
    printf("%u %u %u", centre.accepted, centre.lost, centre.reboots);
}
"""
# The last number before a gap, the gap in packets' times, the first number after it, and the lost packets and reboots.
GAPS = [
    (40_000, 5, 3, 0, 1),
    (40_000, 10_000, 3, 0, 1),
    (33_000, 600, 500, 0, 1),
    (65_500, 5, 3, 0, 1),
    (20_000, 5, 3, 0, 1),
    (65_530, 9, 3, 8, 0),
    (65_000, 1000, 514, 1049, 0),  # its clock is 5% fast
    (40_000, 25_539, 3, 25_538, 0),
    (100, 500, 600, 499, 0),
]


@pytest.mark.parametrize("batch", [1, 3])
def test_a_reboot_whose_first_packets_are_lost_is_one_reboot(tmp_path, batch):
    design = random_network(0, batch=batch)
    library, node = phiq.generate(design, tmp_path).library, node_program(design, 1)
    (library / "main.c").write_text(MAIN)
    subprocess.run(["cc", "-O1", *library.glob("*.c")], cwd=library, check=True)
    for before, gap, after, lost, reboots in GAPS:
        gateway, text = Gateway(design), ""
        for turn, sequence in [(1, before - 1), (2, before), (2 + gap, after), (3 + gap, after + 1)]:
            [(_, payload)], now = packets.send(node, [[1]] * batch, sequence), turn * batch * 1000 + 500
            list(gateway.due(now))
            gateway.receive(payload, now)
            text += " ".join(map(str, [now, len(payload), *payload])) + "\n"
        in_c = subprocess.check_output([library / "a.out"], input=text, text=True)
        counts = gateway.counts
        assert [counts.accepted, counts.lost, counts.reboots] == list(map(int, in_c.split())) == [4, lost, reboots]
