"""The forms of question that a discrete network answers in a claims file, beyond those of `ask`.

They are counts and likelihoods of its data, and the entries of factors in a text's derivation. Graph questions
are answered here by our Bayes ball: `ask` gives them to pgmpy, which would then be checked against itself.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from bayeswork.check.models import ClaimedModel
from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Name
from bayeswork.kinds.base import get_evaluator
from bayeswork.kinds.evaluator import Evaluator, Method, Questions
from bayeswork.kinds.row_counts import count_rows
from bayeswork.network import graph, questions
from bayeswork.network.events import Compiler
from bayeswork.network.explain import bayes_ball
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node
from bayeswork.notation.syntax import Call, Separation
from bayeswork.render.working import Working


class ClaimsContext(Compiler):
    """A network's compiler, with the specification that holds its data and the text's derivation."""

    def __init__(self, spec: ClaimedModel):
        super().__init__(get_evaluator(spec.influence_diagram).context.engine)
        self.spec = spec

    @cached_property
    def solution(self) -> Any:
        """The worked solution that follows the text's elimination order or junction tree."""
        derivation, network, options = self.spec.derivation, self.spec.model, self.spec.settings.working
        if "order" in options:
            return network.explain(**options)
        assigned = [name for cluster in derivation.clusters for name in cluster.tables]
        if not len(assigned) == len(self.model.positions(assigned)) == len(self.model.names):
            raise ModelError("Assign each CPT to one cluster: list each variable once among the clusters' tables")
        return network.explain(method="junction-tree", **options)


def is_independent_in_joint(evaluator: Evaluator[Any], term: Separation) -> bool:
    """Test whether P(x, y, z) P(z) = P(x, z) P(y, z) everywhere. A graph may miss a joint table's independences."""
    groups = (term.x, term.y, term.given)
    shape = [math.prod(len(evaluator.list_candidates(Call("best", (name,)))) for name in group) for group in groups]
    joint = evaluator.answer(Call("distribution", term.x + term.y + term.given)).to_numpy().reshape(shape)
    product = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0, keepdims=True)
    return np.allclose(joint * joint.sum(axis=(0, 1)), product, rtol=1e-9, atol=0)


def _answer_independence(context: ClaimsContext, term: Separation) -> bool:
    if bayes_ball.is_d_separated(context.model, *graph.read_separation(context.model, term.x, term.y, term.given)):
        return True
    return "joint" in context.spec.network_keys and is_independent_in_joint(Evaluator(QUESTIONS, context), term)


def _explain_independence(context: ClaimsContext, term: Separation, **options: Any) -> Working:
    if "joint" in context.spec.network_keys:  # a joint table has no paths to follow
        return Working(str(term), [], _answer_independence(context, term))
    return questions.explain_separation(context, term, **options)


def _answer_reachable(context: ClaimsContext, call: Call) -> list[Name]:
    model = context.model
    return model.get_names(sorted(bayes_ball.find_reachable(model, *questions.read_sources_and_observed(model, call))))


def _answer_blanket(context: ClaimsContext, call: Call) -> list[Name]:
    return questions.explain_blanket(context, call).result


def _meets_backdoor_criterion(context: ClaimsContext, call: Call, names: Sequence[str]) -> bool:
    """Test that the variables are not hidden, do not descend from the treatment, and block its back-door paths."""
    model = context.model
    [treatment], [outcome], observed = graph.read_separation(model, call.targets[0], call.targets[1], names)
    if treatment in model.ancestors(observed) or set(model.positions(model.provenance.hidden)) & set(observed):
        return False
    backdoor_graph = Model(
        Node(name, parents=model.get_names(parent for parent in parents if parent != treatment))
        for name, parents in zip(model.names, model.parents, strict=True)
    )
    return bayes_ball.is_d_separated(backdoor_graph, (treatment,), (outcome,), observed)


def _answer_count(context: ClaimsContext, call: Call) -> int | float:
    def find_encoder(name: str) -> Callable[[object], int] | None:
        variable = context.model.variables.find(name)
        return None if variable is None else partial(context.model.encode_state, variable)

    return count_rows(context.spec, call.events, find_encoder)


def _answer_loglik(context: ClaimsContext, call: Call) -> float:
    spec = context.spec
    has_weight = spec.weights > 0
    return float(spec.model.log_likelihood(spec.cases[has_weight]).to_numpy() @ spec.weights[has_weight])


def _read_eliminated_variable(context: ClaimsContext, call: Call) -> str:
    if context.model.variables.position(call.index) not in context.model.positions(context.spec.derivation.order):
        raise BayesworkError(f"{call.index} is not in the model's elimination order, working.order")
    return str(call.index)


def _read_message_count(context: ClaimsContext, call: Call, minimum: int) -> int:
    derivation = context.spec.derivation
    if not derivation.clusters:
        raise ModelError("The model needs a junction tree, in working.clusters")
    if str(call.index) not in map(str, range(minimum, len(derivation.messages) + 1)):
        raise BayesworkError(
            f"[{call.index}] must count the messages sent, from {minimum} to {len(derivation.messages)}"
        )
    return int(str(call.index))


def _answer_product(context: ClaimsContext, call: Call) -> float:
    return float(context.solution.joined(_read_eliminated_variable(context, call)).entry(call.event))


def _answer_sum(context: ClaimsContext, call: Call) -> float:
    return float(context.solution.summed(_read_eliminated_variable(context, call)).entry(call.event))


def _answer_cluster(context: ClaimsContext, call: Call) -> float:
    solution, sent = context.solution, _read_message_count(context, call, 0)
    return float(solution.cluster(list(call.event), after=sent).entry(call.event))


def _answer_separator(context: ClaimsContext, call: Call) -> float:
    solution, sent = context.solution, _read_message_count(context, call, 1)
    return float(solution.separator(*context.spec.derivation.messages[sent - 1], after=sent).entry(call.event))


def _explain_derivation(context: ClaimsContext, call: Call, **options: Any) -> Working:
    solution = context.solution
    return Working(solution.title, solution.steps, QUESTIONS.methods[call.function].answer(context, call))


QUESTIONS: Questions[Any] = replace(
    questions.QUESTIONS,
    noun="A network",
    methods={
        **questions.QUESTIONS.methods,
        "independence": Method(_answer_independence, _explain_independence),
        "reachable": Method(_answer_reachable),
        "blanket": Method(_answer_blanket, questions.explain_blanket),
        "count": Method(_answer_count),
        "loglik": Method(_answer_loglik),
        "product": Method(_answer_product, _explain_derivation),
        "sum": Method(_answer_sum, _explain_derivation),
        "cluster": Method(_answer_cluster, _explain_derivation),
        "separator": Method(_answer_separator, _explain_derivation),
    },
    is_also_right=cast(Any, _meets_backdoor_criterion),
)
