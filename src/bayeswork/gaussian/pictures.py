"""Pictures of Gaussian and mixed networks: the bare graph, the equations, or each posterior mean and sd."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice, product

import numpy as np

from bayeswork.gaussian.inference import compute_marginals, compute_moments
from bayeswork.gaussian.model import GaussianModel, MixedEvidence
from bayeswork.network.evidence import Evidence
from bayeswork.network.pictures import (
    STATUS_COLOURS,
    Around,
    Scene,
    can_fold_plates,
    draw_variable,
    fold_plates,
    fold_provenance,
    list_plate_boxes,
    read_around,
    to_arrow,
)
from bayeswork.render.picture import BLUE, Picture, build_picture, draw_card, escape_label, highlight_node

# Higher limits show more of an equation, in a card that dwarfs the others.
_MAX_COLUMNS = 6  # combinations of `by`
_MAX_SHIFTS = 12  # for each parent


def draw_gaussian(
    model: GaussianModel, evidence: MixedEvidence, show: str, target: int | None, title: str | None, around: Around
) -> Picture:
    marks = Evidence(evidence.discrete.hard | dict.fromkeys(evidence.numbers, 0), evidence.discrete.soft)
    scene, unrolled = Scene(model.graph, marks, target=target, around=read_around(model.graph, around)), model.graph
    if can_fold_plates(scene):  # unobserved copies are barren, so one of them leaves every posterior as it is
        model = GaussianModel([node.changed(repeats=None) for node in model.typed_nodes], fold_provenance(unrolled))
        scene = fold_plates(scene, model.graph)
        numbers = {model.graph.variables.position(unrolled.names[v]): x for v, x in evidence.numbers.items()}
        hard = {variable: code for variable, code in scene.evidence.hard.items() if variable not in numbers}
        evidence = MixedEvidence(scene.evidence._replace(hard=hard), numbers)
    posteriors = _find_constants(model, evidence)
    constants = {variable: _format_number(value, 15) for variable, (value, _) in posteriors.items()}
    marginals = compute_marginals(model, evidence) if show == "beliefs" or any(marks) else {}
    if show == "beliefs":
        [means], [sds] = compute_moments(model, evidence.to_cases(len(model.nodes)), list(model.cpds))
        posteriors = dict(zip(model.cpds, zip(means, sds, strict=True), strict=True))
    beliefs = [marginals.get(variable, np.ones(1)) for variable in range(len(model.nodes))]
    discrete = replace(scene, model=model.discrete, beliefs=beliefs)
    nodes = [
        _draw_number(model, scene, variable, show, posteriors)
        if variable in model.cpds
        else draw_variable(discrete, variable, show)
        for variable in range(len(model.nodes))
    ]
    arrows = list(map(to_arrow, scene.list_edges()))
    for i, arrow in enumerate(arrows):
        if show == "beliefs" and arrow.tail in model.cpds:
            slopes = model.cpds[arrow.head].coefficients[:, 1 + model.numeric_parents[arrow.head].index(arrow.tail)]
            label = " to ".join(dict.fromkeys(_format_number(slope, 3) for slope in (slopes.min(), slopes.max())))
            arrows[i] = arrow._replace(attributes=f"{arrow.attributes} label=<  × {label} >")
    key = [*discrete.describe_part(scene.shown, constants), *scene.build_legend()]
    boxes = list_plate_boxes(unrolled, model.graph)
    return build_picture(nodes, arrows, key=key, title=title, boxes=boxes, shown=scene.shown)


def _find_constants(model: GaussianModel, evidence: MixedEvidence) -> dict[int, tuple[float, float]]:
    """Return the value, and an sd of 0, for each number that is observed or forced."""
    roots = [variable for variable in model.cpds if not model.graph.parents[variable]]
    constants = {v: float(model.cpds[v].coefficients[0, 0]) for v in roots if not model.cpds[v].sds[0]}
    return {variable: (value, 0) for variable, value in (constants | evidence.numbers).items()}


def _draw_number(
    model: GaussianModel, scene: Scene, variable: int, show: str, posteriors: Mapping[int, tuple[float, float]]
) -> str:
    name, statuses = model.graph.names[variable], scene.list_statuses(variable)
    colour = STATUS_COLOURS[statuses[0]] if statuses else BLUE
    if show == "graph":
        value = f" = {_format_number(posteriors[variable][0], 15)}" if variable in posteriors else ""
        return f"label=<{escape_label(name)}{value}>{highlight_node(colour) if statuses else ''}"
    rows, note = (
        _format_equation(model, variable) if show == "tables" else (_format_posterior(*posteriors[variable]), "")
    )
    return draw_card(name, rows, colour, ", ".join(statuses), note)


def _format_posterior(mean: float, sd: float) -> list[list[str]]:
    if not sd:
        return [["value", _format_number(mean, 15)]]
    return [["mean", _format_mean(mean, sd)], ["sd", _format_number(sd, 3)]]


def _format_equation(model: GaussianModel, variable: int) -> tuple[list[list[str]], str]:
    """Return a row for each term, with a column for each combination of `by`, and a note of what is left out."""
    cpd, graph = model.cpds[variable], model.graph
    parents = [graph.nodes[parent] for parent in model.discrete_parents[variable]]
    columns = list(islice(product(*(parent.states for parent in parents[: cpd.n_by])), _MAX_COLUMNS))
    (intercepts, *slopes), sds = cpd.coefficients[: len(columns)].T, cpd.sds[: len(columns)]
    rows = [
        [f"<i>{escape_label(parent.name)}</i>", *(f"<b>{escape_label(column[axis])}</b>" for column in columns)]
        for axis, parent in enumerate(parents[: cpd.n_by])
    ]
    texts = (_format_mean(x, sd / 1000) if sd else _format_number(x, 15) for x, sd in zip(intercepts, sds, strict=True))
    rows.append(["intercept", *texts])
    for name, values in zip(graph.get_names(model.numeric_parents[variable]), slopes, strict=True):
        rows.append([f"× <i>{escape_label(name)}</i>", *(_format_number(slope, 6) for slope in values)])
    for axis, shifts in cpd.shifts.items():
        for state, shift in zip(parents[axis].states, shifts[:_MAX_SHIFTS], strict=False):
            label = f"+ if <i>{escape_label(parents[axis].name)}</i> = {escape_label(state)}"
            rows.append([label, *[_format_number(shift, 6)] * len(columns)])
    rows.append(["sd", *(_format_number(sd, 6) for sd in sds)])
    n_omitted = len(cpd.sds) - len(columns) + sum(len(shifts[_MAX_SHIFTS:]) for shifts in cpd.shifts.values())
    return rows, f"{n_omitted:,} more states not shown" if n_omitted else ""


def _format_mean(mean: float, sd: float) -> str:
    """Format a mean to the decimal place of the third significant digit of `sd`."""
    return _format_number(round(float(mean), 2 - math.floor(math.log10(sd))), 15)


def _format_number(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}") + 0.0  # adding 0.0 turns -0.0 into 0.0
    return f"{rounded:,.15g}".replace("-", "−")
