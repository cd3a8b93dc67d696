"""The generated library, run by QEMU as the ESP32-C3's RISC-V and as Xtensa, against the reference.

Debian's only Xtensa compiler is for the ESP8266's LX106. The ESP32 has more instructions, and another ABI.
"""

import subprocess
from typing import NamedTuple

import numpy as np
import pytest
from micropython_designs import DESIGNS

from phiq.core import reference
from phiq.core.model.program import program_of
from phiq.core.reference.windowing import stream
from phiq.hil.verify.vectors.waves import waves
from phiq.templates.library.library import render_library
from phiq.templates.options import CodeOptions
from support import ROOT, wired_design


class Machine(NamedTuple):
    compiler: str
    emulator: str


MACHINES = {
    "rv32imc": Machine(
        # Debian has no libgcc for rv32imc, and that of rv32im uses a subset of its instructions.
        "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -Wl,-Ttext=0x80001000,--no-relax",
        "qemu-system-riscv32 -M virt -cpu rv32,a=false,f=false,d=false -bios none -serial stdio",
    ),
    "xtensa": Machine(
        "xtensa-lx106-elf-gcc -mlongcalls -mtext-section-literals -Wl,-Ttext=0x60001000",
        "qemu-system-xtensa -M sim -cpu lx106 -semihosting",
    ),
}
STRICT = ["-std=c99", "-Os", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
KINDS = [
    *("additive", "pairs", "table", "missing in 32 bits"),
    *("classes", "modes", "comparisons", "compared classes"),
    *("dither", "debounce", "hysteresis", "cusum", "debounced classes"),
    *("hops", "gaps", "trigger"),
]
RUN = """#include "{name}.h"
static void run_{name}(void)
{{
    static const {name}_code_t rows[][{upper}_CHANNELS] = {{{rows}}};
    {before}
    for (unsigned row = 0; row < sizeof rows / sizeof *rows; row++) {{
        {each}
    }}
    put('\\n');
}}
"""
STATE = "{name}_state_t state; {name}_init(&state, 0);"
STEP = "print({name}_step(&state, rows[row]));"
SYMBOLS = "for (int i = 0; i < {upper}_CHANNELS; i++) print(%s[i]);"
DECIDE = "uint8_t symbols[{upper}_CHANNELS]; {name}_quantize(rows[row], symbols); print({name}_decide(rows[row]));"
VALUES = "for (int i = 0; state.fresh && i < {upper}_FEATURES; i++) print((int32_t)state.values[i]);"


def trial(design):
    """The C that runs this design on some codes, and the numbers that it should print."""
    if design.window:
        codes = np.vstack([each[: 3 * design.window.length] for each in waves(design, 0)])[:1500]
        due = stream(design, codes)
        values = dict(zip(due.ends, due.values, strict=True))
        wanted = [each for at, latest in enumerate(due.latest) for each in (latest, *values.get(at, ()))]
        before, each = STATE, STEP + VALUES
        assert len(values) > 3
    else:
        rng = np.random.default_rng(0)
        pools = [[c.scale.low, c.scale.high, *(t + d for t in c.thresholds for d in (-1, 0))] for c in design.channels]
        codes = np.column_stack([rng.choice(pool, 300) for pool in pools])
        due = reference.answer(design, codes)
        wanted = np.column_stack([due.decision, due.symbols]).ravel()
        before, each = (
            (STATE, STEP + SYMBOLS % "state.symbols")
            if program_of(design).stateful
            else ("", DECIDE + SYMBOLS % "symbols")
        )
        assert len(set(due.decision)) > 1
    names = {"name": design.name, "upper": design.name.upper()}
    rows = ",".join("{" + ",".join(f"{code}LL" for code in row) + "}" for row in codes)
    source = RUN.format(rows=rows, before=before.format(**names), each=each.format(**names), **names)
    return source, [int(number) % 2**32 for number in wanted]


def write(folder, designs, style):
    """The designs' libraries, and a file that runs each. Returns what each should print."""
    trials = {design.name: trial(design) for design in designs}
    for design in designs:
        for name, text in render_library(program_of(design), CodeOptions(style)).items():
            (folder / name).write_text(text)
    calls = " ".join(f"run_{name}();" for name in trials)
    (folder / "runs.h").write_text(
        "".join(each for each, _ in trials.values()) + f"static void run(void) {{ {calls} }}\n"
    )
    return {name: wanted for name, (_, wanted) in trials.items()}


def wrong_designs(folder, machine, wanted):
    compiler, emulator = (each.split() for each in MACHINES[machine])
    sources = [ROOT / "tests" / "templates" / "bare_main.c", *(f"{name}.c" for name in wanted)]
    subprocess.run(
        [*compiler, *STRICT, "-ffreestanding", "-nostdlib", "-I.", *sources, "-lgcc"], cwd=folder, check=True
    )
    command = [*emulator, "-display", "none", "-monitor", "none", "-device", "loader,file=a.out,cpu-num=0"]
    printed = subprocess.check_output(command, cwd=folder, stdin=subprocess.DEVNULL, text=True, timeout=20)
    lines = zip(wanted, printed.splitlines(), strict=True)
    return [name for name, line in lines if [int(word, 16) for word in line.split()] != wanted[name]]


@pytest.fixture(scope="module", params=["speed", "size"])
def written(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    designs = [DESIGNS[kind]().replace(name=kind.replace(" ", "_")) for kind in KINDS]
    return folder, write(folder, designs, request.param)


@pytest.mark.parametrize("machine", MACHINES)
def test_every_kind_of_design_equals_the_reference(written, machine):
    folder, wanted = written
    assert wrong_designs(folder, machine, wanted) == []


@pytest.mark.parametrize("machine", MACHINES)
def test_a_threshold_one_code_off_is_found(tmp_path, machine):
    wanted = write(tmp_path, [wired_design().replace(name=name) for name in ("right", "planted")], "speed")
    (tmp_path / "planted.c").write_text((tmp_path / "planted.c").read_text().replace("600", "601"))
    assert wrong_designs(tmp_path, machine, wanted) == ["planted"]
