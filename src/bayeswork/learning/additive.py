"""Generalised additive models with leave-one-out predictions, on scikit-learn's ridge and logistic regression.

Each column has a slope and a curve, or a coefficient for each category. Each such block of coefficients has a normal
prior, whose variance is estimated by MacKay's evidence updates, so a block that the data do not need shrinks away.
Interactions and step functions join the model by forward selection. They are built from predictors, which are the
standardised numbers and the indicators of common categories.

Leaving one case out is cross-fitting with a fold for each case, so it needs no random split. It is exact for least
squares, and one Newton step for logistic regression. Only the coefficients leave the case out: the basis, its terms and
the priors are chosen once, on all the cases.
"""

import warnings
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, ndtri
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import gen_batches
from sklearn.utils.extmath import safe_sparse_dot

_MAX_FITTED_ROWS = 60_000  # more rows are sampled; a larger sample gives closer fits, and takes longer
_MAX_DENSE_ZEROS = 4  # for each nonzero entry of the design; with more, a sparse matrix is faster and smaller
_MAX_CELLS = 4_000_000  # in a batch of rows; more is slightly faster, and takes more memory
_MAX_COSINES, _MAX_ALL_COSINES = 8, 200  # in a curve, and in all; more follow finer detail, and slow every fit
_SURFACE_COSINES = 5  # along each side of a two-way interaction; more follow finer detail, and slow every fit
_MAX_TRIPLE_PREDICTORS = 12  # up to it every product of three is tried, at a cost that grows with its cube
_MIN_SKEWNESS = 1.5  # beyond it a column also enters by its normal scores, at the cost of one more slope
_MIN_CATEGORY_SHARE = 0.02  # a rarer category joins no interaction, which bounds their number
_MAX_UPDATES = 8  # of the priors; more bring them closer to the optimum, at one fit each
_MAX_ROUNDS = 8  # of forward selection; more find more interactions, at a few fits each
_TERMS_PER_ROUND = 3  # more need fewer rounds, but are chosen without a refit between them
_N_PRODUCTS = 12  # given a full score test in each round; more miss fewer interactions, and take longer
_MIN_EVIDENCE = 3.0  # in nats, beyond the cost of the search; lower finds weaker interactions, and fits more noise
_N_THRESHOLDS = 5  # the effective number that a tree tries on a column; fewer admits weaker steps, and more noise
_BLOCK_PENALTY = 0.5  # degrees of freedom added to each curve; more drops chance curves, and weak real ones
_WIDE_VARIANCE = 100.0  # the intercept's prior, and the widest of any block; wider is less stable under separation


class Condition(NamedTuple):
    """One side of a threshold on a column."""

    column: int
    threshold: float
    is_above: bool

    def test(self, values: np.ndarray) -> np.ndarray:
        return (values[:, self.column] > self.threshold) == self.is_above


Term: TypeAlias = tuple[int | Condition, ...]  # a product of predictors and conditions on them


class WeightedRows(NamedTuple):
    """Rows of numbers and category codes. A row is `counts` cases, each of which has the weight `scales`."""

    values: np.ndarray
    n_categories: Sequence[int]  # for each column; 0 for numbers
    counts: np.ndarray
    scales: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.counts * self.scales

    def select(self, rows: np.ndarray) -> "WeightedRows":
        return WeightedRows(self.values[rows], self.n_categories, self.counts[rows], self.scales[rows])


def list_branches(values: np.ndarray, tree: Any) -> Iterator[tuple[tuple[Condition, ...], np.ndarray]]:
    """Yield the conditions and the mask of rows for each node of a fitted tree but its root, shallowest first."""
    nodes, queue = tree.tree_, [(0, (), np.ones(len(values), bool))]
    for node, path, rows in queue:
        for child, is_above in ((nodes.children_left[node], False), (nodes.children_right[node], True)):
            if child > 0:
                condition = Condition(nodes.feature[node], nodes.threshold[node], is_above)
                queue.append((child, (*path, condition), rows & condition.test(values)))  # type: ignore[arg-type]
                yield queue[-1][1:]


def compute_required_evidence(term: Term, n_columns: int) -> float:
    """Return the log-likelihood that a term must gain: Bonferroni's correction for the terms like it, and a margin."""
    return _MIN_EVIDENCE + sum(np.log(n_columns * (_N_THRESHOLDS if isinstance(p, Condition) else 1)) for p in term)


def _evaluate_term(term: Term, predictors: np.ndarray) -> np.ndarray:
    factors = [part.test(predictors) if isinstance(part, Condition) else predictors[:, part] for part in term]
    return np.prod(factors, axis=0, dtype=float)


