"""The entry point of the `bayeswork` command."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import bayeswork
from bayeswork.cli import cases, check, classify, effect, learn, network, series, spam
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.terminal import use_utf8

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for module in (check, network, learn, effect, cases, series, classify):
    app.add_typer(module.commands)
app.add_typer(network.convert_command)
app.add_typer(spam.commands, name="spam")


def _show_version(requested: bool) -> None:
    if requested:
        print(f"bayeswork {bayeswork.__version__}")
        raise typer.Exit


@app.callback()
def global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Bayesian reasoning that shows its work."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. On bad input, print one message and exit with status 2."""
    use_utf8()
    # On Windows, Typer would expand $, % and * in every argument, questions included. Only ~ is safe to expand there.
    arguments = sys.argv[1:] if arguments is None else arguments
    arguments = [str(Path(text).expanduser()) if text.startswith(("~/", f"~{os.sep}")) else text for text in arguments]
    try:
        app(arguments, prog_name="bayeswork", windows_expand_args=False)
    except (BayesworkError, OSError) as error:
        print("Error:", describe_error(error), file=sys.stderr)
        sys.exit(2)
