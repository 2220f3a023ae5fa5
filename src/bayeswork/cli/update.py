"""`bayeswork update`."""

from pathlib import Path
from typing import Annotated

import typer

from bayeswork.cli import table_options as tables
from bayeswork.cli.network_options import Source, opened_for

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
    from bayeswork.io.tables.reader import read_sheet
    from bayeswork.networks.static import Network

    tables.check_output(output, cases)
    opened = opened_for("update", network, Network)
    with tables.progress("Updating"):
        typed = read_sheet(cases, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        found = tables.cases_for(opened, typed, ignore)
        with tables.naming(cases):
            updated = opened.update(found.table, experience, unknown=unknown, ignore=found.ignored)
    updated.save(output)
    found.report()