def _expand_surface(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the tensor product of cosines in two standardised predictors, which fade with frequency."""
    frequencies = np.arange(1, _SURFACE_COSINES + 1)
    rows, columns = (np.cos(np.pi * expit(values)[:, None] * frequencies) / frequencies for values in (first, second))
    return (rows[:, :, None] * columns[:, None, :]).reshape(len(first), -1)


class _NumericBasis:
    """The slopes and the curve of one numeric column. Neither depends on its unit."""

    def __init__(self, values: np.ndarray, weights: np.ndarray, n_cosines: int):
        self.distinct, positions = np.unique(values, return_inverse=True)
        shares = np.bincount(positions, weights) / weights.sum()
        self.ranks = (shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9)
        self.mean = shares @ self.distinct
        self.sd = np.sqrt(shares @ (self.distinct - self.mean) ** 2) if len(shares) > 1 else np.inf
        skewness = shares @ ((self.distinct - self.mean) / self.sd) ** 3
        self.is_skewed = len(shares) > 2 and abs(skewness) > _MIN_SKEWNESS
        self.frequencies = np.arange(1, min(len(shares) - 1, n_cosines) + 1)

    def expand(self, values: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the straight terms, and the blocks of curved ones: a square, and cosines that fade with frequency."""
        slopes = [(values - self.mean) / self.sd]
        if len(self.distinct) <= 2:
            return slopes, []
        ranks = np.interp(values, self.distinct, self.ranks)
        if self.is_skewed:
            slopes.append(ndtri(ranks))
        cosines = np.cos(np.pi * ranks[:, None] * self.frequencies) / self.frequencies
        return slopes, [slopes[-1][:, None] ** 2 - 1, cosines]


class _Basis:
    """The map from rows to the design matrix. `terms` are the interactions and steps that have been selected."""

    def __init__(self, cases: WeightedRows):
        self.terms: list[Term] = []
        self.numbers, self.categories = {}, {}
        weights = cases.weights
        n_cosines = min(_MAX_COSINES, _MAX_ALL_COSINES // max(cases.n_categories.count(0), 1))
        for column, size in enumerate(cases.n_categories):
            if size > 2:
                shares = np.bincount(cases.values[:, column].astype(int), weights, size) / weights.sum()
                self.categories[column] = size, np.flatnonzero(shares >= _MIN_CATEGORY_SHARE)
            else:
                self.numbers[column] = _NumericBasis(cases.values[:, column], weights, n_cosines)

    def expand(self, values: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        """Return the design matrix, the block of each of its columns, and the predictors that terms are made of."""
        slopes, blocks = [np.empty((len(values), 0))], []
        for column, number in self.numbers.items():
            straight, curved = number.expand(values[:, column])
            slopes += straight
            blocks += curved
        common = [values[:, [column]] == codes for column, (_, codes) in self.categories.items()]
        predictors = np.column_stack([*slopes, *common])
        blocks = [np.ones((len(values), 1)), np.column_stack(slopes), *blocks]
        n_nonzero = sum(block.shape[1] for block in blocks) + len(self.categories)
        is_sparse = sum(size - 1 for size, _ in self.categories.values()) > _MAX_DENSE_ZEROS * n_nonzero
        for column, (size, _) in self.categories.items():
            indicators = sparse.eye_array(size, format="csr")[values[:, column].astype(np.int32)]
            blocks.append(indicators if is_sparse else indicators.toarray())
        pairs = set()
        for term in self.terms:
            blocks.append(_evaluate_term(term, predictors)[:, None])
            pair = frozenset(part.column if isinstance(part, Condition) else part for part in term)
            if len(pair) == 2 and pair not in pairs:  # two columns that interact may do so in any smooth way
                pairs.add(pair)
                blocks.append(_expand_surface(*predictors[:, sorted(pair)].T))
        design = sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr") if is_sparse else np.hstack(blocks)
        return design, np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks]), predictors


class _Regression:
    """A penalised regression of a standardised number, or of 0 and 1, with its Laplace approximation.

    `variances` has the prior of each block: the intercept's, all the slopes', and then the others'. `noise` is the
    residual variance, or 1 if the target is binary. For each row, `derivatives` has the slope of the inverse link at
    the linear predictor, and `curvature` has the weight of iteratively reweighted least squares.
    """

    def __init__(self, basis: _Basis, cases: WeightedRows, target: np.ndarray, is_binary: bool):
        self.basis, self.cases, self.target, self.is_binary = basis, cases, target, is_binary
        self.weights = cases.weights / np.average(cases.scales, weights=cases.weights)  # sum to the effective size
        self.case_weights = self.weights / np.maximum(cases.counts, 1)
        self.variances, self.coefficients, self.noise = np.array([_WIDE_VARIANCE]), np.zeros(0), 1.0

    def fit(self) -> None:
        """Fit the basis as it now stands, alternating between the coefficients and the variances of their priors."""
        self.design, blocks, self.predictors = self.basis.expand(self.cases.values)
        self.blocks = blocks
        n_new = max(blocks[-1], 1) + 1 - len(self.variances)
        self.variances = np.append(self.variances, np.full(n_new, 1.0 if len(self.coefficients) else 0.1))
        self.coefficients = np.pad(self.coefficients, (0, len(blocks) - len(self.coefficients)))
        for _ in range(_MAX_UPDATES):
            previous = self.design @ self.coefficients
            self._fit_coefficients(np.sqrt(self.variances[blocks]))
            change = self.curvature @ (self.linear_predictor - previous) ** 2
            if change < 0.5:  # the fit has moved by less than one coefficient's standard error
                break
            # MacKay's update: a block's variance is its sum of squared coefficients over its degrees of freedom.
            effective_dof = (1 - self.covariance.diagonal() / self.variances[blocks]).clip(1e-9)
            penalties = _BLOCK_PENALTY * (np.arange(blocks[-1] + 1) > 1)  # the slopes are always wanted
            block_dof = (np.bincount(blocks, effective_dof) + penalties).clip(1e-9)
            estimates = np.bincount(blocks, self.coefficients**2) / block_dof
            self.variances[1 : len(estimates)] = estimates[1:].clip(1e-8, _WIDE_VARIANCE)
            if not self.is_binary:
                n_residual = max(self.weights.sum() - effective_dof.sum(), 1)
                self.noise = max(self.weights @ self.residuals**2 / n_residual, 1e-6)

    def _fit_coefficients(self, prior_sds: np.ndarray) -> None:
        scaled = (
            self.design @ sparse.diags_array(prior_sds) if sparse.issparse(self.design) else self.design * prior_sds
        )
        if self.is_binary:
            model = LogisticRegression(solver="newton-cholesky", fit_intercept=False, warm_start=True, tol=1e-6)
            model.coef_ = (self.coefficients / prior_sds)[None]
        else:
            model = Ridge(solver="cholesky", fit_intercept=False)
        with warnings.catch_warnings():  # near separation or an exact fit, the solvers warn and fall back on others
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", linalg.LinAlgWarning)
            model.fit(scaled, self.target, sample_weight=self.weights / self.noise)
        self.coefficients = model.coef_.ravel() * prior_sds
        self.linear_predictor = self.design @ self.coefficients
        fitted = expit(self.linear_predictor) if self.is_binary else self.linear_predictor
        self.residuals = self.target - fitted
        self.derivatives = (fitted * (1 - fitted)).clip(1e-9) if self.is_binary else np.ones(len(fitted))
        self.curvature = self.weights * self.derivatives / self.noise
        precision = safe_sparse_dot(scaled.T * self.curvature, scaled, dense_output=True) + np.eye(len(prior_sds))
        self.covariance = np.linalg.inv(precision) * np.outer(prior_sds, prior_sds)

    def select_terms(self) -> list[Term]:
        """Return the products and the branches of a tree that explain the residuals, by score tests."""
        if not self.predictors.size:
            return []
        terms = [*self._propose_products(), *self._propose_branches()]
        candidates = np.column_stack([_evaluate_term(term, self.predictors) for term in terms])
        # Keep only the part of each candidate that the model cannot already fit.
        weighted = candidates * self.curvature[:, None]
        candidates -= self.design @ (self.covariance @ (self.design.T @ weighted))
        required = np.array([compute_required_evidence(term, self.predictors.shape[1]) for term in terms])
        residuals, selected = self.residuals, []
        for _ in range(_TERMS_PER_ROUND):
            # The larger of the model's variance and the observed one, so that neither outliers nor rare events pass.
            spreads = np.stack([self.derivatives * self.noise, residuals**2]) * self.weights
            variances = (spreads @ candidates**2).max(axis=0) + 1e-9
            gains = ((self.weights * residuals) @ candidates) ** 2 / (2 * variances) - required
            if gains.max() < 0:
                break
            selected.append(terms[gains.argmax()])
            # Regress the chosen term out of the residuals and the other candidates, in place of a refit.
            best = candidates[:, gains.argmax()].copy()
            projection = self.weights * best / (self.weights * self.derivatives @ best**2)
            residuals = residuals - self.derivatives * best * (projection @ residuals)
            candidates -= np.outer(best, (projection * self.derivatives) @ candidates)
        return [term for term in selected if term not in self.basis.terms]

    def _propose_products(self) -> list[Term]:
        """Return the few products of a predictor with another, or with a term, that best match the residuals."""
        n_predictors = self.predictors.shape[1]
        terms: list[Term] = [*((column,) for column in range(n_predictors)), *self.basis.terms]
        if n_predictors <= _MAX_TRIPLE_PREDICTORS:
            terms += combinations(range(n_predictors), 2)
        factors = np.column_stack([_evaluate_term(term, self.predictors) for term in terms])
        sums = (factors.T * (self.weights * self.residuals)) @ self.predictors
        variances = (factors.T**2 * (self.weights * self.residuals**2)) @ self.predictors**2
        scores = np.tril(sums**2 / (variances + 1e-12))
        best = np.argsort(-scores, axis=None, kind="stable")[:_N_PRODUCTS]
        return [(*terms[index // n_predictors], int(index % n_predictors)) for index in best]

    def _propose_branches(self) -> Iterator[Term]:
        """Yield the branches of a tree on the residuals, and of one on the target, whose steps no curve has blurred."""
        tree = DecisionTreeRegressor(max_depth=3, min_weight_fraction_leaf=0.01, random_state=0)
        for target, weights in ((self.residuals / self.derivatives, self.curvature), (self.target, self.weights)):
            tree.fit(self.predictors, target, sample_weight=weights)
            yield from (path for path, _ in list_branches(self.predictors, tree))

    def widen_priors(self, factor: float) -> None:
        self.variances = np.minimum(self.variances * factor, _WIDE_VARIANCE)
        self._fit_coefficients(np.sqrt(self.variances[self.blocks]))

    def leave_one_out(self) -> np.ndarray:
        """Return the linear predictor of each row, from a fit without one of its cases."""
        batches = gen_batches(len(self.target), _MAX_CELLS // len(self.coefficients))
        variances = np.concatenate([(self.design[b] * (self.design[b] @ self.covariance)).sum(axis=1) for b in batches])
        influence = variances * self.case_weights / self.noise
        return self.linear_predictor - influence * self.residuals / (1 - influence * self.derivatives).clip(1e-6)


def cross_fit(
    cases: WeightedRows,
    target: np.ndarray,
    rows: np.ndarray,
    is_binary: bool,
    rng: np.random.Generator,
    undersmoothing: float = 1,
) -> np.ndarray:
    """Regress the target on the columns in the masked `rows`, and predict each case by coefficients fitted without it.

    `undersmoothing` multiplies the estimated variances of the priors, for less bias than is best for prediction.
    """
    low, high = target[rows].min(), target[rows].max()
    if low == high:
        return np.full(len(target), low)
    is_fitted, sample = _sample_rows(cases, target if is_binary else np.zeros(len(target)), rows, rng)
    centre, spread = 0.0, 1.0
    if not is_binary:
        centre = np.average(target[is_fitted], weights=sample.weights)
        spread = np.sqrt(np.average((target[is_fitted] - centre) ** 2, weights=sample.weights)) or 1.0
    basis = _Basis(sample)
    regression = _Regression(basis, sample, (target[is_fitted] - centre) / spread, is_binary)
    regression.fit()
    for _ in range(_MAX_ROUNDS):
        if not (terms := regression.select_terms()):
            break
        basis.terms += terms
        regression.fit()
    regression.widen_priors(undersmoothing)
    linear_predictor, others = np.empty(len(target)), np.flatnonzero(~is_fitted)
    linear_predictor[is_fitted] = regression.leave_one_out()
    batch_size = _MAX_CELLS // len(regression.coefficients)
    for start in range(0, len(others), batch_size):
        batch = others[start : start + batch_size]
        linear_predictor[batch] = basis.expand(cases.values[batch])[0] @ regression.coefficients
    if is_binary:
        return expit(linear_predictor)
    return (centre + spread * linear_predictor).clip(target.min(), target.max())


def _sample_rows(
    cases: WeightedRows, strata: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, WeightedRows]:
    """Return the mask of the rows to fit, and their cases. Too many are sampled, equally from each stratum."""
    if rows.sum() <= _MAX_FITTED_ROWS:
        return rows, cases.select(rows)
    codes = strata.astype(int)
    totals = np.bincount(codes, cases.weights * rows)
    chances = np.minimum(1, cases.weights / totals[codes] * _MAX_FITTED_ROWS / len(totals))
    drawn = rows & (rng.random(len(rows)) < chances)
    return drawn, cases._replace(scales=cases.scales / chances).select(drawn)
