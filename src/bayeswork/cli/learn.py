"""`bayeswork learn`: learn the structure and parameters of a network from a data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bayeswork
from bayeswork.cli import options
from bayeswork.core.labels import escape_controls, pluralise

if TYPE_CHECKING:
    from bayeswork.learning.learnt import LearntGaussianNetwork, LearntNetwork

commands = typer.Typer()


@commands.command()
def learn(
    data: options.Data,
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
    smoothing: options.AutoSmoothing = "auto",
    categorical: options.Categorical = None,
    ignore: options.Ignore = None,
    seed: options.Seed = 0,
    steps: Annotated[int | None, typer.Option(help="So many plain steps of EM from the tables of --structure.")] = None,
    max_iter: options.MaxIter = 1000,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Learn a network from a table. Without --structure or --edge, search for its graph."""
    options.check_output(output, data)
    graph = options.parse_graph_options(structure, edge, tier, require, forbid, hidden)
    nodes = graph["structure"].nodes if isinstance(graph["structure"], bayeswork.Network) else ()
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Learning") as progress:
        dataset = read(data).to_dataset(categorical, ignore, nodes)
        with options.locate_errors(data):
            network = bayeswork.learn(
                dataset,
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
                progress=progress,
                **graph,
            )
    network.save(output)
    summary = f"{pluralise(len(network.variables), 'variable')} and {pluralise(len(network.edges), 'edge')}"
    summary += f" from {len(dataset):,} rows"
    for line in [f"Wrote {output}: {summary}.", *_format_diagnostics(network, has_fixed_steps=steps is not None)]:
        print(escape_controls(line))


def _format_diagnostics(network: "LearntNetwork | LearntGaussianNetwork", has_fixed_steps: bool) -> list[str]:
    lines = []
    if network.why_empty:
        lines.append(f"There are no edges: {network.why_empty}.")
    if not network.converged and not has_fixed_steps:
        lines.append("EM has not converged: raise --max-iter.")
    elif len(network.objective) > 1 and not has_fixed_steps:
        lines.append(f"EM converged in {len(network.objective)} steps.")
    if not network.edge_strength.empty:
        edges, reversible = set(network.edges), set(network.unsettled)
        lines.append("strength  edge")
        for parent, child, strength, _ in network.edge_strength.itertuples(index=False):
            if (parent, child) in edges:
                arrow = "--" if (parent, child) in reversible else "->"
                lines.append(f"{strength:8.2f}  {parent} {arrow} {child}")
    return lines
