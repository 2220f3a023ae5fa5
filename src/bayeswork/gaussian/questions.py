"""The forms of question that Gaussian and mixed networks answer: moments, densities and probabilities of events."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import Labels, Name, State, format_list
from bayeswork.gaussian.inference import Component, list_components
from bayeswork.gaussian.model import GaussianModel, MixedEvidence
from bayeswork.gaussian.rectangles import RectangleUnion
from bayeswork.kinds.evaluator import NO_STATES, Method, Questions, Term
from bayeswork.network.cases import list_state_numbers
from bayeswork.network.causal import check_identified
from bayeswork.network.engine import Engine
from bayeswork.network.events import Compiler
from bayeswork.network.questions import make_evaluator
from bayeswork.notation.arithmetic import MIN_ACCURATE_PROBABILITY
from bayeswork.notation.syntax import Call, Event, Relation, list_variables

_MAX_EXTRA_DIGITS = 9  # with the usual six, these are all the digits that a float has


def label_moments(name: Name, mean: float, sd: float) -> pd.Series:
    return pd.Series([mean, sd], pd.Index(["mean", "sd"], name=name), name=name)


class _Conditions(NamedTuple):
    """The model after any intervention, its evidence, and the other events that a call is given, such as ranges."""

    model: GaussianModel
    evidence: MixedEvidence
    ranges: tuple[Event, ...]

    def list_regions(self, events: tuple[Event, ...] = (), *targets: int) -> list[tuple[Component, RectangleUnion]]:
        """Return each component of the posterior, with its region where the ranges and these events hold."""
        events = self.ranges + events
        variables = [*targets, *self.model.graph.positions(list_variables(*events))]
        components = list_components(self.model, self.evidence, variables)
        return [(component, RectangleUnion(self.model, component, events)) for component in components]

    def integrate(self, events: tuple[Event, ...] = ()) -> float:
        """Return the posterior probability of the ranges and these events."""
        return math.fsum(component.weight * region.integrate() for component, region in self.list_regions(events))

    def integrate_ranges(self) -> float:
        """Return the probability of the ranges, or refuse them as impossible."""
        if (mass := self.integrate() if self.ranges else 1.0) < MIN_ACCURATE_PROBABILITY:
            given = format_list(self.ranges)
            raise ImpossibleEvidenceError(f"The evidence has probability 0, or too near it to divide by: {given}")
        return mass


def _read_conditions(model: GaussianModel, call: Call) -> _Conditions:
    graph = model.graph
    if any(graph.variables.position(soft.name) in model.cpds for soft in call.soft):
        raise BayesworkError("Soft evidence is for discrete variables; add a noisy measurement as a child node")
    on_states, equalities, ranges = [], [], []
    for event in call.conditions:
        variables = graph.positions(list_variables(event))
        if len(variables) == 1 and variables[0] not in model.cpds:
            on_states.append(event)
        elif isinstance(event, Relation) and event.sign == "=":
            equalities.append((event.name, event.state))
        else:
            ranges.append(event)
    evidence = model.read_pairs(equalities)
    if on_states or call.soft:
        compiled = Compiler(Engine(graph)).compile(Call("probability", conditions=tuple(on_states), soft=call.soft))
        evidence = evidence._replace(discrete=compiled.evidence)
    if call.forced:
        forced = model.read_pairs((relation.name, relation.state) for relation in call.forced)
        queried = graph.positions([*call.targets, *list_variables(*call.events, *ranges)])
        check_identified(graph, [*queried, *evidence.discrete.soft], forced.observed, evidence.observed)
        model = GaussianModel(model.intervene(forced))
    return _Conditions(model, evidence, tuple(ranges))


def _answer_probability(model: GaussianModel, call: Call) -> float:
    conditions = _read_conditions(model, call)
    total = conditions.integrate_ranges()
    return min(1.0, conditions.integrate(call.events) / total)


def _log_probability(model: GaussianModel, call: Call) -> float:
    if (probability := _answer_probability(model, call)) > MIN_ACCURATE_PROBABILITY:
        return math.log(probability)
    conditions = _read_conditions(model, call)
    # Observed numbers can make a state's probability underflow, and its component is then not listed.
    may_underflow = conditions.evidence.numbers and len(model.cpds) < len(model.nodes)
    if not may_underflow and all(region.is_empty for _, region in conditions.list_regions(call.events)):
        return -math.inf
    raise BayesworkError(f"{call} is below {MIN_ACCURATE_PROBABILITY}, too small for its logarithm to be found")


def _answer_density(model: GaussianModel, call: Call) -> float:
    """Multiply the densities of the values by the chain rule, and renormalise for any ranges."""
    conditions, point = _read_conditions(model, call), model.read_evidence(call.event)
    if discrete := point.discrete.hard:
        raise BayesworkError(f"{model.graph.format_names(discrete)} is discrete, so ask for P(...), not a density")
    density = 1 / conditions.integrate_ranges()
    for variable, value in point.numbers.items():
        terms = []
        for weight, _, normal in list_components(conditions.model, conditions.evidence, [variable]):
            mean, sd = float(normal.means[variable]), float(normal.sds[variable])
            if sd:
                z = (value - mean) / sd
                terms.append(weight * math.exp(-z * z / 2) / (sd * math.sqrt(2 * math.pi)))
            elif value == mean:
                terms.clear()
                break
        if not terms:
            raise BayesworkError(f"{model.graph.names[variable]} is known exactly here, so it has no density")
        density *= math.fsum(terms)
        conditions.evidence.numbers[variable] = value
    return density * conditions.integrate()


def _compute_moments(model: GaussianModel, call: Call) -> tuple[float, float]:
    """Return the target's mean and sd, from those in each component of its posterior."""
    conditions, target = _read_conditions(model, call), model.graph.variables.position(call.targets[0])
    total, terms = conditions.integrate_ranges(), []
    for component, region in conditions.list_regions((), target):
        if mass := region.integrate():
            terms.append((component.weight * mass / total, *_compute_truncated(conditions, component, target, mass)))
    weights, means, sds = np.array(terms).T
    centre = means[weights.argmax()]
    mean = centre + weights @ (means - centre)
    return float(mean), float(np.hypot.reduce(np.sqrt(weights) * np.hypot(sds, means - mean)))


