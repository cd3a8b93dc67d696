"""A library's parts are found by name, so hold the names to the model's."""

from importlib.resources import files
from typing import get_args

from phiq.core.model.rules import Rule
from phiq.templates.library.parts import STAGES


def test_the_table_of_stages_lists_every_template_and_every_rule():
    templates = [path.name.removesuffix(".j2") for path in files("phiq.templates.library").joinpath("stages").iterdir()]
    assert set(STAGES) == set(templates)
    assert {rule.name for rule in get_args(Rule)} <= set(STAGES)
