"""Every command and Python example in the docs, a page at a time. A block that starts `# name.ext` is that file."""

import itertools
import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, nullcontext

import numpy as np
import pytest

import phiq
from phiq.api import designing
from phiq.core.formats import packets
from phiq.firmware.sensors.description import shipped_chips
from phiq.hil.targets.bus import Bus
from phiq.hil.targets.chips import emulated
from support import ROOT, cli, node_program, wired_design, write_log

PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```sh" in page.read_text()]
PORT, VIRTUAL_PORT = "/dev/ttyACM0", "/dev/pts/7"
SIZES = {"punch": 1.5}  # in g, by the label that is being recorded


_designs = {}


@pytest.fixture
def designs_made_once(monkeypatch):
    """Many pages begin with the same command. Its search is repeatable, so later pages reuse the result."""
    design_log = designing.design_log

    def remembered(log, spec, **how):
        key = log.readings.tobytes(), log.classes.tobytes(), repr((log, spec, how))
        if key not in _designs:
            _designs[key] = design_log(log, spec, **how), spec  # the spec is kept, since its repr may hold an address
        return _designs[key][0]

    monkeypatch.setattr(designing, "design_log", remembered)


def packet_lines(design_file):
    node = node_program(phiq.load_design(design_file), 0)
    sent = packets.send(node, [[0]] * 20)
    return "".join(json.dumps({"time": step, "payload": payload.hex()}) + "\n" for step, payload in sent)


def motion(size, line):
    """Each command records other noise, as a real sensor would."""
    rng = np.random.default_rng(list(line.encode()))
    return ({"ax": size * np.sin(k / 3) + rng.normal(0, 0.01), "az": 1} for k in itertools.count())


def run_block(text, board):
    """A command that ends in & is an emulator, which prints its port and lasts to the end of the block."""
    with ExitStack() as stack:
        port = VIRTUAL_PORT
        for line in text.splitlines():
            *words, last = shlex.split(line, comments=True)
            if last == "&":
                pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
                job = stack.enter_context(subprocess.Popen([sys.executable, "-m", *words], text=True, **pipes))
                stack.callback(job.terminate)
                port = job.stdout.readline().strip()
                assert port
            else:
                with board.paused() if board and PORT not in line else nullcontext():
                    run_line(line.replace(VIRTUAL_PORT, port), board)


def run_line(line, board):
    words = shlex.split(line.replace(PORT, board.port) if board else line, comments=True)
    if words[0] == "make":  # these tests run under one target, and test_install runs what the other does
        subprocess.run(["make", "--dry-run", "-C", ROOT, *words[1:]], check=True, capture_output=True)
    elif words[0] == "pytest":
        assert pytest.main(words[1:]) == 0
    elif "<" in words:
        command = [sys.executable, "-m", *words[:-2]]
        assert "decision" in subprocess.check_output(command, input=packet_lines(words[2]), text=True)
    else:
        if PORT in line and (words[1] in ("flash", "run") or {"--pins", "--sensors"} & {*words}):
            board.await_upload()
        if board and "--label" in words:
            board.imu.playing = motion(SIZES.get(words[words.index("--label") + 1], 0), line)
        done = cli(*words[1:])
        assert (words[0], done.code) == ("phiq", 0), done.err + done.out


@pytest.mark.usefixtures("designs_made_once")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    rng, fire, board = np.random.default_rng(0), np.arange(400) // 20 % 3 == 2, None
    for name in ("log.csv", "day.csv", "night.csv") if "night.csv" in page.read_text() else ("log.csv",):
        heat, smoke = (np.rint(rng.normal(base + 130 * fire, 60)).astype(int) for base in (400, 250))
        write_log(name, heat=heat, smoke=smoke, state=np.where(fire, "fire", "calm"))
    ppm = 6 + 3 * np.sin(np.arange(1200) / 40) + 2 * np.sin(np.arange(1200) / 17)
    write_log("sensor.csv", **{"time (s)": np.arange(1200), "cell": np.rint(rng.normal(200 * ppm**0.6, 2))})
    write_log("analyser.csv", **{"time (s)": np.arange(35, 1230, 10), "CO (ppm)": ppm[5::10].round(2)})
    if PORT in page.read_text():
        phiq.generate(wired_design(), "factory", board="uno")
        imu = emulated(shipped_chips()["mpu6050"])
        board = request.getfixturevalue("bench")(phiq.build("factory").elf, bus=Bus({0x68: imu}))
        board.imu = imu
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\w+\.\w+)\n", text):
            (tmp_path / named[1]).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            run_block(text, board)
        elif language == "yaml":  # a CI job, whose other steps install phiq and its tools
            run_block("\n".join(re.findall(r"- run: (phiq .*)", text)), board)


def test_links_lead_somewhere_and_the_api_is_as_listed():
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.is_file(), (page, target)
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
    table = (ROOT / "docs" / "development.md").read_text().split("| | Names |")[1].split("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) - {"hil"} == set(phiq.__all__)


def test_the_readme_lists_every_page_and_the_source_names_only_those():
    pages = {page.name for page in ROOT.glob("docs/*.md")}
    table = (ROOT / "README.md").read_text().partition("\n## Docs\n")[2]
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", table)) == pages
    for folder in ("src", "designer", "firmware", "hil", "templates"):
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in (".py", ".j2", ".c", ".h", ".cpp", ".toml"):
                assert set(re.findall(r"docs/([\w-]+\.md)", file.read_text("utf-8"))) <= pages, file
