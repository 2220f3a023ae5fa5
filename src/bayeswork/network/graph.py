"""What a graph says about independence, answered by pgmpy. Variables come and go as positions."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import networkx as nx

from bayeswork.core.codes import is_missing
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Name, format_list
from bayeswork.network.evidence import read_evidence
from bayeswork.network.model import Model


def digraph(model: Model) -> nx.DiGraph:
    """The graph over the variables' positions."""
    return nx.DiGraph(dict(enumerate(model.children)))


def three_sets(model: Model, x: Any, y: Any, given: Any) -> tuple[tuple[int, ...], ...]:
    """The variables in the three parts of an independence question."""
    if hasattr(given, "items"):  # findings, as `query` takes them
        findings = {name: value for name, value in given.items() if not is_missing(value)}
        with_states = {name: value for name, value in findings.items() if model.sizes[model.variables.position(name)]}
        if read_evidence(model, with_states).soft:
            raise BayesworkError("An independence question takes observed variables, not soft evidence")
        given = list(findings)
    parts = model.targets(x), model.targets(y), model.positions(() if given is None else given)
    first, second, third = map(set, parts)
    if shared := sorted(first & second | first & third | second & third):
        names = format_list(model.names[variable] for variable in shared)
        raise BayesworkError(f"{names} cannot be in two parts of an independence question")
    informed = [variable for variable in model.ancestors(first | second | third) if model.sees.get(variable)]
    model.require_decided(informed, third)  # a policy may carry what such a decision sees
    return parts


def n_parameters(model: Model) -> int:
    model.require_states(range(len(model.nodes)))
    chance = (variable for variable in range(len(model.nodes)) if variable not in model.sees)
    return sum(model.size(model.parents[variable]) * (model.sizes[variable] - 1) for variable in chance)


def reachable(model: Model, sources: Iterable[int], observed: Iterable[int]) -> list[int]:
    """The variables that an active trail joins to any of the sources, which are among them."""
    trails = model.pgmpy.active_trail_nodes(_to_pgmpy_names(model, sources), _to_pgmpy_names(model, observed))
    return _to_positions(model, set().union(*trails.values()))


def independent(model: Model, x: Iterable[int], y: Iterable[int], observed: Iterable[int]) -> bool:
    fewer, more = sorted([set(x), set(y)], key=len)  # pgmpy searches from each source in turn
    return more.isdisjoint(reachable(model, fewer, observed))


def markov_blanket(model: Model, variable: int) -> list[int]:
    [name] = _to_pgmpy_names(model, [variable])
    return _to_positions(model, model.pgmpy.get_markov_blanket(name))


def independent_given_parents(model: Model, variable: int) -> list[int]:
    """The variables of which the local Markov statement makes this one independent."""
    statements = model.pgmpy.local_independencies(_to_pgmpy_names(model, [variable])).get_assertions()
    return _to_positions(model, [name for statement in statements for name in statement.event2])


def moral_edges(model: Model) -> list[tuple[int, ...]]:
    return sorted(tuple(_to_positions(model, edge)) for edge in model.pgmpy.moralize().edges)


class MarkovStatement(NamedTuple):
    """`variable` is independent of all of `others`, given `given`."""

    variable: Name
    others: tuple[Name, ...]
    given: tuple[Name, ...]

    def __repr__(self) -> str:
        statement = f"{self.variable} ⊥ {', '.join(map(str, self.others))}"
        return f"{statement} | {', '.join(map(str, self.given))}" if self.given else statement


def _to_pgmpy_names(model: Model, variables: Iterable[int]) -> list[str]:
    return list(map(str, model.get_names(variables)))


def _to_positions(model: Model, pgmpy_names: Iterable[str]) -> list[int]:
    return sorted(map(model.position_of_text.__getitem__, pgmpy_names))
