"""Findings, turned into state codes."""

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
from bayeswork.network.nodes import Variable


class Evidence(NamedTuple):
    """The code of each observed variable, and the likelihoods of each softly observed one."""

    hard: dict[int, int]
    soft: dict[int, np.ndarray]

    def contradicts(self, event: Mapping[int, int]) -> bool:
        return any(self.hard.get(variable, code) != code for variable, code in event.items())

    def adding(self, event: Mapping[int, int]) -> "Evidence":
        return Evidence({**self.hard, **event}, self.soft)

    def softened(self, model: Model, variables: Collection[int]) -> "Evidence":
        """The same evidence, with these variables observed by an indicator so that they keep their axes."""
        if self.hard.keys().isdisjoint(variables):
            return self
        indicators = {v: make_indicator(model.sizes[v], self.hard[v]) for v in variables if v in self.hard}
        return Evidence({v: code for v, code in self.hard.items() if v not in indicators}, self.soft | indicators)

    def describe(self, model: Model) -> list[str]:
        hard = [f"{model.names[v]}={model.nodes[v].states[code]}" for v, code in self.hard.items()]
        return hard + [_described(model.nodes[variable], weights) for variable, weights in self.soft.items()]

    def impossible(self, model: Model) -> ImpossibleEvidenceError:
        return ImpossibleEvidenceError(f"The evidence has probability 0: {format_list(self.describe(model))}")


def _described(node: Variable, weights: np.ndarray) -> str:
    if np.isin(weights, (0, 1)).all():
        return f"{node.name} in {{{format_list(compress(node.states, weights))}}}"
    return f"soft evidence on {node.name}"


def read_evidence(model: Model, given: Given) -> Evidence:
    """Evidence from `{variable: state}`, `{variable: [states]}` or `{variable: {state: likelihood}}`.

    A blank is unobserved.
    """
    if given is None:
        return Evidence({}, {})
    if not hasattr(given, "items") or isinstance(given, pd.DataFrame):
        raise BayesworkError(f"Give findings as {{variable: state}}, not as a {type(given).__name__}")
    try:  # the usual case, and the quick one: every finding is spelt as the nodes spell it
        hard = dict(map(model.findings.__getitem__, given.items()))
    except (KeyError, TypeError):
        hard = {}
    return Evidence(hard, {}) if len(hard) == len(given) else _read_loosely(model, given)


def _read_loosely(model: Model, given: Mapping[Any, Any]) -> Evidence:
    hard: dict[int, int] = {}
    soft: dict[int, np.ndarray] = {}
    for name, value in given.items():
        variable = model.variables.position(name)
        if variable in hard or variable in soft:
            raise BayesworkError(f"{model.names[variable]} is given twice")
        if hasattr(value, "items"):
            soft[variable] = _likelihoods(model, variable, value)
        elif isinstance(value, list | tuple | set | frozenset | range | np.ndarray | pd.Index):
            codes = sorted({model.code(variable, state) for state in value})
            if not codes:
                raise ImpossibleEvidenceError(f"{model.names[variable]} is given as one of no states")
            if len(codes) == 1:
                hard[variable] = codes[0]
            else:
                soft[variable] = make_indicator(model.sizes[variable], codes)
        elif not is_missing(value):
            hard[variable] = model.code(variable, value)
    return Evidence(hard, soft)


def read_event(model: Model, event: Given) -> dict[int, int]:
    """The codes of `{variable: state}`."""
    codes = read_evidence(model, event).hard
    if event is None or not codes or len(codes) < len(event):
        raise BayesworkError(f"An event gives one state for each of its variables, unlike {event!r}")
    return codes


def _likelihoods(model: Model, variable: int, by_state: Mapping[Any, Any]) -> np.ndarray:
    place = f"The soft evidence on {model.names[variable]}"
    by_code = {model.states[variable].position(state): weight for state, weight in by_state.items()}
    if not len(by_code) == len(by_state) == model.sizes[variable]:
        raise BayesworkError(f"{place} needs one likelihood for each of {format_list(model.nodes[variable].states)}")
    weights = np.array([as_number(by_code[code], place) for code in sorted(by_code)], dtype=float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise BayesworkError(f"{place} must be finite and not negative, but is {weights.tolist()}")
    if not weights.any():
        raise ImpossibleEvidenceError(f"{place} gives every state likelihood 0")
    return weights
