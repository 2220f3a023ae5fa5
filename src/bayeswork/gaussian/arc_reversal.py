"""Conditioning linear Gaussian equations by Shachter and Kenley's reversal of edges.

A covariance matrix cannot hold a variance of 1e-6 that is left over from one of 1e12. Here no variance is ever
subtracted, so each keeps its digits, and an sd may be 0. Rows with different blanks are worked side by side.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import ImpossibleEvidenceError, ModelError
from bayeswork.core.labels import format_list
from bayeswork.gaussian.model import Equations, GaussianModel

_ENTRIES_AT_ONCE = 2_000_000
_CANCELLED = 1e-14  # a difference this small, beside its terms, is rounding error
_EXACTLY = 1e-12  # how nearly an equation with no noise must hold, beside its terms


class Patterns(NamedTuple):
    """Patterns of equally many blanks: for each, its `hidden` variables with children first, and its `rows`.

    A pattern with fewer rows than the others repeats its last. `is_first` is False at the repeats.
    """

    hidden: np.ndarray
    rows: np.ndarray
    is_first: np.ndarray


class Conditionals(NamedTuple):
    """For each of some patterns, what follows for its hidden variables."""

    means: np.ndarray  # pattern, row, hidden variable
    roots: np.ndarray  # pattern, hidden variable, noise: the covariance is root @ root.T
    log_densities: np.ndarray  # pattern, row: of what was observed


class Completed(NamedTuple):
    """Rows with each blank's mean in its place, the sd of each cell, and each row's log density."""

    means: np.ndarray
    sds: np.ndarray
    log_densities: np.ndarray


def patterns_of(values: np.ndarray, order: np.ndarray) -> Iterator[Patterns]:
    """The rows, grouped by which cells are blank, in batches of like size."""
    at_once = _ENTRIES_AT_ONCE // len(order)
    for start in range(0, len(values), at_once):
        for patterns in _grouped(values[start : start + at_once], order):
            yield patterns._replace(rows=patterns.rows + start)


def _grouped(values: np.ndarray, order: np.ndarray) -> Iterator[Patterns]:
    backwards = order[::-1]
    blank = np.isnan(values)[:, backwards]
    packed = np.ascontiguousarray(np.packbits(blank, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, firsts, groups, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    by_group, starts = np.argsort(groups, kind="stable"), np.cumsum(counts) - counts
    n_blanks, size_class = blank[firsts].sum(axis=1), np.log2(counts).astype(int) // 2
    at_once = max(1, _ENTRIES_AT_ONCE // len(order) ** 2)
    for n_hidden, size in np.unique(np.column_stack([n_blanks, size_class]), axis=0):
        alike = np.flatnonzero((n_blanks == n_hidden) & (size_class == size))
        for batch in np.split(alike, range(at_once, len(alike), at_once)):
            hidden = backwards[blank[firsts[batch]].nonzero()[1]].reshape(len(batch), n_hidden)
            places, last = np.arange(counts[batch].max()), counts[batch, None] - 1
            yield Patterns(hidden, by_group[starts[batch, None] + np.minimum(places, last)], places <= last)


def conditionals(equations: Equations, values: np.ndarray, patterns: Patterns) -> Conditionals:
    hidden, each_pattern = patterns.hidden, np.arange(len(patterns.hidden))[:, None]
    is_seen = ~np.isnan(values[patterns.rows[:, 0]])
    terms, sds = _reversed(equations, hidden, is_seen)
    known = np.ones((*patterns.rows.shape, terms.shape[2]))
    known[..., :-1] = np.where(is_seen[:, None], values[patterns.rows], 0)
    residuals = known @ terms.swapaxes(1, 2)

    # With children first these matrices are upper triangular, so solving them is plain substitution.
    among_hidden = terms[each_pattern[..., None], hidden[..., None], hidden[:, None]]
    means = np.linalg.solve(among_hidden, -np.take_along_axis(residuals, hidden[:, None], axis=2).swapaxes(1, 2))
    roots = np.linalg.inv(among_hidden) * sds[each_pattern, hidden][:, None]

    is_noisy, is_exact = is_seen & (sds > 0), is_seen & (sds == 0)
    scales = np.where(is_noisy, sds, 1)[:, None]
    with np.errstate(over="ignore"):
        logs = -0.5 * (residuals / scales) ** 2 - np.log(scales * np.sqrt(2 * np.pi))
    log_densities = np.maximum(logs.sum(axis=2, where=is_noisy[:, None]), np.finfo(float).min)
    if is_exact.any():
        is_broken = np.abs(residuals) > _EXACTLY * (np.abs(known) @ np.abs(terms).swapaxes(1, 2))
        log_densities[(is_broken & is_exact[:, None]).any(axis=2)] = -np.inf
    return Conditionals(means.swapaxes(1, 2) + 0.0, roots, log_densities)


def completed(equations: Equations, values: np.ndarray) -> Completed:
    """A row that the equations rule out has a log density of minus infinity."""
    result = Completed(values.copy(), np.zeros(values.shape), np.zeros(len(values)))
    for patterns in patterns_of(values, equations.order):
        found = conditionals(equations, values, patterns)
        cells = patterns.rows[..., None], patterns.hidden[:, None]
        result.means[cells], result.sds[cells] = found.means, lengths(found.roots)[:, None]
        result.log_densities[patterns.rows] = found.log_densities
    return result


def lengths(roots: np.ndarray) -> np.ndarray:
    """The sd that each row of a root stands for, without the squares that could overflow."""
    return np.hypot.reduce(roots, axis=-1, initial=0)


def _reversed(equations: Equations, hidden: np.ndarray, is_seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pattern, the same distribution with no edge from a hidden variable to an observed one.

    A variable's equation is a row of terms: `terms @ [*x, 1]` is its noise, which has its sd.
    """
    n_patterns, order = len(hidden), equations.order
    first_terms = np.column_stack([np.eye(len(order)) - equations.slopes, -equations.intercepts])
    terms, sds = np.tile(first_terms, (n_patterns, 1, 1)), np.tile(equations.sds, (n_patterns, 1))
    for parents in hidden.T:
        has_edge = (terms[np.arange(n_patterns), :, parents] != 0) & is_seen
        for child in order[has_edge.any(axis=0)[order]]:
            which = np.flatnonzero(has_edge[:, child])
            parent = parents[which]
            above, below, weight = terms[which, parent], terms[which, child], terms[which, child, parent]
            own_sd, parent_sd = sds[which, child], sds[which, parent]
            new_sd = np.hypot(own_sd, weight * parent_sd)
            divisor = np.where(new_sd > 0, new_sd, 1)
            shrinking = np.where(new_sd > 0, own_sd / divisor, 1)
            gain = (weight * parent_sd / divisor) * (parent_sd / divisor)
            terms[which, child] = _sum(below, -weight[:, None] * above)
            terms[which, parent] = _sum(shrinking[:, None] ** 2 * above, gain[:, None] * below)
            sds[which, child], sds[which, parent] = new_sd, parent_sd * shrinking
    return terms, sds


