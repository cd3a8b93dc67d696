"""design.json: a Design with its format version and hash. The same Design gives the same bytes."""

import json
import re
from pathlib import Path

from phiq.core.errors import InputError, first_fault
from phiq.core.files import StrPath, read_bytes, write_text
from phiq.core.formats.stored_designs import Format1, Format2
from phiq.core.model.canonical import form_of, without_nulls
from phiq.core.model.design import Design

FORMATS: dict[int, type[Format1 | Format2]] = {1: Format1, 2: Format2}
DESIGN_FILE = "design.json"
MAX_BYTES = 64 << 20


def design_text(design: Design) -> str:
    """Return the text of the design's design.json."""
    content = {"format": design.format, "hash": design.hash, **without_nulls(form_of(design))}
    text = json.dumps(content, indent=2, ensure_ascii=False)
    # A list of numbers reads best on one line. Strings hold no raw newline, so none can match.
    return re.sub(r"\[\n[-+.e\d,\s]+\]", lambda found: json.dumps(json.loads(found[0])), text) + "\n"


def save_design(design: Design, path: StrPath) -> None:
    """Write `design` as a design.json file."""
    write_text(path, design_text(design))


def load_design(path: StrPath) -> Design:
    """Read a design.json file, refusing one that is damaged."""
    data = read_bytes(path, MAX_BYTES)
    remedy = "restore it, or make it again with `phiq design`"
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a design file, or a damaged one ({error}); {remedy}") from error
    if not isinstance(content, dict) or not isinstance(version := content.pop("format", None), int):
        raise InputError(f"{path}: not a design file, because it has no format number; {remedy}")
    if version not in FORMATS:
        raise InputError(f"{path}: its format is {version} and this phiq reads up to {max(FORMATS)}; upgrade phiq")
    stated = content.pop("hash", None)
    try:
        design = FORMATS[version].model_validate(content).design()
    except (ValueError, RecursionError) as error:
        if version > 1:  # it gains keys and kinds without a new number
            remedy = f"upgrade phiq if a later one made it; otherwise {remedy}"
        raise InputError(f"{path}: damaged design ({first_fault(error)}); {remedy}") from error
    if stated != design.hash:
        raise InputError(
            f"{path}: its contents do not match its hash; {remedy}. "
            f'If you edited it on purpose, set "hash" to "{design.hash}"'
        )
    return design


def as_design(design: Design | StrPath) -> Design:
    """Return a Design as it is, or load one from its file or its project's folder."""
    if isinstance(design, Design):
        return design
    return load_design(Path(design, DESIGN_FILE) if Path(design, DESIGN_FILE).is_file() else design)
