"""`bayeswork convert`."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A TOML, BIF, NET, XDSL or XMLBIF file, or an example.")],
    destination: Annotated[Path, typer.Argument(metavar="OUT", help="A name ending .toml, .bif, .net or .xdsl.")],
    rescale: Annotated[
        bool, typer.Option("--rescale", help="Divide each row of another tool's file by its sum.")
    ] = False,
) -> None:
    """Save a network in another format. The suffixes name the formats; add .gz for gzip."""
    from bayeswork.claims.examples import open_network
    from bayeswork.networks.loading import load

    network = load(source, rescale=True) if rescale else open_network(source)
    network.save(destination)
