"""Pictures of graphs, written in the DOT language and laid out by the Graphviz that comes with pygraphviz.

A `Picture` holds DOT source, and runs Graphviz only when it is displayed or saved. The functions after it build that
source. Nodes are identified by number, so a user's text appears only in escaped labels.
"""

import json
import os
import re
import tempfile
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from html import escape
from itertools import groupby
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from bayeswork.core.errors import FormatError, TooLargeError
from bayeswork.core.files import write_atomically
from bayeswork.core.labels import format_list
from bayeswork.core.terminal import escape_controls

_MAX_NODES = 2_500  # a higher limit risks a long wait, since layout time grows faster than the graph
_MAX_FULL_LAYOUT_SIZE = 300  # nodes plus edges; beyond it, layout is faster, with straight edges and more crossings
_MAX_UPRIGHT_WIDTH = 1_400  # in points; a wider graph runs from left to right instead, if that is more compact
_MIN_READABLE_SCALE = 0.8  # on a screen; higher scrolls more pictures, and lower allows smaller text
_PNG_DPI = 192  # higher is sharper, and makes larger files
_MAX_PNG_SIDE = 40  # in inches; a larger picture is scaled down, which saves memory and costs detail
_BAR_WIDTH = 64  # in points; a wider bar shows smaller differences, and widens every node
_LABEL_WIDTH = 26  # characters in a line; fewer make nodes taller, and more make them wider
_MAX_LABEL_LENGTH = 200  # a longer label is truncated, so that one node cannot swamp the picture

_FORMATS = ("html", "svg", "png", "pdf", "dot")
_FONT = "Helvetica,Arial,sans-serif"
_CJK_FONT = "Noto Sans CJK SC,PingFang SC,Microsoft YaHei,Helvetica,Arial,sans-serif"
_SPACER_CELL = '<td cellpadding="2"></td>'
_UNASSIGNED_CHARACTERS = ("\u0378", "\U0003fffd")  # not in Unicode, so no font has them
_FONTCONFIG_WARNING = re.compile(rb"Fontconfig (warning|error).*\n")
# Graphviz's ids and tooltips mean nothing to a reader, and the ids of two pictures on one page would clash.
_SVG_METADATA = re.compile(r'<!--.*?-->\n?|<title>.*?</title>\n?|(?<=<g) id="\w+"', re.DOTALL)
_BREAK_IN_WORD = re.compile(r"(?<=_)|(?<=[一-鿿])(?=[一-鿿])")  # after an underscore, or between Chinese characters
_GRAPHVIZ_LOCK = Lock()  # Graphviz keeps its state in globals


class Colour(NamedTuple):
    """A strong shade for lines and text, and a pale one for fills."""

    strong: str
    pale: str


BLUE = Colour("#2f6db5", "#dfeaf8")
ORANGE = Colour("#c96a12", "#fde8cd")
GREEN = Colour("#1b7f4b", "#dcf1e4")
PURPLE = Colour("#7446b0", "#ebe1f7")
RED = Colour("#c0332b", "#fde3e1")
TEXT_COLOUR, LINE_COLOUR, FAINT_COLOUR, _EMPTY_BAR_COLOUR = "#1c2430", "#5b6675", "#b4bcc8", "#e9edf2"


class Picture:
    """A picture of a graph, as returned by `draw`. It is displayed in a notebook.

    Parameters
    ----------
    dot : str
        The Graphviz source, in the DOT language.
    n_nodes : int
        The number of nodes.
    page : callable, optional
        Returns the HTML of the interactive page, if the picture has one.
    title : str, optional
        The heading.

    Examples
    --------
    >>> import bayeswork as bw
    >>> picture = bw.example("burglary").network.draw({"JohnCalls": "yes"})
    >>> picture.dot.startswith("digraph")
    True
    >>> picture.save("burglary.html")
    """

    def __init__(self, dot: str, n_nodes: int, page: Callable[[], str] | None = None, title: str | None = None):
        self.dot, self.n_nodes, self._page, self.title = dot, n_nodes, page, title

    def __repr__(self) -> str:
        return f"<Picture of {self.n_nodes} nodes; save(path) writes it>"

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def _repr_html_(self) -> str | None:
        """Return the interactive page in an iframe, or None to make the notebook fall back on the SVG."""
        from bayeswork.render.html import render  # Jinja2 would slow the start of `bayeswork spam`

        if self._page is None:
            return None
        try:
            return render("render/templates/page_in_notebook.html", page=self._page())
        except TooLargeError:
            return None

    def _render(self, file_format: str) -> bytes:
        if self.n_nodes > _MAX_NODES:
            raise TooLargeError(f"A picture can have {_MAX_NODES:,} nodes, and this one has {self.n_nodes:,}")
        with _GRAPHVIZ_LOCK:
            _load_fonts()
            graph = _lay_out_compactly(self.dot)
            if file_format == "png":
                graph.graph_attr.update(dpi=_PNG_DPI, size=_MAX_PNG_SIDE)
            return graph.draw(format=file_format)

    def laid_out(self) -> dict[str, Any]:
        """Return the positions of the nodes and edges, in Graphviz's JSON format."""
        return json.loads(self._render("json"))

    def to_svg(self) -> str:
        """Return one `<svg>` element, which is a valid SVG file and can also be embedded in HTML."""
        svg = self._render("svg").decode()
        return _SVG_METADATA.sub("", svg[svg.index("<svg") :])

    def to_html(self) -> str:
        """Return a self-contained page. If it shows a network's posteriors, clicking a state sets evidence.

        Raises
        ------
        TooLargeError
            If the network is too large for inference in a browser.
        """
        from bayeswork.render.html import render  # Jinja2 would slow the start of `bayeswork spam`

        if self._page:
            return self._page()
        svg = self.to_svg()
        min_width = round(_MIN_READABLE_SCALE * float(re.findall(r'width="([\d.]+)pt"', svg)[0]))
        title = self.title or "Picture"
        return render("render/templates/page_of_picture.html", title=title, svg=svg, min_width=min_width)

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
        missing = _find_missing_glyphs(letters, font[1] if font else "sans-serif")
        if missing:
            problem = "No font is installed" if len(missing) == len(letters) else f"No font has {format_list(missing)}"
            advice = "Install one, such as DejaVu Sans or Noto Sans, or save as .svg or .html"
            raise FormatError(f"{problem}, so the picture would show boxes. {advice}", path)


