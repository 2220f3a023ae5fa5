"""Naive Bayes for categorical and numeric columns, on scikit-learn's CategoricalNB and GaussianNB.

    log P(class, x) = log P(class) + Σ log P(x_i | class)

Each term of the sum comes from that column's estimator (see `features`). One estimator per column lets a data set
mix the two types, and lets a missing value drop just one term.
"""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from operator import attrgetter
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError
from bayeswork.core.labels import Labels, Name, Names, State
from bayeswork.core.numbers import as_number, is_real
from bayeswork.inference.semirings import logarithm
from bayeswork.learning.classifier import LogScores, Samples, Scorer, as_label_series
from bayeswork.learning.table_classifier import OneCase, TableClassifier
from bayeswork.naive_bayes.explain import TableExplainer
from bayeswork.naive_bayes.features import CategoricalFeature, Features, GaussianFeature, SufficientStatistics
from bayeswork.render.working import Working
from bayeswork.smoothing import PseudoCounts, Smoothing
from bayeswork.tables.columns import Column, extract_columns, map_collecting_errors
from bayeswork.tables.encoder import Encoder
from bayeswork.tables.partitions import Partitions

Feature = TypeVar("Feature", CategoricalFeature, GaussianFeature)


class NaiveBayes(TableClassifier):
    """Naive Bayes for categorical and numeric columns with missing values, as a scikit-learn classifier.

    Each column of text, booleans, categories or 0/1 flags gets a `CategoricalNB`, and each other column of numbers
    a `GaussianNB`. A feature whose value is missing, or was not seen in training, is skipped for that case.

    Parameters
    ----------
    smoothing : float, MEstimate or BDeu, default 1.0
        The pseudo-count added to each value in each class: 1 is Laplace's rule, and 0 is no smoothing.
    smooth_prior : bool, default False
        Whether to smooth the class counts too.
    ddof : float, default 0
        The variance of a class with n cases divides by n - ddof: 0 is maximum likelihood, and 1 is unbiased.
    categorical : column or list of columns, optional
        Columns in which each distinct value is a category, even if they hold numbers.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray
        The classes in sorted order, with their numbers of training cases and their prior probabilities.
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
    _features: Features
    _statistics: SufficientStatistics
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
        """Fit the classifier, discarding any earlier fit.

        Parameters
        ----------
        X : DataFrame or array
            The features: a pandas, Polars, Arrow or Dask DataFrame, or rows without column names.
        y : array-like
            The class of each row.
        sample_weight : array-like, optional
            How many cases each row stands for.

        Returns
        -------
        NaiveBayes

        Raises
        ------
        BayesworkError
            If `y` has a missing value, holds measurements or spells a class in two ways, or a column is
            ambiguous or holds ids or dates.
        """
        batches = self._make_batches(self._fit_feature_names(X, y), y, sample_weight)
        self._fit_classes(batches.map(lambda batch: [batch.target]), self._categorical_columns)
        return self._fit_batches(batches, None, complete=True)

    def partial_fit(
        self, X: Samples, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Update the classifier with a batch of rows. The result equals that of `fit` on all the batches.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like, optional
            Every class that will occur. The first call needs it.

        Returns
        -------
        NaiveBayes

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.NaiveBayes().partial_fit([["wet"]], ["rain"], classes=["rain", "sun"])
        >>> model.partial_fit([["dry"], ["dry"]], ["sun", "sun"]).class_count_
        array([1., 2.])
        """
        if self.__sklearn_is_fitted__():
            declared = as_label_series(self.classes_ if classes is None else classes)
            if len(set(map(self._class_labels.position, declared))) < len(self.classes_):
                raise BayesworkError(f"classes must stay {self.classes_.tolist()} after the first call to partial_fit")
            batches = self._make_batches(self._as_feature_frame(X), y, sample_weight)
            return self._fit_batches(batches, self._statistics, complete=False)
        if classes is None:
            raise BayesworkError("classes must be passed on the first call to partial_fit")
        batches = self._make_batches(self._fit_feature_names(X, y), y, sample_weight)
        class_column = Column(as_label_series(classes), self.target_, is_target=True)
        self._fit_classes(Partitions([[class_column]]), self._categorical_columns, are_codes=True)
        return self._fit_batches(batches, None, complete=False)

    def _fit_batches(self, batches: Partitions, previous: SufficientStatistics | None, complete: bool) -> Self:
        """Add the batches to any `previous` statistics and refit. Unless `complete`, more batches may follow."""
        if not is_real(self.ddof) or not 0 <= float(self.ddof) < math.inf:
            raise BayesworkError(f"ddof must be a number of 0 or more, not {self.ddof!r}")
        encoder = Encoder.fit(
            batches.map(attrgetter("features")),
            self._categorical_columns,
            integers_as_states=False,
            previous=previous.encoder if previous else None,
            complete=complete,
        )
        smoothable = [*encoder.states, self.target_] if self.smooth_prior else encoder.states
        smoothing = PseudoCounts(self.smoothing, smoothable)
        if smoothing.is_auto:
            raise BayesworkError('NaiveBayes has no smoothing="auto": give a number, or use NetworkClassifier')
        statistics = SufficientStatistics.initialise(encoder, self._class_labels, previous).accumulate(batches)
        if not statistics.class_count.any():
            raise BayesworkError("There is nothing to learn from: no row has a weight above zero")
        features = statistics.fit_features(smoothing, self.ddof)
        prior_smoothing = smoothing if self.smooth_prior else PseudoCounts(0, [])
        self._prior_pseudo_counts = prior_smoothing.allocate(self.target_, self._class_labels.labels)
        smoothed = statistics.class_count + np.array(self._prior_pseudo_counts, dtype=float)
        self.class_count_, self.class_prior_ = statistics.class_count, smoothed / smoothed.sum()
        self._features, self._statistics = features, statistics
        return self

    def _get_feature_states(self) -> dict[Hashable, Labels | None]:
        return {name: feature.states for name, feature in self._features.items()}

    def _make_column_scorer(self, columns: list[Column], index: pd.Index, joint: bool) -> Scorer:
        feature_scorers = map_collecting_errors(lambda column: self._features[column.name].make_scorer(column), columns)
        log_prior = logarithm(self.class_prior_)[:, None]

        def score_block(rows: slice) -> LogScores:
            by_class, shared = log_prior.repeat(rows.stop - rows.start, axis=1), 0.0
            for score_feature in feature_scorers:
                log_likelihood = score_feature(rows)
                by_class += log_likelihood.by_class
                shared += log_likelihood.shared
            return LogScores(by_class, shared)

        return Scorer(index, score_block)

    def _extract_evidence(self, case: pd.DataFrame) -> dict[Hashable, object]:
        evidence: dict[Hashable, object] = {}
        for column in self._select_features(case):
            feature = self._features[column.name]
            if isinstance(feature, GaussianFeature):
                if not np.isnan(number := column.numbers()[0]) and not feature.is_constant:
                    evidence[column.name] = float(number)
            elif (code := column.codes(feature.states, unknown="blank")[0]) != MISSING:
                evidence[column.name] = feature.states.labels[code]
        return evidence

    @property
    def estimators_(self) -> dict[Hashable, CategoricalNB | GaussianNB]:
        """The fitted scikit-learn estimator of each feature, through which the classifier predicts.

        An estimator codes a class by its position in `classes_`, and a value by its column in `table(feature)`. Its
        prior is uniform. With over 200 classes, a categorical feature has a list of estimators that split the classes.
        """
        self._check_fitted()
        return {name: feature.estimator for name, feature in self._features.items()}

    @property
    def prior_(self) -> pd.Series:
        """The prior P(class): `class_prior_` as a Series indexed by class."""
        self._check_fitted()
        return pd.Series(self.class_prior_, self._class_index, name="probability")

    def table(self, feature: Name) -> pd.DataFrame:
        """Return a categorical feature's CPT, the smoothed P(value | class).

        Parameters
        ----------
        feature : str or int
            The column.

        Returns
        -------
        DataFrame
            A row for each class and a column for each value.
        """
        name, fitted = self._find_feature(feature, CategoricalFeature, "a categorical feature")
        return pd.DataFrame(np.exp(fitted.log_cpt()), self._class_index, pd.Index(fitted.states.labels, name=name))

    def counts(self, feature: Name) -> pd.DataFrame:
        """Return a categorical feature's counts, before smoothing.

        Parameters
        ----------
        feature : str or int
            The column.

        Returns
        -------
        DataFrame
            A row for each class and a column for each value.
        """
        name, fitted = self._find_feature(feature, CategoricalFeature, "a categorical feature")
        return pd.DataFrame(fitted.counts, self._class_index, pd.Index(fitted.states.labels, name=name), copy=True)

    def gaussian(self, feature: Name) -> pd.DataFrame:
        """Return the parameters of a numeric feature's normal distribution in each class.

        Parameters
        ----------
        feature : str or int
            The column.

        Returns
        -------
        DataFrame
            A row for each class, with its `mean` and `variance`.
        """
        _, fitted = self._find_feature(feature, GaussianFeature, "a numeric feature")
        return pd.DataFrame({"mean": fitted.mean, "variance": fitted.variance}, self._class_index)

    def with_gaussians(self, gaussians: Mapping[Name, Mapping[State, Mapping[str, float]]]) -> Self:
        """Return a copy with given means and variances, such as a textbook's, in place of the estimates.

        Parameters
        ----------
        gaussians : mapping
            `{feature: {class: {"mean": ..., "variance": ...}}}`. Anything omitted keeps its estimate.

        Returns
        -------
        NaiveBayes
            The copy. A later `fit` or `partial_fit` returns it to the estimates from the data.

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
            name, fitted = self._find_feature(feature, GaussianFeature, "a numeric feature")
            if not isinstance(by_class, Mapping) or not all(isinstance(item, Mapping) for item in by_class.values()):
                raise ModelError(f"gaussians.{name} must be like {{ yes = {{ mean = 57, variance = 15 }} }}")
            moments = {"mean": fitted.mean.copy(), "variance": fitted.variance.copy()}
            for label, stated in by_class.items():
                place = f"gaussians.{name}.{label}"
                for moment, number in stated.items():
                    values = moments[Labels(moments, f"a key of {place}").match(moment)]
                    values[self._class_labels.position(label)] = as_number(number, place)
            if not (np.isfinite(list(moments.values())).all() and (moments["variance"] > 0).all()):
                raise ModelError(f"gaussians.{name} needs finite means, and variances above 0")
            model._features[name] = fitted.with_moments(**moments)
        return model

    def probability(self, event: Mapping[Name, object], given: Mapping[Name, object] | None = None) -> float:
        """Return P(event | given), which is a density if the event includes a numeric feature.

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
            If a feature, value or class is unknown. Unlike `predict`, this skips nothing.
        ImpossibleEvidenceError
            If the evidence has probability 0.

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
        mentioned = [names.match(name) for name in [*event, *(given or {})]]
        if len(set(mentioned)) < len(mentioned):
            raise BayesworkError("A column is named twice")

        def sum_log_likelihoods(values: Mapping[Name, object]) -> np.ndarray | int:
            return sum(self._compute_log_likelihood(names.match(name), value) for name, value in values.items())

        log_joint = logarithm(self.class_prior_) + sum_log_likelihoods(given or {})
        if np.isneginf(log_joint).all():
            raise ImpossibleEvidenceError("The evidence has probability 0 in every class")
        log_joint -= log_joint.max()
        return math.exp(logsumexp(log_joint + sum_log_likelihoods(event)) - logsumexp(log_joint))

    def _compute_log_likelihood(self, name: Hashable, value: object) -> np.ndarray:
        """Return log P(name = value | class) for each class. A list of values means any of them."""
        values = list(value) if isinstance(value, list | set | frozenset) else [value]
        if name == self.target_:
            selected = np.isin(np.arange(len(self.classes_)), list(map(self._class_labels.position, values)))
            return np.where(selected, 0, -np.inf)
        feature = self._features[name]
        if isinstance(feature, CategoricalFeature):
            return logsumexp(feature.log_cpt()[:, sorted(set(map(feature.states.position, values)))], axis=1)
        number = float(as_number(value, str(name)))
        if feature.is_constant or not math.isfinite(number):
            raise BayesworkError(f"{name} has no density at {value}: it needs a finite number and a varying column")
        return feature.log_densities(np.array([number]))[:, 0]

    def explain(self, row: OneCase, exact: bool = False) -> Working:
        """Return the worked solution for one case: counts, smoothing, densities, products and the posterior.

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
        case = self._as_single_row(row)
        values = {column.name: column.series.iloc[0] for column in extract_columns(case, self._feature_names)}
        explainer = TableExplainer(self._predict_posterior(case), exact, self._features, self._extract_evidence(case))
        return explainer.explain(values, self.class_count_, self._prior_pseudo_counts, self.ddof)

    def _find_feature(self, feature: Name, kind: type[Feature], description: str) -> tuple[Hashable, Feature]:
        self._check_fitted()
        candidates = {name: fitted for name, fitted in self._features.items() if isinstance(fitted, kind)}
        name = Names(candidates, description).match(feature)
        return name, candidates[name]
