"""Dempster-Shafer theory: mass functions, belief, plausibility and Dempster's rule of combination."""

import copy
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from typing import Any, Self, TypeAlias

from bayeswork.core.errors import ImpossibleEvidenceError, ModelError
from bayeswork.core.labels import Labels, format_list
from bayeswork.core.numbers import ROW_TOLERANCE
from bayeswork.uncertainty.degrees import read_degree

_FLOAT_ROUNDING = 1e-14

Subset: TypeAlias = Hashable | Iterable[Hashable]  # one hypothesis, or several


class Mass:
    """A Dempster-Shafer mass function, which shares out belief among sets of hypotheses.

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
            exact[subset] = read_degree(mass, f"The mass of {key!r}")
        if exact.get(frozenset()):
            raise ModelError("The empty set can have no mass")
        if (total := sum(exact.values())) > 1 + ROW_TOLERANCE:
            raise ModelError(f"The masses sum to {float(total):.6g}, which is over 1")
        # A shortfall as small as a float's rounding is no ignorance, and would hide a total conflict.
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
