"""Decomposable scores for structure learning: BIC, AIC, BDeu, K2 and our default, "blend".

pgmpy's scores take no weights, and its K2 rewards parent configurations that never occur.
"""

import math
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from bayeswork.core.labels import Labels
from bayeswork.gaussian.fitting import MIN_SD, Moments
from bayeswork.gaussian.model import Cases
from bayeswork.gaussian.regression import MAX_ROWS, MIN_CASES_PER_PARAMETER, MIN_CASES_PER_STATE, Form, summarise_cases
from bayeswork.inference.execution import ravel_codes
from bayeswork.learning.dataset import DiscreteData
from bayeswork.smoothing import log_rising_factorial

ScoreName: TypeAlias = Literal["blend", "bic", "aic", "bdeu", "k2"]
Parents: TypeAlias = frozenset[int]
Numeric: TypeAlias = np.ndarray | float  # one value, or one for each candidate parent

DISCRETE_SCORES = Labels(["blend", "bic", "aic", "bdeu", "k2"], "a score")
GAUSSIAN_SCORES = Labels(["blend", "bic", "aic"], "a score for Gaussian networks")
MIN_EXTRA_CASES = 3  # beyond one for each slope: one for the intercept, and two to estimate the noise

_EQUIVALENT_SAMPLE_SIZE = 10  # of BDeu's prior: a larger one tends to admit more edges
_PRIOR_DEGREE = 2  # the neighbours that "blend" expects of a variable: more admits weak edges, true or not
_MIN_EDGE_PENALTY = 1.5  # with few columns, less admits chance edges and more loses weak ones
_MIN_OBSERVED_FRACTION = 0.8  # below it sizes are inflated: higher loses weak edges, lower admits chance ones
# A CPT's size is limited in proportion to the cases, within a range. Larger ones cost memory and are mostly empty.
_MAX_ENTRIES_PER_CASE = 10
_MIN_ENTRY_LIMIT, _MAX_ENTRY_LIMIT = 1000, 1_000_000
_MAX_BATCHED_ENTRIES = 3000  # in a candidate's CPT; beyond it, counting the candidates one by one is quicker
_MAX_ONE_HOT_ENTRIES = 50_000_000  # more counts all the candidates at once on larger data, but takes memory
_MAX_FLOAT32_COUNT = 2**24  # float32 holds whole numbers exactly up to here
_RIDGE = 1e-10  # lets collinear columns be solved: more blurs a nearly exact relation, and less trusts rounding
_MIN_VARIANCE_SHARE = 0.0025  # of the additive variance: less would reward a state whose values agree by chance
_MAX_CACHED_SPLITS = 256  # more spare a pass over the data, and each holds a scatter matrix for each combination


class FamilyScore(Protocol):
    """A score that is a sum over the families of a graph. Higher is better."""

    def score_family(self, child: int, parents: Parents) -> float: ...

    def score_candidates(self, child: int, parents: Parents) -> np.ndarray:
        """Score the family with each variable as an extra parent. This only ranks them, so it may be approximate."""


