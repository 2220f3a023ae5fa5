"""Converting to and from pgmpy, and its query. pgmpy is slow to import, so import this only where it is used."""

import math
import warnings
from typing import Any

import numpy as np

from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Scope
from bayeswork.model.errors import BayesworkError, ModelError
from bayeswork.model.evidence import Evidence
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.base import DAG
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

_SMALLEST_TOTAL = 1e-290


def to_pgmpy(model: Model) -> DiscreteBayesianNetwork:
    """A new pgmpy model, with the tables if every node has one."""
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(model.names)
    for variable in model.order:
        network.add_edges_from((model.names[parent], model.names[variable]) for parent in model.parents[variable])
    if model.has_tables:
        # Appended directly: add_cpds searches the list for each table, which is quadratic.
        for table, family in zip(model.tables, model.families, strict=True):
            network.cpds.append(_cpd(table, {model.names[v]: model.nodes[v].states for v in family}))
    return network


def _cpd(table: np.ndarray, states: dict[Any, Any]) -> TabularCPD:
    *parents, name = states
    columns = table.reshape(-1, table.shape[-1]).T.copy()
    state_names = {member: list(labels) for member, labels in states.items()}
    return TabularCPD(name, table.shape[-1], columns, parents, list(table.shape[:-1]), state_names)


def from_pgmpy(network: Any) -> list[Node]:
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


def _posterior(model: Model, targets: Scope, evidence: Evidence) -> np.ndarray:
    network = to_pgmpy(model)
    hard, soft = evidence.softened(model, targets)
    findings: dict[Any, Any] = {model.names[v]: model.nodes[v].states[code] for v, code in hard.items()}
    for variable, likelihoods in soft.items():
        # An observed child, as pgmpy's own virtual evidence is, but for names of any type.
        node, seen = model.nodes[variable], likelihoods / likelihoods.max()
        child = ("soft evidence", variable)
        network.add_edge(node.name, child)
        network.add_cpds(_cpd(np.stack([seen, 1 - seen], axis=-1), {node.name: node.states, child: ["seen", "not"]}))
        findings[child] = "seen"
    names = [model.names[variable] for variable in targets]
    factor = VariableElimination(network).query(names, findings, show_progress=False)
    return factor.values.transpose([factor.variables.index(name) for name in names])


def guarded_posterior(engine: Engine, targets: Scope, evidence: Evidence) -> np.ndarray:
    """pgmpy's answer, refused where pgmpy would miss impossible evidence or underflow without a word."""
    engine.posterior(targets, evidence)
    if engine.run("likelihood", evidence).log_total < math.log(_SMALLEST_TOTAL):
        raise BayesworkError("This evidence is too unlikely for pgmpy, which would underflow; use the default engine")
    return _posterior(engine.model, targets, evidence)
