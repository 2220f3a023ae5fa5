"""Weighted least squares for one conditional linear Gaussian node, from sufficient statistics: the M-step of EM."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayeswork.gaussian.arc_reversal import label_rows
from bayeswork.gaussian.nodes import GaussianCPD

# A smaller sd, as a share of the variable's own, fits a constant group more closely, but turns rounding into evidence.
MIN_SD_SHARE = 1e-6
_MIN_VARIANCE = 1e-20  # as a share of the variable's own: a smaller residual may be the rounding error of the means
_RANK_TOLERANCE = 1e-13  # a direction with a smaller share of the variance is collinearity; less would trust rounding


class Statistics(NamedTuple):
    """The (expected) sufficient statistics of a node, for groups of cases that share their discrete parents' states.

    A group may be a single case. The values are the node's numeric parents, in order, and then the node itself.

    Attributes
    ----------
    codes
        The states of the node's `discrete_parents`, of shape (groups, discrete parents).
    counts
        The weight of each group.
    means
        Of shape (groups, values).
    scatters
        Σ weight · E[(x - mean)(x - mean)ᵀ], about each group's own mean, summed over the groups in each row of the CPD.
        Its shape is (rows, values, values).
    """

    codes: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    scatters: np.ndarray

    def select(self, columns: list[int]) -> "Statistics":
        """Return the statistics of some of the values."""
        return self._replace(means=self.means[:, columns], scatters=self.scatters[:, columns][..., columns])


def summarise_cases(cpd: GaussianCPD, codes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Statistics:
    """Sum weighted cases whose discrete parents are known. `codes` and `values` have a row for each case."""
    groups, cases = label_rows(codes.T, len(values)), np.arange(len(values))
    counts = np.bincount(groups, weights)
    shares = weights / np.where(counts > 0, counts, 1)[groups]
    means = sparse.csc_array((shares, groups, np.arange(len(values) + 1))) @ values
    first = np.empty(len(counts), np.intp)
    first[groups] = cases
    deviations, rows = (values - means[groups]) * np.sqrt(weights)[:, None], cpd.find_rows(codes)
    scatters = np.array([block.T @ block for block in _split_by_row(deviations, rows, len(cpd.sds))])
    return Statistics(codes[first], counts, means, scatters)


def _split_by_row(lines: np.ndarray, rows: np.ndarray, n_rows: int) -> list[np.ndarray]:
    if n_rows == 1:
        return [lines]
    return np.split(lines[np.argsort(rows, kind="stable")], np.cumsum(np.bincount(rows, minlength=n_rows))[:-1])


def fit_cpd(cpd: GaussianCPD, statistics: Statistics, penalties: Mapping[int, float] = {}) -> GaussianCPD:
    """Return the parameters that maximise the expected log-likelihood. A row of the CPD with no cases is unchanged.

    Where rows share a coefficient but not their sd, this is one conditional step from the sds of `cpd`, as in ECM.
    `penalties` shrink the shifts of some parents, as if each state had so many more cases with an average shift.
    """
    codes, counts, means, scatters = statistics
    if not counts.sum():
        return cpd
    # Standardise, so that no unit or offset affects which columns count as collinear.
    centre = counts @ means / counts.sum()
    scale = np.sqrt((counts @ (means - centre) ** 2 + scatters.sum(axis=0).diagonal()) / counts.sum())
    scale = np.where(scale > 1e-14 * np.abs(centre), scale, np.where(centre == 0, 1, np.abs(centre)))
    if cpd.is_shared[0]:  # centring a parent with a slope for each row would give each row an intercept too
        centre[:-1] *= cpd.is_shared[1:-1] | (len(cpd.sds) == 1)
    rows, scaled = cpd.find_rows(codes), (means - centre) / scale
    eigenvalues, eigenvectors = np.linalg.eigh(scatters / np.outer(scale, scale))
    roots = (eigenvectors * np.sqrt(eigenvalues.clip(0))[:, None]).swapaxes(1, 2)
    row_counts = np.bincount(rows, counts, len(cpd.sds))
    coefficients, shifts = _solve(cpd, statistics._replace(means=scaled), roots, row_counts, penalties)

    fitted = cpd._replace(shifts=shifts)
    contrasts = np.column_stack([-coefficients[:, 1:], np.ones(len(coefficients))])
    residuals = (scaled * contrasts[rows]).sum(axis=1) - coefficients[rows, 0] - fitted.sum_shifts(codes)
    squares = np.bincount(rows, counts * residuals**2, len(cpd.sds)) + ((roots @ contrasts[..., None]) ** 2).sum((1, 2))
    if cpd.is_shared[-1]:
        variances = np.full(len(squares), squares.sum() / counts.sum())
    else:
        variances = squares / np.where(row_counts > 0, row_counts, 1)
    # A small sd may be real, as when the groups lie far apart. Only one that could be rounding error is raised.
    spreads = (roots[..., -1] ** 2).sum(axis=1) / np.where(row_counts > 0, row_counts, 1)
    is_real = variances > np.maximum(MIN_SD_SHARE**2 * (spreads.max() if cpd.is_shared[-1] else spreads), _MIN_VARIANCE)
    sds = np.where(is_real, np.sqrt(variances), np.sqrt(variances).clip(MIN_SD_SHARE))
    slopes = coefficients[:, 1:] * scale[-1] / scale[:-1]
    intercepts = centre[-1] + coefficients[:, 0] * scale[-1] - slopes @ centre[:-1]
    table = np.column_stack([intercepts, slopes, sds * scale[-1]])
    table = np.where((row_counts > 0)[:, None] | cpd.is_shared, table, np.column_stack([cpd.coefficients, cpd.sds]))
    shifts = {axis: values * scale[-1] for axis, values in shifts.items()}
    return cpd._replace(coefficients=table[:, :-1], sds=table[:, -1], shifts=shifts)


def _solve(
    cpd: GaussianCPD, statistics: Statistics, roots: np.ndarray, row_counts: np.ndarray, penalties: Mapping[int, float]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Return the coefficients and the shifts, by the normal equations. Each parent's shifts average 0."""
    codes, counts, means, _ = statistics
    (n_rows, width), rows = cpd.coefficients.shape, cpd.find_rows(codes)
    is_separable = n_rows == 1 or not (cpd.shifts or cpd.is_shared[:-1].any())
    precisions = (
        np.ones(n_rows) if is_separable or not cpd.sds.all() else (cpd.sds[row_counts > 0].min() / cpd.sds) ** 2
    )
    counts, terms = counts * precisions[rows], np.column_stack([np.ones(len(means)), means])
    # For each row of the CPD, the cross products of [constant, parents, node].
    products = np.array([block.T @ block for block in _split_by_row(terms * np.sqrt(counts)[:, None], rows, n_rows)])
    products[:, 1:, 1:] += roots.swapaxes(1, 2) @ roots * precisions[:, None, None]
    if is_separable and not cpd.shifts:
        return _solve_normal_equations(products[:, :-1, :-1], products[:, :-1, -1]), {}

    # The unknowns are the coefficients, each once or once for each row, and then the shifts.
    widths = [*np.where(cpd.is_shared[:-1], 1, n_rows), *map(len, cpd.shifts.values())]
    starts, size = np.cumsum(widths) - widths, sum(widths)
    columns = starts[:width] + np.arange(n_rows)[:, None] * ~cpd.is_shared[:-1]
    gram, totals, weights = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    np.add.at(gram, (columns[..., None], columns[:, None]), products[:, :-1, :-1])
    np.add.at(totals, columns, products[:, :-1, -1])
    np.add.at(weights, columns, products[:, :1, 0].repeat(width, axis=1))
    spans = {axis: start + np.arange(cpd.sizes[axis]) for axis, start in zip(cpd.shifts, starts[width:], strict=True)}
    for axis, span in spans.items():
        n_states, states = len(span), codes[:, axis].astype(np.intp)
        membership = sparse.csc_array(
            (counts, states * n_rows + rows, np.arange(len(rows) + 1)), (n_states * n_rows, len(rows))
        )
        sums = (membership @ terms).reshape(n_states, n_rows, -1)
        np.add.at(gram, (span[:, None, None], columns), sums[..., :-1])
        totals[span], weights[span] = sums[..., -1].sum(axis=1), sums[..., 0].sum(axis=1)
        for other, others in spans.items():
            if others[0] <= span[0]:
                pairs = np.bincount(states * len(others) + codes[:, other], counts, n_states * len(others))
                gram[span[:, None], others] = pairs.reshape(n_states, -1)
        gram[span, span] += penalties.get(axis, 0)
    scales = np.sqrt(np.where(weights > 0, weights, 1))  # so that a rare state is not mistaken for collinearity
    solution = _solve_normal_equations(gram / np.outer(scales, scales), totals / scales) / scales
    coefficients, shifts = solution[columns], {}
    for axis, span in spans.items():
        average = weights[span] @ solution[span] / weights[span].sum()
        shifts[axis] = np.where(weights[span] > 0, solution[span] - average, 0)
        coefficients[:, 0] += average
    return coefficients, shifts


def _solve_normal_equations(gram: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the solution of least norm, for one system or a stack. Only the lower triangle of `gram` is read."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_kept = eigenvalues > _RANK_TOLERANCE * eigenvalues[..., -1:]
    components = (totals[..., None, :] @ eigenvectors)[..., 0, :] / np.where(is_kept, eigenvalues, np.inf)
    return (eigenvectors @ components[..., None])[..., 0]
