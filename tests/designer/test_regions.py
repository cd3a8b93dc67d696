"""A network's packets fit its LoRaWAN region."""

import json

import pytest

import phiq
from phiq.core.formats import packets
from phiq.core.formats.regions import PAYLOAD_LIMITS
from phiq.wording.airtime import lora_seconds
from support import ROOT

STORED = ROOT / "tests" / "stored"


def network(**options):
    nodes = {"room": {"channels": ["heat", "smoke"]}}
    return phiq.design(STORED / "1" / "log.csv", label="state", tune=False, nodes=nodes, **options)


@pytest.mark.parametrize("factor", range(7, 13))
def test_the_dwell_limits_are_the_most_that_400_ms_hold(factor):
    fitting = [size for size in range(1, 243) if lora_seconds(size, factor) <= 0.4]
    assert PAYLOAD_LIMITS["US915"].get(factor) == max(fitting, default=None)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"spreading_factor": 10}, 11),
        ({"spreading_factor": 10, "region": "us915"}, 11),
        ({"spreading_factor": 10, "region": "EU868"}, 51),
        ({"spreading_factor": 12}, 51),
        ({"spreading_factor": 9, "region": "EU868", "payload_bytes": 115}, 115),
    ],
)
def test_the_default_batch_fills_what_the_region_allows(options, size):
    design = network(**options)
    [layout], batch = packets.layouts(design), design.network.batch
    assert layout.size(batch) <= size < layout.size(batch + 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"spreading_factor": 12, "payload_bytes": 70}, "no `region`.* 51 bytes at SF12"),
        ({"spreading_factor": 12, "payload_bytes": 52, "region": "EU868"}, "EU868 allows 51 bytes"),
        ({"spreading_factor": 10, "payload_bytes": 51, "region": "AS923"}, "AS923 allows 11 bytes"),
        ({"spreading_factor": 10, "batch": 30, "region": "US915"}, "US915 allows 11 bytes"),
        ({"spreading_factor": 11, "region": "US915"}, "no uplinks at SF11"),
        ({"region": "Europe"}, "choose from EU868"),
    ],
)
def test_what_cannot_fit_is_refused(options, cause):
    with pytest.raises(phiq.InputError, match=cause):
        network(**options)


@pytest.mark.parametrize("name", ["1/batched.json", "2/window_network.json"])
def test_the_region_is_stored_outside_the_hash(tmp_path, name):
    design = phiq.load_design(STORED / name)
    phiq.save_design(design.replace(network=design.network.replace(region="EU868")), tmp_path / "d.json")
    again = phiq.load_design(tmp_path / "d.json")
    assert (again.network.region, again.hash) == ("EU868", json.loads((STORED / name).read_bytes())["hash"])
