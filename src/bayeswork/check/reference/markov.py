"""The reference implementation of Markov networks, in plain pgmpy, from the factors as the file gives them.

pgmpy's variable elimination gives the unnormalised joint table of a question's variables. An event is a mask on it.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.check.models import ClaimedModel
from bayeswork.check.reference.cpds import NameMatcher, answer_moment
from bayeswork.core.numbers import as_number
from bayeswork.core.pgmpy_api import DAG, DiscreteFactor, DiscreteMarkovNetwork, VariableElimination
from bayeswork.kinds.evaluator import Evaluator, Method, Questions, UnansweredError
from bayeswork.notation.arithmetic import MIN_ACCURATE_PROBABILITY, ORDERINGS
from bayeswork.notation.syntax import MOMENTS, AllOf, Call, Event, Relation, Separation, evaluate_event, list_variables


class MarkovReference:
    """A Markov network in pgmpy, where a variable is its name as a string and a state is its code."""

    def __init__(self, spec: ClaimedModel):
        self.matcher = matcher = NameMatcher(spec.model.nodes)
        self.network = DiscreteMarkovNetwork()
        self.network.add_nodes_from(matcher.nodes)
        sections = [(matcher.match(keys["variables"]), keys["table"]) for keys in spec.network_keys.get("factors", [])]
        for names, table in [*sections, *(([name], [1] * matcher.count_states(name)) for name in matcher.nodes)]:
            weights = [float(as_number(entry, "a factor")) for entry in np.array(table, dtype=object).flat]
            self.network.add_edges_from(itertools.combinations(names, 2))
            self.network.factors.append(DiscreteFactor(names, list(map(matcher.count_states, names)), weights))

    def _weigh(self, call: Call, events: Iterable[Event] = ()) -> np.ndarray:
        """Return the weight of each joint state of the call's targets, where its evidence and the events hold."""
        matcher, condition = self.matcher, AllOf((*call.conditions, *events))
        names = matcher.match([*call.targets, *list_variables(condition), *(soft.name for soft in call.soft)])
        names = names or list(matcher.nodes)[:1]
        matcher.check_joint_size(names)
        factor = VariableElimination(self.network).query(names, show_progress=False)
        weights = factor.values.transpose([factor.variables.index(name) for name in names])
        if not MIN_ACCURATE_PROBABILITY < weights.sum() < math.inf:
            raise UnansweredError("pgmpy's product is beyond the range of floats")
        codes = dict(zip(names, np.indices(weights.shape, sparse=True), strict=True))

        def test_relation(relation: Relation) -> np.ndarray:
            [name] = matcher.match(relation.name)
            if relation.sign in ("=", "!="):
                return (codes[name] == matcher.encode(name, relation.state)) == (relation.sign == "=")
            numbers = np.array([float(as_number(state, name)) for state in matcher.nodes[name].states])
            return ORDERINGS[relation.sign](numbers[codes[name]], float(as_number(relation.state, name)))

        weights = weights * evaluate_event(condition, test_relation)
        for soft in call.soft:
            weights = weights * np.array(soft.likelihoods, dtype=float)[codes[matcher.match(soft.name)[0]]]
        return weights.sum(axis=tuple(range(len(call.targets), len(names))))

    def answer_partition(self, call: Call) -> float:
        return float(self._weigh(call))

    def answer_probability(self, call: Call) -> float:
        return float(self._weigh(call, call.events) / self._weigh(call))

    def answer_distribution(self, call: Call) -> pd.Series:
        weights = self._weigh(call).ravel()
        return pd.Series(weights / weights.sum(), self.matcher.build_index(self.matcher.match(call.targets)))

    def answer_best(self, call: Call) -> Any:
        return self.answer_distribution(call).idxmax()

    def answer_independence(self, term: Separation) -> bool:
        """Use d-separation in the equivalent DAG, where each factor is an observed child of its variables."""
        x, y, given = map(self.matcher.match, (term.x, term.y, term.given))
        children = dict(enumerate(self.network.factors))  # numbers, so that they differ from every name
        graph = DAG([(name, child) for child, factor in children.items() for name in factor.variables])
        connected = graph.active_trail_nodes(x, observed=[*given, *children])
        return all(names.isdisjoint(y) for names in connected.values())

    def answer_blanket(self, call: Call) -> list[str]:
        return list(self.network.markov_blanket(self.matcher.match(call.targets)[0]))

    def answer_joint_parameters(self, call: Call) -> int:
        return math.prod(map(int, self.network.get_cardinality().values())) - 1


_QUESTIONS: Questions[MarkovReference] = Questions(
    "pgmpy",
    {
        "probability": Method(MarkovReference.answer_probability),
        "distribution": Method(MarkovReference.answer_distribution),
        "best": Method(MarkovReference.answer_best),
        **dict.fromkeys(MOMENTS, Method(answer_moment)),
        "independence": Method(MarkovReference.answer_independence),
        "blanket": Method(MarkovReference.answer_blanket),
        "joint_parameters": Method(MarkovReference.answer_joint_parameters),
        "Z": Method(MarkovReference.answer_partition),
        "partition": Method(MarkovReference.answer_partition),
    },
    lambda reference, name: reference.matcher.find_states(name),
)


def make_reference(spec: ClaimedModel) -> Evaluator[MarkovReference]:
    return Evaluator(_QUESTIONS, MarkovReference(spec))
