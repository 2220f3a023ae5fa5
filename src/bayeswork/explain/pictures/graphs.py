"""The DOT source of each kind of picture. Nodes are known by number, so users' text is only ever a label."""

import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape
from itertools import pairwise
from unicodedata import east_asian_width

import numpy as np

from bayeswork.explain.pictures.picture import Picture
from bayeswork.io.terminal import printable
from bayeswork.model.evidence import Evidence
from bayeswork.model.model import Model

Link = tuple[int, int]

_INK, _LINE, _FAINT, _TRACK = "#1c2430", "#5b6675", "#b4bcc8", "#e9edf2"
_BLUE, _PALE_BLUE, _ORANGE, _PALE_ORANGE = "#2f6db5", "#dfeaf8", "#c96a12", "#fde8cd"
_GREEN, _RED = "#1b7f4b", "#c0332b"
_FONT = "Helvetica,Arial,sans-serif"
_CJK_FONT = "Noto Sans CJK SC,PingFang SC,Microsoft YaHei,Helvetica,Arial,sans-serif"
_BAR_WIDTH = 64
_MOST_STATES = 12
_LINE_LENGTH = 26
_LONGEST_LABEL = 200
_QUICK_LAYOUT_ABOVE = 300  # nodes and edges


def _text(value: object) -> str:
    """Text for an HTML-like label, where Graphviz would expand a backslash as in \\N."""
    text = printable(value)
    text = text if len(text) <= _LONGEST_LABEL else text[:_LONGEST_LABEL] + "…"
    lines = textwrap.wrap(text, _LINE_LENGTH, break_long_words=False) or [" "]
    return "<br/>".join(escape(line).replace("\\", "\\\\") for line in lines)


def _picture(nodes: Sequence[str], edges: Iterable[tuple[int, int, str]], settings: str = "", key: str = "") -> Picture:
    """A picture from each node's and each edge's attributes, with a `key` line beneath."""
    lines = [f"{number} [{attributes}]" for number, attributes in enumerate(nodes)]
    lines += [f"{tail} -> {head} [{attributes}]" for tail, head, attributes in edges]
    if len(lines) > _QUICK_LAYOUT_ABOVE:
        settings += " splines=line nslimit=1 nslimit1=1 mclimit=0.2"
    is_cjk = any(east_asian_width(character) == "W" for character in set("".join(nodes)))
    font = f'fontname="{_CJK_FONT if is_cjk else _FONT}" fontcolor="{_INK}"'
    header = [
        f"graph [{font} fontsize=10 pad=0.12 nodesep=0.3 ranksep=0.42 {settings} {key and f'label=<<br/>{key}>'}]",
        f'node [{font} fontsize=12 color="{_LINE}" style=filled fillcolor=white height=0.42]',
        f'edge [color="{_LINE}" penwidth=1.2 arrowsize=0.8]',
    ]
    return Picture("digraph {\n  " + "\n  ".join(header + lines) + "\n}\n", len(nodes))


def _edges(model: Model) -> list[Link]:
    return [(parent, child) for child, parents in enumerate(model.parents) for parent in parents]


def _coloured(colour: str, text: str) -> str:
    return f'<font color="{colour}">{text}</font>'


def _percent(probability: float) -> str:
    """A percentage that reads 0 or 100 only when it is."""
    if probability in (0, 1):
        return f"{probability:.0%}"
    return "&lt;0.1%" if probability < 0.0005 else "&gt;99.9%" if probability >= 0.9995 else f"{probability:.1%}"


def _bar(probability: float, colour: str) -> str:
    filled = round(probability * _BAR_WIDTH)
    parts = [(filled, colour), (_BAR_WIDTH - filled, _TRACK)]
    cells = [f'<td fixedsize="true" width="{w}" height="10" bgcolor="{fill}"></td>' for w, fill in parts if w]
    size = f'fixedsize="true" width="{_BAR_WIDTH}" height="10"'
    return f'<table {size} border="0" cellspacing="0" cellpadding="0"><tr>{"".join(cells)}</tr></table>'


