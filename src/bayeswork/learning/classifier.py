"""The base of the generative classifiers, whose predictions all derive from log P(class, case).

A subclass supplies that one quantity, as in scikit-learn's naive Bayes, so that `predict`, `predict_proba` and the
rest cannot disagree. Cases are scored in blocks, to bound the memory used.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from bayeswork.core.codes import MISSING, is_missing
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError, TooLargeError
from bayeswork.core.labels import Labels, as_state, format_list
from bayeswork.core.numbers import is_real
from bayeswork.tables.columns import Column
from bayeswork.tables.encoder import Encoder, sort_values
from bayeswork.tables.partitions import Partitions, as_pandas

Samples: TypeAlias = pd.DataFrame | ArrayLike
Prediction: TypeAlias = Literal["joint", "log posterior", "posterior", "class"]

_MAX_PROBABILITIES = 250_000_000  # in one result: 2 GB of floats
_MAX_BLOCK_ROWS = 2**16  # larger blocks fall out of the processor's cache; smaller ones cost more Python calls
_MAX_BLOCK_CELLS = 2**24  # rows × classes: with many classes, smaller blocks keep each array of scores to 128 MiB
_MAX_FEW_CLASSES = 20  # more lets a coarse measurement pass for classes, and fewer refuses numbered classes
_MIN_CLASS_CASES = 5  # a value with fewer is rare: more refuses small classes, and fewer passes measurements
_USE_REGRESSOR = "To predict a number, use NetworkRegressor"


class UnfittedError(ModelError, NotFittedError):
    """A classifier was used before `fit`. This is also the NotFittedError that scikit-learn's callers expect."""


class LogScores(NamedTuple):
    """Log probabilities for a block of cases, as the sum `by_class + shared`.

    The term common to all classes is separate, since it can be large enough to round their differences away.
    """

    by_class: np.ndarray  # (n_classes, n_cases)
    shared: np.ndarray | float = 0.0  # (n_cases,)


BlockScorer: TypeAlias = Callable[[slice], LogScores]


