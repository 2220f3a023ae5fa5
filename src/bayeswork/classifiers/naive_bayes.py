"""Naive Bayes on a raw table."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from bayeswork.classifiers.base import Rows, TableClassifier
from bayeswork.classifiers.features import CategoricalFeature, GaussianFeature, Moments
from bayeswork.inference.arithmetic import logarithm
from bayeswork.learning.columns import Column, added, as_state, check_states, chosen, merge_spellings
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels
from bayeswork.model.partitions import Partitions
from bayeswork.model.smoothing import PseudoCounts, Smoothing

if TYPE_CHECKING:
    from bayeswork.explain import Working

# The moments of a numeric column, or each value's count by class. A column of blanks has an empty count.
Tally: TypeAlias = Moments | dict[Any, np.ndarray]


class NaiveBayes(TableClassifier):
    """Naive Bayes on a table of text, numbers and blanks, as a scikit-learn classifier.

    Text, boolean and category columns are categorical; numbers are Gaussian unless named in `categorical`.
    A blank or unseen value skips that feature. `smoothing` is a pseudo-count or an `MEstimate`, and
    `smooth_prior` applies it to the classes too. A variance divides by the class's count less `ddof`.

    Fitting gives `classes_`, `class_count_` and `class_prior_`; `table` and `gaussian` show each feature.
    """

    class_prior_: np.ndarray
    _prior_pseudo_counts: list[Fraction]
    _features: dict[Any, CategoricalFeature | GaussianFeature]
    _tallies: list[Tally]

    def __init__(
        self, smoothing: Smoothing = 1.0, smooth_prior: bool = False, ddof: float = 0, categorical: Any = None
    ):
        self.smoothing = smoothing
        self.smooth_prior = smooth_prior
        self.ddof = ddof
        self.categorical = categorical

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NaiveBayes":
        """Learn from a pandas or Dask DataFrame, or an array. A weight counts as that many rows."""
        rows = self._training_rows(X, y, sample_weight, reset=True)
        self._find_classes(rows)
        return self._learn(rows, [], whole=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> "NaiveBayes":
        """Add rows to those learnt so far. The first call must list all the `classes`."""
        first = not self.__sklearn_is_fitted__()
        if first and classes is None:
            raise BayesworkError("classes must be passed on the first call to partial_fit")
        rows = self._training_rows(X, y, sample_weight, reset=first)
        if first:
            self._find_classes(rows, classes)
        elif classes is not None and len(set(map(self._class_labels.position, classes))) < len(self.classes_):
            raise BayesworkError(f"classes must stay {self.classes_.tolist()} after the first call to partial_fit")
        return self._learn(rows, [] if first else [(self.class_count_, self._tallies)], whole=False)

    def _learn(self, rows: Partitions, earlier: list[tuple[np.ndarray, list[Tally]]], whole: bool) -> "NaiveBayes":
        if not isinstance(self.ddof, Real) or not 0 <= float(self.ddof) < math.inf:
            raise BayesworkError(f"ddof must be a number of 0 or more, not {self.ddof!r}")
        named = chosen(self.categorical, self._names)
        # Earlier rows settle a column's kind; None leaves it to the cells.
        settled = earlier[0][1] if earlier else [{}] * len(self._names)
        numeric = [
            False if name in named else isinstance(tally, Moments) if tally else None
            for name, tally in zip(self._names, settled, strict=True)
        ]
        parts = rows.gather(partial(_tally_rows, self._class_labels, numeric))
        class_counts, by_part = zip(*earlier, *((p.class_count, p.tallies) for p in parts), strict=True)
        tallies = dict(zip(self._names, map(_merged, self._names, zip(*by_part, strict=True)), strict=True))
        smoothable = [name for name, tally in tallies.items() if not isinstance(tally, Moments)]
        smoothing = PseudoCounts(self.smoothing, [*smoothable, self.target_] if self.smooth_prior else smoothable)
        n_rows = sum(part.n_rows for part in parts) if whole else math.inf
        features: dict[Any, CategoricalFeature | GaussianFeature] = {}
        for (name, tally), (declared, ordered) in zip(tallies.items(), parts[0].levels, strict=True):
            if isinstance(tally, Moments):
                features[name] = GaussianFeature(name, tally, self.ddof)
            elif tally:
                merged = merge_spellings(name, tally, ordered or name in named)
                counts = added({as_state(value): n} for value, n in merged.items())
                if name not in named:
                    check_states(name, list(counts), n_rows, math.inf, declared)
                features[name] = CategoricalFeature(name, counts, smoothing)
        prior_smoothing = smoothing if self.smooth_prior else PseudoCounts(0, [])
        self._prior_pseudo_counts = prior_smoothing.of(self.target_, self.classes_.tolist())
        class_count = np.sum(class_counts, axis=0, dtype=float)
        weights = class_count + np.array(self._prior_pseudo_counts, dtype=float)
        if not class_count.any():
            raise BayesworkError("There is nothing to learn from: no row has a weight above zero")
        self.class_count_, self.class_prior_ = class_count, weights / weights.sum()
        self._features, self._tallies = features, list(tallies.values())
        return self

    def _log_scores(self, columns: list[Column]) -> tuple[np.ndarray, Any]:
        scores = np.repeat(logarithm(self.class_prior_)[:, None], len(columns[0].series), axis=1)
        pairs = zip(self._names, columns, strict=True)
        shared = sum(self._features[name].add_to(scores, column) for name, column in pairs if name in self._features)
        return scores, shared

    @property
    def prior_(self) -> pd.Series:
        """`class_prior_`, by class."""
        check_is_fitted(self)
        return pd.Series(self.class_prior_, self._class_index, name="probability")

    def table(self, feature: Any) -> pd.DataFrame:
        """A categorical feature's smoothed P(value | class): a row for each class, a column for each value."""
        name, found = self._feature(feature, CategoricalFeature, "a categorical feature")
        return pd.DataFrame(np.exp(found.log_table), self._class_index, pd.Index(found.states.labels, name=name))

    def counts(self, feature: Any) -> pd.DataFrame:
        """A categorical feature's counts before smoothing, laid out as `table` is."""
        name, found = self._feature(feature, CategoricalFeature, "a categorical feature")
        return pd.DataFrame(found.counts, self._class_index, pd.Index(found.states.labels, name=name), copy=True)

    def gaussian(self, feature: Any) -> pd.DataFrame:
        """A numeric feature's `mean` and `variance` in each class."""
        _, found = self._feature(feature, GaussianFeature, "a numeric feature")
        return pd.DataFrame({"mean": found.mean, "variance": found.variance}, self._class_index)

    def explain(self, row: Any, exact: bool = False) -> "Working":
        """The worked solution for one case, given as `{feature: value}` or a row. `exact` works in fractions."""
        from bayeswork.classifiers.explanation import explain_naive_bayes

        return explain_naive_bayes(self, self._case(row), exact)

    @property
    def _class_index(self) -> pd.Index:
        return pd.Index(self.classes_, name=self.target_)

    def _feature(self, feature: Any, kind: type, description: str) -> tuple[Any, Any]:
        check_is_fitted(self)
        name = Labels([n for n, found in self._features.items() if isinstance(found, kind)], description).match(feature)
        return name, self._features[name]