class DiscreteScore:
    """A score of complete discrete data. A family whose CPT is far larger than the data scores -∞.

    "blend" is the log-likelihood less half of each of three penalties: that of Silander's quotient normalised maximum
    likelihood (qNML), the number of free parameters, and that number counted over the non-empty cells alone. A CPT
    with many empty cells therefore costs less than under BIC. A prior over graphs adds a penalty for each edge.

    Imputed values make chance patterns look stronger, so a sparsely observed column is penalised as if it had more
    states, in inverse proportion to its observed fraction.
    """

    def __init__(self, name: str, data: DiscreteData, sizes: Sequence[int], observed_fractions: np.ndarray):
        self._name, self._data, self._sizes = name, data, sizes
        self._n_cases = data.n_cases
        self._weights = data.row_weights.astype(np.float32 if self._n_cases < _MAX_FLOAT32_COUNT else float)
        self._log_n = math.log(max(self._n_cases, 2))
        self._max_entries = min(max(_MAX_ENTRIES_PER_CASE * self._n_cases, _MIN_ENTRY_LIMIT), _MAX_ENTRY_LIMIT)
        self._size_array = np.array(sizes)
        self._offsets = np.cumsum(self._size_array) - self._size_array
        self._size_by_state = np.repeat(self._size_array, self._size_array)
        self._mean_size = sum(sizes) / len(sizes)
        inflation = np.maximum(1, _MIN_OBSERVED_FRACTION / observed_fractions)
        self._inflated_sizes = 1 + (self._size_array - 1) * inflation
        self._is_inflated = bool((observed_fractions < _MIN_OBSERVED_FRACTION).any())
        self._edge_penalty = max(_MIN_EDGE_PENALTY, math.log(len(sizes) / _PRIOR_DEGREE)) if name == "blend" else 0
        self._cpt_penalty, self._candidate_penalties = cache(self._penalise_cpt), cache(self._penalise_candidates)

    def score_family(self, child: int, parents: Parents) -> float:
        n_rows, size = math.prod(self._sizes[parent] for parent in parents), self._sizes[child]
        if n_rows * size > max(self._max_entries, size):
            return -np.inf
        cells = ravel_codes([*sorted(parents), child], self._sizes, self._data.columns)
        counts = np.bincount(cells, self._data.weights, n_rows * size).reshape(n_rows, size)
        fit = self._score_rows(counts, n_rows).sum()
        score = fit - self._cpt_penalty(n_rows, size) - self._edge_penalty * len(parents)
        return float(score - self._penalise_imputation(child, parents, n_rows, 1))

    def score_candidates(self, child: int, parents: Parents) -> np.ndarray:
        n_rows, size = math.prod(self._sizes[parent] for parent in parents), self._sizes[child]
        n_cells, n_states = n_rows * size, len(self._size_by_state)
        if len(self._weights) * n_states > _MAX_ONE_HOT_ENTRIES or n_cells * self._mean_size > _MAX_BATCHED_ENTRIES:
            return self._score_candidates_singly(child, parents, n_rows)
        cells = ravel_codes([*sorted(parents), child], self._sizes, self._data.columns)
        # One matrix product cross-tabulates the family with every state of every variable.
        pointers = np.arange(len(cells) + 1, dtype=np.int32)
        membership = sparse.csc_array((self._weights, cells.astype(np.int32), pointers), (n_cells, len(cells)))
        counts = (membership @ self._one_hot).astype(float).reshape(n_rows, size, n_states)
        fits = np.add.reduceat(self._score_rows(counts, n_rows * self._size_by_state).sum(axis=0), self._offsets)
        scores = fits - self._candidate_penalties(n_rows, size) - self._edge_penalty * (len(parents) + 1)
        return scores - self._penalise_imputation(child, parents, n_rows * self._size_array, self._inflated_sizes)

    def _score_candidates_singly(self, child: int, parents: Parents, n_rows: int) -> np.ndarray:
        """Score only the candidates for which a perfect fit would outweigh the penalty."""
        scores = np.full(len(self._sizes), -np.inf)
        upper_bounds = -self._candidate_penalties(n_rows, self._sizes[child])
        for candidate in np.flatnonzero(upper_bounds > self.score_family(child, parents)).tolist():
            if candidate != child:
                scores[candidate] = self.score_family(child, parents | {candidate})
        return scores

    @cached_property
    def _one_hot(self) -> np.ndarray:
        """The one-hot encoding of the data, of shape (rows, states of all the variables)."""
        one_hot = np.zeros((len(self._data.columns[0]), self._size_array.sum()), self._weights.dtype)
        for variable, codes in self._data.columns.items():
            one_hot[np.arange(len(codes)), self._offsets[variable] + codes] = 1
        return one_hot

    def _score_rows(self, counts: np.ndarray, n_rows: Numeric) -> np.ndarray:
        """Return the log-likelihood, or log marginal likelihood, of each row of a CPT. Axis 1 is the child's."""
        totals, size = counts.sum(axis=1), counts.shape[1]
        if self._name in ("bdeu", "k2"):
            prior = _EQUIVALENT_SAMPLE_SIZE / (n_rows * size) if self._name == "bdeu" else 1
            return log_rising_factorial(prior, counts).sum(axis=1) - log_rising_factorial(prior * size, totals)
        if self._name == "blend":
            return _penalised_n_log_n(counts).sum(axis=1) - _penalised_n_log_n(totals)
        return _n_log_n(counts).sum(axis=1) - _n_log_n(totals)

    def _penalise_cpt(self, n_rows: Numeric, size: int) -> Numeric:
        """Return the complexity penalty of a CPT with `n_rows` parent configurations and `size` states."""
        if self._name == "blend":
            qnml = _approximate_regret(n_rows * size, self._n_cases) - _approximate_regret(n_rows, self._n_cases)
            return (qnml + n_rows * (size - 1)) / 2
        if self._name == "bic":
            return n_rows * (size - 1) * self._log_n / 2
        if self._name == "aic":
            return n_rows * (size - 1)
        return 0

    def _penalise_candidates(self, n_rows: int, size: int) -> np.ndarray:
        """Return the CPT's penalty with each variable as an extra parent, or ∞ if it would be too large."""
        fits_limit = n_rows * self._size_array * size <= self._max_entries
        return np.where(fits_limit, self._penalise_cpt(n_rows * self._size_array, size), np.inf)

    def _penalise_imputation(self, child: int, parents: Parents, n_rows: Numeric, candidate_size: Numeric) -> Numeric:
        """Return BIC's penalty for the parameters that the inflated sizes add. Without a candidate, its size is 1."""
        if not self._is_inflated:
            return 0
        n_inflated = candidate_size * self._inflated_sizes[sorted(parents)].prod() * (self._inflated_sizes[child] - 1)
        return (n_inflated - n_rows * (self._sizes[child] - 1)) * self._log_n / 2


