"""Cross-validation of several classifiers on the same folds.

A cross-validation as one offline page, with scikit-learn's ROC, calibration and confusion plots.
"""

import io
import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay, accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, as_state, printable
from bayeswork.learning.classifier import check_probabilities_fit, class_codes
from bayeswork.render.html import render
from bayeswork.tables.columns import Column

BASELINE = "prior only"

_MOST_PLOTTED = 8


class HeldOut(NamedTuple):
    """How a model did on cases that it had not seen. The arrays follow `Folds.truth`."""

    accuracy: float
    log_loss: float
    roc_area: float
    predicted: np.ndarray
    probabilities: dict[int, np.ndarray]  # of each of `Folds.plotted`


class Folds:
    """A table's cases, shuffled and dealt into stratified folds: so many, or as many as the rarest class has cases."""

    def __init__(self, X: pd.DataFrame, y: pd.Series, weights: np.ndarray | None, classes: np.ndarray, n_folds: int):
        self.target, self.classes = y.name, list(map(as_state, classes))
        self._weighted = weights is not None
        weights = np.ones(len(y)) if weights is None else weights
        X, y, self._weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        self._labels = Labels(self.classes, "a class")
        codes = class_codes(Column(y, y.name), self._labels)
        # The whole table has passed the checks on its columns, which a fold must not judge afresh.
        self._X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        self._y = pd.Series(pd.Categorical.from_codes(codes, self.classes, ordered=True), name=y.name)

        are_counts = self._weighted and (weights % 1 == 0).all()
        sizes = np.bincount(codes, self._weights if are_counts else None).astype(int)
        self.n_cases, self.n_folds = int(sizes.sum()), min(n_folds, int(sizes.min()))
        if len(sizes) < 2 or self.n_folds < 2:
            rarest = f"{y.name}={self.classes[sizes.argmin()]} has {sizes.min()} of {self.n_cases}"
            raise BayesworkError(f"Scores need two classes with two rows each, but {rarest}")
        self._held = (_dealt_by_case if are_counts else _dealt_by_row)(codes, self._weights, self.n_folds)
        folds, rows = np.nonzero(self._held)
        check_probabilities_fit(len(rows), len(self.classes))
        self.truth, self.weights = codes[rows], self._held[folds, rows]
        self.commonest = np.argsort(-sizes, kind="stable").tolist()
        # Of two classes the rarer says it all.
        self.plotted = self.commonest[1:] if len(sizes) == 2 else self.commonest[:_MOST_PLOTTED]

    def held_out(self, model: BaseEstimator, name: str, report: Callable[[str], object]) -> HeldOut:
        by_class, start = np.empty((len(self.classes), len(self.truth))), 0
        for number, held in enumerate(self._held, 1):
            report(f"Scoring {name}, fold {number} of {self.n_folds}")
            rest = self._weights - held
            train, stop = rest > 0, start + int(np.count_nonzero(held))
            fitted = clone(model).fit(self._X[train], self._y[train], rest[train] if self._weighted else None)
            order = [self._labels.position(label) for label in fitted.classes_]
            by_class[order, start:stop] = fitted.predict_proba(self._X[held > 0]).T
            start = stop
        predicted = by_class.T.argmax(axis=1)
        # As scikit-learn's log_loss, which would make several more tables of this size.
        of_truth = np.maximum(by_class[self.truth, np.arange(len(self.truth))], np.finfo(float).eps)
        areas = [
            roc_auc_score(self.truth == code, own, sample_weight=self.weights) for code, own in enumerate(by_class)
        ]
        return HeldOut(
            accuracy_score(self.truth, predicted, sample_weight=self.weights),
            abs(np.average(np.log(of_truth), weights=self.weights)),
            float(np.mean(areas)),
            predicted,
            {code: by_class[code].copy() for code in self.plotted},
        )


def _dealt_by_row(classes: np.ndarray, weights: np.ndarray, n_folds: int) -> np.ndarray:
    """The weight that each fold holds of each row, with every row in one fold."""
    held = np.zeros((n_folds, len(classes)))
    for fold, (_, rows) in enumerate(StratifiedKFold(n_folds, shuffle=True, random_state=0).split(classes, classes)):
        held[fold, rows] = weights[rows]
    return held


