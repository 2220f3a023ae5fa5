"""The graph on which searches of resampled rows agree."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bayeswork.learning.constraints import Arc, Constraints
from bayeswork.learning.directions import FoundGraph, oriented
from bayeswork.model.labels import Name
from bayeswork.model.provenance import EdgeStrength

_MAJORITY = 0.5


def consensus(
    graphs: Iterable[FoundGraph], names: Sequence[Name], constraints: Constraints
) -> tuple[FoundGraph, list[EdgeStrength]]:
    """The edges that over half of the graphs have, and the strength of every edge that any has, strongest first."""
    votes: defaultdict[Arc, float] = defaultdict(float)
    n_graphs = 0
    for graph in graphs:
        n_graphs += 1
        for arc, share in graph.shares().items():
            votes[arc] += share
    pairs = sorted({(min(arc), max(arc)) for arc in votes})
    totals = {pair: votes[pair] + votes[pair[::-1]] for pair in pairs}
    kept = [pair for pair in pairs if totals[pair] > _MAJORITY * n_graphs]
    found = oriented({way: votes[way] / n_graphs for pair in kept for way in (pair, pair[::-1])}, constraints)
    strengths = []
    for pair in sorted(pairs, key=totals.__getitem__, reverse=True):
        parent, child = _direction_shown(pair, found.arcs, votes)
        direction = votes[parent, child] / totals[pair]
        strengths.append(EdgeStrength(names[parent], names[child], totals[pair] / n_graphs, direction))
    return found, strengths


def _direction_shown(pair: Arc, arcs: list[Arc], votes: Mapping[Arc, float]) -> Arc:
    """An edge of the graph is shown as it is drawn, and any other pair in its commoner direction."""
    return max(pair, pair[::-1], key=lambda way: (way in arcs, votes[way]))
