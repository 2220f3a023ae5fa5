"""Choosing the order in which to eliminate variables."""

import heapq
import math
import random
from collections.abc import Callable, Iterable, Sequence, Set

Graph = dict[int, set[int]]
Score = Callable[[Graph, int], float]

# No table over more variables than this fits in memory, so such a candidate is not even scored.
_WIDEST = 45
# Work, in table entries per variable, below which a further search does not repay itself.
_ENTRIES_PER_SEARCH_STEP = 100_000
_MOST_RETRIES = 8
_HOPELESS = 1e13  # more work than retries have been seen to bring within reach


def elimination_order(
    scopes: Iterable[Sequence[int]], sizes: Sequence[int], phases: Sequence[Sequence[int]], repeats: int = 1
) -> list[int] | None:
    """A cheap order of each phase's variables in turn, or None if every order found is far too wide.

    The quick heuristic comes first. Better ones run only while the work at stake, `repeats` times over,
    would repay them.
    """
    graph: Graph = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    size_of = sizes.__getitem__

    def cluster_size(graph: Graph, variable: int) -> float:
        return math.prod(map(size_of, graph[variable]))

    def fill(graph: Graph, variable: int) -> float:
        cluster = graph[variable]
        added = sum([sizes[other] * sum(map(size_of, cluster - graph[other])) for other in cluster])
        return added * rng.uniform(1, spread)

    cost, order = _greedy(graph, phases, sizes, cluster_size, math.inf)
    for retry in range(_MOST_RETRIES):
        if not repeats or cost * repeats < _ENTRIES_PER_SEARCH_STEP * len(graph) * 3**retry:
            break
        rng, spread = random.Random(retry), 2 if retry else 1
        other_cost, other_order = _greedy(graph, phases, sizes, fill, cost)
        if other_cost < cost:
            cost, order = other_cost, other_order
        if cost > _HOPELESS:
            break
    return order


def with_early_sums(order: list[int], scopes: Sequence[Sequence[int]], last: Set[int]) -> list[int]:
    """The order, with each variable moved up to the first turn whose product holds all of its factors.

    That product then need never be built whole. Variables in `last` stay after all others.
    """
    members = [set(scope) for scope in scopes]
    holders: dict[int, set[int]] = {variable: set() for variable in order}
    for number, scope in enumerate(scopes):
        for variable in holders.keys() & scope:
            holders[variable].add(number)
    moved = []
    for variable in filter(holders.__contains__, order):
        taken = holders.pop(variable)
        moved.append(variable)
        members.append(holders.keys() & set().union(*[members[number] for number in taken]))
        for other in sorted(members[-1]):
            holders[other] -= taken
            if holders[other] or (other in last) != (variable in last):
                holders[other].add(len(members) - 1)
            else:
                moved.append(other)
                del holders[other]
    return moved


def _greedy(
    start: Graph, phases: Sequence[Sequence[int]], sizes: Sequence[int], score: Score, to_beat: float
) -> tuple[float, list[int] | None]:
    """Always eliminate the variable of lowest score. Each variable counts as its own neighbour."""
    graph = {variable: set(cluster) for variable, cluster in start.items()}
    order, cost = [], 0
    for phase in phases:
        scores = {v: score(graph, v) if len(graph[v]) <= _WIDEST else math.inf for v in phase}
        queue = [(value, variable) for variable, value in scores.items()]
        heapq.heapify(queue)
        while scores:
            value, variable = heapq.heappop(queue)
            if scores.get(variable) != value:
                continue
            del scores[variable]
            cluster = graph.pop(variable)
            cost += math.prod(map(sizes.__getitem__, cluster))
            if value == math.inf or cost >= to_beat:
                return math.inf, None
            order.append(variable)
            cluster.remove(variable)
            for other in cluster:
                graph[other] |= cluster
                graph[other].remove(variable)
            for other in cluster:
                if other in scores and len(graph[other]) <= _WIDEST:
                    scores[other] = value = score(graph, other)
                    heapq.heappush(queue, (value, other))
                elif other in scores:
                    scores[other] = math.inf
                    heapq.heappush(queue, (math.inf, other))
    return cost, order