def _sum(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A slope that is only rounding error would pass for information in an equation with little noise."""
    total = first + second
    is_noise = np.abs(total) < _CANCELLED * np.abs(first)
    is_noise[:, -1] = False  # the intercept
    total[is_noise] = 0
    return total


class Belief(NamedTuple):
    """A joint normal distribution of every variable: `means + root @ noise`."""

    means: np.ndarray
    root: np.ndarray

    @property
    def sds(self) -> np.ndarray:
        return lengths(self.root)

    def to_cholesky(self, order: Sequence[int]) -> np.ndarray:
        """Return the root that is triangular in this order, by QR, since forming the covariance would lose digits."""
        rows = [variable for variable in order if self.root[variable].any()]
        triangle = np.linalg.qr(self.root[rows].T).R.T
        cholesky = np.zeros((len(self.root), triangle.shape[1]))
        cholesky[rows] = triangle * np.where(triangle.diagonal() < 0, -1, 1)
        return cholesky


class Conditioner:
    def __init__(self, model: GaussianModel):
        self.model = model

    def belief(self, findings: Mapping[int, float]) -> Belief:
        values = np.full((1, len(self.model.nodes)), np.nan)
        values[0, list(findings)] = list(findings.values())
        self._check_range()
        return self._by_reversal(values)

    def rows(self, values: np.ndarray, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the sd of every cell, given the other cells of its row."""
        self._check_range()
        means, sds, log_densities = completed(self.model.equations, values)
        if (impossible := np.isneginf(log_densities)).any():
            row = impossible.argmax()
            raise ImpossibleEvidenceError(f"Row {index[row]}: {self._impossible(values[row])}")
        return means, sds

    def _check_range(self) -> None:
        if not self._is_prior_finite:
            raise ModelError("The slopes make a mean or an sd too large for a float")

    @cached_property
    def _is_prior_finite(self) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            prior = self._by_reversal(np.full((1, len(self.model.nodes)), np.nan))
            return bool(np.isfinite(prior.means + prior.sds).all())

    def _by_reversal(self, values: np.ndarray) -> Belief:
        [patterns] = patterns_of(values, self.model.equations.order)
        found, [hidden] = conditionals(self.model.equations, values, patterns), patterns.hidden
        if np.isneginf(found.log_densities).any():
            raise ImpossibleEvidenceError(self._impossible(values[0]))
        means, root = values[0].copy(), np.zeros((values.size, len(hidden)))
        means[hidden], root[hidden] = found.means[0, 0], found.roots[0]
        return Belief(means, root)

    def _impossible(self, row: np.ndarray) -> str:
        seen = np.flatnonzero(~np.isnan(row))
        findings = format_list(f"{self.model.graph.names[variable]}={row[variable]:.15g}" for variable in seen)
        return f"The evidence contradicts a variable that is forced or has an sd of 0: {findings}"
