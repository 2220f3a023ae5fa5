"""`bayeswork update`.

`bayeswork predict`.

`bayeswork track` and `bayeswork fit`.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bayeswork.cli import options as tables
from bayeswork.cli.options import Source, opened_for
from bayeswork.core.errors import BayesworkError

if TYPE_CHECKING:
    from bayeswork.temporal.network import TemporalNetwork


commands = typer.Typer()


@commands.command(short_help="Update a network's tables from a table of cases.")
def update(
    network: Source,
    cases: tables.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new network. Only .toml keeps the counts.")],
    experience: Annotated[float, typer.Option(help="How many cases a typed row counts as.")] = 10,
    unknown: tables.Unknown = "error",
    ignore: tables.Ignore = None,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
    names: tables.ColumnNames = None,
) -> None:
    """Blend each row of a network's tables with the cases that fall in it, and save the result."""
    from bayeswork.network.network import Network
    from bayeswork.tables.reader import read_sheet

    tables.check_output(output, cases)
    opened = opened_for("update", network, Network)
    with tables.progress("Updating"):
        typed = read_sheet(cases, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        found = tables.cases_for(opened, typed, ignore)
        with tables.naming(cases):
            updated = opened.update(found.table, experience, unknown=unknown, ignore=found.ignored)
    updated.save(output)
    found.report()


@commands.command(short_help="Score a table of cases with a network.")
def predict(
    network: Source,
    cases: tables.Data,
    target: tables.Target,
    output: tables.Output = None,
    unknown: tables.Unknown = "error",
    ignore: tables.Ignore = None,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
    names: tables.ColumnNames = None,
) -> None:
    """Add the target's most probable state and its probabilities to each case or, for a number, its mean and sd."""
    from bayeswork.core.labels import Names
    from bayeswork.gaussian.network import GaussianNetwork
    from bayeswork.network.network import Network
    from bayeswork.tables.reader import read_sheet

    tables.check_output(output, cases, Path(network))
    kinds: list[type[Network | GaussianNetwork]] = [Network, GaussianNetwork]
    opened = opened_for("predict", network, *kinds)
    if isinstance(opened, GaussianNetwork) and unknown != "error":
        raise BayesworkError("--unknown is for states; among numbers, name the text that means a blank with --blank")
    name = Names(opened.variables, "a variable").match(target)
    with tables.progress("Scoring"):
        typed = read_sheet(cases, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        found = tables.cases_for(opened, typed, ignore, name)
        with tables.naming(cases):
            if isinstance(opened, GaussianNetwork):
                answers = opened.predict_proba(found.table, name, ignore=found.ignored)
            else:
                answers = opened.predict_proba(found.table, name, unknown=unknown, ignore=found.ignored)
    write = tables.write_estimated if isinstance(opened, GaussianNetwork) else tables.write_scored
    write(typed.cells, answers, name, output)
    found.report()


OverTime = Annotated[str, typer.Argument(metavar="NETWORK", help='A TOML file with kind = "temporal".')]
By = Annotated[list[str] | None, typer.Option(help="A column that tells sequences apart. Repeatable.")]


def _opened(network: str) -> "TemporalNetwork":
    from bayeswork.lectures import open_network
    from bayeswork.temporal.network import TemporalNetwork

    opened = open_network(network)
    if not isinstance(opened, TemporalNetwork):
        raise BayesworkError(f"{network} is no network over time; predict and update work on separate cases")
    return opened


@commands.command(short_help="Score a series with a network over time.")
def track(
    network: OverTime,
    series: tables.Data,
    target: tables.Target,
    output: tables.Output = None,
    by: By = None,
    method: Annotated[
        Literal["smooth", "filter"], typer.Option(help="Use the whole sequence, or only the rows so far.")
    ] = "smooth",
    unknown: tables.Unknown = "error",
    ignore: tables.Ignore = None,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
    names: tables.ColumnNames = None,
) -> None:
    """Add the target's most probable state and its probabilities to each step. Rows must be in order of time."""
    from bayeswork.core.labels import Names
    from bayeswork.tables.reader import read_sheet

    tables.check_output(output, series, Path(network))
    net = _opened(network)
    name = Names(net.variables, "a variable").match(target)
    with tables.progress("Scoring"):
        typed = read_sheet(series, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        found = tables.cases_for(net, typed, ignore)
        with tables.naming(series):
            believe = net.filter if method == "filter" else net.smooth
            probabilities = believe(found.table, name, by, unknown=unknown, ignore=found.ignored)
            log_likelihood = net.log_likelihood(found.table, by, unknown=unknown, ignore=found.ignored)
    tables.write_scored(typed.cells, probabilities, name, output)
    found.report()
    print(f"The log-likelihood is {log_likelihood:.10g}.", file=sys.stderr)


@commands.command(short_help="Learn the tables of a network over time from a series.")
def fit(
    network: OverTime,
    series: tables.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new network, as .toml.")],
    by: By = None,
    smoothing: tables.Smoothing = 1.0,
    unknown: tables.Unknown = "error",
    ignore: tables.Ignore = None,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
    names: tables.ColumnNames = None,
) -> None:
    """Learn one table for all steps, from the network's own tables onwards. Rows must be in order of time."""
    from bayeswork.tables.reader import read_sheet

    tables.check_output(output, series)
    net = _opened(network)
    with tables.progress("Fitting"):
        typed = read_sheet(series, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        found = tables.cases_for(net, typed, ignore)
        with tables.naming(series):
            fitted = net.fit(found.table, by, smoothing, unknown=unknown, ignore=found.ignored)
    fitted.save(output)
    found.report()
    if not fitted.converged:
        print("EM has not converged; fit the new network again to go on.", file=sys.stderr)
