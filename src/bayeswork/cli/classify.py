"""`bayeswork classify`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayeswork.cli import table_options as tables
from bayeswork.io.terminal import printable
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels, Names, listed, reading

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()

_MODELS = Labels(["naive-bayes", "network"], "a model")


@commands.command(short_help="Cross-validate the classifiers, or predict with one.")
def classify(
    data: tables.Data,
    target: tables.Target,
    cases: Annotated[Path | None, typer.Option(help="A table of cases to predict, in place of scores.")] = None,
    output: tables.Output = None,
    model: Annotated[
        str | None, typer.Option(help="naive-bayes or network. Scores show both; cases use naive-bayes.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="The folds of the cross-validation.")] = 5,
    smoothing: tables.Smoothing = 1.0,
    categorical: tables.Categorical = None,
    ignore: tables.Ignore = None,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
) -> None:
    """Show how well the other columns predict the target, or predict it for new cases."""
    import pandas as pd

    from bayeswork import NaiveBayes, NetworkClassifier
    from bayeswork.io.tables.reader import read_sheet

    if output and not cases:
        raise BayesworkError("--output writes predictions, so it needs --cases")
    tables.check_output(output, data, cases or data)
    kinds = dict(zip(_MODELS.labels, [NaiveBayes, NetworkClassifier], strict=True))
    names = _MODELS.labels if model is None else [_MODELS.match(model)]
    models = {name: kinds[name](smoothing=smoothing, categorical=categorical) for name in names}
    typed = read_sheet(data, encoding, separator, sheet, header)
    with tables.naming(data):
        target = Names(typed.cells.columns, "a column").match(target)
    table = typed.typed(decimal, blank or (), [*typed.codes_among(categorical or ()), *(ignore or ())])
    labelled = table[table[target].notna()]
    if len(labelled) < len(table):
        print(printable(f"Left out {len(table) - len(labelled):,} rows with no {target}."), file=sys.stderr)
    with tables.progress("Fitting") as report, tables.naming(data):
        X, y = tables.without(labelled, [target, *(ignore or ())]), labelled[target]
        fitted = models[names[0]].fit(X, y)
        scores = None if cases else _scores(models, X, fitted, y, folds, report)
    if cases is None:
        print(scores)
        return
    new = read_sheet(cases, encoding, separator, sheet, header)
    numeric = Names(X.select_dtypes("number").columns, "a numeric column")
    text = [name for name in new.cells.columns if numeric.find(name) is None]
    table = new.typed(decimal, blank or (), text, new.cells.columns)
    with tables.naming(cases):
        probabilities = pd.DataFrame(fitted.predict_proba(table), table.index, fitted.classes_)
    _report_unseen(X.select_dtypes(exclude="number"), table)
    tables.write_scored(new.cells, probabilities, target, output)


def _report_unseen(words: "pd.DataFrame", cases: "pd.DataFrame") -> None:
    columns = Names(cases.columns, "a column")
    for name in words:
        seen = set(map(reading, words[name].dropna().unique()))
        if unseen := [value for value in cases[columns.match(name)].dropna().unique() if reading(value) not in seen]:
            print(printable(f"Treated as blank, since the data has no such {name}: {listed(unseen)}"), file=sys.stderr)


def _scores(models: dict[str, Any], X: "pd.DataFrame", fitted: Any, y: "pd.Series", folds: int, report: Any) -> str:
    """Each model's accuracy and log loss on rows that it has not seen, beside a guess from the prior alone."""
    import numpy as np
    from sklearn.dummy import DummyClassifier
    from sklearn.metrics import log_loss
    from sklearn.model_selection import StratifiedKFold

    from bayeswork.model.cells import chosen

    classes = y.map({label: fitted._class_labels.position(label) for label in y.unique()}).to_numpy(dtype=int)
    counts = np.bincount(classes)
    if len(counts) < 2 or counts.min() < 2:
        rarest = fitted.classes_[counts.argmin()]
        raise BayesworkError(
            f"Scores need two classes with two rows each, but {y.name}={rarest} has {counts.min()} of {len(y)}"
        )
    # The whole table has passed the checks on its columns, which a fold must not judge afresh.
    named = chosen(fitted.categorical, X.columns)
    words = [name for name in X.select_dtypes(exclude="number") if name not in named]
    X = X.assign(**{name: X[name].astype("category").map(reading, na_action="ignore") for name in words})
    models = {name: model.set_params(categorical=[*named, *words]) for name, model in models.items()}
    folds = min(folds, int(counts.min()))
    splits = list(StratifiedKFold(folds, shuffle=True, random_state=0).split(X, classes))
    lines = [
        f"{len(y):,} rows, {len(counts)} classes, {folds}-fold cross-validation",
        "model        accuracy  log loss",
    ]
    for name, model in {**models, "prior only": DummyClassifier()}.items():
        probabilities = np.empty((len(y), len(counts)))
        for number, (train, test) in enumerate(splits, 1):
            report(f"Scoring {name}, fold {number} of {folds}")
            probabilities[test] = model.fit(X.iloc[train], classes[train]).predict_proba(X.iloc[test])
        accuracy = np.mean(probabilities.argmax(axis=1) == classes)
        lines.append(f"{name:<12} {accuracy:>8.3f} {log_loss(classes, probabilities):>9.3f}")
    return "\n".join(lines)
