"""Converting a network to and from pgmpy's.

A query handed to pgmpy.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Name
from bayeswork.core.pgmpy_api import DAG, DiscreteBayesianNetwork, TabularCPD, VariableElimination
from bayeswork.inference.elimination import Scope
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node

_KEPT: WeakKeyDictionary[Model, DiscreteBayesianNetwork] = WeakKeyDictionary()


def kept_network(model: Model) -> DiscreteBayesianNetwork:
    """The model's pgmpy network, built once and never to be changed.

    Its names are text, because pgmpy sorts names and takes the name 0 for "none".
    """
    if model not in _KEPT:
        _KEPT[model] = to_pgmpy(model, list(map(str, model.names)))
    return _KEPT[model]


def kept_names(model: Model, variables: Iterable[int]) -> list[str]:
    return [str(model.names[variable]) for variable in variables]


def kept_positions(model: Model, names: Iterable[str]) -> list[int]:
    """The variables that have these names in the kept network, in the model's order."""
    return sorted(map(model.position_of_text.__getitem__, names))


def to_pgmpy(model: Model, names: Sequence[Name]) -> DiscreteBayesianNetwork:
    """A new pgmpy network whose variables have these names, with the tables if every node has one."""
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(names)
    for variable in model.order:
        network.add_edges_from((names[parent], names[variable]) for parent in model.parents[variable])
    if model.has_tables:
        # Appended directly: add_cpds searches the list for each table, which is quadratic.
        for family, table in zip(model.families, model.tables, strict=True):
            network.cpds.append(cpd_of(table, {names[member]: model.nodes[member].states for member in family}))
    return network


def cpd_of(table: np.ndarray, states: dict[Any, Any]) -> TabularCPD:
    *parents, name = states
    columns = table.reshape(-1, table.shape[-1]).T.copy()
    state_names = {member: list(labels) for member, labels in states.items()}
    return TabularCPD(name, table.shape[-1], columns, parents, list(table.shape[:-1]), state_names)


def from_pgmpy(network: DiscreteBayesianNetwork) -> list[Node]:
    """The nodes of a pgmpy network. One without a table serves graph questions."""
    cpds = getattr(network, "cpds", [])
    if not isinstance(network, DAG) or not all(isinstance(cpd, TabularCPD) for cpd in cpds):
        raise ModelError(f"Expected a pgmpy DiscreteBayesianNetwork, not a {type(network).__name__}")
    by_name = {cpd.variable: cpd for cpd in cpds}
    states = {name: cpd.state_names[name] for cpd in cpds for name in cpd.variables}
    states |= {name: cpd.state_names[name] for name, cpd in by_name.items()}
    nodes = []
    for name in network.nodes:
        parents, table = list(network.predecessors(name)), None
        if name in by_name:
            if set(parents) != set(by_name[name].variables[1:]):
                raise ModelError(f"The table of {name} is not over its parents in the graph, {parents}")
            parents, table = by_name[name].variables[1:], _table(by_name[name], states)
        labels = [str(state) if isinstance(state, float) else state for state in states.get(name, ())]
        nodes.append(Node(name, labels, table, parents))
    return nodes


def _table(cpd: TabularCPD, states: dict[Any, list[Any]]) -> np.ndarray:
    """The table with its own axis last, and each parent's states in that parent's own order."""
    table = np.asarray(cpd.values)
    for axis, member in enumerate(cpd.variables):
        labels = list(cpd.state_names[member])
        if len(labels) != table.shape[axis] or set(labels) != set(states[member]):
            raise ModelError(f"The table of {cpd.variable} does not fit the states of {member}, {states[member]}")
        table = table.take([labels.index(state) for state in states[member]], axis=axis)
    return np.moveaxis(table, 0, -1)


_SMALLEST_TOTAL = 1e-290


def guarded_posterior(engine: Engine, targets: Scope, evidence: Evidence) -> np.ndarray:
    """pgmpy's answer, refused where pgmpy would miss impossible evidence or underflow without a word."""
    if engine.run("likelihood", evidence).log_total < math.log(_SMALLEST_TOTAL):
        raise BayesworkError("This evidence is too unlikely for pgmpy, which would underflow; use the default engine")
    engine.posterior(targets, evidence)  # refuses what is too large, or depends on an open decision
    return _posterior(engine.model, targets, evidence)


def _posterior(model: Model, targets: Scope, evidence: Evidence) -> np.ndarray:
    softened = evidence.softened(model, targets)
    network = kept_network(model).copy() if softened.soft else kept_network(model)
    findings: dict[object, object] = {str(model.names[v]): model.nodes[v].states[c] for v, c in softened.hard.items()}
    for variable, likelihoods in softened.soft.items():
        # An observed child, as pgmpy's own virtual evidence is, but with a name that cannot clash.
        name, child = str(model.names[variable]), ("soft evidence", variable)
        seen = likelihoods / likelihoods.max()
        states = {name: model.nodes[variable].states, child: ["seen", "not"]}
        network.add_edge(name, child)
        network.add_cpds(cpd_of(np.stack([seen, 1 - seen], axis=-1), states))
        findings[child] = "seen"
    names = kept_names(model, targets)
    factor = VariableElimination(network).query(names, findings, show_progress=False)
    return factor.values.transpose([factor.variables.index(name) for name in names])
