"""Answering the claims notation from a network."""

import math
from functools import partial
from typing import Any

from bayeswork.inference import graph
from bayeswork.inference.engine import Engine
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import read_event, read_evidence
from bayeswork.model.notation import Call, Independence, answer, parse


def ask(engine: Engine, question: str) -> Any:
    """A float for an event, a Series for a distribution, a bool, a count or a state."""
    return answer(parse(question), partial(ask_parsed, engine))


def ask_parsed(engine: Engine, question: Call | Independence) -> Any:
    """As `ask`, for a parsed question that is not a comparison."""
    model = engine.model
    if isinstance(question, Independence):
        return graph.independent(model, question.x, question.y, question.given)
    evidence = read_evidence(model, question.given)
    match question.function:
        case "P" if question.event:
            return engine.probability(read_event(model, question.event), evidence)
        case "P":
            targets = model.targets(question.targets)
            return model.distribution(targets, engine.posterior(targets, evidence))
        case "best":
            [(variable, code)] = engine.most_likely(model.targets(question.targets), evidence).items()
            return model.nodes[variable].states[code]
        case "parameters":
            return graph.n_parameters(model)
        case "joint_parameters":
            model.require_states(range(len(model.nodes)))
            return math.prod(model.sizes) - 1
    raise BayesworkError(
        f"A network alone cannot answer {question.function}(...); it answers P(...), best(...), A _|_ B | C, "
        "comparisons, parameters and joint_parameters"
    )