def _find_missing_glyphs(characters: set[str], font: str) -> list[str]:
    """Return the characters that no font has, recognised by having the same size as the missing-glyph box."""
    probes = [*_UNASSIGNED_CHARACTERS, *sorted(characters)]
    nodes = " ".join(f"{index} [label=<&#{ord(character)};>]" for index, character in enumerate(probes))
    with _GRAPHVIZ_LOCK:
        _load_fonts()
        graph = _lay_out(f'digraph {{ node [shape=plain fontsize=200 fontname="{font}"] {nodes} }}')
        sizes = [(node.attr["width"], node.attr["height"]) for node in graph.nodes()]
    box_sizes = sizes[: len(_UNASSIGNED_CHARACTERS)]
    return [character for character, size in zip(probes, sizes, strict=True) if size in box_sizes][len(box_sizes) :]


def _lay_out(dot: str, **attributes: str) -> Any:
    import pygraphviz  # slow to load, and a solution printed as text does not need it

    graph = pygraphviz.AGraph(string=dot)
    graph.graph_attr.update(attributes)
    graph.layout("dot")
    return graph


def _lay_out_compactly(dot: str) -> Any:
    """Lay out a graph. A very wide one that states no direction is turned, if that shortens its longer side."""

    def measure(graph: Any) -> list[float]:
        return [float(side) for side in graph.graph_attr["bb"].split(",")[2:]]

    upright = _lay_out(dot)
    if upright.graph_attr.get("rankdir") or measure(upright)[0] <= _MAX_UPRIGHT_WIDTH:
        return upright
    return min(upright, _lay_out(dot, rankdir="LR"), key=lambda graph: max(measure(graph)))


@cache
def _load_fonts() -> None:
    """Initialise Fontconfig, discarding the warnings that it writes directly to file descriptor 2.

    All threads share that descriptor, so anything else written to it meanwhile is passed on.
    """
    with tempfile.TemporaryFile() as captured:
        original = os.dup(2)
        os.dup2(captured.fileno(), 2)
        try:
            _lay_out("digraph { a }")
        finally:
            os.dup2(original, 2)
            captured.seek(0)
            with os.fdopen(original, "wb") as stderr:
                stderr.write(_FONTCONFIG_WARNING.sub(b"", captured.read()))


class Arrow(NamedTuple):
    """An edge between two numbered nodes, with its DOT attributes."""

    tail: int
    head: int
    attributes: str = ""


def escape_label(value: object, width: int = _LABEL_WIDTH) -> str:
    """Wrap and escape text for an HTML-like label, in which Graphviz would otherwise expand \\N and the like."""
    text = escape_controls(value)
    if len(text) > _MAX_LABEL_LENGTH:
        text = text[:_MAX_LABEL_LENGTH] + "…"
    lines = []
    for line in textwrap.wrap(text, width, break_long_words=False) or [" "]:
        first, *pieces = _BREAK_IN_WORD.split(line)
        lines.append(first)
        for piece in filter(None, pieces):
            if sum(1 + (east_asian_width(character) == "W") for character in lines[-1] + piece) > width:
                lines.append("")
            lines[-1] += piece
    return "<br/>".join(escape(line).replace("\\", "\\\\") for line in lines)


def colour_text(colour: Colour, text: str) -> str:
    return f'<font color="{colour.strong}">{text}</font>'


def highlight_node(colour: Colour, width: float = 2) -> str:
    """Return the DOT attributes that fill and outline a plain node."""
    return f' fillcolor="{colour.pale}" color="{colour.strong}" penwidth={width}'


