"""The page in which findings are clicked. It is laid out and planned here, and templates/beliefs.js runs the plan."""

from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from bayeswork.core.errors import TooLargeError
from bayeswork.inference.elimination import Factor, Plan, Scope
from bayeswork.network.model import Model
from bayeswork.network.pictures import Line, Scene, amount, in_display_order, percent
from bayeswork.render.html import render
from bayeswork.render.picture import Arrow, picture_of

MOST_ENTRIES = 1_000_000
MOST_PRODUCTS = 5_000_000
_MOST_BARS_ANIMATED = 60  # more would slow a click down

# In pixels, which page.css matches.
_HEADER, _ROW, _FOOT = 30, 24, 10
_LETTER, _CAPITAL, _WIDEST_STATE, _WIDEST_NAME = 8, 10, 190, 320
_BAR_AND_NUMBER, _PADDING = 156, 28
_UTILITY_HEIGHT = 64
_POINTS_AN_INCH = 72


class _Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


class _Curve(NamedTuple):
    """An edge, as SVG's path of its shaft and points of its head."""

    line: Line
    shaft: str
    head: str


class _PageLayout(NamedTuple):
    width: float
    height: float
    boxes: list[_Box]
    curves: list[_Curve]


def clickable_page(scene: Scene) -> str:
    model = scene.model
    data = _plan(model) | {
        "variables": [_variable(scene, variable) for variable in range(len(model.nodes))],
        "target": scene.target,
        "hub": max(range(len(model.nodes)), key=lambda variable: len(model.children[variable])),
    }
    return render(
        "render/templates/page.html",
        scene=scene,
        model=model,
        title=scene.title or "Bayesian network",
        data=data,
        board=_board(scene),
        in_display_order=in_display_order,
        percent=percent,
        amount=amount,
        most_gliding=_MOST_BARS_ANIMATED,
    )


def _variable(scene: Scene, variable: int) -> dict[str, object]:
    model, soft = scene.model, scene.evidence.soft.get(variable)
    return {
        "name": str(model.names[variable]),
        "states": list(map(str, model.nodes[variable].states)),
        "given": scene.evidence.hard.get(variable),
        "likelihoods": None if soft is None else soft.tolist(),
        "isForced": scene.mark(variable) == "forced",
        "decidedBy": sorted(model.ancestors([variable]) & model.sees.keys()) if model.decisions else [],
    }


def _families(model: Model) -> list[Scope]:
    """Each variable's family. A decision's parents are all that it sees or remembers."""
    families, known = list(model.families), []
    for decision in model.decisions:
        known += [*model.sees[decision], decision]
        families[decision] = tuple(dict.fromkeys(known))
    return families


def _plan(model: Model) -> dict[str, object]:
    """One plan for all findings. Its leaves are the tables, then the utilities, then weights for each variable.

    The script fills in a decision's table with its policy, and a utility's with ones or with its values.
    """
    scopes = [*_families(model), *(utility.parents for utility in model.utilities)]
    if (entries := sum(map(model.size, scopes))) > MOST_ENTRIES:
        raise _too_large(f"its tables have {entries:,} entries, and a page can hold {MOST_ENTRIES:,}")
    factors = [Factor(scope, np.broadcast_to(1.0, [model.sizes[member] for member in scope])) for scope in scopes]
    try:
        plan = Plan(factors, model.sizes, weighted=range(len(model.nodes)))
    except TooLargeError:
        raise _too_large("its variables are too densely linked for exact answers") from None
    if (products := sum(plan.products)) > MOST_PRODUCTS:
        raise _too_large(f"each click would take {products:,} products, and the limit is {MOST_PRODUCTS:,}")
    return {
        "scopes": plan.scopes,
        "steps": [{"inputs": step.inputs, "summed": step.summed} for step in plan.steps],
        "tables": [None if v in model.sees else table.ravel().tolist() for v, table in enumerate(model.tables)],
        "utilities": [utility.values.ravel().tolist() for utility in model.utilities],
        "decisions": model.decisions,
    }


def _too_large(reason: str) -> TooLargeError:
    return TooLargeError(f"This network is too large for a page: {reason}. Save a picture of it as .svg instead.")


def _text_width(value: object, most: int) -> int:
    return min(most, sum(_CAPITAL if letter.isupper() else _LETTER * cell_len(letter) for letter in str(value)))


def _sizes(model: Model) -> list[tuple[int, int]]:
    """The width and height of each variable's card, then of each utility's."""
    sizes = []
    for node in model.nodes:
        row = max(_text_width(state, _WIDEST_STATE) for state in node.states) + _BAR_AND_NUMBER
        width = max(row, _text_width(node.name, _WIDEST_NAME) + _PADDING)
        sizes.append((width, _HEADER + _ROW * len(node.states) + _FOOT))
    for utility in model.utilities:
        sizes.append((max(_text_width(utility.node.name, _WIDEST_NAME), 70) + 2 * _PADDING, _UTILITY_HEIGHT))
    return sizes


def _board(scene: Scene) -> _PageLayout:
    sizes, lines = _sizes(scene.model), {(line.tail, line.head): line for line in scene.lines()}
    nodes = [f'shape=box label="" width={w / _POINTS_AN_INCH} height={h / _POINTS_AN_INCH}' for w, h in sizes]
    arrows = [Arrow(*ends, f"arrowsize=1.1 minlen={line.rows}") for ends, line in lines.items()]
    graph = picture_of(nodes, arrows, "ranksep=0.7", column_height=scene.column_height).laid_out()
    width, height = map(float, graph["bb"].split(",")[2:])

    def on_page(points: list[list[float]]) -> list[str]:
        return [f"{x:.1f},{height - y:.1f}" for x, y in points]  # Graphviz counts upwards

    placed = sorted((item for item in graph["objects"] if "pos" in item), key=lambda node: int(node["name"]))
    numbers = {node["_gvid"]: number for number, node in enumerate(placed)}  # Graphviz numbers columns too
    boxes, curves = [], []
    for node, (across, down) in zip(placed, sizes, strict=True):
        x, y = map(float, node["pos"].split(","))
        boxes.append(_Box(round(x - across / 2), round(height - y - down / 2), across, down))
    for edge in (edge for edge in graph.get("edges", ()) if "_draw_" in edge):
        start, *rest = on_page(edge["_draw_"][-1]["points"])
        head = " ".join(on_page(edge["_hdraw_"][-1]["points"]))
        curves.append(_Curve(lines[numbers[edge["tail"]], numbers[edge["head"]]], f"M{start} C{' '.join(rest)}", head))
    return _PageLayout(width, height, boxes, curves)
