"""Running the Graphviz that pygraphviz brings.

A graph that Graphviz lays out when it is first shown or saved.

The pieces that pictures are built from. Nodes are known by number, so users' text is only ever a label.
"""

import json
import os
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from html import escape
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import east_asian_width

from bayeswork.core.errors import FormatError, TooLargeError
from bayeswork.core.files import write_atomically
from bayeswork.core.labels import listed, printable

if TYPE_CHECKING:
    import pygraphviz


_PNG_DPI = 192
_LONGEST_PNG_SIDE = 40  # inches; a larger picture is scaled down
_IN_NO_FONT = ("\u0378", "\U0003fffd")  # Unicode assigns neither
_REMARK = re.compile(rb"Fontconfig (warning|error).*\n")
_GRAPHVIZ = Lock()  # it keeps its state in globals


def run_graphviz(dot: str, kind: str) -> bytes:
    """The graph, laid out and written in one of Graphviz's formats."""
    with _GRAPHVIZ:
        _load_fonts()
        graph = _laid_out(dot)
        if kind == "png":
            graph.graph_attr.update(dpi=_PNG_DPI, size=_LONGEST_PNG_SIDE)
        return graph.draw(format=kind)


def without_font(characters: set[str], font: str) -> list[str]:
    """The characters that would be drawn as boxes: those that measure just what a character in no font does."""
    probes = [*_IN_NO_FONT, *sorted(characters)]
    nodes = " ".join(f"{place} [label=<&#{ord(character)};>]" for place, character in enumerate(probes))
    with _GRAPHVIZ:
        _load_fonts()
        graph = _laid_out(f'digraph {{ node [shape=plain fontsize=200 fontname="{font}"] {nodes} }}')
        sizes = [(node.attr["width"], node.attr["height"]) for node in graph.nodes()]
    boxes = sizes[: len(_IN_NO_FONT)]
    return [character for character, size in zip(probes, sizes, strict=True) if size in boxes][len(boxes) :]


def _laid_out(dot: str) -> "pygraphviz.AGraph":
    import pygraphviz

    graph = pygraphviz.AGraph(string=dot)
    graph.layout("dot")
    return graph


@cache
def _load_fonts() -> None:
    """On first use the font library remarks on the system's settings, straight to descriptor 2.

    That descriptor belongs to all threads, so whatever else is written to it meanwhile is passed on.
    """
    with tempfile.TemporaryFile() as caught:
        original = os.dup(2)
        os.dup2(caught.fileno(), 2)
        try:
            _laid_out("digraph { a }")
        finally:
            os.dup2(original, 2)
            caught.seek(0)
            with os.fdopen(original, "wb") as stderr:
                stderr.write(_REMARK.sub(b"", caught.read()))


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
        from bayeswork.render.html import render

        if self._page is None:
            return None
        try:
            return render("render/templates/page_in_notebook.html", page=self._page())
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
        from bayeswork.render import html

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


INK, LINE, FAINT, TRACK = "#1c2430", "#5b6675", "#b4bcc8", "#e9edf2"


class Tone(NamedTuple):
    strong: str
    pale: str


BLUE = Tone("#2f6db5", "#dfeaf8")
ORANGE = Tone("#c96a12", "#fde8cd")
GREEN = Tone("#1b7f4b", "#dcf1e4")
PURPLE = Tone("#7446b0", "#ebe1f7")
RED = Tone("#c0332b", "#fde3e1")

_FONT = "Helvetica,Arial,sans-serif"
_CJK_FONT = "Noto Sans CJK SC,PingFang SC,Microsoft YaHei,Helvetica,Arial,sans-serif"
_GUTTER = '<td cellpadding="2"></td>'
_BAR_WIDTH = 64
_LINE_LENGTH = 26
_LONGEST_LABEL = 200
_QUICK_LAYOUT_ABOVE = 300  # nodes and edges


class Arrow(NamedTuple):
    """An edge between the nodes at two positions, with its DOT attributes."""

    tail: int
    head: int
    attributes: str = ""


def label(value: object, line_length: int = _LINE_LENGTH) -> str:
    """Users' text for an HTML-like label, where Graphviz would expand a backslash as in \\N."""
    text = printable(value)
    if len(text) > _LONGEST_LABEL:
        text = text[:_LONGEST_LABEL] + "…"
    lines = textwrap.wrap(text, line_length, break_long_words=False) or [" "]
    return "<br/>".join(escape(line).replace("\\", "\\\\") for line in lines)


def coloured(tone: Tone, text: str) -> str:
    return f'<font color="{tone.strong}">{text}</font>'


