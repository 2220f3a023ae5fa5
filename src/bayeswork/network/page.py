"""The interactive page of a network, in which clicking a state sets evidence.

Python lays out the graph and makes one elimination plan that serves for any evidence. The browser runs that plan on
each click, in render/templates/beliefs.js.
"""

from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from bayeswork.core.errors import TooLargeError
from bayeswork.inference.elimination import Factor, Plan, Scope
from bayeswork.network.model import Model
from bayeswork.network.pictures import Scene, StyledEdge, argsort_states, format_percent, format_utility
from bayeswork.render.html import render
from bayeswork.render.picture import Arrow, build_picture

# Higher limits admit larger networks, at the cost of a larger file and of slower clicks.
_MAX_ENTRIES = 1_000_000
_MAX_PRODUCTS = 5_000_000
_MAX_ANIMATED_BARS = 60  # animating more would slow each click

# Sizes in pixels, which must agree with page.css.
_HEADER_HEIGHT, _ROW_HEIGHT, _FOOTER_HEIGHT, _UTILITY_HEIGHT = 30, 24, 10, 64
_LETTER_WIDTH, _CAPITAL_WIDTH, _BAR_AND_NUMBER_WIDTH, _PADDING = 8, 10, 156, 28
_MAX_STATE_WIDTH, _MAX_NAME_WIDTH = 190, 320  # longer text ends in an ellipsis, and keeps its card narrow
_POINTS_PER_INCH = 72


class _Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


class _Curve(NamedTuple):
    """An edge, with the SVG path of its shaft and the polygon of its arrowhead."""

    edge: StyledEdge
    shaft: str
    head: str


class _PageLayout(NamedTuple):
    width: float
    height: float
    boxes: list[_Box]
    curves: list[_Curve]


def render_page(scene: Scene) -> str:
    """Return the page as self-contained HTML, or raise TooLargeError if a browser could not run it."""
    model = scene.model
    data = _export_plan(model) | {
        "variables": [_export_variable(scene, variable) for variable in range(len(model.nodes))],
        "target": scene.target,
        "hub": max(range(len(model.nodes)), key=lambda variable: len(model.children[variable])),
    }
    return render(
        "render/templates/page.html",
        scene=scene,
        model=model,
        title=scene.title or "Bayesian network",
        data=data,
        layout=_lay_out_page(scene),
        argsort_states=argsort_states,
        format_percent=format_percent,
        format_utility=format_utility,
        max_animated_bars=_MAX_ANIMATED_BARS,
    )


def _export_variable(scene: Scene, variable: int) -> dict[str, object]:
    model, soft = scene.model, scene.evidence.soft.get(variable)
    return {
        "name": str(model.names[variable]),
        "states": list(map(str, model.nodes[variable].states)),
        "given": scene.evidence.hard.get(variable),
        "likelihoods": None if soft is None else soft.tolist(),
        "isForced": scene.get_status(variable) == "forced",
        "decidedBy": sorted(model.ancestors([variable]) & model.sees.keys()) if model.decisions else [],
    }


def _list_families(model: Model) -> list[Scope]:
    """Return each variable's family. With no forgetting, a decision's parents include all that was known before."""
    families, known = list(model.families), []
    for decision in model.decisions:
        known += [*model.sees[decision], decision]
        families[decision] = tuple(dict.fromkeys(known))
    return families


