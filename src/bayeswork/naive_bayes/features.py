"""One feature of naive Bayes: its scikit-learn estimator, and what we add to it.

An estimator knows classes and values by their positions. Its prior is even, so that the real one counts only once.

What naive Bayes keeps of its rows. Batches and Dask's partitions are added to it in the same way.
"""

import copy
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.learning.classifier import BlockScores, LogScores, blocks, class_codes
from bayeswork.learning.table_classifier import TrainingRows
from bayeswork.smoothing import PseudoCounts
from bayeswork.tables.columns import Column, each
from bayeswork.tables.encoder import Encoder
from bayeswork.tables.partitions import Partitions

Estimator = TypeVar("Estimator", CategoricalNB, GaussianNB, MultinomialNB, BernoulliNB)

_MOST_COUNTS = 50_000_000
_MOST_CLASSES = 200  # of one CategoricalNB, whose work grows with their square
_ROUNDING = 1e-13  # a spread below this share of the mean is only the rounding of equal numbers


@contextmanager
def unchecked() -> Iterator[None]:
    """Spare scikit-learn the checks that we have made, and let it take the logarithm of 0."""
    with np.errstate(all="ignore"), config_context(assume_finite=True, skip_parameter_validation=True):
        yield


def check_counts_fit(n_classes: int, n_values: int, values: str) -> None:
    if n_classes * n_values > _MOST_COUNTS:
        raise TooLargeError(f"{n_classes:,} classes and {n_values:,} {values} make over {_MOST_COUNTS:,} counts")


def fit_in_blocks(
    estimator: Estimator, X: np.ndarray | csr_array, y: np.ndarray, n_classes: int, weights: np.ndarray | None
) -> Estimator:
    """Fit a block of rows at a time, since these estimators go through every row for every class."""
    with unchecked():
        for rows in blocks(len(y), n_classes, most_rows=len(y)):
            estimator.partial_fit(X[rows], y[rows], np.arange(n_classes), None if weights is None else weights[rows])
    return estimator


