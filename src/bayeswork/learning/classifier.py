"""What every classifier shares: its classes, and predictions that all come from one quantity."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from bayeswork.core.codes import BLANK, is_blank
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError, TooLargeError
from bayeswork.core.labels import Labels, as_state
from bayeswork.tables.columns import Column
from bayeswork.tables.encoder import Encoder, in_order
from bayeswork.tables.partitions import Partitions, as_pandas

Samples: TypeAlias = pd.DataFrame | ArrayLike
Prediction: TypeAlias = Literal["joint", "log posterior", "posterior", "class"]

_MOST_PROBABILITIES = 250_000_000  # 2 GB
_BLOCK_ROWS = 2**16  # so that a block's scores stay in the processor's cache
_BLOCK_CELLS = 2**24


class UnfittedError(ModelError, NotFittedError):
    """A classifier used before `fit`. scikit-learn's callers expect a NotFittedError."""


class LogScores(NamedTuple):
    """log P(class, case) in two terms, since the one that all classes share could swamp the other."""

    by_class: np.ndarray  # (classes, cases)
    shared: np.ndarray | float = 0.0  # (cases,)


BlockScores: TypeAlias = Callable[[slice], LogScores]


class Scorer(NamedTuple):
    """Cases that have been read and checked, and the function that scores a block of them."""

    cases: pd.Index
    log_scores: BlockScores


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier. A subclass supplies `_scorer`, and sets `class_count_` when it is fitted."""

    classes_: np.ndarray
    class_count_: np.ndarray
    target_: str

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "class_count_")

    def predict(self, X: Samples) -> np.ndarray:
        """The most probable class of each case.

        Parameters
        ----------
        X : table, array or texts
            Cases in any form that `fit` takes.

        Returns
        -------
        ndarray
            A class for each case, or for Dask a lazy Series.

        Raises
        ------
        ImpossibleEvidenceError
            If every class gives a case probability 0, which takes a smoothing of 0.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NaiveBayes().fit([["wet"], ["dry"]], ["rain", "sun"]).predict([["wet"]]).tolist()
        ['rain']
        """
        return self._predicted("class", X)

    def predict_proba(self, X: Samples) -> np.ndarray:
        """P(class | case).

        Parameters
        ----------
        X : table, array or texts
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

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NaiveBayes().fit([["wet"], ["dry"]], ["rain", "sun"]).predict_proba([["wet"]]).round(3)
        array([[0.667, 0.333]])
        """
        return self._predicted("posterior", X)

    def predict_log_proba(self, X: Samples) -> np.ndarray:
        """ln P(class | case).

        Parameters
        ----------
        X : table, array or texts
            Cases in any form that `fit` takes.

        Returns
        -------
        ndarray
            Laid out as for `predict_proba`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NaiveBayes().fit([["wet"], ["dry"]], ["rain", "sun"]).predict_log_proba([["wet"]]).round(3)
        array([[-0.405, -1.099]])
        """
        return self._predicted("log posterior", X)

    def predict_joint_log_proba(self, X: Samples) -> np.ndarray:
        """ln P(class, case), which is not normalised.

        Parameters
        ----------
        X : table, array or texts
            Cases in any form that `fit` takes.

        Returns
        -------
        ndarray
            Laid out as for `predict_proba`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NaiveBayes().fit([["wet"], ["dry"]], ["rain", "sun"]).predict_joint_log_proba([["wet"]]).round(3)
        array([[-1.099, -1.792]])
        """
        return self._predicted("joint", X)

    def score(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the cases that are classified rightly. As in `fit`, "Yes" and "yes" are one class.

        Parameters
        ----------
        X : table, array or texts
            Cases in any form that `fit` takes.
        y : array-like
            The true class of each.
        sample_weight : array-like, optional
            How many cases each row stands for.

        Returns
        -------
        float

        Examples
        --------
        >>> import bayeswork as bw
        >>> X, y = [["wet"], ["wet"], ["dry"]], ["yes", "Yes", "no"]
        >>> bw.NaiveBayes().fit(X, y).score(X, y)
        1.0
        """
        predicted, truth = (
            Column(label_series(labels), self.target_).codes(self._class_labels, unknown="blank")
            for labels in (self.predict(X), y)
        )
        return accuracy_score(truth, predicted, sample_weight=sample_weight)

    def _scorer(self, X: Samples, joint: bool) -> Scorer:
        """Read the cases. Unless the `joint` probability is wanted, the scores may lack their shared term."""
        raise NotImplementedError

    def _predicted(self, prediction: Prediction, X: Samples) -> np.ndarray:
        self._check_fitted()
        return self._answers(prediction, self._scorer(X, prediction == "joint"))

    def _answers(self, prediction: Prediction, scorer: Scorer) -> np.ndarray:
        n_cases, n_classes = len(scorer.cases), len(self.classes_)
        if prediction == "class":
            best = np.empty(n_cases, np.intp)
            for rows in blocks(n_cases, n_classes):
                best[rows] = _below_best(scorer, rows).argmax(axis=0)
            return self.classes_[best]
        check_probabilities_fit(n_cases, n_classes)
        result = np.empty((n_classes, n_cases))
        for rows in blocks(n_cases, n_classes):
            result[:, rows] = _probabilities(prediction, scorer, rows)
        return result.T

    def _posterior(self, case: Samples) -> pd.Series:
        """P(class | case) for one case, by class."""
        return pd.Series(self.predict_proba(case)[0], self._class_index, name="probability")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise UnfittedError(f"This {type(self).__name__} has not been fitted; call fit first")

    def _start_afresh(self, y: object) -> None:
        """Forget any earlier fit, so that one which fails leaves no mixture of the two, and name the class after y."""
        for learnt in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, learnt)
        if y is None:
            raise BayesworkError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        name = getattr(y, "name", None)
        self.target_ = name if isinstance(name, str) and name.strip() else "class"

    def _find_classes(self, labels: Partitions, categorical: Iterable[Hashable] = ()) -> None:
        """Set `classes_` from the partitions of the class column, each a list of that one Column."""
        encoder = Encoder.of(labels, {self.target_}.intersection(categorical))
        counts = encoder.surveys[self.target_].counts
        used = {encoder.states[self.target_].position(value) for value, count in counts.items() if count}
        if not used:
            raise BayesworkError("There is nothing to learn from: no row has a class and a weight above zero")
        classes = in_order(encoder.values[self.target_][code] for code in used)
        if odd := [value for value in classes if isinstance(value, float) and not value.is_integer()]:
            raise BayesworkError(f"Unknown label type: {self.target_} is continuous, with values such as {odd[0]}")
        self.classes_ = pd.Series(classes).to_numpy(copy=True)
        self._class_labels = Labels(map(as_state, classes), f"a class of {self.target_}")

    @property
    def _class_index(self) -> pd.Index:
        return pd.Index(self.classes_, name=self.target_)


