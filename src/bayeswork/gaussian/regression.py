"""Weighted least squares for one conditional linear Gaussian node, from sufficient statistics: the M-step of EM."""

from typing import NamedTuple

import numpy as np

from bayeswork.gaussian.nodes import GaussianCPD, list_configurations

# A smaller sd, as a share of the variable's own, fits a constant group more closely, but turns rounding into evidence.
MIN_SD_SHARE = 1e-6
_RANK_TOLERANCE = 1e-7  # columns that agree this closely are collinear; a scatter matrix holds no more digits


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


def collect_statistics(
    cpd: GaussianCPD, values: np.ndarray, weights: np.ndarray, covariances: np.ndarray | None = None
) -> Statistics:
    """Sum cases whose discrete parents are uncertain.

    `values` has shape (cases, values), with no NaN, and `weights` has shape (cases, *cpd.sizes). If the values are
    posterior means, `covariances` has their posterior covariances, of shape (cases, values, values).
    """
    codes = list_configurations(cpd.sizes)
    weights = weights.reshape(len(values), len(codes))
    counts = weights.sum(axis=0)
    means = weights.T @ values / np.where(counts > 0, counts, 1)[:, None]
    scatters = np.zeros((len(cpd.sds), values.shape[1], values.shape[1]))
    for row, mean, column in zip(cpd.find_rows(codes), means, weights.T, strict=True):
        deviations = values - mean
        scatters[row] += (deviations.T * column) @ deviations
        if covariances is not None:
            scatters[row] += np.tensordot(column, covariances, 1)
    return Statistics(codes, counts, means, scatters)


def fit_cpd(cpd: GaussianCPD, statistics: Statistics) -> GaussianCPD:
    """Return the parameters that maximise the expected log-likelihood. A row of the CPD with no cases is unchanged.

    Where rows share a coefficient but not their sd, this is one conditional step from the sds of `cpd`, as in ECM.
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
    coefficients, shifts = _solve(cpd, statistics._replace(means=scaled), roots, row_counts > 0)

    fitted = cpd._replace(shifts=shifts)
    contrasts = np.column_stack([-coefficients[:, 1:], np.ones(len(coefficients))])
    residuals = (scaled * contrasts[rows]).sum(axis=1) - coefficients[rows, 0] - fitted.sum_shifts(codes)
    squares = np.bincount(rows, counts * residuals**2, len(cpd.sds)) + ((roots @ contrasts[..., None]) ** 2).sum((1, 2))
    if cpd.is_shared[-1]:
        variances = np.full(len(squares), squares.sum() / counts.sum())
    else:
        variances = squares / np.where(row_counts > 0, row_counts, 1)
    slopes = coefficients[:, 1:] * scale[-1] / scale[:-1]
    intercepts = centre[-1] + coefficients[:, 0] * scale[-1] - slopes @ centre[:-1]
    table = np.column_stack([intercepts, slopes, np.sqrt(variances).clip(MIN_SD_SHARE) * scale[-1]])
    table = np.where((row_counts > 0)[:, None] | cpd.is_shared, table, np.column_stack([cpd.coefficients, cpd.sds]))
    shifts = {axis: values * scale[-1] for axis, values in shifts.items()}
    return cpd._replace(coefficients=table[:, :-1], sds=table[:, -1], shifts=shifts)


def _solve(
    cpd: GaussianCPD, statistics: Statistics, roots: np.ndarray, has_cases: np.ndarray
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Return the coefficients and the shifts. Each parent's shifts average 0 over the cases."""
    codes, counts, means, _ = statistics
    (n_rows, width), rows = cpd.coefficients.shape, cpd.find_rows(codes)
    # Each line is [constant, parents, node]: one for each group's mean, and then the square roots of the scatters.
    lines = np.column_stack([np.ones(len(means)), means]) * np.sqrt(counts)[:, None]
    lines = np.vstack([lines, np.insert(roots.reshape(-1, width), 0, 0, axis=1)])
    line_rows = np.concatenate([rows, np.arange(n_rows).repeat(width)])
    if not cpd.shifts and not cpd.is_shared[:-1].any():
        blocks = np.split(lines[np.argsort(line_rows, kind="stable")], np.cumsum(np.bincount(line_rows))[:-1])
        return np.array([_solve_least_squares(block[:, :-1], block[:, -1]) for block in blocks]), {}

    widths = np.where(cpd.is_shared[:-1], 1, n_rows)
    columns = np.cumsum(widths) - widths + np.arange(n_rows)[:, None] * ~cpd.is_shared[:-1]
    design = np.zeros((len(lines), widths.sum() + sum(map(len, cpd.shifts.values()))))
    np.put_along_axis(design, columns[line_rows], lines[:, :-1], axis=1)
    start, spans = widths.sum(), {}
    for axis, values in cpd.shifts.items():
        design[np.arange(len(codes)), start + codes[:, axis]] = np.sqrt(counts)
        spans[axis], start = slice(start, start + len(values)), start + len(values)
    precisions = np.ones(n_rows) if not cpd.sds.all() else cpd.sds[has_cases].min() / cpd.sds
    solution = _solve_least_squares(design * precisions[line_rows, None], lines[:, -1] * precisions[line_rows])
    coefficients, shifts = solution[columns], {}
    for axis, span in spans.items():
        state_counts = np.bincount(codes[:, axis], counts, cpd.sizes[axis])
        average = state_counts @ solution[span] / counts.sum()
        shifts[axis] = np.where(state_counts > 0, solution[span] - average, 0)
        coefficients[:, 0] += average
    return coefficients, shifts


def _solve_least_squares(design: np.ndarray, response: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(design, response, rcond=_RANK_TOLERANCE)[0]
