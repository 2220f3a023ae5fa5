"""`bayeswork effect`: estimate the average effect of a treatment from a data set."""

import os
from pathlib import Path
from typing import Annotated

import typer

import bayeswork
from bayeswork.cli import options
from bayeswork.core.labels import Name, Names

commands = typer.Typer()


@commands.command(short_help="Estimate a treatment's effect, adjusted for confounders.")
def effect(
    data: options.Data,
    treatment: Annotated[str, typer.Option(help="A column with two values.")],
    outcome: Annotated[str, typer.Option(help="A column of numbers, or one with two values.")],
    adjust: Annotated[
        list[str],
        typer.Option(help='The confounders as a,b; a network file; or "" for a randomised trial. Repeatable.'),
    ],
    treated: Annotated[
        str | None, typer.Option(help="The value that counts as treated. By default, the second in sorted order.")
    ] = None,
    event: Annotated[
        str | None, typer.Option(help="The outcome of interest. By default, the second in sorted order.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Draw the overlap, as .svg, .png, .pdf or .html.")
    ] = None,
    weights: options.Weights = None,
    categorical: options.Categorical = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the sampling of rows from a large data set.")] = 0,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Estimate the average effect of a two-valued treatment on an outcome, with a 95% interval.

    The estimate is doubly robust. It is refused if the treated and the untreated cases do not overlap.
    """
    options.check_output(output, data)
    table = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)(data)
    columns = Names(table.cells.columns, "a column")
    confounders = [name for text in adjust for name in _parse_confounders(text, columns, treatment, outcome)]
    with options.locate_errors(data):
        used = {columns.match(name) for name in [treatment, outcome, *confounders, *([weights] if weights else [])]}
    with options.show_progress("Estimating"):
        dataset = table.to_dataset(categorical, ignore=set(table.cells.columns) - used)
        with options.locate_errors(data):
            result = bayeswork.effect(
                dataset,
                treatment,
                outcome,
                confounders,
                treated=treated,
                event=event,
                weights=weights,
                categorical=categorical,
                seed=seed,
            )
    if output is not None:
        result.draw().save(output)
    print(result)


def _parse_confounders(text: str, columns: Names, treatment: str, outcome: str) -> list[Name]:
    """Return the column with this name, the adjustment set of the network in this file, or a list of columns."""
    from bayeswork.learning.effect_columns import find_confounders

    if columns.find(text) is not None:
        return [text]
    if os.path.isfile(text):  # noqa: PTH113 (a long list of names makes Path.is_file raise)
        return find_confounders(options.open_network(text), treatment, outcome)
    return [*options.parse_names(text)]
