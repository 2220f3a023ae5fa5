"""Expectation-maximisation, for any model whose parameters are tables with rows that sum to 1."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import xlogy

from bayeswork.core.errors import BayesworkError, check_count
from bayeswork.inference.semirings import normalised

Tables: TypeAlias = list[np.ndarray]

MAX_ITER = 1000
TOLERANCE = 1e-7
_LONGEST_JUMP = 100
_TINY = 1e-100


@dataclass(frozen=True)
class Stopping:
    """EM stops after `max_iter` steps, or when two steps gain less than `tolerance` a row."""

    max_iter: int = MAX_ITER
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        check_count(self.max_iter, "max_iter")
        if not (isinstance(self.tolerance, Real) and self.tolerance >= 0):
            raise BayesworkError(f"tolerance must be 0 or more, not {self.tolerance!r}")


class Estimate(NamedTuple):
    """Smoothed counts, and the log-likelihood plus the log prior after each step on the way to them."""

    counts: Tables
    objective: list[float]
    converged: bool

    @property
    def tables(self) -> Tables:
        return tables_of(self.counts)


def tables_of(counts: Tables) -> Tables:
    return [normalised(table) for table in counts]


def log_probability(counts: Tables, tables: Tables) -> float:
    """The log-likelihood of complete rows with these counts."""
    return float(sum(xlogy(own, table).sum() for own, table in zip(counts, tables, strict=True)))


@dataclass(frozen=True)
class EM:
    """One fitting problem. An entry that is 0 at the start, and has no fixed count, stays 0.

    `expect` takes tables, and gives each one's expected counts in the data and the data's log-likelihood.
    `fixed` is added to those counts at every step: smoothing, earlier experience, or complete rows.
    """

    expect: Callable[[Tables], tuple[Tables, float]]
    fixed: Tables
    n_rows: float
    progress: Callable[[str], object] = str

    def steps(self, start: Tables, n_steps: int) -> Estimate:
        """Exactly so many plain steps, at least one, as a textbook does them."""
        following, _ = self._step(start)
        objective = []
        for _ in range(n_steps):
            counts = following
            following, value = self._step(tables_of(counts))
            objective.append(value)
            self.progress(f"EM step {len(objective)}")
        return Estimate(counts, objective, converged=_has_converged(objective, TOLERANCE * self.n_rows))

    def converge(self, start: Tables, stopping: Stopping) -> Estimate:
        """Two plain steps, then a jump along their path that is kept only if it does no harm (SQUAREM)."""
        counts, _ = self._step(start)
        objective: list[float] = []
        while True:
            trail = [tables_of(counts)]
            for _ in range(2):
                following, value = self._step(trail[-1])
                objective.append(value)
                self.progress(f"EM step {len(objective)}")
                converged = _has_converged(objective, stopping.tolerance * self.n_rows)
                if converged or len(objective) >= stopping.max_iter:
                    return Estimate(counts, objective, converged)
                counts = following
                trail.append(tables_of(counts))
            following, value = self._step(_extrapolated(trail))
            if value >= objective[-1]:
                counts = following

    def _step(self, tables: Tables) -> tuple[Tables, float]:
        """The counts behind the next tables, and the objective of these ones."""
        expected, log_likelihood = self.expect(tables)
        counts = [fixed + own for fixed, own in zip(self.fixed, expected, strict=True)]
        return counts, float(log_likelihood) + log_probability(self.fixed, tables)


def _has_converged(objective: list[float], least_gain: float) -> bool:
    return len(objective) > 2 and bool(objective[-1] - objective[-3] <= least_gain)


def _extrapolated(trail: list[Tables]) -> Tables:
    # In square roots, so that no entry can turn negative.
    first, second, third = (np.sqrt(np.concatenate([table.ravel() for table in tables])) for tables in trail)
    step, bend = second - first, third - 2 * second + first
    length = np.clip(np.linalg.norm(step) / (np.linalg.norm(bend) + _TINY), 1, _LONGEST_JUMP)
    entries = np.square(first + 2 * length * step + length**2 * bend)
    entries[third > 0] += _TINY  # EM could never leave a zero that the jump had landed on
    pieces = np.split(entries, np.cumsum([table.size for table in trail[0]])[:-1])
    return tables_of([piece.reshape(table.shape) for piece, table in zip(pieces, trail[0], strict=True)])
