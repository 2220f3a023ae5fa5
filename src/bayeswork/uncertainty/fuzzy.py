"""Piecewise linear fuzzy sets with Zadeh's operators, and Mamdani inference. Nothing is sampled on a grid."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Names
from bayeswork.core.numbers import as_number
from bayeswork.uncertainty.degrees import read_degree

Rule: TypeAlias = "tuple[Mapping[str, FuzzySet], FuzzySet]"


class FuzzySet:
    """A fuzzy set of numbers. Call it for a membership; `&` is the minimum, `|` the maximum and `~` the complement.

    Parameters
    ----------
    points : mapping
        The membership, from 0 to 1, at two or more values. It is linear between them, and level beyond the first and
        the last, so `{20: 0, 30: 1}` holds everything over 30 fully.

    Raises
    ------
    ModelError
        If there are under two points, a value is not a finite number, or a membership is not from 0 to 1.

    Examples
    --------
    >>> from bayeswork.uncertainty import FuzzySet
    >>> hot = FuzzySet({20: 0, 30: 1})
    >>> hot(28), hot(45)
    (0.8, 1.0)
    >>> hot & ~hot
    FuzzySet({20: 0, 25: 0.5, 30: 0})
    """

    def __init__(self, points: Mapping[float, float]):
        if not hasattr(points, "items") or len(points) < 2:
            raise ModelError("A fuzzy set needs two or more points, as {value: membership}")
        pairs = sorted(
            (_read_value(value, "A fuzzy set"), float(read_degree(membership, f"The membership of {value}")))
            for value, membership in points.items()
        )
        self._values, self._memberships = np.array(pairs).T
        if not np.isfinite(self._values).all() or not np.diff(self._values).all():
            raise ModelError("The values of a fuzzy set must be finite and distinct; it stays level beyond its ends")

    def __repr__(self) -> str:
        points = ", ".join(f"{value:g}: {membership:.4g}" for value, membership in self.points.items())
        return f"FuzzySet({{{points}}})"

    def __call__(self, value: ArrayLike) -> Any:
        """Return the membership of a number as a float, or those of several as an array."""
        entries = np.asarray(value, dtype=object)
        memberships = self._interpolate(np.array([_read_value(entry, "The input") for entry in entries.flat]))
        return memberships.reshape(entries.shape) if entries.ndim else memberships.item()

    def __and__(self, other: "FuzzySet") -> "FuzzySet":
        return self._merge(other, np.minimum) if isinstance(other, FuzzySet) else NotImplemented

    def __or__(self, other: "FuzzySet") -> "FuzzySet":
        return self._merge(other, np.maximum) if isinstance(other, FuzzySet) else NotImplemented

    def __invert__(self) -> "FuzzySet":
        return FuzzySet({value: 1 - membership for value, membership in self.points.items()})

    @property
    def points(self) -> dict[float, float]:
        """The membership at each point, in order of value."""
        return dict(zip(self._values.tolist(), self._memberships.tolist(), strict=True))

    def centroid(self) -> float:
        """Return the centre of the area under the membership, from the first point to the last.

        Raises
        ------
        BayesworkError
            If the membership is 0 everywhere, as when no rule fires.
        """
        if not self._memberships.any():
            raise BayesworkError("An empty fuzzy set has no centroid. If no rule fired, add one that covers the input")
        left, right = self._values[:-1], self._values[1:]
        # Each trapezium is two triangles, whose centres lie a third of the way in from their upright sides.
        areas = np.concatenate([(right - left) * self._memberships[:-1], (right - left) * self._memberships[1:]])
        centres = np.concatenate([2 * left + right, left + 2 * right]) / 3
        return float(np.average(centres, weights=areas))

    def _interpolate(self, values: np.ndarray) -> np.ndarray:
        return np.clip(np.interp(values, self._values, self._memberships), 0, 1)  # rounding can overshoot

    def _merge(self, other: "FuzzySet", choose: Callable[..., np.ndarray]) -> "FuzzySet":
        """Choose between two memberships at the points of both sets, and wherever their lines cross."""
        values = np.union1d(self._values, other._values)
        ours, theirs = self._interpolate(values), other._interpolate(values)
        # Lines that meet at a point, but for rounding, do not also cross beside it.
        gaps = np.where(np.isclose(ours, theirs, rtol=1e-14, atol=0), 0, ours - theirs)
        crossed = np.flatnonzero(np.sign(gaps[:-1]) * np.sign(gaps[1:]) < 0)
        shares = gaps[crossed] / (gaps[crossed] - gaps[crossed + 1])
        values = np.union1d(values, values[crossed] + shares * np.diff(values)[crossed])
        memberships = choose(self._interpolate(values), other._interpolate(values))
        return FuzzySet(dict(zip(values.tolist(), memberships.tolist(), strict=True)))


def mamdani(rules: Iterable[Rule], inputs: Mapping[str, float]) -> FuzzySet:
    """Return the conclusion of fuzzy rules: each rule's set is cut off at its weakest premise, and all are united.

    Parameters
    ----------
    rules : list of (premises, conclusion)
        The premises are `{input: FuzzySet}`, joined by "and". For "or", give two rules. Every conclusion is a fuzzy
        set of the same output.
    inputs : mapping
        The number for each input.

    Returns
    -------
    FuzzySet
        Its `centroid` is the crisp answer. It spans the points of all the conclusions, and is empty if no rule fires.

    Raises
    ------
    ModelError
        If there is no rule, one is malformed, or an input is not a number.
    UnknownNameError
        If a premise has no input.

    Examples
    --------
    >>> from bayeswork.uncertainty import FuzzySet, mamdani
    >>> hot, fast = FuzzySet({20: 0, 30: 1}), FuzzySet({50: 0, 100: 1})
    >>> mamdani([({"Heat": hot}, fast)], {"Heat": 28})
    FuzzySet({50: 0, 90: 0.8, 100: 0.8})
    """
    if not hasattr(inputs, "items"):
        raise ModelError("Give the inputs as {name: number}")
    numbers = dict(inputs.items())
    names = Names(numbers, "among the inputs")
    conclusions = []
    for position, rule in enumerate(rules, 1):
        match rule:
            case [Mapping() as premises, FuzzySet() as conclusion] if all(
                isinstance(premise, FuzzySet) for premise in premises.values()
            ):
                degrees = [
                    premise(_read_value(numbers[names.match(name)], f"The input {name}"))
                    for name, premise in premises.items()
                ]
                conclusions.append(conclusion & FuzzySet(dict.fromkeys(conclusion.points, min(degrees, default=1))))
            case _:
                raise ModelError(f"Rule {position} must be a pair: ({{input: FuzzySet}}, FuzzySet)")
    if not conclusions:
        raise ModelError("There are no rules")
    return reduce(operator.or_, conclusions)


def _read_value(value: object, place: str) -> float:
    if math.isnan(number := float(as_number(value, place))):
        raise ModelError(f"{place} holds a missing value, where a number is needed")
    return number
