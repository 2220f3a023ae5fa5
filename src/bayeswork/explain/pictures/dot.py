"""The pieces that pictures are built from. Nodes are known by number, so users' text is only ever a label."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import NamedTuple
from unicodedata import east_asian_width

from bayeswork.explain.pictures.picture import Picture
from bayeswork.io.terminal import printable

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
