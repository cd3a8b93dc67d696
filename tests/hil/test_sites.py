"""Many sites on one stream, and devices that claim one node."""

import io
import json
import tracemalloc
from collections import defaultdict, deque

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.core.formats import packets
from phiq.core.model.rules import Argmax, Cusum
from phiq.core.words import key
from support import as_printed, cli, node_program, random_network

DESIGN = random_network(0, batch=1)


def lines_of(device, periods, start=0.5, sequence=0, seed=0, design=DESIGN, node=1):
    """One device's, on a perfect link."""
    program = node_program(design, node)
    [layout] = packets.layouts(program.design)
    samples = np.random.default_rng(seed).integers(0, layout.missing, (periods, len(layout.missing))).tolist()
    named = {"device": device} if device else {}
    sent = packets.send(program, samples, sequence)
    return [{"time": start + step, **named, "payload": payload.hex()} for step, payload in sent]


def by_time(*streams):
    return sorted((line for lines in streams for line in lines), key=lambda line: line["time"])


def roughened(lines, seed):
    """Some are lost, some come twice, and some are overtaken."""
    rng = np.random.default_rng(seed)
    copies = [line for line in lines for _ in range(rng.choice(3, p=[0.1, 0.8, 0.1]))]
    return [{**line, "time": line["time"] + rng.choice([0, 2.2], p=[0.9, 0.1])} for line in copies]


def stream_of(lines):
    return io.BytesIO("".join(json.dumps(line) + "\n" for line in lines).encode())


def fuse(lines, design=DESIGN, **options):
    fusing, decided = phiq.fuse(design, stream=stream_of(lines), **options), defaultdict(list)
    for fused in fusing:
        decided[fused.site].append(fused)
    return decided, fusing


@pytest.fixture
def command(tmp_path, monkeypatch):
    def run(lines, *flags):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream_of(lines)))
        return cli("fuse", tmp_path / "d.json", *flags)

    phiq.save_design(DESIGN, tmp_path / "d.json")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return run


@pytest.mark.parametrize(
    ("sites", "batch", "silent", "rule"),
    [(100, 1, False, Cusum(offset=0, limit=90)), (5, 4, False, Argmax()), (5, 1, True, Argmax())],
)
def test_each_site_is_decided_as_if_alone(sites, batch, silent, rule):
    design, own = random_network(0, batch, silent).replace(rule=rule), {}
    for site in range(sites):  # they start at different times, and each node reboots
        spells = [
            lines_of(f"room-{site}-n{node}", 16, 0.37 * site + start, sequence, site + start, design, node)
            for node in range(3)
            for start, sequence in ((0, 700 * site % 65536), (20, 0))
        ]
        own[f"room-{site}"] = by_time(roughened(by_time(*spells), site))
    own["room-1"][20]["time"] += 500  # a wrong time, which must stay within its site
    arrivals = [(at / len(lines), line) for lines in own.values() for at, line in enumerate(lines)]
    mixed = [line for _, line in sorted(arrivals, key=lambda each: each[0])]
    decided, fusing = fuse(mixed, design, site_pattern="{site}-*")
    assert decided.keys() == own.keys()
    assert {fused.decision for each in decided.values() for fused in each} == {0, 1}
    for site, lines in own.items():
        alone, lone = fuse(lines, design)
        assert (decided[site], fusing.sites[site]) == (alone[None], lone.counts)
    assert fusing.counts.lost == sum(counts.lost for counts in fusing.sites.values()) > 0


