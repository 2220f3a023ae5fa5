"""Parameter learning for linear Gaussian networks: least squares, and EM for missing values.

pgmpy fits the data unless they have weights, missing values or nearly collinear parents. Those are fitted here, from
the sufficient statistics. Columns are centred and scaled first, so that no unit or offset affects the result.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import ModelError
from bayeswork.core.labels import Name
from bayeswork.core.pgmpy_api import LinearGaussianBayesianNetwork
from bayeswork.gaussian.arc_reversal import Equations, PatternBatch, ReversedEquations, batch_patterns
from bayeswork.gaussian.model import read_pgmpy_nodes
from bayeswork.gaussian.nodes import GaussianNode
from bayeswork.inference.em import StoppingRule
from bayeswork.network.model import Model

MIN_SD = 1e-12  # in scaled units: a smaller residual is the rounding error of an exact relation
_MAX_CONDITION_NUMBER = 1e5  # a safe margin below 1e6, where pgmpy's regression treats the parents as collinear


class GaussianData(NamedTuple):
    """Scaled values of shape (rows, variables), with NaN where one is missing, and the weight of each row."""

    values: np.ndarray
    row_weights: np.ndarray

    @property
    def n_cases(self) -> float:
        return float(self.row_weights.sum())

    @property
    def has_missing(self) -> bool:
        return bool(np.isnan(self.values).any())

    def reweight(self, weights: np.ndarray) -> "GaussianData":
        return GaussianData(self.values[weights > 0], weights[weights > 0])

    def merge_duplicates(self) -> "GaussianData":
        """Return the distinct rows, sorted by value, each with the total weight of its copies."""
        keys = np.nan_to_num(self.values, nan=np.inf)
        _, first, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return GaussianData(self.values[first], np.bincount(groups.ravel(), self.row_weights))

    def count_pairs(self) -> np.ndarray:
        """Count the cases that observe each pair of variables and, on the diagonal, each variable."""
        is_observed = ~np.isnan(self.values)
        return (is_observed.T * self.row_weights) @ is_observed


class Scaling(NamedTuple):
    """The transformation (x - centre) / scale of each column."""

    centres: np.ndarray
    scales: np.ndarray


class Moments(NamedTuple):
    """The means, and the covariance as `root.T @ root`. The square root keeps twice as many digits."""

    means: np.ndarray
    root: np.ndarray

    @classmethod
    def from_data(cls, data: GaussianData, imputation_roots: Sequence[np.ndarray] = ()) -> "Moments":
        """Return the moments of complete data, adding the conditional covariances of any imputed values."""
        means = data.row_weights @ data.values / data.n_cases
        deviations = (data.values - means) * np.sqrt(data.row_weights)[:, None]
        return cls(means, _compress_root(np.vstack([deviations, *imputation_roots])) / math.sqrt(data.n_cases))

    def regress(self, child: int, parents: Sequence[int]) -> tuple[np.ndarray, float]:
        """Return the least-squares slopes and the residual standard deviation."""
        design, response = self.root[:, list(parents)], self.root[:, child]
        slopes = np.linalg.lstsq(design, response, rcond=MIN_SD)[0]
        return slopes, max(float(np.linalg.norm(response - design @ slopes)), MIN_SD)

    def fit_equations(self, parent_lists: Sequence[Sequence[int]]) -> Equations:
        """Regress each variable on its parents, which is the M-step."""
        n_variables = len(parent_lists)
        slopes, sds = np.zeros((n_variables, n_variables)), np.zeros(n_variables)
        for child, parents in enumerate(parent_lists):
            slopes[child, list(parents)], sds[child] = self.regress(child, parents)
        order = np.array(list(TopologicalSorter(dict(enumerate(parent_lists))).static_order()))
        return Equations(self.means - slopes @ self.means, slopes, sds, order)


class GaussianEstimate(NamedTuple):
    """The expected moments of the data, and the log-likelihood at each step of EM."""

    moments: Moments
    objective: list[float]
    converged: bool


def scale_columns(values: np.ndarray, weights: np.ndarray | None) -> tuple[GaussianData, Scaling]:
    """Centre each column and scale it into [-1, 1], in place, and drop the rows that have no value."""
    centres = np.nanmean(values, axis=0)
    values -= centres
    scales = np.nanmax(np.abs(values), axis=0)
    values /= scales
    has_value = ~np.isnan(values).all(axis=1)
    weights = np.ones(len(values)) if weights is None else weights
    return GaussianData(values[has_value], weights[has_value]), Scaling(centres, scales)


def fit_gaussian(
    graph: Model, data: GaussianData, scaling: Scaling, stopping: StoppingRule, progress: Callable[[str], object]
) -> tuple[list[GaussianNode], GaussianEstimate]:
    """Return the fitted nodes and the estimate, with the nodes and the objective in the original units."""
    check_enough_cases(graph.names, graph.parents, data)
    estimate = estimate_moments(data, graph.parents, stopping, progress)
    nodes = [_unscale(node, graph, scaling) for node in _fit_scaled_nodes(graph, data, estimate.moments)]
    log_jacobian = float(data.count_pairs().diagonal() @ np.log(scaling.scales))
    return nodes, estimate._replace(objective=[value - log_jacobian for value in estimate.objective])


def estimate_moments(
    data: GaussianData,
    parent_lists: Sequence[Sequence[int]],
    stopping: StoppingRule,
    progress: Callable[[str], object] = str,
    start: Moments | None = None,
) -> GaussianEstimate:
    """Return the moments whose regressions maximise the likelihood of the graph, by EM if values are missing."""
    if not data.has_missing:
        return GaussianEstimate(Moments.from_data(data), [], converged=True)
    n_variables = len(parent_lists)
    # Start from wide, independent variables: imputing the means could overstate the correlations.
    moments = start or Moments(np.zeros(n_variables), np.eye(n_variables) / 2)
    batches = list(batch_patterns(data.values, moments.fit_equations(parent_lists).order))
    objective: list[float] = []
    for step in range(1, stopping.max_iter + 1):
        moments, log_likelihood = _e_step(data, batches, moments.fit_equations(parent_lists))
        objective.append(log_likelihood)
        progress(f"EM step {step}")
        if step > 2 and objective[-1] - objective[-3] < stopping.tolerance * data.n_cases:
            return GaussianEstimate(moments, objective, converged=True)
    return GaussianEstimate(moments, objective, converged=False)


def _e_step(data: GaussianData, batches: list[PatternBatch], equations: Equations) -> tuple[Moments, float]:
    """Return the expected moments and the log-likelihood, conditioning once for each pattern of missing values."""
    imputed, imputation_roots, log_likelihood = data.values.copy(), [], 0.0
    for batch in batches:
        conditioned = ReversedEquations(equations, data.values, batch)
        weights = data.row_weights[batch.rows] * ~batch.is_padding
        log_likelihood += float((weights * conditioned.compute_log_densities()).sum())
        imputed[batch.rows[..., None], batch.hidden[:, None]], hidden_roots = conditioned.solve_posterior()
        roots = np.zeros((*batch.hidden.shape, imputed.shape[1]))
        weighted = hidden_roots.swapaxes(1, 2) * np.sqrt(weights.sum(axis=1))[:, None, None]
        np.put_along_axis(roots, batch.hidden[:, None], weighted, axis=2)
        imputation_roots.append(_compress_root(roots.reshape(-1, imputed.shape[1])))
    return Moments.from_data(GaussianData(imputed, data.row_weights), imputation_roots), log_likelihood


def _compress_root(root: np.ndarray) -> np.ndarray:
    """Return the R of a QR decomposition, which has the same `root.T @ root` and no more rows than columns."""
    return np.asarray(np.linalg.qr(root, mode="r"))


def check_enough_cases(names: Sequence[Name], parent_lists: Sequence[Sequence[int]], data: GaussianData) -> None:
    """Refuse an equation or a slope that the data cannot determine."""
    pair_counts = data.count_pairs()
    for child, (name, parents) in enumerate(zip(names, parent_lists, strict=True)):
        if pair_counts[child, child] <= len(parents) + 1:
            raise ModelError(
                f"The equation of {name} needs over {len(parents) + 1} cases with a value for {name}, "
                f"and there are {pair_counts[child, child]:.10g}"
            )
        for parent in parents:
            if pair_counts[child, parent] <= 1:
                raise ModelError(f"Too few cases have both {names[parent]} and {name} to estimate the slope")


def _fit_scaled_nodes(graph: Model, data: GaussianData, moments: Moments) -> list[GaussianNode]:
    """Return nodes named by position. Each variance is the unbiased one, for the cases that observe its variable."""
    designs = (moments.root[:, list(parents)] for parents in graph.parents if parents)
    suits_pgmpy = not data.has_missing and (data.row_weights == 1).all()
    if suits_pgmpy and all(np.linalg.cond(design) < _MAX_CONDITION_NUMBER for design in designs):
        return _fit_with_pgmpy(data.values, graph.parents)
    equations, n_observed = moments.fit_equations(graph.parents), data.count_pairs().diagonal()
    degrees_of_freedom = n_observed - 1 - np.array([len(parents) for parents in graph.parents])
    sds = equations.sds * np.sqrt(n_observed / degrees_of_freedom)
    return [
        GaussianNode(child, equations.intercepts[child], sds[child], {p: equations.slopes[child, p] for p in parents})
        for child, parents in enumerate(graph.parents)
    ]


def _fit_with_pgmpy(values: np.ndarray, parent_lists: Sequence[Sequence[int]]) -> list[GaussianNode]:
    network = LinearGaussianBayesianNetwork()
    network.add_nodes_from(range(len(parent_lists)))
    network.add_edges_from([(parent, child) for child, parents in enumerate(parent_lists) for parent in parents])
    with warnings.catch_warnings(action="ignore"):
        return read_pgmpy_nodes(network.fit(pd.DataFrame(values)))


def _unscale(node: GaussianNode, graph: Model, scaling: Scaling) -> GaussianNode:
    child, (centres, scales) = int(node.name), scaling
    slopes = {parent: node.parents[parent] * scales[child] / scales[parent] for parent in graph.parents[child]}
    intercept = centres[child] - sum(slope * centres[parent] for parent, slope in slopes.items())
    return GaussianNode(
        graph.names[child],
        intercept + node.intercept * scales[child],
        max(node.sd, MIN_SD) * scales[child],
        {graph.names[parent]: slope for parent, slope in slopes.items()},
    )
