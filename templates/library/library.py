"""Renders a Program as a stand-alone C library: NAME.h and NAME.c."""

import json
from importlib.metadata import version
from typing import Any

from phiq.core.formats import fits, slots
from phiq.core.formats.calibration import check_calibrates
from phiq.core.model.program import Program
from phiq.core.model.rules import Hysteresis, Rule
from phiq.core.model.shape import widest_score
from phiq.core.reference.evaluator import INCREMENT, MULTIPLIER
from phiq.templates.ctext import literal, string, unsigned_type, winner
from phiq.templates.library.inputs import named_inputs
from phiq.templates.library.names import class_macros
from phiq.templates.library.parts import assemble
from phiq.templates.library.styles.loaded import LoadedStyle
from phiq.templates.library.styles.size import SizeStyle
from phiq.templates.library.styles.speed import SpeedStyle
from phiq.templates.library.styles.stored import StoredStyle
from phiq.templates.library.styles.style import Style
from phiq.templates.library.styles.windowed import WindowedStyle
from phiq.templates.network.packets import PacketTables
from phiq.templates.options import CodeOptions
from phiq.templates.render import render


def choose_style(program: Program, options: CodeOptions) -> Style:
    if options.image:
        return LoadedStyle(program)
    if options.calibration:
        check_calibrates(program.design)
        return StoredStyle(program, small=options.optimize == "size")
    if program.design.window:
        return WindowedStyle(program)
    return SpeedStyle(program) if options.optimize == "speed" else SizeStyle(program)


def interface(program: Program, options: CodeOptions) -> dict[str, Any]:
    """Return the template variables that the library and the code that calls it both need."""
    design, stepped = program.design, program.stateful or options.calibration
    function, arguments = (f"{design.name}_step", "&state, codes") if stepped else (f"{design.name}_decide", "codes")
    return {
        "program": program,
        "design": design,
        "name": design.name,
        "NAME": design.name.upper(),
        "inputs": named_inputs(design),
        "CHANNELS": f"{design.name.upper()}_{'FEATURES' if design.window else 'CHANNELS'}",
        "many": design.fusion.classes > 2,
        "no_reading": design.no_reading and literal(design.no_reading),
        "packets": PacketTables(program) if program.networked else None,
        "stepped": stepped,
        "image": options.image,
        "score_type": widest_score(design) if options.image else design.fusion.score_type,
        "function": function,
        "arguments": arguments,
        "call": f"{function}({arguments})",
    }


def _constants(rule: Rule, loaded: bool) -> dict[str, str]:
    """Return a C expression for each of the rule's constants: a literal or, if `loaded`, a field of the state."""
    unsigned = isinstance(rule, Hysteresis)
    if not loaded:
        return {name: f"{each.value}{'u' * unsigned}" for name, each in rule.constants.items()}
    kinds = {name: unsigned_type(each.high.bit_length()) for name, each in rule.constants.items()}
    return {name: f"({kinds[name]})" * unsigned + f"state->rule[{k}]" for k, name in enumerate(kinds)}


def _context(program: Program, options: CodeOptions) -> dict[str, Any]:
    design, style, context = program.design, choose_style(program, options), interface(program, options)
    codes = f"const {design.name}_code_t codes[{design.name.upper()}_CHANNELS]"
    value_type, given = (f"{design.name}_value_t", "values") if design.window else (f"{design.name}_code_t", "codes")
    values, symbols = (f"{each}[{context['CHANNELS']}]" for each in (f"const {value_type} {given}", "uint8_t symbols"))
    state = f"{design.name}_state_t *state"
    public_quantize = "dither" not in program.stages  # without the dither, its symbols would not be the design's
    highest = design.no_reading - 1 if design.no_reading else design.code_type.high
    context |= {
        "version": version("phiq"),
        "optimize": options.optimize,
        "style": style,
        "arrays": style.arrays + (context["packets"].sender_arrays if "pack" in program.stages else []),
        "window": style.window if isinstance(style, WindowedStyle) else None,
        "features": named_inputs(design.on_values),
        "value_t": value_type,
        "step": f"uint8_t {design.name}_step" + (f"_values({state})" if design.window else f"({state}, {codes})"),
        "codes": codes,
        "symbols": symbols,
        "public_quantize": public_quantize,
        "quantize": f"{'' if public_quantize else 'static '}void {design.name}_quantize({values}, {symbols})",
        "scaled_type": "int64_t" if design.code_type.bits == 32 else "int32_t",
        "clamp": (literal(design.code_type.low), literal(highest)),
        "slots": slots,
        "fits": fits,
        "widest": options.widest(design.rule),
        "rule": _constants(design.rule, bool(options.image)),
        "class_macros": class_macros(design),
        "class_names": [*map(string, design.labels.names)],
        "multiplier": MULTIPLIER,
        "increment": INCREMENT,
        "unsigned_type": unsigned_type,
        "winner": winner,
    }
    return context | {"parts": assemble(program, options, context)}


def render_library(program: Program, options: CodeOptions) -> dict[str, str]:
    """Return the text of each of the library's C files, by the file's name."""
    name, context = program.design.name, _context(program, options)
    stems = {name: "library/library"} | ({f"{name}_centre": "network/centre"} if program.source == "packets" else {})
    return {f"{stem}.{kind}": render(f"{stems[stem]}.{kind}.j2", **context) for stem in stems for kind in "hc"}


def render_packaging(program: Program, options: CodeOptions) -> dict[str, str]:
    """Return the manifests and example that make the folder a library for PlatformIO and for the Arduino IDE."""
    name, summary = program.design.name, f"The decision code of phiq design {program.design.hash}."
    common = {"name": name, "version": "1.0.0"}
    manifest = common | {"description": summary, "keywords": ["sensor"], "frameworks": "*", "platforms": "*"}
    properties = common | {
        "author": "phiq",
        "maintainer": "phiq",
        "sentence": summary,
        "paragraph": f"{name}.h is the manual.",
        "category": "Data Processing",
        "url": "",
        "architectures": "*",
        "includes": f"{name}.h",
    }
    return {
        "library.json": json.dumps(manifest, indent=2) + "\n",
        "library.properties": "".join(f"{key}={value}\n" for key, value in properties.items()),
        "examples/Decide/Decide.ino": render("library/example.ino.j2", **_context(program, options)),
    }
