"""`bayeswork convert`."""

from pathlib import Path
from typing import Annotated

import typer

import bayeswork

commands = typer.Typer()


@commands.command()
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A TOML, BIF, NET, XDSL or XMLBIF file.")],
    destination: Annotated[Path, typer.Argument(metavar="OUT", help="A name ending .toml, .bif, .net or .xdsl.")],
) -> None:
    """Save a network in another format. The suffixes name the formats; add .gz for gzip."""
    bayeswork.load(source).save(destination)
