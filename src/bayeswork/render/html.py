"""The one way to write HTML: a Jinja2 template, in which every value is text unless it is marked safe.

Solutions as HTML that needs no script, font or other file.
"""

import re
from fractions import Fraction
from html import escape
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bayeswork.core.labels import printable
from bayeswork.render.formatter import INDEXED, MOST_NODES_DRAWN, Layout, Typesetting, not_shown, right_aligned
from bayeswork.render.steps import Formula

if TYPE_CHECKING:
    from bayeswork.render.picture import Picture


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

    A whole page extends "render/templates/document.html", which takes a `title`, brings the solutions' stylesheet
    and has the blocks `style` and `body`.
    """
    return _TEMPLATES.get_template(template).render(values)


class _Html(Typesetting):
    def __call__(self, cell: object) -> Markup:
        return Markup(super().__call__(cell))

    def escaped(self, text: str) -> str:
        return escape(text)

    def italic(self, name: str) -> str:
        return f"<var>{escape(name)}</var>"

    def lowered(self, typeset: str) -> str:
        return f"<sub>{typeset}</sub>"

    def superscript(self, spelt: str) -> str:
        return f"<sup>{spelt}</sup>"

    def formula(self, formula: Formula) -> str:
        return f'<span class="maths">{super().formula(formula)}</span>'

    def fraction(self, value: Fraction) -> str:
        # The slash is hidden on the page, and is there for whoever copies the text or hears it read.
        above, below = value.numerator, value.denominator
        return f'<span class="fraction"><span>{above}</span><span>/</span><span>{below}</span></span>'

    def scientific(self, mantissa: str, exponent: int) -> str:
        return f"{mantissa}×10<sup>{exponent}</sup>".replace("-", "−")


def _svg(picture: "Picture") -> Markup:
    """The picture, with its names' indexes lowered as in the formulas."""

    def lowered(text: re.Match[str]) -> str:
        return INDEXED.sub(r'\1<tspan baseline-shift="sub" font-size="75%">\2\3</tspan>', text[0])

    return Markup(re.sub(r">[^<]*</text>", lowered, picture.to_svg()))


def fragment(layout: Layout) -> str:
    """One unstyled `<section class="working">`."""
    return render(
        "render/templates/working.html",
        layout=layout,
        spelling=_Html,
        right_aligned=right_aligned,
        not_shown=not_shown,
        svg=_svg,
        most_nodes=MOST_NODES_DRAWN,
    )


def page(title: str, body: str) -> str:
    """A whole page around HTML that is already escaped."""
    return render("render/templates/document.html", title=title, body=Markup(body))
