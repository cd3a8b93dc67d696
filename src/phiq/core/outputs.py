"""Guarding against overwrites: a command replaces a file only if it begins like the kind that the command writes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from phiq.core.errors import InputError
from phiq.core.files import CHUNK, StrPath, is_stream

Kind = Literal[
    "design", "table of predictions", "report", "summary", "certificate", "fleet table", "JUnit file", "transcript"
]

_PAGE = r'.{0,160}<meta name="generator" content="phiq">'
_CERTIFICATE = r".{0,400}<title>[^<]*: calibration certificate</title>"
_PREDICTED = r'(file|line|time|strangest|score_\d+|(code|value|z)_[^,\n]*|"(code|value|z)_([^"]|"")*")'
BEGINNINGS: dict[Kind, str] = {
    # As written, even if cut short; or with its keys sorted by some tool.
    "design": r'\s*\{\s*("format":\s*\d+,\s*"hash":\s*"|"bias":\s*-?\d+,\s*"channels":)',
    "table of predictions": rf"({_PREDICTED},)+score,decision,label(,{_PREDICTED})*\n",
    "report": f"{_PAGE}(?!{_CERTIFICATE})",
    "summary": "<!-- phiq evaluate -->",
    "certificate": _PAGE + _CERTIFICATE,
    "fleet table": r"unit,date,flags\b",
    "JUnit file": r'<testsuites>\s*<testsuite name="phiq[."]',
    "transcript": r"# [^\n]*\n *\d+\.\d{3} [<>] [0-9a-f]{2} ",
}


def has_content(path: StrPath) -> bool:
    """Whether the path is a file with content, which writing there would lose."""
    with suppress(OSError):
        return not is_stream(path) and Path(path).stat().st_size > 0
    return False


def may_replace(path: StrPath, kind: Kind) -> bool:
    """Whether the file is absent, is empty, or begins as one of this kind does."""
    if not has_content(path):
        return True
    with suppress(OSError), Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(BEGINNINGS[kind], file.read(CHUNK), re.DOTALL))
    return False


def refuse_overwrite(output: StrPath, kind: Kind, inputs: Sequence[StrPath] = ()) -> None:
    """Raise InputError if `output` is one of the inputs, a folder, or a file with content that is not of this kind."""
    for path in inputs:
        with suppress(OSError):
            if not is_stream(output) and Path(output).samefile(path):
                raise InputError(f"{output}: this is one of the inputs; give the output another name")
    if Path(output).is_dir():
        raise InputError(f"{output}: this is a folder; give the output a file's name")
    if not may_replace(output, kind):
        raise InputError(
            f"{output}: not overwritten, because it is not a {kind} that phiq wrote; "
            "move or delete it, or give the output another name"
        )
