"""`bayeswork predict`."""

from pathlib import Path

import typer

from bayeswork.cli import table_options as tables
from bayeswork.cli.network_options import Source, opened_for
from bayeswork.model.errors import BayesworkError

commands = typer.Typer()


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
    from bayeswork.io.tables.reader import read_sheet
    from bayeswork.model.labels import Names
    from bayeswork.networks.gaussian_network import GaussianNetwork
    from bayeswork.networks.static import Network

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
