"""The structures of Bayesian network classifiers: Chow-Liu trees, TAN, and discriminative selection of arcs.

Tree-augmented naive Bayes (TAN) is from Friedman, Geiger and Goldszmidt (1997).
"""

import math
from collections.abc import Sequence
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import xlogy

from bayeswork.inference.execution import ravel_codes
from bayeswork.learning.cpdag import Arc, Constraints
from bayeswork.learning.dataset import DiscreteData
from bayeswork.network.cpts import MAX_TABLE_ENTRIES

_MAX_CANDIDATE_PARENTS = 6  # for Edmonds' algorithm: more is slower, and fewer may miss the best tree
_MIN_GAIN = 2  # in total log-likelihood: less admits useless columns by chance, and more loses weak ones
_MAX_HELD_OUT_SCORES = 1_000_000  # rows × classes; beyond it rows are subsampled, which is quicker but noisier
_MAX_TARGET_ENTRIES = 1_000_000  # in the target's CPT: more allows more parents, and costs memory


def measure_dependence(data: DiscreteData, sizes: Sequence[int], pair: Arc, given: Sequence[int] = ()) -> float:
    """Return N × I(X; Y | given), the log-likelihood that an edge X - Y gains on the N cases that observe them all.

    An edge whose CPT would be too large gains 0.
    """
    if math.prod(sizes[variable] for variable in (*given, *pair)) > MAX_TABLE_ENTRIES:
        return 0
    counts = data.tabulate([*given, *pair], sizes)
    margins = counts, counts.sum(axis=(-1, -2)), counts.sum(axis=-1), counts.sum(axis=-2)
    xyz, z, xz, yz = (xlogy(margin, margin).sum() for margin in margins)
    return round(float(xyz + z - xz - yz), 6)  # so that rounding error does not break ties


def learn_chow_liu(data: DiscreteData, sizes: Sequence[int], constraints: Constraints) -> list[Arc]:
    """Return the maximum-likelihood DAG in which no variable has two parents."""
    pairs = combinations(range(len(sizes)), 2)
    return _find_maximum_forest({pair: measure_dependence(data, sizes, pair) for pair in pairs}, constraints)


def learn_tan(data: DiscreteData, sizes: Sequence[int], constraints: Constraints, target: int) -> list[Arc]:
    """Return the arcs of naive Bayes, and a forest of the edges between features that gain more than chance would."""
    features = [variable for variable in range(len(sizes)) if variable != target]
    naive_arcs = [(target, feature) for feature in features]
    if constraints.max_parents < 2:
        return naive_arcs
    gains = {}
    for first, second in combinations(features, 2):
        chance_gain = sizes[target] * (sizes[first] - 1) * (sizes[second] - 1) / 2  # half the degrees of freedom
        gains[first, second] = measure_dependence(data, sizes, (first, second), [target]) - chance_gain
    required = constraints.required.difference(naive_arcs)
    return naive_arcs + _find_maximum_forest(gains, constraints._replace(required=required))


def _find_maximum_forest(gains: dict[Arc, float], constraints: Constraints) -> list[Arc]:
    """Return a maximum spanning forest of the edges with a positive gain, directed away from its roots."""
    graph = nx.Graph()
    graph.add_weighted_edges_from((*pair, gain) for pair, gain in gains.items() if gain > 0)
    forest = nx.maximum_spanning_tree(graph)
    arcs = sorted(arc for tree in nx.connected_components(forest) for arc in nx.bfs_edges(forest, min(tree)))
    if constraints.required <= set(arcs) and all(constraints.allowed[arc] for arc in arcs):
        return arcs
    # Directed constraints need Edmonds' algorithm. It is slow, so weak edges are left out.
    candidates = nx.DiGraph()
    for child in graph:
        weights = {p: graph.edges[p, child]["weight"] for p in graph[child] if constraints.allowed[p, child]}
        for rank, parent in enumerate(sorted(weights, key=weights.__getitem__, reverse=True)):
            if rank < _MAX_CANDIDATE_PARENTS or parent in forest[child]:
                candidates.add_edge(parent, child, weight=weights[parent])
    candidates.add_edges_from(sorted(constraints.required), weight=1 + np.ceil(graph.size("weight")))
    return sorted({*nx.maximum_branching(candidates).edges, *constraints.required})


