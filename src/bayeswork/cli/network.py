"""The commands that need only a saved network: `query`, `draw`, `handout`, `decide` and `convert`."""

import json
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayeswork
from bayeswork.cli.options import NetworkSource, open_network, open_network_for, parse_names
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels
from bayeswork.core.terminal import escape_controls, format_json

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.core.codes import Given
    from bayeswork.kinds.base import BaseNetwork
    from bayeswork.kinds.evaluator import Answer
    from bayeswork.network.strategy import Strategy

commands = typer.Typer()
convert_command = typer.Typer()  # separate, so that `--help` can list it after the commands on data sets

_ANSWER_DIGITS = 6  # significant digits of a bare answer: more would be harder to read, fewer too coarse to reuse
_FORMATS = Labels(["text", "markdown", "latex", "html", "json"], "a format")
_METHODS = "elimination (the default), enumeration, bayes, junction-tree, likelihood-weighting, rejection, gibbs"

Format = Annotated[str, typer.Option(metavar="NAME", help="text, markdown, latex, html or json.")]
Explain = Annotated[bool, typer.Option("--explain", help="Show the worked solution.")]
Full = Annotated[bool, typer.Option("--full", help="Do not shorten long tables and solutions.")]


@commands.command(short_help="Answer a question about a network, with a worked solution.")
def query(
    network: NetworkSource,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help='Such as "P(Rain | Late=yes)" or "A _|_ B | C".')],
    explain: Explain = False,
    format: Format = "text",
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"Explain with: {_METHODS}. For a temporal network: forward, forward-backward, viterbi.",
        ),
    ] = None,
    order: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Explain with this elimination order.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Calculate in exact fractions.")] = False,
    samples: Annotated[int | None, typer.Option(metavar="N", help="How many samples a sampling method draws.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Makes a sampling method repeatable.")] = None,
    brief: Annotated[bool, typer.Option("--brief", help="Explain briefly, with only the main steps.")] = False,
    full: Full = False,
) -> None:
    """Answer a question about a network, optionally with a worked solution."""
    import pandas as pd

    from bayeswork.kinds.base import get_evaluator
    from bayeswork.kinds.evaluator import format_answer, state_answer
    from bayeswork.notation.syntax import Comparison, Separation, iter_calls
    from bayeswork.render.text import format_table, make_formatter

    format = _FORMATS.match(format)
    evaluator = get_evaluator(open_network(network))
    # A variable's name may itself contain a comma.
    names = [name for text in order or () for name in ([text] if evaluator.find_states(text) else text.split(","))]
    options = {"method": method, "order": names or None, "brief": brief or None, "samples": samples, "seed": seed}
    options = {name: value for name, value in options.items() if value is not None}
    explain = explain or bool(options)
    if explain or exact:
        solution = evaluator.explain(question, exact=exact, **options)
        answer = solution.result
    else:
        answer = evaluator.ask(question)
    answer = answer.map(_format_fraction) if isinstance(answer, pd.Series) else _format_fraction(answer)

    parsed = evaluator.parse(question)
    extra_digits = max(map(evaluator.count_extra_digits, iter_calls(parsed)), default=0)
    digits = _ANSWER_DIGITS + extra_digits
    if explain:
        solution.digits += extra_digits
    else:
        is_statement = isinstance(parsed, Comparison | Separation)
        solution = bayeswork.Working(question, [state_answer(question, answer, is_statement)], answer)
        solution.digits = digits
    if full or not explain:
        solution.most_rows = solution.most_steps = float("inf")

    if explain or format != "text":
        record = {"question": question, "answer": _to_nested_dict(answer) if isinstance(answer, pd.Series) else answer}
        text = _render(solution, format, record, with_steps=explain)
    elif isinstance(answer, pd.Series):
        text = format_table(solution.steps[0].tables[0], digits)
    elif isinstance(answer, float):
        text = make_formatter(digits)(answer)
    else:
        text = escape_controls(format_answer(answer))
    print(text.rstrip("\n"))


