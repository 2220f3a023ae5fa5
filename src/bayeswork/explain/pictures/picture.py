"""A graph that Graphviz lays out when it is first shown or saved."""

import json
import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from bayeswork.explain.pictures.rendering import run_graphviz, without_font
from bayeswork.io.atomic import write_atomically
from bayeswork.model.errors import FormatError, TooLargeError
from bayeswork.model.labels import listed

MOST_NODES = 2_500
_FORMATS = ("html", "svg", "png", "pdf", "dot")
# Graphviz's own ids and tooltips mean nothing to a reader, and would clash between pictures on one page.
_INTERNALS = re.compile(r'<!--.*?-->\n?|<title>.*?</title>\n?|(?<=<g) id="\w+"', re.DOTALL)


class Picture:
    """A drawing, as `draw` gives it. It shows itself in a notebook.

    Parameters
    ----------
    dot : str
        The Graphviz source.
    n_nodes : int
        How many nodes it has.
    page : callable, optional
        Writes the page in which findings are clicked, if the picture has one.
    title : str, optional
        Its heading.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.example("burglary").network.draw().dot.startswith("digraph")
    True
    """

    def __init__(self, dot: str, n_nodes: int, page: Callable[[], str] | None = None, title: str | None = None):
        self.dot, self.n_nodes, self._page, self.title = dot, n_nodes, page, title

    def __repr__(self) -> str:
        return f"<Picture of {self.n_nodes} nodes; save(path) writes it>"

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def _repr_html_(self) -> str | None:
        """The page, in a frame of its own. Where there is none, the notebook shows the SVG."""
        from bayeswork.explain.templating import render

        if self._page is None:
            return None
        try:
            return render("explain/templates/page_in_notebook.html", page=self._page())
        except TooLargeError:
            return None

    def _render(self, kind: str) -> bytes:
        if self.n_nodes > MOST_NODES:
            raise TooLargeError(f"A picture can have {MOST_NODES:,} nodes, and this one has {self.n_nodes:,}")
        return run_graphviz(self.dot, kind)

    def laid_out(self) -> dict[str, Any]:
        """Where everything is drawn, in Graphviz's JSON format.

        Examples
        --------
        >>> import bayeswork as bw
        >>> len(bw.example("burglary").network.draw().laid_out()["edges"])
        4
        """
        return json.loads(self._render("json"))

    def to_svg(self) -> str:
        """One `<svg>` element, which is a whole SVG file and can also go straight into HTML.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.draw().to_svg()[:4]
        '<svg'
        """
        svg = self._render("svg").decode()
        return _INTERNALS.sub("", svg[svg.index("<svg") :])

    def to_html(self) -> str:
        """One offline page. If the picture shows a network's beliefs, findings can be clicked in it.

        Raises
        ------
        TooLargeError
            If a browser could not answer for this network in time.

        Examples
        --------
        >>> import bayeswork as bw
        >>> 'data-variable="Alarm"' in bw.example("burglary").network.draw().to_html()
        True
        """
        from bayeswork.explain.renderers import html

        return self._page() if self._page else html.page(self.title or "Picture", self.to_svg())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the picture to a file.

        Parameters
        ----------
        path : str or path
            Its suffix names the format: .html, .svg, .png, .pdf or .dot.

        Raises
        ------
        FormatError
            If the suffix is none of those, or a PNG or PDF needs a font that is not installed.
        TooLargeError
            If the network is too large for a picture, or for a page.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.draw({"JohnCalls": "yes"}).save("burglary.html")
        """
        content: str | bytes
        match Path(path).suffix.lower():
            case ".html":
                content = self.to_html()
            case ".svg":
                content = self.to_svg()
            case ".dot":
                content = self.dot
            case ".png" | ".pdf" as suffix:
                content = self._render(suffix.lstrip("."))
                self._check_fonts(path)
            case _:
                raise FormatError(f"A picture's name must end in one of .{', .'.join(_FORMATS)}", path)
        write_atomically(path, content)

    def _check_fonts(self, path: str | PathLike[str]) -> None:
        font = re.search(r'fontname="(.*?)"', self.dot)
        letters = {character for character in set(self.dot) if character.isprintable() and not character.isspace()}
        missing = without_font(letters, font[1] if font else "sans-serif")
        if missing:
            lacking = "No font is installed" if len(missing) == len(letters) else f"No font has {listed(missing)}"
            advice = "Install one, such as DejaVu Sans or Noto Sans, or save as .svg or .html"
            raise FormatError(f"{lacking}, so the picture would show boxes. {advice}", path)
