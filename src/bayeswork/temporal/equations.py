"""The conditional linear Gaussian equations of a time slice: as matrices, and fitted from expected moments.

Variables are numbered as in the two-slice network, where n + v is variable v at the step before.
"""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from bayeswork.gaussian.nodes import GaussianCPD
from bayeswork.gaussian.regression import Statistics, fit_cpd
from bayeswork.inference.elimination import Scope


class GaussianFamily(NamedTuple):
    """A Gaussian variable's CPD, with its numeric `parents` and its `discrete_parents`."""

    cpd: GaussianCPD
    parents: Scope
    discrete_parents: Scope

    def select(self, codes: Mapping[int, Any], n_cases: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the intercept, the slopes and the sd in each case, given the discrete parents' codes."""
        stacked = np.empty((n_cases, len(self.discrete_parents)), np.intp)
        for axis, parent in enumerate(self.discrete_parents):
            stacked[:, axis] = codes[parent]
        rows = self.cpd.find_rows(stacked)
        coefficients = self.cpd.coefficients[rows]
        return coefficients[:, 0] + self.cpd.sum_shifts(stacked), coefficients[:, 1:], self.cpd.sds[rows]


Families = dict[int, GaussianFamily]


class Matrices(NamedTuple):
    """x = intercepts + slopes @ x + lagged @ x_before + sds * noise, with a first axis over cases."""

    intercepts: np.ndarray
    slopes: np.ndarray
    lagged: np.ndarray
    sds: np.ndarray

    def solve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the reduced form x = offsets + transition @ x_before + root @ noise."""
        # The slopes are nilpotent, so (I - slopes)⁻¹ is a finite series. Summing it, unlike pivoting, keeps its zeros.
        inverse, power = np.eye(self.sds.shape[-1]) + self.slopes, self.slopes
        while (power := power @ power).any():
            inverse = inverse + inverse @ power
        return (inverse @ self.intercepts[..., None])[..., 0], inverse @ self.lagged, inverse * self.sds[:, None]


def build_matrices(families: Families, variables: Scope, n: int, codes: Mapping[int, Any], n_cases: int) -> Matrices:
    """Return the equations of the `variables`, which include their own ancestors, given the discrete codes."""
    size = len(variables)
    columns = {member: column for column, member in enumerate([*variables, *(n + v for v in variables)])}
    intercepts, sds = np.empty((2, n_cases, size))
    slopes = np.zeros((n_cases, size, 2 * size))
    for row, variable in enumerate(variables):
        family = families[variable]
        parents = [columns[parent] for parent in family.parents]
        intercepts[:, row], slopes[:, row, parents], sds[:, row] = family.select(codes, n_cases)
    return Matrices(intercepts, slopes[..., :size], slopes[..., size:], sds)


def sort_topologically(families: Families) -> list[int]:
    graph = {variable: [p for p in family.parents if p in families] for variable, family in families.items()}
    return list(TopologicalSorter(graph).static_order())


class StepMoments(NamedTuple):
    """The expected moments of some `members`, over the steps that have these discrete codes.

    The steps are in one or more groups, which have `counts` and `means`. `scatter` is about each group's own mean.
    """

    is_initial: bool
    codes: Mapping[int, int]
    members: Scope
    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray


def fit_family(
    variable: int, family: GaussianFamily, groups: Sequence[StepMoments], unit_parents: Scope
) -> GaussianCPD:
    """Return the CPD of weighted least squares. A row with too few cases to leave a residual is unchanged.

    The slopes on the `unit_parents` stay 1, and beside them an intercept of 0 stays 0.
    """
    cpd, members = family.cpd, [*family.parents, variable]
    min_cases = len(members) + 0.5
    if sum(group.counts.sum() for group in groups) < min_cases:
        return cpd
    codes = np.array([[group.codes[parent] for parent in family.discrete_parents] for group in groups], np.intp)
    means, scatters = [], np.zeros((len(cpd.sds), len(members), len(members)))
    for row, group in zip(cpd.find_rows(codes), groups, strict=True):
        columns = list(map(group.members.index, members))
        means.append(group.means[:, columns])
        scatters[row] += group.scatter[np.ix_(columns, columns)]
    codes, counts = codes.repeat(list(map(len, means)), axis=0), np.concatenate([group.counts for group in groups])
    statistics = Statistics(codes, counts, np.vstack(means), scatters)
    if unit_parents:
        return _fit_beside_unit_slopes(cpd, statistics, np.isin(family.parents, unit_parents))
    fitted = fit_cpd(cpd, statistics)
    stays = (np.bincount(cpd.find_rows(codes), counts, len(cpd.sds)) < min_cases)[:, None] & ~cpd.is_shared
    coefficients = np.where(stays[:, :-1], cpd.coefficients, fitted.coefficients)
    return fitted._replace(coefficients=coefficients, sds=np.where(stays[:, -1], cpd.sds, fitted.sds))


def _fit_beside_unit_slopes(cpd: GaussianCPD, statistics: Statistics, is_unit: np.ndarray) -> GaussianCPD:
    """Fit the node, less the parents whose slope is 1, on the others. It has no discrete parents."""
    codes, counts, means, scatters = statistics
    contrasts = np.vstack([np.eye(len(is_unit) + 1)[:-1][~is_unit], np.append(-1.0 * is_unit, 1)])
    means, scatters = means @ contrasts.T, contrasts @ scatters @ contrasts.T
    has_intercept = cpd.coefficients[0, 0] != 0
    scatters[:, -1, -1] = scatters[:, -1, -1].clip(0)  # rounding can leave a vanishing variance below 0
    if not has_intercept:  # with a mirror image of every case, the best line passes through the origin
        codes, counts, means = np.vstack([codes, codes]), np.tile(counts / 2, 2), np.vstack([means, -means])
    is_free = np.append(True, ~is_unit)
    reduced = cpd._replace(coefficients=cpd.coefficients[:, is_free], is_shared=np.ones(is_free.sum() + 1, bool))
    fitted, coefficients = fit_cpd(reduced, Statistics(codes, counts, means, scatters)), np.ones(cpd.coefficients.shape)
    coefficients[:, is_free] = fitted.coefficients
    coefficients[:, 0] = coefficients[:, 0] if has_intercept else 0
    return cpd._replace(coefficients=coefficients, sds=fitted.sds)
