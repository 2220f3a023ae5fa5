"""The one way to write HTML: a Jinja2 template, in which every value is text unless it is marked safe."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bayeswork.io.terminal import printable


def _as_text(value: object) -> str:
    return value if isinstance(value, Markup) else printable(value)


_TEMPLATES = Environment(
    loader=PackageLoader("bayeswork", ""),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)


def render(template: str, /, **values: object) -> str:
    """The template at this path inside the package, filled in.

    A whole page extends "explain/templates/document.html", which takes a `title`, brings the solutions' stylesheet
    and has the blocks `style` and `body`.
    """
    return _TEMPLATES.get_template(template).render(values)