def _compute_truncated(conditions: _Conditions, component: Component, target: int, mass: float) -> tuple[float, float]:
    """Return the target's mean and sd in one component. Given ranges, it is not normal, and they are integrals."""
    if target not in conditions.model.cpds:
        return list_state_numbers(conditions.model.graph.nodes[target])[component.codes[target]], 0
    mean, sd = float(component.normal.means[target]), float(component.normal.sds[target])
    if not conditions.ranges or not sd:
        return mean, sd
    region = RectangleUnion(conditions.model, component, conditions.ranges, target)
    # In two parts, since an integral near 0 never meets a relative tolerance.
    shift = (region.integrate(lambda z: max(z, 0)) - region.integrate(lambda z: max(-z, 0))) / mass
    return mean + sd * shift, sd * math.sqrt(region.integrate(lambda z: (z - shift) ** 2) / mass)


def _answer_distribution(model: GaussianModel, call: Call) -> pd.Series:
    targets = model.graph.read_targets(call.targets)
    if model.cpds.keys().isdisjoint(targets):
        conditions, joint = _read_conditions(model, call), np.zeros([model.graph.sizes[v] for v in targets])
        total = conditions.integrate_ranges()
        for component, region in conditions.list_regions((), *targets):
            joint[tuple(map(component.codes.get, targets))] += component.weight * region.integrate() / total
        return model.graph.to_series(targets, joint)
    if len(call.targets) > 1:
        raise BayesworkError("Ask about one variable at a time; `covariance` says how several vary together")
    return label_moments(model.graph.names[targets[0]], *_compute_moments(model, call))


def _answer_map(model: GaussianModel, call: Call) -> State | tuple[State, ...]:
    if numbers := model.cpds.keys() & model.graph.read_targets(call.targets):
        raise BayesworkError(
            f"{model.graph.format_names(numbers)} is continuous, so it has no MAP state: ask for its mean"
        )
    joint = _answer_distribution(model, call)
    return joint.index.tolist()[joint.argmax()]


def _answer_mean(model: GaussianModel, call: Call) -> float:
    return _compute_moments(model, call)[0]


def _answer_sd(model: GaussianModel, call: Call) -> float:
    return _compute_moments(model, call)[1]


def _answer_variance(model: GaussianModel, call: Call) -> float:
    sd = _answer_sd(model, call)
    return sd * sd


def _answer_parameters(model: GaussianModel, call: Call) -> int:
    return model.count_parameters()


def _answer_from_graph(model: GaussianModel, term: Term) -> Any:
    return make_evaluator(Engine(model.graph)).answer(term)


def _find_states(model: GaussianModel, name: str) -> Labels | None:
    if (variable := model.graph.variables.find(name)) is None:
        return None
    return NO_STATES if variable in model.cpds else model.graph.states[variable]


def _list_candidates(model: GaussianModel, call: Call) -> tuple[Name, ...] | None:
    return None if call.function == "best" else model.graph.names


def _count_extra_digits(model: GaussianModel, term: Term) -> int:
    """Count the digits of a mean above the scale of its sd, so that as many more can be printed below it."""
    if not isinstance(term, Call) or term.function not in ("mean", "distribution"):
        return 0
    if model.graph.variables.position(term.targets[0]) not in model.cpds:
        return 0
    mean, sd = _compute_moments(model, term)
    if abs(mean) >= sd * 10**_MAX_EXTRA_DIGITS:
        return _MAX_EXTRA_DIGITS
    return int(math.log10(max(1, abs(mean) / sd)))


QUESTIONS = Questions(
    "A Gaussian network",
    {
        "probability": Method(_answer_probability),
        "density": Method(_answer_density),
        "distribution": Method(_answer_distribution),
        "mean": Method(_answer_mean),
        "sd": Method(_answer_sd),
        "variance": Method(_answer_variance),
        "parameters": Method(_answer_parameters),
        **dict.fromkeys(["independence", "blanket", "reachable", "backdoor"], Method(_answer_from_graph)),
    },
    _find_states,
    log_probability=_log_probability,
    list_candidates=_list_candidates,
    count_extra_digits=_count_extra_digits,
)
MIXED_QUESTIONS = replace(QUESTIONS, noun="A mixed network", methods={**QUESTIONS.methods, "best": Method(_answer_map)})
