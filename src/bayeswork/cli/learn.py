"""`bayeswork learn`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayeswork.cli import learn_options as options
from bayeswork.cli import table_options as tables
from bayeswork.io.terminal import printable
from bayeswork.model.labels import counted

if TYPE_CHECKING:
    from bayeswork.learning.learnt import LearntGaussianNetwork, LearntNetwork

commands = typer.Typer()


@commands.command()
def learn(
    data: tables.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The network file to write, such as net.toml.")],
    kind: Annotated[str | None, typer.Option(help="gaussian keeps numbers as numbers; discrete cuts them.")] = None,
    structure: options.Structure = None,
    edge: options.Edge = None,
    target: Annotated[str | None, typer.Option(help="A column to predict: it steers the bins and the search.")] = None,
    tier: options.Tier = None,
    require: options.Require = None,
    forbid: options.Forbid = None,
    max_parents: options.MaxParents = None,
    score: options.Score = None,
    resamples: options.Resamples = None,
    hidden: options.Hidden = None,
    weights: options.Weights = None,
    bins: options.Bins = None,
    smoothing: tables.Smoothing = 1.0,
    categorical: tables.Categorical = None,
    ignore: tables.Ignore = None,
    seed: options.Seed = 0,
    steps: Annotated[int | None, typer.Option(help="So many plain steps of EM from the tables of --structure.")] = None,
    max_iter: options.MaxIter = 1000,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
    names: tables.ColumnNames = None,
) -> None:
    """Learn a network from a table. Without --structure or --edge, search for its graph."""
    from bayeswork.io.tables.reader import read_sheet
    from bayeswork.learning.learner import learn
    from bayeswork.networks.static import Network

    tables.check_output(output, data)
    graph = options.graph_options(structure, edge, require, forbid, tier, hidden)
    nodes = graph["structure"].nodes if isinstance(graph["structure"], Network) else ()
    with tables.progress("Learning") as report:
        found = read_sheet(data, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
        table = found.table(categorical or (), ignore or (), nodes)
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
    sizes = f"{counted(len(network.variables), 'variable')} and {counted(len(network.edges), 'edge')}"
    sizes += f" from {len(table):,} rows"
    for line in [f"Wrote {output}: {sizes}.", *_remarks(network, is_stepped=steps is not None)]:
        print(printable(line))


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
