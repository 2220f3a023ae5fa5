"""A query handed to pgmpy."""

import math

import numpy as np

from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Scope
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import Evidence
from bayeswork.model.model import Model
from bayeswork.pgmpy_adapter import VariableElimination
from bayeswork.pgmpy_adapter.conversion import cpd_of, kept_names, kept_network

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
