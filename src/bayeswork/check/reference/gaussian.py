"""The reference implementation of linear Gaussian networks, in plain pgmpy and SciPy.

pgmpy gets the equations from our `to_pgmpy`. There is no answer where it would lose precision, or for ranges on several
variables.
"""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from scipy import stats

from bayeswork.check.models import ClaimedModel
from bayeswork.core.labels import Labels, Name, Names
from bayeswork.gaussian.network import GaussianNetwork
from bayeswork.gaussian.nodes import GaussianNode, require_number
from bayeswork.kinds.evaluator import NO_STATES, Evaluator, Method, Questions, UnansweredError
from bayeswork.notation.syntax import Call, Event, Relation

# pgmpy rounds covariances to eight decimals. With the smallest sd scaled to this, the rounding loses no digit.
_SCALED_SD = 2.0**20
# Higher limits cross-check more claims, but risk reporting pgmpy's rounding error as a mismatch.
_MAX_CONDITION_NUMBER = 1e6
_MAX_MEAN_IN_SDS = 1e5


class GaussianReference:
    def __init__(self, network: GaussianNetwork):
        self._nodes, self._names = network.nodes, Names(network.variables, "a variable")
        self._unit = min((node.sd for node in self._nodes if node.sd), default=1) / _SCALED_SD

    def find_states(self, name: str) -> Labels | None:
        return None if self._names.find(name) is None else NO_STATES

    def answer_mean(self, call: Call) -> float:
        return float(self._compute_posterior(call, call.targets[0]).mean())

    def answer_sd(self, call: Call) -> float:
        return float(self._compute_posterior(call, call.targets[0]).std())

    def answer_variance(self, call: Call) -> float:
        return float(self._compute_posterior(call, call.targets[0]).var())

    def answer_distribution(self, call: Call) -> pd.Series:
        return pd.Series({"mean": self.answer_mean(call), "sd": self.answer_sd(call)})

    def answer_density(self, call: Call) -> float:
        name, [value] = self._read_one_variable(call.events, "=")
        return float(self._compute_posterior(call, name, for_z_score=True).pdf(value))

    def answer_probability(self, call: Call) -> float:
        name, bounds = self._read_one_variable(call.events, "<", "<=", ">", ">=")
        normal = self._compute_posterior(call, name, for_z_score=True)
        low, high = -math.inf, math.inf
        for event, bound in zip(cast(Sequence[Relation], call.events), bounds, strict=True):
            if event.sign.startswith(">"):
                low = max(low, bound)
            else:
                high = min(high, bound)
        # Subtract within the nearer tail, to avoid cancellation.
        mass = normal.sf(low) - normal.sf(high) if low > normal.mean() else normal.cdf(high) - normal.cdf(low)
        return max(0.0, float(mass))

    def _read_values(self, events: Sequence[Event], *signs: str) -> list[tuple[Name, float]]:
        relations = [event for event in events if isinstance(event, Relation)]
        if len(relations) < len(events):
            raise UnansweredError("pgmpy has no `or` and no `not`")
        if any(event.sign not in signs for event in relations):
            raise UnansweredError("pgmpy takes exact findings only")
        return [(self._names.match(event.name), require_number(event.state, event.name)) for event in relations]

    def _read_one_variable(self, events: Sequence[Event], *signs: str) -> tuple[Name, list[float]]:
        names, values = zip(*self._read_values(events, *signs), strict=True)
        if len(set(names)) > 1:
            raise UnansweredError("pgmpy has no probabilities of several numbers together")
        return names[0], list(values)

    def _compute_posterior(self, call: Call, target: Name, for_z_score: bool = False) -> "stats.rv_frozen":
        """Return the target's posterior. For a z-score, the error in its mean must be small beside its sd."""
        unit, target = self._unit, self._names.match(target)
        forced, evidence = dict(self._read_values(call.forced, "=")), dict(self._read_values(call.conditions, "="))
        nodes = [GaussianNode(node.name, forced[node.name], 0) if node.name in forced else node for node in self._nodes]
        scaled = [GaussianNode(n.name, n.intercept / unit, n.sd / unit, n.parents) for n in nodes]
        network = GaussianNetwork(scaled).to_pgmpy()
        if target in evidence:
            raise UnansweredError("pgmpy does not predict a finding")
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
        "mean": Method(GaussianReference.answer_mean),
        "sd": Method(GaussianReference.answer_sd),
        "variance": Method(GaussianReference.answer_variance),
    },
    GaussianReference.find_states,
)


def make_reference(spec: ClaimedModel) -> Evaluator[GaussianReference]:
    return Evaluator(QUESTIONS, GaussianReference(spec.model))
