"""The `bayeswork` command: its subcommands, and one message for bad input."""

import io
import sys
from typing import Annotated

import typer

import bayeswork
from bayeswork.cli import cases, check, classify, learn, network, spam
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.labels import escape_controls

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for module in (check, network, learn, cases, classify):
    app.add_typer(module.commands)
app.add_typer(spam.commands, name="spam")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bayeswork {bayeswork.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Bayesian reasoning that shows its work."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected stream's own encoding may lack users' letters.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="bayeswork")
    except (BayesworkError, OSError) as error:
        print("Error:", "\n".join(map(escape_controls, describe_error(error).split("\n"))), file=sys.stderr)
        sys.exit(2)
