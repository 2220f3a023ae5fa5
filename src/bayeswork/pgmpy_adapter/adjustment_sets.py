"""Back-door and front-door sets, by pgmpy's d-separation on graphs with edges cut.

pgmpy's own finders try every subset or every path, and its minimal back-door set can hold a mediator.
"""

from collections.abc import Collection, Iterable

import networkx as nx

from bayeswork.model.model import Model
from bayeswork.pgmpy_adapter import DAG


def graph_without(model: Model, cut: Collection[tuple[int, int]]) -> DAG:
    """pgmpy's graph over the variables' positions, without these edges."""
    graph = DAG()
    graph.add_nodes_from(range(len(model.names)))
    graph.add_edges_from([(p, v) for v, parents in enumerate(model.parents) for p in parents if (p, v) not in cut])
    return graph


def joined_to(graph: DAG, source: int, observed: Iterable[int]) -> set[int]:
    """The variables that an active trail joins to the source."""
    return graph.active_trail_nodes([source], list(observed))[source]


def back_door_set(
    model: Model, treatment: int, outcome: int, hidden: Collection[int], given: Collection[int] = ()
) -> list[int] | None:
    """Observed variables that meet Pearl's back-door criterion and of which none can be spared, if there are any.

    They meet it together with the `given` variables, none of which may be an effect of the treatment.
    """
    graph = _without_effects(model, [treatment])
    candidates = set(model.parents[treatment])
    if not candidates.isdisjoint(hidden):
        # If any set will do, so will all the ancestors that may be used.
        candidates = model.ancestors([treatment, outcome, *given]) - model.descendants([treatment])
    candidates = candidates.difference(hidden, given, [treatment, outcome])
    if outcome in joined_to(graph, treatment, candidates.union(given)):
        return None
    for variable in sorted(candidates, reverse=True):
        if outcome not in joined_to(graph, treatment, candidates.union(given) - {variable}):
            candidates.remove(variable)
    return sorted(candidates)


def front_door_set(model: Model, treatment: int, outcome: int, hidden: Collection[int]) -> list[int] | None:
    """Observed variables that meet Pearl's front-door criterion, if there are any."""
    confounded = joined_to(_without_effects(model, [treatment]), treatment, [])
    between = model.descendants([treatment]) & model.ancestors([outcome])
    mediators = between.difference(hidden, confounded, [treatment, outcome])
    while leaking := mediators & joined_to(_without_effects(model, mediators), outcome, [treatment]):
        mediators -= leaking
    if not mediators or nx.has_path(_without_effects(model, mediators), treatment, outcome):
        return None
    return sorted(mediators)


def _without_effects(model: Model, causes: Iterable[int]) -> DAG:
    return graph_without(model, {(cause, child) for cause in causes for child in model.children[cause]})
