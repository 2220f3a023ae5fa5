"""The commands that apply a saved network to a data set: `update`, `predict` and, over time, `track` and `fit`."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

import bayeswork
from bayeswork.cli import options
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Names, format_list

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.kinds.base import BaseNetwork
    from bayeswork.tables.reader import Sheet

commands = typer.Typer()

TemporalSource = Annotated[str, typer.Argument(metavar="NETWORK", help='A TOML file with kind = "temporal".')]
By = Annotated[list[str] | None, typer.Option(help="A column that tells sequences apart. Repeatable.")]


@commands.command(short_help="Update a network's tables from a table of cases.")
def update(
    network: options.NetworkSource,
    cases: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new network. Only .toml keeps the counts.")],
    experience: Annotated[float, typer.Option(help="How many cases a typed row counts as.")] = 10,
    unknown: options.Unknown = "error",
    ignore: options.Ignore = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Blend each row of a network's tables with the cases that fall in it, and save the result."""
    options.check_output(output, cases)
    net = options.open_network_for("update", network, bayeswork.Network)
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Updating"), _open_cases(net, cases, read, ignore) as data:
        updated = net.update(data.parsed, experience, unknown=unknown, ignore=data.ignored)
    updated.save(output)
    data.report_columns()


@commands.command(short_help="Score a table of cases with a network.")
def predict(
    network: options.NetworkSource,
    cases: options.Data,
    target: options.Target,
    output: options.Output = None,
    unknown: options.Unknown = "error",
    ignore: options.Ignore = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Add the target's most probable state and its probabilities to each case or, for a number, its mean and sd."""
    from bayeswork import GaussianNetwork, Network

    options.check_output(output, cases, Path(network))
    kinds: list[type[Network | GaussianNetwork]] = [Network, GaussianNetwork]
    net = options.open_network_for("predict", network, *kinds)
    if isinstance(net, GaussianNetwork) and unknown != "error":
        raise BayesworkError("--unknown is for states; among numbers, name the text that means a blank with --blank")
    variable = Names(net.variables, "a variable").match(target)
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Scoring"), _open_cases(net, cases, read, ignore, variable) as data:
        if isinstance(net, GaussianNetwork):
            posterior = net.predict_proba(data.parsed, variable, ignore=data.ignored)
        else:
            posterior = net.predict_proba(data.parsed, variable, unknown=unknown, ignore=data.ignored)
    if isinstance(net, GaussianNetwork):
        means = posterior["mean"].map("{:.15g}".format)  # a mean far from 0 needs all its digits
        options.write_predictions(data.cells, variable, means, posterior["sd"].to_frame(f"sd({variable})"), output)
    else:
        options.write_probabilities(data.cells, variable, posterior, output)
    data.report_columns()


@commands.command(short_help="Score a series with a network over time.")
def track(
    network: TemporalSource,
    series: options.Data,
    target: options.Target,
    output: options.Output = None,
    by: By = None,
    method: Annotated[
        Literal["smooth", "filter"], typer.Option(help="Use the whole sequence, or only the rows so far.")
    ] = "smooth",
    unknown: options.Unknown = "error",
    ignore: options.Ignore = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Add the target's most probable state and its probabilities to each step. Rows must be in order of time."""
    options.check_output(output, series, Path(network))
    net = _open_temporal_network(network)
    variable = Names(net.variables, "a variable").match(target)
    infer = net.filter if method == "filter" else net.smooth
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Scoring"), _open_cases(net, series, read, ignore) as data:
        posterior = infer(data.parsed, variable, by, unknown=unknown, ignore=data.ignored)
        log_likelihood = net.log_likelihood(data.parsed, by, unknown=unknown, ignore=data.ignored)
    options.write_probabilities(data.cells, variable, posterior, output)
    data.report_columns()
    options.print_note(f"The log-likelihood is {log_likelihood:.10g}.")


@commands.command(short_help="Learn the tables of a network over time from a series.")
def fit(
    network: TemporalSource,
    series: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new network, as .toml.")],
    by: By = None,
    smoothing: options.Smoothing = 1.0,
    unknown: options.Unknown = "error",
    ignore: options.Ignore = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Learn one table for all steps, from the network's own tables onwards. Rows must be in order of time."""
    options.check_output(output, series)
    net = _open_temporal_network(network)
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Fitting"), _open_cases(net, series, read, ignore) as data:
        fitted = net.fit(data.parsed, by, smoothing, unknown=unknown, ignore=data.ignored)
    fitted.save(output)
    data.report_columns()
    if not fitted.converged:
        options.print_note("EM has not converged; fit the new network again to go on.")


def _open_temporal_network(source: str) -> "bayeswork.TemporalNetwork":
    network = options.open_network(source)
    if not isinstance(network, bayeswork.TemporalNetwork):
        raise BayesworkError(f"{source} is no network over time; predict and update work on separate cases")
    return network


class _Cases(NamedTuple):
    cells: "pd.DataFrame"  # as in the file
    parsed: "pd.DataFrame"  # with numbers parsed where the network expects them
    ignored: set[Hashable]  # the columns that --ignore names
    observed: list[Hashable]  # the variables that have a column
    unobserved: list[Hashable]

    def report_columns(self) -> None:
        options.print_note(f"Read {format_list(self.observed)}.")
        if self.unobserved:
            options.print_note(f"No column for {format_list(self.unobserved)}.")


@contextmanager
def _open_cases(
    network: "BaseNetwork", path: Path, read: Callable[[Path], "Sheet"], ignore: list[str] | None, target: object = None
) -> Iterator[_Cases]:
    """Yield a file's cases, and prefix errors in the block with its path. The target's column is not parsed."""
    from bayeswork.tables.columns import select_columns
    from bayeswork.tables.reader import find_numeric_variables

    sheet = read(path)
    with options.locate_errors(path):
        ignored = select_columns(ignore, sheet.cells.columns)
    variables = Names(network.variables, "a variable")
    matched = {variables.find(column) for column in sheet.cells.columns if column not in ignored}
    observed = [name for index, name in enumerate(variables.labels) if name != target and index in matched]
    unobserved = [name for index, name in enumerate(variables.labels) if name != target and index not in matched]
    parsed = sheet.to_cases(find_numeric_variables(node for node in network.nodes if node.name in observed))
    with options.locate_errors(path):
        yield _Cases(sheet.cells, parsed, ignored, observed, unobserved)
