"""The generated C, compiled by real compilers, against the reference."""

import re
import subprocess

import numpy as np
import pytest
from comparisons import compared_design, with_comparisons

from phiq.core import reference
from phiq.core.formats.loadable import Image
from phiq.core.model.channels import Channel, Dither
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.labels import Labels
from phiq.core.model.program import program_of
from phiq.core.model.rules import Argmax, Debounce
from phiq.templates.library.library import render_library
from phiq.templates.library.names import input_macros
from phiq.templates.options import CodeOptions
from support import CODE_TYPES, FUSIONS, random_design, wired_design, with_input

STYLES = ["speed", "size"]
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover"]
DRIVER = """
static void run_NAME(void) {
    NAME_code_t codes[UPPER_CHANNELS];
    uint8_t symbols[UPPER_CHANNELS];
    for (long long rows = next(); rows > 0; rows--) {
        for (int i = 0; i < UPPER_CHANNELS; i++) codes[i] = (NAME_code_t)next();
        NAME_quantize(codes, symbols);
        for (int i = 0; i < UPPER_CHANNELS; i++) printf("%d ", symbols[i]);
        printf("%ld %d\\n", (long)NAME_score(symbols), NAME_decide(codes));
    }
}
"""
STEPPER = """
static void run_NAME(void) {
    NAME_code_t codes[UPPER_CHANNELS];
    NAME_state_t state;
    NAME_init(&state, 0);
    for (long long rows = next(); rows > 0; rows--) {
        for (int i = 0; i < UPPER_CHANNELS; i++) codes[i] = (NAME_code_t)next();
        const int decision = NAME_step(&state, codes);
        for (int i = 0; i < UPPER_CHANNELS; i++) printf("%d ", state.symbols[i]);
        printf("%ld %d\\n", (long)state.score, decision);
    }
}
"""
NAMES = ["CO2 (ppm)", "a-b", "a_b", "2nd", "int", "ADC", "°C", "x*/y", "温度", "CH_A", "A_SCALE", "??/", "/*\n\\"]


def write(folder, designs, style):
    for design in designs:
        for name, text in render_library(program_of(design), CodeOptions(style)).items():
            (folder / name).write_text(text)
    return [f"{design.name}.c" for design in designs]


def vectors(design, rng):
    """Random mixtures of the codes at and around every threshold."""
    pools = [
        np.clip([c.scale.low, c.scale.high, *(t + d for t in c.thresholds for d in (-1, 0, 1))], None, c.scale.high)
        for c in design.channels
    ]
    return np.column_stack([rng.choice(pool, 1500) for pool in pools])


def assert_compiled_equals_reference(folder, designs, style):
    """All the designs link into one program."""
    main = '#include <stdio.h>\nstatic long long next(void) { long long v; return scanf("%lld", &v) ? v : 0; }\n'
    for design in designs:
        main += f'#include "{design.name}.h"'
        main += (
            (STEPPER if program_of(design).stateful else DRIVER)
            .replace("NAME", design.name)
            .replace("UPPER", design.name.upper())
        )
    (folder / "main.c").write_text(main + f"int main(void) {{ {' '.join(f'run_{d.name}();' for d in designs)} }}\n")
    sources = write(folder, designs, style)
    subprocess.run(["cc", "-std=c99", *STRICT, *SANITIZERS, "main.c", *sources], cwd=folder, check=True)
    given, expected, rng = [], [], np.random.default_rng(0)
    for design in designs:
        codes = vectors(design, rng)
        answers = reference.answer(design, codes)
        given += [len(codes), *codes.ravel().tolist()]
        expected += np.column_stack([answers.symbols, answers.score, answers.decision]).ravel().tolist()
    output = subprocess.check_output([folder / "a.out"], input=" ".join(map(str, given)), text=True)
    assert list(map(int, output.split())) == expected


def stateful_designs():
    designs = []
    for seed, (needed, window) in enumerate([(1, 2), (3, 5), (8, 8), (5, 9), (16, 16), (9, 17), (20, 32), (0, 0)]):
        design = random_design(seed, CODE_TYPES[seed % 6], FUSIONS[seed % 3], f"s{seed}")
        dithers = [Dither(interval=seed % len(c.symbols), symbol=0, chance=9000 * seed + 1) for c in design.channels]
        channels = [
            c.with_quantizer(dither=d if seed % 2 else None) for c, d in zip(design.channels, dithers, strict=True)
        ]
        debounce = Debounce(needed=needed, window=window) if window else Argmax()
        designs.append(design.replace(channels=channels, rule=debounce))
    return designs


def odd_designs():
    blank = Channel.raw(Input(name="x", scale=Scale(low=0, high=255)), [], [0])
    cut = Channel.raw(Input(name="y", scale=Scale(low=0, high=255)), [255], [0, 1])
    most = Channel.raw(Input(name="z", scale=Scale(low=0, high=255)), range(1, 256), range(256))
    named = [with_input(cut, name=name, unit=name).with_quantizer(thresholds=[10 + k]) for k, name in enumerate(NAMES)]
    return [
        Design(name="constant", channels=[blank], fusion=Fusion(bias=[1], tables=[])),
        Design(
            name="idle", channels=[blank, cut], fusion=Fusion(bias=[0], tables=[Table(channels=[1], scores=[0, 0])])
        ),
        Design(
            name="most",
            channels=[most],
            fusion=Fusion(bias=[0], tables=[Table(channels=[0], scores=[-128, 127] * 128)]),
        ),
        Design(
            name="ends",
            channels=[cut],
            fusion=Fusion(bias=[0], tables=[Table(channels=[0], scores=[-(2**31), 2**31 - 1])]),
        ),
        Design(
            name="int",
            labels=Labels(column="*/", negative=["/*"], positive=["??/"]),
            channels=named,
            fusion=Fusion(bias=[-5], tables=[Table(channels=[k], scores=[0, 1]) for k in range(len(named))]),
        ),
    ]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("fusion", FUSIONS)
