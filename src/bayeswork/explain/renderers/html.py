"""Solutions as HTML that needs no script, font or other file."""

import re
from fractions import Fraction
from html import escape
from typing import TYPE_CHECKING

from markupsafe import Markup

from bayeswork.explain.records import Formula
from bayeswork.explain.renderers.layout import MOST_NODES_DRAWN, Layout, not_shown, right_aligned
from bayeswork.explain.renderers.spelling import INDEXED, Typesetting
from bayeswork.explain.templating import render

if TYPE_CHECKING:
    from bayeswork.explain.pictures import Picture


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
        "explain/templates/working.html",
        layout=layout,
        spelling=_Html,
        right_aligned=right_aligned,
        not_shown=not_shown,
        svg=_svg,
        most_nodes=MOST_NODES_DRAWN,
    )


def page(title: str, body: str) -> str:
    """A whole page around HTML that is already escaped."""
    return render("explain/templates/document.html", title=title, body=Markup(body))
