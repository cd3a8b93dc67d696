"""Drift without labels: in logs, and in a node's own counts."""

import json
import re
import time

import numpy as np
import pytest
from scipy.signal import lfilter

import phiq
from phiq.core.reference.drift import Tally, edges_of
from phiq.designer.assessment.drift import findings
from phiq.firmware.project.folder import open_project
from phiq.hil.bench.counts import read_tally
from phiq.hil.targets.target import Target
from support import DATA, ROOT, cli, design, log_of, needs_data, write_log

DEVIATION = 60
KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(4, shape) / 2**0.5,
    "skewed": lambda rng, shape: rng.exponential(size=shape),
    "slow": lambda rng, shape: lfilter([0.6], [1, -0.8], rng.normal(size=shape), axis=0),
}


def draw(rng, rows, share, kind="normal"):
    """Events come in runs, and raise the three channels by 2.5, 1.5 and 0.7 standard deviations."""
    event = np.repeat(rng.random(rows // 10) < share, 10)
    return np.rint(1000 + DEVIATION * (KINDS[kind](rng, (rows, 3)) + np.outer(event, [2.5, 1.5, 0.7]))), event


def found(made, codes):
    tallies = [Tally.of(own.astype(int), edges) for own, edges in zip(codes.T, edges_of(made), strict=True)]
    return {each.channel: each.kind for each in findings(made, tallies)}


@pytest.mark.parametrize("kind", KINDS)
def test_faults_are_named_within_500_rows_and_events_are_not_faults(kind):
    rng = np.random.default_rng(0)
    made = design(log_of(*draw(rng, 3000, 0.2, kind)), assess=True, tune=False)
    false = sum(bool(found(made, draw(rng, 500, share, kind)[0])) for share in np.linspace(0, 1, 100))
    flagged = named = stuck = 0
    for trial in range(60):
        (codes, _), channel = draw(rng, 500, rng.uniform(0, 0.4), kind), trial % 3
        codes[:, channel] += 2 * DEVIATION * (-1) ** trial
        flagged += bool(blamed := found(made, codes))
        named += list(blamed) == [f"ch{channel}"]
        codes[:, channel] = 1000 + rng.integers(-1, 2, 500) * (trial % 2)
        stuck += found(made, codes) == {f"ch{channel}": "stuck"}
    print(f"{kind}: {false} of 100 false; of 60, {flagged} shifts flagged and {named} named, and {stuck} stuck")
    assert false <= 5 and stuck == 60 and named >= 57


def test_a_sensor_that_wanders_or_rests_as_it_did_in_the_log_is_not_blamed():
    rng, steps = np.random.default_rng(1), np.arange(12_000)
    codes, event = draw(rng, len(steps), 0.2)
    codes[:, 1] = np.rint(1000 + 200 * np.sin(steps / 400) + rng.normal(size=len(steps)))
    codes[:, 2] *= steps // 1000 % 2
    made = design(log_of(codes[:8000], event[:8000]), assess=True, tune=False, fusion="table")
    assert len(made.channels) == 3
    assert not any(found(made, codes[at : at + 500]) for at in range(8000, 11_500, 250))
    codes[:, 2] = 1000
    assert found(made, codes[-500:]) == {"ch2": "stuck"}
    codes[:, 2] = 0
    assert (found(made, codes[-1000:]), found(made, codes[-3000:])) == ({}, {"ch2": "stuck"})


def test_the_command_sees_a_fault_late_in_a_long_log(tmp_path):
    rng, names = np.random.default_rng(2), ("heat", "smoke", "damp")
    codes, event = draw(rng, 2000, 0.2)
    log = write_log(tmp_path / "log.csv", **dict(zip(names, codes.T, strict=True)), fire=event.astype(int))
    phiq.save_design(phiq.design(log, label="fire", tune=False), made := tmp_path / "d.json")
    assert "No drift" in cli("drift", made, log).out
    codes = draw(rng, 20_000, 0.05)[0]
    codes[-500:] += [150, 0, 900]
    done = cli("drift", made, write_log(tmp_path / "later.csv", **dict(zip(names, codes.T, strict=True))), "--json")
    kinds = {each["channel"]: each["kind"] for each in json.loads(done.out)["findings"]}
    assert (done.code, kinds) == (1, {"heat": "shifted", "damp": "out of range"})
    codes = draw(rng, 2000, 0.2)[0]
    codes[-600:, 1] = np.nan
    done = cli("drift", made, write_log(tmp_path / "later.csv", **dict(zip(names, codes.T, strict=True))))
    assert done.code == 1 and "\nsmoke is stuck: most of its latest readings are missing.\nCheck" in done.out
    assert "phiq design" in cli("drift", ROOT / "tests" / "stored" / "1" / "mote.json", log).err
    assert cli("drift", made).code == 2


def test_an_alarm_that_never_ends_is_found_and_each_decisions_share_is_shown(tmp_path):
    def saved(rows, share):
        codes, event = draw(rng, rows, share)
        return write_log(tmp_path / "log.csv", heat=codes[:, 0] + 200 * event, fire=event.astype(int))

    rng = np.random.default_rng(5)
    phiq.save_design(phiq.design(log := saved(2000, 0.2), label="fire", tune=False), made := tmp_path / "d.json")
    own = phiq.drift(made, log).shares
    assert [each.now for each in own] == [each.designed for each in own] == pytest.approx([0.8, 0.2], abs=0.05)
    assert phiq.drift(made, saved(1000, 0.8)).passed
    done = cli("drift", made, saved(1000, 1))
    assert done.code == 1 and "the alarm is on throughout" in done.out
    assert re.search(rf"\n1 +(99.\d|100.0)% +{own[1].designed:.1%}", done.out)
    assert phiq.drift(made, saved(60, 0.2)).passed
    (finding,) = phiq.drift(made, write_log(log, heat=[1000] * 60)).findings
    assert finding.kind == "stuck"


@pytest.mark.parametrize(("shift", "due"), [(0, []), (-60, ["gas"])])
def test_a_slow_sensor_is_found_shifted_within_the_range_of_its_events(shift, due, tmp_path):
    def saved(shift):
        steps, smell = np.arange(3000), np.arange(3000) // 250 % 3
        gas = 1000 + shift + 10 * np.sin(steps / 90) + (smell > 0) * (900 + 700 * np.sin(steps / 130))
        return write_log(tmp_path / "log.csv", gas=np.rint(gas), smell=smell.clip(max=1))

    made = phiq.design(saved(0), label="smell", tune=False)
    assert [each.channel for each in phiq.drift(made, saved(shift)).findings] == due


@needs_data
@pytest.mark.parametrize("channels", [None, "humd,no2"])
def test_the_office_is_not_like_the_kitchen(channels):
    kitchen, office = (DATA / "nose" / f"{site}.csv" for site in ("kitchen", "office"))
    made = phiq.design(kitchen, label="smell", negative="background", channels=channels)
    assert phiq.drift(made, kitchen).passed and not phiq.drift(made, office).passed


def test_an_uno_counts_as_python_does_and_keeps_it_through_a_reset(tmp_path, bench):
    rng, pins = np.random.default_rng(3), {f"ch{k}": {"pin": f"A{k}", "range": [0, 1023]} for k in range(3)}
    codes, event = draw(rng, 2000, 0.2)
    made = design(log_of(codes - 600, event), assess=True, tune=False, channel=pins, period_ms=10)
    phiq.generate(made, tmp_path, board="uno", drift=True)
    board = bench(phiq.build(tmp_path).elf)
    for k, code in enumerate((400, 20, 1000)):
        board("volts", k, -(-code * 5000 // 1023))
    board.run_for(3000)
    board("reset")
    result = phiq.drift(tmp_path, port=board.port)
    assert result.rows > 250 and [each.kind for each in result.findings] == ["stuck"] * 3
    with Target(open_project(tmp_path), board.port, None).connect() as device:
        for k, code in enumerate((400, 20, 1000)):
            own, due = read_tally(device, k, None), Tally.of(np.array([code]), edges_of(made)[k])
            assert (own.counts.argmax(), own.last, own.bounds.tolist()) == (
                due.counts.argmax(),
                code,
                due.bounds.tolist(),
            )


@pytest.mark.parametrize("options", [{"loadable": True}, {"calibration": True}])
def test_a_calibrated_units_counts_are_judged_by_its_fit(tmp_path, options):
    """Its sensors are far from nominal, and one is reversed."""
    rng, out = np.random.default_rng(4), tmp_path / "out"
    made = design(log_of(*draw(rng, 2000, 0.2)), assess=True, tune=False, period_ms=4)
    phiq.generate(made, out, drift=True, **options)
    rows = [f"ch{k},{x},{y}\n" for k in range(3) for x in (700, 1400) for y in [(x, 2050 - x, 1.1 * x)[k]]]
    (tmp_path / "p.csv").write_text("channel,reference,code\n" + "".join(rows))
    assert phiq.calibrate(out, unit="A", points=tmp_path / "p.csv").passed
    for shift, due in ((0, []), (150, ["ch1"])):
        codes = (draw(rng, 600, 0.2)[0] + [0, shift, 0]) * [1, -1, 1.1] + [0, 2050, 0]
        log = write_log(tmp_path / "raw.csv", **{f"ch{k}": own for k, own in enumerate(codes.round().T)})
        with phiq.emulate(out, data=log) as node:
            time.sleep(2)
            assert [each.channel for each in phiq.drift(out, port=node.port).findings] == due
