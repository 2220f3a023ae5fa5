"""Chow and Liu's tree, and naive Bayes with such a tree among its features."""

import math
from collections.abc import Sequence
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import xlogy

from bayeswork.learning.coded import Coded
from bayeswork.learning.constraints import Arc, Constraints
from bayeswork.model.entries import MOST_ENTRIES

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
