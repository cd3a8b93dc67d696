"""The library in a user's own firmware: float readings, and other build systems."""

import re
import subprocess
import time

import numpy as np
import pytest

import phiq
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.firmware.boards.table import BOARDS
from phiq.hil.targets.process import device_command, start_device
from support import ROOT, wired_design

SCALES = {
    "int16": [
        Scale(gain=100, low=-32768, high=32767),
        Scale(gain=-0.3, offset=2.5, low=-40, high=301),
        Scale(gain=0.5, low=-7, high=9),
    ],
    "missing": [Scale(gain=20.46, offset=-102.3, low=0, high=1023, missing=65535)],
    "int32": [Scale(gain=1000, low=-(2**31), high=2**31 - 1)],
    "uint32": [Scale(low=0, high=2**32 - 1)],
}
UNTOUCHED = 7
PROBE = """
#include "phiq_port.h"
#include "mote_float.h"
#ifdef __AVR__
#include <avr/pgmspace.h>
#define READ(at) pgm_read_float(at)
#else
#define PROGMEM
#define READ(at) (*(volatile const double *)(at))
#endif
static const double readings[MOTE_CHANNELS][%d] PROGMEM = {%s};
int main(void) {
    phiq_port_init();
    for (uint8_t c = 0; c < MOTE_CHANNELS; c++) for (unsigned k = 0; k < sizeof readings[0] / sizeof(double); k++) {
        mote_code_t code = 7;
        phiq_port_send(mote_from_float(c, READ(&readings[c][k]), &code));
        for (uint8_t i = 0; i < 64; i += 8) phiq_port_send((uint8_t)((uint64_t)(int64_t)code >> i));
    }
    for (;;) phiq_port_idle(100);
}
"""


def sweep(scale, kind):
    rng = np.random.default_rng(0)
    codes = np.r_[scale.low + np.arange(-2, 3), scale.high + np.arange(-2, 3), -4:5, rng.integers(-300, 1024, 40)]
    halves = ((codes + 0.5 - scale.offset) / scale.gain).astype(kind)
    spread = (rng.uniform(scale.low, scale.high, 100) - scale.offset) / scale.gain
    limits = np.finfo(kind)
    special = [0.0, -0.0, limits.tiny, limits.max, limits.min, 1e30, -1e30, np.inf, -np.inf, np.nan]
    return np.r_[halves, np.nextafter(halves, kind("inf")), np.nextafter(halves, kind("-inf")), spread, special].astype(
        kind
    )


def in_c(number):
    return {"inf": "__builtin_inf()", "-inf": "-__builtin_inf()", "nan": '__builtin_nan("")'}.get(
        number.hex(), number.hex()
    )


@pytest.mark.parametrize("scales", SCALES)
@pytest.mark.parametrize(("name", "flags"), [("host", "-O2"), ("host", "-Ofast"), ("uno", "-Os")])
def test_float_readings_give_pythons_codes(tmp_path, scales, name, flags):
    board, ports, scales = BOARDS[name], ROOT / "firmware" / "ports", SCALES[scales]
    channels = [
        Channel.raw(Input(name=f"c{k}", scale=scale), [scale.missing or 5], [0, 1]) for k, scale in enumerate(scales)
    ]
    design = Design(
        name="mote",
        channels=channels,
        fusion=Fusion(bias=[0], tables=[Table(channels=[k], scores=[0, 1]) for k in range(len(scales))]),
    )
    library = phiq.generate(design, tmp_path).library
    readings = np.array([sweep(scale, np.float32 if board.is_chip else np.float64) for scale in scales], float)
    rows = ", ".join("{" + ", ".join(map(in_c, row.tolist())) + "}" for row in readings)
    (tmp_path / "probe.c").write_text(PROBE % (readings.shape[1], rows))
    options = [flags, *board.machine_flags, "-Wall", "-Wextra", "-Werror", "-DF_CPU=16000000UL", "-DPHIQ_BAUD=1000000"]
    subprocess.run(
        [board.compiler, *options, "-Wconversion", "-fsyntax-only", "-xc", library / "mote_float.h"], check=True
    )
    sources = [f"-I{library}", f"-I{ports}", tmp_path / "probe.c", ports / board.port[0]]
    subprocess.run([board.compiler, *options, *sources, "-o", tmp_path / "probe"], check=True)
    said, deadline = b"", time.monotonic() + 30
    with start_device(device_command(board, tmp_path / "probe"), board.baud, name) as link:
        while len(said) < 9 * readings.size and time.monotonic() < deadline:
            said += link.read(512)
    answers = np.frombuffer(said, [("read", "?"), ("code", "<i8")]).reshape(readings.shape)
    for scale, given, got in zip(scales, readings, answers, strict=True):
        assert got["read"].tolist() == [True] * (len(given) - 1) + [False]
        assert got["code"][-1] == (scale.missing or UNTOUCHED)
        given, codes = given[:-1], got["code"][:-1]
        if not board.is_chip:
            assert codes.tolist() == scale.codes(given).tolist()
            continue
        product = np.clip(given * scale.gain, -1e30, 1e30)
        slack = np.maximum(abs(product), abs(scale.offset)) * 2.0**-22 * (scale.gain not in (0.5, 1))  # as the docs say
        least, most = (np.clip(np.rint(product + scale.offset + s), scale.low, scale.high) for s in (-slack, slack))
        assert ((least <= codes) & (codes <= most)).all()


