"""Greedy elimination orders, by the min-weight and weighted min-fill heuristics."""

import heapq
import math
import random
from collections.abc import Callable, Iterable, Sequence, Set

Graph = dict[int, set[int]]  # each variable's cluster in the interaction graph: itself and its neighbours
Heuristic = Callable[[Graph, int], float]

_MAX_CLUSTER = 45  # no factor over more variables fits in memory, so a larger cluster is not even scored
# These trade time spent searching against time spent eliminating. An order's cost is the entries in all its products.
_MIN_COST_TO_SEARCH = 100_000  # for each variable; it triples with each attempt
_MAX_ATTEMPTS = 8
_HOPELESS_COST = 1e13  # above this the search stops early, since no further attempt is likely to be affordable


def find_elimination_order(
    scopes: Iterable[Sequence[int]],
    sizes: Sequence[int],
    phases: Sequence[Sequence[int]],
    repeats: int = 1,
    max_cost: float = math.inf,
) -> list[int] | None:
    """Return a cheap order that eliminates each phase's variables in turn, or None if all found are far too wide.

    Min-weight is fast and runs first. Weighted min-fill follows, and then randomised restarts of it, for as long as
    the cost of running the best order `repeats` times justifies the search. Min-weight gives up at `max_cost`.
    """
    graph: Graph = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    get_size = sizes.__getitem__

    def min_weight(graph: Graph, variable: int) -> float:
        return math.prod(map(get_size, graph[variable]))

    def min_fill(graph: Graph, variable: int) -> float:
        cluster = graph[variable]
        fill = sum([sizes[other] * sum(map(get_size, cluster - graph[other])) for other in cluster])
        return fill * rng.uniform(1, max_noise)

    cost, order = _order_greedily(graph, phases, sizes, min_weight, max_cost)
    for attempt in range(_MAX_ATTEMPTS):
        if not repeats or cost * repeats < _MIN_COST_TO_SEARCH * len(graph) * 3**attempt:
            break
        rng, max_noise = random.Random(attempt), 2 if attempt else 1
        other_cost, other_order = _order_greedily(graph, phases, sizes, min_fill, cost)
        if other_cost < cost:
            cost, order = other_cost, other_order
        if cost > _HOPELESS_COST:
            break
    return order


def _order_greedily(
    start: Graph, phases: Sequence[Sequence[int]], sizes: Sequence[int], score: Heuristic, cost_to_beat: float
) -> tuple[float, list[int] | None]:
    """Always eliminate the variable of lowest score. Return the cost and the order, or (inf, None) on giving up."""
    graph = {variable: set(cluster) for variable, cluster in start.items()}
    order, cost = [], 0
    for phase in phases:
        scores = {v: score(graph, v) if len(graph[v]) <= _MAX_CLUSTER else math.inf for v in phase}
        queue = [(value, variable) for variable, value in scores.items()]
        heapq.heapify(queue)
        while scores:
            value, variable = heapq.heappop(queue)
            if scores.get(variable) != value:  # a stale entry
                continue
            del scores[variable]
            cluster = graph.pop(variable)
            cost += math.prod(map(sizes.__getitem__, cluster))
            if value == math.inf or cost >= cost_to_beat:
                return math.inf, None
            order.append(variable)
            cluster.remove(variable)
            for other in cluster:
                graph[other] |= cluster
                graph[other].remove(variable)
            for other in cluster:
                if other in scores:
                    scores[other] = value = score(graph, other) if len(graph[other]) <= _MAX_CLUSTER else math.inf
                    heapq.heappush(queue, (value, other))
    return cost, order


def hoist_sums(order: list[int], scopes: Sequence[Sequence[int]], maximised: Set[int]) -> list[int]:
    """Move each variable up the order to the first product that includes all of its factors.

    It can then be summed out without building that product in full. The `maximised` variables stay after all others.
    """
    factor_scopes = [set(scope) for scope in scopes]
    factors_with: dict[int, set[int]] = {variable: set() for variable in order}
    for factor, scope in enumerate(scopes):
        for variable in factors_with.keys() & scope:
            factors_with[variable].add(factor)
    new_order = []
    for variable in filter(factors_with.__contains__, order):
        bucket = factors_with.pop(variable)
        new_order.append(variable)
        factor_scopes.append(factors_with.keys() & set().union(*[factor_scopes[factor] for factor in bucket]))
        for other in sorted(factor_scopes[-1]):
            factors_with[other] -= bucket
            if factors_with[other] or (other in maximised) != (variable in maximised):
                factors_with[other].add(len(factor_scopes) - 1)
            else:
                new_order.append(other)
                del factors_with[other]
    return new_order
