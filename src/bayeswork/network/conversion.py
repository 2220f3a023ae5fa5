"""Reading a pgmpy model as nodes, and handing a query to pgmpy's variable elimination."""

import math
from typing import Any

import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.pgmpy_api import DAG, DiscreteBayesianNetwork, TabularCPD, VariableElimination
from bayeswork.inference.elimination import Scope
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model, make_cpd
from bayeswork.network.nodes import Node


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
    network = model.pgmpy.copy() if softened.soft else model.pgmpy
    findings: dict[object, object] = {str(model.names[v]): model.nodes[v].states[c] for v, c in softened.hard.items()}
    for variable, likelihoods in softened.soft.items():
        # An observed child, as pgmpy's own virtual evidence is, but with a name that cannot clash.
        name, child = str(model.names[variable]), ("soft evidence", variable)
        seen = likelihoods / likelihoods.max()
        states = {name: model.nodes[variable].states, child: ["seen", "not"]}
        network.add_edge(name, child)
        network.add_cpds(make_cpd(np.stack([seen, 1 - seen], axis=-1), states))
        findings[child] = "seen"
    names = list(map(str, model.get_names(targets)))
    factor = VariableElimination(network).query(names, findings, show_progress=False)
    return factor.values.transpose([factor.variables.index(name) for name in names])
