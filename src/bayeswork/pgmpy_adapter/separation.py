"""What a graph says about independence, answered by pgmpy. Variables come and go as positions."""

from collections.abc import Iterable

from bayeswork.model.model import Model
from bayeswork.pgmpy_adapter.conversion import kept_names, kept_network, kept_positions


def reachable(model: Model, sources: Iterable[int], observed: Iterable[int]) -> list[int]:
    """The variables that an active trail joins to any of the sources, which are among them."""
    trails = kept_network(model).active_trail_nodes(kept_names(model, sources), kept_names(model, observed))
    return kept_positions(model, set().union(*trails.values()))


def independent(model: Model, x: Iterable[int], y: Iterable[int], observed: Iterable[int]) -> bool:
    fewer, more = sorted([set(x), set(y)], key=len)  # pgmpy searches from each source in turn
    return more.isdisjoint(reachable(model, fewer, observed))


def markov_blanket(model: Model, variable: int) -> list[int]:
    [name] = kept_names(model, [variable])
    return kept_positions(model, kept_network(model).get_markov_blanket(name))


def independent_given_parents(model: Model, variable: int) -> list[int]:
    """The variables of which the local Markov statement makes this one independent."""
    statements = kept_network(model).local_independencies(kept_names(model, [variable])).get_assertions()
    return kept_positions(model, [name for statement in statements for name in statement.event2])


def moral_edges(model: Model) -> list[tuple[int, ...]]:
    return sorted(tuple(kept_positions(model, edge)) for edge in kept_network(model).moralize().edges)
