"""A run as JUnit XML, for CI servers."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from phiq.hil.check import Outcome


def junit_text(suite: str, outcomes: Sequence[Outcome], fault: str | None = None) -> str:
    """One case for each source of vectors. A link fault is an error, and a mismatch a failure."""
    root = ElementTree.Element("testsuites")
    cases = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite,
        tests=str(len(outcomes) + (fault is not None)),
        failures=str(sum(outcome.mismatches > 0 for outcome in outcomes)),
        errors=str(int(fault is not None)),
    )
    for outcome in outcomes:
        case = ElementTree.SubElement(cases, "testcase", classname=suite, name=outcome.source)
        if outcome.mismatches:
            message = f"{outcome.mismatches} of {outcome.vectors} vectors mismatch"
            failure = ElementTree.SubElement(case, "failure", message=message)
            failure.text = "\n".join(map(str, outcome.examples))
    if fault is not None:
        case = ElementTree.SubElement(cases, "testcase", classname=suite, name="device")
        ElementTree.SubElement(case, "error", message=fault)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    # XML has no way to write these, and a column's name may hold them.
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", text) + "\n"
