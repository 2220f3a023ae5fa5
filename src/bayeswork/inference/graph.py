"""Questions that the graph answers, and networks derived from another."""

from typing import Any

import networkx as nx
import numpy as np

from bayeswork.inference.arithmetic import normalised
from bayeswork.inference.engine import Engine
from bayeswork.inference.pruning import requisite
from bayeswork.model.entries import check_table_size
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import Evidence, indicator, is_blank, read_evidence
from bayeswork.model.labels import listed
from bayeswork.model.model import Model
from bayeswork.model.nodes import AnyNode, Node


def digraph(model: Model) -> nx.DiGraph:
    """The graph over the variables' positions."""
    return nx.DiGraph(dict(enumerate(model.children)))


def three_sets(model: Model, x: Any, y: Any, given: Any) -> tuple[tuple[int, ...], ...]:
    """The variables in the three parts of an independence question."""
    if hasattr(given, "items"):  # findings, as `query` takes them
        findings = {name: value for name, value in given.items() if not is_blank(value)}
        with_states = {name: value for name, value in findings.items() if model.sizes[model.variables.position(name)]}
        if read_evidence(model, with_states).soft:
            raise BayesworkError("An independence question takes observed variables, not soft evidence")
        given = list(findings)
    parts = model.targets(x), model.targets(y), model.positions(() if given is None else given)
    first, second, third = map(set, parts)
    if shared := sorted(first & second | first & third | second & third):
        names = listed(model.names[variable] for variable in shared)
        raise BayesworkError(f"{names} cannot be in two parts of an independence question")
    informed = [variable for variable in model.ancestors(first | second | third) if model.sees.get(variable)]
    model.require_decided(informed, third)  # a policy may carry what such a decision sees
    return parts


def n_parameters(model: Model) -> int:
    model.require_states(range(len(model.nodes)))
    chance = (variable for variable in range(len(model.nodes)) if variable not in model.sees)
    return sum(model.size(model.parents[variable]) * (model.sizes[variable] - 1) for variable in chance)


def reordered(engine: Engine, names: Any) -> list[Node]:
    """The chain rule in this order, each variable keeping the predecessors that the graph cannot drop."""
    model = engine.model
    order = model.positions(names)
    if missing := sorted(set(range(len(model.nodes))).difference(order)):
        raise BayesworkError(f"The order leaves out {listed(model.names[variable] for variable in missing)}")
    families = []
    for place, variable in enumerate(order):
        tables = requisite(model, [variable], set(order[:place]), set())
        boundary = {member for owner in tables for member in model.families[owner]}
        families.append((*(earlier for earlier in order[:place] if earlier in boundary), variable))
        if model.has_tables:
            check_table_size(model.names[variable], [model.sizes[member] for member in families[-1]])
    nodes = []
    for family in families:
        node = model.nodes[family[-1]]
        table = _conditional(engine, family) if model.has_tables else None
        parents = [model.names[parent] for parent in family[:-1]]
        nodes.append(Node(node.name, node.states, table, parents, node.cuts, typical=node.typical))
    return nodes


def _conditional(engine: Engine, family: tuple[int, ...]) -> np.ndarray:
    model, variable = engine.model, family[-1]
    if set(family) == set(model.families[variable]):  # the same parents keep their table as typed
        return model.entries[variable].transpose([model.families[variable].index(member) for member in family])
    # Any row will do for parent states that never occur together.
    return normalised(engine.posterior(family, Evidence({}, {})))


def intervened(model: Model, forced: dict[int, int]) -> list[AnyNode]:
    """The nodes with each forced variable cut from its parents and certain of its state."""
    certain = {}
    for variable, code in forced.items():
        node = model.nodes[variable]
        table = indicator(len(node.states), code)
        certain[node.name] = Node(node.name, node.states, table, cuts=node.cuts, typical=node.typical)
    return [certain.get(node.name, node) for node in model.all_nodes]