def _export_plan(model: Model) -> dict[str, object]:
    """Return an elimination plan for any evidence, with its factors, as data for JSON.

    The leaves are the CPTs, then the utility tables, then an evidence vector for each variable. The script fills
    a decision's CPT with its policy, and a utility's factor with ones or with its values.
    """
    scopes = [*_list_families(model), *(utility.parents for utility in model.utilities)]
    if (entries := sum(map(model.size, scopes))) > _MAX_ENTRIES:
        raise _make_size_error(f"its tables have {entries:,} entries, and a page can hold {_MAX_ENTRIES:,}")
    factors = [Factor(scope, np.broadcast_to(1.0, [model.sizes[member] for member in scope])) for scope in scopes]
    try:
        plan = Plan(factors, model.sizes, weighted=range(len(model.nodes)))
    except TooLargeError:
        raise _make_size_error("its variables are too densely linked for exact answers") from None
    if (products := sum(plan.product_sizes)) > _MAX_PRODUCTS:
        raise _make_size_error(f"each click would take {products:,} products, and the limit is {_MAX_PRODUCTS:,}")
    return {
        "scopes": plan.scopes,
        "steps": [{"inputs": step.inputs, "summed": step.summed} for step in plan.steps],
        "tables": [None if v in model.sees else cpt.ravel().tolist() for v, cpt in enumerate(model.cpts)],
        "utilities": [utility.values.ravel().tolist() for utility in model.utilities],
        "decisions": model.decisions,
    }


def _make_size_error(reason: str) -> TooLargeError:
    return TooLargeError(f"This network is too large for a page: {reason}. Save a picture of it as .svg instead.")


def _estimate_width(value: object, max_width: int) -> int:
    widths = [_CAPITAL_WIDTH if letter.isupper() else _LETTER_WIDTH * cell_len(letter) for letter in str(value)]
    return min(max_width, sum(widths))


def _measure_cards(model: Model) -> list[tuple[int, int]]:
    """Return the width and height of each variable's card, and then of each utility's."""
    sizes = []
    for node in model.nodes:
        row_width = max(_estimate_width(state, _MAX_STATE_WIDTH) for state in node.states) + _BAR_AND_NUMBER_WIDTH
        width = max(row_width, _estimate_width(node.name, _MAX_NAME_WIDTH) + _PADDING)
        sizes.append((width, _HEADER_HEIGHT + _ROW_HEIGHT * len(node.states) + _FOOTER_HEIGHT))
    for utility in model.utilities:
        sizes.append((max(_estimate_width(utility.node.name, _MAX_NAME_WIDTH), 70) + 2 * _PADDING, _UTILITY_HEIGHT))
    return sizes


def _lay_out_page(scene: Scene) -> _PageLayout:
    """Position the cards and edges, by having Graphviz lay out empty boxes of the same sizes."""
    sizes, edges = _measure_cards(scene.model), {(edge.tail, edge.head): edge for edge in scene.list_edges()}
    nodes = [f'shape=box label="" width={w / _POINTS_PER_INCH} height={h / _POINTS_PER_INCH}' for w, h in sizes]
    arrows = [Arrow(*ends, f"arrowsize=1.1 minlen={edge.min_ranks}") for ends, edge in edges.items()]
    graph = build_picture(nodes, arrows, "ranksep=0.7", column_height=scene.column_height).laid_out()
    width, height = map(float, graph["bb"].split(",")[2:])

    def format_points(points: list[list[float]]) -> list[str]:
        return [f"{x:.1f},{height - y:.1f}" for x, y in points]  # Graphviz's y axis points up

    placed = sorted((item for item in graph["objects"] if "pos" in item), key=lambda node: int(node["name"]))
    indices = {node["_gvid"]: index for index, node in enumerate(placed)}  # Graphviz gives ids to subgraphs too
    boxes, curves = [], []
    for node, (box_width, box_height) in zip(placed, sizes, strict=True):
        x, y = map(float, node["pos"].split(","))
        boxes.append(_Box(round(x - box_width / 2), round(height - y - box_height / 2), box_width, box_height))
    for spline in graph.get("edges", ()):
        if "_draw_" in spline:  # the edges that align columns are invisible
            edge = edges[indices[spline["tail"]], indices[spline["head"]]]
            start, *rest = format_points(spline["_draw_"][-1]["points"])
            head = " ".join(format_points(spline["_hdraw_"][-1]["points"]))
            curves.append(_Curve(edge, f"M{start} C{' '.join(rest)}", head))
    return _PageLayout(width, height, boxes, curves)
