"""Folders of recordings: what their names say, and what must not depend on any one of them."""

import pytest

from phiq.core.logs.file_names import file_labels


@pytest.mark.parametrize(
    ("names", "known", "labels"),
    [
        ("close.anna0 close.bob open.anna0", "", "close close open"),
        ("b007.load0 b007.load1 b014.load0 b014.3", "", "b007 b007 b014 b014"),
        ("squat.20000101T000322 b1.20000101T000322 walk-3 walk.3", "", "squat b1 walk walk"),
        ("up-down.json.2abc.ingestion-5c4-x.s1 b1.3r7ufsr5.ingestion-5c4-x", "", "up-down b1"),
        ("speed-1.1 speed-2.1 off.1", "", "speed-1 speed-2 off"),
        ("load0.5 load0.7", "", "load0.5 load0.7"),
        ("load0.5 load1.5", "load0.5", "load0.5 load1"),
        ("0.5kg 1.5kg 1.0kg.anna 1.0kg-2", "", "0.5kg 1.5kg 1.0kg 1.0kg"),
        ("log.walk.1 log.run.1", "", "log.walk log.run"),
        ("high.1 highweight.1", "high low", "high highweight"),
        ("highweight.1", "high highweight", "highweight"),
        ("highweight.1 highweight.2", "high low", "highweight.1 highweight.2"),
        ("left.1 left-right.1 left_fast", "left", "left left-right left"),
        ("close.anna close.bob", "close open", "close close"),
    ],
)
def test_a_name_begins_with_the_class(names, known, labels):
    assert file_labels([f"logs/{name}.csv" for name in names.split()], known.split()) == labels.split()
