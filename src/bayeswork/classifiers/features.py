"""One feature of naive Bayes: what is tallied for it, and the scikit-learn estimator that the tally gives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from bayeswork.learning.columns import Column
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels
from bayeswork.model.smoothing import PseudoCounts

_ROUNDING = 4 * np.finfo(float).eps
_CLASSES_AT_ONCE = 16  # CategoricalNB gives every cell of the table a column for every class


class Moments(NamedTuple):
    """For each class, the weight of its numbers, their mean, and the sum of their squared deviations."""

    weight: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray, classes: np.ndarray, n_classes: int, weights: Any) -> "Moments":
        if (blank := np.isnan(numbers)).any():
            numbers, classes, weights = numbers[~blank], classes[~blank], None if weights is None else weights[~blank]

        def totals(values: np.ndarray) -> np.ndarray:
            return np.bincount(classes, values if weights is None else values * weights, n_classes)

        # Measured from a member of each class, so that equal numbers have a variance of exactly 0.
        mean = np.zeros(n_classes)
        mean[classes] = numbers
        weight = np.bincount(classes, weights, n_classes)
        with np.errstate(over="ignore", invalid="ignore"):
            mean += totals(numbers - mean.take(classes)) / np.where(weight > 0, weight, 1)
            deviations = numbers - mean.take(classes)
            return cls(weight, mean, totals(np.square(deviations, out=deviations)))

    @classmethod
    def pooled(cls, parts: Sequence["Moments"]) -> "Moments":
        weight, mean, squares = (np.array(values) for values in zip(*parts, strict=True))
        classes = np.indices(mean.shape)[1].ravel()
        between = cls.of(np.where(weight > 0, mean, np.nan).ravel(), classes, mean.shape[1], weight.ravel())
        return between._replace(squares=between.squares + squares.sum(axis=0))


def _fitted_log_table(weights: np.ndarray) -> np.ndarray:
    if weights.shape[1] == 1:
        return np.zeros(weights.shape)
    classes, codes = np.indices(weights.shape).reshape(2, -1)
    with np.errstate(divide="ignore"), config_context(assume_finite=True, skip_parameter_validation=True):
        return CategoricalNB(alpha=0).fit(codes[:, None], classes, weights.ravel()).feature_log_prob_[0]


class CategoricalFeature:
    """P(value | class), from a `CategoricalNB` fitted on the table of counts as weights."""

    def __init__(self, name: Any, counts: dict[Any, np.ndarray], smoothing: PseudoCounts):
        table = np.array(list(counts.values()), dtype=float).T
        unseen = smoothing.unseen(name, list(counts))
        self.states = Labels([*counts, *unseen], f"a value of {name}")
        self.counts = np.hstack([table, np.zeros((len(table), len(unseen)))])
        self.pseudo_counts = smoothing.of(name, self.states.labels)
        weights = self.counts + np.array(self.pseudo_counts, dtype=float)
        weights[~weights.any(axis=1)] = 1  # a class with only blanks: the limit of ever less smoothing
        blocks = np.array_split(weights, -(-len(weights) // _CLASSES_AT_ONCE))
        self.log_table = np.vstack([_fitted_log_table(block) for block in blocks])

    def add_to(self, scores: np.ndarray, column: Column) -> Any:
        """Add each row's log-likelihood by class to the scores. Returns the part that all classes share."""
        with_blank = np.hstack([self.log_table, np.zeros((len(scores), 1))])
        scores += with_blank.take(column.known_codes(self.states), axis=1)
        return 0


class GaussianFeature:
    """The density of a number in each class, from a `GaussianNB` that is given the means and variances."""

    def __init__(self, name: Any, moments: Moments, ddof: float):
        weight, mean, squares = moments
        overall = Moments.pooled([Moments(*part) for part in np.array(moments).T[:, :, None]])
        spread = overall.squares[0] / overall.weight[0]
        if not np.isfinite(spread):
            raise BayesworkError(f"The numbers of column {name} are too large to square: rescale them")
        self.constant = spread <= (_ROUNDING * overall.mean[0]) ** 2
        self.floored = (weight <= ddof) | (squares <= weight * (_ROUNDING * mean) ** 2)
        self.count, self.mean = weight, np.where(weight > 0, mean, overall.mean)
        # A class with no spread of its own gets the column's, less so the more rows agree.
        self.variance = np.where(self.floored, spread, squares) / np.where(
            self.floored, np.maximum(weight, 1), weight - ddof
        )
        self._estimator = estimator = GaussianNB(var_smoothing=0)
        estimator.classes_, estimator.class_prior_ = np.arange(len(mean)), np.ones(len(mean))
        estimator.theta_, estimator.var_ = self.mean[:, None], self.variance[:, None]

    def add_to(self, scores: np.ndarray, column: Column) -> Any:
        numbers = column.numbers()
        if self.constant or not len(numbers):
            return 0
        with np.errstate(over="ignore"), config_context(assume_finite=True):  # NaN passes through
            densities = np.ascontiguousarray(self._estimator.predict_joint_log_proba(numbers[:, None]).T)
        densities[:, np.isnan(numbers)] = 0
        shared = densities.max(axis=0)
        if (too_far := np.isinf(shared)).any():
            raise column.error(too_far, "the number is too far from every class to have a density")
        densities -= shared
        scores += densities
        return shared
