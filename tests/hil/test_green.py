"""A green run must mean that the node works: each way in which it once did not, planted in a real project."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest

import phiq
from phiq.core.model.rules import Cusum, Debounce, Hysteresis
from phiq.core.model.setup import Budget, Setup
from phiq.firmware.project.folder import open_project
from phiq.hil.verify.header import definitions, wrong_constants
from phiq.hil.verify.sensor_code import unread_inputs
from support import ROOT, cli, random_network, several_sums, wired_design, with_fusion

STORED = ROOT / "tests" / "stored"
POWERED = Setup(period_ms=1000, low_power=True, power_pin="D7", settle_ms=200)


def plant(file, old, new):
    """`old` is a pattern."""
    text, count = re.subn(old, new, file.read_text())
    assert count
    file.write_text(text)


def write_read_sensor(folder, body, includes=""):
    head = '#include "phiq_node.h"\nvoid start_sensors(void) {}\nvolatile bool ready;\n'
    definition = f"bool read_sensor(uint8_t channel, phiq_code_t *code)\n{{\n(void)channel; (void)code;\n{body}\n}}\n"
    (folder / "src" / "sensors.c").write_text(includes + head + definition)


def hil(folder, *options):
    """The exit code, the JSON, and what became of each JUnit case."""
    done = cli("hil", folder, "--json", "--junit", folder / "j.xml", *options)
    cases = ElementTree.parse(folder / "j.xml").iter("testcase")
    return done.code, json.loads(done.out), {each.get("name"): each[0].tag if len(each) else "pass" for each in cases}


def test_the_node_passes_only_if_it_was_seen_to_work(tmp_path):
    phiq.generate(wired_design(), tmp_path)
    code, result, cases = hil(tmp_path)
    assert (code, result["checked"], set(cases.values())) == (0, "node", {"pass"}) and "node" in cases
    code, result, cases = hil(tmp_path, "--no-live")
    assert (code, result["checked"], cases["node"], cases["the running node"]) == (0, "library", "skipped", "skipped")
    phiq.generate(wired_design(None, None, setup=Setup(budget=Budget(cycles=1))), tmp_path)
    code, result, cases = hil(tmp_path)
    assert (code, result["checked"], cases["node"], cases["budget"]) == (0, "library", "skipped", "skipped")
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("skipped") == "3"
    assert "a check of the library" in cli("hil", tmp_path).out


def test_an_input_that_nothing_reads_fails_by_name(tmp_path):
    phiq.generate(wired_design("A0", None), tmp_path)
    for options in ([], ["--no-live"]):
        code, result, cases = hil(tmp_path, *options)
        assert (code, cases["node"]) == (1, "failure") and "nothing reads smoke," in result["failures"][0]["text"]


def test_a_redesign_that_adds_an_input_fails_until_it_is_read(tmp_path):
    design = wired_design(None, None)
    phiq.generate(
        with_fusion(design, tables=design.fusion.tables[:1], bias=[-1]).replace(channels=design.channels[:1]), tmp_path
    )
    plant(tmp_path / "src" / "sensors.c", r"/\* return .*", "return fire_from_float(channel, 700, code);")
    assert hil(tmp_path)[2]["node"] == "pass"
    phiq.generate(design, tmp_path)
    done = cli("hil", tmp_path)
    assert done.code == 1 and "nothing reads smoke," in done.out and "FIRE_CH_SMOKE" in done.out
    write_read_sensor(tmp_path, "*code = 1; return channel == FIRE_CH_HEAT || ready;")  # its sensor is absent
    code, result, cases = hil(tmp_path)
    assert (code, result["checked"], cases["node"]) == (0, "node", "skipped")


def test_a_network_with_some_nodes_wired_fails_for_the_others(tmp_path):
    made = phiq.generate(random_network(1).unwired(), tmp_path)
    assert phiq.verify(tmp_path, live=False).checked == "library"
    write_read_sensor(made.nodes["a"], "*code = 1; return true;")
    verdict = phiq.verify(tmp_path, live=False)
    assert [name for name, part in verdict.parts.items() if not part.passed] == ["b-2", "c"]


HEAT = "return fire_from_float(channel, heat(), code);"


@pytest.mark.parametrize(
    ("body", "unread"),
    [
        ("return false;", [0, 1]),
        (f"switch (channel) {{ case FIRE_CH_HEAT: {HEAT} default: break; }} return false;", [1]),
        (f"switch (channel) {{ case 0: {HEAT} case FIRE_CH_SMOKE: /* {HEAT} */ break; }} return false;", [1]),
        (f"switch (channel) {{ case FIRE_CH_HEAT: {HEAT} default: return false; }}", [1]),
        ("float v = 0.0f; switch (channel) { case 0: v = heat(); } return fire_from_float(channel, v, code);", [1]),
        (f"if (channel == FIRE_CH_HEAT) {{ {HEAT} }} return false;", [1]),
        (f"if (channel != FIRE_CH_HEAT) return false; {HEAT}", [1]),
        ("if (channel == FIRE_CH_HEAT) { *code = ok ? heat() : 0; return ok; } return false;", [1]),
        ("switch (channel) { case FIRE_CH_HEAT: if (ok) { *code = 1; } else { reset(); } return ok; } return 0;", [1]),
        (f"switch (channel) {{ case FIRE_CH_SMOKE: case FIRE_CH_HEAT: {HEAT} }} return false;", []),
        (f"switch (channel) {{ case FIRE_CH_HEAT: {HEAT} default: return smoke(code); }}", []),
        (f"switch (channel) {{ case FIRE_CH_HEAT: {HEAT} case FIRE_CH_SMOKE: break; }} return smoke(code);", []),
        (f"switch (channel) {{ case 0: {HEAT} case 1: break; default: return false; }} return smoke(code);", []),
        (f"switch (channel) {{ case FIRE_CH_HEAT: {HEAT} case MINE: return smoke(code); }} return false;", []),
        (f"if (channel == FIRE_CH_HEAT) {HEAT} return smoke(code);", []),
        (f"if (channel == FIRE_CH_HEAT) {HEAT} if (ready) {{ *code = smoke(); return true; }} return false;", []),
        (f"if (channel == FIRE_CH_HEAT) {HEAT} *code = smoke(); return ok;", []),
        ("if (channel == 0) v = heat(); else v = smoke(); return fire_from_float(channel, v, code);", []),
        ("return fire_from_float(channel, channel == 0 ? heat() : smoke(), code);", []),
        ("return ready && fire_from_float(channel, values[channel], code);", []),
        ("static float v; if (channel == 0) read_both(code, &v); return fire_from_float(channel, v, code);", []),
        (f"if (channel == FIRE_CH_HEAT || ready) {HEAT} return false;", []),
        (f"switch (channel) {{ case 0: {HEAT} default: if (ready) break; return false; }} return smoke(code);", []),
        ("return mine(channel, code);", []),
        (f"switch (mode) {{ case 0: return false; case 1: {HEAT} }} return false;", []),
        (f"do {{ if (!ready) break; return false; }} while (0); {HEAT}", []),
        (f"for (int i = 0; i < 3; i++) {{ if (channel == 0 && ready) {HEAT} }} return false;", [1]),
    ],
)
def test_an_input_counts_as_unread_only_where_the_source_leaves_no_doubt(tmp_path, body, unread):
    phiq.generate(wired_design(None, None), tmp_path)
    write_read_sensor(tmp_path, body)
    assert unread_inputs(open_project(tmp_path)) == unread


@pytest.mark.parametrize(
    ("low_power", "delay", "reading", "node"),
    [
        (False, 60, "true", "failure"),
        (True, 60, "true", "failure"),
        (True, 4, "true", "pass"),
        (False, 60, "false", "skipped"),
    ],
)
def test_a_read_sensor_that_overruns_the_period_fails(tmp_path, low_power, delay, reading, node):
    phiq.generate(wired_design("A0", None, setup=Setup(period_ms=10, low_power=low_power)), tmp_path, board="uno")
    write_read_sensor(tmp_path, f"_delay_ms({delay}); *code = 5; return {reading};", "#include <util/delay.h>\n")
    code, result, cases = hil(tmp_path, "--only", "live")
    assert (code, cases["node"]) == (node == "failure", node)
    assert all(re.search(r"takes (59|60)\.\d ms a sample", each["text"]) for each in result["failures"])


@pytest.mark.parametrize(
    ("old", "new", "title"),
    [
        (
            r"copy\(state, read, slot, .*",
            "copy(state, phiq_record_built_in, 0, 0);",
            "pair tables",
        ),
        (r"index \* levels \+", "index +", "pair tables"),
        (r"count \*= levels", "count = levels", "pair tables"),
        (r"(phiq_record_number\(at \+ .* size, )size", r"\1size > 2 ? 2 : size", "pair tables"),
        (r"(state->rule\[k\] = ).*", r"\1k == 0;", "pair tables"),
        ("sum < state->score", "sum > state->score", "normal modes"),
        (r"index \* width \+ column", "index + column", "normal modes"),
        (r"symbol >= \*\+\+at", "symbol > *++at", "pair tables and comparisons"),
        ("k < CAPACITY; k", "k < CAPACITY - 16; k", "parameters that fill"),
    ],
)
def test_a_loadable_image_must_run_designs_unlike_its_own(tmp_path, old, new, title):
    plant(phiq.generate(wired_design(), tmp_path, loadable=True).library / "fire.c", old, new)
    (failure,) = phiq.verify(tmp_path).failures
    assert failure.text.startswith(f"with a loaded design with {title}")


@pytest.mark.parametrize(
    ("design", "board"),
    [
        (wired_design(rule=Debounce(needed=2, window=3)), "uno"),
        (wired_design(rule=Hysteresis(rise=3, fall=2)), "host"),
        (wired_design(rule=Cusum(offset=0, limit=5)), "host"),
        (several_sums(1), "host"),
    ],
)
def test_a_right_loadable_image_runs_them_all(tmp_path, design, board):
    phiq.generate(design, tmp_path, board=board, loadable=True)
    verdict = phiq.verify(tmp_path)
    assert verdict.passed and not any("loaded design" in gap for gap in verdict.coverage.gaps), verdict.failures


@pytest.mark.parametrize(
    ("board", "period", "old", "new", "part"),
    [
        ("uno", 1000, r"phiq_port_sleep\(", "SET_ALARM(false); phiq_port_sleep(", "alarm pin"),
        ("uno", 600_000, r"phiq_port_sleep\(", "SET_ALARM(false); phiq_port_sleep(", "alarm pin"),
        ("uno", 250, r"phiq_port_sleep\(", "SET_ALARM(true); phiq_port_sleep(", "alarm pin"),
        ("host", 1000, r"(define SET_POWER.*, )\(on\)", r"\1!(on)", "power pin"),
        ("host", 1000, r"(define SET_POWER.*output\()", r"\g<1>2 ^ ", "power pin"),
        ("host", 1000, r"SET_POWER\(false\)", "SET_POWER(powered)", "power pin"),
        ("host", 1000, r"(define SETTLE_MS )\d+", r"\g<1>1", "power pin"),
        ("uno", 1000, r"(define SETTLE_MS )\d+", r"\g<1>1", "power pin"),  # only simavr shows when the ADC is read
    ],
)
def test_the_pins_of_a_low_power_node_are_watched_throughout(tmp_path, board, period, old, new, part):
    phiq.generate(wired_design(setup=POWERED.replace(period_ms=period)), tmp_path, board=board)
    plant(tmp_path / "src" / "main.c", old, new)
    assert [(each.stage, each.part) for each in phiq.verify(tmp_path, only="live").failures] == [("boot", part)]


def test_a_right_low_power_node_leaves_nothing_unchecked_on_simavr(tmp_path):
    design = wired_design(setup=POWERED.replace(power_pin="!D7"), rule=Debounce(needed=20, window=20))
    phiq.generate(design, tmp_path, board="uno")
    code, result, _ = hil(tmp_path)
    assert code == 0 and not [gap for gap in result["coverage"]["gaps"] if "pin" in gap]


@pytest.mark.parametrize("name", ["2/window", "2/classes", "2/window_network", "1/cusum", "1/missing", "1/network"])
def test_each_number_in_a_header_is_held_to_the_design(tmp_path, name):
    made = phiq.generate(phiq.load_design(STORED / f"{name}.json"), tmp_path, force=True)
    for project in map(open_project, [tmp_path, *made.nodes.values()]):
        header = project.directory / "lib" / project.design.name / f"{project.design.name}.h"
        right, prefix = header.read_text(), project.design.name.upper()
        macros = [macro for macro, _ in definitions(project) if macro != "LABELS" and f"_{macro} " in right]
        assert len(macros) > 2 and not list(wrong_constants(project))
        for macro in macros:
            header.write_text(re.sub(rf"(define {prefix}_{macro}) .*", r"\1 UINT32_C(987654)", right))
            assert [text.split()[0] for text in wrong_constants(project)] == [f"{prefix}_{macro}"]


def test_a_wrong_period_in_the_header_fails(tmp_path):
    header = phiq.generate(design := phiq.load_design(STORED / "2" / "window.json"), tmp_path, force=True).library
    plant(header / f"{design.name}.h", r"(_PERIOD_US UINT32_C\(\d+)", r"\g<1>0")
    code, result, cases = hil(tmp_path)
    assert (code, cases["node"], result["failures"][0]["part"]) == (1, "failure", "header")


@pytest.mark.parametrize("name", ["1/project", "2/node", "2/loadable"])
def test_the_headers_of_earlier_releases_are_right(tmp_path, name):
    assert not list(wrong_constants(open_project(shutil.copytree(STORED / name, tmp_path / "old"))))
