"""The interactive page of a network, in which clicking a state sets evidence.

Python lays out the graph and makes one elimination plan that serves for any evidence. The browser runs that plan on
each click, in render/templates/beliefs.js.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from bayeswork.core.errors import TooLargeError
from bayeswork.inference.elimination import Factor, Plan, Scope
from bayeswork.network.model import Model
from bayeswork.network.nodes import Variable
from bayeswork.network.pictures import Scene, StyledEdge, argsort_states, format_percent, format_utility
from bayeswork.render.html import render
from bayeswork.render.picture import Arrow, build_picture

# Higher limits admit larger networks, at the cost of a larger file and of slower clicks.
_MAX_ENTRIES = 1_000_000
_MAX_PRODUCTS = 5_000_000
_MAX_ANIMATED_BARS = 60  # animating more would slow each click

# Sizes in pixels, which must agree with page.css.
_HEADER_HEIGHT, _ROW_HEIGHT, _LINE_HEIGHT, _INPUT_HEIGHT, _FOOTER_HEIGHT, _UTILITY_HEIGHT = 30, 24, 18, 30, 10, 64
_LETTER_WIDTH, _CAPITAL_WIDTH, _BAR_AND_NUMBER_WIDTH, _PADDING = 8, 10, 156, 28
_MAX_STATE_WIDTH, _MAX_NAME_WIDTH = 190, 320  # longer text wraps, which makes its card taller instead of wider
_SCREEN_SIZE, _PAPER_SIZE = (660, 600), (660, 640)  # the room for a graph in a 1000-pixel window, and on A4 or Letter
_MIN_SCREEN_ZOOM, _MIN_PRINT_ZOOM = 0.8, 0.55  # lower keeps more graphs in their usual form, with smaller text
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
    label_at: str | None  # where its strength is written


class _PageLayout(NamedTuple):
    width: float
    height: float
    boxes: dict[int, _Box]  # for each node that is drawn
    curves: list[_Curve]

    def fit_zoom(self, width: float, height: float) -> float:
        return min(1, width / self.width, height / self.height)


def render_page(scene: Scene) -> str:
    """Return the page as self-contained HTML, or raise TooLargeError if a browser could not run it."""
    model, plan, layout = scene.model, _export_plan(scene.model), _choose_layout(scene)
    drawn = [variable for variable in range(len(model.nodes)) if variable in scene.shown]
    data = plan | {
        "variables": [_export_variable(scene, variable) for variable in range(len(model.nodes))],
        "target": scene.target,
        "hub": max(drawn, key=lambda variable: len(model.children[variable]), default=None),
    }
    incoming: dict[int, list[StyledEdge]] = {number: [] for number in layout.boxes}
    for curve in layout.curves:
        incoming[curve.edge.head].append(curve.edge)
    print_zoom = layout.fit_zoom(*_PAPER_SIZE)
    return render(
        "render/templates/page.html",
        scene=scene,
        model=model,
        title=scene.title or "Bayesian network",
        data=data,
        names=scene.names,
        layout=layout,
        incoming=incoming,
        print_zoom=print_zoom if print_zoom >= _MIN_PRINT_ZOOM else None,
        fit_font=_fit_font,
        format_strength=_format_strength,
        format_percent=format_percent,
        format_utility=format_utility,
        max_animated_bars=_MAX_ANIMATED_BARS,
    )


def _export_variable(scene: Scene, variable: int) -> dict[str, object]:
    model, soft = scene.model, scene.evidence.soft.get(variable)
    return {
        "name": str(model.names[variable]),
        "states": list(map(str, model.nodes[variable].states)),
        "labels": _label_states(model.nodes[variable]),
        "order": argsort_states(model.nodes[variable].states),
        "cuts": model.nodes[variable].cuts or None,
        "given": scene.evidence.hard.get(variable),
        "likelihoods": None if soft is None else soft.tolist(),
        "isForced": scene.get_status(variable) == "forced",
        "decidedBy": sorted(model.ancestors([variable]) & model.sees.keys()) if model.decisions else [],
    }


def _label_states(node: Variable) -> list[str]:
    """Return the text of each state. That of a bin gives its edges, and says which of them it includes."""
    if not node.cuts:
        return list(map(str, node.states))
    edges = [str(edge).removesuffix(".0") for edge in node.cuts]
    ranges = [f"below {edges[0]}", *(f"{low} to <{high}" for low, high in pairwise(edges)), f"{edges[-1]} or more"]
    return [
        text if state == text.replace("<", "") else f"{state} ({text})"
        for state, text in zip(node.states, ranges, strict=True)
    ]


def _format_strength(edge: StyledEdge) -> str:
    return "" if edge.strength is None else f"{edge.strength:.0%}"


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
        raise _make_size_error(f"its CPTs and utilities have {entries:,} entries, and a page can hold {_MAX_ENTRIES:,}")
    factors = [Factor(scope, np.broadcast_to(1.0, [model.sizes[member] for member in scope])) for scope in scopes]
    try:
        plan = Plan(factors, model.sizes, weighted=range(len(model.nodes)))
    except TooLargeError:
        raise _make_size_error("its variables are too densely connected for exact inference") from None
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


def _estimate_width(value: object) -> int:
    return sum(_CAPITAL_WIDTH if letter.isupper() else _LETTER_WIDTH * cell_len(letter) for letter in str(value))


def _fit_font(name: object, box: _Box) -> float:
    """Return the size of font at which a name fills a box. The widths of letters are for 13 pixels."""
    return round(13 * min(3, (box.width - _PADDING / 2) / _estimate_width(name)), 1)


def _measure_texts(values: list[str], max_width: int) -> tuple[int, int]:
    """Return the width of a column of texts, and the height that wrapping them adds."""
    widths = list(map(_estimate_width, values))
    return min(max_width, max(widths)), _LINE_HEIGHT * sum(math.ceil(width / max_width) - 1 for width in widths)


def _measure_cards(model: Model) -> list[tuple[int, int]]:
    """Return the width and height of each variable's card, and then of each utility's."""
    sizes = []
    for node in model.nodes:
        name_width, name_wrap = _measure_texts([str(node.name)], _MAX_NAME_WIDTH)
        state_width, state_wrap = _measure_texts(_label_states(node), _MAX_STATE_WIDTH)
        body_height = _ROW_HEIGHT * len(node.states) + state_wrap + (_INPUT_HEIGHT if node.cuts else 0)
        width = max(state_width + _BAR_AND_NUMBER_WIDTH, name_width + _PADDING)
        sizes.append((width, _HEADER_HEIGHT + name_wrap + body_height + _FOOTER_HEIGHT))
    for utility in model.utilities:
        name_width, name_wrap = _measure_texts([str(utility.node.name)], _MAX_NAME_WIDTH)
        sizes.append((max(name_width, 70) + 2 * _PADDING, _UTILITY_HEIGHT + name_wrap))
    return sizes


def _choose_layout(scene: Scene) -> _PageLayout:
    """Lay the graph out downwards or, if that is too large for a screen and this fits better, from left to right."""
    downwards = _lay_out_page(scene, "TB")
    if downwards.fit_zoom(*_SCREEN_SIZE) >= _MIN_SCREEN_ZOOM or scene.column_height:
        return downwards
    return max(downwards, _lay_out_page(scene, "LR"), key=lambda layout: layout.fit_zoom(*_SCREEN_SIZE))


def _lay_out_page(scene: Scene, direction: str) -> _PageLayout:
    """Position the cards and edges, by having Graphviz lay out empty boxes of the same sizes."""
    sizes, edges = _measure_cards(scene.model), {(edge.tail, edge.head): edge for edge in scene.list_edges()}
    nodes = [f'shape=box label="" width={w / _POINTS_PER_INCH} height={h / _POINTS_PER_INCH}' for w, h in sizes]
    arrows = [
        Arrow(*ends, f'arrowsize=1.1 minlen={edge.min_ranks} fontsize=16 label="{_format_strength(edge)}"')
        for ends, edge in edges.items()
    ]
    attributes = f"ranksep=0.6 rankdir={direction}"
    graph = build_picture(nodes, arrows, attributes, column_height=scene.column_height, shown=scene.shown).laid_out()
    width, height = map(float, graph["bb"].split(",")[2:])

    def format_points(points: list[list[float]]) -> list[str]:
        return [f"{x:.1f},{height - y:.1f}" for x, y in points]  # Graphviz's y axis points up

    # Graphviz gives ids to subgraphs too, which have no position.
    placed = {item["_gvid"]: item for item in graph["objects"] if "pos" in item}
    boxes, curves = {}, []
    for node in placed.values():
        x, y = map(float, node["pos"].split(","))
        box_width, box_height = size = sizes[int(node["name"])]
        boxes[int(node["name"])] = _Box(round(x - box_width / 2), round(height - y - box_height / 2), *size)
    for spline in graph.get("edges", ()):
        if "_draw_" in spline:  # the edges that align columns are invisible
            edge = edges[int(placed[spline["tail"]]["name"]), int(placed[spline["head"]]["name"])]
            start, *rest = format_points(spline["_draw_"][-1]["points"])
            head = " ".join(format_points(spline["_hdraw_"][-1]["points"]))
            label_at = format_points([list(map(float, spline["lp"].split(",")))])[0] if spline.get("lp") else None
            curves.append(_Curve(edge, f"M{start} C{' '.join(rest)}", head, label_at))
    return _PageLayout(width, height, boxes, curves)
