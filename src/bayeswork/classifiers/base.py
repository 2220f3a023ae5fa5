"""What the classifiers share: scikit-learn's conventions on raw tables, and predictions from one core quantity."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from bayeswork.learning.columns import Column, added, in_order, merge_spellings, named_columns
from bayeswork.model.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.model.evidence import BLANK, is_blank
from bayeswork.model.labels import Labels, Names
from bayeswork.model.partitions import Partitions, is_partitioned, map_rows


class Rows(NamedTuple):
    """One partition of the training rows, without those of weight 0."""

    features: list[Column]
    target: Column
    weights: np.ndarray | None

    @property
    def n_cases(self) -> float:
        """How many cases the rows stand for, if the weights are counts."""
        return max(len(self.target.series), 0 if self.weights is None else self.weights.sum())

    def classes(self, labels: Labels) -> np.ndarray:
        """Each row's position among the classes."""
        codes = self.target.known_codes(labels)
        if (unknown := codes == BLANK).any():
            value = self.target.series.iloc[unknown.argmax()]
            raise self.target.error(unknown, "the class is blank" if is_blank(value) else str(labels.unknown(value)))
        return codes.astype(np.intp)


class TableClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of tables with text, numbers and blanks. Columns are found by name if they have names."""

    classes_: np.ndarray
    class_count_: np.ndarray

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "class_count_")

    def _log_scores(self, columns: list[Column]) -> tuple[np.ndarray, Any]:
        """log P(class, row) as two terms: one by class and row, and one by row alone, which could swamp it."""
        raise NotImplementedError

    def predict_joint_log_proba(self, X: Any) -> Any:
        """log P(class, row), not normalised: a row for each case and a column for each of `classes_`."""
        return self._for_rows(self._joint, X)

    def predict_log_proba(self, X: Any) -> Any:
        """log P(class | row)."""
        return self._for_rows(self._log_posterior, X)

    def predict_proba(self, X: Any) -> Any:
        """P(class | row): an array with a column for each of `classes_`, or for Dask a lazy DataFrame."""
        return self._for_rows(self._posterior, X)

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        return self._for_rows(self._best, X)

    def _joint(self, frame: pd.DataFrame) -> np.ndarray:
        scores, shared = self._log_scores(named_columns(frame, self._names))
        return (scores + shared).T

    def _below_best(self, frame: pd.DataFrame) -> np.ndarray:
        scores, _ = self._log_scores(named_columns(frame, self._names))
        best = scores.max(axis=0)
        if (impossible := np.isneginf(best)).any():
            row = frame.index[impossible.argmax()]
            raise ImpossibleEvidenceError(f"Row {row} has probability 0 in every class; smoothing above 0 avoids this")
        return scores - best

    def _log_posterior(self, frame: pd.DataFrame) -> np.ndarray:
        scores = self._below_best(frame)
        return (scores - np.log(np.exp(scores).sum(axis=0))).T

    def _posterior(self, frame: pd.DataFrame) -> np.ndarray:
        odds = np.exp(self._below_best(frame))
        return (odds / odds.sum(axis=0)).T

    def _best(self, frame: pd.DataFrame) -> np.ndarray:
        return self.classes_[self._below_best(frame).argmax(axis=0)]

    def _for_rows(self, method: Any, X: Any) -> Any:
        check_is_fitted(self)
        table = self._table(X)
        return map_rows(partial(self._labelled, method), table) if is_partitioned(table) else method(table)

    def _labelled(self, method: Any, frame: pd.DataFrame) -> Any:
        result = method(frame)
        if result.ndim == 1:
            return pd.Series(result, frame.index, pd.Index(self.classes_).dtype, self.target_)
        return pd.DataFrame(result, frame.index, self.classes_)

    def _table(self, X: Any, reset: bool = False) -> Any:
        """X as a DataFrame in which the features have the names that they had in training."""
        named = isinstance(X, pd.DataFrame) or is_partitioned(X)
        if not named:
            cells = np.array(X, dtype=object) if isinstance(X, list) else X  # or numbers beside text become text
            X = pd.DataFrame(check_array(cells, dtype=None, ensure_all_finite=False, estimator=self), copy=False)
        if reset:
            if not len(X.columns):
                raise BayesworkError("X has no columns")
            for learnt in ("class_count_", "feature_names_in_"):
                self.__dict__.pop(learnt, None)
            self._names, self._by_name, self.n_features_in_ = X.columns.tolist(), named, len(X.columns)
            if all(isinstance(name, str) for name in self._names):
                self.feature_names_in_ = np.array(self._names, dtype=object)
        elif not (named and self._by_name):
            if len(X.columns) != self.n_features_in_:
                expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
                raise BayesworkError(f"X has {len(X.columns)} features, but {expected}")
            X = X.copy() if is_partitioned(X) else X.copy(deep=False)
            X.columns = self._names
        return X

    def _training_rows(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> Partitions:
        table = self._table(X, reset)
        if y is None:
            raise BayesworkError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if reset:
            name = getattr(y, "name", None)
            self.target_ = name if isinstance(name, str) and name.strip() else "class"
            while Names(self._names, "a column").find(self.target_) is not None:
                self.target_ += "_"
        return Partitions.of(partial(_rows, self._names, self.target_), table, y, sample_weight)

    def _find_classes(self, rows: Partitions, declared: Any = None) -> None:
        if declared is None:
            parts = rows.gather(lambda part: (part.target.counts(weights=part.weights), part.target.ordered))
            counts, ordered = added(own for own, _ in parts), parts[0][1]
        else:
            ordered = False
            counts = Column(pd.Series(list(declared), dtype=object), self.target_).counts()
        present = {value: n for value, n in counts.items() if n.any()}
        classes = in_order(merge_spellings(self.target_, present, apart=ordered))
        if not classes:
            raise BayesworkError("There is nothing to learn from: no row has a class and a weight above zero")
        if odd := [value for value in classes if isinstance(value, float) and not value.is_integer()]:
            raise BayesworkError(f"Unknown label type: {self.target_} is continuous, with values such as {odd[0]}")
        self.classes_ = pd.Series(classes).to_numpy(copy=True)

    @property
    def _class_labels(self) -> Labels:
        return Labels(self.classes_.tolist(), "a class")

    def _case(self, row: Any) -> pd.DataFrame:
        """One case as a table. It may leave features out, unless it also has a name that could be a misspelling."""
        check_is_fitted(self)
        if isinstance(row, pd.DataFrame):
            if len(row) != 1:
                raise BayesworkError(f"explain takes one row, not {len(row)}")
            return self._table(row)
        if not isinstance(row, Mapping | pd.Series):
            return self._table([list(row)])
        names = Names([*self._names, self.target_], "a feature")
        cells = {names.find(name): value for name, value in row.items()}
        if not cells.keys() >= set(range(len(self._names))):
            cells = {names.position(name): value for name, value in row.items()}
        return pd.DataFrame(
            [[cells.get(place) for place in range(len(self._names))]], columns=self._names, dtype=object
        )


def _rows(names: list[Any], target: str, frame: pd.DataFrame, y: Any, sample_weight: Any) -> Rows:
    if not isinstance(y, pd.Series):
        y = pd.Series(column_or_1d(np.array(y, dtype=object) if isinstance(y, list) else y, warn=True))
    if len(y) != len(frame):
        raise BayesworkError(f"X has {len(frame)} rows but y has {len(y)}")
    y, weights = pd.Series(y.array, frame.index, copy=False), None
    if sample_weight is not None:
        weights = np.asarray(sample_weight, dtype=float)
        if weights.shape != (len(frame),) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise BayesworkError(f"sample_weight needs a finite number of 0 or more for each of the {len(frame)} rows")
        if not (kept := weights > 0).all():
            frame, y, weights = frame[kept], y[kept], weights[kept]
    return Rows(named_columns(frame, names), Column(y, target), weights)
