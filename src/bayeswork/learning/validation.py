"""Stratified k-fold cross-validation of classifiers, and their comparison by a corrected paired t-test.

All the models are tested on the same folds, and scored on their pooled out-of-fold predictions. The folds are ours,
rather than `cross_val_predict`'s, so that the cases counted by one weighted row can go to different folds.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, as_state
from bayeswork.learning.classifier import check_prediction_size, encode_classes
from bayeswork.tables.columns import Column

BASELINE, BASELINE_DESCRIPTION = "prior only", "a guess from the classes' shares"
CONFIDENCE = 0.95

_MAX_CURVE_CLASSES = 8  # more would show more in the report, and fewer keep it short
_MIN_GAIN = 1e-9  # less would name a winner by rounding error; more would miss a gain on a very rare class
_MAX_HYPERGEOMETRIC_CASES = 10**9  # NumPy's limit. Beyond it, binomial draws give folds of all but equal size


class Gain(NamedTuple):
    """A mean of paired differences, with its confidence interval."""

    mean: float
    low: float
    high: float


class ValidationResult(NamedTuple):
    """A model's out-of-fold scores and predictions. The arrays are aligned with `Folds.y_true`."""

    accuracy: float
    log_loss: float
    roc_area: float  # one class against the rest, averaged over the classes
    y_pred: np.ndarray
    losses: np.ndarray  # minus the logarithm of the true class's probability
    probabilities: dict[int, np.ndarray]  # for each of `Folds.plotted_codes`


class Folds:
    """A shuffled, stratified split into `n_folds` folds, or into fewer if the rarest class has fewer cases.

    Whole-number weights are counts of cases, which are split individually. Otherwise each row stays in one fold.
    `y_true` and `weights` hold the class codes and the weights of the test rows, fold after fold.
    """

    def __init__(self, X: pd.DataFrame, y: pd.Series, weights: np.ndarray | None, classes: np.ndarray, n_folds: int):
        self.target, self.classes = y.name, list(map(as_state, classes))
        self._is_weighted = weights is not None
        weights = np.ones(len(y)) if weights is None else weights
        X, y, self._row_weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        self._labels = Labels(self.classes, "a class")
        codes = encode_classes(Column(y, y.name), self._labels)
        # Declare the categories, so that a column accepted in the whole data set is not refused in a smaller fold.
        self._X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        self._y = pd.Series(pd.Categorical.from_codes(codes, self.classes, ordered=True), name=y.name)

        self.are_counts = self._is_weighted and (weights % 1 == 0).all()
        sizes = np.bincount(codes, self._row_weights if self.are_counts else None).astype(int)
        self.sizes = sizes.tolist()
        self.n_cases, self.n_folds = int(sizes.sum()), min(n_folds, int(sizes.min()))
        if len(sizes) < 2 or self.n_folds < 2:
            rarest = f"{y.name}={self.classes[sizes.argmin()]} has {sizes.min()} of {self.n_cases}"
            raise BayesworkError(f"Cross-validation needs two classes with two rows each, but {rarest}")
        split = _split_by_case if self.are_counts else _split_by_row
        self._test_weights = split(codes, self._row_weights, self.n_folds)
        folds, rows = np.nonzero(self._test_weights)
        check_prediction_size(len(rows), len(self.classes))
        self.y_true, self.weights = codes[rows], self._test_weights[folds, rows]
        self.codes_by_size = np.argsort(-sizes, kind="stable").tolist()
        # With two classes, one's curves mirror the other's, so plot only the rarer.
        self.plotted_codes = self.codes_by_size[1:] if len(sizes) == 2 else self.codes_by_size[:_MAX_CURVE_CLASSES]

    def cross_validate(self, model: BaseEstimator, name: str, progress: Callable[[str], object]) -> ValidationResult:
        """Predict each fold with a clone of the model fitted on the others, and score all the predictions."""
        probabilities, start = np.empty((len(self.classes), len(self.y_true))), 0
        for fold, test_weights in enumerate(self._test_weights, 1):
            progress(f"Scoring {name}, fold {fold} of {self.n_folds}")
            train_weights = self._row_weights - test_weights
            train, stop = train_weights > 0, start + int(np.count_nonzero(test_weights))
            sample_weight = train_weights[train] if self._is_weighted else None
            fitted = clone(model).fit(self._X[train], self._y[train], sample_weight)
            order = [self._labels.position(label) for label in fitted.classes_]
            probabilities[order, start:stop] = fitted.predict_proba(self._X[test_weights > 0]).T
            start = stop
        y_pred = probabilities.T.argmax(axis=1)
        # This is scikit-learn's log_loss, without its several copies of the probabilities.
        p_true = np.maximum(probabilities[self.y_true, np.arange(len(self.y_true))], np.finfo(float).eps)
        areas = [
            roc_auc_score(self.y_true == code, p, sample_weight=self.weights) for code, p in enumerate(probabilities)
        ]
        return ValidationResult(
            accuracy_score(self.y_true, y_pred, sample_weight=self.weights),
            abs(np.average(np.log(p_true), weights=self.weights)),
            float(np.mean(areas)),
            y_pred,
            -np.log(p_true),
            {code: probabilities[code].copy() for code in self.plotted_codes},
        )

    def count_cases(self, rows: np.ndarray | slice) -> float:
        """Return the number of cases in some test rows. For weights that are not counts, it is Kish's effective one."""
        weights = self.weights[rows]
        return float(weights.sum() if self.are_counts or not len(weights) else weights.sum() ** 2 / (weights @ weights))

    def estimate_gain(self, differences: np.ndarray) -> Gain:
        """Return the mean of a difference between two models' scores on each test row, with its interval.

        The folds share training cases, so the scores are not independent. Nadeau and Bengio's correction allows for
        that, by multiplying the variance by 1 + n_folds × n_test / n_train.
        """
        mean, n = float(np.average(differences, weights=self.weights)), self.count_cases(slice(None))
        influence = self.weights if self.are_counts else self.weights**2
        degrees = max(n - 1, 1)
        # The second term adds a case with the opposite difference, so that a few equal ones have some variance.
        variance = (influence @ (differences - mean) ** 2 / self.weights.sum() ** 2 * n + (2 * mean) ** 2 / n) / degrees
        correction = 1 + self.n_folds / (self.n_folds - 1)
        margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, degrees)) * math.sqrt(variance * correction)
        return Gain(mean, mean - margin, mean + margin)


