"""Legal, distinct C names for a design's inputs."""

import hashlib
import re
import unicodedata
from collections import Counter

from phiq.core.model.design import Design

_CLASHES = re.compile(r"CH(_.*)?")  # NAME_CH_A_SCALE could be either macro


def _stem(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Z0-9]+", "_", plain.upper()).strip("_")[:40].rstrip("_")


def input_macros(design: Design) -> list[str]:
    """Names that would clash get a tag from their own text, so that no redesign can swap two inputs."""
    names = [each.name for each in design.inputs]
    uses = Counter(map(_stem, {*names, *(design.made.unused if design.made else ())}))
    macros = []
    for name in names:
        stem, tag = _stem(name), hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6].upper()
        clashes = uses[stem] > 1 or (_CLASHES.fullmatch(stem) and any(s.endswith(("SCALE", "OFFSET")) for s in uses))
        macros.append(f"X{tag}" if not stem else f"{stem}_{tag}" if clashes else stem)
    return macros
