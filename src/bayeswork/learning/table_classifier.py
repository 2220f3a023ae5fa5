"""What the classifiers of tables share: reading arrays and frames, Dask, and the reasons for one case."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, Names
from bayeswork.learning.classifier import Classifier, Prediction, Samples, Scorer, label_series
from bayeswork.network.cases import Expected, fit_check
from bayeswork.tables.columns import Column, check_fit, chosen, each, named_columns, row_weights
from bayeswork.tables.partitions import Partitions, as_pandas, is_partitioned, is_table, map_rows

OneCase: TypeAlias = Mapping[Hashable, object] | pd.Series | pd.DataFrame | Sequence[object]

_SAME_CHANGE = 12  # decimal places to which changes of probability are compared


class TrainingRows(NamedTuple):
    """One partition of the training rows, without those of weight 0."""

    features: list[Column]
    target: Column
    weights: np.ndarray | None


class TableClassifier(Classifier):
    """A classifier of tables with text, numbers and blanks. Columns are found by name if they have names."""

    categorical: Name | Iterable[Name] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def influence(self, row: OneCase) -> pd.DataFrame:
        """The reasons for one case: the classes' probabilities without each of its values in turn.

        Parameters
        ----------
        row : mapping, Series or one row
            The case. A feature that is left out, blank or unseen in training is no reason, and is not listed.

        Returns
        -------
        DataFrame
            A row for each feature and a column for each class. The feature that moves the answer most is first.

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
        findings = self._findings(self._one_case(row))
        # Each finding is blank in one row, and the last row has them all.
        cases = pd.DataFrame([findings] * (len(findings) + 1), columns=self._names, dtype=object)
        for number, name in enumerate(findings):
            cases.at[number, name] = None
        logs = super()._predicted("log posterior", cases)
        without, answer = logs[:-1], logs[-1]
        change = np.abs(np.exp(without) - np.exp(answer)).sum(axis=1).round(_SAME_CHANGE)
        # Where the answer is all but certain, only the logarithms show a change.
        possible = np.isfinite(answer)
        log_change = np.abs(without[:, possible] - answer[possible]).max(axis=1)
        table = pd.DataFrame(np.exp(without), pd.Index(list(findings), name="without"), self._class_index)
        return table.iloc[np.lexsort((-log_change, -change))]

    def _findings(self, case: pd.DataFrame) -> dict[Hashable, object]:
        """The cells of this one row that the model can use."""
        raise NotImplementedError

    def _expected(self) -> dict[Hashable, Labels | None]:
        """The features that are needed to predict, each with its values or, for numbers, None."""
        raise NotImplementedError

    def _scorer_of(self, columns: list[Column], cases: pd.Index, joint: bool) -> Scorer:
        """As `_scorer`, from the columns of those features."""
        raise NotImplementedError

    def _columns(self, frame: pd.DataFrame) -> list[Column]:
        return named_columns(frame, self._expected())

    def _must_fit(self) -> dict[Hashable, Expected]:
        """The features of several values. In one of a single value, no cell could change an answer."""
        return {name: Expected(own) for name, own in self._expected().items() if own and len(own.labels) > 1}

    def _scorer(self, X: pd.DataFrame, joint: bool) -> Scorer:
        columns, expected = {column.name: column for column in self._columns(X)}, self._must_fit()
        each(lambda name: check_fit(name, columns[name].counts_to_judge(*expected[name]), *expected[name]), expected)
        return self._scorer_of(list(columns.values()), X.index, joint)

    def _predicted(self, prediction: Prediction, X: Samples) -> np.ndarray:
        self._check_fitted()
        table = self._table(X)
        if not is_partitioned(table):
            return super()._predicted(prediction, table)
        # A copy, since this classifier may be fitted again before the result is computed.
        return map_rows(partial(copy.copy(self)._labelled, prediction), table, fit_check(table, self._must_fit()))

    def _labelled(self, prediction: Prediction, frame: pd.DataFrame) -> pd.Series | pd.DataFrame:
        result = self._answers(prediction, self._scorer_of(self._columns(frame), frame.index, prediction == "joint"))
        if prediction == "class":
            return pd.Series(result, frame.index, self._class_index.dtype, self.target_)
        return pd.DataFrame(result, frame.index, self.classes_)

    def _frame(self, X: Samples) -> pd.DataFrame:
        if is_table(X):
            return X
        cells = np.array(X, dtype=object) if isinstance(X, list) else X  # or numbers beside text become text
        try:
            return pd.DataFrame(check_array(cells, dtype=None, ensure_all_finite=False, estimator=self), copy=False)
        except ValueError as error:
            raise BayesworkError(f"Give X as a DataFrame, or as rows of cells. {error}") from None

    def _table(self, X: Samples) -> pd.DataFrame:
        """X as a DataFrame in which the features have the names that they had in training."""
        X = as_pandas(X)
        table = self._frame(X)
        if self._by_name and is_table(X):
            return table
        if len(table.columns) != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise BayesworkError(f"X has {len(table.columns)} features, but {expected}")
        table = table.copy(deep=False)
        table.columns = self._names
        return table

    def _first_table(self, X: Samples, y: ArrayLike) -> pd.DataFrame:
        """X as a DataFrame, whose columns become the features."""
        self._start_afresh(y)
        X = as_pandas(X)
        table = self._frame(X)
        if not len(table.columns):
            raise BayesworkError("X has no columns")
        self._names, self._by_name, self.n_features_in_ = table.columns.tolist(), is_table(X), len(table.columns)
        if all(isinstance(name, str) for name in self._names):
            self.feature_names_in_ = np.array(self._names, dtype=object)
        while Names(self._names, "a column").find(self.target_) is not None:
            self.target_ += "_"
        return table

    @property
    def _categorical(self) -> set[Hashable]:
        """The columns that the option names. With the class among them, its spellings are kept apart."""
        return chosen(self.categorical, [*self._names, self.target_])

    def _training_rows(self, table: pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None) -> Partitions:
        return Partitions.of(partial(_training_rows, self._names, self.target_), table, y, sample_weight)

    def _one_case(self, row: OneCase) -> pd.DataFrame:
        """One case as a table. It may leave features out, unless it also has a name that could be a misspelling."""
        self._check_fitted()
        row = as_pandas(row)
        if isinstance(row, pd.DataFrame):
            if len(row) != 1:
                raise BayesworkError(f"Give one row, not {len(row)}")
            return self._table(row)
        if not isinstance(row, Mapping | pd.Series):
            return self._table([list(row)])
        names = Names([*self._names, self.target_], "a feature")
        cells = {names.find(name): value for name, value in row.items()}
        features = range(len(self._names))
        if not cells.keys() >= set(features):
            cells = {names.position(name): value for name, value in row.items()}
        return pd.DataFrame([[cells.get(place) for place in features]], columns=self._names, dtype=object)


def unseen_values(model: TableClassifier, cases: pd.DataFrame) -> dict[Hashable, list[object]]:
    """The values that the fitted model takes for blanks because it does not know them, by feature."""
    expected, unseen = model._expected(), {}
    for column in model._columns(cases):
        if states := expected[column.name]:
            unseen[column.name] = [value for value in column.counts() if states.find(value) is None]
    return {name: values for name, values in unseen.items() if values}


def _training_rows(
    names: list[Hashable], target: str, frame: pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None
) -> TrainingRows:
    labels = label_series(y)
    if len(labels) != len(frame):
        raise BayesworkError(f"X has {len(frame)} rows but y has {len(labels)}")
    labels = pd.Series(labels.array, frame.index, copy=False)
    weights = row_weights(frame, sample_weight, "sample_weight")
    if weights is not None and not weights.all():
        kept = weights > 0
        frame, labels, weights = frame[kept], labels[kept], weights[kept]
    return TrainingRows(named_columns(frame, names, weights), Column(labels, target, weights, labels=True), weights)