def test_the_command_gives_each_sites_decisions_and_counts(command, tmp_path):
    (tmp_path / "sites.csv").write_text('device,site\nd1,"Hall ""A"""\nd2,lab\nd3,attic\n')
    hall, lab = lines_of("d1", 6), lines_of("D2", 9, seed=1)
    lines, flags = by_time(hall, lab[:4], lab[5:], lines_of("d9", 2)), ["--sites", tmp_path / "sites.csv"]
    done = command(lines, *flags)
    printed = [json.loads(line) for line in done.out.splitlines()]
    expected = [{"site": 'Hall "A"', **as_printed(each)} for each in fuse(hall)[0][None]]
    assert (done.code, [line for line in printed if line["site"] != "lab"]) == (0, expected)
    assert "'d9' is in no site" in done.err and "attic: never heard" in done.err
    counts = json.loads(command(lines, *flags, "--json").out)
    assert (counts["periods"], counts["accepted"], counts["no_site"]) == (15, 14, 2)
    own = {name: (each["periods"], each["alarms"], each["lost"]) for name, each in counts["sites"].items()}
    alarms = [sum(line["alarm"] for line in printed if line["site"] == name) for name in ('Hall "A"', "lab")]
    assert own == {'Hall "A"': (6, alarms[0], 0), "lab": (9, alarms[1], 1), "attic": (0, 0, 0)}


def test_a_decision_is_still_five_values_and_names_no_site_without_a_grouping(command):
    [fused] = fuse(lines_of("d1", 1))[0][None]
    assert fused._fields == ("time", "decision", "score", "symbols", "missing")
    assert command(lines_of("d1", 1)).out == json.dumps(as_printed(fused)) + "\n"


def test_two_devices_that_claim_one_node_are_an_error(command):
    done = command(by_time(lines_of("hall", 3), lines_of("lab", 3, start=0.6)))
    assert done.code == 2 and "'lab' and 'hall' both send as node b-2" in done.err and "--sites" in done.err


def test_so_are_two_rooms_files_joined_end_to_end():
    with pytest.raises(phiq.InputError, match="both send as node b-2"):
        fuse(lines_of("hall", 9) + lines_of("lab", 9))


@pytest.mark.parametrize("lead", [0, 1, 5, 40, 1000, 40_000, 65_530])
def test_with_no_ids_their_sequence_numbers_give_them_away(lead):
    lines = roughened(lines_of(None, 60, sequence=lead) + lines_of(None, 60, start=0.6, seed=1), lead)
    with pytest.raises(phiq.InputError, match="two devices send as node b-2"):
        fuse(by_time(lines))


@pytest.mark.parametrize("device", [None, "d1"])
def test_one_device_is_never_taken_for_two(device):
    for seed in range(10):  # it wraps, reboots often, and is also heard by a second receiver that lags
        rng, lines = np.random.default_rng(seed), lines_of(device, 50, sequence=65_500)
        for length in rng.choice([2, 10, 40, 80], 6).tolist():
            lines += lines_of(device, length, lines[-1]["time"] + rng.integers(1, 5), seed=len(lines))
        echo = [{**line, "time": line["time"] + seed} for line in lines]
        assert fuse(by_time(roughened(lines, seed), roughened(echo, seed + 1)))[1].counts.reboots


def test_a_device_may_be_replaced_and_come_back_from_repair():
    first = lines_of("old", 10)
    straggler = {**first[-1], "time": 11.7}
    lines = by_time(first, [straggler], lines_of("spare", 50, start=10.5), lines_of("old", 10, start=60.5))
    counts = fuse(lines)[1].counts
    assert (counts.accepted, counts.reboots, counts.late, counts.lost) == (70, 2, 1, 0)


def test_a_clash_in_one_site_blanks_that_node_while_it_lasts_and_spares_the_rest(command):
    lab = lines_of("lab-1", 40, seed=2)
    lines = by_time(lines_of("hall-1", 40), lines_of("hall-2", 10, start=5.6, seed=1), lab)
    decided, fusing = fuse(lines, site_pattern="{site}-*")
    assert [round(fused.time) for fused in decided["hall"] if "b-2" in fused.missing] == list(range(6, 25))
    assert decided["lab"] == fuse(lab)[0][None] and not fusing.sites["lab"].clashed
    done = command(lines, "--site-pattern", "{site}-*", "--json")
    assert (done.code, json.loads(done.out)["sites"]["hall"]["clashed"]) == (2, 28)
    assert done.err.count("both send as node b-2") == 1


