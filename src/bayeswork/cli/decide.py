"""`bayeswork decide`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bayeswork.cli.network_options import (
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
from bayeswork.model.errors import BayesworkError

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.explain import Working
    from bayeswork.model.evidence import Given
    from bayeswork.networks.strategy import Strategy

commands = typer.Typer()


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
    from bayeswork.networks.static import Network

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
    from bayeswork.explain import Step, Table, Working

    rows = [[str(label), value] for label, value in values.items()]
    step = Step(values.name.capitalize(), tables=[Table([str(values.index.name), values.name], rows)])
    return Working(title, [step], {values.name.replace(" ", "_"): dict(rows)})


def _policies(strategy: "Strategy", findings: "Given") -> "Working":
    """Each policy, in those situations that arise when all are followed."""
    from bayeswork.explain import Formula, Step, Table, Working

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
