"""Checks the constants in the library's header. A user's own loop relies on some that the node never reads."""

import re
from collections.abc import Iterator
from contextlib import suppress

from phiq.core.formats.packets import layouts
from phiq.core.model.design import Design
from phiq.core.model.estimators import decimals
from phiq.core.model.program import program_of
from phiq.firmware.project.folder import Project

_COMMENT_OR_TEXT = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)


def bare_c(source: bytes) -> str:
    """Return C source without its comments and its string and character literals."""
    return _COMMENT_OR_TEXT.sub(" ", source.decode(errors="replace"))


def definitions(project: Project) -> list[tuple[str, str]]:
    """Return the library's macros in order, each as its name without the prefix, and its text."""
    name = project.built_in.name
    headers = [project.directory / "lib" / name / f"{name}{ending}.h" for ending in ("", "_centre")]
    text = "\n".join(bare_c(each.read_bytes()) for each in headers if each.is_file())
    return re.findall(rf"^[ \t]*#[ \t]*define[ \t]+{name.upper()}_(\w+)[ \t]+(\S.*?)\s*$", text, re.MULTILINE)


def input_macros(project: Project) -> list[str]:
    """Return the name of each input's index macro, without the prefix."""
    return [name for name, _ in definitions(project) if name.startswith("CH_") and not _is_factor(name, project)]


def _is_factor(name: str, project: Project) -> bool:
    """Return whether a CH_ macro is really a scale or an offset, as CH_SCALE is for an input called `ch`."""
    stem, _, ending = name.rpartition("_")
    return ending in ("SCALE", "OFFSET") and f"CH_{stem}" in dict(definitions(project))


def _number(text: str) -> float | None:
    plain = re.sub(r"^U?INT\d+_C|[uUlL]+(?=\)*$)", "", text).strip("()")
    with suppress(ValueError):
        return int(plain, 16) if plain.startswith("0x") else float(plain)
    return None


def _of_design(design: Design) -> dict[str, float | None]:
    due: dict[str, float | None] = {
        "HASH": int(design.hash, 16),
        "CHANNELS": len(design.inputs),
        "FEATURES": len(design.channels),
        "WINDOW": design.span,
        "HOP": design.hop,
        "CLASSES": design.classes,
        "NO_READING": design.no_reading,
        "PERIOD_MS": (design.made and design.made.period_ms) or design.setup.period_ms,
        "PERIOD_US": design.period_us,
    }
    if target := design.target:
        due |= {"ESTIMATE_PER_UNIT": target.scale.gain, "ESTIMATE_DECIMALS": decimals(target.scale)}
        due |= {"ESTIMATE_MIN": target.scale.low, "ESTIMATE_MAX": target.scale.high}
    if network := design.network:
        due |= {"NODES": len(network.nodes), "PACKET_SIZE": max(each.size(network.batch) for each in layouts(design))}
    return due


def wrong_constants(project: Project) -> Iterator[str]:
    """Yield a sentence for each wrong constant in the header. Missing ones pass, as earlier releases had fewer."""
    design, found = program_of(project.built_in).design, definitions(project)
    due = _of_design(design)
    for k, (macro, sensor) in enumerate(zip(input_macros(project), design.inputs, strict=False)):
        due |= {macro: k, f"{macro[3:]}_SCALE": sensor.scale.gain, f"{macro[3:]}_OFFSET": sensor.scale.offset}
    classes = [name for name, _ in found if name.startswith("CLASS_") and name not in due]
    due |= {name: k for k, name in enumerate(classes)}
    for name, text in found:
        if (right := due.get(name)) is not None and _number(text) != right:
            shown = f"0x{design.hash}" if name == "HASH" else f"{right:.17g}"
            yield f"{design.name.upper()}_{name} is {text}, but the design has {shown}"
