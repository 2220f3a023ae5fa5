"""Exact inference in a linear Gaussian network by arc reversal (Shachter and Kenley, 1989).

Arcs are reversed until none leads from a hidden variable to an observed one. The hidden variables' equations are then
the posterior, and the observed variables' equations are the density of the evidence. Rows of a data set share this
work if they have the same missingness pattern, and patterns are processed in batches.

Conditioning a covariance matrix subtracts variances, so it loses a posterior variance of 1e-6 under a prior one of
1e12. Arc reversal never subtracts them, so each keeps its digits, and an sd may be 0.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import factorise_rows

_MAX_BATCH_ENTRIES = 2_000_000  # in one array: larger batches repeat fewer reversals, and take more memory
# Both tolerances are relative to the terms of a sum. Larger ones discard real differences; smaller ones trust rounding.
_CANCELLATION_TOLERANCE = 1e-14  # a slope that cancels to less than this is 0
_EXACT_TOLERANCE = 1e-12  # how nearly the evidence must satisfy an equation that has no noise


class Equations(NamedTuple):
    """The structural equations `x = intercepts + slopes @ x + sds * noise`, with a topological `order`.

    The first three may have a leading axis over the patterns of a batch. The intercept of a `shifted` variable
    differs from row to row, by its discrete parents' shifts. The data has an extra column for each, with that amount.
    """

    intercepts: np.ndarray
    slopes: np.ndarray
    sds: np.ndarray
    order: np.ndarray
    shifted: Sequence[int] = ()


class MultivariateNormal(NamedTuple):
    """The distribution of `means + root @ noise`, where `root` is a square root of the covariance, `root @ root.T`."""

    means: np.ndarray
    root: np.ndarray

    @property
    def sds(self) -> np.ndarray:
        return compute_sds(self.root)

    def sample(self, n: int, order: Sequence[int], rng: np.random.Generator) -> np.ndarray:
        """Draw `n` rows, with each variable drawn given those before it in `order`."""
        uncertain = [variable for variable in order if self.root[variable].any()]
        cholesky = np.zeros((len(self.root), min(len(uncertain), self.root.shape[1])))
        cholesky[uncertain] = to_cholesky(self.root[uncertain])
        values = rng.standard_normal((n, cholesky.shape[1])) @ cholesky.T
        values += self.means
        return values


def compute_sds(root: np.ndarray) -> np.ndarray:
    """Return the sds from a square root of a covariance, without forming squares that could overflow."""
    return np.hypot.reduce(root, axis=-1, initial=0)


def to_cholesky(root: np.ndarray) -> np.ndarray:
    """Return the lower triangular square root of the same covariance, by QR, since `root @ root.T` loses digits."""
    lower = np.asarray(np.linalg.qr(root.T, mode="r")).T
    return lower * np.where(lower.diagonal() < 0, -1, 1)


class PatternBatch(NamedTuple):
    """Missingness patterns with equally many hidden variables. Each array has a row for each pattern."""

    hidden: np.ndarray  # children before parents
    observed: np.ndarray  # parents before children
    rows: np.ndarray  # those of the data that have the pattern, padded by repeating the last
    is_padding: np.ndarray


def batch_patterns(values: np.ndarray, order: np.ndarray, keys: Sequence[np.ndarray] = ()) -> Iterator[PatternBatch]:
    """Group the rows by which values are NaN, and batch patterns with similar numbers of rows.

    Rows must also agree on the `keys`, the codes of the discrete parents that choose their equations.
    """
    max_rows, max_patterns = _MAX_BATCH_ENTRIES // len(order), max(1, _MAX_BATCH_ENTRIES // len(order) ** 2)
    for offset in range(0, len(values), max_rows):
        span = slice(offset, offset + max_rows)
        is_missing = np.isnan(values[span])
        groups, _ = factorise_rows([*_pack_bits(is_missing).T, *(key[span] for key in keys)], len(is_missing))
        counts = np.bincount(groups)
        # NumPy sorts small integers by radix sort.
        sorted_rows = offset + np.argsort(groups.astype(np.min_scalar_type(len(counts))), kind="stable")
        starts = np.cumsum(counts) - counts
        patterns = is_missing[sorted_rows[starts] - offset][:, order[::-1]]
        size_classes = np.log2(counts).astype(int) // 2  # counts within a factor of 4, which limits the padding
        batch_keys = patterns.sum(axis=1) * (size_classes.max() + 1) + size_classes
        for key in np.unique(batch_keys):
            similar = np.flatnonzero(batch_keys == key)
            for batch in np.split(similar, range(max_patterns, len(similar), max_patterns)):
                hidden = order[::-1][patterns[batch].nonzero()[1]].reshape(len(batch), -1)
                observed = order[(~patterns[batch, ::-1]).nonzero()[1]].reshape(len(batch), -1)
                positions, last = np.arange(counts[batch].max()), counts[batch, None] - 1
                rows = sorted_rows[starts[batch, None] + np.minimum(positions, last)]
                yield PatternBatch(hidden, observed, rows, positions > last)


def _pack_bits(flags: np.ndarray) -> np.ndarray:
    """Return each row of flags as 32-bit words."""
    padded = np.zeros((len(flags), -(-flags.shape[1] // 32) * 32), bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded.ravel()).view(np.uint32).reshape(len(flags), -1)


class ReversedEquations:
    """The equations for each pattern of a batch, with no arc from a hidden variable to an observed one.

    An equation is a row of coefficients: its residual, `coefficients @ [*x, *shifts, 1]`, is normal with mean 0.
    """

    def __init__(self, equations: Equations, values: np.ndarray, batch: PatternBatch):
        is_known = ~np.isnan(values[batch.rows[:, 0]])
        self._hidden, self._is_observed = batch.hidden, is_known[:, : len(equations.order)]
        self._evidence = np.ones((*batch.rows.shape, values.shape[1] + 1))  # with 0 where x is hidden
        self._evidence[..., :-1] = values.take(batch.rows, axis=0)
        self._evidence[np.arange(len(batch.rows))[:, None], :, batch.hidden] = 0
        (n_patterns, n_rows), n_hidden = batch.rows.shape, batch.hidden.shape[1]
        stacked = _stack_equations(equations)
        coefficients = np.broadcast_to(stacked, (n_patterns, *stacked.shape[-2:]))
        self._sds = np.full(coefficients.shape[:2], equations.sds, float)
        if n_rows < min(n_patterns, batch.observed.shape[1] - n_hidden) and self._sds.all():
            # With few rows to a pattern, equations are shorter once the evidence is substituted. All have noise, so
            # no slope on the evidence is needed to find contradictions.
            slopes = coefficients[np.arange(n_patterns)[:, None], :, batch.hidden].swapaxes(1, 2)
            terms = np.concatenate([slopes, coefficients @ self._evidence.swapaxes(1, 2)], axis=2)
            self._columns = np.broadcast_to(np.arange(n_hidden), batch.hidden.shape)
            _reverse_arcs(terms, self._sds, batch, self._columns, n_hidden)
            self._coefficients, self._residuals = terms, terms[..., n_hidden:].swapaxes(1, 2)
        else:
            self._columns, coefficients = batch.hidden, coefficients.copy()
            _reverse_arcs(coefficients, self._sds, batch, self._columns, values.shape[1])
            self._coefficients, self._residuals = coefficients, self._evidence @ coefficients.swapaxes(1, 2)

    def solve_posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the hidden variables' means (patterns, rows, hidden) and roots (patterns, hidden, hidden)."""
        hidden, patterns = self._hidden, np.arange(len(self._hidden))[:, None]
        # Children come first, so these matrices are upper triangular and solving is back substitution.
        matrices = self._coefficients[patterns[..., None], hidden[..., None], self._columns[:, None]]
        means = np.linalg.solve(matrices, -self._residuals[patterns, :, hidden]).swapaxes(1, 2)
        roots = np.linalg.inv(matrices) * self._sds[patterns, hidden][:, None]
        return means + 0.0, roots  # adding 0.0 turns -0.0 into 0.0

    def count_exact(self) -> np.ndarray:
        """Count the observed variables whose equations have no noise, with shape (patterns, 1)."""
        return (self._is_observed & (self._sds == 0)).sum(axis=1, keepdims=True)

    def find_contradictions(self) -> np.ndarray:
        """Return whether the evidence breaks an equation that has no noise, with shape (patterns, rows)."""
        is_exact = self._is_observed & (self._sds == 0)
        if not is_exact.any():
            return np.zeros(self._evidence.shape[:2], bool)
        tolerances = _EXACT_TOLERANCE * (np.abs(self._evidence) @ np.abs(self._coefficients).swapaxes(1, 2))
        return ((np.abs(self._residuals) > tolerances) & is_exact[:, None]).any(axis=2)

    def compute_log_densities(self) -> np.ndarray:
        """Return the log density of the evidence, with shape (patterns, rows). Only a contradiction gives -inf."""
        is_noisy = self._is_observed & (self._sds > 0)
        sds = np.where(is_noisy, self._sds, 1)[:, None]
        with np.errstate(over="ignore"):
            logs = -0.5 * (self._residuals / sds) ** 2 - np.log(sds * np.sqrt(2 * np.pi))
        log_densities = np.maximum(logs.sum(axis=2, where=is_noisy[:, None]), np.finfo(float).min)
        return np.where(self.find_contradictions(), -np.inf, log_densities)


