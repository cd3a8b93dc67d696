"""The MicroPython module: its answers, its memory, its integers' width on a board, and users' text in it."""

import ast
import json
import math
import re
import sys
from functools import cache
from types import SimpleNamespace

import mpy_cross
import numpy as np
import pytest
from micropython_designs import DESIGNS, SMALL, micropython, two_classes, windowed, with_missing

import phiq
from phiq.core import reference
from phiq.core.model.labels import Labels
from phiq.core.model.program import program_of
from phiq.core.reference.windowing import stream
from phiq.hil.verify.vectors.waves import waves
from phiq.templates.integrations.micropython.module import module_text
from support import cli, random_network, several_sums

SEED = 0xFEDC_BA98
# heap_lock alone would miss a large frame, which is taken from the heap if it can be. mem_total counts those too.
DRIVER = f"""
import json, micropython, mote
rows, call, out = json.load(open("codes.json")), getattr(mote, "step", None) or mote.decide, []
def measured():
    before = micropython.mem_total()
    for k in range(len(rows)):
        call(rows[k])
    return micropython.mem_total() - before
if hasattr(mote, "init"):
    mote.init({SEED})
for codes in rows:
    out.append(call(codes))
    if hasattr(mote, "FEATURES") and mote.state.fresh:
        out += mote.state.values + list(mote.state.symbols)
micropython.heap_lock()
measured()
micropython.heap_unlock()
print(json.dumps([measured(), out]))
"""


@cache
def case(kind):
    """A design, its module, codes for it, and what the driver should make of them."""
    design, rng = DESIGNS[kind](), np.random.default_rng(0)
    text = module_text(program_of(design))
    if not design.window:
        near = [np.clip(np.add.outer(c.edges, [-1, 0]).ravel(), c.scale.low, c.scale.ceiling) for c in design.channels]
        codes = np.column_stack([rng.choice(each, 500) for each in near]).repeat(rng.integers(1, 4, 500), axis=0)
        return design, text, codes, reference.answer(design, codes, SEED).decision.tolist()
    codes = np.vstack([each[:1200] for each in waves(design, 0)]).clip(-SMALL - 1, SMALL)
    due = stream(design, codes)
    ended = dict(zip(due.ends, np.hstack([due.values, due.answers.symbols]), strict=True))
    return design, text, codes, [each for at, latest in enumerate(due.latest) for each in (latest, *ended.get(at, ()))]


def driven(folder, text, codes, *flags):
    (folder / "mote.py").write_text(text)
    (folder / "codes.json").write_text(json.dumps(codes.tolist()))
    return json.loads(micropython(folder, DRIVER, *flags))


@pytest.mark.parametrize("kind", DESIGNS)
def test_it_agrees_with_the_reference_and_allocates_nothing(kind, tmp_path):
    _, text, codes, wanted = case(kind)
    assert len(set(wanted)) > 1 or kind == "widest cusum"
    for emitter in ("bytecode", "native"):
        assert driven(tmp_path, text, codes, "-X", f"emit={emitter}") == [0, wanted]
    assert set(re.findall(r"^\s*(?:from|import) (\w+)", text, re.MULTILINE)) <= {"micropython", "array"}
    for chip in ("armv6m", "xtensawin"):
        for emitter in ("bytecode", "native"):
            assert mpy_cross.run(f"-march={chip}", "-X", f"emit={emitter}", str(tmp_path / "mote.py")).wait() == 0


def test_a_large_frame_is_seen_to_allocate(tmp_path):
    _, text, codes, wanted = case("table")
    planted = text.replace("def decide(codes):\n", "def decide(codes):\n    a = b = c = d = e = f = g = h = i = 0\n")
    allocated, answers = driven(tmp_path, planted, codes)
    assert allocated > 0 and answers == wanted


class Checked(ast.NodeTransformer):
    """It passes the result of each operation through `small`."""

    def visit_BinOp(self, node):
        return ast.Call(ast.Name("small", ast.Load()), [self.generic_visit(node)], [])

    def visit_UnaryOp(self, node):
        return node if isinstance(node.operand, ast.Constant) else self.visit_BinOp(node)

    def visit_AugAssign(self, node):
        return [self.generic_visit(node), *ast.parse(f"small({ast.unparse(node.target)})").body]


def widest_integer(text, codes, monkeypatch):
    """The most bits, besides the sign, in any result on the way to these codes' decisions."""
    seen = set()

    def small(value):
        assert not isinstance(value, float)
        if isinstance(value, int):
            seen.add(max(value, ~value).bit_length())
        return value

    monkeypatch.setitem(sys.modules, "micropython", SimpleNamespace(const=int))
    module = {"small": small, "abs": lambda value: small(abs(value))}
    exec(compile(ast.fix_missing_locations(Checked().visit(ast.parse(text))), "mote.py", "exec"), module)
    seen.add(0)
    for row in codes.tolist():
        (module.get("step") or module["decide"])(row)
    return max(seen)


