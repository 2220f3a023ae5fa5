"""A Gaussian network from a table of numbers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.inference.em import Stopping
from bayeswork.learning.constraints import Edges
from bayeswork.learning.gaussian_fit import LEAST_SD, GaussianFit, Measures, most_likely
from bayeswork.learning.gaussian_search import GAUSSIAN_METHODS, GAUSSIAN_SCORES, GaussianFinder
from bayeswork.learning.graph_options import Searched, SearchOptions
from bayeswork.learning.learnt import LearntGaussianNetwork, provenance_of
from bayeswork.learning.outline import TrainingTable, with_arcs
from bayeswork.learning.surveys import WholeNumbers
from bayeswork.model.cells import Column, each, named_columns
from bayeswork.model.errors import BayesworkError, ModelError
from bayeswork.model.gaussian import GaussianNode, check_width
from bayeswork.model.labels import Name
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node
from bayeswork.model.provenance import Provenance
from bayeswork.networks.gaussian_network import GaussianNetwork
from bayeswork.networks.static import Network

_MOST_COLLINEAR = 1e5  # pgmpy's regression takes parents with a condition number over 1e6 for the same


class _Units(NamedTuple):
    """Each column is learnt as its distance from its centre, in widths, so that no unit or offset matters."""

    centres: np.ndarray
    widths: np.ndarray


def learn_gaussian(
    cases: TrainingTable,
    structure: Edges | Network | GaussianNetwork | str | None,
    options: SearchOptions,
    stopping: Stopping,
    random: np.random.Generator,
    progress: Callable[[str], object],
) -> LearntGaussianNetwork:
    if cases.parts.lazy:
        raise BayesworkError("A Gaussian network is learnt from a table in memory: call the Dask table's compute()")
    method, provenance, why_empty = None, Provenance(), None
    if structure is None or isinstance(structure, str):
        method = GAUSSIAN_METHODS.match("hill-climbing" if structure is None else structure)
        options.check(method, cases, None)
        outline = cases.outline_of_edges([])
    elif isinstance(structure, Network | GaussianNetwork):
        outline = [Node(name, parents=structure.parents(name)) for name in structure.variables]
        provenance = provenance_of(structure)
    else:
        outline = cases.outline_of_edges(structure)
    check_width(len(outline))
    names = [node.name for node in outline]
    [part] = cases.parts.parts
    rows, units = _read(part.frame, part.weights, names)
    if method is None:
        options.check_unused()
    else:
        arcs, provenance, why_empty = _search(method, names, rows, options, random, progress)
        outline = with_arcs(outline, arcs)
    graph = Model(outline)
    _check_enough(graph, rows)
    fit = most_likely(rows, graph.parents, stopping, progress)
    nodes = [_in_units(node, graph, units) for node in _standard_nodes(graph, rows, fit)]
    log_widths = float(rows.together().diagonal() @ np.log(units.widths))
    fit = fit._replace(objective=[value - log_widths for value in fit.objective])
    return LearntGaussianNetwork(nodes, provenance, fit, why_empty)


def _read(frame: pd.DataFrame, weights: np.ndarray | None, names: list[Name]) -> tuple[Measures, _Units]:
    values = np.column_stack(each(_numbers, named_columns(frame, names)))
    centres = np.nanmean(values, axis=0)
    values -= centres
    widths = np.nanmax(np.abs(values), axis=0)
    values /= widths
    counted = ~np.isnan(values).all(axis=1)
    weights = np.ones(len(values)) if weights is None else weights
    return Measures(values[counted], weights[counted]), _Units(centres, widths)


def _numbers(column: Column) -> np.ndarray:
    try:
        numbers = column.numbers()
    except BayesworkError as error:
        raise BayesworkError(
            f"{error}, and a Gaussian network holds only numbers. Leave the column out with ignore=[{column.name!r}], "
            "or learn a discrete network, the default kind, which takes text and numbers alike"
        ) from None
    seen = numbers[~np.isnan(numbers)]
    if not len(seen) or seen.min() == seen.max():
        fault = "never varies" if len(seen) else "has no values"
        raise BayesworkError(f"Column {column.name} {fault}: leave it out with ignore=[{column.name!r}]")
    whole = WholeNumbers.of(seen, integers=column.cell_type == "integer")
    if whole and whole.are_ids(column.name, len(seen)):
        raise BayesworkError(
            f"Column {column.name} has a different number in each row, as an id has: leave it out with "
            f"ignore=[{column.name!r}]. If it is a measure, give it as floats under a name that is no id's"
        )
    return numbers


def _search(
    method: str,
    names: list[Name],
    rows: Measures,
    options: SearchOptions,
    random: np.random.Generator,
    progress: Callable[[str], object],
) -> Searched:
    """Variables are taken by name and rows by value, so neither's order matters."""
    order = sorted(range(len(names)), key=lambda variable: str(names[variable]))
    ordered, rows = [names[variable] for variable in order], rows._replace(values=rows.values[:, order])
    score = GAUSSIAN_SCORES.match("blend" if options.score is None else options.score)
    finder = GaussianFinder(method, ordered, options.constraints(ordered), score, random)
    return options.run(finder, rows.distinct() if options.resamples else rows, order, progress)


def _check_enough(graph: Model, rows: Measures) -> None:
    together = rows.together()
    for child, (name, parents) in enumerate(zip(graph.names, graph.parents, strict=True)):
        if together[child, child] <= len(parents) + 1:
            raise ModelError(
                f"The equation of {name} needs over {len(parents) + 1} cases with a value for {name}, "
                f"and there are {together[child, child]:.10g}"
            )
        for parent in parents:
            if together[child, parent] <= 1:
                raise ModelError(f"Too few cases have both {graph.names[parent]} and {name} to tell the slope")


def _standard_nodes(graph: Model, rows: Measures, fit: GaussianFit) -> list[GaussianNode]:
    """Nodes named by position. Each sd is the unbiased one, for the cases that observed its variable."""
    root = fit.scatter.root
    if rows.is_plain and all(np.linalg.cond(root[:, list(own)]) < _MOST_COLLINEAR for own in graph.parents if own):
        from bayeswork.pgmpy_adapter.linear_gaussian import fitted

        return fitted(rows.values, graph.parents)
    equations, n_seen = fit.scatter.equations(graph.parents), rows.together().diagonal()
    sds = equations.sds * np.sqrt(n_seen / (n_seen - 1 - np.array([len(own) for own in graph.parents])))
    return [
        GaussianNode(child, equations.intercepts[child], sds[child], {p: equations.slopes[child, p] for p in parents})
        for child, parents in enumerate(graph.parents)
    ]


def _in_units(node: GaussianNode, graph: Model, units: _Units) -> GaussianNode:
    child, (centres, widths) = int(node.name), units
    slopes = {parent: node.parents[parent] * widths[child] / widths[parent] for parent in graph.parents[child]}
    intercept = centres[child] - sum(slope * centres[parent] for parent, slope in slopes.items())
    return GaussianNode(
        graph.names[child],
        intercept + node.intercept * widths[child],
        max(node.sd, LEAST_SD) * widths[child],
        {graph.names[parent]: slope for parent, slope in slopes.items()},
    )
