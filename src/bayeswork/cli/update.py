"""`bayeswork update`."""

from pathlib import Path
from typing import Annotated

import typer

from bayeswork.cli import table_options as tables
from bayeswork.io.terminal import printable
from bayeswork.model.errors import BayesworkError

commands = typer.Typer()


@commands.command(short_help="Update a network's tables from a table of cases.")
def update(
    network: Annotated[str, typer.Argument(help="A network file, or the name of an example.")],
    cases: tables.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new network. Only .toml keeps the counts.")],
    experience: Annotated[float, typer.Option(help="How many cases a typed row counts as.")] = 10,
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
    """Blend each row of a network's tables with the cases that fall in it, and save the result."""
    from bayeswork.claims.examples import open_network
    from bayeswork.io.tables.reader import expecting_numbers, read_sheet
    from bayeswork.model.cells import chosen
    from bayeswork.model.labels import Names, listed
    from bayeswork.networks.static import Network

    tables.check_output(output, cases)
    opened = open_network(network)
    if not isinstance(opened, Network):
        raise BayesworkError(f"update works on a Network, but {network} is a {type(opened).__name__}")
    variables = Names(opened.variables, "a variable")
    with tables.progress("Updating"):
        found = read_sheet(cases, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        with tables.naming(cases):
            ignored = chosen(ignore, found.cells.columns)
        present = {variables.find(column) for column in found.cells.columns if column not in ignored}
        read = [variable for v, variable in enumerate(opened.variables) if v in present]
        table = found.cases(expecting_numbers(node for node in opened.nodes if node.name in read))
        with tables.naming(cases):
            updated = opened.update(table, experience, unknown=unknown, ignore=ignored)  # type: ignore[arg-type]
    updated.save(output)
    print(printable(f"Read {len(table):,} cases of {listed(read)}, and wrote {output}."))
    if absent := [variable for variable in opened.variables if variable not in read]:
        print(printable(f"No column for {listed(absent)}."))