def test_memory_grows_with_neither_time_nor_the_number_of_ids(monkeypatch):
    def peak(periods):
        lines = lines_of(None, periods)
        stream = stream_of({**line, "device": f"{site}{k}"} for k, line in enumerate(lines) for site in ("hall-", "x"))
        tracemalloc.start()
        try:
            deque(phiq.fuse(DESIGN, stream=stream, site_pattern="{site}-*"), 0)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The buffers are bounded, and these fill them sooner.
    for user in ("hil.gateway.sites", "hil.gateway.grouping"):
        monkeypatch.setattr(f"phiq.{user}.key", key.__wrapped__)
    monkeypatch.setattr("phiq.hil.gateway.sites.BURST", 16)
    monkeypatch.setattr("phiq.hil.gateway.inbox.LONGEST_LINE", 1024)
    peak(10)  # so that importing is not counted
    assert peak(3200) < peak(800) + 100_000


def test_sites_past_the_limit_are_refused_in_a_table_and_counted_in_a_stream(monkeypatch, caplog):
    with pytest.raises(phiq.InputError, match="limit of 10,000 sites"):
        fuse([], sites={f"d{k}": f"s{k}" for k in range(10_001)})
    monkeypatch.setattr("phiq.hil.gateway.sites.MOST_SITES", 2)
    decided, fusing = fuse([line for site in "abc" for line in lines_of(f"{site}-1", 3)], site_pattern="{site}-*")
    assert (list(decided), fusing.counts.no_site) == (["a", "b"], 3) and "'c-1' would pass the limit" in caplog.text


def sites_of(table, devices=("d1", "70B3D57ED0000001"), **options):
    return list(fuse([line for device in devices for line in lines_of(device, 1)], sites=table, **options)[0])


@pytest.mark.parametrize(
    "data",
    [
        "device,site\nd1,Café\n70B3D57ED0000001,lab".encode(),
        'Each device, by site\r\n\r\nSite;Notes;Device ID\r\nCafé;"a;b"; D1 \r\n;;\r\nlab;;70b3d57ed0000001'.encode(
            "cp1252"
        ),
        "device_id\tDevEUI\tsite\nd1\t\tCafé\n# spare\nd2\t70 B3 D5 7E D0 00 00 01\tlab\nd3\t\t\n".encode("utf-16"),
        "device to site\ndevice   site\nd1   Café\nd1  CAFÉ\n70:B3:D5:7E:D0:00:00:01   lab\n".encode(),
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, data):
    (tmp_path / "sites").write_bytes(data)
    assert sites_of(tmp_path / "sites") == ["Café", "lab"]


def test_a_table_may_be_a_workbook_and_comes_before_the_pattern(tmp_path):
    pd.DataFrame({"Device": ["hall-2", 7], "Site": ["porch", 101]}).to_excel(tmp_path / "sites.xlsx", index=False)
    found = sites_of(tmp_path / "sites.xlsx", ["hall-2", 7, "west-hall-1"], site_pattern="{site}-*")
    assert found == ["porch", "101", "west-hall"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("d1,hall\n", "no header names the columns device and site"),
        ("device,site\n", "puts no device in a site"),
        ("device,site\nd1,hall\nD1,lab\n", "line 3: 'D1' is in both 'hall' and 'lab'"),
        ("device,site\nd1,hall, east\n", "line 2: more cells than the header"),
        ("device,site\nhall-*,hall\n", "line 2: 'hall-*' is a pattern"),
        ("device,site\nd2,hall\n", "3 packets from devices in no site"),
    ],
)
def test_a_bad_table_is_refused(command, tmp_path, text, message):
    (tmp_path / "sites.csv").write_text(text)
    done = command(lines_of("d1", 3), "--sites", tmp_path / "sites.csv")
    assert done.code == 2 and message in done.err


def test_a_pattern_needs_a_place_for_the_site():
    with pytest.raises(phiq.InputError, match="in it once"):
        fuse([], site_pattern="hall-*")
