"""`bayeswork draw`."""

from pathlib import Path
from typing import Annotated

import typer

from bayeswork.cli.network_options import Source, findings_of

commands = typer.Typer()


@commands.command(short_help="Draw a network, or make a page in which findings are clicked.")
def draw(
    network: Source,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A name ending .html, .svg, .png, .pdf or .dot.")
    ],
    given: Annotated[
        list[str] | None, typer.Option(metavar="NAME=STATE", help="Evidence. Repeat it, or separate with commas.")
    ] = None,
    show: Annotated[str, typer.Option(metavar="WHAT", help="beliefs, tables or graph.")] = "beliefs",
    target: Annotated[str | None, typer.Option(metavar="NAME", help="A variable to stand out.")] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A heading.")] = None,
) -> None:
    """Draw a network with a belief bar for each state. As HTML, it is a page in which findings are clicked."""
    from bayeswork.claims.examples import open_network

    net = open_network(network)
    net.draw(findings_of(net, given), show=show, target=target, title=title).save(output)
