"""The probability that correlated normal variables each lie in a range.

SciPy's multivariate distribution function is random and good to about 1e-5, which says nothing of a tail.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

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
