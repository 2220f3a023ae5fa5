"""Hard and soft (virtual) evidence on a discrete network, and how it is read from a user's mapping."""

from collections.abc import Collection, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.codes import Given, is_missing, make_indicator
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import format_list
from bayeswork.core.numbers import as_number
from bayeswork.network.model import Model

_COLLECTIONS = (list, tuple, set, frozenset, range, np.ndarray, pd.Index)  # of states, one of which holds


class Evidence(NamedTuple):
    """The code of each observed variable, and a likelihood vector for each variable with soft evidence."""

    hard: dict[int, int]
    soft: dict[int, np.ndarray]

    def contradicts(self, event: Mapping[int, int]) -> bool:
        return any(self.hard.get(variable, code) != code for variable, code in event.items())

    def with_event(self, event: Mapping[int, int]) -> "Evidence":
        return Evidence({**self.hard, **event}, self.soft)

    def soften(self, model: Model, variables: Collection[int]) -> "Evidence":
        """Turn hard evidence on these variables into indicator vectors, so that factors keep their axes."""
        if self.hard.keys().isdisjoint(variables):
            return self
        indicators = {v: make_indicator(model.sizes[v], self.hard[v]) for v in variables if v in self.hard}
        return Evidence({v: code for v, code in self.hard.items() if v not in indicators}, self.soft | indicators)

    def describe(self, model: Model) -> list[str]:
        """Return a phrase for each variable with evidence, such as `Rain=yes`."""
        phrases = [f"{model.names[v]}={model.nodes[v].states[code]}" for v, code in self.hard.items()]
        for variable, likelihoods in self.soft.items():
            node = model.nodes[variable]
            if np.isin(likelihoods, (0, 1)).all():
                phrases.append(f"{node.name} in {{{format_list(compress(node.states, likelihoods))}}}")
            else:
                phrases.append(f"soft evidence on {node.name}")
        return phrases

    def make_impossible_error(self, model: Model) -> ImpossibleEvidenceError:
        return ImpossibleEvidenceError(f"The evidence has probability 0: {format_list(self.describe(model))}")


def format_probability(model: Model, event: dict[int, int], evidence: Evidence) -> str:
    """Write "P(event | evidence)" with the model's names."""
    asked, given = ", ".join(Evidence(event, {}).describe(model)), format_list(evidence.describe(model))
    return f"P({asked} | {given})" if given else f"P({asked})"


def read_evidence(model: Model, given: Given) -> Evidence:
    """Read `{name: state}`, `{name: [states]}` or `{name: {state: likelihood}}`. A missing value is unobserved."""
    if given is None:
        return Evidence({}, {})
    if not hasattr(given, "items") or isinstance(given, pd.DataFrame):
        raise BayesworkError(f"Give evidence as {{variable: state}}, not as a {type(given).__name__}")
    try:  # the fast path, for hard evidence that is spelt exactly as in the nodes
        hard = dict(map(model.assignment_codes.__getitem__, given.items()))
    except (KeyError, TypeError):
        hard = {}
    return Evidence(hard, {}) if len(hard) == len(given) else _read_general_evidence(model, given)


def _read_general_evidence(model: Model, given: Mapping[Any, Any]) -> Evidence:
    hard: dict[int, int] = {}
    soft: dict[int, np.ndarray] = {}
    for name, value in given.items():
        variable = model.variables.position(name)
        if variable in hard or variable in soft:
            raise BayesworkError(f"{model.names[variable]} is given twice")
        if hasattr(value, "items"):
            soft[variable] = _read_likelihoods(model, variable, value)
        elif isinstance(value, _COLLECTIONS):
            codes = sorted({model.encode_state(variable, state) for state in value})
            if not codes:
                raise ImpossibleEvidenceError(f"{model.names[variable]} is given as an empty list of states")
            if len(codes) == 1:
                hard[variable] = codes[0]
            else:
                soft[variable] = make_indicator(model.sizes[variable], codes)
        elif not is_missing(value):
            hard[variable] = model.encode_state(variable, value)
    return Evidence(hard, soft)


def read_event(model: Model, event: Given) -> dict[int, int]:
    """Read an assignment whose probability is wanted, in which a number cannot stand for its bin."""
    codes = read_assignment(model, event)
    if event is not None and any(model.nodes[variable].cuts is not None for variable in codes):
        for name, value in event.items():
            for state in value if isinstance(value, _COLLECTIONS) else [value]:
                check_names_state(model, model.variables.position(name), state)
    return codes


def check_names_state(model: Model, variable: int, value: object) -> None:
    """Refuse one number of a binned variable, which would be given the probability of its whole bin."""
    if model.states[variable].find(value) is None:
        name, state = model.names[variable], model.nodes[variable].states[model.encode_state(variable, value)]
        raise BayesworkError(
            f"{name} is discretised, so the single number {value} has no probability, though it can be evidence. "
            f'Ask for its bin, {name}="{state}", or for a range between bin edges'
        )


def read_assignment(model: Model, event: Given) -> dict[int, int]:
    """Read `{name: state}` as a code for each variable."""
    codes = read_evidence(model, event).hard
    if event is None or not codes or len(codes) < len(event):
        raise BayesworkError(f"An event needs one state for each of its variables, not {event!r}")
    return codes


def _read_likelihoods(model: Model, variable: int, by_state: Mapping[Any, Any]) -> np.ndarray:
    place = f"The soft evidence on {model.names[variable]}"
    by_code = {model.states[variable].position(state): value for state, value in by_state.items()}
    if not len(by_code) == len(by_state) == model.sizes[variable]:
        raise BayesworkError(f"{place} needs one likelihood for each of {format_list(model.nodes[variable].states)}")
    likelihoods = np.array([as_number(by_code[code], place) for code in sorted(by_code)], dtype=float)
    if not (np.isfinite(likelihoods) & (likelihoods >= 0)).all():
        raise BayesworkError(f"{place} must be finite and not negative, but is {likelihoods.tolist()}")
    if not likelihoods.any():
        raise ImpossibleEvidenceError(f"{place} gives every state likelihood 0")
    return likelihoods
