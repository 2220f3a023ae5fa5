"""The options that say how a graph is found, for `bayeswork learn` and `bayeswork classify`.

`bayeswork learn`.
"""

import csv
from collections.abc import Sequence
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Annotated, TypedDict

import typer

from bayeswork.cli import options as tables
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import escape_controls, pluralise

if TYPE_CHECKING:
    from bayeswork.gaussian.network import GaussianNetwork
    from bayeswork.learning.learnt import LearntGaussianNetwork, LearntNetwork
    from bayeswork.network.network import Network


Structure = Annotated[
    str | None, typer.Option(help="tree, tan, pc, ges, hill-climbing, or a network whose graph to use.")
]
Edge = Annotated[list[str] | None, typer.Option(help="'Parent->Child': your own graph. Repeatable.")]
Require = Annotated[list[str] | None, typer.Option(help="An edge that the search must keep. Repeatable.")]
Forbid = Annotated[list[str] | None, typer.Option(help="An edge that the search must avoid. Repeatable.")]
Tier = Annotated[
    list[str] | None,
    typer.Option(help="a,b: columns that no later tier may cause; ... is all the others. Repeat it, earliest first."),
]
Hidden = Annotated[list[str] | None, typer.Option(help="NAME=N: a variable of N states with no column. Repeatable.")]
MaxParents = Annotated[int | None, typer.Option(help="The most parents that the search may give.")]
Score = Annotated[
    str | None, typer.Option(help="What the search maximises: blend (the default), bic, aic, bdeu or k2.")
]
Bins = Annotated[int | None, typer.Option(help="How many bins to cut numbers into, in place of the usual 3 to 5.")]
Resamples = Annotated[int | None, typer.Option(help="Search so many bootstrap samples, and keep what most agree on.")]
Weights = Annotated[str | None, typer.Option(help="The column that says how many cases each row stands for.")]
Seed = Annotated[int, typer.Option(min=0, help="For the search, resampling and EM's random starts.")]
MaxIter = Annotated[int, typer.Option(help="The most steps of EM.")]


class GraphOptions(TypedDict):
    structure: "str | list[tuple[str, str]] | Network | GaussianNetwork | None"
    required: list[tuple[str, str]] | None
    forbidden: list[tuple[str, str]] | None
    tiers: list[list[str] | EllipsisType] | None
    hidden: dict[str | int, int | list[str]] | None


def graph_options(
    structure: str | None,
    edge: Sequence[str] | None,
    require: Sequence[str] | None,
    forbid: Sequence[str] | None,
    tier: Sequence[str] | None,
    hidden: Sequence[str] | None = None,
) -> GraphOptions:
    """The options as `learn` takes them, with None for each that was not given."""
    if structure and edge:
        raise BayesworkError("Give --structure or --edge, not both")
    if tier and len(tier) == 1:
        raise BayesworkError("Give --tier twice or more, earliest first. --tier ... stands for all the other columns")
    states = [_pair(text, "=", "a hidden variable as NAME=2") for text in hidden or ()]
    return GraphOptions(
        structure=_edges(edge) or _structure(structure),
        required=_edges(require),
        forbidden=_edges(forbid),
        tiers=[... if text.strip() == "..." else _names(text) for text in tier or ()] or None,
        hidden={name: int(given) if given.isdecimal() else _names(given) for name, given in states} or None,
    )


def _structure(text: str | None) -> "str | Network | GaussianNetwork | None":
    from bayeswork.gaussian.network import GaussianNetwork
    from bayeswork.learning.options import METHODS
    from bayeswork.lectures import open_network
    from bayeswork.network.network import Network

    if text is None or METHODS.find(text) is not None:
        return text
    network = open_network(text)
    if not isinstance(network, Network | GaussianNetwork):
        raise BayesworkError(
            f"--structure takes a discrete or Gaussian network, but {text} is a {type(network).__name__}"
        )
    return network


def _edges(texts: Sequence[str] | None) -> list[tuple[str, str]] | None:
    return [_pair(text, "->", "an edge in quotation marks, as 'Parent->Child'") for text in texts or ()] or None


def _pair(text: str, sign: str, form: str) -> tuple[str, str]:
    first, _, second = (part.strip() for part in text.rpartition(sign))
    if not first or not second:
        raise BayesworkError(f"Write {form}, not {text!r}")
    return first, second


def _names(text: str) -> list[str]:
    """Names between commas. One that holds a comma goes in double quotation marks, as in a CSV file."""
    [names] = csv.reader([text], skipinitialspace=True)
    return [name.strip() for name in names]


commands = typer.Typer()


@commands.command()
def learn(
    data: tables.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The network file to write, such as net.toml.")],
    kind: Annotated[str | None, typer.Option(help="gaussian keeps numbers as numbers; discrete cuts them.")] = None,
    structure: Structure = None,
    edge: Edge = None,
    target: Annotated[str | None, typer.Option(help="A column to predict: it steers the bins and the search.")] = None,
    tier: Tier = None,
    require: Require = None,
    forbid: Forbid = None,
    max_parents: MaxParents = None,
    score: Score = None,
    resamples: Resamples = None,
    hidden: Hidden = None,
    weights: Weights = None,
    bins: Bins = None,
    smoothing: tables.Smoothing = 1.0,
    categorical: tables.Categorical = None,
    ignore: tables.Ignore = None,
    seed: Seed = 0,
    steps: Annotated[int | None, typer.Option(help="So many plain steps of EM from the tables of --structure.")] = None,
    max_iter: MaxIter = 1000,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
    names: tables.ColumnNames = None,
) -> None:
    """Learn a network from a table. Without --structure or --edge, search for its graph."""
    from bayeswork.learning.learn import learn
    from bayeswork.network.network import Network
    from bayeswork.tables.reader import read_sheet

    tables.check_output(output, data)
    graph = graph_options(structure, edge, require, forbid, tier, hidden)
    nodes = graph["structure"].nodes if isinstance(graph["structure"], Network) else ()
    with tables.progress("Learning") as report:
        found = read_sheet(data, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        table = found.to_dataset(categorical or (), ignore or (), nodes)
        with tables.naming(data):
            network = learn(
                table,
                kind=kind,
                smoothing=smoothing,
                categorical=categorical,
                seed=seed,
                weights=weights,
                bins=bins,
                target=target,
                max_parents=max_parents,
                score=score,  # type: ignore[arg-type]
                resamples=resamples,
                steps=steps,
                max_iter=max_iter,
                progress=report,
                **graph,
            )
    network.save(output)
    sizes = f"{pluralise(len(network.variables), 'variable')} and {pluralise(len(network.edges), 'edge')}"
    sizes += f" from {len(table):,} rows"
    for line in [f"Wrote {output}: {sizes}.", *_remarks(network, is_stepped=steps is not None)]:
        print(escape_controls(line))


def _remarks(network: "LearntNetwork | LearntGaussianNetwork", is_stepped: bool) -> list[str]:
    lines = []
    if network.why_empty:
        lines.append(f"There are no edges: {network.why_empty}.")
    if not network.converged and not is_stepped:
        lines.append("EM has not converged: raise --max-iter.")
    elif len(network.objective) > 1 and not is_stepped:
        lines.append(f"EM converged in {len(network.objective)} steps.")
    if not network.edge_strength.empty:
        edges, unsettled = set(network.edges), set(network.unsettled)
        lines.append("strength  edge")
        for parent, child, strength, _ in network.edge_strength.itertuples(index=False):
            if (parent, child) in edges:
                arrow = "--" if (parent, child) in unsettled else "->"
                lines.append(f"{strength:8.2f}  {parent} {arrow} {child}")
    return lines
