"""Worked solutions for networks.

`elimination.Elimination` and `junction.JunctionTree` say how to look up an entry of any table on the way.
"""

from typing import Any

from bayeswork.explain import Working
from bayeswork.explain.methods.ball import explain_independence
from bayeswork.explain.methods.direct import bayes_rule, enumeration
from bayeswork.explain.methods.elimination import Elimination
from bayeswork.explain.methods.junction import JunctionTree
from bayeswork.explain.methods.question import Question
from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Scope
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import Evidence
from bayeswork.model.labels import Labels

__all__ = ["METHODS", "explain", "explain_independence"]

METHODS = Labels(["elimination", "enumeration", "bayes", "junction-tree"], "a method")


def explain(
    engine: Engine,
    targets: Scope,
    evidence: Evidence,
    method: str = "elimination",
    order: Any = None,
    exact: bool = False,
    clusters: Any = None,
    messages: Any = None,
) -> Working:
    """The targets' distribution, worked out by one of the METHODS."""
    method = METHODS.match(method)
    turns = () if order is None else engine.model.positions(order)
    if method != "junction-tree" and not (clusters is None and messages is None):
        raise BayesworkError(f"Clusters and messages belong to the method junction-tree, not {method}")
    if turns and (method == "bayes" or clusters is not None):
        raise BayesworkError(f"An order has no effect {'on Bayes’ rule' if method == 'bayes' else 'on given clusters'}")
    question = Question(engine, targets, evidence, exact)
    if method == "junction-tree":
        return JunctionTree(question, turns, clusters, messages)
    if method == "bayes":
        return bayes_rule(question)
    # Texts often end an order with the variable that is asked about.
    hidden = tuple(variable for variable in turns if variable not in targets)
    if hidden != turns[: len(hidden)]:
        early = question.names(variable for variable in turns[: len(hidden)] if variable in targets)
        raise BayesworkError(
            f"{early} is asked about, so it is not summed out: put it last in the order, or leave it out"
        )
    return Elimination(question, hidden) if method == "elimination" else enumeration(question, hidden)
