"""The choice of an inference method for a worked solution, and the options that each method accepts."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, format_list
from bayeswork.inference.elimination import Scope
from bayeswork.inference.sampling import Seed
from bayeswork.kinds.evaluator import Evaluator
from bayeswork.network.engine import Engine, find_requisite
from bayeswork.network.events import Compiler
from bayeswork.network.evidence import Evidence, format_probability, read_event
from bayeswork.network.explain.bayes_rule import explain_bayes_rule
from bayeswork.network.explain.decisions import explain_decision
from bayeswork.network.explain.elimination import Elimination, explain_enumeration
from bayeswork.network.explain.junction_tree import Clusters, JunctionTree, Messages
from bayeswork.network.explain.query import Query, note_empty_rows
from bayeswork.network.explain.sampling import explain_sampling
from bayeswork.network.model import Model
from bayeswork.network.pictures import Scene, draw_network
from bayeswork.network.sampling import SAMPLERS
from bayeswork.notation.syntax import FORMS
from bayeswork.render.steps import Formula, Step
from bayeswork.render.working import Working

_OPTIONS = {
    "elimination": {"order", "exact"},
    "enumeration": {"order", "exact"},
    "bayes": {"exact"},
    "junction-tree": {"order", "exact", "clusters", "messages"},
} | dict.fromkeys(SAMPLERS.labels, frozenset({"samples", "seed"}))
METHODS = Labels(_OPTIONS, "a method")


def explain_target(evaluator: Evaluator[Compiler], target: Any, evidence: Evidence, **options: Any) -> Working:
    """Work out a question, an event, a decision or some variables' posterior, whichever the target is."""
    engine, model = evaluator.context.engine, evaluator.context.model
    if is_question(model, target, evidence):
        return evaluator.explain(target, **options)
    if isinstance(target, Mapping):
        solution = _explain_event(engine, read_event(model, target), evidence, **options)
    elif len(targets := model.read_targets(target)) == 1 and targets[0] in model.decisions:
        solution = explain_decision(engine, targets[0], evidence, options["exact"])
    else:
        solution = explain(engine, targets, evidence, **options)
    solution.picture = draw_network(Scene(model, evidence))
    return solution


def is_question(model: Model, target: object, evidence: Evidence) -> bool:
    """Tell a question from a name. Plain words, except keywords, are taken for a name, which may be misspelt."""
    if not isinstance(target, str) or model.variables.find(target) is not None:
        return False
    if target.strip() not in FORMS and re.fullmatch(r"[\w\s.-]*", target):
        return False
    if evidence.hard or evidence.soft:
        raise BayesworkError(f"Write the evidence in the question, after the |, and not as `given`: {target}")
    return True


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
    """Work out the targets' posterior by one of the METHODS."""
    method = METHODS.match(method)
    variables = () if order is None else engine.model.positions(order)
    _check_options(
        method,
        order=variables or None,
        exact=exact or None,
        clusters=clusters,
        messages=messages,
        samples=samples,
        seed=seed,
    )
    if variables and clusters is not None:
        raise BayesworkError("`order` has no effect when `clusters` are given; leave one of them out")
    query = Query(engine, targets, evidence, exact, brief)
    if method in SAMPLERS.labels:
        solution = explain_sampling(query, method, samples, seed)
    else:
        solution = _explain_exactly(query, method, variables, clusters, messages)
    requisite = find_requisite(engine.model, targets, evidence.hard.keys(), evidence.soft.keys())
    solution.steps = (*note_empty_rows(engine.model, requisite, evidence.hard), *solution.steps)
    return solution


def _explain_exactly(
    query: Query, method: str, order: Scope, clusters: Clusters | None, messages: Messages | None
) -> Working:
    query.engine.run("posterior", query.evidence, query.targets)  # raises its errors, as for impossible evidence
    if method == "junction-tree":
        return JunctionTree(query, order, clusters, messages)
    if method == "bayes":
        return explain_bayes_rule(query)
    hidden = _drop_targets(query, order)
    return Elimination(query, hidden) if method == "elimination" else explain_enumeration(query, hidden)


def _explain_event(engine: Engine, event: dict[int, int], evidence: Evidence, **options: Any) -> Working:
    """Work out an event's probability, as one entry of its variables' posterior. The options are as for `explain`."""
    model, solution = engine.model, explain(engine, tuple(event), evidence, **options)
    posterior = solution.result.to_numpy().reshape([model.sizes[variable] for variable in event])
    probability = posterior.item(*event.values())
    answer = Formula(format_probability(model, event, evidence), " = ", probability)
    return Working(solution.title, [*solution.steps, Step("Answer", formulas=[answer])], probability)


def _check_options(method: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None and name not in _OPTIONS[method]:
            methods = format_list(other for other, accepted in _OPTIONS.items() if name in accepted)
            raise BayesworkError(f"The option {name} has no effect on {method}; it applies to {methods}")


def _drop_targets(query: Query, order: Scope) -> Scope:
    """Remove the targets from the end of an elimination order, where textbooks often list them."""
    hidden = tuple(variable for variable in order if variable not in query.targets)
    if early := [variable for variable in order[: len(hidden)] if variable in query.targets]:
        raise BayesworkError(
            f"{query.format_names(early)} is a target, so it is not summed out: put it last in the order, or omit it"
        )
    return hidden
