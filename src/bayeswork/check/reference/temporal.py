"""The reference implementation of dynamic networks, in plain pgmpy on slices unrolled here from the declared CPTs."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from bayeswork.check.models import ClaimedModel
from bayeswork.check.reference import gaussian
from bayeswork.check.reference.cpds import NameMatcher, read_cpds
from bayeswork.check.reference.network import NetworkReference, make_evaluator
from bayeswork.core.labels import Labels
from bayeswork.core.pgmpy_api import TabularCPD
from bayeswork.kinds.evaluator import NO_STATES, Evaluator, Method, Questions, Term, UnansweredError
from bayeswork.notation.syntax import Call
from bayeswork.temporal.network import TemporalNetwork
from bayeswork.temporal.questions import UNROLLED_FORMS, count_steps_needed
from bayeswork.temporal.slices import Previous, Slices

_MAX_NODES = 1000  # a higher limit cross-checks longer sequences, over which pgmpy would take minutes
# A relative singular value below this counts as 0. Larger refuses slowly mixing chains; smaller trusts rounding error.
_NULL_SPACE_TOLERANCE = 1e-9


class TemporalReference:
    """A dynamic network with its TOML keys in `document`. Our own code supplies only the names and the edges."""

    def __init__(self, network: TemporalNetwork, document: Mapping[str, Any]):
        self.network, self.document = network, document
        self.slices = Slices(network.nodes, network.start, network.first)
        self.names = list(map(str, network.variables))

    def find_states(self, name: str) -> Labels | None:
        variable = self.slices.find_variable(name)
        if variable is None:
            return None
        node = self.network.nodes[variable]
        return NO_STATES if variable in self.slices.numeric else Labels(node.states, f"a state of {name}")

    @cached_property
    def _two_slice(self) -> NetworkReference:
        """The two-slice network, in which the previous slice is uniform."""
        nodes = self.slices.two_slice.nodes
        if self.slices.numeric:
            return NetworkReference(nodes)
        return NetworkReference(nodes, partial(read_cpds, NameMatcher(nodes), self.document))

    def _build_cpds(self, steps: int) -> list[TabularCPD]:
        sections = {**self.document.get("nodes", {}), **self.document.get("start", {})}
        initial = read_cpds(NameMatcher(self.slices.initial.nodes), {"nodes": sections})
        transition = [self._two_slice.network.get_cpds(name) for name in self.names]
        cpds: list[TabularCPD] = []
        for step in range(self.network.first, self.network.first + steps):
            names = {name: f"{name}[{step}]" for name in self.names}
            names |= {Previous(name): f"{name}[{step - 1}]" for name in self.names}
            for cpd in transition if cpds else initial:
                child, *parents = map(names.get, cpd.variables)
                cpds.append(TabularCPD(child, cpd.variable_card, cpd.get_values(), parents, cpd.cardinality[1:]))
        return cpds

    def _unroll(self, term: Term) -> Evaluator[Any]:
        steps = count_steps_needed(self.slices, term)
        if steps * len(self.names) > _MAX_NODES:
            raise UnansweredError("pgmpy would take minutes over so many steps")
        if self.slices.numeric:
            return Evaluator(gaussian.QUESTIONS, gaussian.GaussianReference(self.network.unroll(steps)))
        return make_evaluator(self.network.unroll(steps).nodes, partial(self._build_cpds, steps))

    def answer_unrolled(self, term: Term) -> Any:
        return self._unroll(term).answer(term)

    def log_probability(self, call: Call) -> float:
        return self._unroll(call).log_probability(call)

    def answer_viterbi(self, call: Call) -> float:
        """Return the joint probability of the call's states and the most probable states of their ancestors."""
        unrolled = self._unroll(call).context
        observed = unrolled.matcher.match([*call.event, *call.given])
        p = unrolled.answer_probability(Call("probability", events=call.events + call.conditions))
        hidden = sorted(unrolled.graph.get_ancestors(observed).difference(observed))
        return p * unrolled.query(hidden, call.given | call.event).max() if hidden and p else p

    def answer_stationary(self, call: Call) -> float | pd.Series:
        """Solve πT = π for the interface's transition matrix T, and from π find the targets' distribution."""
        network, matcher = self._two_slice, self._two_slice.matcher
        interface = [self.names[variable] for variable in self.slices.interface]
        targets, n_states = matcher.match(call.targets or call.event), matcher.count_states(*interface)
        previous, stationary = [str(Previous(name)) for name in interface], [1.0]
        if interface:
            transition = n_states * network.query([*previous, *interface], {}).to_numpy().reshape(n_states, n_states)
            basis = null_space(transition.T - np.eye(n_states), rcond=_NULL_SPACE_TOLERANCE)
            if basis.shape[1] != 1:
                raise UnansweredError("The whole chain has several stationary distributions, or nearly")
            stationary = basis[:, 0] / basis.sum()
        conditional = n_states * network.query([*previous, *targets], {}).to_numpy().reshape(n_states, -1)
        answer = pd.Series(stationary @ conditional, network.query(targets, {}).index)
        if call.targets:
            return answer
        shape = list(map(matcher.count_states, targets))
        return answer.to_numpy().reshape(shape).item(*matcher.encode_assignment(call.event).values())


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