class Scorer(NamedTuple):
    """The row labels of some validated cases, and a function that gives log P(class, case) for a slice of them."""

    row_labels: pd.Index
    score_block: BlockScorer


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier. A subclass implements `_make_scorer`, and its `fit` sets `class_count_`."""

    classes_: np.ndarray
    class_count_: np.ndarray
    target_: str

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "class_count_")

    def predict(self, X: Samples) -> np.ndarray:
        """Return the most probable class of each case.

        Parameters
        ----------
        X : DataFrame, array or texts
            Cases in any form that `fit` takes.

        Returns
        -------
        ndarray
            A class for each case, or for Dask a lazy Series.

        Raises
        ------
        ImpossibleEvidenceError
            If every class gives a case probability 0. Smoothing avoids this.
        """
        return self._predict("class", X)

    def predict_proba(self, X: Samples) -> np.ndarray:
        """Return the posterior P(class | case).

        Parameters
        ----------
        X : DataFrame, array or texts
            Cases in any form that `fit` takes.

        Returns
        -------
        ndarray
            A row for each case and a column for each of `classes_`, or for Dask a lazy DataFrame.

        Raises
        ------
        ImpossibleEvidenceError
            If every class gives a case probability 0.
        TooLargeError
            If the result would hold over 250 million numbers.
        """
        return self._predict("posterior", X)

    def predict_log_proba(self, X: Samples) -> np.ndarray:
        """Return ln P(class | case), laid out as for `predict_proba`.

        Parameters
        ----------
        X : DataFrame, array or texts
            Cases in any form that `fit` takes.

        Returns
        -------
        ndarray
        """
        return self._predict("log posterior", X)

    def predict_joint_log_proba(self, X: Samples) -> np.ndarray:
        """Return ln P(class, case), the unnormalised log posterior, laid out as for `predict_proba`.

        Parameters
        ----------
        X : DataFrame, array or texts
            Cases in any form that `fit` takes.

        Returns
        -------
        ndarray
        """
        return self._predict("joint", X)

    def score(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on these cases. A label matches its class in any case, as "Yes" does "yes".

        Parameters
        ----------
        X, y, sample_weight
            The cases, their true classes and any weights, as for `fit`.

        Returns
        -------
        float
        """
        predicted, truth = (
            Column(as_label_series(labels), self.target_).codes(self._class_labels, unknown="blank")
            for labels in (self.predict(X), y)
        )
        return accuracy_score(truth, predicted, sample_weight=sample_weight)

    def _make_scorer(self, X: Samples, joint: bool) -> Scorer:
        """Validate the cases and return their scorer. Unless `joint`, the scores may omit their shared term."""
        raise NotImplementedError

    def _predict(self, prediction: Prediction, X: Samples) -> np.ndarray:
        self._check_fitted()
        return self._predict_in_blocks(prediction, self._make_scorer(X, prediction == "joint"))

    def _predict_in_blocks(self, prediction: Prediction, scorer: Scorer) -> np.ndarray:
        n_cases, n_classes = len(scorer.row_labels), len(self.classes_)
        if prediction == "class":
            best = np.empty(n_cases, np.intp)
            for rows in split_rows(n_cases, n_classes):
                best[rows] = _score_relative_to_best(scorer, rows).argmax(axis=0)
            return self.classes_[best]
        check_prediction_size(n_cases, n_classes)
        result = np.empty((n_classes, n_cases))
        for rows in split_rows(n_cases, n_classes):
            result[:, rows] = _compute_probabilities(prediction, scorer, rows)
        return result.T

    def _predict_posterior(self, case: Samples) -> pd.Series:
        """Return P(class | case) for a single case, indexed by class."""
        return pd.Series(self.predict_proba(case)[0], self._class_index, name="probability")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise UnfittedError(f"This {type(self).__name__} has not been fitted; call fit first")

    def _start_fit(self, y: object) -> None:
        """Set `target_` from `y`, after deleting any earlier fit so that a failure cannot leave a mixture of two."""
        for attribute in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, attribute)
        if y is None:
            raise BayesworkError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        name = getattr(y, "name", None)
        self.target_ = name if isinstance(name, str) and name.strip() else "class"

    def _fit_classes(self, labels: Partitions, categorical: Iterable[Hashable] = (), are_codes: bool = False) -> None:
        """Set `classes_` to the sorted labels of positive weight. Each partition is a list of one Column."""
        declared = {self.target_}.intersection(categorical)
        encoder = Encoder.fit(labels, declared)
        statistics, spellings = encoder.statistics[self.target_], defaultdict(list)
        counts = {value: count for value, count in statistics.counts.items() if count}
        if not counts:
            raise BayesworkError("There is nothing to learn from: no row has a class and a weight above zero")
        for value in counts:
            spellings[encoder.states[self.target_].position(value)].append(value)
        if variants := next((values for values in spellings.values() if len(values) > 1), None):
            raise BayesworkError(
                f"The labels {format_list(map(repr, sort_values(variants)))} of {self.target_} are one class, but "
                "scikit-learn's scorers would count them as several: spell them alike, as by y.str.strip().str.lower()"
            )
        classes = sort_values(encoder.values[self.target_][code] for code in spellings)
        if decimals := [value for value in classes if isinstance(value, float) and not value.is_integer()]:
            raise BayesworkError(
                f"Unknown label type: {self.target_} is continuous, with values such as {decimals[0]}. {_USE_REGRESSOR}"
            )
        if not (declared or are_codes or statistics.is_categorical) and _are_measurements(counts):
            raise BayesworkError(
                f"{self.target_} looks like a measurement, with {len(classes):,} different numbers. "
                f"{_USE_REGRESSOR}; to keep each as a class, name it as categorical or make it a pandas Categorical"
            )
        self.classes_ = pd.Series(classes).to_numpy(copy=True)
        self._class_labels = Labels(map(as_state, classes), f"a class of {self.target_}")

    @property
    def _class_index(self) -> pd.Index:
        return pd.Index(self.classes_, name=self.target_)


