"""Chow and Liu's tree, and naive Bayes with such a tree among its features.

Choosing a target's parents and children by how well they predict it.

Searching rows that have blanks. Graphs must be compared on the same rows, so the blanks are drawn.

Finding a graph for coded rows, by the method that the user names.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from bayeswork.core.codes import BLANK, Columns
from bayeswork.core.errors import ModelError
from bayeswork.core.labels import listed
from bayeswork.inference.execution import flat_position
from bayeswork.inference.semirings import normalised
from bayeswork.learning.cpdag import Arc, Constraints, FoundGraph, classified, oriented, parents_of
from bayeswork.learning.dataset import Coded
from bayeswork.learning.scores import TableScore
from bayeswork.learning.structure import Finder
from bayeswork.network.cpts import MOST_ENTRIES

_OFFERED = 6


def dependence(rows: Coded, sizes: Sequence[int], pair: Arc, given: Sequence[int] = ()) -> float:
    """What an edge between the pair adds to the log-likelihood of the rows that have both: n × mutual information."""
    if math.prod(sizes[variable] for variable in (*given, *pair)) > MOST_ENTRIES:
        return 0
    counts = rows.counts([*given, *pair], sizes)
    margins = counts, counts.sum(axis=(-1, -2)), counts.sum(axis=-1), counts.sum(axis=-2)
    both, neither, first, second = (xlogy(margin, margin).sum() for margin in margins)
    return round(float(both + neither - first - second), 6)


def chow_liu(rows: Coded, sizes: Sequence[int], constraints: Constraints) -> list[Arc]:
    """The most likely graph in which no variable has two parents."""
    pairs = combinations(range(len(sizes)), 2)
    return _best_forest({pair: dependence(rows, sizes, pair) for pair in pairs}, constraints)


def tree_augmented(rows: Coded, sizes: Sequence[int], constraints: Constraints, target: int) -> list[Arc]:
    """An edge from the target to every feature, and a forest of the edges that add more than chance would."""
    features = [variable for variable in range(len(sizes)) if variable != target]
    naive = [(target, feature) for feature in features]
    if constraints.max_parents < 2:
        return naive
    worth = {}
    for first, second in combinations(features, 2):
        by_chance = sizes[target] * (sizes[first] - 1) * (sizes[second] - 1) / 2
        worth[first, second] = dependence(rows, sizes, (first, second), [target]) - by_chance
    return naive + _best_forest(worth, constraints._replace(required=constraints.required.difference(naive)))


def _best_forest(worth: dict[Arc, float], constraints: Constraints) -> list[Arc]:
    """The worthiest edges that give no variable two parents. Edges that are worth nothing are left out."""
    graph = nx.Graph()
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in worth.items() if weight > 0)
    forest = nx.maximum_spanning_tree(graph)
    arcs = sorted(arc for part in nx.connected_components(forest) for arc in nx.bfs_edges(forest, min(part)))
    if constraints.required <= set(arcs) and all(constraints.allowed[arc] for arc in arcs):
        return arcs
    # Constraints have a direction, which needs Edmonds' algorithm. That is slow, so weak edges are not offered.
    offers = nx.DiGraph()
    for child in graph:
        weights = {p: graph.edges[p, child]["weight"] for p in graph[child] if constraints.allowed[p, child]}
        for place, parent in enumerate(sorted(weights, key=weights.__getitem__, reverse=True)):
            if place < _OFFERED or parent in forest[child]:
                offers.add_edge(parent, child, weight=weights[parent])
    offers.add_edges_from(sorted(constraints.required), weight=1 + np.ceil(graph.size("weight")))
    return sorted({*nx.maximum_branching(offers).edges, *constraints.required})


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


_SEARCHES = 2
_SWEEPS = 10
_FAINT = 0.1
_MOST_COPIES = 200_000


def filled(
    rows: Coded, sizes: Sequence[int], search: Callable[[Coded], list[Arc]], random: np.random.Generator
) -> Coded:
    """The rows with their blanks drawn from a tree at first, and then from the graphs that the search finds."""
    complete = _one_case_each(rows)
    blanks = {v: np.flatnonzero(codes == BLANK) for v, codes in complete.columns.items() if (codes == BLANK).any()}
    for variable, blank in blanks.items():
        shares = normalised(rows.counts([variable], sizes))
        complete.columns[variable][blank] = random.choice(len(shares), len(blank), p=shares)
    _redraw(complete, blanks, sizes, chow_liu(rows, sizes, Constraints.none(len(sizes))), random)
    for _ in range(_SEARCHES):
        _redraw(complete, blanks, sizes, search(complete), random)
    return complete


def _redraw(rows: Coded, blanks: Columns, sizes: Sequence[int], arcs: list[Arc], random: np.random.Generator) -> None:
    """Stochastic EM: count the filled rows, draw each blank again given the rest of its row, and repeat."""
    families = [(*parents, child) for child, parents in enumerate(parents_of(arcs, len(sizes)))]
    holders = {variable: [family for family in families if variable in family] for variable in blanks}
    for _ in range(_SWEEPS):
        log_tables = {family: np.log(normalised(rows.counts(family, sizes) + _FAINT)) for family in families}
        for variable, blank in blanks.items():
            states = np.arange(sizes[variable])[:, None]
            scores = random.gumbel(size=(len(states), len(blank)))  # with these added, the best score is a fair draw
            for family in holders[variable]:
                cells = (states if member == variable else rows.columns[member][blank] for member in family)
                scores += log_tables[family][tuple(cells)]
            rows.columns[variable][blank] = scores.argmax(axis=0)


def _one_case_each(rows: Coded) -> Coded:
    """A copy with a row for each case that has blanks, since one draw for many cases would look like a pattern."""
    weights = np.where(rows.with_blanks(), rows.row_weights, 0)
    cases_per_copy = max(1, weights.sum() / _MOST_COPIES)
    return rows.split(np.maximum(1, np.ceil(weights / cases_per_copy)).astype(int))


@dataclass(frozen=True)
class TableFinder(Finder[Coded]):
    """The searches over states."""

    n_escapes = 0  # on tables they take a third longer, and hardly mend an edge

    sizes: Sequence[int]
    target: int | None

    def __post_init__(self) -> None:
        if self.method not in ("tree", "tan"):
            return
        for child, parents in enumerate(parents_of(sorted(self.constraints.required), len(self.names))):
            others = [self.names[p] for p in parents if self.method == "tree" or p != self.target]
            if len(others) > 1:
                raise ModelError(f"A tree gives {self.names[child]} one parent, but {listed(others)} are required")
        if self.method == "tan":
            barred = [name for v, name in enumerate(self.names) if not self.constraints.allowed[self.target, v]]
            if len(barred) > 1 or self.constraints.max_parents == 0:
                raise ModelError(
                    'structure="tan" has an edge from the target to every other column, which tiers, required, '
                    "forbidden or max_parents rule out: search with structure=None instead"
                )

    def _find(self, rows: Coded) -> FoundGraph:
        if self.method in ("tree", "tan"):
            arcs = self._tree(rows)
            return classified(arcs, self.constraints, doubtful=set(arcs))
        observed = np.ones(len(self.sizes))
        if rows.with_blanks().any():
            # A resample may have no value at all in a column.
            n_values = [max(rows.counts([v], self.sizes).sum(), rows.row_weights.min()) for v in rows.columns]
            observed = np.array(n_values) / rows.n_cases
            rows = filled(rows, self.sizes, partial(self._rough_graph, observed), self.random)
        score = TableScore(self.score, rows, self.sizes, observed)
        if self.method in ("pc", "ges"):
            return self._by_pgmpy(rows, score)
        if self.target is None:
            return self._climbed(score, self.constraints)
        return self._climbed(score, self.constraints, with_neighbours(rows, self.sizes, self.constraints, self.target))

    def _determines(self, rows: Coded, first: int, second: int) -> bool:
        return bool(np.count_nonzero(rows.counts([first, second], self.sizes), axis=1).max() <= 1)

    def _why_unrelated(self, rows: Coded) -> str:
        allowed = self.constraints.allowed
        pairs = [pair for pair in combinations(range(len(self.sizes)), 2) if allowed[pair] or allowed[pair[::-1]]]
        chances = {}
        for first, second in pairs:
            if freedom := (self.sizes[first] - 1) * (self.sizes[second] - 1):
                chances[first, second] = chdtrc(freedom, max(0, 2 * dependence(rows, self.sizes, (first, second))))
        if not chances:
            return "no two columns that may be joined both vary"
        first, second = closest = min(chances, key=chances.__getitem__)
        return (
            f"in {rows.n_cases:,.10g} rows, no two columns are related strongly enough to pay for an edge. "
            f"{self.names[first]} and {self.names[second]} come closest (p = {chances[closest]:.2g} by the G-test, "
            f"the least of {len(chances):,}). More rows, fewer bins or states, or the score aic would show weaker links"
        )

    def _tree(self, rows: Coded) -> list[Arc]:
        if self.method == "tan" and self.target is not None:
            return tree_augmented(rows, self.sizes, self.constraints, self.target)
        return chow_liu(rows, self.sizes, self.constraints)

    def _rough_graph(self, observed: np.ndarray, rows: Coded) -> list[Arc]:
        """A graph from which to draw the blanks."""
        return self._search(TableScore(self.score, rows, self.sizes, observed), self.constraints)

    def _by_pgmpy(self, rows: Coded, score: TableScore) -> FoundGraph:
        from bayeswork.learning import structure

        # PC would link a constant column to every other.
        varying = pd.DataFrame({v: codes for v, codes in rows.columns.items() if codes.min() < codes.max()})
        if len(varying.columns) < 2:
            return oriented({}, self.constraints)
        if self.method == "ges":
            return oriented(structure.ges(varying, score.of), self.constraints)
        return self._by_pc(rows, varying, "chi_square", score)
