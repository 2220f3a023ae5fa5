"""`bayeswork query`.

`bayeswork draw`.

`bayeswork handout`.

`bayeswork decide`.

`bayeswork convert`.
"""

from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayeswork.cli.options import (
    ANSWER_DIGITS,
    FORMATS,
    Explain,
    Format,
    Full,
    Source,
    findings_of,
    opened_for,
    rendered,
)
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import escape_controls

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.core.codes import Given
    from bayeswork.kinds.evaluator import Answer
    from bayeswork.network.strategy import Strategy
    from bayeswork.render.working import Working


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

    from bayeswork.kinds.base import get_evaluator
    from bayeswork.kinds.evaluator import format_answer, state_answer
    from bayeswork.lectures import open_network
    from bayeswork.notation.syntax import Comparison, Separation, iter_calls
    from bayeswork.render import text as plain
    from bayeswork.render.working import Working

    format, evaluator = FORMATS.match(format), get_evaluator(open_network(network))
    names = [name for text in order or () for name in ([text] if evaluator.find_states(text) else text.split(","))]
    options = {"method": method, "order": names or None, "brief": brief or None, "samples": samples, "seed": seed}
    options = {name: value for name, value in options.items() if value is not None}
    explain = explain or bool(options)
    if explain or exact:
        working = evaluator.explain(question, exact=exact, **options)
        answer = working.result
    else:
        answer = evaluator.ask(question)
    answer = answer.map(_spelt_out) if isinstance(answer, pd.Series) else _spelt_out(answer)
    parsed = evaluator.parse(question)
    extra_digits = max(map(evaluator.count_extra_digits, iter_calls(parsed)), default=0)
    digits = ANSWER_DIGITS + extra_digits
    if explain:
        working.digits += extra_digits
    else:
        is_statement = isinstance(parsed, Comparison | Separation)
        working = Working(question, [state_answer(question, answer, is_statement)], answer)
        working.digits = digits
    if full or not explain:
        working.most_rows = working.most_steps = float("inf")

    if explain or format != "text":
        record = {"question": question, "answer": _nested(answer) if isinstance(answer, pd.Series) else answer}
        text = rendered(working, format, record, with_steps=explain)
    elif isinstance(answer, pd.Series):
        text = plain.format_table(working.steps[0].tables[0], digits)
    elif isinstance(answer, float):
        text = plain.make_formatter(digits)(answer)
    else:
        text = escape_controls(format_answer(answer))
    print(text.rstrip("\n"))


def _spelt_out(answer: "Answer") -> "Answer":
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
    from bayeswork.lectures import open_network

    net = open_network(network)
    net.draw(findings_of(net, given), show=show, target=target, title=title).save(output)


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
    from bayeswork.network.network import Network

    net = opened_for("handout", network, Network)
    sheet = net.handout(questions or (), solutions, title=title, method=method, exact=exact, brief=brief)
    if output:
        sheet.save(output)
    else:
        print(sheet)


@commands.command(short_help="Find the best policy in a network with decisions.")
def decide(
    network: Source,
    decision: Annotated[
        str | None, typer.Argument(metavar="[DECISION]", help="Weigh the options of this decision, the next to take.")
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=STATE", help="A finding, or an option taken. Repeat it, or separate with commas."),
    ] = None,
    information: Annotated[
        bool, typer.Option("--information", help="List what each variable is worth seeing before DECISION.")
    ] = False,
    explain: Explain = False,
    exact: Annotated[bool, typer.Option("--exact", help="Show the working, in fractions.")] = False,
    format: Format = "text",
    full: Full = False,
) -> None:
    """Give each decision's best option in the situations that can arise, and the expected utility."""
    from bayeswork.network.network import Network

    format, net = FORMATS.match(format), opened_for("decide", network, Network)
    findings = findings_of(net, given)
    explain = explain or exact
    if information and (decision is None or explain):
        raise BayesworkError('--information needs a DECISION. For its working, query "vpi(X, DECISION)" --explain')

    if decision is None:
        strategy = net.solve(findings)
        report = _policies(strategy, findings)
        working = strategy.explain(exact) if explain else report
    elif information:
        working = report = _listing(f"Before {decision}", net.value_of_information(decision, findings))
    else:
        report = _listing(f"The options of {decision}", net.expected_utility(decision, findings))
        working = net.explain(decision, findings, exact=exact) if explain else report

    if not explain:
        working.digits = ANSWER_DIGITS
    if full or not explain:
        working.most_rows = working.most_steps = float("inf")
    print(rendered(working, format, report.result, with_steps=explain))


def _listing(title: str, values: "pd.Series") -> "Working":
    from bayeswork.render.steps import Step, Table
    from bayeswork.render.working import Working

    rows = [[str(label), value] for label, value in values.items()]
    step = Step(values.name.capitalize(), tables=[Table([str(values.index.name), values.name], rows)])
    return Working(title, [step], {values.name.replace(" ", "_"): dict(rows)})


def _policies(strategy: "Strategy", findings: "Given") -> "Working":
    """Each policy, in those situations that arise when all are followed."""
    from bayeswork.render.steps import Formula, Step, Table
    from bayeswork.render.working import Working

    steps, policies = [], {}
    for name in strategy.decisions:
        policy = strategy.policy(name)
        levels = [level for level in policy.index.names if level is not None]
        if not levels:
            policies[name] = [{"situation": {}, "option": policy.item(), "probability": 1.0}]
            steps.append(Step(f"Decide {name}", f"Choose {policy.item()}."))
            continue
        chances = strategy.network.query(levels, findings)
        chances = chances[chances > 0]
        situations = chances.index.to_frame().to_dict("records")
        lines = list(zip(situations, policy.reindex(chances.index).tolist(), chances.tolist(), strict=True))
        policies[name] = [{"situation": seen, "option": option, "probability": p} for seen, option, p in lines]
        rows = [[*map(str, seen.values()), str(option), p] for seen, option, p in lines]
        steps.append(Step(f"Decide {name}", tables=[Table([*map(str, levels), "Choose", "Probability"], rows)]))
    steps.append(Step("Add up", formulas=[Formula("Expected utility = ", strategy.utility)]))
    return Working("The best policy", steps, {"utility": strategy.utility, "policies": policies})


@commands.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A TOML, BIF, NET, XDSL or XMLBIF file, or an example.")],
    destination: Annotated[Path, typer.Argument(metavar="OUT", help="A name ending .toml, .bif, .net or .xdsl.")],
    rescale: Annotated[
        bool, typer.Option("--rescale", help="Divide each row of another tool's file by its sum.")
    ] = False,
) -> None:
    """Save a network in another format. The suffixes name the formats; add .gz for gzip."""
    from bayeswork.lectures import open_network
    from bayeswork.network.loading import load

    network = load(source, rescale=True) if rescale else open_network(source)
    network.save(destination)
