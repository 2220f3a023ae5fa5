"""`bayeswork handout`."""

from pathlib import Path
from typing import Annotated

import typer

from bayeswork.cli.query import Source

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
    from bayeswork.claims.examples import open_network
    from bayeswork.model.errors import BayesworkError
    from bayeswork.networks.static import Network

    net = open_network(network)
    if not isinstance(net, Network):
        raise BayesworkError(f"A handout needs a network of discrete variables at one time, unlike {network}")
    sheet = net.handout(questions or (), solutions, title=title, method=method, exact=exact, brief=brief)
    if output:
        sheet.save(output)
    else:
        print(sheet)