class GaussianScore:
    """The penalised log-likelihood of a linear regression. "blend" is BIC with a prior that favours sparse graphs."""

    def __init__(self, name: str, moments: Moments, n_cases: float, n_observed: np.ndarray):
        self.moments, self._n_cases, self._n_observed = moments, n_cases, n_observed
        self._edge_penalty = 1 if name == "aic" else math.log(max(n_cases, 2)) / 2
        if name == "blend":
            self._edge_penalty += math.log(len(n_observed) / _PRIOR_DEGREE)

    def score_family(self, child: int, parents: Parents) -> float:
        if parents and len(parents) + MIN_EXTRA_CASES > self._n_observed[child]:
            return -math.inf
        _, sd = self.moments.regress(child, sorted(parents))
        return -self._n_cases * math.log(sd) - self._edge_penalty * len(parents)

    def score_candidates(self, child: int, parents: Parents) -> np.ndarray:
        root = self.moments.root
        basis, _ = np.linalg.qr(root[:, sorted(parents)])
        residuals = root - basis @ (basis.T @ root)  # of every variable, regressed on the parents
        squares = np.maximum((residuals**2).sum(axis=0), MIN_SD**2)
        variances = np.maximum(squares[child] - (residuals[:, child] @ residuals) ** 2 / squares, MIN_SD**2)
        return -self._n_cases * np.log(variances) / 2 - self._edge_penalty * (len(parents) + 1)


