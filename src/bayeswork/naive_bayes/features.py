"""The class-conditional distribution P(x | class) of each column, from a CategoricalNB or a GaussianNB.

`CategoricalFeature` adds missing values and unequal pseudo-counts to CategoricalNB. `GaussianFeature` adds missing
values, `ddof` and a variance floor to GaussianNB. Each estimator sees classes and values as integer codes, and has a
uniform prior that is subtracted again, so that the classifier's prior counts only once.

Both are built from `SufficientStatistics`, which accumulates `partial_fit`'s batches and Dask's partitions alike.
"""

import copy
import math
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.learning.classifier import BlockScorer, LogScores, encode_classes, split_rows
from bayeswork.learning.table_classifier import TrainingBatch
from bayeswork.smoothing import PseudoCounts
from bayeswork.tables.columns import Column, map_collecting_errors
from bayeswork.tables.encoder import Encoder
from bayeswork.tables.partitions import Partitions

Estimator = TypeVar("Estimator", CategoricalNB, GaussianNB, MultinomialNB, BernoulliNB)

_MAX_COUNTS = 50_000_000  # classes × values: 400 MB of floats for each copy of the counts
# CategoricalNB's work grows with the square of its classes, but smaller groups mean more estimators to fit and call.
_MAX_CLASSES_PER_ESTIMATOR = 200
# A standard deviation below this fraction of the mean is treated as the rounding error of equal numbers. A larger
# value would discard real variation, and a smaller one would fit a spike to that error.
_MIN_RELATIVE_SD = 1e-13


class CategoricalFeature:
    """P(value | class), from a `CategoricalNB` fitted to `counts` of shape (n_classes, n_values)."""

    def __init__(self, name: Name, values: list[State], counts: np.ndarray, smoothing: PseudoCounts):
        unseen = smoothing.find_unseen_states(name, values)
        self.states = Labels([*values, *unseen], f"a value of {name}")
        self.counts = np.hstack([counts, np.zeros((len(counts), len(unseen)))])
        self.pseudo_counts = smoothing.allocate(name, self.states.labels, len(counts))
        # CategoricalNB has one alpha for all values, so an m-estimate's excess over the smallest goes in as weights.
        pseudo_counts = np.array(self.pseudo_counts, dtype=float)
        alpha = float(pseudo_counts.min())
        weights = self.counts + (pseudo_counts - alpha)
        if alpha == 0:
            weights[~weights.any(axis=1)] = 1  # a class with no observed value is uniform, the limit as alpha → 0
        groups = np.array_split(weights, math.ceil(len(weights) / _MAX_CLASSES_PER_ESTIMATOR))
        self._estimators = [_fit_categorical_nb(group, alpha) for group in groups]

    @property
    def estimator(self) -> CategoricalNB | list[CategoricalNB]:
        return self._estimators[0] if len(self._estimators) == 1 else self._estimators

    def log_cpt(self) -> np.ndarray:
        """Return log P(value | class), of shape (n_classes, n_values): the estimator's log joint less its log prior."""
        codes = np.arange(len(self.states.labels))[:, None]
        with skip_validation():
            groups = [nb.predict_joint_log_proba(codes) - nb.class_log_prior_ for nb in self._estimators]
        return np.hstack(groups).T

    def make_scorer(self, column: Column) -> BlockScorer:
        """Return a function that gives the log-likelihoods of a slice of the column."""
        # A missing or unseen value has the code -1, which selects the appended column of zeros.
        log_cpt = np.hstack([self.log_cpt(), np.zeros((len(self.counts), 1))])
        codes = column.codes(self.states, unknown="blank")
        return lambda rows: LogScores(log_cpt.take(codes[rows], axis=1))


def _fit_categorical_nb(weights: np.ndarray, alpha: float) -> CategoricalNB:
    """Fit a CategoricalNB on one weighted row for each (class, value) pair of non-zero weight."""
    n_classes, n_values = weights.shape
    classes, codes = np.nonzero(weights)
    if not len(classes):  # nothing was observed in these classes, but the estimator needs a row
        classes, codes = np.zeros((2, 1), int)
    estimator = CategoricalNB(alpha=alpha, fit_prior=False, min_categories=n_values)
    return fit_in_blocks(estimator, codes[:, None], classes, n_classes, weights[classes, codes])