def label_series(y: ArrayLike) -> pd.Series:
    """Labels as a Series, each in its own type."""
    y = as_pandas(y)
    if isinstance(y, pd.Series):
        return y
    if isinstance(y, str):
        raise BayesworkError(f"y is the class of each row, not a name: give the column itself, as in table[{y!r}]")
    if isinstance(y, pd.Categorical):
        return pd.Series(y)
    if isinstance(y, list | tuple | set):
        y = np.array(list(y), dtype=object)  # or numbers beside text would become text
    return pd.Series(column_or_1d(y, warn=True))


def class_codes(column: Column, classes: Labels) -> np.ndarray:
    """Each row's position among the classes."""
    codes = column.codes(classes, unknown="blank")
    if (strays := codes == BLANK).any():
        value = column.series.iloc[strays.argmax()]
        raise column.error(strays, "the class is blank" if is_blank(value) else str(classes.unknown(value)))
    return codes


def check_probabilities_fit(n_cases: int, n_classes: int) -> None:
    if n_cases * n_classes > _MOST_PROBABILITIES:
        raise TooLargeError(
            f"{n_cases:,} cases of {n_classes:,} classes make over {_MOST_PROBABILITIES:,} probabilities: "
            "give fewer cases at a time"
        )


def blocks(n_rows: int, n_classes: int, most_rows: int = _BLOCK_ROWS) -> Iterator[slice]:
    """The rows, in blocks for which a number by row and class takes little memory."""
    size = max(1, min(most_rows, _BLOCK_CELLS // n_classes))
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def _below_best(scorer: Scorer, rows: slice) -> np.ndarray:
    """Each class's score less the best for that case."""
    scores = scorer.log_scores(rows).by_class
    best = scores.max(axis=0)
    if (impossible := np.isneginf(best)).any():
        row = scorer.cases[rows][impossible.argmax()]
        raise ImpossibleEvidenceError(f"Row {row} has probability 0 in every class; smoothing above 0 avoids this")
    return scores - best


def _probabilities(prediction: Prediction, scorer: Scorer, rows: slice) -> np.ndarray:
    if prediction == "joint":
        scores = scorer.log_scores(rows)
        return scores.by_class + scores.shared
    log_odds = _below_best(scorer, rows)
    odds = np.exp(log_odds)
    if prediction == "log posterior":
        return log_odds - np.log(odds.sum(axis=0))
    odds /= odds.sum(axis=0)
    return odds
