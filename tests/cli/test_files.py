"""No command loses a user's file, or leaves half of one, however the disk or the streams fail."""

import codecs
import json
import resource
import shutil
import signal
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import phiq
from phiq.core.files import read_bytes
from phiq.core.formats.calibration import load_calibration
from support import ROOT, cli, random_design, random_network, write_log

WRITERS = {
    "design": "design log.csv --label state --no-tune -o",
    "predict": "predict design.json log.csv -o",
    "report": "report design.json -o",
    "junit": "hil fw --no-live --only edges --junit",
    "transcript": "hil fw --no-live --only edges --transcript",
    "baseline": "hil fw --no-live --update-baseline --baseline",
}
USERS_FILES = {
    "day1.csv": "load,score,decision,label\n1,2,0,calm\n",
    "package.json": '{"format": 1, "name": "mine"}\n',
    "index.html": "<!DOCTYPE html>\n<title>Mine</title>\n",
    "pytest.xml": '<testsuites>\n  <testsuite name="pytest"/>\n</testsuites>\n',
    "notes.txt": "# Notes\n",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, full = tmp_path_factory.mktemp("made"), np.arange(60) % 2
    load = np.random.default_rng(0).normal(100_000 + 100_000 * full, 4000).astype(int)
    log = write_log(folder / "log.csv", load=load, state=np.where(full, "full", "normal"))
    phiq.save_design(phiq.design(log, label="state", positive="full", tune=False), folder / "design.json")
    phiq.generate(folder / "design.json", folder / "fw", calibration=True)
    return folder


@pytest.fixture
def here(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))


def shell(line):
    return subprocess.run(["sh", "-c", f'"$0" -m phiq {line}', sys.executable], capture_output=True, text=True)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def largest_file(size):
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_command_replaces_only_an_empty_file_or_its_own_kind_and_keeps_the_mode(here):
    for kind, command in WRITERS.items():
        Path(kind).touch(0o600)
        for _ in range(2):
            done = cli(*command.split(), kind)
            assert done.code == 0, done.err
        assert Path(kind).stat().st_size and Path(kind).stat().st_mode & 0o777 == 0o600
    for name, text in USERS_FILES.items():
        Path(name).write_text(text)
    for kind, command in WRITERS.items():
        for other in sorted({*WRITERS, *USERS_FILES} - {kind}):
            before, done = Path(other).read_bytes(), cli(*command.split(), other)
            assert done.code == 2 and f"error: {other}: " in done.err and Path(other).read_bytes() == before


def test_two_outputs_cannot_share_a_file(here):
    assert "cannot share" in cli("hil", "fw", "--junit", "out", "--transcript", "./out").err


def test_save_design_replaces_any_file(tmp_path):
    (tmp_path / "scratch").write_text("anything")
    phiq.save_design(random_design(1), tmp_path / "scratch")
    assert phiq.load_design(tmp_path / "scratch") == random_design(1)


def test_dev_stdout_gets_the_output_alone_and_is_appended_to(here):
    Path("all.csv").write_text("mine\n")
    assert "Wrote 60 rows" in shell("predict design.json log.csv -o /dev/stdout >> all.csv").stderr
    cli("predict", "design.json", "log.csv", "-o", "one.csv")
    assert Path("all.csv").read_text() == "mine\n" + Path("one.csv").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("line", ["boards --json > /dev/full", "--help > /dev/full", "--version >&-"])
def test_a_full_or_closed_standard_output_is_one_error(line):
    done = shell(line)
    assert done.returncode == 2 and done.stderr.startswith("error: standard output") and done.stderr.count("\n") == 1


@pytest.mark.parametrize("design", [random_design, random_network])
def test_a_generate_that_cannot_write_changes_nothing(tmp_path, design):
    first, second = design(1), design(2).replace(name="other")
    for _ in ("a new folder", "a project"):
        before = snapshot(tmp_path)
        with largest_file(3000), pytest.raises(phiq.InputError, match="cannot write"):
            phiq.generate(second, tmp_path / "fw")
        assert snapshot(tmp_path) == before
        phiq.generate(first, tmp_path / "fw")


