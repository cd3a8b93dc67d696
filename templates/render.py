"""Jinja, set up to arrange text that Python has already decided."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from phiq.core.words import count, duration, percent
from phiq.templates.ctext import comment

_environment = Environment(
    loader=PackageLoader("phiq.templates", "."),
    undefined=StrictUndefined,
    autoescape=select_autoescape(["html.j2"]),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_environment.filters |= {
    "comment": comment,
    "percent": percent,
    "duration": duration,
    "counted": count,
    "grouped": "{:,}".format,
}


def render(template: str, **context: object) -> str:
    return _environment.get_template(template).render(context)
