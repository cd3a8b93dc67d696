"""Renders a Program as a stand-alone C library: NAME.h and NAME.c.

Two things vary. Thresholds and tables are either unrolled into statements or walked by a loop. The parameters are in
flash, or a stored record replaces the thresholds (calibration), or it replaces them all (a loadable image).
"""

import re
from typing import Any

from phiq.core.formats.calibration import check_calibrates
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.rules import Hysteresis, Rule
from phiq.core.model.shape import widest_rule
from phiq.templates.channels import Channels
from phiq.templates.ctext import unsigned_type
from phiq.templates.languages import C
from phiq.templates.library.decide import Decide
from phiq.templates.library.interface import interface
from phiq.templates.library.loader import Loader
from phiq.templates.library.maps import Maps
from phiq.templates.library.parts import assemble
from phiq.templates.library.site import SiteCode
from phiq.templates.library.tables import Lookups, TableLoop, is_additive
from phiq.templates.library.thresholds import Thresholds
from phiq.templates.library.window import WindowCode
from phiq.templates.options import CodeOptions
from phiq.templates.render import render

MOST_UNROLLED = 4  # tables; beyond this, a loop over them is shorter
_CALLS = ("decide", "step", "init", "load", "save", "skip")
_DEFINITION = re.compile(r"^\w[\w ]* (\w+)[(\[][^;{]*\{(.*?)^}", re.MULTILINE | re.DOTALL)


def render_library(program: Program, options: CodeOptions) -> dict[str, str]:
    """Return the text of each of the library's C files, by the file's name."""
    name, context = program.design.name, _context(program, options)
    templates = {f"{name}.h": "library/library.h", f"{name}.c": "library/library.c"}
    if program.source == "packets":
        templates |= {f"{name}_centre.h": "network/centre.h", f"{name}_centre.c": "network/centre.c"}
    else:
        templates[f"{name}_float.h"] = "library/float.h"
    return {file: render(f"{template}.j2", **context) for file, template in templates.items()}


def _context(program: Program, options: CodeOptions) -> dict[str, Any]:
    design, name, context = program.design, program.design.name, interface(program, options)
    if options.calibration:
        check_calibrates(design)
    codes = f"const {name}_code_t codes[{name.upper()}_CHANNELS]"
    context |= {
        "loader": Loader(design, options) if options.calibration else None,
        "site": SiteCode(design, options.calibration) if design.adaptation else None,
        "codes": codes,
        "symbols": f"uint8_t symbols[{context['CHANNELS']}]",
        "vote": f"{name}_winner(state->scores)" if context["many"] else "state->score > 0",
        "widest": widest_rule(design.rule) if options.image else design.rule,  # which the state must have room for
        "rule": _constants(design.rule, bool(options.image)),
    }
    if design.window:
        context |= {
            "window": WindowCode(design),
            "indices": [*map(str, range(len(design.channels)))],
            "value_t": f"{name}_value_t",
            "values": "state->values",
            "step": f"uint8_t {name}_step_values({name}_state_t *state)",
        }
    else:
        context |= {
            "window": None,
            "indices": [each.index for each in context["inputs"]],
            "value_t": f"{name}_code_t",
            "values": "codes",
            "step": f"uint8_t {name}_step({name}_state_t *state, {codes})",
        }
    values = design.on_values
    if design.target:
        context["maps"] = Maps(values, bool(options.image))
    elif not design.learn:  # Its ranges take the place of thresholds and tables.
        context |= _forms(values, options, context)
    owners = ["window", "loader"] if options.image else ["window", "thresholds", "tables", "loader", "site"]
    context["arrays"] = [array for each in owners if context.get(each) for array in context[each].arrays]
    if program.sink == "packets":
        context["arrays"] += context["packets"].sender_arrays
    return context | {"parts": assemble(program, options, context)}


def _constants(rule: Rule, loaded: bool) -> dict[str, str]:
    """Return a C expression for each of the rule's constants: a literal or, if `loaded`, a field of the state."""
    found = {}
    for k, (name, each) in enumerate(rule.constants.items()):
        cast, suffix = (f"({unsigned_type(each.high.bit_length())})", "u") if isinstance(rule, Hysteresis) else ("", "")
        found[name] = f"{cast}state->rule[{k}]" if loaded else f"{each.value}{suffix}"
    return found


def _forms(design: Design, options: CodeOptions, context: dict[str, Any]) -> dict[str, Any]:
    """Choose whether Q and γ are unrolled or are loops."""
    channels, stepped = Channels(design, context["indices"], context["given"], C), context["stepped"]
    small, several, count = options.optimize == "size", design.fusion.width > 1, len(design.fusion.tables)
    searches = small or several or options.calibration or context["window"] is not None
    # NAME_decide can add an additive design's entries within the loop over its thresholds.
    walks = count > 0 if several else small and (count > MOST_UNROLLED or (is_additive(design) and not stepped))
    return {
        "channels": channels,
        "thresholds": Thresholds(design, loops=searches),
        "tables": TableLoop(design) if walks else Lookups(channels),
        "decide": None if searches or stepped else Decide(channels),
    }


def decision_symbols(name: str, source: str) -> list[str]:
    """List the function in a library's C that decides, and then every function and array that deciding needs."""
    bodies = dict(_DEFINITION.findall(source))
    found = [f"{name}_{call}" for call in _CALLS if f"{name}_{call}" in bodies]
    for each in found:
        found += [word for word in dict.fromkeys(re.findall(r"\w+", bodies[each])) if word in bodies.keys() - found]
    return found