def _split_by_row(classes: np.ndarray, weights: np.ndarray, n_folds: int) -> np.ndarray:
    """Return the test weights, of shape (n_folds, n_rows), with each row wholly in one fold."""
    test_weights = np.zeros((n_folds, len(classes)))
    for fold, (_, rows) in enumerate(StratifiedKFold(n_folds, shuffle=True, random_state=0).split(classes, classes)):
        test_weights[fold, rows] = weights[rows]
    return test_weights


def _split_by_case(classes: np.ndarray, counts: np.ndarray, n_folds: int) -> np.ndarray:
    """Return the test weights for whole-number weights, dealing each class's cases to the folds at random.

    Sharing each row evenly would make every fold a copy of the others, and so reward overfitting.
    """
    random, test_weights = np.random.default_rng(0), np.empty((n_folds, len(classes)))
    for code in np.unique(classes):
        rows = np.flatnonzero(classes == code)
        left = counts[rows].astype(np.int64)
        for fold in range(n_folds):
            if left.sum() < _MAX_HYPERGEOMETRIC_CASES:
                dealt = random.multivariate_hypergeometric(left, left.sum() // (n_folds - fold))
            else:
                dealt = random.binomial(left, 1 / (n_folds - fold))
            test_weights[fold, rows], left = dealt, left - dealt
    return test_weights


class Comparison(NamedTuple):
    """The gains of the `first` model over the `second`, in accuracy and in log loss."""

    first: str
    second: str
    gains: dict[str, Gain]

    def list_wins(self) -> dict[str, list[str]]:
        """Map each model that is clearly better by some measure to those measures."""
        wins = {
            self.first: [measure for measure, gain in self.gains.items() if gain.low >= _MIN_GAIN],
            self.second: [measure for measure, gain in self.gains.items() if gain.high <= -_MIN_GAIN],
        }
        return {name: measures for name, measures in wins.items() if measures}


def compare_models(folds: Folds, results: Mapping[str, ValidationResult]) -> list[Comparison]:
    """Compare each pair of models case by case, with the lower log loss first, but the baseline always second."""
    ranked = sorted(results.items(), key=lambda item: (item[0] == BASELINE, item[1].log_loss))
    comparisons = []
    for (first, a), (second, b) in combinations(ranked, 2):
        more_right = (a.y_pred == folds.y_true).astype(float) - (b.y_pred == folds.y_true)
        gains = {"accuracy": folds.estimate_gain(more_right), "log loss": folds.estimate_gain(b.losses - a.losses)}
        comparisons.append(Comparison(first, second, gains))
    return comparisons


def state_conclusion(comparisons: Sequence[Comparison]) -> str:
    """Say in one sentence which model is better, and how surely."""
    surely = f"with {CONFIDENCE:.0%} confidence"
    with_baseline = [pair for pair in comparisons if pair.second == BASELINE]
    if not any(pair.first in pair.list_wins() for pair in with_baseline):
        subject = "Neither model is" if len(with_baseline) > 1 else f"The {comparisons[0].first} model is not"
        return f"{subject} clearly better than {BASELINE_DESCRIPTION}, at {CONFIDENCE:.0%} confidence."
    pair = comparisons[0]
    match list(pair.list_wins().items()):
        case []:
            lead = pair.gains["accuracy"].mean
            gap = f"the {pair.first if lead > 0 else pair.second} model's lead of {abs(lead):.2g} in accuracy"
            gap = gap if abs(lead) >= _MIN_GAIN else "any gap between them"
            return f"Neither model is clearly better, at {CONFIDENCE:.0%} confidence: {gap} may be chance."
        case [(winner, measures)]:
            rival = BASELINE_DESCRIPTION if pair.second == BASELINE else ({pair.first, pair.second} - {winner}).pop()
            rest = "".join(f", but not clearly in {measure}" for measure in pair.gains if measure not in measures)
            return f"The {winner} model is better than {rival} in {' and '.join(measures)}, {surely}{rest}."
        case wins:
            parts = [f"{winner} is better in {measure}" for winner, [measure] in wins]
            return f"The measures disagree: {' and '.join(parts)}, each {surely}."
