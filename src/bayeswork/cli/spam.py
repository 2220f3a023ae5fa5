"""`bayeswork spam`: train a filter, score mail and explain a score."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

import bayeswork
from bayeswork.cli.options import expand_wildcards
from bayeswork.core.errors import BayesworkError, FormatError
from bayeswork.core.terminal import escape_controls

commands = typer.Typer(no_args_is_help=True, help="Train a spam filter, score mail and explain a score.")

_MAIL = "an mbox, Maildir, .eml file or folder of those, or - for standard input"
_BATCH_SIZE = 500  # messages scored together: more take fewer calls, but use more memory and delay the output

DatabasePath = Annotated[Path, typer.Option("--db", envvar="BAYESWORK_SPAM_DB", help="The filter's SQLite file.")]
MailPaths = Annotated[list[Path] | None, typer.Argument(help=f"Each is {_MAIL} (the default).", metavar="[MAIL]...")]


@commands.command()
def train(
    database: DatabasePath,
    ham: Annotated[list[Path] | None, typer.Option(help=f"Wanted mail: {_MAIL}. May be repeated.")] = None,
    spam: Annotated[list[Path] | None, typer.Option(help="Unwanted mail, likewise.")] = None,
    method: Annotated[str | None, typer.Option(help="For a new database: robinson (the default) or graham.")] = None,
) -> None:
    """Train on mail, in one transaction. A message counts once, under the label it was last given."""
    ham, spam = expand_wildcards(ham), expand_wildcards(spam)
    if not ham + spam:
        raise BayesworkError("Name the mail to learn from with --ham, --spam or both")
    if both := [path for path in ham if path in spam]:
        raise BayesworkError(f"{both[0]} is given as both ham and spam")
    with bayeswork.SpamFilter(database, method) as spam_filter:
        # One lazy iterator per mailbox, so that each takes one label and is read during training.
        sources: list[Any] = [(raw for _, raw in _read_messages(path)) for path in ham + spam]
        outcome = spam_filter.train(sources, ["ham"] * len(ham) + ["spam"] * len(spam))
        totals = spam_filter.trained
    print(
        f"{outcome.added} added, {outcome.moved} moved, {outcome.unchanged} already known; "
        f"the filter holds {totals['ham']} ham and {totals['spam']} spam."
    )


@commands.command()
def score(database: DatabasePath, mail: MailPaths = None) -> None:
    """Print each message's verdict, score and location, separated by tabs."""
    messages = (message for path in expand_wildcards(mail) or [Path("-")] for message in _read_messages(path))
    with bayeswork.SpamFilter(database) as spam_filter:
        while batch := list(islice(messages, _BATCH_SIZE)):
            locations, contents = zip(*batch, strict=True)
            for location, value in zip(locations, spam_filter.scores(contents), strict=True):
                print(f"{'spam' if value > spam_filter.threshold else 'ham'}\t{value:.6f}\t{escape_controls(location)}")


@commands.command()
def explain(database: DatabasePath, mail: MailPaths = None) -> None:
    """Show each message's deciding words, their counts and their combination."""
    with bayeswork.SpamFilter(database) as spam_filter:
        for path in expand_wildcards(mail) or [Path("-")]:
            for location, raw in _read_messages(path):
                print(f"{escape_controls(location)}\n{spam_filter.explain(raw)}\n")


def _read_messages(path: Path) -> Iterator[tuple[str, bytes]]:
    from bayeswork.spam.mailboxes import read_mail, read_stream

    messages = read_stream(sys.stdin.buffer, "-") if str(path) == "-" else read_mail(path)
    if (first := next(messages, None)) is None:
        raise FormatError("holds no messages", "standard input" if str(path) == "-" else path)
    yield first
    yield from messages