def as_label_series(y: ArrayLike) -> pd.Series:
    """Convert class labels to a Series, preserving the type of each."""
    y = as_pandas(y)
    if isinstance(y, pd.Series):
        return y
    if isinstance(y, str):
        raise BayesworkError(f"y is the class of each row, not a name: give the column itself, as in data[{y!r}]")
    if isinstance(y, pd.Categorical):
        return pd.Series(y)
    if isinstance(y, list | tuple | set):
        y = np.array(list(y), dtype=object)  # otherwise NumPy turns numbers among strings into strings
    return pd.Series(column_or_1d(y, warn=True))


def merge_class_spellings(y: pd.Series, categorical: Iterable[Hashable] = ()) -> pd.Series:
    """Return the labels with each class in its commonest spelling, as a command reads them from a file."""
    column = Column(y, y.name, is_target=True)
    encoder = Encoder.fit(Partitions([[column]]), {y.name}.intersection(categorical))
    values, counts = encoder.values.get(y.name, []), encoder.statistics[y.name].counts
    if len(values) == len(counts):
        return y
    return y.astype(object).map({value: values[encoder.states[y.name].position(value)] for value in counts})


def _are_measurements(counts: Mapping[Any, float]) -> bool:
    """Tell whole-number measurements from class codes, such as postcodes.

    Codes are few, or count from 0 or 1. Otherwise, most values of a fine measurement are rare. A coarse one has rare
    values in its tails, and a smooth histogram, whereas a code's count says nothing of the next one's.
    """
    if len(counts) <= _MAX_FEW_CLASSES or not all(map(is_real, counts)):
        return False
    if min(counts) in (0, 1) and max(counts) < 2 * len(counts):
        return False
    histogram = np.array([counts[value] for value in sorted(counts)])
    logs = np.log(histogram)
    is_smooth = np.square(np.diff(logs)).mean() < logs.var()  # von Neumann's ratio is 2 for independent counts
    return bool((histogram.min() if is_smooth else np.median(histogram)) < _MIN_CLASS_CASES)


def encode_classes(column: Column, classes: Labels) -> np.ndarray:
    """Return each row's position among the classes, or raise an error if its class is missing or unknown."""
    codes = column.codes(classes, unknown="blank")
    if (invalid := codes == MISSING).any():
        value = column.series.iloc[invalid.argmax()]
        raise column.make_row_error(
            invalid, "the class is missing" if is_missing(value) else str(classes.make_unknown_error(value))
        )
    return codes


def check_prediction_size(n_cases: int, n_classes: int) -> None:
    if n_cases * n_classes > _MAX_PROBABILITIES:
        raise TooLargeError(
            f"{n_cases:,} cases of {n_classes:,} classes make over {_MAX_PROBABILITIES:,} probabilities: "
            "give fewer cases at a time"
        )


def split_rows(n_rows: int, n_classes: int, max_rows: int = _MAX_BLOCK_ROWS) -> Iterator[slice]:
    """Split the rows into blocks for which an (n_classes, n_rows) array takes little memory."""
    size = max(1, min(max_rows, _MAX_BLOCK_CELLS // n_classes))
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def _score_relative_to_best(scorer: Scorer, rows: slice) -> np.ndarray:
    """Return the log scores less each case's maximum, so that they can be exponentiated safely."""
    scores = scorer.score_block(rows).by_class
    best = scores.max(axis=0)
    if (impossible := np.isneginf(best)).any():
        row = scorer.row_labels[rows][impossible.argmax()]
        raise ImpossibleEvidenceError(f"Row {row} has probability 0 in every class; smoothing above 0 avoids this")
    return scores - best


def _compute_probabilities(prediction: Prediction, scorer: Scorer, rows: slice) -> np.ndarray:
    if prediction == "joint":
        scores = scorer.score_block(rows)
        return scores.by_class + scores.shared
    log_ratios = _score_relative_to_best(scorer, rows)
    ratios = np.exp(log_ratios)
    if prediction == "log posterior":
        return log_ratios - np.log(ratios.sum(axis=0))
    ratios /= ratios.sum(axis=0)
    return ratios
