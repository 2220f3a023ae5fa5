"""The picture of a Gaussian network: its bare graph, its equations, or each variable's mean and sd."""

import math
from collections.abc import Mapping

from bayeswork.gaussian.arc_reversal import Conditioner
from bayeswork.gaussian.model import GaussianNode
from bayeswork.network.pictures import TONES, Scene, arrow_of
from bayeswork.render import picture
from bayeswork.render.picture import BLUE, Picture, label


def draw_gaussian(conditioner: Conditioner, findings: Mapping[int, float], scene: Scene, show: str) -> Picture:
    """The `scene` has the graph, the target and the title."""
    model, belief = conditioner.model, conditioner.belief(findings)
    nodes = []
    for variable, (node, mean, sd) in enumerate(zip(model.nodes, belief.means, belief.sds, strict=True)):
        marks = [scene.mark(variable) or ("observed" if variable in findings else "")]
        marks = [mark for mark in [*marks, "target" if variable == scene.target else ""] if mark]
        tone = TONES[marks[0]] if marks else BLUE
        if show == "graph":
            text = label(node.name) if sd else f"{label(node.name)} = {_number(mean, 15)}"
            nodes.append(f"label=<{text}>{picture.outlined(tone) if marks else ''}")
        else:
            rows = _equation_rows(node) if show == "tables" else _belief_rows(mean, sd)
            nodes.append(picture.card(node.name, rows, tone, ", ".join(marks)))
    arrows, key = list(map(arrow_of, scene.lines())), scene.key()
    if show == "beliefs" and arrows:
        slopes = (_number(model.equations.slopes[arrow.head, arrow.tail], 3) for arrow in arrows)
        arrows = [
            arrow._replace(attributes=f"{arrow.attributes} label=<  × {slope} >")
            for arrow, slope in zip(arrows, slopes, strict=True)
        ]
    return picture.picture_of(nodes, arrows, key=key, title=scene.title)


def _belief_rows(mean: float, sd: float) -> list[list[str]]:
    if not sd:
        return [["value", _number(mean, 15)]]
    return [["mean", _beside(mean, sd)], ["sd", _number(sd, 3)]]


def _equation_rows(node: GaussianNode) -> list[list[str]]:
    slopes = [[f"× <i>{label(parent)}</i>", _number(slope, 6)] for parent, slope in node.parents.items()]
    intercept = _beside(node.intercept, node.sd / 1000) if node.sd else _number(node.intercept, 15)
    return [["intercept", intercept], *slopes, ["sd", _number(node.sd, 6)]]


def _beside(mean: float, sd: float) -> str:
    """The mean as far as the third digit of the sd."""
    return _number(round(float(mean), 2 - math.floor(math.log10(sd))), 15)


def _number(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:,.15g}".replace("-", "−")
