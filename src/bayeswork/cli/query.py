"""`bayeswork query`."""

from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayeswork.cli.network_options import ANSWER_DIGITS, FORMATS, Explain, Format, Full, Source, rendered
from bayeswork.io.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.questions.answerer import Value

commands = typer.Typer()

_METHODS = "elimination (the default), enumeration, bayes, junction-tree, likelihood-weighting, rejection, gibbs"


@commands.command(short_help="Answer a question about a network, with the working.")
def query(
    network: Source,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help='Such as "P(Rain | Late=yes)" or "A _|_ B | C".')],
    explain: Explain = False,
    format: Format = "text",
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"Explain by one of: {_METHODS}. Over time: forward, forward-backward, viterbi."
        ),
    ] = None,
    order: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Explain, eliminating these variables first.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Work in fractions.")] = False,
    samples: Annotated[int | None, typer.Option(metavar="N", help="How many samples a sampling method draws.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Makes a sampling method repeatable.")] = None,
    brief: Annotated[bool, typer.Option("--brief", help="Explain as a lecturer would on the board.")] = False,
    full: Full = False,
) -> None:
    """Answer a question about a network, and show the working if asked."""
    import pandas as pd

    from bayeswork.claims.examples import open_network
    from bayeswork.explain import Working
    from bayeswork.explain.methods.worked_questions import answer_step, answer_text
    from bayeswork.explain.renderers import plain
    from bayeswork.networks.asking import tutor_of
    from bayeswork.questions.syntax import Comparison, Separation, calls_in

    format, tutor = FORMATS.match(format), tutor_of(open_network(network))
    names = [name for text in order or () for name in ([text] if tutor.answerer.states_of(text) else text.split(","))]
    options = {"method": method, "order": names or None, "brief": brief or None, "samples": samples, "seed": seed}
    options = {name: value for name, value in options.items() if value is not None}
    explain = explain or bool(options)
    if explain or exact:
        working = tutor.explain(question, exact=exact, **options)
        answer = working.result
    else:
        answer = tutor.answerer.ask(question)
    answer = answer.map(_spelt_out) if isinstance(answer, pd.Series) else _spelt_out(answer)
    parsed = tutor.answerer.read(question)
    idle_digits = max(map(tutor.answerer.idle_digits, calls_in(parsed)), default=0)
    digits = ANSWER_DIGITS + idle_digits
    if explain:
        working.digits += idle_digits
    else:
        is_statement = isinstance(parsed, Comparison | Separation)
        working = Working(question, [answer_step(question, answer, is_statement)], answer)
        working.digits = digits
    if full or not explain:
        working.most_rows = working.most_steps = float("inf")

    if explain or format != "text":
        record = {"question": question, "answer": _nested(answer) if isinstance(answer, pd.Series) else answer}
        text = rendered(working, format, record, with_steps=explain)
    elif isinstance(answer, pd.Series):
        text = plain.table_text(working.steps[0].tables[0], digits)
    elif isinstance(answer, float):
        text = plain.spelling(digits)(answer)
    else:
        text = printable(answer_text(answer))
    print(text.rstrip("\n"))


def _spelt_out(answer: "Value") -> "Value":
    """A fraction in full, however long: `str` refuses integers of thousands of digits."""
    if not isinstance(answer, Fraction):
        return answer
    return f"{Decimal(answer.numerator)}/{Decimal(answer.denominator)}".removesuffix("/1")


def _nested(answer: "pd.Series") -> dict[Any, Any]:
    """A distribution as an object by state, with a level for each variable."""
    nested: dict[Any, Any] = {}
    for key, value in answer.items():
        *outer, last = key if isinstance(key, tuple) else [key]
        level = nested
        for state in outer:
            level = level.setdefault(state, {})
        level[last] = value
    return nested