class GaussianStatistics:
    """One numeric column's count, mean and variance in each class, accumulated by `GaussianNB.partial_fit`."""

    def __init__(self, n_classes: int):
        self.estimator = GaussianNB(priors=np.full(n_classes, 1 / n_classes), var_smoothing=0)
        self._weight_scale = np.ones(n_classes)  # each class's weights are divided by this for the estimator
        self.count = np.zeros(n_classes)

    def accumulate(self, numbers: np.ndarray, classes: np.ndarray, weights: np.ndarray | None) -> Self:
        """Return statistics that include these rows too, skipping missing values. The original is unchanged."""
        if (missing := np.isnan(numbers)).any():
            numbers, classes = numbers[~missing], classes[~missing]
            weights = None if weights is None else weights[~missing]
        if not len(numbers):
            return self
        updated = copy.deepcopy(self)
        if weights is not None:
            # GaussianNB ignores a class whose weights sum to nearly 0, so a new class with a total below 1 is rescaled.
            totals = np.bincount(classes, weights, len(self.count))
            rescaled = (self.count == 0) & (totals > 0) & (totals < 1)
            updated._weight_scale[rescaled] = totals[rescaled]
        if (updated._weight_scale != 1).any():
            weights = (1 if weights is None else weights) / updated._weight_scale[classes]
        fit_in_blocks(updated.estimator, numbers[:, None], classes, len(self.count), weights)
        updated.count = updated.estimator.class_count_ * updated._weight_scale
        return updated


