"""Which inputs a project's read_sensor plainly never reads, from its text.

An emulator has no sensors, so running the function cannot tell a missing branch from a missing chip.
Wherever the text leaves any doubt, an input counts as read.
"""

import re
from collections import deque

from phiq.firmware.project.folder import Project
from phiq.hil.verify.branches import reach
from phiq.hil.verify.header import bare_c, input_macros

_DEFINITION = re.compile(r"\bread_sensor\s*\([^,()]*?(\w+)\s*,[^,()]*?(\w+)\s*\)\s*\{")
_TYPE = r"float|double|bool|int|long|short|unsigned|\w+_t"
_INERT = rf"{_TYPE}|const|return|break|true|false|NAN|CHANNEL|CODE|\w+_from_float|\w+_clamp|\d\w*|f|\W+"


def _never_reads(body: list[str], names: set[str]) -> bool:
    """Return whether read_sensor plainly never reads an input. `names` are the ways to write its index."""
    text = " ".join(body)
    if re.search(r"goto|CHANNEL (= |[-+] [-+=])", text):
        return False
    try:
        reached = reach(deque(body), names).tokens
    except (LookupError, RecursionError):
        return False
    # The function may also pass on a variable that only the other inputs' branches set.
    chosen = set(re.findall(r"(?:case|CHANNEL ==) (\w+)", text))
    local = set(re.findall(rf"\b(?:{_TYPE}) (\w+)", text))
    constant = all(token in local or re.fullmatch(_INERT, token) for token in reached)
    return "CODE" not in reached or bool(constant and chosen and not chosen & names)


def _sources(project: Project) -> list[str]:
    paths = [path for suffix in ("c", "cpp", "ino") for path in project.directory.glob(f"src/**/*.{suffix}")]
    return [bare_c(path.read_bytes()) for path in paths if path.is_file()]


def samples_together(project: Project) -> bool:
    """Return whether the project's sample_sensors function does anything."""
    return any(re.search(r"\bsample_sensors\s*\([^()]*\)\s*\{\s*[^\s}]", text) for text in _sources(project))


def _read_sensor(project: Project) -> list[str] | None:
    """Return the tokens of read_sensor's body, with its parameters renamed CHANNEL and CODE.

    Returns None unless it is defined just once, in a form that can be followed.
    """
    found = [head for text in _sources(project) for head in _DEFINITION.finditer(text)]
    if len(found) != 1 or re.search(r"^\s*#\s*(define|include|el)", text := _block(found[0]), re.MULTILINE):
        return None
    renamed = {found[0][1]: "CHANNEL", found[0][2]: "CODE"}
    tokens = re.findall(r"\w+|[=!]=|&&|\|\||\S", re.sub(r"^\s*#.*", "", text, flags=re.MULTILINE))
    body = "".join(f"{renamed.get(token, token)} " for token in tokens)
    return ["{", *re.sub(r"\( void \) (?:CODE|CHANNEL) ", "", body).split(), "}"]


def _block(head: re.Match[str]) -> str:
    text, depth = head.string[head.end() :], 1
    for brace in re.finditer(r"[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[: brace.start()]
    return text


def index_macros(project: Project) -> dict[int, str]:
    return {k: f"{project.built_in.name.upper()}_{macro}" for k, macro in enumerate(input_macros(project))}


def is_stub(project: Project) -> bool:
    return not project.is_edited("src/sensors") or bool((body := _read_sensor(project)) and "CODE" not in body)


def is_unwired(project: Project) -> bool:
    """Return whether the project has no way to read any sensor, so that only its library can be checked."""
    return not project.design.has_sensors and is_stub(project)


def unread_inputs(project: Project) -> list[int]:
    own = [k for k, each in enumerate(project.design.inputs) if not each.source]
    if is_stub(project):
        return own
    body, macros = _read_sensor(project), index_macros(project)
    return [k for k in own if body and k in macros and _never_reads(body, {macros[k], str(k)})]
