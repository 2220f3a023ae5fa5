"""What the commands on a saved network share: opening it, reading findings, and printing the working."""

import json
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels

if TYPE_CHECKING:
    from bayeswork.explain import Working
    from bayeswork.model.evidence import Given
    from bayeswork.networks.loading import AnyNetwork

FORMATS = Labels(["text", "markdown", "latex", "html", "json"], "a format")
ANSWER_DIGITS = 6
_KINDS = {
    "Network": "a discrete network: query, decide, update, predict and handout take it",
    "GaussianNetwork": "a Gaussian network: query and predict take it, and learn --structure fits it again",
    "TemporalNetwork": "a network over time: query, track and fit take it, and in Python `unroll` gives a plain one",
}

Source = Annotated[str, typer.Argument(metavar="NETWORK", help="A network file, or the name of an example.")]
Format = Annotated[str, typer.Option(metavar="NAME", help="text, markdown, latex, html or json.")]
Explain = Annotated[bool, typer.Option("--explain", help="Show the working.")]
Full = Annotated[bool, typer.Option("--full", help="Do not shorten long tables and solutions.")]

_Kind = TypeVar("_Kind")


def opened_for(command: str, source: str, *kinds: type[_Kind]) -> _Kind:
    """The network, if it is of a kind that the command takes. Otherwise the error says which commands do."""
    from bayeswork.claims.examples import open_network

    network = open_network(source)
    if not isinstance(network, kinds):
        raise BayesworkError(f"{command} cannot take {source}, which is {_KINDS[type(network).__name__]}")
    return network


def findings_of(network: "AnyNetwork", given: list[str] | None) -> "Given":
    from bayeswork.networks.asking import tutor_of
    from bayeswork.questions.grammar import parse_findings

    return parse_findings(", ".join(given), tutor_of(network).answerer.states_of).given if given else None


def rendered(working: "Working", format: str, record: dict[str, object], with_steps: bool) -> str:
    """The working in one of the formats. As JSON it is the record, with the steps if they were asked for."""
    if format == "json":
        steps = {"steps": working.to_records()} if with_steps else {}
        finite = json.loads(json.dumps(record | steps), parse_constant=str)  # JSON has no Infinity, so it is text
        return json.dumps(finite, indent=2, ensure_ascii=False)
    text = str(working) if format == "text" else getattr(working, f"to_{format}")()
    return text.rstrip("\n")
