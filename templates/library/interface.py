"""The variables that every template of a design's code may use, in any language."""

from importlib.metadata import version
from typing import Any

from phiq.core.model.program import Program
from phiq.core.model.shape import widest_score
from phiq.core.reference.evaluator import INCREMENT, MULTIPLIER
from phiq.templates.ctext import literal
from phiq.templates.library.inputs import named_inputs
from phiq.templates.library.maps import Number
from phiq.templates.library.names import class_macros
from phiq.templates.network.packets import PacketTables
from phiq.templates.options import CodeOptions
from phiq.wording.nouns import nouns


def interface(program: Program, options: CodeOptions) -> dict[str, Any]:
    design, stepped = program.design, program.stateful or options.calibration
    function, arguments = (f"{design.name}_step", "&state, codes") if stepped else (f"{design.name}_decide", "codes")
    return {
        "program": program,
        "design": design,
        "options": options,
        "version": version("phiq"),
        "name": design.name,
        "NAME": design.name.upper(),
        "nouns": nouns(design),
        "inputs": named_inputs(design),
        "features": named_inputs(design.on_values),
        "given": f"{design.quantized}s",  # the array that is quantized
        "CHANNELS": f"{design.name}_{nouns(design).channel}s".upper(),  # its length
        "many": design.fusion.classes > 2,
        "class_macros": class_macros(design),
        "number": Number(design, bool(options.image)) if design.target else None,
        "no_reading": design.no_reading and literal(design.no_reading),
        "highest": design.no_reading - 1 if design.no_reading else design.code_type.high,
        "alarm_mask": sum(raises << k for k, raises in enumerate(design.setup.alarms(design.labels))),
        "packets": PacketTables(program) if program.networked else None,
        "stepped": stepped,
        "image": options.image,
        "score_type": widest_score(design) if options.image else design.score_type,
        "multiplier": MULTIPLIER,
        "increment": INCREMENT,
        "function": function,
        "arguments": arguments,
        "call": f"{function}({arguments})",
    }