def _dealt_by_case(classes: np.ndarray, counts: np.ndarray, n_folds: int) -> np.ndarray:
    """The same for a table of counts, in which the cases behind each row go to the folds in turn."""
    order = np.lexsort((np.random.default_rng(0).random(len(classes)), classes))
    dealt_so_far = (np.cumsum(counts[order]) + np.arange(n_folds)[:, None]) // n_folds
    held = np.empty((n_folds, len(classes)))
    held[:, order] = np.diff(dealt_so_far, axis=1, prepend=0)
    return held


_MOST_CONFUSED = 15
_LONGEST_LABEL = 24
_LEAST_SAMPLE = 100_000
_STYLE: dict = {"svg.fonttype": "none", "svg.hashsalt": "bayeswork", "text.parse_math": False, "font.size": 10}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def validation_page(folds: Folds, results: Mapping[str, HeldOut], descriptions: Mapping[str, str]) -> str:
    """Both mappings are by the models' names."""
    models = {name: result for name, result in results.items() if name != BASELINE}
    # The browser draws the text, so a letter that Matplotlib's font lacks does not matter.
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        curves = {
            folds.classes[code]: [_svg(_roc(folds, models, code)), _svg(_calibration(folds, models, code))]
            for code in folds.plotted
        }
        confusions = [_svg(_confusion(folds, name, result)) for name, result in models.items()]
    return render(
        "learning/validation.html",
        title=f"Predicting {folds.target}",
        folds=folds,
        results=results,
        descriptions=descriptions,
        curves=curves,
        confusions=confusions,
        most_confused=_MOST_CONFUSED,
    )


def _axes(side: float = 4.6) -> Axes:
    return Figure((side, side), layout="constrained").add_subplot()


def _roc(folds: Folds, models: Mapping[str, HeldOut], code: int) -> Axes:
    axes = _axes()
    axes.plot([0, 1], [0, 1], "k:", label="Chance")
    for name, result in models.items():
        RocCurveDisplay.from_predictions(
            folds.truth == code, result.probabilities[code], sample_weight=folds.weights, name=name, ax=axes
        )
    axes.set(title="ROC curve", xlabel="False positive rate", ylabel="True positive rate")
    return axes


def _calibration(folds: Folds, models: Mapping[str, HeldOut], code: int) -> Axes:
    axes = _axes()
    rows = np.arange(len(folds.truth))
    if (folds.weights != 1).any():  # the display takes no weights, so each row is repeated in proportion
        ends = np.cumsum(folds.weights) * max(_LEAST_SAMPLE, len(rows)) / folds.weights.sum()
        rows = rows.repeat(np.diff(ends.round(), prepend=0).astype(int))
    n_bins = 10 if folds.n_cases >= 1000 else 5
    for name, result in models.items():
        CalibrationDisplay.from_predictions(
            folds.truth[rows] == code, result.probabilities[code][rows], n_bins=n_bins, name=name, ax=axes
        )
    axes.set(title="Calibration", xlabel="Predicted probability", ylabel="Share that had the class", aspect="equal")
    axes.legend(loc="best")
    return axes


def _confusion(folds: Folds, name: str, result: HeldOut) -> Axes:
    codes = sorted(folds.commonest[:_MOST_CONFUSED])
    labels = [_shortened(printable(folds.classes[code])) for code in codes]
    axes = _axes(max(4.6, 0.6 * len(codes)))
    ConfusionMatrixDisplay.from_predictions(
        folds.truth,
        result.predicted,
        labels=codes,
        sample_weight=folds.weights,
        display_labels=labels,
        xticks_rotation="horizontal" if sum(map(len, labels)) < 30 else "vertical",
        values_format=",.0f" if folds.weights.sum() >= 100 else ".3g",
        cmap="Blues",
        colorbar=False,
        ax=axes,
    )
    axes.set(title=name, xlabel="Predicted class", ylabel="True class")
    return axes


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _svg(axes: Axes) -> str:
    file = io.StringIO()
    cast(Figure, axes.figure).savefig(file, format="svg", metadata=_NO_METADATA)
    document = file.getvalue()
    return document[document.index("<svg") :]
