"""Choosing a target's parents and children by how well they predict it."""

import math
from collections.abc import Sequence

import networkx as nx
import numpy as np

from bayeswork.inference.run import flat_position
from bayeswork.learning.coded import Coded
from bayeswork.learning.constraints import Arc, Constraints

_LEAST_GAIN = 2  # in the log-likelihood of all the cases; a useless column seldom reaches it by chance
_MOST_SCORES = 1_000_000
_LARGEST_TABLE = 1_000_000


def with_neighbours(rows: Coded, sizes: Sequence[int], constraints: Constraints, target: int) -> Constraints:
    """The constraints with the edges that best predict the target required, and its other edges forbidden.

    Edges are taken one at a time, each the one that most improves the prediction of cases left out of the counts.
    """
    predictor = _LeaveOneOut(rows, sizes, target)
    graph = nx.DiGraph(sorted(constraints.required))
    graph.add_node(target)
    while True:
        parents = list(graph.predecessors(target))
        from_children = sum(predictor.likelihoods(child) for child in graph.successors(target))
        so_far = predictor.priors(parents) + from_children
        above, below = nx.ancestors(graph, target), nx.descendants(graph, target)
        fits: dict[Arc, float] = {}
        for other in range(len(sizes)):
            if graph.has_edge(other, target) or graph.has_edge(target, other):
                continue
            if other not in above and _may_add(graph, (target, other), constraints):
                fits[target, other] = predictor.fit(so_far + predictor.likelihoods(other))
            n_entries = math.prod(sizes[member] for member in (*parents, other, target))
            if other not in below and _may_add(graph, (other, target), constraints) and n_entries <= _LARGEST_TABLE:
                fits[other, target] = predictor.fit(predictor.priors([*parents, other]) + from_children)
        if max(fits.values(), default=-np.inf) < predictor.fit(so_far) + _LEAST_GAIN:
            break
        graph.add_edge(*max(fits, key=fits.__getitem__))
    allowed = constraints.allowed.copy()
    allowed[target, :] = allowed[:, target] = False
    return Constraints(allowed, frozenset(graph.edges), constraints.max_parents)


def _may_add(graph: nx.DiGraph, arc: Arc, constraints: Constraints) -> bool:
    n_parents = graph.in_degree(arc[1]) if arc[1] in graph else 0
    return constraints.allowed[arc] and n_parents < constraints.max_parents


class _LeaveOneOut:
    """Log probabilities from Laplace-smoothed counts without the case itself: a row a class, a column a case."""

    def __init__(self, rows: Coded, sizes: Sequence[int], target: int):
        self._rows, self._sizes, self._target = rows, sizes, target
        weights = rows.row_weights
        stride = math.ceil(len(weights) * sizes[target] / _MOST_SCORES)
        self._tried = rows.where(np.arange(0, len(weights), stride))
        self._is_class = self._tried.columns[target] == np.arange(sizes[target])[:, None]
        self._own = self._is_class * np.minimum(self._tried.row_weights, 1)
        self._class_counts = rows.counts([target], sizes)[:, None] - self._own

    def _counts(self, variables: Sequence[int]) -> np.ndarray:
        """How many other cases of each class share each case's states of the variables."""
        table = self._rows.counts([self._target, *variables], self._sizes).reshape(self._sizes[self._target], -1)
        return table[:, np.atleast_1d(flat_position(variables, self._sizes, self._tried.columns))] - self._own

    def priors(self, parents: Sequence[int]) -> np.ndarray:
        return np.log(self._counts(parents) + 1)

    def likelihoods(self, child: int) -> np.ndarray:
        return np.log((self._counts([child]) + 1) / (self._class_counts + self._sizes[child]))

    def fit(self, scores: np.ndarray) -> float:
        """The log-likelihood of the true classes, from scores that need not be normalised."""
        scores = scores - scores.max(axis=0)
        log_posterior = (scores * self._is_class).sum(axis=0) - np.log(np.exp(scores).sum(axis=0))
        return round(float(log_posterior @ self._tried.row_weights), 6)