def _stack_equations(equations: Equations) -> np.ndarray:
    """Return the coefficients, of shape (variables, terms), after any axis over the patterns."""
    n, identity = len(equations.order), np.eye(len(equations.order))
    coefficients = np.empty((*equations.intercepts.shape, n + len(equations.shifted) + 1))
    np.subtract(identity, equations.slopes, out=coefficients[..., :n])
    coefficients[..., n:-1], coefficients[..., -1] = -identity[:, equations.shifted], -equations.intercepts
    return coefficients


def _reverse_arcs(
    coefficients: np.ndarray, sds: np.ndarray, batch: PatternBatch, columns: np.ndarray, n_slopes: int
) -> None:
    """Reverse the arcs in place. Equations begin with `n_slopes` slopes, with the hidden variables' in `columns`.

    The arc from the i-th hidden variable to the j-th observed one must wait for arcs (i - 1, j) and (i, j - 1), so
    all those on an antidiagonal, where i + j is the same, are reversed at once.
    """
    (n_patterns, n_hidden), n_observed = batch.hidden.shape, batch.observed.shape[1]
    patterns = np.arange(n_patterns)[:, None]
    for diagonal in range(n_hidden + n_observed - 1 if n_hidden and n_observed else 0):
        i = np.arange(max(0, diagonal - n_observed + 1), min(n_hidden, diagonal + 1))
        parents, children = batch.hidden[:, i], batch.observed[:, diagonal - i]
        pattern, arc = coefficients[patterns, children, columns[:, i]].nonzero()
        if not len(arc):
            continue
        parent, child = (pattern, parents[pattern, arc]), (pattern, children[pattern, arc])
        parent_equation, child_equation = coefficients[parent], coefficients[child]
        slope, parent_sd, child_sd = -coefficients[*child, columns[pattern, i[arc]]], sds[parent], sds[child]
        # The child's equation absorbs the parent's, and the parent is updated on the child as in a Kalman filter.
        marginal_sd = np.hypot(child_sd, slope * parent_sd)
        divisor = np.where(marginal_sd > 0, marginal_sd, 1)
        shrinkage = np.where(marginal_sd > 0, child_sd / divisor, 1)
        gain = (slope * parent_sd / divisor) * (parent_sd / divisor)
        coefficients[child] = _add_equations(child_equation, slope[:, None] * parent_equation, n_slopes)
        shrunk_equation = shrinkage[:, None] ** 2 * parent_equation
        coefficients[parent] = _add_equations(shrunk_equation, -gain[:, None] * child_equation, n_slopes)
        sds[child], sds[parent] = marginal_sd, parent_sd * shrinkage


def _add_equations(first: np.ndarray, second: np.ndarray, n_slopes: int) -> np.ndarray:
    """Add, and zero any slope that is only rounding error: with little noise, it would pass for information."""
    total = first + second
    has_cancelled = np.abs(total) < _CANCELLATION_TOLERANCE * np.abs(first)
    has_cancelled[:, n_slopes:] = False
    total[has_cancelled] = 0
    return total
