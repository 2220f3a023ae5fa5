"""`bayeswork handout`."""

from pathlib import Path
from typing import Annotated

import typer

from bayeswork.cli.network_options import Source, opened_for

commands = typer.Typer()


@commands.command(short_help="Set questions about a network, with or without solutions.")
def handout(
    network: Source,
    questions: Annotated[
        list[str] | None, typer.Argument(metavar="QUESTION...", help='Such as "P(Rain | Late=yes)" or "A _|_ B | C".')
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A name ending .html, .tex, .md, .txt or .json."),
    ] = None,
    solutions: Annotated[bool, typer.Option(help="Whether to work each question.")] = True,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A heading.")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="How to work them, as for query.")] = "elimination",
    exact: Annotated[bool, typer.Option("--exact", help="Work in fractions.")] = False,
    brief: Annotated[bool, typer.Option("--brief", help="Work them as a lecturer would on the board.")] = False,
) -> None:
    """Make a sheet with a network's picture, its tables and the questions. Without a file, print it as text."""
    from bayeswork.networks.static import Network

    net = opened_for("handout", network, Network)
    sheet = net.handout(questions or (), solutions, title=title, method=method, exact=exact, brief=brief)
    if output:
        sheet.save(output)
    else:
        print(sheet)
