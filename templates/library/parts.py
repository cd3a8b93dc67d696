"""Assembles a library from its program's stages. Each stage is one template, which sets sections of text."""

from collections.abc import Mapping
from typing import Any

from phiq.core.model.program import Program
from phiq.templates.options import CodeOptions
from phiq.templates.render import render_sections

# Every stage, in the order of its fields in NAME_state_t.
STAGES = [
    "quantize",
    "calibration",
    "correction",
    "zero",
    "loaded",
    "learn",
    "pack",
    "fuse",
    "scores",
    "argmax",
    "interpolate",
    "summary",
    "levels",
    "cusum",
    "dither",
    "debounce",
    "hysteresis",
    "window",
]

# The sections that a stage may set. `parameters` are the fields that a stored record fills, and they end the state.
HEADER_SECTIONS = ("constants", "symbol_manual", "types", "fields", "parameters", "declarations")
# `after_load` runs when a loadable library has taken a new design. `before_sample` runs for every sample, whereas
# with a window `before_step` and `step` run only once a window.
SOURCE_SECTIONS = ("macros", "functions", "channel_init", "init", "after_load", "before_sample", "before_step", "step")


def _stages(program: Program, options: CodeOptions, rule: str) -> list[str]:
    """Return the stages' template names, in running order. Fusion is always followed by a rule, if only argmax."""
    corrects = options.calibration and program.design.corrects_inputs
    rule = "summary" if program.summarises else rule
    quantizer = "calibration" if options.calibration and not corrects else "quantize"
    written = {
        "quantize": ["loaded" if options.image else quantizer],
        "fuse": ["scores", rule] if options.image else ["fuse", "scores", rule],
        "interpolate": ["interpolate", rule],
        "learn": ["learn", "scores", rule],
        "rule": [],
    }
    names = [name for stage in program.stages for name in written.get(stage, [stage])]
    return ["correction", *names] if corrects else names


def assemble(program: Program, options: CodeOptions, context: Mapping[str, Any]) -> dict[str, str]:
    """Render every stage, and join the stages' texts section by section."""
    running = _stages(program, options, context["widest"].name)
    texts = {name: render_sections(f"library/stages/{name}.j2", **context) for name in running}
    joined = {}
    for section in (*HEADER_SECTIONS, *SOURCE_SECTIONS):
        order = sorted(running, key=STAGES.index) if section in ("fields", "init") else running
        joined[section] = "".join(texts[name].get(section, "") for name in order)
    return joined