class CategoricalFeature:
    """P(value | class), from a `CategoricalNB` that is fitted on the distinct rows, each weighted by its count."""

    def __init__(self, name: Name, values: list[State], counts: np.ndarray, smoothing: PseudoCounts):
        """`counts` has a row for each class and a column for each of the values."""
        unseen = smoothing.unseen(name, values)
        self.states = Labels([*values, *unseen], f"a value of {name}")
        self.counts = np.hstack([counts, np.zeros((len(counts), len(unseen)))])
        self.pseudo_counts = smoothing.of(name, self.states.labels, len(counts))
        # What every value gets is scikit-learn's alpha. What an m-estimate gives some beyond that is imagined rows.
        extra = np.array(self.pseudo_counts, dtype=float)
        alpha = float(extra.min())
        weights = self.counts + (extra - alpha)
        if alpha == 0:
            weights[~weights.any(axis=1)] = 1  # a class with only blanks: the limit of ever less smoothing
        groups = np.array_split(weights, -(-len(weights) // _MOST_CLASSES))
        self._estimators = [_fitted_on_distinct_rows(group, alpha) for group in groups]

    @property
    def estimator(self) -> CategoricalNB | list[CategoricalNB]:
        return self._estimators[0] if len(self._estimators) == 1 else self._estimators

    def log_table(self) -> np.ndarray:
        """log P(value | class), by class and value: the estimator's prediction for each value, without its prior."""
        each_value = np.arange(len(self.states.labels))[:, None]
        with unchecked():
            parts = [own.predict_joint_log_proba(each_value) - own.class_log_prior_ for own in self._estimators]
        return np.hstack(parts).T

    def read(self, column: Column) -> BlockScores:
        # A blank's code is -1, which takes the last column.
        with_blank = np.hstack([self.log_table(), np.zeros((len(self.counts), 1))])
        codes = column.codes(self.states, unknown="blank")
        return lambda rows: LogScores(with_blank.take(codes[rows], axis=1))


def _fitted_on_distinct_rows(weights: np.ndarray, alpha: float) -> CategoricalNB:
    n_classes, n_values = weights.shape
    classes, codes = np.nonzero(weights)
    if not len(classes):  # all these classes have only blanks, but an estimator needs a row
        classes, codes = np.zeros((2, 1), int)
    estimator = CategoricalNB(alpha=alpha, fit_prior=False, min_categories=n_values)
    return fit_in_blocks(estimator, codes[:, None], classes, n_classes, weights[classes, codes])


class NormalFit:
    """A `GaussianNB` that takes one column's rows in batches, with blanks and with weights of any scale."""

    def __init__(self, n_classes: int):
        self.estimator = GaussianNB(priors=np.full(n_classes, 1 / n_classes), var_smoothing=0)
        self._unit = np.ones(n_classes)
        self.count = np.zeros(n_classes)

    def extended(self, numbers: np.ndarray, classes: np.ndarray, weights: np.ndarray | None) -> Self:
        """A new fit that has seen these rows too."""
        if (blank := np.isnan(numbers)).any():
            numbers, classes = numbers[~blank], classes[~blank]
            weights = None if weights is None else weights[~blank]
        if not len(numbers):
            return self
        fit = copy.deepcopy(self)
        if weights is not None:
            # GaussianNB ignores a class whose weights sum to nearly 0, so such a class is weighed in a smaller unit.
            totals = np.bincount(classes, weights, len(self.count))
            light = (self.count == 0) & (totals > 0) & (totals < 1)
            fit._unit[light] = totals[light]
        if (fit._unit != 1).any():
            weights = (1 if weights is None else weights) / fit._unit[classes]
        fit_in_blocks(fit.estimator, numbers[:, None], classes, len(self.count), weights)
        fit.count = fit.estimator.class_count_ * fit._unit
        return fit


class GaussianFeature:
    """The density of a number in each class, from a `GaussianNB` or, where that cannot say it, from its statistics."""

    states = None

    def __init__(self, name: Name, fit: NormalFit, ddof: float):
        self.fit, self.estimator = fit, fit.estimator
        count, mean, variance = fit.count, fit.estimator.theta_[:, 0], fit.estimator.var_[:, 0]
        with np.errstate(all="ignore"):
            overall_mean = np.average(mean, weights=count)
            overall_variance = np.average(variance + np.where(count > 0, mean - overall_mean, 0) ** 2, weights=count)
            if not np.isfinite(overall_variance):
                raise BayesworkError(f"The numbers of column {name} are too large to square: rescale them")
            self.constant = overall_variance <= (_ROUNDING * overall_mean) ** 2
            self.floored = (count <= ddof) | (variance <= (_ROUNDING * mean) ** 2)
            # A class with no spread of its own gets the column's, less so the more rows agree.
            floor = overall_variance / np.maximum(count, 1)
            self.variance = np.where(self.floored, floor, variance * (count / (count - ddof)))
        self.mean = np.where(count > 0, mean, overall_mean)
        self.stated = False
        self._as_fitted = ddof == 0 and not self.floored.any()

    def with_moments(self, mean: np.ndarray, variance: np.ndarray) -> Self:
        """The feature with a text's own means and variances."""
        feature = copy.copy(self)
        feature.mean, feature.variance = mean, variance
        feature.stated, feature.constant, feature._as_fitted = True, False, False
        return feature

    def log_densities(self, numbers: np.ndarray) -> np.ndarray:
        """By class and number."""
        with unchecked():
            if self._as_fitted:
                joint = self.estimator.predict_joint_log_proba(numbers[:, None]).T
                joint -= np.log(self.estimator.class_prior_)[:, None]
                return joint
            mean, variance = self.mean[:, None], self.variance[:, None]
            return -((numbers - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2

    def read(self, column: Column) -> BlockScores:
        return partial(self._log_likelihoods, column, column.numbers())

    def _log_likelihoods(self, column: Column, all_numbers: np.ndarray, rows: slice) -> LogScores:
        numbers = all_numbers[rows]
        if self.constant:
            return LogScores(np.zeros((len(self.mean), len(numbers))))
        densities = self.log_densities(numbers)
        densities[:, np.isnan(numbers)] = 0
        best = densities.max(axis=0)
        if (too_far := np.isinf(best)).any():
            marked = np.arange(len(all_numbers)) == rows.start + too_far.argmax()
            raise column.error(marked, "the number is too far from every class to have a density")
        densities -= best
        return LogScores(densities, best)


class _Batch(NamedTuple):
    """Some rows, with their categorical columns already counted."""

    classes: np.ndarray
    weights: np.ndarray | None
    counts: dict[Hashable, np.ndarray]
    numbers: dict[Hashable, np.ndarray]


class Tallies(NamedTuple):
    """The rows so far: counts by class and state, and a normal fit for each column of numbers."""

    encoder: Encoder
    classes: Labels
    class_count: np.ndarray
    counts: dict[Hashable, np.ndarray]
    normals: dict[Hashable, NormalFit]

    @classmethod
    def starting(cls, encoder: Encoder, classes: Labels, earlier: "Tallies | None") -> "Tallies":
        """The earlier rows, if any, as this encoder reads them."""
        n_classes = len(classes.labels)
        check_counts_fit(n_classes, sum(len(states.labels) for states in encoder.states.values()), "values")
        counts = {name: np.zeros((n_classes, len(states.labels))) for name, states in encoder.states.items()}
        normals = {name: NormalFit(n_classes) for name in encoder.numeric}
        if earlier is None:
            return cls(encoder, classes, np.zeros(n_classes), counts, normals)
        normals |= earlier.normals
        for name, table in earlier.counts.items():
            states = earlier.encoder.states[name].labels
            if name in counts:
                for state, by_class in zip(states, table.T, strict=True):
                    counts[name][:, encoder.states[name].position(state)] += by_class
            else:  # a column of 0 and 1 that has turned out to hold other numbers too
                rows, codes = np.nonzero(table)
                normals[name] = normals[name].extended(np.array(states, float)[codes], rows, table[rows, codes])
        return cls(encoder, classes, earlier.class_count, counts, normals)

    def with_rows(self, rows: Partitions) -> "Tallies":
        return rows.map(partial(_batch, self.encoder, self.classes)).folded(Tallies._with_batch, self)

    def _with_batch(self, batch: _Batch) -> "Tallies":
        normals = {}
        if self.normals:
            # GaussianNB picks out a class's rows faster if they adjoin.
            order = np.argsort(batch.classes, kind="stable")
            classes, weights = batch.classes[order], None if batch.weights is None else batch.weights[order]
            for name, fit in self.normals.items():
                normals[name] = fit.extended(batch.numbers[name].take(order), classes, weights)
        return self._replace(
            class_count=self.class_count + np.bincount(batch.classes, batch.weights, len(self.class_count)),
            counts={name: table + batch.counts[name] for name, table in self.counts.items()},
            normals=normals,
        )

    def features(self, smoothing: PseudoCounts, ddof: float) -> dict[Hashable, CategoricalFeature | GaussianFeature]:
        """A feature for each column that has values, in the table's order."""

        def feature(name: Name) -> CategoricalFeature | GaussianFeature:
            if name in self.normals:
                return GaussianFeature(name, self.normals[name], ddof)
            # The values that occur, in order of appearance, as a textbook lists them.
            states, table = self.encoder.states[name], self.counts[name]
            appearing = self.encoder.surveys[name].counts or states.labels
            occurs = table.sum(axis=0) > 0
            codes = [code for code in dict.fromkeys(map(states.position, appearing)) if occurs[code]]
            return CategoricalFeature(name, [states.labels[code] for code in codes], table[:, codes], smoothing)

        used = {*self.normals, *(name for name, table in self.counts.items() if table.any())}
        names: list = [name for name in self.encoder.surveys if name in used]
        return dict(zip(names, each(feature, names), strict=True))


def _batch(encoder: Encoder, labels: Labels, rows: TrainingRows) -> _Batch:
    classes, n_classes = class_codes(rows.target, labels), len(labels.labels)
    columns = {column.name: column for column in rows.features}
    counts = {}
    for name, states in encoder.states.items():
        # A blank's code is -1, so the first row of the table counts the blanks.
        cells = columns[name].codes(states) + np.intp(1)
        cells *= n_classes
        cells += classes
        table = np.bincount(cells, rows.weights, (len(states.labels) + 1) * n_classes).reshape(-1, n_classes)
        counts[name] = table[1:].T
    return _Batch(classes, rows.weights, counts, {name: columns[name].numbers() for name in encoder.numeric})
