"""Sets up Jinja to arrange text that Python has already decided."""

import textwrap

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from phiq.core.words import count, current, duration, percent
from phiq.templates.ctext import c_comment, c_type, comment, literal, string, unsigned_type

_environment = Environment(
    loader=PackageLoader("phiq.templates", "."),
    undefined=StrictUndefined,
    autoescape=select_autoescape(["html.j2"]),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_environment.filters |= {
    "c_type": c_type,
    "unsigned_type": unsigned_type,
    "literal": literal,
    "c_string": string,
    "hex": "0x{:02X}".format,
    "comment": comment,
    "c_comment": c_comment,
    "py_comment": lambda text: textwrap.indent(text.rstrip(), "# "),
    "percent": percent,
    "duration": duration,
    "current": current,
    "counted": count,
    "grouped": "{:,}".format,
}


def render(template: str, **context: object) -> str:
    return _environment.get_template(template).render(context)


def render_sections(template: str, **context: object) -> dict[str, str]:
    """Return the texts that a template defines with `set`, by name. Names that start with _ are private to it."""
    module = _environment.get_template(template).make_module(context)
    return {name: str(text) for name, text in vars(module).items() if not name.startswith("_")}