def test_random_designs_equal_the_reference_under_sanitizers(tmp_path, fusion, style):
    designs = [random_design(seed, CODE_TYPES[seed % 6], fusion, f"d{seed}") for seed in range(18)]
    assert_compiled_equals_reference(tmp_path, designs, style)


def compared_designs():
    """Some have shared symbols, wide scores, modes or a rule. The last two have over eight cuts on one channel."""
    designs = [
        with_comparisons(
            random_design(seed, CODE_TYPES[seed % 6], FUSIONS[seed % 3], f"c{seed}"),
            seed,
            tables=1 + seed % 7,
            reach=(127, 9, 3000)[seed % 3],
            **({"width": 3, "modes": True} if seed % 4 == 3 else {}),
        )
        for seed in range(12)
    ]
    pairs = random_design(1, fusion="pairs", name="mixed")
    mixed = [*pairs.fusion.tables, *with_comparisons(pairs).fusion.tables]
    return [
        *designs,
        pairs.replace(fusion=pairs.fusion.replace(tables=mixed)),
        compared_design(1, name="ruled", rule=Debounce(needed=2, window=3)),
        compared_design(2, 2, (20, 30), name="fine", tables=9, depth=(3, 7)),
        compared_design(3, 6, (20, 30), name="deep", tables=1, depth=(14, 14)),
    ]


@pytest.mark.parametrize("style", STYLES)
def test_tables_over_comparisons_equal_the_reference(tmp_path, style):
    assert_compiled_equals_reference(tmp_path, compared_designs(), style)


@pytest.mark.parametrize("style", STYLES)
def test_odd_and_stateful_designs_equal_the_reference(tmp_path, style):
    assert_compiled_equals_reference(tmp_path, odd_designs() + stateful_designs(), style)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("compiler", ["avr-gcc -std=c99", "avr-g++ -std=c++11"])
def test_it_builds_for_avr_as_generated_and_takes_no_ram(tmp_path, compiler, style):
    designs = [random_design(seed, CODE_TYPES[seed % 6], FUSIONS[seed // 6], f"d{seed}") for seed in range(18)]
    sources = write(tmp_path, designs + odd_designs() + stateful_designs() + compared_designs()[-6:], style)
    subprocess.run([*compiler.split(), "-mmcu=atmega328p", "-Os", *STRICT, "-c", *sources], cwd=tmp_path, check=True)
    sections = subprocess.check_output(["avr-size", "-A", *tmp_path.glob("*.o")], text=True)
    assert set(re.findall(r"^\.(?:data|bss|rodata)\S*\s+(\d+)", sections, re.MULTILINE)) == {"0"}


def test_a_calibrated_and_a_loadable_library_link_into_one_program(tmp_path):
    first, second = (compared_design(0, name=name) for name in ("image", "slot"))
    images = {first: Image.around(first, 1024), second: None}
    for design, image in images.items():
        for name, text in render_library(program_of(design), CodeOptions(calibration=True, image=image)).items():
            (tmp_path / name).write_text(text)
    (tmp_path / "main.c").write_text(
        '#include "image.h"\n#include "slot.h"\n'
        "static uint8_t blank(uint8_t slot, uint16_t at) { return (uint8_t)(0 * (slot + at)); }\n"
        "int main(void) { static image_state_t a; static slot_state_t b;\n"
        "    return image_load(&a, blank) + slot_load(&b, blank) != -2; }\n"
    )
    subprocess.run(["cc", "-std=c99", *STRICT, "main.c", "image.c", "slot.c"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_input_macros_are_legal_distinct_and_independent_of_order():
    design = odd_designs()[-1]
    macros = input_macros(design)
    assert macros[0] == "CO2_PPM"
    assert len(set(macros)) == len(NAMES)
    assert input_macros(design.replace(channels=design.channels[::-1])) == macros[::-1]


def test_the_header_gives_index_scale_and_meaning():
    scale = Scale(gain=100, offset=-2.5, low=-32768, high=32767)
    heat = Channel.raw(Input(name="Heat", unit="°C", scale=scale), [2318], [0, 1])
    program = program_of(Design(name="room", channels=[heat], fusion=Fusion(bias=[0], tables=[])))
    header = render_library(program, CodeOptions("speed"))["room.h"]
    for line in ("#define ROOM_CH_HEAT 0", "#define ROOM_HEAT_SCALE 100", "#define ROOM_HEAT_OFFSET (-2.5)"):
        assert f"{line}\n" in header
    assert "symbol 1: codes 2318 to 32767 (from 23.205 °C)" in header


def test_debouncing_is_m_of_the_last_n():
    design = wired_design(rule=Debounce(needed=2, window=3))
    hot = np.array([1, 0, 1, 0, 0, 1, 1, 0, 0])
    assert reference.answer(design, np.outer(hot, [700, 700])).decision.tolist() == [0, 0, 1, 0, 0, 0, 1, 1, 0]
