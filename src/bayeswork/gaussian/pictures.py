"""Pictures of linear Gaussian networks: the bare graph, the equations, or each posterior mean and sd."""

import math
from collections.abc import Mapping

from bayeswork.gaussian.model import GaussianModel, GaussianNode
from bayeswork.network.evidence import Evidence
from bayeswork.network.pictures import STATUS_COLOURS, Scene, to_arrow
from bayeswork.render.picture import BLUE, Picture, build_picture, draw_card, escape_label, highlight_node


def draw_gaussian(
    model: GaussianModel, evidence: Mapping[int, float], show: str, target: int | None, title: str | None
) -> Picture:
    scene = Scene(model.graph, Evidence(dict.fromkeys(evidence, 0), {}), target=target)  # only to mark the variables
    posterior = model.condition(evidence)
    nodes = []
    for variable, (node, mean, sd) in enumerate(zip(model.nodes, posterior.means, posterior.sds, strict=True)):
        statuses = scene.list_statuses(variable)
        colour = STATUS_COLOURS[statuses[0]] if statuses else BLUE
        if show == "graph":
            text = escape_label(node.name) if sd else f"{escape_label(node.name)} = {_format_number(mean, 15)}"
            nodes.append(f"label=<{text}>{highlight_node(colour) if statuses else ''}")
        else:
            rows = _format_equation(node) if show == "tables" else _format_posterior(mean, sd)
            nodes.append(draw_card(node.name, rows, colour, ", ".join(statuses)))
    arrows = list(map(to_arrow, scene.list_edges()))
    if show == "beliefs":
        for i, arrow in enumerate(arrows):
            slope = _format_number(model.equations.slopes[arrow.head, arrow.tail], 3)
            arrows[i] = arrow._replace(attributes=f"{arrow.attributes} label=<  × {slope} >")
    return build_picture(nodes, arrows, key=scene.build_legend(), title=title)


def _format_posterior(mean: float, sd: float) -> list[list[str]]:
    if not sd:
        return [["value", _format_number(mean, 15)]]
    return [["mean", _format_mean(mean, sd)], ["sd", _format_number(sd, 3)]]


def _format_equation(node: GaussianNode) -> list[list[str]]:
    slopes = [[f"× <i>{escape_label(parent)}</i>", _format_number(slope, 6)] for parent, slope in node.parents.items()]
    intercept = _format_mean(node.intercept, node.sd / 1000) if node.sd else _format_number(node.intercept, 15)
    return [["intercept", intercept], *slopes, ["sd", _format_number(node.sd, 6)]]


def _format_mean(mean: float, sd: float) -> str:
    """Format a mean to the decimal place of the third significant digit of `sd`."""
    return _format_number(round(float(mean), 2 - math.floor(math.log10(sd))), 15)


def _format_number(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}") + 0.0  # adding 0.0 turns -0.0 into 0.0
    return f"{rounded:,.15g}".replace("-", "−")
