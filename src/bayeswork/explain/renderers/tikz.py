"""A picture as TikZ, translated from the drawing operations that Graphviz lists in its JSON output."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from bayeswork.explain.renderers.spelling import Spelling

if TYPE_CHECKING:
    from bayeswork.explain.pictures import Picture

Operation = dict[str, Any]  # its keys depend on its "op"

_LISTS = ("_draw_", "_hdraw_", "_tdraw_", "_ldraw_")
_TO_MIDDLE = {"l": 0.5, "c": 0, "r": -0.5}  # in widths of the text
_BOLD = 1
_LONGEST_SIDE = 8000  # points; TeX can measure no more than 16,383


def to_tikz(picture: "Picture", spell: Spelling) -> str:
    graph = picture.laid_out()
    unit = min(1, _LONGEST_SIDE / max(map(float, graph["bb"].split(","))))
    lines = [rf"\begin{{tikzpicture}}[x={unit:.4f}pt, y={unit:.4f}pt]"]
    for part in (*graph.get("objects", ()), *graph.get("edges", ())):
        for name in _LISTS:
            lines += _commands(part.get(name, ()), spell, unit)
    lines += _commands(graph.get("_ldraw_", ()), spell, unit)
    return "\n".join([*lines, r"\end{tikzpicture}"])


def _commands(operations: Sequence[Operation], spell: Spelling, unit: float) -> Iterator[str]:
    pen, fill, width, dashes, size, series = "black", "white", 1.0, "solid", 12.0, r"\mdseries"
    for operation in operations:
        match operation["op"]:
            case "c":
                pen = _colour(operation["color"])
            case "C":
                fill = _colour(operation["color"])
            case "S" if operation["style"].startswith("setlinewidth"):
                width = float(operation["style"].removeprefix("setlinewidth(").removesuffix(")"))
            case "S" if operation["style"] in ("solid", "dashed", "dotted"):
                dashes = operation["style"]
            case "F":
                size = operation["size"] * unit
            case "t":
                series = r"\bfseries" if operation["fontchar"] & _BOLD else r"\mdseries"
            case "T":
                # TeX's letters are not as wide as those that Graphviz measured, so each text keeps its middle.
                x, y = operation["pt"]
                middle = _point([x + _TO_MIDDLE[operation["align"]] * operation["width"], y])
                font = rf"\fontsize{{{size:g}}}{{{size:g}}}\sffamily{series}"
                yield rf"\node[anchor=base, text={pen}, font={font}] at {middle} {{{spell(operation['text'])}}};"
            case "E" | "e" | "P" | "p" | "B" | "b" | "L":
                inside = fill if operation["op"] in "EPB" else "none"
                yield rf"\path[draw={pen}, fill={inside}, line width={width * unit:g}pt, {dashes}] {_path(operation)};"


def _path(operation: Operation) -> str:
    kind = operation["op"].upper()
    if kind == "E":
        *centre, across, up = operation["rect"]
        return f"{_point(centre)} ellipse [x radius={across:g}, y radius={up:g}]"
    start, *points = map(_point, operation["points"])
    if kind == "B":
        curves = zip(points[::3], points[1::3], points[2::3], strict=True)
        return start + "".join(f" .. controls {first} and {second} .. {end}" for first, second, end in curves)
    line = " -- ".join([start, *points])
    return f"{line} -- cycle" if kind == "P" else line


def _point(point: Sequence[float]) -> str:
    return f"({point[0]:.1f},{point[1]:.1f})"


def _colour(code: str) -> str:
    red, green, blue, *opacity = bytes.fromhex(code.removeprefix("#"))
    return "none" if opacity == [0] else f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"