def select_target_arcs(data: DiscreteData, sizes: Sequence[int], constraints: Constraints, target: int) -> Constraints:
    """Return constraints that require the arcs that best predict the target, and forbid its other arcs.

    Its parents and children are chosen by forward selection on the leave-one-out conditional log-likelihood.
    """
    model = _LeaveOneOut(data, sizes, target)
    graph = nx.DiGraph(sorted(constraints.required))
    graph.add_node(target)
    while True:
        parents = list(graph.predecessors(target))
        log_likelihood = sum(model.compute_log_likelihood(child) for child in graph.successors(target))
        log_joint = model.compute_log_prior(parents) + log_likelihood
        ancestors, descendants = nx.ancestors(graph, target), nx.descendants(graph, target)
        scores: dict[Arc, float] = {}
        for other in range(len(sizes)):
            if graph.has_edge(other, target) or graph.has_edge(target, other):
                continue
            if other not in ancestors and _can_add_arc(graph, (target, other), constraints):
                scores[target, other] = model.score(log_joint + model.compute_log_likelihood(other))
            cpt_fits = math.prod(sizes[member] for member in (*parents, other, target)) <= _MAX_TARGET_ENTRIES
            if other not in descendants and _can_add_arc(graph, (other, target), constraints) and cpt_fits:
                scores[other, target] = model.score(model.compute_log_prior([*parents, other]) + log_likelihood)
        if max(scores.values(), default=-np.inf) < model.score(log_joint) + _MIN_GAIN:
            break
        graph.add_edge(*max(scores, key=scores.__getitem__))
    allowed = constraints.allowed.copy()
    allowed[target, :] = allowed[:, target] = False
    return Constraints(allowed, frozenset(graph.edges), constraints.max_parents)


def _can_add_arc(graph: nx.DiGraph, arc: Arc, constraints: Constraints) -> bool:
    n_parents = graph.in_degree(arc[1]) if arc[1] in graph else 0
    return constraints.allowed[arc] and n_parents < constraints.max_parents


class _LeaveOneOut:
    """Laplace-smoothed log probabilities of shape (classes, cases), each estimated with that case left out."""

    def __init__(self, data: DiscreteData, sizes: Sequence[int], target: int):
        self._data, self._sizes, self._target = data, sizes, target
        n_rows = len(data.row_weights)
        stride = math.ceil(n_rows * sizes[target] / _MAX_HELD_OUT_SCORES)
        self._held_out = data.select(np.arange(0, n_rows, stride))
        self._is_true_class = self._held_out.columns[target] == np.arange(sizes[target])[:, None]
        self._held_out_counts = self._is_true_class * np.minimum(self._held_out.row_weights, 1)
        self._class_counts = data.tabulate([target], sizes)[:, None] - self._held_out_counts

    def compute_log_prior(self, parents: Sequence[int]) -> np.ndarray:
        """Return log P(class | parents), up to a constant for each case."""
        return np.log(self._count_matches(parents) + 1)

    def compute_log_likelihood(self, child: int) -> np.ndarray:
        """Return log P(child | class)."""
        return np.log((self._count_matches([child]) + 1) / (self._class_counts + self._sizes[child]))

    def score(self, log_joint: np.ndarray) -> float:
        """Return the conditional log-likelihood of the true classes, from unnormalised log probabilities."""
        log_joint = log_joint - log_joint.max(axis=0)
        log_posterior = (log_joint * self._is_true_class).sum(axis=0) - np.log(np.exp(log_joint).sum(axis=0))
        return round(float(log_posterior @ self._held_out.row_weights), 6)

    def _count_matches(self, variables: Sequence[int]) -> np.ndarray:
        """Count the other cases of each class that agree with each case on the variables."""
        counts = self._data.tabulate([self._target, *variables], self._sizes).reshape(self._sizes[self._target], -1)
        cells = np.atleast_1d(ravel_codes(variables, self._sizes, self._held_out.columns))
        return counts[:, cells] - self._held_out_counts
