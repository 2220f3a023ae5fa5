"""`bayeswork track` and `bayeswork fit`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bayeswork.cli import table_options as tables
from bayeswork.model.errors import BayesworkError

if TYPE_CHECKING:
    from bayeswork.networks.temporal import TemporalNetwork

commands = typer.Typer()

OverTime = Annotated[str, typer.Argument(metavar="NETWORK", help='A TOML file with kind = "temporal".')]
By = Annotated[list[str] | None, typer.Option(help="A column that tells sequences apart. Repeatable.")]


def _opened(network: str) -> "TemporalNetwork":
    from bayeswork.claims.examples import open_network
    from bayeswork.networks.temporal import TemporalNetwork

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
    from bayeswork.io.tables.reader import read_sheet
    from bayeswork.model.labels import Names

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
    from bayeswork.io.tables.reader import read_sheet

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
