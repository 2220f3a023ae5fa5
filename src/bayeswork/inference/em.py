"""Expectation-maximisation (EM) for any model whose parameters are CPTs, accelerated by SQUAREM.

The caller supplies the E-step, and the M-step normalises the expected counts. SQUAREM (Varadhan and Roland, 2008)
extrapolates from every two steps, which helps where plain EM converges slowly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import xlogy

from bayeswork.core.errors import BayesworkError, check_count
from bayeswork.core.numbers import is_real
from bayeswork.inference.semirings import normalise_rows

Tables: TypeAlias = list[np.ndarray]  # CPTs or their counts, each with the child's states on the last axis

MAX_ITER = 1000  # more steps let a slow fit converge, at a pass over the data each
TOLERANCE = 1e-7  # log-likelihood per case: smaller takes more steps, larger may stop on a plateau
_MAX_STEP_LENGTH = 100  # a longer extrapolation crosses a plateau sooner, but is more often rejected
_TINY = 1e-100  # stands in for 0 without changing any sum


@dataclass(frozen=True)
class StoppingRule:
    """The rule that ends EM after `max_iter` steps, or when two steps gain less than `tolerance` per case."""

    max_iter: int = MAX_ITER
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        check_count(self.max_iter, "max_iter")
        if not (is_real(self.tolerance) and self.tolerance >= 0):
            raise BayesworkError(f"tolerance must be 0 or more, not {self.tolerance!r}")


class Estimate(NamedTuple):
    """The final counts, pseudo-counts included, and the log-likelihood plus the log prior after each step."""

    counts: Tables
    objective: list[float]
    converged: bool

    @property
    def tables(self) -> Tables:
        return m_step(self.counts)


def m_step(counts: Tables) -> Tables:
    """Normalise each table of counts into a CPT."""
    return [normalise_rows(table) for table in counts]


def score_counts(counts: Tables, cpts: Tables) -> float:
    """Return Σ N log θ, the log-likelihood of complete data with these counts."""
    return float(sum(xlogy(table, cpt).sum() for table, cpt in zip(counts, cpts, strict=True)))


def extrapolate_vector(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """Return SQUAREM's extrapolation from three successive iterates."""
    step, curvature = second - first, third - 2 * second + first
    length = np.clip(np.linalg.norm(step) / (np.linalg.norm(curvature) + _TINY), 1, _MAX_STEP_LENGTH)
    return first + 2 * length * step + length**2 * curvature


def extrapolate_cpts(iterates: list[Tables]) -> Tables:
    """Extrapolate from three successive iterates, in square roots so that no probability turns negative."""
    first, second, third = (np.sqrt(np.concatenate([cpt.ravel() for cpt in cpts])) for cpts in iterates)
    entries = np.square(extrapolate_vector(first, second, third))
    entries[third > 0] += _TINY  # EM could never leave a zero that the extrapolation landed on
    pieces = np.split(entries, np.cumsum([cpt.size for cpt in iterates[0]])[:-1])
    return m_step([piece.reshape(cpt.shape) for piece, cpt in zip(pieces, iterates[0], strict=True)])


@dataclass(frozen=True)
class EM:
    """An EM problem. A probability that starts at 0 and has no fixed count stays 0.

    `e_step` takes the CPTs, and returns their expected counts and the log-likelihood of the data. `fixed_counts` are
    added at every step: pseudo-counts, a Dirichlet prior, or the counts of the complete cases.

    A model with other parameters, such as Gaussian ones, appends them to the list of CPTs, and appends their expected
    statistics to the list of counts. It must then supply its own `maximise` (the M-step) and `extrapolate`.
    """

    e_step: Callable[[Tables], tuple[Tables, float]]
    fixed_counts: Tables
    n_cases: float
    progress: Callable[[str], object] = str  # the default discards the messages
    maximise: Callable[[Tables], Tables] = m_step
    extrapolate: Callable[[list[Tables]], Tables] = extrapolate_cpts

    def iterate(self, start: Tables, n_steps: int) -> Estimate:
        """Take exactly `n_steps` steps, at least one, without acceleration."""
        next_counts, _ = self._step(start)
        objective = []
        for _ in range(n_steps):
            counts = next_counts
            next_counts, value = self._step(self.maximise(counts))
            objective.append(value)
            self.progress(f"EM step {len(objective)}")
        return Estimate(counts, objective, converged=_has_converged(objective, TOLERANCE * self.n_cases))

    def converge(self, start: Tables, stopping: StoppingRule) -> Estimate:
        """Run SQUAREM: take two steps, extrapolate, and keep the result unless it lowers the objective."""
        counts, _ = self._step(start)
        objective: list[float] = []
        while True:
            iterates = [self.maximise(counts)]
            for _ in range(2):
                next_counts, value = self._step(iterates[-1])
                objective.append(value)
                self.progress(f"EM step {len(objective)}")
                converged = _has_converged(objective, stopping.tolerance * self.n_cases)
                if converged or len(objective) >= stopping.max_iter:
                    return Estimate(counts, objective, converged)
                counts = next_counts
                iterates.append(self.maximise(counts))
            next_counts, value = self._step(self.extrapolate(iterates))
            if value >= objective[-1]:
                counts = next_counts

    def _step(self, cpts: Tables) -> tuple[Tables, float]:
        """Return the counts for the next M-step, and the objective at `cpts`."""
        expected_counts, log_likelihood = self.e_step(cpts)
        counts = [fixed + expected for fixed, expected in zip(self.fixed_counts, expected_counts, strict=False)]
        log_prior = score_counts(self.fixed_counts, cpts[: len(counts)])
        return counts + expected_counts[len(counts) :], float(log_likelihood) + log_prior


def _has_converged(objective: list[float], min_gain: float) -> bool:
    return len(objective) > 2 and bool(objective[-1] - objective[-3] <= min_gain)
