"""Fitting linear Gaussian equations to rows that have weights or blanks, which pgmpy does not take."""

import math
from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from bayeswork.gaussian import arc_reversal
from bayeswork.gaussian.model import Equations
from bayeswork.gaussian.regions import upper_root
from bayeswork.inference.em import Stopping

LEAST_SD = 1e-12  # of a column's width: what is left of an exact relation is rounding error


class Measures(NamedTuple):
    """Rows of numbers near 1 in size, with NaN for a blank, and how many cases each stands for."""

    values: np.ndarray
    row_weights: np.ndarray

    @property
    def n_cases(self) -> float:
        return float(self.row_weights.sum())

    @property
    def has_blanks(self) -> bool:
        return bool(np.isnan(self.values).any())

    @property
    def is_plain(self) -> bool:
        return not self.has_blanks and bool((self.row_weights == 1).all())

    def reweighted(self, weights: np.ndarray) -> "Measures":
        return Measures(self.values[weights > 0], weights[weights > 0])

    def distinct(self) -> "Measures":
        """Each different row once, in order of value, weighted by how often it occurs."""
        keys = np.nan_to_num(self.values, nan=np.inf)
        _, first, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return Measures(self.values[first], np.bincount(groups, self.row_weights))

    def together(self) -> np.ndarray:
        """How many cases observe each pair of variables."""
        seen = ~np.isnan(self.values)
        return (seen.T * self.row_weights) @ seen


class Scatter(NamedTuple):
    """The means, and a square root of the covariance, which keeps twice the digits: it is `root.T @ root`."""

    means: np.ndarray
    root: np.ndarray

    @classmethod
    def of(cls, rows: Measures, doubt: Sequence[np.ndarray] = ()) -> "Scatter":
        """`doubt` holds roots of what filled-in cells would add to the sums of squares."""
        means = rows.row_weights @ rows.values / rows.n_cases
        deviations = (rows.values - means) * np.sqrt(rows.row_weights)[:, None]
        return cls(means, upper_root(np.vstack([deviations, *doubt])) / math.sqrt(rows.n_cases))

    def regression(self, child: int, parents: Sequence[int]) -> tuple[np.ndarray, float]:
        """The slopes of least squares, and the sd of what they leave."""
        causes, effect = self.root[:, list(parents)], self.root[:, child]
        slopes = np.linalg.lstsq(causes, effect, rcond=LEAST_SD)[0]
        return slopes, max(float(np.linalg.norm(effect - causes @ slopes)), LEAST_SD)

    def equations(self, parents: Sequence[Sequence[int]]) -> Equations:
        slopes, sds = np.zeros((len(parents), len(parents))), np.zeros(len(parents))
        for child, own in enumerate(parents):
            slopes[child, list(own)], sds[child] = self.regression(child, own)
        order = np.array(list(TopologicalSorter(dict(enumerate(parents))).static_order()))
        return Equations(self.means - slopes @ self.means, slopes, sds, order)


class GaussianFit(NamedTuple):
    """The `scatter` that the rows are expected to have, and their log-likelihood at each step of EM."""

    scatter: Scatter
    objective: list[float]
    converged: bool


def most_likely(
    rows: Measures,
    parents: Sequence[Sequence[int]],
    stopping: Stopping,
    progress: Callable[[str], object] = str,
    start: Scatter | None = None,
) -> GaussianFit:
    """The scatter whose regressions make the rows most likely under this graph. Blanks need EM."""
    if not rows.has_blanks:
        return GaussianFit(Scatter.of(rows), [], converged=True)
    n_variables = len(parents)
    # Independent columns of ample width, since filled-in zeros could tie columns more closely than the data do.
    scatter = start or Scatter(np.zeros(n_variables), np.eye(n_variables) / 2)
    batches = list(arc_reversal.patterns_of(rows.values, scatter.equations(parents).order))
    objective: list[float] = []
    for step in range(1, stopping.max_iter + 1):
        scatter, log_likelihood = _expected(rows, batches, scatter.equations(parents))
        objective.append(log_likelihood)
        progress(f"EM step {step}")
        if step > 2 and objective[-1] - objective[-3] < stopping.tolerance * rows.n_cases:
            return GaussianFit(scatter, objective, converged=True)
    return GaussianFit(scatter, objective, converged=False)


def _expected(rows: Measures, batches: list[arc_reversal.Patterns], equations: Equations) -> tuple[Scatter, float]:
    filled, doubt, log_likelihood = rows.values.copy(), [], 0.0
    for patterns in batches:
        found = arc_reversal.conditionals(equations, rows.values, patterns)
        weights = rows.row_weights[patterns.rows] * patterns.is_first
        log_likelihood += float((weights * found.log_densities).sum())
        filled[patterns.rows[..., None], patterns.hidden[:, None]] = found.means
        roots = np.zeros((*patterns.hidden.shape, filled.shape[1]))
        weighted = found.roots.swapaxes(1, 2) * np.sqrt(weights.sum(axis=1))[:, None, None]
        np.put_along_axis(roots, patterns.hidden[:, None], weighted, axis=2)
        doubt.append(upper_root(roots.reshape(-1, filled.shape[1])))
    return Scatter.of(Measures(filled, rows.row_weights), doubt), log_likelihood
