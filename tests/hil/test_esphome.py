"""The component, running in ESPHome's host platform. `make toolchains` installs ESPHome."""

import json
import os
import re
import subprocess
import tty
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import waveforms

import phiq
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.labels import Labels
from phiq.core.model.rules import Debounce
from phiq.firmware.toolchain.esphome import command
from support import cli


def write_history(path):
    """As Home Assistant saves it: an entity at a time, with the label written only when it changes."""
    rng, times = np.random.default_rng(0), pd.date_range("2025-03-04", periods=360, freq="min")
    running = np.arange(len(times)) // 30 % 2
    states = {
        "binary_sensor.shower": pd.Series(np.where(running, "on", "off"), times)[::30],
        "sensor.bathroom_humidity": pd.Series(rng.normal(45 + 30 * running, 3).round(1), times),
    }
    rows = [(name, state, f"{time.isoformat()}.000Z") for name, own in states.items() for time, state in own.items()]
    pd.DataFrame(rows, columns=["entity_id", "state", "last_changed"]).to_csv(path, index=False)
    return path


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_a_history_file_becomes_a_component_in_one_run(tmp_path):
    out, history = tmp_path / "out", write_history(tmp_path / "history.csv")
    done = cli("run", history, "--label", "binary_sensor.shower", "--framework", "esphome", "-o", out, "--json")
    assert done.code == 0, done.err + done.out
    verdict = json.loads(done.out)["hil"]
    assert (verdict["passed"], verdict["checked"], verdict["log_rows"]) == (True, "node", 360)
    config = subprocess.run(["esphome", "config", out / "mote.yaml"], capture_output=True, text=True, check=False)
    assert config.returncode == 0, config.stdout
    assert "board: esp32dev" in config.stdout
    assert "entity_id: sensor.bathroom_humidity" in config.stdout

    threshold = phiq.load_design(out / "design.json").channels[0].cuts[0]
    library = out / "components" / "mote" / "mote.c"
    library.write_text(re.sub(rf"\b{threshold}\b", str(threshold + 1), library.read_text()))
    done = cli("hil", out)
    assert (done.code, "DISAGREES" in done.out) == (1, True), done.err + done.out


def awkward_design():
    """Three classes, debounced, that can do without a sensor; with text that YAML, Python and C++ must all keep."""
    scale = Scale(gain=10, low=-400, high=1200, missing=32767)
    inputs = [
        Input(name="NO", unit="°C", scale=scale),
        Input(name='${x} "\\ */\u2028 #: 🔥', unit='$y"\\🔥', scale=scale),
    ]
    channels = [Channel.raw(each, [200, 600, 32767], range(4)) for each in inputs]
    tables = [Table(channels=[c], scores=[-3, -9, 4 + c, 1, 2, 8, 0, 0]) for c in (0, 1)]
    labels = Labels.of("state", [["unknown"], ['a,"b"??/°'], ["%s\\"]])
    fusion, rule = Fusion(bias=(0, 0), tables=tables), Debounce(needed=2, window=3)
    return Design(name="Alarm", labels=labels, channels=channels, fusion=fusion, rule=rule)


# Each is switched on by a variable, so that one build has them all.
FAULTS = {
    "offset": ("+ input.offset, code", "+ (FAULT ? 0 : input.offset), code", "decision"),
    "stale": ("reading.age_ms <= input.stale_ms", "reading.age_ms <= input.stale_ms + FAULT", "decision"),
    "nan": ("reading->value = value;", "if (!(FAULT && std::isnan(value))) reading->value = value;", "decision"),
    "hold": (
        "!phiq_fault_holds(&fault_state, health)",
        "(FAULT || !phiq_fault_holds(&fault_state, health))",
        "decision",
    ),
    "fault": ("publish_state(failed != PHIQ_NO_FAULT)", "publish_state(!FAULT && failed != PHIQ_NO_FAULT)", "fault"),
    "label": ("CLASS_LABELS[this->shown_]", "CLASS_LABELS[FAULT ? 0 : this->shown_]", "decision"),
    "start": ("if (!all_reported &&", "if (!FAULT && !all_reported &&", "period"),
    "clock": ("this->pass_time_(elapsed);", "this->pass_time_(FAULT ? 0 : elapsed);", "period"),
}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    phiq.generate(awkward_design(), out := tmp_path_factory.mktemp("awkward"), framework="esphome", optimize="size")
    for name, (old, new, _) in FAULTS.items():
        switched = re.sub(r"\bFAULT\b", f'!!getenv("FAULT_{name}")', new)
        edit(out / "components" / "Alarm" / "phiq_component.cpp", old, switched)
    return out


@contextmanager
def on_a_port(project):
    device, host = os.openpty()
    tty.setraw(host)
    with subprocess.Popen(command(phiq.build(project).elf), stdin=device, stdout=device) as process:
        try:
            yield os.ttyname(host)
        finally:
            process.kill()
            os.close(device)
            os.close(host)


def test_it_is_checked_through_a_port_and_each_planted_fault_fails(awkward, monkeypatch):
    assert '"unknown (class)"' in (awkward / "components/Alarm/phiq_component.cpp").read_text()
    with on_a_port(awkward) as port:
        verdict = phiq.verify(awkward, port=port)
        assert (verdict.passed, verdict.device, verdict.stages) == (True, "port", ("live",)), verdict.failures
        assert "have no reading just now" in verdict.warnings[0]  # so the played readings did not stay
        assert cli("hil", awkward, "--port", port, "--only", "edges").code == 0
    for name, (_, _, part) in FAULTS.items():
        with monkeypatch.context() as patched:
            patched.setenv(f"FAULT_{name}", "1")
            assert [each.part for each in phiq.verify(awkward, only="live").failures] == [part], name


def test_a_window_is_played_sample_by_sample(tmp_path):
    inputs = waveforms.inputs_of()
    features = list(waveforms.every_feature(inputs, waveforms.window_for(inputs, 16, 8, rate=30)))[:4]
    design = waveforms.design_of(features, classes=2)
    phiq.generate(design.replace(setup=design.setup.replace(on_fault="alarm")), tmp_path, framework="esphome")
    verdict = phiq.verify(tmp_path)
    assert verdict.passed, verdict.failures
    assert min(verdict.streamed_samples, verdict.live_samples) > 100
