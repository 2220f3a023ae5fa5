"""The probability that correlated normal variables each lie in a range.

SciPy's multivariate distribution function is random and good to about 1e-5, which says nothing of a tail.

Events on numbers, such as `Weight>81 or Height<150`, under a joint normal distribution.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.gaussian.arc_reversal import Belief
from bayeswork.gaussian.model import GaussianModel
from bayeswork.network.events import ORDERINGS
from bayeswork.notation.syntax import AllOf, Event, Relation, evaluate_event, iter_relations

_FARTHEST = 38.5  # sds, beyond which a float holds no probability
_LANDMARKS = (-8.0, 0.0, 8.0)  # sds, between which a normal curve does all its changing
_NARROWEST = 1e-300


class Range(NamedTuple):
    low: float
    high: float


def upper_root(rows: np.ndarray) -> np.ndarray:
    """An upper triangular matrix whose columns have the same sums of squares and of products."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def triangular(root: np.ndarray) -> list[list[float]]:
    """A lower triangular root of the same covariance, so that each variable adds one noise to the earlier ones."""
    upper = upper_root(np.vstack([root.T, np.zeros((len(root), len(root)))]))
    return (upper.T * np.where(upper.diagonal() < 0, -1, 1)).tolist()


def box_mass(
    box: Sequence[Range], root: Sequence[Sequence[float]], weight: Callable[[float], float] | None = None
) -> float:
    """The probability that `root @ noise` is in the box or, with a `weight` of the first noise, its integral there."""
    if not box:
        return 1.0
    sd = max(root[0][0], _NARROWEST)
    low, high = max(box[0].low / sd, -_FARTHEST), min(box[0].high / sd, _FARTHEST)
    if low >= high:
        return 0.0
    if len(box) == 1 and weight is None:
        return _between(low, high)
    from scipy.integrate import quad

    slopes, inner_root = [row[0] for row in root[1:]], [row[1:] for row in root[1:]]

    def integrand(noise: float) -> float:
        inner = [Range(a - slope * noise, b - slope * noise) for (a, b), slope in zip(box[1:], slopes, strict=True)]
        mass = math.exp(-noise * noise / 2) * box_mass(inner, inner_root)
        return mass if weight is None else mass * weight(noise)

    # A closely tied variable enters and leaves its range in a step, which the integrator could miss.
    points = set(_LANDMARKS)
    for ends, slope, row in zip(box[1:], slopes, inner_root, strict=True):
        if slope:
            points |= {(end + mark * math.hypot(*row)) / slope for end in ends for mark in _LANDMARKS}
    inside = sorted(point for point in points if low < point < high)
    area, *_ = quad(integrand, low, high, points=inside or None, epsabs=0, epsrel=1e-10, limit=100, full_output=True)
    return area / math.sqrt(2 * math.pi)


def _between(low: float, high: float) -> float:
    """Taken from the nearer tail, or from the middle, so that a small probability keeps its digits."""
    if high < -low:
        low, high = -high, -low
    if low < 1:
        return (math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2))) / 2
    return (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2))) / 2


_MOST_VARIABLES = 3  # each is one more integral inside the last
_MOST_BOXES = 1000


class Region:
    """Where all the events hold: some of the boxes into which their bounds cut the variables that are uncertain.

    The variable to put `first` is the one whose standard score a weight is a function of.
    """

    def __init__(self, model: GaussianModel, belief: Belief, events: Sequence[Event], first: int | None = None):
        self._means, sds = belief.means.tolist(), belief.sds.tolist()
        self._bounds = {part: model.numbers([(part.name, part.state)]).popitem() for part in iter_relations(*events)}
        cuts: dict[int, set[float]] = {} if first is None else {first: set()}
        for part, (variable, bound) in self._bounds.items():
            if not sds[variable]:
                continue
            if part.sign not in ORDERINGS:
                raise BayesworkError(
                    f"{part.name} is a number, so any one value has probability 0. "
                    f"Give a range, such as {part.name}>{part.state}, or ask for density({part.name}={part.state})"
                )
            cuts.setdefault(variable, set()).add(bound)
        if len(cuts) > _MOST_VARIABLES or math.prod(len(own) + 1 for own in cuts.values()) > _MOST_BOXES:
            raise TooLargeError(
                f"A question can cut {_MOST_VARIABLES} uncertain variables into {_MOST_BOXES:,} ranges together; "
                "for more, count the rows of `sample`"
            )
        self._root = triangular(belief.root[list(cuts)] / belief.sds[list(cuts), None])
        self._boxes = []
        for box in product(*(pairwise([-math.inf, *sorted(own), math.inf]) for own in cuts.values())):
            ranges = {variable: Range(*ends) for variable, ends in zip(cuts, box, strict=True)}
            if evaluate_event(AllOf(tuple(events)), partial(self._holds, ranges)):
                self._boxes.append([Range(*((end - self._means[v]) / sds[v] for end in ranges[v])) for v in cuts])

    @property
    def is_empty(self) -> bool:
        return not self._boxes

    def mass(self, weight: Callable[[float], float] | None = None) -> float:
        return math.fsum(box_mass(box, self._root, weight) for box in self._boxes)

    def _holds(self, ranges: dict[int, Range], event: Relation) -> bool:
        variable, bound = self._bounds[event]
        if variable in ranges:
            return (ranges[variable].low >= bound) == event.sign.startswith(">")
        if math.isclose(self._means[variable], bound, rel_tol=1e-15):  # as 0.1 + 0.2 is 0.3
            return event.sign in ("=", "<=", ">=")
        return event.sign in (("<", "<=", "!=") if self._means[variable] < bound else (">", ">=", "!="))
