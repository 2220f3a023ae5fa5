"""HTML from Jinja2 templates, in which every value is escaped unless it is marked safe."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bayeswork.core.terminal import escape_controls

_ENVIRONMENT = Environment(
    loader=PackageLoader("bayeswork", ""),
    autoescape=True,
    finalize=lambda value: value if isinstance(value, Markup) else escape_controls(value),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)


def render(template: str, /, **values: object) -> str:
    """Fill in the template whose path, relative to the package, is `template`.

    A whole page extends "render/templates/document.html", which takes a `title`, includes the stylesheet of worked
    solutions, and has the blocks `style` and `body`.
    """
    return _ENVIRONMENT.get_template(template).render(values)


def render_document(title: str, body: str) -> str:
    """Wrap HTML that is already escaped in a whole page."""
    return render("render/templates/document.html", title=title, body=Markup(body))
