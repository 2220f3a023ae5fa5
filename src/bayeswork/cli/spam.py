"""`bayeswork spam`: train a filter, score mail and explain a score."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

import bayeswork
from bayeswork.core.errors import BayesworkError, FormatError
from bayeswork.core.labels import printable

commands = typer.Typer(no_args_is_help=True, help="Train a spam filter, score mail and explain a score.")

_MAIL = "an mbox, Maildir, .eml file or folder of those, or - for standard input"
_BATCH = 500

Database = Annotated[Path, typer.Option("--db", envvar="BAYESWORK_SPAM_DB", help="The filter's SQLite file.")]
Sources = Annotated[list[Path] | None, typer.Argument(help=f"Each is {_MAIL} (the default).", metavar="[MAIL]...")]


@commands.command()
def train(
    database: Database,
    ham: Annotated[list[Path] | None, typer.Option(help=f"Wanted mail: {_MAIL}. May be repeated.")] = None,
    spam: Annotated[list[Path] | None, typer.Option(help="Unwanted mail, likewise.")] = None,
    method: Annotated[str | None, typer.Option(help="For a new database: robinson (the default) or graham.")] = None,
) -> None:
    """Learn from mail, all or nothing. A message counts once, under the label it was last given."""
    ham, spam = ham or [], spam or []
    if not ham + spam:
        raise BayesworkError("Name the mail to learn from with --ham, --spam or both")
    if both := [path for path in ham if path in spam]:
        raise BayesworkError(f"{both[0]} is given as both ham and spam")
    with bayeswork.SpamFilter(database, method) as spam_filter:
        # Each item stands for a mailbox, as a Path would, and is read as training goes.
        sources: list[Any] = [(raw for _, raw in _messages(path)) for path in ham + spam]
        done = spam_filter.train(sources, ["ham"] * len(ham) + ["spam"] * len(spam))
        held = spam_filter.trained
    print(
        f"{done.added} added, {done.moved} moved, {done.unchanged} already known; "
        f"the filter holds {held['ham']} ham and {held['spam']} spam."
    )


@commands.command()
def score(database: Database, mail: Sources = None) -> None:
    """Print each message's verdict, score and place, separated by tabs."""
    messages = (message for path in mail or [Path("-")] for message in _messages(path))
    with bayeswork.SpamFilter(database) as spam_filter:
        while batch := list(islice(messages, _BATCH)):
            places, raws = zip(*batch, strict=True)
            for place, value in zip(places, spam_filter.scores(raws), strict=True):
                print(f"{'spam' if value > spam_filter.threshold else 'ham'}\t{value:.6f}\t{printable(place)}")


@commands.command()
def explain(database: Database, mail: Sources = None) -> None:
    """Show each message's deciding words, their counts and their combination."""
    with bayeswork.SpamFilter(database) as spam_filter:
        for path in mail or [Path("-")]:
            for place, raw in _messages(path):
                print(f"{printable(place)}\n{spam_filter.explain(raw)}\n")


def _messages(path: Path) -> Iterator[tuple[str, bytes]]:
    from bayeswork.spam.mailboxes import read_mail, read_stream

    messages = read_stream(sys.stdin.buffer, "-") if str(path) == "-" else read_mail(path)
    if (first := next(messages, None)) is None:
        raise FormatError("holds no messages", "standard input" if str(path) == "-" else path)
    yield first
    yield from messages
