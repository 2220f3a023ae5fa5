"""Conversion of a pgmpy network to nodes, and of a query to one for pgmpy's variable elimination."""

import math
from typing import Any

import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.pgmpy_api import DAG, DiscreteBayesianNetwork, TabularCPD, VariableElimination
from bayeswork.inference.elimination import Scope
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import make_cpd
from bayeswork.network.nodes import Node

# pgmpy does not rescale its factors, and floats lose digits below 1e-308. The margin is for entries far below P(e).
_MIN_EVIDENCE_PROBABILITY = 1e-290


def from_pgmpy(network: DiscreteBayesianNetwork) -> list[Node]:
    """Return the nodes of a pgmpy network. A variable without a CPD becomes a node without a CPT."""
    cpds = getattr(network, "cpds", [])
    if not isinstance(network, DAG) or not all(isinstance(cpd, TabularCPD) for cpd in cpds):
        raise ModelError(f"Expected a pgmpy DiscreteBayesianNetwork, not a {type(network).__name__}")
    by_name = {cpd.variable: cpd for cpd in cpds}
    states = {name: cpd.state_names[name] for cpd in cpds for name in cpd.variables}
    states |= {name: cpd.state_names[name] for name, cpd in by_name.items()}
    nodes = []
    for name in network.nodes:
        parents, cpt = list(network.predecessors(name)), None
        if name in by_name:
            if set(parents) != set(by_name[name].variables[1:]):
                raise ModelError(f"The table of {name} is not over its parents in the graph, {parents}")
            parents, cpt = by_name[name].variables[1:], _read_cpt(by_name[name], states)
        labels = [str(state) if isinstance(state, float) else state for state in states.get(name, ())]
        nodes.append(Node(name, labels, cpt, parents))
    return nodes


def _read_cpt(cpd: TabularCPD, states: dict[Any, list[Any]]) -> np.ndarray:
    """Return the CPT with the child's axis last, and each axis in the order of `states`."""
    cpt = np.asarray(cpd.values)
    for axis, member in enumerate(cpd.variables):
        labels = list(cpd.state_names[member])
        if len(labels) != cpt.shape[axis] or set(labels) != set(states[member]):
            raise ModelError(f"The table of {cpd.variable} does not fit the states of {member}, {states[member]}")
        cpt = cpt.take([labels.index(state) for state in states[member]], axis=axis)
    return np.moveaxis(cpt, 0, -1)


def query_pgmpy(engine: Engine, targets: Scope, evidence: Evidence) -> np.ndarray:
    """Return pgmpy's P(targets | evidence), or raise where pgmpy would miss impossible evidence or underflow."""
    if engine.run("likelihood", evidence).log_total < math.log(_MIN_EVIDENCE_PROBABILITY):
        raise BayesworkError("This evidence is too unlikely for pgmpy, which would underflow; use the default engine")
    engine.posterior(targets, evidence)  # raises if the query is too large, or depends on an open decision
    model = engine.model
    hard, soft = evidence.soften(model, targets)
    network = model.pgmpy.copy() if soft else model.pgmpy
    observed: dict[object, object] = {str(model.names[v]): model.nodes[v].states[code] for v, code in hard.items()}
    for variable, likelihoods in soft.items():
        # Virtual evidence is an observed child. Unlike pgmpy's own, this one has a name that cannot clash.
        name, child = str(model.names[variable]), ("soft evidence", variable)
        scaled = likelihoods / likelihoods.max()
        states = {name: model.nodes[variable].states, child: ["seen", "not"]}
        network.add_edge(name, child)
        network.add_cpds(make_cpd(np.stack([scaled, 1 - scaled], axis=-1), states))
        observed[child] = "seen"
    names = list(map(str, model.get_names(targets)))
    factor = VariableElimination(network).query(names, observed, show_progress=False)
    return factor.values.transpose([factor.variables.index(name) for name in names])
