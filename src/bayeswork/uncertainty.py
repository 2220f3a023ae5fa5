"""Three alternatives to probability: MYCIN's certainty factors, Dempster-Shafer theory and fuzzy reasoning.

Fuzzy sets are piecewise linear, with Zadeh's operators and Mamdani inference. Nothing is sampled on a grid.
"""

import copy
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError
from bayeswork.core.labels import Labels, Names, format_list
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number

__all__ = ["FuzzySet", "Mass", "combine_certainty", "mamdani", "rule_certainty"]

_FLOAT_ROUNDING = 1e-14  # masses that fall short of 1 by less than this leave nothing to ignorance

Subset: TypeAlias = Hashable | Iterable[Hashable]  # one hypothesis, or several
Rule: TypeAlias = "tuple[Mapping[str, FuzzySet], FuzzySet]"


def _read_degree(entry: object, place: str, minimum: int = 0) -> Fraction:
    """Return a number from `minimum` to 1 as the fraction that it stands for."""
    number = as_number(entry, place)
    if not minimum <= number <= 1:
        raise ModelError(f"{place} must be from {minimum} to 1, not {entry}")
    return as_fraction(number)


def rule_certainty(strength: float, *premises: float) -> float:
    """Return the certainty factor of a rule's conclusion: strength × max(0, the weakest premise).

    Parameters
    ----------
    strength : float
        The conclusion's certainty factor when every premise is certain. It is negative if the rule speaks against it.
    premises : float
        The certainty factors of premises joined by "and". For "or", pass their `max`; for "not", change the sign.

    Returns
    -------
    float
        It is 0 if a premise is unknown or disbelieved, since the rule then says nothing.

    Raises
    ------
    ModelError
        If a number is not from -1 to 1.

    Examples
    --------
    >>> from bayeswork.uncertainty import rule_certainty
    >>> rule_certainty(0.8, 0.9, 0.5)
    0.4
    """
    weakest = min((_read_degree(premise, "A premise", -1) for premise in premises), default=Fraction(1))
    return float(_read_degree(strength, "The rule's strength", -1) * max(weakest, Fraction(0)))


def combine_certainty(*factors: float) -> float:
    """Return the certainty factor of a conclusion that several rules bear on. Their order does not matter.

    Two factors give a + b - ab if both are positive, a + b + ab if both are negative, and otherwise
    (a + b) / (1 - min(|a|, |b|)).

    Parameters
    ----------
    factors : float
        What each rule concludes, from independent evidence.

    Returns
    -------
    float

    Raises
    ------
    ModelError
        If a factor is not from -1 to 1.
    ImpossibleEvidenceError
        If one factor is 1 and another is -1.

    Examples
    --------
    >>> from bayeswork.uncertainty import combine_certainty
    >>> combine_certainty(0.7, 0.6), combine_certainty(0.7, 0.6, -0.4)
    (0.88, 0.8)
    """
    # In fractions, since floats would round many strong factors to a certainty that nothing could outweigh.
    exact = [_read_degree(factor, "A certainty factor", -1) for factor in factors]
    belief = 1 - math.prod(1 - factor for factor in exact if factor > 0)
    disbelief = 1 - math.prod(1 + factor for factor in exact if factor < 0)
    if belief == disbelief == 1:
        raise ImpossibleEvidenceError("The certainty factors 1 and -1 contradict each other; weaken one of them")
    return float((belief - disbelief) / (1 - min(belief, disbelief)))


