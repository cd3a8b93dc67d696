"""`phiq boards`: how far each way onto a board has been tested."""

import json

from phiq.firmware.boards.arduino import FAMILIES
from phiq.firmware.boards.routes import ROUTES
from support import ROOT, cli


def test_every_family_and_route_is_listed():
    listed = json.loads(cli("boards", "--json").out)
    assert {each["platform"] for each in listed["families"]} == {*FAMILIES, None}
    assert {each["framework"] for each in listed["families"]} == {"arduino", *ROUTES}
    assert listed["run_on_hardware"] is False


def test_the_table_fits_a_terminal_and_says_what_the_json_does():
    lines, listed = cli("boards").out.splitlines(), json.loads(cli("boards", "--json").out)
    assert lines[0] == "Nothing has run on a physical board." and max(map(len, lines)) < 80
    for each in listed["boards"] + listed["families"]:
        name = each.get("name") or each["platform"] or each["framework"]
        assert any(line.startswith(name) and f" {each['status']} " in line and each["on"] in line for line in lines)


def test_the_docs_give_the_version_of_each_core_that_was_compiled():
    page = (ROOT / "docs" / "platforms.md").read_text("utf-8")
    for each in json.loads(cli("boards", "--json").out)["families"]:
        if each["status"] == "compiled":
            assert all(f"| {core}" in page for core in each["on"].split(", ")), each