def _belief_box(model: Model, variable: int, belief: np.ndarray, evidence: Evidence) -> str:
    mark = "observed" if variable in evidence.hard else "soft evidence" if variable in evidence.soft else ""
    strong, pale = (_ORANGE, _PALE_ORANGE) if mark else (_BLUE, _PALE_BLUE)
    title = f"<b>{_text(model.names[variable])}</b>"
    title += f'<br/><font point-size="9">{mark}</font>' if mark else ""
    rows = [f'<td colspan="3" bgcolor="{pale}" cellpadding="4">{title}</td>']
    for code in sorted(np.argsort(-belief, kind="stable")[:_MOST_STATES]):
        state = f'<td align="left" balign="left">{_text(model.nodes[variable].states[code])}</td>'
        rows.append(f'{state}<td>{_bar(belief[code], strong)}</td><td align="right">{_percent(belief[code])}</td>')
    if len(belief) > _MOST_STATES:
        rows.append(f'<td colspan="3"><i>{len(belief) - _MOST_STATES} less probable not shown</i></td>')
    frame = f'border="{2 if mark else 1}" color="{strong if mark else _LINE}" cellborder="0" cellspacing="0"'
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'shape=plain fontsize=11 label=<<table {frame} cellpadding="3">{body}</table>>'


def _ovals(model: Model, observed: Collection[int] = ()) -> list[str]:
    marked = f' fillcolor="{_PALE_ORANGE}" color="{_ORANGE}" penwidth=2'
    return [f"label=<{_text(name)}>" + marked * (variable in observed) for variable, name in enumerate(model.names)]


def draw_network(model: Model, evidence: Evidence, beliefs: Sequence[np.ndarray] | None) -> Picture:
    """The graph with the evidence marked and, if there are beliefs, a bar for each state."""
    if beliefs is None:
        nodes = _ovals(model, {*evidence.hard, *evidence.soft})
        for variable, code in evidence.hard.items():
            nodes[variable] += f" label=<{_text(model.names[variable])} = {_text(model.nodes[variable].states[code])}>"
    else:
        nodes = [
            _belief_box(model, variable, belief / belief.sum(), evidence) for variable, belief in enumerate(beliefs)
        ]
    return _picture(nodes, [(*edge, "") for edge in _edges(model)], "ranksep=0.65" * (len(nodes) > 12))


def draw_moral_graph(model: Model, married: Sequence[Link], chords: Sequence[Link]) -> Picture:
    """The graph without arrows, with the links between parents and those that triangulate it."""
    edges = [(*edge, "dir=none") for edge in _edges(model)]
    key = []
    for links, colour, style, meaning in [(married, _BLUE, "dashed", "joins parents"), (chords, _RED, "bold", "chord")]:
        edges += [(*link, f'dir=none constraint=false penwidth=2 color="{colour}" style={style}') for link in links]
        key += [_coloured(colour, f"{style}: {meaning}")] * bool(links)
    return _picture(_ovals(model), edges, key="<br/>".join(key))


def draw_cluster_tree(
    names: Sequence[str], clusters: Sequence[Sequence[object]], separators: Mapping[Link, Sequence[object]]
) -> Picture:
    """Rounded clusters, with a square separator on each link. Links are pairs of positions."""
    nodes = [
        f'shape=box style="rounded,filled" fillcolor="{_PALE_BLUE}" '
        f"label=<<b>{_text(name)}</b><br/>{_text(', '.join(map(str, variables)))}>"
        for name, variables in zip(names, clusters, strict=True)
    ]
    edges = []
    for (near, far), shared in separators.items():
        edges += [(near, len(nodes), "dir=none"), (len(nodes), far, "dir=none")]
        nodes.append(f"shape=box fontsize=10 height=0.28 width=0.3 label=<{_text(', '.join(map(str, shared)))}>")
    return _picture(nodes, edges, "rankdir=LR" if len(clusters) <= 4 else "ranksep=0.2")


def draw_paths(
    model: Model, ends: Collection[int], given: Collection[int], paths: Sequence[list[int]], blocks: Collection[int]
) -> Picture:
    """The graph with one open path or, if there are `blocks`, the paths that they close."""
    nodes = _ovals(model, given)
    for variable in ends:
        nodes[variable] += f' fillcolor="{_PALE_BLUE}" color="{_BLUE}" penwidth=2'
    for variable in set(blocks):
        nodes[variable] += f' color="{_RED}" penwidth=1.5 peripheries=2'
    walked = {frozenset(link) for path in paths for link in pairwise(path)}
    style = f'color="{_RED}" style=dashed penwidth=1.6' if blocks else f'color="{_GREEN}" penwidth=2.6'
    edges = [(*edge, style if frozenset(edge) in walked else f'color="{_FAINT}"') for edge in _edges(model)]
    key = [_coloured(_ORANGE, "orange: observed")] * bool(given)
    key += [_coloured(_RED, "double ring: blocks a path") if blocks else _coloured(_GREEN, "thick: open path")] * bool(
        paths
    )
    return _picture(nodes, edges, key="<br/>".join(key))
