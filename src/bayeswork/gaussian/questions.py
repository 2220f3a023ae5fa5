"""The forms of question that a linear Gaussian network answers: moments, densities and probabilities of ranges."""

import math
from typing import Any

import pandas as pd

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import Labels, Name, format_list
from bayeswork.gaussian.arc_reversal import MultivariateNormal
from bayeswork.gaussian.model import GaussianModel
from bayeswork.gaussian.rectangles import RectangleUnion
from bayeswork.kinds.evaluator import NO_STATES, Method, Questions, Term
from bayeswork.network.causal import check_identified
from bayeswork.network.engine import Engine
from bayeswork.network.questions import make_evaluator
from bayeswork.notation.arithmetic import MIN_ACCURATE_PROBABILITY
from bayeswork.notation.syntax import Call, Event, Relation, list_variables

_MAX_EXTRA_DIGITS = 9  # with the usual six, these are all the digits that a float has


def label_moments(name: Name, mean: float, sd: float) -> pd.Series:
    return pd.Series([mean, sd], pd.Index(["mean", "sd"], name=name), name=name)


def _read_conditions(model: GaussianModel, call: Call) -> tuple[GaussianModel, dict[int, float], tuple[Event, ...]]:
    """Return the model after any intervention, the observed values, and the ranges that the call is given."""
    if call.soft:
        raise BayesworkError("Soft evidence needs states; for a noisy reading of a number, add it as a child")
    equalities = [event for event in call.conditions if isinstance(event, Relation) and event.sign == "="]
    ranges = tuple(event for event in call.conditions if event not in equalities)
    evidence, forced = model.read_relations(equalities), model.read_relations(call.forced)
    if forced:
        queried = model.graph.positions([*call.targets, *list_variables(*call.events, *ranges)])
        check_identified(model.graph, queried, forced, evidence)
        model = GaussianModel(model.intervene(forced))
    return model, evidence, ranges


def _integrate_ranges(model: GaussianModel, posterior: MultivariateNormal, ranges: tuple[Event, ...]) -> float:
    """Return the probability of the given ranges, or refuse them as impossible."""
    if (mass := RectangleUnion(model, posterior, ranges).integrate()) < MIN_ACCURATE_PROBABILITY:
        given = format_list(ranges)
        raise ImpossibleEvidenceError(f"The evidence has probability 0, or too near it to divide by: {given}")
    return mass


def _answer_probability(model: GaussianModel, call: Call) -> float:
    model, evidence, ranges = _read_conditions(model, call)
    posterior = model.condition(evidence)
    total = _integrate_ranges(model, posterior, ranges)
    return min(1.0, RectangleUnion(model, posterior, ranges + call.events).integrate() / total)


def _log_probability(model: GaussianModel, call: Call) -> float:
    if (probability := _answer_probability(model, call)) > MIN_ACCURATE_PROBABILITY:
        return math.log(probability)
    model, evidence, ranges = _read_conditions(model, call)
    if RectangleUnion(model, model.condition(evidence), ranges + call.events).is_empty:
        return -math.inf
    raise BayesworkError(f"{call} is below {MIN_ACCURATE_PROBABILITY}, too small for its logarithm to be found")


def _answer_density(model: GaussianModel, call: Call) -> float:
    """Multiply the normal densities of the values by the chain rule, and renormalise for any ranges."""
    model, evidence, ranges = _read_conditions(model, call)
    total = _integrate_ranges(model, model.condition(evidence), ranges)
    density = 1.0
    for variable, value in model.read_evidence(call.event).items():
        posterior = model.condition(evidence)
        mean, sd = float(posterior.means[variable]), float(posterior.sds[variable])
        if not sd:
            raise BayesworkError(f"{model.graph.names[variable]} is known exactly here, so it has no density")
        z = (value - mean) / sd
        density *= math.exp(-z * z / 2) / (sd * math.sqrt(2 * math.pi))
        evidence[variable] = value
    return density * RectangleUnion(model, model.condition(evidence), ranges).integrate() / total


def _compute_moments(model: GaussianModel, call: Call) -> tuple[float, float]:
    """Return the target's mean and sd. Given ranges, its distribution is no longer normal, and they are integrals."""
    model, evidence, ranges = _read_conditions(model, call)
    posterior, target = model.condition(evidence), model.graph.variables.position(call.targets[0])
    mean, sd = float(posterior.means[target]), float(posterior.sds[target])
    total = _integrate_ranges(model, posterior, ranges)
    if not ranges or not sd:
        return mean, sd
    region = RectangleUnion(model, posterior, ranges, target)
    # In two parts, since an integral near 0 never meets a relative tolerance.
    shift = (region.integrate(lambda z: max(z, 0)) - region.integrate(lambda z: max(-z, 0))) / total
    return mean + sd * shift, sd * math.sqrt(region.integrate(lambda z: (z - shift) ** 2) / total)


def _answer_distribution(model: GaussianModel, call: Call) -> pd.Series:
    if len(call.targets) > 1:
        raise BayesworkError("Ask about one variable at a time; `covariance` says how several vary together")
    name = model.graph.variables.match(call.targets[0])
    return label_moments(name, *_compute_moments(model, call))


def _answer_mean(model: GaussianModel, call: Call) -> float:
    return _compute_moments(model, call)[0]


def _answer_sd(model: GaussianModel, call: Call) -> float:
    return _compute_moments(model, call)[1]


def _answer_variance(model: GaussianModel, call: Call) -> float:
    sd = _answer_sd(model, call)
    return sd * sd


def _answer_parameters(model: GaussianModel, call: Call) -> int:
    """Count an intercept and an sd for each node, and a slope for each edge."""
    return 2 * len(model.nodes) + len(model.graph.edges)


def _answer_from_graph(model: GaussianModel, term: Term) -> Any:
    return make_evaluator(Engine(model.graph)).answer(term)


def _find_states(model: GaussianModel, name: str) -> Labels | None:
    return None if model.graph.variables.find(name) is None else NO_STATES


def _list_candidates(model: GaussianModel, call: Call) -> tuple[Name, ...]:
    return model.graph.names


def _count_extra_digits(model: GaussianModel, term: Term) -> int:
    """Count the digits of a mean above the scale of its sd, so that as many more can be printed below it."""
    if not isinstance(term, Call) or term.function not in ("mean", "distribution"):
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
