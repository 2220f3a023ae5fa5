"""`bayeswork classify`: cross-validate naive Bayes and a network classifier, or predict new cases with one."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bayeswork
from bayeswork.cli import options
from bayeswork.core.errors import BayesworkError, FormatError
from bayeswork.core.labels import Labels, Names, format_list
from bayeswork.core.terminal import escape_controls

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.learning.table_classifier import TableClassifier
    from bayeswork.learning.validation import Folds
    from bayeswork.learning.validation_page import DataSummary

commands = typer.Typer()

_MODELS = Labels(["naive-bayes", "network"], "a model")
_SEARCH_DESCRIPTIONS = {
    "tan": "tree-augmented naive Bayes",
    "hill-climbing": "a network found by hill climbing",
    "tree": "the Chow-Liu tree",
    "pc": "a network found by PC",
    "ges": "a network found by GES",
}


@commands.command(short_help="Cross-validate the classifiers, or predict with one.")
def classify(
    data: options.Data,
    target: options.Target,
    cases: Annotated[Path | None, typer.Option(help="Predict this data set, instead of cross-validating.")] = None,
    output: options.Output = None,
    html: Annotated[Path | None, typer.Option(help="Write a report with ROC, calibration and confusion plots.")] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="naive-bayes or network. By default both are cross-validated, and --cases uses naive Bayes unless "
            "you give a graph option or --bins."
        ),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="The number of cross-validation folds.")] = 5,
    structure: options.Structure = None,
    edge: options.Edge = None,
    tier: options.Tier = None,
    require: options.Require = None,
    forbid: options.Forbid = None,
    max_parents: options.MaxParents = None,
    score: options.Score = None,
    resamples: options.Resamples = None,
    hidden: options.Hidden = None,
    weights: options.Weights = None,
    bins: options.Bins = None,
    smoothing: options.AutoSmoothing = "auto",
    categorical: options.Categorical = None,
    ignore: options.Ignore = None,
    seed: options.Seed = 0,
    max_iter: options.MaxIter = 1000,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Show how well the other columns predict the target, or predict it for new cases.

    The network is tree-augmented naive Bayes (TAN). With any graph option, it is learnt as by `learn`.
    """
    import pandas as pd

    from bayeswork.learning.classifier import merge_class_spellings
    from bayeswork.learning.table_classifier import find_unseen_values
    from bayeswork.learning.validation import Folds
    from bayeswork.learning.validation_page import DataSummary
    from bayeswork.tables.columns import select_columns, validate_weights

    if output and not cases:
        raise BayesworkError("--output writes predictions, so it needs --cases")
    if html and cases:
        raise BayesworkError("--html shows the scores, so it cannot go with --cases")
    options.check_output(output or html, data, cases or data)
    graph = options.parse_graph_options(structure, edge, tier, require, forbid, hidden)
    graph |= {"max_parents": max_parents, "score": score, "resamples": resamples}
    if all(value is None for value in graph.values()):
        graph = {}  # keep the default, TAN: `structure=None` would ask for a search
    network = bayeswork.NetworkClassifier(smoothing, categorical, bins=bins, seed=seed, max_iter=max_iter, **graph)
    naive_bayes = bayeswork.NaiveBayes(1.0 if smoothing == "auto" else smoothing, categorical=categorical)
    models = {"naive-bayes": naive_bayes, "network": network}
    selected = _select_models(model, has_network_options=bool(graph or bins), is_predicting=cases is not None)

    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    training = read(data)
    nodes = network.structure.nodes if isinstance(network.structure, bayeswork.Network) else ()
    dataset = training.to_dataset(categorical, ignore, nodes)
    with options.locate_errors(data):
        X, y = _split_target(dataset, target)
        y = merge_class_spellings(y, select_columns(categorical, dataset.columns))
        sample_weight = None
        if weights is not None:
            sample_weight = validate_weights(X, X.pop(Names(X.columns, "a column").match(weights)), weights)
    with options.show_progress("Fitting") as progress, options.locate_errors(data):
        classifier = models[selected[0]].fit(X, y, sample_weight)
        if cases is None:
            splits = Folds(X, y, sample_weight, classifier.classes_, folds)
            unused = [name for name in training.cells.columns if name not in dataset.columns]
            source = DataSummary(data.name, X, unused, len(dataset) - len(X), weights)
            summary = _cross_validate({name: models[name] for name in selected}, splits, source, html, progress)
    if cases is None:
        print(summary)
        return

    try:
        unlabelled = read(cases)
    except FormatError:
        if names is None:
            raise
        # --names includes the target, for which new cases seldom have a column.
        unlabelled = read(cases, names=training.cells.columns.drop(y.name).tolist())
    X_new = unlabelled.to_cases(X.select_dtypes("number").columns)
    with options.locate_errors(cases):
        posterior = pd.DataFrame(classifier.predict_proba(X_new), X_new.index, classifier.classes_)
    for name, values in find_unseen_values(classifier, X_new).items():
        options.print_note(f"Treated as missing, since the data has no such {name}: {format_list(values)}")
    options.write_probabilities(unlabelled.cells, y.name, posterior, output)


