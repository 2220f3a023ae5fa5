"""D-separation, Markov blankets, the local Markov property and the moral graph, computed by pgmpy."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import networkx as nx

from bayeswork.core.codes import is_missing
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Name
from bayeswork.core.terminal import escape_controls
from bayeswork.network.evidence import read_evidence
from bayeswork.network.model import Model


class MarkovStatement(NamedTuple):
    """The statement that `variable` is independent of all of `others`, conditional on `given`."""

    variable: Name
    others: tuple[Name, ...]
    given: tuple[Name, ...]

    def __repr__(self) -> str:
        statement = f"{self.variable} ⊥ {', '.join(map(str, self.others))}"
        return escape_controls(f"{statement} | {', '.join(map(str, self.given))}" if self.given else statement)


def to_digraph(model: Model) -> nx.DiGraph:
    """Return the graph over the variables' positions."""
    return nx.DiGraph(dict(enumerate(model.children)))


def read_separation(model: Model, x: Any, y: Any, given: Any) -> tuple[tuple[int, ...], ...]:
    """Return the three disjoint sets of variables in the question whether x ⊥ y | given."""
    if hasattr(given, "items"):  # evidence, as `query` takes it
        observed = {name: value for name, value in given.items() if not is_missing(value)}
        with_states = {name: value for name, value in observed.items() if model.sizes[model.variables.position(name)]}
        if read_evidence(model, with_states).soft:
            raise BayesworkError("An independence question takes observed variables, not soft evidence")
        given = list(observed)
    parts = model.read_targets(x), model.read_targets(y), model.positions(() if given is None else given)
    first, second, third = map(set, parts)
    if shared := first & second | first & third | second & third:
        raise BayesworkError(f"{model.format_names(shared)} cannot be in two parts of an independence question")
    decisions = [variable for variable in model.ancestors(first | second | third) if model.sees.get(variable)]
    model.check_decided(decisions, third)  # a policy could make such a decision depend on what it sees
    return parts


def count_parameters(model: Model) -> int:
    """Return the number of free parameters in the CPTs of the chance variables."""
    model.check_states(range(len(model.nodes)))
    chance = model.list_distinct_cpts()
    return sum(model.size(model.parents[variable]) * (model.sizes[variable] - 1) for variable in chance)


def find_d_connected(model: Model, sources: Iterable[int], observed: Iterable[int]) -> list[int]:
    """Return the sources and the variables that an active trail joins to any of them."""
    trails = model.pgmpy.active_trail_nodes(model.to_pgmpy_names(sources), model.to_pgmpy_names(observed))
    return sorted(model.from_pgmpy_names(set().union(*trails.values())))


def is_d_separated(model: Model, x: Iterable[int], y: Iterable[int], observed: Iterable[int]) -> bool:
    fewer, more = sorted([set(x), set(y)], key=len)  # pgmpy searches from each source in turn
    return more.isdisjoint(find_d_connected(model, fewer, observed))


def find_markov_blanket(model: Model, variable: int) -> list[int]:
    return sorted(model.from_pgmpy_names(model.pgmpy.get_markov_blanket(str(model.names[variable]))))


def find_non_descendants(model: Model, variable: int) -> list[int]:
    """Return the variable's non-descendants other than its parents. Given the parents, it is independent of them."""
    statements = model.pgmpy.local_independencies(model.to_pgmpy_names([variable])).get_assertions()
    return sorted(model.from_pgmpy_names([name for statement in statements for name in statement.event2]))


def find_moral_edges(model: Model) -> list[tuple[int, ...]]:
    return sorted(tuple(sorted(model.from_pgmpy_names(edge))) for edge in model.pgmpy.moralize().edges)