class Mass:
    """A Dempster-Shafer mass function, which assigns mass to sets of hypotheses.

    Parameters
    ----------
    masses : mapping
        The mass of each hypothesis or tuple of hypotheses. What is left of 1 goes to the whole frame, as ignorance.
    frame : list
        The frame of discernment: all the hypotheses, of which exactly one is true.

    Raises
    ------
    ModelError
        If the masses sum to over 1, one is negative, the empty set has one, or a set has two.
    UnknownNameError
        If a hypothesis is not in the frame, here or in any method.

    Examples
    --------
    >>> from bayeswork.uncertainty import Mass
    >>> fever = Mass({("flu", "cold"): 0.6}, frame=["flu", "cold", "allergy"])
    >>> fever.belief("allergy"), fever.plausibility("allergy")
    (0.0, 0.4)
    >>> fever.combine(Mass({("cold", "allergy"): 0.5}, fever.frame)).mass("cold")
    0.3
    """

    def __init__(self, masses: Mapping[Any, float], frame: Iterable[Hashable]):
        self._frame = Labels(_list_members(frame), "in the frame")
        if isinstance(frame, str) or not self.frame or len(set(self.frame)) < len(self.frame):
            raise ModelError(f"The frame must list each hypothesis once, not {frame!r:.60}")
        if not hasattr(masses, "items"):
            raise ModelError("Give the masses as {hypothesis or tuple of hypotheses: mass}")
        exact: dict[frozenset[Hashable], Fraction] = {}
        for key, mass in masses.items():
            if (subset := self._read_subset(key)) in exact:
                raise ModelError(f"The set {key!r} is given a mass twice")
            exact[subset] = _read_degree(mass, f"The mass of {key!r}")
        if exact.get(frozenset()):
            raise ModelError("The empty set can have no mass")
        if (total := sum(exact.values())) > 1 + ROW_TOLERANCE:
            raise ModelError(f"The masses sum to {float(total):.6g}, which is over 1")
        # Counting rounding error as ignorance would hide a total conflict.
        if total < 1 - _FLOAT_ROUNDING:
            whole = frozenset(self.frame)
            exact[whole] = exact.get(whole, Fraction(0)) + 1 - total
        total = sum(exact.values())
        self._masses = {subset: float(mass / total) for subset, mass in exact.items() if mass}

    def __repr__(self) -> str:
        masses = ", ".join(f"{subset!r}: {mass:.4g}" for subset, mass in self.masses.items())
        return f"Mass({{{masses}}}, frame={self.frame!r})"

    @property
    def frame(self) -> list[Hashable]:
        """The hypotheses."""
        return list(self._frame.labels)

    @property
    def masses(self) -> dict[tuple[Hashable, ...], float]:
        """The mass of each focal set, as a tuple in the frame's order."""
        return {tuple(sorted(subset, key=self._frame.position)): mass for subset, mass in self._masses.items()}

    def mass(self, subset: Subset) -> float:
        """Return the mass of exactly this set.

        Parameters
        ----------
        subset : hypothesis, or several
        """
        return self._masses.get(self._read_subset(subset), 0.0)

    def belief(self, subset: Subset) -> float:
        """Return the total mass of the sets inside this one: how far the evidence implies it.

        Parameters
        ----------
        subset : hypothesis, or several
        """
        members = self._read_subset(subset)
        return min(math.fsum(mass for focal, mass in self._masses.items() if focal <= members), 1.0)

    def plausibility(self, subset: Subset) -> float:
        """Return the total mass of the sets that meet this one: how far the evidence allows it.

        Parameters
        ----------
        subset : hypothesis, or several
        """
        members = self._read_subset(subset)
        return min(math.fsum(mass for focal, mass in self._masses.items() if focal & members), 1.0)

    def conflict(self, other: "Mass") -> float:
        """Return the mass K that two sources jointly give to sets with nothing in common.

        Parameters
        ----------
        other : Mass
            On the same frame.
        """
        return min(self._intersect(other).get(frozenset(), 0.0), 1.0)

    def combine(self, other: "Mass") -> Self:
        """Return the combination by Dempster's rule: multiply masses, intersect their sets, and divide by 1 - K.

        Parameters
        ----------
        other : Mass
            From independent evidence, on the same frame.

        Raises
        ------
        ModelError
            If the frames differ.
        ImpossibleEvidenceError
            If the conflict is total.
        """
        products = {subset: mass for subset, mass in self._intersect(other).items() if subset and mass}
        if not products:
            raise ImpossibleEvidenceError("The masses are in total conflict; leave some of one to the whole frame")
        agreement = math.fsum(products.values())  # 1 - K, without the subtraction that loses digits when K is near 1
        combined = copy.copy(self)
        combined._masses = {subset: mass / agreement for subset, mass in products.items()}
        return combined

    def _intersect(self, other: "Mass") -> dict[frozenset[Hashable], float]:
        if not isinstance(other, Mass):
            raise ModelError(f"A Mass combines with another Mass, not with {other!r:.40}")
        if set(self.frame) != set(other.frame):
            raise ModelError(f"The frames differ: {format_list(self.frame)} against {format_list(other.frame)}")
        products: dict[frozenset[Hashable], float] = defaultdict(float)
        for first, first_mass in self._masses.items():
            for second, second_mass in other._masses.items():
                products[first & second] += first_mass * second_mass
        return products

    def _read_subset(self, subset: Subset) -> frozenset[Hashable]:
        return frozenset(map(self._frame.match, _list_members(subset)))


def _list_members(subset: Subset) -> list[Hashable]:
    if isinstance(subset, set | frozenset):
        return sorted(subset, key=str)  # a set's own order follows the hash seed
    return list(subset) if isinstance(subset, Iterable) and not isinstance(subset, str) else [subset]


class FuzzySet:
    """A fuzzy set of numbers. Call it for a membership; `&` is the minimum, `|` the maximum and `~` the complement.

    Parameters
    ----------
    points : mapping
        The membership, from 0 to 1, at two or more values. It is linear between them, and constant beyond the first
        and the last, so `{20: 0, 30: 1}` holds everything over 30 fully.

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
            (_read_value(value, "A fuzzy set"), float(_read_degree(membership, f"The membership of {value}")))
            for value, membership in points.items()
        )
        self._values, self._memberships = np.array(pairs).T
        if not np.isfinite(self._values).all() or not np.diff(self._values).all():
            raise ModelError("The values of a fuzzy set must be finite and distinct; it is constant beyond its ends")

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
    """Return the conclusion of fuzzy rules: the union of their sets, each clipped at its weakest premise.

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
