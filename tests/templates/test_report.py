"""The report, as headless Chromium lays it out."""

import html
import json
import os
import re
import subprocess

import numpy as np
import pytest

import phiq
from support import cli, write_log

PROBE = """<script>addEventListener("load", () => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const spills = (e) => e.scrollWidth > e.clientWidth + 1;
    document.title = JSON.stringify({
        spills: [document.documentElement, ...all(".card")].filter(spills).length,
        narrowest: Math.min(...all(".card svg").map((e) => e.getBoundingClientRect().width)),
        cards: all(".card h3").map((e) => e.innerText),
        sections: all("h2").map((e) => e.innerText),
        scripts: all("script").length,
        fetched: all("[src], [href]").length,
        cells: all("table")[0].innerText,
    });
});</script>"""


def chromium(folder, page, *flags):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
    root = ["--no-sandbox"] * (os.geteuid() == 0)
    command = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        *quiet,
        *root,
        f"--user-data-dir={folder}/profile",
    ]
    return subprocess.run(
        [*command, *flags, page.as_uri()], capture_output=True, text=True, timeout=120, check=True
    ).stdout


@pytest.mark.parametrize("count", [10, 60])
def test_it_lays_out_on_screen_and_on_paper(tmp_path, count):
    rng, label = np.random.default_rng(0), np.arange(400) // 20 % 2
    names = ["<script>", "=1+1", "a very long name_" * 5 + " (°C)", *(f"s{k}" for k in range(count - 3))]
    log = write_log(tmp_path / "log.csv", **{name: rng.normal(label, 1).round(2) for name in names}, label=label)
    design = phiq.design(log, tune=False, fusion="pairs", bits=1)
    page = phiq.report(design, log, tmp_path / "report.html")
    probed = tmp_path / "probed.html"
    probed.write_text(re.sub("<meta http-equiv.*", PROBE, page.read_text()))
    seen = json.loads(
        html.unescape(
            re.search("<title>(.*)</title>", chromium(tmp_path, probed, "--window-size=800,600", "--dump-dom"))[1]
        )
    )
    assert (seen["spills"], seen["scripts"], seen["fetched"]) == (0, 1, 0) and seen["narrowest"] > 200
    assert sorted(seen["cards"]) == sorted(names)
    assert (seen["sections"][0], seen["sections"][-1]) == ("What to expect", "Method")
    assert "1\t{}\t{}".format(*design.made.held_out.confusion[1]) in seen["cells"]
    chromium(tmp_path, page, f"--print-to-pdf={tmp_path}/page.pdf")
    assert 1 < len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 3 + count // 9


def test_run_reports_on_the_chip_until_the_project_changes_and_spares_the_users_page(tmp_path):
    page = phiq.demo(tmp_path, board="uno").report
    assert "cycles at worst" in page.read_text() and "on an emulated uno, the firmware agreed" in page.read_text()
    phiq.generate(tmp_path / "design.json", tmp_path, optimize="size")
    assert cli("report", tmp_path / "design.json", "-o", page).code == 0
    assert "No firmware has been checked" in page.read_text()
    page.write_text("mine")
    assert phiq.demo(tmp_path).report is None and page.read_text() == "mine"
