"""Naive Bayes on a raw table."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from bayeswork.core.codes import BLANK
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError
from bayeswork.core.labels import Labels, Name, Names, State
from bayeswork.core.numbers import as_number
from bayeswork.inference.semirings import logarithm
from bayeswork.learning.classifier import LogScores, Samples, Scorer, label_series
from bayeswork.learning.table_classifier import OneCase, TableClassifier
from bayeswork.naive_bayes.features import CategoricalFeature, GaussianFeature, Tallies
from bayeswork.smoothing import PseudoCounts, Smoothing
from bayeswork.tables.columns import Column, each, named_columns
from bayeswork.tables.encoder import Encoder
from bayeswork.tables.partitions import Partitions

if TYPE_CHECKING:
    from bayeswork.render.working import Working


Feature = TypeVar("Feature", CategoricalFeature, GaussianFeature)


class NaiveBayes(TableClassifier):
    """Naive Bayes on a table of text, numbers and blanks, as a scikit-learn classifier.

    Each column of text, booleans, categories or 0/1 flags gets a `CategoricalNB`, and each other column of numbers
    a `GaussianNB`. A blank or unseen value skips its feature.

    Parameters
    ----------
    smoothing : float, MEstimate or BDeu, default 1.0
        The count added to each value in each class: 1 is Laplace's rule, and 0 is none.
    smooth_prior : bool, default False
        Whether to smooth the counts of the classes too.
    ddof : float, default 0
        A variance divides by its class's count less this.
    categorical : column or list of columns, optional
        Columns in which every different cell is a value, even if they hold numbers.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray
        The classes in sorted order, with their rows and their probabilities.
    target_ : str
        The name of the class variable: that of `y`, or "class".

    Examples
    --------
    >>> import bayeswork as bw
    >>> days = bw.example("play-tennis").data
    >>> model = bw.NaiveBayes().fit(days.drop(columns="Play"), days["Play"])
    >>> model.predict(days[:3]).tolist()
    ['no', 'no', 'yes']
    """

    class_prior_: np.ndarray
    _features: dict[Hashable, CategoricalFeature | GaussianFeature]
    _tallies: Tallies
    _prior_pseudo_counts: list[Fraction]

    def __init__(
        self,
        smoothing: Smoothing = 1.0,
        smooth_prior: bool = False,
        ddof: float = 0,
        categorical: Name | Iterable[Name] | None = None,
    ):
        self.smoothing = smoothing
        self.smooth_prior = smooth_prior
        self.ddof = ddof
        self.categorical = categorical

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from these rows alone.

        Parameters
        ----------
        X : DataFrame or array
            The features: a pandas, Polars, Arrow or Dask table, or rows without names.
        y : array-like
            The class of each row.
        sample_weight : array-like, optional
            How many cases each row stands for.

        Returns
        -------
        NaiveBayes
            This classifier.

        Raises
        ------
        BayesworkError
            If a class is blank, or a column is ambiguous or holds ids or dates.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NaiveBayes().fit([["wet"], ["dry"]], ["rain", "sun"], [1, 3]).class_prior_
        array([0.25, 0.75])
        """
        rows = self._training_rows(self._first_table(X, y), y, sample_weight)
        self._find_classes(rows.map(lambda part: [part.target]), self._categorical)
        return self._learn(rows, None, complete=True)

    def partial_fit(
        self, X: Samples, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows to those learnt so far. The result equals `fit` on them all.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like, optional
            Every class that will occur. The first call needs it.

        Returns
        -------
        NaiveBayes
            This classifier.

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.NaiveBayes().partial_fit([["wet"]], ["rain"], classes=["rain", "sun"])
        >>> model.partial_fit([["dry"], ["dry"]], ["sun", "sun"]).class_count_
        array([1., 2.])
        """
        if self.__sklearn_is_fitted__():
            listed_again = label_series(self.classes_ if classes is None else classes)
            if len(set(map(self._class_labels.position, listed_again))) < len(self.classes_):
                raise BayesworkError(f"classes must stay {self.classes_.tolist()} after the first call to partial_fit")
            return self._learn(self._training_rows(self._table(X), y, sample_weight), self._tallies, complete=False)
        if classes is None:
            raise BayesworkError("classes must be passed on the first call to partial_fit")
        rows = self._training_rows(self._first_table(X, y), y, sample_weight)
        declared = Column(label_series(classes), self.target_, labels=True)
        self._find_classes(Partitions([[declared]]), self._categorical)
        return self._learn(rows, None, complete=False)

    def _learn(self, rows: Partitions, earlier: Tallies | None, complete: bool) -> Self:
        if not isinstance(self.ddof, Real) or not 0 <= float(self.ddof) < math.inf:
            raise BayesworkError(f"ddof must be a number of 0 or more, not {self.ddof!r}")
        encoder = Encoder.of(
            rows.map(attrgetter("features")),
            self._categorical,
            whole_as_states=False,
            earlier=earlier.encoder if earlier else None,
            complete=complete,
        )
        smoothable = [*encoder.states, self.target_] if self.smooth_prior else encoder.states
        smoothing = PseudoCounts(self.smoothing, smoothable)
        tallies = Tallies.starting(encoder, self._class_labels, earlier).with_rows(rows)
        if not tallies.class_count.any():
            raise BayesworkError("There is nothing to learn from: no row has a weight above zero")
        features = tallies.features(smoothing, self.ddof)
        prior_smoothing = smoothing if self.smooth_prior else PseudoCounts(0, [])
        self._prior_pseudo_counts = prior_smoothing.of(self.target_, self._class_labels.labels)
        weights = tallies.class_count + np.array(self._prior_pseudo_counts, dtype=float)
        self.class_count_, self.class_prior_ = tallies.class_count, weights / weights.sum()
        self._features, self._tallies = features, tallies
        return self

    def _expected(self) -> dict[Hashable, Labels | None]:
        return {name: feature.states for name, feature in self._features.items()}

    def _scorer_of(self, columns: list[Column], cases: pd.Index, joint: bool) -> Scorer:
        read = each(lambda column: self._features[column.name].read(column), columns)
        log_prior = logarithm(self.class_prior_)[:, None]

        def log_scores(rows: slice) -> LogScores:
            by_class, shared = log_prior.repeat(rows.stop - rows.start, axis=1), 0.0
            for log_likelihoods in read:
                factor = log_likelihoods(rows)
                by_class += factor.by_class
                shared += factor.shared
            return LogScores(by_class, shared)

        return Scorer(cases, log_scores)

    def _findings(self, case: pd.DataFrame) -> dict[Hashable, object]:
        findings: dict[Hashable, object] = {}
        for column in self._columns(case):
            feature = self._features[column.name]
            if isinstance(feature, GaussianFeature):
                if not np.isnan(number := column.numbers()[0]) and not feature.constant:
                    findings[column.name] = float(number)
            elif (code := column.codes(feature.states, unknown="blank")[0]) != BLANK:
                findings[column.name] = feature.states.labels[code]
        return findings

    @property
    def estimators_(self) -> dict[Hashable, CategoricalNB | GaussianNB]:
        """The fitted scikit-learn estimator of each feature, through which the classifier predicts.

        An estimator knows a class by its position in `classes_`, and a value by its column in `table(feature)`.
        Its prior is even. With over 200 classes, a categorical feature has a list of them, for the classes in turn.

        Examples
        --------
        >>> import bayeswork as bw
        >>> days = bw.example("play-tennis").data
        >>> bw.NaiveBayes().fit(days[["Outlook"]], days["Play"]).estimators_["Outlook"].category_count_
        [array([[3., 0., 2.],
               [2., 4., 3.]])]
        """
        self._check_fitted()
        return {name: feature.estimator for name, feature in self._features.items()}

    @property
    def prior_(self) -> pd.Series:
        """`class_prior_`, by class.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NaiveBayes().fit([["wet"], ["dry"]], ["rain", "sun"]).prior_.to_dict()
        {'rain': 0.5, 'sun': 0.5}
        """
        self._check_fitted()
        return pd.Series(self.class_prior_, self._class_index, name="probability")

    def table(self, feature: Name) -> pd.DataFrame:
        """A categorical feature's smoothed P(value | class).

        Parameters
        ----------
        feature : str or int
            The column.

        Returns
        -------
        DataFrame
            A row for each class and a column for each value.

        Examples
        --------
        >>> import bayeswork as bw
        >>> days = bw.example("play-tennis").data
        >>> bw.NaiveBayes().fit(days[["Outlook"]], days["Play"]).table("Outlook").loc["no"].round(3).to_dict()
        {'sunny': 0.5, 'overcast': 0.125, 'rain': 0.375}
        """
        name, found = self._feature(feature, CategoricalFeature, "a categorical feature")
        return pd.DataFrame(np.exp(found.log_table()), self._class_index, pd.Index(found.states.labels, name=name))

    def counts(self, feature: Name) -> pd.DataFrame:
        """A categorical feature's counts, before smoothing.

        Parameters
        ----------
        feature : str or int
            The column.

        Returns
        -------
        DataFrame
            A row for each class and a column for each value.

        Examples
        --------
        >>> import bayeswork as bw
        >>> days = bw.example("play-tennis").data
        >>> bw.NaiveBayes().fit(days[["Outlook"]], days["Play"]).counts("Outlook").loc["no"].to_dict()
        {'sunny': 3.0, 'overcast': 0.0, 'rain': 2.0}
        """
        name, found = self._feature(feature, CategoricalFeature, "a categorical feature")
        return pd.DataFrame(found.counts, self._class_index, pd.Index(found.states.labels, name=name), copy=True)

    def gaussian(self, feature: Name) -> pd.DataFrame:
        """The normal curve of a numeric feature in each class.

        Parameters
        ----------
        feature : str or int
            The column.

        Returns
        -------
        DataFrame
            A row for each class, with its `mean` and `variance`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NaiveBayes().fit([[1], [3], [6], [10]], ["a", "a", "b", "b"]).gaussian(0).loc["b"].to_dict()
        {'mean': 8.0, 'variance': 4.0}
        """
        _, found = self._feature(feature, GaussianFeature, "a numeric feature")
        return pd.DataFrame({"mean": found.mean, "variance": found.variance}, self._class_index)

    def with_gaussians(self, gaussians: Mapping[Name, Mapping[State, Mapping[str, float]]]) -> Self:
        """A copy that uses the means and variances that a text states, in place of those learnt.

        Parameters
        ----------
        gaussians : mapping
            `{feature: {class: {"mean": ..., "variance": ...}}}`. What is left out stays as it was learnt.

        Returns
        -------
        NaiveBayes
            Fitting it again, even in part, brings back the means and variances of the rows.

        Raises
        ------
        ModelError
            If a mean is not finite, or a variance is not above 0.

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.NaiveBayes().fit([[1], [3], [6], [10]], ["a", "a", "b", "b"])
        >>> model.with_gaussians({0: {"b": {"variance": 9}}}).gaussian(0).loc["b"].to_dict()
        {'mean': 8.0, 'variance': 9.0}
        """
        self._check_fitted()
        model = copy.copy(self)
        model._features = dict(self._features)
        for feature, by_class in gaussians.items():
            name, found = self._feature(feature, GaussianFeature, "a numeric feature")
            if not isinstance(by_class, Mapping) or not all(isinstance(own, Mapping) for own in by_class.values()):
                raise ModelError(f"gaussians.{name} must be like {{ yes = {{ mean = 57, variance = 15 }} }}")
            moments = {"mean": found.mean.copy(), "variance": found.variance.copy()}
            for label, stated in by_class.items():
                place = f"gaussians.{name}.{label}"
                for moment, number in stated.items():
                    changed = moments[Labels(moments, f"a key of {place}").match(moment)]
                    changed[self._class_labels.position(label)] = as_number(number, place)
            if not (np.isfinite(list(moments.values())).all() and (moments["variance"] > 0).all()):
                raise ModelError(f"gaussians.{name} needs finite means, and variances above 0")
            model._features[name] = found.with_moments(**moments)
        return model

    def probability(self, event: Mapping[Name, object], given: Mapping[Name, object] | None = None) -> float:
        """The probability of some values given others, or their density if the event has a number in it.

        Parameters
        ----------
        event, given : mapping
            Values by feature, and the class under the name `target_`. A list of values means "one of these".

        Returns
        -------
        float

        Raises
        ------
        UnknownNameError
            If a feature, value or class is unknown. Nothing is skipped here.
        ImpossibleEvidenceError
            If what is given has probability 0.

        Examples
        --------
        >>> import bayeswork as bw
        >>> days = bw.example("play-tennis").data
        >>> model = bw.NaiveBayes(smoothing=0).fit(days.drop(columns="Play"), days["Play"])
        >>> round(model.probability({"Outlook": "sunny", "Humidity": "high"}, {"Play": "no"}), 3)
        0.48
        """
        self._check_fitted()
        names = Names([*self._features, self.target_], "a feature or the class")
        named = [names.match(name) for name in [*event, *(given or {})]]
        if len(set(named)) < len(named):
            raise BayesworkError("A column is named twice")

        def log_likelihoods(values: Mapping[Name, object]) -> np.ndarray | int:
            return sum(self._log_likelihood(names.match(name), value) for name, value in values.items())

        joint = logarithm(self.class_prior_) + log_likelihoods(given or {})
        if np.isneginf(joint).all():
            raise ImpossibleEvidenceError("What is given has probability 0 in every class")
        joint -= joint.max()
        return math.exp(logsumexp(joint + log_likelihoods(event)) - logsumexp(joint))

    def _log_likelihood(self, name: Hashable, value: object) -> np.ndarray:
        """log P(name = value | class), by class."""
        values = list(value) if isinstance(value, list | set | frozenset) else [value]
        if name == self.target_:
            named = np.isin(np.arange(len(self.classes_)), list(map(self._class_labels.position, values)))
            return np.where(named, 0, -np.inf)
        feature = self._features[name]
        if isinstance(feature, CategoricalFeature):
            return logsumexp(feature.log_table()[:, sorted(set(map(feature.states.position, values)))], axis=1)
        number = float(as_number(value, str(name)))
        if feature.constant or not math.isfinite(number):
            raise BayesworkError(f"{name} has no density at {value}: that takes a finite number, and rows that vary")
        return feature.log_densities(np.array([number]))[:, 0]

    def explain(self, row: OneCase, exact: bool = False) -> "Working":
        """The worked solution for one case: counts, smoothing, densities, products and the posterior.

        Parameters
        ----------
        row : mapping, Series or one row
            The case. A mapping may leave features out.
        exact : bool, default False
            Whether to work in fractions.

        Returns
        -------
        Working
            Its `result` is P(class | row).

        Examples
        --------
        >>> import bayeswork as bw
        >>> days = bw.example("play-tennis").data
        >>> model = bw.NaiveBayes(smoothing=0).fit(days.drop(columns="Play"), days["Play"])
        >>> model.explain({"Outlook": "sunny"}, exact=True).result["no"]
        Fraction(3, 5)
        """
        from bayeswork.naive_bayes.explain import WorkedFeatures

        case = self._one_case(row)
        cells = {column.name: column.series.iloc[0] for column in named_columns(case, self._names)}
        solution = WorkedFeatures(self._posterior(case), exact, self._features, self._findings(case))
        return solution.working(cells, self.class_count_, self._prior_pseudo_counts, self.ddof)

    def _feature(self, feature: Name, kind: type[Feature], description: str) -> tuple[Hashable, Feature]:
        self._check_fitted()
        of_this_kind = {name: found for name, found in self._features.items() if isinstance(found, kind)}
        name = Names(of_this_kind, description).match(feature)
        return name, of_this_kind[name]
