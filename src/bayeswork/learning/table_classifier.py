"""The base of `NaiveBayes` and `NetworkClassifier`: named columns, lazy prediction, and each feature's influence."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, Names
from bayeswork.learning.classifier import Classifier, Prediction, Samples, Scorer, as_label_series
from bayeswork.tables.columns import (
    Coding,
    Column,
    check_any_known,
    defer_coding_check,
    extract_columns,
    map_collecting_errors,
    select_columns,
    validate_weights,
)
from bayeswork.tables.partitions import Partitions, as_pandas, is_dataframe, is_partitioned, map_rows

OneCase: TypeAlias = Mapping[Hashable, object] | pd.Series | pd.DataFrame | Sequence[object]

# Influences that agree to this many decimals are tied. With more, rounding error would decide their order; with
# fewer, real differences would be left to the tie-break.
_TIE_DECIMALS = 12


class TrainingBatch(NamedTuple):
    """One partition of the training data, without its rows of weight 0."""

    features: list[Column]
    target: Column
    weights: np.ndarray | None


class TableClassifier(Classifier):
    """A classifier of categorical and numeric columns with missing values. Named columns are matched by name."""

    categorical: Name | Iterable[Name] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def influence(self, row: OneCase) -> pd.DataFrame:
        """Return the posterior for one case with each of its features left out in turn.

        Parameters
        ----------
        row : mapping, Series or one row
            The case. A feature whose value is omitted, missing or unseen in training is not listed.

        Returns
        -------
        DataFrame
            A row for each feature and a column for each class. The feature that moves the posterior most is first.

        Examples
        --------
        >>> import bayeswork as bw
        >>> days = bw.example("play-tennis").data
        >>> model = bw.NaiveBayes().fit(days[["Humidity", "Outlook"]], days["Play"])
        >>> model.influence({"Humidity": "high", "Outlook": "overcast"}).round(2)
        Play        no   yes
        without
        Outlook   0.52  0.48
        Humidity  0.14  0.86
        """
        evidence = self._extract_evidence(self._as_single_row(row))
        # Row i omits the i-th observation, and the last row has them all.
        cases = pd.DataFrame([evidence] * (len(evidence) + 1), columns=self._feature_names, dtype=object)
        for i, name in enumerate(evidence):
            cases.at[i, name] = None
        log_posteriors = super()._predict("log posterior", cases)
        log_without, log_full = log_posteriors[:-1], log_posteriors[-1]
        change = np.abs(np.exp(log_without) - np.exp(log_full)).sum(axis=1).round(_TIE_DECIMALS)
        # Break ties in log space, where a change still shows if the posterior is almost certain.
        possible = np.isfinite(log_full)
        log_change = np.abs(log_without[:, possible] - log_full[possible]).max(axis=1)
        posteriors = pd.DataFrame(np.exp(log_without), pd.Index(list(evidence), name="without"), self._class_index)
        return posteriors.iloc[np.lexsort((-log_change, -change))]

    def _extract_evidence(self, case: pd.DataFrame) -> dict[Hashable, object]:
        """Return the values of a single row that the model can use, by feature."""
        raise NotImplementedError

    def _get_feature_states(self) -> dict[Hashable, Labels | None]:
        """Return the states of each feature that prediction needs, or None for a numeric one."""
        raise NotImplementedError

    def _make_column_scorer(self, columns: list[Column], index: pd.Index, joint: bool) -> Scorer:
        """Return a scorer, as `_make_scorer` does, from the columns of those features."""
        raise NotImplementedError

    def _select_features(self, frame: pd.DataFrame) -> list[Column]:
        return extract_columns(frame, self._get_feature_states())

    def _get_checked_features(self) -> dict[Hashable, Coding]:
        """Return the features to check for unknown values. One with a single state cannot change a prediction."""
        features = self._get_feature_states()
        return {name: Coding(states) for name, states in features.items() if states and len(states.labels) > 1}

    def _make_scorer(self, X: pd.DataFrame, joint: bool) -> Scorer:
        columns = {column.name: column for column in self._select_features(X)}
        expected = self._get_checked_features()
        map_collecting_errors(
            lambda name: check_any_known(name, columns[name].count_unless_known(*expected[name]), *expected[name]),
            expected,
        )
        return self._make_column_scorer(list(columns.values()), X.index, joint)

    def _predict(self, prediction: Prediction, X: Samples) -> np.ndarray:
        self._check_fitted()
        frame = self._as_feature_frame(X)
        if not is_partitioned(frame):
            return super()._predict(prediction, frame)
        snapshot = copy.copy(self)  # this classifier may be refitted before Dask computes the result
        check = defer_coding_check(frame, self._get_checked_features())
        return map_rows(partial(snapshot._predict_partition, prediction), frame, check)

    def _predict_partition(self, prediction: Prediction, frame: pd.DataFrame) -> pd.Series | pd.DataFrame:
        scorer = self._make_column_scorer(self._select_features(frame), frame.index, prediction == "joint")
        result = self._predict_in_blocks(prediction, scorer)
        if prediction == "class":
            return pd.Series(result, frame.index, self._class_index.dtype, self.target_)
        return pd.DataFrame(result, frame.index, self.classes_)

    def _as_feature_frame(self, X: Samples) -> pd.DataFrame:
        """Convert X to a DataFrame whose features have the names that they had in training."""
        X = as_pandas(X)
        frame = as_frame(X, self)
        if self._match_by_name and is_dataframe(X):
            return frame
        if len(frame.columns) != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise BayesworkError(f"X has {len(frame.columns)} features, but {expected}")
        frame = frame.copy(deep=False)
        frame.columns = self._feature_names
        return frame

    def _fit_feature_names(self, X: Samples, y: ArrayLike) -> pd.DataFrame:
        """Start a fit: record the columns of X as the features, and return X as a DataFrame."""
        self._start_fit(y)
        X = as_pandas(X)
        frame = as_frame(X, self)
        if not len(frame.columns):
            raise BayesworkError("X has no columns")
        self._feature_names, self.n_features_in_ = frame.columns.tolist(), len(frame.columns)
        self._match_by_name = is_dataframe(X)
        if all(isinstance(name, str) for name in self._feature_names):
            self.feature_names_in_ = np.array(self._feature_names, dtype=object)
        while Names(self._feature_names, "a column").find(self.target_) is not None:
            self.target_ += "_"
        return frame

    @property
    def _categorical_columns(self) -> set[Hashable]:
        """The columns that `categorical` names. If the target is one, "Yes" and "yes" are different classes."""
        return select_columns(self.categorical, [*self._feature_names, self.target_])

    def _make_batches(self, frame: pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None) -> Partitions:
        return Partitions.from_frame(partial(_make_batch, self._feature_names, self.target_), frame, y, sample_weight)

    def _as_single_row(self, row: OneCase) -> pd.DataFrame:
        """Convert one case to a DataFrame of one row.

        A mapping may omit features or have unknown names, but not both, since that suggests a misspelling.
        """
        self._check_fitted()
        row = as_pandas(row)
        if isinstance(row, pd.DataFrame):
            if len(row) != 1:
                raise BayesworkError(f"Give one row, not {len(row)}")
            return self._as_feature_frame(row)
        if not isinstance(row, Mapping | pd.Series):
            return self._as_feature_frame([list(row)])
        names = Names([*self._feature_names, self.target_], "a feature")
        cells = {names.find(name): value for name, value in row.items()}
        features = range(len(self._feature_names))
        if not cells.keys() >= set(features):
            cells = {names.position(name): value for name, value in row.items()}
        return pd.DataFrame([[cells.get(position) for position in features]], columns=self._feature_names, dtype=object)


def as_frame(X: Samples, estimator: BaseEstimator) -> pd.DataFrame:
    """Return a DataFrame as it is, and convert an array or a list of rows. Errors name the `estimator`."""
    if is_dataframe(X):
        return X
    cells = np.array(X, dtype=object) if isinstance(X, list) else X  # keeps numbers among strings as numbers
    try:
        return pd.DataFrame(check_array(cells, dtype=None, ensure_all_finite=False, estimator=estimator), copy=False)
    except ValueError as error:
        raise BayesworkError(f"Give X as a DataFrame, or as rows of cells. {error}") from None


def find_unseen_values(model: TableClassifier, cases: pd.DataFrame) -> dict[Hashable, list[object]]:
    """Return, by feature, the values that the model treats as missing because it never saw them in training."""
    feature_states, unseen = model._get_feature_states(), {}
    for column in model._select_features(cases):
        if states := feature_states[column.name]:
            unseen[column.name] = [value for value in column.counts() if states.find(value) is None]
    return {name: values for name, values in unseen.items() if values}


def _make_batch(
    names: list[Hashable], target: str, frame: pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None
) -> TrainingBatch:
    labels = as_label_series(y)
    if len(labels) != len(frame):
        raise BayesworkError(f"X has {len(frame)} rows but y has {len(labels)}")
    labels = pd.Series(labels.array, frame.index, copy=False)
    weights = validate_weights(frame, sample_weight, "sample_weight")
    if weights is not None and not weights.all():
        positive = weights > 0
        frame, labels, weights = frame[positive], labels[positive], weights[positive]
    features = extract_columns(frame, names, weights)
    return TrainingBatch(features, Column(labels, target, weights, is_target=True), weights)
