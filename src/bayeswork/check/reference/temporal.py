"""Questions about a network over time, answered by plain pgmpy on steps that are unrolled here, from the typed rows."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from bayeswork.check.models import ClaimedModel
from bayeswork.check.reference.cpds import PgmpySpelling, typed_cpds
from bayeswork.check.reference.network import NetworkReference
from bayeswork.check.reference.network import make_reference as make_network_reference
from bayeswork.core.labels import Labels
from bayeswork.core.pgmpy_api import TabularCPD
from bayeswork.kinds.evaluator import Evaluator, Method, Questions, Term, UnansweredError
from bayeswork.notation.syntax import Call
from bayeswork.temporal.network import TemporalNetwork
from bayeswork.temporal.questions import UNROLLED_FORMS, count_steps_needed
from bayeswork.temporal.slices import Previous, Slices

_MOST_NODES = 1000
_NEARLY_SINGULAR = 1e-9


class TemporalReference:
    """`document` has the network's TOML keys. Our own code supplies only the names and the edges."""

    def __init__(self, network: TemporalNetwork, document: Mapping[str, Any]):
        self.network, self.document = network, document
        self.slices = Slices(network.nodes, network.start, network.first)
        self.names = list(map(str, network.variables))

    def find_states(self, name: str) -> Labels | None:
        variable = self.slices.find_variable(name)
        return None if variable is None else Labels(self.network.nodes[variable].states, f"a state of {name}")

    @cached_property
    def _pair(self) -> NetworkReference:
        """Any later step, beside a step before it in which all states are equally probable."""
        nodes = self.slices.two_slice.nodes
        return NetworkReference(nodes, partial(typed_cpds, PgmpySpelling(nodes), self.document))

    def _cpds(self, steps: int) -> list[TabularCPD]:
        sections = {**self.document.get("nodes", {}), **self.document.get("start", {})}
        opening = typed_cpds(PgmpySpelling(self.slices.initial.nodes), {"nodes": sections})
        later = [self._pair.network.get_cpds(name) for name in self.names]
        cpds: list[TabularCPD] = []
        for step in range(self.network.first, self.network.first + steps):
            names = {name: f"{name}[{step}]" for name in self.names}
            names |= {Previous(name): f"{name}[{step - 1}]" for name in self.names}
            for table in later if cpds else opening:
                own, *parents = map(names.get, table.variables)
                cpds.append(TabularCPD(own, table.variable_card, table.get_values(), parents, table.cardinality[1:]))
        return cpds

    def _unrolled_for(self, call: Term) -> Evaluator[NetworkReference]:
        steps = count_steps_needed(self.slices, call)
        if steps * len(self.names) > _MOST_NODES:
            raise UnansweredError("pgmpy would take minutes over so many steps")
        return make_network_reference(self.network.unroll(steps).nodes, partial(self._cpds, steps))

    def answer_unrolled(self, term: Term) -> Any:
        return self._unrolled_for(term).answer(term)

    def log_probability(self, call: Call) -> float:
        return self._unrolled_for(call).log_probability(call)

    def answer_viterbi(self, call: Call) -> float:
        unrolled = self._unrolled_for(call).context
        known = unrolled.spelling.names([*call.event, *call.given])
        chance = unrolled.answer_probability(Call("probability", events=call.events + call.conditions))
        hidden = sorted(unrolled.graph.get_ancestors(known).difference(known))
        return chance * unrolled.distribution(hidden, call.given | call.event).max() if hidden and chance else chance

    def answer_stationary(self, call: Call) -> float | pd.Series:
        """pgmpy gives the moves, and SciPy the vector that they leave as it is."""
        pair, carried = self._pair, [self.names[variable] for variable in self.slices.interface]
        targets, size = pair.spelling.names(call.targets or call.event), math.prod(map(pair.spelling.size, carried))
        earlier, shares = [str(Previous(name)) for name in carried], [1.0]
        if carried:
            moves = size * pair.distribution([*earlier, *carried], {}).to_numpy().reshape(size, size)
            fixed = null_space(moves.T - np.eye(size), rcond=_NEARLY_SINGULAR)
            if fixed.shape[1] != 1:
                raise UnansweredError("The whole chain has several stationary distributions, or nearly")
            shares = fixed[:, 0] / fixed.sum()
        outcomes = size * pair.distribution([*earlier, *targets], {}).to_numpy().reshape(size, -1)
        answer = pd.Series(shares @ outcomes, pair.distribution(targets, {}).index)
        if call.targets:
            return answer
        shape = list(map(pair.spelling.size, targets))
        return answer.to_numpy().reshape(shape).item(*pair.spelling.codes(call.event).values())


QUESTIONS = Questions(
    "pgmpy",
    {
        **dict.fromkeys([*UNROLLED_FORMS, "odds"], Method(TemporalReference.answer_unrolled)),
        "viterbi": Method(TemporalReference.answer_viterbi),
        "stationary": Method(TemporalReference.answer_stationary),
    },
    TemporalReference.find_states,
    log_probability=TemporalReference.log_probability,
)


def make_reference(spec: ClaimedModel) -> Evaluator[TemporalReference]:
    return Evaluator(QUESTIONS, TemporalReference(spec.model, spec.network_keys))
