"""A run as JUnit XML, for CI servers."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from phiq.core.files import StrPath, is_stream, write_text
from phiq.core.outputs import refuse_overwrite

_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


class Case(NamedTuple):
    name: str
    trouble: Literal["failure", "error", "skipped"] | None = None
    """Wrong firmware is a failure. A fault of the link is an error. What could not be checked is skipped."""
    message: str = ""
    details: str = ""


def junit_text(suites: Mapping[str, Sequence[Case]]) -> str:
    root = ElementTree.Element("testsuites")
    for name, cases in suites.items():
        counts = {key: str(sum(case.trouble == kind for case in cases)) for kind, key in _COUNTS.items()}
        suite = ElementTree.SubElement(root, "testsuite", {"name": name, "tests": str(len(cases)), **counts})
        for case in cases:
            element = ElementTree.SubElement(suite, "testcase", classname=name, name=case.name)
            if case.trouble:
                ElementTree.SubElement(element, case.trouble, message=case.message).text = case.details
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    # XML cannot hold these characters, and a column's name may.
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", text) + "\n"


def begin_junit(path: StrPath | None, case: str, inputs: Sequence[StrPath] = ()) -> None:
    """Write that the run did not finish, so that CI cannot read an earlier pass if this one is refused or killed."""
    if path is None:
        return
    refuse_overwrite(path, "JUnit file", inputs)
    if not is_stream(path):
        write_text(path, junit_text({"phiq": [Case(case, "error", "it did not finish")]}))
