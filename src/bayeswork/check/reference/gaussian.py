"""The reference implementation of Gaussian and mixed networks, in plain pgmpy and SciPy.

pgmpy has no mixed model, so its variable elimination gives the probability of each combination of discrete states, and
its linear Gaussian model the continuous variables under it. There is no answer where it would lose precision, or for
ranges on several variables.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import special, stats

from bayeswork.check.models import ClaimedModel
from bayeswork.check.reference.cpds import PlateIndex, answer_moment
from bayeswork.check.reference.network import NetworkReference
from bayeswork.core.labels import Labels, Name, Names
from bayeswork.gaussian.network import GaussianNetwork, MixedNetwork
from bayeswork.gaussian.nodes import GaussianNode, require_number
from bayeswork.kinds.evaluator import NO_STATES, Evaluator, Method, Questions, UnansweredError
from bayeswork.network.nodes import Node
from bayeswork.notation.syntax import Call, Event, Relation, list_variables

# pgmpy rounds covariances to eight decimals. With the smallest sd scaled to this, the rounding loses no digit.
_SCALED_SD = 2.0**20
# Higher limits cross-check more claims, but risk reporting pgmpy's rounding error as a mismatch.
_MAX_CONDITION_NUMBER = 1e6
_MAX_MEAN_IN_SDS = 1e5
_MAX_COMBINATIONS = 256  # each takes a few milliseconds


class _Term(NamedTuple):
    """A combination of discrete states, its posterior probability, and the target's normal under it."""

    weight: float
    states: dict[str, Any]
    normal: Any


