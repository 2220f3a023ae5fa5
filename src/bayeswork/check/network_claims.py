"""Independence in a joint table, which lies in its numbers: no one graph need show all of it.

Claims about a discrete network, answered by our engine and our worked solutions.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Name
from bayeswork.kinds.base import tutor_of
from bayeswork.kinds.evaluator import Answerer
from bayeswork.kinds.row_counts import count_rows
from bayeswork.network import graph
from bayeswork.network.explain import bayes_ball
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node
from bayeswork.network.questions import DecisionAnswerer, DecisionTutor
from bayeswork.notation.syntax import Call, Separation
from bayeswork.render.working import Working

if TYPE_CHECKING:
    from bayeswork.check.cross_check import Subject


def factorises(side: Answerer, question: Separation) -> bool:
    """Whether P(x, y, z) P(z) = P(x, z) P(y, z) throughout."""
    groups = (question.x, question.y, question.given)
    shape = [math.prod(len(side.choices(Call("best", (name,)))) for name in group) for group in groups]
    joint = side.answer(Call("distribution", question.x + question.y + question.given)).to_numpy().reshape(shape)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0, keepdims=True)
    return np.allclose(joint * joint.sum(axis=(0, 1)), apart, rtol=1e-9, atol=0)


class NetworkClaims(DecisionAnswerer):
    """A network's answers, and those that need its data or the text's derivation.

    pgmpy answers a network's own graph questions, so here Bayes ball does, or it would be checking itself.
    """

    subject = "A network"

    def __init__(self, source: "Subject"):
        super().__init__(cast(DecisionAnswerer, tutor_of(source.with_utilities).answerer).engine)
        self.source = source

    def answer_independence(self, question: Separation) -> bool:
        if bayes_ball.separated(self.model, *graph.three_sets(self.model, question.x, question.y, question.given)):
            return True
        return "joint" in self.source.document and factorises(self, question)

    def answer_reachable(self, call: Call) -> list[Name]:
        return self.names(bayes_ball.reachable(self.model, *self.sources_and_observed(call)))

    def answer_blanket(self, call: Call) -> list[Name]:
        [variable] = self.model.targets(call.targets)
        families = [self.model.families[owner] for owner in (variable, *self.model.children[variable])]
        return self.names(set().union(*families) - {variable})

    def is_also_right(self, call: Call, names: Sequence[str]) -> bool:
        """The back-door criterion: none is an effect of the treatment, and they block every path that enters it."""
        model = self.model
        [treatment], [outcome], observed = graph.three_sets(model, call.targets[0], call.targets[1], names)
        if treatment in model.ancestors(observed) or set(model.positions(model.provenance.hidden)) & set(observed):
            return False
        parents = [[model.names[parent] for parent in own if parent != treatment] for own in model.parents]
        cut = Model(Node(name, parents=own) for name, own in zip(model.names, parents, strict=True))
        return bayes_ball.separated(cut, (treatment,), (outcome,), observed)

    def answer_count(self, call: Call) -> int | float:
        return count_rows(self.source, call.events, self.model)

    def answer_loglik(self, call: Call) -> float:
        counted = self.source.weights > 0
        logs = self.source.built.log_likelihood(self.source.cases[counted])
        return float(logs.to_numpy() @ self.source.weights[counted])

    @cached_property
    def solution(self) -> Any:
        """The text's own derivation."""
        derivation, network = self.source.derivation, self.source.built
        if "order" in self.source.typed.working:
            return network.explain(**self.source.typed.working)
        owners = [name for cluster in derivation.clusters for name in cluster.tables]
        if not len(owners) == len(self.model.positions(owners)) == len(self.model.names):
            raise ModelError("List each variable once among the tables of the clusters")
        return network.explain(method="junction-tree", **self.source.typed.working)

    def _turn(self, call: Call) -> str:
        if self.model.variables.position(call.index) not in self.model.positions(self.source.derivation.order):
            raise BayesworkError(f"{call.index} is not in the order of the model's working")
        return str(call.index)

    def _messages_sent(self, call: Call, least: int) -> int:
        derivation = self.source.derivation
        if not derivation.clusters:
            raise ModelError("The model's working has no clusters")
        if str(call.index) not in map(str, range(least, len(derivation.messages) + 1)):
            raise BayesworkError(
                f"[{call.index}] must count the messages sent, from {least} to {len(derivation.messages)}"
            )
        return int(str(call.index))

    def answer_product(self, call: Call) -> float:
        return float(self.solution.joined(self._turn(call)).entry(call.event))

    def answer_sum(self, call: Call) -> float:
        return float(self.solution.summed(self._turn(call)).entry(call.event))

    def answer_cluster(self, call: Call) -> float:
        return float(self.solution.cluster(list(call.event), after=self._messages_sent(call, 0)).entry(call.event))

    def answer_separator(self, call: Call) -> float:
        solution, sent = self.solution, self._messages_sent(call, 1)
        return float(solution.separator(*self.source.derivation.messages[sent - 1], after=sent).entry(call.event))


class NetworkClaimsTutor(DecisionTutor):
    answerer: NetworkClaims

    def work_independence(self, question: Separation, **options: Any) -> Working:
        if "joint" in self.answerer.source.document:  # which has no paths to follow
            return Working(str(question), [], self.answerer.answer(question))
        return super().work_independence(question, **options)

    def work_product(self, call: Call, **options: Any) -> Working:
        return self.answerer.solution

    work_sum = work_cluster = work_separator = work_product
