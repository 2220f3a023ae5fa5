"""Questions about a Gaussian network, answered by plain pgmpy on the equations as typed, and by SciPy."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from bayeswork.check.models import ClaimedModel
from bayeswork.core.labels import Labels, Name, Names
from bayeswork.gaussian.formats import gaussian_to_pgmpy
from bayeswork.gaussian.model import GaussianNode, number_of
from bayeswork.gaussian.network import GaussianNetwork
from bayeswork.kinds.evaluator import NO_STATES, Evaluator, Method, Questions, UnansweredError
from bayeswork.notation.syntax import Call, Event, Relation

# pgmpy rounds covariances to eight decimals. At this sd, that takes no digit from a float.
_WORKING_SD = 2.0**20
_WORST_CONDITION = 1e6
_FARTHEST_MEAN = 1e5  # sds from 0, beyond which the rounding of a mean shows in a probability


class GaussianReference:
    """It has no answer where pgmpy would lose its digits, nor to ranges on several variables."""

    def __init__(self, network: GaussianNetwork):
        self._nodes, self._names = network.nodes, Names(network.variables, "a variable")
        # One change of unit for the whole network keeps pgmpy's rounding out of the answer.
        self._unit = min((node.sd for node in self._nodes if node.sd), default=1) / _WORKING_SD

    def find_states(self, name: str) -> Labels | None:
        return None if self._names.find(name) is None else NO_STATES

    def answer_mean(self, call: Call) -> float:
        return float(self._normal(call, call.targets[0]).mean())

    def answer_sd(self, call: Call) -> float:
        return float(self._normal(call, call.targets[0]).std())

    def answer_variance(self, call: Call) -> float:
        return float(self._normal(call, call.targets[0]).var())

    def answer_distribution(self, call: Call) -> pd.Series:
        return pd.Series({"mean": self.answer_mean(call), "sd": self.answer_sd(call)})

    def answer_density(self, call: Call) -> float:
        name, [value] = self._on_one_variable(call.events, "=")
        return float(self._normal(call, name, standard=True).pdf(value))

    def answer_probability(self, call: Call) -> float:
        name, bounds = self._on_one_variable(call.events, "<", "<=", ">", ">=")
        normal, low, high = self._normal(call, name, standard=True), -math.inf, math.inf
        for event, bound in zip(self._relations(call.events), bounds, strict=True):
            if event.sign.startswith(">"):
                low = max(low, bound)
            else:
                high = min(high, bound)
        mass = normal.sf(low) - normal.sf(high) if low > normal.mean() else normal.cdf(high) - normal.cdf(low)
        return max(0.0, float(mass))

    def _relations(self, events: Sequence[Event]) -> list[Relation]:
        relations = [event for event in events if isinstance(event, Relation)]
        if len(relations) < len(events):
            raise UnansweredError("pgmpy has no `or` and no `not`")
        return relations

    def _values(self, events: Sequence[Event], *signs: str) -> list[tuple[Name, float]]:
        relations = self._relations(events)
        if any(event.sign not in signs for event in relations):
            raise UnansweredError("pgmpy takes exact findings only")
        return [(self._names.match(event.name), number_of(event.state, event.name)) for event in relations]

    def _on_one_variable(self, events: Sequence[Event], *signs: str) -> tuple[Name, list[float]]:
        names, values = zip(*self._values(events, *signs), strict=True)
        if len(set(names)) > 1:
            raise UnansweredError("pgmpy has no probabilities of several numbers together")
        return names[0], list(values)

    def _normal(self, call: Call, target: Name, standard: bool = False) -> "stats.rv_frozen":
        """The target's distribution. For a `standard` score, its mean must be exact to a small share of its sd."""
        unit, target = self._unit, self._names.match(target)
        forced, findings = dict(self._values(call.forced, "=")), dict(self._values(call.conditions, "="))
        nodes = [GaussianNode(node.name, forced[node.name], 0) if node.name in forced else node for node in self._nodes]
        network = gaussian_to_pgmpy(GaussianNode(n.name, n.intercept / unit, n.sd / unit, n.parents) for n in nodes)
        if target in findings:
            raise UnansweredError("pgmpy does not predict a finding")
        names, _, covariance = network.predict_probability(pd.DataFrame(index=[0]))
        involved = [names.index(name) for name in [target, *findings]]
        sds = np.sqrt(covariance.diagonal()[involved])
        correlation = covariance[np.ix_(involved, involved)] / np.outer(sds, sds)
        if not np.isfinite(correlation).all() or np.linalg.cond(correlation) > _WORST_CONDITION:
            raise UnansweredError("pgmpy would lose its digits")
        names, [means], covariance = network.predict_probability(pd.DataFrame([findings], index=[0]) / unit)
        place = names.index(target)
        mean, sd = means[place] * unit, math.sqrt(covariance[place, place]) * unit
        if standard and abs(mean) > _FARTHEST_MEAN * sd:
            raise UnansweredError("pgmpy would lose its digits")
        return stats.norm(mean, sd)


QUESTIONS = Questions(
    "pgmpy",
    {
        "probability": Method(GaussianReference.answer_probability),
        "density": Method(GaussianReference.answer_density),
        "distribution": Method(GaussianReference.answer_distribution),
        "mean": Method(GaussianReference.answer_mean),
        "sd": Method(GaussianReference.answer_sd),
        "variance": Method(GaussianReference.answer_variance),
    },
    GaussianReference.find_states,
)


def make_reference(spec: ClaimedModel) -> Evaluator[GaussianReference]:
    return Evaluator(QUESTIONS, GaussianReference(spec.model))