@commands.command(short_help="Draw a network as an image or an interactive page.")
def draw(
    network: NetworkSource,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A file ending in .html, .svg, .png, .pdf or .dot.")
    ],
    given: Annotated[
        list[str] | None, typer.Option(metavar="NAME=STATE", help="Evidence. Repeat it, or separate with commas.")
    ] = None,
    show: Annotated[
        str,
        typer.Option(metavar="WHAT", help="beliefs (posteriors), tables (CPTs), graph, or factors (a factor graph)."),
    ] = "beliefs",
    target: Annotated[str | None, typer.Option(metavar="NAME", help="A variable to highlight.")] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A heading.")] = None,
    around: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Draw only these and their neighbours. Repeat it, or separate with commas."),
    ] = None,
) -> None:
    """Draw a network with a bar for each state's posterior. In the HTML page, click a state to set it as evidence."""
    net = open_network(network)
    names = [name for text in around for name in parse_names(text)] if around else None
    net.draw(_parse_given(net, given), show=show, target=target, title=title, around=names).save(output)


@commands.command(short_help="Make a problem sheet, with or without worked solutions.")
def handout(
    network: NetworkSource,
    questions: Annotated[
        list[str] | None, typer.Argument(metavar="QUESTION...", help='Such as "P(Rain | Late=yes)" or "A _|_ B | C".')
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A file ending in .html, .tex, .md, .txt or .json."),
    ] = None,
    solutions: Annotated[bool, typer.Option(help="Whether to include worked solutions.")] = True,
    answers: Annotated[bool, typer.Option("--answers", help="Give only an answer key.")] = False,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A heading.")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="The inference method, as for query.")] = "elimination",
    exact: Annotated[bool, typer.Option("--exact", help="Calculate in exact fractions.")] = False,
    brief: Annotated[bool, typer.Option("--brief", help="Show only the main steps of each solution.")] = False,
) -> None:
    """Make a sheet with a network's diagram, its CPTs and the questions. Without a file, print it as text."""
    net = open_network_for("handout", network, bayeswork.Network)
    shown = "answers" if answers else solutions
    sheet = net.handout(questions or (), shown, title=title, method=method, exact=exact, brief=brief)
    if output:
        sheet.save(output)
    else:
        print(sheet)


@commands.command(short_help="Find the optimal policy of an influence diagram.")
def decide(
    network: NetworkSource,
    decision: Annotated[
        str | None,
        typer.Argument(
            metavar="[DECISION]", help="The next decision to take. Show the expected utility of each option."
        ),
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=STATE", help="Evidence, or a past decision. Repeat it, or separate with commas."),
    ] = None,
    information: Annotated[
        bool, typer.Option("--information", help="List each variable's value of information for DECISION.")
    ] = False,
    explain: Explain = False,
    exact: Annotated[bool, typer.Option("--exact", help="Show the worked solution, in fractions.")] = False,
    format: Format = "text",
    full: Full = False,
) -> None:
    """Give each decision's best option in the situations that can arise, and the expected utility."""
    format = _FORMATS.match(format)
    net = open_network_for("decide", network, bayeswork.Network)
    evidence = _parse_given(net, given)
    explain = explain or exact
    if information and (decision is None or explain):
        raise BayesworkError(
            '--information needs a DECISION. For a worked solution, use query "vpi(X, DECISION)" --explain'
        )

    if decision is None:
        strategy = net.solve(evidence)
        summary = _tabulate_policies(strategy, evidence)
        solution = strategy.explain(exact) if explain else summary
    elif information:
        solution = summary = _tabulate_values(f"Before {decision}", net.value_of_information(decision, evidence))
    else:
        summary = _tabulate_values(f"The options of {decision}", net.expected_utility(decision, evidence))
        solution = net.explain(decision, evidence, exact=exact) if explain else summary

    if not explain:
        solution.digits = _ANSWER_DIGITS
    if full or not explain:
        solution.most_rows = solution.most_steps = float("inf")
    print(_render(solution, format, summary.result, with_steps=explain))


