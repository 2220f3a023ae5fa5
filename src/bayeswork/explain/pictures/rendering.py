"""Running the Graphviz that pygraphviz brings."""

import os
import re
import tempfile
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING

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