def test_the_i2c_example_builds_and_a_missing_sensor_decides_nothing(tmp_path):
    phiq.generate(wired_design(None, "A1").replace(name="mote"), tmp_path, board="uno", framework="arduino")
    example = re.search(r"```cpp\n(.*?)```", (ROOT / "docs" / "platforms.md").read_text(), re.DOTALL)[1]
    (tmp_path / "src" / "sensors.cpp").write_text(example)
    verdict = phiq.verify(tmp_path)
    assert verdict.passed and "heat: read_sensor gave no reading" in verdict.warnings[0]


APP = """
#include "fire_float.h"
#include "phiq_agent.h"
int main(void) {
    fire_code_t codes[FIRE_CHANNELS];
    const uint8_t two = 2;
    fire_from_float(FIRE_CH_HEAT, 599.5, &codes[FIRE_CH_HEAT]);
    fire_from_float(FIRE_CH_SMOKE, 300, &codes[FIRE_CH_SMOKE]);
    return 40 + fire_decide(codes) + (int)phiq_get(&two, 1);
}
"""
BUILDS = {
    "cmake": """
        add_subdirectory(out/lib/fire fire)
        add_subdirectory(out/lib/phiq_agent phiq_agent)
        target_link_libraries(app PRIVATE phiq::fire phiq::phiq_agent)
    """,
    "esp-idf": """
        set(ESP_PLATFORM 1)
        function(idf_component_register)
            cmake_parse_arguments(OWN "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
            target_sources(app PRIVATE ${OWN_SRCS})
            target_include_directories(app PRIVATE ${OWN_INCLUDE_DIRS})
        endfunction()
        add_subdirectory(out/lib/fire fire)
        add_subdirectory(out/lib/phiq_agent phiq_agent)
    """,
    "zephyr": """
        function(zephyr_library_named)
        endfunction()
        function(zephyr_library_sources)
            target_sources(app PRIVATE ${ARGN})
        endfunction()
        function(zephyr_include_directories)
            target_include_directories(app PRIVATE ${ARGN})
        endfunction()
        add_subdirectory(out/lib/fire/zephyr fire)
        add_subdirectory(out/lib/phiq_agent/zephyr phiq_agent)
    """,
}


@pytest.mark.parametrize("system", BUILDS)
def test_a_cmake_project_builds_and_runs(tmp_path, system):
    phiq.generate(wired_design(), tmp_path / "out")
    (tmp_path / "app.c").write_text(APP)
    start = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app app.c)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + BUILDS[system])
    for command in (["-S", ".", "-B", "build", "-Werror=dev"], ["--build", "build"]):
        subprocess.run(["cmake", *command], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "build" / "app"]).returncode == 43