@pytest.mark.parametrize("kind", [kind for kind in DESIGNS if kind not in ("hops", "gaps", "trigger")])
def test_every_result_is_a_small_integer_on_a_32_bit_board(kind, monkeypatch):
    _, text, codes, _ = case(kind)
    assert widest_integer(text, codes, monkeypatch) <= 30


@pytest.mark.parametrize(
    ("kind", "split", "plain"),
    [
        ("dither", "middle = low * 102", "middle = low * 26112 >> 8"),
        ("widest cusum", f"gain >= {2**29 - 1} - self._sum", f"gain + self._sum >= {2**29 - 1}"),
        ("wide codes", "a - step >= b if a >= 0 else a >= b + step", "a - b >= step"),
    ],
)
def test_the_plain_arithmetic_would_not_be(kind, split, plain, monkeypatch):
    _, text, codes, _ = case(kind)
    assert widest_integer(text.replace(split, plain), codes, monkeypatch) > 30


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        (lambda: two_classes(0, reach=2**31 - 1), "its scores reach"),
        (lambda: windowed(4, [(1, 1)], length=16), "a window's arithmetic on x reaches 4,294,967,295"),
        (lambda: random_network(0), "cannot honour a network"),
        *((lambda n=name: two_classes(0, name=n), "would clash") for name in ("machine", "utime", "Main", "rp2")),
        (lambda: two_classes(0, name="pass"), "keyword"),
    ],
)
def test_what_cannot_be_a_module_is_refused(design, cause, tmp_path):
    phiq.save_design(design(), tmp_path / "design.json")
    done = cli("generate", tmp_path / "design.json", "--framework", "micropython", "-o", tmp_path / "out")
    assert done.code == 2 and cause in " ".join(done.err.split())
    assert not (tmp_path / "out").exists()


def test_no_module_of_this_micropython_can_be_hidden(tmp_path):
    listed = micropython(tmp_path, "help('modules')").split("Plus")[0].split()
    names = {each.split("/")[0] for each in listed if each[0] != "_"}
    assert len(names) > 20
    for name in names:
        with pytest.raises(phiq.InputError, match="would clash"):
            module_text(program_of(two_classes(0, name=name)))


def test_users_text_stays_text(tmp_path):
    odd = ["a\nraise SystemExit(1)", "'\"\\", "\r1/0\x0c\u2028°𝄞{x}", "\0\\"]
    design = several_sums(0).replace(labels=Labels.of(odd[0], [[name] for name in odd]))
    named = zip(design.channels, odd, strict=False)
    inputs = [c.feature.input.replace(name=name, unit=odd[2]) for c, name in named]
    design = design.replace(
        channels=[c.replace(feature=c.feature.replace(input=i)) for c, i in zip(design.channels, inputs, strict=True)]
    )
    phiq.generate(design, tmp_path, framework="micropython")
    assert json.loads(micropython(tmp_path, "import json, mote; print(json.dumps(mote.LABELS))")) == odd


def test_it_has_the_constants_of_the_c_header(tmp_path):
    for k, design in enumerate([with_missing(65535), several_sums(0), DESIGNS["hops"]()]):
        header = (phiq.generate(design, tmp_path / f"c{k}").library / "mote.h").read_text()
        phiq.generate(design, tmp_path / f"py{k}", framework="micropython")
        macros = dict(re.findall(r"#define MOTE_(\w+) (?:UINT32_C)?\(?(-?[\d.]+|0x\w+)u?\)?(?: |\n)", header))
        assert len(macros) > 7
        names = [f"_{name}" if name[0].isdigit() else name for name in macros]
        found = micropython(tmp_path / f"py{k}", f"import mote; print([getattr(mote, name) for name in {names}])")
        assert ast.literal_eval(found) == [ast.literal_eval(each) for each in macros.values()]


def test_from_float_gives_the_code_that_the_log_got(tmp_path):
    phiq.generate(design := with_missing(65535), tmp_path, framework="micropython")
    readings = [*(np.arange(-50, 4200, 7) / 10).tolist(), 3, 5, math.inf, -math.inf, math.nan]
    script = f"""
import mote
inf, nan, codes = float("inf"), float("nan"), [0, 0]
print([(mote.from_float(mote.CH_B, each, codes), codes[1]) for each in {[*readings, None]}])
"""
    wanted = [(code != 65535, code) for code in design.inputs[1].scale.codes([*readings, math.nan]).tolist()]
    assert ast.literal_eval(micropython(tmp_path, script)) == wanted


def test_each_state_is_a_stream_of_its_own(tmp_path):
    _, text, codes, wanted = case("debounce")
    (tmp_path / "mote.py").write_text(text)
    script = f"""
import mote
other = mote.State()
print([(other.step(codes), mote.step([0] * mote.CHANNELS))[0] for codes in {codes.tolist()}])
"""
    assert ast.literal_eval(micropython(tmp_path, script)) == wanted