class _Tallied(NamedTuple):
    """What one partition adds."""

    class_count: np.ndarray
    tallies: list[Tally]
    n_rows: float
    levels: list[tuple[bool, bool]]  # whether each column's are declared, and ordered


def _tally_rows(labels: Labels, numeric: list[bool | None], rows: Rows) -> _Tallied:
    classes, n_classes = rows.classes(labels), len(labels.labels)
    tallies: list[Tally] = []
    for column, is_numeric in zip(rows.features, numeric, strict=True):
        if column.is_numeric if is_numeric is None else is_numeric:
            column.check_not_an_id()
            moments = Moments.of(column.numbers(), classes, n_classes, rows.weights)
            tallies.append(moments if moments.weight.any() else {})
        else:
            counts = column.counts(classes, n_classes, rows.weights)
            tallies.append({value: count for value, count in counts.items() if count.any()})
    levels = [(column.declared, column.ordered) for column in rows.features]
    return _Tallied(np.bincount(classes, rows.weights, n_classes), tallies, rows.n_cases, levels)


def _merged(name: Any, tallies: Sequence[Tally]) -> Tally:
    moments = [tally for tally in tallies if isinstance(tally, Moments)]
    counts = added(tally for tally in tallies if not isinstance(tally, Moments))
    if moments and counts:
        raise BayesworkError(f"Column {name} holds numbers in some partitions and {next(iter(counts))!r} in another")
    return Moments.pooled(moments) if moments else counts