class GaussianReference:
    """A mixed network as a mixture of linear Gaussian models, one for each combination of discrete states."""

    def __init__(self, network: MixedNetwork):
        self._plates = PlateIndex(network.nodes)
        self._continuous = {name: node for name, node in self._plates.nodes.items() if isinstance(node, GaussianNode)}
        self._discrete = NetworkReference(node for node in network.nodes if isinstance(node, Node))
        self.matcher = self._discrete.matcher
        self._names = Names(map(str, network.variables), "a variable")

    def find_states(self, name: str) -> Labels | None:
        return None if self._names.find(name) is None else self.matcher.find_states(name) or NO_STATES

    def answer_mean(self, call: Call) -> float:
        if not self._is_continuous(call.targets[0]):
            return answer_moment(self, replace(call, function="mean"))
        return float(sum(term.weight * term.normal.mean() for term in self._list_terms(call, call.targets[0])))

    def answer_variance(self, call: Call) -> float:
        if not self._is_continuous(call.targets[0]):
            return answer_moment(self, replace(call, function="variance"))
        terms, mean = self._list_terms(call, call.targets[0]), self.answer_mean(call)
        return float(sum(term.weight * (term.normal.var() + (term.normal.mean() - mean) ** 2) for term in terms))

    def answer_sd(self, call: Call) -> float:
        return math.sqrt(self.answer_variance(call))

    def answer_distribution(self, call: Call) -> pd.Series:
        if self._is_continuous(call.targets[0]):
            return pd.Series({"mean": self.answer_mean(call), "sd": self.answer_sd(call)})
        names = self.matcher.match(call.targets)
        terms = self._list_terms(call, None)
        joint = dict.fromkeys(itertools.product(*(self.matcher.nodes[name].states for name in names)), 0.0)
        for term in terms:
            joint[tuple(term.states[name] for name in names)] += term.weight
        return pd.Series(joint.values(), self.matcher.build_index(names))

    def answer_best(self, call: Call) -> Any:
        return self.answer_distribution(call).idxmax()

    def answer_density(self, call: Call) -> float:
        name, [value] = self._read_one_variable(call.events, "=")
        return float(sum(term.weight * term.normal.pdf(value) for term in self._list_terms(call, name, True)))

    def answer_probability(self, call: Call) -> float:
        on_numbers, on_states = self._split(call.events)
        name, bounds = self._read_one_variable(on_numbers, "<", "<=", ">", ">=") if on_numbers else (None, [])
        low, high, total = -math.inf, math.inf, 0.0
        for event, bound in zip(cast(Sequence[Relation], on_numbers), bounds, strict=True):
            if event.sign.startswith(">"):
                low = max(low, bound)
            else:
                high = min(high, bound)
        for weight, states, normal in self._list_terms(call, name, for_z_score=True):
            if on_states:
                given = tuple(Relation(variable, "=", str(state)) for variable, state in states.items())
                forced = self._split(call.forced)[1]
                weight *= self._discrete.answer_probability(Call("probability", (), on_states, given, forced=forced))
            if normal is not None:  # subtract within the nearer tail, to avoid cancellation
                mass = normal.sf(low) - normal.sf(high) if low > normal.mean() else normal.cdf(high) - normal.cdf(low)
                weight *= max(0.0, float(mass))
            total += weight
        return total

    def _is_continuous(self, name: Name) -> bool:
        return self._names.match(name) in self._continuous

    def _split(self, events: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Return the events that mention a continuous variable, and the others."""
        on_numbers = tuple(event for event in events if any(map(self._is_continuous, list_variables(event))))
        return on_numbers, tuple(event for event in events if event not in on_numbers)

    def _read_values(self, events: Sequence[Event], *signs: str) -> list[tuple[str, float]]:
        relations = [event for event in events if isinstance(event, Relation)]
        if len(relations) < len(events):
            raise UnansweredError("pgmpy has no `or` and no `not`")
        if any(event.sign not in signs for event in relations):
            raise UnansweredError("pgmpy takes only exact values as evidence")
        return [(self._names.match(event.name), require_number(event.state, event.name)) for event in relations]

    def _read_one_variable(self, events: Sequence[Event], *signs: str) -> tuple[Name, list[float]]:
        names, values = zip(*self._read_values(events, *signs), strict=True)
        if len(set(names)) > 1:
            raise UnansweredError("pgmpy has no probabilities of several continuous variables together")
        return names[0], list(values)

    def _list_terms(self, call: Call, target: Name | None, for_z_score: bool = False) -> list[_Term]:
        """Return the posterior as a mixture, with the normal of any numeric `target` in each term."""
        if target is not None and not self._is_continuous(target):
            raise UnansweredError("pgmpy has no densities of states")
        forced, evidence = (dict(self._read_values(self._split(e)[0], "=")) for e in (call.forced, call.conditions))
        priors, logs, normals = list(self._list_priors(call)), [], []
        for prior, states in priors:
            nodes = [
                GaussianNode(name, forced[name], 0) if name in forced else self._fix_states(name, states)
                for name in self._continuous
            ]
            logs.append(math.log(prior) + (_compute_log_density(nodes, evidence) if len(priors) > 1 else 0))
            normals.append(
                None if target is None else _predict(nodes, self._names.match(target), evidence, for_z_score)
            )
        return list(map(_Term, special.softmax(logs), (states for _, states in priors), normals))

    def _list_priors(self, call: Call) -> Iterator[tuple[float, dict[str, Any]]]:
        """Yield each possible combination of the relevant states, with its probability given the discrete evidence."""
        asked = [name for name in [*call.targets, *list_variables(*call.events)] if not self._is_continuous(name)]
        parents = [self._plates.resolve(name, node.discrete_parents) for name, node in self._continuous.items()]
        names = self.matcher.match(itertools.chain(asked, *parents))
        if self.matcher.count_states(*names) > _MAX_COMBINATIONS:
            raise UnansweredError("pgmpy would list too many combinations")
        conditions, forced = self._split(call.conditions)[1], self._split(call.forced)[1]
        query = Call("distribution", tuple(names), (), conditions, call.soft, forced)
        priors = self._discrete.answer_distribution(query) if names else [1.0]
        combinations = itertools.product(*(self.matcher.nodes[name].states for name in names))
        for prior, states in zip(priors, combinations, strict=True):
            if prior:
                yield prior, dict(zip(names, states, strict=True))

    def _fix_states(self, variable: str, states: Mapping[str, Any]) -> GaussianNode:
        """Return a continuous variable's equation under these states, read from its parameters as they were given."""
        matcher, node = self.matcher, self._continuous[variable]

        def look_up(parameter: Any, parents: Sequence[Name]) -> float:
            if not isinstance(parameter, Mapping):
                return parameter
            names = matcher.match(self._plates.resolve(variable, parents))
            codes = tuple(matcher.encode(name, states[name]) for name in names)
            return matcher.encode_keys(names, parameter).get(codes, 0)

        shift = sum(look_up(shifts, [parent]) for parent, shifts in node.shifts.items())
        parents = map(self._names.match, self._plates.resolve(variable, node.parents))
        slopes = {parent: look_up(slope, node.by) for parent, slope in zip(parents, node.parents.values(), strict=True)}
        return GaussianNode(variable, look_up(node.intercept, node.by) + shift, look_up(node.sd, node.by), slopes)


def _compute_log_density(nodes: Sequence[GaussianNode], evidence: Mapping[str, float]) -> float:
    """Return the log density of the evidence, by the chain rule."""
    items = list(evidence.items())
    return sum(_predict(nodes, name, dict(items[:i]), True).logpdf(value) for i, (name, value) in enumerate(items))


def _predict(nodes: Sequence[GaussianNode], target: str, evidence: Mapping[str, float], for_z_score: bool) -> Any:
    """Return the target's normal. For a z-score, the error in its mean must be small beside its sd."""
    if target in evidence:
        raise UnansweredError("pgmpy does not predict an observed variable")
    unit = min((node.sd for node in nodes if node.sd), default=1) / _SCALED_SD
    network = GaussianNetwork(
        [GaussianNode(n.name, n.intercept / unit, n.sd / unit, n.parents) for n in nodes]
    ).to_pgmpy()
    names, _, covariance = network.predict_probability(pd.DataFrame(index=[0]))
    involved = [names.index(name) for name in [target, *evidence]]
    sds = np.sqrt(covariance.diagonal()[involved])
    correlation = covariance[np.ix_(involved, involved)] / np.outer(sds, sds)
    if not np.isfinite(correlation).all() or np.linalg.cond(correlation) > _MAX_CONDITION_NUMBER:
        raise UnansweredError("pgmpy would lose its digits")
    names, [means], covariance = network.predict_probability(pd.DataFrame([evidence], index=[0]) / unit)
    position = names.index(target)
    mean, sd = means[position] * unit, math.sqrt(covariance[position, position]) * unit
    if for_z_score and abs(mean) > _MAX_MEAN_IN_SDS * sd:
        raise UnansweredError("pgmpy would lose its digits")
    return stats.norm(mean, sd)


QUESTIONS = Questions(
    "pgmpy",
    {
        "probability": Method(GaussianReference.answer_probability),
        "density": Method(GaussianReference.answer_density),
        "distribution": Method(GaussianReference.answer_distribution),
        "best": Method(GaussianReference.answer_best),
        "mean": Method(GaussianReference.answer_mean),
        "sd": Method(GaussianReference.answer_sd),
        "variance": Method(GaussianReference.answer_variance),
    },
    GaussianReference.find_states,
)


def make_reference(spec: ClaimedModel) -> Evaluator[GaussianReference]:
    return Evaluator(QUESTIONS, GaussianReference(spec.model))