def _select_models(model: str | None, has_network_options: bool, is_predicting: bool) -> list[str]:
    if model is not None:
        name = _MODELS.match(model)
        if has_network_options and name != "network":
            raise BayesworkError("Naive Bayes takes no graph options and no --bins: use --model network")
        return [name]
    if is_predicting:
        return ["network" if has_network_options else "naive-bayes"]
    return list(_MODELS.labels)


def _split_target(dataset: "pd.DataFrame", target: str) -> tuple["pd.DataFrame", "pd.Series"]:
    target = Names(dataset.columns, "a column").match(target)
    labelled = dataset[dataset[target].notna()]
    if len(labelled) < len(dataset):
        options.print_note(f"Left out {len(dataset) - len(labelled):,} rows with no {target}.")
    return labelled.drop(columns=target), labelled[target]


def _describe_model(model: "TableClassifier") -> str:
    from bayeswork.learning.options import METHODS

    if isinstance(model, bayeswork.NaiveBayes):
        return "features independent, given the class"
    structure = model.structure or "hill-climbing"
    if not isinstance(structure, str):
        return "the graph that was given"
    return _SEARCH_DESCRIPTIONS[METHODS.match(structure)]


def _cross_validate(
    models: dict[str, "TableClassifier"],
    folds: "Folds",
    source: "DataSummary",
    html: Path | None,
    progress: Callable[[str], object],
) -> str:
    """Return a table of each model's held-out scores, and those of a baseline that predicts the class prior."""
    from sklearn.dummy import DummyClassifier

    from bayeswork.core.files import write_atomically
    from bayeswork.learning.validation import BASELINE, BASELINE_DESCRIPTION, compare_models, state_conclusion
    from bayeswork.learning.validation_page import render_page

    descriptions = {name: _describe_model(model) for name, model in models.items()}
    descriptions[BASELINE] = BASELINE_DESCRIPTION
    results = {
        name: folds.cross_validate(model, name, progress)
        for name, model in {**models, BASELINE: DummyClassifier()}.items()
    }
    # The baseline ranks all cases equally. Its pooled ROC area would only reflect how the folds' priors differ.
    results[BASELINE] = results[BASELINE]._replace(roc_area=0.5)
    lines = [
        f"{folds.n_cases:,} rows, {len(folds.classes)} classes, {folds.n_folds}-fold cross-validation",
        "model        accuracy  log loss  ROC area",
    ]
    for name, result in results.items():
        scores = f"{result.accuracy:>8.3f} {result.log_loss:>9.3f} {result.roc_area:>9.3f}"
        lines.append(f"{name:<12} {scores}  {descriptions[name]}")
    lines.append(state_conclusion(compare_models(folds, results)))
    if html is not None:
        progress("Drawing")
        write_atomically(html, render_page(source, folds, results, descriptions))
        lines.append(escape_controls(f"Wrote {html}."))
    return "\n".join(lines)
