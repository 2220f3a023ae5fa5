"""`bayeswork classify`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayeswork.cli import learn
from bayeswork.cli import options as tables
from bayeswork.core.errors import BayesworkError, FormatError
from bayeswork.core.files import write_atomically
from bayeswork.core.labels import Labels, Names, escape_controls, format_list

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.learning.table_classifier import TableClassifier
    from bayeswork.learning.validation import Folds


commands = typer.Typer()

_MODELS = Labels(["naive-bayes", "network"], "a model")
_SEARCHES = {
    "tan": "tree-augmented naive Bayes",
    "hill-climbing": "a network found by hill climbing",
    "tree": "the Chow-Liu tree",
    "pc": "a network found by PC",
    "ges": "a network found by GES",
}


@commands.command(short_help="Cross-validate the classifiers, or predict with one.")
def classify(
    data: tables.Data,
    target: tables.Target,
    cases: Annotated[Path | None, typer.Option(help="A table of cases to predict, in place of scores.")] = None,
    output: tables.Output = None,
    html: Annotated[
        Path | None, typer.Option(help="A page of the scores, with ROC, calibration and confusion plots.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="naive-bayes or network. Scores show both; cases use the network if it is given an option."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="The folds of the cross-validation.")] = 5,
    structure: learn.Structure = None,
    edge: learn.Edge = None,
    tier: learn.Tier = None,
    require: learn.Require = None,
    forbid: learn.Forbid = None,
    max_parents: learn.MaxParents = None,
    score: learn.Score = None,
    resamples: learn.Resamples = None,
    hidden: learn.Hidden = None,
    weights: learn.Weights = None,
    bins: learn.Bins = None,
    smoothing: tables.Smoothing = 1.0,
    categorical: tables.Categorical = None,
    ignore: tables.Ignore = None,
    seed: learn.Seed = 0,
    max_iter: learn.MaxIter = 1000,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
    names: tables.ColumnNames = None,
) -> None:
    """Show how well the other columns predict the target, or predict it for new cases.

    The network is tree-augmented naive Bayes, unless an option steers a search: then it is what `learn` finds.
    """
    import pandas as pd

    from bayeswork import NaiveBayes, Network, NetworkClassifier
    from bayeswork.learning.table_classifier import find_unseen_values
    from bayeswork.learning.validation import Folds
    from bayeswork.tables.columns import validate_weights
    from bayeswork.tables.reader import read_sheet

    if output and not cases:
        raise BayesworkError("--output writes predictions, so it needs --cases")
    if html and cases:
        raise BayesworkError("--html shows the scores, so it cannot go with --cases")
    tables.check_output(output or html, data, cases or data)
    graph = learn.graph_options(structure, edge, require, forbid, tier, hidden)
    steering: dict = {**graph, "max_parents": max_parents, "score": score, "resamples": resamples}
    if all(value is None for value in steering.values()):
        steering = {}
    network = NetworkClassifier(smoothing, categorical, bins=bins, seed=seed, max_iter=max_iter, **steering)
    models = {"naive-bayes": NaiveBayes(smoothing, categorical=categorical), "network": network}
    wanted = _chosen_models(model, for_network=bool(steering or bins), for_cases=cases is not None)

    read = partial(
        read_sheet, encoding=encoding, separator=separator, sheet=sheet, header=header, decimal=decimal, blank=blank
    )
    found = read(data, names=names)
    nodes = network.structure.nodes if isinstance(network.structure, Network) else ()
    table = found.to_dataset(categorical or (), ignore or (), nodes)
    with tables.naming(data):
        X, y = _labelled(table, target)
        counts = None
        if weights is not None:
            counts = validate_weights(X, X.pop(Names(X.columns, "a column").match(weights)), weights)
    with tables.progress("Fitting") as report, tables.naming(data):
        fitted = models[wanted[0]].fit(X, y, counts)
        if cases is None:
            dealt = Folds(X, y, counts, fitted.classes_, folds)
            summary = _validate({name: models[name] for name in wanted}, dealt, html, report)
    if cases is None:
        print(summary)
        return
    try:
        new = read(cases, names=names)
    except FormatError:
        if names is None:
            raise
        new = read(cases, names=found.cells.columns.drop(y.name).tolist())  # cases seldom have the target's column
    table = new.to_cases(X.select_dtypes("number").columns)
    with tables.naming(cases):
        probabilities = pd.DataFrame(fitted.predict_proba(table), table.index, fitted.classes_)
    for name, values in find_unseen_values(fitted, table).items():
        print(
            escape_controls(f"Treated as blank, since the data has no such {name}: {format_list(values)}"),
            file=sys.stderr,
        )
    tables.write_scored(new.cells, probabilities, y.name, output)


def _chosen_models(model: str | None, for_network: bool, for_cases: bool) -> list[str]:
    """`for_network` says that some option applies to the network alone."""
    if model is not None:
        name = _MODELS.match(model)
        if for_network and name != "network":
            raise BayesworkError("Naive Bayes has no graph to choose and no bins: use --model network")
        return [name]
    if for_cases:
        return ["network" if for_network else "naive-bayes"]
    return list(_MODELS.labels)


def _labelled(table: "pd.DataFrame", target: str) -> tuple["pd.DataFrame", "pd.Series"]:
    target = Names(table.columns, "a column").match(target)
    labelled = table[table[target].notna()]
    if len(labelled) < len(table):
        print(escape_controls(f"Left out {len(table) - len(labelled):,} rows with no {target}."), file=sys.stderr)
    return labelled.drop(columns=target), labelled[target]


def _description(model: "TableClassifier") -> str:
    from bayeswork import NaiveBayes

    if isinstance(model, NaiveBayes):
        return "features independent, given the class"
    structure = model.structure or "hill-climbing"
    if not isinstance(structure, str):
        return "the graph that was given"
    return _SEARCHES[Labels(_SEARCHES, "a structure search").match(structure)]


def _validate(
    models: dict[str, "TableClassifier"], folds: "Folds", html: Path | None, report: Callable[[str], object]
) -> str:
    """Each model's scores on cases that it has not seen, beside a guess from the prior alone."""
    from sklearn.dummy import DummyClassifier

    from bayeswork.learning.validation import BASELINE

    descriptions = {name: _description(model) for name, model in models.items()}
    descriptions[BASELINE] = "a guess from the classes' shares"
    results = {
        name: folds.cross_validate(model, name, report)
        for name, model in {**models, BASELINE: DummyClassifier()}.items()
    }
    # It ranks no case above another; pooled over the folds, its area would show only how their shares differ.
    results[BASELINE] = results[BASELINE]._replace(roc_area=0.5)
    lines = [
        f"{folds.n_cases:,} rows, {len(folds.classes)} classes, {folds.n_folds}-fold cross-validation",
        "model        accuracy  log loss  ROC area",
    ]
    for name, result in results.items():
        scores = f"{result.accuracy:>8.3f} {result.log_loss:>9.3f} {result.roc_area:>9.3f}"
        lines.append(f"{name:<12} {scores}  {descriptions[name]}")
    if html is not None:
        from bayeswork.learning.validation import render_report

        report("Drawing")
        write_atomically(html, render_report(folds, results, descriptions))
        lines.append(escape_controls(f"Wrote {html}."))
    return "\n".join(lines)