class GaussianFeature:
    """The normal density of a numeric column in each class, from a `GaussianNB`.

    The estimator computes the densities unless its parameters were adjusted: by `ddof`, by the variance floor or by
    `with_moments`. Then they come from the formula. A constant column is no evidence, and is skipped.
    """

    states = None  # only a categorical feature has them

    def __init__(self, name: Name, statistics: GaussianStatistics, ddof: float):
        self.estimator, self.count = statistics.estimator, statistics.count
        count, mean, variance = self.count, self.estimator.theta_[:, 0], self.estimator.var_[:, 0]
        with np.errstate(all="ignore"):
            overall_mean = np.average(mean, weights=count)
            overall_variance = np.average(variance + np.where(count > 0, mean - overall_mean, 0) ** 2, weights=count)
            if not np.isfinite(overall_variance):
                raise BayesworkError(f"The numbers of column {name} are too large to square: rescale them")
            self.is_constant = overall_variance <= (_MIN_RELATIVE_SD * overall_mean) ** 2
            self.is_floored = (count <= ddof) | (variance <= (_MIN_RELATIVE_SD * mean) ** 2)
            # A class whose variance is 0 or undefined gets the whole column's, divided by the class's number of cases.
            floor = overall_variance / np.maximum(count, 1)
            self.variance = np.where(self.is_floored, floor, variance * (count / (count - ddof)))
        self.mean = np.where(count > 0, mean, overall_mean)
        self.is_overridden = False
        self._matches_estimator = ddof == 0 and not self.is_floored.any()

    def with_moments(self, mean: np.ndarray, variance: np.ndarray) -> Self:
        """Return a copy with these means and variances in place of the estimates."""
        feature = copy.copy(self)
        feature.mean, feature.variance = mean, variance
        feature.is_overridden, feature.is_constant, feature._matches_estimator = True, False, False
        return feature

    def log_densities(self, numbers: np.ndarray) -> np.ndarray:
        """Return log p(number | class), of shape (n_classes, n_numbers)."""
        with skip_validation():
            if self._matches_estimator:
                log_densities = self.estimator.predict_joint_log_proba(numbers[:, None]).T
                log_densities -= np.log(self.estimator.class_prior_)[:, None]
                return log_densities
            mean, variance = self.mean[:, None], self.variance[:, None]
            return -((numbers - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2

    def make_scorer(self, column: Column) -> BlockScorer:
        """Return a function that gives the log-likelihoods of a slice of the column."""
        return partial(self._score_block, column, column.numbers())

    def _score_block(self, column: Column, all_numbers: np.ndarray, rows: slice) -> LogScores:
        numbers = all_numbers[rows]
        if self.is_constant:
            return LogScores(np.zeros((len(self.mean), len(numbers))))
        log_densities = self.log_densities(numbers)
        log_densities[:, np.isnan(numbers)] = 0
        maxima = log_densities.max(axis=0)
        if (overflowed := np.isinf(maxima)).any():
            at_fault = np.arange(len(all_numbers)) == rows.start + overflowed.argmax()
            raise column.make_row_error(at_fault, "the number is too far from every class to have a density")
        log_densities -= maxima
        return LogScores(log_densities, shared=maxima)


Features: TypeAlias = dict[Hashable, CategoricalFeature | GaussianFeature]


class _EncodedBatch(NamedTuple):
    """A training batch with its classes encoded and its categorical columns counted."""

    classes: np.ndarray
    weights: np.ndarray | None
    counts: dict[Hashable, np.ndarray]
    numbers: dict[Hashable, np.ndarray]


class SufficientStatistics(NamedTuple):
    """The sufficient statistics of naive Bayes for the rows seen so far."""

    encoder: Encoder
    classes: Labels
    class_count: np.ndarray
    counts: dict[Hashable, np.ndarray]  # (n_classes, n_states) for each categorical column
    gaussians: dict[Hashable, GaussianStatistics]  # for each numeric column

    @classmethod
    def initialise(cls, encoder: Encoder, classes: Labels, previous: "SufficientStatistics | None") -> Self:
        """Return empty statistics, or the `previous` ones recoded for an encoder that may have gained states."""
        n_classes = len(classes.labels)
        check_count_table_size(n_classes, sum(len(states.labels) for states in encoder.states.values()), "values")
        counts = {name: np.zeros((n_classes, len(states.labels))) for name, states in encoder.states.items()}
        gaussians = {name: GaussianStatistics(n_classes) for name in encoder.numeric}
        if previous is None:
            return cls(encoder, classes, np.zeros(n_classes), counts, gaussians)
        gaussians |= previous.gaussians
        for name, table in previous.counts.items():
            states = previous.encoder.states[name].labels
            if name in counts:
                for state, by_class in zip(states, table.T, strict=True):
                    counts[name][:, encoder.states[name].position(state)] += by_class
            else:  # a column of 0/1 flags has turned out to be numeric
                class_codes, codes = np.nonzero(table)
                numbers, weights = np.array(states, float)[codes], table[class_codes, codes]
                gaussians[name] = gaussians[name].accumulate(numbers, class_codes, weights)
        return cls(encoder, classes, previous.class_count, counts, gaussians)

    def accumulate(self, batches: Partitions) -> "SufficientStatistics":
        """Return statistics that include these training batches too."""
        encoded = batches.map(partial(_encode_batch, self.encoder, self.classes))
        return encoded.reduce(SufficientStatistics._add_batch, self)

    def _add_batch(self, batch: _EncodedBatch) -> "SufficientStatistics":
        gaussians = {}
        if self.gaussians:
            # GaussianNB selects a class's rows faster if they are contiguous.
            order = np.argsort(batch.classes, kind="stable")
            classes, weights = batch.classes[order], None if batch.weights is None else batch.weights[order]
            for name, statistics in self.gaussians.items():
                gaussians[name] = statistics.accumulate(batch.numbers[name].take(order), classes, weights)
        return self._replace(
            class_count=self.class_count + np.bincount(batch.classes, batch.weights, len(self.class_count)),
            counts={name: table + batch.counts[name] for name, table in self.counts.items()},
            gaussians=gaussians,
        )

    def fit_features(self, smoothing: PseudoCounts, ddof: float) -> Features:
        """Return a feature for each column that has an observed value, in the order of the columns."""

        def fit_feature(name: Name) -> CategoricalFeature | GaussianFeature:
            if name in self.gaussians:
                return GaussianFeature(name, self.gaussians[name], ddof)
            # Keep the values that occur, in order of first appearance, as a textbook lists them.
            states, table = self.encoder.states[name], self.counts[name]
            values = self.encoder.statistics[name].counts or states.labels
            occurs = table.sum(axis=0) > 0
            codes = [code for code in dict.fromkeys(map(states.position, values)) if occurs[code]]
            return CategoricalFeature(name, [states.labels[code] for code in codes], table[:, codes], smoothing)

        observed = {*self.gaussians, *(name for name, table in self.counts.items() if table.any())}
        names: list = [name for name in self.encoder.statistics if name in observed]
        return dict(zip(names, map_collecting_errors(fit_feature, names), strict=True))


def _encode_batch(encoder: Encoder, labels: Labels, batch: TrainingBatch) -> _EncodedBatch:
    classes, n_classes = encode_classes(batch.target, labels), len(labels.labels)
    columns = {column.name: column for column in batch.features}
    counts = {}
    for name, states in encoder.states.items():
        # Count (value, class) pairs by a flat index. The missing code, -1, shifts to row 0, which is then dropped.
        pairs = columns[name].codes(states) + np.intp(1)
        pairs *= n_classes
        pairs += classes
        table = np.bincount(pairs, batch.weights, (len(states.labels) + 1) * n_classes).reshape(-1, n_classes)
        counts[name] = table[1:].T
    return _EncodedBatch(classes, batch.weights, counts, {name: columns[name].numbers() for name in encoder.numeric})


def fit_in_blocks(
    estimator: Estimator, X: np.ndarray | csr_array, y: np.ndarray, n_classes: int, weights: np.ndarray | None
) -> Estimator:
    """Call `partial_fit` on blocks of rows, since the cost of one call grows with rows × classes."""
    with skip_validation(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # scikit-learn 1.7 takes `classes` for y
        for rows in split_rows(len(y), n_classes, max_rows=len(y)):
            estimator.partial_fit(X[rows], y[rows], np.arange(n_classes), None if weights is None else weights[rows])
    return estimator


@contextmanager
def skip_validation() -> Iterator[None]:
    """Turn off scikit-learn's input checks, which we have already made, and NumPy's warnings about log 0."""
    with np.errstate(all="ignore"), config_context(assume_finite=True, skip_parameter_validation=True):
        yield


def check_count_table_size(n_classes: int, n_values: int, noun: str) -> None:
    if n_classes * n_values > _MAX_COUNTS:
        raise TooLargeError(f"{n_classes:,} classes and {n_values:,} {noun} make over {_MAX_COUNTS:,} counts")