def test_a_failure_in_the_last_node_leaves_the_whole_network(tmp_path, monkeypatch):
    last = [*phiq.generate(random_network(1), tmp_path).nodes.values()][-1]
    before, opened = snapshot(tmp_path), Path.open

    def full(path, mode="r", *args, **more):
        return opened(Path("/") if "r" not in mode and last / "lib" in path.parents else path, mode, *args, **more)

    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(phiq.InputError, match="cannot write"):
        phiq.generate(random_network(1).replace(name="other"), tmp_path)
    assert snapshot(tmp_path) == before


def test_a_generate_that_was_killed_is_not_built_nor_taken_for_edits(tmp_path, monkeypatch, caplog):
    phiq.generate(random_design(1), tmp_path)
    before, replace = snapshot(tmp_path), Path.replace

    def killed(draft, target):
        if target.name == ".phiq.json":
            raise KeyboardInterrupt
        replace(draft, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", killed)
        phiq.generate(random_design(2), tmp_path)
    with pytest.raises(phiq.InputError, match="interrupted"):
        phiq.build(tmp_path)
    phiq.generate(random_design(1), tmp_path)
    assert snapshot(tmp_path) == before and "kept your edits" not in caplog.text


def test_reading_takes_the_memory_of_the_file_and_not_of_the_limit(made):
    tracemalloc.start()
    read_bytes(made / "log.csv", 1 << 30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    with pytest.raises(phiq.InputError, match="over the limit"):
        read_bytes("/dev/zero", 2 << 20)


@pytest.mark.parametrize(("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")])
def test_json_opens_with_a_byte_order_mark(here, mark, encoding):
    record = Path(shutil.copy(ROOT / "tests" / "stored" / "1" / "calibration.json", "unit.json"))
    before = load_calibration(record), phiq.load_design("fw/design.json")
    for path in (record, Path("fw/design.json"), Path("fw/.phiq.json")):
        path.write_bytes(mark + path.read_text(encoding="utf-8").encode(encoding))
    assert (load_calibration(record), phiq.load_design("fw/design.json")) == before
    assert cli("generate", "design.json", "--calibration", "-o", "fw").code == 0


@pytest.mark.platformio
def test_a_project_builds_in_an_awkward_path(tmp_path):
    folder = tmp_path / 'Zoë\'s "$HOME" ${x}' / "f w"
    phiq.generate(random_design(1), folder, board="microbit")
    assert folder in phiq.build(folder).elf.parents
    assert list(tmp_path.iterdir()) == [folder.parent]


def calibrate(*pairs):
    Path("points.csv").write_text("channel,reference,code\n" + "".join(f"load,{x},{code}\n" for x, code in pairs))
    return cli("calibrate", "fw", "--unit", "u1", "--points", "points.csv", "--json")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pairs",
    [
        [(0, 10), (1e308, 900)],
        [(-1e308, 10), (1e308, 900)],
        [(0, 10), (1e-320, 900)],
        [(0, 10), (300000, 1e308)],
        [(0, 10), (300000, 1e20)],
        [(1e15, 10), (1e15 + 0.125, 900)],
    ],
)
def test_absurd_calibration_points_are_one_error(here, pairs):
    done = calibrate(*pairs)
    assert done.code == 2 and "error: load" in done.err and not Path("fw/units").exists()


def test_a_load_cell_with_negative_codes_is_told_to_be_signed_and_then_works(here):
    pairs = (0, 2000), (150000, -2998000), (300000, -5998000)
    said = calibrate(*pairs).err
    assert "must be signed" in said and "range = [-8388608, 8388607]" in said
    Path("phiq.toml").write_text("[channel.load]\nrange = [-8388608, 8388607]\n")
    design = phiq.design("log.csv", label="state", positive="full", tune=False, spec="phiq.toml")
    phiq.generate(design, "fw", calibration=True)
    done = calibrate(*pairs)
    assert done.code == 0, done.err
    [fitted] = json.loads(done.out)["record"]["channels"]
    assert fitted["falling"] and abs(fitted["thresholds"][0] - (2000 - 20 * design.channels[0].thresholds[0])) <= 20


def test_a_users_own_file_among_the_units_stops_calibration(here):
    Path("fw/units").mkdir()
    for name in ("fleet.csv", "u1.html"):
        Path("fw/units", name).write_text("mine\n")
        assert f"{name}: not overwritten" in calibrate((0, 10), (300000, 300010)).err
        Path("fw/units", name).unlink()