def outlined(tone: Tone, width: float = 2) -> str:
    """The attributes that make a plain node stand out."""
    return f' fillcolor="{tone.pale}" color="{tone.strong}" penwidth={width}'


def bar(share: float, tone: Tone) -> str:
    """A bar for a table's cell, filled to this share of its length."""
    filled = round(share * _BAR_WIDTH)
    parts = [(filled, tone.strong), (_BAR_WIDTH - filled, TRACK)]
    cells = [f'<td fixedsize="true" width="{w}" height="10" bgcolor="{fill}"></td>' for w, fill in parts if w]
    size = f'fixedsize="true" width="{_BAR_WIDTH}" height="10"'
    return f'<table {size} border="0" cellspacing="0" cellpadding="0"><tr>{"".join(cells)}</tr></table>'


def card(
    name: object, rows: Sequence[Sequence[str]], tone: Tone = BLUE, mark: str = "", note: str = "", n_keys: int = 1
) -> str:
    """The attributes of a node that is a table: a name, rows of labels, and a `note` beneath.

    A `mark`, such as "observed", goes under the name and thickens the frame. The first `n_keys` cells of a
    row say what its numbers are for, and are set to the left.
    """
    span = 2 * max(map(len, rows), default=1) - 1
    title = f"<b>{label(name)}</b>"
    if mark:
        title += f'<br/><font point-size="9">{mark}</font>'
    lines = [f'<td colspan="{span}" bgcolor="{tone.pale}" cellpadding="4">{title}</td>']
    for row in rows:
        keys = [f'<td align="left" balign="left">{cell}</td>' for cell in row[:n_keys]]
        lines.append(_GUTTER.join(keys + [f'<td align="right">{cell}</td>' for cell in row[n_keys:]]))
    if note:
        lines.append(f'<td colspan="{span}"><i>{note}</i></td>')
    frame = f'border="2" color="{tone.strong}"' if mark else f'border="1" color="{LINE}"'
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return (
        f'shape=plain fontsize=11 label=<<table {frame} cellborder="0" cellspacing="0" cellpadding="3">{body}</table>>'
    )


def _column_lines(n_nodes: int, height: int) -> list[str]:
    columns = [" ".join(map(str, range(top, top + height))) for top in range(0, n_nodes, height)]
    # Unseen edges keep the columns in order, and each node level with its namesake.
    levels = [f"{node} -> {node + height} [style=invis weight=20]" for node in range(n_nodes - height)]
    return [f"{{rank=same {column}}}" for column in columns] + levels


def picture_of(
    nodes: Sequence[str],
    arrows: Iterable[Arrow],
    settings: str = "",
    *,
    key: Sequence[str] = (),
    title: str | None = None,
    page: Callable[[], str] | None = None,
    column_height: int = 0,
) -> Picture:
    """A picture from each node's attributes and the graph's `settings`. The lines of the `key` go with the title.

    With a `column_height`, each run of so many nodes is a column, and the columns go from left to right.
    """
    lines = [f"{number} [{attributes}]" for number, attributes in enumerate(nodes)]
    lines += [f"{arrow.tail} -> {arrow.head} [{arrow.attributes}]" for arrow in arrows]
    if column_height:
        settings += " rankdir=LR ranksep=0.7 nodesep=0.45"
        lines += _column_lines(len(nodes), column_height)
    if len(lines) > _QUICK_LAYOUT_ABOVE:
        settings += " splines=line nslimit=1 nslimit1=1 mclimit=0.2"
    if title:
        heading = f'<font point-size="15"><b>{label(title, 3 * _LINE_LENGTH)}</b></font>'
        settings += f" labelloc=t label=<{'<br/>'.join([heading, *key, ' '])}>"
    elif key:
        settings += f" label=<<br/>{'<br/>'.join(key)}<br/> >"
    is_cjk = any(east_asian_width(character) == "W" for character in set("".join([*nodes, settings])))
    font = f'fontname="{_CJK_FONT if is_cjk else _FONT}" fontcolor="{INK}"'
    header = [
        f"graph [{font} fontsize=10 pad=0.12 nodesep=0.3 ranksep=0.42 {settings}]",
        f'node [{font} fontsize=12 color="{LINE}" style=filled fillcolor=white height=0.42]',
        f'edge [{font} fontsize=10 color="{LINE}" penwidth=1.2 arrowsize=0.8]',
    ]
    return Picture("digraph {\n  " + "\n  ".join(header + lines) + "\n}\n", len(nodes), page, title)
