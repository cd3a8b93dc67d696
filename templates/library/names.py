"""Makes legal, distinct C names for a design's inputs and classes."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from phiq.core.model.design import Design

_ENDINGS = ("SCALE", "OFFSET")
_CLASHES = re.compile(r"CH(_.*)?")  # NAME_CH_A_SCALE could be either macro


def _stem(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Z0-9]+", "_", plain.upper()).strip("_")[:40].rstrip("_")


def input_macros(design: Design) -> list[str]:
    return _macros([each.name for each in design.inputs], design.made.unused if design.made else ())


def class_macros(design: Design) -> list[str]:
    """Return each class's macro name, which follows CLASS_ and must not clash with an input called `class x`."""
    taken = [f"{macro[6:]}_{end}" for macro in input_macros(design) if macro[:5] == "CLASS" for end in _ENDINGS]
    return _macros(design.labels.names, taken)


def _macros(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Make a macro name of each name. Clashing ones get a hash of their text, so that no redesign can swap them."""
    uses = Counter(map(_stem, {*names, *others}))
    macros = []
    for name in names:
        stem, tag = _stem(name), hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6].upper()
        clashes = uses[stem] > 1 or (_CLASHES.fullmatch(stem) and any(s.endswith(_ENDINGS) for s in uses))
        macros.append(f"X{tag}" if not stem else f"{stem}_{tag}" if clashes else stem)
    return macros
