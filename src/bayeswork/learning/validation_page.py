"""A cross-validation as a self-contained HTML page, with ROC curves, reliability diagrams and confusion matrices."""

import io
import warnings
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay

from bayeswork.core.terminal import escape_controls
from bayeswork.learning.validation import (
    BASELINE,
    CONFIDENCE,
    Folds,
    ValidationResult,
    compare_models,
    state_conclusion,
)
from bayeswork.render.html import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Larger limits show more in the report, and smaller ones keep it short and its plots legible.
_MAX_CONFUSION_CLASSES = 15
_MAX_LABEL_LENGTH = 24
_N_CALIBRATION_BINS = 10
_MIN_BIN_CASES = 30  # fewer would give a calibration plot more points, which would swing by chance

# With a fixed salt and no date, the same results give the same SVG.
_STYLE: dict = {"svg.fonttype": "none", "svg.hashsalt": "bayeswork", "text.parse_math": False, "font.size": 10}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_LINE_STYLES, _MARKERS = ["-", "--"], "os"  # the models differ in more than colour, for print


class DataSummary(NamedTuple):
    """The data set that was scored: its file, its features, and the columns and rows that were left out."""

    name: str
    X: pd.DataFrame
    unused: list[Hashable]
    n_unlabelled: int
    weights: str | None


def render_page(
    data: DataSummary, folds: Folds, results: Mapping[str, ValidationResult], descriptions: Mapping[str, str]
) -> str:
    """Return the page. `results` and `descriptions` are keyed by the models' names."""
    from matplotlib import rc_context  # slow to import, and only the page needs it

    models = {name: result for name, result in results.items() if name != BASELINE}
    shows_calibration = folds.count_cases(slice(None)) >= 2 * _MIN_BIN_CASES
    plots = [_plot_roc, _plot_calibration] if shows_calibration else [_plot_roc]
    # The browser draws the text, so a glyph that Matplotlib's font lacks does not matter.
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        curves = {
            folds.classes[code]: [_to_svg(plot(folds, models, code)) for plot in plots] for code in folds.plotted_codes
        }
        confusions = [_to_svg(_plot_confusion(folds, name, result)) for name, result in models.items()]
    comparisons, numeric = compare_models(folds, results), data.X.select_dtypes("number").columns
    return render(
        "learning/validation.html",
        title=f"Predicting {folds.target} in {data.name}",
        conclusion=state_conclusion(comparisons),
        comparisons=comparisons,
        confidence=f"{CONFIDENCE:.0%}",
        data=data,
        numeric=list(numeric),
        categorical=list(data.X.columns.drop(numeric)),
        n_incomplete=int(data.X.isna().any(axis=1).sum()),
        folds=folds,
        results=results,
        descriptions=descriptions,
        curves=curves,
        shows_calibration=shows_calibration,
        min_bin_cases=_MIN_BIN_CASES,
        confusions=confusions,
        max_confusion_classes=_MAX_CONFUSION_CLASSES,
    )


def _make_axes(width: float = 4.2, height: float = 4.5) -> "Axes":
    from matplotlib.figure import Figure  # slow to import, and only the page needs it

    return Figure((width, height), layout="constrained").add_subplot()


def _finish_curves(axes: "Axes", diagonal: str, **labels: str) -> "Axes":
    """Add the diagonal, and a legend below the axes, where it hides nothing."""
    axes.plot([0, 1], [0, 1], ":", color="grey", label=diagonal, zorder=1)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), aspect="equal", **labels)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), frameon=False)
    return axes


def _plot_roc(folds: Folds, models: Mapping[str, ValidationResult], code: int) -> "Axes":
    axes = _make_axes()
    for (name, result), style in zip(models.items(), _LINE_STYLES, strict=False):
        display = RocCurveDisplay.from_predictions(
            folds.y_true == code, result.probabilities[code], sample_weight=folds.weights, name=name, ax=axes
        )
        display.line_.set(label=f"{name} (area {display.roc_auc:.3f})", linestyle=style)
    return _finish_curves(axes, "a guess", title="ROC curve", xlabel="False positive rate", ylabel="True positive rate")


def _group_by_probability(folds: Folds, probabilities: np.ndarray) -> list[np.ndarray]:
    """Return a mask for each bin of predicted probability, with neighbours merged until each has enough cases."""
    bins = np.minimum(probabilities * _N_CALIBRATION_BINS, _N_CALIBRATION_BINS - 1).astype(int)
    groups, start = [], 0
    for stop in range(1, _N_CALIBRATION_BINS):
        group = (start <= bins) & (bins < stop)
        if min(folds.count_cases(group), folds.count_cases(bins >= stop)) >= _MIN_BIN_CASES:
            groups.append(group)
            start = stop
    return [*groups, bins >= start]


def _plot_calibration(folds: Folds, models: Mapping[str, ValidationResult], code: int) -> "Axes":
    """Plot each bin's share with its Jeffreys interval. CalibrationDisplay takes no weights, and keeps thin bins."""
    axes, has_class = _make_axes(), folds.y_true == code
    for (name, result), marker in zip(models.items(), _MARKERS, strict=False):
        groups = _group_by_probability(folds, result.probabilities[code])
        predicted, share = (
            np.array([np.average(values[group], weights=folds.weights[group]) for group in groups])
            for values in (result.probabilities[code], has_class)
        )
        n = np.array(list(map(folds.count_cases, groups)))
        low, high = stats.beta.interval(CONFIDENCE, n * share + 0.5, n * (1 - share) + 0.5)
        errors = np.maximum([share - low, high - share], 0)
        axes.errorbar(predicted, share, errors, fmt=marker, fillstyle="none", capsize=3, label=name)
    labels = {"title": "Calibration", "xlabel": "Predicted probability", "ylabel": "Observed frequency"}
    return _finish_curves(axes, "perfect calibration", **labels)


def _plot_confusion(folds: Folds, name: str, result: ValidationResult) -> "Axes":
    codes = sorted(folds.codes_by_size[:_MAX_CONFUSION_CLASSES])
    labels = [_truncate(escape_controls(folds.classes[code])) for code in codes]
    longest = max(map(len, labels))
    side = max(3.4, 0.45 * len(codes)) + 0.08 * longest  # in inches, with room for the labels
    axes = _make_axes(side, side)
    ConfusionMatrixDisplay.from_predictions(
        folds.y_true,
        result.y_pred,
        labels=codes,
        sample_weight=folds.weights,
        display_labels=labels,
        xticks_rotation="horizontal" if longest * len(labels) < 30 else "vertical",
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
    cast("Figure", axes.figure).savefig(file, format="svg", metadata=_NO_METADATA, bbox_inches="tight")
    document = file.getvalue()
    return document[document.index("<svg") :]
