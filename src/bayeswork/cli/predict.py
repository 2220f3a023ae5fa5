"""`bayeswork predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bayeswork.cli import table_options as tables
from bayeswork.io.terminal import printable

commands = typer.Typer()


@commands.command(short_help="Score a table of cases with a network.")
def predict(
    network: Annotated[str, typer.Argument(help="A network file, or the name of an example.")],
    cases: tables.Data,
    target: tables.Target,
    output: tables.Output = None,
    unknown: Annotated[str, typer.Option(help="A value that is no state: error, or blank.")] = "error",
    ignore: tables.Ignore = None,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
    names: tables.ColumnNames = None,
) -> None:
    """Add the target's most probable state and its probabilities to each case."""
    from bayeswork.claims.examples import open_network
    from bayeswork.io.tables.reader import expecting_numbers, read_sheet
    from bayeswork.model.cells import chosen
    from bayeswork.model.errors import BayesworkError
    from bayeswork.model.labels import Names, listed
    from bayeswork.networks.static import Network

    tables.check_output(output, cases, Path(network))
    opened = open_network(network)
    if not isinstance(opened, Network):
        raise BayesworkError(f"predict scores cases with a Network, but {network} is a {type(opened).__name__}")
    variables = Names(opened.variables, "a variable")
    name = variables.match(target)
    with tables.progress("Scoring"):
        found = read_sheet(cases, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        with tables.naming(cases):
            ignored = chosen(ignore, found.cells.columns)
        present = {variables.find(column) for column in found.cells.columns if column not in ignored}
        read = [variable for v, variable in enumerate(opened.variables) if v in present and variable != name]
        table = found.cases(expecting_numbers(node for node in opened.nodes if node.name in read))
        with tables.naming(cases):
            probabilities = opened.predict_proba(table, name, unknown=unknown, ignore=ignored)  # type: ignore[arg-type]
    tables.write_scored(found.cells, probabilities, name, output)
    absent = [variable for variable in opened.variables if variable not in read and variable != name]
    print(printable(f"Read {listed(read)}."), file=sys.stderr)
    if absent:
        print(printable(f"No column for {listed(absent)}."), file=sys.stderr)
