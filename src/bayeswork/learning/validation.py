"""Stratified k-fold cross-validation of classifiers, and its HTML report.

All the models are tested on the same folds, and scored on their pooled out-of-fold predictions. The folds are ours,
rather than `cross_val_predict`'s, so that the cases counted by one weighted row can go to different folds.
The report is a self-contained page of scikit-learn's ROC, calibration and confusion plots.
"""

import io
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay, accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, as_state, escape_controls
from bayeswork.learning.classifier import check_prediction_size, encode_classes
from bayeswork.render.html import render
from bayeswork.tables.columns import Column

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BASELINE = "prior only"

# Larger limits show more in the report, and smaller ones keep it short and its plots legible.
_MAX_CURVE_CLASSES = 8
_MAX_CONFUSION_CLASSES = 15
_MAX_LABEL_LENGTH = 24
# Weighted rows are repeated to this many for a calibration plot. More rows follow the weights better, but are slower.
_MIN_CALIBRATION_ROWS = 100_000

# With a fixed salt and no date, the same results give the same SVG.
_STYLE: dict = {"svg.fonttype": "none", "svg.hashsalt": "bayeswork", "text.parse_math": False, "font.size": 10}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class ValidationResult(NamedTuple):
    """A model's out-of-fold scores and predictions. The arrays are aligned with `Folds.y_true`."""

    accuracy: float
    log_loss: float
    roc_area: float  # one class against the rest, averaged over the classes
    y_pred: np.ndarray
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

        are_counts = self._is_weighted and (weights % 1 == 0).all()
        sizes = np.bincount(codes, self._row_weights if are_counts else None).astype(int)
        self.n_cases, self.n_folds = int(sizes.sum()), min(n_folds, int(sizes.min()))
        if len(sizes) < 2 or self.n_folds < 2:
            rarest = f"{y.name}={self.classes[sizes.argmin()]} has {sizes.min()} of {self.n_cases}"
            raise BayesworkError(f"Scores need two classes with two rows each, but {rarest}")
        self._test_weights = (_split_by_case if are_counts else _split_by_row)(codes, self._row_weights, self.n_folds)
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
            {code: probabilities[code].copy() for code in self.plotted_codes},
        )


def _split_by_row(classes: np.ndarray, weights: np.ndarray, n_folds: int) -> np.ndarray:
    """Return the test weights, of shape (n_folds, n_rows), with each row wholly in one fold."""
    test_weights = np.zeros((n_folds, len(classes)))
    for fold, (_, rows) in enumerate(StratifiedKFold(n_folds, shuffle=True, random_state=0).split(classes, classes)):
        test_weights[fold, rows] = weights[rows]
    return test_weights


def _split_by_case(classes: np.ndarray, counts: np.ndarray, n_folds: int) -> np.ndarray:
    """Return the test weights for whole-number weights, dealing each row's cases to the folds in rotation."""
    order = np.lexsort((np.random.default_rng(0).random(len(classes)), classes))
    cumulative = (np.cumsum(counts[order]) + np.arange(n_folds)[:, None]) // n_folds
    test_weights = np.empty((n_folds, len(classes)))
    test_weights[:, order] = np.diff(cumulative, axis=1, prepend=0)
    return test_weights


def render_report(folds: Folds, results: Mapping[str, ValidationResult], descriptions: Mapping[str, str]) -> str:
    """Return the HTML report. `results` and `descriptions` are keyed by the models' names."""
    from matplotlib import rc_context  # slow to import, and only the report needs it

    models = {name: result for name, result in results.items() if name != BASELINE}
    # The browser draws the text, so a glyph that Matplotlib's font lacks does not matter.
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        curves = {
            folds.classes[code]: [_to_svg(plot(folds, models, code)) for plot in (_plot_roc, _plot_calibration)]
            for code in folds.plotted_codes
        }
        confusions = [_to_svg(_plot_confusion(folds, name, result)) for name, result in models.items()]
    return render(
        "learning/validation.html",
        title=f"Predicting {folds.target}",
        folds=folds,
        results=results,
        descriptions=descriptions,
        curves=curves,
        confusions=confusions,
        max_confusion_classes=_MAX_CONFUSION_CLASSES,
    )


def _make_axes(side: float = 4.6) -> "Axes":
    from matplotlib.figure import Figure  # slow to import, and only the report needs it

    return Figure((side, side), layout="constrained").add_subplot()


def _plot_roc(folds: Folds, models: Mapping[str, ValidationResult], code: int) -> "Axes":
    axes = _make_axes()
    axes.plot([0, 1], [0, 1], "k:", label="Chance")
    for name, result in models.items():
        RocCurveDisplay.from_predictions(
            folds.y_true == code, result.probabilities[code], sample_weight=folds.weights, name=name, ax=axes
        )
    axes.set(title="ROC curve", xlabel="False positive rate", ylabel="True positive rate")
    return axes


def _plot_calibration(folds: Folds, models: Mapping[str, ValidationResult], code: int) -> "Axes":
    axes = _make_axes()
    rows = np.arange(len(folds.y_true))
    if (folds.weights != 1).any():  # CalibrationDisplay takes no weights, so repeat the rows in proportion
        ends = np.cumsum(folds.weights) * max(_MIN_CALIBRATION_ROWS, len(rows)) / folds.weights.sum()
        rows = rows.repeat(np.diff(ends.round(), prepend=0).astype(int))
    n_bins = 10 if folds.n_cases >= 1000 else 5
    for name, result in models.items():
        CalibrationDisplay.from_predictions(
            folds.y_true[rows] == code,
            result.probabilities[code][rows],
            n_bins=n_bins,
            strategy="uniform",
            name=name,
            ax=axes,
        )
    axes.set(title="Calibration", xlabel="Predicted probability", ylabel="Share that had the class", aspect="equal")
    axes.legend(loc="best")
    return axes


def _plot_confusion(folds: Folds, name: str, result: ValidationResult) -> "Axes":
    codes = sorted(folds.codes_by_size[:_MAX_CONFUSION_CLASSES])
    labels = [_truncate(escape_controls(folds.classes[code])) for code in codes]
    axes = _make_axes(max(4.6, 0.6 * len(codes)))
    ConfusionMatrixDisplay.from_predictions(
        folds.y_true,
        result.y_pred,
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


def _truncate(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_LENGTH else label[: _MAX_LABEL_LENGTH - 1] + "…"


def _to_svg(axes: "Axes") -> str:
    file = io.StringIO()
    cast("Figure", axes.figure).savefig(file, format="svg", metadata=_NO_METADATA)
    document = file.getvalue()
    return document[document.index("<svg") :]
