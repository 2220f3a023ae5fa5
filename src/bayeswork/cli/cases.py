"""The commands that apply a saved network to a data set: `update` and `predict`."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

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


@commands.command(short_help="Update a network's CPTs from a data set.")
def update(
    network: options.NetworkSource,
    cases: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file for the updated network.")],
    experience: Annotated[
        float | None,
        typer.Option(
            help="The equivalent sample size of a CPT row with no counts. Default: max(10, 1 / its rarest entry)."
        ),
    ] = None,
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
    """Update a network's CPTs with new cases, using the current CPTs as Dirichlet priors, and save the result."""
    options.check_output(output, cases)
    net = options.open_network_for("update", network, bayeswork.Network)
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Updating"), open_cases(net, cases, read, ignore) as data:
        updated = net.update(data.parsed, experience, unknown=unknown, ignore=data.ignored)
    updated.save(output)
    data.report_columns()


@commands.command(short_help="Predict a variable for each case in a data set.")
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
    """Add the target's most probable state and posterior to each case or, if it is continuous, its mean and sd."""
    from bayeswork import GaussianNetwork, MixedNetwork, Network

    options.check_output(output, cases, Path(network))
    kinds: list[type[Network | MixedNetwork]] = [Network, MixedNetwork]
    net = options.open_network_for("predict", network, *kinds)
    if isinstance(net, GaussianNetwork) and unknown != "error":
        raise BayesworkError("--unknown is for discrete variables; give the text for a missing number with --blank")
    variable = Names(net.variables, "a variable").match(target)
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Scoring"), open_cases(net, cases, read, ignore, variable) as data:
        posterior = net.predict_proba(data.parsed, variable, unknown=unknown, ignore=data.ignored)
    if not net.states(variable):
        means = posterior["mean"].map("{:.15g}".format)  # a mean far from 0 needs all its digits
        options.write_predictions(data.cells, variable, means, posterior["sd"].to_frame(f"sd({variable})"), output)
    else:
        options.write_probabilities(data.cells, variable, posterior, output)
    data.report_columns()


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
def open_cases(
    network: "BaseNetwork", path: Path, read: Callable[[Path], "Sheet"], ignore: list[str] | None, target: object = None
) -> Iterator[_Cases]:
    """Yield a file's cases, and prefix errors in the block with its path. The target's column is not parsed."""
    from bayeswork.network.plates import list_copy_names
    from bayeswork.tables.columns import select_columns
    from bayeswork.tables.reader import find_numeric_variables

    sheet = read(path)
    with options.locate_errors(path):
        ignored = select_columns(ignore, sheet.cells.columns)
    variables = Names(network.variables, "a variable")
    matched = {variables.find(column) for column in sheet.cells.columns if column not in ignored}
    observed = [name for index, name in enumerate(variables.labels) if name != target and index in matched]
    unobserved = [name for index, name in enumerate(variables.labels) if name != target and index not in matched]
    nodes = [node for node in network.nodes if find_numeric_variables([node])]
    parsed = sheet.to_cases([name for node in nodes for name in list_copy_names(node) if name in observed])
    with options.locate_errors(path):
        yield _Cases(sheet.cells, parsed, ignored, observed, unobserved)
