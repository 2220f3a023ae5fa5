"""A cross-validation as one offline page, with scikit-learn's ROC, calibration and confusion plots."""

import io
import warnings
from collections.abc import Mapping
from typing import cast

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay

from bayeswork.classifiers.validation import BASELINE, Folds, HeldOut
from bayeswork.explain.templating import render
from bayeswork.io.terminal import printable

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
        "classifiers/validation_page.html",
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