class MixedScore:
    """A score of complete mixed data, in which a variable with no states is a number.

    A discrete child has its `DiscreteScore`. A number has the penalised log-likelihood of the better of two
    regressions: one that its discrete parents only shift, and a separate one for each combination of their states.
    Imputed values make chance patterns look stronger, so penalties grow as the observed fractions fall.
    """

    def __init__(self, name: str, cases: Cases, weights: np.ndarray, sizes: Sequence[int], fractions: np.ndarray):
        self._sizes, self._fractions, self._codes, self._weights = sizes, fractions, cases.codes, weights
        discrete = [variable for variable, size in enumerate(sizes) if size]
        numbers = [variable for variable, size in enumerate(sizes) if not size]
        self._positions = {v: position for members in (discrete, numbers) for position, v in enumerate(members)}
        self._discrete = discrete
        if discrete:
            data = DiscreteData(dict(enumerate(cases.codes[variable] for variable in discrete)), weights)
            self._discrete_score = DiscreteScore(
                name, data.merge_duplicates(), [sizes[v] for v in discrete], fractions[discrete]
            )
        self._n_cases = weights.sum()
        values = cases.values[:, numbers] - weights @ cases.values[:, numbers] / self._n_cases
        self._values = values / np.sqrt(weights @ values**2 / self._n_cases).clip(1e-300)
        self._parameter_penalty = 1 if name == "aic" else math.log(max(self._n_cases, 2)) / 2
        self._edge_penalty = math.log(max(1, len(sizes) / _PRIOR_DEGREE)) if name == "blend" else 0
        self._regress_on_shifts = cache(self._compute_residual_scatter)
        self._split = lru_cache(_MAX_CACHED_SPLITS)(self._summarise_combinations)

    def score_family(self, child: int, parents: Parents) -> float:
        if self._sizes[child]:
            return self._discrete_score.score_family(
                self._positions[child], frozenset(self._positions[p] for p in parents)
            )
        return float(self._score_regressions(child, [parents])[0])

    def score_candidates(self, child: int, parents: Parents) -> np.ndarray:
        scores = np.full(len(self._sizes), -np.inf)
        if self._sizes[child]:
            discrete = frozenset(map(self._positions.__getitem__, parents))
            scores[self._discrete] = self._discrete_score.score_candidates(self._positions[child], discrete)
            return scores
        candidates = set(range(len(scores))) - parents - {child}
        for candidate in candidates.intersection(self._discrete):
            scores[candidate] = self.score_family(child, parents | {candidate})
        if numbers := sorted(candidates.difference(self._discrete)):
            scores[numbers] = self._score_regressions(child, [parents | {number} for number in numbers])
        return scores

    def _score_regressions(self, child: int, choices: list[Parents]) -> np.ndarray:
        """Score a number on each choice of parents. All have the same discrete parents, and as many others."""
        discrete = tuple(sorted(parent for parent in choices[0] if self._sizes[parent]))
        numbers = [(*sorted(parents.difference(discrete)), child) for parents in choices]
        columns = np.array([[self._positions[v] for v in members] for members in numbers])
        n_numbers = columns.shape[1]
        n_parameters = n_numbers + 1 + sum(self._sizes[parent] - 1 for parent in discrete)
        if choices[0] and n_parameters + 1 > self._n_cases * self._fractions[child]:
            return np.full(len(choices), -math.inf)
        penalty = self._parameter_penalty / self._fractions[[[child, *parents] for parents in choices]].min(axis=1)
        variance = _compute_residual_squares(self._regress_on_shifts(discrete), columns) / self._n_cases
        scores = -self._n_cases * np.log(variance) / 2 - penalty * n_parameters
        n_rows = math.prod(self._sizes[parent] for parent in discrete)
        if discrete and n_rows <= min(MAX_ROWS, self._n_cases / MIN_CASES_PER_STATE):
            counts, scatters = self._split(discrete)
            is_ample = counts >= MIN_CASES_PER_PARAMETER * n_numbers  # any other row takes the additive variance
            variances = _compute_residual_squares(scatters, columns)[is_ample] / counts[is_ample, None]
            gain = counts[is_ample] @ np.log(variance / np.maximum(variances, variance * _MIN_VARIANCE_SHARE)) / 2
            scores += np.maximum(0, gain - penalty * (n_rows * (n_numbers + 1) - n_parameters))
        return scores - self._edge_penalty * len(choices[0])

    @cached_property
    def _cross_products(self) -> tuple[np.ndarray, np.ndarray, dict[int, np.ndarray]]:
        """Those of the states' indicators with each other and with the numbers, and each variable's indicators."""
        sizes = np.array([self._sizes[variable] for variable in self._discrete])
        starts = np.cumsum(sizes) - sizes
        cells = np.column_stack([self._codes[variable] for variable in self._discrete]) + starts
        pointers = np.arange(0, cells.size + 1, len(sizes))
        indicators = sparse.csr_array((np.ones(cells.size), cells.ravel(), pointers), (len(cells), sizes.sum()))
        weighted = sparse.csr_array(indicators * self._weights[:, None]).T
        spans = {
            v: np.arange(start, start + size) for v, start, size in zip(self._discrete, starts, sizes, strict=True)
        }
        return (weighted @ indicators).toarray(), weighted @ self._values, spans

    def _compute_residual_scatter(self, discrete: tuple[int, ...]) -> np.ndarray:
        """Return the scatter matrix of all the numbers, about their regressions on shifts by these parents."""
        if not discrete:
            return (self._values.T * self._weights) @ self._values
        gram, totals, spans = self._cross_products
        states = np.concatenate([spans[parent] for parent in discrete])
        gram = gram[np.ix_(states, states)] + _RIDGE * np.diag(gram[states, states] + 1)
        return self._regress_on_shifts(()) - totals[states].T @ np.linalg.solve(gram, totals[states])

    def _summarise_combinations(self, discrete: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the cases in each combination of these parents, and the scatter matrix of all the numbers there."""
        codes = np.column_stack([self._codes[parent] for parent in discrete]).astype(np.intp)
        cpd = Form(tuple(range(len(discrete)))).make_cpd(tuple(self._sizes[p] for p in discrete), 0, with_shifts=False)
        statistics = summarise_cases(cpd, codes, self._values, self._weights)
        return np.bincount(cpd.find_rows(statistics.codes), statistics.counts, len(cpd.sds)), statistics.scatters


def _compute_residual_squares(scatters: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the squared residuals of the last of each row of `columns` on the rest, for each scatter matrix."""
    block = scatters[..., columns[:, :, None], columns[:, None]]
    ridge = _RIDGE * (1 + block.diagonal(axis1=-2, axis2=-1).max(axis=-1))
    return 1 / np.linalg.inv(block + ridge[..., None, None] * np.eye(columns.shape[1]))[..., -1, -1]


def _n_log_n(counts: np.ndarray) -> np.ndarray:
    return counts * np.log(counts + 1e-300)  # faster than SciPy's xlogy


def _penalised_n_log_n(counts: np.ndarray) -> np.ndarray:
    """Return n log n, less 1/2 for an occupied cell."""
    return _n_log_n(counts) - np.minimum(counts, 1) / 2


def _approximate_regret(n_cells: Numeric, n_cases: float) -> Numeric:
    """Return the minimax regret of a multinomial, by Szpankowski and Weinberger's approximation."""
    ratio = n_cells / n_cases
    root = 0.5 + 0.5 * (1 + 4 / ratio) ** 0.5
    return n_cases * (np.log(ratio) + (ratio + 2) * np.log(root) - 1 / root) - 0.5 * np.log(root + 2 / ratio)
