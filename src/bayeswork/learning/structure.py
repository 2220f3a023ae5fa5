"""Finding a graph: Chow and Liu's tree, and hill climbing."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy.special import xlogy

from bayeswork.inference.arithmetic import normalised
from bayeswork.learning.parameters import Coded, Settings, with_edges
from bayeswork.model.entries import MOST_ENTRIES
from bayeswork.model.errors import TooLargeError
from bayeswork.model.evidence import BLANK
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node

Edge = tuple[int, int]

MOST_SEARCHED = 1000
_IDLE_CLIMBS = 2
_WALK = 30  # tries at reversing each edge
_FILLINGS = 3
_SWEEPS = 10
_FAINT = 0.1
_OFFERED = 6


class Constraints(NamedTuple):
    required: Sequence[Edge] = ()
    forbidden: Sequence[Edge] = ()
    max_parents: int | None = None


def check_searchable(n_columns: int) -> None:
    if n_columns > MOST_SEARCHED:
        raise TooLargeError(
            f"A search compares every pair of columns, so it takes at most {MOST_SEARCHED:,}, not {n_columns:,}"
        )


def dependence(rows: Coded, sizes: Sequence[int], pair: Edge, given: Sequence[int] = ()) -> float:
    """What an edge between the pair adds to the log-likelihood of the rows that have both: n × mutual information."""
    if math.prod(sizes[variable] for variable in (*given, *pair)) > MOST_ENTRIES:
        return 0
    counts = rows.counts([*given, *pair], sizes)
    margins = counts, counts.sum(axis=(-1, -2)), counts.sum(axis=-1), counts.sum(axis=-2)
    return round(float(np.dot([xlogy(margin, margin).sum() for margin in margins], [1, 1, -1, -1])), 6)


def best_tree(weights: dict[Edge, float], constraints: Constraints) -> list[Edge]:
    """The heaviest edges that give no variable two parents. Edges that are worth nothing are left out."""
    graph = nx.Graph()
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in weights.items() if weight > 0)
    forest = nx.maximum_spanning_tree(graph)
    if not constraints.required and not constraints.forbidden:
        return sorted(edge for part in nx.connected_components(forest) for edge in nx.bfs_edges(forest, min(part)))
    # Constraints have a direction, which needs Edmonds' algorithm. That is slow, so weak edges are not offered.
    allowed, directed = graph.to_directed(), nx.DiGraph()
    allowed.remove_edges_from(constraints.forbidden)
    for child in allowed:
        heaviest = sorted(allowed.in_edges(child, "weight"), key=lambda edge: -edge[2])
        directed.add_weighted_edges_from(e for n, e in enumerate(heaviest) if n < _OFFERED or e[0] in forest[child])
    directed.add_edges_from(constraints.required, weight=1 + graph.size("weight"))
    return sorted({*nx.maximum_branching(directed).edges, *constraints.required})


def chow_liu(rows: Coded, sizes: Sequence[int], constraints: Constraints) -> list[Edge]:
    pairs = combinations(range(len(sizes)), 2)
    return best_tree({pair: dependence(rows, sizes, pair) for pair in pairs}, constraints)


def search(rows: Coded, nodes: Sequence[Node], constraints: Constraints, settings: Settings) -> list[Edge]:
    """Hill climbing on BIC. Graphs must be compared on the same rows, so blanks are drawn from the last graph."""
    sizes = [len(node.states) for node in nodes]
    blanks = {v: np.flatnonzero(codes == BLANK) for v, codes in rows.columns.items() if (codes == BLANK).any()}
    observed = [1 - len(blanks.get(v, ())) / len(rows.columns[v]) for v in range(len(nodes))]
    if not blanks:
        return _climbed(rows, sizes, observed, constraints, settings)
    edges = chow_liu(rows, sizes, Constraints())
    filled = Coded({variable: codes.copy() for variable, codes in rows.columns.items()})
    for variable, blank in blanks.items():
        shares = normalised(rows.counts([variable], sizes))
        filled.columns[variable][blank] = settings.random.choice(len(shares), len(blank), p=shares)
    for _ in range(_FILLINGS):
        graph = with_edges(nodes, edges)
        for _ in range(_SWEEPS):
            _redraw(filled, blanks, graph, settings.random)
        edges = _climbed(filled, sizes, observed, constraints, settings)
    return edges


def _redraw(rows: Coded, blanks: dict[int, np.ndarray], graph: Model, random: np.random.Generator) -> None:
    """Count the filled rows, then draw each blank again given the rest of its row: a step of stochastic EM."""
    log_tables = [np.log(normalised(rows.counts(family, graph.sizes) + _FAINT)) for family in graph.families]
    for variable, blank in blanks.items():
        states = np.arange(graph.sizes[variable])[:, None]
        scores = random.gumbel(size=(len(states), len(blank)))  # with these added, the best score is a fair draw
        for owner in (variable, *graph.children[variable]):
            cells = (states if member == variable else rows.columns[member][blank] for member in graph.families[owner])
            scores += log_tables[owner][tuple(cells)]
        rows.columns[variable][blank] = scores.argmax(axis=0)


def _climbed(
    rows: Coded, sizes: Sequence[int], observed: list[float], constraints: Constraints, settings: Settings
) -> list[Edge]:
    """Climb, and again from equivalent graphs: one with the same score may have a way up where this has none."""
    from bayeswork.learning import library

    score = library.BIC(rows.columns, sizes, observed)
    edges, best, idle = list(constraints.required), -np.inf, 0
    while idle < _IDLE_CLIMBS:
        settings.progress(f"Searching, {len(edges)} edges so far")
        start = _wandered(_parents(edges, len(sizes)), score.local_score, constraints, settings.random)
        edges = library.climb(score, start, *constraints)
        reached = sum(score.local_score(*family) for family in enumerate(_parents(edges, len(sizes))))
        if reached > best + 1e-4:
            found, best, idle = edges, reached, 0
        else:
            idle += 1
    return found


def _parents(edges: Iterable[Edge], n_variables: int) -> list[set[int]]:
    parents: list[set[int]] = [set() for _ in range(n_variables)]
    for parent, child in edges:
        parents[child].add(parent)
    return parents


def _wandered(parents: list[set[int]], score: Any, constraints: Constraints, random: np.random.Generator) -> list[Edge]:
    """A random walk among equivalent graphs, which drops any edge that turns out to be needless on the way.

    Reversing an edge whose ends have the same other parents changes no independence, and so not the score.
    """
    edges = [(parent, child) for child, own in enumerate(parents) for parent in sorted(own)]
    fixed = {*constraints.required, *(edge[::-1] for edge in constraints.forbidden)}
    for position in random.integers(len(edges) or 1, size=_WALK * len(edges)).tolist():
        parent, child = edges[position]
        if parents[child] == parents[parent] | {parent} and (parent, child) not in fixed:
            parents[child].remove(parent)
            parents[parent].add(child)
            edges[position] = child, parent
            for end in (parent, child):
                for other in sorted(parents[end]):
                    needless = score(end, parents[end] - {other}) > score(end, parents[end])
                    if needless and (other, end) not in constraints.required:
                        parents[end].remove(other)
    return [(parent, child) for parent, child in edges if parent in parents[child]]