def draw_bar(fraction: float, colour: Colour) -> str:
    """Return a horizontal bar for a card's cell, filled to `fraction` of its length."""
    filled = round(fraction * _BAR_WIDTH)
    parts = [(filled, colour.strong), (_BAR_WIDTH - filled, _EMPTY_BAR_COLOUR)]
    cells = [f'<td fixedsize="true" width="{w}" height="10" bgcolor="{fill}"></td>' for w, fill in parts if w]
    size = f'fixedsize="true" width="{_BAR_WIDTH}" height="10"'
    return f'<table {size} border="0" cellspacing="0" cellpadding="0"><tr>{"".join(cells)}</tr></table>'


def draw_card(
    name: object, rows: Sequence[Sequence[str]], colour: Colour, status: str, note: str = "", n_headers: int = 1
) -> str:
    """Return the DOT attributes of a card: a node drawn as a table with a name, rows of labels and a `note`.

    A `status`, such as "observed", goes under the name and thickens the frame. The first `n_headers` cells of each
    row are its headers, and are aligned to the left.
    """
    span = 2 * max(map(len, rows), default=1) - 1
    title = f"<b>{escape_label(name)}</b>"
    if status:
        title += f'<br/><font point-size="9">{status}</font>'
    lines = [f'<td colspan="{span}" bgcolor="{colour.pale}" cellpadding="4">{title}</td>']
    for row in rows:
        headers = [f'<td align="left" balign="left">{cell}</td>' for cell in row[:n_headers]]
        lines.append(_SPACER_CELL.join(headers + [f'<td align="right">{cell}</td>' for cell in row[n_headers:]]))
    if note:
        lines.append(f'<td colspan="{span}"><i>{note}</i></td>')
    frame = f'border="2" color="{colour.strong}"' if status else f'border="1" color="{LINE_COLOUR}"'
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return (
        f'shape=plain fontsize=11 label=<<table {frame} cellborder="0" cellspacing="0" cellpadding="3">{body}</table>>'
    )


def _arrange_columns(numbers: list[int], height: int) -> list[str]:
    columns = [" ".join(map(str, column)) for _, column in groupby(numbers, lambda number: number // height)]
    # Invisible edges keep the columns in order, and each node level with its copy in the next column.
    tails = sorted(set(numbers).intersection(number - height for number in numbers))
    levels = [f"{node} -> {node + height} [style=invis weight=20]" for node in tails]
    return [f"{{rank=same {column}}}" for column in columns] + levels


def build_picture(
    nodes: Sequence[str],
    arrows: Iterable[Arrow],
    graph_attributes: str = "",
    *,
    key: Sequence[str] = (),
    title: str | None = None,
    page: Callable[[], str] | None = None,
    column_height: int = 0,
    boxes: Iterable[tuple[str, Iterable[int]]] = (),
    shown: Collection[int] | None = None,
) -> Picture:
    """Build a picture from the DOT attributes of each node, the edges, and the attributes of the graph.

    `key` holds the lines of the legend, which go under the title, or under the graph if there is no title. With a
    `column_height`, that many consecutive nodes form each column, and the columns go from left to right. Each of
    the `boxes` is a label and the nodes that it surrounds. Nodes that are not `shown` are left out, with their edges.
    """
    drawn = set(range(len(nodes)) if shown is None else shown)
    lines = [f"{number} [{nodes[number]}]" for number in sorted(drawn)]
    lines += [f"{tail} -> {head} [{attributes}]" for tail, head, attributes in arrows if {tail, head} <= drawn]
    for number, (label, members) in enumerate(boxes):
        style = f'style=rounded color="{LINE_COLOUR}" fontsize=12 labelloc=b labeljust=r label=<{escape_label(label)}>'
        if inside := [str(member) for member in members if member in drawn]:
            lines.append(f"subgraph cluster_box{number} {{ {style} {' '.join(inside)} }}")
    if column_height:
        graph_attributes += " rankdir=LR ranksep=0.7 nodesep=0.45"
        lines += _arrange_columns(sorted(drawn), column_height)
    if len(lines) > _MAX_FULL_LAYOUT_SIZE:
        graph_attributes += " splines=line nslimit=1 nslimit1=1 mclimit=0.2"
    if title:
        heading = f'<font point-size="15"><b>{escape_label(title, 3 * _LABEL_WIDTH)}</b></font>'
        graph_attributes += f" labelloc=t label=<{'<br/>'.join([heading, *key, ' '])}>"
    elif key:
        graph_attributes += f" label=<<br/>{'<br/>'.join(key)}<br/> >"
    is_cjk = any(east_asian_width(character) == "W" for character in set("".join([*nodes, graph_attributes])))
    font = f'fontname="{_CJK_FONT if is_cjk else _FONT}" fontcolor="{TEXT_COLOUR}"'
    header = [
        f"graph [{font} fontsize=10 pad=0.12 nodesep=0.3 ranksep=0.42 {graph_attributes}]",
        f'node [{font} fontsize=12 color="{LINE_COLOUR}" style=filled fillcolor=white height=0.42]',
        f'edge [{font} fontsize=10 color="{LINE_COLOUR}" penwidth=1.2 arrowsize=0.8]',
    ]
    return Picture("digraph {\n  " + "\n  ".join(header + lines) + "\n}\n", len(drawn), page, title)
