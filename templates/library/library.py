"""Renders a Program as a stand-alone C library: NAME.h and NAME.c.

Two things vary. Thresholds and tables are either unrolled into statements or walked by a loop. The parameters are in
flash, or a stored record replaces the thresholds (calibration), or it replaces them all (a loadable image).
"""

import json
import re
from importlib.metadata import version
from typing import Any

from phiq.core.formats.calibration import check_calibrates
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.rules import Hysteresis, Rule
from phiq.core.model.shape import widest_score
from phiq.core.reference.evaluator import INCREMENT, MULTIPLIER
from phiq.templates.ctext import literal, string, unsigned_type
from phiq.templates.library.decide import Decide
from phiq.templates.library.inputs import named_inputs
from phiq.templates.library.loader import Loader
from phiq.templates.library.maps import Maps, Number
from phiq.templates.library.names import class_macros
from phiq.templates.library.parts import assemble
from phiq.templates.library.tables import Lookups, TableLoop, is_additive
from phiq.templates.library.thresholds import Thresholds
from phiq.templates.library.window import WindowCode
from phiq.templates.network.packets import PacketTables
from phiq.templates.options import CodeOptions
from phiq.templates.render import render

MOST_UNROLLED = 4  # tables; beyond this, a loop over them is shorter
_DEFINITION = re.compile(r"^\w[\w ]* (\w+)[(\[][^;{]*\{(.*?)^}", re.MULTILINE | re.DOTALL)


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
        "number": Number(design, bool(options.image)) if design.target else None,
        "no_reading": design.no_reading and literal(design.no_reading),
        "packets": PacketTables(program) if program.networked else None,
        "stepped": stepped,
        "image": options.image,
        "score_type": widest_score(design) if options.image else design.score_type,
        "function": function,
        "arguments": arguments,
        "call": f"{function}({arguments})",
    }


def _constants(rule: Rule, loaded: bool) -> dict[str, str]:
    """Return a C expression for each of the rule's constants: a literal or, if `loaded`, a field of the state."""
    found = {}
    for k, (name, each) in enumerate(rule.constants.items()):
        cast, suffix = (f"({unsigned_type(each.high.bit_length())})", "u") if isinstance(rule, Hysteresis) else ("", "")
        found[name] = f"{cast}state->rule[{k}]" if loaded else f"{each.value}{suffix}"
    return found


def _loops_over_tables(design: Design, options: CodeOptions, stepped: bool) -> bool:
    if design.fusion.width > 1 or options.optimize == "speed":
        return design.fusion.width > 1 and bool(design.fusion.tables)
    # NAME_decide can add an additive design's entries within the loop over its thresholds.
    return len(design.fusion.tables) > MOST_UNROLLED or (is_additive(design) and not stepped)


def _arrays_of(*forms: WindowCode | Loader | Thresholds | TableLoop | Lookups | None) -> list[Any]:
    return [array for form in forms if form for array in form.arrays]


def _arithmetic(program: Program, options: CodeOptions, stepped: bool) -> dict[str, Any]:
    """Choose the forms of Q and γ, and return them as template variables with the arrays that they need."""
    design, window = program.design.on_values, WindowCode(program.design) if program.design.window else None
    indices = [str(c) if window else each.index for c, each in enumerate(named_inputs(design))]
    loader = Loader(program.design, options) if options.calibration else None
    if design.target:
        arrays = _arrays_of(window, loader)
        return {"window": window, "loader": loader, "maps": Maps(design, bool(options.image)), "arrays": arrays}
    searches = bool(window or loader or options.optimize == "size" or design.fusion.width > 1)
    thresholds = Thresholds(design, indices, loops=searches)
    tables = TableLoop(design) if _loops_over_tables(design, options, stepped) else Lookups(design, indices)
    decide = Decide(design, indices, tables) if isinstance(tables, Lookups) and not (searches or stepped) else None
    arrays = _arrays_of(window, loader) if options.image else _arrays_of(window, thresholds, tables, loader)
    if "pack" in program.stages:
        arrays += PacketTables(program).sender_arrays
    forms = {"window": window, "loader": loader, "thresholds": thresholds, "tables": tables, "decide": decide}
    return forms | {"indices": indices, "arrays": arrays}


def _context(program: Program, options: CodeOptions) -> dict[str, Any]:
    design, context = program.design, interface(program, options)
    if options.calibration:
        check_calibrates(design)
    name, many = design.name, context["many"]
    state, codes = f"{name}_state_t *state", f"const {name}_code_t codes[{name.upper()}_CHANNELS]"
    highest = design.no_reading - 1 if design.no_reading else design.code_type.high
    context |= _arithmetic(program, options, context["stepped"]) | {
        "version": version("phiq"),
        "optimize": options.optimize,
        "features": named_inputs(design.on_values),
        "value_t": f"{name}_value_t" if design.window else f"{name}_code_t",
        "step": f"uint8_t {name}_step_values({state})" if design.window else f"uint8_t {name}_step({state}, {codes})",
        "codes": codes,
        "symbols": f"uint8_t symbols[{context['CHANNELS']}]",
        "vote": f"{name}_winner(state->scores)" if many else "state->score > 0",
        "verdict": verdict(design),
        "scaled_type": "int64_t" if design.code_type.bits == 32 else "int32_t",
        "clamp": (literal(design.code_type.low), literal(highest)),
        "widest": options.widest(design.rule),
        "rule": _constants(design.rule, bool(options.image)),
        "class_macros": class_macros(design),
        "class_names": [*map(string, design.labels.names)],
        "multiplier": MULTIPLIER,
        "increment": INCREMENT,
        "unsigned_type": unsigned_type,
    }
    return context | {"parts": assemble(program, options, context)}


def verdict(design: Design) -> str:
    """Say what one sample decides before any rule, to end a sentence in a comment."""
    if design.fusion.classes > 2:
        return "the class with the highest score. A tie goes to the lower number."
    return "1 if its score is above 0, else 0."


def decision_symbols(name: str, source: str) -> list[str]:
    """List the function in a library's C that decides, and then every function and array that deciding needs."""
    bodies = dict(_DEFINITION.findall(source))
    found = [f"{name}_{call}" for call in ("decide", "step", "init", "load", "skip") if f"{name}_{call}" in bodies]
    for each in found:
        found += [word for word in dict.fromkeys(re.findall(r"\w+", bodies[each])) if word in bodies.keys() - found]
    return found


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
