"""Worked solutions for networks.

`elimination.Elimination` and `junction.JunctionTree` say how to look up an entry of any table on the way.
"""

from collections.abc import Iterable
from typing import Any

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, listed
from bayeswork.inference.elimination import Scope
from bayeswork.inference.sampling import Seed
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.bayes_ball import explain_independence
from bayeswork.network.explain.bayes_rule import bayes_rule
from bayeswork.network.explain.elimination import Elimination, enumeration
from bayeswork.network.explain.junction_tree import Clusters, JunctionTree, Messages
from bayeswork.network.explain.query import Question
from bayeswork.network.explain.sampling import SAMPLERS, explain_sampling
from bayeswork.render.steps import Formula, Step
from bayeswork.render.working import Working

__all__ = ["METHODS", "explain", "explain_event", "explain_independence"]

_OPTIONS = {
    "elimination": {"order", "exact"},
    "enumeration": {"order", "exact"},
    "bayes": {"exact"},
    "junction-tree": {"order", "exact", "clusters", "messages"},
} | dict.fromkeys(SAMPLERS, frozenset({"samples", "seed"}))
METHODS = Labels(_OPTIONS, "a method")


def explain(
    engine: Engine,
    targets: Scope,
    evidence: Evidence,
    method: str = "elimination",
    order: Iterable[Name] | None = None,
    exact: bool = False,
    clusters: Clusters | None = None,
    messages: Messages | None = None,
    brief: bool = False,
    samples: int | None = None,
    seed: Seed = None,
) -> Working:
    """The targets' distribution, worked out by one of the METHODS."""
    method = METHODS.match(method)
    turns = () if order is None else engine.model.positions(order)
    _check_options(
        method,
        order=turns or None,
        exact=exact or None,
        clusters=clusters,
        messages=messages,
        samples=samples,
        seed=seed,
    )
    if turns and clusters is not None:
        raise BayesworkError("An order has no effect on given clusters")
    question = Question(engine, targets, evidence, exact, brief)
    if method in SAMPLERS:
        return explain_sampling(question, method, samples, seed)
    question.check_possible()
    if method == "junction-tree":
        return JunctionTree(question, turns, clusters, messages)
    if method == "bayes":
        return bayes_rule(question)
    hidden = _without_targets(question, turns)
    return Elimination(question, hidden) if method == "elimination" else enumeration(question, hidden)


def explain_event(engine: Engine, event: dict[int, int], evidence: Evidence, **options: Any) -> Working:
    """The event's probability, as one entry of its variables' distribution. The options are those of `explain`."""
    model, working = engine.model, explain(engine, tuple(event), evidence, **options)
    chance = working.result.to_numpy().reshape([model.sizes[variable] for variable in event]).item(*event.values())
    asked, given = ", ".join(Evidence(event, {}).describe(model)), listed(evidence.describe(model))
    answer = Formula(f"P({asked} | {given})" if given else f"P({asked})", " = ", chance)
    return Working(working.title, [*working.steps, Step("Answer", formulas=[answer])], chance)


def _check_options(method: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None and name not in _OPTIONS[method]:
            owners = listed(other for other, known in _OPTIONS.items() if name in known)
            raise BayesworkError(f"The option {name} has no effect on {method}; it would belong to the method {owners}")


def _without_targets(question: Question, order: Scope) -> Scope:
    """Texts often end an order with the variable that is asked about."""
    hidden = tuple(variable for variable in order if variable not in question.targets)
    if early := [variable for variable in order[: len(hidden)] if variable in question.targets]:
        raise BayesworkError(
            f"{question.names(early)} is asked about, so it is not summed out: put it last in the order, or omit it"
        )
    return hidden
