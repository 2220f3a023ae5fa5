"""A graph that Graphviz lays out when it is first shown or saved."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from os import PathLike
from pathlib import Path
from threading import Lock

from bayeswork.io.atomic import write_atomically
from bayeswork.model.errors import FormatError, TooLargeError

MOST_NODES = 2_500
_FORMATS = ("svg", "png", "pdf", "dot")
_PNG_DPI = 192
_LONGEST_PNG_SIDE = 40  # inches; a larger picture is scaled down
# Graphviz's own ids and tooltips mean nothing to a reader, and would clash between pictures on one page.
_INTERNALS = re.compile(r'<!--.*?-->\n?|<title>.*?</title>\n?|(?<=<g) id="\w+"', re.DOTALL)
_GRAPHVIZ = Lock()  # it keeps its state in globals


@contextmanager
def _silenced() -> Iterator[None]:
    """The font library bundled with Graphviz writes remarks on the system's settings straight to descriptor 2."""
    with Path(os.devnull).open("w") as nowhere, redirect_stderr(nowhere):
        original = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


class Picture:
    """A drawing. It shows itself in a notebook; `dot` is its Graphviz source."""

    def __init__(self, dot: str, n_nodes: int):
        self.dot, self.n_nodes = dot, n_nodes

    def __repr__(self) -> str:
        return f"<Picture of {self.n_nodes} nodes; save(path) writes it>"

    def _render(self, kind: str) -> bytes:
        import pygraphviz

        if self.n_nodes > MOST_NODES:
            raise TooLargeError(f"A picture can have {MOST_NODES:,} nodes, and this one has {self.n_nodes:,}")
        with _GRAPHVIZ, _silenced():
            graph = pygraphviz.AGraph(string=self.dot)
            if kind == "png":
                graph.graph_attr.update(dpi=_PNG_DPI, size=_LONGEST_PNG_SIDE)
            return graph.draw(format=kind, prog="dot")

    def to_svg(self) -> str:
        """One `<svg>` element, which is a whole SVG file and can also go straight into HTML."""
        svg = self._render("svg").decode()
        return _INTERNALS.sub("", svg[svg.index("<svg") :])

    _repr_svg_ = to_svg

    def save(self, path: str | PathLike[str]) -> None:
        """Write the picture in the format that the suffix names: .svg, .png, .pdf or .dot."""
        kind = Path(path).suffix.lower().lstrip(".")
        if kind not in _FORMATS:
            raise FormatError(f"A picture's name must end in one of .{', .'.join(_FORMATS)}", path)
        write_atomically(path, self.dot if kind == "dot" else self.to_svg() if kind == "svg" else self._render(kind))
