"""The answers that a Gaussian network gives."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import Labels, Name, State, listed
from bayeswork.gaussian.arc_reversal import Conditioner
from bayeswork.gaussian.model import GaussianModel
from bayeswork.gaussian.regions import Region
from bayeswork.kinds.evaluator import Answerer
from bayeswork.network.causal import check_identified
from bayeswork.network.engine import Engine
from bayeswork.network.questions import NetworkAnswerer
from bayeswork.notation.arithmetic import SMALLEST_ACCURATE
from bayeswork.notation.syntax import Call, Event, Is, Separation, mentioned

_MOST_IDLE_DIGITS = 9  # with the usual six, all that a float has


class Setting(NamedTuple):
    """What follows a call's bar: the network after any intervention, the exact findings, and the ranges."""

    conditioner: Conditioner
    findings: dict[int, float]
    ranges: tuple[Event, ...]


def mean_and_sd(name: Name, mean: float, sd: float) -> pd.Series:
    return pd.Series([mean, sd], pd.Index(["mean", "sd"], name=name), name=name)


class GaussianAnswerer(Answerer):
    subject = "A Gaussian network"

    def __init__(self, conditioner: Conditioner):
        self.conditioner, self.model = conditioner, conditioner.model
        self._graph = NetworkAnswerer(Engine(self.model.graph))

    def states_of(self, name: str) -> Labels | None:
        return self._graph.states_of(name)

    def choices(self, call: Call) -> tuple[State, ...]:
        return self._graph.choices(call)

    def _by_graph(self, question: Call | Separation) -> Any:
        return self._graph.answer(question)

    answer_independence = answer_blanket = answer_reachable = answer_backdoor = _by_graph

    def answer_parameters(self, call: Call) -> int:
        return 2 * len(self.model.nodes) + len(self.model.graph.edges)

    def answer_probability(self, call: Call) -> float:
        conditioner, findings, ranges = self._setting(call)
        belief = conditioner.belief(findings)
        total = _possible_mass(Region(self.model, belief, ranges), ranges)
        return min(1.0, Region(self.model, belief, ranges + call.events).mass() / total)

    def log_probability(self, call: Call) -> float:
        if (probability := self.answer_probability(call)) > SMALLEST_ACCURATE:
            return math.log(probability)
        conditioner, findings, ranges = self._setting(call)
        if Region(self.model, conditioner.belief(findings), ranges + call.events).is_empty:
            return -math.inf
        raise BayesworkError(f"{call} is below {SMALLEST_ACCURATE}, too small for its logarithm to be found")

    def idle_digits(self, call: Call | Separation) -> int:
        if not isinstance(call, Call) or call.function not in ("mean", "distribution"):
            return 0
        mean, sd = self._moments(call)
        if abs(mean) >= sd * 10**_MOST_IDLE_DIGITS:
            return _MOST_IDLE_DIGITS
        return int(math.log10(max(1, abs(mean) / sd)))

    def answer_distribution(self, call: Call) -> pd.Series:
        if len(call.targets) > 1:
            raise BayesworkError("Ask about one variable at a time; `covariance` says how several vary together")
        return mean_and_sd(self.model.graph.variables.match(call.targets[0]), *self._moments(call))

    def answer_mean(self, call: Call) -> float:
        return self._moments(call)[0]

    def answer_sd(self, call: Call) -> float:
        return self._moments(call)[1]

    def answer_variance(self, call: Call) -> float:
        sd = self.answer_sd(call)
        return sd * sd

    def answer_density(self, call: Call) -> float:
        conditioner, findings, ranges = self._setting(call)
        before = _possible_mass(Region(self.model, conditioner.belief(findings), ranges), ranges)
        density = 1.0
        for variable, value in self.model.findings(call.event).items():
            belief = conditioner.belief(findings)
            mean, sd = float(belief.means[variable]), float(belief.sds[variable])
            if not sd:
                raise BayesworkError(f"{self.model.graph.names[variable]} is known exactly here, so it has no density")
            score = (value - mean) / sd
            density *= math.exp(-score * score / 2) / (sd * math.sqrt(2 * math.pi))
            findings[variable] = value
        return density * Region(self.model, conditioner.belief(findings), ranges).mass() / before

    def _moments(self, call: Call) -> tuple[float, float]:
        """The target's mean and sd. Given ranges it is no longer normal, and they are integrals."""
        conditioner, findings, ranges = self._setting(call)
        belief, target = conditioner.belief(findings), self.model.graph.variables.position(call.targets[0])
        mean, sd = float(belief.means[target]), float(belief.sds[target])
        total = _possible_mass(Region(self.model, belief, ranges), ranges)
        if not ranges or not sd:
            return mean, sd
        region = Region(self.model, belief, ranges, first=target)
        # In two parts, since an integral near 0 never meets a relative tolerance.
        shift = (region.mass(lambda score: max(score, 0)) - region.mass(lambda score: max(-score, 0))) / total
        return mean + sd * shift, sd * math.sqrt(region.mass(lambda score: (score - shift) ** 2) / total)

    def _setting(self, call: Call) -> Setting:
        if call.soft:
            raise BayesworkError("Soft evidence needs states; for a noisy reading of a number, add it as a child")
        exact = [event for event in call.conditions if isinstance(event, Is) and event.sign == "="]
        ranges = tuple(event for event in call.conditions if event not in exact)
        findings, forced = self._values(exact), self._values(call.forced)
        if not forced:
            return Setting(self.conditioner, findings, ranges)
        graph = self.model.graph
        check_identified(graph, graph.positions([*call.targets, *mentioned(*call.events, *ranges)]), forced, findings)
        return Setting(Conditioner(GaussianModel(self.model.intervened(forced))), findings, ranges)

    def _values(self, events: Iterable[Is]) -> dict[int, float]:
        return self.model.numbers((event.name, event.state) for event in events)


def _possible_mass(region: Region, ranges: tuple[Event, ...]) -> float:
    if (mass := region.mass()) < SMALLEST_ACCURATE:
        raise ImpossibleEvidenceError(f"The evidence has probability 0, or too near it to divide by: {listed(ranges)}")
    return mass
