"""Finding a graph for rows of numbers.

A Gaussian network from a table of numbers.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, Name
from bayeswork.gaussian.fitting import LEAST_SD, GaussianFit, Measures, Scatter, most_likely
from bayeswork.gaussian.model import GaussianNode, check_width
from bayeswork.gaussian.network import GaussianNetwork
from bayeswork.inference.em import Stopping
from bayeswork.learning.cpdag import Arc, Edges, FoundGraph, oriented, parents_of
from bayeswork.learning.dataset import TrainingTable, with_arcs
from bayeswork.learning.hill_climbing import Parents
from bayeswork.learning.learnt import LearntGaussianNetwork, provenance_of
from bayeswork.learning.options import Searched, SearchOptions
from bayeswork.learning.structure import Finder
from bayeswork.network.model import Model, Provenance
from bayeswork.network.network import Network
from bayeswork.network.nodes import Node
from bayeswork.tables.columns import Column, each, named_columns
from bayeswork.tables.encoder import WholeNumbers

GAUSSIAN_METHODS = Labels(["hill-climbing", "pc", "ges"], "a structure search for Gaussian networks")
GAUSSIAN_SCORES = Labels(["blend", "bic", "aic"], "a score for Gaussian networks")
_MOST_ROUNDS = 10
_ROUGHLY = Stopping(max_iter=20, tolerance=1e-3)
_ROUNDED = 1e-5  # how far a copy in other units, rounded in a file, strays from its line
_SPARE_CASES = 3  # beyond one for each parent: the intercept's, and two that leave some noise to measure


class GaussianScore:
    """A family's log-likelihood less a cost for each parent. "blend" is BIC, and dearer with more columns."""

    def __init__(self, name: str, scatter: Scatter, n_cases: float, n_seen: np.ndarray):
        self.scatter, self._n_cases, self._n_seen = scatter, n_cases, n_seen
        self._cost = 1 if name == "aic" else math.log(max(n_cases, 2)) / 2
        if name == "blend":
            self._cost += math.log(len(n_seen) / 2)  # prior odds that give a variable about two neighbours

    def of(self, child: int, parents: Parents) -> float:
        if parents and len(parents) + _SPARE_CASES > self._n_seen[child]:
            return -math.inf
        _, sd = self.scatter.regression(child, sorted(parents))
        return -self._n_cases * math.log(sd) - self._cost * len(parents)

    def with_each(self, child: int, parents: Parents) -> np.ndarray:
        root = self.scatter.root
        basis, _ = np.linalg.qr(root[:, sorted(parents)])
        left = root - basis @ (basis.T @ root)  # of each variable, once the parents have explained what they can
        squares = np.maximum((left**2).sum(axis=0), LEAST_SD**2)
        variances = np.maximum(squares[child] - (left[:, child] @ left) ** 2 / squares, LEAST_SD**2)
        return -self._n_cases * np.log(variances) / 2 - self._cost * (len(parents) + 1)


class GaussianFinder(Finder[Measures]):
    """The searches over numbers."""

    n_escapes = 4

    def _find(self, rows: Measures) -> FoundGraph:
        if self.method == "pc" and rows.has_blanks:
            raise BayesworkError("PC takes no blanks among numbers: use the default search")
        together = rows.together()
        unseen = together < 1 + _SPARE_CASES
        # With blanks, the graph and the scatter that it leads one to expect are improved in turn.
        tried: list[list[Arc]] = [[]]
        scatter = None
        for _ in range(_MOST_ROUNDS if rows.has_blanks else 1):
            scatter = most_likely(rows, parents_of(tried[-1], len(self.names)), _ROUGHLY, start=scatter).scatter
            found = self._by_score(rows, GaussianScore(self.score, scatter, rows.n_cases, together.diagonal()), unseen)
            if set(found.arcs) in map(set, tried):
                break
            tried.append(found.arcs)
        return found

    def _determines(self, rows: Measures, first: int, second: int) -> bool:
        pair = rows.values[:, [first, second]]
        pair = pair[~np.isnan(pair).any(axis=1)]
        return len(pair) > _SPARE_CASES and np.linalg.matrix_rank(pair - pair.mean(axis=0), rtol=_ROUNDED) == 1

    def _why_unrelated(self, rows: Measures) -> str:
        return (
            f"in {rows.n_cases:,.10g} rows, no two columns lie near enough to a straight line to pay for an edge. "
            'More rows would show weaker links, and kind="discrete" curved ones'
        )

    def _by_score(self, rows: Measures, score: GaussianScore, unseen: np.ndarray) -> FoundGraph:
        """`unseen` marks the pairs that too few cases observe together."""
        if self.method == "pc":
            return self._by_pc(rows, pd.DataFrame(rows.values), "pearsonr", score)
        if self.method == "ges":
            from bayeswork.learning import structure

            return oriented(structure.ges(pd.DataFrame(score.scatter.root), score.of), self.constraints)
        return self._climbed(score, self.constraints._replace(allowed=self.constraints.allowed & ~unseen))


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
        from bayeswork.gaussian.formats import fitted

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
