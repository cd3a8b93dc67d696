"""Assembles a library from parts: its program's source, stages and sink. Each part is one template."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from phiq.core.model.program import Program
from phiq.templates.options import CodeOptions
from phiq.templates.render import render_sections

# Every stage, in the order of its fields in NAME_state_t.
STAGES = [
    "quantize",
    "calibration",
    "correction",
    "loaded",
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


@dataclass(frozen=True)
class Sections:
    """The sections of text that a part's template may set. Each part sets only those that it needs."""

    # NAME.h
    title: str = ""
    subtitle: str = ""
    constants: str = ""
    input_macros: str = ""
    types: str = ""
    fields: str = ""
    parameters: str = ""
    """Fields that hold stored parameters. They end the state."""
    step_manual: str = ""
    declarations: str = ""
    # NAME.c
    macros: str = ""
    functions: str = ""
    channel_init: str = ""
    init: str = ""
    after_load: str = ""
    """Statements for when a loadable library has taken a new design."""
    before_sample: str = ""
    """Statements for each sample's codes. With a window, `step` runs only once a window, and these run sooner."""
    before_step: str = ""
    step: str = ""
    after_step: str = ""
    # The example sketch
    example_summary: str = ""
    example_codes: str = ""


def stage_names(program: Program, options: CodeOptions) -> list[str]:
    """Return the stages' template names, in running order. Fusion is always followed by a rule, if only argmax."""
    corrects = options.calibration and program.design.corrects_inputs
    first = ["correction"] if corrects else []
    if program.design.target:
        return first + ["levels" if stage == "rule" else stage for stage in program.stages]
    scoring = ["scores", "summary" if program.summarises else options.widest(program.design.rule).name]
    if options.image:
        return [*first, *(["window"] if program.design.window else []), "loaded", *scoring]
    written = {
        "quantize": ["calibration" if options.calibration and not corrects else "quantize"],
        "fuse": ["fuse", *scoring],
        "rule": [],
    }
    return first + [name for stage in program.stages for name in written.get(stage, [stage])]


def assemble(program: Program, options: CodeOptions, context: Mapping[str, object]) -> Sections:
    """Render every part of the library, and join the parts' texts section by section."""

    stages: dict[str, dict[str, str]] = {}

    def part(path: str) -> dict[str, str]:
        before_sample = "".join(each["before_sample"] for each in stages.values())  # a window's step needs it
        return asdict(Sections(**render_sections(f"library/{path}.j2", **context, earlier=before_sample)))

    for name in stage_names(program, options):
        stages[name] = part(f"stages/{name}")
    running = [part(f"sources/{program.source}"), *stages.values(), part(f"sinks/{program.sink}")]
    laid_out = [stages[name] for name in sorted(stages, key=STAGES.index)]
    joined = {section: "".join(each[section] for each in running) for section in asdict(Sections())}
    joined |= {section: "".join(each[section] for each in laid_out) for section in ("fields", "init")}
    return Sections(**joined)
