"""Multivariate normal rectangle probabilities, for events such as `Weight>81 or Height<150`.

An event is a union of rectangles, and each is integrated by nested quadrature along the Cholesky factor. SciPy's
multivariate distribution function is randomised and accurate to about 1e-5, which is no use in a tail.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product

import numpy as np
from scipy.integrate import quad

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.gaussian.arc_reversal import to_cholesky
from bayeswork.gaussian.inference import Component
from bayeswork.gaussian.model import GaussianModel
from bayeswork.network.events import to_mask
from bayeswork.notation.arithmetic import ORDERINGS
from bayeswork.notation.syntax import AllOf, Event, Relation, evaluate_event, iter_relations

# Higher limits would answer more questions, slowly.
_MAX_DIMENSIONS = 3  # each nests one more integral
_MAX_RECTANGLES = 1000  # each is integrated separately

_MAX_Z = 38.5  # the tail beyond this many sds underflows a float
_BREAKPOINTS = (-8.0, 0.0, 8.0)  # in sds: the normal density is negligible outside them
_MIN_SD = 1e-300  # replaces an sd of 0 as a divisor

_Interval = tuple[float, float]
_Function = Callable[[float], float]


class RectangleUnion:
    """The region where all the events hold, as cells of the grid that their bounds draw on the uncertain variables.

    The region is measured in one component of a mixture, which fixes the discrete variables. The function passed to
    `integrate` takes the z-score of `target`.
    """

    def __init__(self, model: GaussianModel, component: Component, events: Sequence[Event], target: int | None = None):
        posterior = component.normal
        means, sds = posterior.means.tolist(), posterior.sds.tolist()
        self._means = means
        self._bounds: dict[Relation, tuple[int, float]] = {}
        self._facts: dict[Relation, bool] = {}
        for relation in iter_relations(*events):
            if (variable := model.graph.variables.position(relation.name)) in model.cpds:
                self._bounds[relation] = variable, model.read_number(variable, relation.state)
            else:
                self._facts[relation] = bool(to_mask(model.graph, relation)[component.codes[variable]])
        grid: dict[int, set[float]] = {} if target is None else {target: set()}
        for relation, (variable, bound) in self._bounds.items():
            if not sds[variable]:
                continue
            if relation.sign not in ORDERINGS:
                name, value = relation.name, relation.state
                raise BayesworkError(
                    f"{name} is a number, so any one value has probability 0. "
                    f"Give a range, such as {name}>{value}, or ask for density({name}={value})"
                )
            grid.setdefault(variable, set()).add(bound)
        if len(grid) > _MAX_DIMENSIONS or math.prod(len(bounds) + 1 for bounds in grid.values()) > _MAX_RECTANGLES:
            raise TooLargeError(
                f"A question can bound {_MAX_DIMENSIONS} unobserved variables, in up to {_MAX_RECTANGLES:,} "
                "combinations of intervals; for more, count the rows of `sample`"
            )
        root = posterior.root[list(grid)] / posterior.sds[list(grid), None]
        # Columns of zeros keep the factor square when there are fewer noise terms than variables.
        self._cholesky = to_cholesky(np.hstack([root, np.zeros((len(grid), len(grid)))])).tolist()
        self._rectangles: list[list[_Interval]] = []
        for intervals in product(*(pairwise([-math.inf, *sorted(bounds), math.inf]) for bounds in grid.values())):
            cell = dict(zip(grid, intervals, strict=True))
            if evaluate_event(AllOf(tuple(events)), partial(self._holds_in, cell)):
                z_scores = [((a - means[v]) / sds[v], (b - means[v]) / sds[v]) for v, (a, b) in cell.items()]
                self._rectangles.append(z_scores)

    @property
    def is_empty(self) -> bool:
        return not self._rectangles

    def integrate(self, function: _Function | None = None) -> float:
        """Return the region's probability, or the integral over it of `function` times the density."""
        return math.fsum(_integrate_rectangle(rectangle, self._cholesky, function) for rectangle in self._rectangles)

    def _holds_in(self, cell: dict[int, _Interval], relation: Relation) -> bool:
        if relation in self._facts:
            return self._facts[relation]
        variable, bound = self._bounds[relation]
        if variable in cell:
            return (cell[variable][0] >= bound) == relation.sign.startswith(">")
        if math.isclose(self._means[variable], bound, rel_tol=1e-15):  # so that 0.1 + 0.2 equals 0.3
            return relation.sign in ("=", "<=", ">=")
        return relation.sign in (("<", "<=", "!=") if self._means[variable] < bound else (">", ">=", "!="))


def _integrate_rectangle(
    rectangle: Sequence[_Interval], cholesky: Sequence[Sequence[float]], function: _Function | None = None
) -> float:
    """Return P(cholesky @ z in rectangle) for standard normal z, weighted by `function(z[0])` if that is given."""
    if not rectangle:
        return 1.0
    (low, high), *inner = rectangle
    sd = max(cholesky[0][0], _MIN_SD)
    low, high = max(low / sd, -_MAX_Z), min(high / sd, _MAX_Z)
    if low >= high:
        return 0.0
    if not inner and function is None:
        return _integrate_standard_normal(low, high)
    slopes, inner_cholesky = [row[0] for row in cholesky[1:]], [row[1:] for row in cholesky[1:]]

    def integrand(z: float) -> float:
        shifted = [(a - slope * z, b - slope * z) for (a, b), slope in zip(inner, slopes, strict=True)]
        density = math.exp(-z * z / 2) * _integrate_rectangle(shifted, inner_cholesky)
        return density if function is None else density * function(z)

    # A highly correlated variable enters and leaves its interval almost in a step, which quadrature could miss.
    points = set(_BREAKPOINTS)
    for interval, slope, row in zip(inner, slopes, inner_cholesky, strict=True):
        if slope:
            points |= {(end + z * math.hypot(*row)) / slope for end in interval for z in _BREAKPOINTS}
    inside = sorted(point for point in points if low < point < high)
    area, *_ = quad(integrand, low, high, points=inside or None, epsabs=0, epsrel=1e-10, limit=100, full_output=True)
    return area / math.sqrt(2 * math.pi)


def _integrate_standard_normal(low: float, high: float) -> float:
    """Return Φ(high) - Φ(low), by erfc in a tail and erf near 0, so that a small probability keeps its digits."""
    if high < -low:
        low, high = -high, -low
    if low < 1:
        return (math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2))) / 2
    return (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2))) / 2