@convert_command.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A TOML, BIF, NET, XDSL or XMLBIF file, or an example.")],
    destination: Annotated[Path, typer.Argument(metavar="OUT", help="A file ending in .toml, .bif, .net or .xdsl.")],
    rescale: Annotated[bool, typer.Option("--rescale", help="Divide each row of a CPT by its sum.")] = False,
) -> None:
    """Save a network in another format. The suffixes name the formats; add .gz for gzip."""
    network = bayeswork.load(source, rescale=True) if rescale else open_network(source)
    network.save(destination)


def _parse_given(network: "BaseNetwork", given: list[str] | None) -> "Given":
    from bayeswork.kinds.base import get_evaluator
    from bayeswork.notation.grammar import parse_evidence

    return parse_evidence(", ".join(given), get_evaluator(network).find_states).given if given else None


def _render(solution: "bayeswork.Working", format: str, record: dict[str, object], with_steps: bool) -> str:
    """Return the worked solution in a format. JSON gives the `record` instead, and the steps if asked."""
    if format == "json":
        steps = {"steps": solution.to_records()} if with_steps else {}
        finite = json.loads(json.dumps(record | steps), parse_constant=str)  # JSON has no Infinity, so make it a string
        return format_json(finite)
    renderers: dict[str, Callable[[], str]] = {
        "text": lambda: str(solution),
        "markdown": solution.to_markdown,
        "latex": solution.to_latex,
        "html": solution.to_html,
    }
    return renderers[format]().rstrip("\n")


def _format_fraction(answer: "Answer") -> "Answer":
    """Return a fraction as text, and any other answer unchanged. Unlike `int`, `Decimal` prints at any length."""
    if not isinstance(answer, Fraction):
        return answer
    return f"{Decimal(answer.numerator)}/{Decimal(answer.denominator)}".removesuffix("/1")


def _to_nested_dict(answer: "pd.Series") -> dict[Any, Any]:
    """Return a distribution as dicts keyed by state, with one level for each variable."""
    nested: dict[Any, Any] = {}
    for key, value in answer.items():
        *outer, last = key if isinstance(key, tuple) else [key]
        level = nested
        for state in outer:
            level = level.setdefault(state, {})
        level[last] = value
    return nested


def _tabulate_values(title: str, values: "pd.Series") -> "bayeswork.Working":
    from bayeswork.render.steps import Step, Table

    rows = [[str(label), value] for label, value in values.items()]
    step = Step(values.name.capitalize(), tables=[Table([str(values.index.name), values.name], rows)])
    return bayeswork.Working(title, [step], {values.name.replace(" ", "_"): dict(rows)})


def _tabulate_policies(strategy: "Strategy", evidence: "Given") -> "bayeswork.Working":
    """Tabulate each policy, over the situations that have a positive probability under the strategy."""
    from bayeswork.render.steps import Formula, Step, Table

    steps, policies = [], {}
    for name in strategy.decisions:
        policy = strategy.policy(name)
        observed = [variable for variable in policy.index.names if variable is not None]
        if not observed:
            policies[name] = [{"situation": {}, "option": policy.item(), "probability": 1.0}]
            steps.append(Step(f"Decide {name}", f"Choose {policy.item()}."))
            continue
        probabilities = strategy.network.query(observed, evidence)
        probabilities = probabilities[probabilities > 0]
        situations = probabilities.index.to_frame().to_dict("records")
        rules = list(zip(situations, policy.reindex(probabilities.index).tolist(), probabilities.tolist(), strict=True))
        policies[name] = [{"situation": states, "option": option, "probability": p} for states, option, p in rules]
        rows = [[*map(str, states.values()), str(option), p] for states, option, p in rules]
        steps.append(Step(f"Decide {name}", tables=[Table([*map(str, observed), "Choose", "Probability"], rows)]))
    steps.append(Step("Add up", formulas=[Formula("Expected utility = ", strategy.utility)]))
    return bayeswork.Working("The best policy", steps, {"utility": strategy.utility, "policies": policies})
